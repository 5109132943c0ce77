"""Place each jump. No gradient moves a `sign`, but one sorted pass over the rows finds its best place."""

import numpy as np

from kanbench.fitting.problem import Problem
from kanbench.network.graph import Network, Shape
from kanbench.network.kernels import FIRST
from kanbench.network.program import with_constants


def place_jumps(problem: Problem, network: Network) -> Network:
    for factor, row in zip(list(network.factors()), network.program.factors, strict=True):
        if not (isinstance(factor, Shape) and factor.function == "sign" and factor.source < network.n_inputs):
            continue

        def moved(shift: float, position: int = row[FIRST] + 1, start: Network = network) -> Network:
            theta = start.program.theta.copy()
            theta[position] = shift
            return with_constants(start, theta)

        problem.meter.charge(300 + problem.n_rows * (0.1 + 0.02 * len(network.program.factors)))
        order = np.argsort(problem.X[:, factor.source], kind="stable")
        u = problem.X[order, factor.source]
        below, above = (problem.row_deviances(moved(shift))[order] for shift in (np.inf, -np.inf))
        totals = np.where(u[1:] > u[:-1], np.cumsum(below - above)[:-1], np.inf)
        best = int(totals.argmin())
        placed = moved(float(u[best] + u[best + 1]) / 2)
        if problem.admits(placed):
            network = placed
    return network
