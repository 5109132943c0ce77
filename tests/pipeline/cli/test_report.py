"""runs-0.2.1.zip holds a made-up table and two runs that version 0.2.1 wrote for it, less their pictures."""

import json
import shlex
import shutil
from importlib import metadata
from pathlib import Path

import pandas as pd
import pytest
from filelock import FileLock


@pytest.fixture(autouse=True)
def old_runs(tmp_path, monkeypatch):
    shutil.unpack_archive(Path(__file__).with_name("runs-0.2.1.zip"), tmp_path)
    monkeypatch.chdir(tmp_path)
    version = metadata.version
    monkeypatch.setattr(metadata, "version", lambda name: "9.0" if name == "kanbench" else version(name))


def contents(folder):
    files = (path for path in Path(folder).rglob("*.*") if path.name != ".lock")
    return {path: path.read_bytes() for path in files}


def edit_json(path, **changes):
    Path(path).write_text(json.dumps(json.loads(Path(path).read_bytes()) | changes))


def test_an_old_fit_is_drawn_whole_and_none_of_its_results_changes(kanbench):
    Path("costs.csv").unlink()
    before = contents("fit")
    printed = kanbench("report", "fit").out
    after = contents("fit")
    assert before.items() <= after.items()
    drawn = {"report.html", "parity.png", "shap.png", "network-1.png", "response-1.png"}
    assert {path.name for path in after.keys() - before.keys()} == drawn
    page = Path("fit/report.html").read_text(encoding="utf-8")
    scores = pd.read_csv("fit/metrics.csv").query("split == 'test' and stage == 'symbolic'")
    assert all(f"{scores['d2'].item():.5f}" in text for text in (printed, page))
    assert "kanbench 0.2.1" in page and "never decreasing" in page and "<math" in page
    assert "a sample of the test rows" in page and "pooled" not in page


def test_an_old_comparison_gets_its_verdict_from_its_scores(kanbench):
    scores = pd.read_csv("compare/metrics.csv")
    scores["model"] = scores["model"].map({"linear": "boosting", "boosting": "linear"})
    scores.to_csv("compare/metrics.csv", index=False)
    assert "linear is better" in Path("compare/statistics.json").read_text()
    assert "boosting is better than linear" in kanbench("report", "compare").out


@pytest.mark.parametrize(("finished", "state"), [(True, "a finished"), (False, "an unfinished")])
def test_a_run_adds_nothing_to_another_versions_folder(kanbench, finished, state):
    edit_json("compare/run.json", finished=finished)
    before = contents("compare")
    words = shlex.split(json.loads(before[Path("compare/run.json")])["command"])[1:]
    refusal = kanbench(*words, "--out", "compare", status=2).err
    assert f"{state} run of kanbench 0.2.1" in refusal and "kanbench report compare" in refusal
    assert contents("compare") == before


def test_another_versions_unfinished_run_is_not_resumed(kanbench, lean):
    edit_json("fit/run.json", finished=False)
    shutil.copytree("fit", "outputs/costs/2020")
    before = contents("outputs/costs/2020")
    assert "Writing to" in kanbench("fit", "costs.csv", "--target", "cost", "model=linear", *lean).err
    assert contents("outputs/costs/2020") == before


def test_what_is_no_whole_run_is_named(kanbench):
    assert "holds no run.json. Did you mean fit?" in kanbench("report", ".", status=2).err
    with FileLock("fit/.lock"):
        assert "Another run" in kanbench("report", "fit", status=2).err
    Path("compare/config.yaml").write_text("seed: 1")
    assert "damaged" in kanbench("report", "compare", status=2).err
    edit_json("fit/run.json", models=["../kan"])
    assert "not a folder's name" in kanbench("report", "fit", status=2).err
