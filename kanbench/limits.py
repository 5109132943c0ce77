"""Checks of numeric parameters, in the same words for the engine, the layers and the other models."""

import math
from collections.abc import Collection
from dataclasses import dataclass
from numbers import Integral, Real
from typing import Any

from kanbench.errors import InputError


@dataclass(frozen=True)
class Limits:
    least: float
    most: float = math.inf
    whole: bool = False
    excluded: tuple[float, ...] = ()  # the ends that are not allowed themselves

    def __str__(self) -> str:
        span = f"{'above' if self.least in self.excluded else 'at least'} {self.least:g}"
        if self.most < math.inf:
            span += f" and {'below' if self.most in self.excluded else 'at most'} {self.most:g}"
        return f"a {'whole ' * self.whole}number, {span}"

    def check(self, name: str, value: Any) -> None:
        if not self._allows(value):
            raise InputError(f"{name} must be {self}, not {value!r}.")

    def _allows(self, value: Any) -> bool:
        is_number = isinstance(value, Integral if self.whole else Real) and not isinstance(value, bool)
        return is_number and self.least <= value <= self.most and value not in self.excluded


def counts(least: int = 1, most: float = math.inf) -> Limits:
    return Limits(least, most, whole=True)


def check_widths(
    name: str, widths: Any, most: int, kinds: tuple[type[Collection], ...] = (Collection,)
) -> None:
    if not isinstance(widths, kinds):
        raise InputError(f"{name} must be a list of layer widths, not {widths!r}.")
    for width in widths:
        counts(most=most).check(f"{name}: each width", width)


def check_ends(name: str, ends: Any) -> None:
    """A low and a high end, of which None leaves one open."""
    is_pair = isinstance(ends, tuple | list) and len(ends) == 2
    if not is_pair or not all(end is None or Limits(-math.inf)._allows(end) for end in ends):
        raise InputError(f"{name} must be (low, high), each a number or None, not {ends!r}.")
    low, high = (
        limit if end is None else end for end, limit in zip(ends, (-math.inf, math.inf), strict=True)
    )
    if low >= high:
        raise InputError(f"{name} must have its low end below its high end, not {ends!r}.")
