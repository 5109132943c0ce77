"""Asking where the table is: the lines in question, and a setting for each way to read them."""

import shlex
from collections.abc import Iterable, Sequence
from itertools import groupby, islice

from kanbench.errors import InputError
from kanbench.tables.columns import matching_columns
from kanbench.tables.reading.grid import Grid, Row, extent, is_blank, is_comment, is_number, is_word
from kanbench.tables.reading.totals import statistic_named

_ROWS_SURVEYED = 200_000
_TABLES_OFFERED = 3
FEWEST_ROWS = 10  # of a table that is offered beside a longer one
_HEADINGS_SHOWN = 4  # rows above each table
_LINE_WIDTH = 100
_SETTINGS = (
    "If the cells are cut wrongly, set dataset.read.separator. Otherwise say where the table is, with "
    "dataset.read.header_row, .rows, .columns and .names (or --header-row, --rows, --columns and --names)"
)


class Doubt(InputError):
    """`rows` are to be shown. `offers` say what each of some settings would do; else a survey finds some."""

    def __init__(self, reason: str, rows: Sequence[int] = (), offers: dict[str, str] | None = None) -> None:
        super().__init__(reason)
        self.rows, self.offers = list(rows)[:_HEADINGS_SHOWN], offers or {}

    def explained(self, grid: Grid, wanted: Sequence[str]) -> InputError:
        last = max(self.rows, default=0) + 1
        rows = dict(enumerate(islice(grid.rows(), last if self.offers else max(last, _ROWS_SURVEYED)), 1))
        shown, offers = {near for row in self.rows for near in (row - 1, row, row + 1)}, dict(self.offers)
        for heading, table in [] if offers else _tables(rows):
            shown |= {*heading, *table[:2], table[-1]}
            offers |= _offers(rows, heading, table, wanted)
        lines = [
            f"{number:>8}: {_line(rows[number])}" for number in sorted(shown) if any(rows.get(number, ()))
        ]
        advice = [f"    {settings}\n        {meaning}" for settings, meaning in offers.items()]
        return InputError("\n".join([str(self), *lines, _SETTINGS + (":" if advice else "."), *advice]))


def setting(**values: int | str | Iterable[str]) -> str:
    """The words to type for these read options."""
    words = []
    for key, value in values.items():
        if not isinstance(value, int | str):
            items = ["'" + item.replace("'", "''") + "'" if "," in item else item for item in value]
            value = items[0] if len(items) == 1 and key != "names" else f"[{','.join(items)}]"
        words.append(shlex.quote(f"dataset.read.{key}={value}"))
    return " ".join(words)


def spans(numbers: Iterable[int]) -> list[str]:
    """2, 3, 4, 7 gives `2-4` and `7`."""
    runs = [[n for _, n in run] for _, run in groupby(enumerate(numbers), lambda pair: pair[1] - pair[0])]
    return [f"{run[0]}-{run[-1]}" if len(run) > 1 else str(run[0]) for run in runs]


def _line(row: Row) -> str:
    text = "".join(filter(str.isprintable, " | ".join(row[: extent(row)])))
    return text if len(text) <= _LINE_WIDTH else text[:_LINE_WIDTH] + "..."


def _tables(rows: dict[int, Row]) -> list[tuple[list[int], list[int]]]:
    """The longest runs of rows with numbers and equally many cells, each with the rows of text above it."""
    filled = [number for number, row in rows.items() if not is_blank(row)]
    tables: list[tuple[list[int], list[int]]] = []
    heading: list[int] = []
    for width, run in groupby(filled, lambda n: len(rows[n]) if any(map(is_number, rows[n])) else 0):
        numbers = list(run)
        while width and numbers and any(map(statistic_named, rows[numbers[-1]])):
            numbers.pop()
        if not width or not numbers:
            heading = numbers[-_HEADINGS_SHOWN:]
            continue
        has_names = any(extent(rows[number]) >= width for number in heading)
        same = [table for _, table in tables[-2:] if len(rows[table[0]]) == width]
        if same and not has_names:  # the table goes on after an odd line
            same[-1].extend(numbers)
        else:
            tables.append((heading, numbers))
        heading = []
    longest = sorted(tables, key=lambda table: -len(table[1]))[:_TABLES_OFFERED]
    return sorted(
        (table for table in longest if len(table[1]) >= FEWEST_ROWS or table is longest[0]),
        key=lambda t: t[1],
    )


def _offers(
    rows: dict[int, Row], heading: list[int], table: list[int], wanted: Sequence[str]
) -> dict[str, str]:
    inside = set(table)
    chosen = spans(n for n in range(table[0], table[-1] + 1) if n in inside or is_blank(rows[n]))
    if all(is_blank(rows[n]) for n in range(table[-1] + 1, len(rows) + 1)) or table[-1] == _ROWS_SURVEYED:
        chosen[-1] = chosen[-1].partition("-")[0] + "-"
    meaning = f"reads rows {table[0]} to {table[-1]}" if table[-1] < _ROWS_SURVEYED else "reads the rest"
    first = rows[table[0]]
    width = extent(first)
    heading = [n for n in heading if any(matching_columns(name, rows[n]) for name in wanted)] or heading
    if fitting := [
        n for n in heading if width <= extent(rows[n]) <= len(first) and any(map(is_word, rows[n]))
    ]:
        return {setting(header_row=n, rows=chosen): f"{meaning}, named by row {n}" for n in fitting[:2]}
    names = (
        [cell for cell in rows[heading[-1]] if cell] if heading and not is_comment(rows[heading[-1]]) else []
    )
    count = min(len(names), width)
    if count < 2:
        return {setting(header_row=0, rows=chosen): f"{meaning}, with the columns x1, x2 and so on"}
    # Either the names or the cells have a surplus, and it may be at either end.
    offers = {}
    for end, own, start in (("first", names[:count], 1), ("last", names[-count:], width - count + 1)):
        columns = {"columns": spans(range(start, start + count))} if count < width else {}
        surplus = "names" if count == width else "columns"
        offers[setting(rows=chosen, **columns, names=own)] = f"{meaning}, with the {end} {count} {surplus}"
    return offers
