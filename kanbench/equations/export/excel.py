"""A workbook with live formulas: type or paste a row of inputs, and read the outputs beside it."""

import io
from collections.abc import Mapping

import sympy
import xlsxwriter
from xlsxwriter.utility import xl_col_to_name
from xlsxwriter.worksheet import Worksheet

from kanbench.equations.constants import decimal
from kanbench.equations.equation import Equation, Variable
from kanbench.equations.expressions import code_definitions, factor_tables
from kanbench.equations.legend import OUTSIDE_THE_RANGES, input_facts, output_facts
from kanbench.equations.printing import TextPrinter, runs
from kanbench.equations.text import equation_text
from kanbench.errors import InputError

_ROWS = 50  # that are ready to use; the formulas can be filled down further
_COLUMNS = 16384  # in a sheet
_FORMULA = 2500  # characters, which stay within the limit of 8,192 when the row numbers grow
_HELP = (
    f"Enter inputs on the sheet Predict. For more than {_ROWS} rows, select its last row and fill down.",
    "An empty input takes its 'If missing' value. So does an unknown category, which is not 'In range'.",
    "The grey columns hold the steps. Those marked 'nearest' repeat them with the inputs held within range.",
    *OUTSIDE_THE_RANGES,
)


class ExcelPrinter(TextPrinter):
    """A symbol is printed in braces, for `format_map` to put its cell there."""

    functions = {"log": "ln"}

    def number(self, value: float) -> str:
        return decimal(value).upper()

    def call(self, function: str, *arguments: str) -> str:
        return f"{self.functions.get(function, function).upper()}({','.join(arguments)})"

    def power(self, base: sympy.Expr, exponent: sympy.Expr) -> str:
        # Not `^`: a spreadsheet reads -z^2 as (-z)^2.
        return self.call("power", self._print(base), self._print(exponent))

    def _print_Pi(self, _: sympy.Expr) -> str:
        return "PI()"

    def _print_Symbol(self, symbol: sympy.Symbol) -> str:
        return f"{{{symbol.name}}}"


class _Steps:
    """The columns of working to the right of the results. In a formula, `#` stands for the row's number."""

    def __init__(self, equation: Equation) -> None:
        self.equation = equation
        self.first = len(equation.inputs) + len(equation.outputs) + 1
        self.spellings = [_spellings(column) for column in equation.inputs]
        self.columns: list[tuple[str, str]] = []  # (heading, formula)

    def append(self, heading: str, formula: str) -> str:
        self.columns.append((heading, formula))
        return _cell(self.first + len(self.columns) - 1)

    def results(self) -> list[str]:
        """Add the steps, and return the formulas for the outputs and for 'In range'."""
        equation, symbols = self.equation, self.equation.code_symbols
        filled, nearest, checks = {}, {}, []
        for j, (symbol, column) in enumerate(zip(symbols.inputs, equation.inputs, strict=True)):
            read = self._category if column.levels else self._number
            filled[symbol], nearest[symbol], check = read(j, symbol)
            checks.append(check)
        for number, table in enumerate(factor_tables(equation, symbols)):
            values = _levels(equation, table.source, xl_col_to_name(3 + number))
            lookup = f"INDEX({values},{filled[symbols.inputs[table.source]]}+1)"
            filled[table.symbol] = nearest[table.symbol] = self.append(table.symbol, lookup)
        sums = {symbol: ExcelPrinter().terms(value) for symbol, value in code_definitions(equation)}
        for suffix, cells in (("", filled), (" nearest", nearest)):
            for symbol, terms in sums.items():
                cells[symbol] = self._sum(symbol + suffix, terms, cells)
        while len(checks) > 1:  # AND takes at most 255 arguments
            checks = [self.append("in range", f"AND({','.join(checks[:200])})"), *checks[200:]]
        results = [f"IFERROR({filled[symbol]},{nearest[symbol]})" for symbol in symbols.outputs] + checks
        return [f'IF(COUNTA(A#:{_cell(len(equation.inputs) - 1)})=0,"",{result})' for result in results]

    def _number(self, position: int, symbol: str) -> tuple[str, str, str]:
        """The cells of an input with its gap filled and held within range, and the test that it is valid."""
        given = _cell(position)
        low, high, fill = (f"Columns!${letter}${position + 2}" for letter in "DEF")
        filled = self.append(symbol, f'IF({given}="",{fill},1*{given})')
        nearest = self.append(f"{symbol} nearest", f"MIN(MAX({filled},{low}),{high})")
        return filled, nearest, f"{filled}={nearest}"

    def _category(self, position: int, symbol: str) -> tuple[str, str, str]:
        """As `_number`, for the code of a level."""
        given, spellings = _cell(position), self.spellings
        first = 2 + sum(map(len, spellings[:position]))
        last = first + len(spellings[position]) - 1
        labels, codes = (f"Spellings!${letter}${first}:${letter}${last}" for letter in "BC")
        typed = self.append(
            f"{symbol} label", f'IF(ISLOGICAL({given}),IF({given},"True","False"),TRIM({given}))'
        )
        key = self.append(f"{symbol} key", f"IF(LEN({typed})>2,LOWER({typed}),{typed})")
        # EXACT, because MATCH ignores case, and reads * and ? in a label as wildcards.
        found = self.append(f"{symbol} found", f"SUMPRODUCT(EXACT({labels},{key})*({codes}+1))")
        code = self.append(symbol, f"IF({found}=0,{self.equation.inputs[position].fill:.0f},{found}-1)")
        return code, code, f'OR({typed}="",{found}>0)'

    def _sum(self, heading: str, terms: list[str], cells: Mapping[str, str]) -> str:
        """A long sum runs on over several columns."""
        cell = ""
        for run in runs((term.format_map(cells) for term in terms), _FORMULA):
            cell = self.append(heading, cell + run.replace(" ", ""))
        return cell


