"""The schedule under a tolerance: first an equation that meets it, and then ever shorter ones."""

import math
import time
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace

import numpy as np

from kanbench.fitting.jobs.job import Job, Outcome
from kanbench.fitting.jobs.schedule import Plan, Schedule
from kanbench.fitting.problem.measures import given_weights
from kanbench.fitting.search.archive import Archive
from kanbench.fitting.search.objective import Candidate
from kanbench.loss_names import WORST
from kanbench.network.agreement import measured_error, row_errors
from kanbench.network.graph import Network

# Finishes a candidate, and gives its printed size if it then meets the tolerance
Check = Callable[[Schedule, Candidate], int | None]

_MORE_GENERATIONS = 1.7  # each with less work, since the size limit changes between them
# The jobs of a generation, as their number and each one's share of its work: from the best equations near
# the limit, from fresh starts, and from the best that those starts gave in the generation before
_LIMITED, _FRESH, _RIVALS = (2, 0.12), (5, 0.08), (2, 0.18)
_SLACK = 4  # nodes over the limit, that a fresh start may have
_NODE_WORTH = 0.1  # the share of the squared error that a node is worth among rivals, and the most in a job
_CHECKS = 4  # in a generation
_WORST_RATIO = 1.6  # an exact worst error is seldom below this times the search's fourth-power mean
_PATIENCE = 0.6  # the share of the generations that may pass without a shorter equation
_SHORTEST = 3  # nodes, of an equation that reads an input and has a constant


class ShortestSchedule(Schedule):
    def __init__(self, plan: Plan, check: Check) -> None:
        super().__init__(plan)
        self.generations = round(_MORE_GENERATIONS * self.generations)
        self._check = check
        self._checked: set[float] = set()  # by their scores
        self._shortest, self._found_in = math.inf, 0
        self._rivals: list[Candidate] = []

    def _later_jobs(self, others: Sequence[Network]) -> Iterator[Job]:
        if self._shortest == math.inf:
            yield from super()._later_jobs(others)
            return
        limit = int(self._shortest) - 1
        for _ in range(_LIMITED[0]):
            job = self._limited_job(limit, _LIMITED[1])
            yield replace(job, node_price=min(job.node_price, _NODE_WORTH))
        yield from (self._from(rival, _RIVALS[1], max_size=limit) for rival in self._rivals)
        for _ in range(_FRESH[0] if self.is_free else 0):
            job = self._fresh_law_job(_FRESH[1])
            yield replace(job, max_size=min(job.max_size, limit + _SLACK))

    def _may_meet(self, candidate: Candidate) -> bool:
        """A quick test, on the rows that are searched."""
        problem, settings = self.problem, self.problem.settings
        fit = settings.loss, settings.quantile, problem.y, candidate.network.predict(problem.X)[:, 0]
        if settings.loss in WORST:
            error = _WORST_RATIO * float(np.mean(row_errors(*fit) ** 4)) ** 0.25
        else:
            error = measured_error(*fit, given_weights(problem))
        return error <= (settings.tolerance or 0)

    def _check_shortest(self, found: list[Candidate]) -> None:
        new = [
            c
            for c in found
            if c.size < min(self._shortest, self.max_size + 1) and c.score not in self._checked
        ]
        for candidate in list(filter(self._may_meet, Archive(new).closest()))[:_CHECKS]:
            if time.time() > self.plan.deadline:
                return
            self._checked.add(candidate.score)
            if size := self._check(self, candidate):
                self._shortest, self._found_in = min(size, candidate.size), self.generation
                return

    def merge(self, jobs: list[Job], outcomes: list[Outcome]) -> None:
        super().merge(jobs, outcomes)
        self._check_shortest(
            [*self.archive.closest(), *(c for outcome in outcomes for c in outcome.candidates)]
        )
        if self._shortest == math.inf:
            return
        fresh = (
            outcome for job, outcome in zip(jobs, outcomes, strict=True) if job.max_size >= self._shortest
        )
        winners = filter(
            None, (Archive(outcome.candidates).best(self._shortest + _SLACK) for outcome in fresh)
        )
        price = _NODE_WORTH * self.problem.n_rows
        self._rivals = sorted(winners, key=lambda c: c.score + price * c.size)[: _RIVALS[0]]
        if self._shortest <= _SHORTEST or self.generation - self._found_in >= _PATIENCE * self.generations:
            self.stop = "no shorter equation meets the tolerance"
        else:
            self.stop = "work spent" if self.generation >= self.generations else ""
