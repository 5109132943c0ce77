"""A model's equation with all that is needed to use it: legend, factor tables, ranges and ladder."""

from kanbench.equations.constants import decimal
from kanbench.equations.equation import Equation
from kanbench.equations.expressions import factor_tables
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
    number,
    proved_bounds,
    valid_range,
)
from kanbench.report.rungs import READABLE, describe, is_too_long, stand_ins

_LONG_TABLE = 12  # levels; longer tables start folded
_LONG_EQUATION = 6  # outputs
_MANY_LINES = 12  # definitions


def equation_blocks(model: EquationModel) -> list[Block]:
    equation = model.equation
    shorter = stand_ins(model)
    text = folded("The equation as text (equations.txt)", Text(model.text(), "code"))
    if is_too_long(model):
        blocks: list[Block] = [
            Text(
                f"The scored equation is {describe(model)}. It is too long to typeset, so it stands "
                f"here as text{', and a shorter one follows' * bool(shorter)}."
            ),
            text,
        ]
    else:
        blocks = [_formula(equation)]
    if tables := _factor_tables(equation):
        blocks += tables
        blocks.append(note("A new category is flagged, and takes the factor of the one that fills a gap."))
    if model.exposure:
        blocks.append(
            Text(f"The equation gives a rate: multiply it by {model.exposure} for the expected total.")
        )
    blocks += [_legend(equation), Bullets(model.notes())]
    if shorter:
        return [*blocks, *_stand_in(shorter[0], model.rung)]
    return blocks if is_too_long(model) else [*blocks, text]


def _formula(equation: Equation) -> Block:
    formula = typeset.formula(equation)
    is_long = len(equation.outputs) > _LONG_EQUATION or len(formula.lines) > _MANY_LINES
    return Group([formula], "scrolled") if is_long else formula


def _stand_in(shorter: EquationModel, scored: int) -> list[Block]:
    warning = (
        f"This is {describe(shorter)}. The scores and curves on this page belong to rung {scored}. "
        f"For this one's text: kanbench ladder MODEL.json --rung {shorter.rung}"
    )
    return [
        heading("A shorter equation, which was not scored"),
        Text(warning, "warning"),
        _formula(shorter.equation),
        *_factor_tables(shorter.equation),
        folded("Its symbols and ranges", _legend(shorter.equation)),
    ]


def _legend(equation: Equation) -> TableBlock:
    symbols, certificate, validity = equation.symbols, equation.certificate, equation.validity
    rows = []
    for i, output in enumerate(equation.outputs):
        valid = valid_range(validity.limits[i]) if validity.limits else ["", ""]
        about = ["output", *valid, *proved_bounds(certificate.bounds[i]), ""]
        rows.append([typeset.symbol(symbols.outputs[i]), output.name, output.unit, *about])
    for position in equation.network.used_inputs:
        column, further = equation.inputs[position], []
        if column.levels:
            about = [f"{len(column.levels)} categories", *[""] * 4, column.levels[int(column.fill)]]
        else:
            valid, *further = map(valid_range, validity.intervals(position))
            about = ["input", *valid, *valid_range(certificate.box[position]), f"{column.fill:.6g}"]
        rows.append([typeset.symbol(symbols.inputs[position]), column.name, column.unit, *about])
        rows += [["", "", "", "and", *ends, "", "", ""] for ends in further]
    header = ["symbol", "column", "unit", "role", "valid from", "to", "proved from", "to", "fills a gap"]
    if not any(row[2] for row in rows):
        header, *rows = ([*row[:2], *row[3:]] for row in (header, *rows))
    between = " Nothing is proved between two valid ranges of one input." * bool(validity.gaps)
    return TableBlock(
        header,
        rows,
        words=range(header.index("valid from")),
        caption="A row is valid within the valid ranges, near the training rows, and with no gap filled. "
        "While every input is within its proved range, interval arithmetic proves that the equation is "
        f"defined and that each output stays within its own.{between}",
    )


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


def ladder_table(model: EquationModel) -> TableBlock:
    rows = [
        [
            str(rung),
            f"{row['size']:.0f}",
            number(row["validation_error"], 3),
            "default" * bool(row["default"]),
        ]
        for rung, row in model.ladder_table().iterrows()
    ]
    return TableBlock(["rung", "size", "unexplained", ""], rows, words=(3,), marked=[model.rung])


def shorter_equations(model: EquationModel) -> list[Block]:
    """The rungs below the scored one, so that one can be chosen without leaving the page."""
    blocks: list[Block] = []
    for rung, size in enumerate(model.ladder_table()["size"][: model.rung]):
        equation = model.with_rung(rung).equation
        if equation.network.used_inputs and size * len(model.outputs) <= READABLE:
            title = f"Rung {rung}: size {size:.0f}"
            blocks.append(folded(title, typeset.formula(equation), *_factor_tables(equation)))
    return blocks
