"""Reading a unit as people type it in a header.

pint knows each unit's name and size. The grammar is ours, since engineers write `W/m²·K` and `kg/m2-s` with
everything after the slash below the line.
"""

import re
import unicodedata
from collections import Counter
from collections.abc import Iterator
from fractions import Fraction
from functools import cache
from typing import NamedTuple

import pint

from kanbench.errors import InputError

Dimension = tuple[tuple[str, Fraction], ...]  # sorted, as (("length", 1), ("time", -1))
TEMPERATURE: Dimension = (("temperature", Fraction(1)),)

_LONGEST = 80  # characters
_SIZES = 1e-100, 1e100  # in SI units
_PURE = {"", "-", "--", "–", "—", "/", "none", "unitless", "nondimensional", "fraction", "ratio"}
# Usual spellings that pint lacks, or reads as something rare: Nm as a yarn count, cfm as a centifermi
_SPELLINGS = {
    **{"Nm": "N m", "kNm": "kN m", "Nmm": "N mm", "Pas": "Pa s", "mPas": "mPa s", "μPas": "μPa s"},
    **{"cfm": "ft3/min", "cfs": "ft3/s", "gpm": "gal/min", "lpm": "L/min", "kmh": "km/h", "MWd": "MW d"},
    **{"GWd": "GW d", "lbm": "lb", "psia": "psi", "bara": "bar", "R": "°R", "Kg": "kg", "KW": "kW"},
    **{"KJ": "kJ", "KN": "kN", "KPa": "kPa", "kpa": "kPa", "Mpa": "MPa", "Gpa": "GPa", "Kelvin": "K"},
    **{"°": "deg", "Celsius": "°C", "Fahrenheit": "°F"},
}
_RUN_TOGETHER = re.compile(r"(.+?)(°[CFR]|[KCFsh]|mol|m)")  # kgK, Ns
_DEGREES = re.compile(r"(?:°|\bdeg(?:rees?)?[ ._]?|\bo) ?([CFRK])\b")
_SUPERSCRIPT = re.compile("[⁻⁺]?[⁰¹²³⁴⁵⁶⁷⁸⁹]+")
_NUMBER = r"\d+(?:\.\d+)?"
_FACTOR = re.compile(
    rf"""\s* (?P<sign>[*·⋅×∙.-])? \s* (?P<slash>/)? \s*
    (?: (?P<name>(?:[^\W\d]|°)+|%|‰) | \((?P<group>[^()]+)\) | (?P<number>{_NUMBER}(?:[eE][-+]?\d+)?) )
    (?: \s*(?:\^|\*\*)\s* (?: [({{](?P<fraction>[-+]?{_NUMBER}(?:/[1-9])?)[)}}] | (?P<power>[-+]?{_NUMBER}) )
      | (?P<suffix>-?\d) )? \s*""",
    re.VERBOSE,
)
_DIFFERENCE_NAME = re.compile(
    r"Δ|∆|(?<![A-Za-z])(?:[dD]_?T|d_?t)(?![a-z]{4})|(?<![A-Za-z])T\w* ?[-−] ?T"
    r"|(?i:delta|diff|(?<![a-z])(?:rise|drop|increase|change|excess)(?![a-z])|superheat|subcool|lmtd)"
)
_TEMPERATURE_NAME = re.compile(r"(?i:temp)|(?<![A-Za-z])[dD]?T|(?<![A-Za-z])t(?![a-z])")
_ELECTRIC_NAME = re.compile(r"(?i:charge|capacit|^[qc](?![a-z]))")


class Unit(NamedTuple):
    """A reading x is `factor * (x - zero)` in SI units."""

    dimension: Dimension = ()
    factor: float = 1.0
    zero: float = 0.0  # -273.15 for a temperature in °C
    is_temperature: bool = False  # one on a scale, and not a difference


@cache
def _registry() -> pint.UnitRegistry:
    return pint.UnitRegistry()


def _known(name: str) -> str | None:
    try:
        return _registry().get_name(name)
    except pint.PintError:
        return None


def _names(word: str, is_below: bool, before: list[str]) -> list[tuple[str, Fraction]]:
    """pint's names for one word, with their powers. `before` holds the words that came before it."""
    if word in _SPELLINGS:
        return list(_powers(_SPELLINGS[word]))
    if is_below and word in ("C", "F") and len(before) != 1:  # W/m2C and 1/C, but not J/C
        word = f"°{word}"
    is_pair = is_below and (word in ("mK", "mC") or (word == "ms" and before in (["kg"], ["g"])))
    if not is_pair and (name := _known(word)) is not None:
        return [(name, Fraction(1))] if name else []
    pair = _RUN_TOGETHER.fullmatch(word)
    if not pair or not (first := _known(pair[1])):
        raise ValueError(f"{word!r} is no unit that is known")
    return [(first, Fraction(1)), *_names(pair[2], is_below, [*before, pair[1]])]


