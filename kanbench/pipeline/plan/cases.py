"""A case: one dataset's rows, its splits, and the models to run on them."""

import math
import warnings
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from kanbench.equations.equation import Variable
from kanbench.errors import InputError
from kanbench.loss_names import DEVIANCES
from kanbench.models.base.inputs import monotone_directions
from kanbench.models.equation.ranges import read_ranges
from kanbench.models.equation.targets import check_targets
from kanbench.models.formula.parser import read_formula
from kanbench.models.saved import SavedRegressor
from kanbench.pipeline.plan.config import CasePlan
from kanbench.pipeline.plan.estimators import ModelPlan
from kanbench.pipeline.plan.scoring import as_test_rows
from kanbench.pipeline.plan.settings import USUAL_FOLDS, RunSettings
from kanbench.study.metrics import is_governed
from kanbench.study.protocol import Protocol, Sample
from kanbench.study.responses import rank_inputs
from kanbench.study.splits import Rows, folds, most_folds, scoring_folds
from kanbench.tables.cells import distinct_labels
from kanbench.tables.datasets.dataset import Dataset, load_dataset
from kanbench.tables.datasets.spec import USUAL_TEST_SIZE
from kanbench.tables.preparation.matrix import Preparation

_FEWEST_ROWS, _FEWEST_TO_COMPARE = 5, 10
_SMALL_TABLE = 100  # rows, of which 30% are too few for a score to mean anything


@dataclass(frozen=True, eq=False)
class Case:
    data: Dataset
    table: Sample  # all rows
    models: tuple[ModelPlan, ...]
    protocol: Protocol
    folds: dict[str, list[tuple[Rows, Rows]]]  # by scheme
    feature_counts: tuple[int, ...]  # the points of the features curve, short of all inputs
    scoring_folds: list[tuple[Rows, Rows]]  # in place of test rows, if all rows are fitted

    @property
    def name(self) -> str:
        return self.data.spec.name

    @property
    def is_governed(self) -> bool:
        return is_governed(self.protocol.loss, self.data.monotone)

    @cached_property
    def ranking(self) -> tuple[str, ...]:
        """The inputs, most useful first, from the holdout's training rows."""
        train, _ = self.split("holdout", 0)
        train, _ = self.protocol.for_calibration(train, self.models[0].calibration_fraction)
        return rank_inputs(
            *self.protocol.without_outliers(*self.protocol.hold_out(train)), self.protocol.seed
        )

    @cached_property
    def fold_groups(self) -> list[list[str]]:
        """The names of the groups that each fold of the group scheme holds out."""
        names = self.table.groups
        return (
            []
            if names is None
            else [sorted(names.iloc[test].unique()) for _, test in self.folds.get("group", ())]
        )

    def inputs(self, scheme: str, fold: int) -> tuple[str, ...]:
        return self.ranking[:fold] if scheme == "features" else tuple(self.table.X.columns)

    def split(self, scheme: str, fold: int, part: int | None = None) -> tuple[Sample, Sample]:
        """`part` numbers a scoring fold. The fit that those folds score is tested on all their rows."""
        if scheme in self.folds:
            # The random schemes keep the groups of `split: group` whole, and so must every further cut.
            is_grouped = scheme != "time" and self.data.spec.split == "group"
            table = replace(
                self.table, keys=_keys(self.data, scheme), scheme="group" if is_grouped else scheme
            )
            train, test = self.folds[scheme][fold]
        else:
            table = self.table.with_inputs(self.inputs(scheme, fold))
            train, test = self.data.train, self.data.test
            if not len(train):  # a saved model's response curves are drawn over the rows that score it
                train = test
            elif part is not None:
                train, test = self.scoring_folds[part]
            elif self.scoring_folds:
                test = np.concatenate([held for _, held in self.scoring_folds])
        return table.take(train), table.take(test)

    def description(self) -> dict[str, Any]:
        data, spec = self.data, self.data.spec
        return {
            "name": self.name,
            "spec": spec.to_dict(),
            "inputs": list(data.X.columns),
            "outputs": list(data.y.columns),
            "units": data.units,
            "rows": {"train": len(data.train), "test": len(data.test)},
            "cv_folds": len(self.scoring_folds),
            "fold_groups": self.fold_groups,
            "ranges": _ranges(data),
            "loss": spec.loss,
            "classes": list(data.classes),
            "weight": spec.weight,
            "exposure": spec.exposure,
            "monotone": data.monotone,
            "checksum": data.checksum,
            "notes": data.notes,
        }


