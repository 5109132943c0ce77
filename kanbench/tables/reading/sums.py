"""Whether a row only restates the rows above it, where its label alone cannot tell."""

from collections.abc import Callable, Sequence

import numpy as np
import pandas as pd

from kanbench.network.graph import Floats
from kanbench.tables.cells import holds_numbers, label
from kanbench.tables.reading.numerals import read_numeral

Statistic = Callable[[Floats], float | np.floating]

TOTALS: tuple[Statistic, ...] = (np.sum, np.mean)
STATISTICS: tuple[Statistic, ...] = (
    *TOTALS,
    *(np.min, np.max, np.median, np.ptp, len, np.std, np.var),
    *(lambda values: np.std(values, ddof=1), lambda values: np.var(values, ddof=1)),
)
_FEWEST_ADDENDS = 5
_CLOSE = 1e-3  # a CSV has only the digits that were shown


def restates(row: pd.Series, above: pd.DataFrame, statistics: Sequence[Statistic]) -> bool:
    """Whether each number in the row is one of these statistics of its column. The cells are unconverted."""
    numbered = [name for name, cell in row.items() if read_numeral(label(cell))]
    return bool(numbered) and any(
        all(
            _is_among(_numbers([row[name]], mark), _numbers(above[name].tolist(), mark), statistics)
            for name in numbered
        )
        for mark in ("point", "comma")
    )


def _numbers(cells: list[object], mark: str) -> Floats:
    values = (getattr(read_numeral(label(cell)), mark, None) for cell in cells)
    return np.array([value for value in values if value is not None])


def _is_among(stated: Floats, values: Floats, statistics: Sequence[Statistic]) -> bool:
    if not len(stated) or not len(values):
        return False
    results = np.array([statistic(values) for statistic in (statistics if len(values) > 1 else TOTALS)])
    shown = [results, *(results.round(decimals) for decimals in range(6))]
    return bool(np.isclose(stated, shown, rtol=_CLOSE, atol=0).any())


def ends_in_sums(table: pd.DataFrame) -> bool:
    """Whether each number in the last row is the sum of its column, as AutoSum leaves it without a label."""
    summed = False
    for _, column in table.items():
        if len(column) and holds_numbers(column) and not np.isnan(last := column.iloc[-1]):
            above = np.nan_to_num(column.to_numpy()[:-1])
            if not np.isclose(last, above.sum(), rtol=_CLOSE, atol=0):
                return False
            # In the sweep 1, 2, 4, ... each value is nearly the sum of those before it.
            is_long = np.count_nonzero(above) >= _FEWEST_ADDENDS
            summed |= bool(last and is_long and not np.isclose(last, 2 * above[-1], rtol=_CLOSE, atol=0))
    return summed
