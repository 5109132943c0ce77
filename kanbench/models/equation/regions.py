"""A few slanted boxes that hold the rows of a table and leave out the empty parts of its ranges.

The rows are cut in two along one input, again and again, as in a decision tree. Each part gets a box in the
coordinates that whiten it, so that each input has a band around its regression on the inputs before it. A cut
stays if it lowers the Bayesian information criterion of a density that is even on each box. So independent
inputs give one box, a curve gives a chain of them, and a cluster gets its own.
"""

import math
from typing import NamedTuple

import numpy as np

from kanbench.equations.validity import Region
from kanbench.network.graph import Floats, Mask

_DEPTH = 4  # of the tree: at most 16 regions, which every export carries
_FEWEST_ROWS = 10  # in a region, so that none describes a single row
_ROWS_PER_INPUT = 4  # in a region at least, for a slant that holds on new rows
_MOST_INPUTS = 100  # a region has a number for each pair of inputs; with more, there are no regions
_MOST_CUT_INPUTS = 30  # finding a cut takes time as the cube of the inputs; with more, there is one region
_MOST_ROWS = 20_000  # a larger table is sampled
_CUT_ROWS = 500  # of a part, that choose its cut
_CUT_SHARES = (0.25, 0.5, 0.75)  # of those rows, after which a cut is tried; the widest gap is tried too

# A standard deviation is at least this share of the input's spread: a row so close is near in any table.
_RESOLUTION = 0.01
# An input with this many rows for each distinct value is set to levels, and may be set between them. Its
# standard deviation is at least a share of the step, with which a box reaches just past half of the step.
_ROWS_PER_LEVEL = 3
_SHARE_OF_STEP = 0.25
# In standard deviations: the half-width of an even spread, the least of a box, and what is added to a box.
_EVEN_HALF_WIDTH = math.sqrt(3)
_LEAST_HALF_WIDTH = 2.0
_MARGIN = 0.2
_STANDARD_ERRORS = 3.0  # of the regression that centres a band, which are added too
_DIGITS = 5  # that are stored


class _Part(NamedTuple):
    """Rows in scaled units, and their box `centre + axes @ u`, for u within `half_widths` of zero."""

    rows: int
    centre: Floats
    axes: Floats  # the Cholesky factor of the covariance
    half_widths: Floats

    def cost(self) -> float:
        """Minus the log likelihood of the rows, up to a constant."""
        volume = np.log(np.diag(self.axes) * np.maximum(self.half_widths, _EVEN_HALF_WIDTH)).sum()
        return self.rows * (float(volume) - math.log(self.rows))


def learn_regions(X: Floats) -> tuple[Region, ...]:
    """The fullest first. There are none where the rows are too few to tell what is empty."""
    rows, inputs = X.shape
    if rows < _fewest_rows(inputs) or not 0 < inputs <= _MOST_INPUTS:
        return ()
    X = X[np.random.default_rng(0).permutation(rows)[:_MOST_ROWS]]
    low, middle, high = np.quantile(X, [0.05, 0.5, 0.95], axis=0)
    whole = np.where(np.ptp(X, axis=0) > 0, np.ptp(X, axis=0), 1.0)
    spread = np.where(high - low > 1e-6 * whole, high - low, whole)
    Z = (X - middle) / spread
    constants = inputs * (inputs + 3) / 2 + 1
    parts = _grow(
        Z,
        floors=np.column_stack([_least_variances(z) for z in Z.T]),
        price=constants / 2 * math.log(len(Z)),
        depth=_DEPTH if inputs <= _MOST_CUT_INPUTS else 0,
    )
    return tuple(_region(part, middle, spread) for part in sorted(parts, key=lambda part: -part.rows))


def _fewest_rows(inputs: int) -> int:
    return max(_FEWEST_ROWS, _ROWS_PER_INPUT * inputs)


def _least_variances(z: Floats) -> Floats:
    """For each row, of one input."""
    levels, positions = np.unique(z, return_inverse=True)
    if len(levels) * _ROWS_PER_LEVEL > len(z):
        return np.full(len(z), _RESOLUTION**2)
    steps = np.maximum(np.diff(levels, prepend=levels[0]), np.diff(levels, append=levels[-1]))
    return _RESOLUTION**2 + (_SHARE_OF_STEP * steps[positions]) ** 2


