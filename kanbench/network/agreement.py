"""How predictions agree with measurements, in the figures that an engineer signs."""

import math
from typing import NamedTuple

import numpy as np

from kanbench.loss_names import QUANTILES, RELATIVE, WORST
from kanbench.network.graph import Floats, Ints

_ROUNDING = 1e-12  # so that a prediction exactly 10% off counts as within 10%


class Agreement(NamedTuple):
    """A figure that does not apply is NaN. The last four need every measurement to be positive."""

    max_error: float
    max_relative_error: float  # as a share of the measurement; no measurement may be zero
    ratio_mean: float  # of predicted over measured
    ratio_std: float
    within_10: float  # the share of the rows whose ratio is from 0.9 to 1.1
    within_20: float


def agreement_by_group(actual: Floats, predicted: Floats, weights: Floats, codes: Ints) -> Floats:
    """Groups by the figures of `Agreement`, for groups numbered from 0.

    Rows of no weight do not count. The standard deviation is the sample's, with n - 1.
    """
    figures = np.full((len(Agreement._fields), codes.max(initial=0) + 1), math.nan)
    codes = codes[weights > 0]
    actual, predicted, weights = (own[weights > 0] for own in (actual, predicted, weights))

    def total(values: Floats) -> Floats:
        return np.bincount(codes, weights * values, figures.shape[1]).astype(np.float64)

    def worst(errors: Floats) -> Floats:
        found = np.zeros(figures.shape[1])
        np.maximum.at(found, codes, np.abs(errors))
        return found

    with np.errstate(all="ignore"):
        relative, mass = (predicted - actual) / actual, total(np.ones(len(actual)))
        figures[0] = worst(predicted - actual)
        if actual.all():
            figures[1] = worst(relative)
        if (actual > 0).all():
            bias, freedom = total(relative) / mass, mass - total(weights) / mass
            variance = total((relative - bias[codes]) ** 2) / np.where(
                freedom > _ROUNDING * mass, freedom, np.nan
            )
            within = [
                total(np.where(np.abs(relative) <= band + _ROUNDING, 1.0, 0.0)) / mass for band in (0.1, 0.2)
            ]
            figures[2:] = 1 + bias, np.sqrt(variance), *within
    return np.where(mass > 0, figures, math.nan).T


def agreement(actual: Floats, predicted: Floats, weights: Floats) -> Agreement:
    [figures] = agreement_by_group(actual, predicted, weights, np.zeros(len(actual), np.int64)).tolist()
    return Agreement(*figures)


def pinball(residuals: Floats, level: float) -> Floats:
    """The loss whose mean is least at that quantile. A residual is the measurement less the prediction."""
    return np.maximum(level * residuals, (level - 1) * residuals)


def row_errors(loss: str, quantile: float, actual: Floats, predicted: Floats) -> Floats:
    """Each row's error, under a loss of `ERROR_NAMES`."""
    if loss == "quantile":
        return pinball(actual - predicted, quantile)
    return np.abs((actual - predicted) / actual if loss in RELATIVE else actual - predicted)


def measured_error(loss: str, quantile: float, actual: Floats, predicted: Floats, weights: Floats) -> float:
    """The error that `ERROR_NAMES` names."""
    errors = row_errors(loss, quantile, actual, predicted)
    if loss in WORST:
        return float(errors[weights > 0].max())
    power = 1 if loss in QUANTILES else 2
    return float(np.average(errors**power, weights=weights) ** (1 / power))


def best_constant(loss: str, quantile: float, actual: Floats, weights: Floats) -> float:
    """The constant prediction with the least such error."""
    if loss in QUANTILES:
        level = quantile if loss == "quantile" else 0.5
        return float(np.quantile(actual, level, weights=weights, method="inverted_cdf"))
    low, high = actual[weights > 0].min(), actual[weights > 0].max()
    if loss == "max_relative_error":
        return float(2 / (1 / low + 1 / high)) if low > 0 or high < 0 else 0.0
    if loss == "max_error" or low == high:
        return float((low + high) / 2)
    return float(np.average(actual, weights=weights * (over_squares(actual) if loss in RELATIVE else 1)))


def null_error(loss: str, quantile: float, actual: Floats, weights: Floats) -> float:
    """That of the best constant."""
    constant = np.full(len(actual), best_constant(loss, quantile, actual, weights))
    return measured_error(loss, quantile, actual, constant, weights)


def over_squares(actual: Floats) -> Floats:
    """Weights in proportion to 1 / actual**2, under which squared errors are relative."""
    return (np.abs(actual).min() / actual) ** 2
