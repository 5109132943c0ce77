"""Placing a formula's jumps and poles between the rows, where no gradient takes them."""

from itertools import product

import numpy as np

from kanbench.fitting.given.squares import Solution, Squares
from kanbench.network.graph import Floats, Mask
from kanbench.network.library import POWER, SIGN, STEP
from kanbench.network.program import CODE, FIRST, SOURCE

_TRIED = 48  # places at a time. The next round looks between the neighbours of the best.
_ROUNDS = 4


def _places(squares: Squares, values: Floats, factor: int, column: int) -> Floats:
    """The values of a constant that put the factor's jump or pole midway between two rows."""
    slopes = squares.slopes
    source, at = slopes.program.factors[factor, [SOURCE, FIRST]].tolist()
    theta, passed = slopes.forward(values)
    node = source - len(slopes.inputs)
    rates = slopes.backward(theta, passed, np.ones(len(squares.y)), node)[0][column]
    crossings = values[column] - (passed.nodes[node] - theta[at + 1])[rates != 0] / rates[rates != 0]
    crossings = np.unique(crossings[np.isfinite(crossings)])
    return (crossings[1:] + crossings[:-1]) / 2


def _best_place(squares: Squares, solution: Solution, column: int, places: Floats) -> Solution:
    while len(places):
        tried = np.unique(np.linspace(0, len(places) - 1, _TRIED).astype(int))
        trials = np.tile(solution.values, (len(tried), 1))
        trials[:, column] = places[tried]
        found = [squares.at(squares.projected(values)) for values in trials]
        best = int(np.argmin([trial.squares for trial in found]))
        solution = found[best] if found[best].squares <= solution.squares * (1 + 1e-9) else solution
        if len(tried) == len(places):
            break
        places = places[tried[max(best - 1, 0)] : tried[min(best + 1, len(tried) - 1)] + 1]
    return solution


def _place(squares: Squares, solution: Solution, is_chosen: Mask) -> Solution:
    """The constants behind the chosen factors, in turn with the others, until none moves."""
    is_chosen = is_chosen & (squares.slopes.program.factors[:, SOURCE] >= squares.X.shape[1])
    for _ in range(_ROUNDS if is_chosen.any() and np.isfinite(solution.squares) else 0):
        before = solution.squares
        for factor, column in product(
            np.flatnonzero(is_chosen).tolist(), np.flatnonzero(~squares.is_linear).tolist()
        ):
            solution = _best_place(
                squares, solution, column, _places(squares, solution.values, factor, column)
            )
        solution = squares.descend_projected(solution.values)
        if solution.squares > before * (1 - 1e-9):
            break
    return solution


def place_thresholds(squares: Squares, solution: Solution) -> Solution:
    return _place(squares, solution, np.isin(squares.slopes.program.factors[:, CODE], (STEP, SIGN)))


def place_poles(squares: Squares, solution: Solution) -> Solution:
    """No descent takes a pole past a row. If the rows show one, the user is to be told, and not given a poor
    fit without it."""
    program = squares.slopes.program
    powers = program.factors[:, CODE] == POWER
    return _place(squares, solution, powers & (program.theta[(program.factors[:, FIRST] + 2) * powers] < 0))
