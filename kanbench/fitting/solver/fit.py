"""Refitting a network's constants on a problem."""

import math
from functools import cached_property

import numpy as np

from kanbench.fitting.problem.problem import Problem
from kanbench.fitting.problem.work import charge
from kanbench.fitting.solver.marquardt import Descent, descend
from kanbench.fitting.solver.smooth import descend_norm
from kanbench.network.graph import Floats, Network
from kanbench.network.program import Program, with_values

_NO_PENALTY = np.zeros((0, 0))


class Fit:
    """A network with fitted constants. Most fits are turned down, so the network is built only on demand."""

    def __init__(self, start: Network, descent: Descent) -> None:
        self.start = start
        self.theta = descent.theta
        self.deviance = descent.deviance
        self.reason, self.constants = descent.reason, descent.constants

    @cached_property
    def network(self) -> Network:
        if self.theta is self.start.program.theta:
            return self.start
        charge(15 + 2 * len(self.start.program.factors))
        return with_values(self.start, self.theta)


def pass_cost(rows: int, program: Program, constants: int) -> float:
    """The microseconds of one pass over the rows, with the normal equations."""
    per_row = 0.004 + 0.0035 * len(program.factors) + 0.004 * len(program.knots) + 5e-5 * constants**2
    return 4 + 0.6 * len(program.factors) + rows * per_row + 6e-5 * constants**3


def minimise(
    problem: Problem,
    network: Network,
    steps: int,
    tolerance: float = 1e-3,
    goal: float = math.inf,
    penalty: Floats = _NO_PENALTY,
) -> Fit:
    """With no steps, this only evaluates the network. See `descend` for the other arguments."""
    if problem.norm:
        descent = descend_norm(problem, network.program, penalty, steps, tolerance, goal)
    else:
        descent = descend(network.program, problem.rows, penalty, steps, tolerance, goal)
    cost = pass_cost(problem.n_rows, network.program, descent.constants if steps else 0)
    charge(15 + cost * (descent.passes if steps else 0.5))
    return Fit(network, descent)
