"""A problem's rows, weighted by what an equation shows of their noise."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from kanbench.fitting.problem.losses import Loss
from kanbench.fitting.problem.noise import Noise, judge_noise
from kanbench.fitting.problem.problem import Problem
from kanbench.network.graph import Floats, Mask


class Weighting(NamedTuple):
    problem: Problem  # without the outliers
    noise: Noise

    def is_like(self, other: "Weighting") -> bool:
        return self.noise.floor == other.noise.floor and bool(
            (self.noise.is_outlier == other.noise.is_outlier).all()
        )


def weighted(given: Problem, predicted: Floats, trusted: Mask | None = None) -> Weighting:
    """A deviance loss brings its own model of the noise, and is left as it is."""
    nothing = np.zeros(given.n_rows, dtype=bool)
    noise = Noise(np.inf, nothing, nothing)
    if given.loss == Loss() and given.judges_noise:
        noise = judge_noise(given.X, given.levels, given.y, predicted, given.root_weights, trusted)
    if noise.floor == np.inf and not noise.is_outlier.any():
        return Weighting(given, noise)
    weights = (given.weights * noise.weights(given.y, predicted))[~noise.is_outlier]
    return Weighting(replace(given.subset(~noise.is_outlier), weights=weights / weights.mean()), noise)
