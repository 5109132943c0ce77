"""Jumps: finding them among the steep curves, and placing them."""

import math

import numpy as np

from kanbench.fitting.problem.problem import Problem
from kanbench.fitting.solver.marquardt import Fit, minimise
from kanbench.network.graph import Network, Node, Shape, Term
from kanbench.network.kernels import FIRST
from kanbench.network.program import with_constants

_HEIGHTS = {"tanh": 1.0, "atan": math.pi / 2}
_ON_THE_RISE = 3  # rows


def place_jumps(problem: Problem, network: Network) -> Network:
    """No gradient moves a `sign`, but one sorted pass over the rows finds its best place."""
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


def _as_jumps(problem: Problem, network: Network) -> Network:
    """With a `sign` for each S-curve that has next to no rows on its rise."""

    def rewritten(term: Term) -> Term:
        weight, factors = term.weight, list(term.factors)
        for i, f in enumerate(factors):
            if isinstance(f, Shape) and f.function in _HEIGHTS and f.source < network.n_inputs:
                z = f.scale * (problem.X[:, f.source] - f.shift)
                if np.count_nonzero(np.abs(z) < 2) <= _ON_THE_RISE and z.min() < 0 < z.max():
                    weight *= _HEIGHTS[f.function]
                    factors[i] = Shape(f.source, "sign", math.copysign(1, f.scale), f.shift)
        return Term(weight, tuple(factors))

    nodes = tuple(Node(node.bias, tuple(map(rewritten, node.terms))) for node in network.nodes)
    return Network(network.n_inputs, nodes, network.outputs)


def sharpen(problem: Problem, fit: Fit) -> Fit:
    """Write a jump as a jump, where that fits as well. The search prefers a steep S-curve, which a gradient
    can move, but its steepness and its exact place say nothing about the rows."""
    draft = _as_jumps(problem, fit.network)
    if draft == fit.network or not problem.settings.allows("sign") or not problem.admits(draft):
        return fit
    sharp = minimise(problem, place_jumps(problem, draft), 6)
    return sharp if sharp.deviance <= fit.deviance + 6 * problem.noise(fit.deviance) else fit
