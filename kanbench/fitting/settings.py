"""Everything that steers a fit."""

import math
from dataclasses import dataclass

from kanbench.errors import InputError
from kanbench.fitting.problem.losses import Loss, make_loss
from kanbench.limits import Limits, check_ends, check_widths, counts
from kanbench.loss_names import DEVIANCES, LOG_LOSS, WORST
from kanbench.network.library import FUNCTIONS

# What users may list in `library`: {name: (function, exponent)}. The exponent of x^p is fitted.
LIBRARY: dict[str, tuple[str, float]] = {
    "x": ("power", 1),
    **{f"x^{p}": ("power", p) for p in (2, 3, 4, 5)},
    "1/x": ("power", -1),
    **{f"1/x^{p}": ("power", -p) for p in (2, 3, 4, 5)},
    "sqrt": ("power", 0.5),
    "1/sqrt(x)": ("power", -0.5),
    "x^1.5": ("power", 1.5),
    "x^p": ("power", math.nan),
    **{
        name: (name, 1)
        for name, function in FUNCTIONS.items()
        if name != "power" and function.cost is not None
    },
    "sign": ("step", 1),  # the same jump, which is printed as an indicator
}
# Names for whole libraries
LIBRARIES = {"smooth": (*(name for name in LIBRARY if LIBRARY[name][0] == "power"), "exp", "log", "tanh")}


@dataclass(frozen=True)
class Settings:
    effort: float = 1.0  # multiplies the work spent on the search
    max_time: float | None = None  # seconds; a fit that this cuts short is not repeatable
    max_size: int | None = None  # expression-tree nodes an output
    loss: str = "squared_error"  # see `loss_names`
    tweedie_power: float = 1.5
    quantile: float = 0.5  # the level, under the quantile loss
    tolerance: float | None = None  # the error, in the loss's own terms, that the shortest equation must meet
    bounds: tuple[float | None, float | None] | None = None  # that every output is proved to stay within
    library: tuple[str, ...] | None = None  # names from `LIBRARY`; None is all
    max_factors: int = 10  # factors in one product; 1 forbids product nodes
    parsimony: float = 1.0  # multiplies the price of each constant and expression node
    hidden_layers: tuple[int, ...] = (2,)  # widths of the spline network's hidden layers, for each output
    grid: int = 5  # spline intervals
    k: int = 3  # spline degree
    smoothness: float = 1.0  # multiplies the penalty on the splines' curvature
    sparsity: float = 1.0  # multiplies the penalty that empties edges
    start: str = "auto"  # "glm" starts from a fitted GLM
    symbolic: bool = True  # False stops after the spline stage
    validation_fraction: float = 0.0  # of the rows, held out of the search to help choose between equations
    n_jobs: int = 1  # cores; the result does not depend on it
    seed: int = 0

    def make_loss(self) -> Loss:
        return make_loss(self.loss, self.tweedie_power)

    @property
    def ranks_by_stated_error(self) -> bool:
        """The search can only estimate a worst error, and a tolerance is a promise about the stated one."""
        return bool(self.tolerance) or self.loss in WORST

    @property
    def limits(self) -> tuple[float, float]:
        """`bounds`, with infinity for None."""
        low, high = self.bounds or (None, None)
        return -math.inf if low is None else float(low), math.inf if high is None else float(high)

    def allows(self, function: str, exponent: float = 1) -> bool:
        """Whether the library holds this function."""
        if self.library is None or (function == "power" and "x^p" in self.library):
            return True
        return (function, exponent) in map(LIBRARY.get, self.library)


_LIMITS = {
    "effort": Limits(1e-3, 1e4),
    "max_time": Limits(1e-3),
    "max_size": counts(1),
    "max_factors": counts(1, 100),
    "parsimony": Limits(0, 1e6),
    "grid": counts(1, 200),
    "k": counts(1, 15),
    "smoothness": Limits(0, 1e12),
    "sparsity": Limits(0, 1e6),
    "validation_fraction": Limits(0, 0.9),
    "tweedie_power": Limits(1, 2),
    "quantile": Limits(0.001, 0.999),
    "tolerance": Limits(0, excluded=(0, math.inf)),
}


def check_settings(settings: Settings) -> None:
    for name, limits in _LIMITS.items():
        if getattr(settings, name) is not None or name not in ("max_time", "max_size", "tolerance"):
            limits.check(name, getattr(settings, name))
    check_widths("hidden_layers", settings.hidden_layers, most=100, kinds=(tuple, list))
    make_loss(settings.loss, settings.tweedie_power)
    if settings.quantile != Settings.quantile and settings.loss != "quantile":
        raise InputError(f"quantile={settings.quantile} needs loss='quantile', not {settings.loss!r}")
    if settings.tolerance and settings.loss in ("quantile", LOG_LOSS, *DEVIANCES):
        raise InputError(
            f"tolerance does not apply to the {settings.loss} loss, whose error has no plain unit"
        )
    if settings.bounds is not None:
        check_ends("bounds", settings.bounds)
    if (settings.tolerance or settings.bounds) and not settings.symbolic:
        raise InputError("tolerance and bounds apply to equations, so they need symbolic=True")
    if settings.start not in ("auto", "glm"):
        raise InputError(f"start must be 'auto' or 'glm', not {settings.start!r}")
    if settings.library is not None:
        unknown = [name for name in settings.library if name not in LIBRARY]
        if unknown or not settings.library:
            found = f"has no function {unknown[0]!r}" if unknown else "is empty"
            raise InputError(f"The library {found}. Choose from {', '.join([*LIBRARY, *LIBRARIES])}")
