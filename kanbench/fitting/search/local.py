"""Local search over equations: add, swap and drop, with a refit of all constants after each edit."""

import math
from collections import Counter
from collections.abc import Hashable, Iterable

import numpy as np

from kanbench.fitting.edits.additions import find_additions, propose_additions
from kanbench.fitting.edits.drops import Removal, combine, find_removals, propose_rewrites
from kanbench.fitting.edits.ridges import propose_ridges
from kanbench.fitting.edits.survey import Proposal, Survey
from kanbench.fitting.edits.swaps import propose_swaps
from kanbench.fitting.search.scoring import Scored
from kanbench.fitting.search.workshop import Workshop
from kanbench.fitting.solver.jumps import place_jumps
from kanbench.fitting.solver.marquardt import Fit, evaluate, minimise
from kanbench.network.algebra import expansions, factorisations
from kanbench.network.graph import Network
from kanbench.network.size import output_sizes

_PAIRS = 27  # of site and source, priced in a round
_BATCH = 3  # additions in one edit
_SWAPS = 2  # places tried in a round
_WIDTH, _TRIES = 2, 5  # edits refitted in a round: once one has paid, and at most
_BRIEF, _POLISH = 4, 6  # solver steps to try an edit, and after it is chosen
_STALLS = 2  # rounds without progress before a kick
_SHORT = 60  # up to this size, algebra is worth trying


