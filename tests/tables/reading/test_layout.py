import numpy as np
import pytest

from kanbench.errors import InputError
from kanbench.tables.reading import ReadOptions, read_table
from kanbench.tables.reading.table import KnownInputs

VALUES = np.random.default_rng(0).uniform(1, 90, (15, 3)).round(2)
EXPECTED = dict(zip(["p", "q", "y"], VALUES.T.tolist(), strict=True))


def body(separator, before="", after=""):
    return [before + separator.join(map(str, row)) + after for row in VALUES]


INSTRUMENTS = {
    "a name with no cells": ["Logger\t2", "Rate\t5\t5\t5", "End\t\t\t", "p\tq\ty\tRemark", *body("\t")],
    "three rows of heading": ["LOG,unit 7,v2,a,b", "p,q,y", "bar,l/s,W", "Avg,Smp,Avg", *body(",")],
    "row names with no name": ['"p" "q" "y"', *(f'"{i}" {row}' for i, row in enumerate(body(" ")))],
    "a label before the names": ["Notes on the rig", "", "Columns:  p  q  y", *body("  ", before=" ")],
    "a second table, deep down": ["t;u", *(f"{i};0.5" for i in range(400)), "RUN", "p;q;y", *body(";")],
    "a second table as wide": ["t,u,v", *(f"{i},1,2" for i in range(30)), "", "p,q,y", *body(",")],
    "a long preamble": [*(f"Setting {i} is unchanged" for i in range(300)), "p,q,y", *body(",")],
    "settings on the left": ["Gain,3,,p,q,y", "Mode,fast,," + body(",")[0], *body(",", before=",,,")[1:]],
    "a damaged line": ["p,q,y", *body(",")[:6], "1,2", *body(",")[6:]],
}


@pytest.mark.parametrize("form", INSTRUMENTS)
def test_a_refusal_shows_the_lines_and_offers_a_setting_that_reads_the_table(saved, offered, form):
    message, tables = offered(saved(*INSTRUMENTS[form]), wanted=["y"])
    assert f"{VALUES[0, 0]} | {VALUES[0, 1]} | {VALUES[0, 2]}" in message
    assert EXPECTED in [table.to_dict("list") for table in tables]


@pytest.mark.parametrize("seed", range(12))
def test_the_settings_find_a_table_anywhere(saved, seed):
    rng = np.random.default_rng(seed)
    above, left, separator = int(rng.integers(0, 500)), int(rng.integers(0, 4)), ",;\t"[seed % 3]
    clutter = [
        separator.join(rng.choice(["7", "on", "", "1.5"], rng.integers(1, 8))) for _ in range(above + 5)
    ]
    margin = f"k{separator}" * left
    path = saved(*clutter[:above], margin + separator.join("pqy"), *body(separator, margin), *clutter[above:])
    place = {"rows": f"{above + 2}-{above + 16}", "columns": f"{'ABCD'[left]}-{'CDEF'[left]}"}
    for naming in ({"header_row": above + 1}, {"names": ["p", "q", "y"]}):
        table = read_table(path, ReadOptions(**place, **naming))
        assert (table.to_dict("list"), table.index[0]) == (EXPECTED, above + 2)


def test_rows_alone_keep_the_names_above_them(saved):
    path = saved("Rig 4", "p,q,y", *body(","))
    assert read_table(path, ReadOptions(rows=["5-6", "16-"]))["y"].to_dict() == {
        row: VALUES[row - 3, 2] for row in (5, 6, 16, 17)
    }
    assert read_table(path, ReadOptions(rows="2-17")).to_dict("list") == EXPECTED


@pytest.mark.parametrize("title", ["# Run 7 log", "# first pump trial"])
def test_a_comment_is_not_taken_for_names(saved, title):
    table = read_table(saved(title, *body(" ")), wanted=["x3"])
    assert (list(table), table.to_numpy().tolist()) == (["x1", "x2", "x3"], VALUES.tolist())


def test_settings_beside_a_table_without_names_are_not_columns_of_it(saved, offered):
    rows = body(",", before=",,,")
    _, tables = offered(saved("Gain,3" + rows[0][1:], "Mode,fast" + rows[1][1:], *rows[2:]))
    assert VALUES.tolist() in [table.to_numpy().tolist() for table in tables]


def test_the_typed_name_tells_the_names_from_the_row_above_them(saved):
    assert read_table(saved("in,mid,out", "p,q,y", *body(",")), wanted=["y"]).to_dict("list") == EXPECTED
    assert list(read_table(saved("y,400,410", *body(",")), wanted=["y"])) == ["y", "400", "410"]


def test_a_first_row_that_may_be_names_or_data_is_not_dropped(saved, offered):
    path = saved(*(f"S{i},{row}" for i, row in enumerate(body(","))))
    assert len(read_table(path, wanted=["x4"])) == 15
    assert sorted(map(len, offered(path)[1])) == [14, 15]


def test_a_number_beyond_the_names_may_be_a_slipped_cell(saved, offered):
    message, tables = offered(saved("p,q,y,", body(",")[0] + ",4", *body(",", after=",")[1:]))
    assert "Column 4 has a few numbers" in message and tables[0].to_dict("list") == EXPECTED


@pytest.mark.parametrize(
    ("columns", "line", "names"),
    [
        (["x0", "x1", "x2"], "1,2,3", ["x0", "x1", "x2"]),  # fitted on an array
        (["x0", "x1", "x2"], ",2,3", ["x0", "x1", "x2"]),
        (["x0", "x1", "x2"], "1,,3", ["x0", "x1", "x2"]),
        (["x2", "x3"], "1,2,3", ["x1", "x2", "x3"]),  # fitted on a file whose first column was the target
        (["x2", "x3"], "2,3", ["x2", "x3"]),
    ],
)
def test_a_models_numbered_columns_are_matched_by_position(saved, columns, line, names):
    table = read_table(saved(line), wanted=columns, known=KnownInputs(columns))
    assert list(table) == names and table.iloc[0, -1] == 3


@pytest.mark.parametrize("columns", [["x0", "x1"], ["p", "q"]])
def test_other_columns_without_names_are_not_matched_unasked(saved, offered, columns):
    _, (table,) = offered(saved(*body(",")), wanted=columns, known=KnownInputs(columns))
    assert (list(table), table.to_numpy().tolist()) == (columns, VALUES[:, :2].tolist())


@pytest.mark.parametrize(
    ("word", "message"),
    [
        ("rows=9-2", "'9-2' is not a span"),
        ("rows=B-D", "not a span"),
        ("columns=0", "not a span"),
        ("header_row=x", "a row's number"),
        ("decimal=dot", "point or comma"),
        ("rows=90-", "no rows"),
        ("columns=7-8", "empty in those columns"),
        ("names=a,b", "2 names for 3 columns"),
        ("fill_down=z", "no column 'z'"),
    ],
)
def test_bad_settings_name_their_cause(saved, word, message):
    with pytest.raises(InputError, match=message):
        read_table(saved("p,q,y", *body(",")), ReadOptions.from_words([word]))
