"""The paper's tables, with the published figures beside those of this run."""

import numpy as np
import pandas as pd

from kanbench.report.blocks import NO_VALUE, TableBlock, share
from kanbench.report.paper.published import (
    BY_OUTPUT,
    MEANS,
    is_searched,
    paper_cases,
    published_rows,
    published_table,
)
from kanbench.report.results import SavedCase, SavedFit, SavedRun, candidate
from kanbench.report.tables import METRICS, metric_cell

_SETTINGS = {
    **{"depth": "depth", "grid": "grid", "k": "k", "lamb": "λ", "lamb_entropy": "λ entropy"},
    **{"lr_1": "LR₁", "lr_2": "LR₂", "steps": "steps", "reg_metric": "regularisation"},
}
_NAMED = ("readable", "best")


def _is_a_search(fit: SavedFit) -> bool:
    """Only a search has more than one rung to offer."""
    return is_searched(fit) or "symbolize" not in fit.result["params"]


def named_rungs(fit: SavedFit) -> dict[str, pd.DataFrame]:
    """Each output's test scores and size, for the readable and the best equation, or for the only one."""
    if fit.stage != "symbolic":
        return {}
    table = fit.ladder_scores
    if _is_a_search(fit) and set(_NAMED) <= set(table):  # a run of 0.2.1 scored one rung
        return {f"{name} equation": fit.rung_scores(table["rung"][table[name]].iloc[0]) for name in _NAMED}
    return {"equation": fit.scores().assign(size=fit.result["equation"]["sizes"])}


def _cells(fit: SavedFit) -> dict[tuple[str, str], str]:
    """By the column's header, and the rung that it belongs to."""
    cells = {}
    for stage in fit.result["stages"]:
        if stage != "symbolic":
            cells[stage.replace("final", ""), ""] = share(fit.mean("r2", stage))
    for name, scores in named_rungs(fit).items():
        header = (
            name.removesuffix(" equation")
            if name != "equation"
            else "searched"
            if is_searched(fit)
            else "symbolic"
        )
        cells[header, name] = share(scores["r2"].mean(skipna=False))
        cells["size", name] = f"{np.mean(scores['size']):.0f}"
    return cells


def table_4(run: SavedRun) -> TableBlock:
    cases, (main, *baselines) = paper_cases(run), run.about["models"]
    header, groups, rows = ["case", "spline", "symbolic"], [("", 1), ("published", 2)], []
    for case in cases:
        published = published_rows(MEANS, case)[["spline_r2", "symbolic_r2"]].to_numpy().ravel()
        rows.append(
            [
                case.name + (" *" if case.spec["caveat"] else ""),
                *([f"{r2:.5f}" for r2 in published] or [NO_VALUE] * 2),
            ]
        )
    for name in [*baselines, main]:
        cells = [_cells(case.fits[name]) if name in case.fits else {} for case in cases]
        if columns := list(dict.fromkeys(column for each in cells for column in each)):
            header += [title for title, _ in columns]
            groups.append((name, len(columns)))
            for row, each in zip(rows, cells, strict=True):
                row += [each.get(column, NO_VALUE) for column in columns]
    return TableBlock(header, rows, groups=groups)


def pykan_settings(run: SavedRun) -> TableBlock:
    fits = {case.name: case.fits["pykan"] for case in paper_cases(run) if "pykan" in case.fits}
    rows = [[name, *(str(fit.result["params"][key]) for key in _SETTINGS)] for name, fit in fits.items()]
    return TableBlock(["case", *_SETTINGS.values()], rows, (0, 9))


def disagreements(run: SavedRun) -> TableBlock:
    """Where the paper gives the symbolic R² of a case twice: in Table 4, and for all its outputs later."""
    rows = []
    for case in paper_cases(run):
        means, later = (
            table[table["dataset"] == case.spec["published"]]
            for table in map(published_table, (MEANS, BY_OUTPUT))
        )
        later = later[later["model"] == "kan"]
        if set(later["output"]) == set(case.outputs):
            first, second = means["symbolic_r2"].iloc[0], later["r2"].mean()
            if round(second - first, 5):
                cells = f"{first:.5f}", f"{second:.5f}", f"{second - first:+.5f}"
                rows.append([case.name, f"Table {later['table'].iloc[0]}", *cells])
    return TableBlock(["case", "later table", "in Table 4", "in the later table", "difference"], rows, (0, 1))


def metric_table(case: SavedCase) -> TableBlock:
    published = published_rows(BY_OUTPUT, case).set_index("output")
    rows: list[list[str]] = []
    marked = []
    for output in [name for name in case.outputs if name in published.index] or case.outputs:
        scores = {
            f"published {row['model'].upper()}": row
            for _, row in published[published.index == output].iterrows()
        }
        for name, fit in sorted(case.fits.items(), key=lambda item: item[1] is case.main):
            scores[candidate(name, fit.stage)] = fit.scores().loc[output]
        for position, (name, row) in enumerate(scores.items()):
            rows.append(["" if position else output, name, *(metric_cell(key, row[key]) for key in METRICS)])
        if case.main is not None:
            marked.append(len(rows) - 1)
    return TableBlock(["output", "model", *METRICS.values()], rows, words=(0, 1), marked=marked)
