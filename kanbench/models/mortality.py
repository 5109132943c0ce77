"""Death rates by age and year: spline KANs that start from the classical models. The designs are our own."""

from collections.abc import Sequence
from typing import Any, Self

import numpy as np
import pandas as pd
from threadpoolctl import threadpool_limits

from kanbench.errors import InputError
from kanbench.fitting.problem.problem import Problem
from kanbench.fitting.settings import Settings, check_settings
from kanbench.fitting.splines import curves
from kanbench.fitting.splines.training import train
from kanbench.models.base.inputs import TableRegressor
from kanbench.network.constants import ONE, ZERO
from kanbench.network.graph import Floats, Network, Node, Shape, Spline, Term

AGE, YEAR, COHORT = range(3)
STARTS = ("age_period", "lee_carter", "age_period_cohort")

_MAX_DISTINCT = 400  # the classical models have a constant for each age, year and cohort
_COHORT_NODE = Node(ZERO, (Term(ONE, (Shape(YEAR),)), Term(-ONE, (Shape(AGE),))))


def _network(bias: float, products: Sequence[Sequence[Spline]]) -> Network:
    return Network(2, (_COHORT_NODE, Node(bias, tuple(Term(ONE, tuple(p)) for p in products))), (3,))


def _polyline(source: int, points: Floats, values: Floats) -> Spline:
    return Spline(source, (points[0], *points.tolist(), points[-1]), tuple(values.tolist()), 1)


class MortalityKAN(TableRegressor):
    """Poisson deaths. X holds age, then year; y is deaths / exposure, and `sample_weight` the exposure.

    | start | classical log rate | the KAN's, with cubic splines |
    |---|---|---|
    | age_period | a(x) + k(t) | the same: a [2, 1] KAN |
    | lee_carter | a(x) + b(x) k(t) | adds g(t - x) |
    | age_period_cohort | a(x) + k(t) + g(t - x) | adds b(x) m(t) |

    Parameters
    ----------
    start : {"age_period", "lee_carter", "age_period_cohort"}, default="lee_carter"
        The classical model that is fitted first.
    grid : int, default=25
        The number of intervals of each spline. The cohort's has twice as many.
    smoothness : float, default=1.0
        Multiplies the penalty on the splines' curvature.
    """

    loss = "poisson"

    def __init__(self, start: str = "lee_carter", grid: int = 25, smoothness: float = 1.0) -> None:
        self.start = start
        self.grid = grid
        self.smoothness = smoothness

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        check_settings(Settings(grid=self.grid, smoothness=self.smoothness))
        if self.start not in STARTS:
            raise InputError(f"start must be one of {', '.join(STARTS)}, not {self.start!r}.")
        data = self._prepare_training(X, y, sample_weight)
        if data.levels != (0, 0) or data.Y.shape[1] != 1 or data.weights is None:
            raise InputError(
                "Give two numeric columns, age and year; one rate; and the exposure as sample_weight."
            )
        points = [np.unique(u) for u in (*data.X.T, data.X[:, YEAR] - data.X[:, AGE])]
        if not all(4 <= len(values) <= _MAX_DISTINCT for values in points):
            raise InputError(f"There must be from 4 to {_MAX_DISTINCT} distinct ages, years and cohorts.")
        rate, weights = data.Y[:, 0].copy(), data.weights / data.weights.mean()

        def trained(network: Network, smoothness: float) -> Network:
            problem = Problem.of(data.X, rate, Settings(loss=self.loss, smoothness=smoothness), weights)
            for _ in range(2):  # the second time with the noise that is really left
                network = train(problem, network, 30, tolerance=1e-6).network
            return network

        with threadpool_limits(1):
            self.classical_ = trained(self._classical(points, float(np.log(weights @ rate / len(rate)))), 0.0)
            self.network_ = trained(self._smoothed(points), self.smoothness)
        return self

    def _classical(self, points: list[Floats], bias: float) -> Network:
        def flat(source: int, value: float = 0.0) -> Spline:
            return _polyline(source, points[source], np.full(len(points[source]), value))

        period = [flat(AGE, 1.0), flat(YEAR)] if self.start == "lee_carter" else [flat(YEAR)]
        cohort = [[flat(COHORT)]] if self.start == "age_period_cohort" else []
        return _network(bias, [[flat(AGE)], period, *cohort])

    def _smoothed(self, points: list[Floats]) -> Network:
        """The classical curves as cubic splines, and the new term at zero."""

        def grid(source: int) -> Spline:
            # Mortality changes fastest in childhood, so the ages' knots are densest there.
            share = np.linspace(0, 1, 200) ** (2 if source == AGE else 1)
            count = min(self.grid * (2 if source == COHORT else 1), len(points[source]) - 3)
            return curves.line(source, points[source][0] + np.ptp(points[source]) * share, count, 3)

        bias, terms, _ = self.classical_.nodes[-1]
        products = [
            [curves.resampled(factor, grid(factor.source)) for factor in term.factors] for term in terms
        ]
        if self.start == "lee_carter":
            products.append([grid(COHORT)])
        elif self.start == "age_period_cohort":
            trend = curves.line(YEAR, points[YEAR], min(self.grid, 6), 3, 1 / points[YEAR].std())
            products.append([grid(AGE), trend])
        return _network(bias, products)

    def predict(self, X: Any) -> Floats:
        """The KAN's death rates."""
        rows = self._prepare_rows(X).X
        return self._shaped(np.exp(self.network_.predict(rows)))

    def predict_classical(self, X: Any) -> Floats:
        """The rates of the classical model that it started from."""
        rows = self._prepare_rows(X).X
        return self._shaped(np.exp(self.classical_.predict(rows)))

    def curves(self, points: int = 200) -> pd.DataFrame:
        """The KAN's splines. The log rate is a constant plus, for each term, the product of its curves."""
        frames = []
        for number, term in enumerate(self.network_.nodes[-1].terms, start=1):
            for spline in term.factors:
                assert isinstance(spline, Spline)
                at = np.linspace(spline.knots[0], spline.knots[-1], points)
                name = ("age", "year", "cohort")[spline.source]
                frames.append(pd.DataFrame({"term": number, "input": name, "at": at, "value": spline(at)}))
        return pd.concat(frames, ignore_index=True)
