"""Reading a table from a file, as people really save them."""

import lzma
import os
import zipfile
import zlib
from collections.abc import Collection, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa

from kanbench.errors import InputError
from kanbench.tables.cells import label, without_marks
from kanbench.tables.columns import find_column
from kanbench.tables.limits import MAX_BYTES, check_size
from kanbench.tables.reading.conversion import Converter
from kanbench.tables.reading.delimited import TextGrid
from kanbench.tables.reading.doubts import Doubt, setting, spans
from kanbench.tables.reading.grid import Grid, filled_rows
from kanbench.tables.reading.layout import find_layout
from kanbench.tables.reading.naming import check_one_table, numbered_names, stated_names
from kanbench.tables.reading.options import ReadOptions
from kanbench.tables.reading.rows import text_rows
from kanbench.tables.reading.totals import judge_labelled, statistic_labels, unlabelled_statistic

_WORKBOOKS = {".xlsx", ".xlsm", ".xlsb", ".xls", ".ods"}
_PARQUET = {".parquet", ".pq"}
_DAMAGE = (OSError, EOFError, zipfile.BadZipFile, zlib.error, lzma.LZMAError, pa.ArrowException)
_SPANS_LISTED = 10


class KnownInputs(NamedTuple):
    """What a fitted model knows of the table that it is to be applied to."""

    columns: Sequence[str] = ()  # in the order of its training table
    labels: Collection[str] = ()  # of all its categories


def read_table(
    path: str | os.PathLike[str],
    options: ReadOptions | None = None,
    wanted: Sequence[str] = (),
    as_text: Sequence[str] = (),
    known: KnownInputs | None = None,
) -> pd.DataFrame:
    """Read CSV, TSV or whitespace-separated text (also compressed), a workbook or Parquet.

    The index holds the file's row numbers, `attrs["units"]` any units that it states, and `attrs["notes"]`
    what was skipped. `wanted` names columns that identify the sheet and the row of names; those in `as_text`
    stay text. With `known` the rows are read for prediction, and none that has a number is skipped.
    """
    path, options = Path(path).expanduser(), options or ReadOptions()
    try:
        if not path.exists() or path.is_dir():
            raise InputError("It is a folder, not a file." if path.is_dir() else "There is no such file.")
        if path.stat().st_size > MAX_BYTES:
            raise InputError(f"It is larger than {MAX_BYTES / 1e9:g} GB, which is the limit.")
        if path.suffix.lower() in _PARQUET:
            table = _read_parquet(path, options)
        else:
            grid = _open_grid(path, options, wanted)
            try:
                table = _read_grid(grid, options, wanted, as_text, known)
            except Doubt as doubt:
                raise doubt.explained(grid, wanted) from None
        if table.empty:
            raise InputError("It has no rows of data below its names.")
        for name in (find_column(name, table.columns) for name in options.fill_down):
            table[name] = table[name].ffill()
    except InputError as error:
        raise InputError(f"{path}: {error}") from None
    except _DAMAGE as error:
        raise InputError(f"{path}: It cannot be read: {error}.") from None
    return table


def _open_grid(path: Path, options: ReadOptions, wanted: Sequence[str]) -> Grid:
    if path.suffix.lower() in _WORKBOOKS:
        from kanbench.tables.reading.workbooks import SheetGrid

        return SheetGrid(path, options, wanted)
    return TextGrid(path, options)


def _read_parquet(path: Path, options: ReadOptions) -> pd.DataFrame:
    import pyarrow.parquet

    if options.rows or options.columns or options.names:
        raise InputError("Parquet says where its table is, so rows, columns and names cannot be set.")
    with pyarrow.parquet.ParquetFile(path) as source:
        check_size(source.metadata.num_rows, source.metadata.num_columns, "It")
        table = source.read().to_pandas()
    table = table.reset_index(drop=not any(table.index.names)).rename(columns=label)
    table = without_marks(table, options.missing)
    table.attrs = {"units": {}, "notes": []}
    return table.set_axis(range(1, len(table) + 1))


