"""The equation in LaTeX, in the subset that matplotlib and MathJax also typeset."""

import re
from typing import NamedTuple

import sympy
from sympy.printing.latex import greek_letters_set

from kanbench.equations.constants import decimal
from kanbench.equations.equation import Equation
from kanbench.equations.expressions import Builder, readable_definitions
from kanbench.equations.printing import TextPrinter
from kanbench.network.graph import Term

GREEK = (greek_letters_set - {"omicron"}) | {
    *("Gamma", "Delta", "Theta", "Lambda", "Xi", "Pi", "Sigma", "Upsilon", "Phi", "Psi", "Omega")
}
_LINE_WIDTH = 70  # visible characters, roughly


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
        **{name: "\\" + name for name in ("exp", "sin", "cos", "tan", "tanh")},
        **{"a" + name: r"\arc" + name for name in ("sin", "cos", "tan")},
        "log": r"\ln",
        "Max": r"\max",
    }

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


def edge_latex(equation: Equation, term: Term) -> str:
    return LatexPrinter().doprint(Builder.from_symbols(equation.symbols).term(term))


def aligned_rows(equation: Equation) -> str:
    """The body of an `align` or `aligned` environment, with long sums broken."""
    rows = []
    for left, (first, *rest) in latex_lines(equation):
        rows.append(f"{left} &= {first}")
        for term in rest:
            if _visible_length(rows[-1] + term) > _LINE_WIDTH:
                rows.append(r"&\quad")
            rows[-1] += f" {term}"
    return " \\\\\n".join(rows)


def _visible_length(latex: str) -> int:
    return len(re.sub(r"\\(left|right|mathrm|operatorname|frac|quad|,)|[{}\\^_& ]", "", latex))
