"""What a fit hands over: equations of growing size, each with its proof."""

from dataclasses import dataclass, field

from kanbench.network.agreement import Agreement
from kanbench.network.form import Form
from kanbench.network.graph import Network


@dataclass(frozen=True)
class Certificate:
    """What interval arithmetic proved about a network on a box of inputs."""

    box: tuple[tuple[float, float], ...]  # per input; (0, levels - 1) for a categorical one
    bounds: tuple[tuple[float, float], ...]  # per output: it is defined and within these on the whole box
    monotone: tuple[int, ...]  # per input: 1 never decreasing, -1 never increasing, 0 no claim
    # (input position, low, high): open intervals that are left out of the box, and may hold a pole
    gaps: tuple[tuple[int, float, float], ...] = ()
    # The bounds that were asked for, which `bounds` lie within; None for an open end
    required: tuple[float | None, float | None] = (None, None)

    @property
    def promise(self) -> str:
        """`required` in words."""
        ends = zip(("below", "above"), self.required, strict=True)
        return " and ".join(f"never {word} {end:.15g}" for word, end in ends if end is not None)


@dataclass(frozen=True)
class Rung:
    network: Network  # tidied and rounded: these very constants are printed
    certificate: Certificate
    sizes: tuple[int, ...]  # per output: nodes of the expression tree
    validation_errors: tuple[
        float, ...
    ]  # per output: the share of the deviance expected to be left on new rows
    origins: tuple[str, ...] = ()  # per output: the start that its equation descends from
    # Per output, with each row predicted by a fit without it: the error in the loss's own terms, which is NaN
    # for a deviance, and the agreement. Both are empty where they were not measured.
    errors: tuple[float, ...] = field(default=(), compare=False)  # since NaN equals nothing
    agreements: tuple[Agreement, ...] = field(default=(), compare=False)
    form: Form | None = None  # None where the constants' errors were not measured


@dataclass(frozen=True)
class Ladder:
    rungs: tuple[Rung, ...]  # shortest first
    default: int  # the readable rung
    best: int = -1  # the most accurate one; the default, unless it is given
    tolerance: float | None = None  # the default is the shortest rung whose errors meet it, if any does

    def __post_init__(self) -> None:
        if self.best < 0:
            object.__setattr__(self, "best", self.default)
