"""Filling a formula's `learn` parts, by local scoring (Hastie and Tibshirani).

The search is run on one part, with the rest of the formula as it stands. Each equation that it returns is put
in the part's place, and all constants are refitted together. The next round starts from the best.
"""

import math
import time
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from kanbench.fitting.engine import find_equations
from kanbench.fitting.given.constants import fit_constants
from kanbench.fitting.given.gauge import gauged, holding, learned_values, with_part
from kanbench.fitting.given.refining import before_link, deviance, refined, with_fitted, with_proof_if_plain
from kanbench.fitting.given.subdivision import PiecewiseProblem
from kanbench.fitting.given.targets import target_for
from kanbench.fitting.problem.problem import Problem
from kanbench.fitting.selection.forms import without_zeros
from kanbench.fitting.selection.rounding import rounded
from kanbench.fitting.trace import Trace
from kanbench.formulas.lowering import Draft, printed_network, working_network
from kanbench.formulas.tree import Call, Expression, Learned, Negative, Sum, children, walk
from kanbench.network import surgery
from kanbench.network.agreement import measured_error
from kanbench.network.constants import ONE, ZERO, is_held
from kanbench.network.graph import Mask, Network
from kanbench.network.ladder import Rung
from kanbench.network.simplify import scaled
from kanbench.network.size import output_sizes

_ROUNDS = (0.15, 0.35, 1.0)  # shares of the effort
_LEAST_EFFORT = 1e-3
_STEPS, _TOLERANCE = 30, 1e-6  # of a joint refit
_SHRUNK_SHARES = (0.9, 0.7, 0.4)  # of a part's variation, where all of it leaves the loss undefined
_CLOSER = 0.85  # of the best's deviance
_LEAST_WEIGHT = 1e-12  # of the largest. On a row with less, the part has no effect.
_TIME_SHARE, _LEAST_SECONDS = 0.7, 0.2  # of `max_time`, for the searches; and for one of them


def _size(part: Network) -> int:
    """A held number is only the part's neutral value."""
    return output_sizes(part)[0] if part.nodes[-1].terms or not is_held(part.nodes[-1].bias) else 0


class Grown(NamedTuple):
    draft: Draft
    share: float  # of the null deviance, that is left on the rows
    optimism: dict[Learned, float]  # by which each part's search expects that to grow on new rows

    @property
    def error(self) -> float:
        return self.share * math.prod(self.optimism.values())

    def size(self, without: Learned | None = None) -> int:
        """The nodes of its learned parts."""
        return sum(_size(part) for learned, part in self.draft.parts.items() if learned != without)


def neutral_value(expression: Expression, learned: Learned) -> float:
    """That at which a part changes nothing: 0 in a sum or an exponential, and 1 elsewhere."""
    for parent in walk(expression):
        if {learned, Negative(learned)} & {c for c in children(parent) if isinstance(c, Learned | Negative)}:
            is_added = isinstance(parent, Sum) or (isinstance(parent, Call) and parent.function == "exp")
            return ZERO if is_added else ONE
    return ONE


def _exponent_of(network: Network) -> Network:
    root = network.nodes[-1]
    if not root.terms:
        return surgery.single(network.n_inputs, math.log(root.bias))
    return surgery.ordered(network, (root.terms[0].factors[0].source,))


def _optimism(problem: Problem, rung: Rung) -> float:
    """The deviance that a search expects of its equation on new rows, over that on its own."""
    predicted, settings = rung.network.predict(problem.X)[:, 0], problem.settings
    if problem.norm:
        fitted = measured_error(settings.loss, settings.quantile, problem.y, predicted, problem.weights)
        return (rung.errors[0] / fitted) ** 2 if fitted else 1.0
    return rung.validation_errors[0] / problem.unexplained(
        float(problem.weights @ problem.loss.deviance(problem.y, predicted))
    )


