"""Follows a page as its reader would."""

import io
import shlex
import shutil
import subprocess
from contextlib import chdir, redirect_stdout
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from kanbench.pipeline.cli.main import main
from scripts.manual.pages import ROOT, blocks, page_before, read, shown

# They change no result, and save starting other processes.
_IN_THIS_PROCESS = ("workers=1", "tracking.enabled=false")
_RUNS = ("fit", "compare", "refit", "score")


@dataclass
class Result:
    folder: Path
    variables: dict[str, Any] = field(default_factory=dict)
    text: str = ""  # the page, with today's outputs
    plots: dict[Path, Path] = field(default_factory=dict)  # {the page's image: the file that it copies}


class Reader:
    """Runs each page once, under `folder`."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.results: dict[Path, Result] = {}

    def follow(self, page: Path) -> Result:
        if page not in self.results:
            result = Result(self.folder / page.relative_to(ROOT).with_suffix(""))
            if before := page_before(page):
                earlier = self.follow(before)
                shutil.copytree(earlier.folder, result.folder, dirs_exist_ok=True)
                result.variables.update(earlier.variables)
            result.folder.mkdir(parents=True, exist_ok=True)
            with chdir(result.folder):
                _run_page(page, result)
            self.results[page] = result
        return self.results[page]


def commands(script: str) -> list[list[str]]:
    """The words of each command. A quoted word may span lines."""
    found, pending = [], ""
    for line in script.replace("\\\n", " ").splitlines(keepends=True):
        pending += line
        try:
            found.append(shlex.split(pending, comments=True))
        except ValueError:
            continue
        pending = ""
    if pending:
        raise ValueError(f"A quotation is not closed in {pending!r}")
    return [words for words in found if words]


def _run_page(page: Path, result: Result) -> None:
    text, printed, copied = read(page), "", 0
    for block in blocks(text):
        if block.mark == "file":
            Path(block.argument).write_text(block.body, encoding="utf-8")
        elif block.mark == "plot":
            result.plots[page.parent / block.image] = Path(block.argument).resolve(strict=True)
        elif block.mark in ("output", "equation"):
            result.text += text[copied : block.span[0]] + shown(block, printed)
            copied = block.span[1]
        elif not block.mark and block.language in ("python", "sh"):
            with redirect_stdout(io.StringIO()) as stream:
                if block.language == "python":
                    exec(compile(block.body, page.name, "exec"), result.variables)
                else:
                    for words in commands(block.body):
                        _run_command(words)
            printed = stream.getvalue()
    result.text += text[copied:]


def _run_command(words: list[str]) -> None:
    if words[0] != "kanbench":
        print(subprocess.run(words, stdout=subprocess.PIPE, text=True, check=True).stdout, end="")
    elif status := main([*words[1:], *(_IN_THIS_PROCESS if words[1] in _RUNS or "=" in words[1] else ())]):
        raise RuntimeError(f"{shlex.join(words)} ended with status {status}")
