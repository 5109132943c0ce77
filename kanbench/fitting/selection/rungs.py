"""Choosing one output's rungs, and joining all outputs' into the ladder."""

import math
from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple, Protocol

import numpy as np

from kanbench.fitting.problem.losses import LOG_ODDS, LOGIT
from kanbench.fitting.problem.problem import EXACT, Problem
from kanbench.fitting.search.objective import Candidate
from kanbench.fitting.selection.stated import NOT_STATED, Stated
from kanbench.fitting.settings import Settings
from kanbench.loss_names import QUANTILES, WORST
from kanbench.network.certificate import as_certificate
from kanbench.network.graph import Floats, Network
from kanbench.network.intervals import GAP_LOW, HIGH, LOW
from kanbench.network.ladder import Certificate, Ladder, Rung
from kanbench.network.simplify import lone_linear
from kanbench.network.surgery import join

READABLE_SIZE = 80
KEPT_SIZES = (15, 30, 60, READABLE_SIZE)  # tidying takes no equation past one of these
# A rung is the best equation within each of these sizes. 74 leaves room for tidying to add a few nodes.
RUNG_SIZES = (1, 4, 7, 10, 15, 22, 30, 45, 60, 74, READABLE_SIZE, *(round(120 * 1.5**k) for k in range(12)))
_WIDEST_STEP = 1.5  # in size, from one rung to the next
# Up to two rungs lie past the best. They fit the rows more closely by this factor, though not by enough to
# trust, and have at most twice its size and this many nodes.
_CLOSER, _BEYOND_BEST = 0.85, 12
_NODE_WORTH = 0.004  # the share of the error that a node must remove, to be worth reading
_EXPLAINED_PART = 1 / 3  # a weak signal, such as that of claims, is all that its user has to work with
_SIGNIFICANCE = 1.5  # the score that a node must earn beyond its price, so that chance terms stay out
_CLASS_SIGNIFICANCE = 1.0
# Up to this many rows that is waived for a plain slope, which may be real and not earn it; from twice as many
# it holds in full.
_FEW_ROWS, _SLOPE_NODES = 50, 3
_AMPLE = 1e-4  # below this unexplained share, a gain counts for only the next figure of its logarithm
_AMPLE_WORTH = 0.03
_MARGINS = (1.0, 0.3, 0.1, 0.01)  # shares of the full margin that a narrower box may keep


class Step(NamedTuple):
    """One output's equation on one rung."""

    network: Network
    size: int
    error: float  # on the rows that are no outliers
    origin: str
    stated: Stated = NOT_STATED


def ranked(step: Step, settings: Settings) -> Step:
    """With the error by which rungs are chosen."""
    return step._replace(error=max(step.stated.share**2, EXACT)) if settings.ranks_by_stated_error else step


class Sized(Protocol):
    @property
    def network(self) -> Network: ...

    @property
    def size(self) -> int: ...


def _slopes(network: Network) -> int:
    """The plain slopes of the output or, behind a logistic link, of the log-odds."""
    top = next((node for node in network.nodes if node.name == LOG_ODDS), network.nodes[-1])
    return sum(lone_linear(term) is not None for term in top.terms)


def readable(equations: Sequence[Sized], errors: Floats, problem: Problem) -> int:
    """The position that minimises log(error) + a price for each node, among those short enough to read and no
    longer than the last whose added nodes are plainly significant.

    Where little can be explained, an error is measured against part of the explained share instead.
    """
    nodes = np.array([equation.size for equation in equations])
    least, rows = float(errors.min()), problem.n_rows
    slopes = np.array([_slopes(equation.network) for equation in equations])
    waived = _SLOPE_NODES * slopes * min(max(2 - rows / _FEW_ROWS, 0), 1)
    evidence = rows * np.log(errors + 1e-30) + _SIGNIFICANCE * (nodes - waived)
    if problem.loss.link == LOGIT:  # the noise is known, and neither the link nor a slope is a choice
        is_linked = np.array([LOG_ODDS in (node.name for node in e.network.nodes) for e in equations])
        chosen = nodes - problem.loss.link_size * is_linked - _SLOPE_NODES * slopes
        evidence = problem.null_deviance * errors + _CLASS_SIGNIFICANCE * chosen
    longest = max(min(READABLE_SIZE, nodes[evidence.argmin()]), nodes.min())
    logs = np.log(errors - least + min(least, max(_EXPLAINED_PART * (1 - least), 1e-3)) + 1e-30)
    logs = np.where(errors < _AMPLE, math.log(_AMPLE) + _AMPLE_WORTH * (logs - math.log(_AMPLE)), logs)
    return int(np.where(nodes <= longest, logs + _NODE_WORTH * nodes, np.inf).argmin())


def worth_finishing(members: Sequence[Candidate], errors: Floats, problem: Problem) -> list[int]:
    """Positions among equations in the order of their size."""
    sizes = [m.size for m in members]
    deviances = np.array([m.deviance for m in members])
    best = int(errors.argmin())
    front = [i for i in range(best + 1) if errors[i] < errors[:i].min(initial=np.inf)]
    chosen = {max(i for i in front if sizes[i] <= max(limit, sizes[0])) for limit in RUNG_SIZES}
    chosen |= {best, readable(members, errors, problem)}
    for shorter, longer in zip(front, front[1:], strict=False):
        if sizes[longer] > _WIDEST_STEP * sizes[max(i for i in chosen if i <= shorter)]:
            chosen.add(shorter)
    longest = 2 * sizes[best] + _BEYOND_BEST
    if beyond := [
        i
        for i in range(best + 1, len(sizes))
        if deviances[i] < _CLOSER * deviances[best] and sizes[i] <= longest and errors[i] < 1
    ]:
        chosen |= {min(beyond, key=errors.__getitem__), min(beyond, key=deviances.__getitem__)}
    return sorted(chosen)


