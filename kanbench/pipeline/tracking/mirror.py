"""MLflow as a mirror of the output folder. Nothing is lost when it cannot be reached."""

import logging
import os
import re
import tempfile
import time
from collections.abc import Sequence
from datetime import datetime
from importlib import metadata
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from kanbench.pipeline.run.tasks import Task
from kanbench.pipeline.tracking.store import Store, quiet_environment
from kanbench.study.metrics import METRICS
from kanbench.study.records import read_csv, read_json

_PARENT, _NOTE = "mlflow.parentRunId", "mlflow.note.content"
_KEY, _UNITS = "kanbench.key", "kanbench.units_logged"
_TRAINING_VIEW = {"mlflow.experimentKind": "custom_model_development"}  # the UI's default is for LLM traces
_LONGEST_NOTE, _LONGEST_PARAM, _LONGEST_NAME = 4900, 500, 120
_ARTIFACTS = ("*.png", "equations.*", "model.json", "*.csv")


def metric_names(outputs: Sequence[str]) -> dict[str, str]:
    """MLflow refuses a whole batch over one name such as `CHF (kW m-2)`."""
    names: dict[str, str] = {}
    for output in outputs:
        name = re.sub(r"[^A-Za-z0-9-]+", "_", output).strip("_")[:_LONGEST_NAME] or "output"
        while name in names.values():
            name += "_"
        names[output] = name
    return names


def _metrics(table: pd.DataFrame) -> dict[str, float]:
    """`test/symbolic/r2` is the mean over outputs, and `test/symbolic/r2/NAME` that of one."""
    names, values = metric_names(table["output"].unique().tolist()), {}
    for (split, stage), rows in table.groupby(["split", "stage"]):
        for metric in METRICS:
            values[f"{split}/{stage}/{metric}"] = rows[metric].mean(skipna=False)
            if len(names) > 1:
                pairs = zip(rows["output"], rows[metric], strict=True)
                values |= {f"{split}/{stage}/{metric}/{names[output]}": value for output, value in pairs}
    return values


class Tracker:
    """A run for each dataset and model. Its folds and trials are nested under it."""

    def __init__(self, store: Store, experiment: str, run_key: str, started: datetime) -> None:
        os.environ.update(quiet_environment())
        from mlflow import MlflowClient

        logging.getLogger("mlflow").setLevel(logging.ERROR)
        self.run_key, self.started = run_key, int(1000 * started.timestamp())
        with store.exclusive():
            self.client = MlflowClient(store.uri)
            found = self.client.get_experiment_by_name(experiment)
            if found is None:
                self.experiment = self.client.create_experiment(experiment, store.artifacts, _TRAINING_VIEW)
            else:
                self.experiment = found.experiment_id
                if found.lifecycle_stage == "deleted":
                    self.client.restore_experiment(self.experiment)

    def mirror(self, tasks: Sequence[Task]) -> None:
        """Log the finished tasks of one dataset and model, unless that has been done."""
        first = tasks[0]
        name = f"{first.case.name}/{first.model.name}"
        tags = {"dataset": first.case.name, "model": first.model.name, _KEY: f"{self.run_key}/{name}"}
        query = f"tags.`{_KEY}` = '{tags[_KEY]}'"
        earlier = self.client.search_runs([self.experiment], query, max_results=50000)
        if any(run.data.tags.get(_UNITS) == str(len(tasks)) for run in earlier):
            return
        for stale in earlier:  # left by an interrupted attempt
            self.client.delete_run(stale.info.run_id)
        place = {"folder": str((first.root / name).resolve())}
        run = self.client.create_run(self.experiment, run_name=name, tags=tags | place).info.run_id
        for task in tasks:
            if task.scheme == "holdout":
                self._log_task(run, task, tags)
            else:
                child = self._start_child(run, task.folder.name, tags)
                self._log_task(child, task, tags)
                self.client.set_terminated(child)
        self._log(run, {}, _fold_means(tasks))
        self.client.set_terminated(run)
        self.client.set_tag(run, _UNITS, len(tasks))

    def _start_child(self, parent: str, name: str, tags: dict[str, str]) -> str:
        """Dated at the start of the whole run, so that trials do not fill the first page of MLflow's list."""
        return self.client.create_run(
            self.experiment, self.started, tags | {_PARENT: parent}, name
        ).info.run_id

    def _log(self, run: str, params: dict[str, Any], metrics: dict[str, float]) -> None:
        from mlflow.entities import Metric, Param

        now = int(1000 * time.time())
        self.client.log_batch(
            run,
            [Metric(key, float(value), now, 0) for key, value in metrics.items() if np.isfinite(value)],
            [Param(key, str(value)[:_LONGEST_PARAM]) for key, value in params.items()],
        )

    def _log_task(self, run: str, task: Task, tags: dict[str, str]) -> None:
        result = read_json(task.folder / "result.json")
        metrics = _metrics(read_csv(task.folder / "metrics.csv")) | result["seconds"]
        if result["equation"]:
            metrics["equation_size"] = float(np.mean(result["equation"]["sizes"]))
            self._log_equation(run, task)
        self._log(run, result["params"] | {"trials": task.model.trials}, metrics)
        for path in (path for pattern in _ARTIFACTS for path in task.folder.glob(pattern)):
            self.client.log_artifact(run, str(path))
        for number, trial in sorted(task.tuner.trials.items()):
            failure = {"error": trial.error[:_LONGEST_NOTE]} if trial.error else {}
            child = self._start_child(run, f"trial {number}", tags | failure)
            scores = {} if trial.score is None else {"objective": trial.score} | trial.stage_scores
            self._log(child, trial.params, scores | {"cpu_seconds": trial.cpu_seconds})
            ended = self.started + int(1000 * trial.wall_seconds)
            self.client.set_terminated(child, "FAILED" if trial.error else "FINISHED", ended)

    def _log_equation(self, run: str, task: Task) -> None:
        from mlflow import pyfunc

        lines = (task.folder / "equations.txt").read_text(encoding="utf-8").splitlines()
        note = "\n".join(f"    {line}" for line in lines if line.strip() and not line.startswith("#"))
        if len(note) > _LONGEST_NOTE:
            note = note[:_LONGEST_NOTE] + " ...\n\nThe artifact equations.txt has all of it."
        self.client.set_tag(run, _NOTE, note)
        if task.scheme == "holdout":
            with tempfile.TemporaryDirectory() as folder:
                pyfunc.save_model(
                    path := str(Path(folder, "model")),
                    loader_module="kanbench.pipeline.pyfunc",
                    data_path=str(task.folder / "model.json"),
                    pip_requirements=[f"kanbench=={metadata.version('kanbench')}"],
                )
                self.client.log_artifacts(run, path, "model")


def _fold_means(tasks: Sequence[Task]) -> dict[str, float]:
    tables = [read_csv(task.folder / "metrics.csv") for task in tasks if task.is_fold]
    if not tables:
        return {}
    test = pd.concat(tables).query("split == 'test'")
    means = test.groupby(["scheme", "stage"])[list(METRICS)].mean().stack()
    return {"/".join(key): value for key, value in means.items()}
