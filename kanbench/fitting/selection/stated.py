"""The errors that a finished equation states. Each row counts, as predicted by a fit without it."""

import math
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from kanbench.fitting.problem.losses import BINOMIAL, IDENTITY
from kanbench.fitting.problem.measures import given_weights
from kanbench.fitting.problem.problem import Problem
from kanbench.fitting.problem.work import metered
from kanbench.fitting.selection.bounding import bounded, clamp_size
from kanbench.fitting.selection.finishing import Finish, finish
from kanbench.fitting.solver.exact import solve_exactly
from kanbench.fitting.solver.fit import minimise
from kanbench.fitting.solver.left_out import left_out_predictions
from kanbench.loss_names import ERROR_NAMES
from kanbench.network.agreement import Agreement, agreement, measured_error, null_error
from kanbench.network.graph import Floats, Mask, Network

_REFIT_STEPS = 10


class Judged(NamedTuple):
    """The rows on which errors are stated."""

    given: Problem  # all of them, as they were given
    is_fitted: Mask  # all but the outliers
    is_validation: Mask  # kept from the search for the form
    is_block: bool  # the user marked those, so they may be related to each other and are left out together


class Stated(NamedTuple):
    error: float  # in the loss's own terms; NaN for a deviance
    share: float  # of the best constant's error
    agreement: Agreement


NOT_STATED = Stated(math.nan, math.nan, Agreement(*[math.nan] * len(Agreement._fields)))


def _held_out(problem: Problem, network: Network, judged: Judged) -> Floats:
    problem = replace(
        problem,
        loss=replace(problem.loss, link=IDENTITY),
        is_tight=not problem.admits(network, problem.wide_box),
    )
    X, fitted = judged.given.X, judged.is_fitted
    predicted = np.empty(len(X))
    predicted[~fitted] = network.predict(X[~fitted])[:, 0]
    predicted[fitted] = left_out_predictions(problem, network)
    others = ~judged.is_validation[fitted]
    if judged.is_block and others.any() and not others.all():
        rest = problem.subset(others)
        refitted = minimise(rest, network, _REFIT_STEPS).network
        refitted = solve_exactly(rest, refitted) if rest.norm else refitted
        predicted[judged.is_validation] = refitted.predict(X[judged.is_validation])[:, 0]
    return predicted.clip(*problem.settings.limits)


def stated_by(judged: Judged, predicted: Floats) -> Stated:
    """From each row's prediction by a fit without it."""
    settings, y, weights = judged.given.settings, judged.given.y, given_weights(judged.given)
    error = share = math.nan
    if settings.loss in ERROR_NAMES:
        loss, held = (settings.loss, settings.quantile), judged.is_validation
        error = measured_error(*loss, y, predicted, weights)
        if settings.tolerance and held.any():  # the other rows had a part in choosing the form
            error = max(error, measured_error(*loss, y[held], predicted[held], weights[held]))
        null = null_error(*loss, y, weights)
        share = error / null if null else 0.0
    return Stated(error, share, agreement(y, predicted, weights))


def state(problem: Problem, network: Network, judged: Judged) -> Stated:
    """Of an equation that was fitted on that problem, with its link written in and before any clamp."""
    if problem.loss.family == BINOMIAL:  # a class has no size to be wrong by
        return NOT_STATED
    return stated_by(judged, _held_out(problem, network, judged))


def finish_and_state(tasks: tuple[Finish, Judged]) -> tuple[Network, Stated]:
    """The equation as it is printed, within its bounds."""
    task, judged = tasks
    problem, settings = task.problem, task.problem.settings
    with metered(task.deadline), np.errstate(all="ignore"):
        if settings.bounds and settings.max_size:
            room = settings.max_size - problem.loss.link_size - clamp_size(problem, task.network)
            task = task._replace(max_size=min(task.max_size, room))
        network = finish(task)
        return bounded(problem, network), state(problem, network, judged)
