"""The exact solvers and the left-out predictions, against SciPy, scikit-learn and real refits."""

import numpy as np
import pytest
from scipy.optimize import linprog
from sklearn.linear_model import QuantileRegressor
from sklearn.metrics import mean_pinball_loss

from kanbench.fitting.problem.measures import for_target
from kanbench.fitting.problem.norms import Norm, smoothed
from kanbench.fitting.problem.problem import Problem
from kanbench.fitting.settings import Settings
from kanbench.fitting.solver.exact import solve_exactly
from kanbench.fitting.solver.fit import minimise
from kanbench.fitting.solver.left_out import left_out_predictions
from kanbench.network.graph import Shape, Term
from kanbench.network.surgery import single

PLANE = single(2, 0.1, [Term(0.1, (Shape(0),)), Term(0.1, (Shape(1),))])


def problem_of(X, y, weights=None, **settings):
    return for_target(Problem.of(X, y, Settings(**settings), weights), y)


def table(rows, draw=0):
    rng = np.random.default_rng(draw)
    X = rng.uniform(1, 3, (rows, 2))
    return X, 4 + X @ [2, -1] + 0.3 * X[:, 0] * rng.normal(size=rows)


def solved(problem, network=PLANE):
    network = minimise(problem, network, 30, 1e-8).network
    return solve_exactly(problem, network) if problem.norm else network


def chebyshev(X, y, scales):
    design, ones = np.column_stack([np.ones(len(X)), X]) / scales[:, None], np.ones((len(X), 1))
    rows = np.block([[design, -ones], [-design, -ones]])
    return linprog([0, 0, 0, 1], rows, np.concatenate([y / scales, -y / scales]), bounds=(None, None))


@pytest.mark.parametrize("level", [None, 0.1, 0.5])
def test_the_stand_in_has_its_gradient_and_follows_the_scale(level):
    rng = np.random.default_rng(0)
    residuals, roots, norm = rng.normal(size=50), rng.uniform(0.5, 2, 50), Norm(level)
    form, direction = norm.smoothing(residuals, roots), rng.normal(size=50)
    parts, root, working = smoothed(form, residuals, roots)
    ahead, behind = (smoothed(form, residuals + h * direction, roots)[0].sum() for h in (1e-6, -1e-6))
    assert (ahead - behind) / 2e-6 == pytest.approx(2 * (root * working) @ direction, rel=1e-5)
    assert parts.sum() == pytest.approx(norm.as_sum(norm.deviance(residuals, roots), form, 50))
    assert norm.deviance(1e3 * residuals, roots) == pytest.approx(1e6 * norm.deviance(residuals, roots))


@pytest.mark.parametrize("loss", ["max_error", "max_relative_error"])
def test_a_worst_error_is_that_of_the_linear_program(loss, draw):
    X, y = table(500, draw)
    scales = np.abs(y) if "relative" in loss else np.ones(len(y))
    errors = (solved(problem_of(X, y, loss=loss)).predict(X)[:, 0] - y) / scales
    assert np.abs(errors).max() == pytest.approx(chebyshev(X, y, scales).fun, rel=1e-3)


def test_a_curved_form_equioscillates():
    """With three constants, the least worst error is reached four times, with alternating signs."""
    X = np.linspace(1, 3, 200)[:, None]
    y, start = X[:, 0] ** 3, single(1, 0.1, [Term(1.0, (Shape(0, "exp", 0.9),))])
    errors = solved(problem_of(X, y, loss="max_error"), start).predict(X)[:, 0] - y
    signs = np.sign(errors[np.abs(errors) > 0.999 * np.abs(errors).max()])
    assert np.count_nonzero(np.diff(signs)) == 3


@pytest.mark.parametrize(("level", "rows"), [(0.05, 300), (0.5, 300), (0.9, 4000)])
def test_a_quantile_is_that_of_scikit_learn(level, rows, draw):
    X, y = table(rows, draw)
    weights = np.random.default_rng(1).uniform(0.2, 3, rows)
    ours = solved(problem_of(X, y, weights, loss="quantile", quantile=level)).predict(X)[:, 0]
    theirs = QuantileRegressor(quantile=level, alpha=0).fit(X, y, weights).predict(X)
    losses = [mean_pinball_loss(y, p, sample_weight=weights, alpha=level) for p in (ours, theirs)]
    assert losses[0] == pytest.approx(losses[1], rel=1e-5)


@pytest.mark.parametrize("loss", ["squared_error", "relative_error", "max_error"])
def test_the_worst_left_out_error_is_that_of_real_refits(loss, draw):
    X, y = table(40, draw)
    problem, refitted = problem_of(X, y, loss=loss), []
    for row in range(len(y)):
        others, own = np.arange(len(y)) != row, np.append(1, X[row])
        if loss == "max_error":
            constants = chebyshev(X[others], y[others], np.ones(len(y) - 1)).x[:3]
        else:
            design = np.column_stack([np.ones(len(y)), X]) * problem.root_weights[:, None]
            constants = np.linalg.lstsq(design[others], (y * problem.root_weights)[others])[0]
        refitted.append(own @ constants)
    network = solved(problem)
    worst = [np.abs(p - y).max() for p in (left_out_predictions(problem, network), np.array(refitted))]
    assert worst[0] == pytest.approx(worst[1], rel=2e-3)
    assert worst[0] > np.abs(network.predict(X)[:, 0] - y).max()
