"""The settings that settle a file whose form cannot be told from its content."""

import csv
import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, fields
from typing import Any, Literal

from kanbench.errors import InputError

OPEN_END = 2**62  # where a span such as `24-` stops

_LISTS = ("rows", "columns", "names", "fill_down", "missing")
_SPAN = re.compile(r"([1-9]\d{0,15}|[A-Za-z]{1,3}) *(?:([-:]) *([1-9]\d{0,15}|[A-Za-z]{1,3})?)?")


@dataclass(frozen=True)
class ReadOptions:
    """Rows and columns are counted from 1, as a spreadsheet shows them."""

    sheet: str | None = None  # a name, or a number
    header_row: int | None = None  # 0 for a file without names
    rows: Sequence[str] | str = ()  # of data: `24-63`, `24-` up to the end, or several such spans
    columns: Sequence[str] | str = ()  # likewise, by number or by letter
    names: Sequence[str] | str = ()  # of the columns, in place of the file's
    fill_down: Sequence[str] | str = ()  # columns in which an empty cell repeats the value above it
    separator: str | None = None  # one character, or comma, semicolon, tab, bar, space
    decimal: Literal["point", "comma"] | None = None
    encoding: str = "utf-8"  # a byte-order mark overrules it
    missing: Sequence[str] | str = ()  # further marks for a gap, such as -999
    date_format: str | None = None  # day-first, month-first, year-first, or a strptime pattern

    def __post_init__(self) -> None:
        for key in _LISTS:
            value = getattr(self, key)
            items = [value] if isinstance(value, str | int | float) else value
            object.__setattr__(self, key, tuple(map(str, items)))
        if self.header_row is not None and not (isinstance(self.header_row, int) and self.header_row >= 0):
            raise InputError(f"dataset.read.header_row is a row's number or 0, not {self.header_row!r}.")
        if self.decimal not in (None, "point", "comma"):
            raise InputError(f"dataset.read.decimal is point or comma, not {self.decimal!r}.")
        _spans(self.rows, "rows")
        _spans(self.columns, "columns")

    @classmethod
    def from_words(cls, words: Iterable[str]) -> "ReadOptions":
        """From command-line words such as `dataset.read.sheet=Runs`."""
        keys = [field.name for field in fields(cls)]
        values: dict[str, Any] = {}
        for word in words:
            key, _, value = word.removeprefix("dataset.read.").partition("=")
            if key not in keys or not value:
                raise InputError(f"{word!r} is not dataset.read.KEY=VALUE with a key of {', '.join(keys)}.")
            is_number = key == "header_row" and value.isdecimal()
            values[key] = _items(value) if key in _LISTS else int(value) if is_number else value
        return cls(**values)

    @property
    def row_spans(self) -> list[range]:
        return _spans(self.rows or ["1-"], "rows")

    @property
    def rows_are_data(self) -> bool:
        """Once the user has named the last row too, no row is left to doubt."""
        return self.row_spans[-1].stop != OPEN_END

    def positions(self, width: int) -> list[int]:
        """Of the chosen columns, from 0, among so many."""
        spans = _spans(self.columns or ["1-"], "columns")
        return [j for j in range(width) if any(j + 1 in span for span in spans)]


def _items(text: str) -> list[str]:
    """`[-999, 'no data']`, with or without its brackets."""
    text = text[1:-1] if text.startswith("[") and text.endswith("]") else text
    return [item.strip(' "') for item in next(csv.reader([text], quotechar="'", skipinitialspace=True))]


def _spans(items: Sequence[str], key: str) -> list[range]:
    spans = []
    for item in items:
        found = _SPAN.fullmatch(item.strip())
        if found and (key == "columns" or not re.search("[A-Za-z]", item)):
            first, dash, last = found.groups()
            spans.append(range(_number(first), OPEN_END if dash and not last else _number(last or first) + 1))
        else:
            spans.append(range(0))
        if not spans[-1]:
            raise InputError(f"dataset.read.{key}: {item!r} is not a span such as 4-9, 4- or 4.")
    return sorted(spans, key=lambda span: span.stop)


def _number(text: str) -> int:
    """Column AB is the 28th."""
    if text.isdecimal():
        return int(text)
    return sum((ord(letter) - ord("A") + 1) * 26**place for place, letter in enumerate(text.upper()[::-1]))
