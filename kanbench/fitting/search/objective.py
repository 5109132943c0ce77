"""The one score that every search lowers, in units of twice the log-likelihood:

score = rows * log(leave-one-out error * variance penalty) + price * length * (1 + range penalty)
"""

import math
from typing import NamedTuple

import numpy as np

from kanbench.fitting.dictionary.costs import NODE_COST, measure
from kanbench.fitting.problem.losses import IDENTITY, LOGIT, NORMAL
from kanbench.fitting.problem.problem import Problem
from kanbench.fitting.problem.work import charge
from kanbench.fitting.search.risk import Probes, has_spike, on_probes, overshoot, unseen_phase
from kanbench.fitting.solver.fit import pass_cost
from kanbench.fitting.solver.free import free_constants
from kanbench.fitting.solver.linearisation import Linearisation, left_out_errors
from kanbench.fitting.solver.smooth import left_out_deviance, linearised
from kanbench.network.algebra import as_powers
from kanbench.network.graph import Floats, Network, Shape
from kanbench.network.intervals import GAP_HIGH, GAP_LOW, HIGH, LOW
from kanbench.network.library import EXP
from kanbench.network.library import LOG as LOGARITHM
from kanbench.network.program import CODE
from kanbench.network.simplify import simplify

PRICE = 1.45  # of a unit of length, beyond what leaving rows out already charges
_POOLING = 1.25  # errors are pooled with this power, since a gain from a few rows seldom carries over
_FREE_INPUTS = 6  # among more inputs than this, some fit by chance, and reading one has a cost
_SIGNAL_ROWS = 6
_FEW_ROWS = 50
# On so few, choices cost more by this share: with one input, for each squared doubling of the inputs, and at
# most
_CURVE_COST = -0.6, 0.75, 5.0
_SLOPE_BONUS = 1.5  # on so few, a missed slope does more harm than a needless one
# Two classes tell as little as few rows do, and the log-odds of most tables are nearly linear.
_CLASS_SLOPE_BONUS = 2.0
_ROWS_PER_CONSTANT = 1.4  # the least
_PROBES = 160
_NEIGHBOUR_ROWS, _SPREAD_ROWS = 200, 1000  # among which a row's neighbour is found, and which set the scales
_TOWARDS_NEIGHBOUR = -0.3, 0.7  # of the way there, where a probe lies
_NEIGHBOURS_LEVEL = 0.3  # the chance that it takes the neighbour's category
_OVER_BOX = -0.15, 1.15  # of a range. Draws beyond it land on its ends.
_HIGH_RATE = 0.99  # the quantile that stands for the largest target, under a log link
_LOG_REACH = 8.0, 3.0  # there, how far a logarithm may freely lie below the mean's, and at least above
_LINEAR_SPREAD = 1e6  # so wide that the probes' arcsinh is a straight line
# For the points between the rows, those over the box, and the proved bounds: the overshoot that is free,
# and the penalty on the rest
_RANGE_PENALTIES = ((0.04, 4.0), (0.1, 0.8), (0.5, 0.2))
_LOG_ODDS_REACH = 1e12  # no limit, since a plain slope goes far on a sharp boundary or in a long tail
_VARIANCE_PENALTY = 0.15
_LEAST_STAKE, _MOST_STAKE = 700, 5000  # rows, on which that penalty is counted
_LEVERAGE_PENALTY, _MOST_LEVERAGE = 3.0, 0.99
_UNSEEN_PHASE_COST = 5.0  # in constants, for a square radian
_TIGHT_PENALTY = 3.0  # an equation that has no proof on the wide box must have this many times less error


class Candidate(NamedTuple):
    network: Network
    deviance: float
    left_out: float  # the leave-one-out deviance
    score: float
    size: int
    length: float  # its price, which is part of the score
    origin: str = ""  # the start that it descends from


