"""What a worker runs. A job carries its data, touches no shared file, and returns plain values."""

import threading
import time
import traceback
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import pandas as pd
from threadpoolctl import threadpool_limits

from kanbench.errors import InputError
from kanbench.models.equation.model import EquationModel, RangeWarning
from kanbench.models.equation.storage import dumps
from kanbench.network.graph import Floats
from kanbench.pipeline.plan.estimators import ModelPlan
from kanbench.pipeline.plan.settings import Shap
from kanbench.pipeline.pool import cpu_seconds
from kanbench.pipeline.progress import showing_progress
from kanbench.pipeline.status import error_message
from kanbench.study.protocol import Protocol, Sample, stage_predictions
from kanbench.study.responses import Responses

# pykan and shap seed the global generators, so a process runs one job at a time, even a Dask worker's
_ONE_AT_A_TIME = threading.Lock()

# Told of a job's label and its equation as soon as there is one, before SHAP and the other tables
EquationListener = Callable[[str, EquationModel], None]


@dataclass
class Outcome:
    record: dict[str, Any] = field(default_factory=dict)
    tables: dict[str, pd.DataFrame] = field(default_factory=dict)  # by file name
    texts: dict[str, str] = field(default_factory=dict)
    seconds: dict[str, float] = field(default_factory=dict)
    warnings: list[str] = field(default_factory=list)
    error: str | None = None

    @contextmanager
    def timed(self, step: str) -> Iterator[None]:
        wall, cpu = time.perf_counter(), cpu_seconds()
        try:
            yield
        finally:
            self.seconds[f"{step}_wall_seconds"] = round(time.perf_counter() - wall, 3)
            self.seconds[f"{step}_cpu_seconds"] = round(cpu_seconds() - cpu, 3)


@dataclass(frozen=True)
class ModelJob:
    label: str
    model: ModelPlan
    changes: dict[str, Any]  # to the model's settings
    protocol: Protocol
    train: Sample
    test: Sample

    def __call__(self, on_equation: EquationListener | None = None) -> Outcome:
        outcome = Outcome()
        with _ONE_AT_A_TIME, threadpool_limits(1), warnings.catch_warnings(record=True) as caught:
            warnings.simplefilter("ignore", RangeWarning)  # such rows are counted in the record
            try:
                with showing_progress(self.label):
                    self.run(outcome, on_equation)
            except Exception as error:
                outcome.error = error_message(error)
                outcome.texts = {"error.txt": traceback.format_exc()}
        outcome.warnings += dict.fromkeys(str(warning.message) for warning in caught)
        return outcome

    def run(self, outcome: Outcome, on_equation: EquationListener | None) -> None:
        raise NotImplementedError

    def fit(self, train: Sample, outcome: Outcome) -> tuple[Any, Sample, Sample]:
        """The estimator, the rows of `train` that it saw, and the test rows, which all models share."""
        with outcome.timed("fit"):
            _, test = self.protocol.without_outliers(self.train, self.test)
            train, _ = self.protocol.without_outliers(train, train)
            estimator = self.model.build(self.changes | {"calibration_fraction": 0.0})
            return self.protocol.fit(estimator, train), train, test


@dataclass(frozen=True)
class TrialJob(ModelJob):
    """Here `test` holds the rows that score the trial, which are validation rows by default."""

    number: int
    params: dict[str, Any]

    def run(self, outcome: Outcome, on_equation: EquationListener | None) -> None:
        estimator, _, scored = self.fit(self.train, outcome)
        scores = self.protocol.scores(scored, stage_predictions(estimator, scored.X))
        if not np.isfinite(scores["d2"]).all():
            raise InputError("Its predictions have no finite score.")
        outcome.record = scores.groupby("stage", sort=False)["d2"].mean().to_dict()


@dataclass(frozen=True)
class FitJob(ModelJob):
    """The final fit on all training rows, with the tables named in `extras`."""

    extras: frozenset[str]
    shap: Shap

    def run(self, outcome: Outcome, on_equation: EquationListener | None) -> None:
        offered, calibration = self.protocol.for_calibration(self.train, self.model.calibration_fraction)
        estimator, train, test = self.fit(offered, outcome)
        if len(calibration):
            estimator.calibrate(calibration.X, calibration.y)
        fitted = _Fitted(self, estimator, train, test, outcome)
        fitted.score()
        fitted.describe(len(offered), len(calibration))
        if hasattr(estimator, "model_"):
            model = fitted.keep_equation()
            if on_equation is not None:
                on_equation(self.label, model)
        impossible = set() if len(fitted.preparation.inputs) == 2 else {"surface"}
        for name in sorted(self.extras - impossible):
            try:
                outcome.tables[f"{name}.csv"] = getattr(fitted, name)()
            except Exception as error:  # the fit is worth keeping without it
                outcome.warnings.append(f"{name}.csv could not be made. {error_message(error)}")


