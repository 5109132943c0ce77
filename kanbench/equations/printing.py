"""Printers that keep the order of the terms, the grouping and every digit.

sympy's own code printers sort terms, round floats, and (for Fortran) evaluate the arguments of functions.
"""

from collections.abc import Callable, Iterable, Mapping
from typing import Any

import sympy
from sympy.printing.printer import Printer

from kanbench.equations.constants import decimal


def runs(parts: Iterable[str], width: int, length: Callable[[str], int] = len) -> list[str]:
    """The parts joined by spaces, in runs of at most that width. A wider part stands alone."""
    groups: list[list[str]] = []
    used = 0
    for part in parts:
        used += 1 + (needed := length(part))
        if not groups or used > width:
            groups.append([])
            used = needed
        groups[-1].append(part)
    return [" ".join(group) for group in groups]


def _is_negative(expression: sympy.Expr) -> bool:
    """Whether it is a negative number."""
    return expression.is_Number and float(expression) < 0


def split_sign(term: sympy.Expr) -> tuple[bool, sympy.Expr]:
    """Whether the term starts with a negative number, and the term without that sign."""
    first, *rest = sympy.Mul.make_args(term)
    if not _is_negative(first):
        return False, term
    return True, sympy.Mul(*(rest if first is sympy.S.NegativeOne else [-first, *rest]), evaluate=False)


def split_fraction(product: sympy.Expr) -> tuple[list[sympy.Expr], list[sympy.Expr]]:
    """The factors above and below the line."""
    above, below = [], []
    for factor in sympy.Mul.make_args(product):
        if factor.is_Rational:
            above.append(sympy.Integer(factor.p))
            below.append(sympy.Integer(factor.q))
        elif factor.is_Pow and factor.exp.is_negative:
            below.append(
                factor.base if factor.exp == -1 else sympy.Pow(factor.base, -factor.exp, evaluate=False)
            )
        else:
            above.append(factor)
    one = sympy.S.One
    return [f for f in above if f is not one] or [one], [f for f in below if f is not one]


