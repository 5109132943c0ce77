"""One C99 file that needs only the maths library."""

import textwrap

import sympy

from kanbench.equations.equation import Equation
from kanbench.equations.export.program import inside_comment, render
from kanbench.equations.printing import CompiledPrinter


class CPrinter(CompiledPrinter):
    functions = {"Abs": "fabs", "sign": "signum"}

    def comparison(self, left: str, relation: str, right: str) -> str:
        return f"({left} {relation} {right} ? 1.0 : 0.0)"

    def power(self, base: sympy.Expr, exponent: sympy.Expr) -> str:
        return self.call("pow", self._print(base), self._print(exponent))


def source(equation: Equation, stem: str, gradient: bool) -> str:
    return render("c.jinja", equation, stem, gradient, CPrinter(), comment=inside_comment, wrapped=_wrapped)


def _wrapped(line: str) -> str:
    return textwrap.fill(line, 110, subsequent_indent=" " * 8, break_long_words=False, break_on_hyphens=False)
