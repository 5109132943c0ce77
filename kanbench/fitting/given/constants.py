"""Fitting the constants of a formula: from starting values or from none, to the digits that are printed."""

import math
from collections.abc import Collection
from dataclasses import replace

import numpy as np

from kanbench.fitting.given.constraints import constrained
from kanbench.fitting.given.refining import deviance, refined
from kanbench.fitting.given.squares import Solution, Squares
from kanbench.fitting.given.starts import many_starts
from kanbench.fitting.given.subdivision import PiecewiseProblem
from kanbench.fitting.given.thresholds import place_poles, place_thresholds
from kanbench.fitting.problem.losses import IDENTITY, Loss
from kanbench.fitting.problem.problem import Problem
from kanbench.fitting.selection.rounding import significant
from kanbench.formulas.lowering import Draft, printed_network
from kanbench.formulas.tree import Lookup, constant_names, walk

_MOST_ROWS = 20_000  # of a least-squares descent, whose Jacobian is held whole
_START_ROWS, _START_ROWS_PER_CONSTANT = 400, 20  # on which many starts are tried
_RANKING_ROWS = 100_000  # on which optima are compared
_FINALISTS = 6
_FEW_CONSTANTS = 8  # that do not enter linearly
_POOR, _NOWHERE = 0.05, 0.999  # unexplained shares
_SAME = 1e-7  # share of the deviance, within which two optima are equally good
_BY_CHANCE = 16.0  # in units of the noise: what a needless pole or a second optimum can gain
# Times the best optimum's deviance, that a start may cost to keep its proof. Beyond it the rows show a pole.
_PROOF_PRICE = 3.0
_FEWEST_DIGITS, _ALL_DIGITS = 9, 17
_UNSEEN_RISE = 1e-11  # share of the deviance
_ROUNDING = 1e-30  # of the targets' square


def _squares(problem: Problem, draft: Draft, rows: int) -> Squares:
    """Under a deviance, the weights are those of a guess at each row's mean."""
    sample = problem.variant(rows, problem.is_tight)
    guess = sample.y if sample.y.all() else np.full(sample.n_rows, sample.mean)
    roots = replace(problem.loss, link=IDENTITY).working(sample.y, guess, sample.root_weights)[0]
    return Squares(draft, sample.X, sample.y, roots)


def _from_start(squares: Squares) -> list[Solution]:
    """The plain descent comes first, since it keeps each constant in the role that its start gave it."""
    found = [squares.descend(squares.start), squares.descend_projected(squares.start)]
    if found[1].squares < (1 - _SAME) * found[0].squares - _rounding(squares):
        found.reverse()
    return [place_thresholds(squares, found[0])]


def _rounding(squares: Squares) -> float:
    return 1e4 * _ROUNDING * float(np.sum((squares.root_weights * squares.y) ** 2))


def _unexplained(squares: Squares, solution: Solution) -> float:
    mean = np.average(squares.y, weights=squares.root_weights**2)
    return solution.squares / (np.sum((squares.root_weights * (squares.y - mean)) ** 2) + 1e-300)


def _is_doubtful(squares: Squares, solution: Solution) -> bool:
    """Whether the given start may have led astray. A long formula is searched only if it got nowhere."""
    is_short = np.count_nonzero(~squares.is_linear) <= _FEW_CONSTANTS
    return _unexplained(squares, solution) > (_POOR if is_short else _NOWHERE)


def _by_chance(problem: Problem, draft: Draft) -> float:
    """The ratio of two optima's deviances, up to which the better may owe its lead to the noise."""
    return 1 + _BY_CHANCE * problem.dispersion / max(problem.n_rows - len(draft.values), 1)


