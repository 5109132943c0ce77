"""Checking candidates against a tolerance while the search goes on."""

from kanbench.fitting.jobs.schedule import Schedule
from kanbench.fitting.problem.problem import Problem
from kanbench.fitting.search.objective import Candidate
from kanbench.fitting.selection.finishing import Finish
from kanbench.fitting.selection.output import select
from kanbench.fitting.selection.stated import Stated, finish_and_state
from kanbench.network.graph import Network
from kanbench.network.size import output_sizes

_STEPS = 25  # of the solver


class ToleranceCheck:
    """It keeps the finished equations that passed, so that those very ones go on the ladder."""

    def __init__(self, table: Problem, is_given: bool) -> None:
        self._table, self._is_given = table, is_given
        self.passed: list[tuple[Candidate, Network, Stated]] = []

    def __call__(self, schedule: Schedule, candidate: Candidate) -> int | None:
        settings = self._table.settings
        selection = select(self._table, schedule, self._is_given, also=candidate.network)
        task = Finish(selection.problem, candidate.network, _STEPS, candidate.size, schedule.plan.deadline)
        network, stated = finish_and_state((task, selection.judged))
        size = output_sizes(network)[0]
        if not stated.error <= (settings.tolerance or 0) or size > (settings.max_size or size):
            return None
        self.passed.append((candidate, network, stated))
        return size
