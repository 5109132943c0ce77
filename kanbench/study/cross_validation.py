"""Scores for a model that was fitted on every row, from fits that each left some of the rows out."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from kanbench.models.equation.model import EquationModel
from kanbench.network.graph import Floats
from kanbench.network.ladder import Ladder
from kanbench.study.protocol import Sample, rung_predictions


@dataclass(frozen=True)
class Fold:
    """The rows that one fit left out, with what it made of them."""

    test: Sample
    predictions: dict[str, Floats]  # by stage
    model: EquationModel | None


def pooled_stages(folds: Sequence[Fold]) -> dict[str, Floats]:
    """Pooled, since a fold of two or three rows has no R² of its own."""
    return {stage: np.vstack([fold.predictions[stage] for fold in folds]) for stage in folds[0].predictions}


def pooled_rungs(ladder: Ladder, folds: Sequence[Fold]) -> list[Floats]:
    """For each rung, the held-out predictions of the folds' own equations of no greater size."""
    parts = []
    for fold in folds:
        assert fold.model is not None and fold.model.ladder is not None
        own = rung_predictions(fold.model, fold.test.X)
        parts.append(
            [
                np.column_stack(
                    [own[best_within(fold.model.ladder, j, size)][:, j] for j, size in enumerate(rung.sizes)]
                )
                for rung in ladder.rungs
            ]
        )
    return [np.vstack(by_fold) for by_fold in zip(*parts, strict=True)]


def best_within(ladder: Ladder, output: int, size: int) -> int:
    """The rung that its own fit holds most accurate within that size, or else its shortest."""
    allowed = [number for number, rung in enumerate(ladder.rungs) if rung.sizes[output] <= size]
    return min(allowed, key=lambda number: ladder.rungs[number].validation_errors[output], default=0)
