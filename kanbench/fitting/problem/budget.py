"""The search's allowance of work."""

import math
import time
from dataclasses import dataclass
from typing import NamedTuple

from kanbench.fitting.settings import Settings

MANY_ROWS = 4000
_MOST_ROWS_PAID = 70_000  # beyond it, fewer steps on more rows do better than more steps on fewer
_CHEAP = 2.0  # the least that a table gets at the default effort
_EFFORT_EACH = 2
_MAX_SEARCHES = 5


@dataclass
class Meter:
    """Work is counted from the sizes of the operations, never from a clock, so a seed always gives the same
    equation. One unit is roughly a second of one core."""

    deadline: float = math.inf  # on time.monotonic(); only `max_time` sets it
    spent: float = 0.0

    def charge(self, microseconds: float) -> None:
        self.spent += microseconds * 1e-6

    @property
    def overdue(self) -> bool:
        return time.monotonic() > self.deadline

    def within(self, limit: float) -> bool:
        return self.spent < limit and not self.overdue


class Allowance(NamedTuple):
    """One output's work."""

    search: float
    extra: float  # for a cheap table with no short law, where a longer search pays and costs little
    ladder: float  # for the shorter equations


def work_per_output(settings: Settings, rows: int, inputs: int, outputs: int) -> Allowance:
    """More rows and inputs make each step dearer. Many outputs share a total that grows with their root."""
    most = 0.6 * (settings.max_time or math.inf) / outputs  # so that every stage gets its turn
    each = max(min(rows, _MOST_ROWS_PAID) / 1000, 0.8) * max(inputs / 12, 1) ** 0.7 / math.sqrt(outputs)
    work = min(settings.effort * each, most)
    cheap = min(_CHEAP * min(settings.effort, 1) ** 2 / outputs, most)
    return Allowance(0.96 * work, max(cheap - work, 0), 0.04 * work)


def is_thorough(settings: Settings) -> bool:
    """Whether the effort is high enough for several searches, and for the long forms."""
    return settings.effort >= 2 * _EFFORT_EACH and settings.start == "auto"


def count_searches(settings: Settings, rows: int) -> int:
    """On few rows, one search ends in a local optimum long before a high effort is spent."""
    return min(int(settings.effort / _EFFORT_EACH), _MAX_SEARCHES) if rows < MANY_ROWS else 1
