"""One tanh layer for all the outputs that it suits.

Related outputs are mostly mixtures of a few principal components. The layer is fitted to those, and each
output is a weighted sum of them, so it costs a few constants and borrows the evidence of all the others.
"""

import math
from collections import Counter
from collections.abc import Iterator, Sequence
from copy import deepcopy
from functools import reduce
from typing import NamedTuple

import numpy as np

from kanbench.fitting.problem.problem import Problem
from kanbench.fitting.problem.work import meter
from kanbench.fitting.selection.errors import validation_weight
from kanbench.fitting.selection.forms import without_zeros
from kanbench.fitting.selection.output import Selection
from kanbench.fitting.selection.rounding import rounded
from kanbench.fitting.selection.stated import Stated, stated_by
from kanbench.fitting.sharing.joint import JointProblem
from kanbench.fitting.solver.fit import minimise
from kanbench.fitting.solver.layer import Layer, training_work
from kanbench.fitting.starts.layer import LAYER_ORIGIN, LEAST_ROWS, MOST_INPUTS, Design, features
from kanbench.network import surgery
from kanbench.network.graph import Floats, Ints, Network, Shape, Term
from kanbench.network.ladder import Rung

_SEARCH_ROWS, _MOST_ROWS = 3000, 16_000
_MOST_COMPONENTS = 10
_PROBE_UNITS, _PROBE_STEPS = 12, 20
# The most that the probe may leave, over the errors of the outputs' own equations: on average, and of any
_MOST_MEAN_RATIO, _MOST_RATIO = 3.0, 6.0
_FAINT = 0.03  # a component is left out if it explains less than this share of what those equations leave
_UNITS = 20  # for one component, at an effort of 1. They grow with the root of the components.
_EFFORT_POWER, _MOST_UNITS = 0.1, 72  # their growth with the effort, and their limit
_OPTIMISM = 1.5  # the score that a weight has gained by chance, in being chosen
_PRICE = 2.0  # the score that it must earn beyond that
# An output keeps its own equation, which is far longer, only if that is this many times as good.
_TOLERATED = 1.6
_SHORTER = 0.85  # from one rung to the next, in weights
_MOST_RUNGS = 3
_WORST_RUNG = 1.6  # times the least error, where pruning ends
_LEAST_PART = 0.015  # of an output's error, which a component must remove to be read by it
_REFIT_STEPS = 6


class Layered(NamedTuple):
    network: Network
    outputs: list[int]  # the positions of those that it has
    errors: list[float]  # on the rows that are no outliers
    stated: list[Stated]


