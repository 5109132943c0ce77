"""The dimensionless groups of a system, and the scales of its target, by Buckingham's theorem.

Given a set of repeating quantities with independent dimensions, each other quantity over the product of their
powers that has its dimension is a group. The pool holds these for many such sets, and the named groups.
"""

import math
from collections.abc import Iterable
from fractions import Fraction
from typing import NamedTuple

import numpy as np

from kanbench.dimensions.named import DERIVED, named_groups
from kanbench.dimensions.quantities import Powers, System, dimension_matrix
from kanbench.dimensions.units import dimension_text
from kanbench.errors import InputError
from kanbench.network.graph import Floats
from kanbench.network.intervals import HIGH, LOW

SAMPLE = slice(400)  # the rows on which groups are compared
_DRAWS = 300  # of repeating sets. Up to about eight quantities that finds them all.
_MOST_GROUPS = 400
_TOLERANCE = 1e-8
# What a group costs a reader: with a usual name, with a less usual one, and with none
_NAMED_COST, _DERIVED_COST, _UNNAMED_COST = 0.0, 1.0, 2.0
_POWER_COST, _ROOT_COST = 0.1, 0.3  # for each unit of an exponent, and for each that is not whole
_VANISHING_COST = 1.0  # of a scale that may be zero


class Group(NamedTuple):
    """A dimensionless product or, as a scale, one with the target's dimension."""

    powers: Powers
    name: str  # empty if it has no usual one
    cost: float


class Pool(NamedTuple):
    """Each list has the cheapest first."""

    groups: list[Group]
    scales: list[Group]
    size: int  # of a complete basis


def independent(vectors: Iterable[Floats | Powers], most: int) -> list[int]:
    """The positions of those that are no combination of earlier ones."""
    kept: list[int] = []
    directions: list[Floats] = []
    for position, vector in enumerate(vectors):
        if len(kept) == most:
            break
        rest = np.asarray(vector, dtype=np.float64)
        for direction in directions:
            rest = rest - (rest @ direction) * direction
        if (length := math.sqrt(rest @ rest)) > _TOLERANCE:
            kept.append(position)
            directions.append(rest / length)
    return kept


def _fractions(powers: Floats) -> list[Fraction]:
    return [
        Fraction(power).limit_denominator(1000) if abs(power) > _TOLERANCE else Fraction() for power in powers
    ]


def _smallest_whole(powers: Floats) -> Powers:
    """The same group with the smallest whole exponents, of which the first is positive."""
    fractions = _fractions(powers / powers[np.abs(powers) > _TOLERANCE][0])
    multiple = math.lcm(*(fraction.denominator for fraction in fractions))
    return tuple(float(fraction * multiple) for fraction in fractions)


def _cost(powers: Powers, name: str) -> float:
    if name:
        return _DERIVED_COST if name in DERIVED else _NAMED_COST
    return _UNNAMED_COST + sum(_POWER_COST * abs(p) + _ROOT_COST * (p % 1 != 0) for p in powers)


def _fundamental(system: System) -> tuple[set[Powers], set[Powers], int]:
    """The groups and the scales of many repeating sets, and the size of a basis."""
    wanted = dimension_matrix([*system.inputs, system.target])
    matrix, count = wanted[:-1], len(system.inputs)
    rank = len(independent(matrix, matrix.shape[1]))
    rng = np.random.default_rng(0)
    orders = (rng.permutation(count) for _ in range(_DRAWS))
    sets = {tuple(sorted(order[independent(matrix[order], rank)].tolist())) for order in orders}
    groups, scales = set[Powers](), set[Powers]()
    for repeating in map(list, sets):
        products = np.zeros((count + 1, count))
        products[:, repeating] = wanted @ np.linalg.pinv(matrix[repeating])
        groups |= set(
            map(tuple, np.delete(np.eye(count) - products[:-1], repeating, axis=0).round(9).tolist())
        )
        scales.add(tuple(map(float, _fractions(products[-1]))))
    return {_smallest_whole(np.array(powers)) for powers in groups}, scales, count - rank


def _upright(system: System, powers: Powers) -> Powers | None:
    """The group or its reciprocal: one that is defined, with more above the line, or else under one."""
    options = [p for p in (powers, tuple(0.0 - power for power in powers)) if system.bounds(p) is not None]
    if len(options) < 2:
        return next(iter(options), None)
    if lead := sum(powers):
        return options[lead < 0]
    return options[bool(np.nanmedian(np.abs(system.values(powers, SAMPLE))) > 1)]


def _groups(system: System, found: set[Powers], names: dict[Powers, str]) -> list[Group]:
    groups = [Group(p, name, _cost(p, name)) for p, name in names.items() if system.bounds(p) is not None]
    unnamed = found - {_smallest_whole(np.array(group.powers)) for group in groups}
    for powers in sorted(unnamed, key=lambda powers: (_cost(powers, ""), powers))[:_MOST_GROUPS]:
        if upright := _upright(system, powers):
            is_column = np.count_nonzero(powers) == 1  # a pure number that the table already holds
            groups.append(Group(upright, "", _NAMED_COST if is_column else _cost(powers, "")))
    return sorted(groups, key=lambda group: group.cost)


def _scales(system: System, found: set[Powers], names: dict[Powers, str]) -> list[Group]:
    scales = []
    for powers in sorted(found | set(names), reverse=True):
        if (bounds := system.bounds(powers)) is not None:
            name = names.get(powers, "")
            cost = _cost(powers, name) + _VANISHING_COST * (bounds[LOW] <= 0 <= bounds[HIGH])
            scales.append(Group(powers, name, cost))
    return sorted(scales, key=lambda scale: scale.cost)


def make_pool(system: System) -> Pool:
    """Only products that are defined on the whole range of the columns take part."""
    (groups, scales, size), names = _fundamental(system), named_groups(system)
    pool = Pool(_groups(system, groups, names.groups), _scales(system, scales, names.scales), size)
    if not pool.scales or len(independent((group.powers for group in pool.groups), size)) < size:
        box = system.table.tight_box
        reaching = [q for q in system.inputs if q.unit.dimension and box[q.column, LOW] <= q.unit.zero]
        listed = ", ".join(f"{q.name!r} ({dimension_text(q.unit.dimension)})" for q in reaching)
        raise InputError(
            f"The dimensionless groups would divide by, or take the root of, a column that reaches zero or "
            f"below: {listed}. Add a reference value of that dimension as a column with its unit, or drop "
            "such rows."
        )
    return pool


def combined(system: System, first: Group, second: Group, known: list[Group]) -> list[Group]:
    """Their product and their ratio, where those are new."""
    products = {_smallest_whole(np.add(first.powers, sign * np.array(second.powers))) for sign in (1, -1)}
    return _groups(system, products - {_smallest_whole(np.array(group.powers)) for group in known}, {})
