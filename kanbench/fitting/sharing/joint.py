"""Several outputs as one least-squares problem."""

from collections.abc import Sequence
from dataclasses import dataclass, fields
from functools import cached_property
from typing import Any

import numpy as np

from kanbench.fitting.problem.problem import Problem
from kanbench.fitting.problem.rows import Rows
from kanbench.network.graph import Floats


@dataclass(frozen=True, eq=False)
class JointProblem(Problem):
    """`y` and `weights` hold the outputs one after another. It serves the solver and the rounding."""

    @classmethod
    def on(
        cls, table: Problem, X: Floats, targets: Sequence[Floats], weights: Sequence[Floats]
    ) -> "JointProblem":
        parts: dict[str, Any] = {
            field.name: getattr(table, field.name) for field in fields(table) if field.init
        }
        parts.update(X=X, y=np.concatenate(targets), weights=np.concatenate(weights))
        return cls(**parts)

    @cached_property
    def rows(self) -> Rows:
        return super().rows._replace(
            targets=self.y.reshape(-1, len(self.X)), root_weights=self.root_weights.reshape(-1, len(self.X))
        )

    @cached_property
    def null_deviance(self) -> float:
        y, weights = self.y.reshape(-1, len(self.X)), self.weights.reshape(-1, len(self.X))
        return float(np.sum(weights * (y - np.average(y, 1, weights, keepdims=True)) ** 2))
