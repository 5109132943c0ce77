"""Losses. A family gives the deviance and the variance, and a link maps the network's output to the mean.

The functions on arrays run both as they are and compiled, so that scores and the solver share one formula.
"""

from dataclasses import dataclass

import numpy as np

from kanbench.errors import InputError
from kanbench.loss_names import LOG_LOSS, LOSS_NAMES
from kanbench.network.constants import ONE, ZERO, Held
from kanbench.network.graph import Floats, Network
from kanbench.network.surgery import through, with_node

IDENTITY, LOG, LOGIT = range(3)
# A Tweedie family is named by the power of the mean to which its variance is proportional.
NORMAL, POISSON, GAMMA, BINOMIAL = 0.0, 1.0, 2.0, -1.0
LOG_ODDS = "log_odds"  # the name of the node that the logistic function reads
_SURE = 35.0  # log-odds beyond which a probability would round to 0 or 1
_UNSURE = 1e-15  # a variance just above that at `_SURE`
_LEAST_LOG_ODDS = Held(-100.0)
_DOUBT = 0.1  # of a row; see `Loss.softened`
_LONGEST_STEP = 8.0  # in log-odds, that a row on the wrong side may ask for


def inverse_link(link: int, eta: Floats) -> Floats:
    if link == IDENTITY:
        return eta
    return np.exp(eta) if link == LOG else 1 / (1 + np.exp(-np.minimum(np.maximum(eta, -_SURE), _SURE)))


def unit_deviance(family: float, y: Floats, mean: Floats) -> Floats:
    if family == NORMAL:
        return (y - mean) * (y - mean)
    if family == BINOMIAL:
        return -2 * (y * np.log(np.maximum(mean, 1e-300)) + (1 - y) * np.log(np.maximum(1 - mean, 1e-300)))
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
    elif family == BINOMIAL and link == IDENTITY:
        precision = root_weights / np.sqrt(np.maximum(mean * (1 - mean), 1e-100))
    elif family == BINOMIAL:
        # Past `_SURE` the deviance is flat, so only a mistake counts there.
        variance = mean * (1 - mean)
        error = (y - mean) * ((variance > _UNSURE) | (np.abs(y - mean) > 0.5))
        # A sure mistake has no curvature. It is given some, which leaves the gradient as it is.
        root_variance = np.sqrt(np.maximum(variance, np.abs(error) / _LONGEST_STEP))
        return root_weights * root_variance, root_weights * error / root_variance
    else:
        precision = root_weights / (np.sqrt(mean) if family == POISSON else mean ** (family / 2))
    root = precision if link == IDENTITY else precision * mean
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

    def softened(self, Y: Floats) -> Floats:
        """Each of two classes hands a fraction of one row to the other, as in Platt's scaling. Classes that
        do not overlap then have finite constants."""
        if self.family != BINOMIAL:
            return Y
        return Y + _DOUBT * ((1 - Y) / np.maximum((1 - Y).sum(axis=0), 1) - Y / np.maximum(Y.sum(axis=0), 1))

    def mean(self, eta: Floats) -> Floats:
        return inverse_link(self.link, eta)

    def deviance(self, y: Floats, mean: Floats) -> Floats:
        return unit_deviance(self.family, y, mean)

    def working(self, y: Floats, eta: Floats, root_weights: Floats) -> tuple[Floats, Floats]:
        return working(self.family, self.link, y, self.mean(eta), root_weights)

    def linked(self, network: Network, is_floored: bool = False) -> Network:
        """The network with the inverse link written in, so that it gives the mean.

        `is_floored` keeps the logistic function from overflowing, where the log-odds may be hugely negative.
        """
        if self.link == LOGIT:
            top = network.outputs[0] - network.n_inputs
            named = with_node(network, top, network.nodes[top]._replace(name=LOG_ODDS))
            floor = _LEAST_LOG_ODDS if is_floored else ZERO
            above = through(named, "ramp", shift=floor) if is_floored else named
            return through(
                through(above, "exp", scale=-ONE, shift=-floor), "power", shift=-ONE, exponent=-ONE
            )
        return through(network, "exp") if self.link == LOG else network

    def unlinked(self, network: Network) -> Network | None:
        """The inverse of `linked` for one output, or None where that is not how the network was made."""
        if self.link == IDENTITY:
            return network
        inner = Network(network.n_inputs, network.nodes[:-1], (network.outputs[0] - 1,))
        return inner if inner.nodes and self.linked(inner) == network else None

    @property
    def link_size(self) -> int:
        """The nodes that `linked` adds."""
        return (0, 1, 7)[self.link]


def make_loss(name: str, tweedie_power: float = 1.5) -> Loss:
    if name not in LOSS_NAMES:
        raise InputError(f"Unknown loss {name!r}. Choose from {', '.join(LOSS_NAMES)}")
    if name == "tweedie" and not 1 < tweedie_power < 2:
        raise InputError(f"tweedie_power must lie between 1 and 2, not {tweedie_power!r}")
    if name == LOG_LOSS:
        return Loss(BINOMIAL, LOGIT)
    family = {"poisson": POISSON, "gamma": GAMMA, "tweedie": float(tweedie_power)}.get(name, NORMAL)
    return Loss(family, IDENTITY if family == NORMAL else LOG)
