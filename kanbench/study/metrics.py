"""Errors of predictions, in the outputs' own units."""

from collections.abc import Mapping

import numpy as np

from kanbench.loss_names import DEVIANCES, LOG_LOSS, MEASURES
from kanbench.network.agreement import Agreement, agreement, measured_error, null_error
from kanbench.network.graph import Floats
from kanbench.study.classes import CLASS_METRICS, class_scores, row_log_losses

METRICS = (
    "mae",
    "mape",
    "mse",
    "rmse",
    "rmspe",
    "r2",
    "deviance",
    "d2",
    "error",
    *Agreement._fields,
    *CLASS_METRICS,
)
CROSS_VALIDATED = "cross_validated"  # the scheme of scores that stand in for those on test rows


def _mean(values: Floats, weights: Floats) -> float:
    total = weights.sum()
    return float(values @ weights / total) if total > 0 else np.nan


def _share_explained(error: float, error_of_mean: float) -> float:
    """scikit-learn's convention for a constant target: 1 if it is met exactly, else 0."""
    if error_of_mean > 0 or not np.isfinite(error):
        return 1 - error / error_of_mean if error_of_mean > 0 else np.nan
    return float(error == 0)


def unit_deviances(actual: Floats, predicted: Floats, loss: str, tweedie_power: float) -> Floats:
    if loss == LOG_LOSS:
        return 2 * row_log_losses(actual, predicted)
    if loss not in DEVIANCES:
        return (actual - predicted) ** 2
    from kanbench.fitting.problem.losses import make_loss

    return make_loss(loss, tweedie_power).deviance(actual, predicted)


def deviance_scale(weights: Floats | None, has_exposure: bool) -> float:
    """Turns the mean deviance of rates into that of the counts, for each row, as actuaries quote it."""
    return float(weights.mean()) if has_exposure and weights is not None else 1.0


def score(
    actual: Floats,
    predicted: Floats,
    weights: Floats | None = None,
    loss: str = "squared_error",
    tweedie_power: float = 1.5,
    quantile: float = 0.5,
) -> dict[str, float]:
    """Every metric for one output. A prediction that is not finite makes them NaN or infinite.

    MAPE and RMSPE are percentages over the rows whose actual value is not zero. `d2` is the share of the
    deviance explained, which is R² for the squared error. `error` is in the loss's own terms.
    """
    weights = np.ones(len(actual)) if weights is None else weights
    with np.errstate(all="ignore"):
        errors = predicted - actual
        nonzero = actual != 0
        relative = errors[nonzero] / actual[nonzero]
        centre = actual[0] if np.ptp(actual) == 0 else _mean(actual, weights)
        mse = _mean(errors**2, weights)
        deviance, deviance_of_mean = (
            _mean(unit_deviances(actual, guess, loss, tweedie_power), weights)
            for guess in (predicted, np.full(len(actual), centre))
        )
        scores = {
            "mae": _mean(np.abs(errors), weights),
            "mape": 100 * _mean(np.abs(relative), weights[nonzero]),
            "mse": mse,
            "rmse": mse**0.5,
            "rmspe": 100 * _mean(relative**2, weights[nonzero]) ** 0.5,
            "r2": _share_explained(mse, _mean((actual - centre) ** 2, weights)),
            "deviance": deviance,
            "d2": _share_explained(deviance, deviance_of_mean),
            "error": deviance if loss in DEVIANCES else mse**0.5,
        }
        if loss == LOG_LOSS:
            own = class_scores(actual, predicted, weights)
            unsized = dict.fromkeys(("mape", "rmspe", *Agreement._fields), np.nan)
            return scores | unsized | own | {"error": own["log_loss"]}
        if loss in MEASURES and weights.any():
            error = measured_error(loss, quantile, actual, predicted, weights)
            power = 2 if loss == "relative_error" else 1  # as R² is a share of the squares
            explained = _share_explained(error**power, null_error(loss, quantile, actual, weights) ** power)
            scores |= {"deviance": np.nan, "d2": explained, "error": error}
        return scores | agreement(actual, predicted, weights)._asdict()


def error_metric(loss: str) -> str:
    """The metric by which models are compared."""
    return "deviance" if loss in DEVIANCES else "error" if loss in (*MEASURES, LOG_LOSS) else "rmse"


def is_governed(loss: str, monotone: Mapping[str, int]) -> bool:
    """Whether a case gets the governance tables and their section of the report."""
    return loss in DEVIANCES or bool(monotone)


def is_fold(scheme: str) -> bool:
    """Whether scores under this scheme are from a comparison's folds, and not those of the final fit."""
    return scheme not in ("holdout", "features", CROSS_VALIDATED)
