"""Valid ranges that are set by hand."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from kanbench.equations.validity import Interval
from kanbench.errors import InputError
from kanbench.limits import check_ends
from kanbench.network.graph import Floats, Mask
from kanbench.tables.preparation.matrix import Preparation

_MOST_ROWS = 5000  # that are carried outwards
_EDGE_SHARE, _FEWEST_EDGE_ROWS = 0.2, 30  # of the rows, the most that count as lying at one end; the fewest


def read_ranges(ranges: Any, preparation: Preparation, X: Floats) -> dict[int, Interval]:
    """By the inputs' positions, from {name or position: (low, high)}. None stands for the rows' own end."""
    if ranges is None:
        return {}
    if not isinstance(ranges, Mapping):
        raise InputError(f"ranges must be a dict such as {{'T': (293, 610)}}, not {ranges!r}.")
    found, columns = {}, preparation.columns
    for key, ends in ranges.items():
        if not isinstance(key, str) and key not in range(len(columns)):
            raise InputError(f"ranges names column {key!r}, but positions end at {len(columns) - 1}.")
        j = preparation.position(key if isinstance(key, str) else columns[int(key)])
        name, seen = preparation.names[j], (float(X[:, j].min()), float(X[:, j].max()))
        check_ends(f"The range of {name!r}", ends)
        low, high = (own if end is None else float(end) for end, own in zip(ends, seen, strict=True))
        if preparation.inputs[j].levels:
            raise InputError(f"Column {name!r} is categorical, so it has no range.")
        if not np.isfinite([low, high]).all():
            raise InputError(
                f"The range of {name!r} must be finite. None keeps an end where the rows have it."
            )
        if high < seen[0] or low > seen[1]:
            raise InputError(
                f"The range of {name!r}, {tuple(ends)}, holds none of its rows, "
                f"which lie from {seen[0]:g} to {seen[1]:g}. Is it in the column's unit?"
            )
        found[j] = low, high
    return found


def carried_outwards(X: Floats, imputed: Mask, ranges: Mapping[int, Interval]) -> Floats:
    """Points that stand for the parts of the ranges beyond the rows: the rows nearest each end, spread evenly
    from there to the end of the range. So the other inputs keep the values that they have at that end."""
    rng = np.random.default_rng(0)
    rows = X[np.argsort(imputed.sum(axis=1) + rng.random(len(X)))[:_MOST_ROWS]]
    points = rows
    for j, ends in ranges.items():
        base, seen = points, (X[:, j].min(), X[:, j].max())
        for sign, end, edge in zip((-1, 1), ends, seen, strict=True):
            if (beyond := sign * (end - edge) / (seen[1] - seen[0])) > 0:
                near = max(
                    round(len(base) * min(beyond, _EDGE_SHARE)), min(_FEWEST_EDGE_ROWS, len(base) // 3), 1
                )
                count = max(round(len(rows) * min(beyond, 1)), near)
                copies = np.resize(base[np.argsort(-sign * base[:, j])[:near]], (count, X.shape[1]))
                copies[:, j] = rng.permutation(np.linspace(end, edge, count))
                points = np.vstack([points, copies])
    return points[len(rows) :]
