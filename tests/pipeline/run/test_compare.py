import json
import threading
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from kanbench import load
from kanbench.study.protocol import Protocol

ROLES = ["compare", "trips.csv", "--target", "y", "--time", "day", "--group", "site"]


@pytest.fixture
def trips(table):
    rng = np.random.default_rng(0)
    frame = table.assign(c=rng.normal(size=180).round(3), site=rng.choice(list("pqrstuvw"), 180))
    frame["day"] = np.datetime64("2024-01-01") + rng.integers(0, 30, 180)
    frame.loc[:3, "y"] = 500
    frame.to_csv("trips.csv", index=False)
    return frame.set_axis(frame.index + 2)  # the file's row numbers


def test_a_comparison_scores_every_fold_and_draws_its_report(kanbench, trips):
    words = ["baselines=[linear]", "tune.trials=0", "effort=0.1", "compare.folds=3", "workers=1"]
    outliers = ["dataset.outliers=targets", "dataset.drop_test_outliers=true"]
    kanbench(*ROLES, "--out", "run", *words, *outliers, "tracking.enabled=false")
    scores = pd.read_csv("run/metrics.csv").query("split == 'test'")
    assert scores.groupby(["model", "stage", "scheme"]).size().tolist() == [3] * 9
    assert set(scores["scheme"]) == {"random", "time", "group"}
    summary = pd.read_csv("run/summary.csv", index_col=["model", "stage", "scheme"])
    assert summary.loc[("kan", "symbolic", "group"), "test_outliers"] == 4
    statistics = json.loads(Path("run/statistics.json").read_text())
    assert statistics["models"][0]["verdict"].startswith("kan (symbolic) is better than linear")
    assert "is better than" in Path("run/report.html").read_text(encoding="utf-8")
    curve = pd.read_csv("run/features.csv").query("model == 'linear'")
    assert list(curve["features"]) == [1, 2, 3] and curve["added"].iloc[0] == "a"
    assert Path("run/trips/linear/features-2/surface.csv").exists()


def test_no_fit_or_trial_sees_a_test_row_date_or_group(kanbench, trips, lean, probe, monkeypatch):
    fitted, scored = [], []
    fit, scores = Protocol.fit, Protocol.scores
    monkeypatch.setattr(
        Protocol, "fit", lambda self, model, rows: fitted.append(rows) or fit(self, model, rows)
    )
    monkeypatch.setattr(
        Protocol, "scores", lambda self, rows, p: scored.append(rows) or scores(self, rows, p)
    )
    schemes = ["compare.schemes=[time,group,repeated]", "compare.folds=2", "compare.repeats=2"]
    kanbench(*ROLES, *probe, *schemes, "compare.features=[]", "baselines=[]", "tune.trials=1", *lean)
    assert len(fitted) == 2 * 7
    # Each unit fits a trial and scores it, then makes its final fit and scores its training and test rows
    for trial, validation, final, test in zip(
        fitted[::2], scored[::3], fitted[1::2], scored[2::3], strict=True
    ):
        key = {"time": trips["day"], "group": trips["site"]}.get(final.scheme, trips.index.to_series())
        trial, validation, final, test = (set(key[rows.X.index]) for rows in (trial, validation, final, test))
        assert trial | validation == final and not trial & validation and not final & test


