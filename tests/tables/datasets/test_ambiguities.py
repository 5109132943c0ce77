import numpy as np
import pandas as pd
import pytest

from kanbench.errors import InputError
from kanbench.tables.datasets.dataset import load_dataset


@pytest.fixture
def load(tmp_path):
    def load_with(columns, **settings):
        frame = pd.DataFrame(np.random.default_rng(0).uniform(1, 5, (40, 2)), columns=["a", "y"])
        frame.assign(**columns).to_csv(tmp_path / "t.csv", index=False)
        return load_dataset({}, path=tmp_path / "t.csv", targets="y", **settings)

    return load_with


@pytest.mark.parametrize(("column", "rows", "gaps"), [("a", 40, 3), ("y", 37, 0)])
def test_a_repeated_mark_stops_the_load_until_it_is_settled(load, column, rows, gaps):
    marked = {column: lambda frame: frame[column].mask(frame.index < 3, -999)}
    advice = r"dataset.read.missing=\[-999\].*dataset.real_values=\[-999\]"
    with pytest.raises(InputError, match=rf"(?s)'{column}' holds -999 in 3 rows.*{advice}"):
        load(marked)
    data = load(marked, read={"missing": [-999]})
    assert (len(data.X), data.X.a.isna().sum(), data.y.y.min() > 0) == (rows, gaps, True)
    data = load(marked, real_values=[-999])
    assert (data.X.join(data.y)[column] == -999).sum() == 3


def test_marks_in_rows_and_columns_that_are_left_out_do_not_matter(load):
    marked = {"b": [-999, -999, *range(38)]}
    assert len(load(marked, drop="b").X) == 40
    assert len(load(marked, filters=[{"column": "b", "min": 0}]).X) == 38


@pytest.mark.parametrize("labels", [["tin"], ["tin", "zinc"], ["tin", "zinc"] * 2, [300.0, 350.0]])
def test_a_value_on_the_first_row_of_its_block_is_asked_about(load, labels):
    whole = pd.Series(labels).repeat(40 // len(labels)).reset_index(drop=True)
    sparse = {"k": whole.mask(whole == whole.shift())}
    with pytest.raises(InputError, match=r"'k' has a value in row 2.*fill_down=\[k\]"):
        load(sparse)
    assert load(sparse, read={"fill_down": "k"}).X.k.tolist() == whole.tolist()
    assert load(sparse, categorical="k").X.k.notna().sum() == len(labels)


def test_marked_rows_and_seldom_measured_values_are_no_blocks(load):
    rows = np.isin(np.arange(40), [0, 3, 11, 12, 30])
    data = load({"leak": np.where(rows, "x", ""), "pH": np.where(rows, np.arange(40) / 7, np.nan)})
    assert data.X.notna().sum().tolist() == [40, 5, 5]


def test_a_doubtful_identifier_stays_and_is_pointed_out(load):
    data = load({"ID": np.arange(40) * 53 + 200})
    assert "ID" in data.X and "'ID' does not count the rows" in data.notes[0]
