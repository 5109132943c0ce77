"""Keeps every worker busy with the first job that is ready, and hands the results to their tasks."""

import queue
import threading
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import FIRST_COMPLETED, Future, wait
from typing import NamedTuple

from kanbench.pipeline.run.jobs import ModelJob, Outcome
from kanbench.pipeline.run.tasks import Task
from kanbench.pipeline.run.workers import JobExecutor

_POLL_SECONDS = 1.0  # how soon a cluster's new workers are noticed


class _Assignment(NamedTuple):
    task: Task
    job: ModelJob
    alone: bool = False


class Scheduler:
    """A dying worker takes all running jobs with it. Each is run again, alone, to find the culprit."""

    def __init__(self, tasks: Sequence[Task], workers: JobExecutor, on_job: Callable[[], object]) -> None:
        self.tasks = [task for task in tasks if task.status == "pending"]
        self.workers = workers
        self.on_job = on_job
        self.running: dict[Future, _Assignment] = {}
        self.suspects: list[_Assignment] = []
        self.stopped = False
        self.lock = threading.Lock()

    def start(self) -> Iterator[Task]:
        """The tasks as they end. With parallel workers, work goes on while the caller is busy."""
        if not self.workers.is_parallel:
            return self._run()
        ended: queue.SimpleQueue[Task | BaseException | None] = queue.SimpleQueue()

        def produce() -> None:
            try:
                for task in self._run():
                    ended.put(task)
                ended.put(None)
            except BaseException as error:
                ended.put(error)

        def consume() -> Iterator[Task]:
            while (item := ended.get()) is not None:
                if isinstance(item, BaseException):
                    raise item
                yield item

        threading.Thread(target=produce, daemon=True).start()
        return consume()

    def stop(self) -> None:
        """After this returns, nothing more is submitted or written."""
        with self.lock:
            self.stopped = True

    def _run(self) -> Iterator[Task]:
        while self.tasks:
            with self.lock:
                if self.stopped:
                    return
                self._fill()
            done, _ = wait(self.running, _POLL_SECONDS, FIRST_COMPLETED)
            with self.lock:
                if self.stopped:
                    return
                self._collect(done)
                for task in self.tasks:
                    task.follow_parts()
            yield from [task for task in self.tasks if task.status != "pending"]
            self.tasks = [task for task in self.tasks if task.status == "pending"]

    def _fill(self) -> None:
        slots = self.workers.slots()
        while len(self.running) < slots and (assignment := self._next()):
            self.running[self.workers.submit(assignment.job)] = assignment

    def _next(self) -> _Assignment | None:
        if self.suspects:
            return None if self.running else self.suspects.pop()
        if any(assignment.alone for assignment in self.running.values()):
            return None
        # The last equations to be fitted share the cores among them
        fitting = (task for task in self.tasks if all(part.status == "done" for part in task.parts))
        cores = max(1, self.workers.cores // max(1, sum(task.model.is_parallel for task in fitting)))
        for task in self.tasks:
            if job := task.next_job(cores):
                return _Assignment(task, job)
        return None

    def _collect(self, done: set[Future]) -> None:
        if any(_outcome(future) is None for future in done):
            done, _ = wait(self.running)
            self.workers.restart()
        for future in done:
            assignment, outcome = self.running.pop(future), _outcome(future)
            if outcome is None and not assignment.alone:
                self.suspects.append(assignment._replace(alone=True))
                continue
            crash = Outcome(error="Its worker process died twice, perhaps for lack of memory.")
            assignment.task.record(assignment.job, outcome or crash)
            self.on_job()


def _outcome(future: Future) -> Outcome | None:
    """A job returns its own errors, so anything else means that it was lost."""
    return None if future.cancelled() or future.exception() else future.result()
