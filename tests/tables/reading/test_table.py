import shutil
import subprocess

import numpy as np
import pandas as pd
import pytest

from kanbench.errors import InputError
from kanbench.tables.limits import MAX_COLUMNS
from kanbench.tables.preparation.matrix import Preparation
from kanbench.tables.reading import ReadOptions, read_table
from kanbench.tables.reading.numerals import read_numeral

CLEAN = pd.DataFrame(
    {
        "load": [1200.5, 310.25, 47.0, 5000.125, 86.5, 7.75],
        "T (°C)": [-3.5, 20.0, 21.5, 0.25, 8.0, -12.0],
        "alloy": ["steel", "tin", "steel", "tin", "steel", "tin"],
        "y": [0.1, 0.2, 0.30000000000000004, 4e-9, 5.0, 6.0],
    }
)
HEADER, *BODY = CLEAN.to_csv(index=False).splitlines()


def lines(*rows):
    return "\n".join(rows) + "\n"


def read(tmp_path, content, name="table.csv", **options):
    path = tmp_path / name
    path.write_bytes(content if isinstance(content, bytes) else content.encode())
    return read_table(path, ReadOptions(**options))


def assert_clean(table):
    assert table.to_dict("list") == CLEAN.to_dict("list")


FORMS = {
    "semicolons and decimal commas": CLEAN.to_csv(index=False, sep=";", decimal=","),
    "quoted decimal commas": CLEAN.to_csv(index=False, decimal=","),
    "tabs": CLEAN.to_csv(index=False, sep="\t"),
    "bars": CLEAN.to_csv(index=False, sep="|"),
    "aligned": CLEAN.to_csv(index=False, sep=";", quoting=2).replace(";", "  \t "),
    "mark": lines(HEADER, *BODY).encode("utf-8-sig"),
    "utf-16": lines(HEADER, *BODY).encode("utf-16"),
    "excel on windows": lines(HEADER, *BODY).replace("\n", "\r\n").encode("cp1252"),
    "old mac": lines(HEADER, *BODY).replace("\n", "\r"),
    "sep line": "sep=;\r\n" + CLEAN.to_csv(index=False, sep=";"),
    "titles": lines("Rig 4, March", "", "Operator,Ann", "Run,12", "", HEADER, *BODY),
    "comments": lines("# a, b, c, d", HEADER, *BODY[:3], "# restarted, twice", *BODY[3:]),
    "units": lines(HEADER, "[kN],°C,,-", *BODY),
    "units of pure numbers": lines(HEADER, "-,-,,-", *BODY),
    "fenced": lines("```csv", HEADER, *BODY, "```"),
    "two-row header": lines("Inputs,,,Outputs", HEADER, *BODY),
    "blank rows and columns": lines("", *(f",{row}," for row in [HEADER, *BODY[:2], ",,,", *BODY[2:]]), " "),
    "trailing separators": lines(HEADER, *(row + "," for row in BODY)),
    "spaces": lines(HEADER, *BODY).replace(",", ", "),
    "rule": lines(HEADER, "----,----,----,----", *BODY),
    "repeated names": lines(HEADER, *BODY[:3], HEADER, *BODY[3:]),
    "totals and a note": lines(HEADER, *BODY, "Total,34.25,,11.6", "", "Source: the lab"),
    "statistics": lines(HEADER, *BODY, "Min,-12,,0", "Mittelwert,5.7,,1.9", "Std. dev.,13,,2.8"),
    "notes": lines(HEADER, *BODY, "", "Notes", "1) gauge replaced", "n/a = not recorded", "Checked,Ann,,"),
    "unlabelled sums": lines(HEADER, *BODY, "6652,34.25,,11.6"),
    "subtotals": lines(HEADER, *BODY[:3], ",,rig A total,0.6", *BODY[3:], ",,rig B total,11"),
    "subtotals of one name": lines(HEADER, *BODY[:3], ",38,Subtotal,0.6", *BODY[3:], ",-3.75,Subtotal,11"),
    "a note beside an empty row": lines(
        HEADER + ",", *(r + "," for r in BODY[:3]), ",,,,g", *(r + "," for r in BODY[3:])
    ),
    "notes beside": lines(
        HEADER + ",,", BODY[0] + ",,g =", BODY[1] + ",,9.81", *(r + ",," for r in BODY[2:])
    ),
    "thousands": lines(HEADER, *BODY).replace("1200.5", '"1,200.5"').replace("-3.5", "(3.5)"),
}


