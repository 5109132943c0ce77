"""Which jobs one output's search runs, generation by generation.

The first generation tries each start. After it, the long equations go on by successive halving, shorter ones
are searched under each size limit in turn, and some work goes to fresh starts at a high price on size, which
is what finds a law.
"""

import math
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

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
from kanbench.fitting.starts import plain
from kanbench.fitting.starts.compositions import compositions
from kanbench.fitting.starts.layer import LAYER_ORIGIN, layer_work, tanh_layer
from kanbench.fitting.starts.monomials import monomial_ratios
from kanbench.fitting.starts.similarity import similarity
from kanbench.fitting.starts.transformed import any_transform, logarithm
from kanbench.network.graph import Network
from kanbench.network.surgery import single

SIZE_LIMITS = (10, 15, 22, 30, 45, 60, 80)
_LIMITS_IN_TURN = (80, 30, 15, 60, 45, 22, 15, 30, 60, 10)
_GENERATIONS = 5  # for a unit of work. They grow with its root, as does the work of each.
_MOST_GENERATIONS = 30
# Of a generation's work
_LONG_SHARE, _LAW_SHARE, _LAWLIKE_SHARE = 0.45, 0.1, 0.4
_FIRST_SHARES = {"spline": 0.35, "logarithm": 0.35, "constant": 0.2, "ratio": 0.2, "form": 0.1}
_PRUNED_CHANCE, _FRESH_CHANCE = 0.35, 0.2  # that a limited job starts from a longer equation, or afresh
_LAYER_SHARE = 0.8
_PRECISE = 0.08
_LIMITED_JOBS = 3
_LAWLIKE = 1e-3  # with less than this unexplained, the table may well follow a short law
_FEW_INPUTS = 3
_SHORT = 45  # nodes. A best equation this short has stalled, and fresh starts do more for it than kicks.
_LAW_ROWS, _LAW_SIZE = 250, 60
_LAW_PRICES = (0.01, 0.08)  # the share of the error that a node must remove
_ROWS_PER_NODE = 30  # under a size limit, more rows than this hardly change which equation is best
_SLOPE_SHARES = (0.1, 0.7)  # of the front's slope, as a limited job's price on size
_PATIENCE = 3  # generations without a gain


