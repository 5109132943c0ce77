"""Everything that steers a fit."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Settings:
    effort: float = 1.0  # multiplies the work spent on the search
    max_time: float | None = None  # seconds; a fit that this cuts short is not repeatable
    max_size: int | None = None  # expression-tree nodes an output
    loss: str = "squared_error"  # or poisson, gamma, tweedie
    tweedie_power: float = 1.5
    library: tuple[str, ...] | None = None  # names from `fitting.dictionary.LIBRARY`; None is all
    max_factors: int = 8  # factors in one product; 1 forbids product nodes
    parsimony: float = 1.0  # multiplies the price of each constant and expression node
    hidden_layers: tuple[int, ...] = (2,)  # widths of the spline network's hidden layers, for each output
    grid: int = 5  # spline intervals
    k: int = 3  # spline degree
    smoothness: float = 1.0  # multiplies the penalty on the splines' curvature
    sparsity: float = 1.0  # multiplies the penalty that empties edges
    start: str = "auto"  # "glm" starts from a fitted GLM
    symbolic: bool = True  # False stops after the spline stage
    validation_fraction: float = 0.2
    n_jobs: int = 1  # threads; the result does not depend on it
    seed: int = 0