def _between_rows(problem: Problem, rng: np.random.Generator) -> tuple[Floats, Floats]:
    """Points between and just beyond neighbouring rows, and the row that each was drawn from."""
    X, box = problem.X, problem.tight_box
    extremes = np.concatenate([X.argmin(axis=0), X.argmax(axis=0)])[: _PROBES // 2]
    anchors = np.concatenate([extremes, rng.integers(len(X), size=_PROBES - len(extremes))])
    others, spread = X[:_NEIGHBOUR_ROWS], X[:_SPREAD_ROWS].std(axis=0) + 1e-300
    distances = ((others / spread) ** 2).sum(axis=1) - 2 * (X[anchors] / spread) @ (others / spread).T
    rank = min(2, len(others) - 1)
    neighbours = others[np.argpartition(distances, rank, axis=1)[:, rank]]
    points = X[anchors] + rng.uniform(*_TOWARDS_NEIGHBOUR, neighbours.shape) * (neighbours - X[anchors])
    # Nothing lies between the levels of a category, or the values of an input that has only two.
    stays = ((X.min(axis=0) == X) | (X.max(axis=0) == X)).all(axis=0) | (np.array(problem.levels) > 0)
    stays = stays | ((box[:, GAP_LOW] < points) & (points < box[:, GAP_HIGH]))
    copies = np.where(rng.random(points.shape) < _NEIGHBOURS_LEVEL, neighbours, X[anchors])
    return np.where(stays, copies, points.clip(box[:, LOW], box[:, HIGH])), anchors


def _probes(problem: Problem) -> Probes:
    rng = np.random.default_rng(0)
    box = problem.tight_box
    y = problem.y
    near, anchors = _between_rows(problem, rng)
    far = box[:, LOW] + (box[:, HIGH] - box[:, LOW]) * rng.uniform(*_OVER_BOX, near.shape).clip(0, 1)
    far = np.where(
        (np.array(problem.levels) > 0) | ((box[:, GAP_LOW] < far) & (far < box[:, GAP_HIGH])), near, far
    )
    inputs = np.array(np.concatenate([near, far]).T, order="C")
    if problem.loss.link == IDENTITY:
        lower, centre, upper = np.quantile(y, [0.1, 0.5, 0.9]).tolist()
        spread = (upper - lower) / 2 or float(np.ptp(y)) or 1.0
        return Probes(
            inputs, anchors, centre, spread, *np.arcsinh((np.array([y.min(), y.max()]) - centre) / spread)
        )
    middle = problem.null_eta
    if problem.loss.link == LOGIT:
        return Probes(inputs, anchors, middle, _LINEAR_SPREAD, -_LOG_ODDS_REACH, _LOG_ODDS_REACH)
    # The largest rates come from tiny exposures, so the top is a quantile.
    usual = np.quantile(y, _HIGH_RATE, weights=problem.weights, method="inverted_cdf")
    highest = max(problem.loss.to_eta(usual) - middle, _LOG_REACH[1])
    return Probes(inputs, anchors, middle, _LINEAR_SPREAD, middle - _LOG_REACH[0], middle + highest)


class Objective:
    """Admits and scores the equations of one problem."""

    def __init__(self, problem: Problem) -> None:
        self.problem, self._probes = problem, _probes(problem)
        self.price = PRICE * problem.settings.parsimony * problem.dispersion
        self.input_cost = max(0.0, 3 * math.log(max(len(problem.varying), 1) / _FREE_INPUTS))
        # That there is any signal at all must be significant, and more rows can hide a fainter false one.
        self._signal_cost = max(math.log(problem.n_rows / _SIGNAL_ROWS), 0.0)
        # On few rows a curve is easy to find by chance among many inputs, and hard to show with one.
        scarcity = min(1, _FEW_ROWS / problem.n_rows) ** 4
        breadth = math.log2(max(len(problem.varying), 1))
        self._curve_cost = scarcity * min(_CURVE_COST[0] + _CURVE_COST[1] * breadth**2, _CURVE_COST[2])
        self._slope_bonus = scarcity * _SLOPE_BONUS * min(breadth / 2, 1)
        if problem.loss.link == LOGIT:
            self._curve_cost, self._slope_bonus = 0.0, _CLASS_SLOPE_BONUS

    @classmethod
    def of(cls, problem: Problem) -> "Objective":
        if cls not in problem.cache:
            problem.cache[cls] = cls(problem)
        return problem.cache[cls]

    def admit(self, draft: Network, final: bool = False) -> Network | None:
        """The simplified network, if the library, the product limit and the certificate allow it."""
        settings = self.problem.settings
        try:
            network = simplify(draft, final)
            codes = network.program.factors[:, CODE].tolist()
            if (
                LOGARITHM in codes
                and EXP in codes
                and settings.max_factors > 1
                and settings.allows("power", math.nan)
            ):
                powers = as_powers(network, self.problem.X[:50])
                if (
                    powers is not network
                    and _widest(powers := simplify(powers, final)) <= settings.max_factors
                ):
                    network = powers
            charge(50 + 9 * len(network.program.factors))
        except (OverflowError, ZeroDivisionError, TypeError):  # the last is a negative number's root
            return None
        if settings.library is not None and not all(
            settings.allows(f.function, f.exponent) or (f.is_linear and f.source >= network.n_inputs)
            for f in network.factors()
            if isinstance(f, Shape)
        ):
            return None
        is_allowed = _widest(network) <= settings.max_factors and self.problem.before_link.admits(network)
        return network if is_allowed else None

    def measure(self, network: Network) -> tuple[int, int, float]:
        """The size, the number of free constants, and the price of the length."""
        program = network.program
        size, constants, choices, inputs, slopes = measure(program, free_constants(program).columns)
        length = (
            constants
            + NODE_COST * size
            + choices
            + self.input_cost * inputs
            + self._signal_cost * (inputs > 0)
        )
        length += self._curve_cost * choices - self._slope_bonus * slopes
        # As in the corrected AIC, the price rises as the rows run out.
        return (
            size,
            constants,
            self.price * length / max(1 - (_ROWS_PER_CONSTANT * constants / self.problem.n_rows) ** 2, 1e-3),
        )

    def misfit(self, deviance: float) -> float:
        return self.problem.score_factor * math.log(max(deviance, 0) + self.problem.score_offset)

    def _left_out_deviance(self, at: Linearisation) -> tuple[float, float]:
        """As it is, and as the score counts it."""
        if self.problem.is_exact(at.deviance):
            return at.deviance, 0.0
        if self.problem.norm:
            return (left_out_deviance(self.problem, at),) * 2
        errors = left_out_errors(at.residual, at.leverage)
        plain = at.deviance + float(errors @ errors - at.residual @ at.residual)
        if self.problem.loss.family != NORMAL:
            return plain, plain
        return plain, len(errors) * (float((errors**_POOLING).sum()) / len(errors)) ** (2 / _POOLING)

    def assess(self, network: Network, origin: str = "") -> tuple[Candidate, Linearisation]:
        """The network's constants must have been fitted, and its certificate must hold."""
        problem, program = self.problem, network.program
        at = linearised(problem, program)
        charge(90 + pass_cost(2 * problem.n_rows + 2 * _PROBES, program, len(at.root)))
        size, _, length = self.measure(network)
        *overshoots, variance = on_probes(program, problem.rows, at, self._probes)
        wide = problem.before_link.bounds(network, problem.wide_box)
        overshoots.append(0.0 if wide is None else overshoot(self._probes, problem.loss.link, *wide[-1, :2]))
        excess = sum(
            [
                c * math.log1p(max(x - free, 0))
                for x, (free, c) in zip(overshoots, _RANGE_PENALTIES, strict=True)
            ]
        )
        length += self.price * _UNSEEN_PHASE_COST * unseen_phase(program, problem.rows, at)
        # Twice the mean leverage is the variance that any fit has between its rows.
        doubt = _VARIANCE_PENALTY * math.log1p(max(variance - 2 * len(at.root) / problem.n_rows, 0))
        # Where most of the deviance is noise, no edit could win back a share of all of it.
        explained = 1 - problem.unexplained(at.deviance)
        stake = min(problem.n_rows, max(_MOST_STAKE * explained, _LEAST_STAKE)) * problem.dispersion
        left_out, pooled = self._left_out_deviance(at)
        usual = 2 * len(at.root) / problem.n_rows
        high = np.minimum(at.leverage[at.leverage > usual], _MOST_LEVERAGE)
        risk = stake * doubt + max(length, 0) * excess
        risk += _LEVERAGE_PENALTY * problem.dispersion * float(((high - usual) ** 2 / (1 - high)).sum())
        score = self.misfit(pooled) + length + risk
        if wide is None:
            score += problem.score_rows(1.0) * math.log(_TIGHT_PENALTY)
        if not math.isfinite(score) or (has_spike(program, at) and not problem.is_exact(at.deviance)):
            score = math.inf
        return Candidate(network, at.deviance, left_out, score, size, length, origin), at


def _widest(network: Network) -> int:
    return max([len(term.factors) for node in network.nodes for term in node.terms], default=0)
