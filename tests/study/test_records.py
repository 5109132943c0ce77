import csv

import numpy as np
import pandas as pd

from kanbench.study.records import read_csv, write_csv

NAMES = [
    "=1+1",
    "+x",
    "-5",
    "@SUM(A1)",
    "\t=A1",
    "'=quoted",
    "''-twice",
    "it's",
    "'plain",
    "a=b",
    "two\nlines",
]


def test_names_are_no_formulas_and_come_back(tmp_path):
    table = pd.DataFrame({"output": NAMES, "level": pd.Categorical(NAMES), "=y": -np.arange(1.0, 12)})
    write_csv(tmp_path / "t.csv", table)
    with (tmp_path / "t.csv").open(newline="") as file:
        header, *rows = csv.reader(file)
    texts = header + [cell for row in rows for cell in row[:2]]
    assert not any(text.startswith(("=", "+", "-", "@", "\t")) for text in texts)
    assert [row[2] for row in rows[:2]] == ["-1.0", "-2.0"] and rows[8][0] == "'plain"
    assert read_csv(tmp_path / "t.csv").to_dict("list") == table.to_dict("list")
    assert list(table["output"]) == NAMES


def test_numbers_and_gaps_among_text_stay_as_they_are(tmp_path):
    write_csv(
        tmp_path / "t.csv", pd.DataFrame({"value": ["-a", -1.5, None], "n": [1, 2, 3]}, index=[0, 0, 1])
    )
    assert (tmp_path / "t.csv").read_text() == "value,n\n'-a,1\n-1.5,2\n,3\n"
