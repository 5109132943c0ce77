"""The solver against SciPy, and the linearisation against brute force."""

import numpy as np
import pytest
from scipy.optimize import curve_fit

from kanbench.fitting.problem.problem import Problem
from kanbench.fitting.settings import Settings
from kanbench.fitting.solver import marquardt
from kanbench.fitting.solver.fit import minimise
from kanbench.fitting.solver.jumps import place_jumps
from kanbench.fitting.solver.linearisation import left_out_errors, linearise
from kanbench.network.constants import ONE, ZERO, Held
from kanbench.network.graph import Network, Node, Shape, Term
from kanbench.network.surgery import single

X = np.random.default_rng(0).uniform(1, 3, (900, 2))
NOISE = np.random.default_rng(1).normal(0, 0.05, len(X))
CURVE = Problem.of(X, 1 + 2 * np.tanh(3 * (X[:, 0] - 2)) + NOISE)
START = single(2, 0.5, [Term(1.5, (Shape(0, "tanh", 1.5, 1.7),))])


def test_it_finds_scipys_optimum():
    expected = curve_fit(lambda x, b, c, a, s: b + c * np.tanh(a * (x - s)), X[:, 0], CURVE.y, (1, 2, 3, 2))[
        0
    ]
    np.testing.assert_allclose(minimise(CURVE, START, 100, 1e-12).theta[:4], expected, rtol=1e-5)


@pytest.mark.parametrize(
    ("steps", "goal", "reason"),
    [
        (100, np.inf, marquardt.CONVERGED),
        (2, np.inf, marquardt.OUT_OF_STEPS),
        (100, 0.0, marquardt.SHORT_OF_GOAL),
    ],
)
def test_it_says_why_it_stopped(steps, goal, reason):
    assert minimise(CURVE, START, steps, goal=goal).reason == reason


def test_a_constants_identity_and_not_its_value_decides_whether_it_moves():
    problem = Problem.of(X, 3 * X[:, 0] ** 2.2)
    free = minimise(problem, single(2, ZERO, [Term(1.0, (Shape(0, exponent=2.0),))]), 50, 1e-12)
    held = minimise(problem, single(2, ZERO, [Term(Held(2.5), (Shape(0, exponent=2.0),))]), 50)
    np.testing.assert_allclose(free.network.constants, [0, 3, 1, 0, 2.2], rtol=1e-9)
    assert held.network.constants[1] == 2.5 and held.network.constants[4] > 2.2


def test_outputs_that_share_a_node_are_fitted_together():
    shared = Node(ZERO, (Term(ONE, (Shape(0, "exp", 0.5),)),))
    network = Network(
        2,
        (shared, *(Node(0.0, (Term(1.0, (Shape(2), Shape(1, exponent=Held(p)))),)) for p in (1, 2))),
        (3, 4),
    )
    targets = np.exp(0.8 * X[:, 0]) * np.array([2 * X[:, 1], -(X[:, 1] ** 2)])
    rows = CURVE.rows._replace(targets=targets, root_weights=np.ones_like(targets))
    descent = marquardt.descend(network.program, rows, np.zeros((0, 0)), 50, 1e-12, np.inf)
    np.testing.assert_allclose(descent.theta[4:7], [2, -1, 0.8], rtol=1e-8)


def test_a_pole_is_kept_out_of_the_box_while_the_other_constants_move_on():
    problem = Problem.of(X, 1 / (X[:, 0] - 0.95) + 4 * X[:, 1])
    fit = minimise(
        problem,
        single(2, 0.0, [Term(1.0, (Shape(0, shift=0.5, exponent=-ONE),)), Term(0.1, (Shape(1),))]),
        60,
    )
    assert problem.admits(fit.network) and fit.theta[4] == pytest.approx(problem.box[0, 0], abs=0.02)
    assert fit.theta[2] == pytest.approx(4, abs=0.2)


def test_left_out_errors_are_those_of_refits_without_each_row():
    rows, weights = X[:40], np.random.default_rng(2).uniform(0.5, 2, 40)
    problem = Problem.of(rows, rows @ [1, 2] + NOISE[:40], Settings(), weights)
    line = minimise(problem, single(2, 0.0, [Term(1.0, (Shape(j),)) for j in range(2)]), 20, 1e-14).network
    at = linearise(line.program, problem.rows, problem.null_deviance)
    design, y = (
        np.column_stack([np.ones(40), rows]) * problem.root_weights[:, None],
        problem.y * problem.root_weights,
    )
    refitted = [
        y[i] - design[i] @ np.linalg.lstsq(np.delete(design, i, 0), np.delete(y, i))[0] for i in range(40)
    ]
    floor = np.sqrt(at.deviance / 40) * at.leverage / np.sqrt(1 - at.leverage)
    np.testing.assert_allclose(
        left_out_errors(at.residual, at.leverage), np.maximum(np.abs(refitted), floor), rtol=1e-5
    )


def test_a_jump_moves_to_between_the_right_rows():
    problem = Problem.of(X, 3.0 * (X[:, 0] > 2) + NOISE)
    [step] = place_jumps(problem, single(2, 0.0, [Term(3.0, (Shape(0, "step", shift=1.4),))])).factors()
    assert ((X[:, 0] > step.shift) == (X[:, 0] > 2)).all()
