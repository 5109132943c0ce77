"""MLflow's copy of a run, made from the output folder alone."""

import re
import tempfile
import time
from collections.abc import Sequence
from datetime import datetime
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from kanbench.models.equation.storage import load
from kanbench.pipeline.tracking.logged_model import save_mlflow_model
from kanbench.pipeline.tracking.store import Store
from kanbench.study.metrics import CROSS_VALIDATED, METRICS, is_fold
from kanbench.study.records import read_csv, read_json
from kanbench.study.tuning import Trial

MOST_RUNS = 50000  # that MLflow returns from one search
_PARENT, _NOTE = "mlflow.parentRunId", "mlflow.note.content"
_KEY, _TASKS = "kanbench.key", "kanbench.units_logged"
_TRAINING_VIEW = {"mlflow.experimentKind": "custom_model_development"}  # the UI's default is for LLM traces
_LONGEST_NOTE, _LONGEST_PARAM, _LONGEST_NAME = 4900, 500, 120
# By name, so that no new table of rows can leave the machine unnoticed
_TABLES = ("metrics", "ladder", "constants", "trials", "shap", "response", "surface", "relativities")
_ARTIFACTS = ("*.png", "equations.*", "formula.txt", "model.json", *(f"{name}.csv" for name in _TABLES))
_ROWS = "predictions.csv"


def metric_names(outputs: Sequence[str]) -> dict[str, str]:
    """MLflow refuses a whole batch over one name such as `CHF (kW m-2)`."""
    names: dict[str, str] = {}
    for position, output in enumerate(outputs, 1):
        name = re.sub(r"(?:[^\w-]|_)+", "_", output).strip("_")[:_LONGEST_NAME] or f"output_{position}"
        while name in names.values():
            name += "_"
        names[output] = name
    return names


def _metrics(table: pd.DataFrame) -> dict[str, float]:
    """`test/symbolic/r2` is the mean over outputs, and `test/symbolic/r2/NAME` that of one.

    The last stage is also `test/r2`, which every model has, so that MLflow can set them side by side.
    """
    names, values = metric_names(table["output"].unique().tolist()), {}
    is_cross_validated = (table["scheme"] == CROSS_VALIDATED) & (table["split"] == "test")
    table = table.assign(split=table["split"].mask(is_cross_validated, CROSS_VALIDATED))
    for (split, stage), rows in table.groupby(["split", "stage"]):
        for prefix in _prefixes(split, stage, table):
            for metric in _measured(table):
                values[f"{prefix}/{metric}"] = rows[metric].mean(skipna=False)
                if len(names) > 1:
                    pairs = zip(rows["output"], rows[metric], strict=True)
                    values |= {f"{prefix}/{metric}/{names[output]}": value for output, value in pairs}
    return values


def _measured(table: pd.DataFrame) -> list[str]:
    """Some metrics apply only to some targets or losses, and older runs have fewer."""
    return [metric for metric in METRICS if metric in table and table[metric].notna().any()]


def _prefixes(split: object, stage: object, table: pd.DataFrame) -> list[str]:
    is_last = stage == table["stage"].iloc[-1]
    return [f"{split}/{stage}", str(split)] if is_last else [f"{split}/{stage}"]


def _milliseconds(moment: str) -> int:
    return int(1000 * datetime.fromisoformat(moment).timestamp())


def _duration(result: dict[str, Any]) -> int:
    """The milliseconds that a task's jobs took, added up."""
    return int(1000 * sum(value for key, value in result["seconds"].items() if key.endswith("wall_seconds")))


