"""What a report is made of. The page's template draws all of these, and the terminal the tables."""

import base64
import math
import unicodedata
from collections.abc import Sequence
from dataclasses import dataclass, field
from decimal import ROUND_CEILING, ROUND_FLOOR, Context
from itertools import zip_longest
from typing import TYPE_CHECKING, Union

from markupsafe import Markup

from kanbench.equations.constants import decimal
from kanbench.equations.legend import rounded_inwards

if TYPE_CHECKING:
    from kanbench.report.charts import Charts

NO_VALUE = "–"
DPI = 144  # of pictures. The page shows 96 to the inch, which leaves detail for dense screens.


@dataclass(frozen=True)
class Text:
    text: str
    style: str = "plain"  # or heading, note, warning, verdict, code


@dataclass(frozen=True)
class Bullets:
    items: Sequence[str]


@dataclass(frozen=True)
class Figures:
    """Large numbers, each over its label."""

    items: Sequence[tuple[str, str]]


@dataclass(frozen=True)
class TableBlock:
    header: Sequence[str]
    rows: Sequence[Sequence[str]]
    words: Sequence[int] = (0,)  # the columns that hold words and not numbers
    groups: Sequence[tuple[str, int]] = ()  # labels above the header, with the columns that each spans
    marked: Sequence[int] = ()  # rows that stand out
    caption: str = ""

    @property
    def above(self) -> list[str]:
        return [label for label, span in self.groups for _ in range(span)]

    @property
    def labels(self) -> list[str]:
        """For each column, its name as plain text where the header cannot be shown."""
        names = [name.striptags() if isinstance(name, Markup) else name for name in self.header]
        labels = [f"{group} {name}".strip() for group, name in zip_longest(self.above, names, fillvalue="")]
        return labels or [""] * max(map(len, self.rows), default=0)

    def as_text(self) -> str:
        above = self.above
        lines = [*([above] if above else []), self.header, *self.rows]
        widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
        return "\n".join(
            "  ".join(
                cell.ljust(width) if j in self.words else cell.rjust(width)
                for j, (cell, width) in enumerate(zip(line, widths, strict=True))
            ).rstrip()
            for line in lines
        )


@dataclass(frozen=True)
class Image:
    png: bytes
    description: str
    is_captioned: bool = True

    @property
    def uri(self) -> str:
        return "data:image/png;base64," + base64.b64encode(self.png).decode()

    @property
    def width(self) -> int:
        """In the page's pixels, from the PNG's header."""
        return int.from_bytes(self.png[16:20], "big") * 96 // DPI


@dataclass(frozen=True)
class MathBlock:
    """Lines `left = right`, in MathML."""

    lines: Sequence[tuple[Markup | None, Markup]]
    text: str  # what a reader gets who selects and copies it


@dataclass(frozen=True)
class CopyButtons:
    formats: Sequence[str]


@dataclass(frozen=True)
class RungChooser:
    header: Sequence[str]
    rows: Sequence[tuple[str, str, str, str]]  # each rung's number, name, size and score
    chosen: int
    blocks: Sequence["Block"]  # of the chosen rung
    packed: str  # the other rungs' HTML, and every rung's code


@dataclass(frozen=True)
class Group:
    blocks: Sequence["Block"]
    # Or another class of the style sheet, or folded under `summary`
    style: str = "row"
    summary: str = ""


Block = Union[Text, Bullets, Figures, TableBlock, Image, MathBlock, CopyButtons, RungChooser, Group, "Charts"]


@dataclass(frozen=True)
class Section:
    title: str
    blocks: Sequence[Block] = field(repr=False)
    short_title: str = ""


def heading(text: str) -> Text:
    return Text(text, "heading")


def note(text: str) -> Text:
    return Text(text, "note")


def folded(summary: str, *blocks: Block) -> Group:
    return Group(blocks, "folded", summary)


def number(value: float | None, digits: int = 4) -> str:
    if value is None:
        return NO_VALUE
    if not math.isfinite(value):
        return "undefined"
    return f"{value:,.0f}" if 10 ** (digits - 1) <= abs(value) < 1e10 else f"{value:.{digits}g}"


def valid_range(ends: tuple[float, float]) -> list[str]:
    """An input's range, as equations.txt and the exports state it."""
    return [decimal(end) for end in rounded_inwards(*ends)]


def proved_bounds(ends: tuple[float, float]) -> list[str]:
    """An output's bounds, rounded outward so that what was proved stays true."""
    modes = (ROUND_FLOOR, ROUND_CEILING)
    # The last bits are noise: 3.4699999999999998 is 3.47.
    rounded = (Context(6, mode).create_decimal(f"{end:.14g}") for end, mode in zip(ends, modes, strict=True))
    return [f"{float(end):.6g}" for end in rounded]


def share(value: float | None) -> str:
    """An R², with more decimals the closer it is to 1."""
    if value is None or not value > -10:
        return number(value, 3)
    nines = math.floor(-math.log10(max(1 - value, 1e-9)))
    return f"{value:z.{5 if nines < 4 or value == 1 else max(7, nines + 2)}f}"


def count(amount: int, noun: str) -> str:
    return f"{amount:,} {noun}{'' if amount == 1 else 's'}"


def short(text: str, width: int = 34) -> str:
    """Cut from the middle: long names tend to differ at their ends."""
    return text if len(text) <= width else f"{text[: width // 3]}…{text[-(width - width // 3 - 1) :]}"


def text_width(text: str) -> int:
    """In Latin letters, of which a Chinese or Japanese character takes two."""
    return len(text) if text.isascii() else sum(1 + (unicodedata.east_asian_width(c) in "WF") for c in text)
