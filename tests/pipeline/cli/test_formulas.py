"""--formula, `refit` and `score`."""

import shutil
import subprocess
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy.optimize import curve_fit
from sklearn.metrics import r2_score

from kanbench import KANRegressor, load
from kanbench.study.records import read_csv, read_json

MAIN = """program main
  use kanbench_law
  double precision :: y(1)
  call law_predict([2.5d0, 1.5d0], y)
  write (*, '(es26.16e3)') y
end program main
"""


def measurements(rows, scale, seed):
    rng = np.random.default_rng(seed)
    frame = pd.DataFrame({"Re [-]": rng.uniform(1, 9, rows), "Pr": rng.uniform(1, 9, rows)})
    return frame.assign(Nu=scale * frame["Re [-]"] ** 0.79 * frame["Pr"] ** 0.37 + rng.normal(0, 0.02, rows))


@pytest.fixture
def files(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    measurements(150, 2.3, 0).to_csv("old.csv", index=False)
    measurements(50, 2.5, 1).to_csv("new.csv", index=False)
    return pd.read_csv("old.csv"), pd.read_csv("new.csv")


def with_round_exponent(model):
    name = (model.constants_["value"] - 0.79).abs().idxmin()
    assert f"Re**{name}" in model.formula_
    return model.formula_.replace(f"Re**{name}", "Re**0.8")


def check_update_and_fortran(model, new):
    """The constants are those of curve_fit on the new rows, and law.f90 computes with them."""
    (scale, power), covariance = curve_fit(
        lambda X, C, n: C * X[0] ** 0.8 * X[1] ** n, new.to_numpy().T, new["Nu"]
    )
    np.testing.assert_allclose(model.constants_["value"], [scale, power], rtol=1e-6)
    np.testing.assert_allclose(model.constants_["std_error"] ** 2, covariance.diagonal(), rtol=1e-3)
    Path("main.f90").write_text(MAIN)
    compiler = shutil.which("gfortran") or pytest.skip("gfortran is not installed")
    subprocess.run([compiler, "law.f90", "main.f90", "-o", "main"], check=True)
    assert float(subprocess.check_output(["./main"])) == pytest.approx(
        scale * 2.5**0.8 * 1.5**power, rel=1e-6
    )


def test_find_round_refit_update_and_export_in_python(files):
    old, new = files
    X, y = old.drop(columns="Nu"), old["Nu"]
    found = KANRegressor(effort=0.3, max_size=8, n_jobs=1).fit(X, y)
    rounded = KANRegressor(formula=with_round_exponent(found), constants=found.constants_).fit(X, y)
    updated = KANRegressor(formula=rounded.formula_, constants=rounded.constants_)
    updated.fit(new.drop(columns="Nu"), new["Nu"]).export("law.f90", "fortran")
    check_update_and_fortran(updated, new)


def test_find_round_refit_update_and_export_on_the_command_line(kanbench, files, lean):
    quick = ["baselines=[]", *lean]
    printed = kanbench("fit", "old.csv", "--target", "Nu", "--max-size", "8", "--out", "found", *quick).out
    found = load("found/old/kan/model.json")
    assert found.formula_ in printed.splitlines() and "standard error" in printed
    assert Path("found/old/kan/formula.txt").read_text().strip() == found.formula_
    declared = [
        word
        for name in read_csv(Path("found/old/kan/constants.csv"))["name"]
        for word in ("--constant", name)
    ]
    kanbench(
        "fit",
        "old.csv",
        "--target",
        "Nu",
        "--formula",
        with_round_exponent(found),
        *declared,
        "--out",
        "rounded",
        *quick,
    )
    kanbench("refit", "rounded/old/kan/model.json", "new.csv", "--out", "updated", *quick)
    kanbench("export", "updated/new/kan/model.json", "--format", "fortran", "--out", "law.f90")
    check_update_and_fortran(load("updated/new/kan/model.json"), files[1])


@pytest.fixture
def saved(files):
    old = files[0].assign(spare=np.random.default_rng(2).random(150))
    model = KANRegressor(formula="C * Re**m * learn(Pr)", constants=["C", "m"], effort=0.1, n_jobs=1)
    model.fit(old.drop(columns="Nu"), old["Nu"].rename("Nu")).save("model.json")
    return model.model_


def test_score_judges_every_rung_and_fits_nothing(kanbench, files, saved):
    new = files[1]
    printed = kanbench(
        "score", "model.json", "new.csv", "--rung", "0", "--out", "run", "tracking.enabled=false"
    ).out
    scores = read_csv(Path("run/new/saved/ladder.csv"))
    assert set(scores["split"]) == {"test"} and set(scores["rows"]) == {50} and list(scores["chosen"])[0]
    for rung, found in zip(scores["rung"], scores["r2"], strict=True):
        assert found == pytest.approx(r2_score(new["Nu"], saved.with_rung(rung).predict(new, warn=False)))
    page = Path("run/report.html").read_text(encoding="utf-8")
    assert "Nothing was fitted" in printed and "standard error" in page and "training R²" not in page
    kanbench("report", "run")


def test_refit_finds_the_columns_as_predict_does(kanbench, files, saved, lean):
    files[1].rename(columns={"Re [-]": "RE [-]", "Pr": "pr"}).to_csv(
        "other.csv", index=False, sep=";", decimal=","
    )
    kanbench("refit", "model.json", "other.csv", "--out", "run", "baselines=[]", *lean)
    refitted = load("run/other/kan/model.json").constants_
    assert list(refitted.index) == list(saved.constants_.index)
    assert refitted["value"]["C"] == pytest.approx(2.5, rel=0.01)


def test_a_file_that_does_not_suit_the_model_is_refused(kanbench, files, saved):
    for column, message in (("Pr", "needs a column 'Pr'"), ("Nu", "no column 'Nu'")):
        files[1].drop(columns=column).assign(other=1.5).to_csv("bad.csv", index=False)
        for command in ("score", "refit"):
            assert message in kanbench(command, "model.json", "bad.csv", status=2).err
    assert not Path("outputs").exists()


def test_a_bad_formula_stops_the_run_before_it_starts(kanbench, files):
    error = kanbench(
        "fit", "old.csv", "--target", "Nu", "--formula", "C*Prr**2", "--constant", "C", status=2
    ).err
    assert "Closest: 'Pr'" in error and error.rstrip().endswith("    C*Prr**2\n      ^^^")
    assert not Path("outputs").exists()


def test_the_hydra_keys_take_a_formula_as_it_is_typed(kanbench, files, lean):
    Path("old.yaml").write_text("path: old.csv\ntargets: [Nu]\n")
    words = ["model.formula=C * `Re [-]`**m * max(Pr, 1)^0.37", "model.constants={C: 2, m: null}"]
    kanbench("dataset=old.yaml", *words, "model.calibration_fraction=0.2", "out=run", *lean)
    model = load("run/old/kan/model.json")
    np.testing.assert_allclose(model.constants_["value"], [2.3, 0.79], rtol=0.01)
    lower, upper = model.predict_interval(files[0], 0.9, warn=False)
    assert 0.8 < files[0]["Nu"].between(lower, upper).mean() < 1


def test_a_formula_is_compared_like_any_model(kanbench, files, lean):
    words = ["--formula", "C * Re**m * Pr**n", "--constant=C", "--constant=m", "--constant=n=0.4"]
    kanbench(
        "compare",
        "old.csv",
        "--target",
        "Nu",
        *words,
        "--out",
        "run",
        "baselines=[linear]",
        "tune.trials=0",
        *lean,
    )
    scores = read_csv(Path("run/metrics.csv")).query("scheme == 'random' and split == 'test'")
    means = scores.groupby(["model", "stage"])["rmse"].mean()
    assert list(means.index) == [("kan", "symbolic"), ("linear", "final")] and means.iloc[0] < 0.025
    assert read_json(Path("run/run.json"))["finished"]
