"""Bringing a formula within its constraints, by the exchange method.

The constraints are asked of a set of points, with a small margin, through a steep penalty. Each place at
which the proof then fails joins those points.
"""

from dataclasses import replace

import numpy as np

from kanbench.fitting.given.refining import refined
from kanbench.fitting.given.slopes import Slopes
from kanbench.fitting.given.squares import Linearised, Squares
from kanbench.fitting.given.subdivision import PiecewiseProblem
from kanbench.fitting.problem.losses import IDENTITY
from kanbench.formulas.lowering import Draft, printed_network
from kanbench.network.graph import Floats
from kanbench.network.intervals import HIGH, LOW

_POINTS = 200
_AT_AN_END = 0.25  # the chance that a point lies at each end of an input's range
_STEP = 1e-4  # of an input's range, over which a slope is taken
_MARGINS = (1e-5, 1e-4, 1e-3, 1e-3, 1e-2, 1e-2, 3e-2, 1e-1)  # of the target's spread over an input's range
_STIFFNESS = (1e-1, 1e1, 1e3, 1e5)  # of the penalty on one point, against all rows together
_MOST_ROWS = 20_000


class _Penalised(Squares):
    """Each of `sides @ (the formula at the points)` should be at least its `least`."""

    stiffness = 1.0

    def require(self, points: Floats, sides: Floats, least: Floats) -> None:
        self.at_points = Slopes(self.network, self.slopes.positions.tolist(), points)
        self.sides, self.least = sides, least

    def linearise(self, values: Floats) -> Linearised | None:
        theta, passed = self.at_points.forward(values)
        if (found := super().linearise(values)) is None or not self.at_points.is_defined(theta, passed):
            return None
        shortfall = np.minimum(self.sides @ passed.nodes[self.slopes.output] - self.least, 0)
        weights = self.stiffness * np.linalg.norm(self.root_weights) * (shortfall < 0)

        def jacobian() -> Floats:
            slopes = self.at_points.backward(theta, passed, np.ones(self.sides.shape[1]))[0]
            return np.hstack([found[1](), slopes @ self.sides.T * weights])

        return np.concatenate([found[0], weights * shortfall]), jacobian


def _requirements(problem: PiecewiseProblem, points: Floats, margin: float) -> tuple[Floats, Floats, Floats]:
    """For each direction, the slope from each point towards the middle of that input's range."""
    low, high = problem.tight_box[:, LOW], problem.tight_box[:, HIGH]
    directed = np.flatnonzero(problem.monotone * (high > low))
    count = len(points)
    everywhere, sides = [points], np.zeros((len(directed), count, 1 + len(directed), count))
    for k, j in enumerate(directed):
        steps = np.where(points[:, j] < (low[j] + high[j]) / 2, _STEP, -_STEP)
        everywhere.append(points + np.outer(steps, (high - low) * (np.arange(len(low)) == j)))
        sides[k, :, k + 1] = np.diag(problem.monotone[j] / steps)
        sides[k, :, 0] = -sides[k, :, k + 1]
    rows = sides.reshape(len(directed) * count, -1)
    return np.vstack(everywhere), rows, np.full(len(rows), margin * np.std(problem.y))


def constrained(problem: PiecewiseProblem, draft: Draft, rng: np.random.Generator) -> Draft:
    """The draft itself, if it meets the constraints or no constants can be found that do."""
    box, sample = problem.tight_box, problem.variant(_MOST_ROWS, problem.is_tight)
    if not problem.is_constrained or problem.admits(printed_network(draft), box):
        return draft
    shares = (rng.random((_POINTS, problem.n_inputs)) - _AT_AN_END) / (1 - 2 * _AT_AN_END)
    points = box[:, LOW] + shares.clip(0, 1) * (box[:, HIGH] - box[:, LOW])
    is_category = np.array(problem.levels) > 0
    points[:, is_category] = sample.X[rng.integers(sample.n_rows, size=_POINTS)][:, is_category]
    trial, loss = draft, replace(problem.loss, link=IDENTITY)
    for margin in _MARGINS:
        mean = printed_network(trial).predict(sample.X)[:, 0]
        squares = _Penalised(trial, sample.X, sample.y, loss.working(sample.y, mean, sample.root_weights)[0])
        squares.require(*_requirements(problem, points, margin))
        values = squares.start
        for squares.stiffness in _STIFFNESS:
            values = squares.descend(values).values
        trial = squares.drafted(values)
        if (piece := problem.cover(printed_network(trial), box, with_constraints=True)[1]) is None:
            closer = refined(problem, trial, keeps_proof=True)
            return closer if problem.admits(printed_network(closer), box) else trial
        points = np.vstack([points, np.where(is_category, piece[:, LOW], piece[:, [LOW, HIGH]].mean(axis=1))])
    return draft
