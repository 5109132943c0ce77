"""A network as sympy expressions.

Everything is built unevaluated. Left alone, sympy would multiply `scale*(x - shift)` out, which lengthens the
constants, cancels digits where x is close to a large shift, and splits `exp` into factors that overflow.
"""

import math
from collections.abc import Iterable, Mapping, Sequence
from functools import cache, lru_cache
from types import SimpleNamespace
from typing import NamedTuple

import sympy

from kanbench.equations.constants import constant, exponent
from kanbench.equations.equation import Equation, Symbols
from kanbench.equations.groups import GROUP_MEANINGS
from kanbench.network.graph import Factor, Network, Node, Shape, Table, Term
from kanbench.network.library import FUNCTIONS

Z = sympy.Dummy("z", real=True)
_MATHS = SimpleNamespace(**{**vars(sympy), "abs": sympy.Abs, "maximum": sympy.Max})


class Definition(NamedTuple):
    symbol: str
    expression: sympy.Expr


class FactorTable(NamedTuple):
    symbol: str
    source: int  # the position of a categorical input
    values: tuple[float, ...]  # one for each of its levels


def count_nodes(expression: sympy.Expr) -> int:
    """The size of an expression: operators, functions, symbols and numbers each count one."""
    return sum(1 for _ in sympy.preorder_traversal(expression))


def add(terms: Iterable[sympy.Expr]) -> sympy.Expr:
    return sympy.Add(*(term for term in terms if term is not sympy.S.Zero), evaluate=False)


def multiply(coefficient: float, factors: Iterable[sympy.Expr]) -> sympy.Expr:
    parts = (*sympy.Mul.make_args(constant(coefficient)), *factors)
    return sympy.Mul(*(part for part in parts if part is not sympy.S.One), evaluate=False)


@cache
def template(function: str, power: float) -> sympy.Expr:
    """A library function of `Z`."""
    return FUNCTIONS[function].apply(_MATHS, Z, exponent(power))


def substitute(expression: sympy.Expr, argument: sympy.Expr) -> sympy.Expr:
    """Put `argument` in the place of `Z`, and evaluate nothing."""
    if expression == Z:
        return argument
    if not expression.has(Z):
        return expression
    return expression.func(*(substitute(part, argument) for part in expression.args), evaluate=False)


class Builder:
    """Builds the parts of a network from an expression for each value and for each table."""

    def __init__(self, values: Sequence[sympy.Expr], tables: Mapping[Table, sympy.Expr]) -> None:
        self.values = list(values)
        self.tables = tables
        self._built: dict[Shape, sympy.Expr] = {}  # derivatives ask for each factor many times

    @classmethod
    def from_symbols(cls, symbols: Symbols) -> "Builder":
        tables = {table: sympy.Symbol(name) for table, name in symbols.tables.items()}
        return cls([sympy.Symbol(name) for name in symbols.values], tables)

    @classmethod
    def from_columns(cls, equation: Equation) -> "Builder":
        """Every value written out in the columns' own names. Level `a` of `c` is the 0-or-1 symbol `c=a`."""
        tables = {}
        for table in equation.symbols.tables:
            column = equation.inputs[table.source]
            tables[table] = add(
                multiply(value, [sympy.Symbol(f"{column.name}={level}")])
                for level, value in zip(column.levels, table.values, strict=True)
                if value
            )
        builder = cls([sympy.Symbol(column.name) for column in equation.inputs], tables)
        for node in equation.network.nodes:
            builder.values.append(builder.node(node))
        return builder

    def argument(self, shape: Shape) -> sympy.Expr:
        source = self.values[shape.source]
        if shape.function == "step":  # only the sign of its scale matters
            shape = shape._replace(scale=math.copysign(1, shape.scale))
        if shape.scale == -1 and shape.shift:
            return add([constant(shape.shift), multiply(-1, [source])])
        return multiply(shape.scale, [add([source, constant(-shape.shift)]) if shape.shift else source])

    def factor(self, factor: Factor) -> sympy.Expr:
        if isinstance(factor, Table):
            return self.tables[factor]
        assert isinstance(factor, Shape), "a spline has no closed form"
        if factor not in self._built:
            self._built[factor] = substitute(
                template(factor.function, factor.exponent), self.argument(factor)
            )
        return self._built[factor]

    def term(self, term: Term) -> sympy.Expr:
        return multiply(term.weight, map(self.factor, term.factors))

    def node(self, node: Node) -> sympy.Expr:
        return add([constant(node.bias), *map(self.term, node.terms)])


@lru_cache(maxsize=2)  # `equations_[name]` is read in loops
def output_expressions(equation: Equation) -> dict[str, sympy.Expr]:
    """Each output as one expression in the columns' own names."""
    values = Builder.from_columns(equation).values
    return {v.name: values[n] for v, n in zip(equation.outputs, equation.network.outputs, strict=True)}


def group_expressions(equation: Equation) -> dict[str, sympy.Expr]:
    """Each dimensionless group in the columns' own names, and an output's in the symbols of the others."""
    columns, groups = Builder.from_columns(equation), {}
    builder = Builder(columns.values, columns.tables)
    for number, node in numbered_nodes(equation.network):
        builder.values[number] = builder.node(node)
        if node.name in GROUP_MEANINGS:
            symbol = equation.symbols.values[number]
            groups[symbol], builder.values[number] = builder.values[number], sympy.Symbol(symbol)
    return groups


def factor_tables(equation: Equation, symbols: Symbols | None = None) -> list[FactorTable]:
    tables = (symbols or equation.symbols).tables
    return [FactorTable(name, table.source, table.values) for table, name in tables.items()]


def code_definitions(equation: Equation) -> list[Definition]:
    """One assignment for each node, in the order of evaluation."""
    symbols, network = equation.code_symbols, equation.network
    builder = Builder.from_symbols(symbols)
    nodes = [Definition(symbols.values[n], builder.node(node)) for n, node in numbered_nodes(network)]
    return nodes + _aliases(network, symbols)


def readable_definitions(equation: Equation) -> list[Definition]:
    """The equation for people, in which only `Equation.named_nodes` have a line of their own."""
    symbols, network = equation.symbols, equation.network
    builder = Builder.from_symbols(symbols)
    definitions = []
    for number in network.nodes_behind(network.outputs):
        expression = builder.node(network.nodes[number - network.n_inputs])
        if number in equation.named_nodes:
            definitions.append(Definition(symbols.values[number], expression))
        else:
            builder.values[number] = expression
    return definitions + _aliases(network, symbols)


def numbered_nodes(network: Network) -> Iterable[tuple[int, Node]]:
    return enumerate(network.nodes, network.n_inputs)


def _aliases(network: Network, symbols: Symbols) -> list[Definition]:
    """Outputs that only repeat another output."""
    return [
        Definition(name, sympy.Symbol(symbols.values[number]))
        for name, number in zip(symbols.outputs, network.outputs, strict=True)
        if name != symbols.values[number]
    ]
