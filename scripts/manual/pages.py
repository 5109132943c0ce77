"""The examples of a page, and the comments that say how to run and show them.

| comment | meaning |
|---|---|
| `<!-- run -->` | the page's `python` and `sh` blocks are run, in order, in an empty folder |
| `<!-- run after PAGE -->` | the same, with the files and variables that PAGE left |
| `<!-- not run: REASON -->` | the next block is skipped |
| `<!-- file: NAME -->` | the next block is written to that file |
| `<!-- output -->` | the next block shows what the last example printed |
| `<!-- output: A; B -->` | the same, but only the paragraphs that start with A or B |
| `<!-- equation -->` | the same, but only the equation that a command printed |
| `<!-- plot: FILE -->` | the next image is a copy of that file |
"""

import re
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

ROOT = Path(__file__).parents[2]

_RUN = re.compile(r"^<!-- run(?: after (\S+))? -->$", re.MULTILINE)
_BLOCK = re.compile(
    r"^(?:<!-- (?P<mark>not run|file|output|equation|plot)(?:: (?P<argument>[^\n]*))? -->\n)?"
    r"(?:```(?P<language>\w*)\n(?P<body>.*?)^```$|!\[[^\]]*\]\((?P<image>[^)]*)\))",
    re.MULTILINE | re.DOTALL,
)


class Block(NamedTuple):
    mark: str
    argument: str
    language: str
    body: str
    image: str
    span: tuple[int, int]  # of the body, in the page's text


def all_pages() -> list[Path]:
    return sorted([*ROOT.glob("*.md"), *ROOT.glob("data/*.md"), *ROOT.glob("docs/**/*.md")])


def read(page: Path) -> str:
    return page.read_text(encoding="utf-8")


def pages_to_run() -> list[Path]:
    return [page for page in all_pages() if _RUN.search(read(page))]


def page_before(page: Path) -> Path | None:
    found = _RUN.search(read(page))
    return (page.parent / found[1]).resolve() if found and found[1] else None


def blocks(text: str) -> Iterator[Block]:
    for found in _BLOCK.finditer(text):
        yield Block(**found.groupdict(default=""), span=found.span("body"))


def shown(block: Block, printed: str) -> str:
    """The part of an example's output that this block asks for."""
    paragraphs = [part for part in re.split(r"\n{2,}", printed.strip("\n")) if part]
    if wanted := "# Rung" if block.mark == "equation" else block.argument:
        chosen = {
            start: [part for part in paragraphs if part.lstrip().startswith(start)]
            for start in wanted.split("; ")
        }
        if missing := [start for start, parts in chosen.items() if not parts]:
            raise LookupError(f"No paragraph starts with {missing[0]!r} in:\n{printed}")
        paragraphs = [parts[0] for parts in chosen.values()]
    if not paragraphs:
        raise LookupError("The example printed nothing.")
    lines = "\n\n".join(paragraphs).splitlines()
    return "".join(f"{line.rstrip()}\n" for line in lines if block.mark != "equation" or line[0] != "#")
