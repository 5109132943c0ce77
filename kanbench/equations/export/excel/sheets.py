"""The sheets of the workbook."""

import io
from collections.abc import Sequence
from typing import NamedTuple

import xlsxwriter
from xlsxwriter.utility import xl_col_to_name
from xlsxwriter.worksheet import Worksheet

from kanbench.equations.equation import Equation
from kanbench.equations.export.excel.formulas import (
    Steps,
    first_level_row,
    first_region_row,
    level_cells,
    spellings,
)
from kanbench.equations.expressions import factor_tables
from kanbench.equations.legend import input_facts, output_facts
from kanbench.equations.margins import SIDES
from kanbench.equations.text import equation_text
from kanbench.equations.validity import FLAGS
from kanbench.errors import InputError

_ROWS = 50  # that are ready to use; the formulas can be filled down further
_MOST_CHARACTERS = 4_000_000  # of the formulas of further rows; they take about two seconds to write
_COLUMNS = 16384  # in a sheet
_HELP = (
    "Enter inputs on the sheet Predict. For more than {:,} rows, fill down from the last that has formulas.",
    "'In range' is TRUE for a valid row. The columns after it give the reasons why a row is not.",
    "An empty input takes its 'If missing' value, and so does an unknown category. Neither is valid.",
    "The grey columns hold the steps. Those marked 'nearest' repeat them with the inputs held within range.",
)


class GivenRows(NamedTuple):
    """Rows for the sheet Predict. Each has the inputs, and then cells that stand after the outputs."""

    headings: Sequence[str]  # of those further cells
    cells: Sequence[Sequence[object]]


def workbook(equation: Equation) -> bytes:
    buffer = io.BytesIO()
    with xlsxwriter.Workbook(buffer, {"in_memory": True}) as book:
        write_sheets(book, equation)
    return buffer.getvalue()


def write_sheets(book: xlsxwriter.Workbook, equation: Equation, given: GivenRows | None = None) -> int:
    """Returns the number of rows that have formulas."""
    typical = [
        column.levels[int(column.fill)] if column.levels else column.fill for column in equation.inputs
    ]
    live = _write_predictions(book, equation, given or GivenRows((), [typical, *[()] * (_ROWS - 1)]))
    _write_columns(book, equation)
    if any(column.levels for column in equation.inputs):
        _write_categories(book, equation)
        _write_spellings(book, equation)
    if equation.validity.regions:
        _write_regions(book, equation)
    sheet = book.add_worksheet("Equation")
    for row, line in enumerate(
        [_HELP[0].format(live), *_HELP[1:], "", *equation_text(equation).splitlines()]
    ):
        sheet.write_string(row, 0, line)
    return live


def add_sheet(book: xlsxwriter.Workbook, name: str, headings: list[str]) -> Worksheet:
    sheet = book.add_worksheet(name)
    # Plain `write` would turn a name such as `=1+1` into a formula.
    sheet.add_write_handler(str, lambda sheet, *arguments: sheet.write_string(*arguments))
    sheet.write_row(0, 0, headings, book.add_format({"bold": True, "bottom": 1, "text_wrap": True}))
    sheet.set_column(0, len(headings) - 1, 16)
    sheet.freeze_panes(1, 0)
    return sheet


def _limit_formulas(equation: Equation) -> list[tuple[str, str]]:
    """The heading and the formula of each tolerance limit."""
    margins, found = equation.margins, []
    for i, output in enumerate(equation.outputs):
        y = f"{xl_col_to_name(len(equation.inputs) + i)}#"
        for side in SIDES if margins else ():
            assert margins
            limit = f"{y}+({margins.of(side)[i]!r})".upper() + (f"*ABS({y})" if margins.is_relative else "")
            found.append((f"{output.name}: {margins.name} {side} limit", f'IF(ISNUMBER({y}),{limit},"")'))
    return found


