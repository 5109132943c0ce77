"""From a table with units to a ladder of dimensionally consistent equations of its raw columns."""

import math
import time
from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import NamedTuple

import numpy as np

from kanbench.dimensions.completeness import check_complete
from kanbench.dimensions.proposals import proposals
from kanbench.dimensions.quantities import Quantity, systems
from kanbench.dimensions.reduction import Reduction
from kanbench.dimensions.trials import SCORED_ROWS, best_trial, fit_reduced, loss_weights, noise_weights
from kanbench.errors import InputError
from kanbench.fitting.budget import check_time_suffices, effort_per_output
from kanbench.fitting.engine import Result, thread_pools
from kanbench.fitting.pilot import complete_rows
from kanbench.fitting.problem.losses import Loss
from kanbench.fitting.problem.measures import for_target
from kanbench.fitting.problem.problem import Problem
from kanbench.fitting.problem.weighting import weighted
from kanbench.fitting.selection.bounding import bounded
from kanbench.fitting.selection.rungs import Step, assemble, ranked, rising
from kanbench.fitting.selection.stated import Judged, state
from kanbench.fitting.settings import Settings
from kanbench.fitting.trace import Trace
from kanbench.loss_names import RELATIVE, WORST
from kanbench.network import surgery
from kanbench.network.graph import Floats, Ints, Mask, Network
from kanbench.network.ladder import Ladder
from kanbench.network.size import output_sizes, size_shares

# A search may take another path if a last digit changes, as it does with the units. So it sees fewer digits,
# unless the rows turn out to be so exact that those matter.
_STEADY_BITS = 26
_NEARLY_EXACT = 1e-11  # of the variance


class _Output(NamedTuple):
    spline: Network
    steps: list[Step]
    error_scale: float  # turns a share of the deviance of f into a share of the target's
    traces: tuple[Trace, ...]
    problem: Problem  # the rows and weights that the constants were fitted on, in the target's unit


def _reductions(table: Problem, inputs: Sequence[Quantity], target: Quantity) -> list[Reduction]:
    """The most promising first."""
    may_shift = table.loss == Loss() and table.settings.loss not in RELATIVE
    if target.unit.zero and not may_shift:
        raise InputError(
            f"The {table.settings.loss} loss depends on where the zero of {target.name!r} lies. "
            "Give it in kelvin, or choose another loss."
        )
    found, refusals = [], []
    for system in systems(table, inputs, target, may_shift):
        try:
            found += proposals(system)
        except InputError as refusal:
            refusals.append(refusal)
    reductions = [reduction for _, reduction in sorted(found, key=lambda pair: pair[0])]
    if table.settings.loss != "squared_error":
        reductions = [reduction for reduction in reductions if not (reduction.scales <= 0).any()]
    if reductions := [reduction for reduction in reductions if reduction.usable.any()]:
        wanted = np.count_nonzero(table.monotone)  # directions, which a search keeps only if groups take them
        return [r for r in reductions if np.count_nonzero(r.directions) == wanted] or reductions
    raise (
        refusals[0]
        if refusals
        else InputError(
            f"No product of the inputs with the dimension of {target.name!r} is above zero on the rows."
        )
    )


def _steps(reduction: Reduction, ladder: Ladder, raw: Problem, judged: Judged) -> list[Step]:
    """Each rung is proved again, on the columns."""
    table, steps = reduction.system.table, []
    for position, rung in enumerate(ladder.rungs):
        restored = reduction.restored(rung.network)
        network = bounded(table, restored)
        size = output_sizes(network)[0]
        if size > (table.settings.max_size or math.inf):
            continue
        if table.admits(network, table.tight_box):
            stated = state(raw, restored, judged)
            if table.settings.loss in RELATIVE:  # f has the same error, and knows which rows it never saw
                stated = stated._replace(error=rung.errors[0])
            error = rung.validation_errors[0] ** (2 if raw.norm else 1)
            steps.append(ranked(Step(network, size, error, rung.origins[0], stated), table.settings))
        elif position == ladder.default and table.is_constrained:
            raise InputError(
                "The equation between the dimensionless groups cannot be proved monotone in the columns. "
                "Fit without monotonic_cst, or without dimensionless."
            )
    if not steps:
        raise InputError(
            f"max_size={table.settings.max_size} leaves no room for a dimensionally consistent equation."
        )
    return rising(steps)


