"""Find the library shapes that best take the place of a curve, without touching the rows again."""

from collections.abc import Callable, Iterator
from typing import NamedTuple

import numpy as np

from kanbench.fitting.dictionary.costs import free_mask, shape_costs
from kanbench.fitting.dictionary.sources import Source, family_codes
from kanbench.network import binning
from kanbench.network.graph import Floats, Shape


class Match(NamedTuple):
    """The curve `weight * shape + offset`, what it changes in the deviance, and its cost in constants."""

    shape: Shape
    weight: float
    offset: float
    change: float
    cost: float


def best_matches(
    source: Source,
    gram: Floats,
    pull: Floats,
    old: Floats,
    with_offset: bool,
    demerit: Callable[[Floats, Floats], Floats],
) -> Iterator[Match]:
    """The best of each function for the change d'Gd - 2 pull'd, where d = curve - old at the knots; the
    lowest `demerit(change, cost)` first.

    One matrix product picks each function's best placement, with and without a shift; a few Gauss-Newton
    steps then refine it.
    """
    gains = binning.shape_gains(source.shapes, gram, pull + gram @ old)[int(with_offset)]
    groups = 2 * source.families + (source.constants[:, 1] == 0)
    order = np.lexsort((-gains[:, 0], groups))
    picked = order[np.concatenate([[True], np.diff(groups[order]) > 0])]
    families, codes = source.families[picked], family_codes(source.families[picked])
    movable = np.column_stack([np.ones(len(picked)), free_mask(families, source.constants[picked])])
    movable = np.column_stack([movable, np.full(len(picked), float(with_offset))])

    states = np.column_stack([gains[picked, 1], source.constants[picked], gains[picked, 2]])
    changes = binning.refine_curves(
        codes, states, movable, source.knots, np.array(source.bounds), gram, pull, old
    )
    prices = shape_costs(families, states[:, 1:4])
    found = np.flatnonzero(np.isfinite(changes) & (states[:, 0] != 0))
    for d in found[np.argsort(demerit(changes[found], prices[found]), kind="stable")]:
        weight, offset = states[d, ::4].tolist()
        yield Match(
            source.shape(families[d], states[d, 1:4]), weight, offset, float(changes[d]), float(prices[d])
        )
