"""A formula as a tree, in the order and grouping in which it was written."""

import math
from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from kanbench.network.graph import Floats
from kanbench.network.library import FUNCTIONS


@dataclass(frozen=True)
class Number:
    value: float


@dataclass(frozen=True)
class Constant:
    name: str


@dataclass(frozen=True)
class Column:
    position: int


@dataclass(frozen=True)
class Lookup:
    """One entry for each level of a categorical column."""

    position: int
    entries: tuple[Number | Constant, ...]


@dataclass(frozen=True)
class Negative:
    operand: "Expression"


@dataclass(frozen=True)
class Sum:
    terms: tuple["Expression", ...]


@dataclass(frozen=True)
class Product:
    factors: tuple["Expression", ...]  # a divisor is a power of -1


@dataclass(frozen=True)
class Power:
    base: "Expression"
    exponent: "Expression"


@dataclass(frozen=True)
class Call:
    function: str  # of the network's library
    argument: "Expression"


@dataclass(frozen=True)
class Defined:
    """A read of a part that was given a name."""

    name: str
    expression: "Expression"


@dataclass(frozen=True)
class Learned:
    """A part that the search fills."""

    inputs: tuple[int, ...]
    span: tuple[int, int]  # of its call in the text


Expression = Number | Constant | Column | Lookup | Negative | Sum | Product | Power | Call | Defined | Learned


def children(expression: Expression) -> tuple[Expression, ...]:
    match expression:
        case Sum(parts) | Product(parts):
            return parts
        case Lookup(_, entries):
            return entries
        case Negative(inner) | Call(_, inner) | Defined(_, inner):
            return (inner,)
        case Power(base, exponent):
            return base, exponent
    return ()


def walk(expression: Expression) -> Iterator[Expression]:
    """Every part, from left to right."""
    waiting = [expression]
    while waiting:
        yield (part := waiting.pop())
        waiting += reversed(children(part))


def constant_names(expression: Expression) -> list[str]:
    return list(dict.fromkeys(part.name for part in walk(expression) if isinstance(part, Constant)))


def learned_parts(expression: Expression) -> list[Learned]:
    return list(dict.fromkeys(part for part in walk(expression) if isinstance(part, Learned)))


def inputs_read(expression: Expression) -> list[int]:
    """With those that its learned parts may read."""
    own = {part.position for part in walk(expression) if isinstance(part, Column | Lookup)}
    return sorted(own.union(*(part.inputs for part in learned_parts(expression))))


def degree(expression: Expression, names: Collection[str]) -> float:
    """As a polynomial in those constants, and infinite if it is none."""
    if isinstance(expression, Constant):
        return float(expression.name in names)
    degrees = [degree(child, names) for child in children(expression)]
    if isinstance(expression, Power | Call):
        return math.inf if any(degrees) else 0.0
    return sum(degrees) if isinstance(expression, Product) else max(degrees, default=0.0)


def evaluate(expression: Expression, X: Floats, values: Mapping[str, float]) -> Any:
    """A number, or one for each row. A learned part counts as 1."""
    match expression:
        case Number(value):
            return np.float64(value)
        case Constant(name):
            return np.float64(values[name])
        case Column(position):
            return X[:, position]
        case Lookup(position, entries):
            return np.array([evaluate(entries[int(code)], X, values) for code in X[:, position]])
    parts = [evaluate(child, X, values) for child in children(expression)]
    match expression:
        case Negative():
            return -parts[0]
        case Sum() | Defined():
            return sum(parts)
        case Power():
            return parts[0] ** parts[1]
        case Call(function):
            return FUNCTIONS[function].apply(np, parts[0], 1)
    return math.prod(parts, start=np.float64(1))
