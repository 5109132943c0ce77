"""MLflow's web page."""

import os
import socket
import sys
from pathlib import Path

from kanbench.errors import InputError
from kanbench.pipeline.tracking.moves import REPLACED, follow_move
from kanbench.pipeline.tracking.store import Store, import_mlflow


def _require_free(port: int) -> None:
    try:
        socket.create_server(("127.0.0.1", port)).close()
    except (OSError, OverflowError) as error:
        raise InputError(f"Port {port} is taken or not allowed. Choose another with --port.") from error


def _first_page(store: Store) -> str:
    """The list of the latest runs. MLflow would open in its view for language models, which shows none."""
    if store.database is None:
        return ""
    try:
        follow_move(store)
        client = store.client()
        experiments = [
            each.experiment_id for each in client.search_experiments() if REPLACED not in each.tags
        ]
        latest = client.search_runs(experiments, max_results=1, order_by=["start_time DESC"])
    except Exception as error:
        raise InputError(f"{store.database} cannot be used ({store.failure(error)}).") from error
    return (
        f"#/experiments/{latest[0].info.experiment_id}/runs?workflowType=machine_learning" if latest else ""
    )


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
    import_mlflow()
    print(
        f"MLflow is starting, and Ctrl-C stops it: http://127.0.0.1:{port}/{_first_page(store)}", flush=True
    )
    options = ["--host", "127.0.0.1", "--port", str(port), "--workers", "1"]
    # Not as an argument, which the machine's other users could read
    environment = os.environ | {"MLFLOW_BACKEND_STORE_URI": store.uri}
    os.execve(sys.executable, [sys.executable, "-m", "mlflow", "server", *options], environment)
