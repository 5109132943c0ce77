"""One model on one split. Whatever is learned, outlier fences included, is learned from the training rows."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from kanbench.errors import InputError
from kanbench.loss_names import DEVIANCES
from kanbench.models.equation.model import EquationModel
from kanbench.models.saved import SavedRegressor
from kanbench.network.graph import Floats
from kanbench.study.metrics import deviance_scale, score
from kanbench.study.splits import validation_mask
from kanbench.tables.preparation.outliers import OutlierRule

_GROUPED_FRACTION = 0.15
_FEWEST_CALIBRATION_GROUPS = 9  # n groups vouch for a coverage of at most n / (n + 1)


@dataclass(frozen=True)
class Sample:
    """Rows of a table. With an exposure, `y` holds rates and the exposure is in `weights`."""

    X: pd.DataFrame
    y: pd.DataFrame
    weights: Floats | None
    keys: NDArray  # rows with the same key stay on one side of every split
    scheme: str  # under `time` the latest keys validate, and otherwise random ones
    groups: pd.Series | None = None  # the name of each row's group

    @classmethod
    def joined(cls, parts: Sequence["Sample"]) -> "Sample":
        def join(name: str, concatenate: Any) -> Any:
            pieces = [getattr(part, name) for part in parts]
            return None if pieces[0] is None else concatenate(pieces)

        frames = {name: join(name, pd.concat) for name in ("X", "y", "groups")}
        return replace(
            parts[0], **frames, **{name: join(name, np.concatenate) for name in ("weights", "keys")}
        )

    def __len__(self) -> int:
        return len(self.X)

    @property
    def has_related_rows(self) -> bool:
        """Whether rows belong together other than as exact copies, which an estimator merges by itself."""
        if self.scheme in ("time", "group"):
            return True
        _, firsts, codes = np.unique(self.keys, return_index=True, return_inverse=True)
        Y = self.y.to_numpy()
        return bool((Y[firsts][codes] != Y).any())

    def take(self, rows: NDArray) -> "Sample":
        weights = None if self.weights is None else self.weights[rows]
        groups = None if self.groups is None else self.groups.iloc[rows]
        return Sample(self.X.iloc[rows], self.y.iloc[rows], weights, self.keys[rows], self.scheme, groups)

    def without(self, part: "Sample") -> "Sample":
        return self.take(~self.X.index.isin(part.X.index))

    def with_inputs(self, inputs: tuple[str, ...]) -> "Sample":
        return replace(self, X=self.X[list(inputs)])

    def columns(self, names: tuple[str, ...]) -> pd.DataFrame:
        both = pd.concat([self.X, self.y], axis=1)
        return both[[name for name in names if name in both]]


@dataclass(frozen=True)
class Protocol:
    """What is the same for every model on a dataset."""

    seed: int
    validation_fraction: float = 0.2
    loss: str = "squared_error"
    tweedie_power: float = 1.5
    exposure: str | None = None
    outlier_columns: tuple[str, ...] = ()
    outlier_factor: float = 1.5
    drop_test_outliers: bool = False
    quantile: float = 0.5

    def without_outliers(self, train: Sample, test: Sample) -> tuple[Sample, Sample]:
        if not self.outlier_columns:
            return train, test
        rule = OutlierRule.fit(train.columns(self.outlier_columns), self.outlier_factor)

        def inside(sample: Sample) -> Sample:
            kept = sample.take(rule.keep(sample.columns(self.outlier_columns)))
            if not len(kept):
                raise InputError("Outlier removal leaves no rows. Name fewer columns for it.")
            return kept

        return inside(train), inside(test) if self.drop_test_outliers else test

    def hold_out(self, train: Sample) -> tuple[Sample, Sample]:
        """The training rows that a trial fits, and those that score it."""
        held = validation_mask(train.scheme, train.keys, self.validation_fraction, self.seed)
        return train.take(~held), train.take(held)

    def for_calibration(self, train: Sample, fraction: float) -> tuple[Sample, Sample]:
        """The rows to tune and fit on, and those that set the intervals.

        This is the first cut of the training rows. The intervals hold only if their rows are like new ones:
        outliers among them, and seen by no fence, trial or fit.
        """
        if not fraction:
            return train, train.take(np.arange(0))
        held = validation_mask(train.scheme, train.keys, fraction, self.seed)
        if (
            train.scheme == "group"
            and (groups := len(np.unique(train.keys[held]))) < _FEWEST_CALIBRATION_GROUPS
        ):
            raise InputError(
                f"Intervals for new groups need {_FEWEST_CALIBRATION_GROUPS} groups to calibrate on, and "
                f"{fraction:.0%} of the training groups is {groups}. Leave out the intervals or the groups."
            )
        return train.take(~held), train.take(held if train.weights is None else held & (train.weights > 0))

    def fit(self, estimator: Any, train: Sample, **more: Any) -> Any:
        """A mask tells an estimator that only those rows can be trusted, so it is given only if so."""
        if isinstance(estimator, SavedRegressor):
            return estimator.fit(train.X, train.y)
        mask = None
        if train.has_related_rows:
            fraction = getattr(estimator, "validation_fraction", self.validation_fraction)
            mask = validation_mask(train.scheme, train.keys, fraction or _GROUPED_FRACTION, self.seed)
        weights = {} if train.weights is None else {"sample_weight": train.weights}
        return estimator.fit(train.X, train.y, validation_mask=mask, **weights, **more)

    def scores(self, sample: Sample, predictions: Mapping[Any, Floats]) -> pd.DataFrame:
        """A row for each stage and output."""
        actual = sample.y.to_numpy(dtype=np.float64)
        table = pd.DataFrame(
            {"stage": stage, "output": output}
            | score(
                actual[:, j], predicted[:, j], sample.weights, self.loss, self.tweedie_power, self.quantile
            )
            for stage, predicted in predictions.items()
            for j, output in enumerate(sample.y.columns)
        )
        table[["deviance", "error"] if self.loss in DEVIANCES else "deviance"] *= deviance_scale(
            sample.weights, self.exposure is not None
        )
        return table.assign(rows=len(sample))


def stage_predictions(estimator: Any, X: pd.DataFrame) -> dict[str, Floats]:
    """Rows by outputs for each stage. The last stage is what the model itself predicts."""
    if not hasattr(estimator, "model_"):
        stages = {"final": estimator.predict(X)}
    elif estimator.model_.ladder is None:
        stages = {"spline": estimator.predict_spline(X)}
    elif estimator.model_.is_given or isinstance(estimator, SavedRegressor):
        stages = {"symbolic": estimator.predict(X)}
    else:
        stages = {"spline": estimator.predict_spline(X), "symbolic": estimator.predict(X)}
    return {
        stage: np.asarray(values, dtype=np.float64).reshape(len(X), -1) for stage, values in stages.items()
    }


def rung_predictions(model: EquationModel, X: pd.DataFrame) -> list[Floats]:
    """Rows by outputs for each rung."""
    prepared = model.preparation.transform(X).X
    rungs = range(len(model.ladder.rungs) if model.ladder else 0)
    return [model.with_rung(rung).predict_prepared(prepared) for rung in rungs]


def objective(stage_scores: dict[str, float], spline_weight: float, symbolic_weight: float) -> float:
    """The paper's equation 8 for a model with both stages, and the only score for any other."""
    if len(stage_scores) == 1:
        return next(iter(stage_scores.values()))
    return spline_weight * stage_scores["spline"] + symbolic_weight * stage_scores["symbolic"]
