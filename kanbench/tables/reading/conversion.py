"""From a file's cells to typed columns."""

import re
from collections import Counter
from dataclasses import dataclass

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from kanbench.errors import InputError
from kanbench.network.graph import Floats
from kanbench.tables.cells import GAPS_AMONG_NUMBERS, label, locate
from kanbench.tables.reading.numerals import Numeral, read_numeral

_PROBE = 200  # distinct values that tell a column of text from one of numbers
_IN_PERCENT = re.compile(r"%|percent|pct|prct", re.IGNORECASE)


@dataclass(frozen=True)
class Converter:
    decimal: str | None  # None: no cell shows which mark the file uses
    point_is_doubtful: bool  # semicolons come from the countries where 1.234 is over a thousand
    missing: tuple[str, ...]

    def as_text(self, column: pd.Series) -> pd.Series:
        text = column.str.strip() if isinstance(column.dtype, pd.ArrowDtype) else column.map(label)
        return text.astype(pd.StringDtype("pyarrow")).mask(text.isin(["", *self.missing]))

    def convert(self, column: pd.Series, unit: str) -> tuple[pd.Series, str]:
        """The column as numbers and their unit, or as text. Stray words stay, for the user to be told."""
        numbers = self._plain_numbers(column)
        if numbers is None:
            codes, values = pd.factorize(column)
            probe = [value for value in values[:_PROBE].tolist() if not self._is_gap(value)]
            if 2 * sum(not isinstance(v, str) or read_numeral(v) is not None for v in probe) < len(probe):
                return self.as_text(column), unit
            cells, unit = self._written_numbers(column, codes, values.tolist(), unit)
            if any(isinstance(cell, str) for cell in cells):
                return pd.Series(np.array(cells, dtype=object)[codes], index=column.index), unit
            numbers = np.array(cells, dtype=np.float64)[codes]
        if marks := [n.point for n in map(read_numeral, self.missing) if n and n.point is not None]:
            numbers = np.where(np.isin(numbers, marks), np.nan, numbers)
        return pd.Series(numbers, index=column.index), unit

    def _is_gap(self, value: object) -> bool:
        return isinstance(value, str) and (
            value.strip().casefold() in GAPS_AMONG_NUMBERS or value.strip() in self.missing
        )

    def _plain_numbers(self, column: pd.Series) -> Floats | None:
        """The common case, in Arrow: every cell is a bare number or a gap."""
        if not isinstance(column.dtype, pd.ArrowDtype):
            return None
        text = pc.utf8_trim_whitespace(pa.array(column))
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
        self, column: pd.Series, codes: np.ndarray, values: list, unit: str
    ) -> tuple[list[float | str], str]:
        numerals = [
            read_numeral(value) if isinstance(value, str) else Numeral(value, value, "") for value in values
        ]
        # Cells in another unit than most are left as text: `12 g` among kilograms must not become 12.
        written = Counter(n.unit for n in numerals if n).most_common(1)
        own_unit = written[0][0] if written else ""
        hundredths = own_unit == "%" and not _IN_PERCENT.search(f"{column.name} {unit}")
        cells: list[float | str] = []
        for code, (value, numeral) in enumerate(zip(values, numerals, strict=True)):
            number = None
            if self._is_gap(value):
                number = np.nan
            elif numeral and (numeral.unit == own_unit or (numeral.unit == "" and own_unit in "$€£¥")):
                if numeral.is_ambiguous and not self.decimal and ("," in value or self.point_is_doubtful):
                    raise InputError(
                        f"{locate(column, int((codes == code).argmax()))} holds {value!r}, which is "
                        f"{numeral.point:g} with dataset.read.decimal=point and {numeral.comma:g} with "
                        "dataset.read.decimal=comma. Set one of the two."
                    )
                number = numeral.comma if self.decimal == "comma" else numeral.point
            if number is None:
                cells.append(self._stray(value, numeral))
            else:
                cells.append(number / 100 if hundredths else number)
        return cells, unit if hundredths else unit or own_unit

    def _stray(self, value: object, numeral: Numeral | None) -> str:
        """Later steps read `1.5` as a number, so where it conflicts with its neighbours it says how."""
        if numeral is None or numeral.unit or numeral.point is None:
            return label(value)
        has_wrong_mark = self.decimal == "comma" and numeral.comma is None
        return f"{label(value)} ({'among decimal commas' if has_wrong_mark else 'without the unit'})"
