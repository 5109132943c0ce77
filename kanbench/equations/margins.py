"""One-sided tolerance limits, as margins on an equation's outputs."""

from dataclasses import dataclass

import numpy as np

from kanbench.network.graph import Floats

SIDES = ("lower", "upper")


def level_name(coverage: float, confidence: float) -> str:
    return f"{100 * coverage:g}/{100 * confidence:g}"


@dataclass(frozen=True)
class Margins:
    """With that confidence, at least the share `coverage` of new measurements lie above the lower limit.
    The same holds below the upper one, as a claim of its own."""

    coverage: float
    confidence: float
    samples: int  # the independent rows, or groups of rows, that set them
    is_relative: bool  # a limit is y + margin * |y|, and otherwise y + margin
    lower: tuple[float, ...]  # for each output
    upper: tuple[float, ...]

    @property
    def name(self) -> str:
        return level_name(self.coverage, self.confidence)

    def of(self, side: str) -> tuple[float, ...]:
        return (self.lower, self.upper)[SIDES.index(side)]

    def limit(self, side: str, Y: Floats) -> Floats:
        """From the predictions, rows by outputs."""
        return Y + np.array(self.of(side)) * (np.abs(Y) if self.is_relative else 1.0)
