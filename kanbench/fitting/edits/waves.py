"""The edit that adds a sine whose frequency is the peak of the residual's periodogram."""

from functools import partial

import numpy as np

from kanbench.fitting.dictionary.sources import Source
from kanbench.fitting.edits.forecast import GENTLE, Forecast, Proposal
from kanbench.fitting.edits.sites import Site
from kanbench.fitting.problem.work import charge
from kanbench.network.graph import Network, Shape
from kanbench.network.library import FUNCTIONS

_ROWS_PER_CYCLE = 3.5  # at least; distinct ones
_FEWEST_CYCLES, _MOST_CYCLES = 1.5, 1000  # the dictionary holds the slower waves
_BINS_PER_CYCLE = 8
_OVERSAMPLING = 4  # frequencies tried for each independent one
_NODES = 8
_LENGTH = 3 + _NODES / 4 + (FUNCTIONS["sin"].cost or 0)


def _add(site: Site, wave: Shape, weight: float, network: Network) -> Network:
    return site.add(wave, weight, 0.0, network)


def propose_wave(forecast: Forecast, site: Site, source: Source) -> list[Proposal]:
    """The rows are binned on a fine, even grid, so that one Fourier transform serves any sampling."""
    problem, nodes = forecast.problem, _NODES + site.cost[1]
    u = forecast.value(source.number)
    (low, high) = source.knots[[0, -1]]
    if ("distinct", source.number) not in problem.cache or source.number >= problem.n_inputs:
        problem.cache["distinct", source.number] = len(np.unique(u[: 4 * _MOST_CYCLES]))
    cycles = min(problem.cache["distinct", source.number] / _ROWS_PER_CYCLE, _MOST_CYCLES)
    if cycles < 2 * _FEWEST_CYCLES or nodes > forecast.room or not problem.settings.allows("sin"):
        return []
    bins = 2 ** int(np.log2(_BINS_PER_CYCLE * cycles) + 0.5)
    cells = np.rint((u - low) * (bins / (high - low))).astype(np.int64)
    spectrum = np.fft.rfft(np.bincount(cells, site.vector * forecast.at.leftover), _OVERSAMPLING * bins)
    first = int(_OVERSAMPLING * _FEWEST_CYCLES)
    peak = first + int(np.abs(spectrum[first : int(_OVERSAMPLING * cycles)]).argmax())
    charge(80 + 0.02 * problem.n_rows + 0.04 * bins)
    rate = 2 * np.pi * peak / _OVERSAMPLING / (high - low)
    mass = site.vector @ site.vector / 2 + 1e-300
    # The residual is about weight * cos(rate * (u - low) + angle). The sine's zero is put near the middle.
    zero = low - (np.angle(spectrum[peak]) + np.pi / 2) / rate
    period = 2 * np.pi / rate
    wave = Shape(
        source.number, "sin", float(rate), float(zero + period * round(((low + high) / 2 - zero) / period))
    )
    weight = float(np.abs(spectrum[peak]) / mass)
    promise = forecast.worth(weight * mass * weight) - forecast.price(_LENGTH + site.cost[0], nodes)
    key = ("add wave", site.key, min(source.number, problem.n_inputs))
    return [
        Proposal(
            float(promise), key, partial(_add, site, wave, weight), partial(_add, site, wave, GENTLE * weight)
        )
    ]
