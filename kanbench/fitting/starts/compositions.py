"""The start for a law that is one library function of a quadratic in a few inputs."""

from collections.abc import Iterator

from kanbench.fitting.edits.forecast import Forecast, Prices
from kanbench.fitting.edits.ridges import Ridge, fit_ridge
from kanbench.fitting.starts.plain import Context, constant
from kanbench.network.graph import Network
from kanbench.network.library import FUNCTIONS

_KINDS = {"growth": 1.0, "wave": 2.0, "sigmoid": 1.0, "bump": 1.0}  # and the spread of the argument


def compositions(context: Context) -> Iterator[Network]:
    objective, [flat] = context.objective, constant(context)
    prices = Prices(objective.price, context.node_price, objective.input_cost)
    forecast = Forecast(context.problem, flat, objective.assess(flat)[1], prices, context.rng)
    for name, function in FUNCTIONS.items():
        if function.cost is not None and function.kind in _KINDS:
            ridge = Ridge(name, spread=_KINDS[function.kind], features="quadratic")
            yield from (proposal.edit(flat) for proposal in fit_ridge(forecast, ridge))
