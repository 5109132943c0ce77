"""The JSON and CSV files of a run."""

import json
import math
import re
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any, TextIO

import pandas as pd

from kanbench.errors import InputError
from kanbench.files import atomic_path, write_text

_TEXT_COLUMNS = (
    "dataset",
    "model",
    "output",
    "input",
    "factor",
    "level",
    "added",
    "input_x",
    "input_y",
    "groups",
)
# A spreadsheet runs a cell that starts with one of these signs, unless an apostrophe comes first. Text with
# apostrophes of its own there gets one more, so that reading can always take one away.
_FORMULA = r"(?='*[=+\-@\t\r])"
_as_text = partial(re.compile("^" + _FORMULA).sub, "'")
_as_typed = partial(re.compile("^'" + _FORMULA).sub, "")


def _without_nan(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: _without_nan(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_without_nan(item) for item in value]
    return None if isinstance(value, float) and not math.isfinite(value) else value


def write_json(path: Path, value: Any) -> None:
    write_text(path, json.dumps(_without_nan(value), indent=1, ensure_ascii=False) + "\n")


def read_json(path: Path) -> Any:
    try:
        return json.loads(path.read_bytes())
    except ValueError as error:
        raise InputError(
            f"{path} is damaged ({error}). Delete it, or choose another output folder."
        ) from error


def read_csv(path: Path, text: tuple[str, ...] = ()) -> pd.DataFrame:
    """Names such as `NA` or `007` stay as they were written."""
    dtypes = dict.fromkeys(_TEXT_COLUMNS + text, str)
    return _with_text(pd.read_csv(path, keep_default_na=False, na_values=[""], dtype=dtypes), _as_typed)


def optional_csv(path: Path, text: tuple[str, ...] = ()) -> pd.DataFrame | None:
    return read_csv(path, text) if path.exists() else None


def write_csv(path: Path, table: pd.DataFrame) -> None:
    with atomic_path(path) as temporary, temporary.open("w", encoding="utf-8", newline="") as file:
        print_csv(table, file)


def print_csv(table: pd.DataFrame, file: TextIO) -> None:
    """Every CSV that kanbench writes goes through here, so that no name or label becomes a formula."""
    _with_text(table, _as_text).to_csv(file, index=False, lineterminator="\n")


def _with_text(table: pd.DataFrame, change: Callable[[str], str]) -> pd.DataFrame:
    """A copy with that change to each heading and to each cell that holds text."""

    def changed(cell: Any) -> Any:
        return change(cell) if isinstance(cell, str) else cell

    result = table.rename(columns=changed)
    for position, (_, column) in enumerate(table.items()):
        if column.dtype.kind != "O":
            continue
        texts = {cell for cell in column.tolist() if isinstance(cell, str)}
        if any(change(text) != text for text in texts):  # seldom, and slow on a long table
            result.isetitem(position, column.map(changed).array)
    return result
