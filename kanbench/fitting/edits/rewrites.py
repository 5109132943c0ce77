"""Edits that change the form and hardly the function. Their worth is settled by a refit."""

import math
from collections.abc import Iterator

import numpy as np

from kanbench.fitting.edits.forecast import Forecast
from kanbench.fitting.problem.work import charge
from kanbench.network.algebra import REWRITES, expansions, factorisations
from kanbench.network.constants import ONE, ZERO
from kanbench.network.graph import Network, Node, Shape, Term
from kanbench.network.library import ATAN, TANH
from kanbench.network.program import CODE
from kanbench.network.simplify import simplify
from kanbench.network.surgery import appended, with_term

_ON_THE_RISE = 0.03  # of the rows, below which an S-curve may well be a jump
_RISING_SLOPE = 0.1


def _jumps(forecast: Forecast) -> Iterator[Network]:
    """A steep S-curve, which a gradient could move into place, becomes a step."""
    codes = forecast.program.factors[:, CODE]
    for f in np.flatnonzero((codes == TANH) | (codes == ATAN)).tolist():
        if np.mean(forecast.at.slopes[f] > _RISING_SLOPE) > _ON_THE_RISE:
            continue
        node, position, (weight, factors), slot = forecast.place(f)
        curve = factors[slot]
        height = 1.0 if codes[f] == TANH else math.pi / 2
        assert isinstance(curve, Shape)
        for way in (ONE, -ONE):  # tanh(z) = 2 * (z > 0) - 1 = 1 - 2 * (z < 0)
            step = Shape(curve.source, "step", way * math.copysign(1, curve.scale), float(curve.shift))
            network, inner = appended(forecast.network, Node(-0.5, (Term(ONE, (step,)),)))
            term = Term(2 * way * height * weight, (*factors[:slot], Shape(inner), *factors[slot + 1 :]))
            yield with_term(network, node, position, term, ZERO)


def rewrites(forecast: Forecast) -> list[Network]:
    network = forecast.network
    charge(100 * len(network.nodes) + 15 * len(forecast.program.factors))
    found = [
        draft
        for index in range(len(network.nodes))
        for rewrite in REWRITES
        for draft in rewrite(network, index)
    ]
    for index in range(len(network.nodes)):  # a product may factor in a shorter way
        for expanded in map(simplify, expansions(network, index)):
            found += [
                draft for node in range(len(expanded.nodes)) for draft in factorisations(expanded, node)
            ][:1]
    return found + (list(_jumps(forecast)) if forecast.problem.settings.allows("step") else [])
