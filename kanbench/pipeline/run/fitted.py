"""Everything that is saved about a fitted estimator."""

from collections.abc import Callable
from dataclasses import replace
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from kanbench.models.equation.model import EquationModel
from kanbench.models.equation.storage import dumps
from kanbench.models.saved import SavedRegressor
from kanbench.network.agreement import Agreement
from kanbench.network.graph import Floats
from kanbench.study import residuals
from kanbench.study.classes import threshold_table
from kanbench.study.cross_validation import pooled_rungs, pooled_stages
from kanbench.study.protocol import Sample, rung_predictions, stage_predictions
from kanbench.study.responses import Responses

if TYPE_CHECKING:
    from kanbench.pipeline.run.jobs import FitJob, Outcome

RUNG_EXTRAS = frozenset(
    {"ladder_parity.csv", "worst_rows.csv", "group_errors.csv", "rows.xlsx", "thresholds.csv"}
)


class Fitted:
    """An extra file is made by the method of its name.

    Under cross-validation `test` holds the rows that the folds left out, with the folds' predictions.
    """

    def __init__(
        self, job: "FitJob", estimator: Any, train: Sample, test: Sample, outcome: "Outcome"
    ) -> None:
        self.job, self.estimator, self.train, self.test, self.outcome = job, estimator, train, test, outcome
        self.is_trained = not isinstance(estimator, SavedRegressor)  # or else `train` only repeats `test`
        self.preparation = estimator.preparation_
        self.prepared_train = self.preparation.transform(train.X)
        self.prepared_test = self.preparation.transform(test.X)
        self.outputs = list(train.y.columns)
        self.predict: Callable[[Floats], Floats] = getattr(estimator, "model_", estimator).predict_prepared
        self.has_ladder = hasattr(estimator, "model_") and estimator.model_.ladder is not None
        self.test_predictions = (
            pooled_stages(job.folds) if job.folds else stage_predictions(estimator, test.X)
        )
        if job.folds and self.has_ladder:
            self.test_predictions["symbolic"] = self.by_rung[self.model.rung]

    @cached_property
    def model(self) -> EquationModel:
        # The targets are always a table here, but the user named one column and expects one back.
        flat = len(self.outputs) == 1
        return replace(self.estimator.model_, exposure=self.job.protocol.exposure, flat_output=flat)

    @cached_property
    def by_rung(self) -> list[Floats]:
        """Each rung's predictions for the test rows."""
        if self.job.folds and self.model.ladder:
            return pooled_rungs(self.model.ladder, self.job.folds)
        return rung_predictions(self.model, self.test.X)

    def score(self) -> None:
        train = stage_predictions(self.estimator, self.train.X)
        self.outcome.tables["metrics.csv"] = self._scores(train, self.test_predictions)

    def _scores(self, train: dict[Any, Floats], test: dict[Any, Floats]) -> pd.DataFrame:
        scores = self.job.protocol.scores
        parts = [scores(self.train, train).assign(split="train")] if self.is_trained else []
        return pd.concat([*parts, scores(self.test, test).assign(split="test")])

    def describe(self, offered_rows: int, calibration_rows: int) -> None:
        is_new = self.is_trained and not self.job.folds  # or else the test rows are the training rows
        self.outcome.record |= {
            "stages": list(self.test_predictions),
            "inputs": list(self.train.X.columns),
            "left_out": dict(self.preparation.left_out),
            "rows": {
                "train": len(self.train) * self.is_trained,
                "test": len(self.test),
                "calibration": calibration_rows,
                "train_outliers": offered_rows - len(self.train),
                "test_outliers": len(self.job.test) - len(self.test),
                "imputed_cells": int(
                    self.prepared_train.imputed.sum() + is_new * self.prepared_test.imputed.sum()
                ),
                "test_unseen": int(self.prepared_test.unseen.any(axis=1).sum()),
                "test_outside_range": 0,
            },
            "cv_folds": len(self.job.folds),
            "equation": None,
            "formula": None if self.has_ladder else getattr(self.estimator, "formula_", None),
            "shap": None,
        }

    def keep_equation(self) -> None:
        model = self.model
        self.outcome.texts["model.json"] = dumps(model)
        if model.ladder is not None:
            self.outcome.texts |= {"equations.txt": model.text(), "equations.tex": model.latex()}
            sizes = [int(size) for size in model.ladder.rungs[model.rung].sizes]
            self.outcome.record["equation"] = {"sizes": sizes, "rung": model.rung}
            self.outcome.tables["ladder.csv"] = self._ladder_scores()
            self.outcome.tables["constants.csv"] = model.constants_.reset_index()
            self.outcome.texts["formula.txt"] = model.formula_ + "\n"
            if isinstance(asked := getattr(self.estimator, "rung", None), int) and asked > model.rung:
                self.outcome.warnings.append(f"There is no rung {asked}, so the last, {model.rung}, is used.")
        if not self.job.folds:
            flags = model.flags(self.test.X)
            self.outcome.record["rows"] |= {
                "test_outside_range": int(flags["out_of_range"].sum()),
                "test_far_from_data": int(flags["far_from_data"].sum()),
                "test_not_valid": int(flags.any(axis=1).sum()),
            }

    def _ladder_scores(self) -> pd.DataFrame:
        """A row for each rung, split and output."""
        ladder = self.model.ladder
        assert ladder is not None
        train = dict(enumerate(rung_predictions(self.model, self.train.X)))
        table = self._scores(train, dict(enumerate(self.by_rung))).rename(columns={"stage": "rung"})
        cells = list(zip(table["rung"], map(self.outputs.index, table["output"]), strict=True))
        return table.assign(
            size=[ladder.rungs[rung].sizes[j] for rung, j in cells],
            validation_error=[ladder.rungs[rung].validation_errors[j] for rung, j in cells],
            expected_error=[
                ladder.rungs[rung].errors[j] if ladder.rungs[rung].errors else np.nan for rung, j in cells
            ],
            readable=table["rung"] == ladder.default,
            best=table["rung"] == ladder.best,
            chosen=table["rung"] == self.model.rung,
        )

    def predictions(self) -> pd.DataFrame:
        columns: dict[str, Any] = {"predicted": list(self.test_predictions.values())[-1]}
        if "spline" in self.test_predictions:
            columns["spline"] = self.test_predictions["spline"]
        shared = {} if self.test.weights is None else {"weight": self.test.weights}
        if folds := self.job.folds:
            shared["cv_fold"] = np.repeat(np.arange(len(folds)), [len(fold.test) for fold in folds])
        return pd.concat(
            pd.DataFrame(
                {"row": self.test.X.index, "output": output, "actual": self.test.y[output].to_numpy()}
                | {name: values[:, j] for name, values in columns.items()}
                | shared
            )
            for j, output in enumerate(self.outputs)
        )

    def ladder_parity(self) -> pd.DataFrame:
        weights = None if self.test.weights is None else self.test.weights[:, None]
        is_pooled = residuals.are_counts(
            self.test.y.to_numpy(), weights, self.job.protocol.loss, self.job.has_two_weights
        )
        return residuals.parity_table(self.test, self.by_rung, is_pooled)

    def thresholds(self) -> pd.DataFrame:
        actual = self.test.y.to_numpy(dtype=np.float64)[:, 0]
        tables = (threshold_table(actual, predicted[:, 0], self.test.weights) for predicted in self.by_rung)
        return pd.concat(table.assign(rung=rung) for rung, table in enumerate(tables))

    def worst_rows(self) -> pd.DataFrame:
        return residuals.worst_rows(self.test, self.by_rung, self.job.protocol)

    def group_errors(self) -> pd.DataFrame:
        table = residuals.group_errors(self.test, self.by_rung, self.preparation.inputs)
        return table.drop(columns=list(Agreement._fields)) if self.model.classes else table

    def rows(self) -> bytes:
        from kanbench.study.workbook import rows_workbook

        job = self.job
        offered, calibration = job.protocol.for_calibration(job.train, job.model.calibration_fraction)
        parts = {
            "test": self.test.take(np.arange(0)) if job.folds else self.test,
            "training": self.train if self.is_trained else self.train.take(np.arange(0)),
            "calibration": calibration,
            "training, removed as an outlier": offered.without(self.train),
        }
        if not job.folds:
            parts["test, removed as an outlier"] = job.test.without(self.test)
        content, self.outcome.record["workbook"] = rows_workbook(self.model, parts)
        return content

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

        every = range(len(self.preparation.inputs))
        with self.outcome.timed("shap"):
            found = explain(
                self.predict,
                self.prepared_train.X,
                self.train.y.to_numpy(dtype=np.float64),
                self.prepared_test.X,
                levels=self.preparation.level_counts,
                used=self.model.network.used_inputs if hasattr(self.estimator, "model_") else every,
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