@pytest.mark.parametrize("form", FORMS)
def test_a_messy_file_gives_the_clean_table(tmp_path, form):
    assert_clean(read(tmp_path, FORMS[form]))


@pytest.mark.parametrize(
    "text",
    [
        "case,x,y\nmin,1,2\nmean,2,4\nmax,3,6\n",
        "grade,x,y\nGood,1,2\nAverage,,4\nGood,1,3\nPoor,3,5\nAverage,3,6\n",
        "grade,x,y\nGood,1,2\nAverage,,4\nGood,1,3\nPoor,3,5\n",
        "town,x,y\nOslo,1,2\nRome,2,4\nNew York,,\n",
        "x,y\n1,2\n2,4\n3,6\n",
        "kind,days,y\nMinor,1,2\nTotal loss,,40\nMinor,2,3\nPartial,9,12\nTotal loss,,31\nMinor,1,1\n",
        "time,x,y,z\n2024-01-04 01:00,1,2,3\n2024-01-04 02:00,2,4,1\n2024-01-04 03:00,3,,\n",
        lines("n,y", *(f"{2**k},{3 * 2**k}" for k in range(12))),
    ],
)
def test_data_that_resemble_a_foot_are_kept(tmp_path, text):
    assert len(read(tmp_path, text)) == text.count("\n") - 1


@pytest.mark.parametrize("decimal", ".,")
@pytest.mark.parametrize("foot", [{"Std dev": "std"}, {"Min": "min", "Max": "max"}, {"Overall mean": "mean"}])
def test_statistics_below_named_rows_are_known_by_their_numbers(tmp_path, foot, decimal):
    body = pd.DataFrame(np.random.default_rng(0).random((20, 2)), [f"S{i}" for i in range(20)], ["x", "y"])
    sheet = pd.concat([body, body.agg(list(foot.values())).set_axis(list(foot)).round(2)])
    table = read(tmp_path, sheet.to_csv(sep=";", decimal=decimal, index_label="id"))
    assert list(table["id"]) == list(body.index)


@pytest.mark.parametrize("suffix", ["csv.gz", "csv.bz2", "csv.xz", "zip", "parquet"])
def test_packed_formats(tmp_path, suffix):
    path = tmp_path / f"table.{suffix}"
    CLEAN.to_parquet(path) if suffix == "parquet" else CLEAN.to_csv(path, index=False)
    assert_clean(read_table(path))
    path.write_bytes(path.read_bytes()[:60])
    with pytest.raises(InputError, match="cannot be read"):
        read_table(path)


