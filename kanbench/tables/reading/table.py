"""Reading a table from a file, as people really save them."""

import lzma
import os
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
from kanbench.tables.limits import MAX_BYTES, check_size
from kanbench.tables.reading.conversion import Converter
from kanbench.tables.reading.delimited import read_delimited
from kanbench.tables.reading.layout import Layout
from kanbench.tables.reading.numerals import decimal_mark
from kanbench.tables.reading.options import ReadOptions
from kanbench.tables.reading.rows import data_rows, filled_cells, skipped_note
from kanbench.tables.reading.sums import ends_in_sums

__all__ = ["ReadOptions", "read_table"]

_WORKBOOKS = {".xlsx", ".xlsm", ".xlsb", ".xls", ".ods"}
_PARQUET = {".parquet", ".pq"}
_DAMAGE = (OSError, EOFError, zipfile.BadZipFile, zlib.error, lzma.LZMAError, pa.ArrowException)
_SAMPLE_CELLS = 20_000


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
        from kanbench.tables.reading.workbooks import read_workbook

        (layout, cells), separator = read_workbook(path, options, wanted), ""
    else:
        layout, cells, separator = read_delimited(path, options)
    cells, skipped = data_rows(cells, layout.names)
    names, beside = _names(layout, cells, [*wanted, *as_text])
    if beside:
        cells = cells[np.logical_or.reduce([filled_cells(cells[j]) for j in names], initial=False)]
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
    if ends_in_sums(table):
        table, skipped = table.iloc[:-1], sorted([*skipped, table.index[-1]])
    notes = [f"Skipped as notes beside the table: column {', '.join(map(str, beside))}."] * bool(beside)
    table.attrs = {"units": units, "notes": layout.notes + skipped_note(skipped) + notes}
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


def _names(layout: Layout, cells: pd.DataFrame, asked_for: list[str]) -> tuple[dict[int, str], list[int]]:
    """Each column's name by its position, and the numbers of those with no name and only a few values."""
    stated, names, beside = dict(enumerate(layout.names)), {}, []
    for j in cells.columns:
        if name := label(stated.get(j, "")):
            names[j] = name
        elif values := filled_cells(cells[j]).sum():
            if not layout.names:
                names[j] = f"x{len(names) + 1}"
            elif 2 * values >= len(cells) or matching_columns(f"Unnamed {j + 1}", asked_for):
                names[j] = f"Unnamed {j + 1}"
            else:
                beside.append(j + 1)
    if repeated := [name for name, count in Counter(names.values()).items() if count > 1]:
        raise InputError(
            f"More than one column is named {quoted(repeated)}. Rename them, or set "
            "dataset.read.header_row if the names are in another row."
        )
    return names, beside


def _sample(cells: pd.DataFrame) -> list[str]:
    rows = cells.iloc[:: max(1, cells.size // _SAMPLE_CELLS)]
    return [cell for _, column in rows.items() for cell in column.tolist() if isinstance(cell, str)]