class _Group:
    """Outputs on the rows that they all have, standardised, with their principal components."""

    def __init__(self, selections: Sequence[Selection], table: Problem, rows: Ints, design: Design) -> None:
        self.selections, self.design, self.table = selections, design, table
        places = [(s, np.searchsorted(s.rows, rows)) for s in selections]
        Y = np.column_stack([s.problem.y[at] for s, at in places])
        weights = np.mean([s.problem.weights[at] for s, at in places], axis=0)
        self.rows, self.X, self.weights = rows, table.X[rows], weights / weights.mean()
        first, at = places[0]
        self.searched = np.flatnonzero(~first.judged.is_validation[first.judged.is_fitted][at])[:_SEARCH_ROWS]
        self.means = np.average(Y, 0, self.weights)
        self.spreads = np.sqrt(len(selections) * np.average((Y - self.means) ** 2, 0, self.weights))
        self.Z = (Y - self.means) / self.spreads  # the variances add up to 1
        scaled = self.Z[self.searched] * np.sqrt(self.weights[self.searched, None])
        self.axes = np.linalg.svd(scaled, full_matrices=False)[2][:_MOST_COMPONENTS]

    def data(self, rows: Ints | slice) -> tuple[Floats, Floats, Floats]:
        return self.design(self.X[rows]), self.Z[rows] @ self.axes.T, np.sqrt(self.weights[rows])

    def left_out(self, layer: Layer) -> Floats:
        """The residuals, each from a fit without its row."""
        residuals = self.Z - layer.predict(self.design(self.X)) @ self.axes
        residuals[self.searched] /= 1 - layer.leverages()[:, None]
        return residuals

    def errors(self, layer: Layer) -> Floats:
        """For each output, the share of its variance that is expected to be left on new rows."""
        squares = len(self.selections) * self.left_out(layer) ** 2
        chance = _OPTIMISM * layer.is_kept.sum() / layer.targets.size
        errors = np.average(squares[self.searched], 0, self.weights[self.searched]) * math.exp(chance)
        unseen = np.setdiff1d(np.arange(len(self.rows)), self.searched)
        if not len(unseen):
            return np.asarray(errors)
        weight = validation_weight(len(unseen), self.selections[0].judged.is_block)
        return np.asarray(
            weight * np.average(squares[unseen], 0, self.weights[unseen]) + (1 - weight) * errors
        )

    def stated(self, layer: Layer, k: int, left_out: Floats) -> Stated:
        selection = self.selections[k]
        standard = layer.predict(self.design(selection.judged.given.X)) @ self.axes[:, k]
        standard[np.searchsorted(np.flatnonzero(selection.has_inputs), self.rows)] = (
            self.Z[:, k] - left_out[:, k]
        )
        return stated_by(selection.judged, self.means[k] + self.spreads[k] * standard)

    def components(self, layer: Layer) -> Network:
        """Refitted on all rows, and rounded."""
        design, targets, root_weights = self.data(slice(None))
        if len(self.searched) < len(self.rows):
            layer = layer.on(design, targets, root_weights)
            layer.train(_REFIT_STEPS)
        sample = slice(_SEARCH_ROWS)
        joint = JointProblem.on(
            self.table, self.X[sample], list(targets[sample].T), [self.weights[sample]] * len(self.axes)
        )
        return without_zeros(rounded(joint, self.design.network(layer, self.table.n_inputs)))

    def mixture(self, components: Network, k: int, error: float) -> Network:
        """One output as a weighted sum of the components, which are its inputs."""
        own = self.selections[k].problem.variant(_MOST_ROWS, False)
        values = components.predict(own.X)
        parts = len(self.selections) * self.axes[:, k] ** 2 * values.var(axis=0)
        weights = (self.spreads[k] * self.axes[:, k]).tolist()
        terms = [Term(weights[j], (Shape(j),)) for j in np.flatnonzero(parts > _LEAST_PART * error).tolist()]
        problem = Problem.of(values, own.y, own.settings, own.weights)
        start = surgery.single(len(weights), float(self.means[k]), terms)
        return without_zeros(rounded(problem, minimise(problem, start, _REFIT_STEPS).network))


def _design(best: Network, table: Problem) -> Design | None:
    """On the inputs that the outputs' own equations read most, and that have no gap."""
    reads = Counter(factor.source for factor in best.factors() if factor.source < table.n_inputs)
    inputs = [j for j, _ in reads.most_common() if not np.isnan(table.X[:, j]).any()]
    shapes = features(table, sorted(inputs[:MOST_INPUTS]))
    return Design.of(shapes, table.X[:_SEARCH_ROWS]) if shapes else None


def _probed(group: _Group, own_errors: Floats, rng: np.random.Generator) -> Floats:
    """The outputs' errors under a small layer. The group keeps the components in which it finds any."""
    design, targets, root_weights = group.data(group.searched)
    probe = Layer.trained(design, targets, root_weights, _PROBE_UNITS, rng, _PROBE_STEPS)
    errors = group.errors(probe)
    explained = np.average(targets**2 - (targets - probe.predict(design)) ** 2, 0, root_weights**2)
    group.axes = group.axes[explained >= min(_FAINT * own_errors.mean(), explained.max())]
    return errors


