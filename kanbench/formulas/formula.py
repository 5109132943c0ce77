"""A formula as the user gave it."""

from collections.abc import Mapping
from dataclasses import dataclass

from kanbench.formulas.tree import Expression


@dataclass(frozen=True)
class Formula:
    text: str
    expressions: tuple[Expression, ...]  # one for each output
    starts: Mapping[str, float | None]  # for each constant, in the order of reading
    own_names: frozenset[str]  # of its constants and its named parts
