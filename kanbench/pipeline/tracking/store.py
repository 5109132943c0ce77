"""Where MLflow keeps its runs, and the web page that shows them."""

import os
import re
import shutil
import socket
import sqlite3
import sys
import tempfile
from collections.abc import Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass
from pathlib import Path
from urllib.parse import quote

from filelock import FileLock

from kanbench.errors import InputError
from kanbench.files import atomic_path

OUTPUTS = Path("outputs")

_ARTIFACTS = "mlartifacts"
_DEFAULTS = {
    "MLFLOW_DISABLE_TELEMETRY": "true",
    "MLFLOW_MODEL_CATALOG_URI": "",  # MLflow would fetch it from the web
    "MLFLOW_SUPPRESS_PRINTING_URL_TO_STDOUT": "true",
    "MLFLOW_ENABLE_ARTIFACTS_PROGRESS_BAR": "false",
    "MLFLOW_HTTP_REQUEST_MAX_RETRIES": "1",  # the default waits for minutes on a server that is down
    "MLFLOW_HTTP_REQUEST_TIMEOUT": "20",
    "MLFLOW_SERVER_ENABLE_JOB_EXECUTION": "false",  # saves the UI 2 GB
}


def quiet_environment() -> dict[str, str]:
    """MLflow's variables, where the user has not set them."""
    return {name: value for name, value in _DEFAULTS.items() if name not in os.environ}


def without_passwords(text: str) -> str:
    return re.sub(r"(?<=://)[^/@\s]+@", "", text)


@dataclass(frozen=True)
class Store:
    uri: str
    database: Path | None = None  # set for the embedded store

    @classmethod
    def find(cls, uri: str | None) -> "Store":
        if uri := uri or os.environ.get("MLFLOW_TRACKING_URI"):
            return cls(uri)
        return cls.inside(OUTPUTS)

    @classmethod
    def inside(cls, folder: Path) -> "Store":
        database = (folder / "mlflow.db").resolve()
        return cls(f"sqlite:///{quote(database.as_posix(), safe='/:')}", database)

    @property
    def shown(self) -> str:
        return without_passwords(self.uri)

    @property
    def is_server(self) -> bool:
        return self.uri.startswith(("http://", "https://", "databricks"))

    @property
    def artifacts(self) -> str | None:
        """A server chooses the place itself."""
        folder = OUTPUTS if self.database is None else self.database.parent
        return None if self.is_server else (folder / _ARTIFACTS).resolve().as_uri()

    @contextmanager
    def exclusive(self) -> Iterator[None]:
        """Two processes that create one database or one experiment at once would crash."""
        if self.database is None:
            yield
            return
        self.database.parent.mkdir(parents=True, exist_ok=True)
        with FileLock(self.database.with_name(".mlflow.lock")):
            if self.database.exists():
                self._follow_move(self.database)
            else:
                _create_database(self.database)
            yield

    def _follow_move(self, database: Path) -> None:
        """MLflow stores absolute paths and has no call to change them, but the outputs folder may move."""
        with closing(sqlite3.connect(database, timeout=30)) as connection, connection:
            if not connection.execute("SELECT 1 FROM sqlite_master WHERE name = 'experiments'").fetchone():
                return
            query = "SELECT artifact_location AS place FROM experiments WHERE place LIKE ? AND place != ?"
            for (old,) in connection.execute(query, (f"file:%/{_ARTIFACTS}", self.artifacts)).fetchall():
                for table, column in (("experiments", "artifact_location"), ("runs", "artifact_uri")):
                    connection.execute(
                        f"UPDATE {table} SET {column} = replace({column}, ?, ?)", (old, self.artifacts)
                    )


def _create_database(database: Path) -> None:
    """Aside, since MLflow's migrations cannot go on from where a kill or a full disk stopped them."""
    from mlflow import MlflowClient

    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as folder:
        draft = Store.inside(Path(folder))
        MlflowClient(draft.uri)
        with atomic_path(database) as temporary:
            shutil.copyfile(str(draft.database), temporary)


def _require_free(port: int) -> None:
    try:
        socket.create_server(("127.0.0.1", port)).close()
    except (OSError, OverflowError) as error:
        raise InputError(f"Port {port} is taken or not allowed. Choose another with --port.") from error


def _first_page(store: Store) -> str:
    """The list of the latest runs. MLflow would open in its view for language models, which shows none."""
    if store.database is None:
        return ""
    with closing(sqlite3.connect(store.database, timeout=30)) as connection:
        latest = connection.execute("SELECT experiment_id FROM runs ORDER BY start_time DESC").fetchone()
    return f"#/experiments/{latest[0]}/runs?workflowType=machine_learning" if latest else ""


def serve_ui(folder: str | None, uri: str | None, port: int) -> None:
    """Replace this process with MLflow's server, which only this machine can reach."""
    if folder is not None and uri is not None:
        raise InputError("Name an outputs folder or give --uri, not both.")
    store = Store.find(uri) if folder is None else Store.inside(Path(folder).expanduser())
    if store.is_server:
        print(f"The runs are on a server, which has its own page: {store.shown}")
        return
    if store.database is not None and not store.database.exists():
        raise InputError(
            f"There are no runs yet: {store.database} does not exist. "
            "Start this where you ran kanbench, or name the outputs folder: kanbench ui DIR"
        )
    _require_free(port)
    try:
        with store.exclusive():
            page = _first_page(store)
    except sqlite3.Error as error:
        raise InputError(f"{store.database} cannot be used: {error}.") from error
    print(f"MLflow is starting, and Ctrl-C stops it: http://127.0.0.1:{port}/{page}", flush=True)
    options = ["--backend-store-uri", store.uri, "--host", "127.0.0.1", "--port", str(port), "--workers", "1"]
    os.execve(
        sys.executable, [sys.executable, "-m", "mlflow", "server", *options], os.environ | quiet_environment()
    )
