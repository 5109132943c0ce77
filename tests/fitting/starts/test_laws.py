"""Laws of each kind come back in their own form, so that they hold beyond the rows too."""

import numpy as np
import pandas as pd
import pytest

from kanbench import KANRegressor

pytestmark = pytest.mark.filterwarnings("ignore::kanbench.models.equation.RangeWarning")


def uniform(rows, **ranges):
    return lambda rng: pd.DataFrame({name: rng.uniform(*ends, rows) for name, ends in ranges.items()})


def evenly(rows, low, high):
    return lambda rng: pd.DataFrame({"x": np.linspace(low, high * rng.uniform(0.98, 1), rows)})


def decades(names, signed=""):
    def draw(rng):
        X = pd.DataFrame(10 ** rng.uniform(-1, 1, (1000, len(names))), columns=list(names))
        return X.assign(**{name: X[name] * rng.choice([-1, 1], len(X)) for name in signed})

    return draw


def trajectories(rng):
    """Four runs of two competing species, along which the inputs depend on each other."""
    state, rows = rng.uniform(0.2, 4, (2, 4)), []
    for _ in range(100):
        rows.append(state.T)
        x, y = state
        state = state + 0.02 * np.array([x * (5 - 2 * x - 1.5 * y), y * (3 - y - x / (2 + y))])
    return pd.DataFrame(np.vstack(rows), columns=["x", "y"])


LAWS = {  # the rows, the law, and the most nodes that its form takes
    "sine": (uniform(300, x=(0, 20)), "sin(3*x)", 6),
    "five rows a cycle": (evenly(200, 0, 10), "2*sin(25*x + 1)", 10),
    "modulated": (uniform(1000, x=(0, 1)), "x*sin(62.83*x)", 8),
    "damped": (evenly(400, 0, 20), "1 + 0.3*exp(-x/8)*cos(3*x)", 14),
    "signed product": (decades("abcd", signed="ad"), "a*b*c/d", 8),
    "difference in a product": (decades("abcde"), "a*b*(c - d)/e", 15),
    "harmonic sum": (decades("abc"), "1/(a/b + 1/c)", 15),
    "quadratic": (trajectories, "x*(5 - 2*x - 1.5*y)", 16),
    "saturating": (trajectories, "y*(3 - y - x/(2 + y))", 32),
    "Lennard-Jones": (uniform(500, r=(0.9, 3)), "4*(r**-12 - r**-6)", 15),
    "composition": (uniform(1000, x=(-1, 1), z=(-1, 1)), "cosh(3*x**2 + 2*x + z)", 21),
    "energy": (uniform(500, m=(1, 10), z=(0.1, 10), v=(-10, 10)), "9.81*m*z**2/(z + 1) + m*v**2", 32),
}


@pytest.mark.parametrize("name", LAWS)
def test_the_law_comes_back(name, draw):
    rows, law, size = LAWS[name]
    X, beyond = rows(np.random.default_rng(draw)), 1.3 * rows(np.random.default_rng(99))
    model = KANRegressor().fit(X, X.eval(law))
    truth = beyond.eval(law)
    np.testing.assert_allclose(model.predict(beyond), truth, rtol=1e-6, atol=1e-7 * truth.abs().median())
    assert model.ladder_table().query("chosen")["size"].item() <= size


def test_a_pole_between_two_ranges_is_left_out_of_the_proof_and_flagged():
    X = decades("abd", signed="d")(np.random.default_rng(0))
    model = KANRegressor().fit(X, X.a * X.b / X.d)
    [(position, low, high)] = model.model_.certificate.gaps
    assert (position, low, high) == (2, X.d[X.d < 0].max(), X.d[X.d > 0].min())
    assert model.flags(pd.DataFrame({"a": 1.0, "b": 1.0, "d": [-1, 0.01, 1]}))["out_of_range"].tolist() == [
        0,
        1,
        0,
    ]


def test_a_jump_along_a_diagonal(draw):
    X, fresh = (uniform(500, a=(0, 5), b=(0, 5))(np.random.default_rng(seed)) for seed in (draw, 99))
    y, truth = (np.where(t.a >= t.b, 2 * t.a, -t.b) for t in (X, fresh))
    np.testing.assert_allclose(KANRegressor().fit(X, y).predict(fresh), truth, atol=1e-6)


