"""Whether the rows agree that the target depends on the columns through the groups alone.

They do not where a physical constant is missing from the table, as the speed of light is from m(v).
"""

from itertools import compress

import numpy as np
from scipy.stats import rankdata
from sklearn.ensemble import ExtraTreesRegressor

from kanbench.dimensions.columns import ADVICE
from kanbench.dimensions.pool import make_pool
from kanbench.dimensions.reduction import Reduction
from kanbench.dimensions.units import dimension_text
from kanbench.errors import InputError
from kanbench.network.graph import Floats, Mask, Network

_FEWEST_ROWS, _MOST_ROWS = 30, 1000
_TREES = 40
_MOST_GROUPS = 15  # beside the basis, in which the errors may be hard to follow
_NEGLIGIBLE = 1e-9  # a relative error that is only rounding
_FREE_SHARE = 0.05  # of the errors' variance. Where the groups explain the rest, what is left is no evidence.
_MOST_EXPLAINED = 0.7  # of what the groups leave, by the columns
_NAMED_SHARE = 0.3  # of the most important column's importance


def _ranks(values: Floats) -> Floats:
    return rankdata(values, axis=0) / len(values)


def _forest(X: Floats, y: Floats) -> tuple[float, Floats]:
    """The share of the variance that it leaves out of bag, and the importance of each column.

    Trees are slow to learn a product of many columns, so they are also offered the likeliest.
    """
    logs = np.log(np.abs(X) + 1e-12 * np.abs(X).max(axis=0) + 1e-300)
    slopes = np.linalg.lstsq(logs - logs.mean(axis=0), y - y.mean(), rcond=1e-9)[0]
    forest = ExtraTreesRegressor(_TREES, min_samples_leaf=2, bootstrap=True, oob_score=True, random_state=0)
    forest.fit(_ranks(np.column_stack([X, logs @ slopes])), y)
    *own, of_product = forest.feature_importances_
    parts = np.abs(slopes) * logs.std(axis=0)
    return 1 - forest.oob_score_, own + of_product * parts / (parts.sum() or 1)


def _telling(readings: Floats, groups: Floats, values: Floats) -> Mask:
    """The columns that explain those values where the groups do not, if any."""
    alone = min(_forest(groups, _ranks(values))[0], 1)
    left, importance = _forest(np.column_stack([readings, groups]), _ranks(values))
    shares = importance[: readings.shape[1]]
    return (shares >= _NAMED_SHARE * shares.max()) & (left < (1 - _MOST_EXPLAINED) * (alone - _FREE_SHARE))


def check_complete(reduction: Reduction, reduced: Network) -> None:
    """Refuse if the errors of f follow the columns where the groups stay the same."""
    system = reduction.system
    rows = np.flatnonzero(reduction.usable & ~np.isnan(system.table.X).any(axis=1))[:_MOST_ROWS]
    if len(rows) < _FEWEST_ROWS:
        return
    X, targets = system.table.X[rows], reduction.targets[rows]
    quantities = [q for q in system.inputs if q.unit.dimension and np.ptp(X[:, q.column])]
    groups = reduction.inner.predict(X)
    errors = targets - reduced.predict(groups)[:, 0]
    sizes = np.abs(errors - np.median(errors))
    if not quantities or np.median(sizes) <= _NEGLIGIBLE * np.median(np.abs(targets)):
        return
    readings = X[:, [q.column for q in quantities]] - [q.unit.zero for q in quantities]
    others = [system.values(group.powers, rows) for group in make_pool(system).groups[:_MOST_GROUPS]]
    groups = np.column_stack([groups, *others])
    is_telling = _telling(readings, groups, errors)
    if not is_telling.any():  # the size of mere noise may follow the scale
        is_telling = _telling(readings, np.column_stack([groups, reduction.scales[rows]]), sizes)
    if named := list(compress(quantities, is_telling)):
        listed = ", ".join(f"{q.name!r} ({dimension_text(q.unit.dimension)})" for q in named)
        raise InputError(
            f"No dimensionally consistent equation fits the rows. {system.target.name!r} depends on {listed} "
            f"in a way that no dimensionless group of these columns can hold. {ADVICE}"
        )
