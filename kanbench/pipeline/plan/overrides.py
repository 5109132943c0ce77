"""Getting users' file and column names past Hydra, whose grammar rejects or rewrites many of them."""

import json
import re
from typing import Any

OWN_DATASET = "_own"  # the name under which a user's table joins the dataset group


def key_of(override: str) -> str:
    return override.partition("=")[0].lstrip("+~")


def escape(value: Any) -> Any:
    """The same values, with `${...}` in any text kept from being expanded."""
    if isinstance(value, dict):
        return {key: escape(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [escape(item) for item in value]
    if isinstance(value, str):
        return re.sub(r"(\\*)\$\{", lambda match: 2 * match[1] + r"\${", value)
    return value


def quoted(text: str) -> str:
    from hydra.core.override_parser.types import Quote, QuotedString

    return QuotedString(text, Quote.single).with_quotes()


def literal(key: str, text: str) -> str:
    """The override that sets `key` to exactly this text."""
    return f"{key}={quoted(escape(text))}"


def formula_words(formula: str | None, constants: list[str]) -> list[str]:
    """The overrides for a formula and its constants, each of which is NAME or NAME=START."""
    words = [] if formula is None else [literal("++model.formula", formula)]
    listed = ",".join(quoted(escape(constant)) for constant in constants)
    return [*words, f"++model.constants=[{listed}]"] if constants else words


def structured(key: str, value: object) -> str:
    """The override that sets a number, or a list of numbers and None."""
    return f"{key}={json.dumps(value, separators=(',', ':'))}"
