"""ASCII identifiers for columns with any name."""

import keyword
import re
import unicodedata
from collections import Counter, defaultdict
from collections.abc import Iterable
from itertools import chain, count

from kanbench.network.library import FUNCTIONS

_RESERVED = {*keyword.kwlist, *FUNCTIONS, "sqrt", "maximum", "pi"}
_LONGEST = 40  # characters; with the exports' prefixes and suffixes it stays within Fortran's 63
_COMFORTABLE = 30  # a longer symbol is made only where it takes more to tell columns apart
_FILLERS = {"the", "and", "for", "les", "des", "der", "die", "das"}
_TRAILING_UNIT = re.compile(r"(.*\S)\s*(?:\(([^()]+)\)|\[([^\[\]]+)\])", re.DOTALL)
# What makes the brackets after it part of a formula, as in `Fe/(Fe+Mg)` and `log(Re)`
_FORMULA = re.compile(r"(?:[/*^×·] ?|(?<![A-Za-z_])(?:ln|lg|[Ll]og\d*|exp|sqrt|sin|cos|tan))\([^()]+\)$")
_HUMPS = re.compile(r"(?<=[a-z])(?=[A-Z])")


def ascii_words(text: str, fallback: str = "x") -> list[str]:
    """`Δp fuel` gives Delta, p, fuel. Text with no Latin or Greek letter or digit gives the fallback."""
    spelled = "".join(_spell(character) for character in unicodedata.normalize("NFKD", text))
    words = re.findall(r"[A-Za-z0-9]+", spelled) or [fallback]
    return [fallback, *words] if words[0][0].isdigit() else words


def split_unit(name: str) -> tuple[str, str]:
    """`T (°C)` gives `T` and `°C`; a name without brackets gives itself and no unit."""
    found = _TRAILING_UNIT.fullmatch(name)
    return (found[1], found[2] or found[3]) if found and not _FORMULA.search(name) else (name, "")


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

    def for_columns(self, columns: list[str]) -> list[str]:
        """One for each name. Valid names choose first, so `a b` never takes `a_b`."""
        kept = {}
        for position, name in enumerate(columns):
            if re.fullmatch(r"[A-Za-z]\w*", name, re.ASCII) and len(name) <= _LONGEST:
                kept[position] = self.unique(name)
        made = _abbreviations(_column_words(columns))
        return [kept.get(position) or self.unique(symbol) for position, symbol in enumerate(made)]

    def unique(self, name: str) -> str:
        if name in _RESERVED:
            name += "_"
        if name in self._taken:
            return self.numbered(f"{name.rstrip('_')}_", start=2)
        self._taken.add(name)
        return name

    def numbered(self, stem: str, start: int = 1) -> str:
        return self.unique(next(f"{stem}{n}" for n in count(start) if f"{stem}{n}" not in self._taken))


def _column_words(columns: list[str]) -> list[list[str]]:
    """Without the brackets at a name's end, unless only they tell two columns apart."""
    bare = [split_unit(name)[0] for name in columns]
    uses = Counter(bare)
    return [_words(short if uses[short] == 1 else name) for short, name in zip(bare, columns, strict=True)]


def _words(name: str) -> list[str]:
    parts = (_HUMPS.split(word) if len(word) > _COMFORTABLE else [word] for word in ascii_words(name))
    return list(chain.from_iterable(parts))


def _abbreviations(names: list[list[str]]) -> list[str]:
    """Each name's words, joined. A long name keeps its first word and those that set it apart."""
    holders: dict[str, set[int]] = defaultdict(set)  # the names that contain a word
    for position, words in enumerate(names):
        for word in words:
            holders[word].add(position)
    chosen = (words if _length(words) <= _COMFORTABLE else _telling_words(words, holders) for words in names)
    return ["_".join(words)[:_LONGEST].rstrip("_") for words in chosen]


def _telling_words(words: list[str], holders: dict[str, set[int]]) -> list[str]:
    words = list(dict.fromkeys(words))
    kept, alike = [words[0]], holders[words[0]]
    while True:
        # Of two words that rule out as many other names, the longer is less likely to be "of" or "the".
        best = min(words, key=lambda word: (len(alike & holders[word]), -min(len(word), 4)))
        if alike <= holders[best]:
            break
        kept.append(best)
        alike = alike & holders[best]
    for word in sorted(words, key=lambda word: (len(word) <= 3, len(holders[word]))):
        is_filler = (len(word) <= 2 and word.islower()) or word.lower() in _FILLERS
        if word not in kept and not is_filler and _length([*kept, word]) <= _COMFORTABLE:
            kept.append(word)
    return [word for word in words if word in kept]


def _length(words: list[str]) -> int:
    return len("_".join(words))
