"""What the symbols stand for and where the equation holds, in words that every export carries."""

import math
from decimal import ROUND_CEILING, ROUND_FLOOR, Context, Decimal

from kanbench.equations.constants import decimal
from kanbench.equations.equation import Equation, Symbols, Variable
from kanbench.equations.groups import GROUP_MEANINGS
from kanbench.equations.margins import SIDES, Margins
from kanbench.equations.validity import Interval

_LIMIT_DIGITS = 4
_DIRECTIONS = {1: "outputs never decrease with it", -1: "outputs never increase with it"}


def validity_sentences(equation: Equation) -> list[str]:
    validity = equation.validity
    sentences = ["A row is valid if no input that is used is missing, and all is within the valid ranges."]
    if validity.regions:
        sentences.append("It must also be near the training rows, which flags(X) and the exports can test.")
    within = "them" if validity.fallback == validity.ranges else "the box in model.json"
    return [
        *sentences,
        "Outside the valid ranges the equation extrapolates.",
        f"Where it has no finite value there, use its value at the nearest point within {within}.",
        *(limit_sentences(equation.margins) if equation.margins else ()),
    ]


def input_facts(equation: Equation, position: int) -> list[str]:
    column, validity = equation.inputs[position], equation.validity
    is_used = position in validity.inputs
    if column.levels:
        facts = ["categorical", f"missing or unknown is {column.levels[int(column.fill)]!r}"]
    else:
        ranges = " and ".join(map(_from_to, validity.intervals(position)))
        facts = [f"{'valid' if is_used else 'seen'} {ranges}", f"missing is {decimal(column.fill)}"]
    if not is_used:
        facts.append("unused")
    elif direction := equation.certificate.monotone[position]:
        facts.append(_DIRECTIONS[direction])
    return facts


def _from_to(ends: Interval) -> str:
    low, high = rounded_inwards(*ends)
    return f"from {decimal(low)} to {decimal(high)}"


def rounded_inwards(low: float, high: float) -> tuple[float, float]:
    """Each end to about five digits of the range's width, claiming no more than is valid."""
    if low == high:
        return low, high

    def rounded(end: float, direction: str) -> float:
        digits = 5 + math.ceil(math.log10(max(1, abs(end) / (high - low))))
        return float(Context(digits, direction).plus(Decimal(repr(float(end)))))

    return rounded(low, ROUND_CEILING), rounded(high, ROUND_FLOOR)


def probability_of(classes: tuple[str, ...]) -> str:
    return f"the probability of {classes[1]!r} and not {classes[0]!r}"


def output_facts(equation: Equation, position: int) -> list[str]:
    if classes := equation.outputs[position].levels:
        return [probability_of(classes)]
    facts = [f"per unit of {equation.exposure!r}"] if equation.exposure else []
    if limits := equation.validity.limits:
        facts.append(f"valid {_from_to(limits[position])}")
    if bounds := equation.certificate.promise:
        facts.append(f"proved {bounds}")
    if margins := equation.margins:
        facts += [f"{margins.name} {side} limit {limit_text(margins, side, position)}" for side in SIDES]
    return facts


def limit_text(margins: Margins, side: str, position: int) -> str:
    """How far a limit lies from the prediction, rounded to the safe side."""
    decades, unit = (2, "%") if margins.is_relative else (0, "")
    margin = Decimal(repr(margins.of(side)[position])).scaleb(decades)
    shown = float(Context(_LIMIT_DIGITS, ROUND_FLOOR if side == "lower" else ROUND_CEILING).plus(margin))
    return f"{decimal(abs(shown))}{unit} {'below' if shown < 0 else 'above'} it"


def limit_sentences(margins: Margins) -> list[str]:
    return [
        f"With {100 * margins.confidence:g}% confidence, {100 * margins.coverage:g}% of new measurements lie "
        "above the lower limit; likewise below the upper one.",
        f"That holds for rows drawn like the {margins.samples:,} independent ones that set the limits.",
    ]


def legend(equation: Equation, symbols: Symbols) -> list[str]:
    """Lines for a comment. Users' text is quoted by `repr`, which escapes whatever could end a line."""
    inputs = [
        _entry(symbols.inputs[i], column, input_facts(equation, i))
        for i, column in enumerate(equation.inputs)
    ]
    outputs = [
        _entry(symbols.outputs[i], column, output_facts(equation, i))
        for i, column in enumerate(equation.outputs)
    ]
    groups = [f"  {symbol}: {meaning}" for symbol, meaning in group_meanings(equation, symbols).items()]
    groups = ["Groups", *groups] if groups else []
    return ["Inputs", *inputs, "Outputs", *outputs, *groups, *validity_sentences(equation)]


def group_meanings(equation: Equation, symbols: Symbols) -> dict[str, str]:
    """What the symbol of each dimensionless group stands for."""
    named = zip(symbols.values[equation.network.n_inputs :], equation.network.nodes, strict=True)
    meanings = {} if equation.is_given else GROUP_MEANINGS  # a user's Ca need be no capillary number
    return {symbol: meanings[node.name] for symbol, node in named if node.name in meanings}


def _entry(symbol: str, column: Variable, facts: list[str]) -> str:
    unit = [f"in {repr(column.unit)[1:-1]}"] if column.unit else []
    return f"  {symbol}: " + ", ".join([repr(column.name), *unit, *facts])
