import io
import json
import runpy
import shlex
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import r2_score

from kanbench import load
from kanbench.study.records import read_csv

AWKWARD = ["lambda", "E", "1st", "a b", "a_b", "T (°C)", "${x}", "../x", "<b>x</b>", "=1+1"]


def read(text):
    return pd.read_csv(io.StringIO(text), converters={"y": float})


@pytest.fixture
def model(kanbench, table, lean):
    kanbench("fit", "table.csv", "--target", "Y", "--intervals", "--out", "run", "baselines=[]", *lean)
    return "run/table/kan/model.json"


def test_awkward_names_stay_text_and_the_saved_yaml_repeats_the_run(kanbench, table, monkeypatch):
    rng = np.random.default_rng(0)
    frame = pd.DataFrame(rng.uniform(1, 2, (120, 10)).round(4), columns=AWKWARD)
    frame["${x}"] = frame.drop(columns=["${x}", "1st"]).to_numpy() @ np.arange(1, 9)
    frame.to_csv("my ${data}, (1).csv", index=False)
    words = ["--target", "${x}", "--drop", "1st", "--increasing", "=1+1", "--out", "${out} é", "effort=0.1"]
    printed = kanbench("fit", "my ${data}, (1).csv", *words, "workers=1", "tracking.enabled=false").out
    run = Path("${out} é")
    assert "report.html" in printed and "boosting" in printed.lower() and "linear" in printed.lower()
    page = (run / "report.html").read_text(encoding="utf-8")
    assert "&lt;b&gt;x&lt;/b&gt;" in page and "<b>x</b>" not in page
    assert set(read_csv(run / "my_data_1/kan/shap.csv")["input"]) == set(AWKWARD) - {"${x}", "1st"}
    assert "'=1+1" in set(pd.read_csv(run / "my_data_1/kan/shap.csv")["input"])
    predicted = read(kanbench("predict", run / "my_data_1/kan/model.json", "my ${data}, (1).csv").out)
    np.testing.assert_allclose(predicted["${x}"], frame["${x}"], rtol=1e-2)

    for function in ("plots.write_plots", "page.write_report"):
        monkeypatch.setattr(f"kanbench.report.{function}", lambda folder: None)
    kanbench(
        *shlex.split(json.loads((run / "run.json").read_text(encoding="utf-8"))["repeat"])[1:], "out=again"
    )
    assert Path("again/metrics.csv").read_bytes() == (run / "metrics.csv").read_bytes()


def test_predict_keeps_every_row_in_order_and_flags_the_doubtful(kanbench, model):
    Path("new.csv").write_text("note;B;a\nx;1,5;2\ny;1,5;1000\nz;1,2;\n")
    result = kanbench("predict", model, "new.csv", "--interval", "0.9")
    table = read(result.out)
    rows = pd.DataFrame({"a": [2, 1000, np.nan], "b": [1.5, 1.5, 1.2]})
    np.testing.assert_array_equal(table["y"].to_numpy(), load(model).predict(rows, warn=False), strict=True)
    assert list(table["out_of_range"]) == [False, True, False] and list(table["imputed"]) == [
        False,
        False,
        True,
    ]
    assert list(table["far_from_data"][:2]) == [False, True]
    assert table["y_lower"][0] < 12 + np.log(1.5) < table["y_upper"][0]
    assert list(table["source_row"]) == [2, 3, 4]
    assert "1 of 3 rows are outside" in result.err
    assert "would overwrite" in kanbench("predict", model, "new.csv", "--out", "new.csv", status=2).err

    script = (
        "import sys; from kanbench.pipeline.cli.main import main; main(sys.argv[1:]); print(*sys.modules)"
    )
    command = [sys.executable, "-c", script, "predict", model, "new.csv", "--out", "y.csv"]
    modules = subprocess.run(command, capture_output=True, text=True, check=True).stdout.split()
    assert not {"torch", "mlflow", "shap", "sklearn", "numba", "hydra"} & set(modules)
    assert list(read(Path("y.csv").read_text())["y"]) == list(table["y"])


def test_a_rung_can_be_listed_kept_applied_and_exported(kanbench, table, model):
    listed = kanbench("ladder", model).out
    assert "default" in listed and f"  {load(model).with_rung(0).text(legend=False)}" in listed
    assert "would overwrite" in kanbench("ladder", model, "--rung", "0", "--out", model, status=2).err
    kanbench("ladder", model, "--rung", "0", "--out", "short.json")
    assert load(model).rung > load("short.json").rung == 0
    expected = load("short.json").predict(table)
    assert list(read(kanbench("predict", model, "table.csv", "--rung", "0").out)["y"]) == list(expected)
    kanbench("export", model, "--rung", "0", "--format", "python", "--out", "short.py")
    load("short.json").export("direct.py", "python")
    assert Path("short.py").read_text() == Path("direct.py").read_text()
    assert "predict" in runpy.run_path("short.py")
    assert "no rung 99" in kanbench("ladder", model, "--rung", "99", status=2).err


