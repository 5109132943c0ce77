"""Share one output's work: race several starts, hunt for a short law, and finish the leader."""

import math
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from kanbench.fitting.edits.survey import input_sources
from kanbench.fitting.problem.budget import MANY_ROWS, Allowance
from kanbench.fitting.problem.problem import Problem
from kanbench.fitting.search import starts
from kanbench.fitting.search.local import Search
from kanbench.fitting.search.symbolize import symbolize
from kanbench.fitting.search.workshop import Workshop
from kanbench.fitting.selection.choice import ample
from kanbench.fitting.solver.marquardt import Fit, minimise

_HEAT = 0.25  # the share of the remaining work that each round of the race takes
_SHORT = 45  # nodes
_LAWLIKE = 3e-4  # with less than this unexplained, the table may well follow a short law


def _starts(shop: Workshop, given: starts.Given, work: float) -> list[Fit | None]:
    found = [starts.from_logarithm(shop, work)] if starts.has_logarithm(shop.problem) else []
    if found and found[0] and shop.problem.is_exact(found[0].deviance):
        return found
    found += [starts.refined(shop, symbolize(shop, given.spline)), starts.refined(shop, starts.linear(shop))]
    found.append(starts.from_sibling(shop, given.siblings))
    return found + [starts.plain(shop)] * int(math.sqrt(shop.problem.settings.effort) - 0.5)


def _hunt(shop: Workshop, leader: Search, work: float) -> Search:
    """Restart again and again at a much higher price on length.

    On nearly noise-free rows every added term pays, so the ordinary search piles up corrections to a wrong
    form and never goes back for the right one.
    """
    problem, meter = shop.problem, shop.problem.meter
    limit = meter.spent + work
    while meter.within(limit) and not (leader.is_exact and leader.best.size < 30):
        # Each constant must remove 3% to 20% of the error.
        dearer = (
            math.exp(shop.rng.uniform(math.log(0.03), math.log(0.2)))
            * problem.n_rows
            / max(shop.judge.price, 0.1)
        )
        settings = replace(
            problem.settings,
            parsimony=max(problem.settings.parsimony, 0.1) * dearer,
            max_size=min(60, problem.settings.max_size or 60),
        )
        strict = Workshop(replace(problem, settings=settings), shop.rng, shop.inputs)
        each = min(0.5 * max(problem.n_rows / 1000, 1), limit - meter.spent)
        logarithmic = starts.has_logarithm(problem) and shop.rng.random() < 0.6
        start = starts.from_logarithm(strict, shop.rng.uniform(0, 0.5) * each) if logarithmic else None
        search = Search(strict, start or starts.plain(strict))
        search.run(each, patience=3)
        found = Search(shop, Fit(search.best.network, search.best.deviance))
        leader = min(leader, found, key=lambda rival: rival.best.score)
    return leader


def _is_free_to_start(problem: Problem, given: starts.Given) -> bool:
    return not given.only_spline and problem.settings.start == "auto"


def _is_lawlike(search: Search) -> bool:
    return search.best.deviance < _LAWLIKE * search.problem.null_deviance


def _pursue(leader: Search, may_restart: bool, work: float) -> Search:
    problem, meter = leader.problem, leader.problem.meter
    limit = meter.spent + work
    if may_restart and _is_lawlike(leader):
        leader.run(0.1 * work)
        share = 0.75 if problem.settings.effort > 1 else 0.5
        leader = _hunt(leader.shop, leader, share * (limit - meter.spent))
        if leader.best.size > _SHORT and leader.best.deviance < 0.1 * ample(problem) * problem.null_deviance:
            return leader  # more corrections would not reach the default rung
    leader.run(limit - meter.spent)
    return leader


def _race(shop: Workshop, given: starts.Given, work: float) -> Search:
    problem, meter = shop.problem, shop.problem.meter
    limit, searches = meter.spent + work, [Search(shop, starts.plain(shop))]
    if problem.is_exact(problem.null_deviance) or not shop.inputs:
        return searches[0]
    free_to_start = _is_free_to_start(problem, given)
    if free_to_start:
        fits = _starts(shop, given, _HEAT * work / 4)
    else:
        draft = symbolize(shop, given.spline) if given.only_spline else starts.linear(shop)
        fits = [starts.refined(shop, draft, 25)]
    searches = [Search(shop, fit) for fit in fits if fit] or searches
    if problem.settings.start == "glm":
        shop.baseline = searches[0].now
    while len(searches) > 1:
        each = _HEAT * (limit - meter.spent) / len(searches)
        for search in searches:
            search.run(each if not any(rival.is_exact for rival in searches) else 0)
        searches = sorted(searches, key=lambda search: search.best.score)[: max((len(searches) - 1) // 2, 1)]
    return _pursue(searches[0], free_to_start, limit - meter.spent)


def _find_leader(shop: Workshop, given: starts.Given, work: float) -> Search:
    """On many rows the race is run on a quarter of them, which is enough to find the main terms unless the
    signal is faint."""
    problem, meter, spline = shop.problem, shop.problem.meter, given.spline
    faint = spline.deviance > 0.7 * problem.null_deviance
    if (
        problem.n_rows < MANY_ROWS
        or faint
        or problem.is_exact(problem.null_deviance)
        or problem.settings.start == "glm"
    ):
        return _race(shop, given, work)
    limit, part = meter.spent + work, problem.subset(slice(problem.n_rows // 4))
    early = given._replace(spline=Fit(spline.network, spline.deviance / 4))
    found = _race(Workshop(part, shop.rng), early, 0.3 * work)
    shop.record(starts.plain(shop))
    leader = Search(shop, minimise(problem, found.best.network, 8))
    leader.run(0 if leader.is_exact else limit - meter.spent)
    return leader


def _prolong(leader: Search, may_restart: bool, work: float) -> Search:
    """A short equation may be a law under noise, so it is hunted for. A long one is searched further."""
    meter = leader.problem.meter
    limit = meter.spent + work
    if may_restart and leader.best.size <= _SHORT:
        leader = _hunt(leader.shop, leader, 0.8 * work)
    leader.run(limit - meter.spent)
    return leader


def find_leaders(
    problem: Problem, givens: Sequence[starts.Given], allowance: Allowance, rng: np.random.Generator
) -> list[Search]:
    """An independent search from each of `givens`, in a workshop of its own.

    One that comes close to a law takes over all the work that is left, and is then the only result.
    """
    meter, leaders, inputs = problem.meter, list[Search](), input_sources(problem)
    limit = meter.spent + allowance.search
    each = replace(problem, settings=replace(problem.settings, effort=problem.settings.effort / len(givens)))
    for left, given in zip(range(len(givens), 0, -1), givens, strict=True):
        leader = _find_leader(Workshop(each, rng, inputs), given, (limit - meter.spent) / left)
        if leader.is_exact or not inputs:
            return [leader]
        if _is_lawlike(leader):
            return [_pursue(leader, True, limit - meter.spent) if left > 1 else leader]
        leaders.append(leader)
        if meter.overdue:
            break
    if len(leaders) == 1:
        return [_prolong(leaders[0], _is_free_to_start(problem, givens[0]), allowance.extra)]
    return leaders
