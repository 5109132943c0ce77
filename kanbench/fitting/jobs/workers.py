"""Running pure functions on all cores. Which core runs which makes no difference to the results."""

import multiprocessing
import os
import threading
from collections.abc import Callable, Sequence
from concurrent.futures import BrokenExecutor, Executor, Future
from typing import Any, TypeVar

from threadpoolctl import threadpool_limits

from kanbench.children import follow_parent

A = TypeVar("A")
B = TypeVar("B")

_IDLE_SECONDS = 120  # after which a worker process ends


def _start_worker(parent: int, warm_up: Callable[[], None]) -> None:
    """Load the kernels, so that a worker takes no job while the caller could do it sooner."""
    follow_parent(parent)
    threadpool_limits(1)
    warm_up()


class Workers:
    """The calling thread, with `count - 1` helpers.

    On a small table most time goes to Python, so the helpers are processes, which later fits reuse. They join
    in once they have started. On a large table it goes to kernels that release the GIL, so threads do.
    """

    def __init__(self, count: int, in_threads: bool, warm_up: Callable[[], None]) -> None:
        self._executor: Executor | None = None
        self._ready: list[Future | None] = [None] * (count - 1)
        if count > 1 and not in_threads:
            self._ready = []
            if not multiprocessing.current_process().daemon:  # which may have no children
                from loky import get_reusable_executor

                self._executor = executor = get_reusable_executor(
                    count - 1,
                    timeout=_IDLE_SECONDS,
                    initializer=_start_worker,
                    initargs=(os.getpid(), warm_up),
                )
                self._ready = [executor.submit(int) for _ in range(count - 1)]

    def map(self, function: Callable[[A], B], items: Sequence[A]) -> list[B]:
        """The items are handed out in order, so the longest should come first."""
        waiting = iter(enumerate(items))
        results = dict[int, B]()
        errors = list[BaseException]()

        def remotely(item: A) -> B:
            assert self._executor is not None
            try:
                return self._executor.submit(function, item).result()
            except BrokenExecutor:  # a worker was killed
                return function(item)

        def work(call: Callable[[A], B]) -> None:
            try:
                while not errors and (taken := next(waiting, None)):
                    results[taken[0]] = call(taken[1])
            except BaseException as error:
                errors.append(error)

        ready = [started for started in self._ready if started is None or started.done()][: len(items) - 1]
        call: Any = remotely if self._executor else function
        helpers = [threading.Thread(target=work, args=(call,), daemon=True) for _ in ready]
        for helper in helpers:
            helper.start()
        work(function)
        if not any(isinstance(error, KeyboardInterrupt) for error in errors):
            for helper in helpers:
                helper.join()
        if errors:
            raise errors[0]
        return [results[index] for index in range(len(items))]
