"""The JSON and CSV files of a run."""

import json
import math
from pathlib import Path
from typing import Any

import pandas as pd

from kanbench.errors import InputError
from kanbench.files import atomic_path, write_text

_TEXT_COLUMNS = ("dataset", "model", "output", "input", "factor", "level", "added", "input_x", "input_y")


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
    return pd.read_csv(path, keep_default_na=False, na_values=[""], dtype=dtypes)


def optional_csv(path: Path, text: tuple[str, ...] = ()) -> pd.DataFrame | None:
    return read_csv(path, text) if path.exists() else None


def write_csv(path: Path, table: pd.DataFrame) -> None:
    with atomic_path(path) as temporary:
        table.to_csv(temporary, index=False)
