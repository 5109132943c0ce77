"""A Fortran 2008 module."""

import re
import textwrap

import sympy

from kanbench.equations.equation import Equation
from kanbench.equations.export.program import inside_comment, render
from kanbench.equations.printing import CompiledPrinter

_WIDTH = 120  # the standard allows 132 characters a line
_BREAKS = re.compile(r"(?<=[ /(])|(?<=[^*]\*)(?!\*)")  # after a space, `/`, `(` or `*`, but not inside `**`


class FortranPrinter(CompiledPrinter):
    functions = {"Abs": "abs", "sign": "signum"}

    def number(self, value: float) -> str:
        return super().number(value) + "_dp"

    def power(self, base: sympy.Expr, exponent: sympy.Expr) -> str:
        # A negative base needs an exponent of integer type.
        return f"{self.operand(base)}**{exponent}" if exponent.is_Integer else super().power(base, exponent)


def source(equation: Equation, stem: str, gradient: bool) -> str:
    return render(
        "fortran.jinja", equation, stem, gradient, FortranPrinter(), comment=_comment, wrapped=_continued
    )


def _comment(text: str) -> str:
    return "\n".join(
        textwrap.wrap(inside_comment(text), _WIDTH, initial_indent="! ", subsequent_indent="!     ")
    )


def _continued(statement: str) -> str:
    lines = [""]
    for piece in _BREAKS.split(statement):
        if len(lines[-1]) + len(piece) > _WIDTH:
            lines.append(" " * 8)
        lines[-1] += piece
    return " &\n".join(line.rstrip() for line in lines)
