"""What the Python, C and Fortran exports share: one list of assignments, poured into a template."""

from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import Any

import jinja2
import sympy

from kanbench.equations.derivatives import gradient_definitions
from kanbench.equations.equation import BLANK, Equation
from kanbench.equations.expressions import code_definitions, factor_tables
from kanbench.equations.legend import legend
from kanbench.equations.names import ascii_words
from kanbench.equations.printing import TextPrinter
from kanbench.equations.validity import FLAGS

_LONGEST_STEM = 24
_CALLS = (sympy.Max, sympy.sign)  # C and Fortran define these two where they are needed


def render(
    template: str, equation: Equation, stem: str, gradient: bool, printer: TextPrinter, **filters: Callable
) -> str:
    symbols, network = equation.code_symbols, equation.network
    definitions = code_definitions(equation)
    slopes, entries = gradient_definitions(equation) if gradient else ([], {})
    expressions = [definition.expression for definition in definitions + slopes]
    read = {symbol.name for expression in expressions for symbol in expression.free_symbols}
    context: dict[str, Any] = {
        "name": "_".join(ascii_words(stem, fallback="model"))[:_LONGEST_STEM].rstrip("_").lower(),
        "legend": legend(equation, symbols) + _level_codes(equation),
        "equation": equation,
        "symbols": symbols,
        "numeric": [(position, symbol) for position, symbol in enumerate(symbols.inputs) if symbol in read],
        "validity": equation.validity,
        "margins": equation.margins,
        "flags": FLAGS,
        "blank": BLANK,
        "is_used": [position in network.used_inputs for position in range(network.n_inputs)],
        "region_numbers": _region_numbers(equation),
        "tables": factor_tables(equation, symbols),
        "definitions": definitions,
        "gradient": gradient,
        "slopes": slopes,
        "entries": entries,
        "calls": {type(call).__name__ for expression in expressions for call in expression.atoms(*_CALLS)},
        "n_inputs": network.n_inputs,
        "n_outputs": len(network.outputs),
    }
    environment = _environment(template)
    environment.filters |= {"code": printer.doprint, "number": printer.number, "repr": repr, **filters}
    return environment.get_template(template).render(context)


@cache
def _environment(_template: str) -> jinja2.Environment:
    """One for each language, whose filters it holds. Compiling a template takes longer than filling it."""
    return jinja2.Environment(
        loader=jinja2.FileSystemLoader(Path(__file__).with_name("templates")),
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        keep_trailing_newline=True,
    )


def _region_numbers(equation: Equation) -> list[float]:
    """Region after region: its centre, then its matrix row by row."""
    return [x for region in equation.validity.regions for row in (region.centre, *region.matrix) for x in row]


def _level_codes(equation: Equation) -> list[str]:
    lines = []
    for symbol, column in zip(equation.code_symbols.inputs, equation.inputs, strict=True):
        if column.levels:
            lines += [
                f"Level codes of {symbol}",
                *(f"  {i}: {level!r}" for i, level in enumerate(column.levels)),
            ]
    return lines


def inside_comment(text: str) -> str:
    """With no C comment marks or trigraphs. Fortran too may pass through C's preprocessor."""
    return text.replace("/*", r"/\*").replace("*/", r"*\/").replace("??", r"?\?")
