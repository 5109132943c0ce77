"""A file as rows of text cells, before anything is known about the table in it."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Protocol

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from kanbench.tables.cells import GAPS_AMONG_NUMBERS
from kanbench.tables.reading.numerals import read_numeral

Row = list[str]

_RULE = re.compile(r"[-=_+*|:` ]{3,}")  # a line drawn with characters


@dataclass(frozen=True)
class Layout:
    """Where the table is in its grid. The dictionaries are by a column's position, from 0."""

    first_row: int  # of data, counted from 1
    columns: list[int]
    numeric: list[int]  # those columns that hold numbers
    cell_counts: range  # that a row of a text file may have
    names: dict[int, str] = field(default_factory=dict)  # empty for a file without names
    units: dict[int, str] = field(default_factory=dict)
    headings: list[Row] = field(default_factory=list)  # the filled cells of both rows, which may recur


class Grid(Protocol):
    separator: str  # empty for a workbook
    decimal: str | None  # the mark, where it is known before the table is found
    notes: list[str]

    def rows(self) -> Iterator[Row]:
        """All rows from the first, with their cells stripped."""

    def cells(self, layout: Layout, spans: list[range]) -> pd.DataFrame:
        """The table's stripped cells in those rows, by row number and column position."""


def cell_frame(table: pa.Table, layout: Layout) -> pd.DataFrame:
    """`table` has every column's text, from the layout's first row on."""
    cells = {j: pd.arrays.ArrowExtensionArray(pc.utf8_trim_whitespace(table[j])) for j in layout.columns}
    return pd.DataFrame(cells, index=range(layout.first_row, layout.first_row + len(table)))


def within(cells: pd.DataFrame, spans: list[range]) -> pd.DataFrame:
    return cells[np.any([(span.start <= cells.index) & (cells.index < span.stop) for span in spans], axis=0)]


def filled_rows(cells: pd.DataFrame, columns: list[int]) -> pd.DataFrame:
    """Those that have something in these columns."""
    return cells[np.any([(cells[j] != "").to_numpy(dtype=bool) for j in columns], axis=0)]


def is_number(cell: str) -> bool:
    return read_numeral(cell) is not None


def is_word(cell: str) -> bool:
    return cell.casefold() not in GAPS_AMONG_NUMBERS and not is_number(cell)


def is_blank(row: Row) -> bool:
    return all(not cell or _RULE.fullmatch(cell) for cell in row)


def is_comment(row: Row) -> bool:
    """`#17`, `# 17` and `#N/A` can begin rows of data."""
    if not (row and row[0].startswith("#") and is_word(row[0])):
        return False
    return bool(re.match(r"#+ \D", row[0])) or not any(map(is_number, row))


def extent(row: Row) -> int:
    """The number of cells up to the last that is filled."""
    return max((j + 1 for j, cell in enumerate(row) if cell), default=0)
