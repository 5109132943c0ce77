"""What a report is made of. The page's template draws all of these, and the terminal the tables."""

import base64
import math
from collections.abc import Sequence
from dataclasses import dataclass, field
from decimal import ROUND_CEILING, ROUND_FLOOR, Context

from markupsafe import Markup

from kanbench.equations.constants import decimal
from kanbench.equations.legend import rounded_inwards

NO_VALUE = "–"


@dataclass(frozen=True)
class Text:
    text: str
    style: str = "plain"  # or heading, note, warning, code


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

    def as_text(self) -> str:
        above = [label for label, span in self.groups for _ in range(span)]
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
        """In pixels, from the PNG's header."""
        return int.from_bytes(self.png[16:20], "big")


@dataclass(frozen=True)
class MathBlock:
    """Lines `left = terms`, in MathML. A line breaks between terms, or if need be between their factors."""

    lines: Sequence[tuple[Markup | None, Sequence[Sequence[Markup]]]]


@dataclass(frozen=True)
class Group:
    blocks: Sequence["Block"]
    style: str = "row"  # side by side; or card, scrolled, or folded under `summary`
    summary: str = ""


Block = Text | Bullets | Figures | TableBlock | Image | MathBlock | Group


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