def _suited_outputs(
    design: Design,
    best: Rung,
    own_errors: Floats,
    selections: Sequence[Selection],
    table: Problem,
    rng: np.random.Generator,
) -> tuple[list[int], _Group] | None:
    """Those on which a small layer comes near their own equations. The others are dropped round by round."""
    outputs = [k for k, s in enumerate(selections) if s.problem.null_deviance > 0 and own_errors[k] < 1]
    while len(outputs) > 1 and not meter().overdue:
        rows = reduce(np.intersect1d, [selections[k].rows for k in outputs])[:_MOST_ROWS]
        if len(rows) < LEAST_ROWS:
            return None
        group = _Group([selections[k] for k in outputs], table, rows, design)
        if len(group.searched) < LEAST_ROWS or not group.spreads.all():
            return None
        ratios = _probed(group, own_errors[outputs], rng) / own_errors[outputs]
        ratios[[best.origins[k] == LAYER_ORIGIN for k in outputs]] = 1  # a small layer is no test of those
        order = np.argsort(ratios)
        means = np.exp(np.cumsum(np.log(ratios[order])) / np.arange(1, len(order) + 1))
        suited = order[(means < _MOST_MEAN_RATIO) & (ratios[order] < _MOST_RATIO)]
        if len(suited) == len(outputs):
            return outputs, group
        outputs = [outputs[k] for k in sorted(suited)]
    return None


def _pruning_path(
    group: _Group, own_error: float, work: float, rng: np.random.Generator
) -> list[tuple[Layer, Floats]]:
    """The most accurate layer and a few shorter ones, with their errors, if it may get below that error."""
    components = len(group.axes)
    units = min(
        round(_UNITS * math.sqrt(components) * group.table.settings.effort**_EFFORT_POWER), _MOST_UNITS
    )
    if training_work(len(group.searched), units, len(group.design.shapes) + 1, components) > work:
        return []
    layer = Layer.trained(*group.data(group.searched), units, rng)
    path = [(deepcopy(layer), group.errors(layer))]
    least = path[0][1].mean()
    # A layer that is too large gains by pruning, and goes on while it does.
    while (
        path[-1][1].mean() <= max(least, _WORST_RUNG * min(least, own_error))
        and not meter().overdue
        and layer.prune()
    ):
        path.append((deepcopy(layer), group.errors(layer)))
        least = min(least, path[-1][1].mean())
    best = int(
        np.argmin([layer.targets.size * math.log(e.mean()) + _PRICE * each.is_kept.sum() for each, e in path])
    )
    chosen = [path[best]]
    for shorter in path[best + 1 :]:
        if shorter[0].is_kept.sum() < _SHORTER * chosen[-1][0].is_kept.sum():
            chosen.append(shorter)
    return chosen[:_MOST_RUNGS]


def common_layers(
    best: Rung,
    own_errors: Floats,
    selections: Sequence[Selection],
    table: Problem,
    work: float,
    rng: np.random.Generator,
) -> Iterator[Layered]:
    """The most accurate first, each for the outputs that it serves well."""
    design = _design(best.network, table)
    found = _suited_outputs(design, best, own_errors, selections, table, rng) if design else None
    if not found:
        return
    outputs, group = found
    path = _pruning_path(group, own_errors[outputs].mean(), work, rng)
    if not path:
        return
    winners = np.flatnonzero(path[0][1] < _TOLERATED * own_errors[outputs]).tolist()
    if len(winners) < 2:
        return
    for layer, errors in path:
        if meter().overdue:
            return
        components, left_out = group.components(layer), group.left_out(layer)
        mixtures = surgery.join([group.mixture(components, k, errors[k]) for k in winners])
        network = surgery.ordered(surgery.composed(mixtures, components))
        stated = [group.stated(layer, k, left_out) for k in winners]
        yield Layered(network, [outputs[k] for k in winners], errors[winners].tolist(), stated)
