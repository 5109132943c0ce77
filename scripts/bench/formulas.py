"""Reading other programs' formulas without running them, and counting every formula's size in one way."""

import ast
import operator
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import sympy

from kanbench.equations.expressions import count_nodes
from kanbench.errors import InputError
from kanbench.models.base.scaling import Scaling

_OPERATORS: dict[type, Any] = {
    ast.Add: operator.add,
    ast.Sub: operator.sub,
    ast.Mult: operator.mul,
    ast.Div: operator.truediv,
    ast.Pow: operator.pow,
    ast.USub: operator.neg,
    ast.UAdd: operator.pos,
}
_FUNCTIONS = {
    **{name: getattr(sympy, name) for name in ("exp", "log", "sqrt", "sin", "cos", "tan", "tanh")},
    **{"abs": sympy.Abs, "ln": sympy.log, "arcsin": sympy.asin, "arccos": sympy.acos, "arctan": sympy.atan},
    **{"add": operator.add, "sub": operator.sub, "mul": operator.mul, "div": operator.truediv},  # gplearn's
}


def parse(text: str, symbols: Mapping[str, sympy.Symbol]) -> sympy.Expr:
    """Arithmetic on numbers, pi, the given names and a few functions. Anything else is refused."""

    def build(node: ast.expr) -> sympy.Expr:
        match node:
            case ast.Constant(value=int() as value):
                return sympy.Integer(value)
            case ast.Constant(value=float() as value):
                return sympy.Float(value)
            case ast.Name(id=name) if name in symbols or name == "pi":
                return symbols.get(name, sympy.pi)
            case ast.UnaryOp(op=op, operand=operand) if type(op) in _OPERATORS:
                return _OPERATORS[type(op)](build(operand))
            case ast.BinOp(left=left, op=op, right=right) if type(op) in _OPERATORS:
                return _OPERATORS[type(op)](build(left), build(right))
            case ast.Call(func=ast.Name(id=name), args=arguments, keywords=[]) if name in _FUNCTIONS:
                return _FUNCTIONS[name](*map(build, arguments))
        raise InputError(f"Cannot read {ast.unparse(node)!r} in the formula {text!r}.")

    try:
        return build(ast.parse(text.strip().replace("^", "**"), mode="eval").body)
    except SyntaxError as error:
        raise InputError(f"Cannot read the formula {text!r}: {error.msg}.") from None


class Formulas(NamedTuple):
    """One expression for each output, in the units that its method worked in."""

    expressions: Sequence[sympy.Expr]
    symbols: Sequence[sympy.Symbol]
    inputs: Scaling
    outputs: Scaling

    def sizes(self, inputs: Scaling, outputs: Scaling) -> list[int]:
        """The nodes of each formula in other units, after sympy's automatic simplification."""
        changes = {symbol: _convert(symbol, inputs, self.inputs, j) for j, symbol in enumerate(self.symbols)}
        return [
            count_nodes(_convert(_evaluated(expression).xreplace(changes), self.outputs, outputs, i))
            for i, expression in enumerate(self.expressions)
        ]


def _evaluated(expression: sympy.Expr) -> sympy.Expr:
    """sympy takes minutes over the sign of a nested argument of some functions: they become plain names."""
    if not expression.args:
        return expression
    slow = isinstance(
        expression, sympy.sinh | sympy.cosh | sympy.tanh | sympy.atanh | sympy.Max | sympy.Heaviside
    )
    head = sympy.Function(f"plain_{expression.func.__name__}") if slow else expression.func
    return head(*map(_evaluated, expression.args))


def _convert(value: sympy.Expr, old: Scaling, new: Scaling, column: int) -> sympy.Expr:
    """A column's value in `new` units, from its value in `old` ones. Equal units add no nodes."""
    slope = float(old.span[column] / new.span[column])
    intercept = float((old.offset[column] - new.offset[column]) / new.span[column])
    return (value if slope == 1 else slope * value) + (intercept or 0)