class Schedule:
    def __init__(
        self, pilot: Pilot, work: float, seed: tuple[int, ...], only_spline: bool, deadline: float
    ) -> None:
        self.pilot = pilot
        self.weighting = pilot.weighting
        self.seed = seed
        self.deadline = deadline
        settings = pilot.searched.settings
        self.rng = np.random.default_rng(seed)
        self.max_size = max((settings.max_size or math.inf) - self.problem.loss.link_size, 1)
        self.is_free = not only_spline and settings.start == "auto"
        self.generations = int(
            np.clip(_GENERATIONS * math.sqrt(work / self._work_unit()), 2, _MOST_GENERATIONS)
        )
        self.work_each = work / self.generations
        self.generation = 0
        self.vain = 0
        self.archive = Archive(
            [rescored(self.problem, single(self.problem.n_inputs, self.problem.null_eta), "constant")]
        )
        self.leaders: list[Candidate] = []  # of the long searches that are still in the race
        self.tried = Counter[str]()
        self.accepted = Counter[str]()
        self.work = 0.0
        self.stop = "" if self.problem.varying and not self.is_exact else "nothing to search for"
        self._limits_tried = 0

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

    def _work_unit(self) -> float:
        return 0.7 + self.problem.n_rows / 1500

    def _job(
        self, start: plain.Start, origin: str, share: float, max_size: float = math.inf, **more: Any
    ) -> Job:
        return Job(
            self.problem, start, origin, share * self.work_each, max_size=min(max_size, self.max_size), **more
        )

    def _from(self, parent: Candidate, share: float, **more: Any) -> Job:
        is_tight = not self.problem.admits(parent.network)
        return self._job(
            partial(plain.given, parent.network), parent.origin, share, **{"is_tight": is_tight, **more}
        )

    def _law_job(self, start: plain.Start, origin: str, share: float) -> Job:
        price = math.exp(self.rng.uniform(*np.log(_LAW_PRICES))) * min(self.problem.settings.parsimony, 1)
        return self._job(start, origin, share, _LAW_SIZE, node_price=price, rows=_LAW_ROWS, is_tight=True)

    def _form_job(self, share: float) -> Job:
        if len(self.problem.varying) == 1:
            return self._law_job(plain.exponential_sums, "sum of exponentials", share)
        return self._law_job(similarity, "similarity form", share)

    @property
    def _may_be_law(self) -> bool:
        """A faint signal cannot be seen on a law job's few rows."""
        return (
            self.is_free
            and self.problem.loss == Loss()
            and self.problem.unexplained(self.best.deviance) < 0.3
        )

    @property
    def _may_suit_layer(self) -> bool:
        """It pays on a precise table that has no short equation."""
        return (
            self._may_be_law
            and self.best.size > _LAW_SIZE
            and _LAWLIKE / 10 < self.problem.unexplained(self.best.deviance) < _PRECISE
            and layer_work(self.problem) < _LAYER_SHARE * self.work_each
        )

    def _first_jobs(self) -> Iterator[Job]:
        if self.problem.settings.start == "glm":
            yield self._job(partial(plain.linear, most=self.problem.n_inputs), "linear model", 1.0)
            return
        yield self._job(
            partial(plain.from_splines, self.pilot.spline),
            "spline network",
            _FIRST_SHARES["spline"] if self.is_free else 1.0,
        )
        if self.is_free:
            yield self._job(logarithm, "logarithm or linear model", _FIRST_SHARES["logarithm"])
            yield self._job(plain.constant, "constant", _FIRST_SHARES["constant"])
            if self.problem.loss == Loss():
                yield self._law_job(monomial_ratios, "ratio of polynomials", _FIRST_SHARES["ratio"])
                yield self._form_job(_FIRST_SHARES["form"])
                if len(self.problem.varying) <= _FEW_INPUTS:
                    yield self._law_job(compositions, "function of a quadratic", _FIRST_SHARES["form"])

    def _limited_job(self, limit: int, share: float) -> Job:
        """From the best equation within the limit, from a longer one, or afresh."""
        inside = self.archive.best(limit)
        outside = self.archive.best(2 * limit + 10)
        assert inside is not None and outside is not None
        slope = (inside.score - outside.score) / max(outside.size - inside.size, 1) / self.problem.n_rows
        rows = _ROWS_PER_NODE * limit / max(1 - self.problem.unexplained(inside.deviance), 0.01) ** 2
        more = {"max_size": limit, "node_price": slope * self.rng.uniform(*_SLOPE_SHARES)}
        more |= {"rows": int(rows)} if 1.5 * rows < self.problem.n_rows else {}
        draw = self.rng.random()
        if draw < _PRUNED_CHANCE or inside.size < limit / 2:
            return self._from(outside, share, **more)
        if draw > 1 - _FRESH_CHANCE and self.is_free and limit <= 30:
            return self._job(any_transform, "function of the target", share, **more)
        return self._from(inside, share, kick=0.4 * (draw > 0.5), **more)

    def _fresh_law_job(self, share: float) -> Job:
        draw = self.rng.random()
        if draw < 0.35:
            return self._law_job(monomial_ratios, "ratio of polynomials", share)
        if draw < 0.45:
            return self._form_job(share)
        if draw < 0.6 and len(self.problem.varying) <= _FEW_INPUTS:
            return self._law_job(compositions, "function of a quadratic", share)
        if draw < 0.85:
            return self._law_job(any_transform, "function of the target", share)
        parent = self.archive.best(self.rng.uniform(15, _LAW_SIZE)) or self.best
        return replace(self._law_job(partial(plain.given, parent.network), parent.origin, share), kick=0.5)

    def _later_jobs(self, others: Sequence[Network]) -> Iterator[Job]:
        best, left = self.best, 1.0
        if self._may_be_law and not self.is_exact:
            is_lawlike = self.problem.unexplained(best.deviance) < _LAWLIKE
            count, share = (3, _LAWLIKE_SHARE) if is_lawlike else (1, _LAW_SHARE)
            yield from (self._fresh_law_job(share / count) for _ in range(count))
            left -= share
        long_share = left * _LONG_SHARE / (1 - _LAW_SHARE) if best.size <= self.max_size else 0
        if self.is_exact:
            left, long_share = 0.6, 0.3
        if best.size <= _SHORT and self.is_free and not self.is_exact:
            yield self._from(best, long_share / 3, kick=0.6)
            yield self._job(plain.constant, "constant", long_share / 3)
            yield self._from(self.leaders[self.rng.integers(len(self.leaders))], long_share / 3, kick=0.9)
        else:
            yield from (self._from(leader, long_share / len(self.leaders)) for leader in self.leaders)
        if self.generation == 1 and self._may_suit_layer:
            yield self._job(tanh_layer, LAYER_ORIGIN, _LAYER_SHARE)
        if others and self.is_free and not self.is_exact:
            yield self._job(partial(plain.from_other_outputs, others), "another output", long_share / 2)
        limits = [limit for limit in _LIMITS_IN_TURN if limit < min(best.size, self.max_size)] or [
            best.size + 5
        ]
        for _ in range(_LIMITED_JOBS):
            self._limits_tried += 1
            yield self._limited_job(
                limits[(self._limits_tried - 1) % len(limits)], (left - long_share) / _LIMITED_JOBS
            )

    def next_jobs(self, others: Sequence[Network] = ()) -> list[Job]:
        """`others` are equations of other outputs, on the same inputs."""
        jobs = self._later_jobs(others) if self.generation else self._first_jobs()
        return [
            replace(job, seed=(*self.seed, self.generation, k), deadline=self.deadline)
            for k, job in enumerate(jobs)
            if job.work
        ]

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
            self.archive, self.vain = Archive(members + self.leaders), 0

    def merge(self, jobs: list[Job], outcomes: list[Outcome]) -> None:
        before = [candidate.score for candidate in self._milestones()]
        was_exact = self.is_exact
        winners, long_winners = [], []
        for job, outcome in zip(jobs, outcomes, strict=True):
            self.tried += outcome.tried
            self.accepted += outcome.accepted
            self.work += outcome.work
            for candidate in outcome.candidates:
                self.archive.add(candidate)
            if winner := Archive(outcome.candidates).best(self.max_size):
                winners.append(winner)
                long_winners += [winner] * (job.max_size == self.max_size and not job.node_price)
        self.generation += 1
        # Successive halving: the race ends with one leader, two fifths of the way through.
        width = max(round(self.generations ** (0.5 - 1.25 * (self.generation - 1) / self.generations)), 1)
        distinct = {candidate.score: candidate for candidate in [*long_winners, self.best]}
        self.leaders = [
            distinct[score] for score in sorted(distinct)[: width if self.best.size > _SHORT else None]
        ]
        margin = 0.002 * self.problem.n_rows + 1
        has_gained = any(
            new.score < old - margin for new, old in zip(self._milestones(), before, strict=True)
        )
        self.vain = 0 if has_gained else self.vain + 1
        if self.problem.loss == Loss() and not self.is_exact:
            self._reweigh([self.best, *winners] if self.generation <= 2 else [self.best])
        if was_exact or (self.is_exact and self.best.size <= SIZE_LIMITS[1]):
            self.stop = "exact fit"
        elif self.vain >= _PATIENCE * math.sqrt(self.generations / _GENERATIONS):
            self.stop = "no further gain"
        elif self.generation >= self.generations + self.is_exact:
            self.stop = "work spent"

    def _milestones(self) -> list[Candidate]:
        return [
            self.archive.best(min(limit, self.max_size)) or self.best for limit in (*SIZE_LIMITS, math.inf)
        ]
