"""A formula's grammar. The text is never run: whatever the grammar lacks is an error.

formula    = statement {";" statement}           a new line may stand for the semicolon
statement  = [name "="] comparison
comparison = sum [("<" | ">" | "<=" | ">=") sum] | name ("==" | "!=") label
sum        = product {("+" | "-") product}
product    = signed {("*" | "/") signed}
signed     = ("+" | "-") signed | atom ["**" signed]
atom       = number | name | name "(" arguments ")" | name "[" name "]" | "(" comparison ")"
             | "{" label ":" signed {"," label ":" signed} "}" "[" name "]"
"""

import ast
import math
from collections.abc import Callable, Sequence
from typing import Any, TypeVar

from kanbench.errors import InputError
from kanbench.formulas.formula import Formula
from kanbench.formulas.tree import (
    Constant,
    Expression,
    Learned,
    Lookup,
    Negative,
    Number,
    Power,
    Product,
    Sum,
    children,
    constant_names,
    learned_parts,
)
from kanbench.models.formula.functions import COMPARISONS, FUNCTIONS, divisor
from kanbench.models.formula.scope import Scope, read_constants
from kanbench.models.formula.tokens import Token, tokenize
from kanbench.tables.columns import quoted, suggestion
from kanbench.tables.preparation.matrix import Preparation

T = TypeVar("T")

MAX_NESTING = 30  # of brackets, signs and powers
MAX_DEPTH, MAX_PARTS = 100, 5_000  # of one output's tree, with each named part written out
MAX_CONSTANTS = 1_000
_NAMES = ("name", "column")
_OPERANDS = (*_NAMES, "number", "(", "{")


def read_formula(text: str, constants: Any, preparation: Preparation, outputs: Sequence[str]) -> Formula:
    scope = Scope(text, read_constants(constants), preparation, outputs)
    expressions = _Parser(scope).formula()
    owners = dict[str | Learned, str]()
    for output, expression in zip(outputs, expressions, strict=True):
        parts: list[str | Learned] = [*constant_names(expression), *learned_parts(expression)]
        for part in parts:
            if owners.setdefault(part, output) != output:
                shared = repr(part) if isinstance(part, str) else "a learned part"
                raise InputError(
                    f"Each output is fitted on its own, so {owners[part]!r} and {output!r} cannot "
                    f"share {shared}."
                )
    if len(owners) > MAX_CONSTANTS:
        raise InputError(f"The formula has {len(owners):,} constants; the limit is {MAX_CONSTANTS:,}.")
    starts = {name: start for name, start in scope.starts.items() if name in owners}
    return Formula(text, expressions, starts, frozenset([*scope.constants, *scope.definitions]))


