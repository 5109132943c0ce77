"""Choosing, on the validation rows, which of the searched equations are worth finishing."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from kanbench.fitting.problem.problem import Problem
from kanbench.fitting.search.scoring import Scored
from kanbench.fitting.search.workshop import Workshop
from kanbench.network.graph import Floats, Network

_RUNGS = 11
_CLOSE = 0.05  # in score for each row, which is about a share of the error
_MAX_LENIENCY = 0.04  # a standard error from a few wild rows must not excuse a much worse equation
_STEEP = 6  # past ample accuracy, the error must fall as this power of the size


class Choice(NamedTuple):
    networks: list[Network]  # shortest first
    errors: list[float]
    default: int


def _null_deviance(validation: Problem) -> float:
    return validation.null_deviance if validation.null_deviance > validation.floor else math.inf


def ample(problem: Problem) -> float:
    """The unexplained share below which more accuracy is worth little length. More effort asks for more."""
    return 1e-5 / max(problem.settings.effort, 1) ** 2


def unexplained(validation: Problem, network: Network) -> float:
    """The share of the validation rows' variance, or deviance, that is left."""
    return float(validation.row_deviances(network).sum()) / _null_deviance(validation)


def _front(shops: Sequence[Workshop]) -> list[Scored]:
    """By size, the equations that beat every shorter one, and the baseline."""
    baseline, front = shops[0].baseline, list[Scored]()
    archive = [*filter(None, [baseline]), *(scored for shop in shops for scored in shop.archive.values())]
    for scored in sorted(archive, key=lambda scored: (scored.size, scored is not baseline, scored.score)):
        if scored.size <= shops[0].max_size and (
            not front
            or scored is baseline
            or scored.score < front[-1].score
            or scored.deviance < 0.98 * front[-1].deviance
        ):
            front.append(scored)
    return front


def _enough(front: list[Scored], shares: Floats, fitted: Problem, limit: float) -> int:
    """On nearly noise-free rows every correction is significant. Stop where they no longer repay their
    length; an exact law always does."""
    shares = np.maximum(shares, [scored.deviance / (fitted.null_deviance + fitted.floor) for scored in front])
    costs = np.log(shares + 1e-300) + _STEEP * np.log([scored.size for scored in front])
    return int(np.where(shares < limit, costs, np.inf).argmin()) if shares.min() < limit else len(front) - 1


def choose(shops: Sequence[Workshop], validation: Problem, consensus: Problem | None) -> Choice:
    """An equation's merit blends its validation error with its score on the fitted rows, which steadies the
    choice when the validation rows are few. The default is the shortest within a standard error of the best.
    Straying from the `consensus` counts as validation error.
    """
    fitted, front, baseline = shops[0].problem, _front(shops), shops[0].baseline
    errors = np.array([validation.row_deviances(scored.network) for scored in front])
    totals = errors.sum(axis=1) + 1e3 * fitted.floor
    if consensus:
        strays = [consensus.row_deviances(scored.network).mean() for scored in front]
        totals += validation.weights.sum() * np.array(strays)
    shares = errors.sum(axis=1) / _null_deviance(validation)
    trust = 0.7 * validation.n_rows / (validation.n_rows + 50)
    scores = np.array([min(scored.score / fitted.n_rows, 1e9) for scored in front])
    merits = trust * np.log(totals) + (1 - trust) * scores
    limit = next((total for scored, total in zip(front, totals, strict=True) if scored is baseline), math.inf)
    best = int(np.where(totals <= limit, merits, np.inf).argmin())
    doubt = ((errors - errors[best]) / totals[best]).std(axis=1) * math.sqrt(validation.n_rows)
    as_good = merits - merits[best] <= trust * np.fmin(doubt, _MAX_LENIENCY)
    default = int(np.flatnonzero(as_good & (totals <= limit))[0])
    # One that is shorter and validates better wins too, unless the fitted rows speak clearly against it.
    close = scores - scores[default] < _CLOSE
    default = int(np.flatnonzero(close & (totals <= totals[default]))[0])
    if baseline is None:
        default = _enough(front[: default + 1], shares[: default + 1], fitted, ample(validation))
    sizes = np.array([scored.size for scored in front])
    caps = np.geomspace(max(min(6, sizes[best]), 1), sizes[best], _RUNGS) + 1e-9
    picked = sorted({default, best} | {int(merits[sizes <= cap].argmin()) for cap in caps})
    picked = [i for n, i in enumerate(picked) if i == default or (shares[i] < shares[picked[:n]]).all()]
    return Choice([front[i].network for i in picked], shares[picked].tolist(), picked.index(default))
