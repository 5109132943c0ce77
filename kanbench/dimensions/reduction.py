"""One way to make a table dimensionless: target = origin + scale * f(groups)."""

from dataclasses import dataclass
from functools import cached_property
from itertools import chain, combinations
from math import prod

import numpy as np

from kanbench.dimensions.pool import Group
from kanbench.dimensions.quantities import System
from kanbench.equations.groups import UNNAMED, UNNAMED_TARGET
from kanbench.fitting.selection.rounding import significant
from kanbench.network.constants import ONE, ZERO
from kanbench.network.graph import Factor, Floats, Mask, Network, Node, Shape, Term
from kanbench.network.simplify import lone_linear
from kanbench.network.surgery import composed, ordered

_MOST_SIGNED = 6


@dataclass(frozen=True, eq=False)
class Reduction:
    system: System
    scale: Group
    groups: tuple[Group, ...]  # a complete basis

    @cached_property
    def _scale_term(self) -> Term:
        """In the target's own unit. Quantities of both signs enter by their size if that gives f one sign."""
        system, target = self.system, self.system.target
        term = system.product(self.scale.powers, target.sign / target.unit.factor)
        values = Network(system.table.n_inputs, system.differences, ()).values(system.table.X)
        signs = {f: np.sign(f(values[f.source])) for f in term.factors}
        signed = [f for f in term.factors if _has_both_signs(signs[f])][:_MOST_SIGNED]
        for count in range(len(signed) + 1):
            for sized in combinations(signed, count):
                kept = (sign for f, sign in signs.items() if f not in sized)
                if not _has_both_signs(prod(kept, start=np.sign(system.target_values))):
                    parts = (_by_size(f) if f in sized else (f,) for f in term.factors)
                    return Term(term.weight, tuple(chain.from_iterable(parts)))
        return term

    @cached_property
    def inner(self) -> Network:
        """From the columns to the inputs of f: the groups, then the categorical columns."""
        system, n_inputs = self.system, self.system.table.n_inputs
        nodes, outputs = list(system.differences), []
        for group in self.groups:
            term = system.product(group.powers)
            if (column := lone_linear(term)) and term.weight == 1:  # it is a pure number as it stands
                outputs.append(column.source)
            else:
                outputs.append(n_inputs + len(nodes))
                nodes.append(Node(ZERO, (term,), group.name or UNNAMED))
        outputs += [j for j, count in enumerate(system.table.levels) if count]
        if not outputs:  # f is a constant, but a table needs a column
            nodes, outputs = [*nodes, Node(ONE)], [n_inputs + len(nodes)]
        return Network(n_inputs, tuple(nodes), tuple(outputs))

    @cached_property
    def levels(self) -> tuple[int, ...]:
        table = self.system.table
        return tuple(table.levels[value] if value < table.n_inputs else 0 for value in self.inner.outputs)

    @cached_property
    def directions(self) -> list[int]:
        """For each input of f. A column hands its direction on to the only group that holds it."""
        system, directions = self.system, [0] * len(self.levels)
        for k, quantity in enumerate(system.inputs):
            holders = [j for j, group in enumerate(self.groups) if group.powers[k]]
            if (direction := system.table.monotone[quantity.column]) and len(holders) == 1:
                sign = quantity.sign * self.groups[holders[0]].powers[k] * system.target.sign
                directions[holders[0]] = int(np.sign(sign * direction)) * (not self.scale.powers[k])
        return directions

    @cached_property
    def box(self) -> Floats:
        """All that the inputs of f can reach within the ranges of the columns."""
        known = self.system.table.bounds(self.inner, self.system.table.tight_box)
        assert known is not None, "the pool holds only products that are defined there"
        return known[list(self.inner.outputs), :4]

    @cached_property
    def scales(self) -> Floats:
        term = self._scale_term
        node = Node(ZERO, (term,)) if term.factors else Node(term.weight)
        return self.system.network(node).predict(self.system.table.X)[:, 0]

    @cached_property
    def targets(self) -> Floats:
        target = self.system.target
        return self.system.target_values / (target.sign * target.unit.factor * self.scales)

    @cached_property
    def usable(self) -> Mask:
        """A row says nothing about f where its scale is zero or missing."""
        return np.asarray(np.isfinite(self.targets))

    def restored(self, reduced: Network) -> Network:
        """The equation for the target in its own unit, from the columns."""
        network, scale, origin = composed(reduced, self.inner), self._scale_term, self.system.target.origin()
        value = network.outputs[0]
        nodes = list(network.nodes)
        top = nodes[value - network.n_inputs]
        if scale == Term(1.0, ()) and origin == Node(0.0):
            return ordered(network)
        if self.scale.name or len(top.terms) + bool(top.bias) > 1:
            nodes[value - network.n_inputs] = top._replace(name=self.scale.name or UNNAMED_TARGET)
            weight, factors = scale.weight, (Shape(value), *scale.factors)
        else:  # a single product reads better in one piece
            weight, factors = top.terms[0] if top.terms else (top.bias, ())
            weight = weight if scale.weight == 1 else significant(weight * scale.weight, 15)
            factors = (*factors, *scale.factors)
        terms = (Term(weight, factors),) if weight and factors else ()
        nodes.append(Node(origin.bias + (ZERO if factors else weight), origin.terms + terms))
        return ordered(Network(network.n_inputs, tuple(nodes), (network.n_inputs + len(nodes) - 1,)))


def _by_size(power: Factor) -> tuple[Factor, ...]:
    """|x| * x**(p - 1) in place of an odd power x**p."""
    assert isinstance(power, Shape)
    size = Shape(power.source, "abs", shift=power.shift)
    return (size,) if power.exponent == 1 else (size, power._replace(exponent=power.exponent - ONE))


def _has_both_signs(values: Floats) -> bool:
    return bool((values < 0).any() and (values > 0).any())
