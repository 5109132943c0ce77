"""A problem's rows, weighted by what an equation shows of their noise."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from kanbench.fitting.problem.losses import Loss
from kanbench.fitting.problem.measures import given_weights
from kanbench.fitting.problem.noise import Noise, judge_noise
from kanbench.fitting.problem.problem import Problem
from kanbench.loss_names import MEASURES, QUANTILES, WORST
from kanbench.network.graph import Floats, Mask


class Weighting(NamedTuple):
    problem: Problem  # without the outliers
    noise: Noise

    def is_like(self, other: "Weighting") -> bool:
        return (
            self.noise.floor == other.noise.floor
            and np.array_equal(self.noise.is_outlier, other.noise.is_outlier)
            and np.array_equal(self.problem.y, other.problem.y)
        )


def _drawn_in(given: Problem, predicted: Floats, is_outlier: Mask) -> Problem:
    """A quantile depends only on which side of it a row lies. So outliers stay, but no farther off than the
    other rows: at their own distance they would hide all that an edit gains."""
    reach = np.abs(given.y - predicted)[~is_outlier].max()
    return replace(given, y=np.where(is_outlier, given.y.clip(predicted - reach, predicted + reach), given.y))


def kept_weights(given: Problem, noise: Noise, predicted: Floats) -> Floats:
    """Of the rows that are no outliers, with a mean of 1."""
    weights = (given.weights * noise.weights(given.y, predicted))[~noise.is_outlier]
    return weights / weights.mean()


def weighted(given: Problem, predicted: Floats, trusted: Mask | None = None) -> Weighting:
    """A deviance loss brings its own model of the noise, and a worst error counts every row as it is."""
    nothing = np.zeros(given.n_rows, dtype=bool)
    noise = Noise(np.inf, nothing, nothing)
    name = given.settings.loss
    if given.loss == Loss() and given.judges_noise and name not in WORST:
        noise = judge_noise(given.X, given.levels, given.y, predicted, np.sqrt(given_weights(given)), trusted)
    if name in MEASURES:  # the user has said whether errors are relative
        noise = noise._replace(floor=np.inf)
    if name in QUANTILES and noise.is_outlier.any():
        return Weighting(_drawn_in(given, predicted, noise.is_outlier), noise._replace(is_outlier=nothing))
    if noise.floor == np.inf and not noise.is_outlier.any():
        return Weighting(given, noise)
    weights = kept_weights(given, noise, predicted)
    return Weighting(replace(given.subset(~noise.is_outlier), weights=weights), noise)
