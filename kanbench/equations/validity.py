"""Where one equation is valid: the one rule that `predict`, the report and every export apply.

A row is valid if each input that the equation uses is given and within its valid range, those inputs together
lie in one of the regions that hold the training rows, and each output is within its limits.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from kanbench.network.graph import Floats, Mask

Interval = tuple[float, float]
Gap = tuple[int, float, float]  # an input's position, and an open interval

# The reasons why a row is not valid. In C and Fortran they are the bits of one number, from the lowest.
FLAGS = ("out_of_range", "undefined", "unseen_category", "imputed", "far_from_data")

_ROWS_PER_BLOCK = 8192  # keeps NumPy's temporaries in cache


class Region(NamedTuple):
    """A slanted box: the points x for which no entry of `matrix @ (x - centre)` exceeds 1 in size."""

    centre: tuple[float, ...]
    matrix: tuple[tuple[float, ...], ...]  # lower triangular: row i has i + 1 entries

    def square(self) -> Floats:
        return np.array([row + (0.0,) * (len(self.centre) - len(row)) for row in self.matrix])


@dataclass(frozen=True)
class Validity:
    inputs: tuple[int, ...]  # the positions of those that the equation uses; no other is judged
    ranges: tuple[Interval, ...]  # for every input
    gaps: tuple[Gap, ...]  # left out of the ranges, in increasing order
    regions: tuple[Region, ...]  # in the coordinates `inputs`; without any, every row is near
    limits: tuple[Interval, ...]  # for each output, or empty if the targets' range is not known
    fallback: tuple[Interval, ...]  # for every input: a row with no finite value is moved into these ranges

    def intervals(self, position: int) -> list[Interval]:
        """The closed intervals that make up an input's valid range."""
        low, high = self.ranges[position]
        ends = [-np.inf, *(end for j, *gap in self.gaps if j == position for end in gap), np.inf]
        pieces = ((max(start, low), min(end, high)) for start, end in zip(ends[::2], ends[1::2], strict=True))
        return [(start, end) for start, end in pieces if start <= end]

    def out_of_range(self, X: Floats) -> Mask:
        """Rows by inputs."""
        outside = np.zeros(X.shape, dtype=bool, order="F")
        for j in self.inputs:
            outside[:, j] = (X[:, j] < self.ranges[j][0]) | (X[:, j] > self.ranges[j][1])
        for j, low, high in self.gaps:
            outside[:, j] |= (X[:, j] > low) & (X[:, j] < high)
        return outside

    def far_from_data(self, X: Floats, Y: Floats) -> Mask:
        """For each row, from its inputs and its predictions."""
        far = np.zeros(len(X), dtype=bool)
        for start in range(0, len(X) if self.regions else 0, _ROWS_PER_BLOCK):
            far[start + self._in_no_region(X[start : start + _ROWS_PER_BLOCK])] = True
        for y, (low, high) in zip(Y.T, self.limits, strict=False):
            far |= (y < low) | (y > high)
        return far

    def nearest(self, X: Floats) -> Floats:
        """The nearest points within `fallback` and outside the gaps, where the equation is proved finite."""
        moved = np.clip(X, *np.array(self.fallback).T)
        for j, low, high in self.gaps:
            x = moved[:, j]
            moved[:, j] = np.where((x > low) & (x < high), np.where(x <= (low + high) / 2, low, high), x)
        return moved

    def _in_no_region(self, X: Floats) -> np.ndarray:
        """The positions of those rows. The fullest region comes first, so few rows meet the others."""
        rows, points = np.arange(len(X)), X.T[list(self.inputs)]
        with np.errstate(all="ignore"):
            for centre, matrix in self._arrays:
                left = np.flatnonzero(~(np.abs(matrix @ (points - centre)).max(axis=0) <= 1))
                rows, points = rows[left], points[:, left]
                if not len(rows):
                    break
        return rows

    @cached_property
    def _arrays(self) -> list[tuple[Floats, Floats]]:
        return [(np.array(region.centre)[:, None], region.square()) for region in self.regions]
