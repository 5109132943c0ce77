"""The start that searches for a function of the target, in which the law may be a plain sum."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from kanbench.fitting.problem.losses import Loss
from kanbench.fitting.problem.noise import floors, relative_weights
from kanbench.fitting.problem.problem import Problem
from kanbench.fitting.problem.work import meter
from kanbench.fitting.search.local import LocalSearch
from kanbench.fitting.search.objective import Objective
from kanbench.fitting.starts.plain import Context, linear
from kanbench.network.constants import ZERO, Held
from kanbench.network.graph import Floats, Network, Node, Shape, Term
from kanbench.network.surgery import topped

_KEPT = 3  # of the inner search's equations, the best by its score
_MOST_SIGNED, _SIGN_ROWS = 10, 200  # inputs of both signs, of which every subset is tried on that many rows


class Transform(NamedTuple):
    """t = y**power, or log(y) for the power 0. Where y has both signs, it is first divided by the product of
    the inputs `carriers`, whose sign it has."""

    power: int
    sign: float = 1.0
    carriers: tuple[int, ...] = ()

    def apply(self, X: Floats, y: Floats) -> tuple[Floats, Floats]:
        """t, and dy/dt."""
        if self.power == 1:
            return y, np.ones(len(y))
        positive = self.sign * y / X[:, self.carriers].prod(axis=1)
        t = positive**self.power if self.power else np.log(positive)
        return t, y / (self.power * t) if self.power else y

    def invert(self, network: Network, t: Floats) -> Network:
        """From an equation for t, the one for y."""
        inner, weight = network.outputs[0], 1.0
        if self.power:
            typical = abs(float(np.median(t))) or 1.0
            factor = Shape(inner, scale=1 / typical, exponent=Held(1 / self.power))
            weight = typical ** (1 / self.power)
        else:
            factor = Shape(inner, "exp", shift=float(t.mean()))
            weight = float(np.exp(t.mean()))
        return topped(network, Node(ZERO, (Term(self.sign * weight, (factor, *map(Shape, self.carriers))),)))


def sign_carriers(X: Floats, y: Floats, levels: tuple[int, ...]) -> tuple[float, tuple[int, ...]] | None:
    """The sign, and the inputs whose product has the sign of y but for that; None if there are none."""
    if not y.all():
        return None
    signed = [j for j in range(X.shape[1]) if not levels[j] and X[:, j].min() < 0 < X[:, j].max()]
    signed = signed[:_MOST_SIGNED]
    flips = X[:_SIGN_ROWS, signed] < 0
    subsets = (np.arange(2 ** len(signed))[:, None] >> np.arange(len(signed))) & 1
    agreement = np.abs(((subsets @ flips.T + (y[:_SIGN_ROWS] < 0)) % 2).mean(axis=1) - 0.5)
    carriers = tuple(j for j, is_in in zip(signed, subsets[agreement.argmax()], strict=True) if is_in)
    signs = np.sign(y) * np.sign(X[:, carriers]).prod(axis=1)
    return (float(signs[0]), carriers) if (signs == signs[0]).all() else None


def transforms(problem: Problem) -> list[Transform]:
    """Those that the targets allow, the logarithm first and the target itself last."""
    found = [Transform(1)]
    carried = sign_carriers(problem.X, problem.y, problem.levels)
    if problem.y.all():
        found.insert(0, Transform(-1))
    return [Transform(power, *carried) for power in (0, 2, -2)] + found if carried else found


def with_any_floor(problem: Problem, rng: np.random.Generator) -> Problem:
    """Weighted for absolute errors, or for relative ones down to a floor that is drawn by chance.

    A law shows under any weights, but half-right forms lead to it only under some. Where the target passes
    through zero, a low floor would give those rows all the weight.
    """
    options = floors(problem.y)[: None if len(transforms(problem)) > 2 else 2]
    if not options:
        return problem
    floor = options[draw] if (draw := rng.integers(len(options) + 1)) < len(options) else np.inf
    weights = relative_weights(problem.y, floor)
    return replace(problem, weights=weights / weights.mean())


def inner_search(
    context: Context, problem: Problem, draft: Callable[[Context], Iterator[Network]]
) -> list[Network]:
    """Spend the context's work on another problem, and give the best equations for that."""
    objective = Objective.of(problem)
    until = meter().spent + context.work
    drafts = list(draft(context._replace(objective=objective)))
    search = LocalSearch.from_drafts(objective, drafts, context.rng, context.max_size, context.node_price)
    search.run(until)
    return [candidate.network for candidate in sorted(search.archive.front(), key=search.value)[:_KEPT]]


def in_transform(context: Context, transform: Transform) -> Iterator[Network]:
    """Errors in t are weighted to be errors in the target, but a logarithm keeps its relative ones."""
    problem = with_any_floor(context.problem, context.rng)
    t, slopes = transform.apply(problem.X, problem.y)
    weights = problem.weights * (slopes / np.abs(slopes).max()) ** 2 if transform.power else np.ones(len(t))
    if np.isfinite(t).all() and (weights > 0).all():
        way = int(np.sign(slopes[0])) * (not transform.carriers)
        inner = replace(
            problem, y=t, weights=weights / weights.mean(), monotone=problem.monotone * way, loss=Loss()
        )
        inner = replace(inner, norm=None)
        found = inner_search(context, inner, lambda inside: linear(inside, logarithmic=not transform.power))
        yield from (transform.invert(network, t) for network in found)


def logarithm(context: Context) -> Iterator[Network]:
    """Products are sums there, and relative errors count."""
    first = transforms(context.problem)[0]
    if first.power == 0 and context.problem.loss == Loss() and context.problem.settings.allows("exp"):
        yield from in_transform(context, first)
    else:
        yield from linear(context)


def any_transform(context: Context) -> Iterator[Network]:
    options = transforms(context.problem) if context.problem.loss == Loss() else []
    if options:
        yield from in_transform(context, options[context.rng.integers(len(options))])
