"""The verdicts follow the run's files: here those are edited to known scores."""

import json
import shutil

import numpy as np
import pandas as pd
import pytest

from kanbench.report.paper.figures import run_figures
from kanbench.report.paper.misses import explanation
from kanbench.report.paper.rankings import case_rankings
from kanbench.report.paper.verdicts import beaten, reproduced
from kanbench.report.results import SavedCase, SavedRun
from kanbench.tables.datasets.spec import read_spec_file
from kanbench.tables.resources import resource

PAPER = pd.read_csv(resource("data") / "published/tables5to14.csv").query("dataset == 'ns'")
METRICS = ["mae", "mape", "rmse", "rmspe", "r2"]


def set_scores(path, where, **values):
    table = pd.read_csv(path)
    table.loc[table.eval(where), list(values)] = list(values.values())
    table.to_csv(path, index=False)


def set_params(fit, **params):
    result = json.loads((fit / "result.json").read_text())
    (fit / "result.json").write_text(json.dumps(result | {"params": result["params"] | params}))


@pytest.fixture
def exact(published, tmp_path):
    """A run in which pykan and the FNN have the paper's settings and scores."""
    folder = shutil.copytree(published, tmp_path / "run")
    for _, row in PAPER.iterrows():
        path = folder / "ns" / row["model"].replace("kan", "pykan") / "metrics.csv"
        set_scores(path, f"output == '{row['output']}'", **row[METRICS])
    set_scores(folder / "ns/pykan/metrics.csv", "stage == 'spline'", r2=0.99681)
    set_params(folder / "ns/pykan", steps=25)
    set_params(folder / "ns/fnn", epochs=200)
    return folder


def misses(folder):
    figures = run_figures(SavedRun(folder))
    return {(each.stage, each.output): explanation(each) for each in figures if not each.is_reproduced}


def test_the_papers_own_scores_are_reproduced_and_the_stand_in_is_not_judged(exact):
    assert reproduced(SavedRun(exact)) == (
        "in Table 4, 1 of 1 spline figure and 1 of 1 symbolic figure; "
        "in Tables 5 to 14, 4 of 4 symbolic figures and 4 of 4 FNN figures."
    )


@pytest.mark.parametrize(
    ("values", "cause"),
    [
        ({"r2": 0.97265 - 0.0049}, None),
        ({"r2": 0.97265 + 0.0051}, "The paper's RMSE is 3.7 times its MAE"),
        ({"mae": 3 * 0.0062}, "the MAE is 3 times the paper's"),
        ({"r2": np.nan}, "no finite score"),
    ],
)
def test_the_tolerance_holds_on_both_sides_and_for_the_errors(exact, values, cause):
    set_scores(exact / "ns/fnn/metrics.csv", "output == 'burst_width'", **values)
    found = misses(exact)
    assert list(found) == [("final", "burst_width")] * bool(cause)
    assert not cause or cause in found["final", "burst_width"]


def test_a_miss_is_traced_to_a_row_to_the_training_or_to_the_conversion(exact):
    fit = exact / "ns/pykan"
    rows = pd.read_csv(fit / "predictions.csv")
    even = rows["actual"] + 1e-3 * rows.groupby("output")["actual"].transform("std")
    rows.assign(spline=even, predicted=even).to_csv(fit / "predictions.csv", index=False)
    set_scores(fit / "metrics.csv", "stage == 'symbolic'", r2=0.9)
    assert "comes from the conversion" in misses(exact)["symbolic", ""]
    set_scores(fit / "metrics.csv", "stage == 'spline' and split == 'test'", r2=0.9)
    assert "loses the rest on new ones" in misses(exact)["spline", ""]
    set_scores(fit / "metrics.csv", "stage == 'spline'", r2=0.9)
    assert "poorer fit" in misses(exact)["spline", ""]
    assert "comes from the splines" in misses(exact)["symbolic", ""]
    rows.assign(spline=even + 1e6 * (rows.index == 0)).to_csv(fit / "predictions.csv", index=False)
    assert "6 of the 600 test rows hold 100%" in misses(exact)["spline", ""]
    set_params(fit, steps=1)
    assert "does not have the paper's steps" in misses(exact)["spline", ""]


def test_a_searched_equation_does_not_count_as_the_papers_method(exact):
    set_params(exact / "ns/pykan", symbolize="kanbench")
    assert "symbolic" not in reproduced(SavedRun(exact))


def test_each_rung_is_held_against_the_paper(exact):
    path = exact / "ns/kan/ladder.csv"
    scores = pd.read_csv(path).query("readable")
    short, long = (
        scores.assign(rung=0, best=False, r2=0.995),
        scores.assign(rung=1, readable=False, best=True, r2=0.999),
    )
    pd.concat([short, long]).to_csv(path, index=False)
    assert beaten(SavedRun(exact)) == (
        "the best equation of kan is above the paper's symbolic R² on 1 of 1 comparable case, and above both "
        "its KAN and its FNN on 2 of 4 outputs in Tables 5 to 14. "
        "The readable equation is above it on 0 of 1 comparable case (not on ns)."
    )


@pytest.mark.parametrize(
    ("name", "importance", "expected"),
    [
        ("heat", {"qprime": 5, "k": 6, "L": 1, "mdot": 1}, [True, True]),
        ("heat", {"qprime": 5, "k": 1, "L": 2, "mdot": 1, "R": 1}, [False, False]),
        (
            "nxs",
            dict.fromkeys(["FissionFast", "CaptureFast", "FissionThermal", "CaptureThermal"], 1),
            [False],
        ),
        ("lwr", {"CRD": 9, "PSZ": np.array([1, 1, 1, 2, 1])}, [True, True]),
        ("lwr", {"CRD": 3, "PSZ": np.array([4, 1, 1, 2, 1])}, [False, False]),
    ],
)
def test_shap_statements_are_judged_from_the_saved_values(tmp_path, name, importance, expected):
    spec = read_spec_file(name)
    (tmp_path / "pykan").mkdir()
    (tmp_path / "dataset.json").write_text(json.dumps({"spec": spec}))
    (tmp_path / "pykan/result.json").write_text(json.dumps({"params": {}}))
    pd.concat(
        pd.DataFrame({"output": spec["targets"], "input": each, "mean_abs_shap": importance.get(each, 0)})
        for each in spec["inputs"]
    ).to_csv(tmp_path / "pykan/shap.csv", index=False)
    assert [each.holds for each in case_rankings(SavedCase(tmp_path, ("pykan",)))] == expected
