"""The processes in which measurements are made."""

import os
import subprocess
import sys
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor, as_completed
from pathlib import Path

from loky import ProcessPoolExecutor

from kanbench.children import follow_parent
from scripts.bench.jobs import ROOT, Job
from scripts.bench.methods import measure

Outcome = tuple[Job, str | None]  # with the error's text, if the measurement failed

# Many short fits, whose memory is not reported: a process makes one after another.
_SHARING = ("kan_front", "kan_best")
# These stop by the wall clock, so a busy machine would weaken them.
_TIMED = ("operon", "operon_front", "pysr_front")
_LEAST_SHARE_OF_CORE = 0.9
_ATTEMPTS = 3

_ONE_THREAD = {f"{library}_NUM_THREADS": "1" for library in ("OMP", "OPENBLAS", "MKL", "NUMBA")}
_BLAS_OVERRIDES = ("OPENBLAS_CORETYPE", "OPENBLAS_L2_SIZE")  # without them OpenBLAS picks its best kernels
# glibc then keeps pykan's large temporaries instead of mapping them afresh, which about doubles its speed.
_FOR_PYKAN = {"MALLOC_MMAP_MAX_": "0", "MALLOC_TRIM_THRESHOLD_": "8000000000"}


def run(jobs: list[Job], folder: Path, workers: int) -> Iterator[Outcome]:
    """Make the measurements, and yield each as it ends."""
    for name in _BLAS_OVERRIDES:
        os.environ.pop(name, None)
    if sharing := [job for job in jobs if job.method in _SHARING]:
        yield from _in_shared_processes(sharing, folder, workers)
    yield from _in_own_processes(
        [job for job in jobs if job.method not in _SHARING + _TIMED], folder, workers
    )
    yield from ((job, _on_a_whole_core(job, folder)) for job in jobs if job.method in _TIMED)


def _in_shared_processes(jobs: list[Job], folder: Path, workers: int) -> Iterator[Outcome]:
    pool = ProcessPoolExecutor(workers, initializer=follow_parent, initargs=(os.getpid(),), env=_ONE_THREAD)
    try:
        running = {pool.submit(measure, *job.arguments(folder)): job for job in jobs}
        for future in as_completed(running):
            error = future.exception()
            yield running[future], None if error is None else f"{type(error).__name__}: {error}"
    finally:
        pool.shutdown(kill_workers=True)


def _in_own_processes(jobs: list[Job], folder: Path, workers: int) -> Iterator[Outcome]:
    pool = ThreadPoolExecutor(workers)
    try:
        running = {pool.submit(_in_own_process, job, folder): job for job in jobs}
        yield from ((running[future], future.result()) for future in as_completed(running))
    finally:
        pool.shutdown(cancel_futures=True)


def _in_own_process(job: Job, folder: Path) -> str | None:
    environment = os.environ | _ONE_THREAD | (_FOR_PYKAN if job.method == "pykan" else {})
    command = [sys.executable, "-m", "scripts.bench.methods", *job.arguments(folder)]
    process = subprocess.run(command, cwd=ROOT, env=environment, capture_output=True, text=True)
    return f"exit status {process.returncode}\n{process.stderr[-2000:]}" if process.returncode else None


def _on_a_whole_core(job: Job, folder: Path) -> str | None:
    """A run that got too little of a core is not kept, and is made again."""
    for _ in range(_ATTEMPTS):
        error, result = _in_own_process(job, folder), job.result(folder)
        if error or not result:
            return error
        share = result["cpu_seconds"] / result["wall_seconds"]
        if share >= _LEAST_SHARE_OF_CORE:
            return None
        job.path(folder).unlink()
        print(f"{job.case} {job.method} got {share:.0%} of a core, so it is not kept.", file=sys.stderr)
    return f"the machine was too busy in {_ATTEMPTS} attempts; run the same command when it is idle"
