"""Single splines: making them, moving their knots, and their curvature."""

import numpy as np
from scipy.interpolate import BSpline

from kanbench.network.graph import Factor, Floats, Spline

_SAMPLE = 20_000  # rows that set the quantiles
_EVEN_SHARE = 0.2  # knots are this much of an even grid, and the rest quantiles
_POINTS_PER_COEFFICIENT = 6


def line(source: int, u: Floats, grid: int, degree: int, slope: float = 0.0) -> Spline:
    """The spline `slope * (u - mean)`."""
    distinct = np.unique(u[:: max(1, len(u) // _SAMPLE)])
    low, high = float(u.min()), float(u.max())
    high = max(high, low + 1e-9 * abs(low) + 1e-100)
    grid = min(grid, max(len(distinct) - degree, 1))
    degree = min(degree, max(len(distinct) - 1, 1))
    shares = np.arange(1, grid) / grid
    quantiles = np.interp(shares * (len(distinct) - 1), np.arange(len(distinct)), distinct)
    inner = (1 - _EVEN_SHARE) * quantiles + _EVEN_SHARE * (low + shares * (high - low))
    spline = Spline(source, (*[low] * (degree + 1), *inner.tolist(), *[high] * (degree + 1)), (), degree)
    return spline._replace(coefficients=tuple((slope * (abscissae(spline) - u.mean())).tolist()))


def abscissae(spline: Spline) -> Floats:
    """Greville's: the coefficients of the spline that equals u."""
    return np.convolve(spline.knots[1:-1], np.full(spline.degree, 1 / spline.degree), mode="valid")


def curvature(spline: Spline) -> Floats:
    """The penalty matrix of second differences, weighted so that a straight line costs nothing."""
    gaps = np.maximum(np.diff(abscissae(spline)), 1e-150)
    slopes = np.diff(np.eye(len(gaps) + 1), axis=0) / gaps[:, None]
    bends = np.diff(slopes, axis=0) * (np.sqrt(gaps[1:]) * np.sqrt(gaps[:-1]))[:, None]
    return bends.T @ bends


def resampled(curve: Factor, grid: Spline) -> Spline:
    """The spline on the knots of `grid` that is closest to the curve."""
    count = len(grid.coefficients)
    points = np.interp(
        np.linspace(0, 1, _POINTS_PER_COEFFICIENT * count), np.linspace(0, 1, count), abscissae(grid)
    )
    design = BSpline(np.array(grid.knots), np.eye(count), grid.degree)(points)
    return grid._replace(coefficients=tuple(np.linalg.lstsq(design, curve(points))[0].tolist()))