@pytest.mark.parametrize("seed", range(8))
def test_random_numbers_come_back_to_the_last_bit(tmp_path, seed):
    rng = np.random.default_rng(seed)
    frame = pd.DataFrame(rng.normal(size=(30, 3)) * 10.0 ** rng.integers(-12, 12, 3), columns=list("abc"))
    frame = frame.mask(rng.random(frame.shape) < [0, 0.2, 0.2])
    text = frame.to_csv(
        index=False, sep=";\t"[seed % 2], decimal=".,"[seed // 2 % 2], na_rep=["", "NA"][seed // 4]
    )
    np.testing.assert_array_equal(read(tmp_path, text), frame)


def test_units_and_row_numbers_are_kept(tmp_path):
    table = read(tmp_path, lines("Rig 4", HEADER, "[kN],°C,,-", BODY[0], "", *BODY[1:]))
    assert table.attrs["units"] == {"load": "kN", "T (°C)": "°C"}
    assert list(table.index) == [4, 6, 7, 8, 9, 10]
    assert table.attrs["notes"][-1].endswith("row 5.")


@pytest.mark.parametrize(
    ("text", "names"),
    [
        ("# x y\n1 2\n3 4\n5 6\n", ["x", "y"]),
        ("1 2\n3 4\n5 6\n", ["x1", "x2"]),
        (",a\n0,2\n1,4\n2,6\n", ["Unnamed 1", "a"]),
        ("flow rate\n1.5\n2.5\n3.5\n", ["flow rate"]),
        ("Run,12\nBy,Ann\n\nx,y\n1,2\n3,4\n5,6\n", ["x", "y"]),
        ("a,b\nred,up\nred,down\nblue,up\n", ["a", "b"]),
    ],
)
def test_unusual_headers(tmp_path, text, names):
    table = read(tmp_path, text)
    assert (list(table.columns), len(table)) == (names, 3)


@pytest.mark.parametrize(
    ("content", "message", "options", "first"),
    [
        ("a;b\n1.234;5\n2.345;6\n", "row 2 holds '1.234'.*decimal=comma", {"decimal": "comma"}, 1234),
        ('a,b\n"1,234",5\n"2,345",6\n', "decimal=point", {"decimal": "point"}, 1234),
        ("a,重さ、長さ\n1,2\n".encode("cp932"), "dataset.read.encoding", {"encoding": "cp932"}, 1),
        ("before,behind\nlength,height\n1,2\n3,4\n", "header_row=2", {"header_row": 2}, 1),
        ("a\n1,5\n2,5\n", "separator", {"separator": "semicolon"}, 1.5),
    ],
)
def test_a_refusal_names_the_option_that_settles_it(tmp_path, content, message, options, first):
    with pytest.raises(InputError, match=message):
        read(tmp_path, content)
    assert read(tmp_path, content, **options).iloc[0, 0] == first


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "empty"),
        ("a,b\n", "no rows"),
        (lines(HEADER, *BODY, "1,2"), "Row 8 has 2 cells"),
        (lines(HEADER, *BODY, "1,5,2,tin,3"), "Row 8 has 5 cells"),
        (lines(HEADER, BODY[0], '1,2,"tin,3', *BODY), "Row 3 opens a quotation"),
        ("a,a\n1,2\n", "More than one column is named 'a'"),
        (lines(*[",".join(["1"] * (MAX_COLUMNS + 1))] * 2), "the limit is 2,000"),
    ],
)
def test_damaged_files_are_refused(tmp_path, content, message):
    with pytest.raises(InputError, match=message):
        read(tmp_path, content)


@pytest.mark.parametrize(
    ("cells", "stray"),
    [
        ("1,5|2,5|broken|3,5", "broken"),
        ("1,5|2,5|3.5|4,5", "3.5"),
        ("1 kg|2 kg|3 g|4 kg", "3 g"),
        ("1|2|3 kg|4", "3 kg"),
    ],
)
def test_the_odd_cell_is_the_one_that_is_named(tmp_path, cells, stray):
    table = read(tmp_path, lines("a;b", *(f"{cell};1" for cell in cells.split("|"))))
    with pytest.raises(InputError, match=f"'a', row 4 holds '{stray}"):
        Preparation.fit(table)


def test_units_in_cells_are_checked_against_the_model(tmp_path):
    table = read(tmp_path, "m,share,wet (%)\n1 kg,50%,50%\n2 kg,25%,25%\n")
    assert table.to_numpy().tolist() == [[1, 0.5, 50], [2, 0.25, 25]]
    with pytest.raises(InputError, match="is in g, but the model expects kg"):
        Preparation.fit(table).transform(read(tmp_path, "m,share,wet (%)\n1 g,50%,50%\n"))


