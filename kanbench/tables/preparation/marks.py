"""Numbers that a logger writes when it has no reading, such as -999.

Fitted as measurements they bend the equation, and dropped unasked they might hide a real regime. Only the
table's owner knows which they are, so the fit stops and asks.
"""

import re
from collections.abc import Collection, Iterator, Mapping
from typing import NamedTuple

import numpy as np

from kanbench.network.graph import Floats
from kanbench.tables.cells import label

SETTLED = "marks_settled"  # in a DataFrame's `attrs`: the question was put when its dataset was loaded

_NINES = re.compile(r"9{2,}|9{3,}[0-8]|99925|7{3,}|8{3,}")  # the digits of 99.9, 9998, 999.25 and 7777
_INTEGER_LIMITS = {2**bits - less for bits in (15, 16, 31, 32) for less in (0, 1)}
_OVERFLOW = 1e30  # instruments write 9.9e37, and programs 1e30 or the largest float
_FEWEST_READINGS = 10  # distinct values, from which a column is a measurement and no set of levels
_LEVELS_APART = 3  # ranges of the other levels


class NoReadingMark(NamedTuple):
    column: str
    value: float
    rows: int
    lowest: float  # of the other values
    highest: float

    def __str__(self) -> str:
        return (
            f"Column {self.column!r} holds {label(self.value)} in {self.rows:,} rows, far from its other "
            f"values ({self.lowest:.4g} to {self.highest:.4g})."
        )


def suspected_marks(columns: Mapping[str, Floats], real: Collection[float] = ()) -> list[NoReadingMark]:
    """The repeated values that look like marks and lie far from all others."""
    found = (mark for name, values in columns.items() for mark in _marks(name, values))
    return [mark for mark in found if mark.value not in real]


def listed(marks: list[NoReadingMark], earlier: Collection[float | str]) -> str:
    """A setting's earlier values and these, for a command line or for Python."""
    return f"[{','.join(dict.fromkeys(map(label, [*earlier, *(mark.value for mark in marks)])))}]"


def described(marks: list[NoReadingMark], most: int = 5) -> str:
    more = [f"There are {len(marks) - most} more such values."] if len(marks) > most else []
    return " ".join([*map(str, marks[:most]), *more, "That may be a mark for no reading."])


def _marks(name: str, values: Floats) -> Iterator[NoReadingMark]:
    distinct, counts = np.unique(values[np.isfinite(values)], return_counts=True)
    for end, inwards in ((0, 1), (len(distinct) - 1, -1)):
        # Another mark may lie beyond this one, or at the other end.
        for position in range(len(distinct))[end::inwards][:2]:
            value, others = float(distinct[position]), distinct[position::inwards][1:]
            if len(others) > 1 and _is_conventional(others[-1]):
                others = others[:-1]
            if len(others) > 1 and _is_conventional(others[0]):
                others = others[1:]
            if counts[position] > 1 and len(others) and value * inwards < 0 and _is_mark(value, others):
                yield NoReadingMark(name, value, int(counts[position]), others.min(), others.max())


def _is_conventional(value: float) -> bool:
    size = abs(value)
    digits = f"{size:.7g}".partition("e")[0].replace(".", "")  # all that a float32 keeps
    return size >= 99 and (bool(_NINES.fullmatch(digits)) or size in _INTEGER_LIMITS or size >= _OVERFLOW)


def _is_mark(value: float, others: Floats) -> bool:
    """`others` are distinct, the nearest first. A round positive number is taken for a cap or a level."""
    gap, spread = abs(others[0] - value), np.ptp(others)
    if len(others) < _FEWEST_READINGS:
        return _is_conventional(value) and gap > max(_LEVELS_APART * spread, np.abs(others).max())
    if not (_is_conventional(value) or (value < 0 and value.is_integer())):
        return False
    # -200 among concentrations from 2 to 1,500 is near by their range, but they do not go below zero.
    is_beyond_zero = value <= -99 and others[0] > value / 10 and gap > np.ptp(others[: len(others) // 10 + 1])
    return bool(gap > spread or is_beyond_zero)
