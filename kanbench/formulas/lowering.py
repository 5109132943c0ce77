"""From a formula's tree to a network, which the solver, the proof, the printers and the exports all take.

No arithmetic is done on the way, so the network prints in the formula's order and with its numbers.
"""

import re
from collections import Counter
from collections.abc import Mapping
from typing import NamedTuple, Self

import numpy as np

from kanbench.formulas.tree import (
    Call,
    Column,
    Constant,
    Defined,
    Expression,
    Learned,
    Lookup,
    Negative,
    Number,
    Power,
    Product,
    Sum,
    constant_names,
    evaluate,
    inputs_read,
    walk,
)
from kanbench.network.constants import ONE, ZERO, Held, is_held
from kanbench.network.graph import Factor, Network, Node, Shape, Table, Term
from kanbench.network.program import with_constants
from kanbench.network.surgery import renumbered

_NODE_NAME = r"[A-Za-z][A-Za-z0-9_]{0,30}"  # that a saved network can hold
_TINY = Held(1e-300)  # added to a power's base, so that its logarithm is finite at zero


class Labelled(float):
    """A free constant that knows its name, so that it can be found in a network."""

    name: str

    @classmethod
    def of(cls, name: str, value: float) -> Self:
        labelled = cls(value)
        labelled.name = name
        return labelled


class Draft(NamedTuple):
    """A formula with a value for each constant and a network for each learned part."""

    expression: Expression
    values: Mapping[str, float]  # those of the parts' labelled constants too
    parts: Mapping[Learned, Network]
    n_inputs: int

    def with_values(self, values: Mapping[str, float]) -> "Draft":
        return self._replace(values={**self.values, **values})

    def part(self, learned: Learned) -> Network:
        """With its constants' present values."""
        network = self.parts[learned]
        constants = [
            Labelled.of(c.name, self.values[c.name]) if isinstance(c, Labelled) else c
            for c in network.constants
        ]
        return with_constants(network, constants)


def labelled_positions(network: Network) -> dict[str, int]:
    return {c.name: position for position, c in enumerate(network.constants) if isinstance(c, Labelled)}


def printed_network(draft: Draft) -> Network:
    """Each constant stands as a number wherever it is used."""
    network = _Lowering(draft).network()
    return with_constants(network, [c if is_held(c) else float(c) for c in network.constants])


def working_network(draft: Draft) -> tuple[Network, dict[Learned, int]]:
    """Each constant is one `Labelled` number, however often it is used. Also the value number of each learned
    part."""
    lowering = _WorkingLowering(draft)
    return lowering.network(), {learned: lowering.value(learned) for learned in draft.parts}


