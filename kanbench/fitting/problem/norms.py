"""The losses that are no sum of squares: the worst error, and the pinball loss of a quantile.

The search needs derivatives, so it lowers a smooth stand-in for each. With e = sqrt(w) * (y - predicted):

    worst error   s = mean(|e| ** p) ** (1 / p)
    quantile t    s = mean(w * |t - (r < 0)| * (sqrt(r**2 + h**2) - h)) / density, for r = y - predicted

The width h is a share of the pinball loss itself, and `density` is that of the standard normal distribution
at its quantile t. So s is about the residuals' standard deviation, and the deviance n * s**2 has the units
and the meaning of a sum of squares. `solver.exact` then lowers the loss itself.
"""

import math
from dataclasses import dataclass
from functools import cached_property
from statistics import NormalDist
from typing import NamedTuple

import numpy as np

from kanbench.network.agreement import pinball
from kanbench.network.graph import Floats

_POWER = 4.0
_WIDTH = 0.2  # in standard deviations
_LEAST_CURVATURE = 0.5  # of that of least squares, or a step would be blind to the rows that now fit well
_TINY = 1e-150


class Smoothing(NamedTuple):
    """A norm's stand-in near given residuals, as a sum over the rows that the kernels can lower."""

    scale: float = 0.0  # s; 0 where the loss is no norm
    power: float = 0.0  # p; 0 for a quantile
    level: float = 0.0
    width: float = 0.0
    density: float = 1.0


def smoothed(form: Smoothing, residuals: Floats, root_weights: Floats) -> tuple[Floats, Floats, Floats]:
    """Each row's part in a sum that has the deviance's gradient; the root of its curvature; and its working
    residual. This runs both as it is and compiled."""
    if form.power:
        errors = root_weights * residuals
        squares = (errors / form.scale) ** 2
        pull = squares if form.power == 4 else squares ** (form.power / 2 - 1)
        root = np.sqrt((form.power - 1) * pull + _LEAST_CURVATURE)
        return 2 / form.power * pull * errors * errors, root_weights * root, pull * errors / root
    sides = np.abs(form.level - (residuals < 0)) * (root_weights * root_weights * (form.scale / form.density))
    lengths = np.sqrt(residuals * residuals + form.width * form.width)
    root = np.sqrt(sides / lengths)
    return 2 * sides * (lengths - form.width), root, root * residuals


@dataclass(frozen=True)
class Norm:
    level: float | None = None  # of the quantile; None for the worst error
    sharpness: float = 1.0  # multiplies the power, or divides the width

    @property
    def power(self) -> float:
        return _POWER * self.sharpness if self.level is None else 0.0

    @cached_property
    def density(self) -> float:
        return NormalDist().pdf(NormalDist().inv_cdf(self.level or 0.5))

    @property
    def dispersion(self) -> float:
        """What a useless constant gains under normal noise, over the mean deviance."""
        if self.level is None:
            return 5 / 3  # E z**6 / (3 * E z**2 * E z**4)
        return self.level * (1 - self.level) / self.density**2

    def loss(self, residuals: Floats, root_weights: Floats) -> float:
        """The loss itself."""
        if self.level is None:
            return float(np.abs(root_weights * residuals).max())
        return float(root_weights**2 @ pinball(residuals, self.level)) / len(residuals)

    def smoothing(self, residuals: Floats, root_weights: Floats) -> Smoothing:
        loss = self.loss(residuals, root_weights) + _TINY
        if not loss < 1 / _TINY:
            return Smoothing(math.inf, self.power)
        if self.level is None:
            squares = (root_weights * residuals / loss) ** 2
            mean = float((squares ** (self.power / 2)).sum()) / len(squares)
            return Smoothing(loss * mean ** (1 / self.power) + _TINY, self.power)
        width = _WIDTH / self.sharpness * loss / self.density
        rounded = np.abs(self.level - (residuals < 0)) * (np.hypot(residuals, width) - width)
        scale = float(root_weights**2 @ rounded) / len(residuals) / self.density
        return Smoothing(scale + _TINY, 0.0, self.level, width, self.density)

    def deviance(self, residuals: Floats, root_weights: Floats) -> float:
        return len(residuals) * self.smoothing(residuals, root_weights).scale ** 2

    def as_sum(self, deviance: float, form: Smoothing, rows: int) -> float:
        """The sum of `smoothed` at which the deviance is that."""
        present, power = rows * form.scale**2, form.power or 1.0
        return 2 / power * present * min(deviance / present, 1e6) ** (power / 2)
