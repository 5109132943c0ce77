"""The bases worth a trial: the customary one, and those in which a cheap fit needs the fewest groups."""

import math
from collections.abc import Iterator
from itertools import combinations

import numpy as np
from scipy.stats import rankdata

from kanbench.dimensions.pool import SAMPLE, Group, Pool, combined, independent, make_pool
from kanbench.dimensions.quantities import System
from kanbench.dimensions.reduction import Reduction
from kanbench.network.graph import Floats

_MOST_SCALES, _MOST_GROUPS, _MOST_CHOSEN = 10, 120, 6
_MOST_COMBINED = 6  # groups of the customary basis, whose products and ratios are also offered
_DEGREE = 4  # of the polynomial in a group's rank
_LEAST_ERROR = 1e-6  # of a mean square in logarithms. The cheap fit cannot tell smaller ones apart.
_NEW_QUANTITY_COST = 0.1
_COST_PRICE = 0.1  # the share of the error that a unit of a group's cost is worth


def _logarithm(values: Floats) -> tuple[Floats, Floats]:
    """Or, for values of both signs, asinh; and the logarithm of its slope."""
    if (values > 0).all() or (values < 0).all():
        return np.log(np.abs(values)), -np.log(np.abs(values))
    size = float(np.median(np.abs(values)) or np.abs(values).max() or 1)
    return np.arcsinh(values / size), -np.log(np.hypot(values, size))


def _curves(values: Floats) -> Floats:
    """Rows by functions of one group, which hold its power laws and any smooth curve."""
    values = np.where(np.isnan(values), np.nan_to_num(np.nanmedian(values)), values)
    ranks = 2 * rankdata(values) / len(values) - 1
    size = _logarithm(np.abs(values))[0]
    return np.column_stack([size, np.polynomial.legendre.legvander(ranks, _DEGREE)[:, 1:]])


def _orthonormal(blocks: Floats) -> Floats:
    directions, sizes, _ = np.linalg.svd(blocks, full_matrices=False)
    return directions * (sizes > 1e-7)[..., None, :]


def _forward(target: Floats, blocks: Floats, groups: list[Group]) -> tuple[float, list[Group]]:
    """Add groups to an additive model while they lower the BIC, which is given for one row."""
    rows, residual = len(target), target - target.mean()
    blocks = blocks - blocks.mean(axis=1, keepdims=True)
    prices = blocks.shape[2] * math.log(rows) / rows + _COST_PRICE * np.array([g.cost for g in groups])
    misfit, paid, chosen = math.log(residual.var() + _LEAST_ERROR), 0.0, list[Group]()
    while groups and len(chosen) < _MOST_CHOSEN and 2 * blocks.shape[2] * (len(chosen) + 1) < rows:
        directions = _orthonormal(blocks)
        left = np.maximum(residual @ residual - ((residual @ directions) ** 2).sum(axis=1), 0)
        misfits = np.log(left / rows + _LEAST_ERROR)
        taken = [group.powers for group in chosen]
        order = np.argsort((misfits + prices).round(9), kind="stable")
        best = next(
            (k for k in order if len(independent([*taken, groups[k].powers], rows)) > len(taken)), None
        )
        if best is None or misfits[best] + prices[best] >= misfit:
            break
        misfit, paid = misfits[best], paid + prices[best]
        chosen.append(groups[best])
        residual = residual - directions[best] @ (residual @ directions[best])
        blocks = blocks - directions[best] @ (directions[best].T @ blocks)
    return misfit + paid, chosen


def _completed(system: System, pool: Pool, scale: Group, first: list[Group]) -> Reduction:
    """Among groups that cost the same, those that repeat the scale's quantities come first."""
    is_repeated = np.array(scale.powers) != 0

    def cost(group: Group) -> float:
        return round(group.cost + _NEW_QUANTITY_COST * np.count_nonzero(group.powers * ~is_repeated), 9)

    offered = first + sorted(pool.groups, key=cost)
    basis = [offered[k] for k in independent((group.powers for group in offered), pool.size)]
    return Reduction(system, scale, tuple(sorted(basis, key=lambda g: [-abs(p) for p in g.powers])))


def _screened(system: System, pool: Pool, customary: Reduction) -> Iterator[tuple[float, Reduction]]:
    """For each scale, the basis that a cheap fit prefers, with its score."""
    groups = pool.groups[:_MOST_GROUPS]
    for first, second in combinations(customary.groups[:_MOST_COMBINED], 2):
        groups += combined(system, first, second, groups)
    curves = [_curves(system.values(group.powers, SAMPLE)) for group in groups]
    for scale in pool.scales[:_MOST_SCALES]:
        reduction = Reduction(system, scale, ())
        rows = np.flatnonzero(reduction.usable[SAMPLE])
        if len(rows):
            target, slopes = _logarithm(reduction.targets[rows])
            blocks = np.array([curve[rows] for curve in curves]).reshape(len(curves), len(rows), _DEGREE + 1)
            score, chosen = _forward(target, blocks, groups)
            # With the Jacobian, scores are likelihoods of the same readings.
            score -= 2 * float(np.mean(slopes - np.log(np.abs(reduction.scales[rows]))))
            yield score + _COST_PRICE * scale.cost, _completed(system, pool, scale, chosen)


def proposals(system: System) -> list[tuple[float, Reduction]]:
    """The customary basis, then the others. A lower score promises more."""
    pool = make_pool(system)
    customary = _completed(system, pool, pool.scales[0], [])
    found = {(customary.scale, customary.groups): (-math.inf, customary)}
    for score, reduction in _screened(system, pool, customary):
        found.setdefault((reduction.scale, reduction.groups), (round(score, 9), reduction))
    return list(found.values())
