"""The functions and comparisons that a formula may use, in terms of the network's library."""

from collections.abc import Callable
from functools import partial
from typing import NamedTuple

from kanbench.formulas.tree import Call, Expression, Negative, Number, Power, Product, Sum

_LIBRARY = ("exp", "log", "abs", "sign", "sin", "cos", "tan", "sinh", "cosh", "tanh")
_INVERSES = ("sin", "cos", "tan", "tanh")


class Function(NamedTuple):
    build: Callable[..., Expression]
    arguments: int = 1


def divisor(expression: Expression) -> Expression:
    return Power(expression, Number(-1))


def _difference(a: Expression, b: Expression) -> Expression:
    return a if b == Number(0) else Sum((a, Negative(b)))


def _logarithm(base: float, argument: Expression) -> Expression:
    return Product((Call("log", argument), divisor(Call("log", Number(base)))))


def _maximum(a: Expression, b: Expression) -> Expression:
    a, b = (b, a) if isinstance(a, Number) else (a, b)
    excess = Call("ramp", _difference(a, b))
    return excess if b == Number(0) else Sum((b, excess))


def _minimum(a: Expression, b: Expression) -> Expression:
    a, b = (b, a) if isinstance(a, Number) else (a, b)
    return Sum((b, Negative(Call("ramp", _difference(b, a)))))


def _greater(a: Expression, b: Expression) -> Expression:
    return Call("step", _difference(a, b))


FUNCTIONS = {
    **{name: Function(partial(Call, name)) for name in _LIBRARY},
    **{prefix + name: Function(partial(Call, f"a{name}")) for name in _INVERSES for prefix in ("a", "arc")},
    "ln": Function(partial(Call, "log")),
    "log10": Function(partial(_logarithm, 10)),
    "log2": Function(partial(_logarithm, 2)),
    "sqrt": Function(lambda z: Power(z, Number(0.5))),
    **dict.fromkeys(("max", "maximum"), Function(_maximum, 2)),
    **dict.fromkeys(("min", "minimum"), Function(_minimum, 2)),
}
# Each is 1 where it holds, and 0 elsewhere.
COMPARISONS: dict[str, Callable[[Expression, Expression], Expression]] = {
    ">": _greater,
    "<": lambda a, b: _greater(b, a),
    ">=": lambda a, b: _difference(Number(1), _greater(b, a)),
    "<=": lambda a, b: _difference(Number(1), _greater(a, b)),
}