def test_a_cluster_gives_the_local_results_though_a_worker_is_killed(
    kanbench, trips, lean, probe, spawn, wait_for
):
    words = [*ROLES, *probe, f"+model.gate={Path('gate').resolve()}", "baselines=[]", "tune.trials=3", *lean]
    words += ["compare.folds=2", "compare.features=[]"]
    kanbench(*words, "--out", "local")

    loopback = ["--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0"]
    spawn("dask", "scheduler", *loopback, "--port", "0", "--scheduler-file", "scheduler.json")
    wait_for(lambda: Path("scheduler.json").exists() and Path("scheduler.json").read_text().endswith("}"))
    address = json.loads(Path("scheduler.json").read_text())["address"]
    workers = [spawn("dask", "worker", address, *loopback, "--nthreads", "1", "--no-nanny") for _ in range(2)]
    gate = Path("gate")
    gate.mkdir()

    def kill_one_in_the_middle_of_a_fit():
        try:
            wait_for(lambda: len(list(gate.iterdir())) == 7)  # each worker is now held in a fit
            workers[0].kill()
        finally:
            gate.rename("open")

    killer = threading.Thread(target=kill_one_in_the_middle_of_a_fit)
    killer.start()
    kanbench(*words, "--out", "cluster", f"cluster={address}")
    killer.join()
    assert workers[0].wait() < 0 and workers[1].poll() is None
    for name in ("metrics.csv", "summary.csv", "statistics.json"):
        assert Path("cluster", name).read_text() == Path("local", name).read_text()


def test_costs_are_compared_by_deviance_with_weights_and_a_constraint(kanbench, trips, lean):
    roles = ["--loss", "tweedie", "--weight", "b", "--increasing", "a", "--out", "run"]
    kanbench(
        *ROLES, *roles, "compare.schemes=[group]", "compare.folds=2", "+baseline.boosting.max_iter=10", *lean
    )
    tests = json.loads(Path("run/statistics.json").read_text())["models"]
    assert {(test["b"], test["metric"]) for test in tests} == {("glm", "deviance"), ("boosting", "deviance")}
    assert list(pd.read_csv("run/trips/governance_summary.csv")["model"]) == ["kan", "glm", "boosting"]
    assert load("run/trips/kan/group-1/model.json").certificate.monotone[0] == 1


def test_the_copies_of_a_row_stay_on_one_side_of_every_split(kanbench, table, lean, monkeypatch):
    pd.concat([table, table]).to_csv("table.csv", index=False)
    parts, hold_out = [], Protocol.hold_out
    monkeypatch.setattr(Protocol, "hold_out", lambda *given: parts.append(hold_out(*given)) or parts[-1])
    kanbench("dataset=table.yaml", "model=linear", "compare.schemes=[random]", "compare.folds=2", *lean)
    assert parts
    for part in (part for pair in parts for part in pair):
        assert part.X.duplicated(keep=False).all()


PLAIN = ["compare", "trips.csv", "--target", "y", "--out", "run", "tune.trials=0", "compare.features=[]"]


def test_a_plain_comparison_has_the_folds_for_a_verdict(kanbench, trips, lean):
    kanbench(*PLAIN, "model=linear", "baselines=[boosting]", "+baseline.boosting.max_iter=2", *lean)
    (test,) = json.loads(Path("run/statistics.json").read_text())["models"]
    assert test["folds"] == 6 and "Too few" not in test["verdict"]


@pytest.mark.parametrize(
    ("words", "expected"),
    [
        ([], {"random": 8}),
        (["baselines=[kan_spline,mlp,fnn,linear,catboost,adam_kan]"], {"random": 9}),
        (["compare.folds=4"], {"random": 4}),
        (["--time", "day"], {"random": 5, "time": 5}),
        (["--time", "day", "--group", "site"], {"random": 5, "time": 5, "group": 5}),
        (["compare.schemes=[random,repeated]"], {"random": 5, "repeated": 30}),
        (
            [
                "--group",
                "site",
                "compare.schemes=[group]",
                "dataset.filters=[{column:site,values:[p,q,r,s,t]}]",
            ],
            {"group": 5},
        ),
    ],
)
def test_folds_are_added_only_where_they_are_needed_and_possible(
    kanbench, trips, monkeypatch, words, expected
):
    counts = {}

    def count(run):
        counts.update({scheme: len(folds) for scheme, folds in run.cases[0].folds.items()})
        return 0

    monkeypatch.setattr("kanbench.pipeline.run.runner._Run.execute", count)
    kanbench(*PLAIN, *words, "tracking.enabled=false")
    assert counts == expected
