"""From a prepared table to a ladder of certified equations: the stages in their order."""

import math
import time
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray
from threadpoolctl import threadpool_limits

from kanbench.errors import InputError
from kanbench.fitting import rungs, splines
from kanbench.fitting.budget import Meter, work_per_output
from kanbench.fitting.losses import make_loss
from kanbench.fitting.outliers import mute_outliers
from kanbench.fitting.problem import Problem
from kanbench.fitting.race import find_leader
from kanbench.fitting.settings import Settings, check_settings
from kanbench.fitting.solver import as_it_stands
from kanbench.fitting.workshop import Workshop
from kanbench.network.certificate import widened_box
from kanbench.network.graph import Floats, Network
from kanbench.network.ladder import Ladder
from kanbench.network.surgery import join, select

Mask = NDArray[np.bool_]

_MIN_ROWS_TO_SPLIT = 20
_MAX_VALIDATION_ROWS = 100_000


@dataclass(frozen=True)
class Result:
    spline: Network
    ladder: Ladder | None


def _search_rows(problem: Problem, rows: NDArray[np.intp], rng: np.random.Generator) -> Problem:
    """The rows that the structure is searched on, shuffled. From a large table it takes a sample.

    Under a deviance loss most of the information sits in a few rows, such as those with a claim. They are
    drawn more often and weighted down to match.
    """
    problem = problem.subset(rng.permutation(rows))
    most = 75_000 if problem.loss.log_link else 16_000
    if problem.n_rows <= most:
        return problem
    if not problem.loss.log_link:
        return problem.subset(np.arange(most))
    need = problem.weights * (np.abs(problem.y - problem.mean) + 1e-3 * problem.mean)
    chance = np.minimum(need * most / need.sum(), 1)
    for _ in range(20):
        chance = np.minimum(chance * most / chance.sum(), 1)
    drawn = np.flatnonzero(rng.random(problem.n_rows) < chance)
    weights = problem.weights[drawn] / chance[drawn]
    return replace(problem.subset(drawn), weights=weights / weights.mean())


def _fit_output(
    problem: Problem, validation: Mask, start: Network | None, n_outputs: int, rng: np.random.Generator
) -> tuple[Network, list[rungs.Step]]:
    settings = problem.settings
    fitted = _search_rows(problem, np.flatnonzero(~validation), rng)
    held_out = (
        problem.subset(rng.permutation(np.flatnonzero(validation))[:_MAX_VALIDATION_ROWS])
        if validation.any()
        else fitted
    )
    work = work_per_output(settings, fitted.n_rows, len(fitted.varying), n_outputs)
    if start is None:
        rounds = int(np.clip(2 * math.sqrt(settings.effort), 1, 8)) if settings.symbolic else 6
        spline = splines.fit_splines(fitted, rng, rounds)
        whole = problem if not settings.symbolic else _search_rows(problem, np.arange(problem.n_rows), rng)
        shown = splines.refit_on(whole, spline.network, rng)
        shown = rungs.with_link(shown) if problem.loss.log_link else shown
        if settings.symbolic:
            fitted, held_out, spline = mute_outliers(fitted, held_out, spline)
    else:
        spline, shown = as_it_stands(fitted, splines.prune(fitted, as_it_stands(fitted, start))), start
    if not settings.symbolic:
        return shown, []
    shop = Workshop(fitted, rng)
    rungs.fill_archive(find_leader(shop, spline, start is not None, 0.96 * work), 0.04 * work)
    return shown, rungs.finish_steps(problem, *rungs.choose(shop, held_out))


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
    """Fit each column of Y on its own.

    `levels` gives each input's number of categories, 0 for a number; `monotone` its direction, 1, -1 or 0.
    `validation` marks the rows that choose between equations. `start` is a trained network to prune and
    symbolize in place of our own starts.
    """
    began = time.monotonic()
    check_settings(settings)
    loss = make_loss(settings.loss, settings.tweedie_power)
    weights = np.ones(len(X)) if weights is None else np.asarray(weights, dtype=np.float64)
    for y in Y.T:
        loss.check(y[weights > 0])
    levels = tuple(levels) if levels is not None else (0,) * X.shape[1]
    directions = np.array(monotone if monotone is not None else [0] * X.shape[1], dtype=np.int64)
    if any(count and way for count, way in zip(levels, directions, strict=True)):
        raise InputError("A categorical input has no order, so it cannot be increasing or decreasing")
    if start is not None and (loss.log_link or directions.any()):
        raise InputError("A starting network works only with squared error and without monotone constraints")
    used = weights > 0
    X, Y, weights = (
        np.asarray(X[used], dtype=np.float64),
        np.asarray(Y[used], dtype=np.float64),
        weights[used],
    )
    if validation is None:
        count = round(settings.validation_fraction * len(X)) * (len(X) >= _MIN_ROWS_TO_SPLIT)
        validation = np.random.default_rng(settings.seed).permutation(len(X)) < count
    else:
        validation = np.asarray(validation, dtype=bool)[used]
    if validation.all():
        raise InputError("Every row is marked for validation, which leaves none to fit")
    box, outputs = widened_box(X, levels), []
    # One BLAS thread keeps every sum in one order. Our own threads share the chunks of a large table.
    with threadpool_limits(1), ThreadPoolExecutor(settings.n_jobs) as pool, np.errstate(all="ignore"):
        for position, y in enumerate(Y.T):
            share = (settings.max_time or math.inf) * (position + 0.9) / Y.shape[1]
            mapper = pool.map if settings.n_jobs > 1 else map
            problem = Problem(
                X,
                y.copy(),
                weights / weights.mean(),
                loss,
                settings,
                levels,
                box,
                directions,
                Meter(began + share),
                mapper,
            )
            own_start = None if start is None else select(start, position)
            outputs.append(
                _fit_output(
                    problem,
                    validation,
                    own_start,
                    Y.shape[1],
                    np.random.default_rng([settings.seed, position]),
                )
            )
    ladder = rungs.assemble([steps for _, steps in outputs], problem) if settings.symbolic else None
    return Result(join([spline for spline, _ in outputs]), ladder)
