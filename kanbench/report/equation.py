"""A model's equation with all that is needed to use it: factor tables, legend, ranges and proof."""

from kanbench.equations.constants import decimal
from kanbench.equations.equation import Equation
from kanbench.equations.expressions import factor_tables
from kanbench.equations.legend import group_meanings, limit_sentences, limit_text, probability_of
from kanbench.equations.margins import SIDES
from kanbench.models.equation.model import EquationModel
from kanbench.report import typeset
from kanbench.report.blocks import (
    Block,
    Bullets,
    Group,
    TableBlock,
    Text,
    folded,
    heading,
    note,
    proved_bounds,
    valid_range,
)

_LONG_TABLE = 12  # levels; longer tables start folded
_LONG_TEXT = 3000  # characters
_PROVED = "Proved"  # how the notes on proofs start
_MANY_LINES = 12  # definitions


def equation_blocks(model: EquationModel) -> list[Block]:
    return [*formula_blocks(model), *legend_blocks(model), *proof_blocks(model), *limit_blocks(model)]


def formula_blocks(model: EquationModel) -> list[Block]:
    """The typeset equation, and then what completes it."""
    formula = typeset.formula(model.equation)
    is_long = len(formula.lines) > _MANY_LINES or len(formula.text) > _LONG_TEXT
    blocks: list[Block] = [Group([formula], "scrolled") if is_long else formula]
    if any(">[</mo>" in right for _, right in formula.lines):
        blocks.append(note("A comparison in square brackets is 1 where it holds, and 0 elsewhere."))
    if groups := group_meanings(model.equation, model.equation.symbols):
        meanings = "; ".join(f"{symbol} is {meaning}" for symbol, meaning in groups.items())
        blocks.append(note(f"The equation is dimensionally consistent, in the columns' units. {meanings}."))
    if tables := _factor_tables(model.equation):
        blocks += [
            *tables,
            note("A new category is flagged, and takes the factor of the one that fills a gap."),
        ]
    if model.classes:
        blocks.append(
            Text(f"The equation gives {probability_of(model.classes)}, for {model.outputs[0].name}.")
        )
    if model.exposure:
        blocks.append(
            Text(f"The equation gives a rate: multiply it by {model.exposure} for the expected total.")
        )
    return blocks


def legend_blocks(model: EquationModel) -> list[Block]:
    equation, rows = model.equation, []
    for position in equation.network.used_inputs:
        column, further = equation.inputs[position], []
        if column.levels:
            about = [f"{len(column.levels)} categories", "", "", "", column.levels[int(column.fill)]]
        else:
            valid, *further = map(valid_range, equation.validity.intervals(position))
            about = [*valid, *valid_range(equation.certificate.box[position]), f"{column.fill:.6g}"]
        rows.append([typeset.symbol(equation.symbols.inputs[position]), column.name, column.unit, *about])
        rows += [["", "and", "", *ends, "", "", ""] for ends in further]
    caption = "A row is valid within the valid ranges, near the training rows, and with no gap filled."
    header = ["valid from", "valid to", "proved from", "proved to", "fills a gap"]
    remarks = [sentence for sentence in model.notes() if not sentence.startswith(_PROVED)]
    return [*([_symbol_table("input", header, rows, caption)] if rows else []), Bullets(remarks)]


def proof_blocks(model: EquationModel) -> list[Block]:
    equation, limits, rows = model.equation, () if model.classes else model.validity.limits, []
    for i, output in enumerate(equation.outputs):
        ends = [*proved_bounds(equation.certificate.bounds[i]), *(valid_range(limits[i]) if limits else ())]
        rows.append([typeset.symbol(equation.symbols.outputs[i]), output.name, output.unit, *ends])
    header = ["never below", "never above"]
    if limits:
        header += ["flagged below", "flagged above"]
    sentence = (
        "While every input is within its proved range, interval arithmetic proves that the printed equation "
        "is defined and that each output stays within these bounds."
    )
    if model.validity.gaps:
        sentence += " Between two valid ranges of one input lies a pole or a jump."
    caption = "The bounds need not be reached. The proof says nothing of the equation's accuracy."
    return [
        Text(sentence),
        _symbol_table("output", header, rows, caption),
        Bullets([sentence for sentence in model.notes() if sentence.startswith(_PROVED)]),
    ]


def limit_blocks(model: EquationModel) -> list[Block]:
    """The tolerance limits that the exports carry, if they carry any."""
    if not (margins := model.equation.margins):
        return []
    rows = [
        [name, *(limit_text(margins, side, i) for side in SIDES)] for i, name in enumerate(model.output_names)
    ]
    header = ["prediction of", *(f"{side} limit" for side in SIDES)]
    caption = " ".join(limit_sentences(margins))
    return [heading(f"{margins.name} tolerance limits"), TableBlock(header, rows, caption=caption)]


def _symbol_table(role: str, further: list[str], rows: list[list[str]], caption: str) -> TableBlock:
    header = ["symbol", role, "unit", *further]
    if not any(row[2] for row in rows):
        header, *rows = ([*row[:2], *row[3:]] for row in (header, *rows))
    return TableBlock(header, rows, words=range(len(header) - len(further)), caption=caption)


def _factor_tables(equation: Equation) -> list[Block]:
    by_column: dict[int, list] = {}
    for table in factor_tables(equation):
        by_column.setdefault(table.source, []).append(table)
    short: list[Block] = []
    long: list[Block] = []
    for source, tables in by_column.items():
        column = equation.inputs[source]
        rows = [
            [level, *(decimal(table.values[code]) for table in tables)]
            for code, level in enumerate(column.levels)
        ]
        shown = TableBlock([column.name, *(typeset.symbol(table.symbol) for table in tables)], rows)
        if len(rows) > _LONG_TABLE:
            long.append(folded(f"Factors for the {len(rows)} categories of {column.name}", shown))
        else:
            short.append(shown)
    return [Group(short), *long] if by_column else []
