"""Losses. A family gives the deviance and the variance, and a link maps the network's output to the mean.

The functions on arrays run both as they are and compiled, so that scores and the solver share one formula.
"""

from dataclasses import dataclass

import numpy as np

from kanbench.errors import InputError
from kanbench.loss_names import LOSS_NAMES
from kanbench.network.constants import ONE
from kanbench.network.graph import Floats, Network
from kanbench.network.surgery import through

IDENTITY, LOG, LOGIT = range(3)
# A Tweedie family is named by the power of the mean to which its variance is proportional.
NORMAL, POISSON, GAMMA, BINOMIAL = 0.0, 1.0, 2.0, -1.0
_SURE = 35.0  # log-odds beyond which a probability would round to 0 or 1


def inverse_link(link: int, eta: Floats) -> Floats:
    if link == IDENTITY:
        return eta
    return np.exp(eta) if link == LOG else 1 / (1 + np.exp(-np.minimum(np.maximum(eta, -_SURE), _SURE)))


def unit_deviance(family: float, y: Floats, mean: Floats) -> Floats:
    if family == NORMAL:
        return (y - mean) * (y - mean)
    if family == BINOMIAL:
        return -2 * (y * np.log(mean) + (1 - y) * np.log(1 - mean))
    if family == POISSON:
        return 2 * (y * np.log(np.maximum(y / mean, 1e-300)) - y + mean)
    if family == GAMMA:
        return 2 * (np.log(mean / y) + y / mean - 1)
    p = family
    return 2 * (y ** (2 - p) / ((1 - p) * (2 - p)) + mean ** (1 - p) * (mean / (2 - p) - y / (1 - p)))


def working(family: float, link: int, y: Floats, mean: Floats, root_weights: Floats) -> tuple[Floats, Floats]:
    """The root of each row's Fisher weight, sqrt(w / V) * d(mean)/d(eta), and its Pearson residual."""
    if family == NORMAL:
        precision = root_weights
    elif family == BINOMIAL:
        precision = root_weights / np.sqrt(mean * (1 - mean))
    else:
        precision = root_weights / (np.sqrt(mean) if family == POISSON else mean ** (family / 2))
    root = precision if link == IDENTITY else precision * (mean if link == LOG else mean * (1 - mean))
    return root, precision * (y - mean)


@dataclass(frozen=True)
class Loss:
    family: float = NORMAL
    link: int = IDENTITY

    def to_eta(self, mean: float) -> float:
        """The network's output that gives this mean."""
        if self.link == IDENTITY:
            return mean
        odds = mean if self.link == LOG else mean / max(1 - mean, 1e-15)
        return float(np.log(max(odds, 1e-300)))

    def mean(self, eta: Floats) -> Floats:
        return inverse_link(self.link, eta)

    def deviance(self, y: Floats, mean: Floats) -> Floats:
        return unit_deviance(self.family, y, mean)

    def working(self, y: Floats, eta: Floats, root_weights: Floats) -> tuple[Floats, Floats]:
        return working(self.family, self.link, y, self.mean(eta), root_weights)

    def linked(self, network: Network) -> Network:
        """The network with the inverse link written in, so that it gives the mean."""
        if self.link == LOGIT:
            return through(through(network, "exp", scale=-ONE), "power", shift=-ONE, exponent=-ONE)
        return through(network, "exp") if self.link == LOG else network

    @property
    def link_size(self) -> int:
        """The nodes that `linked` adds."""
        return (0, 1, 7)[self.link]


def make_loss(name: str, tweedie_power: float = 1.5) -> Loss:
    if name not in LOSS_NAMES:
        raise InputError(f"Unknown loss {name!r}. Choose from {', '.join(LOSS_NAMES)}")
    if name == "tweedie" and not 1 < tweedie_power < 2:
        raise InputError(f"tweedie_power must lie between 1 and 2, not {tweedie_power!r}")
    family = {"poisson": POISSON, "gamma": GAMMA, "tweedie": float(tweedie_power)}.get(name, NORMAL)
    return Loss(family, IDENTITY if family == NORMAL else LOG)
