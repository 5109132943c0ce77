"""Where jobs run: in this process, in local worker processes, or on a Dask cluster."""

from collections.abc import Iterator
from concurrent.futures import Future
from contextlib import closing, contextmanager

from loky import cpu_count

from kanbench.errors import InputError
from kanbench.models.base.extras import require
from kanbench.pipeline.pool import ProcessPool
from kanbench.pipeline.run.jobs import EquationListener, ModelJob, Outcome

_CONNECT_SECONDS = 10
_START_SECONDS = 3  # that a new worker spends on its imports


class JobExecutor:
    is_parallel = True
    cores = 1  # that one job may use when it runs alone

    def slots(self) -> int:
        """How many jobs can run at once."""
        return 1

    def submit(self, job: ModelJob) -> Future[Outcome]:
        """A job returns its own errors, so the future holds an exception only if its worker died."""
        raise NotImplementedError

    def restart(self) -> None:
        """Make up for a dead worker."""

    def close(self) -> None:
        """Stop whatever is still running."""


class InProcess(JobExecutor):
    is_parallel = False

    def __init__(self, cores: int, on_equation: EquationListener | None) -> None:
        self.cores, self.on_equation = cores, on_equation

    def submit(self, job: ModelJob) -> Future[Outcome]:
        future: Future[Outcome] = Future()
        future.set_result(job(self.on_equation))
        return future


class LocalWorkers(JobExecutor):
    def __init__(self, count: int, cores: int) -> None:
        self.count, self.cores = count, cores
        self.pool = ProcessPool(count)

    def slots(self) -> int:
        return self.count

    def submit(self, job: ModelJob) -> Future[Outcome]:
        return self.pool.submit(job)

    def restart(self) -> None:
        self.pool.close()
        self.pool = ProcessPool(self.count)

    def close(self) -> None:
        self.pool.close()


class ClusterWorkers(JobExecutor):
    def __init__(self, address: str) -> None:
        distributed = require("distributed", "cluster")
        try:
            self.client = distributed.Client(address, timeout=_CONNECT_SECONDS, set_as_default=False)
        except (OSError, ValueError) as error:
            raise InputError(f"cluster={address}: no Dask scheduler answers there ({error}).") from error
        self.executor = self.client.get_executor(pure=False)

    def slots(self) -> int:
        """At least one, so that a job waits in the scheduler's queue for workers that are still to come."""
        try:
            return max(1, len(self.client.nthreads()))
        except (OSError, AttributeError, RuntimeError) as error:
            raise InputError("The Dask scheduler is gone. The same command resumes the run.") from error

    def submit(self, job: ModelJob) -> Future[Outcome]:
        # With the data inside the callable, Dask's scheduler keeps it and can rerun a lost job
        return self.executor.submit(job.__call__)

    def close(self) -> None:
        self.client.close()


@contextmanager
def start_workers(
    count: int | None,
    cluster: str | None,
    jobs: int,
    overlap: float,
    on_equation: EquationListener | None = None,
) -> Iterator[JobExecutor]:
    """`overlap` is the rough seconds of work that could be done beside the longest job."""
    cores = count or cpu_count()
    repays_workers = count is not None or overlap >= _START_SECONDS
    workers: JobExecutor
    if cluster is not None and jobs:
        workers = ClusterWorkers(cluster)
    elif min(cores, jobs) > 1 and repays_workers:
        workers = LocalWorkers(min(cores, jobs), cores)
    else:
        workers = InProcess(cores, on_equation)
    with closing(workers):
        yield workers
