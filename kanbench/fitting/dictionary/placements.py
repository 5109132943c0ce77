"""Where each library function is placed on a range of values. The placing is coarse: refits do the rest.

The table is the same for every input and node, since each row is relative to the values' own range.
"""

import math
from collections.abc import Iterator
from functools import cache
from typing import NamedTuple

import numpy as np

from kanbench.fitting.dictionary.costs import NODE_COST, function_cost
from kanbench.fitting.settings import LIBRARY
from kanbench.network.graph import Floats, Ints, Mask
from kanbench.network.library import CODES, FUNCTIONS
from kanbench.network.size import shape_size

MAX_KNOTS = 32
# How a row's `place` and `width` give the shift and the scale of z = scale * (u - shift)
LITERAL = 0  # z = width * u
ORIGIN = 1  # z = width * u / (the values' span); with no width, z is 1 at the median
POLE = 2  # z is 0 at |place| spans below the proved bounds, or above them if positive, and 1 at the median
RANGE = 3  # z is 0 at that share of the span, and grows by `width` over a span
QUANTILE = 4  # z is 0 at that quantile, and grows by 2 between the quantiles `width` to either side
BETWEEN = 5  # z is 0 halfway from the knot numbered `place` to the next, with the sign of `width`
DOMAIN = 6  # the proved bounds map to the interval from `place` to `width`

Spot = tuple[int, float, float]  # anchor, place, width

_POLE_GAPS = (-2, -0.5, -0.1, -0.01, 0.01, 0.1, 0.5, 2)
_FITTED_EXPONENTS = (-2.6, -1.4, -0.7, -0.25, 0.25, 0.7, 1.4, 2.6)
_RATES = (0.5, 1.5, 3, 6, 12, 25, 60)  # of an exponential, over the span
_PHASES = (2, 3.5, 5, 6.5, 8, 10, 12)  # radians over the span. The periodogram finds faster waves.
# Sets of (how many places, the width)
_GRIDS = {"tanh": ((12, 0.06), (6, 0.2), (4, 1)), "gaussian": ((15, 0.04), (10, 0.1), (6, 0.25))}
_OTHER_GRID, _KINK_PLACES = ((5, 0.12),), 12
_CENTRES = {1: 5, 2: 7, 3: 5, 4: 3, 5: 3}  # how many quantiles a whole power is centred on
_OUTER_CENTRES = (-0.7, 1.7)  # in spans, for the powers up to the third
_NEAR_GAPS = (-0.1, 0.1)  # of the rarer exponents
_DOMAIN_SHARE = 0.98  # that an argument fills, since the ends are singular


class Placements(NamedTuple):
    """A row for each placed function."""

    codes: Ints
    anchors: Ints
    places: Floats
    widths: Floats
    exponents: Floats
    is_free: Mask  # whether a fit may move the scale, the shift and the exponent
    groups: Ints  # rows of one group differ only in their free constants
    lengths: Floats  # in constants
    sizes: Floats  # in nodes


def _evenly(count: int) -> list[float]:
    return [(i + 0.5) / count for i in range(count)]


def _powers(exponent: float) -> Iterator[Spot]:
    yield (LITERAL, 0, 1) if exponent == 1 else (ORIGIN, 0, 0)
    if exponent in _CENTRES:
        count = _CENTRES[int(exponent)]
        yield from ((QUANTILE, i / (count - 1), 1) for i in range(count))
        yield from ((RANGE, place, 1) for place in _OUTER_CENTRES if exponent < 4)
    else:
        gaps = _POLE_GAPS if exponent in (-1, 0.5) else _NEAR_GAPS
        yield from ((POLE, gap, 0) for gap in gaps)


def _spots(name: str, exponent: float) -> Iterator[Spot]:
    function = FUNCTIONS[name]
    if function.kind == "power":
        yield from _powers(exponent)
    elif function.kind == "pole":
        yield from [(ORIGIN, 0, 0), *((POLE, gap, 0) for gap in _POLE_GAPS)]
    elif function.kind == "growth":
        yield from [(LITERAL, 0, 1), (LITERAL, 0, -1)]
        yield from ((RANGE, way > 0, way * rate) for rate in _RATES for way in (1, -1))
    elif function.kind == "kink":
        ways = (1,) if function.parity else (1, -1)
        yield from [
            (LITERAL, 0, 1),
            *((QUANTILE, place, way) for place in _evenly(_KINK_PLACES) for way in ways),
        ]
    elif function.kind == "jump":
        yield from ((BETWEEN, knot, way) for knot in range(MAX_KNOTS - 1) for way in (1, -1))
    elif function.kind == "wave":
        yield from ((LITERAL, 0, rate) for rate in (1, 2, 3, math.pi, 2 * math.pi))
        yield from ((ORIGIN, 0, phase) for phase in (1, *_PHASES[:5]))
        quarters = range(4) if function.parity < 0 else ()  # a shifted sine covers every cosine
        yield from ((RANGE, 0.5 + q * math.pi / (4 * phase), phase) for phase in _PHASES for q in quarters)
    elif function.kind == "bounded":
        end = _DOMAIN_SHARE * function.domain[1]
        yield from [(LITERAL, 0, 1), (DOMAIN, -end, end), (DOMAIN, -end / 4, end), (DOMAIN, -end, end / 4)]
    else:
        yield from [(LITERAL, 0, 1), (ORIGIN, 0, 1), (ORIGIN, 0, 4)]
        for count, width in _GRIDS.get(name, _OTHER_GRID):
            yield from ((QUANTILE, place, width) for place in _evenly(count))


def _rows(name: str, exponent: float, fits_exponent: bool) -> Iterator[tuple]:
    function, code = FUNCTIONS[name], CODES[name]
    for anchor, place, width in _spots(name, exponent):
        if fits_exponent and anchor == POLE and not -1 < exponent < 0.5:
            continue
        is_literal, is_shifted = anchor == LITERAL, anchor not in (LITERAL, ORIGIN)
        is_free = (
            function.fits_scale and not (is_literal and abs(width) == 1),
            is_shifted and function.fits_shift and function.kind != "jump",
            fits_exponent,
        )
        scale = width if is_literal else -2.0 if width < 0 or (anchor == POLE and place > 0) else 2.0
        # A logarithm mostly stands alone, and its scale then joins the bias.
        size = shape_size(code, scale, float(is_shifted), exponent, function.kind == "pole", True)
        length = sum(is_free) + NODE_COST * size + function_cost(code, exponent, is_shifted, False)
        group = (name, None if fits_exponent else exponent, is_free, size)
        yield code, anchor, float(place), float(width), float(exponent), is_free, group, length, float(size)


@cache
def placements(library: tuple[str, ...] | None) -> Placements:
    rows: list[tuple] = []
    for name, exponent in dict.fromkeys(LIBRARY[name] for name in library or LIBRARY):
        for value in _FITTED_EXPONENTS if math.isnan(exponent) else (exponent,):
            rows += _rows(name, value, math.isnan(exponent))
    *columns, groups, lengths, sizes = zip(*rows, strict=True)
    numbers = [list(dict.fromkeys(groups)).index(group) for group in groups]
    return Placements(*map(np.array, (*columns, numbers, lengths, sizes)))
