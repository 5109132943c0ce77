"""A formula's text as tokens, and errors that point at a place in it."""

import re
from typing import NamedTuple

from kanbench.errors import InputError
from kanbench.formulas.writing import NAME

MAX_LENGTH = 100_000  # characters
_TOKEN = re.compile(
    rf"""(?P<space>\s+|\#[^\n]*)
    |(?P<number>(?:[0-9]+\.?[0-9]*|\.[0-9]+)(?:[eE][-+]?[0-9]+)?)
    |(?P<name>{NAME})
    |(?P<column>`(?:[^`]|``)*`)
    |(?P<label>'(?:[^'\\\n]|\\.)*'|"(?:[^"\\\n]|\\.)*")
    |(?P<sign>\*\*|[<>=!]=|[-+*/^−×·()\[\]{{}},:;<>=])""",
    re.VERBOSE,
)
_SPELLINGS = {"^": "**", "−": "-", "×": "*", "·": "*"}
_SHOWN = 45  # characters on each side of a place


class Token(NamedTuple):
    kind: str  # number, name, column, label or end; or the sign itself
    text: str  # of a column, without its backticks
    start: int
    end: int


def error_at(text: str, token: Token, problem: str) -> InputError:
    """The problem, the line of the formula, and a mark under the token."""
    line_start = text.rfind("\n", 0, token.start) + 1
    first = max(line_start, token.start - _SHOWN)
    after = text[token.start :].partition("\n")[0]
    before = ("..." if first > line_start else "") + text[first : token.start]
    shown = before + after[:_SHOWN] + ("..." if len(after) > _SHOWN else "")
    shown = "".join(character if character.isprintable() else " " for character in shown)
    line = f"line {text.count(chr(10), 0, token.start) + 1}, " if "\n" in text.strip() else ""
    marks = "^" * max(min(token.end - token.start, _SHOWN), 1)
    return InputError(
        f"In the formula at {line}character {token.start - line_start + 1}: {problem}\n"
        f"    {shown}\n    {' ' * len(before)}{marks}"
    )


def tokenize(text: str) -> list[Token]:
    if len(text) > MAX_LENGTH:
        raise InputError(f"The formula has {len(text):,} characters; the limit is {MAX_LENGTH:,}.")
    tokens, at = list[Token](), 0
    while at < len(text):
        if not (found := _TOKEN.match(text, at)):
            problem = (
                "this quote is not closed." if text[at] in "`'\"" else f"{text[at]!r} has no meaning here."
            )
            raise error_at(text, Token("", "", at, at + 1), problem)
        kind, word, at = str(found.lastgroup), found[0], found.end()
        if kind == "sign":
            kind = _SPELLINGS.get(word, word)
        if kind != "space":
            tokens.append(
                Token(kind, word[1:-1].replace("``", "`") if kind == "column" else word, *found.span())
            )
    end = tokens[-1].end if tokens else 0
    return [*tokens, Token("end", "", end, end)]
