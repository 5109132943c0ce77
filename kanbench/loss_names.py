"""The names of the losses, apart from their mathematics so that `--help` needs no NumPy."""

from typing import Literal, get_args

Deviance = Literal["poisson", "gamma", "tweedie"]
Measure = Literal["relative_error", "absolute_error", "quantile", "max_error", "max_relative_error"]
LossName = Literal["squared_error", Deviance, Measure, "log_loss"]
LOSS_NAMES: tuple[LossName, ...] = get_args(LossName)

DEVIANCES: tuple[str, ...] = get_args(Deviance)  # with a log link
LOG_LOSS: LossName = "log_loss"  # of two classes, as 0 and 1
MEASURES: tuple[str, ...] = get_args(Measure)  # the engineer's
RELATIVE = ("relative_error", "max_relative_error")  # of (predicted - measured) / measured
WORST = ("max_error", "max_relative_error")
QUANTILES = ("absolute_error", "quantile")

# What the error under each loss is called. Those of `RELATIVE` are shares, and the rest in the target's unit.
ERROR_NAMES = {
    "squared_error": "rms error",
    "relative_error": "rms relative error",
    "absolute_error": "mean absolute error",
    "quantile": "mean pinball loss",
    "max_error": "worst error",
    "max_relative_error": "worst relative error",
}
