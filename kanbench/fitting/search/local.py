"""Iterated local search over equations: grow, swap and drop, with a refit of all constants after each
edit."""

import math
from collections import Counter
from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from kanbench.fitting.edits.additions import find_additions, propose_additions
from kanbench.fitting.edits.drops import Drops
from kanbench.fitting.edits.forecast import Forecast, Prices, Proposal
from kanbench.fitting.edits.merges import merge_by_chance
from kanbench.fitting.edits.rewrites import rewrites
from kanbench.fitting.edits.ridges import propose_ridge
from kanbench.fitting.edits.screening import NODE_MULTIPLIER, TERM_MULTIPLIER
from kanbench.fitting.edits.swaps import (
    multiply,
    multiply_node,
    replacements,
    restructure_by_chance,
    swap_by_chance,
)
from kanbench.fitting.edits.waves import propose_wave
from kanbench.fitting.problem.losses import NORMAL
from kanbench.fitting.problem.work import charge, meter
from kanbench.fitting.search.archive import Archive
from kanbench.fitting.search.objective import Candidate, Objective
from kanbench.fitting.solver.fit import Fit, minimise, pass_cost
from kanbench.fitting.solver.jumps import place_jumps
from kanbench.network.graph import Network
from kanbench.network.surgery import single

_PAIRS = 20  # of site and source, priced in a round
_BATCH = 3  # additions in one edit
_MANY_ROWS = 8000  # from here refits are dear and forecasts sound, so both of those are doubled
_SWAPS = 2  # places tried in a round
# The chance in a round of each dearer kind of proposal
_RIDGE_CHANCE, _MERGE_CHANCE, _RESTRUCTURE_CHANCE, _WAVE_CHANCE = 0.8, 0.4, 0.7, 0.5
_WIDTH, _TRIES = 2, 5  # edits refitted in a round: once one has paid, and at most
_BRIEF, _POLISH, _CONVERGE = 4, 6, 20  # solver steps to try an edit, after it is chosen, and at a standstill
_CHEAP_PASS = 60  # microseconds. Where a pass costs less, the solver gets more steps, up to fourfold.
_DISTRUST = 0.3  # see `Drops`; most rounds draw far less
_STALLS = 2  # rounds without progress that end a descent
_FAILURE_DISCOUNT = 0.25  # on an edit's promise, for each time that it has failed
_REWRITE_SIZE, _REWRITES = 70, 3  # up to this size, this many rewrites are tried at a standstill
_REWRITE_GAIN = 0.1  # the least, in units of length
_LEAST_GAIN = 1e-3  # of the score, for any other edit
_REFIT_TOLERANCE = 2e-3
_NEAR_START = 300  # times the noise, by which a draft may be worse and still serve as the start
_PLAIN_FACTORS = 6  # the best additions, of which one is also tried as a plain factor
# A further edit is tried if it promises this share of the best gain so far. Before any gain, it may promise
# to lose this many units of length.
_RIVAL_SHARE, _MOST_LOSS = 0.7, 3
# A kick drops a share of the equation between the first two. The second grows with each failed descent.
_LEAST_KICK, _FIRST_KICK, _KICK_GROWTH = 0.1, 0.3, 0.15
_KICK_SCATTER = 2.0
_OVERSHOOT = 0.5  # the most by which a descent may exceed the size limit, before it is cut back
_MOST_CHEAP_STEPS = 4  # times the usual number, where a pass is cheap
_SINGLE_CUTS = 4  # parts tried alone, if they cannot be cut together
_REFIT_GAIN = 4  # in units of length, from which a long refit counts as a move


class Trial(NamedTuple):
    change: float  # of the score, as far as a brief refit shows
    fit: Fit
    key: tuple


