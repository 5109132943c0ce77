"""The formulas of one row of the sheet Predict, and the places on the other sheets that they read."""

from collections.abc import Mapping
from typing import NamedTuple

import sympy
from xlsxwriter.utility import xl_col_to_name, xl_range_abs

from kanbench.equations.constants import decimal
from kanbench.equations.equation import Equation, Variable
from kanbench.equations.expressions import code_definitions, factor_tables
from kanbench.equations.printing import TextPrinter, runs
from kanbench.equations.validity import FLAGS

_FORMULA = 2500  # characters, which stay within the limit of 8,192 when the row numbers grow
_MOST_TESTS = 50  # in one OR, which keeps it within that length
# TRIM knows only the plain space. These are the tab, the line breaks, and the spaces that do not break.
_OTHER_SPACES = ("CHAR(9)", "CHAR(10)", "CHAR(11)", "CHAR(13)", '"\u00a0"', '"\u202f"')


class ExcelPrinter(TextPrinter):
    """A symbol is printed in braces, for `format_map` to put its cell there."""

    functions = {"log": "ln"}
    weights_indicators = False

    def number(self, value: float) -> str:
        return decimal(value).upper()

    def call(self, function: str, *arguments: str) -> str:
        return f"{self.functions.get(function, function).upper()}({','.join(arguments)})"

    def comparison(self, left: str, relation: str, right: str) -> str:
        return f"IF({left}{relation}{right},1,0)"

    def power(self, base: sympy.Expr, exponent: sympy.Expr) -> str:
        # Not `^`: a spreadsheet reads -z^2 as (-z)^2.
        return self.call("power", self._print(base), self._print(exponent))

    def _print_Pi(self, _: sympy.Expr) -> str:
        return "PI()"

    def _print_Symbol(self, symbol: sympy.Symbol) -> str:
        return f"{{{symbol.name}}}"


class _Input(NamedTuple):
    filled: str  # the cell with its gap filled
    nearest: str  # the cell with that value moved into range
    tests: dict[str, str]  # by flag


