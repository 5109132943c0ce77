import socket
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from kanbench.pipeline.tracking.passwords import public_uri, public_word
from kanbench.pipeline.tracking.store import Store

PLACES = [
    "postgresql://me:{}@db:5432/runs",
    "postgresql://db/runs?user=me&password={}",
    "https://me:{0}@db/?token={0}",
    "mssql+pyodbc:///?odbc_connect=UID=me;PWD={}",
    "me:{}@db",
]


@settings(derandomize=True)
@given(st.sampled_from(PLACES), st.text("Z@:/?#;&= %'\\", min_size=1))
def test_no_part_of_a_password_is_shown(place, password):
    uri = place.format(f"Z{password}Z")
    assert "Z" not in public_uri(uri) + public_word(f"++tracking.uri='{uri}'")
    assert "Z" not in Store(uri).failure(ValueError(f"cannot parse {uri}"))


@pytest.mark.parametrize(
    ("uri", "shown"),
    [
        ("postgresql://me:p@ss@db:5432/runs?sslmode=require", "postgresql://db:5432/runs"),
        ("sqlite:////home/me@corp/mlflow.db", "sqlite:////home/me@corp/mlflow.db"),
        ("databricks", "databricks"),
    ],
)
def test_the_place_is_shown(uri, shown):
    assert public_uri(uri) == shown


def test_no_file_or_message_of_a_run_holds_the_password(kanbench, table, monkeypatch):
    monkeypatch.setenv("MLFLOW_HTTP_REQUEST_MAX_RETRIES", "0")
    words = ["--multirun", "dataset=table.yaml", "model=linear", "shap.models=[]", "workers=1", "out=run"]
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))  # ours, and not listening
        place = f"127.0.0.1:{closed.getsockname()[1]}"
        said = kanbench(*words, f"tracking.uri=http://me:hush@hush@{place}?password=hush")
    assert f"MLflow at http://{place} cannot be used" in said.err
    written = [path.read_text() for path in Path("run").rglob("*.*") if path.suffix != ".png"]
    assert Path("run/0/report.html").exists() and "hush" not in "".join([said.out, said.err, *written])
