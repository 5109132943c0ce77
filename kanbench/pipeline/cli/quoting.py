"""Quoting for Hydra, whose grammar takes no accent, bracket or `?a=b` outside quotes."""

import re
from collections.abc import Iterator

from hydra.core.override_parser.overrides_parser import OverridesParser
from hydra.errors import HydraException

from kanbench.errors import InputError
from kanbench.pipeline.plan.overrides import key_of, quoted
from kanbench.pipeline.tracking.passwords import public_word

_QUOTED = r"""'(?:\\.|[^'])*'|"(?:\\.|[^"])*\""""
_BARE = r"(?:\$\{[^}]*\}|\([^()]*\)|[^\[\]{},])+"  # a comma within round brackets belongs to the name
_ITEM = re.compile(rf"(?P<key>\s*(?:\w+\s*:\s*)?)(?P<value>{_QUOTED}|{_BARE})?")


def _parses(word: str) -> bool:
    try:
        OverridesParser.create().parse_overrides([word])
    except HydraException:
        return False
    return True


def _with_quoted_items(value: str) -> str:
    """A list, mapping or sweep, with quotes around each item that needs them."""

    def item(found: re.Match[str]) -> str:
        if found["value"] is None or _parses(f"key={found['value']}"):
            return found[0]
        before = value[: found.start()]
        if before.count("{") > before.count("}"):
            return found["key"] + quoted(found["value"].strip())
        return quoted(found[0].strip())  # outside a mapping, a colon is part of the name

    return _ITEM.sub(item, value)


def _readings(word: str, sweeps: bool) -> Iterator[str]:
    yield word
    key, _, value = word.partition("=")
    if sweeps or value.startswith(("[", "{")):
        yield f"{key}={_with_quoted_items(value)}"
    elif value and not value.startswith(("'", '"')):
        yield f"{key}={quoted(value)}"


def for_hydra(word: str, sweeps: bool) -> str:
    """The override as it is, if Hydra can read it, or else with its text quoted."""
    if "=" not in word and not word.startswith("~"):
        raise InputError(
            f"{public_word(word)!r} is not KEY=VALUE. "
            "Quote a name with spaces, and repeat an option for each column."
        )
    if reading := next(filter(_parses, _readings(word, sweeps)), None):
        return reading
    if not _parses(f"{key_of(word)}=0"):
        raise InputError(
            f"{key_of(word)!r} cannot be a key on the command line, where keys hold only ASCII letters, "
            "digits, _ and dots. Put that setting in a YAML file."
        )
    raise InputError(
        f"{public_word(word)} cannot be read. Close each bracket and quote, put single quotes around each "
        f"name, and double quotes around the whole: \"{key_of(word)}=['T [°C]','p, abs']\""
    )