def test_own_marks_for_gaps(tmp_path):
    typed = ReadOptions.from_words(["dataset.read.missing=[-999, lost, 'a, b']"])
    assert typed.missing == ("-999", "lost", "a, b")
    table = read(tmp_path, "a,b\n1,2\n-999.0,lost\n3,4\n", missing=("-999", "lost"))
    assert table.isna().to_numpy().tolist() == [[False] * 2, [True] * 2, [False] * 2]


@pytest.mark.parametrize(
    ("text", "point", "comma"),
    [
        ("1,234", 1234, 1.234),
        ("0,234", None, 0.234),
        ("1.234,5", None, 1234.5),
        ("1\u202f234", 1234, 1234),
        ("1'234.5", 1234.5, None),
        ("12,34,567", 1234567, None),
        ("−1.5D+03", -1500, None),
        ("($2.50)", -2.5, None),
        ("7-", -7, -7),
        ("１２", 12, 12),
    ],
)
def test_numerals(text, point, comma):
    assert read_numeral(text)[:2] == (point, comma)


@pytest.mark.parametrize("text", ["10²", "1.2.3", "18-25", "4WD", "(3", "1 2", "2024-01"])
def test_what_is_no_numeral(text):
    assert read_numeral(text) is None


@pytest.fixture
def workbook(tmp_path):
    with pd.ExcelWriter(tmp_path / "book.xlsx") as book:
        pd.DataFrame({"About": ["Rig 4"]}).to_excel(book, sheet_name="Notes", index=False)
        CLEAN.round(12).to_excel(book, sheet_name="Runs", index=False, startrow=2, startcol=1)
        pd.DataFrame({"p": [1, 2], "q": [3, 4]}).to_excel(book, sheet_name="Other", index=False)
    return tmp_path / "book.xlsx"


def test_the_sheet_is_found_by_its_columns_or_by_the_option(workbook):
    assert read_table(workbook, wanted=["Y"]).to_dict("list") == CLEAN.round(12).to_dict("list")
    assert list(read_table(workbook, ReadOptions.from_words(["dataset.read.sheet=3"]))) == ["p", "q"]
    with pytest.raises(InputError, match="'Runs', 'Other'.*dataset.read.sheet"):
        read_table(workbook)
    with pytest.raises(InputError, match="no sheet 'Run'"):
        read_table(workbook, ReadOptions(sheet="Run"))


@pytest.mark.skipif(not shutil.which("soffice"), reason="LibreOffice writes the xls file")
def test_xls(workbook, tmp_path):
    profile = f"-env:UserInstallation={(tmp_path / 'profile').as_uri()}"
    command = ["soffice", profile, "--headless", "--convert-to", "xls", "--outdir", tmp_path, workbook]
    subprocess.run(command, check=True, capture_output=True)
    assert read_table(tmp_path / "book.xls", wanted=["y"]).to_dict("list") == CLEAN.round(12).to_dict("list")


def test_awkward_names_stay_as_they_are(tmp_path):
    names = ["lambda", "E", "1st", "a b", "a_b", "T (°C)", "${x}", "../x", "<b>x</b>", "=1+1"]
    frame = pd.DataFrame(np.random.default_rng(0).random((5, 10)), columns=names)
    assert list(read(tmp_path, frame.to_csv(index=False))) == names


def test_a_cell_merged_down_counts_for_all_its_rows(tmp_path):
    with pd.ExcelWriter(tmp_path / "merged.xlsx", engine="openpyxl") as book:
        pd.DataFrame({"rig": list("aabb"), "y": [1, 2, 3, 4]}).to_excel(
            book, index=False, startrow=1, startcol=1
        )
        book.sheets["Sheet1"].merge_cells("B5:B6")
    assert read_table(tmp_path / "merged.xlsx")["rig"].tolist() == list("aabb")
