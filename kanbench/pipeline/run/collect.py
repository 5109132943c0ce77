"""The run's tables, gathered from the folders of its finished tasks."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import pandas as pd

from kanbench.loss_names import DEVIANCES
from kanbench.pipeline.plan.cases import Case
from kanbench.pipeline.run.tasks import Task
from kanbench.study.metrics import error_metric
from kanbench.study.records import read_csv, read_json, write_csv, write_json


def write_run_tables(root: Path, done: Sequence[Task], compares: bool) -> None:
    if not done:
        return
    results = {task: read_json(task.folder / "result.json") for task in done}
    metrics = {task: read_csv(task.folder / "metrics.csv") for task in done}
    timings = (task.identity | {"trials": task.model.trials} | results[task]["seconds"] for task in done)
    write_csv(root / "timings.csv", pd.DataFrame(timings))
    listed = [task for task in done if task.is_fold == compares]
    if listed:
        write_csv(root / "metrics.csv", pd.concat(metrics[task] for task in listed))
        if ladders := [read_csv(path) for task in listed if (path := task.folder / "ladder.csv").exists()]:
            write_csv(root / "ladder.csv", pd.concat(ladders))
    if not compares:
        return
    test = {task: table[table["split"] == "test"] for task, table in metrics.items()}
    if listed:
        scores = (test[task].assign(test_outliers=results[task]["rows"]["test_outliers"]) for task in listed)
        _write_comparison(root, pd.concat(scores, ignore_index=True), done)
    if grouped := [task for task in listed if (task.folder / "group_errors.csv").exists()]:
        write_csv(root / "groups.csv", pd.concat(_held_out_groups(task, results[task]) for task in grouped))
    if on_curve := [task for task in done if not task.is_fold and task.case.feature_counts]:
        points = (_curve_point(task, test[task]) for task in on_curve)
        write_csv(root / "features.csv", pd.concat(points).sort_values("features", kind="stable"))


def _write_comparison(root: Path, scores: pd.DataFrame, done: Sequence[Task]) -> None:
    from kanbench.study.statistics import fold_tests, summarize

    write_csv(root / "summary.csv", summarize(scores))
    tests: dict[str, list] = {"schemes": [], "models": []}
    for name, case in {task.case.name: task.case for task in done}.items():
        own = scores[scores["dataset"] == name]
        for kind, found in fold_tests(own, error_metric(case.protocol.loss), case.models[0].name).items():
            tests[kind] += found
    write_json(root / "statistics.json", tests)


def _held_out_groups(task: Task, result: dict[str, Any]) -> pd.DataFrame:
    """The errors of the fold's own equation on each group that it never saw."""
    table, groups = read_csv(task.folder / "group_errors.csv"), task.case.table.groups
    assert groups is not None
    own = table[(table["rung"] == result["equation"]["rung"]) & (table["factor"] == groups.name)]
    return own.assign(**task.identity)[[*task.identity, *own.columns]]


def _curve_point(task: Task, scores: pd.DataFrame) -> pd.DataFrame:
    ranking = task.case.ranking
    count = task.fold if task.scheme == "features" else len(ranking)
    before = max((other for other in task.case.feature_counts if other < count), default=0)
    point = scores.assign(features=count, added=", ".join(ranking[before:count]))
    return point[["dataset", "model", "stage", "output", "features", "added", "rmse", "r2", "scheme"]]


def write_governance(root: Path, case: Case, done: Sequence[Task]) -> None:
    """Deviance, Gini, lift and actual against expected, for all models on the same test rows."""
    from kanbench.study.governance import governance_tables

    folders = {
        task.model.name: task.folder for task in done if task.case is case and task.scheme == "holdout"
    }
    if not folders:
        return
    predictions = {name: read_csv(folder / "predictions.csv") for name, folder in folders.items()}
    offered = case.table.X.drop(
        columns=list(read_json(next(iter(folders.values())) / "result.json")["left_out"])
    )
    parts: dict[str, list[pd.DataFrame]] = {}
    for output in case.table.y:
        rows = {name: table[table["output"] == output] for name, table in predictions.items()}
        first = next(iter(rows.values()))
        tables = governance_tables(
            offered.loc[first["row"]],
            first["actual"].to_numpy(),
            first["weight"].to_numpy() if "weight" in first else None,
            {name: table["predicted"].to_numpy() for name, table in rows.items()},
            case.protocol.loss if case.protocol.loss in DEVIANCES else "squared_error",
            case.protocol.tweedie_power,
            has_exposure=case.protocol.exposure is not None,
        )
        for key, table in tables.items():
            parts.setdefault(key, []).append(table.assign(output=output))
    if paths := [path for folder in folders.values() if (path := folder / "relativities.csv").exists()]:
        parts["relativities"] = [read_csv(path) for path in paths]
    for key, pieces in parts.items():
        write_csv(root / case.name / f"governance_{key}.csv", pd.concat(pieces))