class _Fitted:
    """Everything that is saved about a fitted estimator. The methods that return a table are the extras."""

    def __init__(self, job: FitJob, estimator: Any, train: Sample, test: Sample, outcome: Outcome) -> None:
        self.job, self.estimator, self.train, self.test, self.outcome = job, estimator, train, test, outcome
        self.preparation = estimator.preparation_
        self.prepared_train = self.preparation.transform(train.X)
        self.prepared_test = self.preparation.transform(test.X)
        self.test_predictions = stage_predictions(estimator, test.X)
        self.outputs = list(train.y.columns)
        self.predict: Callable[[Floats], Floats] = getattr(estimator, "model_", estimator).predict_prepared
        self.used = range(len(self.preparation.inputs))
        if hasattr(estimator, "model_"):
            self.used = estimator.model_.network.used_inputs

    def score(self) -> None:
        scores = self.job.protocol.scores
        train = scores(self.train, stage_predictions(self.estimator, self.train.X))
        test = scores(self.test, self.test_predictions)
        self.outcome.tables["metrics.csv"] = pd.concat(
            [train.assign(split="train"), test.assign(split="test")]
        )

    def describe(self, offered_rows: int, calibration_rows: int) -> None:
        self.outcome.record |= {
            "stages": list(self.test_predictions),
            "inputs": list(self.train.X.columns),
            "left_out": dict(self.preparation.left_out),
            "rows": {
                "train": len(self.train),
                "test": len(self.test),
                "calibration": calibration_rows,
                "train_outliers": offered_rows - len(self.train),
                "test_outliers": len(self.job.test) - len(self.test),
                "imputed_cells": int(self.prepared_train.imputed.sum() + self.prepared_test.imputed.sum()),
                "test_unseen": int(self.prepared_test.unseen.any(axis=1).sum()),
                "test_outside_range": 0,
            },
            "equation": None,
            "formula": getattr(self.estimator, "formula_", None),
            "shap": None,
        }

    def keep_equation(self) -> EquationModel:
        # The targets are always a table here, but the user named one column and expects one back.
        flat = len(self.outputs) == 1
        model = replace(self.estimator.model_, exposure=self.job.protocol.exposure, flat_output=flat)
        self.outcome.texts["model.json"] = dumps(model)
        if model.ladder is not None:
            self.outcome.texts |= {"equations.txt": model.text(), "equations.tex": model.latex()}
            sizes = [int(size) for size in model.ladder.rungs[model.rung].sizes]
            self.outcome.record["equation"] = {"sizes": sizes, "rung": model.rung}
        flags = model.flags(self.test.X)
        self.outcome.record["rows"] |= {
            "test_outside_range": int(flags["out_of_range"].sum()),
            "test_far_from_data": int(flags["far_from_data"].sum()),
            "test_not_valid": int(flags.any(axis=1).sum()),
        }
        return model

    def predictions(self) -> pd.DataFrame:
        columns = {"predicted": list(self.test_predictions.values())[-1]}
        if "spline" in self.test_predictions:
            columns["spline"] = self.test_predictions["spline"]
        return pd.concat(
            pd.DataFrame(
                {"row": self.test.X.index, "output": output, "actual": self.test.y[output].to_numpy()}
                | {name: values[:, j] for name, values in columns.items()}
                | ({} if self.test.weights is None else {"weight": self.test.weights})
            )
            for j, output in enumerate(self.outputs)
        )

    def response(self) -> pd.DataFrame:
        return Responses(self.predict, self.preparation, self.prepared_train.X, self.outputs).curves()

    def surface(self) -> pd.DataFrame:
        return Responses(self.predict, self.preparation, self.prepared_train.X, self.outputs).surface()

    def relativities(self) -> pd.DataFrame:
        from kanbench.study.governance import relativities

        inputs, X, loss = self.preparation.inputs, self.prepared_test.X, self.job.protocol.loss
        table = relativities(self.predict, inputs, X, self.test.weights, loss, self.outputs)
        table.insert(0, "model", self.job.model.name)
        self.outcome.record["relativities_on_all_rows"] = True  # up to version 0.2.1 they came from a sample
        return table

    def shap(self) -> pd.DataFrame:
        from kanbench.study.attribution import explain

        with self.outcome.timed("shap"):
            found = explain(
                self.predict,
                self.prepared_train.X,
                self.train.y.to_numpy(dtype=np.float64),
                self.prepared_test.X,
                levels=self.preparation.level_counts,
                used=self.used,
                max_centres=self.job.shap.max_centres,
                max_evaluations=self.job.shap.max_evaluations,
                seed=self.job.protocol.seed,
            )
        self.outcome.record["shap"] = {
            "rows": found.rows,
            "test_rows": len(self.test),
            "centres": len(found.background.rows),
            "background": found.background.kind,
        }
        return pd.DataFrame(
            {"output": output, "input": name, "mean_abs_shap": found.importance[i, j]}
            for j, output in enumerate(self.outputs)
            for i, name in enumerate(self.preparation.names)
        )