def _read_grid(
    grid: Grid, options: ReadOptions, wanted: Sequence[str], as_text: Sequence[str], known: KnownInputs | None
) -> pd.DataFrame:
    layout = find_layout(grid, options, wanted)
    everything = grid.cells(layout, options.row_spans)
    cells = filled_rows(everything, layout.columns)
    rows = everything.loc[cells.index.min() : cells.index.max()].index if len(cells) else cells.index
    known_labels = {text.casefold() for text in known.labels} if known else set()
    if not options.rows_are_data:
        cells = _without(cells, text_rows(cells, layout, known_labels, options.missing))
    if cells.empty:
        return cells
    if layout.names:
        names = stated_names(cells, layout, [*wanted, *as_text])
    else:
        names = numbered_names(cells, bool(options.columns), known.columns if known else ())
        grid.notes.append(
            f"The file has no names, so its columns are {', '.join([*names.values()][:3])}, ..."
        )
    if beside := [j + 1 for j in cells.columns if j not in names and (cells[j] != "").any()]:
        grid.notes.append(f"Skipped as notes beside the table: column {', '.join(spans(beside))}.")
        cells = filled_rows(cells, list(names))
    converter = Converter.for_cells(cells, grid, options, wanted, as_text)
    if not options.rows_are_data:
        cells = _without_totals(cells, names, converter, known_labels, is_predicting=known is not None)
    if not options.columns:
        check_one_table(cells, list(names))
    table, units = converter.table(cells, names, layout.units)
    if not options.rows_are_data:
        table = _without_sums(table, is_predicting=known is not None)
    if options.rows:
        grid.notes.append(f"Rows read, as dataset.read.rows says: {_listed(list(options.rows))}.")
    if len(skipped := rows.difference(table.index)):
        grid.notes.append(
            f"Skipped as empty rows, totals, notes or repeated names: row {_listed(spans(skipped))}."
        )
    table.attrs = {"units": units, "notes": grid.notes}
    return table


def _without_totals(
    cells: pd.DataFrame, names: dict[int, str], converter: Converter, known: set[str], is_predicting: bool
) -> pd.DataFrame:
    labels = statistic_labels(cells)
    labels = labels[[label(text).casefold() not in known for text in labels]]
    if not 0 < len(labels) < len(cells):
        return cells
    table, _ = converter.table(cells.mask(cells.isin(labels.unique()), ""), names, {})
    numbers = table.select_dtypes(exclude="string").apply(pd.to_numeric, errors="coerce")
    numbers = numbers.replace([np.inf, -np.inf], np.nan)
    proved, partly, by_name = judge_labelled(numbers, labels)
    if (proved or partly) if is_predicting else (partly or by_name):
        raise _total_or_data(cells.index, sorted({*proved, *partly, *by_name}))
    return _without(cells, proved)


def _without_sums(table: pd.DataFrame, is_predicting: bool) -> pd.DataFrame:
    found = unlabelled_statistic(table.select_dtypes("number"))
    if found is None or (is_predicting and found[1] == "mean"):  # the middle of a range is a likely question
        return table
    if is_predicting or found != (table.index[-1], "sum"):
        raise _total_or_data(table.index, list(table.index[table.index >= found[0]]))
    return table.iloc[:-1]


def _without(cells: pd.DataFrame, rows: list[int]) -> pd.DataFrame:
    return cells.drop(rows) if rows else cells  # `drop` always copies


def _total_or_data(rows: pd.Index, doubtful: list[int]) -> Doubt:
    others = sorted(set(range(rows[0], rows[-1] + 1)) - set(doubtful))
    offers = {
        setting(rows=spans(others)): f"leaves out row {_listed(spans(doubtful))}",
        setting(rows=f"{rows[0]}-{rows[-1]}"): "reads every row as data",
    }
    return Doubt(f"Row {doubtful[0]} could be data, or a statistic of other rows.", doubtful, offers)


def _listed(items: list[str]) -> str:
    return ", ".join(items[:_SPANS_LISTED]) + (" and more" if len(items) > _SPANS_LISTED else "")
