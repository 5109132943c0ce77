"""Settling what a learned part and the user's constants could share between them.

In `C * learn(x)` the rows fix only the product of C and the part's scale. The part gives way: its scale
becomes 1 or its offset 0 where that is natural, and any other constant of its that repeats the user's is
held.
"""

from collections.abc import Iterator, Mapping

import numpy as np

from kanbench.fitting.given.errors import information
from kanbench.fitting.given.refining import deviance, refined
from kanbench.fitting.given.squares import Squares
from kanbench.fitting.problem.problem import Problem
from kanbench.fitting.selection.rounding import significant
from kanbench.formulas.lowering import Draft, Labelled, labelled_positions, printed_network, working_network
from kanbench.formulas.tree import Learned, constant_names
from kanbench.network.constants import ZERO, Held, is_held
from kanbench.network.graph import Network, Shape
from kanbench.network.program import with_constants
from kanbench.network.simplify import scaled
from kanbench.network.surgery import with_node

_ROWS = 2000
_SAME = 1e-9  # share of the null deviance
_NATURAL = 3.0  # a bias within this factor of the part's typical value can serve as its unit
_NATURAL_EXPONENT = 10.0  # a larger offset in an exponential keeps it within a readable range
_HELD_DIGITS = 2


def with_part(draft: Draft, learned: Learned, part: Network) -> Draft:
    """The part's free constants get names that no formula can have."""
    prefix = f"{learned.span[0]}:"
    constants = [c if is_held(c) else Labelled.of(f"{prefix}{at}", c) for at, c in enumerate(part.constants)]
    values = {name: value for name, value in draft.values.items() if not name.startswith(prefix)}
    values |= {c.name: float(c) for c in constants if isinstance(c, Labelled)}
    return draft._replace(values=values, parts={**draft.parts, learned: with_constants(part, constants)})


def holding(draft: Draft, held: Mapping[str, float]) -> Draft:
    """With those constants of its learned parts held at those values."""
    for learned in draft.parts:
        part = draft.part(learned)
        constants = [
            Held(held[c.name]) if isinstance(c, Labelled) and c.name in held else c for c in part.constants
        ]
        draft = with_part(draft, learned, with_constants(part, constants))
    return draft


def learned_values(draft: Draft) -> dict[str, float]:
    own = set(constant_names(draft.expression))
    return {name: value for name, value in draft.values.items() if name not in own}


def _plainer_parts(part: Network, typical: float) -> Iterator[Network]:
    root, top = part.nodes[-1], len(part.nodes) - 1
    factors = root.terms[0].factors if len(root.terms) == 1 and not root.bias else ()
    for inner in (f.source - part.n_inputs for f in factors if isinstance(f, Shape) and f.function == "exp"):
        if inner >= 0 and not is_held(bias := part.nodes[inner].bias) and abs(bias) < _NATURAL_EXPONENT:
            yield with_node(part, inner, part.nodes[inner]._replace(bias=ZERO))
    if root.terms and not is_held(root.bias):
        yield with_node(part, top, root._replace(bias=ZERO))
        if typical / _NATURAL < abs(root.bias) < typical * _NATURAL:
            yield with_node(
                part, top, scaled(root, 1 / abs(root.bias))._replace(bias=Held(np.sign(root.bias)))
            )
    elif factors and not is_held(weight := root.terms[0].weight):
        yield with_node(
            part, top, root._replace(terms=(root.terms[0]._replace(weight=Held(np.sign(weight))),))
        )


def _made_up_for(sample: Problem, draft: Draft, changed: Draft) -> Draft | None:
    """The changed draft, if the user's constants alone can restore its predictions."""
    predicted = printed_network(draft).predict(sample.X)[:, 0]
    squares = Squares(holding(changed, learned_values(changed)), sample.X, predicted, np.ones(sample.n_rows))
    solution = squares.descend_projected(squares.start)
    is_restored = solution.squares <= _SAME**2 * (predicted @ predicted)
    return changed.with_values(squares.drafted(solution.values).values) if is_restored else None


def gauged(problem: Problem, draft: Draft) -> Draft:
    sample, own = problem.variant(_ROWS, problem.is_tight), constant_names(draft.expression)
    for learned in [*draft.parts, *draft.parts] if own else ():  # once for the offset and once for the scale
        part = draft.part(learned)
        typical = float(np.median(np.abs(part.predict(sample.X))))
        trials = (
            _made_up_for(sample, draft, with_part(draft, learned, p)) for p in _plainer_parts(part, typical)
        )
        draft = next(filter(None, trials), draft)
    network = working_network(draft)[0]
    positions = labelled_positions(network)
    names = own + [name for name in reversed(positions) if name not in own]  # so that biases give way first
    repeats = information(problem, network, [positions[name] for name in names]).repeats()
    exact = {
        name: draft.values[name]
        for name, repeat in zip(names, repeats, strict=True)
        if repeat and name not in own
    }
    if not exact:
        return draft
    short = {name: significant(value, _HELD_DIGITS) for name, value in exact.items()}
    rounded = refined(problem, holding(draft, short), keeps_proof=True)
    is_as_good = deviance(problem, rounded) <= deviance(problem, draft) + _SAME * problem.null_deviance
    return rounded if is_as_good else holding(draft, exact)
