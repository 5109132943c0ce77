"""From a prepared table to a ladder of certified equations: the stages in their order."""

import logging
import math
import time
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cache
from itertools import zip_longest
from typing import NamedTuple

import numpy as np
from threadpoolctl import ThreadpoolController

from kanbench.errors import InputError
from kanbench.fitting.budget import check_time_suffices, work_per_output
from kanbench.fitting.jobs.job import run_job
from kanbench.fitting.jobs.schedule import Plan, Schedule
from kanbench.fitting.jobs.shortest import ShortestSchedule
from kanbench.fitting.jobs.workers import Workers
from kanbench.fitting.pilot import Pilot, run_pilot
from kanbench.fitting.problem.measures import for_target
from kanbench.fitting.problem.problem import Problem
from kanbench.fitting.problem.work import metered
from kanbench.fitting.selection.finishing import Finish
from kanbench.fitting.selection.output import Selection, select
from kanbench.fitting.selection.rungs import KEPT_SIZES, Step, assemble, ranked, readable, rising
from kanbench.fitting.selection.stated import finish_and_state
from kanbench.fitting.selection.tolerance import ToleranceCheck
from kanbench.fitting.settings import Settings
from kanbench.fitting.sharing.ladder import with_shared_nodes
from kanbench.fitting.solver.fit import pass_cost
from kanbench.fitting.solver.marquardt import descend
from kanbench.fitting.trace import Trace
from kanbench.network import surgery
from kanbench.network.graph import Floats, Mask, Network
from kanbench.network.jit import is_compiled
from kanbench.network.ladder import Ladder
from kanbench.network.size import count_constants, output_sizes

_THREAD_CELLS = 150_000  # from a table of this many cells on, the workers are threads
_MOST_WORKERS = 8  # for each output; a generation has no more jobs
_PARALLEL_WORK = 0.5  # less is done before a worker process could start
_SEARCH_TIME = 0.7  # of `max_time`; the rest is for finishing
_OTHER_OUTPUTS = 3  # the most closely related, whose equations are offered as starts
_CORRELATED_ROWS = 2000  # on which that is judged
_LONGEST_SEED = 1000  # constants, free or held. A layer that many outputs share is too long for one.
_REFIT_STEPS = 5, 25  # of the solver on all rows, at least and at most
_MAIN_REFIT, _OTHER_REFIT = 1e6, 1e3  # microseconds, for the readable and the best rung and for the others
_TOLERANCE_FRACTION = 0.2  # of the rows, which the search for a form that meets a tolerance does not see
_QUIET_SECONDS = 5  # between two lines of progress

_progress = logging.getLogger("kanbench.progress")


@dataclass(frozen=True)
class Result:
    spline: Network
    ladder: Ladder | None
    traces: tuple[Trace, ...] = ()
    problems: tuple[Problem, ...] = ()  # the rows and weights on which each output's constants were fitted


class _PilotTask(NamedTuple):
    table: Problem
    is_validation: Mask
    start: Network | None
    seed: tuple[int, ...]
    deadline: float


def _run_pilot(task: _PilotTask) -> Pilot:
    with metered(task.deadline), np.errstate(all="ignore"):
        return run_pilot(task.table, task.is_validation, task.start, np.random.default_rng(task.seed))


def _earlier(seeds: Sequence[Network], k: int, pilot: Pilot) -> list[Network]:
    """That output's equations among the seeds, as the search would hold them."""
    problem, columns = pilot.searched, pilot.columns
    own = (problem.loss.unlinked(surgery.select(seed, k)) for seed in seeds if not problem.settings.bounds)
    return [
        surgery.reading(network, np.searchsorted(columns, np.arange(network.n_inputs)), len(columns))
        for network in own
        if network and len(network.constants) <= _LONGEST_SEED and np.isin(network.used_inputs, columns).all()
    ]


def _related(schedules: list[Schedule], Y: Floats) -> list[list[Schedule]]:
    """For each output, those that correlate most with it and read the same inputs."""
    closeness = np.nan_to_num(np.abs(np.atleast_2d(np.corrcoef(Y[:_CORRELATED_ROWS].T))))
    related = []
    for own, row in zip(schedules, closeness, strict=True):
        nearest = (schedules[i] for i in np.argsort(-row, kind="stable")[: _OTHER_OUTPUTS + 1])
        related.append(
            [s for s in nearest if s is not own and np.array_equal(s.pilot.columns, own.pilot.columns)]
        )
    return related


