"""Giving each constant the plainest value that the rows allow."""

import math
from collections.abc import Iterator
from itertools import chain

import numpy as np

from kanbench.fitting.problem.problem import Problem
from kanbench.fitting.solver.exact import following, true_loss
from kanbench.fitting.solver.fit import Fit, minimise
from kanbench.fitting.solver.free import Free, free_constants
from kanbench.fitting.solver.normal import inverse_root, normal_equations
from kanbench.network.graph import Floats, Network
from kanbench.network.program import with_values

_FRACTIONS = sorted({n / d for d in (3, 6, 7, 9) for n in range(1, 12) if n % d})
_RATIOS = [(n, d) for n in (1, 2, 3, 4, 8) for d in (1, 2, 3, 4, 8) if math.gcd(n, d) == 1]
_SPECIAL = _FRACTIONS + [n * math.pi / d for n, d in _RATIOS] + [n / (d * math.pi) for n, d in _RATIOS]
_FEW_CONSTANTS = 6  # among more, some would match a special value by chance
_SHORT_DIGITS, _OPEN = 4, 0.01  # in an exact fit, a longer constant this near a short one may stand for it
_MOST_DIGITS = 17
_NEAR_SPECIAL = 2e-3  # relative
_MOST_BY_CHANCE, _OF_UNEXPLAINED, _OF_EXPLAINED = 5e-3, 2e-3, 1e-4  # shares; see `allowance`
_TRIAL_SHARE = 0.1  # of the allowance, for the constants that have no gradient
# Each attempt has a share of the allowance and a ridge, which limits how far constants make up for each
# other.
_ATTEMPTS = ((1.0, 1e-13), (1.0, 1e-8), (1.0, 1e-4), (0.1, 1.0))
# The shares by which rounding may raise a worst error and a pinball loss. The second is also at most this
# many times what a useless constant gains, so that the equation keeps its level.
_WORST_RISE, _QUANTILE_RISE, _BY_CHANCE = 0.01, 1e-3, 0.5
_NORM_ATTEMPTS, _TIGHTER = 12, 8.0


def significant(value: float, digits: int) -> float:
    return float(f"{value:.{digits - 1}e}")


def digits(value: float) -> int:
    """Those that a reader sees. A special value counts two."""
    return (
        2
        if abs(value) in _SPECIAL
        else len(f"{abs(value):.14e}".partition("e")[0].replace(".", "").rstrip("0"))
    )


def _plainer(value: float, special: bool) -> Iterator[float]:
    """Values that could stand for this one, the plainest first."""
    yield 0.0
    yield float(round(value)) if 0.5 < abs(value) < 10 else significant(value, 1)
    for count in range(1, _MOST_DIGITS):
        if count == 4 and special:
            yield from (math.copysign(v, value) for v in _SPECIAL if abs(v - abs(value)) < _NEAR_SPECIAL * v)
        yield significant(value, count)
    yield value


def allowance(problem: Problem, deviance: float) -> float:
    """The deviance may rise by what two constants gain by chance, or by a small part of what is
    unexplained."""
    explained = max(problem.null_deviance - deviance, 0)
    by_chance = min(2 * problem.noise(deviance), _MOST_BY_CHANCE * deviance)
    by_share = min(_OF_UNEXPLAINED * deviance, _OF_EXPLAINED * explained)
    return max(by_chance, by_share) + problem.floor


def _within(problem: Problem, network: Network, theta: Floats, limit: float) -> Fit | None:
    fit = minimise(problem, with_values(network, theta), 0)
    return fit if fit.deviance <= limit and problem.admits(fit.network) else None


def _by_trial(problem: Problem, network: Network, positions: list[int], limit: float) -> Network:
    """For the constants that no gradient describes, such as those that place a jump: all alike, then one by
    one."""
    theta = network.program.theta.copy()
    for group in ([positions] if len(positions) > 1 else []) + [[position] for position in positions]:
        if all(digits(value) <= 1 for value in theta[group]):
            continue
        options = zip(*(_plainer(value, False) for value in theta[group].tolist()), strict=True)
        whole = tuple(np.rint(theta[group]))
        plainer = dict.fromkeys([whole, *list(options)[: 3 if len(group) > 1 else None]])
        for values in sorted(plainer, key=lambda values: sum(map(digits, values))):
            trial = theta.copy()
            trial[group] = values
            if _within(problem, network, trial, limit):
                theta = trial
                break
    return with_values(network, theta)


