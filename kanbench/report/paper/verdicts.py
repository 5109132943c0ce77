"""The two verdicts, counted from the run's files."""

from collections.abc import Iterator, Sequence

from kanbench.report.blocks import count
from kanbench.report.paper.figures import KINDS, run_figures
from kanbench.report.paper.published import BY_OUTPUT, MEANS, SEED, paper_cases, published_rows
from kanbench.report.paper.rankings import run_rankings
from kanbench.report.paper.tables import named_rungs
from kanbench.report.results import SavedRun


def _tally(outcomes: Sequence[bool], noun: str) -> str:
    return f"{sum(outcomes)} of {count(len(outcomes), noun)}"


def reproduced(run: SavedRun) -> str:
    figures, rankings = run_figures(run), [each.holds for each in run_rankings(run) if each.is_comparable]
    if not figures:
        return "nothing to judge, since no result of pykan or fnn is on the paper's rows."
    parts = []
    for where, in_table_4 in (("Table 4", True), ("Tables 5 to 14", False)):
        tallies = []
        for stage, kind in KINDS.items():
            chosen = [each for each in figures if each.stage == stage and (each.table == 4) == in_table_4]
            if chosen:
                tallies.append(_tally([each.is_reproduced for each in chosen], f"{kind} figure"))
        if tallies:
            parts.append(f"in {where}, {' and '.join(tallies)}")
    if rankings:
        parts.append(_tally(rankings, "SHAP statement"))
    text = "; ".join(parts) + "."
    if missed := [each for each in figures if not each.is_reproduced]:
        higher = sum(each.gap > 0 for each in missed)
        text += (
            f" The rerun's R² is above the paper's in {higher} of the {count(len(missed), 'missed figure')}."
        )
    return text + _other_rows(run)


def _other_rows(run: SavedRun) -> str:
    seed = run.config["seed"]
    return (
        "" if seed == SEED else f" The seed is {seed} and not {SEED}, so the test rows are not the paper's."
    )


def beaten(run: SavedRun) -> str:
    return " ".join(_beaten_by_rung(run)) or "nothing to judge, since no equation is on the paper's rows."


def _beaten_by_rung(run: SavedRun) -> Iterator[str]:
    above: dict[str, dict[str, bool]] = {}
    outputs: list[bool] = []
    for case in paper_cases(run):
        means = published_rows(MEANS, case)
        if means.empty or not case.main or not (rungs := named_rungs(case.main)):
            continue
        for name, scores in reversed(rungs.items()):
            is_above = scores["r2"].mean(skipna=False) > means["symbolic_r2"].iloc[0]
            above.setdefault(name, {})[case.name] = bool(is_above)
        highest = published_rows(BY_OUTPUT, case).groupby("output")["r2"].max()
        outputs += (list(rungs.values())[-1]["r2"][highest.index] > highest).tolist()
    for position, (name, cases) in enumerate(above.items()):
        missed = [case for case, is_above in cases.items() if not is_above]
        tally = _tally(list(cases.values()), "comparable case")
        if missed:
            tally += f" (not on {', '.join(missed)})"
        if position:
            yield f"The {name} is above it on {tally}."
        else:
            both = f", and above both its KAN and its FNN on {_tally(outputs, 'output')} in Tables 5 to 14"
            yield (
                f"the {name} of {run.about['models'][0]} is above the paper's symbolic R² on {tally}"
                f"{both * bool(outputs)}."
            )
