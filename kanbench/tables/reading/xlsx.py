"""What an xlsx file says beyond its values, and the fast reader does not give: formulas and formats."""

import re
import warnings
import zipfile
from collections.abc import Iterator
from contextlib import closing
from pathlib import Path
from typing import Any

from kanbench.errors import InputError
from kanbench.tables.reading.layout import HEAD_ROWS

_WITHOUT_RESULT = re.compile(rb'<c (?![^>]*t="str")[^>]*><f[^>]*>[^<]*</f>(?:<v ?/>|<v></v>)?</c>')
_PERCENT = re.compile(r'(?:"[^"]*"|\\.|[^"\\%])*%')  # a sign in quotation marks is only a decoration


def check_calculated(path: Path, sheet: str, values: list[list[Any]]) -> None:
    """A program that writes a formula stores no result, or stores 0 and asks for a calculation on opening."""
    if not _is_xlsx(path):
        return
    with zipfile.ZipFile(path) as archive:
        parts = [archive.read(name) for name in archive.namelist() if name.startswith("xl/worksheets/")]
        is_stale = b'fullCalcOnLoad="1"' in archive.read("xl/workbook.xml")
    if not any(b"</f>" in part and (is_stale or _WITHOUT_RESULT.search(part)) for part in parts):
        return
    stored = {
        (i, j): value for i, row in enumerate(values, 1) for j, value in enumerate(row, 1) if value != ""
    }
    formulas = [cell for cell in _cells(path, sheet) if cell.data_type == "f"]
    unknown = [cell for cell in formulas if (cell.row, cell.column) not in stored]
    if is_stale and not any(stored.get((cell.row, cell.column)) for cell in formulas):
        unknown = formulas
    if unknown:
        raise InputError(
            f"The formulas of sheet {sheet!r} were never calculated ({len(unknown):,} cells, from "
            f"{unknown[0].coordinate}). Open the workbook in a spreadsheet program, recalculate and save."
        )


def percent_columns(path: Path, sheet: str, first_row: int) -> set[int] | None:
    """The positions of the columns that show percentages, or None for another format than xlsx."""
    if not _is_xlsx(path):
        return None
    cells = _cells(path, sheet, min_row=first_row, max_row=first_row + HEAD_ROWS)
    return {
        cell.column - 1 for cell in cells if cell.value is not None and _PERCENT.match(cell.number_format)
    }


def _is_xlsx(path: Path) -> bool:
    if not zipfile.is_zipfile(path):
        return False
    with zipfile.ZipFile(path) as archive:
        return "xl/workbook.xml" in archive.namelist()


def _cells(path: Path, sheet: str, **rows: int) -> Iterator[Any]:
    import openpyxl

    with (
        warnings.catch_warnings(action="ignore"),  # of each feature that it could not write back
        path.open("rb") as stream,
        closing(openpyxl.load_workbook(stream, read_only=True)) as book,
    ):
        book[sheet].reset_dimensions()  # some programs state them wrongly
        yield from (cell for row in book[sheet].iter_rows(**rows) for cell in row)
