"""For one input or node: its values in bins, and the library shapes that are defined on its bounds."""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np

from kanbench.fitting.dictionary.costs import shape_costs
from kanbench.fitting.dictionary.placements import Range
from kanbench.fitting.settings import LIBRARY
from kanbench.network import binning
from kanbench.network.graph import Floats, Shape
from kanbench.network.intervals import are_defined
from kanbench.network.kernels import CODES, Ints

_MAX_DISTINCT = 50  # up to here, every distinct value is a knot

_NAMES = list(LIBRARY)
_CODES = np.array([CODES[function] for function, _ in LIBRARY.values()])


@dataclass(frozen=True)
class Source:
    index: int
    knots: Floats
    bins: Ints
    along: Floats
    bounds: tuple[float, float]
    centre: float  # what a lone linear term subtracts: 0, unless the values lie far from it
    families: Ints  # positions in LIBRARY, ascending; empty for a categorical input
    constants: Floats  # shapes by (scale, shift, exponent)
    shapes: Floats  # shapes by knots
    costs: Floats

    @property
    def is_categorical(self) -> bool:
        return len(self.families) == 0

    def shape(self, family: int, constants: Floats) -> Shape:
        return Shape(self.index, LIBRARY[_NAMES[family]][0], *constants.tolist())

    def on_rows(self, at_knots: Floats) -> Floats:
        return at_knots[self.bins] + np.diff(at_knots)[self.bins] * self.along


def family_codes(families: Ints) -> Ints:
    return _CODES[families]


def _knots(u: Floats, count: int) -> Floats:
    ordered = np.sort(u)
    knots = ordered[np.concatenate([[True], ordered[1:] > ordered[:-1]])]
    if len(knots) > _MAX_DISTINCT:
        quantiles = ordered[np.linspace(0, len(u) - 1, count).astype(int)]
        knots = np.sort(np.concatenate([quantiles, np.linspace(ordered[0], ordered[-1], 8)[1:-1]]))
    return knots[np.concatenate([[True], np.diff(knots) > 1e-9 * (knots[-1] - knots[0])])]


def numeric_source(
    index: int, u: Floats, bounds: tuple[float, float], library: Iterable[str] | None, knot_count: int = 27
) -> Source | None:
    """None where the values do not vary, or no function of the library is defined on them."""
    knots = _knots(u, knot_count)
    # The kernels stop a Gaussian's tail at 1e-18, so the values may vary where the proved bounds do not.
    if not min(knots[-1] - knots[0], bounds[1] - bounds[0]) > 1e-12 * abs(knots[0]) + 1e-100:
        return None
    allowed, listed = set(_NAMES if library is None else library), knots.tolist()
    if len(knots) == 2 and "x" in allowed:
        allowed = {"x"}
    values = Range(listed, *bounds)
    table = np.array(
        [
            (family, *placed, LIBRARY[name][1])[:4]
            for family, name in enumerate(_NAMES)
            if name in allowed
            for placed in values.placements(name)
        ]
    )
    families, constants = table[:, 0].astype(np.int64), np.ascontiguousarray(table[:, 1:])
    shapes = binning.shape_table(_CODES[families], constants, knots)
    kept = are_defined(_CODES[families], constants, *bounds) & (np.abs(shapes).max(axis=1) < 1e100)
    if not kept.any():
        return None
    middle, families, constants = listed[len(listed) // 2], families[kept], constants[kept]
    centre = middle if abs(middle) > 5 * (listed[-1] - listed[0]) else 0.0
    bins, along = binning.locate(knots, u)
    return Source(
        index,
        knots,
        bins,
        along,
        bounds,
        centre,
        families,
        constants,
        shapes[kept],
        shape_costs(families, constants),
    )


def categorical_source(index: int, codes: Floats, levels: int) -> Source:
    knots, nothing = np.arange(float(levels)), np.empty(0)
    bins, along = binning.locate(knots, codes)
    return Source(
        index, knots, bins, along, (0, levels - 1), 0.0, nothing.astype(np.int64), nothing, nothing, nothing
    )
