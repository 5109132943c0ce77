import numpy as np
import pytest
from scipy.spatial import KDTree

from kanbench.equations.validity import Validity
from kanbench.models.equation.regions import learn_regions


def far(regions, X):
    inputs = tuple(range(X.shape[1]))
    return Validity(inputs, (), (), regions, (), ()).far_from_data(X, X[:, :0])


def dependent(kind, rng, rows):
    a, b, c = rng.uniform(1, 5, (3, rows))
    noise, angle = rng.normal(0, 0.05, rows), rng.uniform(0, 2 * np.pi, rows)
    design = np.array([[1, 8], [2, 9], [3, 2], [4, 1], [5, 7], [6, 3], [7, 9], [8, 1]])
    columns = {
        "line": (a, 2 * a + noise, c),
        "parabola": (a, (a - 3) ** 2 + noise, c),
        "wave": (a, np.sin(3 * a) + noise),
        "ring": (np.cos(angle) + noise, np.sin(angle)),
        "mixture": rng.dirichlet([2, 2, 2], rows).T,
        "corner": (a, np.where(a > 2, b / 4, b)),
        "clusters": (a + 20 * (c > 4), b),
        "design": design[rng.integers(8, size=rows)].T,
        "range by category": (c > 3, a + 8 * (c > 3)),
    }
    return np.column_stack(columns[kind]).astype(float)


@pytest.mark.parametrize("rows", [150, 2000])
@pytest.mark.parametrize(
    "kind",
    ["line", "parabola", "wave", "ring", "mixture", "corner", "clusters", "design", "range by category"],
)
def test_empty_places_are_far_and_new_rows_are_not(kind, rows):
    rng = np.random.default_rng(0)
    X = dependent(kind, rng, rows)
    regions, fresh = learn_regions(X), dependent(kind, rng, 2000)
    assert not far(regions, X).any() and far(regions, fresh).mean() < 0.02
    mixed = np.column_stack([rng.choice(x, 4000) for x in X.T])
    probes = np.vstack([mixed, rng.uniform(X.min(axis=0), X.max(axis=0), mixed.shape)])
    if kind == "range by category":
        probes = mixed
    width = np.ptp(X, axis=0)
    empty = probes[KDTree(fresh / width).query(probes / width)[0] > 0.25]
    assert len(empty) > 20 and far(regions, empty).mean() > 0.9


@pytest.mark.parametrize("inputs", [1, 3, 8, 40])
@pytest.mark.parametrize("rows", [12, 50, 300, 3000])
@pytest.mark.parametrize("spread", ["uniform", "normal", "lognormal"])
def test_few_new_rows_within_the_ranges_of_independent_inputs_are_far(spread, rows, inputs):
    draw = getattr(np.random.default_rng([rows, inputs]), spread)
    X, fresh = draw(size=(rows, inputs)), draw(size=(2000, inputs))
    in_range = ((fresh >= X.min(axis=0)) & (fresh <= X.max(axis=0))).all(axis=1)
    assert (far(learn_regions(X), fresh) & in_range).mean() < 0.03


def test_the_corners_of_an_even_box_are_near():
    X = np.random.default_rng(0).uniform(size=(300, 6))
    assert not far(learn_regions(X), np.array(list(np.ndindex((2,) * 6)), dtype=float)).any()


def test_a_full_factorial_design_may_be_used_between_its_levels():
    rng, levels = np.random.default_rng(0), ([1, 2, 4, 8, 16, 32, 64], [0, 10], [300, 350, 500])
    X = np.tile(np.reshape(np.meshgrid(*levels), (3, -1)).T, (10, 1)).astype(float)
    assert not far(learn_regions(X), rng.uniform(X.min(axis=0), X.max(axis=0), (2000, 3))).any()


@pytest.mark.parametrize(("scale", "shift"), [(1e-30, 0), (1e30, 0), (1, 1e9)])
def test_units_do_not_matter(scale, shift):
    rng = np.random.default_rng(0)
    X, probes = dependent("parabola", rng, 300), rng.uniform([1, 0, 1], 5, (1000, 3))
    changed = far(learn_regions(X * [scale, 1, 1] + shift), probes * [scale, 1, 1] + shift)
    assert (changed != far(learn_regions(X), probes)).mean() < 0.005


def test_constant_copied_and_wild_columns_are_covered():
    x = np.random.default_rng(0).normal(size=200)
    wild = np.append(x[1:], 1e200)
    X = np.column_stack([x, x, np.full(200, 7.0), wild, wild, np.arange(200) == 3])
    assert not far(learn_regions(X), X).any()
