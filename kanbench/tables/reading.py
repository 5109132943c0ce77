"""Reading a table from a file, as people really save them."""

import lzma
import os
import re
import zipfile
import zlib
from collections import Counter
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa

from kanbench.errors import InputError
from kanbench.tables.cells import label
from kanbench.tables.columns import matching_columns, quoted
from kanbench.tables.conversion import Converter
from kanbench.tables.delimited import read_delimited
from kanbench.tables.layout import RULE, Layout, is_number
from kanbench.tables.limits import MAX_BYTES, check_size
from kanbench.tables.numerals import decimal_mark
from kanbench.tables.options import ReadOptions

__all__ = ["ReadOptions", "read_table"]

_WORKBOOKS = {".xlsx", ".xlsm", ".xlsb", ".xls", ".ods"}
_PARQUET = {".parquet", ".pq"}
_DAMAGE = (OSError, EOFError, zipfile.BadZipFile, zlib.error, lzma.LZMAError, pa.ArrowException)
_SUMMARY = re.compile(r"(?:grand |sub-?)?(?:totals?|sum|summe|gesamt|mean|average|avg)\.?:?", re.IGNORECASE)
_SAMPLE_CELLS = 20_000
_FOOTER_ROWS = 10


def read_table(
    path: str | os.PathLike[str],
    options: ReadOptions | None = None,
    wanted: Sequence[str] = (),
    as_text: Sequence[str] = (),
) -> pd.DataFrame:
    """Read CSV, TSV or whitespace-separated text (also compressed), a workbook or Parquet.

    The index holds the file's row numbers, `attrs["units"]` any units that it states, and `attrs["notes"]`
    what was skipped. `wanted` names columns that identify the sheet; those in `as_text` stay text.
    """
    path, options = Path(path).expanduser(), options or ReadOptions()
    try:
        if not path.exists() or path.is_dir():
            raise InputError("It is a folder, not a file." if path.is_dir() else "There is no such file.")
        if path.stat().st_size > MAX_BYTES:
            raise InputError(f"It is larger than {MAX_BYTES / 1e9:g} GB, which is the limit.")
        table = _read(path, options, wanted, as_text)
        if table.empty:
            raise InputError("It has no rows of data below its names.")
    except InputError as error:
        raise InputError(f"{path}: {error}") from None
    except _DAMAGE as error:
        raise InputError(f"{path}: It cannot be read: {error}.") from None
    return table


def _read(path: Path, options: ReadOptions, wanted: Sequence[str], as_text: Sequence[str]) -> pd.DataFrame:
    if path.suffix.lower() in _PARQUET:
        return _read_parquet(path, options.missing)
    if path.suffix.lower() in _WORKBOOKS:
        from kanbench.tables.workbooks import read_workbook

        (layout, cells), separator = read_workbook(path, options, wanted), ""
    else:
        layout, cells, separator = read_delimited(path, options)
    cells, notes = _data_rows(cells, layout)
    names = _names(layout, cells)
    decimal = options.decimal or decimal_mark(_sample(cells))
    converter = Converter(decimal, separator == ";", options.missing)
    textual = {match for name in as_text for match in matching_columns(name, names.values())}
    stated, columns, units = dict(enumerate(layout.units)), {}, {}
    for j, name in names.items():
        column, unit = cells[j].rename(name), stated.get(j, "")
        if name in textual:
            columns[name] = converter.as_text(column)
        else:
            columns[name], unit = converter.convert(column, unit)
        if unit not in ("", "-"):
            units[name] = unit
    table = pd.DataFrame(columns)
    table.attrs = {"units": units, "notes": layout.notes + notes}
    return table


def _read_parquet(path: Path, missing: tuple[str, ...]) -> pd.DataFrame:
    import pyarrow.parquet

    with pyarrow.parquet.ParquetFile(path) as source:
        check_size(source.metadata.num_rows, source.metadata.num_columns, "It")
        table = source.read().to_pandas()
    table = table.reset_index(drop=not any(table.index.names)).rename(columns=label)
    if missing:
        table = table.mask(table.isin([*missing, *pd.to_numeric(list(missing), errors="coerce")]))
    table.attrs = {"units": {}, "notes": []}
    return table.set_axis(range(1, len(table) + 1))


