"""What the cells of one column hold: numbers, labels or nothing.

Text is examined once for each distinct value, so the cost on a long column is that of one `factorize`.
"""

import unicodedata
from collections.abc import Sequence

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from kanbench.errors import InputError
from kanbench.network.graph import Floats

BLANKS = frozenset({"", "n/a", "#n/a", "nan", "null", "<na>", "?", "\\n"})
# These can be real labels (North America, no treatment, a polarity), so they are gaps only among numbers.
GAPS_AMONG_NUMBERS = BLANKS | {
    *("na", "n.a.", "none", "missing", "-", "--", "–", "—", "."),
    *("#div/0!", "#value!", "#num!", "#ref!", "#name?", "#null!"),
}
FEW_LABELS = 12  # distinct values that are plausible as labels whatever they look like
TRUTH = {"true": True, "yes": True, "false": False, "no": False}


def holds_numbers(column: pd.Series) -> bool:
    """Whether the dtype itself is that of real numbers."""
    return column.dtype.kind in "iuf"


def label(value: object) -> str:
    """A cell as text. The number 3.0 and the text `3` are one label."""
    if isinstance(value, float | np.floating) and float(value).is_integer() and abs(float(value)) < 1e15:
        return str(int(value))
    return " ".join(unicodedata.normalize("NFC", str(value)).split())


def level_key(text: str) -> str:
    """`Steel` and `steel` are one level. In short codes case has meaning: `mW` is not `MW`."""
    folded = text.casefold()
    return folded if len(text) > 2 or folded in TRUTH else text


def distinct_labels(column: pd.Series) -> tuple[NDArray[np.intp], pd.Series]:
    """Each row's position in the distinct labels (-1 for an empty cell), and those labels."""
    try:
        codes, values = pd.factorize(column)
    except TypeError:
        raise InputError(f"Column {column.name!r} holds lists or objects, not single values.") from None
    merged, labels = pd.factorize(
        np.array([None if (text := label(v)).casefold() in BLANKS else text for v in values], dtype=object)
    )
    return np.append(merged, -1)[codes], pd.Series(labels, dtype=object)


def parse_numbers(labels: pd.Series) -> tuple[Floats, NDArray[np.bool_]]:
    """The labels' values, and which labels are neither a number nor a mark for a gap."""
    readable = pd.to_numeric(labels, errors="coerce").notna().to_numpy()
    values = np.full(len(labels), np.nan)
    values[readable] = labels[readable].astype(np.float64)  # `to_numeric` can be wrong in the last digit
    return values, ~readable & ~labels.str.casefold().isin(GAPS_AMONG_NUMBERS).to_numpy()


def to_numbers(column: pd.Series) -> Floats:
    """The column as float64 with NaN for its gaps. A word or an infinity is refused."""
    if column.dtype.kind in "iufb":
        values = column.to_numpy(dtype=np.float64, na_value=np.nan)
    else:
        codes, labels = distinct_labels(column)
        numbers, stray = parse_numbers(labels)
        if stray.any():
            raise stray_word_error(column, np.append(stray, False)[codes])
        values = np.append(numbers, np.nan)[codes]
    if (infinite := np.isinf(values)).any():
        raise InputError(f"{locate(column, int(infinite.argmax()))} is infinite; correct or empty the cell.")
    return values


def without_marks(table: pd.DataFrame, marks: Sequence[str]) -> pd.DataFrame:
    """The table with gaps in place of these words and numbers."""
    if not marks:
        return table
    numbers, _ = parse_numbers(pd.Series(list(marks), dtype=object))
    return table.mask(table.isin([*marks, *numbers[~np.isnan(numbers)]]))


def stray_word_error(column: pd.Series, stray: NDArray[np.bool_], advice: str = "") -> InputError:
    first, count = int(stray.argmax()), int(stray.sum())
    others = f" ({count - 1:,} more cells are not numbers either)" if count > 1 else ""
    return InputError(
        f"{locate(column, first)} holds {label(column.iloc[first])[:60]!r} where a number is expected"
        f"{others}. Correct the cell, or list the word under dataset.read.missing if it marks a gap.{advice}"
    )


def locate(column: pd.Series, position: int) -> str:
    """A cell's place. A table read from a file is indexed by the file's own row numbers."""
    return f"Column {column.name!r}, row {column.index[position]}"
