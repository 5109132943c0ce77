"""equations.txt: the equation as plain text that is also valid Python."""

from kanbench.equations.constants import decimal
from kanbench.equations.equation import Equation
from kanbench.equations.expressions import Definition, FactorTable, factor_tables, readable_definitions
from kanbench.equations.legend import legend
from kanbench.equations.printing import TextPrinter, runs

_WIDTH = 100
_SYNTAX = "Python syntax, with NumPy's functions and floating-point inputs. log is the natural logarithm."


def equation_text(equation: Equation, with_legend: bool = True) -> str:
    comments = [f"# {line}" for line in (*legend(equation, equation.symbols), _SYNTAX)]
    lines = [*comments, ""] if with_legend else []
    lines += [_table(equation, table) for table in factor_tables(equation)]
    lines += [assignment(definition, TextPrinter()) for definition in readable_definitions(equation)]
    return "\n".join(lines) + "\n"


def assignment(definition: Definition, printer: TextPrinter) -> str:
    """One line, or a term to a line where that would be too wide."""
    terms = printer.terms(definition.expression)
    line = f"{definition.symbol} = {' '.join(terms)}"
    if len(line) <= _WIDTH or len(terms) == 1:
        return line
    return "\n    ".join([f"{definition.symbol} = (", *terms]) + "\n)"


def _table(equation: Equation, table: FactorTable) -> str:
    levels = equation.inputs[table.source].levels
    entries = [f"{level!r}: {decimal(value)}," for level, value in zip(levels, table.values, strict=True)]
    body = " ".join(entries).removesuffix(",")
    if len(body) > _WIDTH - 30:
        body = "\n" + "".join(f"    {line}\n" for line in runs(entries, _WIDTH - 4))
    return f"{table.symbol} = {{{body}}}[{equation.symbols.inputs[table.source]}]"
