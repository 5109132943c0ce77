"""Keeping what a tracking URI may hide out of files, pages and messages."""

import re

from kanbench.pipeline.plan.overrides import key_of

_SCHEME = re.compile(r"[A-Za-z][\w+.-]*://")
_OPTIONS = re.compile(r"[?;#]")


def public_uri(uri: str) -> str:
    """The scheme, host and path alone. A password may hold any character, so nothing is parsed as a URL."""
    scheme = found[0] if (found := _SCHEME.match(uri)) else ""
    rest = uri.removeprefix(scheme)
    if rest.startswith("/"):  # a file, which has no user
        return scheme + _OPTIONS.split(rest)[0]
    user, _, place = rest.rpartition("@")
    if _OPTIONS.search(user):  # the last @ may end the user's password, or lie within one among the options
        return f"{scheme}..."
    return scheme + _OPTIONS.split(place)[0]


def public_word(word: str) -> str:
    """A word of the command line, with any URI in it made public."""
    key, _, value = word.partition("=")
    if key_of(word) == "tracking.uri":
        uri = value.strip("'\"")
        return f"{key}={public_uri(uri)}"
    if found := _SCHEME.search(word):
        return word[: found.start()] + public_uri(word[found.start() :])
    return word
