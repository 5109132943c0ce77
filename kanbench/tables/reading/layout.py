"""Where the table begins: titles, then the names, perhaps a row of units, then the data."""

import re
from collections import Counter
from dataclasses import dataclass
from itertools import groupby

from kanbench.errors import InputError
from kanbench.tables.cells import GAPS_AMONG_NUMBERS
from kanbench.tables.reading.numerals import read_numeral

HEAD_ROWS = 200  # the names must be within these

RULE = re.compile(r"[-=_+*|:` ]{3,}")  # a line drawn with characters
_UNIT = re.compile(
    r"[(\[].*[)\]]|\S{0,4}|\S*[/°%^²³·*-].{0,10}|(?:unit|second|minute|hour|day|month|year|met[er]{2}"
    r"|degree|count|percent|ratio|dimensionless|unitless|kelvin|celsius|gram|volt|watt)s?",
    re.IGNORECASE,
)
_NO_UNIT = {"", "-", "–"}
_METADATA_ROWS = 20


@dataclass(frozen=True)
class Layout:
    names: list[str]  # empty for a file without names
    units: list[str]
    start: int  # rows above the data
    notes: list[str]


def is_number(cell: str) -> bool:
    return read_numeral(cell) is not None


def is_word(cell: str) -> bool:
    return cell.casefold() not in GAPS_AMONG_NUMBERS and not is_number(cell)


def find_layout(head: list[list[str]], header_row: int | None) -> Layout:
    """`head` is the first rows of the file, each a list of stripped cells."""
    if header_row == 0:
        return Layout([], [], 0, [])
    rows = _Rows(head, below=header_row or 0)
    header = rows.find_header() if header_row is None else header_row - 1
    if header is None:
        return Layout([], [], rows.filled[0], ["The file has no names, so its columns are x1, x2 and so on."])
    if header not in rows.filled:
        raise InputError(f"Row {header + 1} cannot hold the names: it is empty or too far down.")
    notes = [f"The names are in row {header + 1}; the text above was skipped."] * (header > rows.filled[0])
    names = [head[header][0].removeprefix("# "), *head[header][1:]]
    below = next((row for row in rows.filled if row > header), None)
    if below is None or not (rows.is_heading(below) or set(head[below]) <= _NO_UNIT):
        return Layout(names, [], header + 1, notes)
    cells = [cell for cell in head[below] if cell]
    if header_row is None and 2 * sum(bool(_UNIT.fullmatch(cell)) for cell in cells) <= len(cells):
        raise InputError(
            f"Rows {header + 1} and {below + 1} could both hold the names. Set dataset.read.header_row="
            f"{below + 1}, or dataset.read.header_row={header + 1} if row {below + 1} holds units."
        )
    units = [re.sub(r"^[(\[]([^()\[\]]*)[)\]]$", r"\1", cell) for cell in head[below]]
    return Layout(names, units, below + 1, [*notes, f"Row {below + 1} was read as units."])


class _Rows:
    """The first rows, judged against the lower half of them, which is taken to be data."""

    def __init__(self, head: list[list[str]], below: int) -> None:
        width = max(map(len, head), default=0)
        self.cells = [row + [""] * (width - len(row)) for row in head]
        self.filled = [i for i, row in enumerate(head) if any(c and not RULE.fullmatch(c) for c in row)]
        if not self.filled:
            raise InputError("It is empty.")
        rest = [i for i in self.filled if i >= below] or self.filled
        columns = list(zip(*(self.cells[i] for i in rest[len(rest) // 2 :][-30:]), strict=True))
        self.used = [j for j, column in enumerate(columns) if 4 * sum(map(bool, column)) > len(column)]
        self.numeric = [
            j for j in self.used if sum(map(is_number, columns[j])) >= max(1, sum(map(is_word, columns[j])))
        ]

    def is_full(self, row: int) -> bool:
        """An exported index has no name, so the first cell may be empty."""
        needed = self.used[1:] if len(self.used) > 1 else self.used
        return all(self.cells[row][j] for j in needed)

    def is_wide(self, row: int) -> bool:
        return self.is_full(row) or sum(bool(self.cells[row][j]) for j in self.used) > max(
            2, len(self.used) / 2
        )

    def is_heading(self, row: int) -> bool:
        """Words where the data have numbers, and none of the data's own labels."""
        cells = [self.cells[row][j] for j in self.numeric]
        numbers, words = sum(is_number(c) and c != "1" for c in cells), sum(map(is_word, cells))
        return words > 0 and numbers == 0 and words >= cells.count("1") and not self._has_labels(row)

    def _has_labels(self, row: int) -> bool:
        others = [self.cells[i] for i in self.filled if i > row and self.cells[i] != self.cells[row]]
        return any(
            is_word(self.cells[row][j]) and any(other[j] == self.cells[row][j] for other in others[2:])
            for j in self.used
            if j not in self.numeric
        )

    def find_header(self) -> int | None:
        runs = [(kind, list(rows)) for kind, rows in groupby(self.filled, self.is_heading)]
        for position, (heading, rows) in enumerate(runs):
            is_last = not any(kind for kind, _ in runs[position + 1 : -1])
            if not heading:
                if self._are_data(rows) and (position or len(rows) > 1):
                    break
            elif (wide := [row for row in rows if self.is_wide(row)]) and (
                is_last or self._are_data(runs[position + 1][1])
            ):
                last_block = [row for row in wide if set(range(row, wide[-1])) <= set(rows)]
                return min(last_block, key=self._flaws)
        return self._header_among_numbers()

    def _flaws(self, row: int) -> tuple[bool, bool]:
        """Comments and the spanning labels of a two-row header give way to a row of distinct names."""
        named = Counter(cell for cell in self.cells[row] if cell)
        return self.cells[row][0].startswith("# "), not self.is_full(row) or max(named.values()) > 1

    def _are_data(self, rows: list[int]) -> bool:
        """As opposed to `key, value` lines, which are narrow, or few and set apart by an empty row."""
        wide = [row for row in rows if self.is_wide(row)]
        set_apart = rows[-1] + 1 not in self.filled and rows[-1] < self.filled[-1]
        return bool(wide) and not (set_apart and len(rows) < _METADATA_ROWS and len(self.used) < 4)

    def _header_among_numbers(self) -> int | None:
        """For tables of text alone, and for names that are partly numbers, such as wavelengths."""
        first = next((row for row in self.filled if self.is_wide(row)), self.filled[0])
        if any(map(is_word, self.cells[first])) and not (self.numeric and self._has_labels(first)):
            return first
        if first > self.filled[0] and not self.cells[self.filled[0]][0].startswith("#"):
            raise InputError(
                f"No row above row {first + 1} has a name for each of its {len(self.used)} columns. Set "
                "dataset.read.header_row (0 if there are no names) or dataset.read.separator."
            )
        self.filled = self.filled[self.filled.index(first) :]
        return None