class Learner:
    def __init__(
        self, problem: PiecewiseProblem, validation: Mask | None, deadline: float, rng: np.random.Generator
    ) -> None:
        self.problem, self.validation, self.deadline, self.rng = problem, validation, deadline, rng
        self.traces = list[Trace]()

    def _is_proved(self, draft: Draft) -> bool:
        return self.problem.admits(printed_network(draft), self.problem.tight_box)

    def _rounded(self, draft: Draft) -> Draft:
        """The learned constants are rounded as any found equation's, and the user's are then refitted."""
        network = working_network(before_link(self.problem, draft))[0]
        theta = rounded(with_proof_if_plain(self.problem, network), network).program.theta
        draft = with_fitted(draft, network, theta)
        for learned in draft.parts:
            draft = with_part(draft, learned, without_zeros(draft.part(learned)))
        fitted = fit_constants(
            self.problem, holding(draft, learned_values(draft)), (), self.rng, is_local=True
        )
        return draft.with_values(fitted.values)

    def _settled(self, draft: Draft) -> Draft | None:
        """With all constants refitted together, if the result is proved."""
        moved = refined(self.problem, draft, True, _STEPS, _TOLERANCE)
        trials = (
            self._rounded(gauged(self.problem, start)) for start in (moved, draft) if self._is_proved(start)
        )
        return next(filter(self._is_proved, trials), None)

    def _grown(self, draft: Draft, optimism: dict[Learned, float]) -> Grown:
        left = deviance(self.problem, draft)
        return Grown(draft, 0.0 if self.problem.is_exact(left) else self.problem.unexplained(left), optimism)

    def _within_reach(self, draft: Draft, learned: Learned, part: Network) -> Draft | None:
        """With that part, drawn towards its mean if the loss would be undefined on a row. The search knows
        nothing of that limit, as when a probability must stay between 0 and 1."""
        root, mean = part.nodes[-1], float(part.predict(self.problem.X).mean())
        trials = [part]
        for share in _SHRUNK_SHARES:
            shrunk = scaled(root, share)._replace(bias=share * root.bias + (1 - share) * mean)
            trials.append(surgery.with_node(part, len(part.nodes) - 1, shrunk))
        drafts = (with_part(draft, learned, trial) for trial in trials)
        return next((each for each in drafts if deviance(self.problem, each) < math.inf), None)

    def _filled(self, now: Grown, learned: Learned, part: Network, optimism: float) -> list[Grown]:
        start = self._within_reach(now.draft, learned, part)
        draft = start and self._settled(start)
        if draft is None or not _size(draft.parts[learned]):
            return []
        return [self._grown(draft, now.optimism | {learned: max(optimism, 1.0)})]

    def _search(
        self, now: Grown, learned: Learned, effort: float, room: int | None, seconds: float | None
    ) -> list[Grown]:
        problem, inputs = self.problem, np.array(learned.inputs)
        target = target_for(problem, now.draft, learned)
        rows = np.isfinite(target.values) & (target.weights > _LEAST_WEIGHT * target.weights.max())
        if rows.sum() < 2:
            return []
        seed = int(self.rng.integers(2**31))
        settings = replace(problem.settings, effort=effort, max_size=room, max_time=seconds, seed=seed)
        # A tolerance and bounds are the whole formula's.
        settings = replace(settings, loss=target.loss, quantile=target.quantile, tolerance=None, bounds=None)
        X, y, weights = problem.X[rows][:, inputs], target.values[rows], target.weights[rows]
        levels = tuple(problem.levels[j] for j in inputs)
        validation = None if self.validation is None or self.validation[rows].all() else self.validation[rows]
        monotone = (problem.monotone[inputs] * target.direction).tolist()
        box = problem.tight_box[inputs].tolist()
        ranges = {
            k: (low, high)
            for k, (low, high, *_) in enumerate(box)
            if low < X[:, k].min() or high > X[:, k].max()
        }
        result = find_equations(
            X, y[:, None], settings, weights, levels, monotone, validation, judges_noise=False, ranges=ranges
        )
        assert result.ladder is not None
        self.traces += result.traces
        inner, found = result.problems[0], []
        for rung in result.ladder.rungs:
            part = _exponent_of(rung.network) if target.is_exponent else rung.network
            part = surgery.reading(part, inputs, problem.n_inputs)
            found += self._filled(now, learned, part, _optimism(inner, rung))
        return found

    def grow(self, draft: Draft) -> list[Grown]:
        """From a draft whose parts are neutral: that, and the equations that the rounds gave. Those longer
        than the best must fit the rows more closely."""
        problem, parts, limit = self.problem, list(draft.parts), self.problem.settings.max_size
        found = [self._grown(draft, {})]
        for learned in parts:  # the best constant is a better place to linearise at
            value = float(draft.parts[learned].nodes[-1].bias)
            found += self._filled(found[-1], learned, surgery.single(problem.n_inputs, value), 1.0)
        searches = [(share, learned) for share in _ROUNDS for learned in parts]
        for done, (share, learned) in enumerate(searches):
            now = min(found, key=lambda grown: grown.error)
            seconds = _TIME_SHARE * (self.deadline - time.time()) * share / sum(s for s, _ in searches[done:])
            if not now.share:
                break
            if seconds > _LEAST_SECONDS:
                room = limit and max(
                    limit // len(parts) if done < len(parts) else limit - now.size(learned), 1
                )
                effort = max(share * problem.settings.effort / len(parts), _LEAST_EFFORT)
                found += self._search(now, learned, effort, room, seconds if seconds < math.inf else None)
        best = min(found, key=lambda grown: (grown.error, grown.size()))
        return [grown for grown in found if grown.size() <= best.size() or grown.share < _CLOSER * best.share]
