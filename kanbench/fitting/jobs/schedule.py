"""Which jobs one output's search runs, generation by generation.

The first generation tries each start. After it, the long equations go on by successive halving, shorter ones
are searched under each size limit in turn, and some work goes to fresh starts at a high price on size, which
is what finds a law. A job's share is of its generation's work.
"""

import math
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from kanbench.fitting.jobs.job import Job, rescored
from kanbench.fitting.jobs.progress import SHORT, SIZE_LIMITS, Progress
from kanbench.fitting.pilot import Pilot
from kanbench.fitting.problem.losses import Loss
from kanbench.fitting.search.objective import Candidate, Objective
from kanbench.fitting.starts import plain
from kanbench.fitting.starts.compositions import compositions
from kanbench.fitting.starts.layer import LAYER_ORIGIN, layer_work, tanh_layer
from kanbench.fitting.starts.monomials import monomial_ratios
from kanbench.fitting.starts.similarity import similarity
from kanbench.fitting.starts.transformed import any_transform, logarithm
from kanbench.network.graph import Network

_FIRST_SHARES = {"spline": 0.35, "logarithm": 0.35, "constant": 0.2, "ratio": 0.2, "form": 0.1, "seed": 0.2}
_SEEDS = 3  # the best equations of earlier fits, which get a job each
_LONG_SHARE = 0.5  # of what the search for a law leaves; the limited jobs get the rest
_LATE, _READABLE_SHARE = 0.5, 0.5  # from that part of the generations on, of the long share
_EXACT_SHARE = 0.6  # that is spent on shortening an exact fit
_OTHER_OUTPUTS_SHARE = 0.5  # of the long searches', on top of it
_LEAST_WORK = 0.02  # for each job on average. Starting one costs, so below this a generation runs fewer.

# Under a size limit
_LIMITS_IN_TURN = (80, 30, 15, 60, 45, 22, 15, 30, 60, 10)
_LIMITED_JOBS = 3
_PRUNED_CHANCE, _KICK_CHANCE, _FRESH_CHANCE = 0.35, 0.5, 0.2  # of starting longer, with a kick, or afresh
_MOST_FRESH = 30  # nodes; a fresh start cannot catch up with a longer equation
_LONGER = 2, 10  # an equation to be pruned has up to this many times the limit, and this many nodes
_ROWS_PER_NODE = 30  # more rows than this hardly change which equation is best
_LEAST_EXPLAINED = 0.01  # the rows needed grow as the explained share falls, down to this
_SPARE_NODES = 5  # above the best equation, where that is shorter than every limit
_WORTH_SAMPLING = 1.5  # times the rows needed
_SLOPE_SHARES = (0.1, 0.7)  # of the front's slope, as the price on size
_KICKS = {"limited": 0.4, "law": 0.5, "best": 0.6, "leader": 0.9}  # the most of an equation that is dropped

# In search of a law
_FAINT, _LAWLIKE = 0.3, 1e-3  # with more unexplained there is none to see; with less there may well be one
_LAW_JOBS, _LAWLIKE_JOBS = (1, 0.1), (3, 0.4)  # their number, and their share together
_LAW_ROWS, _LAW_SIZES = 250, (15, 60)
_LAW_PRICES = (0.01, 0.08)  # the share of the error that a node must remove
# A draw below each of these takes that start, and any other a kick of a short equation
_LAW_DRAWS = {"ratio": 0.35, "form": 0.45, "quadratic": 0.6, "transform": 0.85}
_FEW_INPUTS = 3

_LAYER_ERRORS = 1e-4, 0.08  # a layer pays where a long equation leaves a share between these
_LAYER_SHARE, _LAYER_COST = 0.3, 0.8  # its job's share, and the most that training it may take


class Plan(NamedTuple):
    pilot: Pilot
    work: float
    seed: tuple[int, ...]
    only_spline: bool
    deadline: float
    earlier: Sequence[Network] = ()  # equations of other fits, on the pilot's columns and before the link


