"""One output's problem under the loss that the settings name."""

from dataclasses import replace
from typing import TypeVar

import numpy as np

from kanbench.fitting.problem.norms import Norm
from kanbench.fitting.problem.problem import Problem
from kanbench.loss_names import RELATIVE, WORST
from kanbench.network.agreement import over_squares
from kanbench.network.graph import Floats

P = TypeVar("P", bound=Problem)


def for_target(table: P, y: Floats) -> P:
    """`table` has the weights as they were given. A worst error counts every row alike."""
    name, weights = table.settings.loss, table.weights
    levels = {"absolute_error": 0.5, "quantile": table.settings.quantile} | dict.fromkeys(WORST)
    if name in WORST:
        weights = np.ones(len(y))
    if name in RELATIVE:
        weights = weights * over_squares(y)
        weights /= weights.mean()
    return replace(table, y=y.copy(), weights=weights, norm=Norm(levels[name]) if name in levels else None)


def given_weights(problem: Problem) -> Floats:
    """The inverse: in proportion to the weights that were given."""
    if problem.settings.loss not in RELATIVE:
        return problem.weights
    weights = problem.weights / over_squares(problem.y)
    return weights / weights.mean()
