"""An equation as its method printed it. Its size and its values are read from that text alone."""

import ast
from collections import Counter
from collections.abc import Collection

import numpy as np
import pandas as pd
import sympy

from kanbench.equations.expressions import count_nodes
from kanbench.network.graph import Floats
from scripts.bench.formulas import parse

# These take part in sympy's automatic simplification. The others stay plain names, which count the same:
# sympy takes minutes over the sign of a nested argument of tanh.
_SIMPLIFIED = ("exp", "log", "sqrt", "sin", "cos", "tan", "abs")
_PLAIN = ("sinh", "cosh", "tanh", "atan", "asin", "acos", "atanh", "sign", "maximum")
_COMPARISONS = {ast.Gt: "greater", ast.GtE: "greater_equal", ast.Lt: "less", ast.LtE: "less_equal"}
_NUMPY = {
    **{f"plain_{name}": getattr(np, name) for name in (*_SIMPLIFIED, *_PLAIN)},
    **{
        f"plain_{name}": lambda a, b, name=name: getattr(np, name)(a, b).astype(float)
        for name in _COMPARISONS.values()
    },
}


def size(text: str, output: str | None = None) -> int:
    """sympy's node count of one output, by default the last, in lines of the form `name = expression`.

    An indicator such as `(x > 3)` counts three. A name that is read once counts as if its expression stood
    in that place. One that is read more often is counted once, and each read of it counts one.
    """
    definitions = _definitions(text)
    output = output or list(definitions)[-1]
    reads: Counter[str] = Counter()
    for name, node in reversed(definitions.items()):
        if name == output or reads[name]:
            reads.update(_names(node))
    inlined: dict[str, sympy.Expr] = {}
    total = 0
    for name, node in definitions.items():
        if reads[name] == 1:
            inlined[name] = _expression(node, inlined, _PLAIN)
        elif name == output or reads[name]:
            total += count_nodes(_expression(node, inlined, _PLAIN))
    return total


def values(text: str, X: pd.DataFrame) -> Floats:
    """The last line's value for each row, in double precision. It is not finite where it is undefined."""
    known = {name: X[name].to_numpy(float) for name in X}
    for name, node in _definitions(text).items():
        # No function is simplified: sympy would split exp(x - 1000) into factors that overflow.
        expression = _expression(node, {}, (*_SIMPLIFIED, *_PLAIN))
        symbols = list(expression.free_symbols)
        function = sympy.lambdify(symbols, expression, [_NUMPY, "numpy"], docstring_limit=0)
        with np.errstate(all="ignore"):
            known[name] = np.broadcast_to(function(*(known[symbol.name] for symbol in symbols)), len(X))
    return known[name].astype(float)


def _definitions(text: str) -> dict[str, ast.expr]:
    return {line.targets[0].id: line.value for line in ast.parse(text).body}


def _names(node: ast.expr) -> list[str]:
    return [part.id for part in ast.walk(node) if isinstance(part, ast.Name)]


def _expression(node: ast.expr, inlined: dict[str, sympy.Expr], plain: Collection[str]) -> sympy.Expr:
    """`parse` reads the arithmetic. Comparisons and the `plain` functions reach it as ready-made parts."""
    parts = {name: sympy.Symbol(name) for name in _names(node) if name != "pi"} | inlined

    def part(function: str, arguments: list[ast.expr]) -> ast.Name:
        operands = [parse(ast.unparse(argument), parts) for argument in arguments]
        name = f"_part{len(parts)}"
        parts[name] = sympy.Function(f"plain_{function}")(*operands)
        return ast.Name(name)

    class Parts(ast.NodeTransformer):
        def visit(self, node: ast.AST) -> ast.AST:
            match self.generic_visit(node):
                case ast.Call(func=ast.Name(id=function), args=arguments) if function in plain:
                    return part(function, arguments)
                case ast.Compare(left=left, ops=[op], comparators=[right]) if type(op) in _COMPARISONS:
                    return part(_COMPARISONS[type(op)], [left, right])
            return node

    return parse(ast.unparse(Parts().visit(node)), parts)