class Schedule(Progress):
    def __init__(self, plan: Plan) -> None:
        super().__init__(plan.pilot, plan.work)
        self.plan = plan
        self.rng = np.random.default_rng(plan.seed)
        self.is_free = not plan.only_spline and self.problem.settings.start == "auto"
        self._limits_tried = 0

    @property
    def _work_each(self) -> float:
        return self.plan.work / self.generations

    @property
    def _unexplained(self) -> float:
        return self.problem.unexplained(self.best.deviance)

    @property
    def _may_be_law(self) -> bool:
        return self.is_free and self.problem.loss == Loss() and self._unexplained < _FAINT

    @property
    def _may_suit_layer(self) -> bool:
        return (
            self._may_be_law
            and self.best.size > _LAW_SIZES[1]
            and _LAYER_ERRORS[0] < self._unexplained < _LAYER_ERRORS[1]
            and layer_work(self.problem) < _LAYER_COST * self._work_each
        )

    def _job(
        self, start: plain.Start, origin: str, share: float, max_size: float = math.inf, **more: Any
    ) -> Job:
        return Job(
            self.problem,
            start,
            origin,
            share * self._work_each,
            max_size=min(max_size, self.max_size),
            **more,
        )

    def _from(self, parent: Candidate, share: float, **more: Any) -> Job:
        is_tight = not self.problem.admits(parent.network)
        return self._job(
            partial(plain.given, parent.network), parent.origin, share, is_tight=is_tight, **more
        )

    def _law_job(self, start: plain.Start, origin: str, share: float) -> Job:
        price = math.exp(self.rng.uniform(*np.log(_LAW_PRICES))) * min(self.problem.settings.parsimony, 1)
        return self._job(start, origin, share, _LAW_SIZES[1], node_price=price, rows=_LAW_ROWS, is_tight=True)

    def _form_job(self, share: float) -> Job:
        if len(self.problem.varying) == 1:
            return self._law_job(plain.exponential_sums, "sum of exponentials", share)
        return self._law_job(similarity, "similarity form", share)

    def _seeded_jobs(self) -> Iterator[Job]:
        """All the earlier equations join the archive, refitted."""
        objective = Objective.of(self.problem.variant(self.problem.n_rows, is_tight=True))
        admitted = filter(None, map(objective.admit, dict.fromkeys(self.plan.earlier)))
        seeds = [rescored(self.problem, network, "earlier fit") for network in admitted]
        for seed in seeds:
            self.archive.add(seed)
        for seed in sorted(seeds, key=lambda seed: seed.score)[:_SEEDS]:
            yield self._from(seed, _FIRST_SHARES["seed"])

    def _first_jobs(self) -> Iterator[Job]:
        if self.problem.settings.start == "glm":
            yield self._job(partial(plain.linear, most=self.problem.n_inputs), "linear model", 1.0)
        else:
            share = _FIRST_SHARES["spline"] if self.is_free else 1.0
            yield self._job(partial(plain.from_splines, self.pilot.spline), "spline network", share)
        if self.is_free:
            yield self._job(logarithm, "logarithm or linear model", _FIRST_SHARES["logarithm"])
            yield self._job(plain.constant, "constant", _FIRST_SHARES["constant"])
        if self.is_free and self.problem.loss == Loss():
            yield self._law_job(monomial_ratios, "ratio of polynomials", _FIRST_SHARES["ratio"])
            yield self._form_job(_FIRST_SHARES["form"])
            if len(self.problem.varying) <= _FEW_INPUTS:
                yield self._law_job(compositions, "function of a quadratic", _FIRST_SHARES["form"])
        if self.plan.earlier:
            yield from self._seeded_jobs()

    def _limited_job(self, limit: int, share: float) -> Job:
        """From the best equation within the limit, from a longer one, or afresh."""
        inside = self.archive.best(limit)
        outside = self.archive.best(_LONGER[0] * limit + _LONGER[1])
        assert inside is not None and outside is not None
        slope = (inside.score - outside.score) / max(outside.size - inside.size, 1) / self.problem.n_rows
        explained = max(1 - self.problem.unexplained(inside.deviance), _LEAST_EXPLAINED)
        rows = _ROWS_PER_NODE * limit / explained**2
        more = {"max_size": limit, "node_price": slope * self.rng.uniform(*_SLOPE_SHARES)}
        if _WORTH_SAMPLING * rows < self.problem.n_rows:
            more["rows"] = int(rows)
        draw = self.rng.random()
        if draw < _PRUNED_CHANCE or inside.size < limit / 2:
            return self._from(outside, share, **more)
        if draw > 1 - _FRESH_CHANCE and self.is_free and limit <= _MOST_FRESH:
            return self._job(any_transform, "function of the target", share, **more)
        return self._from(inside, share, kick=_KICKS["limited"] if draw > 1 - _KICK_CHANCE else 0.0, **more)

    def _limited_jobs(self, share: float) -> Iterator[Job]:
        longest = min(self.best.size, self.max_size)
        limits = [limit for limit in _LIMITS_IN_TURN if limit < longest] or [self.best.size + _SPARE_NODES]
        for _ in range(_LIMITED_JOBS):
            yield self._limited_job(limits[self._limits_tried % len(limits)], share / _LIMITED_JOBS)
            self._limits_tried += 1

    def _fresh_law_job(self, share: float) -> Job:
        draw = self.rng.random()
        if draw < _LAW_DRAWS["ratio"]:
            return self._law_job(monomial_ratios, "ratio of polynomials", share)
        if draw < _LAW_DRAWS["form"]:
            return self._form_job(share)
        if draw < _LAW_DRAWS["quadratic"] and len(self.problem.varying) <= _FEW_INPUTS:
            return self._law_job(compositions, "function of a quadratic", share)
        if draw < _LAW_DRAWS["transform"]:
            return self._law_job(any_transform, "function of the target", share)
        parent = self.archive.best(self.rng.uniform(*_LAW_SIZES)) or self.best
        job = self._law_job(partial(plain.given, parent.network), parent.origin, share)
        return replace(job, kick=_KICKS["law"])

    def _long_jobs(self, share: float, others: Sequence[Network]) -> Iterator[Job]:
        may_restart = self.is_free and not self.is_exact
        if self.best.size <= SHORT and may_restart:
            yield self._from(self.best, share / 3, kick=_KICKS["best"])
            yield self._job(plain.constant, "constant", share / 3)
            leader = self.leaders[self.rng.integers(len(self.leaders))]
            yield self._from(leader, share / 3, kick=_KICKS["leader"])
        else:
            is_late = self.generation >= _LATE * self.generations
            readable = _READABLE_SHARE * share if is_late and self.best.size > SIZE_LIMITS[-1] else 0.0
            share -= readable
            yield from (self._from(leader, share / len(self.leaders)) for leader in self.leaders)
            if readable:
                yield self._limited_job(SIZE_LIMITS[-1], readable)
        if self.generation == 1 and self._may_suit_layer:
            yield self._job(tanh_layer, LAYER_ORIGIN, _LAYER_SHARE)
        if others and may_restart:
            start = partial(plain.from_other_outputs, others)
            yield self._job(start, "another output", _OTHER_OUTPUTS_SHARE * share)

    def _later_jobs(self, others: Sequence[Network]) -> Iterator[Job]:
        count, law_share = 0, 0.0
        if self._may_be_law and not self.is_exact:
            count, law_share = _LAWLIKE_JOBS if self._unexplained < _LAWLIKE else _LAW_JOBS
        left = _EXACT_SHARE if self.is_exact else 1 - law_share
        yield from self._long_jobs(_LONG_SHARE * left, others)
        yield from (self._fresh_law_job(law_share / count) for _ in range(count))
        yield from self._limited_jobs((1 - _LONG_SHARE) * left)

    def _affordable(self, jobs: list[Job]) -> list[Job]:
        """Some, with the work of all: the first, the first under a size limit, and others by chance."""
        work = sum(job.work for job in jobs)
        count = max(int(work / _LEAST_WORK), 2)
        if count >= len(jobs):
            return jobs
        sure = [0, len(jobs) - _LIMITED_JOBS] if self.generation else [0]
        order = dict.fromkeys([*sure, *self.rng.permutation(len(jobs)).tolist()])
        kept = [jobs[k] for k in list(order)[:count]]
        growth = work / sum(job.work for job in kept)
        return [replace(job, work=growth * job.work) for job in kept]

    def next_jobs(self, others: Sequence[Network] = ()) -> list[Job]:
        """`others` are equations of other outputs, on the same inputs."""
        jobs = self._later_jobs(others) if self.generation else self._first_jobs()
        return [
            replace(job, seed=(*self.plan.seed, self.generation, k), deadline=self.plan.deadline)
            for k, job in enumerate(self._affordable(list(jobs)))
        ]
