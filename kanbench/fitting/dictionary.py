"""For one input or node: its values in bins, and the library shapes that are defined on its bounds."""

import math
from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np

from kanbench.fitting.settings import LIBRARY
from kanbench.network import binning
from kanbench.network.graph import Floats, Shape
from kanbench.network.intervals import are_defined
from kanbench.network.kernels import CODES, Ints
from kanbench.network.library import FUNCTIONS

NODES_PER_CONSTANT = 4  # this many expression nodes cost as much as one fitted constant
JOIN_COST = 2.0  # of each hidden node, and each factor that joins a product
_MAX_DISTINCT = 50  # up to here, every distinct value is a knot

_NAMES = list(LIBRARY)
_CODES = np.array([CODES[function] for function, _ in LIBRARY.values()])
_FITS = np.array(
    [(FUNCTIONS[f].fits_scale, FUNCTIONS[f].fits_shift and f != "sign") for f, _ in LIBRARY.values()]
)
_SIZES = np.array([0 if name == "x" else FUNCTIONS[f].size for name, (f, _) in LIBRARY.items()])
_SURCHARGES = np.array([0 if name == "x" else FUNCTIONS[f].cost for name, (f, _) in LIBRARY.items()])


def free_mask(families: Ints, constants: Floats) -> Floats:
    """Shapes by (scale, shift, exponent): 1 where a fit may move the constant. See `constants.py`."""
    scale = _FITS[families, 0] & (np.abs(constants[:, 0]) != 1)
    shift = _FITS[families, 1] & (constants[:, 1] != 0)
    return np.column_stack([scale, shift, constants[:, 2] % 0.5 != 0]).astype(np.float64)


def costs(families: Ints, constants: Floats) -> Floats:
    """What each shape adds to an equation as a factor, in constants."""
    free = free_mask(families, constants)
    size = 1 + _SIZES[families] + 2 * free[:, 0] + 2 * (_FITS[families, 1] & (constants[:, 1] != 0))
    return free.sum(axis=1) + size / NODES_PER_CONSTANT + _SURCHARGES[families]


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


def _placements(name: str, knots: list[float], low: float, high: float) -> Iterable[tuple[float, ...]]:
    """Coarse (scale, shift[, exponent]) for one library function. The refit does the rest."""
    function, exponent = LIBRARY[name]
    first, middle, last = knots[0], knots[len(knots) // 2], knots[-1]
    span, count = last - first, len(knots)

    def spots(number: int) -> range:
        return range(count // (2 * number), count, max(1, count // number))

    def reach(at: int, knots_away: int) -> float:
        return (knots[min(at + knots_away, count - 1)] - knots[max(at - knots_away, 0)]) / 2

    def pole(shift: float) -> tuple[float, float]:
        """A power's scale is never fitted. It brings typical values to 1, which keeps the fit well scaled."""
        distance = middle - shift or span
        return (math.copysign(1, distance) if function == "log" else 1 / distance), shift

    poles = [pole(shift) for gap in (0.01, 0.1, 0.5, 2) for shift in (low - gap * span, high + gap * span)]
    poles += [pole(0.0)] * (low >= 0 or high <= 0)
    between = [(a + b) / 2 for a, b in zip(knots, knots[1:], strict=False)]
    if name == "x":
        return [(1.0, shift) for shift in (0.0, first - span, last + span, *[knots[i] for i in spots(8)])]
    if name == "x^p":
        return [(*placed, p) for placed in poles[2:] for p in (-0.7, 0.3)]
    if function == "power" and exponent in (2, 3, 4, 5):
        inside = [knots[i] for i in spots(8 if exponent == 2 else 4)]
        shifts = (first - span / 2, first, last, last + span / 2, *inside)
        return [(1 / (abs(middle - shift) + span), shift) for shift in (0.0, *shifts)]
    if function in ("power", "log"):
        return poles
    if function == "exp":
        return [
            (s * rate / span, last if s > 0 else first)
            for rate in (0.5, 1.5, 3, 6, 12, 25, 60)
            for s in (1, -1)
        ]
    if function == "sign":
        return [(1.0, shift) for shift in between]
    if function in ("abs", "ramp"):
        return [(s, knots[i]) for i in spots(12) for s in ((1.0, -1.0) if function == "ramp" else (1.0,))]
    if function in ("sin", "cos"):
        plain = [(rate, 0.0) for rate in (1.0, 2.0, 3.0, math.pi, 2 * math.pi) if 1 < rate * span < 40]
        rates = [turn / span for turn in (2, 3.5, 5, 6.5, 8, 10, 12, 14, 16.5, 19, 22, 25)]
        phases = range(4) if function == "sin" else ()
        return (
            plain
            + [(r, middle + q * math.pi / (4 * r)) for r in rates for q in phases]
            + [(rates[0], middle)]
        )
    if function in ("tanh", "gaussian", "atan"):
        grids = {
            "tanh": ((12, 2), (6, 6), (4, 30)),
            "gaussian": ((30, 1), (12, 3), (6, 8)),
            "atan": ((5, 4),),
        }
        placed = [(1 / reach(i, away), knots[i]) for number, away in grids[function] for i in spots(number)]
        if function == "tanh":
            placed += [(4 / (b - a), mid) for a, b, mid in zip(knots, knots[1:], between, strict=False)]
        return placed + [(1 / span, 0.0)] * (abs(middle) < 2 * span)
    end = FUNCTIONS[function].domain[1]  # the rest are defined between two ends
    parts = [(0.98, 0.98), (0.3, 0.98), (0.98, 0.3), (0.8, 0.8), (0.0, 0.98)]
    scales = [end * (a + b) / (high - low) for a, b in parts]
    return [(scale, low + end * a / scale) for scale, (a, _) in zip(scales, parts, strict=True)] + [
        (1.0, 0.0)
    ]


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
    table = np.array(
        [
            (family, *placed, LIBRARY[name][1])[:4]
            for family, name in enumerate(_NAMES)
            if name in allowed
            for placed in _placements(name, listed, *bounds)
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
        costs(families, constants),
    )


def categorical_source(index: int, codes: Floats, levels: int) -> Source:
    knots, nothing = np.arange(float(levels)), np.empty(0)
    bins, along = binning.locate(knots, codes)
    return Source(
        index, knots, bins, along, (0, levels - 1), 0.0, nothing.astype(np.int64), nothing, nothing, nothing
    )
