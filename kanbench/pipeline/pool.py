"""Local worker processes. A new one imports this module first, and must soon be watching its parent."""

import os
import signal
import threading
import time
from collections.abc import Callable, Iterator
from concurrent.futures import BrokenExecutor, Future
from contextlib import contextmanager, suppress
from multiprocessing import resource_tracker
from typing import Any

import psutil
from loky import ProcessPoolExecutor
from tqdm import tqdm

from kanbench.children import follow_parent
from kanbench.pipeline.process import ONE_THREAD, collect_garbage_seldom

# glibc then keeps freed blocks instead of mapping them anew, which halves pykan's time.
_ALLOCATOR = {"MALLOC_MMAP_MAX_": "0", "MALLOC_TRIM_THRESHOLD_": "8000000000"}
# A worker's later jobs import further libraries. loky would take their 300 MB for a leak, and start it again.
_NO_LEAK = {"LOKY_MAX_MEMORY_LEAK_SIZE": "2e9"}

_pool_processes: set[int] = set()


def _start_worker(parent: int) -> None:
    follow_parent(parent)
    collect_garbage_seldom()
    tqdm.set_lock(threading.RLock())  # its default is a semaphore, which a killed worker would leak


@contextmanager
def _starting_workers() -> Iterator[None]:
    """New processes inherit this thread's mask, so Ctrl-C misses them even before they can ignore it."""
    before = set(psutil.Process().children())
    if can_mask := hasattr(signal, "pthread_sigmask"):
        resource_tracker.ensure_running()  # first, because starting it lifts the mask
        mask = signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGINT])
    try:
        yield
    finally:
        if can_mask:
            signal.pthread_sigmask(signal.SIG_SETMASK, mask)
    _pool_processes.update(child.pid for child in set(psutil.Process().children()) - before)


class ProcessPool:
    """An executor of our own: loky's shared one belongs to the engine."""

    def __init__(self, count: int) -> None:
        allocator = {name: value for name, value in _ALLOCATOR.items() if name not in os.environ}
        self.executor = ProcessPoolExecutor(
            count, initializer=_start_worker, initargs=(os.getpid(),), env=allocator | ONE_THREAD | _NO_LEAK
        )
        with _starting_workers():
            self.submit(os.getpid)  # the first call starts them all

    def submit(self, function: Callable[..., Any], *arguments: Any) -> Future:
        try:
            return self.executor.submit(function, *arguments)
        except BrokenExecutor as error:  # a worker died between two calls
            lost: Future = Future()
            lost.set_exception(error)
            return lost

    def close(self) -> None:
        """Stop whatever is still running."""
        self.executor.shutdown(kill_workers=True)


def cpu_seconds() -> float:
    """Of this process and of those that its fits have started, such as the engine's."""
    seconds = time.process_time()
    for child in psutil.Process().children():
        if child.pid not in _pool_processes:
            with suppress(psutil.Error):
                times = child.cpu_times()
                seconds += times.user + times.system
    ended = os.times()
    return seconds + ended.children_user + ended.children_system
