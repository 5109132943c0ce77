"""Spreadsheets: choosing the sheet, and its cells as a CSV saved from it would have them."""

from collections.abc import Iterator, Sequence
from decimal import Decimal
from itertools import islice
from pathlib import Path
from typing import Any

import pandas as pd
import pyarrow as pa
from python_calamine import CalamineError, CalamineWorkbook, SheetTypeEnum, SheetVisibleEnum

from kanbench.errors import InputError
from kanbench.tables.cells import label
from kanbench.tables.columns import find_column, matching_columns, quoted
from kanbench.tables.limits import check_size
from kanbench.tables.reading.grid import Layout, Row, cell_frame, is_number, within
from kanbench.tables.reading.layout import HEAD_ROWS
from kanbench.tables.reading.numerals import decimal_mark, says_percent
from kanbench.tables.reading.options import ReadOptions
from kanbench.tables.reading.xlsx import check_calculated, percent_columns

_SAMPLE_CELLS = 20_000


class SheetGrid:
    separator = ""

    def __init__(self, path: Path, options: ReadOptions, wanted: Sequence[str]) -> None:
        try:
            with path.open("rb") as stream:
                book = CalamineWorkbook.from_filelike(stream)
            has_merges = path.suffix.lower() != ".ods"  # the reader does not give them for this format
            names = _candidates(book, options.sheet)
            sheets = {name: book.get_sheet_by_name(name, load_merged_cells=has_merges) for name in names}
        except CalamineError as error:
            raise InputError(f"It is damaged, protected by a password or no workbook: {error}.") from None
        heads = {name: _head(sheet) for name, sheet in sheets.items()}
        self.path, self.name = path, _choose_sheet(heads, wanted)
        self.notes = [f"The table is on sheet {self.name!r}."] if sum(map(bool, heads.values())) > 1 else []
        self.values = sheets[self.name].to_python(skip_empty_area=False)
        self.merges = sheets[self.name].merged_cell_ranges if has_merges else []
        check_calculated(path, self.name, self.values)
        texts = (cell for row in self.values for cell in row if cell and isinstance(cell, str))
        self.decimal = options.decimal or decimal_mark(islice(texts, _SAMPLE_CELLS))

    def rows(self) -> Iterator[Row]:
        return ([self._text(cell).strip() for cell in row] for row in self.values)

    def cells(self, layout: Layout, spans: list[range]) -> pd.DataFrame:
        above = layout.first_row - 1
        # A cell merged down several rows stores its value once, and means it for all of them.
        for (top, left), (bottom, _) in self.merges:
            for row in self.values[top + 1 : bottom + 1] if top >= above else ():
                row[left : left + 1] = self.values[top][left : left + 1]
        in_percent = self._percent_columns(layout)
        columns = {
            str(j): pa.array([self._text(cell, j in in_percent) for cell in column], pa.string())
            for j, column in enumerate(zip(*self.values[above:], strict=True))
        }
        return within(cell_frame(pa.table(columns), layout), spans)

    def _percent_columns(self, layout: Layout) -> set[int]:
        """A cell that shows 85% stores 0.85. That matters only under a name or unit that says percent."""
        named = [j for j in layout.numeric if says_percent(f"{layout.names.get(j)} {layout.units.get(j)}")]
        found = percent_columns(self.path, self.name, layout.first_row) if named else set()
        if found is None:
            names = quoted([layout.names.get(j, "") for j in named])
            self.notes.append(f"If {names} is shown as 85%, it was read as 0.85. Save it as xlsx for 85.")
        return set(named) & (found or set())

    def _text(self, cell: Any, in_percent: bool = False) -> str:
        if type(cell) not in (float, int):
            return str(cell)
        text = f"{Decimal(repr(cell)).scaleb(2):f}%" if in_percent else repr(cell).removesuffix(".0")
        return text.replace(".", ",") if self.decimal == "comma" else text


def _candidates(book: CalamineWorkbook, sheet: str | None) -> list[str]:
    names = book.sheet_names
    if sheet is None:
        shown = (SheetTypeEnum.WorkSheet, SheetVisibleEnum.Visible)
        return [about.name for about in book.sheets_metadata if (about.typ, about.visible) == shown] or names
    if matching_columns(sheet, names):
        return [find_column(sheet, names)]
    if sheet.isdecimal() and 1 <= int(sheet) <= len(names):
        return [names[int(sheet) - 1]]
    raise InputError(f"It has no sheet {sheet!r}. Its sheets are {quoted(names)}.")


def _head(sheet: Any) -> list[Row]:
    if sheet.end is None:
        return []
    check_size(sheet.end[0] + 1, sheet.end[1] + 1, f"Sheet {sheet.name!r}")
    return [[label(cell) for cell in row] for row in sheet.to_python(skip_empty_area=False, nrows=HEAD_ROWS)]


def _choose_sheet(heads: dict[str, list[Row]], wanted: Sequence[str]) -> str:
    """The one sheet that has the wanted columns or, failing that, the one that has a table of numbers."""

    def merit(head: list[Row]) -> tuple[int, bool, bool]:
        named = max(
            (sum(bool(matching_columns(name, row)) for name in wanted) for row in head[:30]), default=0
        )
        has_table = any(sum(map(bool, row)) > 1 and any(map(is_number, row)) for row in head[1:])
        return named * has_table, has_table, bool(head)

    if len(heads) == 1:
        return next(iter(heads))
    merits = {name: merit(head) for name, head in heads.items()}
    best = [name for name in heads if merits[name] == max(merits.values())]
    if len(best) > 1 and heads[best[0]]:
        raise InputError(
            f"Sheets {quoted(best)} could each be the table. Choose with dataset.read.sheet=NAME."
        )
    return best[0]
