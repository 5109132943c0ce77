"""report.html: one page that needs no other file, no script and no network."""

import os
from functools import lru_cache
from pathlib import Path

import jinja2

from kanbench.files import write_text
from kanbench.report.blocks import Block, Bullets, Section, TableBlock, Text, count, folded
from kanbench.report.comparison import comparison_blocks
from kanbench.report.dataset import dataset_blocks
from kanbench.report.drawing import DPI, style
from kanbench.report.governance import governance_blocks
from kanbench.report.paper import paper_sections
from kanbench.report.results import SavedCase, SavedRun
from kanbench.report.tables import tuning_caveat
from kanbench.study.metrics import is_governed

_TEMPLATES = jinja2.Environment(
    loader=jinja2.PackageLoader("kanbench.report"),
    autoescape=True,
    undefined=jinja2.StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
)
_TEMPLATES.filters["kind"] = lambda block: type(block).__name__


@style()
def write_report(folder: str | os.PathLike[str]) -> Path:
    run = SavedRun(folder)
    paper = paper_sections(run)
    sections = paper[:1]
    for case in run.cases:
        if run.compares:
            sections.append(
                Section(f"Models compared on {case.title}", list(comparison_blocks(run, case)), "Comparison")
            )
        if case.fits or not run.compares:
            sections += _case_sections(case, run.compares, _last_changes(case))
    sections += [*paper[1:], Section("About this run", _provenance(run), "Run")]
    page = _TEMPLATES.get_template("page.html").render(
        name=run.about["name"], status=_status(run), sections=sections, scale=96 / DPI
    )
    write_text(run.folder / "report.html", page)
    return run.folder / "report.html"


def _last_changes(case: SavedCase) -> tuple[tuple[str, int], ...]:
    paths = [
        *case.folder.glob("*.*"),
        *(path for fit in case.fits.values() for path in fit.folder.glob("*.*")),
    ]
    return tuple((str(path), path.stat().st_mtime_ns) for path in paths if not path.name.startswith("."))


@lru_cache(maxsize=32)
def _case_sections(case: SavedCase, compares: bool, _changes: tuple[tuple[str, int], ...]) -> list[Section]:
    """A study draws its report after every case, and need not typeset the earlier ones again."""
    title = f"{case.title}: the holdout split" if compares else case.title
    sections = [Section(title, list(dataset_blocks(case)), case.name)]
    if case.fits and is_governed(case.loss, case.about["monotone"]):
        sections.append(Section(f"Governance: {case.title}", list(governance_blocks(case)), "Governance"))
    return sections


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
    about = run.about
    facts = {
        "started": about["started"][:19].replace("T", " "),
        "took": f"{about['wall_seconds']:,.0f} s",
        "git commit": about["git_commit"],
        "MLflow": about["tracking_uri"],
        **{f"SHA-256 of {case.name}": case.about["checksum"] for case in run.cases},
        "versions": ", ".join(f"{name} {version}" for name, version in about["versions"].items()),
    }
    return [
        Text(about["command"], "code"),
        TableBlock([], [[key, value] for key, value in facts.items() if value], words=(0, 1)),
        folded("The configuration", Text((run.folder / "config.yaml").read_text(encoding="utf-8"), "code")),
    ]
