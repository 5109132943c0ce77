"""ASCII identifiers for columns with any name."""

import keyword
import re
import unicodedata
from collections.abc import Iterable
from itertools import count

from kanbench.network.library import FUNCTIONS

_RESERVED = {*keyword.kwlist, *FUNCTIONS, "sqrt", "maximum", "pi"}
_LONGEST_KEPT = 40
_LONGEST_MADE = 24


def identifier(text: str, fallback: str = "x") -> str:
    """`Δp fuel` gives `Delta_p_fuel`. Text with no Latin or Greek letter or digit gives the fallback."""
    spelled = "".join(_spell(character) for character in unicodedata.normalize("NFKD", text))
    words = re.findall(r"[A-Za-z0-9]+", spelled) or [fallback]
    if words[0][0].isdigit():
        words.insert(0, fallback)
    return "_".join(words)[:_LONGEST_MADE].rstrip("_")


def greek_name(character: str) -> str | None:
    """`alpha` for α and `Delta` for Δ."""
    greek = re.fullmatch(r"GREEK (SMALL|CAPITAL) LETTER (\w+)", unicodedata.name(character, ""))
    if not greek:
        return None
    letter = greek[2].lower().replace("lamda", "lambda")  # Unicode's spelling
    return letter.title() if greek[1] == "CAPITAL" else letter


def _spell(character: str) -> str:
    if name := greek_name(character):
        return f" {name} "
    return "" if unicodedata.combining(character) else character


class Names:
    """Hands out identifiers, none twice."""

    def __init__(self, taken: Iterable[str] = ()) -> None:
        self._taken = {*_RESERVED, *taken}

    def for_columns(self, columns: list[tuple[str, str]]) -> list[str]:
        """One for each (name, unit). Valid names choose first, so `a b` never takes `a_b`."""
        kept = {}
        for position, (name, _) in enumerate(columns):
            if re.fullmatch(r"[A-Za-z]\w*", name, re.ASCII) and len(name) <= _LONGEST_KEPT:
                kept[position] = self.unique(name)
        return [
            kept.get(position) or self.unique(identifier(_without_unit(name, unit)))
            for position, (name, unit) in enumerate(columns)
        ]

    def unique(self, name: str) -> str:
        if name in _RESERVED:
            name += "_"
        if name in self._taken:
            return self.numbered(f"{name.rstrip('_')}_", start=2)
        self._taken.add(name)
        return name

    def numbered(self, stem: str, start: int = 1) -> str:
        return self.unique(next(f"{stem}{n}" for n in count(start) if f"{stem}{n}" not in self._taken))


def _without_unit(name: str, unit: str) -> str:
    return name.removesuffix(f"({unit})").removesuffix(f"[{unit}]") or name
