"""Losses. Each owns its link, deviance and Fisher weight, so that one solver serves them all."""

from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from kanbench.errors import InputError
from kanbench.loss_names import LOSS_NAMES, LossName
from kanbench.network.graph import Floats


@dataclass(frozen=True)
class SquaredError:
    log_link: ClassVar[bool] = False

    def link(self, mean: float) -> float:
        return mean

    def mean(self, eta: Floats) -> Floats:
        return eta

    def deviance(self, y: Floats, mean: Floats) -> Floats:
        return (y - mean) ** 2

    def working(self, y: Floats, eta: Floats, root_weights: Floats) -> tuple[Floats, Floats]:
        """The root of each row's Fisher weight, and its working residual times that root."""
        return root_weights, root_weights * (y - eta)


@dataclass(frozen=True)
class Tweedie:
    """Variance proportional to mean**power, with a log link. Power 1 is Poisson and 2 is Gamma."""

    power: float
    log_link: ClassVar[bool] = True

    def link(self, mean: float) -> float:
        return float(np.log(max(mean, 1e-300)))

    def mean(self, eta: Floats) -> Floats:
        return np.exp(eta)

    def deviance(self, y: Floats, mean: Floats) -> Floats:
        p = self.power
        if p == 1:
            return 2 * (y * np.log(np.where(y > 0, y / mean, 1.0)) - y + mean)
        if p == 2:
            return 2 * (np.log(mean / y) + y / mean - 1)
        return 2 * (y ** (2 - p) / ((1 - p) * (2 - p)) + mean ** (1 - p) * (mean / (2 - p) - y / (1 - p)))

    def working(self, y: Floats, eta: Floats, root_weights: Floats) -> tuple[Floats, Floats]:
        mean = np.exp(eta)
        root = root_weights * mean ** (1 - self.power / 2)
        return root, root * (y / mean - 1)


Loss = SquaredError | Tweedie


def make_loss(name: str, tweedie_power: float = 1.5) -> Loss:
    if name == "tweedie" and not 1 < tweedie_power < 2:
        raise InputError(f"tweedie_power must lie between 1 and 2, not {tweedie_power!r}")
    losses: dict[LossName, Loss] = {
        "squared_error": SquaredError(),
        "poisson": Tweedie(1),
        "gamma": Tweedie(2),
        "tweedie": Tweedie(tweedie_power),
    }
    if name not in LOSS_NAMES:
        raise InputError(f"Unknown loss {name!r}. Choose from {', '.join(LOSS_NAMES)}")
    return losses[name]
