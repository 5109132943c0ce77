"""report.html: one page that needs no other file and no network. Its script only offers the other rungs."""

import base64
import hashlib
import os
from dataclasses import replace
from functools import lru_cache
from pathlib import Path

from markupsafe import Markup

from kanbench.files import write_text
from kanbench.report.blocks import Block, Bullets, Group, Section, TableBlock, Text, count, folded
from kanbench.report.comparison import comparison_blocks
from kanbench.report.dataset import dataset_blocks
from kanbench.report.drawing import style
from kanbench.report.governance import governance_blocks
from kanbench.report.markup import TEMPLATES, render
from kanbench.report.paper.sections import paper_sections
from kanbench.report.results import SavedCase, SavedRun
from kanbench.report.tables import tuning_caveat
from kanbench.study.metrics import is_governed

_Drawn = tuple[Section, Markup]


@style()
def write_report(folder: str | os.PathLike[str]) -> Path:
    run = SavedRun(folder)
    opening, closing = paper_sections(run)
    sections = [_drawn(section) for section in opening]
    for case in run.cases:
        if run.compares:
            blocks = list(comparison_blocks(run, case))
            sections.append(_drawn(Section(f"Models compared on {case.title}", blocks, "Comparison")))
        if case.fits or not run.compares:
            sections += _case_sections(case, run.compares, len(run.cases) == 1, _last_changes(case))
    sections += [*map(_drawn, closing), _drawn(Section("About this run", _provenance(run), "Run"))]
    script = TEMPLATES.get_template("page.js").render()
    page = TEMPLATES.get_template("page.html").render(
        name=run.about["name"],
        status=render(_status(run)),
        sections=sections,
        script=Markup(script),
        script_hash=base64.b64encode(hashlib.sha256(script.encode()).digest()).decode(),  # no other may run
    )
    write_text(run.folder / "report.html", page)
    return run.folder / "report.html"


def _drawn(section: Section) -> _Drawn:
    return replace(section, blocks=()), render(section.blocks)


def _last_changes(case: SavedCase) -> tuple[tuple[str, int], ...]:
    paths = [
        *case.folder.glob("*.*"),
        *(path for fit in case.fits.values() for path in fit.folder.glob("*.*")),
    ]
    return tuple((str(path), path.stat().st_mtime_ns) for path in paths if not path.name.startswith("."))


@lru_cache(maxsize=32)
def _case_sections(
    case: SavedCase, compares: bool, is_alone: bool, _changes: tuple[tuple[str, int], ...]
) -> list[_Drawn]:
    """A study draws its report after every case, and need not typeset the earlier ones again."""
    title = f"{case.title}: the final fit" if compares else case.title
    sections = [Section(title, list(dataset_blocks(case, is_alone)), case.name)]
    if case.fits and is_governed(case.loss, case.about["monotone"]):
        sections.append(Section(f"Governance: {case.title}", list(governance_blocks(case)), "Governance"))
    return [_drawn(section) for section in sections]


def _status(run: SavedRun) -> list[Block]:
    blocks: list[Block] = [Text(text, "warning") for text in tuning_caveat(run)]
    if pending := run.tasks("pending"):
        total = count(len(run.about["units"]), "fit")
        blocks.append(
            Text(f"This run is not finished: {len(pending)} of its {total} are still to come.", "warning")
        )
    if failed := run.tasks("failed"):
        blocks.append(Text(f"{count(len(failed), 'fit')} failed. The same command tries again.", "warning"))
        blocks.append(Bullets([f"{task['folder']}: {task['error']}" for task in failed]))
    return blocks


def _provenance(run: SavedRun) -> list[Block]:
    about, configuration = run.about, (run.folder / "config.yaml").read_text(encoding="utf-8")
    facts = {
        "started": about["started"][:19].replace("T", " "),
        "took": f"{about['wall_seconds']:,.0f} s",
        "git commit": about["git_commit"],
        "MLflow": about["tracking_uri"],
        **{f"SHA-256 of the data of {case.name}": case.about["checksum"] for case in run.cases},
        **{
            f"SHA-256 of {case.name}/{case.main.name}/model.json": hashlib.sha256(
                path.read_bytes()
            ).hexdigest()
            for case in run.cases
            if case.main and (path := case.main.folder / "model.json").exists()
        },
        "versions": ", ".join(f"{name} {version}" for name, version in about["versions"].items()),
    }
    return [
        Text("The command:"),
        Text(about["command"], "code"),
        Text("This repeats the run in a new folder, from the same working folder:"),
        Text(about["repeat"], "code"),
        TableBlock([], [[key, value] for key, value in facts.items() if value], words=(0, 1)),
        folded("The configuration", Group([Text(configuration, "code")], "columns")),
    ]
