"""A fit on all rows, with cross-validated scores."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from sklearn.linear_model import LinearRegression
from sklearn.metrics import r2_score
from sklearn.model_selection import KFold, cross_val_predict

from kanbench import load
from kanbench.pipeline.tracking.mirror import _metrics

LINEAR = ["fit", "table.csv", "--target", "y", "--out", "run", "model=linear", "baselines=[]"]


@pytest.mark.parametrize(("rows", "words"), [(5, []), (100, []), (180, ["dataset.test_size=0"])])
def test_the_scores_are_those_of_scikit_learns_cross_validation(kanbench, table, lean, rows, words):
    table = table[:rows]
    table.to_csv("table.csv", index=False)
    assert "cross-validated R²" in kanbench(*LINEAR, *words, *lean).err
    held_out = cross_val_predict(
        LinearRegression(), table[["a", "b"]], table["y"], cv=KFold(5, shuffle=True, random_state=42)
    )
    scores = pd.read_csv("run/metrics.csv")
    assert list(scores["rows"]) == [rows, rows] and set(scores["scheme"]) == {"cross_validated"}
    assert scores["r2"][1] == pytest.approx(r2_score(table["y"], held_out), abs=1e-4)
    logged = _metrics(scores)
    assert logged["cross_validated/r2"] == scores["r2"][1] and not any("test" in key for key in logged)


@pytest.mark.parametrize(("rows", "words", "tested"), [(101, [], 31), (50, ["dataset.test_size=0.3"], 15)])
def test_a_larger_table_or_a_request_keeps_test_rows(kanbench, table, lean, rows, words, tested):
    table[:rows].to_csv("table.csv", index=False)
    kanbench(*LINEAR, *words, *lean)
    assert list(pd.read_csv("run/metrics.csv")["rows"]) == [rows - tested, tested]


def test_each_rung_is_scored_by_the_folds_equations_of_its_size(kanbench, table):
    table = table[:24]
    table.to_csv("table.csv", index=False)
    words = [
        "effort=0.1",
        "cv_folds=3",
        "baselines=[]",
        "workers=1",
        "tracking.enabled=false",
        "shap.models=[]",
    ]
    said = kanbench("fit", "table.csv", "--target", "y", "--out", "run", *words).out
    page = Path("run/report.html").read_text(encoding="utf-8")
    assert all("cross-validated R²" in text and "test R²" not in text for text in (said, page))
    assert "test rows" not in page.partition("About this run")[0]
    ladder = pd.read_csv("run/ladder.csv").query("split == 'test'")
    folds = pd.read_csv("run/table/kan/predictions.csv").sort_values("row")["cv_fold"].to_numpy()
    models = [load(f"run/table/kan/cv-{fold}/model.json") for fold in range(3)]
    for size, r2 in zip(ladder["size"], ladder["r2"], strict=True):
        predicted = np.empty(len(table))
        for fold, model in enumerate(models):
            rung = model.ladder_table().query(f"size <= {size}")["validation_error"].idxmin()
            predicted[folds == fold] = model.with_rung(rung).predict(table[folds == fold], warn=False)
        assert r2 == pytest.approx(r2_score(table["y"], predicted))
    headline = pd.read_csv("run/metrics.csv").query("split == 'test' and stage == 'symbolic'")
    assert headline["r2"].item() == ladder.query("chosen")["r2"].item()


def test_each_fold_is_tuned_on_its_own_rows(kanbench, table, lean, probe):
    words = ["dataset=table.yaml", *probe, "tune.trials=2", "dataset.test_size=0", *lean]
    kanbench(*words, "out=first")
    held = pd.read_csv("first/table/linear/cv-0/predictions.csv")["row"] - 2
    table.loc[held, "y"] += 50
    table.to_csv("table.csv", index=False)
    kanbench(*words, "out=second")
    scores = [
        [
            list(pd.read_csv(f"{run}/table/linear/cv-{fold}/trials.csv")["score"])
            for run in ("first", "second")
        ]
        for fold in (0, 1)
    ]
    assert scores[0][0] == scores[0][1] and scores[1][0] != scores[1][1]
    assert "needs test rows" in kanbench(*words, "tune.score_on=test", status=2).err


@pytest.mark.parametrize("role", ["--time", "--group"])
def test_folds_keep_to_the_dates_and_the_groups(kanbench, table, lean, role):
    table[:60].assign(year=1990 + np.arange(60) // 6).to_csv("table.csv", index=False)
    kanbench(*LINEAR, role, "year", *lean)
    rows = pd.read_csv("run/table/linear/predictions.csv")
    assert (rows.groupby((rows["row"] - 2) // 6)["cv_fold"].agg(["nunique", "size"]) == [1, 6]).all(axis=None)
    trained = json.loads(Path("run/table/linear/cv-0/result.json").read_bytes())["rows"]["train"]
    assert (len(rows), trained) == ((30, 30) if role == "--time" else (60, 48))


def test_a_failed_fold_fails_its_model_and_four_rows_are_refused(kanbench, table, lean, probe):
    words = ["dataset=table.yaml", *probe, "+model.fail_above=-1.0", "dataset.test_size=0", *lean]
    assert "of its cross-validation failed. ArithmeticError" in kanbench(*words, status=1).err
    table[:4].to_csv("table.csv", index=False)
    assert "4 usable rows; a fit needs 5" in kanbench(*words, status=2).err