def _ranges(data: Dataset) -> list[dict[str, Any]]:
    """The least and greatest value of each numeric column in each split, and its empty cells."""
    ranges = []
    for name, column in (*data.X.items(), *data.y.items()):
        if column.dtype.kind == "f":
            parts = {"train": column.iloc[data.train], "test": column.iloc[data.test]}
            ends = {
                split: [float(part.min()), float(part.max())] for split, part in parts.items() if len(part)
            }
            ranges.append({"column": name, "empty": int(column.isna().sum())} | ends)
    return ranges


def _keys(data: Dataset, scheme: str) -> NDArray:
    """What no split of this scheme may part: for random ones, copies, or groups under `split: group`."""
    if scheme == "time":
        keys = data.time
    elif "group" in (scheme, data.spec.split):
        keys = data.groups
    else:
        keys = data.copies
    if keys is None:
        raise InputError(f"The {scheme} scheme needs a column: give --{scheme} COLUMN or dataset.{scheme}.")
    return keys


def _schemes(data: Dataset, settings: RunSettings) -> list[str]:
    if settings.compare.schemes is not None:
        return list(settings.compare.schemes)
    columns = {"time": data.time, "group": data.groups}
    return ["random", *(scheme for scheme, column in columns.items() if column is not None)]


def _fold_count(data: Dataset, plan: CasePlan, settings: RunSettings) -> int:
    """Unless it is set: enough, over all schemes, for the test against each baseline to reach a verdict."""
    from kanbench.study.statistics import folds_needed

    compare, schemes = settings.compare, set(_schemes(data, settings))
    if compare.folds is not None or len(plan.models) == 1:
        return compare.folds or USUAL_FOLDS
    needed = folds_needed(sum(model.stages for model in plan.models[1:]))
    needed -= compare.repeats * ("repeated" in schemes)
    schemes.discard("repeated")
    possible = min(most_folds(scheme, _keys(data, scheme)) for scheme in schemes)
    count = math.ceil(needed / len(schemes))
    return count if USUAL_FOLDS < count <= possible else USUAL_FOLDS


def _sample(data: Dataset) -> Sample:
    y, weights = data.y, data.weight
    if data.exposure is not None:
        y = y.div(data.exposure, axis=0)
        y.attrs = data.y.attrs
        weights = data.exposure if weights is None else weights * data.exposure
    return Sample(data.X, y, weights, _keys(data, data.spec.split), data.spec.split, _group_names(data))


def _group_names(data: Dataset) -> pd.Series | None:
    if data.groups is None or data.group_columns is None:
        return None
    firsts = data.group_columns.iloc[np.unique(data.groups, return_index=True)[1]]
    labels = (labels.to_numpy()[codes] for codes, labels in map(distinct_labels, (firsts[n] for n in firsts)))
    names = np.array([", ".join(parts) for parts in zip(*labels, strict=True)], dtype=object)
    return pd.Series(names[data.groups], name=", ".join(data.spec.group), dtype="category")


def _without_small_test(data: Dataset) -> Dataset:
    """Unless its test rows were asked for, a small table is fitted whole."""
    if data.spec.test_size is None and not data.spec.has_test_file and len(data.X) <= _SMALL_TABLE:
        return replace(data, train=np.arange(len(data.X)), test=np.arange(0))
    return data


def _scoring_folds(data: Dataset, settings: RunSettings) -> list[tuple[Rows, Rows]]:
    if len(data.test):
        return []
    if settings.tune.score_on == "test":
        raise InputError(
            "tune.score_on=test needs test rows, and all rows are fitted. Set dataset.test_size."
        )
    return scoring_folds(data.spec.split, _keys(data, data.spec.split), settings.cv_folds, settings.seed)


