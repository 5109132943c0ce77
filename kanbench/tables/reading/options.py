"""The settings that settle a file whose form cannot be told from its content."""

import csv
from collections.abc import Iterable
from dataclasses import dataclass, fields
from typing import Any, Literal

from kanbench.errors import InputError


@dataclass(frozen=True)
class ReadOptions:
    sheet: str | None = None  # a name, or a number counted from 1
    header_row: int | None = None  # counted from 1; 0 for a file without names
    separator: str | None = None  # one character, or comma, semicolon, tab, space
    decimal: Literal["point", "comma"] | None = None
    encoding: str = "utf-8"  # a byte-order mark overrules it
    missing: tuple[str, ...] = ()  # further marks for a gap, such as -999
    date_format: str | None = None  # day-first, month-first, year-first, or a strptime pattern

    @classmethod
    def from_words(cls, words: Iterable[str]) -> "ReadOptions":
        """From command-line words such as `dataset.read.sheet=Runs`."""
        names = [field.name for field in fields(cls)]
        values: dict[str, Any] = {}
        for word in words:
            key, _, value = word.removeprefix("dataset.read.").partition("=")
            if key not in names or not value:
                raise InputError(f"{word!r} is not dataset.read.KEY=VALUE with a key of {', '.join(names)}.")
            values[key] = _marks(value) if key == "missing" else value
        if not values:
            return cls()
        from kanbench.tables.datasets.spec import parse_spec  # pydantic is slow to import

        return parse_spec({"read": values}).read


def _marks(text: str) -> list[str]:
    """`[-999, 'no data']`, with or without its brackets."""
    items = next(csv.reader([text.strip("[]")], quotechar="'", skipinitialspace=True))
    return [item.strip(' "') for item in items]
