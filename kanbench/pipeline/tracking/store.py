"""Where MLflow keeps its runs."""

import logging
import os
import shutil
import tempfile
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING
from urllib.parse import quote

from filelock import FileLock

from kanbench.files import atomic_path
from kanbench.pipeline.plan.settings import OUTPUTS
from kanbench.pipeline.status import error_message
from kanbench.pipeline.tracking.passwords import public_uri

if TYPE_CHECKING:
    from mlflow import MlflowClient

ARTIFACTS = "mlartifacts"
_DEFAULTS = {
    "MLFLOW_DISABLE_TELEMETRY": "true",
    "MLFLOW_MODEL_CATALOG_URI": "",  # MLflow would fetch it from the web
    "MLFLOW_LOG_UV_FILES": "false",  # a logged model would take the working folder's uv.lock along
    "MLFLOW_SUPPRESS_PRINTING_URL_TO_STDOUT": "true",
    "MLFLOW_ENABLE_ARTIFACTS_PROGRESS_BAR": "false",
    "MLFLOW_HTTP_REQUEST_MAX_RETRIES": "1",  # the default waits for minutes on a server that is down
    "MLFLOW_HTTP_REQUEST_TIMEOUT": "20",
    "MLFLOW_SERVER_ENABLE_JOB_EXECUTION": "false",  # saves the UI 2 GB
}


def import_mlflow() -> None:
    """With no telemetry and no chatter, unless the user has set those variables."""
    for name, value in _DEFAULTS.items():
        os.environ.setdefault(name, value)
    import mlflow  # noqa: F401

    logging.getLogger("mlflow").setLevel(logging.ERROR)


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
        return public_uri(self.uri)

    @property
    def is_server(self) -> bool:
        return self.uri.startswith(("http://", "https://", "databricks"))

    @property
    def is_database(self) -> bool:
        return self.uri.startswith(("sqlite", "postgresql", "mysql", "mssql"))

    @property
    def artifacts(self) -> str | None:
        """A server chooses the place itself."""
        folder = OUTPUTS if self.database is None else self.database.parent
        return None if self.is_server else (folder / ARTIFACTS).resolve().as_uri()

    @cached_property
    def lock(self) -> AbstractContextManager:
        """Two processes that create one database or one experiment at once would crash."""
        return nullcontext() if self.database is None else FileLock(self.database.with_name(".mlflow.lock"))

    def client(self) -> "MlflowClient":
        import_mlflow()
        from mlflow import MlflowClient

        if self.database is not None:
            self.database.parent.mkdir(parents=True, exist_ok=True)
        with self.lock:
            if self.database is not None and not self.database.exists():
                _create_database(self.database)
            if self.is_database:
                _require_connection(self.uri)
            return MlflowClient(self.uri)

    def failure(self, error: BaseException) -> str:
        """Libraries quote a URI in pieces and encoded, so one with secrets gets the kind of error alone."""
        if self.shown != self.uri and not isinstance(error, ModuleNotFoundError):
            return type(error).__name__
        return error_message(error).partition("\n")[0]


def _require_connection(uri: str) -> None:
    """MLflow would try ten times, with 100 s of pauses, and has no setting for that."""
    import sqlalchemy

    engine = sqlalchemy.create_engine(uri, poolclass=sqlalchemy.NullPool)
    if engine.name == "sqlite" and engine.url.database:
        Path(engine.url.database).parent.mkdir(parents=True, exist_ok=True)  # as MLflow does
    engine.connect().close()


def _create_database(database: Path) -> None:
    """Aside, since MLflow's migrations cannot go on from where a kill or a full disk stopped them."""
    from mlflow import MlflowClient

    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as folder:
        draft = Store.inside(Path(folder))
        MlflowClient(draft.uri)
        with atomic_path(database) as temporary:
            shutil.copyfile(str(draft.database), temporary)
