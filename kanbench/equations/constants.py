"""A network's constants as sympy numbers that print every digit and no more."""

import math
from decimal import Decimal
from fractions import Fraction
from functools import lru_cache

import sympy

_LARGEST_INTEGER = 10**6  # beyond it, exact integers grow without bound in sympy and overflow in NumPy
_LARGEST_DENOMINATOR = 100
_SHORT_DECIMAL = 10  # digits; a constant that was rounded to fewer is not taken for a fraction


@lru_cache(maxsize=4096)
def constant(value: float) -> sympy.Expr:
    """An integer, a simple fraction, one times pi or 1/pi, or else a float with the same bits."""
    value = float(value)
    if value.is_integer() and abs(value) < _LARGEST_INTEGER:
        return sympy.Integer(int(value))
    digits = len(Decimal(repr(value)).normalize().as_tuple().digits)
    if digits > _SHORT_DECIMAL and abs(value) < 1000:
        for unit, size in ((sympy.S.One, 1.0), (sympy.pi, math.pi), (1 / sympy.pi, 1 / math.pi)):
            ratio = Fraction(value / size).limit_denominator(_LARGEST_DENOMINATOR)
            # Two units in the last place: p / q * pi and p * pi / q round differently.
            tolerance = 0 if size == 1 else 2 * math.ulp(value)
            if ratio and abs(float(ratio) * size - value) <= tolerance:
                return sympy.Rational(ratio.numerator, ratio.denominator) * unit
    return sympy.Float(value, max(15, digits))


def exponent(value: float) -> sympy.Expr:
    """As `constant`, but a half is exact, so that it prints as a square root."""
    return sympy.Rational(value) if abs(value) == 0.5 else constant(value)


def decimal(value: float) -> str:
    """The shortest text that reads back as the same float, with a power of ten in place of many zeros."""
    number = Decimal(repr(float(value))).normalize()
    return format(number, "f" if 1e-4 <= abs(value) < _LARGEST_INTEGER or value == 0 else "e").replace(
        "e+", "e"
    )
