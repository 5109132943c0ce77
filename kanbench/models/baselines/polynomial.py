"""A response surface: a full polynomial, with each degree's coefficients shrunk as far as the rows call for.

Some smooth tables have hundreds of small interactions. None is worth a term of a short equation, but together
they are most of what it leaves unexplained.
"""

import math
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray
from scipy.linalg import cholesky, solve_triangular
from sklearn.preprocessing import MinMaxScaler, PolynomialFeatures
from sklearn.utils import gen_batches

from kanbench.models.base.inputs import TrainingData
from kanbench.models.baselines.per_output import PerOutputRegressor
from kanbench.network.graph import Floats, Mask

_MOST_TERMS = 5000  # the time grows with the cube of the terms
_ROWS_PER_TERM = 2  # at least; with fewer, generalised cross-validation favours interpolation
_AS_GOOD = 1.1  # times the best degree's error; the lowest degree within this is taken
_ROWS_PER_BLOCK = 4096  # bounds the memory of the terms' columns
_RIDGE_RANGE = (1e-11, 1e10)  # per row; the least keeps collinear terms solvable
_RIDGE_TOLERANCE = 0.02  # the relative change at which the ridges have settled
_MOST_UPDATES = 20
_ROUNDING = 1e-14  # of the total sum of squares; a smaller residual cannot be told from zero


class PolynomialRegressor(PerOutputRegressor):
    """A full polynomial of the numeric inputs, plus a constant for each level of a category.

    Each degree's terms have a ridge of their own, which maximises the evidence. The degree is chosen by
    generalised cross-validation.

    Parameters
    ----------
    max_degree : int, default=6
        The highest degree that is tried.
    max_terms : int, default=500
        A degree above 1 is tried only if it has at most this many terms, and two rows for each. Up to 5,000.
    random_state : int, RandomState or None, default=0
        Has no effect, since the fit draws nothing. Every model takes it.

    Attributes
    ----------
    degrees_ : list of int
        The degree chosen for each output; 0 where the output or all inputs are constant.
    """

    def __init__(self, max_degree: int = 6, max_terms: int = 500, random_state: Any = 0) -> None:
        self.max_degree = max_degree
        self.max_terms = max_terms
        self.random_state = random_state

    def check(self) -> None:
        self._check_counts("max_degree")
        self._check_counts("max_terms", most=_MOST_TERMS)

    def _make(self, data: TrainingData, seed: int) -> Any:
        inputs, most = data.levels.count(0), min(self.max_terms, len(data.X) / _ROWS_PER_TERM)
        degree = 1
        while inputs and degree < self.max_degree and math.comb(inputs + degree + 1, inputs) <= most:
            degree += 1
        is_numeric = np.repeat([not count for count in data.levels], [count or 1 for count in data.levels])
        return _Surface(is_numeric, degree)

    def _fit_prepared(self, data: TrainingData, seed: int) -> None:
        super()._fit_prepared(data, seed)
        self.degrees_ = [0 if isinstance(model, float) else model.degree_ for model in self.estimators_]


class _Moments(NamedTuple):
    """Weighted sums of products of the centred terms A and the centred target y."""

    gram: Floats  # A'A
    cross: Floats  # A'y
    total: float  # y'y
    rows: int


class _Surface:
    """One output. The columns that are not numeric are indicators, which count as terms of degree 0."""

    def __init__(self, is_numeric: Mask, max_degree: int) -> None:
        self.is_numeric = is_numeric
        self.max_degree = max_degree

    def fit(self, X: Floats, y: Floats, sample_weight: Floats | None) -> Self:
        self.scaler_ = MinMaxScaler((-1, 1)).fit(X)
        degrees = np.zeros((~self.is_numeric).sum(), dtype=np.intp)
        if self.is_numeric.any():
            self.monomials_ = PolynomialFeatures(self.max_degree, include_bias=False)
            degrees = np.append(degrees, self.monomials_.fit(X[:1, self.is_numeric]).powers_.sum(axis=1))
        moments, means = self._moments(X, y, np.ones(len(y)) if sample_weight is None else sample_weight)
        # The terms are in order of degree, so each candidate is a leading block of the moments.
        fits = {d: _ridge_by_degree(moments, degrees[degrees <= d]) for d in range(1, self.max_degree + 1)}
        least = min(error for _, error in fits.values())
        self.degree_ = min(degree for degree, (_, error) in fits.items() if error <= _AS_GOOD * least)
        self.coef_ = fits[self.degree_][0]
        self.intercept_ = means[-1] - means[: len(self.coef_)] @ self.coef_
        return self

    def predict(self, X: Floats) -> Floats:
        blocks = (self._terms(X[rows])[:, : len(self.coef_)] for rows in gen_batches(len(X), _ROWS_PER_BLOCK))
        return self.intercept_ + np.concatenate([terms @ self.coef_ for terms in blocks])

    def _terms(self, X: Floats) -> Floats:
        if not self.is_numeric.any():
            return X
        numeric = self.scaler_.transform(X)[:, self.is_numeric]
        return np.hstack([X[:, ~self.is_numeric], self.monomials_.transform(numeric)])

    def _moments(self, X: Floats, y: Floats, weights: Floats) -> tuple[_Moments, Floats]:
        """With the means of the terms and, last, of the target."""

        def columns(rows: slice) -> Floats:
            return np.column_stack([self._terms(X[rows]), y[rows]])

        blocks = list(gen_batches(len(X), _ROWS_PER_BLOCK))
        means = sum(weights[rows] @ columns(rows) for rows in blocks) / weights.sum()
        sums = np.zeros((len(means), len(means)))
        for rows in blocks:
            centred = (columns(rows) - means) * np.sqrt(weights[rows, None])
            sums += centred.T @ centred
        return _Moments(sums[:-1, :-1], sums[-1, :-1], float(sums[-1, -1]), len(X)), means


def _ridge_by_degree(moments: _Moments, degrees: NDArray[np.intp]) -> tuple[Floats, float]:
    """The coefficients c of the first terms, whose degrees are given, and their cross-validation error.

    MacKay's update (1992): the rows determine a share g = 1 - ridge * diag((A'A + ridge)⁻¹) of each term.
    A degree's next ridge is the noise variance RSS / (rows - 1 - Σg), times its own terms' Σg / Σc².
    """
    count = len(degrees)
    gram, cross = moments.gram[:count, :count], moments.cross[:count]
    ridge = np.ones(count)
    for _ in range(_MOST_UPDATES):
        root = solve_triangular(cholesky(gram + np.diag(ridge), lower=True), np.eye(count), lower=True)
        coefficients = root.T @ (root @ cross)
        determined = np.maximum(1 - ridge * (root**2).sum(axis=0), _ROUNDING)
        residual = moments.total + coefficients @ (gram @ coefficients - 2 * cross)
        freedom = max(moments.rows - 1 - determined.sum(), _ROUNDING)
        noise = max(residual, _ROUNDING * moments.total) / freedom
        squares = np.bincount(degrees, coefficients**2)[degrees]
        with np.errstate(divide="ignore", over="ignore"):  # a degree that explains nothing gets the largest
            wanted = noise * np.bincount(degrees, determined)[degrees] / squares
        previous, ridge = ridge, moments.rows * np.clip(wanted / moments.rows, *_RIDGE_RANGE)
        if np.allclose(ridge, previous, rtol=_RIDGE_TOLERANCE, atol=0):
            break
    return coefficients, float(noise / freedom)
