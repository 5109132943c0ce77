"""What the page and the terminal both say about one dataset."""

import pandas as pd

from kanbench.loss_names import MEASURES
from kanbench.models.equation.stated import error_text
from kanbench.report.blocks import TableBlock, count, number, share
from kanbench.report.measures import agreement_table
from kanbench.report.results import SavedCase, SavedFit, SavedRun, candidate
from kanbench.tables.columns import quoted

METRICS = {"mae": "MAE", "mape": "MAPE %", "mse": "MSE", "rmse": "RMSE", "rmspe": "RMSPE %", "r2": "R²"}
_PARTS = {"train": "training row", "test": "test row"}
_DEVIANCE = {"mae": "MAE", "rmse": "RMSE", "deviance": "deviance", "d2": "explained (D²)"}
_CLASSES = {
    "log_loss": "log loss",
    "brier": "Brier",
    "auc": "ROC area",
    "average_precision": "avg. precision",
    "d2": "D²",
}


def metric_cell(metric: str, value: float, loss: str = "") -> str:
    if metric == "error":
        return error_text(value, loss)
    return share(value) if metric in ("r2", "d2") else number(value, 5 if metric == "deviance" else 4)


def stages(case: SavedCase) -> list[tuple[SavedFit, str]]:
    """Every model's stages, the equation before the spline that it came from."""
    return [(fit, stage) for fit in case.fits.values() for stage in reversed(fit.result["stages"])]


def shown_metrics(case: SavedCase) -> dict[str, str]:
    if case.classes:
        return _CLASSES
    if case.loss in MEASURES:
        return {key: METRICS[key] for key in ("mae", "rmse", "r2")} | {
            "error": case.error_name,
            "d2": _DEVIANCE["d2"],
        }
    return METRICS if case.is_squared else _DEVIANCE


def model_figures(case: SavedCase) -> list[tuple[str, str]]:
    return [
        (case.headline_text(fit.mean(case.headline)), f"{candidate(name, fit.stage)}: {case.headline_metric}")
        for name, fit in case.fits.items()
    ]


def training_heading(case: SavedCase) -> list[str]:
    return [f"training {case.share_name}"] if case.is_trained else []


def training_cell(scores: pd.DataFrame, output: str) -> list[str]:
    return [] if scores.empty else [share(scores["d2"][output])]


def accuracy_table(case: SavedCase, metrics: dict[str, str] | None = None) -> TableBlock:
    metrics = metrics or shown_metrics(case)
    rows: list[list[str]] = []
    marked = []
    candidates = [(candidate(fit.name, s), fit.scores(s), fit.scores(s, "train")) for fit, s in stages(case)]
    for output in case.outputs:
        marked.append(len(rows))
        for position, (name, test, train) in enumerate(candidates):
            cells = [metric_cell(metric, test.at[output, metric], case.loss) for metric in metrics]
            rows.append(["" if position else output, name, *cells, *training_cell(train, output)])
    header = [
        "output",
        "model",
        *metrics.values(),
        *training_heading(case),
    ]
    return TableBlock(header, rows, words=(0, 1), marked=marked)


def agreement_of_models(case: SavedCase, only_main: bool = False) -> TableBlock | None:
    """The worst errors, and predicted over measured."""
    shown = stages(case)[: 1 if only_main else None]
    parts = [
        fit.scores(s).loc[[output]].assign(model=candidate(fit.name, s))
        for output in case.outputs
        for fit, s in shown
    ]
    return agreement_table(pd.concat(parts).reset_index(), ["output", "model"])


def brief_accuracy_table(case: SavedCase) -> TableBlock:
    """Narrow enough for a terminal, and averaged over the outputs where they are many."""
    if case.classes:
        return accuracy_table(case)
    if len(case.outputs) <= 3:
        metrics = {key: METRICS[key] for key in ("mae", "rmse", "r2")}
        return accuracy_table(
            case, metrics if case.is_squared else dict(list(shown_metrics(case).items())[-2:])
        )
    name = "R²" if case.is_squared else f"{case.error_name} explained"
    rows = [
        [candidate(fit.name, s), share(fit.mean("d2", s)), share(fit.scores(s)["d2"].min(skipna=False))]
        for fit, s in stages(case)
    ]
    return TableBlock(["model", f"mean {name}", "worst output"], rows)


def _how_split(case: SavedCase) -> str:
    spec = case.spec
    if spec["test_path"] or (spec["test_files"] and not spec["path"]):
        return ", from the test file"
    return {
        "time": f", the latest by {spec['time']!r}",
        "group": f", in whole groups of {quoted(spec['group'])}",
        "systematic": ", at regular steps",
    }.get(spec["split"], "")


def _how_validated(case: SavedCase) -> str:
    spec = case.spec
    folds = {
        "time": f"the last {count(case.folds, 'period')} of {spec['time']!r}, each from the dates before",
        "group": f"{case.folds} folds of whole groups of {quoted(spec['group'])}",
    }.get(spec["split"], f"{case.folds} random folds")
    rows = case.about["rows"]["train"]
    return f"None of the {rows:,} rows is kept for testing. The scores are cross-validated, on {folds}."


def unused_keys(case: SavedCase) -> list[str]:
    keys = [
        name for name in (case.spec["time"], *case.spec["group"]) if name and name not in case.about["inputs"]
    ]
    return [f"Not an input, being a time or a group: {quoted(keys)}."] if keys else []


def tuning_caveat(run: SavedRun) -> list[str]:
    optimistic = run.config["tune"]["score_on"] == "test"
    return ["Trials were scored on the test rows, so the tuned figures are optimistic."] if optimistic else []


def data_notes(case: SavedCase) -> list[str]:
    """Every row and cell that was dropped, filled or flagged, counted."""
    about, fit = case.about, next(iter(case.fits.values()), None)
    train, test = (count(about["rows"][part], noun) for part, noun in _PARTS.items())
    sentences = [
        _how_validated(case) if case.folds else f"{train} and {test}{_how_split(case)}.",
        *unused_keys(case),
    ]
    if not case.is_trained:
        sentences[0] = f"Nothing was fitted: the saved model is scored on {test}."
    sentences += about["notes"]
    if fit is None:
        return sentences
    counted = {
        "calibration": "Training rows kept from tuning and fitting, to calibrate the intervals",
        "train_outliers": "Training rows removed as outliers",
        "test_outliers": "Test rows removed as outliers",
        "imputed_cells": "Empty cells filled with the training median or mode",
        "test_unseen": "Test rows with a new category, which was treated as a gap",
        "test_outside_range": "Test rows outside the valid ranges",
        "test_far_from_data": "Test rows far from the training rows",
        "test_not_valid": "Test rows with any flag, which are scored like the others",
    }
    sentences += [
        f"{text}: {fit.result['rows'][key]:,}."
        for key, text in counted.items()
        if fit.result["rows"].get(key)
    ]
    if fit.model is None:  # otherwise the equation's own notes say so
        sentences += [f"Left out: {name!r} ({reason})." for name, reason in fit.result["left_out"].items()]
    return sentences


def warnings_of(case: SavedCase) -> list[str]:
    return [f"{name}: {text}" for name, fit in case.fits.items() for text in fit.result["warnings"]]
