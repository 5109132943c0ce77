"""Where the table begins: titles, then the names, perhaps a row of units, then the data."""

import re
from collections.abc import Sequence
from dataclasses import replace
from itertools import islice

from kanbench.errors import InputError
from kanbench.tables.cells import label
from kanbench.tables.columns import matching_columns
from kanbench.tables.limits import MAX_COLUMNS, check_size
from kanbench.tables.reading.doubts import Doubt, setting
from kanbench.tables.reading.grid import Grid, Layout, Row, extent, is_blank, is_comment, is_number, is_word
from kanbench.tables.reading.options import ReadOptions

HEAD_ROWS = 200  # in which the names are sought, unless a setting says where to look

_SAMPLE_ROWS = 30
_UNIT_LETTERS = 5  # a longer word is more likely a name
_NO_UNIT = {"", "-", "–"}


def find_layout(grid: Grid, options: ReadOptions, wanted: Sequence[str]) -> Layout:
    """`wanted` are names that the user has typed: the row that has them holds the names."""
    start = max(min(span.start for span in options.row_spans), (options.header_row or 0) + 1)
    head = _Head(list(islice(grid.rows(), start + HEAD_ROWS)), start, options, wanted)
    header = options.header_row
    if header is None:
        header = 0 if options.names and options.rows else head.find_header()
    elif header and header not in head.filled:
        raise Doubt(f"Row {header} cannot hold the names: it is empty.", [header])
    below = [number for number in head.filled if number > header]
    units = below.pop(0) if header and below and head.holds_units(below[0], header) else 0
    below = [number for number in below if number >= start and not is_comment(head.rows[number])]
    if not below:
        raise InputError("It has no rows of data below its names.")
    first = next((number for number in below if head.is_data(number)), below[0])
    counts = _cell_counts(head.rows, header, first, options, grid.separator)
    columns = options.positions(max(len(head.rows[header]), len(head.rows[first])))
    if not columns:
        raise Doubt(f"Row {first} has none of the columns under dataset.read.columns.", [first])
    numeric = [j for j in head.numeric if j in columns]
    layout = Layout(max(start, header + 1, units + 1) if header else below[0], columns, numeric, counts)
    if header > head.filled[0] and options.header_row is None:
        grid.notes.append(f"The names are in row {header}; the text above was skipped.")
    if units:
        grid.notes.append(f"Row {units} was read as units.")
    return _named(layout, head.rows[header], head.rows[units], options.names)


def _cell_counts(rows: list[Row], header: int, first: int, options: ReadOptions, separator: str) -> range:
    """With more or fewer cells than these, a row's values may be under the wrong names."""
    names, data = rows[header], rows[first]
    if options.names or not header:
        names = data
    # Some programs omit the last, empty cells. Between spaces, that cannot be told from a name with a space.
    may_end_early = separator != " " and (options.header_row or options.columns)
    if extent(data) > len(names) or (extent(names) > len(data) and not may_end_early):
        reason = f"Row {first} has {extent(data)} cells, but row {header} has {extent(names)} names."
        raise Doubt(reason, [header, first])
    fewest = min(extent(names), len(data)) if header else len(data)
    if options.columns:
        return range(max(options.positions(fewest), default=0) + 1, MAX_COLUMNS + 1)
    return range(fewest, max(len(names), len(data)) + 1)


def _named(layout: Layout, names: Row, units: Row, given: Sequence[str]) -> Layout:
    headings = [[row[j] for j in layout.columns if j < len(row) and row[j]] for row in (names, units) if row]
    stated = {j: label(name.removeprefix("# ") if j == 0 else name) for j, name in enumerate(names)}
    if given:
        if len(given) != len(layout.columns):
            counts = f"{len(given)} names for {len(layout.columns)} columns"
            raise Doubt(f"dataset.read.names has {counts}.", [layout.first_row])
        stated = dict(zip(layout.columns, map(label, given), strict=True))
    bare = {j: re.sub(r"^[(\[]([^()\[\]]*)[)\]]$", r"\1", unit) for j, unit in enumerate(units)}
    bare = {j: unit for j, unit in bare.items() if unit not in _NO_UNIT}
    return replace(layout, names=stated, units=bare, headings=headings)