def _powers(
    text: str, is_below: bool = False, before: list[str] | None = None
) -> Iterator[tuple[str, Fraction]]:
    """Each unit's name, or each number, with its power."""
    before = [] if before is None else before
    at, sign = 0, 1
    while at < len(text):
        if not (found := _FACTOR.match(text, at)):
            raise ValueError(f"{text[at:]!r} cannot be read")
        at, sign = found.end(), -1 if found["slash"] else sign
        power = sign * Fraction(found["fraction"] or found["power"] or found["suffix"] or 1)
        if found["number"]:
            if found.start() and not (found["slash"] or found["sign"]):  # m 2 is a slip, and no 2 m
                raise ValueError(f"the {found['number']} is neither an exponent nor a factor")
            yield found["number"], power
        elif found["group"]:
            yield from ((n, p * power) for n, p in _powers(found["group"], is_below or power < 0, before))
        else:
            *firsts, (last, own) = _names(found["name"], is_below or power < 0, before) or [
                ("1", Fraction(1))
            ]
            # The exponent of Nm2 belongs to the m.
            yield from ((name, p * sign) for name, p in firsts)
            yield last, own * power
            before.append(found["name"])


def _plain(text: str) -> str:
    text = (
        text.strip().removeprefix("[").removesuffix("]").removesuffix(".").replace("º", "°").replace("˚", "°")
    )
    text = unicodedata.normalize("NFKC", _SUPERSCRIPT.sub(lambda found: f"^{found[0]}", text))
    text = re.sub(r"(?i:wt|vol|mass|mol)[ .-]*%", "%", text.replace("−", "-").replace("∆", "Δ"))
    return _DEGREES.sub(lambda found: "K" if found[1] == "K" else f"°{found[1]}", text).strip()


def _read(text: str) -> Unit:
    dimension, factor, zero = Counter[str](), 1.0, 0.0
    powers = list(_powers(text))
    for name, power in powers:
        if name[0].isdigit():
            factor *= float(name) ** float(power)
            continue
        origin = _registry().Quantity(0.0, name)
        at_zero = origin.to_base_units().magnitude
        own = {base.strip("[]"): Fraction(str(p)) for base, p in origin.dimensionality.items()}
        if at_zero and tuple(own.items()) != TEMPERATURE:
            raise ArithmeticError  # a logarithmic unit, such as dB
        size = (_registry().Quantity(1.0, name) - origin).to_base_units().magnitude
        dimension.update({base: p * power for base, p in own.items()})  # type: ignore[misc]
        factor *= size ** float(power)
        zero = -round(at_zero / size, 6) if len(powers) == 1 else 0.0
    if not _SIZES[0] < factor < _SIZES[1]:
        raise ArithmeticError
    bases = tuple(sorted((base, Fraction(power)) for base, power in dimension.items() if power))
    if bases != TEMPERATURE or any(name.startswith("delta_") for name, _ in powers):
        return Unit(bases, factor)
    return Unit(bases, factor, zero, is_temperature=True)


def read_unit(text: str, column: str = "") -> Unit:
    """The column's name tells a temperature from a difference, and a bare C or F from coulomb and farad."""
    plain = _plain(text)
    if plain.strip("()").casefold() in _PURE:
        return Unit()
    problem = f"The unit {text!r} of column {column!r} cannot be used"
    if plain in ("C", "F") and not _ELECTRIC_NAME.search(column):
        if not (_TEMPERATURE_NAME.search(column) or _DIFFERENCE_NAME.search(column)):
            raise InputError(f"{problem}: write °{plain}, or {'coulomb' if plain == 'C' else 'farad'}.")
        plain = f"°{plain}"
    try:
        if len(plain) > _LONGEST:
            raise ValueError(f"it has over {_LONGEST} characters")
        unit = _read(plain)
    except ValueError as error:
        raise InputError(f"{problem}: {error}. Write it like kg/m3, W/(m K) or °C, or - for none.") from None
    except (ArithmeticError, pint.PintError):
        raise InputError(f"{problem}: it is no plain multiple of an SI unit.") from None
    is_difference = unit.is_temperature and _DIFFERENCE_NAME.search(column)
    return Unit(unit.dimension, unit.factor) if is_difference else unit


def dimension_text(dimension: Dimension) -> str:
    """As `mass / (length time^2)`."""
    above, below = (
        [base if abs(power) == 1 else f"{base}^{abs(power)}" for base, power in dimension if sign * power > 0]
        for sign in (1, -1)
    )
    under = " ".join(below) if len(below) == 1 else f"({' '.join(below)})"
    return (" ".join(above) or "1") + (f" / {under}" if below else "")
