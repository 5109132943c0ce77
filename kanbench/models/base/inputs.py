"""What every estimator does with the X, y and weights that it is handed."""

from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass
from numbers import Integral
from typing import Any

import numpy as np
import pandas as pd
from scipy.sparse import issparse
from sklearn.base import BaseEstimator, RegressorMixin
from sklearn.utils import Tags, check_random_state
from sklearn.utils.validation import check_array, check_is_fitted

from kanbench.equations.equation import Variable
from kanbench.equations.validity import Interval
from kanbench.errors import InputError
from kanbench.models.equation.domain import Domain
from kanbench.models.equation.targets import read_targets, read_weights
from kanbench.network.graph import Floats, Mask, Network
from kanbench.network.ladder import Ladder
from kanbench.tables.preparation.matrix import Preparation, Prepared


@dataclass(frozen=True)
class TrainingData:
    X: Floats  # categories as codes, gaps filled
    imputed: Mask  # the cells of X that were filled
    Y: Floats  # rows by outputs
    weights: Floats | None
    validation: Mask | None
    preparation: Preparation
    outputs: tuple[Variable, ...]

    @property
    def levels(self) -> tuple[int, ...]:
        return self.preparation.level_counts

    def domain(
        self, spline: Network, ladder: Ladder | None, ranges: Mapping[int, Interval] | None = None
    ) -> Domain:
        return Domain.learn(self.X, self.Y, self.imputed, spline, ladder, ranges)


class TableEstimator(BaseEstimator):
    """An estimator that takes DataFrames, with categories and gaps, as well as arrays."""

    loss = "squared_error"

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        return tags

    def _prepare_training(
        self, X: Any, y: Any, sample_weight: Any = None, validation_mask: Any = None
    ) -> TrainingData:
        """Check the arguments of `fit` and learn the preparation. Rows without weight play no part."""
        table = as_table(X)
        weights = read_weights(sample_weight, len(table))
        kept = None if weights is None or weights.all() else weights > 0
        Y, outputs, self.flat_output_ = read_targets(y, len(table), self.loss, kept)
        validation = read_mask(validation_mask, len(table), kept)
        if weights is not None and kept is not None:
            table, weights = table[kept], weights[kept]
        self.preparation_ = Preparation.fit(table)
        self.n_features_in_ = table.shape[1]
        self.__dict__.pop("feature_names_in_", None)
        if isinstance(table, pd.DataFrame) and all(isinstance(name, str) for name in table.columns):
            self.feature_names_in_ = np.array(table.columns, dtype=object)
        prepared = self.preparation_.transform(table)
        return TrainingData(prepared.X, prepared.imputed, Y, weights, validation, self.preparation_, outputs)

    def _checked_table(self, X: Any) -> Any:
        check_is_fitted(self, "preparation_")
        table = as_table(X)
        if isinstance(table, np.ndarray) and table.shape[1] != self.n_features_in_:
            raise InputError(
                f"X has {table.shape[1]} features, but {type(self).__name__} is expecting "
                f"{self.n_features_in_} features as input."
            )
        return table

    def _prepare_rows(self, X: Any) -> Prepared:
        table = self._checked_table(X)
        return self.preparation_.transform(table)

    def _shaped(self, Y: Floats) -> Floats:
        return Y[:, 0] if self.flat_output_ else Y


class TableRegressor(RegressorMixin, TableEstimator):
    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.target_tags.multi_output = True
        return tags


def as_table(X: Any) -> Any:
    """A DataFrame as it is, and anything else as a two-dimensional array of numbers."""
    if isinstance(X, pd.DataFrame):
        return X
    if issparse(X):
        raise InputError("Sparse input is not supported; convert it with X.toarray().")
    try:
        return check_array(X, dtype=np.float64, ensure_all_finite="allow-nan", input_name="X")
    except ValueError as error:
        advice = ". For categories, pass a DataFrame." if "could not convert" in str(error) else ""
        raise InputError(f"{error}{advice}") from None


def seed_from(random_state: Any) -> int:
    """An integer is the seed itself. None and a `RandomState` draw one, as in scikit-learn."""
    if isinstance(random_state, Integral):
        return int(random_state) % 2**32
    try:
        return int(check_random_state(random_state).randint(np.iinfo(np.int32).max))
    except ValueError:
        raise InputError(
            f"random_state must be a whole number or a RandomState, not {random_state!r}."
        ) from None


def read_mask(validation_mask: Any, rows: int, kept: Mask | None = None) -> Mask | None:
    if validation_mask is None:
        return None
    mask = np.asarray(validation_mask)
    if mask.dtype != bool or mask.shape != (rows,):
        raise InputError(f"validation_mask must hold True or False for each of the {rows} rows.")
    mask = mask if kept is None else mask[kept]
    if mask.all() or not mask.any():
        raise InputError("validation_mask must mark some of the rows that have weight, and not all of them.")
    return mask


def monotone_directions(monotonic_cst: Any, preparation: Preparation) -> tuple[int, ...] | None:
    """1, 0 or -1 for each input, from {name or position: direction} or from a direction for each column."""
    if monotonic_cst is None:
        return None
    columns = preparation.columns
    if not isinstance(monotonic_cst, Mapping):
        if np.shape(monotonic_cst) != (len(columns),):
            raise InputError(
                f"monotonic_cst must be a dict, or hold a value for each of {len(columns)} columns."
            )
        monotonic_cst = dict(enumerate(monotonic_cst))
    constraints = []
    for key, direction in monotonic_cst.items():
        if not isinstance(key, str) and key not in range(len(columns)):
            raise InputError(f"monotonic_cst names column {key!r}, but positions end at {len(columns) - 1}.")
        name = key if isinstance(key, str) else columns[int(key)]
        if direction not in (-1, 0, 1):
            raise InputError(f"monotonic_cst for {name!r} is {direction!r}; it must be 1, -1 or 0.")
        if direction:
            constraints.append((preparation.position(name), int(direction)))
    for position, count in Counter(position for position, _ in set(constraints)).items():
        column = preparation.inputs[position]
        if column.levels:
            raise InputError(
                f"Column {column.name!r} is categorical, so it cannot be increasing or decreasing."
            )
        if count > 1:
            raise InputError(f"Column {column.name!r} cannot be both increasing and decreasing.")
    return tuple(dict(constraints).get(position, 0) for position in range(len(preparation.inputs)))
