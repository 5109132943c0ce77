"""Where jobs run: in this process, in local worker processes, or on a Dask cluster.

Later jobs depend on earlier results (a trial on the trials before it), which `joblib.Parallel` cannot
express. Jobs are therefore handed one at a time to the backend that `Parallel` itself would use.
"""

import os
import signal
import threading
import time
from collections.abc import Iterator
from concurrent.futures import BrokenExecutor, Future
from contextlib import contextmanager
from multiprocessing import resource_tracker
from typing import TYPE_CHECKING, Any

from joblib import Parallel, cpu_count, parallel_config
from joblib.parallel import BatchedCalls, get_active_backend
from tqdm import tqdm

from kanbench.errors import InputError
from kanbench.models.base.extras import require
from kanbench.pipeline.process import collect_garbage_seldom

if TYPE_CHECKING:  # a new worker imports this module first, and must soon be watching its parent
    from kanbench.pipeline.run.jobs import ModelJob

# glibc then keeps freed blocks instead of mapping them anew, which halves pykan's time.
_ALLOCATOR = {"MALLOC_MMAP_MAX_": "0", "MALLOC_TRIM_THRESHOLD_": "8000000000"}
# After a kill, joblib's helper process removes the workers' semaphores, and would warn that it did.
_QUIET_CLEANUP = "ignore:resource_tracker:UserWarning"
_CONNECT_SECONDS = 10
_START_SECONDS = 3  # that a new worker spends on its imports


class Workers:
    """Runs each job at once, in this process. The subclasses send it elsewhere."""

    is_parallel = False
    threads = cpu_count()  # that one job may use when it runs alone

    def slots(self) -> int:
        return 1

    def submit(self, job: "ModelJob") -> Future:
        """The future holds a list with the job's result, or an exception if its worker died."""
        future: Future = Future()
        future.set_result([job()])
        return future

    def restart(self) -> None:
        """Make up for a dead worker."""

    def close(self) -> None:
        """Stop whatever is still running."""


class _JoblibWorkers(Workers):
    is_parallel = True

    def __init__(self, name: str, n_jobs: int, **options: Any) -> None:
        with parallel_config(name, **options):
            self.backend, _ = get_active_backend()
            # Arrays travel by value: workers need share no file system with the parent
            self.backend.configure(n_jobs, Parallel(n_jobs))
        self.backend.start_call()

    def submit(self, job: "ModelJob") -> Future:
        # With the data inside the callable, Dask's scheduler keeps it and can rerun a lost job
        batch = BatchedCalls([(job.__call__, (), {})], ("sequential", 1))
        return self.backend.submit(batch, callback=lambda _: None)


def _follow_parent(parent: int) -> None:
    """Leave Ctrl-C to the parent, and end this worker if the parent is killed."""

    def watch() -> None:
        while os.getppid() == parent:
            time.sleep(0.2)
        os._exit(1)

    collect_garbage_seldom()
    tqdm.set_lock(threading.RLock())  # its default is a semaphore, which a killed worker would leak
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    threading.Thread(target=watch, daemon=True).start()


class LocalWorkers(_JoblibWorkers):
    def __init__(self, count: int) -> None:
        self.count = self.threads = count
        for name, value in _ALLOCATOR.items():
            os.environ.setdefault(name, value)
        os.environ["PYTHONWARNINGS"] = ",".join(filter(None, [os.getenv("PYTHONWARNINGS"), _QUIET_CLEANUP]))
        super().__init__(
            "loky",
            count,
            inner_max_num_threads=1,
            initializer=_follow_parent,
            initargs=(os.getpid(),),
            idle_worker_timeout=86400,
        )

    def slots(self) -> int:
        return self.count

    def submit(self, job: "ModelJob") -> Future:
        """New workers inherit the mask of the scheduler's thread, so Ctrl-C misses them from the start."""
        if hasattr(signal, "pthread_sigmask"):
            resource_tracker.ensure_running()  # first, because starting it lifts the mask
            signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGINT])
        try:
            return super().submit(job)
        except BrokenExecutor as error:  # a worker died between two jobs
            lost: Future = Future()
            lost.set_exception(error)
            return lost

    def restart(self) -> None:
        self.backend.abort_everything(ensure_ready=True)

    def close(self) -> None:
        self.backend.abort_everything(ensure_ready=False)


class ClusterWorkers(_JoblibWorkers):
    threads = 1

    def __init__(self, address: str) -> None:
        distributed = require("distributed", "cluster")
        try:
            self.client = distributed.Client(address, timeout=_CONNECT_SECONDS, set_as_default=False)
        except (OSError, ValueError) as error:
            raise InputError(f"cluster={address}: no Dask scheduler answers there ({error}).") from error
        super().__init__("dask", -1, client=self.client, wait_for_workers_timeout=0)

    def slots(self) -> int:
        """At least one, so that a job waits in the scheduler's queue for workers that are still to come."""
        try:
            return max(1, len(self.client.nthreads()))
        except (OSError, AttributeError, RuntimeError) as error:
            raise InputError("The Dask scheduler is gone. The same command resumes the run.") from error

    def close(self) -> None:
        self.backend.stop_call()
        self.client.close()


@contextmanager
def start_workers(count: int | None, cluster: str | None, jobs: int, overlap: float) -> Iterator[Workers]:
    """`overlap` is the rough seconds of work that could be done beside the longest job."""
    if count is None and cluster is None and overlap < _START_SECONDS:
        jobs = 1
    count = count or cpu_count()
    if cluster is not None and jobs:
        workers: Workers = ClusterWorkers(cluster)
    elif min(count, jobs) > 1:
        workers = LocalWorkers(min(count, jobs))
    else:
        workers = Workers()
    if cluster is None:
        workers.threads = count
    try:
        yield workers
    finally:
        workers.close()