def _names(layout: Layout, cells: pd.DataFrame) -> dict[int, str]:
    """Each column's name by its position. A column with neither a name nor a value is no column."""
    stated, names = dict(enumerate(layout.names)), {}
    for j in cells.columns:
        if name := label(stated.get(j, "")):
            names[j] = name
        elif _filled(cells[j]).any():
            names[j] = f"Unnamed {j + 1}" if layout.names else f"x{len(names) + 1}"
    if repeated := [name for name, count in Counter(names.values()).items() if count > 1]:
        raise InputError(
            f"More than one column is named {quoted(repeated)}. Rename them, or set "
            "dataset.read.header_row if the names are in another row."
        )
    return names


def _text(column: pd.Series) -> pd.Series:
    return (column if isinstance(column.dtype, pd.ArrowDtype) else column.astype(str)).str.strip()


def _filled(column: pd.Series) -> np.ndarray:
    return (_text(column) != "").to_numpy(dtype=bool)


def _data_rows(cells: pd.DataFrame, layout: Layout) -> tuple[pd.DataFrame, list[str]]:
    """Without empty rows, drawn lines, comments, repeated names, and the totals and notes at the foot."""
    counts = sum((_filled(column).astype(np.int32) for _, column in cells.items()), np.zeros(len(cells)))
    if not counts.any():
        return cells.iloc[:0], []
    first = next(j for j, column in cells.items() if _filled(column).any())
    lead = _text(cells[first])
    suspect = lead.str.match(r"#|[-=_+*]{3}") | (lead == (layout.names[first] if layout.names else "#"))
    skipped = [
        row
        for row in np.flatnonzero(suspect.to_numpy(dtype=bool) & ((counts == 1) | ~_is_tag(lead)))
        if _is_interruption([label(cell) for cell in cells.iloc[row]], layout.names)
    ]
    keep = counts > 0
    keep[skipped] = False
    for row in np.flatnonzero(keep)[: -_FOOTER_ROWS - 1 : -1]:
        if not _is_footer(cells, row, first):
            break
        keep[row] = False
        skipped.append(row)
    numbers = [str(cells.index[row]) for row in sorted(skipped)]
    listed = ", ".join(numbers[:10]) + (" and more" if len(numbers) > 10 else "")
    notes = [f"Skipped as totals, comments or repeated names: row {listed}."] if skipped else []
    return (cells if keep.all() else cells[keep]), notes


def _is_tag(lead: pd.Series) -> np.ndarray:
    """`#17` and `#a0ff00` begin rows of data, which may be too many to look at one by one."""
    return lead.str.match(r"#\w").to_numpy(dtype=bool)


def _is_interruption(row: list[str], names: list[str]) -> bool:
    filled = [cell for cell in row if cell]
    is_comment = len(filled) == 1 and len(row) > 1 and filled[0].startswith("#")
    return is_comment or all(map(RULE.fullmatch, filled)) or filled == [label(n) for n in names if n]


def _is_footer(cells: pd.DataFrame, row: int, first: int) -> bool:
    filled = {j: label(cell) for j, cell in cells.iloc[row].items() if label(cell)}
    j, text = next(iter(filled.items()))
    if is_number(text) or row == 0:
        return False
    if _SUMMARY.fullmatch(text):
        return bool((_text(cells[j]) == text).sum() == 1)
    above = [label(cell) for cell in cells.iloc[row - 1]]
    is_remark = " " in text and (not any(above) or is_number(above[first]) or ":" in text)
    return list(filled) == [first] and cells.shape[1] > 1 and is_remark


def _sample(cells: pd.DataFrame) -> list[str]:
    rows = cells.iloc[:: max(1, cells.size // _SAMPLE_CELLS)]
    return [cell for _, column in rows.items() for cell in column.tolist() if isinstance(cell, str)]
