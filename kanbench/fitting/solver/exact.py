"""The constants that minimise a worst error or a pinball loss itself, by sequential linear programming."""

import math
from collections.abc import Iterator
from dataclasses import replace

import numpy as np
from scipy.optimize import linprog

from kanbench.fitting.problem.problem import Problem
from kanbench.fitting.problem.work import charge, meter
from kanbench.fitting.solver.fit import minimise
from kanbench.fitting.solver.free import free_constants
from kanbench.fitting.solver.normal import curvature_scales, inverse_root, normal_equations
from kanbench.fitting.solver.smooth import outputs
from kanbench.network.agreement import best_constant
from kanbench.network.constants import is_held
from kanbench.network.graph import Floats, Ints, Network
from kanbench.network.kernels import backward, forward
from kanbench.network.program import with_values

_ROWS_PER_BLOCK = 8192
_RIDGE, _ROUNDING = 1e-12, 1e-14  # of each constant's curvature, less and with what the bias absorbs
_SHARPNESS = (4.0, 16.0)  # of the stand-ins that lead up to the loss itself
_SMOOTH_STEPS, _FOLLOWING_STEPS = 30, 6  # of the solver
_PROGRAMS = 12  # at most
_ENOUGH = {
    True: 1e-4,
    False: 1e-7,
}  # the share of the loss that is not worth a step, by whether it is a worst
_SHRINK = 0.25  # of the trust region, after a step that failed
_ROWS_PER_CONSTANT = 8  # that start a worst error's program
_NEAREST_ROWS = 1500  # in a quantile's program. The others are taken to stay on their side.


