import os
import subprocess
import sys
import time
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest

from kanbench.pipeline.cli.main import main


@pytest.fixture
def table(tmp_path, monkeypatch):
    """A small law in table.csv and table.yaml, in a new working folder."""
    monkeypatch.chdir(tmp_path)
    rng = np.random.default_rng(0)
    frame = pd.DataFrame({"a": rng.uniform(1, 3, 180), "b": rng.uniform(1, 2, 180)}).round(4)
    frame["y"] = (3 * frame["a"] ** 2 + np.log(frame["b"]) + rng.normal(0, 0.05, 180)).round(4)
    frame.to_csv("table.csv", index=False)
    Path("table.yaml").write_text("path: table.csv\ntargets: [y]\n")
    return frame


@pytest.fixture
def kanbench(capsys):
    """Runs the command in this process."""

    def run(*words, status=0):
        returned = main([str(word) for word in words])
        out, err = capsys.readouterr()
        assert returned == status, err
        assert "Traceback" not in err
        return SimpleNamespace(out=out, err=err)

    return run


@pytest.fixture
def lean(monkeypatch):
    """Overrides for a test that is not about the report, MLflow or SHAP."""
    for function in ("plots.write_plots", "page.write_report", "summary.terminal_summary"):
        monkeypatch.setattr(f"kanbench.report.{function}", lambda *_: "")
    return ["workers=1", "tracking.enabled=false", "shap.models=[]", "effort=0.2"]


@pytest.fixture
def probe(monkeypatch):
    """Overrides for the estimator in probe.py, which workers can then import."""
    monkeypatch.syspath_prepend(Path(__file__).parent / "estimators")
    monkeypatch.setenv("PYTHONPATH", str(Path(__file__).parent / "estimators"), prepend=os.pathsep)
    return ["model=linear", "model._target_=probe.Probe", "+search.offset.uniform=[-1,1]"]


@pytest.fixture
def spawn():
    """Starts one of the environment's programs, and ends it with the test."""
    started = []

    def start(program, *words):
        command = [str(Path(sys.executable).with_name(program)), *map(str, words)]
        with Path(f"{program}-{len(started)}.log").open("w") as log:
            started.append(subprocess.Popen(command, stdout=log, stderr=log))
        return started[-1]

    yield start
    for process in started:
        process.kill()
        process.wait()


@pytest.fixture
def wait_for():
    def wait(condition):
        deadline = time.monotonic() + 180  # only so that a broken test ends
        while not (value := condition()):
            assert time.monotonic() < deadline
            time.sleep(0.05)
        return value

    return wait
