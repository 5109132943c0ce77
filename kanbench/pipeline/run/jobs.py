"""What a worker runs. A job carries its data, touches no shared file, and returns plain values."""

import threading
import time
import traceback
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from sklearn.utils.validation import has_fit_parameter
from threadpoolctl import threadpool_limits

from kanbench.errors import InputError
from kanbench.models.equation.model import EquationModel, RangeWarning
from kanbench.models.equation.seeds import Seed
from kanbench.pipeline.plan.estimators import ModelPlan
from kanbench.pipeline.plan.settings import Shap
from kanbench.pipeline.pool import cpu_seconds
from kanbench.pipeline.progress import showing_progress
from kanbench.pipeline.run.fitted import RUNG_EXTRAS, Fitted
from kanbench.pipeline.status import error_message
from kanbench.study.cross_validation import Fold
from kanbench.study.protocol import Protocol, Sample, stage_predictions

SEED = "seed"  # among the texts of a trial's outcome

# pykan and shap seed the global generators, so a process runs one job at a time, even a Dask worker's
_ONE_AT_A_TIME = threading.Lock()

# Told of a job's label, its equation and the scores of its rungs as soon as there are any, before SHAP
EquationListener = Callable[[str, EquationModel, pd.DataFrame], None]


@dataclass
class Outcome:
    record: dict[str, Any] = field(default_factory=dict)
    tables: dict[str, Any] = field(default_factory=dict)  # by file name: a DataFrame, or a workbook's bytes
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

    def fit(self, train: Sample, outcome: Outcome, **more: Any) -> tuple[Any, Sample, Sample]:
        """The estimator, the rows of `train` that it saw, and the test rows, which all models share."""
        with outcome.timed("fit"):
            _, test = self.protocol.without_outliers(self.train, self.test)
            train, _ = self.protocol.without_outliers(train, train)
            estimator = self.model.build(self.changes | {"calibration_fraction": 0.0})
            return self.protocol.fit(estimator, train, **more), train, test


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
        if has_fit_parameter(estimator, "seeds"):
            outcome.texts[SEED] = Seed.of(estimator.model_).model_dump_json()


@dataclass(frozen=True)
class FitJob(ModelJob):
    """The final fit on all training rows, with the files named in `extras`."""

    extras: frozenset[str]
    shap: Shap
    folds: tuple[Fold, ...] = ()  # that score the model, if it is fitted on all rows
    has_two_weights: bool = False  # an exposure and further weights, of which only the product is known
    seeds: tuple[str, ...] = ()  # the equations of the best trials, as JSON

    def run(self, outcome: Outcome, on_equation: EquationListener | None) -> None:
        offered, calibration = self.protocol.for_calibration(self.train, self.model.calibration_fraction)
        seeds = {"seeds": list(map(Seed.model_validate_json, self.seeds))} if self.seeds else {}
        estimator, train, test = self.fit(offered, outcome, **seeds)
        if len(calibration):
            estimator.calibrate(calibration.X, calibration.y, calibration.keys)
        if self.folds:
            test = Sample.joined([fold.test for fold in self.folds])
        fitted = Fitted(self, estimator, train, test, outcome)
        fitted.score()
        fitted.describe(len(offered), len(calibration))
        if hasattr(estimator, "model_"):
            fitted.keep_equation()
        if fitted.has_ladder and on_equation is not None:
            on_equation(self.label, fitted.model, outcome.tables["ladder.csv"])
        extras = self.extras if fitted.has_ladder else self.extras - RUNG_EXTRAS
        for name in sorted(extras if len(fitted.preparation.inputs) == 2 else extras - {"surface.csv"}):
            try:
                outcome.tables[name] = getattr(fitted, Path(name).stem)()
            except Exception as error:  # the fit is worth keeping without it
                outcome.warnings.append(f"{name} could not be made. {error_message(error)}")