def _spellings(column: Variable) -> dict[str, int]:
    """A spreadsheet cannot fold case, and lowering it differs: `Maße` folds to `masse`."""
    lowered = {level.lower(): code for code, level in enumerate(column.levels) if len(level) > 2}
    return lowered | {text: code for text, code in column.spellings if text}


def _cell(column: int) -> str:
    return f"{xl_col_to_name(column)}#"


def _first_level_row(equation: Equation, position: int) -> int:
    """Zero-based, on the sheet Categories, which lists the levels of one input after another."""
    return 1 + sum(len(column.levels) for column in equation.inputs[:position])


def _levels(equation: Equation, position: int, letter: str) -> str:
    first = _first_level_row(equation, position)
    return f"Categories!${letter}${first + 1}:${letter}${first + len(equation.inputs[position].levels)}"


def workbook(equation: Equation) -> bytes:
    buffer = io.BytesIO()
    with xlsxwriter.Workbook(buffer, {"in_memory": True}) as book:
        _write_predictions(book, equation)
        _write_columns(book, equation)
        if any(column.levels for column in equation.inputs):
            _write_categories(book, equation)
            _write_spellings(book, equation)
        sheet = book.add_worksheet("Equation")
        for row, line in enumerate([*_HELP, "", *equation_text(equation).splitlines()]):
            sheet.write_string(row, 0, line)
    return buffer.getvalue()


def _add_sheet(book: xlsxwriter.Workbook, name: str, headings: list[str]) -> Worksheet:
    sheet = book.add_worksheet(name)
    # Plain `write` would turn a name such as `=1+1` into a formula.
    sheet.add_write_handler(str, lambda sheet, *arguments: sheet.write_string(*arguments))
    sheet.write_row(0, 0, headings, book.add_format({"bold": True, "bottom": 1, "text_wrap": True}))
    sheet.set_column(0, len(headings) - 1, 16)
    sheet.freeze_panes(1, 0)
    return sheet


def _write_predictions(book: xlsxwriter.Workbook, equation: Equation) -> None:
    steps = _Steps(equation)
    results = steps.results()
    headings = [column.name for column in equation.inputs + equation.outputs] + ["In range"]
    headings += [heading for heading, _ in steps.columns]
    if len(headings) > _COLUMNS:
        raise InputError(f"The equation needs {len(headings):,} columns, and a worksheet has {_COLUMNS:,}.")
    sheet = _add_sheet(book, "Predict", headings)
    result_style, step_style = (
        book.add_format({"bg_color": "#E8F1FA"}),
        book.add_format({"font_color": "gray"}),
    )
    formulas = [(formula, result_style) for formula in results] + [
        (step, step_style) for _, step in steps.columns
    ]
    for row in range(1, _ROWS + 1):
        for column, (formula, style) in enumerate(formulas, len(equation.inputs)):
            # With no stored result, LibreOffice calculates the cell on opening.
            sheet.write_formula(row, column, "=" + formula.replace("#", str(row + 1)), style, "")
    as_text = book.add_format({"num_format": "@"})
    for j, variable in enumerate(equation.inputs):
        if variable.levels:
            sheet.set_column(j, j, 16, as_text)
            choices = {"validate": "list", "source": "=" + _levels(equation, j, "B"), "error_type": "warning"}
            sheet.data_validation(1, j, _ROWS, j, choices)
        sheet.write(1, j, variable.levels[int(variable.fill)] if variable.levels else variable.fill)


def _write_columns(book: xlsxwriter.Workbook, equation: Equation) -> None:
    sheet = _add_sheet(
        book, "Columns", ["Column", "Role", "Unit", "Valid from", "Valid to", "If missing", "Notes"]
    )
    for j, column in enumerate(equation.inputs):
        if column.levels:
            cells: list[object] = [None, None, column.levels[int(column.fill)]]
        else:
            cells = [*equation.certificate.box[j], column.fill]
        sheet.write_row(
            j + 1, 0, [column.name, "input", column.unit, *cells, ", ".join(input_facts(equation, j))]
        )
    for row, column in enumerate(equation.outputs, len(equation.inputs) + 1):
        notes = ", ".join(output_facts(equation))
        sheet.write_row(row, 0, [column.name, "output", column.unit, None, None, None, notes])


def _write_categories(book: xlsxwriter.Workbook, equation: Equation) -> None:
    tables = factor_tables(equation)
    sheet = _add_sheet(book, "Categories", ["Column", "Level", "Code", *(table.symbol for table in tables)])
    for j, column in enumerate(equation.inputs):
        for code, level in enumerate(column.levels):
            sheet.write_row(_first_level_row(equation, j) + code, 0, [column.name, level, code])
    for number, table in enumerate(tables):
        sheet.write_column(_first_level_row(equation, table.source), 3 + number, table.values)


def _write_spellings(book: xlsxwriter.Workbook, equation: Equation) -> None:
    sheet = _add_sheet(book, "Spellings", ["Column", "Label", "Code"])
    rows = ([column.name, *entry] for column in equation.inputs for entry in _spellings(column).items())
    for row, cells in enumerate(rows, 1):
        sheet.write_row(row, 0, cells)
