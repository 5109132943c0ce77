"""Spreadsheets: choosing the sheet and taking its cells."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import pandas as pd
from python_calamine import CalamineError, CalamineWorkbook, SheetTypeEnum, SheetVisibleEnum

from kanbench.errors import InputError
from kanbench.tables.cells import label
from kanbench.tables.columns import find_column, matching_columns, quoted
from kanbench.tables.limits import check_size
from kanbench.tables.reading.layout import HEAD_ROWS, Layout, find_layout, is_number
from kanbench.tables.reading.options import ReadOptions


def read_workbook(path: Path, options: ReadOptions, wanted: Sequence[str]) -> tuple[Layout, pd.DataFrame]:
    """The layout and the cells below it, indexed by row number. Numbers stay numbers; the rest is text."""
    try:
        with path.open("rb") as stream:
            book = CalamineWorkbook.from_filelike(stream)
        has_merges = path.suffix.lower() != ".ods"  # the reader does not give them for this format
        names = _candidates(book, options.sheet)
        sheets = {name: book.get_sheet_by_name(name, load_merged_cells=has_merges) for name in names}
    except CalamineError as error:
        raise InputError(f"It is damaged, protected by a password or no workbook: {error}.") from None
    heads = {name: _head(sheet) for name, sheet in sheets.items()}
    name = _choose_sheet(heads, wanted)
    layout = find_layout(heads[name], options.header_row)
    if len(sheets) > 1 and sum(map(bool, heads.values())) > 1:
        layout.notes.append(f"The table is on sheet {name!r}.")
    rows = sheets[name].to_python(skip_empty_area=False)
    # A cell merged down several rows stores its value once, and means it for all of them.
    for (top, left), (bottom, _) in sheets[name].merged_cell_ranges if has_merges else ():
        for row in rows[top + 1 : bottom + 1] if top >= layout.start else ():
            row[left : left + 1] = rows[top][left : left + 1]
    rows = rows[layout.start :]
    cells = [[cell if type(cell) in (float, int) else str(cell) for cell in row] for row in rows]
    index = range(layout.start + 1, layout.start + 1 + len(rows))
    return layout, pd.DataFrame(cells, index=index, columns=range(len(heads[name][0])), dtype=object)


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


def _head(sheet: Any) -> list[list[str]]:
    if sheet.end is None:
        return []
    check_size(sheet.end[0] + 1, sheet.end[1] + 1, f"Sheet {sheet.name!r}")
    return [[label(cell) for cell in row] for row in sheet.to_python(skip_empty_area=False, nrows=HEAD_ROWS)]


def _choose_sheet(heads: dict[str, list[list[str]]], wanted: Sequence[str]) -> str:
    """The one sheet that has the wanted columns or, failing that, the one that has a table of numbers."""

    def merit(head: list[list[str]]) -> tuple[int, bool, bool]:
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
