"""What the symbols stand for and where the equation holds, in words that every export carries."""

import math
from decimal import ROUND_CEILING, ROUND_FLOOR, Context, Decimal

from kanbench.equations.constants import decimal
from kanbench.equations.equation import Equation, Symbols, Variable

OUTSIDE_THE_RANGES = (
    "Outside the valid ranges the equation extrapolates.",
    "Where it has no finite value there, use its value at the nearest point within them.",
)
_DIRECTIONS = {1: "outputs never decrease with it", -1: "outputs never increase with it"}


def input_facts(equation: Equation, position: int) -> list[str]:
    column, certificate = equation.inputs[position], equation.certificate
    if column.levels:
        facts = ["categorical", f"missing or unknown is {column.levels[int(column.fill)]!r}"]
    else:
        low, high = rounded_inwards(*certificate.box[position])
        facts = [f"valid from {decimal(low)} to {decimal(high)}", f"missing is {decimal(column.fill)}"]
    if position not in equation.network.used_inputs:
        facts.append("unused")
    elif certificate.monotone[position]:
        facts.append(_DIRECTIONS[certificate.monotone[position]])
    return facts


def rounded_inwards(low: float, high: float) -> tuple[float, float]:
    """Each end to about five digits of the range's width, claiming no more than was proved."""
    if low == high:
        return low, high

    def rounded(end: float, direction: str) -> float:
        digits = 5 + math.ceil(math.log10(max(1, abs(end) / (high - low))))
        return float(Context(digits, direction).plus(Decimal(repr(float(end)))))

    return rounded(low, ROUND_CEILING), rounded(high, ROUND_FLOOR)


def output_facts(equation: Equation) -> list[str]:
    return [f"per unit of {equation.exposure!r}"] if equation.exposure else []


def legend(equation: Equation, symbols: Symbols) -> list[str]:
    """Lines for a comment. Users' text is quoted by `repr`, which escapes whatever could end a line."""
    inputs = [
        _entry(symbols.inputs[i], column, input_facts(equation, i))
        for i, column in enumerate(equation.inputs)
    ]
    outputs = [
        _entry(symbols.outputs[i], column, output_facts(equation))
        for i, column in enumerate(equation.outputs)
    ]
    return ["Inputs", *inputs, "Outputs", *outputs, *OUTSIDE_THE_RANGES]


def _entry(symbol: str, column: Variable, facts: list[str]) -> str:
    unit = [f"in {repr(column.unit)[1:-1]}"] if column.unit else []
    return f"  {symbol}: " + ", ".join([repr(column.name), *unit, *facts])
