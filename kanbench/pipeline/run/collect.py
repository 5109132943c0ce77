"""The run's tables, gathered from the folders of its finished units."""

from collections.abc import Sequence
from pathlib import Path

import pandas as pd

from kanbench.pipeline.plan.cases import Case
from kanbench.pipeline.run.units import Unit
from kanbench.study.metrics import error_metric
from kanbench.study.records import read_csv, read_json, write_csv, write_json


def write_run_tables(root: Path, done: Sequence[Unit], compares: bool) -> None:
    if not done:
        return
    results = {unit: read_json(unit.folder / "result.json") for unit in done}
    metrics = {unit: read_csv(unit.folder / "metrics.csv") for unit in done}
    timings = (unit.identity | {"trials": unit.model.trials} | results[unit]["seconds"] for unit in done)
    write_csv(root / "timings.csv", pd.DataFrame(timings))
    listed = [unit for unit in done if unit.is_fold == compares]
    if listed:
        write_csv(root / "metrics.csv", pd.concat(metrics[unit] for unit in listed))
    if not compares:
        return
    test = {unit: table[table["split"] == "test"] for unit, table in metrics.items()}
    if listed:
        scores = (test[unit].assign(test_outliers=results[unit]["rows"]["test_outliers"]) for unit in listed)
        _write_comparison(root, pd.concat(scores, ignore_index=True), done)
    if on_curve := [unit for unit in done if not unit.is_fold and unit.case.feature_counts]:
        points = (_curve_point(unit, test[unit]) for unit in on_curve)
        write_csv(root / "features.csv", pd.concat(points).sort_values("features", kind="stable"))


def _write_comparison(root: Path, scores: pd.DataFrame, done: Sequence[Unit]) -> None:
    from kanbench.study.statistics import compare_models, compare_schemes, summarize

    write_csv(root / "summary.csv", summarize(scores))
    tests: dict[str, list] = {"schemes": [], "models": []}
    for name, case in {unit.case.name: unit.case for unit in done}.items():
        metric = error_metric(case.protocol.loss)
        own = scores[scores["dataset"] == name]
        tests["schemes"] += compare_schemes(own, metric)
        tests["models"] += compare_models(own, metric, case.models[0].name)
    write_json(root / "statistics.json", tests)


def _curve_point(unit: Unit, scores: pd.DataFrame) -> pd.DataFrame:
    ranking = unit.case.ranking
    count = unit.fold if unit.scheme == "features" else len(ranking)
    before = max((other for other in unit.case.feature_counts if other < count), default=0)
    point = scores.assign(features=count, added=", ".join(ranking[before:count]))
    return point[["dataset", "model", "stage", "output", "features", "added", "rmse", "r2"]]


def write_governance(root: Path, case: Case, done: Sequence[Unit]) -> None:
    """Deviance, Gini, lift and actual against expected, for all models on the same test rows."""
    from kanbench.study.governance import governance_tables

    folders = {
        unit.model.name: unit.folder for unit in done if unit.case is case and unit.scheme == "holdout"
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
            case.protocol.loss,
            case.protocol.tweedie_power,
            has_exposure=case.protocol.exposure is not None,
        )
        for key, table in tables.items():
            parts.setdefault(key, []).append(table.assign(output=output))
    if paths := [path for folder in folders.values() if (path := folder / "relativities.csv").exists()]:
        parts["relativities"] = [read_csv(path) for path in paths]
    for key, pieces in parts.items():
        write_csv(root / case.name / f"governance_{key}.csv", pd.concat(pieces))
