"""From a file's cells to typed columns."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from decimal import Decimal
from typing import Self

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from kanbench.errors import InputError
from kanbench.network.graph import Floats
from kanbench.tables.cells import FEW_LABELS, GAPS_AMONG_NUMBERS, label, locate
from kanbench.tables.columns import matching_columns
from kanbench.tables.reading.grid import Grid
from kanbench.tables.reading.numerals import Numeral, decimal_mark, read_numeral, says_percent
from kanbench.tables.reading.options import ReadOptions

_PROBE = 200  # distinct values that tell a column of text from one of numbers
_SAMPLE_CELLS = 20_000
_JOINED_UNIT = re.compile(r"(?<=\d)(?=[^\W\d_][^\s\d]*\d?$)")  # the place of the space in `50Hz`


@dataclass(frozen=True)
class Converter:
    decimal: str | None  # None: no cell shows which mark the file uses
    point_is_doubtful: bool  # whether 1.234 may then be over a thousand
    missing: Sequence[str]
    wanted: Sequence[str]  # names of columns that must be numbers, unless they are also in `as_text`
    as_text: Sequence[str]

    @classmethod
    def for_cells(
        cls,
        cells: pd.DataFrame,
        grid: Grid,
        options: ReadOptions,
        wanted: Sequence[str],
        as_text: Sequence[str],
    ) -> Self:
        if not grid.separator:
            return cls(grid.decimal, False, options.missing, wanted, as_text)
        sample = cells.iloc[:: max(1, cells.size // _SAMPLE_CELLS)].to_numpy(dtype=object)
        decimal = options.decimal or decimal_mark(sample.flat)
        # Semicolons come from the countries that write thousands so, and no program writes 749 beside 1.400.
        is_doubtful = grid.separator == ";" or any(
            all(any(re.fullmatch(form, cell) for cell in column) for form in (r"-?\d{3}", r"-?\d+\.\d{3}"))
            for column in (() if decimal else sample.T)
        )
        return cls(decimal, is_doubtful, options.missing, wanted, as_text)

    def table(
        self, cells: pd.DataFrame, names: dict[int, str], stated_units: dict[int, str]
    ) -> tuple[pd.DataFrame, dict[str, str]]:
        """The named columns as numbers or as text, and their units."""
        textual, wanted = (
            {match for name in listed for match in matching_columns(name, names.values())}
            for listed in (self.as_text, self.wanted)
        )
        columns, units = {}, {}
        for j, name in names.items():
            column, units[name] = cells[j].rename(name), stated_units.get(j, "")
            if name in textual:
                columns[name] = self._text(column)
            else:
                columns[name], units[name] = self._convert(column, units[name], name in wanted)
        return pd.DataFrame(columns), {name: unit for name, unit in units.items() if unit}

    def _text(self, column: pd.Series) -> pd.Series:
        return column.astype(pd.StringDtype("pyarrow")).mask(column.isin(["", *self.missing]))

    def _convert(self, column: pd.Series, unit: str, is_wanted: bool) -> tuple[pd.Series, str]:
        """Stray words among numbers stay, for the user to be told."""
        numbers = self._plain_numbers(column)
        if numbers is None:
            codes, distinct = pd.factorize(column)
            probe = [value for value in distinct[:_PROBE].tolist() if not self._is_gap(value)]
            # A few values such as 304L and 316L are labels; many with one ending are numbers in that unit.
            endings = {_JOINED_UNIT.split(value)[-1] for value in probe}
            is_joined = len(endings) == 1 and (is_wanted or len(probe) > FEW_LABELS)
            if 2 * sum(_numeral(value, is_joined) is not None for value in probe) < len(probe):
                return self._text(column), unit
            cells, unit = self._written_numbers(column, distinct.tolist(), unit, is_joined)
            if any(isinstance(cell, str) for cell in cells):
                return pd.Series(np.array(cells, dtype=object)[codes], index=column.index), unit
            numbers = np.array(cells, dtype=np.float64)[codes]
        if marks := [n.point for n in map(read_numeral, self.missing) if n and n.point is not None]:
            numbers = np.where(np.isin(numbers, marks), np.nan, numbers)
        return pd.Series(numbers, index=column.index), unit

    def _is_gap(self, value: str) -> bool:
        return value.casefold() in GAPS_AMONG_NUMBERS or value in self.missing

    def _plain_numbers(self, column: pd.Series) -> Floats | None:
        """The common case, in Arrow: every cell is a bare number or a gap."""
        text = pa.array(column)
        gaps = pa.array([*GAPS_AMONG_NUMBERS, *map(str.upper, GAPS_AMONG_NUMBERS), *self.missing])
        text = pc.if_else(pc.is_in(text, gaps), pa.scalar(None, pa.string()), text)
        if self.decimal == "comma" or (self.decimal is None and self.point_is_doubtful):
            if pc.any(pc.match_substring(text, ".")).as_py():
                return None
            text = pc.replace_substring(text, ",", ".") if self.decimal else text
        try:
            pc.cast(text[:_PROBE], pa.float64())  # a failing cast is slow, so fail on few cells
            return pc.cast(text, pa.float64()).to_numpy(zero_copy_only=False)
        except pa.ArrowInvalid:
            return None

    def _written_numbers(
        self, column: pd.Series, values: list[str], unit: str, is_joined: bool
    ) -> tuple[list[float | str], str]:
        numerals = [_numeral(value, is_joined) for value in values]
        # Cells in another unit than most are left as text: `12 g` among kilograms must not become 12.
        written = Counter(n.unit for n in numerals if n).most_common(1)
        own_unit = written[0][0] if written else ""
        hundredths = own_unit == "%" and not says_percent(f"{column.name} {unit}")
        cells: list[float | str] = []
        for value, numeral in zip(values, numerals, strict=True):
            number = None
            if self._is_gap(value):
                number = np.nan
            elif numeral and (numeral.unit == own_unit or (numeral.unit == "" and own_unit in "$€£¥")):
                if numeral.is_ambiguous and not self.decimal and ("," in value or self.point_is_doubtful):
                    raise InputError(
                        f"{locate(column, int((column == value).argmax()))} holds {value!r}, which is "
                        f"{numeral.point:g} with dataset.read.decimal=point and {numeral.comma:g} with "
                        "dataset.read.decimal=comma. Set one of the two."
                    )
                number = numeral.comma if self.decimal == "comma" else numeral.point
            if number is None:
                cells.append(self._stray(value, numeral))
            else:  # in decimal arithmetic 33.3% is 0.333 to the last bit, as a workbook stores it
                cells.append(float(Decimal(repr(number)) / 100) if hundredths else number)
        return cells, unit if hundredths else unit or own_unit

    def _stray(self, value: str, numeral: Numeral | None) -> str:
        """Later steps read `1.5` as a number, so where it conflicts with its neighbours it says how."""
        if numeral is None or numeral.unit or numeral.point is None:
            return label(value)
        has_wrong_mark = self.decimal == "comma" and numeral.comma is None
        return f"{label(value)} ({'among decimal commas' if has_wrong_mark else 'without the unit'})"


def _numeral(value: str, is_joined: bool) -> Numeral | None:
    return read_numeral(value) or (read_numeral(_JOINED_UNIT.sub(" ", value, count=1)) if is_joined else None)
