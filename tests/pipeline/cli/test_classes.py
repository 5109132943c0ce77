from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import log_loss

import kanbench as package


@pytest.fixture
def welds(table):
    table["y"] = np.where(
        table["y"] + np.random.default_rng(0).normal(0, 3, len(table)) > 20, "<crack>", "ok"
    )
    table.to_csv("table.csv", index=False)
    return table


def test_fit_gives_the_probability_of_the_rarer_class_with_its_own_scores_and_charts(kanbench, welds):
    words = ["workers=1", "tracking.enabled=false", "shap.models=[]", "effort=0.2"]
    shown = kanbench("fit", "table.csv", "--target", "y", "--out", "run", *words).out
    assert "the probability of '<crack>' and not 'ok'" in shown and "ROC area" in shown
    page = Path("run/report.html").read_text()
    assert "calibration" in page and "Flagging rows" in page and "<crack>" not in page
    assert Path("run/table/kan/calibration.png").exists()
    rows = welds.iloc[pd.read_csv("run/table/kan/predictions.csv")["row"] - 2]
    probability = package.load("run/table/kan/model.json").predict(rows, warn=False)
    scores = pd.read_csv("run/metrics.csv").query("split == 'test' and stage != 'spline'").set_index("model")
    assert scores.at["kan", "log_loss"] == pytest.approx(log_loss(rows["y"] != "ok", probability))
    assert (scores["auc"] > 0.85).all() and len(scores) == 3
    kanbench("predict", "run/table/kan/model.json", "table.csv", "--out", "predicted.csv")
    predicted = pd.read_csv("predicted.csv")
    assert ((predicted["y_probability_<crack>"] > 0.5) == (predicted["y"] == "<crack>")).all()


def test_a_saved_classifier_is_scored_on_one_class_and_refitted(kanbench, welds, lean):
    model = package.KANClassifier(pos_label="<crack>", effort=0.1, n_jobs=1).fit(
        welds[["a", "b"]], welds["y"]
    )
    model.save("model.json")
    sound = welds[welds["y"] == "ok"]
    sound.to_csv("sound.csv", index=False)
    kanbench("score", "model.json", "sound.csv", "--out", "scored", *lean[:3])
    scores = pd.read_csv("scored/metrics.csv").query("split == 'test' and stage == 'symbolic'")
    assert scores["log_loss"].item() == pytest.approx(-np.log(model.predict_proba(sound)[:, 1]).mean())
    kanbench("refit", "model.json", "table.csv", "--out", "again", "baselines=[]", "cv_folds=2", *lean)
    again = package.load("again/table/kan/model.json")
    assert again.classes == ("ok", "<crack>")
    np.testing.assert_allclose(again.predict(welds, warn=False), model.predict_proba(welds)[:, 0], atol=0.05)


def test_compare_judges_by_the_log_loss(kanbench, welds, lean):
    words = ["baselines=[linear]", "tune.trials=0", "compare.folds=3", "effort=0.05"]
    kanbench("compare", "table.csv", "--target", "y", "--positive", "ok", "--out", "run", *lean[:-1], *words)
    assert package.load("run/table/kan/model.json").classes == ("<crack>", "ok")
    folds = pd.read_csv("run/metrics.csv").query(
        "split == 'test' and scheme == 'random' and model == 'linear'"
    )
    summary = pd.read_csv("run/summary.csv").set_index("model")
    assert summary.at["linear", "error_mean"] == pytest.approx(folds["log_loss"].mean())


def test_what_does_not_suit_two_classes_is_refused(kanbench, welds, lean):
    for option, message in (("--positive=bad", "has no class 'bad'"), ("--intervals", "do not apply")):
        assert message in kanbench("fit", "table.csv", "--target", "y", option, *lean, status=2).err