class Steps:
    """The columns of working to the right of the results. In a formula, `#` stands for the row's number."""

    def __init__(self, equation: Equation, spare: int = 0) -> None:
        """`spare` columns are left free after the outputs."""
        self.equation = equation
        self.first = len(equation.inputs) + len(equation.outputs) + spare + 1 + len(FLAGS)
        self.spellings = [spellings(column) for column in equation.inputs]
        self.columns: list[tuple[str, str]] = []  # (heading, formula)

    def append(self, heading: str, formula: str) -> str:
        self.columns.append((heading, formula))
        return _cell(self.first + len(self.columns) - 1)

    def results(self) -> list[str]:
        """Add the steps, and return the formulas for the outputs, for 'In range' and for the flags."""
        equation, symbols = self.equation, self.equation.code_symbols
        inputs = {
            symbols.inputs[j]: (self._category if equation.inputs[j].levels else self._number)(
                j, symbols.inputs[j]
            )
            for j in equation.validity.inputs
        }
        filled = {symbol: cells.filled for symbol, cells in inputs.items()}
        nearest = {symbol: cells.nearest for symbol, cells in inputs.items()}
        tests = {flag: [own.tests[flag] for own in inputs.values() if flag in own.tests] for flag in FLAGS}
        tests["far_from_data"] = self._in_no_region(filled) + self._beyond_limits()
        for number, table in enumerate(factor_tables(equation, symbols)):
            values = level_cells(equation, table.source, xl_col_to_name(3 + number))
            lookup = f"INDEX({values},{filled[symbols.inputs[table.source]]}+1)"
            filled[table.symbol] = nearest[table.symbol] = self.append(table.symbol, lookup)
        sums = {symbol: ExcelPrinter().terms(value) for symbol, value in code_definitions(equation)}
        for suffix, cells in (("", filled), (" nearest", nearest)):
            for symbol, terms in sums.items():
                cells[symbol] = self._sum(symbol + suffix, terms, cells)
        tests["undefined"] = [f"ISERROR({filled[symbol]})" for symbol in symbols.outputs]
        results = [f"IFERROR({filled[symbol]},{nearest[symbol]})" for symbol in symbols.outputs]
        results.append(f"NOT(OR({_cell(self.first - len(FLAGS))}:{_cell(self.first - 1)}))")
        results += [self._any(flag, tests[flag]) for flag in FLAGS]
        return [f'IF(COUNTA(A#:{_cell(len(equation.inputs) - 1)})=0,"",{result})' for result in results]

    def _number(self, position: int, symbol: str) -> _Input:
        given = _cell(position)
        low, high, fill, _, least, most = (f"Columns!${letter}${position + 2}" for letter in "DEFGHI")
        filled = self.append(symbol, f'IF({given}="",{fill},1*{given})')
        nearest = self.append(f"{symbol} nearest", f"MIN(MAX({filled},{least}),{most})")
        outside = [f"{filled}<{low}", f"{filled}>{high}"]
        for start, end in (gap for j, *gap in self.equation.validity.gaps if j == position):
            below, middle, above = map(ExcelPrinter().number, (start, (start + end) / 2, end))
            outside.append(f"AND({filled}>{below},{filled}<{above})")
            nearer_end = f"IF({nearest}<={middle},{below},{above})"
            moved = f"IF(AND({nearest}>{below},{nearest}<{above}),{nearer_end},{nearest})"
            nearest = self.append(f"{symbol} nearest", moved)
        return _Input(filled, nearest, {"out_of_range": f"OR({','.join(outside)})", "imputed": f'{given}=""'})

    def _category(self, position: int, symbol: str) -> _Input:
        """The value is the code of a level."""
        given, column = _cell(position), self.equation.inputs[position]
        first = 2 + sum(map(len, self.spellings[:position]))
        last = first + len(self.spellings[position]) - 1
        labels, codes = (f"Spellings!${letter}${first}:${letter}${last}" for letter in "BC")
        spaced = given
        for space in _OTHER_SPACES:
            spaced = f'SUBSTITUTE({spaced},{space}," ")'
        typed = self.append(
            f"{symbol} label", f'IF(ISLOGICAL({given}),IF({given},"True","False"),TRIM({spaced}))'
        )
        key = self.append(f"{symbol} key", f"IF(LEN({typed})>2,LOWER({typed}),{typed})")
        # EXACT, because MATCH ignores case, and reads * and ? in a label as wildcards. The result is the
        # code plus one: zero for an unknown label, and negative for one that stands for an empty cell.
        found = self.append(f"{symbol} found", f"SUMPRODUCT(EXACT({labels},{key})*({codes}+1))")
        code = self.append(symbol, f"IF({found}>0,{found}-1,{column.fill:.0f})")
        tests = {"unseen_category": f'AND({typed}<>"",{found}=0)'}
        if not column.blank_is_level:
            tests["imputed"] = f'OR({typed}="",{found}<0)'
        return _Input(code, code, tests)

    def _in_no_region(self, filled: Mapping[str, str]) -> list[str]:
        regions, count = self.equation.validity.regions, len(filled)
        if not regions:
            return []
        point = [self.append(f"{symbol} in regions", cell) for symbol, cell in filled.items()]
        inside = []
        for number in range(len(regions)):
            row = first_region_row(self.equation, number)
            centre, matrix = (
                xl_range_abs(row, 2, row, count + 1),
                xl_range_abs(row + 1, 2, row + count, count + 1),
            )
            entries = f"MMULT({point[0]}:{point[-1]}-Regions!{centre},Regions!{matrix})"
            inside.append(self.append(f"in region {number + 1}", f"SUMPRODUCT(1*(ABS({entries})>1))=0"))
        return [f"NOT(OR({inside[0]}:{inside[-1]}))"]

    def _beyond_limits(self) -> list[str]:
        first = len(self.equation.inputs)
        return [
            f"OR({_cell(j)}<Columns!$D${j + 2},{_cell(j)}>Columns!$E${j + 2})"
            for j in range(first, first + len(self.equation.validity.limits))
        ]

    def _any(self, heading: str, tests: list[str]) -> str:
        while len(tests) > _MOST_TESTS:
            tests = [self.append(heading, f"OR({','.join(tests[:_MOST_TESTS])})"), *tests[_MOST_TESTS:]]
        return f"OR({','.join(tests)})" if tests else "FALSE()"

    def _sum(self, heading: str, terms: list[str], cells: Mapping[str, str]) -> str:
        """A long sum runs on over several columns."""
        cell = ""
        for run in runs((term.format_map(cells) for term in terms), _FORMULA):
            cell = self.append(heading, cell + run.replace(" ", ""))
        return cell


def spellings(column: Variable) -> dict[str, int]:
    """A spreadsheet cannot fold case, and lowering it differs: `Maße` folds to `masse`."""
    lowered = {level.lower(): code for code, level in enumerate(column.levels) if len(level) > 2}
    return lowered | {text: code for text, code in column.spellings if text}


def _cell(column: int) -> str:
    return f"{xl_col_to_name(column)}#"


def first_level_row(equation: Equation, position: int) -> int:
    """Zero-based, on the sheet Categories, which lists the levels of one input after another."""
    return 1 + sum(len(column.levels) for column in equation.inputs[:position])


def level_cells(equation: Equation, position: int, letter: str) -> str:
    first = first_level_row(equation, position)
    return f"Categories!${letter}${first + 1}:${letter}${first + len(equation.inputs[position].levels)}"


def first_region_row(equation: Equation, number: int) -> int:
    """Zero-based, on the sheet Regions, which holds each centre and then its matrix, transposed."""
    return 1 + number * (1 + len(equation.validity.inputs))