class Tangent:
    """The weighted predictions to first order: a step z changes them by `basis(rows) @ z`. Over all rows the
    basis is orthonormal, but for directions in which a constant would leave its linear range."""

    def __init__(self, problem: Problem, network: Network) -> None:
        self.problem, self.network = problem, network
        program, free = network.program, free_constants(network.program)
        self._columns = free.columns
        deviance, hessian, self._gradient = normal_equations(program, program.theta, free, problem.rows, True)
        added = _RIDGE * curvature_scales(hessian, free.columns[program.outputs[0]]) + 1e-300
        added += _ROUNDING * hessian.diagonal() + problem.noise(deviance) * free.stiffness
        self._root = inverse_root(hessian, added)[1]
        self.eta = outputs(problem, program, program.theta)
        self.roots, self.errors = problem.loss.working(problem.y, self.eta, problem.root_weights)

    @property
    def constants(self) -> int:
        return len(self._root)

    def basis(self, rows: Ints) -> Floats:
        program, inputs = self.network.program, np.ascontiguousarray(self.problem.rows.inputs[:, rows])
        passed = forward(program, program.theta, inputs, 0, len(rows))
        output, weights = program.outputs[0], self.roots[rows]
        jacobian = backward(program, program.theta, inputs, 0, passed, output, weights, self._columns)[0]
        return np.nan_to_num(jacobian.T @ self._root.T)

    def blocks(self) -> Iterator[tuple[Ints, Floats]]:
        for rows in np.array_split(np.arange(len(self.eta)), 1 + len(self.eta) // _ROWS_PER_BLOCK):
            yield rows, self.basis(rows)

    def times(self, step: Floats) -> Floats:
        return np.concatenate([basis @ step for _, basis in self.blocks()])

    def projection(self) -> tuple[Floats, Floats]:
        """Each row's leverage, and the part of its error that least squares would remove."""
        step = self._root @ self._gradient
        parts = [(np.einsum("ij,ij->i", basis, basis), basis @ step) for _, basis in self.blocks()]
        leverages, followed = zip(*parts, strict=True)
        return np.concatenate(leverages), np.concatenate(followed)


def minimax_step(
    tangent: Tangent, reach: float, rows: Ints | None = None, without: int = -1
) -> tuple[Floats, Ints, Ints]:
    """The change of the weighted predictions that leaves the least worst error, on all rows but `without`;
    the rows that were needed to find it; and those among them that set it.

    The program starts with `rows`, or else the worst, and takes in those that its solution violates.
    `reach` bounds each entry of the step, in units of the errors' norm.
    """
    unit = float(np.abs(tangent.errors).max()) + 1e-300
    errors, count = tangent.errors / unit, tangent.constants
    batch = _ROWS_PER_CONSTANT * (count + 1)
    rows = np.argsort(-np.abs(errors), kind="stable")[:batch] if rows is None else rows
    rows = rows[rows != without]
    limit = reach * float(np.linalg.norm(errors))
    while True:
        basis, ones = tangent.basis(rows), np.ones((len(rows), 1))
        charge(2500 + 0.5 * basis.size + 0.02 * len(errors) * count)
        result = linprog(
            np.append(np.zeros(count), 1.0),
            np.block([[basis, -ones], [-basis, -ones]]),
            np.concatenate([errors[rows], -errors[rows]]),
            bounds=[(-limit, limit)] * count + [(0, None)],
            options={"presolve": False},
        )
        if not result.success:
            return np.zeros(len(errors)), rows, rows[:0]
        change = tangent.times(result.x[:-1])
        excess = np.abs(errors - change) - result.fun
        excess[rows] = 0
        violated = np.flatnonzero(
            (excess > _ENOUGH[True] * result.fun + 1e-9) & (np.arange(len(excess)) != without)
        )
        if not len(violated):
            is_support = (result.ineqlin.marginals.reshape(2, -1) != 0).any(axis=0)
            return unit * change, rows, rows[is_support]
        rows = np.append(rows, violated[np.argsort(-excess[violated], kind="stable")[:batch]])


def _quantile_step(tangent: Tangent, reach: float, level: float) -> Floats:
    """The same for the pinball loss, from the dual program: maximise e'd - limit * |B'd|, over the rows'
    slopes d. The step is the multiplier of B'd."""
    roots, count = tangent.problem.root_weights, tangent.constants
    unit = float(np.median(np.abs(tangent.errors)) or np.abs(tangent.errors).mean()) + 1e-300
    errors = tangent.errors / unit
    near = np.argsort(np.abs(errors / roots), kind="stable")[:_NEAREST_ROWS]
    slopes = roots * (level - (errors < 0))
    slopes[near] = 0
    pull = np.sum([slopes[rows] @ basis for rows, basis in tangent.blocks()], axis=0)
    limit = reach * math.sqrt(len(errors))
    charge(2500 + len(near) * count)
    result = linprog(
        np.concatenate([-errors[near], np.full(2 * count, limit)]),
        A_eq=np.hstack([tangent.basis(near).T, np.eye(count), -np.eye(count)]),
        b_eq=-pull,
        bounds=np.vstack([np.outer(roots[near], [level - 1, level]), [(0, np.inf)] * (2 * count)]),
        options={"presolve": False},
    )
    return -unit * tangent.times(result.eqlin.marginals) if result.success else np.zeros(len(errors))


def following(problem: Problem, predicted: Floats) -> Problem:
    """Least squares, with those predictions as the targets."""
    return replace(problem, y=predicted, norm=None)


def true_loss(problem: Problem, network: Network) -> float:
    assert problem.norm
    residuals = problem.y - outputs(problem, network.program, network.program.theta)
    return problem.norm.loss(residuals, problem.root_weights)


def levelled(problem: Problem, network: Network) -> Network:
    """Under a quantile, with the bias that puts the right share of the rows below. The stand-in's is a little
    nearer to the median."""
    top = network.nodes[-1]
    if not (problem.norm and problem.norm.level) or is_held(top.bias):
        return network
    residuals = problem.y - outputs(problem, network.program, network.program.theta)
    shift = best_constant("quantile", problem.norm.level, residuals, problem.weights)
    theta = network.program.theta.copy()
    theta[len(network.nodes) - 1] += shift
    return with_values(network, theta)


def solve_exactly(problem: Problem, network: Network) -> Network:
    """Each program gives the best predictions to first order. The usual solver then follows them, which
    corrects for the curvature and keeps the certificate."""
    norm = problem.norm
    assert norm
    start = network
    for sharpness in _SHARPNESS:
        sharper = replace(problem, norm=replace(norm, sharpness=sharpness))
        network = network if meter().overdue else minimise(sharper, network, _SMOOTH_STEPS, 1e-5).network
    network = min(start, levelled(problem, network), key=lambda option: true_loss(problem, option))
    if meter().overdue:
        return network
    loss, reach, tangent = true_loss(problem, network), 1.0, Tangent(problem, network)
    enough = _ENOUGH[norm.level is None]
    for _ in range(_PROGRAMS if tangent.constants else 0):
        if meter().overdue:
            break
        change = _quantile_step(tangent, reach, norm.level) if norm.level else minimax_step(tangent, reach)[0]
        predicted = tangent.eta + change / problem.root_weights
        if abs(norm.loss(problem.y - predicted, problem.root_weights) - loss) <= enough * loss:
            break
        trial = minimise(following(problem, predicted), network, _FOLLOWING_STEPS, 1e-6).network
        if (found := true_loss(problem, trial)) < loss:
            network, loss, tangent = trial, found, Tangent(problem, trial)
        else:
            reach = _SHRINK * min(reach, float(np.linalg.norm(change) / np.linalg.norm(tangent.errors)))
    return network
