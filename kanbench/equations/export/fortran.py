"""A Fortran 2008 module."""

import re
import textwrap
from collections.abc import Callable, Iterable

import sympy

from kanbench.equations.equation import Equation
from kanbench.equations.export.program import inside_comment, render
from kanbench.equations.expressions import Definition
from kanbench.equations.printing import CompiledPrinter, runs

_WIDTH = 120  # the standard allows 132 characters a line
_STATEMENT = 10_000  # characters, which stay within the 255 continuation lines that it allows
_BREAKS = re.compile(r"(?<=[ /(])|(?<=[^*]\*)(?!\*)")  # after a space, `/`, `(` or `*`, but not inside `**`


class FortranPrinter(CompiledPrinter):
    functions = {"Abs": "abs", "sign": "signum"}

    def number(self, value: float) -> str:
        return super().number(value) + "_dp"

    def comparison(self, left: str, relation: str, right: str) -> str:
        return f"merge(1.0_dp, 0.0_dp, {left} {relation} {right})"

    def power(self, base: sympy.Expr, exponent: sympy.Expr) -> str:
        # A negative base needs an exponent of integer type.
        return f"{self.operand(base)}**{exponent}" if exponent.is_Integer else super().power(base, exponent)


def source(equation: Equation, stem: str, gradient: bool) -> str:
    filters: dict[str, Callable] = {
        "comment": _comment,
        "wrapped": _continued,
        "assignment": _assignment,
        "array": _array,
        "logical": lambda truth: ".true." if truth else ".false.",
    }
    return render("fortran.jinja", equation, stem, gradient, FortranPrinter(), **filters)


def _assignment(definition: Definition) -> str:
    """A long sum runs on over several statements."""
    symbol, (first, *rest) = (
        definition.symbol,
        runs(FortranPrinter().terms(definition.expression), _STATEMENT),
    )
    return "\n".join(
        _continued(f"    {symbol} = {part}") for part in (first, *(f"{symbol} {run}" for run in rest))
    )


def _array(values: Iterable[object], kind: str, name: str) -> str:
    """A constant array. A long one is joined from parts."""
    parts = [run.removesuffix(",") for run in runs((f"{value}," for value in values), _STATEMENT)]
    arrays = {f"{name}_part_{number}": part for number, part in enumerate(parts, 1) if len(parts) > 1}
    arrays[name] = ", ".join(arrays or parts)
    return "\n".join(
        _continued(f"  {kind}, parameter :: {symbol}(*) = [{items}]") for symbol, items in arrays.items()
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
