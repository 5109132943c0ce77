"""Share one output's work: race several starts, hunt for a short law, and finish the leader."""

import math
from dataclasses import replace

from kanbench.fitting import starts
from kanbench.fitting.search import Search
from kanbench.fitting.solver import Fit, minimise
from kanbench.fitting.symbolize import symbolize
from kanbench.fitting.workshop import Workshop

_HEAT = 0.25  # the share of the remaining work that each round of the race takes
_MANY_ROWS = 4000
_LAWLIKE = 3e-4  # with less than this unexplained, the table may well follow a short law


def _starts(shop: Workshop, spline: Fit, work: float) -> list[Fit | None]:
    found = [starts.from_logarithm(shop, work)] if starts.has_logarithm(shop.problem) else []
    if found and found[0] and shop.problem.is_exact(found[0].deviance):
        return found
    found += [starts.refined(shop, symbolize(shop, spline)), starts.refined(shop, starts.linear(shop))]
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


def _race(shop: Workshop, spline: Fit, only_spline: bool, work: float) -> Search:
    problem, meter = shop.problem, shop.problem.meter
    limit, patience = meter.spent + work, 3 + 3 * problem.settings.effort
    searches = [Search(shop, starts.plain(shop))]
    if problem.is_exact(problem.null_deviance) or not shop.inputs:
        return searches[0]
    free_to_start = not only_spline and problem.settings.start == "auto"
    if free_to_start:
        fits = _starts(shop, spline, _HEAT * work / 4)
    else:
        fits = [starts.refined(shop, symbolize(shop, spline) if only_spline else starts.linear(shop), 25)]
    searches = [Search(shop, fit) for fit in fits if fit] or searches
    if problem.settings.start == "glm":
        shop.baseline = searches[0].now
    while len(searches) > 1:
        each = _HEAT * (limit - meter.spent) / len(searches)
        for search in searches:
            search.run(each if not any(rival.is_exact for rival in searches) else 0, patience)
        searches = sorted(searches, key=lambda search: search.best.score)[: len(searches) // 2]
    leader = searches[0]
    if free_to_start and (leader.best.deviance < _LAWLIKE * problem.null_deviance):
        leader.run(0.1 * (limit - meter.spent), patience)
        leader = _hunt(shop, leader, (0.75 if problem.settings.effort > 1 else 0.5) * (limit - meter.spent))
    leader.run(limit - meter.spent, patience)
    return leader


def find_leader(shop: Workshop, spline: Fit, only_spline: bool, work: float) -> Search:
    """Fill the workshop's archive, and return the search that holds the best equation.

    On many rows the race is run on a quarter of them, which is enough to find the main terms
    unless the signal is faint.
    """
    problem, meter = shop.problem, shop.problem.meter
    faint = spline.deviance > 0.7 * problem.null_deviance
    if (
        problem.n_rows < _MANY_ROWS
        or faint
        or problem.is_exact(problem.null_deviance)
        or problem.settings.start == "glm"
    ):
        return _race(shop, spline, only_spline, work)
    limit, part = meter.spent + work, problem.subset(slice(problem.n_rows // 4))
    early = Fit(spline.network, spline.deviance / 4)
    found = _race(Workshop(part, shop.rng), early, only_spline, 0.3 * work)
    shop.record(starts.plain(shop))
    leader = Search(shop, minimise(problem, found.best.network, 8))
    leader.run(0 if leader.is_exact else limit - meter.spent, 3 + 3 * problem.settings.effort)
    return leader
