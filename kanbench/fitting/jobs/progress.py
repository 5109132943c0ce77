"""What one output's search has found so far, and when it ends."""

import math
from collections import Counter

import numpy as np

from kanbench.fitting.jobs.job import Job, Outcome, rescored
from kanbench.fitting.pilot import Pilot
from kanbench.fitting.problem.losses import Loss
from kanbench.fitting.problem.noise import likeliest_floor
from kanbench.fitting.problem.problem import Problem
from kanbench.fitting.problem.weighting import weighted
from kanbench.fitting.search.archive import Archive
from kanbench.fitting.search.objective import Candidate
from kanbench.fitting.solver.jumps import place_jumps
from kanbench.network.surgery import single

SIZE_LIMITS = (10, 15, 22, 30, 45, 60, 80)
SHORT = 45  # nodes. A best equation this short has stalled, and fresh starts do more for it than kicks.
_GENERATIONS = 5  # for a unit of work. They grow with its root, as does the work of each.
_UNIT_OF_WORK = 0.7, 1 / 1500  # in any case, and for each row
_FEWEST_GENERATIONS, _MOST_GENERATIONS = 2, 30
_RACE = 0.4  # the share of the generations after which one leader is left
_RIVAL_GENERATIONS = 2  # in which every job's winner may be the one that shows the rows' noise
_LEAST_GAIN = 0.002  # as a share of the error
_PATIENCE = 3  # generations without that gain, at any size
_SHORTEST_LAW = 15  # nodes. A longer exact fit gets one more generation, to shorten it.


class Progress:
    def __init__(self, pilot: Pilot, work: float) -> None:
        self.pilot = pilot
        self.weighting = pilot.weighting
        problem = self.problem
        self.max_size = max((problem.settings.max_size or math.inf) - problem.loss.link_size, 1)
        units = work / (_UNIT_OF_WORK[0] + _UNIT_OF_WORK[1] * problem.n_rows)
        self.generations = int(
            np.clip(_GENERATIONS * math.sqrt(units), _FEWEST_GENERATIONS, _MOST_GENERATIONS)
        )
        self.generation = 0
        self.archive = Archive([rescored(problem, single(problem.n_inputs, problem.null_eta), "constant")])
        self.leaders: list[Candidate] = []  # of the long searches that are still in the race
        self.tried = Counter[str]()
        self.accepted = Counter[str]()
        self.work = 0.0
        self.stop = "" if problem.varying and not self.is_exact else "nothing to search for"
        self._without_gain = 0

    @property
    def problem(self) -> Problem:
        return self.weighting.problem

    @property
    def best(self) -> Candidate:
        best = self.archive.best(self.max_size)
        assert best is not None, "the constant is always there"
        return best

    @property
    def is_exact(self) -> bool:
        return self.problem.is_exact(self.best.deviance)

    def _scores(self) -> list[float]:
        limits = (min(limit, self.max_size) for limit in (*SIZE_LIMITS, math.inf))
        return [(self.archive.best(limit) or self.best).score for limit in limits]

    def _reweigh(self, rivals: list[Candidate]) -> None:
        """The rows' noise is judged by whichever of these equations is likeliest under its own noise."""
        given = self.pilot.searched
        predictions = [place_jumps(given, rival.network).predict(given.X)[:, 0] for rival in rivals]
        misfits = [
            likeliest_floor(given.y, p, given.root_weights)[1] + r.length
            for p, r in zip(predictions, rivals, strict=True)
        ]
        weighting = weighted(given, predictions[int(np.argmin(np.nan_to_num(misfits, nan=np.inf)))])
        if not weighting.is_like(self.weighting):
            self.weighting = weighting
            self.leaders = [rescored(self.problem, leader.network, leader.origin) for leader in self.leaders]
            members = [
                rescored(self.problem, old.network, old.origin) for old in [*self.archive.members(), *rivals]
            ]
            self.archive, self._without_gain = Archive(members + self.leaders), 0

    def _halve(self, winners: list[Candidate]) -> None:
        """Successive halving: the root of the generations go on at first, and ever fewer after."""
        elapsed = (self.generation - 1) / self.generations
        width = max(round(self.generations ** (0.5 * (1 - elapsed / _RACE))), 1)
        distinct = {candidate.score: candidate for candidate in [*winners, self.best]}
        ranked = [distinct[score] for score in sorted(distinct)]
        self.leaders = ranked[:width] if self.best.size > SHORT else ranked

    def merge(self, jobs: list[Job], outcomes: list[Outcome]) -> None:
        before, was_exact = self._scores(), self.is_exact
        winners, long_winners = [], []
        for job, outcome in zip(jobs, outcomes, strict=True):
            self.tried += outcome.tried
            self.accepted += outcome.accepted
            self.work += outcome.work
            for candidate in outcome.candidates:
                self.archive.add(candidate)
            if winner := Archive(outcome.candidates).best(self.max_size):
                winners.append(winner)
                if job.max_size == self.max_size and not job.node_price:
                    long_winners.append(winner)
        self.generation += 1
        self._halve(long_winners)
        margin = _LEAST_GAIN * self.problem.n_rows + 1
        has_gained = any(new < old - margin for new, old in zip(self._scores(), before, strict=True))
        self._without_gain = 0 if has_gained else self._without_gain + 1
        if self.problem.loss == Loss() and not self.is_exact:
            self._reweigh([self.best, *winners] if self.generation <= _RIVAL_GENERATIONS else [self.best])
        if was_exact or (self.is_exact and self.best.size <= _SHORTEST_LAW):
            self.stop = "exact fit"
        elif self._without_gain >= _PATIENCE * math.sqrt(self.generations / _GENERATIONS):
            self.stop = "no further gain"
        elif self.generation >= self.generations + (1 if self.is_exact else 0):
            self.stop = "work spent"
