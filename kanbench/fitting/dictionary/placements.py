"""Where to place each library function on a range of values. The placing is coarse: refits do the rest."""

import math
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise

from kanbench.fitting.settings import LIBRARY
from kanbench.network.library import FUNCTIONS

Placement = tuple[float, ...]  # scale, shift and, where it is fitted, the exponent

# For each function, sets of (how many places, the width in knots)
_BUMP_GRIDS = {"tanh": ((12, 2), (6, 6), (4, 30)), "gaussian": ((30, 1), (12, 3), (6, 8)), "atan": ((5, 4),)}


@dataclass
class Range:
    knots: list[float]
    low: float  # the proved bounds, which reach past the knots
    high: float

    def __post_init__(self) -> None:
        self.first, self.middle, self.last = self.knots[0], self.knots[len(self.knots) // 2], self.knots[-1]
        self.span = self.last - self.first

    def placements(self, name: str) -> list[Placement]:
        function, exponent = LIBRARY[name]
        if function == "power":
            return self._powers(exponent)
        if function == "log":
            return [(math.copysign(1, scale), shift) for scale, shift in self._poles]
        if function == "exp":
            ends = ((1, self.last), (-1, self.first))
            return [(s * rate / self.span, end) for rate in (0.5, 1.5, 3, 6, 12, 25, 60) for s, end in ends]
        if function == "sign":
            return [(1.0, (a + b) / 2) for a, b in pairwise(self.knots)]
        if function in ("abs", "ramp"):
            signs = (1.0, -1.0) if function == "ramp" else (1.0,)
            return [(s, self.knots[i]) for i in self._spots(12) for s in signs]
        if function in ("sin", "cos"):
            return self._waves(phases=4 if function == "sin" else 0)
        return self._bumps(function) if function in _BUMP_GRIDS else self._between_ends(function)

    def _spots(self, number: int) -> range:
        count = len(self.knots)
        return range(count // (2 * number), count, max(1, count // number))

    @cached_property
    def _poles(self) -> list[Placement]:
        """A power's scale is never fitted. It brings typical values to 1, which keeps the fit well scaled."""
        gaps = [gap * self.span for gap in (0.01, 0.1, 0.5, 2)]
        shifts = [shift for gap in gaps for shift in (self.low - gap, self.high + gap)]
        shifts += [0.0] * (self.low >= 0 or self.high <= 0)
        return [(1 / (self.middle - shift or self.span), shift) for shift in shifts]

    def _powers(self, exponent: float) -> list[Placement]:
        first, last, span = self.first, self.last, self.span
        if math.isnan(exponent):
            return [(*placed, p) for placed in self._poles[2:] for p in (-0.7, 0.3)]
        if exponent not in (1, 2, 3, 4, 5):
            return self._poles
        inside = [self.knots[i] for i in self._spots(8 if exponent <= 2 else 4)]
        if exponent == 1:
            return [(1.0, shift) for shift in (0.0, first - span, last + span, *inside)]
        shifts = (0.0, first - span / 2, first, last, last + span / 2, *inside)
        return [(1 / (abs(self.middle - shift) + span), shift) for shift in shifts]

    def _waves(self, phases: int) -> list[Placement]:
        plain = [rate for rate in (1.0, 2.0, 3.0, math.pi, 2 * math.pi) if 1 < rate * self.span < 40]
        rates = [turn / self.span for turn in (2, 3.5, 5, 6.5, 8, 10, 12, 14, 16.5, 19, 22, 25)]
        shifted = [(r, self.middle + q * math.pi / (4 * r)) for r in rates for q in range(phases)]
        return [*((rate, 0.0) for rate in plain), *shifted, (rates[0], self.middle)]

    def _bumps(self, function: str) -> list[Placement]:
        knots = self.knots
        placed: list[Placement] = [
            (2 / (knots[min(i + away, len(knots) - 1)] - knots[max(i - away, 0)]), knots[i])
            for number, away in _BUMP_GRIDS[function]
            for i in self._spots(number)
        ]
        if function == "tanh":
            placed += [(4 / (b - a), (a + b) / 2) for a, b in pairwise(knots)]
        return placed + [(1 / self.span, 0.0)] * (abs(self.middle) < 2 * self.span)

    def _between_ends(self, function: str) -> list[Placement]:
        end, placed = FUNCTIONS[function].domain[1], list[Placement]()
        for below, above in ((0.98, 0.98), (0.3, 0.98), (0.98, 0.3), (0.8, 0.8), (0.0, 0.98)):
            scale = end * (below + above) / (self.high - self.low)
            placed.append((scale, self.low + end * below / scale))
        return [*placed, (1.0, 0.0)]
