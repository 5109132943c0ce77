"""A ladder of separate equations, made shorter and better by nodes that outputs share."""

import math
from collections.abc import Mapping, Sequence

import numpy as np

from kanbench.fitting.problem.losses import Loss
from kanbench.fitting.problem.problem import Problem
from kanbench.fitting.selection.output import Selection
from kanbench.fitting.selection.rungs import READABLE_SIZE, certificate
from kanbench.fitting.selection.stated import Stated, state
from kanbench.fitting.sharing.layer import Layered, common_layers
from kanbench.fitting.sharing.merging import FEW_OUTPUTS, merged
from kanbench.network import surgery
from kanbench.network.graph import Network
from kanbench.network.ladder import Ladder, Rung
from kanbench.network.size import output_sizes, size_shares

COMMON_ORIGIN = "common layer"


def _changed(
    rung: Rung, network: Network, table: Problem, changes: Mapping[int, tuple[float, str, Stated]]
) -> Rung:
    """`changes` has the validation error, the origin and the stated errors of each output that changed."""
    old = zip(rung.validation_errors, rung.origins, rung.errors, rung.agreements, strict=True)
    rows = [
        (*changes[k][:2], changes[k][2].error, changes[k][2].agreement) if k in changes else row
        for k, row in enumerate(old)
    ]
    validation_errors, origins, errors, agreements = zip(*rows, strict=True)
    proof = certificate(table, network)
    return Rung(network, proof, size_shares(network), validation_errors, origins, errors, agreements)


def _own_errors(rung: Rung, selections: Sequence[Selection]) -> list[float]:
    """On the rows that are no outliers."""
    pairs = zip(rung.validation_errors, (s.outlier_error for s in selections), strict=True)
    return [max(error - offset, 0) / scale for error, (scale, offset) in pairs]


def _merged(rung: Rung, selections: Sequence[Selection], table: Problem) -> Rung:
    limit = min(
        table.settings.max_size or math.inf, READABLE_SIZE if max(rung.sizes) <= READABLE_SIZE else math.inf
    )
    errors = _own_errors(rung, selections)
    network = merged(rung.network, errors, selections, table, limit)
    if network is None or not table.admits(network, table.tight_box):
        return rung
    changes = {}
    for k, selection in enumerate(selections):
        problem, before, after = (
            selection.problem,
            surgery.select(rung.network, k),
            surgery.select(network, k),
        )
        if after != before:
            growth = problem.unexplained(problem.deviance(after)) / problem.unexplained(
                problem.deviance(before)
            )
            error = rung.validation_errors[k] + selection.outlier_error[0] * errors[k] * max(growth - 1, 0)
            changes[k] = error, rung.origins[k], state(problem, after, selection.judged)
    return _changed(rung, network, table, changes)


def _with_layer(best: Rung, layered: Layered, selections: Sequence[Selection], table: Problem) -> Rung:
    changes = {}
    for k, error, stated in zip(layered.outputs, layered.errors, layered.stated, strict=True):
        scale, offset = selections[k].outlier_error
        changes[k] = scale * error + offset, COMMON_ORIGIN, stated
    return _changed(
        best, surgery.with_outputs(best.network, layered.outputs, layered.network), table, changes
    )


def _front(rungs: Sequence[Rung], readable: Rung) -> Ladder:
    """Each is more accurate than all the shorter. The readable rung gives way to a shorter, better one."""
    kept = list[Rung]()
    for rung in sorted(rungs, key=lambda rung: (sum(rung.sizes), sum(rung.validation_errors))):
        if not kept or sum(rung.validation_errors) < sum(kept[-1].validation_errors):
            kept.append(rung)
    default = max(i for i, rung in enumerate(kept) if sum(rung.sizes) <= sum(readable.sizes))
    return Ladder(tuple(kept), default, len(kept) - 1)


def with_shared_nodes(
    ladder: Ladder,
    selections: Sequence[Selection],
    table: Problem,
    layer_work: float,
    rng: np.random.Generator,
) -> Ladder:
    """`layer_work` is the most that a common layer may take.

    Only a sum of squares can be refitted jointly. Bounds and a tolerance are kept by each output alone.
    """
    settings, problem = table.settings, selections[0].problem
    if len(selections) < 2 or problem.loss != Loss() or problem.norm or settings.bounds or settings.tolerance:
        return ladder
    best, layers = ladder.rungs[ladder.best], []
    if layer_work and (settings.max_size or math.inf) > READABLE_SIZE:
        errors = np.array(_own_errors(best, selections))
        layers = [
            _with_layer(best, layered, selections, table)
            for layered in common_layers(best, errors, selections, table, layer_work, rng)
            if max(output_sizes(layered.network)) <= (settings.max_size or math.inf)
        ]
    main = (ladder.default,) if layers else (ladder.default, ladder.best)
    rungs = [
        _merged(rung, selections, table) if i in main or len(selections) <= FEW_OUTPUTS else rung
        for i, rung in enumerate(ladder.rungs)
    ]
    if not layers and all(new is old for new, old in zip(rungs, ladder.rungs, strict=True)):
        return ladder
    return _front([*rungs, *layers], rungs[ladder.default])
