"""What only a table's owner can know about its columns: questions that stop the run, and remarks."""

import re
import shlex
import unicodedata

import numpy as np
import pandas as pd

from kanbench.errors import InputError
from kanbench.network.graph import Floats
from kanbench.tables.cells import distinct_labels, level_key
from kanbench.tables.columns import quoted
from kanbench.tables.datasets.spec import DatasetSpec
from kanbench.tables.limits import MAX_LEVELS
from kanbench.tables.preparation.kinds import Kind, may_identify
from kanbench.tables.preparation.marks import described, listed, suspected_marks

_PUNCTUATION = re.compile(r"[ _]|(?<=[^\W\d])-(?=\w)|\.$")


def check_marks(numbers: dict[str, Floats], spec: DatasetSpec) -> None:
    if marks := suspected_marks(numbers, spec.real_values):
        gaps, real = listed(marks, spec.read.missing), listed(marks, spec.real_values)
        raise InputError(
            f"{described(marks)}\nIf it is a gap, set 'dataset.read.missing={gaps}'. "
            f"If it is a real value, set 'dataset.real_values={real}'."
        )


def check_block_labels(column: pd.Series, kind: Kind, spec: DatasetSpec) -> None:
    """People write a label, or a setting, only on the first of the rows that it is meant for."""
    rows = np.flatnonzero(column.notna())
    is_settled = column.name in (*spec.categorical, *spec.numeric) or kind in (Kind.FREE_TEXT, Kind.DATE)
    if is_settled or not 0 < 2 * len(rows) <= len(column) or rows[0] != 0:
        return
    values, lengths = column.to_numpy()[rows], np.diff(rows, append=len(column))
    # A quantity that is seldom measured has no blocks of equal length, and a mark such as x repeats itself.
    if (values[1:] != values[:-1]).all() and (kind is not Kind.NUMBER or np.ptp(lengths) == 0):
        filled = shlex.quote(f"dataset.read.fill_down=[{','.join([*spec.read.fill_down, str(column.name)])}]")
        raise InputError(
            f"Column {column.name!r} has a value in row {column.index[0]}, and is empty in "
            f"{len(column) - len(rows):,} of {len(column):,} rows. If each value is meant for the rows "
            f"below it too, set {filled}. If not, list the column under "
            f"dataset.{'numeric' if kind is Kind.NUMBER else 'categorical'} or dataset.drop."
        )


def remarks(column: pd.Series, kind: Kind, spec: DatasetSpec) -> list[str]:
    if kind is Kind.NUMBER and column.name not in spec.numeric and may_identify(column):
        return [
            f"Column {column.name!r} does not count the rows, so it is an input. If it is an ID, drop it."
        ]
    return _near_twins(column) if kind is Kind.CATEGORY else []


def _near_twins(column: pd.Series) -> list[str]:
    """`SS 316` and `SS-316` are probably one category."""
    spellings: dict[str, dict[str, str]] = {}
    for text in distinct_labels(column)[1][:MAX_LEVELS]:
        plain = _PUNCTUATION.sub("", unicodedata.normalize("NFKC", text))
        spellings.setdefault(level_key(plain), {}).setdefault(level_key(text), text)
    twins = "; ".join([quoted(list(same.values())) for same in spellings.values() if len(same) > 1][:5])
    return [f"Kept apart in {column.name!r}, though spelled nearly alike: {twins}."] if twins else []