def rising(steps: list[Step], past_best: bool = True) -> list[Step]:
    """Tidying changes sizes. Up to the best, a step gives way to a better one that is no longer."""
    ordered = sorted(steps, key=lambda step: (step.size, step.error))
    best = min(steps, key=lambda step: step.error)
    kept: list[Step] = []
    for step in ordered:
        if not kept or (step.size > kept[-1].size and (step.error < kept[-1].error or step.size > best.size)):
            kept.append(step)
    return [step for step in kept if past_best or step.size <= best.size]


def certificate(problem: Problem, network: Network) -> Certificate:
    """On the wide box or, where a pole lies within that, with as much margin at each end as can be proved."""
    box = problem.wide_box
    if not problem.admits(network, box):
        box = problem.tight_box.copy()
        for j in range(problem.n_inputs):
            trial = box.copy()
            trial[j, GAP_LOW:] = 0
            box = trial if problem.admits(network, trial) else box
            for end, share in ((end, share) for end in (LOW, HIGH) for share in _MARGINS):
                if box[j, end] == problem.tight_box[j, end]:
                    trial = box.copy()
                    trial[j, end] = share * problem.wide_box[j, end] + (1 - share) * box[j, end]
                    box = trial if problem.admits(network, trial) else box
    known = problem.bounds(network, box)
    assert known is not None and problem.admits(network, box), "each output was proved alone"
    known[list(network.outputs), :GAP_LOW] = known[list(network.outputs), :GAP_LOW].clip(
        *problem.settings.limits
    )
    low, high = (end if math.isfinite(end) else None for end in problem.settings.limits)
    return replace(as_certificate(network, known, problem.monotone), required=(low, high))  # see `bounded`


def _shortest_within(steps: list[Step], tolerance: float) -> int:
    """Or else the nearest to it."""
    return int(np.maximum([step.stated.error for step in steps], tolerance).argmin())


def _choices(
    outputs: list[list[Step]], problem: Problem, tolerance: float | None
) -> tuple[list[tuple[int, ...]], tuple[int, ...], tuple[int, ...]]:
    """For each rung, the position of each output's step; and those of the readable and of the best rung."""
    errors = [np.array([step.error for step in steps]) for steps in outputs]
    easy = tuple(readable(steps, e, problem) for steps, e in zip(outputs, errors, strict=True))
    easy = tuple(_shortest_within(steps, tolerance) for steps in outputs) if tolerance else easy
    best = tuple(int(e.argmin()) for e in errors)
    if len(outputs) == 1:
        return [(i,) for i in range(len(outputs[0]))], easy, best
    limited = (
        tuple(
            max([0, *(i for i in range(top + 1) if steps[i].size <= limit)])
            for steps, top in zip(outputs, best, strict=True)
        )
        for limit in RUNG_SIZES
    )

    def totals(choice: tuple[int, ...]) -> tuple[int, float]:
        steps = [steps[i] for steps, i in zip(outputs, choice, strict=True)]
        return sum(step.size for step in steps), sum(step.error for step in steps)

    choices: list[tuple[int, ...]] = []
    for choice in sorted({easy, best, *limited}, key=lambda choice: (totals(choice), choice)):
        if not choices or totals(choice)[1] < totals(choices[-1])[1] or (tolerance and choice == easy):
            choices.append(choice)
    if tolerance:
        return choices, easy, best
    # The readable choice gives way to a shorter one that is better.
    return choices, max((c for c in choices if totals(c)[0] <= totals(easy)[0]), key=totals), choices[-1]


def assemble(
    outputs: list[list[Step]], outlier_errors: Sequence[tuple[float, float]], table: Problem
) -> Ladder:
    """Each output's stated error is `scale * error + offset`, by its pair of `outlier_errors`."""
    choices, easy, best = _choices(outputs, table, table.settings.tolerance)
    rungs = []
    for choice in choices:
        steps = [steps[i] for steps, i in zip(outputs, choice, strict=True)]
        network = join([step.network for step in steps])
        errors = tuple(
            scale * step.error + offset for step, (scale, offset) in zip(steps, outlier_errors, strict=True)
        )
        if table.settings.loss in (*WORST, *QUANTILES):
            errors = tuple(step.stated.share for step in steps)
        elif table.settings.tolerance:
            errors = tuple(step.error for step in steps)
        sizes = tuple(step.size for step in steps)
        origins = tuple(step.origin for step in steps)
        stated = tuple(step.stated.error for step in steps), tuple(step.stated.agreement for step in steps)
        stated = ((), ()) if table.loss.link == LOGIT else stated
        rungs.append(Rung(network, certificate(table, network), sizes, errors, origins, *stated))
    return Ladder(tuple(rungs), choices.index(easy), choices.index(best), table.settings.tolerance)
