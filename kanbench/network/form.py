"""An equation as text with named constants, and what the rows say about those."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Estimates:
    """Of one output's constants. All of it holds only if the form is right."""

    names: tuple[str, ...]
    values: tuple[float, ...]
    errors: tuple[float | None, ...]  # standard errors; None where there is none
    correlations: tuple[float, ...] = ()  # below the diagonal, row by row, among those that have an error
    reaches: tuple[float, ...] = ()  # of the 95% intervals, to each side, for those that have an error
    indistinct: tuple[tuple[str, ...], ...] = ()  # groups that the rows cannot tell apart

    def __post_init__(self) -> None:
        known = sum(error is not None for error in self.errors)
        if not len(self.names) == len(self.values) == len(self.errors):
            raise ValueError("the constants' names, values and errors do not match")
        if len(self.reaches) != known or len(self.correlations) != known * (known - 1) // 2:
            raise ValueError("the intervals or correlations do not match the constants")


@dataclass(frozen=True)
class Form:
    text: str
    estimates: tuple[Estimates, ...]  # for each output
    # For each output of a user's formula, the nodes that `learn` added. Empty for a found equation.
    learned_sizes: tuple[int, ...] = ()

    @property
    def is_given(self) -> bool:
        return bool(self.learned_sizes)
