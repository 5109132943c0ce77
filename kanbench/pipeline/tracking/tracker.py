"""Mirrors a run while it goes on. Nothing is lost, and no fit waits, when MLflow is slow or out of reach."""

from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from textwrap import shorten

from loky import cpu_count

from kanbench.pipeline.plan.settings import Tracking
from kanbench.pipeline.pool import ProcessPool
from kanbench.pipeline.progress import say
from kanbench.pipeline.tracking.store import Store, import_mlflow

_LONGEST_CAUSE = 200  # characters


def mirror_models(settings: Tracking, root: Path, models: list[tuple[str, str]]) -> str | None:
    """Open the store and log these datasets' models. Returns the cause if that fails."""
    from kanbench.pipeline.tracking.mirror import Mirror
    from kanbench.pipeline.tracking.moves import follow_move

    store = Store.find(settings.uri)
    try:
        follow_move(store)
        mirror = Mirror(store, settings.experiment, settings.log_rows)
        for dataset, model in models:
            mirror.log(root, dataset, model)
    except Exception as error:
        return shorten(store.failure(error), _LONGEST_CAUSE, placeholder=" ...")
    return None


class Tracker:
    """MLflow's import and a new database take longer than a small fit, so they get their own process."""

    def __init__(self, settings: Tracking, workers: int | None) -> None:
        self.settings = settings
        has_own_process = (workers or cpu_count()) > 1
        self.uri = Store.find(settings.uri).shown if settings.enabled else None
        self.is_active = settings.enabled
        self.queue = ThreadPoolExecutor(1)  # one request at a time, so that the first failure ends them
        self.pool = ProcessPool(1) if settings.enabled and has_own_process else None
        if self.pool is not None:
            self.pool.submit(import_mlflow)

    def prepare(self, root: Path) -> None:
        """Open the store ahead of the first results, if that delays nothing."""
        if self.pool is not None:
            self.log(root, [])

    def log(self, root: Path, models: list[tuple[str, str]]) -> None:
        if self.pool is None:
            self._send(root, models)
        else:
            self.queue.submit(self._send, root, models)

    def wait(self) -> None:
        self.queue.shutdown()

    def close(self) -> None:
        self.is_active = False
        if self.pool is not None:
            self.pool.close()

    def _send(self, root: Path, models: list[tuple[str, str]]) -> None:
        if not self.is_active:
            return
        if self.pool is None:
            cause = mirror_models(self.settings, root, models)
        else:
            sent = self.pool.submit(mirror_models, self.settings, root, models)
            cause = "its process died" if sent.exception() else sent.result()
        if cause is not None and self.is_active:
            self.is_active = False
            say(
                f"Warning: MLflow at {self.uri} cannot be used ({cause}).\n"
                f"The run goes on and loses nothing. To log it later, repeat the command with out={root}"
            )
