"""The names of the losses, apart from their mathematics so that `--help` needs no NumPy."""

from typing import Literal, get_args

LossName = Literal["squared_error", "poisson", "gamma", "tweedie"]
LOSS_NAMES: tuple[LossName, ...] = get_args(LossName)
