import openpyxl
import pytest
import xlsxwriter

from kanbench.errors import InputError
from kanbench.tables.reading import read_table

SHARES = ["7%", "33.3%", "120%", "0%"]


def write(path, rows, formats=(), result=0):
    with xlsxwriter.Workbook(path) as book:
        sheet = book.add_worksheet()
        for j, form in enumerate(formats):
            sheet.set_column(j, j, cell_format=book.add_format({"num_format": form}))
        for i, row in enumerate(rows):
            for j, cell in enumerate(row):
                is_formula = str(cell).startswith("=")
                sheet.write_formula(i, j, cell, None, result) if is_formula else sheet.write(i, j, cell)
    return path


def test_percentages_are_the_same_in_a_workbook_and_in_its_csv(tmp_path, saved):
    names = ["Load (%)", "share", "C (%)", "wet, percent"]
    rows = [[share, share, 0.2, 45] for share in (0.07, 0.333, 1.2, 0)]
    book = read_table(write(tmp_path / "t.xlsx", [names, *rows], ["0.0%", "0.0%", "0.0", '0"%"']))
    text = read_table(saved(";".join(names), *(f"{share};{share};0.2;45%" for share in SHARES)))
    assert book.to_dict("list") == text.to_dict("list")
    assert book.iloc[1].tolist() == [33.3, 0.333, 0.2, 45]


def test_formulas_with_no_result_are_refused(tmp_path):
    book = openpyxl.Workbook()
    for row in [["x", "square", "y"], *([x, f"=A{x + 1}^2", 3 * x] for x in range(1, 6))]:
        book.active.append(row)
    book.save(tmp_path / "t.xlsx")
    with pytest.raises(InputError, match=r"never calculated \(5 cells, from B2\)"):
        read_table(tmp_path / "t.xlsx")


def test_formulas_with_a_zero_for_a_result_are_refused(tmp_path):
    rows = [["x", "y"], *([x, f"=A{x + 1}*0+4"] for x in range(1, 6))]
    with pytest.raises(InputError, match="never calculated"):
        read_table(write(tmp_path / "t.xlsx", rows))
    assert read_table(write(tmp_path / "t.xlsx", rows, result=4))["y"].tolist() == [4] * 5


def test_numbers_keep_their_value_beside_text_with_decimal_commas(tmp_path):
    table = read_table(
        write(tmp_path / "t.xlsx", [["x", "y"], [1.234, "2,5"], [1e-7, 1.234], [749, "1.000,5"]])
    )
    assert table.to_dict("list") == {"x": [1.234, 1e-7, 749], "y": [2.5, 1.234, 1000.5]}
