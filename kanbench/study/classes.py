"""How well probabilities tell two classes apart, and how far they can be believed."""

import numpy as np
import pandas as pd

from kanbench.network.graph import Floats

CLASS_METRICS = ("log_loss", "brier", "auc", "average_precision", "accuracy")
USUAL_THRESHOLDS = (0.5, 0.2, 0.1, 0.05, 0.02, 0.01)
_SUREST = 1e-15  # as in scikit-learn, a wrong certainty costs much but not infinitely much
_STEPS = 60  # thresholds spread over all rows, and as many over the positive ones


def row_log_losses(actual: Floats, predicted: Floats) -> Floats:
    return -np.log(np.maximum(np.where(actual > 0.5, predicted, 1 - predicted), _SUREST))


def class_scores(actual: Floats, predicted: Floats, weights: Floats) -> dict[str, float]:
    """`actual` holds 0 and 1. What needs both classes is NaN where one is missing."""
    from sklearn.metrics import average_precision_score, roc_auc_score

    scores = dict.fromkeys(CLASS_METRICS, np.nan)
    if not (weights.any() and np.isfinite(predicted).all()):
        return scores
    scores["log_loss"] = float(np.average(row_log_losses(actual, predicted), weights=weights))
    scores["brier"] = float(np.average((predicted - actual) ** 2, weights=weights))
    scores["accuracy"] = float(np.average((predicted > 0.5) == actual, weights=weights))
    if np.ptp(actual[weights > 0]):
        scores["auc"] = float(roc_auc_score(actual, predicted, sample_weight=weights))
        scores["average_precision"] = float(average_precision_score(actual, predicted, sample_weight=weights))
    return scores


def threshold_table(actual: Floats, predicted: Floats, weights: Floats | None) -> pd.DataFrame:
    """For falling thresholds, over the rows whose probability is at least that: the weight of the positive
    and of the negative ones, and the positive weight that was expected. The last holds all rows."""
    weights = np.ones(len(actual)) if weights is None else weights
    shares = np.linspace(0, 1, _STEPS + 1)
    spread = [np.quantile(p, shares, method="lower") for p in (predicted, predicted[actual > 0.5]) if len(p)]
    thresholds = np.unique(np.concatenate([*spread, USUAL_THRESHOLDS]))[::-1]
    order = np.argsort(-predicted, kind="stable")
    counts = np.searchsorted(-predicted[order], -thresholds, side="right")
    parts = {"positives": actual, "negatives": 1 - actual, "expected": predicted}
    sums = {name: np.append(0, (weights * part)[order].cumsum())[counts] for name, part in parts.items()}
    return pd.DataFrame({"threshold": thresholds} | sums)
