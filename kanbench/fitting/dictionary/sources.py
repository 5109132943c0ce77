"""For one input or node: its values in bins, and the library shapes that are defined on its bounds."""

import math
from typing import NamedTuple

import numpy as np

from kanbench.fitting.dictionary.placements import (
    BETWEEN,
    LITERAL,
    MAX_KNOTS,
    ORIGIN,
    POLE,
    QUANTILE,
    RANGE,
    Placements,
)
from kanbench.network.constants import ZERO, Held
from kanbench.network.elementary import shape_rows
from kanbench.network.graph import Floats, Ints, Shape
from kanbench.network.intervals import GAP_HIGH, GAP_LOW, HIGH, LOW, PARTS, argument_bounds, is_defined
from kanbench.network.jit import allow_in_kernels, compiled
from kanbench.network.library import COS, FUNCTIONS, POWER, SIN

allow_in_kernels(*PARTS)

_NAMES = list(FUNCTIONS)
_EVEN_KNOTS = 6  # the others are quantiles
_SAMPLE = 2000  # rows that set the quantiles
_FAR = 5  # spans from zero, beyond which a linear term is centred
_LARGEST = 1e100
_MOST_PHASE = 1.5  # radians of a wave from one knot to the next, on average


class Source(NamedTuple):
    number: int  # of the value, in the network
    knots: Floats
    bins: Ints  # each row's interval between the knots
    along: Floats  # and how far along it the row lies
    bounds: Floats  # proved
    entries: Ints  # the rows of `Placements` that are defined here; none for a categorical input
    constants: Floats  # entries by (scale, shift, exponent)
    shapes: Floats  # entries by knots, each less its value at the middle knot
    middles: Floats

    @property
    def is_categorical(self) -> bool:
        return len(self.entries) == 0

    @property
    def centre(self) -> float:
        """What a lone linear term subtracts: nothing, unless the values lie far from zero."""
        median = float(self.knots[len(self.knots) // 2])
        return median if abs(median) > _FAR * (self.knots[-1] - self.knots[0]) else ZERO

    def on_rows(self, at_knots: Floats) -> Floats:
        return at_knots[self.bins] + (at_knots[1:] - at_knots[:-1])[self.bins] * self.along

    def shape(self, table: Placements, entry: int, constants: Floats) -> Shape:
        """That entry with the given constants, of which those that belong to its form are held."""
        row = self.entries[entry]
        (scale, shift, exponent) = constants.tolist()
        anchor, name = table.anchors[row], _NAMES[table.codes[row]]
        scale = Held(scale) if anchor == LITERAL and abs(scale) == 1 else scale
        shift = Held(shift) if anchor <= ORIGIN else shift
        return Shape(self.number, name, scale, shift, exponent if table.is_free[row, 2] else Held(exponent))


@compiled
def knots_of(u: Floats) -> Floats:
    """All distinct values if they are few. Otherwise quantiles, and some even steps that cover the tails."""
    low = u.min()
    high = u.max()
    ordered = np.sort(u[:_SAMPLE])
    ordered[0], ordered[-1] = low, high
    if (ordered[1:] > ordered[:-1]).sum() >= MAX_KNOTS:
        points = np.empty(MAX_KNOTS)
        quantiles = MAX_KNOTS - _EVEN_KNOTS
        for k in range(quantiles):
            points[k] = ordered[k * (len(ordered) - 1) // (quantiles - 1)]
        for k in range(_EVEN_KNOTS):
            points[quantiles + k] = low + (high - low) * (k + 1) / (_EVEN_KNOTS + 1)
        ordered = np.sort(points)
    count = 1
    for value in ordered:
        if value - ordered[count - 1] > 1e-13 * abs(value) + 1e-290:
            ordered[count] = value
            count += 1
    return ordered[:count].copy()


@compiled
def locate(knots: Floats, u: Floats) -> tuple[Ints, Floats]:
    bins = np.empty(len(u), np.int64)
    along = np.empty(len(u))
    for i in range(len(u)):
        low, width = 0, len(knots) - 1
        while width > 1:
            half = width // 2
            low += half if knots[low + half] <= u[i] else 0
            width -= half
        bins[i] = low
        along[i] = min(max((u[i] - knots[low]) / (knots[low + 1] - knots[low]), 0.0), 1.0)
    return bins, along


@compiled
def is_defined_on(code: int, scale: float, shift: float, exponent: float, bounds: Floats) -> bool:
    if bounds[GAP_LOW] < bounds[GAP_HIGH]:
        below = (bounds[LOW], bounds[GAP_LOW])
        above = (bounds[GAP_HIGH], bounds[HIGH])
    else:
        below = above = bounds[LOW], bounds[HIGH]
    return is_defined(code, argument_bounds(scale, shift, below), exponent) and is_defined(
        code, argument_bounds(scale, shift, above), exponent
    )


@compiled
def _quantile(knots: Floats, share: float) -> float:
    position = min(max(share, 0.0), 1.0) * (len(knots) - 1)
    below = min(int(position), len(knots) - 2)
    return knots[below] + (position - below) * (knots[below + 1] - knots[below])


@compiled
def _place(anchor: int, place: float, width: float, knots: Floats, bounds: Floats) -> tuple[float, float]:
    """The scale and the shift. The scale is NaN where there is no such place."""
    span = knots[-1] - knots[0]
    median = knots[len(knots) // 2]
    if anchor == LITERAL:
        return width, 0.0
    if anchor == ORIGIN:
        if width == 0:
            return 1 / (median if median != 0 and bounds[LOW] * bounds[HIGH] >= 0 else span), 0.0
        return width / max(span, abs(median)), 0.0
    if anchor == POLE:
        shift = bounds[LOW if place < 0 else HIGH] + place * span
        return 1 / (median - shift), shift
    if anchor == RANGE:
        return width / span, knots[0] + place * span
    if anchor == QUANTILE:
        return 2 / (_quantile(knots, place + width) - _quantile(knots, place - width)), _quantile(
            knots, place
        )
    if anchor == BETWEEN:
        knot = int(place)
        return (width, (knots[knot] + knots[knot + 1]) / 2) if knot + 1 < len(knots) else (math.nan, 0.0)
    scale = (width - place) / (bounds[HIGH] - bounds[LOW])
    return scale, bounds[LOW] - place / scale


@compiled
def _shapes(table: Placements, knots: Floats, bounds: Floats) -> tuple[Ints, Floats, Floats, Floats]:
    total, count = len(table.codes), 0
    entries = np.empty(total, np.int64)
    constants = np.empty((total, 3))
    shapes = np.empty((total, len(knots)))
    middles = np.empty(total)
    slope = np.empty(len(knots))
    for row in range(total):
        code, exponent = table.codes[row], table.exponents[row]
        scale, shift = _place(table.anchors[row], table.places[row], table.widths[row], knots, bounds)
        if not (abs(scale) < math.inf and is_defined_on(code, scale, shift, exponent, bounds)):
            continue
        if (
            len(knots) == 2
            and table.codes[0] == POWER
            and table.exponents[0] == 1
            and (code != POWER or exponent != 1)
        ):
            continue  # through two points, a line does all that any function can
        if (code == SIN or code == COS) and abs(scale) * (knots[-1] - knots[0]) > _MOST_PHASE * len(knots):  # noqa: SIM109
            continue
        curve = shapes[count]
        shape_rows(code, scale, shift, exponent, knots, curve, slope)
        middle, spread = curve[len(knots) // 2], 0.0
        for k in range(len(knots)):
            curve[k] -= middle
            spread += abs(curve[k])
        if 1e-13 * abs(middle) + 1 / _LARGEST < spread < _LARGEST:
            entries[count], middles[count] = row, middle
            constants[count, 0] = scale
            constants[count, 1] = shift
            constants[count, 2] = exponent
            count += 1
    return entries[:count], constants[:count], shapes[:count], middles[:count]


def numeric_source(index: int, u: Floats, bounds: Floats, table: Placements) -> Source | None:
    """None where the values do not vary, or no function of the library is defined on them."""
    knots = knots_of(u)
    if len(knots) < 2 or not bounds[HIGH] - bounds[LOW] > 1e-13 * abs(knots[0]):
        return None
    found = _shapes(table, knots, bounds)
    bins, along = locate(knots, u)
    return Source(index, knots, bins, along, bounds, *found) if len(found[0]) else None


def binned_source(u: Floats, index: int = 0, knots: Floats | None = None) -> Source:
    """With no shapes: for a category, whose knots are its codes, or for a free curve."""
    knots = knots_of(u) if knots is None else knots
    nothing = np.empty((0, 0))
    knots = knots if len(knots) > 1 else knots[0] + np.array([0.0, 1 + abs(knots[0])])
    return Source(
        index, knots, *locate(knots, u), np.zeros(4), np.empty(0, np.int64), nothing, nothing, np.empty(0)
    )
