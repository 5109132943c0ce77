import errno
import json
import os
import re
import shutil
import signal
from pathlib import Path

import numpy as np
import pandas as pd
import psutil
import pytest
from filelock import FileLock
from sklearn.metrics import r2_score
from sklearn.model_selection import train_test_split

from kanbench import KANRegressor, load
from kanbench.study.protocol import Protocol


def trials(folder):
    return pd.read_csv(Path(folder, "trials.csv")).drop(columns=["wall_seconds", "cpu_seconds"])


def test_the_printed_equation_gives_the_reported_score_and_ignores_the_test_rows(kanbench, table, lean):
    words = ["dataset=table.yaml", "tune.trials=2", "tune.effort=0.1", *lean]
    kanbench(*words, "out=first")
    _, test = train_test_split(table, test_size=0.3, random_state=42)
    text = Path("first/table/kan/equations.txt").read_text(encoding="utf-8")
    scope = dict(vars(np)) | {"a": test["a"].to_numpy(), "b": test["b"].to_numpy()}
    exec(text, scope)
    [reported] = pd.read_csv("first/metrics.csv").query("stage == 'symbolic' and split == 'test'")["r2"]
    assert r2_score(test["y"], scope["y"]) == pytest.approx(reported, abs=1e-12)
    assert reported > 0.99

    table.loc[test.index] = np.random.default_rng(1).uniform(50, 99, test.shape).round(3)
    table.to_csv("table.csv", index=False)
    kanbench(*words, "out=second")
    assert Path("second/table/kan/equations.txt").read_text(encoding="utf-8") == text
    pd.testing.assert_frame_equal(trials("first/table/kan"), trials("second/table/kan"))


def test_the_trials_equations_are_starts_of_the_final_fit(kanbench, table, lean, monkeypatch):
    calls, fit = [], Protocol.fit

    def watched(self, estimator, train, **more):
        calls.append((estimator.random_state, len(more.get("seeds", ()))))
        return fit(self, estimator, train, **more)

    monkeypatch.setattr(Protocol, "fit", watched)
    kanbench("dataset=table.yaml", "tune.trials=3", "tune.effort=0.1", "seed=5", *lean, "out=run")
    assert calls == [(5, 0), (6, 0), (7, 0), (5, 3)]
    assert not Path("run/table/kan/seeds").exists()


def test_a_killed_run_resumes_to_the_same_trials(kanbench, table, lean, probe, spawn, wait_for):
    words = ["dataset=table.yaml", *probe, f"+model.gate={Path('gate').resolve()}", "tune.trials=14", *lean]
    kanbench(*words, "out=whole")

    Path("gate").mkdir()
    process = spawn("kanbench", *words, "workers=2")
    wait_for(lambda: len(list(Path("gate").iterdir())) == 7)  # both workers are held in a trial
    children = psutil.Process(process.pid).children()
    process.kill()
    wait_for(lambda: all(not child.is_running() or child.status() == "zombie" for child in children))
    shutil.rmtree("gate")
    [folder] = Path("outputs/table").iterdir()
    before = pd.read_csv(folder / "table/linear/trials.csv", index_col="trial")
    assert len(before) == 5

    assert "5 of 15 fits are done" in kanbench(*words).err
    after = pd.read_csv(folder / "table/linear/trials.csv", index_col="trial")
    pd.testing.assert_frame_equal(after.loc[before.index], before)  # the times too: they were not run again
    pd.testing.assert_frame_equal(trials(folder / "table/linear"), trials("whole/table/linear"))
    assert (folder / "metrics.csv").read_text() == Path("whole/metrics.csv").read_text()


def test_failed_trials_are_recorded_and_the_best_of_the_rest_is_refitted(kanbench, table, lean, probe):
    kanbench("dataset=table.yaml", *probe, "+model.fail_above=-0.1", "tune.trials=8", "out=run", *lean)
    tried = trials("run/table/linear")
    assert list(tried["status"] == "failed") == list(tried["param.offset"] > -0.1)
    assert tried["error"][0] == "ArithmeticError: as asked"
    result = json.loads(Path("run/table/linear/result.json").read_text())
    assert result["params"]["offset"] == pytest.approx(tried["param.offset"][tried["score"].idxmax()])
    assert result["rows"]["train"] == 126


