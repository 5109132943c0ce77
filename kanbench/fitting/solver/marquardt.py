"""Levenberg-Marquardt, with Fisher scoring for the deviance losses, within the certificate."""

import math
from typing import NamedTuple

import numpy as np

from kanbench.fitting.problem.rows import Rows, link_overflows
from kanbench.fitting.solver.free import Free, free_constants
from kanbench.fitting.solver.normal import cholesky, cholesky_solve, curvature_scales, normal_equations
from kanbench.network.graph import Floats, Mask
from kanbench.network.intervals import LOW, PROVED
from kanbench.network.jit import allow_in_kernels, compiled
from kanbench.network.library import POWER
from kanbench.network.program import CODE, COUNT, FIRST, NODE, SOURCE, TERM, Program
from kanbench.network.proof import first_violation, value_bounds

allow_in_kernels(link_overflows)

# Why the solver stopped
CONVERGED, OUT_OF_STEPS, NO_DESCENT, SHORT_OF_GOAL = range(4)

_FIRST_DAMPING, _LEAST_DAMPING, _LEAST_RAISED_DAMPING = 1e-4, 1e-15, 1e-8
_DAMPING_STEP = 10.0
_ATTEMPTS = 8  # at one step, each with more damping
# Shares of the predicted gain, above which a step shows that the damping can fall fast, or slowly
_GOOD_STEP, _FAIR_STEP = 0.6, 0.25
_HOPE = 4.0  # the gain still to come is taken to be at most this many times the next step's
_NOISE_ROWS = 1000  # on more rows than this, the tolerance is on the noise and not on the whole loss
# Constants that press against the certificate get damping of their own, so that the others can still move.
_FIRST_BRAKE, _BRAKE_STEP, _BRAKE_RELEASE, _FULL_BRAKE = 1e-2, 30.0, 0.3, 1e3


class Descent(NamedTuple):
    theta: Floats
    deviance: float
    reason: int
    passes: int  # over the rows
    constants: int


@compiled
def _behind(program: Program, factor: int) -> Mask:
    """The constants of a factor and of all that it reads."""
    factors = program.factors
    n_nodes = len(program.node_ends) - 1
    marked = np.zeros(len(program.theta), np.bool_)
    for f in range(factor, -1, -1):
        if f == factor or marked[factors[f, NODE]]:
            marked[factors[f, FIRST] : factors[f, FIRST] + factors[f, COUNT]] = True
            marked[n_nodes + factors[f, TERM]] = f != factor
            if factors[f, SOURCE] >= program.n_inputs:
                marked[factors[f, SOURCE] - program.n_inputs] = True
    return marked


@compiled
def _reached(program: Program, source: int) -> Mask:
    """The constants of every term that an input reaches."""
    factors = program.factors
    n_nodes = len(program.node_ends) - 1
    marked = np.zeros(len(program.theta), np.bool_)
    reached = np.zeros(program.n_inputs + n_nodes, np.bool_)
    reached[source] = True
    for f in range(len(factors)):
        if reached[factors[f, SOURCE]]:
            reached[program.n_inputs + factors[f, NODE]] = marked[n_nodes + factors[f, TERM]] = True
    for f in range(len(factors)):
        marked[factors[f, FIRST] : factors[f, FIRST] + factors[f, COUNT]] = marked[n_nodes + factors[f, TERM]]
    return marked


@compiled
def _pole_sides(program: Program, theta: Floats, known: Floats) -> Floats:
    """For each negative power, the sign of its argument at the low end of its source's bounds."""
    sides = np.zeros(len(program.factors))
    for f in range(len(sides)):
        at = program.factors[f, FIRST]
        if program.factors[f, CODE] == POWER and theta[at + 2] < 0:
            sides[f] = np.sign(theta[at] * (known[program.factors[f, SOURCE], LOW] - theta[at + 1]))
    return sides


@compiled
def _holds_certificate(
    program: Program, theta: Floats, free: Free, rows: Rows, sides: Floats, brakes: Floats
) -> bool:
    """Where it fails, the constants that have a part in that are braked."""
    undefined, known = value_bounds(program, theta, rows.box)
    if undefined == PROVED:  # a pole that leaps over the whole box has left the valley that it was in
        for f, side in enumerate(_pole_sides(program, theta, known)):
            undefined = f if side * sides[f] < 0 else undefined
    if undefined == PROVED and link_overflows(program, rows.link, known):
        for column in range(len(brakes)):
            brakes[column] = max(_BRAKE_STEP * brakes[column], _FIRST_BRAKE)
        return False
    bent = first_violation(program, theta, rows.box, rows.monotone) if undefined == PROVED else PROVED
    if undefined == PROVED and bent == PROVED:
        return True
    marked = _behind(program, undefined) if undefined != PROVED else _reached(program, bent)
    for column, position in enumerate(free.positions):
        if marked[position]:
            brakes[column] = max(_BRAKE_STEP * brakes[column], _FIRST_BRAKE)
    return False


