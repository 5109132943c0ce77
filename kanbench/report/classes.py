"""The charts and the table that take the place of parity plots for two classes."""

import numpy as np
import pandas as pd
from scipy.stats import beta

from kanbench.models.equation.stated import percent
from kanbench.report.blocks import NO_VALUE, TableBlock, number
from kanbench.report.charts import COLOURS, FAINT, Axis, Chart, Charts, Marks
from kanbench.report.results import SavedCase, SavedFit, candidate
from kanbench.study.classes import USUAL_THRESHOLDS, threshold_table

_MOST_BANDS, _ROWS_PER_BAND = 10, 5  # of the rarer class
_HEIGHT = 200
_WHOLE = (0.0, 1.0)


def _thresholds(fit: SavedFit, rung: int | None) -> pd.DataFrame:
    if rung is not None and (saved := fit.of_rung("thresholds.csv", rung)) is not None:
        return saved
    rows = fit.predictions
    weights = rows["weight"].to_numpy(float) if "weight" in rows else None
    return threshold_table(rows["actual"].to_numpy(float), rows["predicted"].to_numpy(float), weights)


def _calibration(table: pd.DataFrame, rows: int) -> Chart:
    """The bands hold about equally many expected rows of the rarer class, so that each says as much."""
    sums = table[["positives", "negatives", "expected"]].to_numpy(float)
    sums = np.vstack([np.zeros(3), sums * rows / sums[-1, :2].sum()])
    is_rare = sums[-1, 0] <= sums[-1, 1]
    rarer = sums[:, 2] if is_rare else sums[:, :2].sum(axis=1) - sums[:, 2]
    count = int(np.clip(rarer[-1] // _ROWS_PER_BAND, 2, _MOST_BANDS))
    cuts = np.searchsorted(rarer, np.linspace(0, rarer[-1], count + 1)[1:-1])
    bands = np.diff(sums[np.unique([0, *cuts.clip(0, len(sums) - 1), len(sums) - 1])], axis=0)
    positives, negatives, expected = bands[bands[:, :2].sum(axis=1) > 0].T
    predicted, observed = (part / (positives + negatives) for part in (expected, positives))
    low, high = beta.interval(0.95, positives + 0.5, negatives + 0.5)  # Jeffreys' interval
    marks = [Marks("line", [x, x], ends, FAINT, 1.5) for x, *ends in zip(predicted, low, high, strict=True)]
    span = (0.0, float(max(high.max(), predicted.max())))
    axes = Axis("predicted probability", span), Axis("observed share", span)
    marks.append(Marks("points", predicted, observed, size=7))
    return Chart(marks, *axes, "calibration", guide="diagonal", height=_HEIGHT)


def class_charts(fit: SavedFit, case: SavedCase, rung: int | None = None) -> Charts:
    table = _thresholds(fit, rung)
    score = (fit.scores() if rung is None else fit.rung_scores(rung)).iloc[0]
    charts = [_calibration(table, fit.result["rows"]["test"])]
    table = table[table["positives"] + table["negatives"] > 0]
    hits, alarms = table["positives"].to_numpy(float), table["negatives"].to_numpy(float)
    if hits[-1] and alarms[-1]:
        found = Axis(f"share of {case.classes[1]!r} found", _WHOLE)
        roc = Marks("line", np.append(0, alarms / alarms[-1]), np.append(0, hits / hits[-1]), COLOURS[1])
        false_alarms = Axis(f"share of {case.classes[0]!r} flagged", _WHOLE)
        title = f"ROC curve, area {score['auc']:.3f}"
        charts.append(Chart([roc], false_alarms, found, title, guide="diagonal", height=_HEIGHT))
        precision = hits / (hits + alarms)
        curve = Marks("line", np.append(0, hits / hits[-1]), np.append(precision[0], precision), COLOURS[2])
        title = f"average precision {score['average_precision']:.3f}"
        right = Axis("precision", _WHOLE)
        charts.append(Chart([curve], found, right, title, guide=float(precision[-1]), height=_HEIGHT))
    who = candidate(fit.name, fit.stage) if rung is None else f"Rung {rung}"
    caption = f"{who} on {case.scored_rows}. Each bar is the 95% interval of a band of rows."
    return Charts(charts, caption)


def decision_table(fit: SavedFit, case: SavedCase, rung: int) -> TableBlock:
    """What follows from flagging the rows whose probability reaches a threshold."""
    table, (negative, positive) = _thresholds(fit, rung), case.classes
    positives, negatives = table[["positives", "negatives"]].iloc[-1]
    rows = []
    for threshold in USUAL_THRESHOLDS:
        hits, alarms = table[table["threshold"] >= threshold][["positives", "negatives"]].iloc[-1]
        counts = (hits, positives - hits, alarms, negatives - alarms)
        shares = [percent(hits / whole) if whole else NO_VALUE for whole in (positives, hits + alarms)]
        rows.append([f"{threshold:g}", *(f"{c:,.0f}" if c % 1 == 0 else number(c) for c in counts), *shares])
    header = ["threshold", "flagged", "missed", "flagged", "cleared", "recall", "precision"]
    caption = f"A row is flagged if its probability of {positive!r} is at least the threshold."
    groups = [("", 1), (positive, 2), (negative, 2), ("", 2)]
    return TableBlock(header, rows, groups=groups, caption=caption)
