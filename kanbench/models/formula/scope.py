"""What the names in a formula stand for: constants, columns, levels, outputs and named parts."""

import math
from collections.abc import Iterable, Mapping, Sequence
from numbers import Real
from typing import Any

import pandas as pd

from kanbench.errors import InputError, warn_caller
from kanbench.formulas.tree import Column, Constant, Defined, Expression, Lookup, Number
from kanbench.formulas.writing import level_name
from kanbench.models.equation.spelling import printed_symbols
from kanbench.models.formula.tokens import Token, error_at
from kanbench.tables.cells import level_key
from kanbench.tables.columns import quoted, suggestion
from kanbench.tables.preparation.matrix import Preparation, level_codes

Starts = dict[str, float | None]


def _name_and_start(text: str) -> tuple[str, float | str | None]:
    name, _, start = text.rpartition("=") if "=" in text and not text.endswith("]") else (text, "", "")
    try:
        return name.strip(), float(start) if start else None
    except ValueError:
        return name, start


def read_constants(constants: Any) -> Starts:
    """From {name: starting value or None}, a list of NAME or NAME=START, or a model's `constants_`."""
    if isinstance(constants, pd.DataFrame) and "value" in constants:
        constants = constants["value"]
    if constants is None or isinstance(constants, list | tuple):
        constants = dict(map(_name_and_start, map(str, constants or ())))
    if not isinstance(constants, Mapping | pd.Series):
        raise InputError(
            "constants must be {name: starting value or None}, a list of names, or a model's constants_, "
            f"not {constants!r}."
        )
    starts: Starts = {}
    for name, value in constants.items():
        if isinstance(value, bool) or not (
            value is None or (isinstance(value, Real) and math.isfinite(value))
        ):
            raise InputError(f"The starting value of the constant {name!r} must be a number, not {value!r}.")
        starts[str(name)] = None if value is None else float(value)
    return starts


class Scope:
    def __init__(self, text: str, declared: Starts, preparation: Preparation, outputs: Sequence[str]) -> None:
        self.text, self.declared, self.preparation, self.outputs = text, declared, preparation, outputs
        self.constants = {name.partition("[")[0] for name in declared}
        self.symbols = printed_symbols(preparation.names, outputs)
        self.definitions = dict[str, Defined]()
        self.starts: Starts = {}  # of the constants that the formula uses
        self._indexed_by = dict[str, int | None]()

    def error(self, token: Token, problem: str) -> InputError:
        return error_at(self.text, token, problem)

    def output(self, token: Token) -> str | None:
        column = self.symbols.get(token.text)
        return column if column in self.outputs else None

    def define(self, token: Token, expression: Expression) -> Defined:
        if token.text in (*self.constants, *self.preparation.columns, *self.definitions):
            raise self.error(
                token, f"{token.text!r} is already a constant, a column or a part. Choose another name."
            )
        self.definitions[token.text] = Defined(token.text, expression)
        return self.definitions[token.text]

    def name(self, token: Token) -> Expression:
        if token.text in self.definitions:
            return self.definitions[token.text]
        if token.kind == "name" and token.text in self.constants:
            self._use(token, None)
            return self._constant(token.text, self.declared.get(token.text))
        if token.text == "pi" and "pi" not in self.preparation.columns:
            return Number(math.pi)
        position = self.position(token)
        if levels := self.preparation.inputs[position].levels:
            raise self.error(
                token,
                f"{token.text!r} is categorical, so it is no number. Write C[{token.text}] for a constant at "
                f"each level, or ({token.text} == {levels[0]!r}).",
            )
        return Column(position)

    def position(self, token: Token) -> int:
        """Of the input that the token names."""
        name, preparation = token.text, self.preparation
        if name in preparation.left_out:
            raise self.error(token, f"column {name!r} is not an input ({preparation.left_out[name]}).")
        if self.symbols.get(name) in preparation.names:
            return preparation.names.index(self.symbols[name])
        if self.output(token):
            raise self.error(token, f"{name!r} is the target, so the formula cannot read it.")
        close = suggestion(name, [*preparation.names, *sorted(self.constants), *self.definitions])
        advice = f" To fit it, declare it: --constant {name}, or constants={{{name!r}: None}}."
        raise self.error(
            token,
            f"{name!r} is neither a column nor a declared constant. {close}"
            + (advice if token.kind == "name" else ""),
        )

    def category(self, token: Token) -> int:
        position = self.position(token)
        if not self.preparation.inputs[position].levels:
            raise self.error(
                token,
                f"{token.text!r} holds numbers, not categories. If they are labels, say so: "
                f"--categorical {token.text}, or astype('category').",
            )
        return position

    def by_level(self, token: Token, column: Token) -> Lookup:
        """`C[rig]`. A level with no starting value of its own takes that of `C`, or the others' mean."""
        name = token.text
        if name not in self.constants:
            raise self.error(
                token, f"{name!r} is not a declared constant, so it cannot have one value for each level."
            )
        position = self.category(column)
        self._use(token, position)
        labelled = {
            key[len(name) + 1 : -1]: v for key, v in self.declared.items() if key.startswith(f"{name}[")
        }
        given = self._by_code(position, labelled.items())
        known = [value for value in labelled.values() if value is not None]
        usual = self.declared.get(name, sum(known) / len(known) if known else None)
        levels = enumerate(self.preparation.inputs[position].levels)
        return Lookup(
            position, tuple(self._constant(level_name(name, text), given.get(k, usual)) for k, text in levels)
        )

    def listed(
        self, entries: Iterable[tuple[str, Any]], column: Token, otherwise: Number | None = None
    ) -> Lookup:
        """A table that is written out. Levels that it does not list get `otherwise`, if there is one."""
        position = self.category(column)
        given, levels = self._by_code(position, entries), self.preparation.inputs[position].levels
        if otherwise is None and (missing := [text for k, text in enumerate(levels) if k not in given]):
            raise self.error(
                column, f"the table has no entry for {quoted(missing)}. Add one, or write C[{column.text}]."
            )
        return Lookup(
            position, tuple(given.get(code) or otherwise or Number(0) for code in range(len(levels)))
        )

    def _by_code(self, position: int, entries: Iterable[tuple[str, Any]]) -> dict[int, Any]:
        column = self.preparation.inputs[position]
        codes, found = level_codes(column.levels), {}
        for label, entry in entries:
            if (code := codes.get(level_key(label))) is not None:
                found[code] = entry
            else:  # no error, since a rare level may be absent from one fold or from new rows
                warn_caller(
                    f"The formula names the level {label!r} of {column.name!r}, which no fitted row has. "
                    + suggestion(label, list(column.levels))
                )
        return found

    def _use(self, token: Token, position: int | None) -> None:
        if token.text in self.preparation.columns:
            raise self.error(token, f"{token.text!r} is both a column and a constant. Rename the constant.")
        if self._indexed_by.setdefault(token.text, position) != position:
            raise self.error(token, f"{token.text!r} needs the same index, or none, wherever it is used.")

    def _constant(self, name: str, start: float | None) -> Constant:
        self.starts[name] = start
        return Constant(name)
