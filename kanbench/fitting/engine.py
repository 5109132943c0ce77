"""From a prepared table to a ladder of certified equations: the stages in their order."""

import math
import time
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
from threadpoolctl import threadpool_limits

from kanbench.errors import InputError
from kanbench.fitting import splines
from kanbench.fitting.outliers import Wild, mute_for_refit, mute_outliers
from kanbench.fitting.problem import sampling
from kanbench.fitting.problem.budget import Meter, count_searches, is_thorough, work_per_output
from kanbench.fitting.problem.losses import make_loss
from kanbench.fitting.problem.problem import Problem
from kanbench.fitting.search.race import find_leaders
from kanbench.fitting.search.starts import Given
from kanbench.fitting.selection import rungs
from kanbench.fitting.selection.finishing import Steps
from kanbench.fitting.settings import Settings
from kanbench.fitting.solver.marquardt import Fit, as_it_stands
from kanbench.network.certificate import widened_box
from kanbench.network.graph import Floats, Mask, Network
from kanbench.network.ladder import Ladder
from kanbench.network.surgery import exponentiated, join, select


@dataclass(frozen=True)
class Result:
    spline: Network
    ladder: Ladder | None
    wild: tuple[Wild, ...]  # for each output


class _Output(NamedTuple):
    spline: Network
    steps: Steps
    leaders: list[Network]  # each search's best equation, for later outputs to start from
    wild: Wild = Wild()


def _train_splines(problem: Problem, fitted: Problem, rng: np.random.Generator) -> tuple[Fit, Network]:
    """The spline network on the searched rows, and the one to show, which is refitted on all rows."""
    settings = problem.settings
    rounds = int(np.clip(2 * math.sqrt(settings.effort), 1, 8)) if settings.symbolic else 6
    spline = splines.fit_splines(fitted, rng, rounds)
    whole = sampling.search_rows(problem, np.arange(problem.n_rows), rng) if settings.symbolic else problem
    shown = splines.refit_on(whole, spline.network, rng)
    return spline, exponentiated(shown) if problem.loss.log_link else shown


def _fit_output(
    problem: Problem, validation: Mask, start: Network | None, earlier: list[_Output], n_outputs: int
) -> _Output:
    settings = problem.settings
    rng = np.random.default_rng([settings.seed, len(earlier)])
    fitted, held_out = sampling.split(problem, validation, rng)
    if start is None:
        spline, shown = _train_splines(problem, fitted, rng)
    else:
        spline, shown = as_it_stands(fitted, splines.prune(fitted, as_it_stands(fitted, start))), start
    if not settings.symbolic:
        return _Output(shown, Steps([], 0), [])
    only_spline, wild_from = start is not None, math.inf
    if not only_spline:
        fitted, held_out, spline, wild_from = mute_outliers(problem, fitted, held_out, spline)
    thorough = is_thorough(settings) and not only_spline
    givens = [
        Given(spline, only_spline, [done.leaders[i % len(done.leaders)] for done in earlier])
        for i in range(count_searches(settings, fitted.n_rows) if thorough else 1)
    ]
    allowance = work_per_output(settings, fitted.n_rows, len(fitted.varying), n_outputs)
    leaders = find_leaders(fitted, givens, allowance, rng)
    found = [leader.best for leader in leaders]
    problem, wild = mute_for_refit(problem, min(found, key=lambda best: best.score).network, wild_from)
    steps = rungs.find_steps(problem, held_out, leaders, allowance.ladder, thorough, wild.shift)
    return _Output(shown, steps, [best.network for best in found], wild)


def find_equations(
    X: Floats,
    Y: Floats,
    settings: Settings,
    weights: Floats | None = None,
    levels: Sequence[int] | None = None,
    monotone: Sequence[int] | None = None,
    validation: Mask | None = None,
    start: Network | None = None,
) -> Result:
    """Fit each column of Y in turn. The caller has checked the settings and the targets, and has left out
    the rows of no weight.

    `levels` gives each input's number of categories, 0 for a number; `monotone` its direction, 1, -1 or 0.
    `validation` marks the rows that choose between equations. `start` is a trained network to prune and
    symbolize in place of our own starts.
    """
    began, loss = time.monotonic(), make_loss(settings.loss, settings.tweedie_power)
    X, Y = np.asarray(X, dtype=np.float64), np.asarray(Y, dtype=np.float64)
    weights = np.ones(len(X)) if weights is None else np.asarray(weights, dtype=np.float64) / np.mean(weights)
    levels = tuple(levels) if levels is not None else (0,) * X.shape[1]
    directions = np.array(monotone if monotone is not None else [0] * X.shape[1], dtype=np.int64)
    if start is not None and (loss.log_link or directions.any()):
        raise InputError("A starting network works only with squared error and without monotone constraints")
    validation = sampling.random_validation(len(X), settings) if validation is None else validation
    if validation.all():
        raise InputError("Every row is marked for validation, which leaves none to fit")
    box, outputs = widened_box(X, levels), list[_Output]()
    # One BLAS thread keeps every sum in one order. Our own threads share the chunks of a large table.
    with threadpool_limits(1), ThreadPoolExecutor(settings.n_jobs) as pool, np.errstate(all="ignore"):
        mapper = pool.map if settings.n_jobs > 1 else map
        table = Problem(X, Y[:, 0], weights, loss, settings, levels, box, directions, map=mapper)
        for position, y in enumerate(Y.T):
            seconds = (settings.max_time or math.inf) * (position + 0.9) / Y.shape[1]
            problem = replace(table, y=y.copy(), meter=Meter(began + seconds))
            own_start = None if start is None else select(start, position)
            outputs.append(_fit_output(problem, validation, own_start, outputs, Y.shape[1]))
    ladder = rungs.assemble([output.steps for output in outputs], table) if settings.symbolic else None
    spline = join([output.spline for output in outputs])
    return Result(spline, ladder, tuple(output.wild for output in outputs))