def _search(schedules: list[Schedule], Y: Floats, workers: Workers, deadline: float) -> None:
    related = _related(schedules, Y)
    shown = time.time()
    while active := [(s, others) for s, others in zip(schedules, related, strict=True) if not s.stop]:
        if time.time() > deadline:
            for schedule, _ in active:
                schedule.stop = "time limit"
            return
        batches = [
            schedule.next_jobs([other.best.network for other in others]) for schedule, others in active
        ]
        jobs = sorted((job for batch in batches for job in batch), key=lambda job: -job.work)
        outcomes = dict(zip(map(id, jobs), workers.map(run_job, jobs), strict=True))
        for (schedule, _), batch in zip(active, batches, strict=True):
            schedule.merge(batch, [outcomes[id(job)] for job in batch])
        if time.time() > shown + _QUIET_SECONDS:
            shown, first = time.time(), active[0][0]
            left = np.mean([schedule.problem.unexplained(schedule.best.deviance) for schedule in schedules])
            size = np.mean([schedule.best.size for schedule in schedules])
            _progress.info(
                f"Generation {first.generation} of {first.generations}: "
                f"{left:.3g} unexplained at {size:.0f} nodes"
            )


def _refit_steps(problem: Problem, network: Network, is_main: bool) -> int:
    """As many as its allowance buys."""
    cost = pass_cost(problem.n_rows, network.program, count_constants(network))
    return int(np.clip((_MAIN_REFIT if is_main else _OTHER_REFIT) / cost, *_REFIT_STEPS))


def _finishing_tasks(selection: Selection, deadline: float) -> list[Finish]:
    problem = selection.problem
    limit, link = problem.settings.max_size or math.inf, problem.loss.link_size
    main = readable(selection.candidates, selection.errors, problem), selection.errors.argmin()
    return [
        Finish(
            problem,
            candidate.network,
            _refit_steps(problem, candidate.network, i in main),
            min(limit, *(size for size in (*KEPT_SIZES, math.inf) if size >= candidate.size + link)) - link,
            deadline,
        )
        for i, candidate in enumerate(selection.candidates)
    ]


def _finish(
    selections: list[Selection],
    pilots: list[Pilot],
    checks: list[ToleranceCheck],
    table: Problem,
    workers: Workers,
    deadline: float,
) -> Ladder:
    tasks = [(task, s.judged) for s in selections for task in _finishing_tasks(s, deadline)]
    results = iter(workers.map(finish_and_state, tasks[::-1])[::-1])
    outputs = []
    for selection, pilot, check in zip(selections, pilots, checks, strict=True):
        steps = []
        finished = [(candidate, *next(results)) for candidate in selection.candidates] + check.passed
        for (candidate, network, stated), error in zip_longest(finished, selection.errors.tolist()):
            network = surgery.reading(network, pilot.columns, table.n_inputs)
            size = output_sizes(network)[0]
            if size <= (table.settings.max_size or math.inf) and table.admits(network, table.tight_box):
                steps.append(ranked(Step(network, size, error, candidate.origin, stated), table.settings))
        outputs.append(rising(steps, past_best=not table.settings.ranks_by_stated_error))
    return assemble(outputs, [selection.outlier_error for selection in selections], table)


def _trace(schedule: Schedule, selection: Selection) -> Trace:
    return Trace(
        selection.candidates[int(selection.errors.argmin())].origin,
        schedule.stop,
        schedule.generation,
        schedule.work,
        dict(schedule.tried.most_common()),
        dict(schedule.accepted.most_common()),
        selection.problem.n_rows,
        int(selection.noise.is_outlier.sum()),
        selection.noise.floor < math.inf,
    )


def _on_all_inputs(selection: Selection, pilot: Pilot, table: Problem) -> Selection:
    if len(pilot.columns) == table.n_inputs:
        return selection

    X = table.filled_inputs()[selection.has_inputs]
    narrow, judged = selection.problem, selection.judged
    problem = replace(table, X=X[judged.is_fitted], y=narrow.y, weights=narrow.weights)
    given = replace(table, X=X, y=judged.given.y, weights=judged.given.weights)
    return selection._replace(problem=problem, judged=judged._replace(given=given))


def announce_compiling() -> None:
    if not is_compiled(descend):
        _progress.info("Compiling the engine. This takes about a minute, and only once.")


@cache
def thread_pools() -> ThreadpoolController:
    return ThreadpoolController()


