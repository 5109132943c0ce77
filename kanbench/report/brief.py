"""An equation's legend without the detail of equations.txt, for the terminal."""

from collections.abc import Iterator

from kanbench.equations.equation import Equation
from kanbench.equations.legend import group_meanings, probability_of
from kanbench.report.blocks import valid_range


def brief_legend(equation: Equation) -> Iterator[str]:
    """What the symbols stand for, and the numeric inputs' valid ranges."""
    symbols = equation.symbols
    for position in equation.network.used_inputs:
        column, ranges = equation.inputs[position], equation.validity.intervals(position)
        valid = " and ".join("from {} to {}".format(*valid_range(ends)) for ends in ranges)
        yield from _entry(symbols.inputs[position], column.name, column.unit, "" if column.levels else valid)
    for symbol, column in zip(symbols.outputs, equation.outputs, strict=True):
        rate = f"per unit of {equation.exposure!r}" if equation.exposure else ""
        yield from _entry(
            symbol, column.name, column.unit, probability_of(column.levels) if column.levels else rate
        )
    for symbol, meaning in group_meanings(equation, symbols).items():
        yield from _entry(symbol, symbol, "", meaning)


def _entry(symbol: str, name: str, unit: str, fact: str) -> list[str]:
    facts = [repr(name) if name != symbol else "", f"in {repr(unit)[1:-1]}" if unit else "", fact]
    return [f"#   {symbol}: {', '.join(filter(None, facts))}"] if any(facts) else []