class _Parser:
    def __init__(self, scope: Scope) -> None:
        self.scope, self.tokens = scope, tokenize(scope.text)
        self.at = self.nesting = 0

    def peek(self, ahead: int = 0) -> Token:
        return self.tokens[min(self.at + ahead, len(self.tokens) - 1)]

    def take(self, *kinds: str) -> Token | None:
        if (token := self.peek()).kind not in kinds:
            return None
        self.at += 1
        return token

    def expect(self, wanted: str, *kinds: str) -> Token:
        if token := self.take(*kinds):
            return token
        token = self.peek()
        found = "the formula ends" if token.kind == "end" else f"there is {token.text!r}"
        if token.kind in _OPERANDS and self.tokens[self.at - 1].kind in (*_NAMES, "number", ")", "]"):
            raise self.scope.error(
                token,
                "an operator is missing. Write * for a product, and backticks around a name with spaces.",
            )
        raise self.scope.error(token, f"{wanted} is needed, but {found}.")

    def starts_line(self) -> bool:
        return "\n" in self.scope.text[self.tokens[self.at - 1].end : self.peek().start]

    def formula(self) -> tuple[Expression, ...]:
        """Each output's expression. A single output is the last statement, whatever that calls it."""
        scope, found = self.scope, dict[str, Expression]()
        while True:
            first = self.peek()
            is_named = first.kind in _NAMES and self.peek(1).kind == "="
            self.at += 2 * is_named
            expression = self.comparison()
            self.check_extent(first, expression)
            if not (self.peek().kind == "end" or (self.starts_line() and self.peek().kind in _OPERANDS)):
                self.expect("an operator", ";")
            is_last = self.peek().kind == "end"
            output = scope.output(first) if is_named else None
            if output is None and is_last and len(scope.outputs) == 1 and not found:
                output = scope.outputs[0]
            if output in found or not (output or is_named):
                raise scope.error(
                    first,
                    f"write one statement for each output ({quoted(list(scope.outputs))}), as NAME = ..., "
                    "and give every other statement a name of its own.",
                )
            if output:
                found[output] = expression
            else:
                scope.define(first, expression)
            if is_last:
                break
        if missing := [name for name in scope.outputs if name not in found]:
            raise InputError(f"The formula has no statement for {quoted(missing)}. Add one, as NAME = ...")
        return tuple(found[name] for name in scope.outputs)

    def check_extent(self, token: Token, expression: Expression) -> None:
        level, parts = [expression], 0
        for _ in range(MAX_DEPTH):
            level = [child for part in level if not isinstance(part, Lookup) for child in children(part)]
            if (parts := parts + len(level)) > MAX_PARTS:
                break
        if level:
            raise self.scope.error(
                token, f"written out, this has over {MAX_PARTS:,} parts or is over {MAX_DEPTH} deep."
            )

    def comparison(self) -> Expression:
        if self.peek().kind in _NAMES and self.peek(1).kind in ("==", "!="):
            column, is_equal = self.peek(), self.peek(1).kind == "=="
            self.at += 2
            return self.scope.listed([(self.label(), Number(is_equal))], column, Number(not is_equal))
        left = self.sum()
        return COMPARISONS[sign.kind](left, self.sum()) if (sign := self.take(*COMPARISONS)) else left

    def sum(self) -> Expression:
        terms = [self.product()]
        while sign := self.take("+", "-"):
            terms.append(self.product() if sign.kind == "+" else Negative(self.product()))
        return Sum(tuple(terms)) if len(terms) > 1 else terms[0]

    def product(self) -> Expression:
        factors = [self.signed()]
        while sign := self.take("*", "/"):
            factors.append(self.signed() if sign.kind == "*" else divisor(self.signed()))
        return Product(tuple(factors)) if len(factors) > 1 else factors[0]

    def signed(self) -> Expression:
        if self.nesting > MAX_NESTING:
            raise self.scope.error(self.peek(), f"brackets and powers nest more than {MAX_NESTING} deep.")
        self.nesting += 1
        if sign := self.take("+", "-"):
            expression = self.signed() if sign.kind == "+" else Negative(self.signed())
        else:
            expression = self.atom()
            expression = Power(expression, self.signed()) if self.take("**") else expression
        self.nesting -= 1
        return expression

    def atom(self) -> Expression:
        token = self.expect("a number, a name or a bracket", *_OPERANDS)
        if token.kind == "number":
            if not math.isfinite(float(token.text)):
                raise self.scope.error(token, "this number is too large.")
            return Number(float(token.text))
        if token.kind == "(":
            inner = self.comparison()
            self.close(token, ")")
            return inner
        if token.kind == "{":
            return self.scope.listed(self.items(self.entry, token, "}"), self.index())
        if self.peek().kind == "[":
            return self.scope.by_level(token, self.index())
        is_call = self.peek().kind == "(" and not self.starts_line()
        return self.call(token) if is_call else self.scope.name(token)

    def close(self, opening: Token, closing: str) -> None:
        if self.peek().kind == "end":
            raise self.scope.error(opening, "this bracket is not closed.")
        self.expect(repr(closing), closing)

    def items(self, item: Callable[[], T], opening: Token, closing: str) -> list[T]:
        found = []
        while self.peek().kind != closing:
            found.append(item())
            if not self.take(","):
                break
        self.close(opening, closing)
        return found

    def index(self) -> Token:
        opening = self.expect("a categorical column in square brackets", "[")
        column = self.expect("the name of a categorical column", *_NAMES)
        self.close(opening, "]")
        return column

    def label(self) -> str:
        token = self.expect("a level in quotes", "label", "number")
        try:
            return token.text if token.kind == "number" else ast.literal_eval(token.text)  # only a string
        except (SyntaxError, ValueError):
            raise self.scope.error(token, "this text cannot be read. Write a backslash twice.") from None

    def entry(self) -> tuple[str, Expression]:
        label = self.label()
        self.expect("':'", ":")
        first = self.peek()
        match self.signed():
            case Negative(Number(value)):
                return label, Number(-value)
            case Number() | Constant() as entry:
                return label, entry
        raise self.scope.error(first, "a table's entry must be a number or a constant.")

    def call(self, name: Token) -> Expression:
        if name.text not in (*FUNCTIONS, "learn"):
            close = suggestion(name.text, [*FUNCTIONS, "learn"])
            raise self.scope.error(name, f"{name.text!r} is not a function. {close} For a product, write *.")
        opening = self.expect("'('", "(")
        if name.text == "learn":
            inputs = self.items(lambda: self.scope.position(self.expect("a column", *_NAMES)), opening, ")")
            if not inputs:
                raise self.scope.error(name, "learn needs the columns that it may read, as in learn(a, b).")
            return Learned(tuple(sorted(set(inputs))), (name.start, self.tokens[self.at - 1].end))
        function, arguments = FUNCTIONS[name.text], self.items(self.comparison, opening, ")")
        if len(arguments) != function.arguments:
            wanted = "one argument" if function.arguments == 1 else "two arguments"
            raise self.scope.error(name, f"{name.text} takes {wanted}, not {len(arguments)}.")
        return function.build(*arguments)