def _write_predictions(book: xlsxwriter.Workbook, equation: Equation, given: GivenRows) -> int:
    limits = _limit_formulas(equation)
    steps = Steps(equation, len(given.headings) + len(limits))
    results = steps.results()
    results[len(equation.outputs) : len(equation.outputs)] = [formula for _, formula in limits]
    headings = [column.name for column in equation.inputs + equation.outputs] + [
        *given.headings,
        *(heading for heading, _ in limits),
        "In range",
        *FLAGS,
    ]
    headings += [heading for heading, _ in steps.columns]
    if len(headings) > _COLUMNS:
        raise InputError(f"The equation needs {len(headings):,} columns, and a worksheet has {_COLUMNS:,}.")
    sheet = add_sheet(book, "Predict", headings)
    result_style, step_style = (
        book.add_format({"bg_color": "#E8F1FA"}),
        book.add_format({"font_color": "gray"}),
    )
    formulas = [(formula, result_style) for formula in results] + [
        (step, step_style) for _, step in steps.columns
    ]
    inputs, further = len(equation.inputs), len(equation.inputs) + len(equation.outputs)
    places = [*range(inputs, further), *range(further + len(given.headings), len(headings))]
    live = min(len(given.cells), max(_ROWS, _MOST_CHARACTERS // sum(len(formula) for formula, _ in formulas)))
    for row, cells in enumerate(given.cells, 1):
        sheet.write_row(row, 0, cells[:inputs])
        sheet.write_row(row, further, cells[inputs:])
    for row in range(1, live + 1):
        for column, (formula, style) in zip(places, formulas, strict=True):
            # With no stored result, LibreOffice calculates the cell on opening.
            sheet.write_formula(row, column, "=" + formula.replace("#", str(row + 1)), style, "")
    as_text = book.add_format({"num_format": "@"})
    for j, variable in enumerate(equation.inputs):
        if variable.levels:
            sheet.set_column(j, j, 16, as_text)
            choices = {
                "validate": "list",
                "source": "=" + level_cells(equation, j, "B"),
                "error_type": "warning",
            }
            sheet.data_validation(1, j, live, j, choices)
    return live


def _write_columns(book: xlsxwriter.Workbook, equation: Equation) -> None:
    headings = ["Valid from", "Valid to", "If missing", "Notes", "Nearest from", "Nearest to"]
    sheet, validity = add_sheet(book, "Columns", ["Column", "Role", "Unit", *headings]), equation.validity
    for j, column in enumerate(equation.inputs):
        notes = ", ".join(input_facts(equation, j))
        if column.levels:
            cells: list[object] = [None, None, column.levels[int(column.fill)], notes]
        else:
            cells = [*validity.ranges[j], column.fill, notes, *validity.fallback[j]]
        sheet.write_row(j + 1, 0, [column.name, "input", column.unit, *cells])
    for i, column in enumerate(equation.outputs):
        limits = validity.limits[i] if validity.limits else (None, None)
        cells = [*limits, None, ", ".join(output_facts(equation, i))]
        sheet.write_row(len(equation.inputs) + i + 1, 0, [column.name, "output", column.unit, *cells])


def _write_regions(book: xlsxwriter.Workbook, equation: Equation) -> None:
    names = [equation.inputs[j].name for j in equation.validity.inputs]
    sheet = add_sheet(book, "Regions", ["Region", "Part", *names])
    for number, region in enumerate(equation.validity.regions):
        rows = [["centre", *region.centre], *(["matrix", *row] for row in region.square().T.tolist())]
        for row, cells in enumerate(rows, first_region_row(equation, number)):
            sheet.write_row(row, 0, [number + 1, *cells])


def _write_categories(book: xlsxwriter.Workbook, equation: Equation) -> None:
    tables = factor_tables(equation)
    sheet = add_sheet(book, "Categories", ["Column", "Level", "Code", *(table.symbol for table in tables)])
    for j, column in enumerate(equation.inputs):
        for code, level in enumerate(column.levels):
            sheet.write_row(first_level_row(equation, j) + code, 0, [column.name, level, code])
    for number, table in enumerate(tables):
        sheet.write_column(first_level_row(equation, table.source), 3 + number, table.values)


def _write_spellings(book: xlsxwriter.Workbook, equation: Equation) -> None:
    sheet = add_sheet(book, "Spellings", ["Column", "Label", "Code"])
    rows = ([column.name, *entry] for column in equation.inputs for entry in spellings(column).items())
    for row, cells in enumerate(rows, 1):
        sheet.write_row(row, 0, cells)
