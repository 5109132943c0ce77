"""From one output's archive to the equations that are to be finished, and the rows to finish them on."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from kanbench.fitting.jobs.schedule import Schedule
from kanbench.fitting.pilot import complete_rows, with_columns
from kanbench.fitting.problem.noise import Noise, relative_weights
from kanbench.fitting.problem.problem import Problem
from kanbench.fitting.problem.weighting import kept_weights, weighted
from kanbench.fitting.search.objective import Candidate
from kanbench.fitting.selection.bounding import clamp_size
from kanbench.fitting.selection.errors import estimated_errors
from kanbench.fitting.selection.rungs import worth_finishing
from kanbench.fitting.selection.stated import Judged
from kanbench.fitting.solver.jumps import place_jumps
from kanbench.loss_names import WORST
from kanbench.network.graph import Floats, Ints, Mask, Network

_MOST_VALIDATION_ROWS = 100_000


class Selection(NamedTuple):
    problem: Problem  # all the rows that have the inputs which the equations read, weighted by their noise
    candidates: list[Candidate]
    errors: Floats
    noise: Noise
    outlier_error: tuple[float, float]  # a factor and an offset, which make the error count the outliers
    judged: Judged
    has_inputs: Mask  # the rows of the table that are judged

    @property
    def rows(self) -> Ints:
        """Those of the table that `problem` holds."""
        return np.flatnonzero(self.has_inputs)[self.judged.is_fitted]


def _with_outliers(given: Problem, noise: Noise, predicted: Floats) -> tuple[float, float]:
    """The stated error counts every row, and is a share of the variance of all."""
    if not noise.is_outlier.any():
        return 1.0, 0.0
    everyone = replace(given, weights=given.weights * relative_weights(np.abs(predicted), noise.floor))
    missed = (everyone.weights * (given.y - predicted) ** 2)[noise.is_outlier].sum()
    kept = everyone.subset(~noise.is_outlier)
    return kept.null_deviance / everyone.null_deviance, missed / everyone.null_deviance


def select(table: Problem, schedule: Schedule, is_given: bool, also: Network | None = None) -> Selection:
    """`is_given` says that the user marked the validation rows. The rows must `also` serve that equation."""
    pilot = schedule.pilot
    narrow = with_columns(table, schedule.pilot.columns)
    members = [member for member in schedule.archive.members() if member.size <= schedule.max_size]
    if table.settings.bounds and table.settings.max_size:
        members = [m for m in members if m.size + clamp_size(narrow, m.network) <= schedule.max_size]
    networks = [member.network for member in members] + ([also] if also else [])
    used = np.array(sorted({j for network in networks for j in network.used_inputs}), dtype=np.int64)
    has_inputs = complete_rows(narrow, used)
    given = (
        narrow
        if complete_rows(narrow).all()
        else replace(narrow.subset(has_inputs), X=np.nan_to_num(narrow.X[has_inputs]))
    )
    predicted = place_jumps(given, schedule.best.network).predict(given.X)[:, 0]
    whole, noise = weighted(given, predicted)
    held_out = np.flatnonzero(pilot.is_validation[has_inputs][~noise.is_outlier])[:_MOST_VALIDATION_ROWS]
    searched = schedule.problem
    if noise.floor != schedule.weighting.noise.floor and len(held_out):
        noise = noise._replace(floor=schedule.weighting.noise.floor)
        whole = replace(whole, weights=kept_weights(given, noise, predicted))
    errors = estimated_errors(members, searched, whole.subset(held_out) if len(held_out) else None, is_given)
    chosen = worth_finishing(members, errors, table)
    # A worst error's own figure is too noisy to tell that a longer equation is overfitted.
    if table.settings.loss in WORST:
        chosen = [i for i in chosen if i <= errors.argmin()]
    judged = Judged(given, ~noise.is_outlier, pilot.is_validation[has_inputs], is_given)
    outlier_error = _with_outliers(given, noise, predicted)
    return Selection(
        whole, [members[i] for i in chosen], errors[chosen], noise, outlier_error, judged, has_inputs
    )
