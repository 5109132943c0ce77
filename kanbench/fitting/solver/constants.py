"""Which of a network's constants a fit may move.

A constant that would not be printed is not a parameter: a shift or bias of 0, a weight or scale of 1, a whole
or half exponent. Snapping a constant to such a value therefore removes it from the model.
"""

from typing import NamedTuple

import numpy as np

from kanbench.network.graph import Floats, Network, Shape, Table
from kanbench.network.kernels import Ints
from kanbench.network.library import FUNCTIONS
from kanbench.network.simplify import UNITS


class Free(NamedTuple):
    positions: Ints  # in `Program.theta`
    columns: Ints  # the inverse map, -1 for a held constant
    # For each, 1 / (the step over which the linearisation is trusted) ** 2; 0 where the model is linear
    stiffness: Floats

    def without(self, held: Ints) -> "Free":
        kept = ~np.isin(self.positions, held)
        return _free(self.positions[kept], self.stiffness[kept], len(self.columns))


def _free(positions: Ints, stiffness: Floats, total: int) -> Free:
    columns = np.full(total, -1, dtype=np.int64)
    columns[positions] = np.arange(len(positions))
    return Free(positions, columns, stiffness)


def free_constants(network: Network) -> Free:
    nodes, last = network.nodes, len(network.nodes) - 1
    terms = [term for node in nodes for term in node.terms]
    found = {
        index: 0.0
        for index, node in enumerate(nodes)
        if (node.bias != 0 and (index == last or node.bias not in UNITS)) or not node.terms
    }
    hidden = len(terms) - len(nodes[-1].terms)
    for index, term in enumerate(terms):
        if term.weight not in UNITS:  # behind a saturated function, a weight could otherwise run away
            found[len(nodes) + index] = 0.1 / (term.weight * term.weight + 1e-300) if index < hidden else 0.0
    at = len(nodes) + len(terms)
    for term in terms:
        for factor in term.factors:
            if isinstance(factor, Shape):
                function = FUNCTIONS[factor.function]
                if function.fits_scale and factor.scale not in UNITS:
                    found[at] = factor.scale**-2
                repeats_bias = len(term.factors) == 1 and factor.is_linear
                if function.fits_shift and factor.shift != 0 and not repeats_bias and not function.is_jump:
                    found[at + 1] = factor.scale**2 if function.fits_scale else 0.0
                if factor.exponent % 0.5:
                    found[at + 2] = 1.0
                at += 3
            elif isinstance(factor, Table):
                found.update({at + i: 0.0 for i, value in enumerate(factor.values) if value not in (0, 1)})
                at += len(factor.values)
            else:
                found.update(dict.fromkeys(range(at, at + len(factor.coefficients)), 0.0))
                at += len(factor.coefficients)
    return _free(np.array(list(found), dtype=np.int64), np.array(list(found.values())), at)
