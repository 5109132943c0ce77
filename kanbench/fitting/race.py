"""Race several starts, and give the remaining work to the leaders."""

import math

from kanbench.fitting import starts
from kanbench.fitting.search import Search, Workshop
from kanbench.fitting.dev import T
from kanbench.fitting.solver import Fit
from kanbench.fitting.symbolize import symbolize

_HEAT = T("HEAT", 0.4)  # the share of the work that the first round of the race takes


def _starts(shop: Workshop, spline: Fit, only_spline: bool, work: float) -> list[Fit | None]:
    problem, settings = shop.problem, shop.problem.settings
    if settings.start == "glm":
        return [starts.refined(shop, starts.linear(shop), 25)]
    if only_spline:
        return [starts.refined(shop, symbolize(shop, spline))]
    found = [starts.from_logarithm(shop, work)] if starts.has_logarithm(problem) else []
    if found and found[0] and found[0].deviance < 1e3 * problem.floor:
        return found
    return [*found, starts.refined(shop, symbolize(shop, spline)), starts.refined(shop, starts.linear(shop))]


def race(shop: Workshop, spline: Fit, only_spline: bool, work: float) -> Search:
    """Fill the workshop's archive, and return the search that holds the best equation."""
    problem, meter = shop.problem, shop.problem.meter
    limit = meter.spent + work
    plain = starts.refined(shop, starts.constant(problem))
    assert plain is not None, "a constant is always certified"
    searches = [Search(shop, plain)]
    if problem.null_deviance <= problem.floor or not shop.inputs:
        return searches[0]
    fits = [fit for fit in _starts(shop, spline, only_spline, _HEAT * work / 4) if fit]
    extra = 0 if only_spline or problem.settings.start == "glm" else int(math.sqrt(problem.settings.effort) - 0.5)
    searches = [Search(shop, fit) for fit in fits + [plain] * extra] or searches
    if os.environ.get("V"): print("starts", [(round(s.best.score), s.best.size) for s in searches], round(meter.spent,2))
    patience, share = 3 + 3 * problem.settings.effort, _HEAT
    while len(searches) > 1:
        each = share * (limit - meter.spent) / len(searches)
        for search in searches:
            search.run(each, patience)
            if search.is_exact and search.best.size < 40:
                break
        if os.environ.get("V"): print("heat", [(round(s.best.score), s.best.size) for s in searches], round(meter.spent,2))
        searches = sorted(searches, key=lambda search: search.best.score)[: len(searches) // 2]
    searches[0].run(limit - meter.spent, patience)
    if os.environ.get("V"): print("end", [(round(s.best.score), s.best.size) for s in searches], round(meter.spent,2))
    return searches[0]
import os