def _in_turn(theta: Floats, free: Free, covariance: Floats, budget: float, last: int) -> Floats:
    """Round one constant after another, while those still unrounded make up for it (optimal brain surgery).

    Those that need the fewest digits go first. The one in column `last` goes last, and so keeps the mean.
    """
    values = theta[free.positions]
    least = 1e-12 * covariance.diagonal() + 1e-300
    count = len(free.positions)

    def plainest(column: int, share: float) -> tuple[float, float]:
        value = float(values[column])
        variance = max(float(covariance[column, column]), float(least[column]))
        options = (v for v in _plainer(value, count <= _FEW_CONSTANTS) if v or not free.stiffness[column])
        return next(
            (v, cost)
            for v in chain(options, [value])
            if (cost := (v - value) * (v - value) / variance) <= share
        )

    needs = [
        math.inf if column == last else digits(plainest(column, budget / count)[0]) for column in range(count)
    ]
    for done, column in enumerate(np.argsort(needs, kind="stable").tolist()):
        value, cost = plainest(column, budget / min(count - done, 1 + (count - done) / 3))
        if covariance[column, column] > least[column]:
            response = covariance[column] / covariance[column, column]
            values += response * (value - values[column])
            covariance -= response[:, None] * covariance[column]
        budget = max(budget - cost, 0)
        theta[free.positions[column]] = value
    return theta


def exactly_rounded(problem: Problem, network: Network) -> Network:
    """Where an exact fit leaves a constant open, as between two rows, try a short value and refit the
    rest."""
    for position in free_constants(network.program).positions.tolist():
        value = network.constants[position]
        short = significant(network.constants[position], 2)
        if digits(value) > _SHORT_DIGITS and abs(short - value) < _OPEN * abs(value):
            start = with_values(network, network.program.theta, {position: short})
            if problem.admits(start) and problem.is_exact((fit := minimise(problem, start, 10)).deviance):
                network = with_values(network, fit.theta)
    return network


def _under_norm(problem: Problem, network: Network) -> Network:
    """Round while staying near the present predictions, and ever nearer until the loss itself holds."""
    assert problem.norm
    by_chance = _BY_CHANCE * problem.dispersion / problem.n_rows
    rise = min(_QUANTILE_RISE, by_chance) if problem.norm.level else _WORST_RISE
    limit = true_loss(problem, network) * (1 + rise)
    near = following(problem, network.predict(problem.X)[:, 0])
    budget = 2 * rise * problem.deviance(network) + problem.floor
    for _ in range(_NORM_ATTEMPTS):
        plain = rounded(near, network, budget)
        if true_loss(problem, plain) <= limit or problem.is_exact(problem.deviance(plain)):
            return plain
        budget /= _TIGHTER
    return network


def rounded(problem: Problem, network: Network, budget: float | None = None) -> Network:
    """`budget` is what the deviance may rise by, in place of the usual allowance."""
    if problem.norm:
        return _under_norm(problem, network)
    program = network.program
    free = free_constants(network.program)
    deviance, hessian, _ = normal_equations(program, program.theta, free, problem.rows, True)
    is_exact = budget is None and problem.is_exact(deviance)
    budget = allowance(problem, deviance) if budget is None else budget
    diagonal = hessian.diagonal()
    is_unseen = ~program.held
    is_unseen[free.positions[diagonal > 0]] = False
    unseen = [
        position for position in np.flatnonzero(is_unseen).tolist() if digits(program.theta[position]) > 1
    ]
    network = _by_trial(problem, network, unseen, deviance + _TRIAL_SHARE * budget) if unseen else network
    seen = np.flatnonzero(diagonal > 0)
    last = -1 if is_exact else next(iter(np.flatnonzero(free.positions[seen] == program.outputs[0])), -1)
    free = Free(free.positions[seen], free.columns, free.stiffness[seen])
    for share, ridge in _ATTEMPTS:
        added = ridge * diagonal[seen] + problem.noise(deviance) * free.stiffness
        root = inverse_root(np.ascontiguousarray(hessian[np.ix_(seen, seen)]), added)[1]
        theta = _in_turn(network.program.theta.copy(), free, root.T @ root, share * budget, int(last))
        if fit := _within(problem, network, theta, deviance + 2 * budget):
            return fit.network
    # Where the linearisation misleads, all constants get the same number of digits.
    alike = (np.array([significant(v, count) for v in network.constants]) for count in range(3, _MOST_DIGITS))
    fits = (_within(problem, network, theta, deviance + 2 * budget) for theta in alike)
    return next((fit.network for fit in fits if fit), network)
