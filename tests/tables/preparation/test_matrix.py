import json
import pickle

import numpy as np
import pandas as pd
import pytest
from sklearn.impute import SimpleImputer

from kanbench.errors import InputError
from kanbench.models.equation.storage import PreparationRecord
from kanbench.tables.columns import find_column
from kanbench.tables.limits import MAX_COLUMNS, MAX_LEVELS
from kanbench.tables.preparation.matrix import Preparation
from kanbench.tables.preparation.outliers import OutlierRule

N = 60


@pytest.fixture
def table():
    rng = np.random.default_rng(0)
    return pd.DataFrame(
        {
            "IDpol": np.arange(N) * 3,
            "year": np.arange(1950, 1950 + N),
            "T (°C)": np.where(np.arange(N) % 7, rng.normal(size=N), np.nan),
            "alloy": ["B10", "B2", "B2", None] * (N // 4),
            "coated": [True, False, False] * (N // 3),
            "serial": [f"S-{i:04}" for i in range(N)],
            "day": pd.date_range("2024-01-01", periods=N).strftime("%d/%m/%Y"),
            "remark": [f"the rig was cleaned after run {i}" for i in range(N)],
            "spare": np.nan,
        }
    )


def test_columns_are_sorted_into_inputs_and_the_rest(table):
    preparation = Preparation.fit(table)
    assert preparation.names == ("year", "T (°C)", "alloy", "coated")
    assert [column.levels for column in preparation.inputs] == [(), (), ("B2", "B10"), ("False", "True")]
    assert preparation.left_out == {
        "IDpol": "identifier",
        "serial": "identifier",
        "day": "date or time",
        "remark": "free text",
        "spare": "no values",
    }


def test_a_run_counter_and_a_few_notes_are_no_inputs():
    frame = pd.DataFrame({"Run": np.arange(N)[::-2], "run": np.arange(N // 2) * 50})
    frame["Notes"] = ["repeat", "repeat", "leak", "repeat"] + [None] * (N // 2 - 4)
    assert Preparation.fit(frame).left_out == {"Run": "identifier", "Notes": "free text"}


def test_a_run_counter_with_a_number_typed_twice_is_no_input():
    frame = pd.DataFrame({"run": [*range(50), 49], "x": np.linspace(0, 1, 51)})
    assert Preparation.fit(frame).left_out == {"run": "identifier"}


@pytest.mark.parametrize(
    "cells",
    [
        ["x", "x", "x", None],
        ["x", "x", "X", "x", None],
        ["oil", "oil", "wax", "oil", *[None] * 5],
        ["annealed at 500 C"] * 6 + [None] * 9,
    ],
)
def test_empty_cells_in_a_column_of_marks_are_a_level(cells):
    frame = pd.DataFrame({"coating": cells})
    preparation = Preparation.fit(frame)
    X, imputed, unseen = preparation.transform(frame)
    assert [preparation.inputs[0].levels[int(code)] for code in X[:, 0]] == [c or "(empty)" for c in cells]
    assert not imputed.any() and not unseen.any()


@pytest.mark.parametrize("seed", range(5))
def test_imputation_matches_scikit_learn(seed):
    rng = np.random.default_rng(seed)
    train, test = np.where(rng.random((2, 40, 4)) < 0.2, np.nan, rng.lognormal(size=(2, 40, 4)))
    prepared = Preparation.fit(train).transform(test)
    np.testing.assert_allclose(prepared.X, SimpleImputer(strategy="median").fit(train).transform(test))
    np.testing.assert_array_equal(prepared.imputed, np.isnan(test))


def test_new_rows_match_by_name_and_flag_what_was_filled(table):
    new = pd.DataFrame(
        {"COATED": ["yes", "0", None], "alloy ": ["b10", "Z", ""], "t (°c)": ["1.5", "NA", "2"], "year": 1}
    )
    X, imputed, unseen = Preparation.fit(table).transform(new)
    np.testing.assert_array_equal(X, [[1, 1.5, 1, 1], [1, table["T (°C)"].median(), 0, 0], [1, 2, 0, 0]])
    assert np.argwhere(unseen).tolist() == [[1, 2]]
    assert np.argwhere(imputed).tolist() == [[1, 1], [2, 2], [2, 3]]


def test_only_needed_columns_have_to_be_there(table):
    preparation = Preparation.fit(table)
    assert preparation.transform(table[["year"]], needed=[0]).X.shape == (N, 4)
    with pytest.raises(InputError, match="needs a column 'year'.*Closest: 'yeer'"):
        preparation.transform(table.rename(columns={"year": "yeer"}))


def test_a_column_never_stands_in_for_its_namesake_in_another_case():
    frame = pd.DataFrame({"T": [1.0, 2.0], "t": [3.0, 4.0]})
    with pytest.raises(InputError, match="needs a column 't'"):
        Preparation.fit(frame).transform(frame[["T"]])


@pytest.mark.parametrize("word", ["broken", "<0.1", "1,5", "12 kg"])
def test_a_stray_word_among_numbers_is_named(word):
    frame = pd.DataFrame({"load": ["1.5", "2.5", word, "1.5"]}, index=[2, 3, 4, 5])
    with pytest.raises(InputError, match=f"'load', row 4 holds '{word}'"):
        Preparation.fit(frame)
    assert word in Preparation.fit(frame.astype("category")).inputs[0].levels


def test_spellings_of_a_level_are_merged_but_short_codes_are_not():
    frame = pd.DataFrame({"a": ["Steel", "steel ", "Steel", "tin"], "b": ["mW", "MW", "MW", "NA"]})
    assert [c.levels for c in Preparation.fit(frame).inputs] == [("Steel", "tin"), ("MW", "mW", "NA")]


def test_a_short_code_in_another_case_is_unseen():
    preparation = Preparation.fit(pd.DataFrame({"range": ["kW", "mW"] * 2}))
    assert preparation.transform(pd.DataFrame({"range": ["MW", "mW"]})).unseen.tolist() == [[True], [False]]


def test_a_float_array_passes_without_a_copy():
    X = np.random.default_rng(0).random((50, 3))
    assert Preparation.fit(X).transform(X).X is X


def test_saved_forms_are_equal(table):
    table.attrs["units"] = {"year": "a"}
    preparation = Preparation.fit(table)
    saved = json.dumps(PreparationRecord.of(preparation).model_dump())
    assert PreparationRecord.model_validate_json(saved).restore() == preparation
    assert pickle.loads(pickle.dumps(preparation)) == preparation


@pytest.mark.parametrize(
    ("bad", "message"),
    [
        (np.array([[1.0], [np.inf]]), "row 1 is infinite"),
        (np.zeros(3), "2D table"),
        (np.zeros((2, MAX_COLUMNS + 1)), "the limit is"),
        (pd.DataFrame({"town": [f"t{i}" for i in range(MAX_LEVELS + 1)] * 3}), "1,001 categories"),
        (pd.DataFrame([[1, 2]], columns=["a", "a"]), "More than one column"),
        (pd.DataFrame({"id": range(30)}), "No column can serve"),
    ],
)
def test_bad_tables_are_refused(bad, message):
    with pytest.raises(InputError, match=message):
        Preparation.fit(bad)


def test_an_unknown_name_gets_the_closest():
    with pytest.raises(InputError, match="Closest: 'CHF \\(kW/m²\\)'"):
        find_column("chf", ["D (m)", "CHF (kW/m²)"])


def test_fences_come_from_the_training_rows_and_spare_flags():
    rule = OutlierRule.fit(pd.DataFrame({"y": [0.0, 1, 2, 3, 4], "flag": [0, 0, 0, 0, 1]}))
    assert rule.fences == {"y": (-2.0, 6.0)}
    assert rule.keep(pd.DataFrame({"y": [6, 6.1, np.nan, -3]})).tolist() == [True, False, True, False]