def find_equations(
    X: Floats,
    Y: Floats,
    settings: Settings,
    weights: Floats | None = None,
    levels: Sequence[int] | None = None,
    monotone: Sequence[int] | None = None,
    validation: Mask | None = None,
    start: Network | None = None,
    began: float | None = None,
    reach: Floats | None = None,
    judges_noise: bool = True,
    ranges: Mapping[int, tuple[float, float]] | None = None,
    seeds: Sequence[Network] = (),
) -> Result:
    """Fit each column of Y. The caller has checked the settings and the targets, and has left out the rows
    of no weight.

    `X` has NaN for its gaps. `levels` gives each input's number of categories, 0 for a number; `monotone` its
    direction, 1, -1 or 0. `validation` marks the rows that choose between equations. `start` is a trained
    network to prune and symbolize in place of our own starts. `max_time` counts from the time.time() in
    `began`. `reach` is a box that holds the rows, on which the equations are proved in place of their ranges.
    The proofs also cover `ranges`, by the inputs' positions. `seeds` are further starts, with all outputs.
    """
    began = began or time.time()
    seconds = settings.max_time or math.inf
    rng = np.random.default_rng(settings.seed)
    order = rng.permutation(len(X))  # so that the first rows are a fair sample
    X = np.asarray(X, dtype=np.float64)[order]
    Y = settings.make_loss().softened(np.asarray(Y, dtype=np.float64)[order])
    table = Problem.of(
        X,
        Y[:, 0].copy(),
        settings,
        None if weights is None else weights[order],
        tuple(levels or ()),
        monotone,
    ).covering(ranges or {})
    if reach is not None:
        table = table.reaching(reach)
    table = replace(table, judges_noise=judges_noise)
    if start is not None and (settings.loss != "squared_error" or table.is_constrained):
        raise InputError("A starting network works only with squared error and without monotone constraints")
    held_out = settings.validation_fraction or (_TOLERANCE_FRACTION if settings.tolerance else 0.0)
    is_validation = np.arange(len(X))[::-1] < int(held_out * len(X))
    is_validation = is_validation if validation is None else validation[order]
    if is_validation.all():
        raise InputError("Every row is marked for validation, which leaves none to fit")
    announce_compiling()
    check_time_suffices(settings, len(X), X.shape[1], Y.shape[1])
    work = work_per_output(settings, table, Y.shape[1])
    deadline = began + _SEARCH_TIME * seconds
    count = min(settings.n_jobs, _MOST_WORKERS * Y.shape[1]) if work * Y.shape[1] > _PARALLEL_WORK else 1
    workers = Workers(count, X.size >= _THREAD_CELLS, warm_up)
    # One BLAS thread keeps every sum in one order.
    with thread_pools().limit(limits=1), np.errstate(all="ignore"):
        tables = [for_target(table, y) for y in Y.T]
        starts = [start and surgery.select(start, k) for k in range(len(tables))]
        tasks = [
            _PilotTask(own, is_validation, starts[k], (settings.seed, k), deadline)
            for k, own in enumerate(tables)
        ]
        pilots = workers.map(_run_pilot, tasks)
        spline = surgery.join([pilot.shown for pilot in pilots])
        if not settings.symbolic:
            return Result(spline, None)
        checks = [ToleranceCheck(own, validation is not None) for own in tables]
        plans = [
            Plan(pilot, work, (settings.seed, k), start is not None, deadline, _earlier(seeds, k, pilot))
            for k, pilot in enumerate(pilots)
        ]
        schedules = [
            ShortestSchedule(plan, check) if settings.tolerance else Schedule(plan)
            for check, plan in zip(checks, plans, strict=True)
        ]
        _search(schedules, Y, workers, deadline)
        selections = [
            select(own, schedule, validation is not None)
            for own, schedule in zip(tables, schedules, strict=True)
        ]
        ladder = _finish(selections, pilots, checks, table, workers, began + seconds)
        selections = list(map(_on_all_inputs, selections, pilots, tables))
        layer_work = work * len(tables) if start is None else 0.0
        with metered(began + seconds):
            ladder = with_shared_nodes(ladder, selections, table, layer_work, rng)
    problems = tuple(selection.problem for selection in selections)
    return Result(spline, ladder, tuple(map(_trace, schedules, selections)), problems)


def warm_up() -> None:
    """Compile the kernels, or load them from the cache."""
    X = np.random.default_rng(0).uniform(1, 2, (100, 2))
    find_equations(X, np.sin(3 * X.prod(axis=1, keepdims=True)), Settings(effort=0.25))
