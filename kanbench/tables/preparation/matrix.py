"""From a table as it comes to the matrix that models see, by rules learned from the training rows."""

import re
from collections import Counter
from collections.abc import Collection
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from kanbench.errors import InputError
from kanbench.network.graph import Floats, Mask
from kanbench.tables.cells import TRUTH, distinct_labels, level_key, to_numbers
from kanbench.tables.columns import find_column, matching_columns, quoted, suggestion
from kanbench.tables.limits import MAX_LEVELS, check_size
from kanbench.tables.preparation.kinds import Kind, classify

EMPTY_LEVEL = "(empty)"
_UNSEEN = -1.0
_TRUTH_VALUES = TRUTH | {"1": True, "0": False}


class InputColumn(NamedTuple):
    name: str
    unit: str = ""
    levels: tuple[str, ...] = ()  # empty for a numeric input
    fill: float = 0.0  # the training median, or the code of the most frequent level or of `EMPTY_LEVEL`


class Prepared(NamedTuple):
    """Rows by inputs. `X` may share memory with the table that it came from."""

    X: Floats
    imputed: Mask  # the cell was empty and took `fill`
    unseen: Mask  # the cell held a category that the training rows did not, and took `fill`


@dataclass(frozen=True)
class Preparation:
    inputs: tuple[InputColumn, ...]
    left_out: dict[str, str]  # column: reason
    columns: tuple[str, ...]  # all that `fit` saw, in order, which is how an array is matched

    @classmethod
    def fit(cls, table: Any) -> "Preparation":
        """Learn from a DataFrame or a 2-D array. `attrs` may hold `units`, and names to keep as `numeric`."""
        frame = as_frame(table)
        check_size(*frame.shape)
        if frame.empty:
            raise InputError(f"The table has {len(frame)} rows and {frame.shape[1]} input columns.")
        units, numeric = frame.attrs.get("units", {}), frame.attrs.get("numeric", ())
        inputs, left_out = [], {}
        for name, column in frame.items():
            kind = Kind.NUMBER if name in numeric else classify(column)
            if kind in (Kind.NUMBER, Kind.CATEGORY):
                learn = _learn_numbers if kind is Kind.NUMBER else _learn_levels
                inputs.append(InputColumn(name, units.get(name, ""), *learn(column)))
            else:
                left_out[name] = kind.value
        if not inputs:
            reasons = ", ".join(f"{name!r} ({reason})" for name, reason in left_out.items())
            raise InputError(f"No column can serve as an input. Left out: {reasons}.")
        return cls(tuple(inputs), left_out, tuple(frame.columns))

    @property
    def names(self) -> tuple[str, ...]:
        return tuple(column.name for column in self.inputs)

    @property
    def level_counts(self) -> tuple[int, ...]:
        return tuple(len(column.levels) for column in self.inputs)

    def position(self, name: str) -> int:
        name = find_column(name, self.columns, "the inputs")
        if name in self.left_out:
            raise InputError(f"Column {name!r} is not an input: it was left out ({self.left_out[name]}).")
        return self.names.index(name)

    def transform(self, table: Any, needed: Collection[int] | None = None) -> Prepared:
        """Match a DataFrame by name and an array by position. Inputs outside `needed` may be absent."""
        if _is_plain_matrix(table, self):
            X = np.asarray(table, dtype=np.float64)
            return Prepared(X, np.zeros(X.shape, dtype=bool), np.zeros(X.shape, dtype=bool))
        frame = self._with_own_names(table)
        shape = (len(frame), len(self.inputs))
        X = np.empty(shape, order="F")
        imputed, unseen = np.zeros(shape, dtype=bool, order="F"), np.zeros(shape, dtype=bool, order="F")
        for j, spec in enumerate(self.inputs):
            column = self._find(frame, spec.name, required=needed is None or j in needed)
            if column is None:
                X[:, j] = spec.fill
                continue
            unit = frame.attrs.get("units", {}).get(column.name, "")
            if unit and spec.unit and unit != spec.unit:
                raise InputError(f"Column {column.name!r} is in {unit}, but the model expects {spec.unit}.")
            X[:, j] = _encode(column, spec.levels) if spec.levels else to_numbers(column)
            imputed[:, j] = np.isnan(X[:, j])
            if spec.levels:
                unseen[:, j] = X[:, j] == _UNSEEN
            X[imputed[:, j] | unseen[:, j], j] = spec.fill
            if spec.levels and spec.levels[int(spec.fill)] == EMPTY_LEVEL:
                imputed[:, j] = False
        return Prepared(X, imputed, unseen)

    def _with_own_names(self, table: Any) -> pd.DataFrame:
        frame = as_frame(table)
        fitted_on_array = self.columns == _positional_names(len(self.columns))
        if _has_names(table) and not (fitted_on_array and frame.columns.intersection(self.columns).empty):
            return frame
        for names in (self.columns, self.names):
            if frame.shape[1] == len(names):
                return frame.set_axis(names, axis="columns")
        raise InputError(f"X has {frame.shape[1]} features, but the model is expecting {len(self.columns)}.")

    def _find(self, frame: pd.DataFrame, name: str, required: bool) -> pd.Series | None:
        if name in frame.columns:
            return frame[name]
        # `T` must not stand in for a missing `t` when the model knows both.
        others = [other for other in frame.columns if other not in self.columns]
        if matching_columns(name, others):
            return frame[find_column(name, others)]
        if required:
            hint = suggestion(name, list(frame.columns))
            raise InputError(f"The model needs a column {name!r}, which the table lacks. {hint}")
        return None


