"""The search's allowance of work."""

import math
import time
from dataclasses import dataclass

from kanbench.fitting.settings import Settings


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


def work_per_output(settings: Settings, rows: int, inputs: int, outputs: int) -> float:
    """More rows and inputs make each step dearer. Many outputs share a total that grows with their root."""
    work = settings.effort * max(rows / 1000, 0.8) * max(inputs / 12, 1) ** 0.7 / math.sqrt(outputs)
    return min(work, 0.6 * (settings.max_time or math.inf) / outputs)  # so that every stage gets its turn
