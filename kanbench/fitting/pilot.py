"""What happens before an output's search: choosing its rows and inputs, and training its spline network."""

import math
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from kanbench.errors import InputError
from kanbench.fitting.problem.inputs import most_relevant, worth_their_gaps
from kanbench.fitting.problem.problem import Problem
from kanbench.fitting.problem.sampling import search_rows
from kanbench.fitting.problem.weighting import Weighting, weighted
from kanbench.fitting.solver.exact import levelled
from kanbench.fitting.solver.fit import minimise
from kanbench.fitting.splines.building import fit_splines, refit_on
from kanbench.fitting.splines.training import prune
from kanbench.network.graph import Floats, Ints, Mask, Network
from kanbench.network.surgery import reading

_MOST_INPUTS = 150  # that a search reads
_FEW_GAPS = 0.15  # if no more of the rows have a gap, all inputs are kept
_ROUNDS, _MOST_ROUNDS = 1.5, 6  # of pruning and regridding: for the root of the effort, and at most
_SHRINKAGE = 0.4  # of a regime row's first error, which it may keep without becoming an outlier
_LONG_REFIT = 25  # solver steps, when the spline network is the result


class Pilot(NamedTuple):
    """All but `shown` are on the inputs `columns` alone."""

    columns: Ints
    searched: Problem  # with its weights as given
    is_validation: Mask  # by the table's rows
    weighting: Weighting
    spline: Network
    shown: Network  # the spline network for users: refitted on all rows, and with the link


def with_columns(problem: Problem, columns: Ints) -> Problem:
    if len(columns) == problem.n_inputs:
        return problem
    parts = {name: getattr(problem, name)[columns] for name in ("monotone", "wide_box", "tight_box")}
    return replace(
        problem, X=problem.X[:, columns], levels=tuple(problem.levels[j] for j in columns), **parts
    )


def _filled(problem: Problem) -> Problem:
    """Each gap takes the value of some other row. This serves only to tell which inputs matter."""
    X = problem.X.copy()
    for j in np.flatnonzero(np.isnan(X).any(axis=0)):
        is_gap = np.isnan(X[:, j])
        X[is_gap, j] = np.resize(
            X[~is_gap, j] if not is_gap.all() else problem.tight_box[j, :1], is_gap.sum()
        )
    return replace(problem, X=X)


def _effects(problem: Problem, columns: Ints, rng: np.random.Generator) -> tuple[Floats, float]:
    """The mean deviance that a spline network loses without each of those inputs, and the one that it has."""
    spline = fit_splines(problem, rng, rounds=1)
    effects = np.zeros(problem.n_inputs)
    for j in np.intersect1d(columns, spline.network.used_inputs):
        X = problem.X.copy()
        X[:, j] = np.roll(X[:, j], 1)
        effects[j] = max(replace(problem, X=X).row_deviances(spline.network).sum() - spline.deviance, 0) / 2
    return effects / problem.n_rows, spline.deviance / problem.n_rows


def _columns(table: Problem, rng: np.random.Generator) -> Ints:
    is_gap = np.isnan(table.X)
    columns = np.arange(table.n_inputs)
    has_many_gaps = is_gap.any(axis=1).mean() > _FEW_GAPS
    if has_many_gaps or table.n_inputs > _MOST_INPUTS:
        sample = _filled(search_rows(table, rng))
        columns = (
            np.array(most_relevant(sample, _MOST_INPUTS) or [0]) if table.n_inputs > _MOST_INPUTS else columns
        )
        if has_many_gaps:
            effects, noise = _effects(sample, np.flatnonzero(is_gap.any(axis=0)), rng)
            kept = worth_their_gaps(is_gap[:, columns], effects[columns], noise)
            columns = columns[kept] if kept.any() else columns[[effects[columns].argmax()]]
    return columns


def complete_rows(problem: Problem, inputs: Ints | slice = slice(None)) -> Mask:
    return np.asarray(~np.isnan(problem.X[:, inputs]).any(axis=1))


def _train(searched: Problem, rounds: int, rng: np.random.Generator) -> tuple[Network, Weighting]:
    """By iteratively reweighted least squares, from the median, so that no outlier can bend it first.

    A regime that is half fitted no longer stands out as one. So its rows stay in while their errors shrink.
    """
    predicted = np.full(searched.n_rows, np.median(searched.y))
    weighting = weighted(searched, predicted)
    allowed = np.zeros(searched.n_rows)

    def reweigh(network: Network) -> Problem:
        nonlocal weighting, predicted, allowed
        allowed = np.maximum(
            allowed, _SHRINKAGE * np.abs(searched.y - predicted) * weighting.noise.is_explained
        )
        predicted = network.predict(searched.X)[:, 0]
        weighting = weighted(searched, predicted, np.abs(searched.y - predicted) < allowed)
        return weighting.problem

    spline = fit_splines(weighting.problem, rng, rounds, reweigh).network
    reweigh(spline)
    return spline, weighting


def run_pilot(table: Problem, is_validation: Mask, start: Network | None, rng: np.random.Generator) -> Pilot:
    """`table` has NaN for its gaps. `start` is a user's trained network, which stands in for our own."""
    settings = table.settings
    columns = _columns(table, rng) if start is None else np.arange(table.n_inputs)
    narrow = with_columns(table, columns)
    is_complete = complete_rows(narrow)
    if not is_complete.any():
        raise InputError("Every row has a gap in an input that the starting network reads")
    is_validation = is_validation & bool((is_complete & ~is_validation).any())
    everyone = narrow if is_complete.all() else narrow.subset(is_complete)
    if not settings.symbolic and start is None:
        searched = search_rows(everyone, rng)
        spline = refit_on(everyone, fit_splines(searched, rng, _MOST_ROUNDS).network, _LONG_REFIT, 1e-8)
        shown = table.loss.linked(reading(levelled(everyone, spline), columns, table.n_inputs))
        return Pilot(columns, searched, is_validation, weighted(searched, searched.y), spline, shown)
    searched = search_rows(narrow.subset(is_complete & ~is_validation), rng)
    if start is not None:
        weighting = weighted(searched, start.predict(searched.X)[:, 0])
        return Pilot(
            columns, searched, is_validation, weighting, prune(searched, minimise(searched, start, 0)), start
        )
    spline, weighting = _train(
        searched, int(np.clip(_ROUNDS * math.sqrt(settings.effort), 1, _MOST_ROUNDS)), rng
    )
    shown = spline
    if is_validation.any():
        sample = search_rows(everyone, rng)
        shown = refit_on(weighted(sample, spline.predict(sample.X)[:, 0]).problem, spline, steps=2)
    return Pilot(
        columns,
        searched,
        is_validation,
        weighting,
        spline,
        table.loss.linked(reading(levelled(searched, shown), columns, table.n_inputs)),
    )