def test_the_rung_that_is_asked_for_is_tuned_scored_and_saved(kanbench, table, lean):
    words = ["fit", "table.csv", "--target", "y", "baselines=[]", "tune.trials=1", "tune.effort=0.1", *lean]
    kanbench(*words, "--rung", "0", "--out", "short")
    saved, ladder = (
        load("short/table/kan/model.json"),
        pd.read_csv("short/ladder.csv").query("split == 'test'"),
    )
    rows = table.iloc[pd.read_csv("short/table/kan/predictions.csv")["row"] - 2]
    for rung in ("readable", "best", 0):
        listed = ladder.query("chosen" if rung == 0 else rung)["r2"].item()
        predicted = read(kanbench("predict", "short/table/kan/model.json", "table.csv", "--rung", rung).out)
        assert r2_score(rows["y"], predicted["y"][rows.index]) == pytest.approx(listed)
    assert saved.rung == 0 and pd.read_csv("short/metrics.csv")["r2"].iloc[-1] == listed
    assert pd.read_csv("short/table/kan/trials.csv")["symbolic"].item() < 0.99 < ladder["r2"].max()
    kanbench(*words, "model.rung=99", "--out", "long")
    assert "no rung 99" in Path("long/table/kan/result.json").read_text()


def test_the_size_can_be_capped(kanbench, table, lean):
    kanbench("fit", "table.csv", "--target", "y", "--max-size", "7", "--out", "run", "baselines=[]", *lean)
    assert max(max(rung.sizes) for rung in load("run/table/kan/model.json").ladder.rungs) <= 7


def test_counts_are_fitted_per_exposure_and_set_beside_the_baselines(kanbench, table, lean):
    rng = np.random.default_rng(0)
    frame = pd.DataFrame({"age": rng.uniform(0, 1, 1500), "zone": rng.choice(["n", "s"], 1500)})
    frame["years"] = rng.uniform(0.2, 2, 1500)
    rate = np.exp(0.5 + frame["age"] + 0.5 * (frame["zone"] == "s"))
    frame.assign(claims=rng.poisson(rate * frame["years"])).to_csv("policies.csv", index=False)
    roles = ["--target", "claims", "--exposure", "years", "--increasing", "age"]
    kanbench("fit", "policies.csv", *roles, "--out", "run", "tune.trials=2", "tune.effort=0.1", *lean)
    model = load("run/policies/kan/model.json")
    assert (model.loss, model.exposure, model.certificate.monotone) == ("poisson", "years", (1, 0))
    assert np.abs(model.predict(frame) / rate - 1).mean() < 0.06
    predicted = read(kanbench("predict", "run/policies/kan/model.json", "policies.csv").out)
    np.testing.assert_allclose(predicted["claims_total"], predicted["claims"] * frame["years"])
    summary = pd.read_csv("run/policies/governance_summary.csv", index_col="model")
    scores = pd.read_csv("run/metrics.csv", index_col="model").query("split == 'test' and stage != 'spline'")
    assert list(summary.index) == ["kan", "linear", "boosting"]
    np.testing.assert_allclose(summary["deviance"], scores["deviance"])
    relativities = pd.read_csv("run/policies/governance_relativities.csv").query(
        "model == 'kan' and factor == 'zone'"
    )
    assert relativities["relativity"].max() / relativities["relativity"].min() == pytest.approx(1.65, rel=0.1)


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        ("fit missing.csv --target y", "missing.csv"),
        ("fit table.csv", "--target"),
        ("fit table.csv --target yy", "'y'"),
        ("fit table.csv --target y --effort 5", "effort=5"),
        ("fit table.csv --target y b", "Quote a name"),
        ("fit table.csv --target y --exposure a --intervals", "nterval"),
        ("fit table.csv --target y --increasing a --decreasing a", "both"),
        ("fit zeros.csv --target y --loss gamma", "holds 0, but the gamma loss"),
        ("fit zeros.csv --target y --group site --intervals", "need 9 groups"),
        ("compare zeros.csv --target y --group site compare.folds=3 baselines=[] model=glm", "2 groups"),
        ("compare table.csv --target y compare.schemes=[time] baselines=[]", "--time"),
        ("fit table.csv --target y --intervals model=linear", "does not take --intervals"),
        ("fit table.csv --target y --rung best model=linear", "does not take --rung"),
        ("fit table.csv --target y model.rung=longest", "'readable', 'best'"),
        ("fit zeros.csv --target y --weight rare", "Too few rows have weight"),
        ("predict table.csv table.csv", "table.csv"),
    ],
)
def test_bad_input_names_its_cause_and_writes_nothing(kanbench, table, words, cause):
    table.assign(
        y=table["y"].mask(table.index == 3, 0), site=table.index % 3, rare=1 * (table.index < 2)
    ).to_csv("zeros.csv", index=False)
    assert cause in kanbench(*words.split(), status=2).err
    assert not Path("outputs").exists()


def test_fit_tests_on_the_latest_rows_when_given_a_time(kanbench, table, lean):
    table.assign(year=np.arange(180)[::-1] // 6 + 1990).to_csv("table.csv", index=False)
    kanbench(
        "fit",
        "table.csv",
        "--target",
        "y",
        "--time",
        "year",
        "--out",
        "run",
        "model=linear",
        "baselines=[]",
        *lean,
    )
    tested = (
        pd.read_csv("run/table/linear/predictions.csv")["row"] - 2
    )  # the file's rows count from its header
    assert list(tested) == list(range(len(tested)))  # the latest years come first
    assert len(tested) in (54, 60)  # whole years, within one of 30%
