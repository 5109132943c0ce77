"""The identity of a constant: a plain float is free, and a `Held` one is not moved by any fit."""

from collections.abc import Callable
from typing import Any


def _keeping_hold(operation: Callable[[Any, Any], Any], zero_absorbs: bool = False) -> Any:
    def apply(self: "Held", other: Any) -> Any:
        result = operation(self, other)
        stays_held = type(other) is Held or (zero_absorbs and self == 0)
        return Held(result) if stays_held and type(result) is float else result

    return apply


class Held(float):
    """A number that belongs to the equation's form, such as the 2 of `x**2` or the weight of a bare `x`.

    Arithmetic among held numbers gives a held number, and so does a held zero times anything. All other
    results are free. A rewrite therefore keeps track of what may be fitted without any code of its own.
    """

    __slots__ = ()

    __add__ = _keeping_hold(float.__add__)
    __sub__ = _keeping_hold(float.__sub__)
    __pow__ = _keeping_hold(float.__pow__)
    __mul__ = _keeping_hold(float.__mul__, zero_absorbs=True)
    __rmul__ = _keeping_hold(float.__rmul__, zero_absorbs=True)
    __truediv__ = _keeping_hold(float.__truediv__, zero_absorbs=True)

    def __neg__(self) -> "Held":
        return Held(0.0 - self)

    def __abs__(self) -> "Held":
        return -self if self < 0 else self


ZERO: float = Held(0.0)
ONE: float = Held(1.0)


def is_held(constant: float) -> bool:
    return type(constant) is Held
