"""One job: from a start, at a price on size, on some rows, with a seed and an amount of work, to
candidates."""

import math
from collections import Counter
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from kanbench.fitting.problem.problem import Problem
from kanbench.fitting.problem.work import metered
from kanbench.fitting.search.local import LocalSearch
from kanbench.fitting.search.objective import Candidate, Objective
from kanbench.fitting.solver.fit import minimise
from kanbench.fitting.solver.jumps import place_jumps
from kanbench.fitting.starts.plain import Context, Start
from kanbench.network.graph import Network

_START_SHARE = 0.6  # of the work, for a start that searches
_PRUNING_STEP = 1 / 6  # of the size, when a start is too long
_RESCORING_STEPS = 5
_MOST_RESCORED = 8
# That a job under a worst error searches by least squares, whose forecasts reach farther. Its equations are
# then refitted and scored like all others.
_SQUARES_CHANCE = 0.6


@dataclass(frozen=True)
class Job:
    problem: Problem
    start: Start
    origin: str
    work: float
    seed: tuple[int, ...] = ()
    max_size: float = math.inf
    node_price: float = 0.0  # as a share of the error, for each node
    rows: int = 10**9
    is_tight: bool = False
    kick: float = 0.0  # the most of the start that is dropped before the search begins
    deadline: float = math.inf


class Outcome(NamedTuple):
    candidates: list[Candidate]  # scored on all of the problem's rows
    tried: Counter[str]
    accepted: Counter[str]
    work: float


def rescored(problem: Problem, network: Network, origin: str, steps: int = _RESCORING_STEPS) -> Candidate:
    """Refitted and scored on this problem, and on the wide box if it is proved there."""
    problem = problem.on_box_of(network)
    fit = minimise(problem, place_jumps(problem, network), steps)
    return Objective.of(problem).assess(fit.network, origin)[0]


def run_job(job: Job) -> Outcome:
    with metered(job.deadline) as meter, np.errstate(all="ignore"):
        problem = job.problem.variant(job.rows, job.is_tight)
        rng = np.random.default_rng(job.seed)
        if problem.norm and problem.norm.power and rng.random() < _SQUARES_CHANCE:
            problem = replace(problem, norm=None)
        objective = Objective.of(problem)
        node_price = job.node_price * problem.n_rows
        context = Context(objective, rng, _START_SHARE * job.work, job.max_size, node_price)
        drafts: list[Network] = []
        # On extreme scales a start may have no more to give.
        with suppress(ArithmeticError, np.linalg.LinAlgError):
            drafts.extend(job.start(context))
        search = LocalSearch.from_drafts(objective, drafts, rng, job.max_size, node_price)
        search.shrink(job.max_size, _PRUNING_STEP)
        if job.kick:
            search.kick(job.kick)
        search.run(job.work)
        found = [candidate._replace(origin=job.origin) for candidate in search.archive.members()]
        if problem is not job.problem:
            best = sorted(search.archive.front(), key=search.value)[:_MOST_RESCORED]
            found = [rescored(job.problem, candidate.network, job.origin) for candidate in best]
    return Outcome(found, search.tried, search.accepted, meter.spent)
