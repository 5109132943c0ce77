"""Numbers as people write them: `1 234,5`, `(12.50)`, `$1,200`, `45 %`, `1.0D+03`, `12 kg`."""

import re
from collections.abc import Iterable
from itertools import islice
from typing import NamedTuple

_PLAIN_CHARACTERS = str.maketrans(
    {chr(code): chr(code - 0xFEE0) for code in range(0xFF01, 0xFF5F)}  # full-width forms
    | {"−": "-", "–": "-", "’": "'", "\u00a0": " ", "\u2009": " ", "\u202f": " "}
)
_WRITTEN = re.compile(
    r"(?P<open>\()?(?P<sign>[-+]?) ?(?P<currency>[$€£¥]?) ?(?P<inner_sign>-?)"
    r"(?P<digits>[.,]?[0-9]+(?:[.,' ][0-9]+)*\.?)(?:[eEdD](?P<exponent>[-+]?[0-9]{1,3}))?(?P<last_sign>-?)"
    r"(?: ?(?P<symbol>[%$€£¥]|°[CF]?)| (?P<unit>[^\W\d_][^\s(),;]{0,11}))?(?(open)\))"
)
_DIGITS = {  # thousands come in threes, or in India's 12,34,567
    "point": re.compile(r"(?P<whole>\d*|[1-9]\d{0,2}(?:,\d\d)*(?:[,' ]\d{3})+)(?:\.(?P<fraction>\d*))?"),
    "comma": re.compile(r"(?P<whole>\d*|[1-9]\d{0,2}(?:[.' ]\d{3})+)(?:,(?P<fraction>\d+))?"),
}
_LONGEST = 60
_VOTES = 2_000  # cells that settle the decimal mark


class Numeral(NamedTuple):
    """A cell's value if the decimal mark is a point, and if it is a comma; None where that cannot be."""

    point: float | None
    comma: float | None
    unit: str

    @property
    def is_ambiguous(self) -> bool:
        return self.point is not None and self.comma is not None and self.point != self.comma


def read_numeral(text: str) -> Numeral | None:
    found = len(text) <= _LONGEST and _WRITTEN.fullmatch(text.translate(_PLAIN_CHARACTERS).strip())
    if not found:
        return None
    point, comma = _value(found, "point"), _value(found, "comma")
    if point is None and comma is None:
        return None
    return Numeral(point, comma, found["currency"] or found["symbol"] or found["unit"] or "")


def _value(found: re.Match[str], decimal: str) -> float | None:
    digits = _DIGITS[decimal].fullmatch(found["digits"])
    if not digits:
        return None
    sign = "-" if found["open"] or "-" in found["sign"] + found["inner_sign"] + found["last_sign"] else ""
    whole = "".join(filter(str.isdigit, digits["whole"]))
    return float(f"{sign}{whole}.{digits['fraction'] or 0}e{found['exponent'] or 0}")


def decimal_mark(cells: Iterable[str]) -> str | None:
    """The mark shown by most of the cells that can be read in only one way."""
    numerals = (read_numeral(cell) for cell in cells if "." in cell or "," in cell)
    votes = list(islice((n.comma is None for n in numerals if n and None in (n.point, n.comma)), _VOTES))
    points, commas = votes.count(True), votes.count(False)
    return None if points == commas else "point" if points > commas else "comma"


def says_percent(name: str) -> bool:
    """Under such a name or unit, 45% is 45 and not 0.45."""
    return bool(re.search(r"%|percent|pct|prct", name, re.IGNORECASE))