def _check_split(case: Case, train: Sample, test: Sample) -> None:
    """The training rows must bear each cut that the trials, the intervals and the fit make in them."""
    protocol, fitted = case.protocol, []
    for fraction, is_tuned in {(model.calibration_fraction, model.trials > 0) for model in case.models}:
        fitted.append(protocol.for_calibration(train, fraction)[0])
        if is_tuned:
            fitted.append(protocol.hold_out(fitted[-1])[0])
    for rows in fitted:
        parts = (*protocol.hold_out(rows), test)
        if any(part.weights is not None and not part.weights.any() for part in parts):
            raise InputError("Too few rows have weight to leave some for fitting, validation and testing.")
        if case.data.classes and not (rows.y.nunique() == 2).all():
            raise InputError(
                f"A class of {rows.y.columns[0]!r} is so rare that a split leaves none of it to fit."
            )
        if protocol.loss in DEVIANCES and not (positive := rows.y.any()).all():
            raise InputError(
                f"Column {positive.idxmin()!r} has so few positive values that a split leaves none to fit."
            )


def _protocol(data: Dataset, settings: RunSettings) -> Protocol:
    spec = data.spec
    fenced = {"none": (), "targets": spec.targets, "all": spec.inputs + spec.targets}[spec.outliers]
    return Protocol(
        settings.seed,
        settings.tune.validation_fraction,
        spec.loss,
        spec.tweedie_power,
        spec.exposure,
        fenced,
        spec.outlier_factor,
        spec.drop_test_outliers,
        spec.quantile,
    )


def _scored_case(data: Dataset, plan: CasePlan, settings: RunSettings) -> Case:
    if len(plan.models) > 1 or settings.compares:
        raise InputError("A saved model is scored on all rows, which leaves none to fit another model on.")
    check_targets(data.y, data.spec.loss)
    data, X = as_test_rows(data, plan.models[0].build({}).read())
    return Case(data, replace(_sample(data), X=X), plan.models, _protocol(data, settings), {}, (), [])


def _check_formula(model: ModelPlan, preparation: Preparation, data: Dataset) -> None:
    if (formula := model.params.get("formula")) is not None:
        with warnings.catch_warnings(action="ignore"):  # the fit records them
            read_formula(formula, model.params.get("constants"), preparation, list(data.y.columns))


def load_case(plan: CasePlan, settings: RunSettings) -> Case:
    """Read the data, and refuse now whatever would make every fit fail."""
    data = _without_small_test(load_dataset(plan.spec, settings.seed))
    if any(model.estimator is SavedRegressor for model in plan.models):
        return _scored_case(data, plan, settings)
    purpose, fewest = ("a comparison", _FEWEST_TO_COMPARE) if settings.compares else ("a fit", _FEWEST_ROWS)
    if len(data.X) < fewest:
        raise InputError(f"The table has {len(data.X)} usable rows; {purpose} needs {fewest}.")
    check_targets(data.y, data.spec.loss)  # on all rows: a test row that it refuses could not be scored
    preparation = Preparation.fit(data.X_train)
    monotone_directions(data.monotone or None, preparation)
    if any(model.is_dimensionless for model in plan.models):
        from kanbench.dimensions.columns import read_quantities

        read_quantities(preparation.inputs, [Variable(name, "", data.classes) for name in data.y], data.units)
    for model in plan.models:
        _check_formula(model, preparation, data)
    if data.ranges:
        read_ranges(data.ranges, preparation, preparation.transform(data.X_train).X)
    compare, splits, share = settings.compare, {}, data.spec.test_size or USUAL_TEST_SIZE
    for scheme in _schemes(data, settings):
        count = compare.repeats if scheme == "repeated" else _fold_count(data, plan, settings)
        splits[scheme] = list(folds(scheme, _keys(data, scheme), count, settings.seed, share))
    counts = sorted({count for count in compare.features if count < len(preparation.inputs)})
    scoring = _scoring_folds(data, settings)
    case = Case(data, _sample(data), plan.models, _protocol(data, settings), splits, tuple(counts), scoring)
    for part in range(len(scoring)):
        _check_split(case, *case.split("holdout", 0, part))
    for scheme, count in {"holdout": 1, **{scheme: len(parts) for scheme, parts in splits.items()}}.items():
        for fold in range(count):
            _check_split(case, *case.split(scheme, fold))
    return case