class LocalSearch:
    """Lowers score + node_price * size, among equations of at most `max_size` nodes."""

    def __init__(
        self,
        objective: Objective,
        start: Network,
        rng: np.random.Generator,
        max_size: float,
        node_price: float,
    ) -> None:
        self.objective, self.problem, self.rng = objective, objective.problem, rng
        self.max_size = max_size
        self.prices = Prices(objective.price, node_price, objective.input_cost)
        self.archive = Archive()
        self.best = list[Candidate]()
        self.tried = Counter[str]()
        self.accepted = Counter[str]()
        self._failures = Counter[tuple]()
        self._move_to(*self._assess(start))

    @classmethod
    def from_drafts(
        cls,
        objective: Objective,
        drafts: list[Network],
        rng: np.random.Generator,
        max_size: float,
        node_price: float,
    ) -> "LocalSearch":
        """From the best of the drafts that are admitted, once they are fitted; or else from a constant."""
        problem, found = objective.problem, []
        for network in filter(None, map(objective.admit, drafts)):
            fit = minimise(problem, network, 2 * _POLISH if len(drafts) < 3 else _POLISH)
            if math.isfinite(fit.deviance):
                size, _, length = objective.measure(fit.network)
                found.append((objective.misfit(fit.deviance) + length + node_price * size, fit.network))
        start = (
            min(found, key=lambda pair: pair[0])[1] if found else single(problem.n_inputs, problem.null_eta)
        )
        return cls(objective, objective.admit(start, final=True) or start, rng, max_size, node_price)

    def value(self, candidate: Candidate) -> float:
        return candidate.score + self.prices.node * candidate.size

    def _assess(self, network: Network) -> tuple[Candidate, Forecast]:
        candidate, at = self.objective.assess(network)
        self.archive.add(candidate)
        return candidate, Forecast(self.problem, network, at, self.prices, self.rng)

    def _move_to(self, candidate: Candidate, forecast: Forecast) -> None:
        self.now, self.forecast = candidate, forecast
        self._measured = self.objective.measure(candidate.network)
        if candidate.size <= self.max_size:
            self.best = [min([*self.best, candidate], key=self.value)]

    def _steps(self, network: Network, steps: int) -> int:
        cost = pass_cost(self.problem.n_rows, network.program, self._measured[1])
        return round(steps * min(max(_CHEAP_PASS / cost, 1), _MOST_CHEAP_STEPS))

    def _start(self, drafts: Iterable[Network]) -> Network | None:
        """The first draft that is admitted and not far worse than the present equation, or else the best."""
        problem, deviance, found = self.problem, self.now.deviance, []
        near = deviance + max(
            deviance * (problem.loss.family == NORMAL), _NEAR_START * problem.noise(deviance)
        )
        for draft in drafts:
            if network := self.objective.admit(draft):
                found.append(minimise(problem, network, 0))
                if found[-1].deviance <= near:
                    break
        return min(found, key=lambda fit: fit.deviance).start if found else None

    def _try(self, proposal: Proposal, limit: float, bar: float = 0.0) -> Trial | None:
        """Refit an edit briefly, for as long as it may still change the score by less than `bar`."""
        problem = self.problem
        objective = self.objective
        present = self.now.network
        self.tried[proposal.key[0]] += 1
        if not (network := self._start(edit(present) for edit in (proposal.edit, proposal.gentle) if edit)):
            return None
        (size, constants, length) = objective.measure(network)
        (old_size, old_constants, old_length) = self._measured
        if size > max(limit + 2, old_size):  # its final form may be two nodes shorter
            return None
        added = length - old_length + 2 * problem.dispersion * (constants - old_constants)
        added += self.prices.node * (size - old_size)
        growth = math.exp(min((bar - added) / problem.score_factor, 50))
        goal = (self.now.deviance + problem.score_offset) * growth - (problem.score_offset - problem.floor)
        fit = minimise(problem, network, self._steps(network, _BRIEF), goal=goal)
        change = objective.misfit(fit.deviance) - objective.misfit(self.now.deviance) + added
        return Trial(change, fit, proposal.key) if math.isfinite(change) else None

    def _refitted(self, network: Network, steps: int) -> Network:
        network = place_jumps(self.problem, self.objective.admit(network, final=True) or network)
        return (
            minimise(self.problem, network, self._steps(network, steps), _REFIT_TOLERANCE).network
            if steps
            else network
        )

    def _accept(self, network: Network, kind: str, limit: float = math.inf) -> bool:
        candidate, forecast = self._assess(network)
        if self.value(candidate) >= self.value(self.now) - _LEAST_GAIN or candidate.size > max(
            limit, self.now.size
        ):
            return False
        self.accepted[kind] += 1
        self._move_to(candidate, forecast)
        return True

    def _proposals(self, room: float) -> list[Proposal]:
        rng = self.rng
        forecast = self.forecast
        multiple = 2 if self.problem.n_rows > _MANY_ROWS else 1
        forecast.room, proposals = room, []
        additions = find_additions(forecast, multiple * _PAIRS) if room > 0 else []
        proposals += propose_additions(forecast, additions, multiple * _BATCH)
        numeric = [addition for addition in additions if not addition.source.is_categorical]
        for site, source in ((a.site, a.source) for a in numeric[:_PLAIN_FACTORS]):
            if site.kind in (TERM_MULTIPLIER, NODE_MULTIPLIER):  # a plain factor is shorter than 1 + c*g(u)
                product = multiply if site.kind == TERM_MULTIPLIER else multiply_node
                proposals += replacements(forecast, product(forecast, site.part, source))
                break
        if numeric and rng.random() < _WAVE_CHANCE:
            proposals += propose_wave(forecast, *numeric[forecast.choose(range(len(numeric)))][3:5])
        if rng.random() < _RIDGE_CHANCE:
            proposals += propose_ridge(forecast)
        if forecast.numeric and len(forecast.program.factors):
            for _ in range(_SWAPS):
                proposals += swap_by_chance(forecast)
            proposals += merge_by_chance(forecast) if rng.random() < _MERGE_CHANCE else []
            proposals += restructure_by_chance(forecast) if rng.random() < _RESTRUCTURE_CHANCE else []
        charge(150 + 3 * len(proposals))
        return proposals

    def _discounted_promise(self, proposal: Proposal) -> float:
        failures = self._failures[proposal.key]
        return (
            min(proposal.promise * _FAILURE_DISCOUNT**failures, proposal.promise)
            - 2 * failures * self.forecast.rate
        )

    def _grow(self, limit: float) -> bool:
        """Try the most promising edits, and keep the best if it lowers the score."""
        trials = list[Trial]()
        price = self.objective.price
        best = 0.0
        proposals = sorted(self._proposals(limit - self.now.size), key=self._discounted_promise, reverse=True)
        for proposal in proposals[: 2 * _TRIES]:
            is_hopeless = proposal.promise < (-_RIVAL_SHARE * best if best else -_MOST_LOSS * price)
            if len(trials) >= (_WIDTH if best else _TRIES) or (trials and is_hopeless) or meter().overdue:
                break
            if trial := self._try(proposal, limit, best):
                trials.append(trial)
                best = min(best, trial.change)
            if not trial or trial.change >= 0:
                self._failures[proposal.key] += 1
        for change, fit, key in sorted(trials, key=lambda trial: trial.change)[:2]:
            if change < 2 * price and self._accept(self._refitted(fit.network, _POLISH), key[0], limit):
                return True
            self._failures[key] += 1
        return False

    def _drop(self, proposal: Proposal) -> bool:
        trial = self._try(proposal, math.inf)
        if (
            trial
            and trial.change < self.objective.price
            and self._accept(self._refitted(trial.fit.network, 0), trial.key[0])
        ):
            return True
        self._failures[proposal.key] += 1
        return False

    def _distrust(self) -> float:
        """A large part that seems redundant seldom is, but in an exact fit it is all that is left to drop."""
        return _DISTRUST * self.rng.random() ** 3 * (not self.problem.is_exact(self.now.deviance))

    def _trim(self) -> bool:
        """Drop what does not pay for itself."""
        drops = Drops(self.forecast, self._distrust())
        paying = [k for k in drops.paying() if not self._failures[drops.key(k)]]
        if not paying:
            return False
        several = drops.together(paying)
        if (
            len(several) > 1
            and not self._failures[(joint := drops.proposal(several)).key]
            and self._drop(joint)
        ):
            return True
        return any(self._drop(drops.proposal([k])) for k in paying[:2])

    def cut(self, nodes: float, scatter: float = 0.0) -> bool:
        """Drop about that many nodes' worth of the least useful parts, whatever it does to the score."""
        drops = Drops(self.forecast, self._distrust())
        order = drops.cheapest(scatter)
        for chosen in [drops.together(order, nodes), *([k] for k in order[:_SINGLE_CUTS])] if order else []:
            proposal = drops.proposal(chosen)
            start = self._start(edit(self.now.network) for edit in (proposal.edit, proposal.gentle) if edit)
            if start and self.objective.measure(start)[0] < self.now.size:
                candidate, forecast = self._assess(self._refitted(start, _POLISH))
                if math.isfinite(candidate.score) and candidate.size < self.now.size:
                    self._move_to(candidate, forecast)
                    return True
        return False

    def _converge(self) -> bool:
        """Give the constants the long refit that the edits cannot afford."""
        before = self.now.score
        self._accept(self._refitted(self.now.network, _CONVERGE), "refit")
        return self.now.score < before - _REFIT_GAIN * self.objective.price

    def _rewrite(self) -> bool:
        """Multiply out, factor and so on, and keep the result if it is better once trimmed."""
        before, forecast = self.now, self.forecast
        drafts = rewrites(forecast) if before.size <= _REWRITE_SIZE else []
        for k in self.rng.permutation(len(drafts))[:_REWRITES].tolist():
            self.tried["rewrite"] += 1
            if network := self.objective.admit(drafts[k]):
                self._move_to(*self._assess(self._refitted(network, _BRIEF)))
                self._failures.clear()
                while math.isfinite(self.now.score) and self._trim():
                    pass
                if self.value(self.now) < self.value(before) - _REWRITE_GAIN * self.objective.price:
                    self.accepted["rewrite"] += 1
                    return True
        self._move_to(before, forecast)
        return False

    def _descend(self, limit: float, until: float) -> None:
        stalls = 0
        while meter().within(until):
            if self.problem.is_exact(self.now.deviance):  # only a shorter form is left to find
                has_moved = self._trim() or self._rewrite() or self._grow(limit)
            else:
                has_grown = self._grow(limit)
                has_moved = self._trim() or has_grown or (stalls == 0 and self._converge())
            stalls = 0 if has_moved else stalls + 1
            if stalls >= _STALLS:
                if not self._rewrite():
                    return
                stalls = 0

    def shrink(self, size: float, step: float = 1 / 3) -> None:
        """Cut down to that size, by at most that share at a time."""
        while self.now.size > size and not meter().overdue:
            if not self.cut(min(self.now.size - size, step * self.now.size)):
                return

    def restart_from_best(self) -> None:
        if self.best and self.best[0] is not self.now:
            self._move_to(*self._assess(self.best[0].network))

    def kick(self, strength: float) -> None:
        """Leave a local optimum: drop up to that share of the equation, in parts drawn by chance."""
        self.tried["kick"] += 1
        self.cut(self.rng.uniform(_LEAST_KICK, strength) * self.now.size, scatter=_KICK_SCATTER)
        self._failures.clear()

    @property
    def is_exact(self) -> bool:
        return any(self.problem.is_exact(best.deviance) for best in self.best)

    def run(self, until: float, patience: float = math.inf) -> None:
        """Search until the meter reaches `until`, or `patience` descents in a row have found nothing
        better."""
        failures = 0
        while True:
            record = min(map(self.value, self.best), default=math.inf)
            if self.now.size <= self.max_size:
                self._descend(self.max_size * (1 + _OVERSHOOT * self.rng.random()), until)
            if self.now.size > self.max_size:
                self.shrink(self.max_size)
                self._descend(self.max_size, until)
            has_gained = any(self.value(best) < record - self.objective.price for best in self.best)
            failures = 0 if has_gained else failures + 1
            if not meter().within(until) or failures >= (1 if self.is_exact else patience):
                return
            self.restart_from_best()
            self.kick(min(_FIRST_KICK + _KICK_GROWTH * failures, 1.0))
