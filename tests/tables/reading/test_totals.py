import numpy as np
import pandas as pd
import pytest

from kanbench.tables.reading import read_table
from kanbench.tables.reading.table import KnownInputs

LOOK_ALIKES = ["Mean sea level", "Range extender", "Total loss", "Max load", "Average", "Sum rule"]
STATISTICS = {"Total": "sum", "Overall mean": "mean", "Std dev": "std", "Min": "min", "Median": "median"}


def runs(seed, count=24):
    rng = np.random.default_rng(seed)
    frame = pd.DataFrame(rng.uniform(5, 900, (count, 3)).round(1), columns=["p", "q", "y"])
    return frame.assign(case=[f"run {i}" for i in range(count)])


@pytest.mark.parametrize("seed", range(10))
def test_statistics_go_and_rows_named_like_them_stay(saved, seed):
    rng, data = np.random.default_rng(seed), runs(seed)
    odd = [*rng.choice(22, 4, replace=False), 22, 23]
    data.loc[odd, "case"] = [f"{text} {i}" for i, text in enumerate(rng.permutation(LOOK_ALIKES))]
    data.loc[odd[::2], "q"] = np.nan
    foot = {label: STATISTICS[label] for label in rng.permutation(list(STATISTICS))[: seed % 4]}
    rows = [
        data[["p", "q", "y"]].agg(name).round(2).to_dict() | {"case": text} for text, name in foot.items()
    ]
    order = ["case", "p", "q", "y"] if seed % 2 else list(data)
    table = read_table(saved(pd.concat([data, pd.DataFrame(rows)])[order].to_csv(index=False)))
    np.testing.assert_array_equal(table[["p", "q", "y"]], data[["p", "q", "y"]])


def test_statistics_labelled_in_a_column_without_a_name(saved):
    data = runs(0).drop(columns="case")
    foot = [",".join([*data.agg(name).round(2).astype(str), name]) for name in ("mean", "std")]
    table = read_table(saved(*(line + "," for line in data.to_csv(index=False).splitlines()), *foot))
    assert table.to_dict("list") == data.to_dict("list")


@pytest.mark.parametrize("label", ["Total", "Max", "Mean"])
def test_a_bare_label_that_the_numbers_do_not_bear_out_is_asked_about(saved, offered, label):
    message, tables = offered(saved(runs(0).to_csv(index=False) + f"3,4,5,{label}"))
    assert f"26: 3.0 | 4.0 | 5.0 | {label}".replace(".0", "") in message
    assert [len(table) for table in tables] == [24, 25]


def test_totals_with_a_ratio_among_them_are_asked_about(saved, offered):
    data = runs(0)
    _, tables = offered(saved(data.to_csv(index=False) + f"{data.p.sum()},{data.q.sum()},0.4,Total 2024"))
    assert [len(table) for table in tables] == [24, 25]


def test_for_prediction_a_known_level_is_data_even_if_it_adds_up(saved):
    path = saved("grade,x", "Poor,1", "Good,3", "Average,2")
    assert len(read_table(path, known=KnownInputs(["grade", "x"], ["Poor", "average", "Good"]))) == 3


@pytest.mark.parametrize("label", ["Total", ""])
def test_for_prediction_no_total_is_skipped_unasked(saved, offered, label):
    data = runs(0)
    path = saved(data.to_csv(index=False) + f"{data.p.sum()},{data.q.sum()},{data.y.sum()},{label}")
    assert len(read_table(path)) == 24
    assert [len(table) for table in offered(path, known=KnownInputs(list(data)))[1]] == [24, 25]


def test_for_prediction_an_unknown_label_and_a_row_of_gaps_are_data(saved):
    assert (
        len(read_table(saved("k,x", "a,1", "b,5", "Mean,9", "New town,"), known=KnownInputs(["k", "x"]))) == 4
    )


@pytest.mark.parametrize("labels", [("Mean", "CV"), ("", ""), ("Media", "Desv.")])
def test_statistics_of_other_kinds_and_names_are_asked_about(saved, offered, labels):
    data = runs(0)
    means = ",".join(data[["p", "q", "y"]].mean().round(2).astype(str))
    _, tables = offered(saved(data.to_csv(index=False) + f"{means},{labels[0]}", f"0.5,0.6,0.4,{labels[1]}"))
    assert [len(table) for table in tables] == [24, 26]
