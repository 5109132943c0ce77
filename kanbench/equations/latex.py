"""The equation in LaTeX, in the subset that matplotlib and MathJax also typeset."""

import re
from collections.abc import Iterator
from typing import NamedTuple

import sympy
from sympy.printing.latex import greek_letters_set

from kanbench.equations.constants import decimal
from kanbench.equations.equation import Equation
from kanbench.equations.expressions import readable_definitions
from kanbench.equations.printing import TextPrinter, runs, split_sign

GREEK = (greek_letters_set - {"omicron"}) | {
    *("Gamma", "Delta", "Theta", "Lambda", "Xi", "Pi", "Sigma", "Upsilon", "Phi", "Psi", "Omega")
}
_PAGE_WIDTH = 80  # visible characters, roughly


class Line(NamedTuple):
    """`left = terms[0] terms[1] ...`. Later terms start with their sign, so it can break between any two."""

    left: str
    terms: tuple[str, ...]


def latex_symbol(identifier: str) -> str:
    """`h1` and `T_in` get a subscript, and `alpha` its Greek letter. Different names never look the same."""
    parts = re.fullmatch(r"([A-Za-z]+?)(?:(\d+)|_([A-Za-z]\w*))?", identifier)
    if identifier == "lambda_":
        return r"\lambda"
    if not parts or not (len(parts[1]) == 1 or parts[1] in GREEK):
        return _upright(identifier)
    letter = parts[1] if len(parts[1]) == 1 else "\\" + parts[1]
    subscript = parts[2] or (parts[3] and _upright(parts[3]))
    return f"{letter}_{{{subscript}}}" if subscript else letter


def _upright(identifier: str) -> str:
    return r"\mathrm{" + identifier.replace("_", r"\_") + "}"


class LatexPrinter(TextPrinter):
    functions = {
        **{name: "\\" + name for name in ("exp", "sin", "cos", "tan", "tanh", "sinh", "cosh")},
        **{"a" + name: r"\arc" + name for name in ("sin", "cos", "tan")},
        "log": r"\ln",
        "Max": r"\max",
    }
    weights_indicators = False

    def group(self, expression: sympy.Expr) -> str:
        return rf"\left({self._print(expression)}\right)"

    def number(self, value: float) -> str:
        digits, _, power = decimal(value).partition("e")
        return rf"{digits} \cdot 10^{{{power}}}" if power else digits

    def call(self, function: str, *arguments: str) -> str:
        inside = ", ".join(arguments)
        if function == "sqrt":
            return rf"\sqrt{{{inside}}}"
        if function == "Abs":
            return rf"\left|{inside}\right|"
        return self.functions.get(function, rf"\operatorname{{{function}}}") + rf"\left({inside}\right)"

    def comparison(self, left: str, relation: str, right: str) -> str:
        return rf"\left[{left} {relation} {right}\right]"

    def power(self, base: sympy.Expr, exponent: sympy.Expr) -> str:
        raised = (
            f"{exponent.p}/{exponent.q}" if exponent.is_Rational and exponent.q > 1 else self._print(exponent)
        )
        return f"{self._print(base) if base.is_Symbol else self.group(base)}^{{{raised}}}"

    def fraction(self, above: list[sympy.Expr], below: list[sympy.Expr]) -> str:
        if not below:
            return self._product(above)
        top, bottom = (
            self._print(side[0]) if len(side) == 1 else self._product(side) for side in (above, below)
        )
        return rf"\frac{{{top}}}{{{bottom}}}"

    def _product(self, factors: list[sympy.Expr]) -> str:
        product, *rest = map(self.factor, factors)
        for text in rest:
            would_run_together = text[0].isdigit() or re.search(r"\\mathrm\{[^{}]*\}$", product)
            product += (r" \cdot " if would_run_together else r"\,") + text
        return product

    def _print_Pi(self, _: sympy.Expr) -> str:
        return r"\pi"

    def _print_Symbol(self, symbol: sympy.Symbol) -> str:
        return latex_symbol(symbol.name)


def latex_lines(equation: Equation) -> list[Line]:
    """The definitions of equations.txt, in the same order. Factor tables appear by their symbols."""
    printer = LatexPrinter()
    return [
        Line(latex_symbol(name), tuple(printer.terms(value)))
        for name, value in readable_definitions(equation)
    ]


def aligned_rows(equation: Equation) -> str:
    """The body of an `align` or `aligned` environment, with long sums and products broken."""
    definitions = [(latex_symbol(name), value) for name, value in readable_definitions(equation)]
    width = max(_PAGE_WIDTH - max(_visible_length(left) for left, _ in definitions), _PAGE_WIDTH // 2)
    rows = []
    for left, value in definitions:
        first, *rest = runs(_pieces(value, width), width, _visible_length)
        rows += [f"{left} &= {first}", *(rf"&\quad {run}" for run in rest)]
    return " \\\\\n".join(rows)


def _pieces(expression: sympy.Expr, width: int) -> Iterator[str]:
    """The terms of a sum, and factor by factor those that are wider than a line."""
    printer = LatexPrinter()
    for term, text in zip(sympy.Add.make_args(expression), printer.terms(expression), strict=True):
        if _visible_length(text) <= width:
            yield text
            continue
        first, *rest = map(printer.factor, sympy.Mul.make_args(split_sign(term)[1]))
        yield text[0] + first if text[0] in "+-" else first
        yield from (rf"\cdot {factor}" for factor in rest)


def _visible_length(latex: str) -> int:
    return len(re.sub(r"\\(left|right|mathrm|operatorname|frac|,)|[{}\\^_& ]", "", latex))
