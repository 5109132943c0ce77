"""What a high effort adds to the ladder, and where the default stops."""

import numpy as np
import pytest
from sklearn.linear_model import LinearRegression
from sklearn.preprocessing import PolynomialFeatures

from kanbench.fitting.problem.losses import make_loss
from kanbench.fitting.problem.problem import Problem
from kanbench.fitting.search.local import Search
from kanbench.fitting.search.workshop import Workshop
from kanbench.fitting.selection.choice import choose
from kanbench.fitting.selection.consensus import consensus
from kanbench.fitting.selection.finishing import Step
from kanbench.fitting.selection.long_forms import mean_of
from kanbench.fitting.selection.rungs import _rising
from kanbench.fitting.selection.surfaces import choose_monomials, fit_surface
from kanbench.fitting.settings import Settings
from kanbench.fitting.solver.marquardt import as_it_stands
from kanbench.models.kan import KANRegressor
from kanbench.network.certificate import widened_box
from kanbench.network.graph import Shape, Term
from kanbench.network.surgery import single


def dense_cubic(rows, columns, noise, seed=0):
    """Every monomial matters a little, on ranges far from zero."""
    rng = np.random.default_rng(seed)
    z = rng.uniform(-1, 1, (rows, columns))
    design = PolynomialFeatures(3).fit_transform(z)
    truth = design @ rng.normal(size=design.shape[1])
    return 1000 + z * np.geomspace(0.01, 100, columns), truth + rng.normal(0, noise, rows), truth


def problem_for(X, y, **settings):
    columns = X.shape[1]
    loss, directions = make_loss("squared_error"), np.zeros(columns, int)
    return Problem(
        X, y, np.ones(len(y)), loss, Settings(**settings), (0,) * columns, widened_box(X), directions
    )


@pytest.mark.parametrize("rows", [400, 5000])
def test_a_surface_finds_the_degree_and_agrees_with_least_squares(rows):
    X, y, _ = dense_cubic(rows, 3, 0.001)
    monomials = choose_monomials(problem_for(X, y), range(3))
    assert max(map(len, monomials)) == 3
    design = PolynomialFeatures(3).fit_transform((X - X.mean(axis=0)) / X.std(axis=0))
    expected = LinearRegression().fit(design, y).predict(design)
    assert fit_surface(problem_for(X, y), monomials).predict(X)[:, 0] == pytest.approx(expected, abs=1e-4)


@pytest.mark.parametrize("settings", [{"max_factors": 1}, {"library": ("exp", "log")}])
def test_a_surface_keeps_to_the_settings(settings):
    X, y, _ = dense_cubic(200, 3, 0.01)
    assert choose_monomials(problem_for(X, y, **settings), range(3)) is None


def test_a_high_effort_reaches_the_noise_on_a_dense_table_and_keeps_the_short_rungs():
    X, y, truth = dense_cubic(900, 7, 0.05)
    model = KANRegressor(effort=4).fit(X[:600], y[:600])
    assert np.std(model.predict(X[600:]) - truth[600:]) < 0.05
    sizes = [rung.sizes[0] for rung in model.model_.ladder.rungs]
    assert sizes == sorted(set(sizes))
    assert sizes[1] < 30


def test_a_high_effort_leaves_a_short_noisy_law_short():
    rng = np.random.default_rng(0)
    X = rng.uniform(1, 3, (400, 3))
    model = KANRegressor(effort=4).fit(X, X[:, 0] * X[:, 1] + rng.normal(0, 0.3, 400)).model_
    assert model.ladder.rungs[model.ladder.default].sizes[0] < 15


def test_the_mean_of_equations_is_their_mean():
    X = np.random.default_rng(0).uniform(1, 2, (20, 2))
    members = [
        single(2, bias, [Term(2.0, (Shape(j, f),))])
        for bias, j, f in [(1, 0, "sin"), (0, 1, "exp"), (3, 0, "log")]
    ]
    expected = (4 + 2 * (np.sin(X[:, 0]) + np.exp(X[:, 1]) + np.log(X[:, 0]))) / 3
    assert mean_of(members).predict(X)[:, 0] == pytest.approx(expected)


def test_the_default_stops_adding_corrections_to_a_nearly_exact_equation():
    X = np.random.default_rng(0).uniform(1, 3, (500, 4))
    y = X[:, 0] * X[:, 1] + 1e-3 * np.sin(3 * X[:, 2] * X[:, 3] + X[:, 0] ** 2) + 2e-3 * np.cos(2 * X[:, 2])
    ladder = KANRegressor(effort=0.5).fit(X, y).model_.ladder
    assert ladder.rungs[ladder.default].sizes[0] < 10
    assert ladder.rungs[-1].validation_errors < ladder.rungs[ladder.default].validation_errors


@pytest.mark.parametrize(("default", "moved"), [(0, 0), (1, 1), (2, 1), (3, 2), (4, 2)])
def test_a_step_no_shorter_than_a_better_one_goes(default, moved):
    steps = [Step(None, size, 1 / rank) for rank, size in enumerate([3, 9, 9, 20, 12], 1)]
    assert _rising(steps, default) == ([steps[0], steps[2], steps[4]], moved)


def test_other_searches_outvote_a_spike_on_which_no_validation_row_lands():
    rng = np.random.default_rng(0)
    X = rng.uniform(0, 1, (300, 1))
    fitted = problem_for(X, 2 * X[:, 0] + rng.normal(0, 0.01, 300))
    validation = fitted.subset(np.flatnonzero(np.abs(X[:, 0] - 0.5) > 0.1))
    rough = single(1, 0.01, [Term(2.0, (Shape(0),))])
    spiked = single(1, 0.0, [Term(2.0, (Shape(0),)), Term(1.0, (Shape(0, "gaussian", 100.0, 0.5),))])
    leaders = [Search(Workshop(fitted, rng), as_it_stands(fitted, rough)) for _ in range(3)]
    shops = [leader.shop for leader in leaders]
    shops[0].archive[20] = leaders[0].best._replace(network=spiked, size=20, score=leaders[0].best.score - 1)
    alone, together = (choose(shops, validation, agreed) for agreed in (None, consensus(leaders)))
    assert alone.networks[alone.default] == spiked
    assert together.networks[together.default] == rough
