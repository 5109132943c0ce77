"""Picking the shapes that are worth most at one site, from the gains of all."""

import math

import numpy as np

from kanbench.fitting.dictionary.matching import shape_gains
from kanbench.fitting.dictionary.placements import Placements
from kanbench.fitting.dictionary.sources import Source
from kanbench.network.graph import Floats
from kanbench.network.jit import compiled


@compiled
def best_additions(
    source: Source,
    table: Placements,
    gram: Floats,
    pull: Floats,
    prices: tuple[float, float, float],
    rooms: tuple[float, float],
    direction: float,
) -> Floats:
    """The best shape, and the best of another function, as rows of (entry, has offset, gain, weight, offset).

    `prices` are those of a unit of length, of a node and of an offset, in deviance. `rooms` are the nodes
    that a shape may have, without an offset and with one. With a `direction`, the curve must rise or fall.
    """
    gains = shape_gains(source, gram, pull)
    found = np.zeros((2, 5))
    taken = -1.0
    for rank in range(2):
        best, function = -math.inf, -1.0
        for entry, row in enumerate(source.entries):
            identity = table.codes[row] + 100 * table.exponents[row] * (not table.is_free[row, 2])
            price = prices[0] * table.lengths[row] + prices[1] * table.sizes[row]
            for variant in range(2):
                gain, weight = gains[variant, entry, 0], gains[variant, entry, 1]
                worth = gain - price - variant * prices[2]
                if worth <= best or gain <= 0 or identity == taken or table.sizes[row] > rooms[variant]:
                    continue
                if direction and (direction * weight * np.diff(source.shapes[entry])).min() < 0:
                    continue
                best, function = worth, identity
                found[rank, 0], found[rank, 1] = entry, variant
                found[rank, 2] = gain
                found[rank, 3] = weight
                found[rank, 4] = gains[variant, entry, 2]
        taken = function
    return found