class TextPrinter(Printer):
    """Python syntax with NumPy's function names. The other languages override what differs."""

    printmethod = None  # sympy objects that print themselves have no say
    functions: Mapping[str, str] = {"Abs": "abs", "Max": "maximum"}
    weights_indicators = True  # NumPy would add two bare comparisons as truth values

    def terms(self, expression: sympy.Expr) -> list[str]:
        """The terms of a sum. All but the first start with their sign, so a line can break there."""
        printed: list[str] = []
        for term in sympy.Add.make_args(expression):
            negative, size = split_sign(term)
            sign = ("- " if negative else "+ ") if printed else ("-" if negative else "")
            is_whole = size.is_Add or (size.is_Mul and size in term.args)  # -(2*x) is not -2*x
            are_indicators = [isinstance(f, sympy.Heaviside) for f in split_fraction(size)[0]]
            is_bare = all(isinstance(f, sympy.Heaviside) for f in sympy.Mul.make_args(size))
            if self.weights_indicators and (is_bare or (sign == "-" and are_indicators[0])):
                sign += "1*"
            printed.append(sign + (self.group(size) if is_whole else self.fraction(*split_fraction(size))))
        return printed

    def group(self, expression: sympy.Expr) -> str:
        return f"({self._print(expression)})"

    def number(self, value: float) -> str:
        return decimal(value)

    def call(self, function: str, *arguments: str) -> str:
        return f"{self.functions.get(function, function)}({', '.join(arguments)})"

    def argument(self, expression: sympy.Expr) -> str:
        """NumPy's functions would take a bare comparison in half precision."""
        is_bare = self.weights_indicators and isinstance(expression, sympy.Heaviside)
        return self._print_Add(expression) if is_bare else self._print(expression)

    def operand(self, expression: sympy.Expr) -> str:
        """A base or an exponent."""
        if self.weights_indicators and isinstance(expression, sympy.Heaviside):
            return f"({self.argument(expression)})"
        is_whole = expression.is_Symbol or expression.is_Function or expression is sympy.pi
        is_digits = (expression.is_Integer or expression.is_Float) and not _is_negative(expression)
        return self._print(expression) if is_whole or is_digits else self.group(expression)

    def power(self, base: sympy.Expr, exponent: sympy.Expr) -> str:
        return f"{self.operand(base)}**{self.operand(exponent)}"

    def factor(self, factor: sympy.Expr) -> str:
        is_fraction = factor.is_Rational and not factor.is_Integer
        is_compound = factor.is_Add or factor.is_Mul or is_fraction or _is_negative(factor)
        return self.group(factor) if is_compound else self._print(factor)

    def fraction(self, above: list[sympy.Expr], below: list[sympy.Expr]) -> str:
        top, bottom = ("*".join(map(self.factor, side)) for side in (above, below))
        if not below:
            return top
        is_plain = len(below) == 1 and not (below[0].is_Pow and below[0].exp.is_negative)
        return f"{top}/{bottom}" if is_plain else f"{top}/({bottom})"

    def _print_Add(self, expression: sympy.Expr) -> str:
        return " ".join(self.terms(expression))

    _print_Mul = _print_Rational = _print_Add

    def _print_Pow(self, expression: sympy.Pow) -> str:
        if expression.exp.is_negative:
            return self.fraction(*split_fraction(expression))
        if expression.exp is sympy.S.Half:
            return self.call("sqrt", self.argument(expression.base))
        return self.power(expression.base, expression.exp)

    def _print_Float(self, number: sympy.Number) -> str:
        return self.number(float(number))

    _print_Integer = _print_Float

    def _print_Pi(self, _: sympy.Expr) -> str:
        return "pi"

    def _print_Symbol(self, symbol: sympy.Symbol) -> str:
        return symbol.name

    def _print_Function(self, call: sympy.Expr) -> str:
        return self.call(type(call).__name__, *map(self.argument, call.args))

    def _print_Max(self, call: sympy.Expr) -> str:
        return self.call("Max", self.argument(ramp_argument(call)), self.number(0))

    def comparison(self, left: str, relation: str, right: str) -> str:
        return f"({left} {relation} {right})"

    def _print_Heaviside(self, call: sympy.Expr) -> str:
        """The indicator of `u - s > 0`, `s - u > 0`, `u > 0` or `-u > 0`."""
        z, bound = call.args[0], sympy.S.Zero
        if z.is_Add and len(z.args) == 2 and z.args[1].is_number:
            return self.comparison(self._print(z.args[0]), ">", self._print(-z.args[1]))
        if z.is_Add and len(z.args) == 2 and z.args[0].is_number:
            bound, z = z.args
        if z.is_Mul and len(z.args) == 2 and z.args[0] is sympy.S.NegativeOne:
            return self.comparison(self._print(z.args[1]), "<", self._print(bound))
        return self.comparison(self._print(z), ">", self._print(-bound))

    def emptyPrinter(self, expression: Any) -> str:
        raise TypeError(f"{type(self).__name__} cannot print {type(expression).__name__}")


def ramp_argument(call: sympy.Expr) -> sympy.Expr:
    """The z of Max(z, 0), whose arguments sympy sorts."""
    return next((argument for argument in call.args if argument is not sympy.S.Zero), sympy.S.Zero)


class CompiledPrinter(TextPrinter):
    """What C and Fortran share. Every number is a double, so that no division is one of integers."""

    weights_indicators = False

    def number(self, value: float) -> str:
        return repr(float(value))

    def _print_Pi(self, pi: sympy.Expr) -> str:
        return self.number(float(pi))

    def _print_Max(self, call: sympy.Expr) -> str:
        # The built-in maximum would turn a NaN into zero, and hide that the equation is undefined.
        return self.call("ramp", self._print(ramp_argument(call)))
