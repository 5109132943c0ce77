"""Recognising the groups that have a usual name.

A column gets a role from its dimension. Where several properties share a dimension, as a kinematic viscosity
and a diffusivity do, its name must also say which it is.
"""

import re
from collections import defaultdict
from collections.abc import Iterator
from functools import cache
from itertools import islice, product
from typing import NamedTuple

from kanbench.dimensions.quantities import Powers, Quantity, System
from kanbench.dimensions.units import Dimension, read_unit
from kanbench.equations.names import ascii_words, split_unit

# (role, unit, what the words of the name must hold). The first that applies counts, and "" is no role.
_ROLES = (
    ("c", "m/s", r"sound|sonic|acoustic"),
    ("", "m/s", r"^[ac]$|light|wave"),
    ("km", "m/s", r"mass ?transfer|^[kh] ?[cml]$"),
    ("v", "m/s", ""),
    ("L", "m", ""),
    ("t", "s", ""),
    ("", "kg/m3", r"conc|^c\b"),
    ("rho", "kg/m3", ""),
    ("", "Pa s", r"gamma|flow"),
    ("mu", "Pa s", ""),
    ("nu", "m2/s", r"\bnu\b|visc"),
    ("alpha", "m2/s", r"\balpha\b|thermal"),
    ("D", "m2/s", r"^d ?(ab|m)?$|(mass|molecular) diff|diffusion"),
    ("", "J/(kg K)", r"^(r|s|c ?v)\b|entropy|gas constant"),
    ("cp", "J/(kg K)", ""),
    ("ks", "W/(m K)", r"solid|wall|metal|\bfin\b|^k ?[sw]$"),
    ("k", "W/(m K)", ""),
    ("h", "W/(m2 K)", ""),
    ("G", "kg/(m2 s)", ""),
    ("g", "m/s2", r"^g\b|grav"),
    ("beta", "1/K", ""),
    ("sigma", "N/m", r"sigma|gamma|tension|surface"),
    ("dp", "Pa", r"^(d|delta) ?p\b|pressure (drop|diff|loss)"),
)
_REPEATABLE = ("L", "v")  # with any other role twice, it is unclear which columns belong together
_FLOW = {"v", "G", "mu", "nu", "beta"}
_MOST_READINGS = 12  # of one formula, by the choice of its length and velocity
# Each formula has the roles above and below the line.
_FORMULAS = {
    "Re": ("rho v L / mu", "G L / mu", "v L / nu"),
    "Pr": ("cp mu / k", "nu / alpha", "nu rho cp / k", "mu / rho alpha"),
    "Nu": ("h L / k",),
    "Bi": ("h L / ks",),
    "Sc": ("nu / D", "mu / rho D"),
    "Sh": ("km L / D",),
    "Fo": ("alpha t / L2", "k t / rho cp L2", "ks t / rho cp L2"),
    "Ma": ("v / c",),
    "Fr": ("v / g0.5 L0.5",),
    "We": ("rho v2 L / sigma", "G2 L / rho sigma"),
    "Eu": ("dp / rho v2", "dp rho / G2"),
    "Gr": ("g beta dT L3 / nu2", "g beta dT L3 rho2 / mu2"),
    "Ra": ("g beta dT L3 / nu alpha", "g beta dT L3 rho2 cp / mu k", "g beta dT L3 rho cp / nu k"),
    "Pe": ("rho cp v L / k", "G cp L / k", "v L / alpha"),
    "St": ("h / rho cp v", "h / G cp"),
    "Ca": ("mu v / sigma",),
    "Oh": ("mu / rho0.5 sigma0.5 L0.5",),
    "Eo": ("rho g L2 / sigma",),
    "Ga": ("g L3 / nu2", "g L3 rho2 / mu2"),
}
DERIVED = ("Ra", "Pe", "St", "Ca", "Oh", "Eo", "Ga")  # products of the others, and second choice to them


class Named(NamedTuple):
    groups: dict[Powers, str]  # of the inputs
    scales: dict[Powers, str]  # the target over such a product of the inputs has that name


@cache
def _dimension(unit: str) -> Dimension:
    return read_unit(unit).dimension


def _role(quantity: Quantity) -> str:
    unit = quantity.unit
    if unit.dimension == _dimension("K"):
        return "dT" if quantity.reference or not unit.is_temperature else ""
    words = " ".join(ascii_words(split_unit(quantity.name)[0])).casefold()
    fitting = (
        role for role, own, hint in _ROLES if _dimension(own) == unit.dimension and re.search(hint, words)
    )
    return next(fitting, "")


def _holders(system: System) -> dict[str, list[int]]:
    """For each role, the positions of the quantities that have it. The target comes last."""
    holders = defaultdict(list)
    for position, quantity in enumerate((*system.inputs, system.target)):
        holders[_role(quantity)].append(position)
    if not _FLOW & set(holders) and "t" in holders and "ks" not in holders:  # conduction in a solid
        holders["ks"] = holders.pop("k", [])
    elif not _FLOW & set(holders):  # h L / k could be either Nu or Bi
        holders.pop("k", None)
    return {role: own for role, own in holders.items() if len(own) == 1 or role in _REPEATABLE}


def _readings(formula: str, holders: dict[str, list[int]], count: int) -> Iterator[list[float]]:
    exponents = {
        role: sign * float(power or 1)
        for sign, side in zip((1, -1), formula.split("/"), strict=True)
        for role, power in re.findall(r"([A-Za-z]+)([\d.]*)", side)
    }
    for positions in islice(product(*(holders.get(role, []) for role in exponents)), _MOST_READINGS):
        powers = dict(zip(positions, exponents.values(), strict=True))
        yield [powers.get(position, 0.0) for position in range(count)]


def named_groups(system: System) -> Named:
    named, holders = Named({}, {}), _holders(system)
    for name, formulas in _FORMULAS.items():
        for formula in formulas:
            for *powers, of_target in _readings(formula, holders, len(system.inputs) + 1):
                if of_target == 0:
                    named.groups[tuple(powers)] = name
                elif of_target == 1:
                    named.scales[tuple(0.0 - power for power in powers)] = name
    return named