def test_a_dying_worker_fails_only_its_own_model(kanbench, table, lean, probe):
    words = ["dataset=table.yaml", *probe, "+model.die_above=-1.0", "baselines=[boosting]", "out=run", *lean]
    assert "table/linear: Its worker process died" in kanbench(*words, "workers=2", status=1).err
    assert set(pd.read_csv("run/metrics.csv")["model"]) == {"boosting"}


def test_a_case_that_fails_leaves_the_others_and_is_tried_again(kanbench, table, lean):
    Path("mine/dataset").mkdir(parents=True)
    for name in ("table", "late"):
        Path(f"mine/dataset/{name}.yaml").write_text(f"name: {name}\npath: {name}.csv\ntargets: [y]\n")
    words = ["--config-dir", "mine", "datasets=[late,table]", "model=linear", *lean]
    assert "late.csv" in kanbench(*words, status=1).err
    [result] = Path("outputs/study").glob("*/table/linear/result.json")
    written = result.stat().st_mtime_ns

    shutil.copy("table.csv", "late.csv")
    kanbench(*words)
    assert set(pd.read_csv(result.parents[2] / "metrics.csv")["dataset"]) == {"late", "table"}
    assert result.stat().st_mtime_ns == written


def test_results_of_other_settings_or_data_are_neither_reused_nor_overwritten(kanbench, table, lean):
    words = ["dataset=table.yaml", "model=linear", *lean]
    kanbench(*words, "out=run")
    saved = Path("run/metrics.csv").read_text()
    assert "different configuration (in seed)" in kanbench(*words, "out=run", "seed=1", status=2).err
    table[1:].to_csv("table.csv", index=False)
    assert "the data of table" in kanbench(*words, "out=run", status=2).err
    assert Path("run/metrics.csv").read_text() == saved

    kanbench(*words)
    kanbench(*words)
    assert len(list(Path("outputs/table").iterdir())) == 2


def test_a_folder_that_is_not_free_is_refused(kanbench, table, lean):
    words = ["dataset=table.yaml", "model=linear", *lean]
    Path("mine").mkdir()
    with FileLock("mine/.lock"):
        assert "Another run" in kanbench(*words, "out=mine", status=2).err
    Path("mine/metrics.csv").write_text("precious")
    assert "would be overwritten" in kanbench(*words, "out=mine", status=2).err
    assert os.strerror(20) in kanbench(*words, "out=table.csv/run", status=2).err


def test_ctrl_c_while_the_workers_start_gives_one_message(table, lean, probe, spawn, wait_for):
    Path("gate").mkdir()
    words = ["dataset=table.yaml", *probe, "+model.gate=gate", "tune.trials=9", *lean, "workers=2"]
    previous = signal.signal(signal.SIGINT, signal.default_int_handler)  # a background job would ignore it
    process = psutil.Process((started := spawn("kanbench", *words)).pid)
    signal.signal(signal.SIGINT, previous)
    wait_for(lambda: sum("LokyProcess" in " ".join(child.cmdline()) for child in process.children()) == 2)
    children = process.children()
    for child in children:
        child.send_signal(signal.SIGINT)
    wait_for(lambda: len(list(Path("gate").iterdir())) == 7 or started.poll() is not None)
    assert {child.pid for child in process.children()} == {child.pid for child in children}
    process.send_signal(signal.SIGINT)
    assert started.wait() == 130
    wait_for(lambda: all(not child.is_running() or child.status() == "zombie" for child in children))
    said = Path("kanbench-0.log").read_text().splitlines()[1:]
    assert sum(", trial " in line for line in said) == 7  # the workers' progress
    assert [line for line in said if ", trial " not in line] == [
        "",
        "Interrupted. Finished work is saved, and the same command resumes.",
    ]