def _on_columns(
    reduction: Reduction, ladder: Ladder, rows: Ints, weights: Floats, validation: Mask | None
) -> tuple[Problem, Judged, float]:
    """The fit of f as a problem for the target itself; the rows that judge it; and the deviance of a constant
    f over that of a constant target, under the weights that the fit had."""
    table, reduced = reduction.system.table, ladder.rungs[ladder.best].network
    read = {j for rung in ladder.rungs for j in reduction.restored(rung.network).used_inputs}
    rows = rows[complete_rows(table, np.array(sorted(read), dtype=np.int64))[rows]]
    X = table.filled_inputs()[rows]  # no rung reads those gaps
    groups = np.nan_to_num(reduction.inner.predict(X))
    given = Problem.of(groups, reduction.targets[rows], table.settings, weights[rows], reduction.levels)
    fitted, noise = weighted(for_target(given, given.y), reduced.predict(groups)[:, 0])
    everyone = for_target(replace(table.subset(rows), X=X), table.y[rows])
    is_held = np.zeros(len(rows), dtype=bool) if validation is None else validation[rows]
    judged = Judged(everyone, ~noise.is_outlier, is_held, validation is not None)
    raw, scales = everyone.subset(judged.is_fitted), np.abs(reduction.scales[rows[judged.is_fitted]])
    raw = raw if raw.norm else replace(raw, weights=fitted.weights / scales ** (2 - table.loss.family))
    return raw, judged, fitted.null_deviance / raw.null_deviance if raw.null_deviance else 0.0


def _least_error(result: Result) -> float:
    return result.ladder.rungs[result.ladder.best].validation_errors[0] if result.ladder else math.inf


def _fit_output(
    table: Problem, inputs: Sequence[Quantity], target: Quantity, validation: Mask | None, began: float
) -> _Output:
    trial = best_trial(_reductions(table, inputs, target), table.settings)
    reduction, rows = trial.reduction, np.flatnonzero(trial.reduction.usable)
    is_squared = table.settings.loss == "squared_error"
    weights = table.weights * (noise_weights(trial) if is_squared else loss_weights(reduction))
    result = trial.result
    if not (trial.is_exact and table.settings.symbolic and len(rows) <= SCORED_ROWS):
        fit = partial(fit_reduced, reduction, table.settings, rows, weights, validation, began)
        result = fit() if trial.is_exact else fit(bits=_STEADY_BITS)
        if not trial.is_exact and _least_error(result) < _NEARLY_EXACT:
            result = min(fit(), result, key=_least_error)
    spline = reduction.restored(result.spline)
    if result.ladder is None:
        return _Output(spline, [], 1.0, (), table)
    check_complete(reduction, result.ladder.rungs[result.ladder.best].network)
    raw, judged, scale = _on_columns(reduction, result.ladder, rows, weights, validation)
    return _Output(spline, _steps(reduction, result.ladder, raw, judged), scale, result.traces, raw)


def _with_shared_groups(network: Network) -> Network:
    """Each output came with its own copy of the groups."""
    return surgery.without_copies(network, only_named=True)


def find_dimensionless_equations(
    quantities: tuple[Sequence[Quantity], Sequence[Quantity]],
    X: Floats,
    Y: Floats,
    settings: Settings,
    weights: Floats | None = None,
    levels: Sequence[int] | None = None,
    monotone: Sequence[int] | None = None,
    validation: Mask | None = None,
    start: Network | None = None,
    began: float | None = None,
    ranges: Mapping[int, tuple[float, float]] | None = None,
) -> Result:
    """As `find_equations`. `quantities` describes the numeric inputs and the targets."""
    if start is not None:
        raise InputError("A dimensionless fit cannot start from a network of the raw columns.")
    if settings.loss not in RELATIVE and (settings.loss in WORST or settings.tolerance):
        raise InputError(
            "A dimensionless fit takes a worst error or a tolerance only as a share: choose the loss "
            "max_relative_error or relative_error."
        )
    (inputs, targets), began = quantities, began or time.time()
    check_time_suffices(settings, len(X), X.shape[1], Y.shape[1])
    order = np.random.default_rng(settings.seed).permutation(len(X))
    weights = None if weights is None else weights[order]
    validation = None if validation is None else validation[order]
    table = Problem.of(X[order], Y[order, 0], settings, weights, tuple(levels or ()), monotone)
    table = table.covering(ranges or {})
    outputs = []
    with thread_pools().limit(limits=1), np.errstate(all="ignore"):
        for k, target in enumerate(targets):
            seconds = settings.max_time and settings.max_time * (k + 1) / len(targets)
            own = replace(settings, effort=effort_per_output(settings, len(targets)), max_time=seconds)
            problem = replace(table, y=Y[order, k], settings=own)
            outputs.append(_fit_output(problem, inputs, target, validation, began))
        spline = _with_shared_groups(surgery.join([output.spline for output in outputs]))
        if not settings.symbolic:
            return Result(spline, None)
        ladder = assemble([o.steps for o in outputs], [(o.error_scale, 0.0) for o in outputs], table)
    networks = (_with_shared_groups(rung.network) for rung in ladder.rungs)
    rungs = tuple(
        replace(rung, network=network, sizes=size_shares(network))
        for rung, network in zip(ladder.rungs, networks, strict=True)
    )
    traces = tuple(trace for output in outputs for trace in output.traces)
    return Result(spline, replace(ladder, rungs=rungs), traces, tuple(output.problem for output in outputs))