def _positional_names(count: int) -> tuple[str, ...]:
    return tuple(f"x{j}" for j in range(count))


def _has_names(table: Any) -> bool:
    return isinstance(table, pd.DataFrame) and list(table.columns) != list(range(table.shape[1]))


def _is_plain_matrix(table: Any, preparation: Preparation) -> bool:
    """Whether the table is already the prepared matrix, so that nothing has to be copied."""
    return (
        isinstance(table, np.ndarray)
        and table.dtype.kind in "iuf"
        and table.shape[1:] == (len(preparation.inputs),)
        and not any(preparation.level_counts)
        and bool(np.isfinite(table).all())
    )


def as_frame(table: Any) -> pd.DataFrame:
    if _has_names(table):
        names = [str(name) for name in table.columns]
        if repeated := [name for name, count in Counter(names).items() if count > 1]:
            raise InputError(f"More than one column is named {quoted(repeated)}; rename them.")
        return table if names == list(table.columns) else table.set_axis(names, axis="columns")
    if not isinstance(table, pd.DataFrame):
        array = table if isinstance(table, np.ndarray) else np.asarray(table, dtype=object)
        if array.ndim != 2:
            raise InputError(
                f"Expected a 2D table of rows and columns, not shape {array.shape}. "
                "Reshape your data with reshape(-1, 1) for one column or reshape(1, -1) for one row."
            )
        table = pd.DataFrame(array, copy=False).infer_objects()
    return table.set_axis(_positional_names(table.shape[1]), axis="columns")


def _learn_numbers(column: pd.Series) -> tuple[tuple[str, ...], float]:
    values = to_numbers(column)
    present = values[~np.isnan(values)]
    return (), float(np.median(present, overwrite_input=True)) if len(present) else 0.0


def _learn_levels(column: pd.Series) -> tuple[tuple[str, ...], float]:
    codes, labels = distinct_labels(column)
    counts = np.bincount(codes[codes >= 0], minlength=len(labels))
    spellings: dict[str, str] = {}  # each level is shown in its most frequent spelling
    totals: Counter[str] = Counter()
    for count, text in sorted(zip(counts, labels, strict=True), key=lambda pair: (-pair[0], pair[1])):
        totals[spellings.setdefault(level_key(text), text)] += count
    # In a column that marks some rows, as with an x, the empty cells mean "no" and are not gaps.
    empty = int((codes < 0).sum())
    marks = {text.casefold() for text in totals}
    marks_rows = bool(marks) and empty > (len(codes) / 2 if len(marks) > 1 else 0)
    if marks_rows:
        totals[EMPTY_LEVEL] += empty
    if not 0 < len(totals) <= MAX_LEVELS:
        raise InputError(
            f"Column {column.name!r} has {len(totals):,} categories; from 1 to {MAX_LEVELS:,} are possible. "
            "Group them, or leave the column out with --drop."
        )
    levels = tuple(sorted(totals, key=_natural_order))
    return levels, float(levels.index(EMPTY_LEVEL if marks_rows else max(levels, key=totals.__getitem__)))


def _natural_order(text: str) -> tuple[list[str | int], str]:
    """B2 comes before B10."""
    parts = re.split(r"([0-9]{1,18})", text.casefold())
    return [int(part) if position % 2 else part for position, part in enumerate(parts)], text


def level_codes(levels: tuple[str, ...]) -> dict[str, int]:
    """The codes by the `level_key` of each spelling."""
    own = {level_key(text): code for code, text in enumerate(levels)}
    # A file read alone may turn the label `01` into the number 1.
    known = {text.lstrip("0") or "0": code for code, text in enumerate(levels) if text.isdecimal()}
    by_truth = {TRUTH.get(key): code for key, code in own.items()}
    if None not in by_truth:  # TRUE, yes and 1 are the same answer
        known |= {text: by_truth[truth] for text, truth in _TRUTH_VALUES.items() if truth in by_truth}
    return known | own


def _encode(column: pd.Series, levels: tuple[str, ...]) -> Floats:
    """Level codes, with NaN for a gap and `_UNSEEN` for a new label."""
    known = level_codes(levels)
    codes, labels = distinct_labels(column)
    return np.array([*(known.get(level_key(text), _UNSEEN) for text in labels), np.nan])[codes]
