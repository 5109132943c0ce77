import shutil
import socket
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from kanbench import load
from kanbench.pipeline.tracking.mirror import metric_names
from kanbench.pipeline.tracking.store import Store


def test_mlflow_mirrors_the_run_once_it_can_be_reached(kanbench, table, tmp_path, monkeypatch):
    home = tmp_path / "50% of it?"
    home.mkdir()
    monkeypatch.chdir(home)
    table.rename(columns={"y": "T (°C)"}).assign(z=table["a"] * 2).to_csv("table.csv", index=False)
    words = ["fit", "table.csv", "--target", "T (°C)", "--target", "z", "--out", "outputs/run", "workers=1"]
    words += ["baselines=[]", "effort=0.1", "tune.trials=2", "tune.effort=0.1"]
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))  # ours, and not listening
        monkeypatch.setenv("MLFLOW_HTTP_REQUEST_MAX_RETRIES", "0")
        offline = kanbench(*words, f"tracking.uri=http://127.0.0.1:{closed.getsockname()[1]}")
    assert "loses nothing" in offline.err and Path("outputs/run/report.html").exists()

    for function in ("plots.write_plots", "page.write_report"):
        monkeypatch.setattr(f"kanbench.report.{function}", lambda folder: None)
    with monkeypatch.context() as patch:
        patch.setattr(
            "kanbench.pipeline.tracking.mirror._fold_means", lambda folders: 1 / 0
        )  # breaks off the logging
        assert "Warning" in kanbench(*words).err
    for _ in range(2):
        assert "Warning" not in kanbench(*words).err
    shutil.move("outputs", tmp_path / "outputs")
    monkeypatch.chdir(tmp_path)
    other = ["dataset=table.yaml", "model=linear", "shap.models=[]", "tracking.experiment=other"]
    kanbench(*other, "workers=2", "tracking.log_rows=true")  # which gives MLflow a process of its own

    import mlflow

    client = mlflow.MlflowClient(Store.find(None).uri)
    runs = client.search_runs([client.get_experiment_by_name("kanbench").experiment_id])
    [main] = [run for run in runs if "mlflow.parentRunId" not in run.data.tags]
    assert [run.data.tags["mlflow.parentRunId"] for run in runs if run is not main] == [main.info.run_id] * 2
    assert {run.info.run_name for run in runs} == {"table/kan", "table/kan trial 0", "table/kan trial 1"}
    scores = pd.read_csv("outputs/run/metrics.csv").query("stage == 'symbolic' and split == 'test'")["r2"]
    assert main.data.metrics["test/symbolic/r2/T_C"] == pytest.approx(scores.iloc[0])
    assert main.data.params["trials"] == "2" and "z = " in main.data.tags["mlflow.note.content"]
    artifacts = {artifact.path for artifact in client.list_artifacts(main.info.run_id)}
    assert {"equations.txt", "model", "shap.png", "parity.png"} <= artifacts
    [asked] = client.search_runs([client.get_experiment_by_name("other").experiment_id])
    assert "predictions.csv" not in artifacts
    assert "predictions.csv" in {artifact.path for artifact in client.list_artifacts(asked.info.run_id)}

    monkeypatch.setenv("MLFLOW_TRACKING_URI", Store.find(None).uri)
    logged = mlflow.pyfunc.load_model(f"runs:/{main.info.run_id}/model").predict(table)
    expected = load("outputs/run/table/kan/model.json").predict(table, warn=False)
    np.testing.assert_allclose(logged[["T (°C)", "z"]], expected, rtol=1e-12)


def test_metric_names_stay_apart():
    names = metric_names(["a b", "a_b", "°", "../x", "α", "温度 (K)"])
    assert list(names.values()) == ["a_b", "a_b_", "output_3", "x", "α", "温度_K"]


def test_the_ui_says_when_there_is_nothing_to_show(kanbench, table):
    assert "no runs yet" in kanbench("ui", status=2).err


def test_a_database_whose_making_broke_off_is_not_left_behind(tmp_path, monkeypatch):
    monkeypatch.setattr("alembic.command.upgrade", lambda *_: 1 / 0)
    with pytest.raises(ZeroDivisionError):
        Store.inside(tmp_path).client()
    assert not (tmp_path / "mlflow.db").exists()


def test_the_ui_serves_a_renamed_folder_and_refuses_a_taken_port(kanbench, table, monkeypatch):
    words = ["dataset=table.yaml", "model=linear", "shap.models=[]", "workers=1", "tracking.enabled=false"]
    kanbench(*words, "out=beside")
    kanbench("report", "beside", "--mlflow")
    Path("outputs").rename("renamed")
    served = {}
    monkeypatch.setattr("os.execve", lambda program, words, environment: served.update(environment))
    with socket.create_server(("127.0.0.1", 0)) as taken:
        port = taken.getsockname()[1]
        assert "--port" in kanbench("ui", "renamed", "--port", port, status=2).err
    link = kanbench("ui", "renamed", "--port", port).out
    assert "has moved" not in kanbench("ui", "renamed", "--port", port).err

    client = Store(served["MLFLOW_BACKEND_STORE_URI"]).client()
    experiment = client.get_experiment_by_name("kanbench").experiment_id
    [run] = client.search_runs([experiment])
    assert f"#/experiments/{experiment}/runs" in link
    assert "parity.png" in {artifact.path for artifact in client.list_artifacts(run.info.run_id)}
    assert not Path("outputs").exists()
