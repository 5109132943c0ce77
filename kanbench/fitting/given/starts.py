"""Finding the constants that have no starting value, from many starts."""

import math
from collections.abc import Collection

import numpy as np

from kanbench.fitting.given.draws import Draws
from kanbench.fitting.given.squares import Solution, Squares
from kanbench.fitting.given.thresholds import place_thresholds
from kanbench.fitting.problem.work import meter
from kanbench.formulas.tree import Constant, Lookup, constant_names, walk

_DRAWS, _DESCENTS = 40, 4  # in a round. The descents start from the best draws, and from one at random.
_ROUNDS, _ROUNDS_PER_CONSTANT = 2, 2  # without a gain, after which the search ends; times the effort
_MOST_ROUNDS = 4  # times as many
_BRIEF, _LOOSE = 40, 1e-8  # evaluations and tolerance of a descent
_GAIN = 1e-4  # share of the sum of squares
_ROUNDING = 1e-26  # of the targets' square, below which a fit is exact


def _groups(squares: Squares, unknown: Collection[str]) -> list[list[str]]:
    """The constants that are drawn: each alone, or the levels of a table together."""
    drawn = {name for name, linear in zip(squares.names, squares.is_linear, strict=True) if not linear}
    drawn &= set(unknown)
    groups = []
    for part in walk(squares.draft.expression):
        if isinstance(part, Constant | Lookup) and (names := [n for n in constant_names(part) if n in drawn]):
            groups.append(names)
            drawn -= set(names)
    return groups


def many_starts(
    squares: Squares, unknown: Collection[str], effort: float, rng: np.random.Generator
) -> list[Solution]:
    """Local optima, best first. Every second round keeps the best so far, but for one or two constants."""
    groups = _groups(squares, unknown)
    draws = Draws(squares.draft.expression, squares.X, rng)
    is_unknown = np.isin(squares.names, list(unknown))
    plain = [np.where(is_unknown, value, squares.start) for value in (1.0, 0.0)]
    found = [squares.descend_projected(start, _BRIEF, _LOOSE) for start in plain[: 1 + bool(groups)]]
    exact = _ROUNDING * float(np.sum((squares.root_weights * squares.y) ** 2))
    patience = math.ceil(effort * (_ROUNDS + _ROUNDS_PER_CONSTANT * min(len(groups), 8))) if groups else 0
    vain = 0
    for number in range(_MOST_ROUNDS * patience):
        best = min(found, key=lambda solution: solution.squares)
        if vain >= patience or best.squares <= exact or (meter().overdue and best.squares < math.inf):
            break
        keeps_best = number % 2 and len(groups) > 1 and best.squares < math.inf
        base = squares.drafted(best.values if keeps_best else plain[0]).values
        screened = []
        for _ in range(_DRAWS):
            chosen = rng.permutation(len(groups))[: rng.integers(1, 3) if keeps_best else None]
            values = draws.draw(base, [name for k in chosen for name in groups[k]])
            screened.append(squares.at(squares.projected(np.array([values[name] for name in squares.names]))))
        defined = [solution for solution in screened if solution.squares < math.inf]
        starts = defined[:1] + sorted(defined[1:], key=lambda solution: solution.squares)[: _DESCENTS - 1]
        found += [squares.descend_projected(start.values, _BRIEF, _LOOSE) for start in starts]
        has_gained = min(solution.squares for solution in found) < (1 - _GAIN) * best.squares
        vain = 0 if has_gained or not defined else vain + 1
    found = sorted((s for s in found if s.squares < math.inf), key=lambda solution: solution.squares)
    return [place_thresholds(squares, solution) for solution in found[:1]] + found[1:]
