"""From one output's archive to the equations that are to be finished, and the rows to finish them on."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from kanbench.fitting.jobs.schedule import Schedule
from kanbench.fitting.pilot import complete_rows, with_columns
from kanbench.fitting.problem.noise import Noise
from kanbench.fitting.problem.problem import Problem
from kanbench.fitting.problem.weighting import weighted
from kanbench.fitting.search.objective import Candidate
from kanbench.fitting.selection.errors import estimated_errors
from kanbench.fitting.selection.rungs import worth_finishing
from kanbench.network.graph import Floats

_MOST_VALIDATION_ROWS = 100_000


class Selection(NamedTuple):
    problem: Problem  # all the rows that have the inputs which the equations read, weighted by their noise
    candidates: list[Candidate]
    errors: Floats
    noise: Noise
    outlier_error: tuple[
        float, float
    ]  # the stated error is the first of these times the error, plus the second


def _with_outliers(given: Problem, noise: Noise, predicted: Floats) -> tuple[float, float]:
    """The stated error counts every row, and is a share of the variance of all."""
    if not noise.is_outlier.any():
        return 1.0, 0.0
    everyone = replace(
        given,
        weights=given.weights
        * noise._replace(is_outlier=~np.ones(given.n_rows, bool)).weights(predicted, predicted),
    )
    missed = (everyone.weights * (given.y - predicted) ** 2)[noise.is_outlier].sum()
    return everyone.subset(
        ~noise.is_outlier
    ).null_deviance / everyone.null_deviance, missed / everyone.null_deviance


def select(table: Problem, schedule: Schedule, is_given: bool) -> Selection:
    """`is_given` says that the user marked the validation rows."""
    pilot = schedule.pilot
    narrow = with_columns(table, schedule.pilot.columns)
    members = [member for member in schedule.archive.members() if member.size <= schedule.max_size]
    used = np.array(sorted({j for member in members for j in member.network.used_inputs}), dtype=np.int64)
    has_inputs = complete_rows(narrow, used)
    given = (
        narrow
        if complete_rows(narrow).all()
        else replace(narrow.subset(has_inputs), X=np.nan_to_num(narrow.X[has_inputs]))
    )
    predicted = schedule.best.network.predict(given.X)[:, 0]
    whole, noise = weighted(given, predicted)
    held_out = np.flatnonzero(pilot.is_validation[has_inputs][~noise.is_outlier])[:_MOST_VALIDATION_ROWS]
    searched = schedule.problem
    if noise.floor != schedule.weighting.noise.floor and len(held_out):
        whole_floor = schedule.weighting.noise.floor
        noise = noise._replace(floor=whole_floor)
        weights = (given.weights * noise.weights(given.y, predicted))[~noise.is_outlier]
        whole = replace(whole, weights=weights / weights.mean())
    errors = estimated_errors(members, searched, whole.subset(held_out) if len(held_out) else None, is_given)
    chosen = worth_finishing(members, errors, table.n_rows)
    return Selection(
        whole, [members[i] for i in chosen], errors[chosen], noise, _with_outliers(given, noise, predicted)
    )
