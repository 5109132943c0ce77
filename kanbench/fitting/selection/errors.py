"""Estimating each equation's error on new rows, which is also the figure that chooses between them."""

import math

import numpy as np

from kanbench.fitting.problem.problem import Problem
from kanbench.fitting.search.objective import Candidate
from kanbench.network.graph import Floats

_VALIDATION_WEIGHT = 0.5  # of many random validation rows, against the left-out errors of all the others
_VALIDATION_ROWS = 100  # at which they get half of that weight
_GIVEN_WEIGHT, _GIVEN_ROWS = 0.9, 10  # for the user's own, which may be other groups or a later period
_LARGEST_EXPONENT = 50


def _optimism(members: list[Candidate]) -> Floats:
    """What choosing its form has gained each equation by chance, in units of the score.

    From one equation to a longer one, a gain no larger than the price of the added length may be all chance.
    Of a larger gain, the share price / gain of that price is counted, so a part that is plainly real counts
    little.
    """
    optimism, last = np.zeros(len(members)), 0
    for i, member in enumerate(members[1:], start=1):
        price = max(member.length - members[last].length, 0)
        gain = members[last].score - member.score + price
        optimism[i] = optimism[last] + (price * price / gain if gain > price else price)
        last = i if member.score < members[last].score else last
    return optimism


def validation_weight(rows: int, is_given: bool) -> float:
    """Of the error on that many validation rows, against the left-out error of the others."""
    most, half = (_GIVEN_WEIGHT, _GIVEN_ROWS) if is_given else (_VALIDATION_WEIGHT, _VALIDATION_ROWS)
    return most * rows / (rows + half)


def estimated_errors(
    members: list[Candidate], searched: Problem, validation: Problem | None, is_given: bool
) -> Floats:
    """As shares of the null deviance, for equations in the order of their size."""
    scores = np.array([member.score for member in members])
    optimism = _optimism(members)
    rows = searched.score_rows(searched.unexplained(members[int(scores.argmin())].left_out))
    errors = np.array([member.left_out for member in members])
    errors *= np.exp(np.minimum(optimism / rows, _LARGEST_EXPONENT))
    # Past the best score an equation has only its left-out error in its favour, and pays for its length in
    # full.
    best = int(scores.argmin())
    growth = np.exp(np.minimum((scores[best:] - scores[best]) / rows, _LARGEST_EXPONENT))
    errors[best:] = np.maximum(errors[best:], errors[best] * growth)
    errors /= searched.weights.sum()
    variance = searched.null_deviance / searched.weights.sum()
    if validation is not None:
        weight = validation_weight(validation.n_rows, is_given)
        held_out = np.array([validation.deviance(member.network) for member in members])
        errors = weight * held_out / validation.weights.sum() + (1 - weight) * errors
    return errors / variance if variance > 0 and math.isfinite(variance) else 0 * errors
