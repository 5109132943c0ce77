"""A tracking server and a served model, both on loopback."""

import json
import os
import socket
import sys
import time
import urllib.request
from contextlib import suppress
from pathlib import Path

import numpy as np
import pandas as pd
import psutil
import pytest

from kanbench import load
from kanbench.pipeline.tracking.store import Store, import_mlflow


@pytest.fixture
def serve(spawn):
    """Starts a server of MLflow's on a free port, and ends the processes that it starts in turn."""
    started = []

    def start(*words):
        with socket.create_server(("127.0.0.1", 0)) as free:
            port = free.getsockname()[1]
        started.append(spawn("mlflow", *words, "--host", "127.0.0.1", "--port", port, "--workers", 1))
        return f"http://127.0.0.1:{port}"

    yield start
    for process in started:
        for child in psutil.Process(process.pid).children(recursive=True):
            with suppress(psutil.NoSuchProcess):
                child.kill()


def ask(url, payload=None):
    data = payload and json.dumps(payload).encode()
    request = urllib.request.Request(url, data, {"Content-Type": "application/json"})
    return urllib.request.build_opener(urllib.request.ProxyHandler({})).open(request).read()


def is_up(url):
    with suppress(OSError):
        return ask(f"{url}/health") is not None


def test_a_server_gets_the_run_and_its_model_is_served_without_kanbench(
    kanbench, table, lean, serve, wait_for, monkeypatch
):
    import_mlflow()
    import mlflow

    tracking = serve("server", "--backend-store-uri", "sqlite:///server.db")
    table["rig"] = np.arange(180) % 3 + 1
    table = table.assign(α=table.pop("y") + 2 * table["rig"], β=table["a"] * table["b"])
    table.to_csv("table.csv", index=False)
    roles = ["--target", "α", "--target", "β", "--categorical", "rig"]
    kanbench("fit", "table.csv", *roles, "--out", "run", "baselines=[linear]", *lean)
    model, result = (
        load("run/table/kan/model.json"),
        json.loads(Path("run/table/kan/result.json").read_bytes()),
    )

    wait_for(lambda: is_up(tracking))
    monkeypatch.setenv("MLFLOW_TRACKING_URI", tracking)
    monkeypatch.setattr("kanbench.pipeline.cli.report.redraw", lambda folder: None)
    kanbench("report", "run", "--mlflow")
    client = mlflow.MlflowClient(tracking)
    runs = client.search_runs([client.get_experiment_by_name("kanbench").experiment_id])
    kan, linear = sorted(runs, key=lambda run: run.info.run_name)
    Path("hidden").mkdir()
    Path("hidden/kanbench.py").write_text("raise ImportError('not installed here')")
    monkeypatch.setenv("PYTHONPATH", str(Path("hidden").resolve()))
    monkeypatch.setenv("PATH", str(Path(sys.executable).parent), prepend=os.pathsep)
    served = serve("models", "serve", "-m", f"runs:/{kan.info.run_id}/model", "--env-manager", "local")

    scores = pd.read_csv("run/metrics.csv").query("split == 'test'").set_index(["stage", "output"])["r2"]
    assert kan.data.metrics["test/r2/β"] == pytest.approx(scores["symbolic", "β"])
    assert linear.data.metrics["test/r2"] == pytest.approx(scores["final"].mean())
    took = (kan.info.end_time - kan.info.start_time) / 1000
    assert took == pytest.approx(result["seconds"]["fit_wall_seconds"], abs=0.002)
    folder = Path(client.download_artifacts(kan.info.run_id, "model", "hidden"))
    needs = [line.partition("==")[0] for line in (folder / "requirements.txt").read_text().split()]
    assert needs == ["mlflow", "numpy"]

    rows = pd.DataFrame({"rig": [1, 2, 7, 3], "b": [1.5, 1.2, 1.5, np.nan], "a": [2, 90, 2, 2]})
    expected = pd.DataFrame(model.predict(rows, warn=False), columns=["α", "β"]).join(model.flags(rows))
    assert expected[["out_of_range", "unseen_category", "imputed"]].any().all()
    pd.testing.assert_frame_equal(mlflow.pyfunc.load_model(str(folder)).predict(rows), expected, rtol=1e-12)
    records = json.loads(rows.to_json(orient="records"))
    payloads = {
        "dataframe_split": json.loads(rows.to_json(orient="split")),
        "dataframe_records": records,
        "instances": records,
        "inputs": {name: [record[name] for record in records] for name in rows},
    }
    wait_for(lambda: is_up(served))
    for key, payload in payloads.items():
        answer = json.loads(ask(f"{served}/invocations", {key: payload}))["predictions"]
        pd.testing.assert_frame_equal(pd.DataFrame(answer), expected, rtol=1e-12, obj=key)


@pytest.mark.parametrize("obstacle", [Path.mkdir, lambda path: path.write_text("no database" * 100)])
def test_a_database_that_cannot_be_opened_is_given_up_at_once(kanbench, table, lean, monkeypatch, obstacle):
    Path("outputs").mkdir()
    obstacle(Store.find(None).database)
    pauses = []
    monkeypatch.setattr(time, "sleep", pauses.append)
    said = kanbench("dataset=table.yaml", "model=linear", *lean, "tracking.enabled=true")
    assert "cannot be used" in said.err and sum(pauses) < 1
