"""Counting work. It is counted from the sizes of the operations and never from a clock, so a seed always
gives the same equation. One unit is roughly a second of one core."""

import math
import time
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass


@dataclass
class Meter:
    deadline: float = math.inf  # on time.time(), which all processes share; only `max_time` sets it
    spent: float = 0.0

    @property
    def overdue(self) -> bool:
        return self.deadline < math.inf and time.time() > self.deadline

    def within(self, limit: float) -> bool:
        return self.spent < limit and not self.overdue


_METER = ContextVar("meter", default=Meter())  # noqa: B039 (outside a job, nothing reads what is spent)


def meter() -> Meter:
    """That of the job which this thread is running."""
    return _METER.get()


def charge(microseconds: float) -> None:
    _METER.get().spent += microseconds * 1e-6


@contextmanager
def metered(deadline: float = math.inf) -> Iterator[Meter]:
    token = _METER.set(Meter(deadline))
    try:
        yield meter()
    finally:
        _METER.reset(token)
