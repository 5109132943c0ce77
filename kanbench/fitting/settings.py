"""Everything that steers a fit."""

import math
from dataclasses import dataclass
from numbers import Integral, Real

from kanbench.errors import InputError
from kanbench.fitting.losses import make_loss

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
    **{name: (name, 1) for name in ("exp", "log", "abs", "ramp", "sign", "sin", "cos", "tan", "tanh")},
    **{name: (name, 1) for name in ("atan", "asin", "acos", "atanh", "gaussian")},
}


@dataclass(frozen=True)
class Settings:
    effort: float = 1.0  # multiplies the work spent on the search
    max_time: float | None = None  # seconds; a fit that this cuts short is not repeatable
    max_size: int | None = None  # expression-tree nodes an output
    loss: str = "squared_error"  # or poisson, gamma, tweedie
    tweedie_power: float = 1.5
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
    validation_fraction: float = 0.15
    n_jobs: int = 1  # threads; the result does not depend on it
    seed: int = 0

    def allows(self, function: str, exponent: float = 1) -> bool:
        """Whether the library holds this function."""
        if self.library is None or (function == "power" and "x^p" in self.library):
            return True
        return (function, exponent) in [LIBRARY[name] for name in self.library]


# {setting: (type, least, most)}
_RANGES: dict[str, tuple[type, float, float]] = {
    "effort": (Real, 1e-3, 1e4),
    "max_time": (Real, 1e-3, math.inf),
    "max_size": (Integral, 1, math.inf),
    "max_factors": (Integral, 1, 100),
    "parsimony": (Real, 0, 1e6),
    "grid": (Integral, 1, 200),
    "k": (Integral, 1, 15),
    "smoothness": (Real, 0, 1e12),
    "sparsity": (Real, 0, 1e6),
    "validation_fraction": (Real, 0.01, 0.9),
    "tweedie_power": (Real, 1, 2),
}


def _check_range(name: str, value: object, kind: type, least: float, most: float) -> None:
    if isinstance(value, bool) or not isinstance(value, kind) or not least <= value <= most:  # type: ignore[operator]
        span = f"of at least {least:g}" if most == math.inf else f"from {least:g} to {most:g}"
        raise InputError(f"{name} must be a {'whole ' * (kind is Integral)}number {span}, not {value!r}")


def check_settings(settings: Settings) -> None:
    for name, limits in _RANGES.items():
        if getattr(settings, name) is not None or name not in ("max_time", "max_size"):
            _check_range(name, getattr(settings, name), *limits)
    if not isinstance(settings.hidden_layers, tuple | list):
        raise InputError(f"hidden_layers must be a list of widths, not {settings.hidden_layers!r}")
    for width in settings.hidden_layers:
        _check_range("Each width in hidden_layers", width, Integral, 1, 100)
    make_loss(settings.loss, settings.tweedie_power)
    if settings.start not in ("auto", "glm"):
        raise InputError(f"start must be 'auto' or 'glm', not {settings.start!r}")
    if settings.library is not None:
        unknown = [name for name in settings.library if name not in LIBRARY]
        if unknown or not settings.library:
            found = f"has no function {unknown[0]!r}" if unknown else "is empty"
            raise InputError(f"The library {found}. Choose from {', '.join(LIBRARY)}")
