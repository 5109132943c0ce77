"""An estimator's answer to numbers such as -999: `missing_values` are gaps, and `real_values` are not."""

from typing import Any

import numpy as np
import pandas as pd

from kanbench.errors import InputError
from kanbench.models.equation.targets import read_targets, read_weights
from kanbench.tables.cells import label, to_numbers, without_marks
from kanbench.tables.preparation.kinds import Kind, classify
from kanbench.tables.preparation.marks import SETTLED, described, listed, suspected_marks
from kanbench.tables.preparation.matrix import as_frame


def with_gaps(table: Any, missing_values: Any) -> Any:
    """The DataFrame or array, with NaN in place of those numbers."""
    if not (marks := _numbers(missing_values, "missing_values")):
        return table
    if isinstance(table, pd.DataFrame):
        return without_marks(table, [label(mark) for mark in marks])
    return np.where(np.isin(table, marks), np.nan, table)


def weights_without_marks(y: Any, sample_weight: Any, rows: int, missing_values: Any) -> Any:
    """A row whose target is a gap gets no weight."""
    if not (marks := _numbers(missing_values, "missing_values")):
        return sample_weight
    given = read_weights(sample_weight, rows)
    weights = np.ones(rows) if given is None else given
    kept = weights > 0
    weights[kept] *= ~np.isin(read_targets(y, rows, kept=kept).Y, marks).any(axis=1)
    return weights


def check_marks(table: Any, y: Any, sample_weight: Any, missing_values: Any, real_values: Any) -> None:
    """Stop at a repeated number that looks like a mark for no reading, in the rows that have weight."""
    weights = read_weights(sample_weight, len(table))
    kept = np.ones(len(table), dtype=bool) if weights is None else weights > 0
    Y, outputs, _ = read_targets(y, len(table), kept=kept)
    real, marks = _numbers(real_values, "real_values"), []
    if not getattr(table, "attrs", {}).get(SETTLED):
        columns = as_frame(table if kept.all() else table[kept]).items()
        inputs = {name: to_numbers(column) for name, column in columns if classify(column) is Kind.NUMBER}
        marks += suspected_marks(inputs, real)
    if not getattr(y, "attrs", {}).get(SETTLED):
        marks += suspected_marks({output.name: Y[:, j] for j, output in enumerate(outputs)}, real)
    if marks:
        gaps = listed(marks, _numbers(missing_values, "missing_values"))
        raise InputError(
            f"{described(marks)}\nIf it is a gap, use KANRegressor(missing_values={gaps}). "
            f"If it is a real value, use KANRegressor(real_values={listed(marks, real)})."
        )


def _numbers(values: Any, name: str) -> list[float]:
    try:
        return [] if values is None else np.asarray(values, dtype=np.float64).ravel().tolist()
    except (TypeError, ValueError):
        raise InputError(f"{name} must be a list of numbers, not {values!r}.") from None
