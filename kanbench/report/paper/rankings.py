"""The statements about SHAP values in the paper's text, each held against the rerun."""

from collections.abc import Iterator
from typing import Any, NamedTuple

import pandas as pd

from kanbench.report.paper.published import RANKINGS, paper_cases, published_table, rerun
from kanbench.report.results import SavedCase, SavedRun
from kanbench.study.records import optional_csv


class Ranking(NamedTuple):
    case: SavedCase
    model: str
    section: str
    published: str
    found: str
    holds: bool

    @property
    def is_comparable(self) -> bool:
        return not self.case.spec["caveat"]


# From the mean absolute values, as inputs by outputs: the paper's statement, ours, and whether they agree
_Judged = tuple[str, str, bool]


def _first(values: pd.DataFrame, inputs: list[str], _: Any) -> _Judged:
    leaders = {output: list(column.nlargest(len(inputs)).index) for output, column in values.items()}
    others = {output: names for output, names in leaders.items() if set(names) != set(inputs)}
    several = len(leaders) > 1
    claim = f"most important{' for every output' if several else ''}: {' and '.join(inputs)}"
    found = [" and ".join(names) + (f" for {output}" if several else "") for output, names in others.items()]
    return claim, ", ".join(found) or "the same", not others


def _unused(values: pd.DataFrame, inputs: list[str], _: Any) -> _Judged:
    unused = list(values.index[(values == 0).all(axis=1)])
    claim, found = (
        f"leaves out {', '.join(names)}" if names else "uses all inputs" for names in (inputs, unused)
    )
    if kept := [name for name in inputs if name not in unused]:
        weight = values.loc[kept].to_numpy().sum() / values.to_numpy().sum()
        found += f"; {weight:.2%} of the importance is in {', '.join(kept)}"
    return claim, found, set(unused) == set(inputs)


def _order(values: pd.DataFrame, inputs: list[str], _: Any) -> _Judged:
    found = list(values.loc[inputs].mean(axis=1).sort_values(ascending=False).index)
    return " > ".join(inputs), " > ".join(found), found == inputs


def _place(values: pd.DataFrame, inputs: list[str], claim: Any) -> _Judged:
    by_output = values.loc[inputs[0]]
    place = int(by_output.rank(ascending=False, method="max")[claim.output])
    published = f"{claim.output} is number {claim.place:.0f} of the {len(by_output)} outputs by {inputs[0]}"
    span = f"{by_output.min():.3f} to {by_output.max():.3f}"
    found = f"number {place}, with {by_output[claim.output]:.3f} in a range of {span}"
    return published, found, place == claim.place


_CLAIMS = {"first": _first, "unused": _unused, "order": _order, "place": _place}


def case_rankings(case: SavedCase) -> Iterator[Ranking]:
    claims = published_table(RANKINGS).fillna({"inputs": "", "output": ""})
    for claim in claims[claims["dataset"] == case.spec["published"]].itertuples():
        model, inputs = str(claim.model), [name for name in str(claim.inputs).split(";") if name]
        if not (fit := rerun(case, model)) or (table := optional_csv(fit.folder / "shap.csv")) is None:
            continue
        values = table.pivot(index="input", columns="output", values="mean_abs_shap")
        if set(inputs) <= set(values.index) and claim.output in ("", *values.columns):
            judged = _CLAIMS[str(claim.claim)](values, inputs, claim)
            yield Ranking(case, model.upper(), str(claim.section), *judged)


def run_rankings(run: SavedRun) -> list[Ranking]:
    return [ranking for case in paper_cases(run) for ranking in case_rankings(case)]