@compiled
def _penalised(
    program: Program, theta: Floats, free: Free, rows: Rows, penalty: Floats, with_derivatives: bool
) -> tuple[float, float, Floats, Floats]:
    """The deviance; and the loss, with theta' penalty theta, and its normal equations."""
    deviance, hessian, gradient = normal_equations(program, theta, free, rows, with_derivatives)
    loss = deviance
    for a in range(len(penalty)):
        pull = 0.0
        for b in range(len(penalty)):
            pull += penalty[a, b] * theta[free.positions[b]]
        loss += pull * theta[free.positions[a]]
        if with_derivatives:
            gradient[a] -= pull
            for b in range(len(penalty)):
                hessian[a, b] += penalty[a, b]
    return deviance, loss, hessian, gradient


@compiled
def _damped_step(
    hessian: Floats, gradient: Floats, added: Floats, theta: Floats, free: Free
) -> tuple[float, Floats]:
    """The predicted gain, or NaN where there is no step; and the constants after the step."""
    is_definite, factor = cholesky(hessian, added)
    if not is_definite:
        return math.nan, theta
    step = cholesky_solve(factor, gradient)
    trial = theta.copy()
    predicted = 0.0
    for column, position in enumerate(free.positions):
        trial[position] += step[column]
        predicted += step[column] * (gradient[column] + added[column] * step[column])
    return predicted, trial


@compiled
def descend(
    program: Program, rows: Rows, penalty: Floats, steps: int, tolerance: float, goal: float
) -> Descent:
    """Stops when a step gains less than `tolerance` of the loss, or the loss will plainly not reach `goal`.

    `penalty` is over the free constants of a spline network, which has no certificate. It is empty for an
    equation, which holds its certificate at every step.
    """
    free = free_constants(program)
    theta = program.theta
    n_rows = rows.targets.size
    count = len(free.positions)
    deviance, loss, hessian, gradient = _penalised(program, theta, free, rows, penalty, steps > 0)
    damping = _FIRST_DAMPING
    brakes = np.zeros(count)
    added = np.empty(count)
    passes = 1
    is_equation = len(penalty) == 0 and steps > 0
    sides = _pole_sides(program, theta, value_bounds(program, theta, rows.box)[1]) if is_equation else brakes
    for step in range(steps):
        if count == 0 or not 1e-6 * rows.floor < loss < math.inf:
            return Descent(theta, deviance, CONVERGED, passes, count)
        scales = curvature_scales(hessian, free.columns[program.outputs[0]])
        noise = rows.dispersion * deviance / n_rows
        enough = tolerance * loss * min(1, _NOISE_ROWS / n_rows)
        for _ in range(_ATTEMPTS):
            for a in range(count):
                trust = (
                    noise
                    * free.stiffness[a]
                    * min(1 + damping / _FIRST_DAMPING, 1e3 * damping / _FIRST_DAMPING)
                )
                added[a] = (damping + brakes[a]) * scales[a] + trust
            predicted, trial = _damped_step(hessian, gradient, added, theta, free)
            if step > 0 and loss - goal > _HOPE * predicted:
                return Descent(theta, deviance, SHORT_OF_GOAL, passes, count)
            if predicted > 0 and (
                not is_equation or _holds_certificate(program, trial, free, rows, sides, brakes)
            ):
                goes_on = step + 1 < steps and predicted > enough
                after = _penalised(program, trial, free, rows, penalty, goes_on)
                passes += 1
                if after[1] < loss:
                    break
                if predicted < enough:
                    return Descent(theta, deviance, CONVERGED, passes, count)
            elif predicted > 0 and brakes.max() < _FULL_BRAKE:
                continue
            damping = max(_DAMPING_STEP * damping, _LEAST_RAISED_DAMPING)
        else:
            return Descent(theta, deviance, NO_DESCENT, passes, count)
        gained = loss - after[1]
        theta, (deviance, loss, hessian, gradient) = trial, after
        if min(gained, predicted) <= enough:
            return Descent(theta, deviance, CONVERGED, passes, count)
        change = (
            1 / _DAMPING_STEP
            if gained > _GOOD_STEP * predicted
            else 0.5
            if gained > _FAIR_STEP * predicted
            else 2
        )
        damping = max(damping * change, _LEAST_DAMPING)
        brakes *= _BRAKE_RELEASE
    return Descent(theta, deviance, OUT_OF_STEPS, passes, count)