class _Lowering:
    def __init__(self, draft: Draft) -> None:
        self.draft = draft
        self.nodes = list[Node]()
        self.shared = dict[Expression, int]()

    def network(self) -> Network:
        output = self.append(self.node(self.draft.expression))
        return Network(self.draft.n_inputs, tuple(self.nodes), (output,))

    def append(self, node: Node) -> int:
        self.nodes.append(node)
        return self.draft.n_inputs + len(self.nodes) - 1

    def number(self, expression: Expression) -> float | None:
        """Its value, if it can stand where a network has a constant."""
        match expression:
            case Number(value):
                return Held(value)
            case Constant(name):
                return float(self.draft.values[name])
            case Negative(operand) if (inner := self.number(operand)) is not None:
                return -inner
            case Learned() if not (root := self.draft.part(expression).nodes[-1]).terms:
                return root.bias
        return None

    def value(self, expression: Expression) -> int:
        match expression:
            case Column(position):
                return position
            case Defined() if expression not in self.shared:
                name = expression.name if re.fullmatch(_NODE_NAME, expression.name) else ""
                self.shared[expression] = self.append(self.node(expression.expression)._replace(name=name))
            case Learned() if expression not in self.shared:
                self.shared[expression] = self.spliced(expression)
        if isinstance(expression, Defined | Learned):
            return self.shared[expression]
        return self.append(self.node(expression))

    def spliced(self, learned: Learned) -> int:
        part = self.draft.part(learned)
        numbers = range(len(self.nodes), len(self.nodes) + part.n_inputs + len(part.nodes))
        self.nodes += [renumbered(node, numbers, part.n_inputs) for node in part.nodes]
        return numbers[part.outputs[0]]

    def node(self, expression: Expression) -> Node:
        """A bias is printed first, so only a leading number becomes one."""
        parts = expression.terms if isinstance(expression, Sum) else (expression,)
        bias = self.number(parts[0])
        later = (part for part in parts[bias is not None :] if self.number(part) != 0)
        return Node(ZERO if bias is None else bias, tuple(map(self.term, later)))

    def term(self, expression: Expression) -> Term:
        if (number := self.number(expression)) is not None:
            return Term(ONE, (Shape(self.append(Node(number))),))
        if isinstance(expression, Negative):
            inner = self.term(expression.operand)
            return Term(-inner.weight, inner.factors)
        parts = expression.factors if isinstance(expression, Product) else (expression,)
        weight = self.number(parts[0])
        if weight is None and isinstance(parts[0], Negative):
            return self.term(Negative(Product((parts[0].operand, *parts[1:]))))
        later = parts[weight is not None :]
        kept = [part for part in later if self.number(part) != 1] or later
        return Term(ONE if weight is None else weight, tuple(map(self.factor, kept)))

    def factor(self, expression: Expression) -> Factor:
        match expression:
            case Lookup():
                return self.table(expression)
            case Call(function, argument):
                return self.shape(function, argument)
            case Power(base, exponent):
                return self.power(base, exponent)
        return (
            self.shape("power", expression) if isinstance(expression, Sum) else Shape(self.value(expression))
        )

    def table(self, lookup: Lookup) -> Factor:
        return Table(lookup.position, tuple(self.number(entry) for entry in lookup.entries))  # type: ignore[misc]

    def fixed_exponent(self, exponent: Expression) -> float | None:
        if inputs_read(exponent):
            return None
        with np.errstate(all="ignore"):
            value = float(evaluate(exponent, np.empty((0, 0)), self.draft.values))
        return value if constant_names(exponent) else Held(value)

    def power(self, base: Expression, exponent: Expression) -> Factor:
        if (fixed := self.fixed_exponent(exponent)) is None:
            weight, factors = self.term(exponent)
            return Shape(self.append(Node(ZERO, (Term(weight, (*factors, self.logarithm(base))),))), "exp")
        if fixed == -1 and isinstance(base, Power) and (inner := self.fixed_exponent(base.exponent)):
            base, fixed = base.base, -inner
        return self.shape("power", base)._replace(exponent=fixed)

    def logarithm(self, base: Expression) -> Shape:
        return self.shape("log", base)

    def shape(self, function: str, argument: Expression) -> Shape:
        """The argument's scale and shift go into the shape, where it is written as `scale * (u - shift)`."""
        scale, shift = ONE, ZERO
        match argument:
            case Product((first, rest)) if number := self.number(first):
                scale, argument = number, rest
            case Negative(rest):
                scale, argument = -ONE, rest
        match argument:
            case Sum((rest, last)) if (number := self.number(last)) is not None:
                shift, argument = -number, rest
            case Sum((first, Negative(rest))) if scale == 1 and (number := self.number(first)) is not None:
                scale, shift, argument = -ONE, number, rest
        return Shape(self.value(argument), function, scale, shift)


class _WorkingLowering(_Lowering):
    """A constant is a node with no terms, or an entry of a table if that is its only place."""

    def __init__(self, draft: Draft) -> None:
        super().__init__(draft)
        lookups = {part for part in walk(draft.expression) if isinstance(part, Lookup)}
        self.places = Counter(entry for lookup in lookups for entry in lookup.entries)
        uses = Counter[Expression](
            part for part in walk(draft.expression) if isinstance(part, Constant | Lookup)
        )
        for lookup in lookups:
            for entry in lookup.entries:
                self.places[entry] += uses[entry] > uses[lookup]

    def number(self, expression: Expression) -> float | None:
        return None if isinstance(expression, Constant | Learned) else super().number(expression)

    def labelled(self, entry: Number | Constant) -> float:
        if isinstance(entry, Number):
            return Held(entry.value)
        return Labelled.of(entry.name, self.draft.values[entry.name])

    def value(self, expression: Expression) -> int:
        if not isinstance(expression, Constant | Lookup):
            return super().value(expression)
        if expression not in self.shared:
            node = (
                self.levels(expression) if isinstance(expression, Lookup) else Node(self.labelled(expression))
            )
            self.shared[expression] = self.append(node)
        return self.shared[expression]

    def levels(self, lookup: Lookup) -> Node:
        elsewhere = [
            e for e in dict.fromkeys(lookup.entries) if isinstance(e, Constant) and self.places[e] > 1
        ]
        own = tuple(ZERO if entry in elsewhere else self.labelled(entry) for entry in lookup.entries)
        terms = [Term(ONE, (Table(lookup.position, own),))]
        for constant in elsewhere:
            indicator = Table(lookup.position, tuple(Held(entry == constant) for entry in lookup.entries))
            terms.append(Term(ONE, (Shape(self.value(constant)), indicator)))
        return Node(ZERO, tuple(terms))

    def table(self, lookup: Lookup) -> Factor:
        return Shape(self.value(lookup))

    def fixed_exponent(self, exponent: Expression) -> float | None:
        return None if constant_names(exponent) else super().fixed_exponent(exponent)

    def logarithm(self, base: Expression) -> Shape:
        return Shape(self.value(base), "log", shift=-_TINY)