class Mirror:
    """A run for each dataset and model. Its folds and trials are nested under it."""

    def __init__(self, store: Store, experiment: str, log_rows: bool = False) -> None:
        self.client = store.client()
        self.artifacts = (*_ARTIFACTS, _ROWS) if log_rows else _ARTIFACTS
        with store.lock:
            found = self.client.get_experiment_by_name(experiment)
            if found is None:
                self.experiment = self.client.create_experiment(experiment, store.artifacts, _TRAINING_VIEW)
            else:
                self.experiment = found.experiment_id
                if found.lifecycle_stage == "deleted":
                    self.client.restore_experiment(self.experiment)

    def log(self, root: Path, dataset: str, model: str) -> None:
        """Log the finished tasks of one dataset and model, unless that has been done."""
        record, name = read_json(root / "run.json"), f"{dataset}/{model}"
        schemes = {
            folder: task["scheme"]
            for task in record["units"]
            if (task["dataset"], task["model"]) == (dataset, model)
            and ((folder := root / task["folder"]) / "result.json").exists()
        }
        key = f"{record.get('run_key', record['started'])}/{name}"
        earlier = self.client.search_runs(
            [self.experiment], f"tags.`{_KEY}` = '{key}'", max_results=MOST_RUNS
        )
        if not schemes or any(run.data.tags.get(_TASKS) == str(len(schemes)) for run in earlier):
            return
        for stale in earlier:  # left by an interrupted attempt
            self.client.delete_run(stale.info.run_id)
        tags = {"dataset": dataset, "model": model, _KEY: key}
        place = {"folder": str((root / name).resolve())}
        results = {folder: read_json(folder / "result.json") for folder in schemes}
        # Nested runs are dated at the start of the whole run, so that they do not fill MLflow's first page
        started = _milliseconds(record["started"])
        began = 1 + min(
            _milliseconds(result.get("started", record["started"])) for result in results.values()
        )
        run = self.client.create_run(self.experiment, began, tags | place, name).info.run_id
        for folder, result in results.items():
            if schemes[folder] == "holdout":
                self._log_task(run, name, folder, tags, started)
            else:
                child = self._start_child(run, f"{name}/{folder.name}", tags, started)
                self._log_task(child, f"{name}/{folder.name}", folder, tags, started)
                self.client.set_terminated(child, end_time=started + _duration(result))
        self._log(run, {}, _fold_means([folder for folder, scheme in schemes.items() if is_fold(scheme)]))
        self.client.set_terminated(run, end_time=began + sum(map(_duration, results.values())))
        self.client.set_tag(run, _TASKS, len(schemes))

    def _start_child(self, parent: str, name: str, tags: dict[str, str], started: int) -> str:
        return self.client.create_run(self.experiment, started, tags | {_PARENT: parent}, name).info.run_id

    def _log(self, run: str, params: dict[str, Any], metrics: dict[str, float]) -> None:
        from mlflow.entities import Metric, Param

        now = int(1000 * time.time())
        self.client.log_batch(
            run,
            [Metric(key, float(value), now, 0) for key, value in metrics.items() if np.isfinite(value)],
            [Param(key, str(value)[:_LONGEST_PARAM]) for key, value in params.items()],
        )

    def _log_task(self, run: str, name: str, folder: Path, tags: dict[str, str], started: int) -> None:
        result = read_json(folder / "result.json")
        trials = [Trial(**trial) for trial in read_json(folder / "trials.json")] if result["tuning"] else []
        metrics = _metrics(read_csv(folder / "metrics.csv")) | result["seconds"]
        if result["equation"]:
            metrics["equation_size"] = float(np.mean(result["equation"]["sizes"]))
            self._log_equation(run, folder)
            if result["scheme"] == "holdout":
                self._log_model(run, folder)
        self._log(run, result["params"] | {"trials": len(trials)}, metrics)
        for path in (path for pattern in self.artifacts for path in folder.glob(pattern)):
            self.client.log_artifact(run, str(path))
        for trial in trials:
            failure = {"error": trial.error[:_LONGEST_NOTE]} if trial.error else {}
            child = self._start_child(run, f"{name} trial {trial.number}", tags | failure, started)
            scores = {} if trial.score is None else {"objective": trial.score} | trial.stage_scores
            self._log(child, trial.params, scores | {"cpu_seconds": trial.cpu_seconds})
            ended = started + int(1000 * trial.wall_seconds)
            self.client.set_terminated(child, "FAILED" if trial.error else "FINISHED", ended)

    def _log_equation(self, run: str, folder: Path) -> None:
        lines = (folder / "equations.txt").read_text(encoding="utf-8").splitlines()
        note = "\n".join(f"    {line}" for line in lines if line.strip() and not line.startswith("#"))
        if len(note) > _LONGEST_NOTE:
            note = note[:_LONGEST_NOTE] + " ...\n\nThe artifact equations.txt has all of it."
        self.client.set_tag(run, _NOTE, note)

    def _log_model(self, run: str, folder: Path) -> None:
        with tempfile.TemporaryDirectory() as scratch:
            path = save_mlflow_model(load(folder / "model.json"), Path(scratch))
            self.client.log_artifacts(run, str(path), "model")


def _fold_means(folders: Sequence[Path]) -> dict[str, float]:
    if not folders:
        return {}
    tables = [read_csv(folder / "metrics.csv") for folder in folders]
    test = pd.concat(tables).query("split == 'test'")
    means = test.groupby(["scheme", "stage"])[_measured(test)].mean().stack()
    return {
        f"{prefix}/{metric}": value
        for (scheme, stage, metric), value in means.items()
        for prefix in _prefixes(scheme, stage, test)
    }
