"""The columns as physical quantities, and products of their powers as nodes of a network."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from math import prod
from typing import NamedTuple

import numpy as np

from kanbench.dimensions.units import Unit
from kanbench.fitting.problem.problem import Problem
from kanbench.fitting.selection.rounding import significant
from kanbench.network.constants import ONE, ZERO, Held
from kanbench.network.graph import Floats, Ints, Network, Node, Shape, Term
from kanbench.network.surgery import ordered

Powers = tuple[float, ...]  # a product of quantities, by the exponent of each
_FACTOR_DIGITS = 13  # so that a conversion by 0.001 prints as such
_MOST_REFERENCES = 3


class Quantity(NamedTuple):
    name: str
    unit: Unit
    column: int = -1  # among the inputs; -1 for the target
    reference: "Quantity | None" = None  # the temperature from which this one is measured
    sign: float = 1.0  # of that difference, so that it is mostly positive

    def origin(self) -> Node:
        """The reading at which the quantity is zero, from the inputs."""
        if self.reference is None:
            return Node(Held(self.unit.zero))
        other = self.reference.unit
        ratio = conversion(other.factor / self.unit.factor)
        bias = Held(round(self.unit.zero - ratio * other.zero, 9))
        return Node(bias, (Term(ratio, (Shape(self.reference.column),)),))


def dimension_matrix(quantities: Sequence[Quantity]) -> Floats:
    """Quantities by base dimensions."""
    dimensions = [dict(quantity.unit.dimension) for quantity in quantities]
    bases = sorted({base for dimension in dimensions for base in dimension})
    return np.array([[float(dimension.get(base, 0)) for base in bases] for dimension in dimensions])


def conversion(factor: float) -> float:
    return Held(significant(factor, _FACTOR_DIGITS))


@dataclass(frozen=True, eq=False)
class System:
    """The numeric inputs and one target. `table` holds their readings."""

    table: Problem
    inputs: tuple[Quantity, ...]
    target: Quantity

    @cached_property
    def differences(self) -> tuple[Node, ...]:
        """A node for each input that is measured from another. They come first in every network."""
        nodes = []
        for quantity in self.inputs:
            if quantity.reference is not None:
                origin, sign = quantity.origin(), Held(quantity.sign)
                terms = [
                    Term(sign, (Shape(quantity.column),)),
                    *(Term(-sign * w, f) for w, f in origin.terms),
                ]
                terms.sort(key=lambda term: -term.weight)
                nodes.append(Node(-sign * origin.bias, tuple(terms), "dT"))
        return tuple(nodes)

    def product(self, powers: Powers, weight: float = 1.0) -> Term:
        """In SI units, times `weight`."""
        factors, difference = [], self.table.n_inputs
        for quantity, power in zip(self.inputs, powers, strict=True):
            source, shift = (difference, 0.0) if quantity.reference else (quantity.column, quantity.unit.zero)
            difference += quantity.reference is not None
            if power:
                factors.append(Shape(source, "power", ONE, Held(shift), Held(power)))
        size = prod(q.unit.factor**power for q, power in zip(self.inputs, powers, strict=True))
        return Term(conversion(weight * size), tuple(factors))

    def network(self, node: Node) -> Network:
        """With that node as its output."""
        n_inputs = self.table.n_inputs
        return ordered(Network(n_inputs, (*self.differences, node), (n_inputs + len(self.differences),)))

    def product_network(self, powers: Powers) -> Network:
        term = self.product(powers)
        return self.network(Node(ZERO, (term,)) if term.factors else Node(ONE))

    def values(self, powers: Powers, rows: slice | Ints = slice(None)) -> Floats:
        return self.product_network(powers).predict(self.table.X[rows])[:, 0]

    def bounds(self, powers: Powers) -> Floats | None:
        """The product's range and gap over the columns' ranges, or None if it may be undefined there."""
        known = self.table.bounds(self.product_network(powers), self.table.tight_box)
        return None if known is None else known[-1, :4]

    @cached_property
    def target_values(self) -> Floats:
        """In SI units."""
        origin = self.network(self.target.origin()).predict(self.table.X)[:, 0]
        return self.target.sign * self.target.unit.factor * (self.table.y - origin)


def systems(
    table: Problem, inputs: Sequence[Quantity], target: Quantity, may_shift: bool
) -> Iterator[System]:
    """With temperatures measured from absolute zero, and then from each of the input temperatures.

    `may_shift` says that the loss is the same for a target that is measured from something else.
    """
    yield System(table, tuple(inputs), target)
    temperatures = [quantity for quantity in inputs if quantity.unit.is_temperature]
    shifts_target = may_shift and target.unit.is_temperature
    if len(temperatures) + shifts_target < 2:
        return

    def kelvin(quantity: Quantity) -> float:
        readings = table.y if quantity.column < 0 else table.X[:, quantity.column]
        return quantity.unit.factor * (float(np.nanmedian(readings)) - quantity.unit.zero)

    def measured(quantity: Quantity, reference: Quantity) -> Quantity:
        if quantity is reference or not quantity.unit.is_temperature:
            return quantity
        return quantity._replace(reference=reference, sign=1 if kelvin(quantity) >= kelvin(reference) else -1)

    for reference in sorted(temperatures, key=kelvin)[:_MOST_REFERENCES]:
        shifted = tuple(measured(quantity, reference) for quantity in inputs)
        yield System(table, shifted, measured(target, reference) if shifts_target else target)
