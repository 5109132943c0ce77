"""Random starting values at the scales that a formula suggests.

A function's argument is made about as large as the stretch over which the function bends. The terms of a sum
are made about equally large, and a constant that is added to a column is often put among the column's values.
"""

import math
from collections.abc import Collection, Mapping
from functools import cache

import numpy as np

from kanbench.formulas.tree import (
    Call,
    Constant,
    Defined,
    Expression,
    Lookup,
    Negative,
    Power,
    Product,
    Sum,
    children,
    constant_names,
    evaluate,
    inputs_read,
)
from kanbench.network.graph import Floats
from kanbench.network.library import FUNCTIONS

_ROWS = 7  # on which a draw judges the size of each part
_POSITIVE = 0.7  # the chance of a positive sign
_AMONG_ROWS = 0.5  # the chance that an added constant cancels the other terms on some row
# The ranges of sizes, from which each is drawn evenly in its logarithm
_ANY_SIZE, _TERM_RATIO, _EXPONENT = (1e-3, 1e3), (0.03, 30.0), (0.2, 4.0)
_ARGUMENTS = {"growth": (0.1, 30.0), "sigmoid": (0.1, 10.0), "bump": (0.1, 10.0), "bounded": (0.03, 1.0)}
_LEAST_PHASE = 0.5  # radians. The most is one for each row.


class Draws:
    def __init__(self, expression: Expression, X: Floats, rng: np.random.Generator) -> None:
        self.expression, self.X, self.rng = expression, X, rng
        self._names = cache(constant_names)
        self._varies = cache(inputs_read)

    def draw(self, values: Mapping[str, float], unknown: Collection[str]) -> dict[str, float]:
        """The values, with new ones for the `unknown` constants."""
        self._values, self._unknown = dict(values), set(unknown)
        self._rows = self.X[self.rng.integers(len(self.X), size=_ROWS)]
        self._fill(self.expression, None)
        return self._values

    def _between(self, low: float, high: float) -> float:
        return low * (high / low) ** self.rng.random()

    def _is_open(self, expression: Expression) -> bool:
        return not self._unknown.isdisjoint(self._names(expression))

    def _on_rows(self, expression: Expression) -> Floats:
        return np.broadcast_to(evaluate(expression, self._rows, self._values), _ROWS)

    def _size(self, expression: Expression) -> float:
        size = float(np.abs(self._on_rows(expression)).mean())
        return size if 0 < size < math.inf else 1.0

    def _set(self, expression: Expression, value: float) -> None:
        """Every level of a table gets the same value."""
        for name in self._unknown.intersection(self._names(expression)):
            self._values[name] = value
            self._unknown.remove(name)

    def _fill(self, expression: Expression, size: float | None) -> None:
        """Make it about that large, where its constants can."""
        if not self._is_open(expression):
            return
        match expression:
            case Constant() | Lookup():
                sign = 1 if self.rng.random() < _POSITIVE else -1
                self._set(expression, sign * (size or self._between(*_ANY_SIZE)))
            case Negative(inner) | Defined(_, inner):
                self._fill(inner, size)
            case Call(function, argument):
                kind = FUNCTIONS[function].kind
                sizes = (_LEAST_PHASE, len(self.X)) if kind == "wave" else _ARGUMENTS.get(kind)
                self._fill(argument, self._between(*sizes) if sizes else None)
            case Power(base, exponent):
                self._fill(exponent, self._between(*_EXPONENT))
                power = self._on_rows(exponent)[0]
                self._fill(base, float(np.float64(size or self._between(*_TERM_RATIO)) ** (1 / power)))
            case Product(factors):
                self._fill_product(factors, size)
            case Sum(terms):
                self._fill_sum(terms, size)

    def _constants_last(self, parts: tuple[Expression, ...]) -> list[Expression]:
        shuffled = [parts[k] for k in self.rng.permutation(len(parts))]
        return sorted(shuffled, key=lambda part: (self._is_open(part), not self._is_column_like(part)))

    def _is_column_like(self, part: Expression) -> bool:
        return bool(self._varies(part)) and not isinstance(part, Lookup)

    def _fill_product(self, factors: tuple[Expression, ...], size: float | None) -> None:
        *others, last = self._constants_last(factors)
        for factor in others:
            self._fill(factor, None)
        if self._is_open(last):
            self._fill(last, size and size / self._size(Product(tuple(others))))

    def _fill_sum(self, terms: tuple[Expression, ...], size: float | None) -> None:
        first, *later = ordered = self._constants_last(terms)
        self._fill(first, size)
        for done, term in enumerate(later, 1):
            if not self._is_open(term):
                continue
            before = Sum(tuple(ordered[:done]))
            bare = children(term)[0] if isinstance(term, Negative) else term
            if (
                isinstance(bare, Constant | Lookup)
                and self._varies(before)
                and self.rng.random() < _AMONG_ROWS
            ):
                a, b = self._on_rows(before)[:2].tolist()
                # Near one row, or well beyond it, where a pole or the end of a root's domain may lie
                place = a + (a - b) * self.rng.standard_cauchy() / 4
                self._set(bare, -place if bare is term else place)
            else:
                self._fill(term, self._size(before) * self._between(*_TERM_RATIO))