def test_a_run_resumes_after_it_and_its_table_have_moved(kanbench, table, lean):
    words = ["--target", "y", "model=linear", "baselines=[]", *lean]
    kanbench("fit", "table.csv", "--out", "run", *words)
    Path("moved").mkdir()
    for name in ("run", "table.csv"):
        shutil.move(name, "moved")
    assert "1 of 1 fits are done" in kanbench("fit", "moved/table.csv", "--out", "moved/run", *words).err
    assert "moved/table.csv" in Path("moved/run/dataset.yaml").read_text()

    config = Path("moved/run/config.yaml")
    config.write_text(re.sub("(seed|random_state): 42", r"\1: 1", config.read_text()))
    kanbench("fit", "moved/table.csv", "--out", "moved/run", *words, "seed=1", status=2)


def test_the_same_command_leaves_a_finished_runs_record_as_it_is(kanbench, table, lean):
    words = ["dataset=table.yaml", "model=linear", "out=run", *lean]
    kanbench(*words)
    record = Path("run/run.json").read_text()
    assert "1 of 1 fits are done" in kanbench(*words, "workers=2").err
    assert Path("run/run.json").read_text() == record


def test_the_equation_is_printed_once_and_before_anything_is_explained(kanbench, table, capsys, monkeypatch):
    early = []
    monkeypatch.setattr(
        "kanbench.study.attribution.explain", lambda *_, **__: early.append(capsys.readouterr().out) or 1 / 0
    )
    late = kanbench("dataset=table.yaml", "effort=0.1", "workers=1", "tracking.enabled=false", "out=run").out
    equation = load("run/table/kan/model.json").text(legend=False)
    assert equation in early[0] and equation not in late and "Accuracy on the test rows" in late


def test_a_fits_progress_is_shown_under_its_name(kanbench, table, lean, probe):
    said = kanbench("dataset=table.yaml", *probe, "tune.trials=1", *lean)
    assert "table/linear, trial 0: offset 0.0\ntable/linear: offset 0.0\n" in said.err


def test_calibration_rows_keep_their_outliers_and_are_seen_by_no_trial(kanbench, table, lean, monkeypatch):
    seen, calibrated = set(), []
    fit, scores, calibrate = Protocol.fit, Protocol.scores, KANRegressor.calibrate

    def fit_and_note(self, model, rows, **more):
        seen.update(rows.X.index)
        return fit(self, model, rows, **more)

    def score_and_note(self, rows, predictions):
        seen.update(rows.X.index)
        return scores(self, rows, predictions)

    monkeypatch.setattr(Protocol, "fit", fit_and_note)
    monkeypatch.setattr(Protocol, "scores", score_and_note)
    monkeypatch.setattr(
        KANRegressor, "calibrate", lambda m, X, y, keys: calibrated.append(y) or calibrate(m, X, y, keys)
    )
    table["y"] += 500 * (table.index % 8 == 0) * table["b"]
    table.to_csv("table.csv", index=False)
    words = ["--intervals", "dataset.outliers=targets", "tune.trials=1", "tune.effort=0.1", "baselines=[]"]
    kanbench("fit", "table.csv", "--target", "y", "--out", "run", *words, *lean)
    [held] = calibrated
    assert len(held) == 25 and held["y"].max() > 500 and not seen & set(held.index)
    rows = json.loads(Path("run/table/kan/result.json").read_text())["rows"]
    assert rows["train"] + rows["train_outliers"] + rows["calibration"] == 126 and rows["train_outliers"]


def test_a_report_that_found_no_room_is_made_by_the_same_command(kanbench, table, lean, monkeypatch):
    def full(folder):
        raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC), "report.html")

    words = ["dataset=table.yaml", "model=linear", *lean]
    with monkeypatch.context() as patch:
        patch.setattr("kanbench.report.page.write_report", full)
        assert f"report.html: {os.strerror(errno.ENOSPC)}" in kanbench(*words, status=1).err
    assert "1 of 1 fits are done" in kanbench(*words).err


def test_a_lack_of_memory_is_a_message(kanbench, table, monkeypatch):
    monkeypatch.setattr("kanbench.pipeline.run.runner.load_case", lambda *_: np.empty(2**58))
    assert "not enough memory" in kanbench("dataset=table.yaml", "model=linear", status=2).err
