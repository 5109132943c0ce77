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

# Rows are typical of a regime if this many are off the median by the same amount, to within this share
_TYPICAL_ROWS, _TYPICAL = 4, 0.15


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


def _typical_of_a_regime(given: Problem) -> Mask:
    """By the targets alone: once a regime is fitted, a row that its boundary just misses looks wild."""
    if _typical_of_a_regime not in given.cache:
        middle, roots = np.full(given.n_rows, np.median(given.y)), np.sqrt(given_weights(given))
        in_regime = judge_noise(given.X, given.levels, given.y, middle, roots).is_explained
        offsets = given.y - middle
        usual = np.median(offsets[in_regime]) if in_regime.any() else 0.0
        is_typical = in_regime & (np.abs(offsets - usual) < _TYPICAL * abs(usual))
        given.cache[_typical_of_a_regime] = is_typical & (is_typical.sum() >= _TYPICAL_ROWS)
    return given.cache[_typical_of_a_regime]


def weighted(given: Problem, predicted: Floats, trusted: Mask | None = None) -> Weighting:
    """A deviance loss brings its own model of the noise, and a worst error counts every row as it is."""
    nothing = np.zeros(given.n_rows, dtype=bool)
    noise = Noise(np.inf, nothing, nothing)
    name = given.settings.loss
    if given.loss == Loss() and given.judges_noise and name not in WORST:
        noise = judge_noise(given.X, given.levels, given.y, predicted, np.sqrt(given_weights(given)), trusted)
        if noise.is_outlier.any():
            noise = noise._replace(is_outlier=noise.is_outlier & ~_typical_of_a_regime(given))
    if name in MEASURES:  # the user has said whether errors are relative
        noise = noise._replace(floor=np.inf)
    if name in QUANTILES and noise.is_outlier.any():
        return Weighting(_drawn_in(given, predicted, noise.is_outlier), noise._replace(is_outlier=nothing))
    if noise.floor == np.inf and not noise.is_outlier.any():
        return Weighting(given, noise)
    weights = kept_weights(given, noise, predicted)
    return Weighting(replace(given.subset(~noise.is_outlier), weights=weights), noise)