class _Head:
    """The first rows by their numbers, judged against a sample of the data among them."""

    def __init__(self, rows: list[Row], start: int, options: ReadOptions, wanted: Sequence[str]) -> None:
        width = max(map(len, rows), default=0)
        check_size(0, width, "It")
        self.rows, self.start, self.options, self.wanted = [[], *rows], start, options, wanted
        positions = options.positions(width)
        self.cells = [{j: row[j] if j < len(row) else "" for j in positions} for row in self.rows]
        self.filled = [n for n, cells in enumerate(self.cells) if not is_blank(list(cells.values()))]
        if not self.filled:
            raise InputError("It is empty" + (" in those columns." if options.columns else "."))
        chosen = [n for n in self.filled if n >= start and any(n in span for span in options.row_spans)]
        sample = [n for n in chosen if any(map(is_number, self.cells[n].values()))] or chosen
        sample = sample[len(sample) // 2 :][:_SAMPLE_ROWS]
        columns = {j: [self.cells[n][j] for n in sample] for j in positions}
        self.used = [j for j, column in columns.items() if 4 * sum(map(bool, column)) > len(column)]
        self.numeric = [
            j
            for j in self.used
            if sum(map(is_number, columns[j])) >= max(1, sum(map(self._is_word, columns[j])))
        ]

    def _is_word(self, cell: str) -> bool:
        return is_word(cell) and cell not in self.options.missing

    def _is_full(self, number: int) -> bool:
        """An exported index has no name, so the first cell may be empty."""
        return all(self.cells[number][j] for j in self.used[1:] or self.used)

    def _is_wide(self, number: int) -> bool:
        """As opposed to a title or a `key, value` line."""
        filled = sum(bool(self.cells[number][j]) for j in self.used)
        return self._is_full(number) or filled > max(2, len(self.used) / 2)

    def _is_heading(self, number: int) -> bool:
        """Words where the data have numbers. The unit of a pure number may be written 1."""
        cells = [self.cells[number][j] for j in self.numeric]
        words = sum(map(self._is_word, cells))
        return words >= max(1, cells.count("1")) and not any(is_number(c) for c in cells if c != "1")

    def is_data(self, number: int) -> bool:
        cells = [self.cells[number][j] for j in self.numeric]
        return self._is_wide(number) and any(map(is_number, cells)) and not any(map(self._is_word, cells))

    def _has_wanted(self, number: int) -> bool:
        names = [label(cell.removeprefix("# ")) for cell in self.cells[number].values()]
        return any(matching_columns(name, names) for name in self.wanted)

    def find_header(self) -> int:
        """The row of names, or 0. It is among the last adjacent rows of words above the data."""
        data = next((n for n in self.filled if n >= self.start and self.is_data(n)), len(self.rows))
        filled = [n for n in self.filled if not self._is_remark(n)] or self.filled
        headings = [n for n in filled if n < data and self._is_wide(n) and self._is_heading(n)]
        if block := [n for count, n in enumerate(reversed(headings)) if n == headings[-1] - count]:
            return min(block, key=self._flaws)
        # What remains: tables of text alone, names that are numbers, such as wavelengths, and no names.
        first = next((n for n in filled if self._is_wide(n)), filled[0])
        if self._has_wanted(first) or not self.numeric:
            return first
        worded = [n for n in filled if n <= first and any(self._is_word(self.cells[n][j]) for j in self.used)]
        is_numbered = self.wanted and all(re.fullmatch(r"x\d+", name) for name in self.wanted)
        if worded and worded[0] < first:
            raise Doubt(f"No row above row {first} has a name for each of its columns.", worded)
        if worded and not (is_numbered and first == data):
            offers = {
                setting(header_row=first): "takes it as the names",
                setting(header_row=0): "reads it as data",
            }
            raise Doubt(f"Row {first} could be the names or data.", worded, offers)
        return 0

    def _is_remark(self, number: int) -> bool:
        """`numpy.savetxt` writes the names as a comment."""
        may_be_names = self._has_wanted(number) if self.wanted else self._is_heading(number)
        return is_comment(self.rows[number]) and not may_be_names

    def _flaws(self, number: int) -> tuple[int, ...]:
        """Comments and the spanning labels of a two-row header give way to a row of distinct names."""
        names = [cell for cell in self.cells[number].values() if cell]
        is_spanning = not self._is_full(number) or len(set(names)) < len(names)
        return not self._has_wanted(number), is_comment(self.rows[number]), is_spanning, number

    def holds_units(self, number: int, header: int) -> bool:
        cells = [cell for cell in self.cells[number].values() if cell not in _NO_UNIT]
        if cells and (not self._is_heading(number) or is_comment(self.rows[number])):
            return False
        are_names = 2 * sum(cell.isalpha() and len(cell) > _UNIT_LETTERS for cell in cells) > len(cells)
        if are_names and not (self.options.header_row or self._has_wanted(header)):
            raise Doubt(f"Rows {header} and {number} could both hold the names.", [header, number])
        return True