def _from_many_starts(
    problem: Problem, squares: Squares, unknown: Collection[str], rng: np.random.Generator
) -> list[Solution]:
    """Of optima that are equally good, such as those with a width of either sign, the most positive leads."""
    few = _squares(problem, squares.draft, max(_START_ROWS, _START_ROWS_PER_CONSTANT * len(squares.names)))
    found = many_starts(few, unknown, problem.settings.effort, rng)
    if found and _unexplained(few, found[0]) > _POOR:
        found.append(place_poles(few, found[0]))
    distinct = {(f"{s.squares:.4e}", int((s.values < 0).sum())): s for s in reversed(found)}
    finalists = sorted(distinct.values(), key=lambda solution: solution.squares)[:_FINALISTS]
    finalists = [place_thresholds(squares, squares.descend_projected(s.values)) for s in finalists]
    bar = (1 + _SAME) * min((s.squares for s in finalists), default=0.0) + _rounding(squares)
    return sorted(finalists, key=lambda s: (max(s.squares, bar), (s.values < 0).sum()))


def _candidates(
    problem: Problem, draft: Draft, unknown: Collection[str], is_local: bool, rng: np.random.Generator
) -> list[Draft]:
    """Optima of the loss, best first."""
    squares = _squares(problem, draft, _MOST_ROWS)
    found = _from_many_starts(problem, squares, unknown, rng) if unknown else _from_start(squares)
    if not unknown and not is_local and _is_doubtful(squares, found[0]):
        others = _from_many_starts(problem, squares, squares.names, rng)
        if others and others[0].squares * _by_chance(problem, draft) < found[0].squares:
            found = others
    drafts = [squares.drafted(squares.polish(solution).values) for solution in found]
    if problem.loss == Loss() and not problem.norm and problem.n_rows <= _MOST_ROWS:
        return drafts
    # Least squares on a sample may have led away from the optimum, so the plain starts are tried too.
    plain = [draft.with_values(dict.fromkeys(unknown, value)) for value in (1.0, 0.0)] if unknown else [draft]
    sample = problem
    if not any(isinstance(part, Lookup) for part in walk(draft.expression)):  # it might lack a rare level
        sample = problem.variant(_RANKING_ROWS, problem.is_tight)
    drafts = [refined(sample, start) for start in drafts[:2] + plain]
    deviances = [deviance(sample, each) for each in drafts]
    best, *rest = (
        drafts[k] for k in np.argsort(np.maximum(deviances, (1 + _SAME) * min(deviances)), kind="stable")
    )
    return [best if sample is problem else refined(problem, best), *rest]


def with_printed_digits(problem: PiecewiseProblem, draft: Draft) -> Draft:
    """The user's constants lose only the digits that make no difference to the deviance."""
    limit = (1 + _UNSEEN_RISE) * deviance(problem, draft) + _ROUNDING * float(problem.weights @ problem.y**2)
    for digits in range(_FEWEST_DIGITS, _ALL_DIGITS):
        short = draft.with_values(
            {n: significant(draft.values[n], digits) for n in constant_names(draft.expression)}
        )
        if deviance(problem, short) <= limit and problem.admits(printed_network(short), problem.tight_box):
            return short
    return draft


def fit_constants(
    problem: PiecewiseProblem,
    draft: Draft,
    unknown: Collection[str],
    rng: np.random.Generator,
    is_local: bool = False,
) -> Draft:
    """`unknown` names the constants that have no starting value. `is_local` trusts the values of the others.

    The result is the best optimum, or a proved fit that is nearly as good. The caller checks the proof.
    """
    drafts = _candidates(problem, draft, unknown, is_local, rng) if draft.values else [draft]
    if not drafts or (least := deviance(problem, drafts[0])) == math.inf:
        return drafts[0] if drafts else draft
    by_chance = _by_chance(problem, draft)

    def is_proved_within(each: Draft, ratio: float) -> bool:
        is_close = deviance(problem, each) <= ratio * least
        return is_close and problem.bounds(printed_network(each), problem.tight_box) is not None

    for each in drafts:
        if is_proved_within(each, by_chance):
            return constrained(problem, each, rng)
    if not unknown:  # a proved start, such as a saved equation, can descend without leaving its proof
        for each in (refined(problem, draft, keeps_proof=True), draft):
            if is_proved_within(each, max(by_chance, _PROOF_PRICE)):
                return constrained(problem, each, rng)
    return drafts[0]
