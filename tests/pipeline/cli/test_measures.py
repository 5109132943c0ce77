import io
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import mean_pinball_loss

from kanbench import load
from kanbench.study.records import read_csv

QUICK = ["workers=1", "tracking.enabled=false", "shap.models=[]", "effort=0.1"]


@pytest.fixture
def rigs(table):
    frame = pd.concat([table, table + 0.001], ignore_index=True).rename(columns={"a": "T [K]"})
    frame["rig"] = np.resize(["north", "south", "east", "west", "=1+1"], len(frame))
    frame.to_csv("rigs.csv", index=False)
    return frame


def test_a_fit_to_a_tolerance_with_limits_bounds_and_ranges(kanbench, rigs):
    words = ["--loss", "max_relative_error", "--tolerance", "10%", "--bounds", "0:", "--range", "T [K]=0.5:4"]
    words += ["--intervals", "dataset.test_size=0.1", "--out", "run"]
    printed = kanbench("fit", "rigs.csv", "--target", "y", "--drop", "rig", *words, *QUICK).out
    for text in (printed, Path("run/report.html").read_text(encoding="utf-8")):
        assert all(
            part in text for part in ("meets the tolerance of 10%", "never below 0", "P/M", "set by hand")
        )
    model, rows = load("run/rigs/kan/model.json"), read_csv(Path("run/rigs/kan/predictions.csv"))
    assert model.validity.ranges[0] == (0.5, 4)
    ratios = rows["predicted"] / rows["actual"]
    scores = read_csv(Path("run/metrics.csv")).query("stage == 'symbolic' and split == 'test'").iloc[0]
    assert scores[["error", "max_relative_error", "ratio_mean", "ratio_std"]].tolist() == pytest.approx(
        [(ratios - 1).abs().max(), (ratios - 1).abs().max(), ratios.mean(), ratios.std()]
    )
    assert "worst %" in kanbench("ladder", "run/rigs/kan/model.json").out
    words = ["predict", "run/rigs/kan/model.json", "rigs.csv", "--limit"]
    predicted = pd.read_csv(io.StringIO(kanbench(*words, "95/95").out))
    np.testing.assert_allclose(predicted["y_lower_limit"], model.tolerance_limit(rigs, warn=False))
    assert "needs 299" in kanbench(*words, "99/95", status=2).err


def test_compare_names_the_groups_of_each_fold_and_scores_each_group(kanbench, rigs):
    words = ["--group", "rig", "--quantile", "0.1", "compare.schemes=[group]", "compare.features=[]"]
    words += ["compare.folds=2", "tune.trials=0", "baselines=[linear]", "--out", "run"]
    printed = kanbench("compare", "rigs.csv", "--target", "y", *words, *QUICK).out
    folds = read_csv(Path("run/metrics.csv")).groupby("fold")["groups"].first().str.split("; ")
    groups = read_csv(Path("run/groups.csv"))
    assert groups.groupby("fold")["level"].agg(sorted).tolist() == folds.tolist()
    assert sorted(groups["level"]) == sorted(set(rigs["rig"])) and (groups["ratio_mean"] < 1).all()
    for text in (printed, Path("run/report.html").read_text(encoding="utf-8")):
        assert "Fold 1 holds out" in text and "north" in text and "mean pinball loss" in text


def test_refit_and_score_keep_the_level_and_the_bounds(kanbench, table, lean):
    words = ["--quantile", "0.9", "--bounds", "3:", "baselines=[]"]
    kanbench("fit", "table.csv", "--target", "y", "--out", "first", *words, *lean)
    kanbench("refit", "first/table/kan/model.json", "table.csv", "--out", "again", "baselines=[]", *lean)
    again = load("again/table/kan/model.json")
    assert again.certificate.required == (3, None) and again.text().count("maximum") == 1
    predicted = again.predict(table, warn=False)
    assert (table["y"] < predicted).mean() == pytest.approx(0.9, abs=0.03)
    kanbench("score", "again/table/kan/model.json", "table.csv", "--out", "scored", *lean)
    scores = read_csv(Path("scored/metrics.csv")).iloc[-1]
    assert scores["error"] == pytest.approx(mean_pinball_loss(table["y"], predicted, alpha=0.9))


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (["--range", "y=0:1"], "'y' is not an input"),
        (["--range", "a=50:60"], "holds none of its rows"),
        (["--bounds", "2:1"], "low end below"),
        (["--loss", "max_error", "baselines=[glm]"], "does not take the max_error loss"),
        (["--tolerance", "1", "model=linear"], "does not take --tolerance"),
    ],
)
def test_what_cannot_work_is_refused_before_any_fit(kanbench, table, lean, words, message):
    assert message in kanbench("fit", "table.csv", "--target", "y", *words, *lean, status=2).err