def _grow(Z: Floats, floors: Floats, price: float, depth: int) -> list[_Part]:
    """A cut is judged with all the cuts below it: the first cut of a wave alone gains nothing."""
    floor = floors.mean(axis=0) + _RESOLUTION**2 * Z.var(axis=0)
    whole = _part(Z, floor)
    is_lower = _best_cut(Z, floor) if depth else None
    if is_lower is None:
        return [whole]
    parts = [
        part for side in (is_lower, ~is_lower) for part in _grow(Z[side], floors[side], price, depth - 1)
    ]
    return parts if sum(part.cost() + price for part in parts) < whole.cost() + price else [whole]


def _part(Z: Floats, floor: Floats) -> _Part:
    mean = Z.mean(axis=0)
    deviations = (Z - mean).T
    axes = np.linalg.cholesky(deviations @ deviations.T / len(Z) + np.diag(floor))
    whitened = np.linalg.inv(axes) @ deviations
    low, high = whitened.min(axis=1), whitened.max(axis=1)
    return _Part(len(Z), mean + axes @ (low + high) / 2, axes, (high - low) / 2)


def _best_cut(Z: Floats, floor: Floats) -> Mask | None:
    """The rows below the cut at which two Gaussians fit best, since their moments add up and boxes do not."""
    sample = Z[:_CUT_ROWS]
    rows, inputs = sample.shape
    fewest = _fewest_rows(inputs)
    if rows < 2 * fewest:
        return None
    ordered = np.sort(sample, axis=0)[fewest - 1 : rows - fewest + 1]
    places = [np.full(inputs, int(share * (len(ordered) - 1))) for share in _CUT_SHARES]
    places.append(np.diff(ordered, axis=0).argmax(axis=0))
    values = np.take_along_axis(ordered, np.array(places), axis=0).ravel()
    columns = np.tile(np.arange(inputs), len(places))
    lower = sample.T[columns] <= values[:, None]
    possible = np.flatnonzero(lower.sum(axis=1) <= rows - fewest)  # equal values stay on one side
    if not len(possible):
        return None
    extended = np.column_stack([np.ones(rows), sample - sample.mean(axis=0)])
    products = (extended[:, :, None] * extended[:, None, :]).reshape(rows, -1)
    moments = (np.array([lower[possible], ~lower[possible]]) @ products).reshape(
        2, -1, inputs + 1, inputs + 1
    )
    best = possible[_gaussian_costs(moments, floor).sum(axis=0).argmin()]
    x = sample[:, columns[best]]
    # Halfway to the next value, so that rows outside the sample stay with their side of a gap.
    return Z[:, columns[best]] - values[best] <= (x[x > values[best]].min() - values[best]) / 2


def _gaussian_costs(moments: Floats, floor: Floats) -> Floats:
    """As `_Part.cost`, from the sums of the outer products of (1, z)."""
    counts = moments[..., 0, 0]
    means = moments[..., 0, 1:] / counts[..., None]
    covariances = moments[..., 1:, 1:] / counts[..., None, None] - means[..., :, None] * means[..., None, :]
    return counts * (np.linalg.slogdet(covariances + np.diag(floor))[1] / 2 - np.log(counts))


def _region(part: _Part, middle: Floats, spread: Floats) -> Region:
    """With room for new rows, in the inputs' own units."""
    fitted = np.arange(1, len(middle) + 1)  # constants of each regression
    standard_errors = np.sqrt(fitted / (part.rows - fitted))
    reach = np.maximum(part.half_widths, _LEAST_HALF_WIDTH) + _MARGIN + _STANDARD_ERRORS * standard_errors
    matrix = (np.linalg.inv(part.axes * reach) / spread).tolist()
    centre = (middle + part.centre * spread).tolist()
    return Region(
        tuple(round(x, _DIGITS - math.floor(math.log10(s))) for x, s in zip(centre, spread, strict=True)),
        tuple(tuple(float(f"{x:.{_DIGITS}g}") for x in row[: i + 1]) for i, row in enumerate(matrix)),
    )
