"""The solver and the linearisation under a norm, whose smooth stand-in follows the present residuals."""

import math

import numpy as np

from kanbench.fitting.problem.problem import Problem
from kanbench.fitting.problem.rows import Rows
from kanbench.fitting.problem.work import charge
from kanbench.fitting.solver.linearisation import Linearisation, linearise
from kanbench.fitting.solver.marquardt import CONVERGED, Descent, descend
from kanbench.network.graph import Floats
from kanbench.network.kernels import forward
from kanbench.network.program import Program

_ROWS_PER_BLOCK = 8192
_FAR = 3.0  # times the deviance to be reached
_STALE = 0.5  # once the deviance has fallen to this share, the stand-in is too wide
_MOST_ROUNDS = 6
_MOST_LEVERAGE = 0.99


def outputs(problem: Problem, program: Program, theta: Floats) -> Floats:
    inputs, rows = problem.rows.inputs, problem.n_rows
    blocks = ((start, min(start + _ROWS_PER_BLOCK, rows)) for start in range(0, rows, _ROWS_PER_BLOCK))
    return np.concatenate(
        [forward(program, theta, inputs, *ends).nodes[program.outputs[0]] for ends in blocks]
    )


def rows_at(problem: Problem, program: Program) -> Rows:
    """The problem as the kernels take it, near this network."""
    if not problem.norm:
        return problem.rows
    charge(25 + 0.015 * problem.n_rows)
    residuals = problem.y - outputs(problem, program, program.theta)
    return problem.rows._replace(smoothing=problem.norm.smoothing(residuals, problem.root_weights))


def _deviance(rows: Rows) -> float:
    return rows.targets.size * rows.smoothing.scale**2


def descend_norm(
    problem: Problem, program: Program, penalty: Floats, steps: int, tolerance: float, goal: float
) -> Descent:
    """As `descend`, with a new stand-in whenever the residuals have shrunk."""
    assert problem.norm
    rows = rows_at(problem, program)
    found = Descent(program.theta, _deviance(rows), CONVERGED, 1, 0)
    if not steps or found.deviance == math.inf:
        return found
    # From afar, Newton's method on a high power takes short steps. Least squares gets near in a few.
    if problem.norm.power and found.deviance > _FAR * goal:
        near = descend(program, problem.rows, penalty, steps, tolerance, goal)
        moved = program._replace(theta=near.theta)
        found = found._replace(passes=near.passes + 1, constants=near.constants)
        if _deviance(there := rows_at(problem, moved)) < found.deviance:
            program, rows = moved, there
    for _ in range(_MOST_ROUNDS):
        before = _deviance(rows)
        bar = problem.norm.as_sum(goal, rows.smoothing, problem.n_rows)
        step = descend(program, rows, penalty, steps, tolerance, bar)
        program = program._replace(theta=step.theta)
        rows = rows_at(problem, program)
        found = step._replace(deviance=_deviance(rows), passes=found.passes + step.passes + 1)
        if found.deviance > _STALE * before or problem.is_exact(1e6 * found.deviance):
            break
    return found


def linearised(problem: Problem, program: Program) -> Linearisation:
    rows = rows_at(problem, program)
    at = linearise(program, rows, problem.null_deviance)
    return at._replace(deviance=_deviance(rows)) if problem.norm else at


def left_out_deviance(problem: Problem, at: Linearisation) -> float:
    """From each row's residual in a fit without it. As in `left_out_errors`, a row that has a constant to
    itself is taken to be off by what the noise alone would make it."""
    assert problem.norm
    charge(40 + 0.03 * problem.n_rows)
    residuals = problem.y - at.nodes[-1]
    h = np.minimum(at.leverage, _MOST_LEVERAGE)
    root = at.by_node[-1] + 1e-300
    sizes = np.abs(residuals + h / (1 - h) * at.residual / root)
    least = math.sqrt(at.deviance / problem.n_rows) * h / np.sqrt(1 - h) / root
    return problem.norm.deviance(np.copysign(np.maximum(sizes, least), residuals), problem.root_weights)