class Search:
    def __init__(self, shop: Workshop, start: Fit, max_size: float = math.inf) -> None:
        self.shop, self.problem, self.max_size = shop, shop.problem, min(max_size, shop.max_size)
        self.now, self.survey = shop.record(start)
        self.failures: Counter[Hashable] = Counter()
        self.suspects: set[Hashable] = set()  # drops that failed in company, and now go alone
        self.stalls = self.vain_kicks = 0
        self.best = self.now._replace(score=math.inf) if self.now.size > self.max_size else self.now

    def _move_to(self, scored: Scored, survey: Survey) -> None:
        self.now, self.survey = scored, survey
        if scored.score < self.best.score and scored.size <= self.max_size:
            if scored.score < self.best.score - self.shop.judge.price:
                self.vain_kicks = 0
            self.best = scored

    def _start(self, drafts: Iterable[Network]) -> Network | None:
        """The first draft that is admitted and not far worse than the present equation, or else the best."""
        found, problem = [], self.problem
        near = self.now.deviance + max(
            self.now.deviance * (not problem.loss.log_link), 300 * problem.noise(self.now.deviance)
        )
        for draft in drafts:
            if network := self.shop.prepare(draft):
                found.append((evaluate(problem, network.program, network.program.theta)[0], network))
                if found[-1][0] <= near:
                    break
        return min(found, key=lambda pair: pair[0])[1] if found else None

    def _try(self, drafts: Iterable[Network]) -> tuple[float, Fit] | None:
        """Refit an edit briefly. Returns the change of score that this suggests."""
        problem, judge = self.problem, self.shop.judge
        if not (network := self._start(drafts)):
            return None
        size, constants, length = judge.length(network)
        if size > max(self.max_size, self.now.size):
            return None
        _, present, present_length = judge.length(self.now.network)
        dearer = length - present_length + 2 * problem.dispersion * (constants - present)
        goal = (self.now.deviance + 1e3 * problem.floor) * math.exp(min(-dearer / problem.n_rows, 50))
        fit = minimise(problem, network, _BRIEF, goal=goal)
        if not math.isfinite(fit.deviance):
            return None
        return judge.misfit(fit.deviance) - judge.misfit(self.now.deviance) + dearer, fit

    def _accept(self, fit: Fit, iterations: int) -> bool:
        fit = minimise(self.problem, fit.network, iterations, 2e-3) if iterations else fit
        scored, survey = self.shop.record(fit)
        if scored.score >= self.now.score - 1e-3:
            return False
        self._move_to(scored, survey)
        return True

    def _ranked(self, proposals: list[Proposal]) -> list[Proposal]:
        def worth(proposal: Proposal) -> float:
            failures = self.failures[proposal.key]
            return (
                min(proposal.promise * 0.25**failures, proposal.promise)
                - 2 * failures * self.shop.judge.price
            )

        return sorted(proposals, key=worth, reverse=True)

    def grow(self) -> bool:
        """Try the most promising edits, and keep the best if it lowers the score."""
        survey, room = self.survey, self.max_size - self.now.size
        boldness = 2 if self.problem.n_rows > 8000 else 1  # on many rows refits are dear, and forecasts sound
        additions = find_additions(survey, boldness * _PAIRS)
        proposals = (
            propose_additions(survey, additions, boldness * _BATCH if room > 30 else 1) if room > 1 else []
        )
        proposals += propose_swaps(survey, additions, _SWAPS)
        if room > 12 and self.shop.rng.random() < 0.8:
            proposals += propose_ridges(survey)
        tried: list[tuple[float, Fit, Hashable]] = []
        for proposal in self._ranked(proposals)[: 4 * _TRIES]:
            found = any(change < 0 for change, _, _ in tried)
            if len(tried) >= (_WIDTH if found else _TRIES) or self.problem.meter.overdue:
                break
            if tried and (
                proposal.promise < -3 * survey.price
                or (found and proposal.promise < -0.7 * min(t[0] for t in tried))
            ):
                break
            result = self._try(edit(survey.network) for edit in (proposal.edit, proposal.gentle) if edit)
            if result:
                tried.append((*result, proposal.key))
            if not result or result[0] >= 0:
                self.failures[proposal.key] += 1
        for change, fit, key in sorted(tried, key=lambda trial: trial[0])[:2]:
            if change < 2 * survey.price and self._accept(fit, _POLISH):
                return True
            self.failures[key] += 1
        return False

    def _remove(self, removal: Removal) -> bool:
        result = self._try(removal.starts(self.survey))
        if result and result[0] < self.survey.price and self._accept(result[1], 0):
            return True
        self.failures[removal.key] += 1
        return False

    def trim(self) -> bool:
        """Drop what does not pay for itself."""
        removals = [r for r in find_removals(self.survey) if r.promise > 0 and not self.failures[r.key]]
        together = combine(self.survey, [r for r in removals if r.drops[0].key not in self.suspects])
        if len(together.drops) > 1:
            if self._remove(together):
                return True
            self.suspects.update(drop.key for drop in together.drops)
        if any(self._remove(removal) for removal in removals[:2]):
            return True
        for rewrite in [p for p in propose_rewrites(self.survey) if not self.failures[p.key]][:2]:
            result = self._try([rewrite.edit(self.now.network)])
            if result and result[0] < self.survey.price and self._accept(result[1], 2):
                return True
            self.failures[rewrite.key] += 1
        return False

    def cut(self, constants: float, shuffled: bool = False) -> bool:
        """Drop about that many constants' worth of the least useful terms, whatever it does to the score."""
        removals = [r for r in find_removals(self.survey) if not shuffled or r.drops[0].whole_term]
        noise = self.shop.rng.lognormal(0, 2.0 * shuffled, len(removals))
        order = np.argsort([-r.promise / r.drops[0].saving * n for r, n in zip(removals, noise, strict=True)])
        removals = [removals[i] for i in order]
        for removal in [combine(self.survey, removals, constants), *removals[:4]]:
            start = self._start(removal.starts(self.survey))
            if start and output_sizes(start, folded=True)[0] < self.now.size:
                fit = minimise(self.problem, start, _POLISH, 5e-3)
                if math.isfinite(fit.deviance):
                    self._move_to(*self.shop.record(fit))
                    return True
        return False

    def _kick(self) -> None:
        """Leave a local optimum: back to the best equation, less a few terms drawn by chance."""
        if self.best.score < self.now.score:
            self.now, self.survey = self.shop.record(Fit(self.best.network, self.best.deviance))
        self.vain_kicks += 1
        constants = self.shop.judge.length(self.now.network)[2] / (self.shop.judge.price + 1e-300) / 2
        self.cut(self.shop.rng.uniform(0.1, 0.3 + 0.1 * self.vain_kicks) * constants, shuffled=True)
        self.failures.clear()
        self.suspects.clear()
        self.stalls = 0

    @property
    def is_exact(self) -> bool:
        return self.best.score < math.inf and self.problem.is_exact(self.best.deviance)

    def _converge(self) -> bool:
        """Give the constants the long refit that the edits cannot afford."""
        before = self.now.score
        self._accept(Fit(place_jumps(self.problem, self.now.network), self.now.deviance), 3 * _POLISH)
        return self.now.score < before - 4 * self.survey.price

    def _reshape(self) -> bool:
        """Multiply out or factor, and keep the result if it is shorter once trimmed."""
        if self.now.size > _SHORT:
            return False
        before = self.now, self.survey
        drafts = [*expansions(self.now.network), *factorisations(self.now.network)]
        for i in self.shop.rng.permutation(len(drafts))[:3]:
            network = self.shop.prepare(drafts[i])
            fit = minimise(self.problem, network, 2) if network else None
            if fit and math.isfinite(fit.deviance):
                self._move_to(*self.shop.record(fit))
                self.failures.clear()
                while self.trim():
                    pass
                if self.now.score < before[0].score - 0.1 * self.survey.price:
                    return True
        self.now, self.survey = before
        return False

    def run(self, work: float, patience: float | None = None) -> None:
        """Search until that much work is spent, or `patience` kicks in a row have found nothing better."""
        meter = self.problem.meter
        limit, patience = meter.spent + work, patience or 3 + 3 * self.problem.settings.effort
        while (excess := self.now.size - self.max_size) > 0 and self.cut(min(excess, self.now.size / 3)):
            pass
        while meter.within(limit) and self.vain_kicks < (2 if self.is_exact else patience):
            if self.problem.is_exact(self.now.deviance):  # only a shorter form is left to find
                moved = self.trim() or self._reshape() or self.grow()
            else:
                moved = self.grow() | self.trim() or self._converge()
            self.stalls = 0 if moved else self.stalls + 1
            astray = self.is_exact and self.now.size > self.best.size + 10
            if astray or (self.stalls >= _STALLS and not self._reshape()):
                self._kick()
