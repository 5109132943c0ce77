"""Losses, units, formulas and classes through tuning, comparison, `score`, `refit` and every export."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit

from kanbench import load

UNITS = ("--dimensionless", "--unit", "L=m", "--unit", "D=ft")
LOGISTIC = ("--formula", "1/(1 + exp(-(C[zone] + m*L/D)))", "--constant", "C", "--constant", "m")
LEARNED = ("--formula", "C[zone]*learn(L, D)", "--constant", "C")
FORMATS = {"python": "py", "c": "c", "fortran": "f90", "latex": "tex", "excel": "xlsx"}


def write(path, is_classes, seed):
    rng, rows = np.random.default_rng(seed), 240
    table = pd.DataFrame({"L": rng.uniform(1, 2, rows), "D": rng.uniform(0.5, 1, rows)})
    table["zone"], table["w"] = rng.choice(["north", "Süd"], rows), rng.integers(1, 3, rows)
    mean = (1 + (table.L / table.D) ** 0.7) * np.where(table.zone == "Süd", 1.2, 1)
    fails = rng.random(rows) < expit(20 * np.log(mean / 3.2))
    table["q"] = np.where(fails, "fail", "pass") if is_classes else mean * rng.normal(1, 0.01, rows)
    table.assign(**table[["D", "zone", "q"]].mask(rng.random((rows, 3)) < 0.02)).to_csv(path, index=False)


def held_out_d2(folder):
    metrics = pd.read_csv(f"{folder}/metrics.csv")
    return metrics.query("split == 'test' and model in ('kan', 'saved') and stage != 'spline'")["d2"].mean()


@pytest.fixture
def common(tmp_path, monkeypatch, lean):
    monkeypatch.chdir(tmp_path)
    return ["--weight", "w", *lean, "effort=0.05"]


@pytest.mark.parametrize(
    "options",
    [
        (*UNITS, "--unit", "q=-", "--loss", "relative_error", "--tolerance", "3%", "--bounds", "0:"),
        (*LOGISTIC, "--positive", "fail", "--increasing", "L"),
    ],
    ids=["units", "classes"],
)
def test_a_tuned_fit_is_exported_scored_and_refitted(kanbench, common, options):
    for seed, path in enumerate(("t.csv", "new.csv")):
        write(path, "--positive" in options, seed)
    common.append("baselines=[]")
    kanbench("fit", "t.csv", "--target=q", "--range=L=0.5:3", *options, "--out=fit", *common, "tune.trials=2")
    saved = "fit/t/kan/model.json"
    for name, suffix in FORMATS.items():
        kanbench("export", saved, "--format", name, "--out", f"m.{suffix}")
        assert Path(f"m.{suffix}").stat().st_size
    for command in ("score", "refit"):
        kanbench(command, saved, "new.csv", "--out", command, *(w for w in common if "effort" not in w))
    assert min(map(held_out_d2, ("fit", "score", "refit"))) > (0.3 if "--positive" in options else 0.95)
    old, new = load(saved), load("refit/new/kan/model.json")
    assert (new.loss, new.classes, new.certificate.required) == (
        old.loss,
        old.classes,
        old.certificate.required,
    )
    assert new.certificate.monotone == old.certificate.monotone


@pytest.mark.parametrize(
    "options",
    [(*LEARNED, "--quantile", "0.9", "--bounds", "1:9"), (*UNITS, "--positive", "fail")],
    ids=["learn", "classes"],
)
def test_a_comparison_takes_them_too(kanbench, common, options):
    write("t.csv", "--positive" in options, 0)
    brief = ("baselines=[linear]", "tune.trials=0", "compare.folds=2", "compare.features=[]")
    kanbench("compare", "t.csv", "--target=q", *options, "--out=run", *common, *brief)
    assert held_out_d2("run") > (0.4 if "--positive" in options else 0.8)


def test_classes_are_refused_among_several_targets(kanbench, common):
    write("t.csv", True, 0)
    assert "takes one target" in kanbench("fit", "t.csv", "--target=q", "--target=L", *common, status=2).err
