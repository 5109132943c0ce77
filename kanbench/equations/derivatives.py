"""Exact partial derivatives, by the chain rule over the network's nodes.

At a corner (`abs`, `ramp`) the derivative is the mean of the two sides, and at the jump of `sign` it is zero.
Categorical inputs have none.
"""

import math
from collections.abc import Callable, Mapping, Sequence
from decimal import Decimal
from functools import cache, lru_cache

import numpy as np
import sympy

from kanbench.equations.equation import Equation
from kanbench.equations.expressions import (
    Builder,
    Definition,
    Z,
    add,
    multiply,
    numbered_nodes,
    substitute,
    template,
)
from kanbench.network.graph import Floats, Network, Node, Shape

_ROWS_PER_BLOCK = 16384


@cache
def _slope(function: str, power: float) -> sympy.Expr:
    """The derivative of a library function with respect to `Z`."""
    slope = template(function, power).diff(Z)
    slope = slope.replace(sympy.DiracDelta, lambda *_: sympy.S.Zero)
    return slope.replace(sympy.Heaviside, lambda z, *_: (1 + sympy.sign(z)) / 2)


@cache
def _numeric_slope(function: str, power: float) -> Callable[[Floats], Floats]:
    return sympy.lambdify(Z, _slope(function, power), [np])


def _split_number(product: sympy.Expr) -> tuple[float, Sequence[sympy.Expr]]:
    first, *rest = factors = sympy.Mul.make_args(product)
    return (float(first), rest) if first.is_Number else (1.0, factors)


def _product(*constants: float) -> float:
    """In decimal arithmetic, so that 3 times 0.1 prints as 0.3."""
    return float(math.prod(Decimal(repr(float(constant))) for constant in constants))


def _node_slope(builder: Builder, node: Node, slopes: Mapping[int, sympy.Expr]) -> sympy.Expr:
    """The derivative of a node, given those of the earlier values that have one."""
    parts = []
    for term in node.terms:
        for position, shape in enumerate(term.factors):
            if not isinstance(shape, Shape) or shape.source not in slopes:
                continue
            if (slope := _slope(shape.function, shape.exponent)) == 0:
                continue
            coefficient, outer = _split_number(slope)
            chain = [substitute(part, builder.argument(shape)) for part in outer]
            others = [builder.factor(other) for i, other in enumerate(term.factors) if i != position]
            inner_coefficient, inner = _split_number(slopes[shape.source])
            weight = _product(term.weight, shape.scale, coefficient, inner_coefficient)
            parts.append(multiply(weight, [*chain, *others, *inner]))
    return add(parts)


@lru_cache(maxsize=2)  # `derivatives_[output][input]` is read in loops
def derivative_expressions(equation: Equation) -> dict[str, dict[str, sympy.Expr]]:
    """{output: {numeric input: derivative}} in the columns' own names."""
    builder = Builder.from_columns(equation)
    result: dict[str, dict[str, sympy.Expr]] = {output.name: {} for output in equation.outputs}
    for source, column in enumerate(equation.inputs):
        if column.levels:
            continue
        slopes = {source: sympy.S.One}
        for number, node in numbered_nodes(equation.network):
            if (slope := _node_slope(builder, node, slopes)) != 0:
                slopes[number] = slope
        for output, number in zip(equation.outputs, equation.network.outputs, strict=True):
            result[output.name][column.name] = slopes.get(number, sympy.S.Zero)
    return result


def gradient_definitions(equation: Equation) -> tuple[list[Definition], dict[tuple[int, int], sympy.Expr]]:
    """Assignments that follow `code_definitions`, and the non-zero derivatives by (output, input)."""
    builder = Builder.from_symbols(equation.code_symbols)
    definitions, entries = [], {}
    for source in range(len(equation.inputs)):
        slopes = {source: sympy.S.One}
        for number, node in numbered_nodes(equation.network):
            if (slope := _node_slope(builder, node, slopes)) != 0:
                name = f"d{equation.code_symbols.values[number].split('_')[0]}_dx{source + 1}"
                definitions.append(Definition(name, slope))
                slopes[number] = sympy.Symbol(name)
        for output, number in enumerate(equation.network.outputs):
            if number in slopes:
                entries[output, source] = slopes[number]
    read = set(entries.values())  # a node that only a comparison reads has a slope that nothing uses
    for name, slope in reversed(definitions):
        read |= slope.free_symbols if sympy.Symbol(name) in read else set()
    return [definition for definition in definitions if sympy.Symbol(definition.symbol) in read], entries


def gradient_values(network: Network, X: Floats) -> Floats:
    """Rows by outputs by inputs."""
    result = np.zeros((len(X), len(network.outputs), network.n_inputs))
    for start in range(0, len(X), _ROWS_PER_BLOCK):
        block = slice(start, start + _ROWS_PER_BLOCK)
        values = network.values(X[block])
        for position, output in enumerate(network.outputs):
            for source, slope in _backpropagate(network, values, output).items():
                result[block, position, source] = slope
    return result


def _backpropagate(network: Network, values: list[Floats], output: int) -> dict[int, Floats]:
    """The derivative of one output with respect to each input on which it depends."""
    adjoints = {output: np.ones_like(values[output])}
    for number, node in reversed(list(numbered_nodes(network))):
        if (adjoint := adjoints.pop(number, None)) is None:
            continue
        for term in node.terms:
            # The product rule needs the values of the other factors, if there are any.
            factors = [factor(values[factor.source]) for factor in term.factors if len(term.factors) > 1]
            for position, shape in enumerate(term.factors):
                if isinstance(shape, Shape):
                    z = shape.scale * (values[shape.source] - shape.shift)
                    slope = term.weight * shape.scale * _numeric_slope(shape.function, shape.exponent)(z)
                    part = math.prod(factors[:position] + factors[position + 1 :], start=adjoint * slope)
                    adjoints[shape.source] = adjoints.get(shape.source, 0.0) + part
    return adjoints