def test_a_noisy_power_law_prints_as_a_product(draw):
    rng = np.random.default_rng(draw)
    X = uniform(150, v=(1, 6), d=(0.01, 0.05), rho=(700, 1100), mu=(2e-4, 1e-3), cp=(2e3, 5e3), k=(0.1, 0.7))(
        rng
    )
    y = X.eval("0.023*(rho*v*d/mu)**0.8*(cp*mu/k)**0.4*k/d") * rng.normal(1, 0.03, len(X))
    network = KANRegressor().fit(X, y).model_.network
    assert all(node.bias == 0 and len(node.terms) == 1 for node in network.nodes)
    assert all(factor.function == "power" and factor.shift == 0 for factor in network.factors())


@pytest.mark.parametrize(
    ("law", "rows", "closeness"),
    [
        (
            "(1290 + 1490*x + 580*x**2 + 75*x**3)/(1 + 0.97*x + 0.4*x**2 + 0.05*x**3)",
            evenly(37, -3, 2.2),
            13.0,
        ),
        (
            "0.19*(x**2 + 0.2*x)/(x**2 + 0.12*x + 0.14)",
            lambda _: pd.DataFrame({"x": np.geomspace(0.06, 4, 11)}),
            0.005,
        ),
        ("0.1*exp(-x) + 0.86*exp(-3*x) + 1.56*exp(-5*x)", evenly(24, 0, 1.15), 1e-6),
    ],
)
def test_some_rung_fits_a_short_curve_as_well_as_its_law(law, rows, closeness, draw):
    rng = np.random.default_rng(draw)
    X = rows(rng)
    noise = rng.normal(0, closeness, len(X))
    y = X.eval(law) + noise
    model = KANRegressor().fit(X, y).model_
    misses = [np.sum((model.with_rung(i).predict(X) - y) ** 2) for i in model.ladder_table().index]
    assert min(misses) < 1.1 * noise @ noise


def test_a_yearly_cycle_shows_through_noise(draw):
    rng, X = np.random.default_rng(draw), pd.DataFrame({"month": np.arange(168.0)})
    cycle = 3 * np.cos(2 * np.pi * X.month / 12)
    model = KANRegressor().fit(X, 10 + cycle + rng.normal(0, 2.5, len(X)))
    assert np.corrcoef(model.predict(X), cycle)[0, 1] > 0.85


def test_no_wave_swings_between_eight_levels(draw):
    rng, weeks = np.random.default_rng(draw), [1, 2, 4, 8, 16, 32, 48, 64]
    X = pd.DataFrame(
        [(week, heat) for week in weeks for heat in (180, 225, 250, 275)] * 4, columns=["week", "heat"]
    )
    batches = np.tile(rng.normal(0, 0.1, 32), 4)
    y = 2.6 - 5.6e-9 * X.week * np.exp(0.0577 * X.heat) + batches + rng.normal(0, 0.12, len(X))
    assert not {f.function for f in KANRegressor().fit(X, y).model_.network.factors()} & {"sin", "cos"}


def test_twelve_rows_give_their_curve(draw):
    X = pd.DataFrame({"x": np.linspace(1, 15, 12)})
    truth = X.eval("700/(1 + exp(5 - 0.75*x))")
    model = KANRegressor().fit(X, truth + np.random.default_rng(draw).normal(0, 20, 12))
    assert np.sqrt(np.mean((model.predict(X) - truth) ** 2)) < 22


def test_six_rows_give_their_power_law(draw):
    X = pd.DataFrame({"x": np.linspace(1.3, 1.7, 6)})
    y = 0.77 * X.x**3.86 + np.random.default_rng(draw).normal(0, 0.03, 6)
    assert np.abs(KANRegressor().fit(X, y).predict(X) - y).max() < 0.1


@pytest.mark.parametrize(
    ("law", "high", "printed"),
    [
        ("1987 + 11*x + 23*x**2", 10, {"1987", "11*x", "23*x**2"}),
        ("116*(x/100)**(1/3) - 16", 100, {"-16", "116*(0.01*x)**(1/3)"}),
    ],
)
def test_a_law_prints_as_it_is_written(law, high, printed, draw):
    X = uniform(200, x=(1, high))(np.random.default_rng(draw))
    text = KANRegressor().fit(X, X.eval(law).to_numpy()).model_.text(legend=False)
    assert set(text.removeprefix("y = ").strip().split(" + ")) == printed
