"""The ladder with its scores, for the page and the terminal."""

from dataclasses import dataclass
from functools import cached_property

import pandas as pd

from kanbench.models.equation.model import EquationModel
from kanbench.models.equation.stated import meets
from kanbench.network.agreement import Agreement
from kanbench.report.blocks import NO_VALUE, TableBlock, number, share
from kanbench.report.measures import agreement_cell, agreement_columns
from kanbench.report.results import SavedCase


@dataclass(frozen=True, eq=False)
class ScoredLadder:
    case: SavedCase
    model: EquationModel
    scores: pd.DataFrame  # as in ladder.csv. A run of 0.2.1 scored only the model's own rung.

    @cached_property
    def rungs(self) -> pd.DataFrame:
        """`ladder_table`, with the test scores' means over the outputs."""
        test = self.scores[self.scores["split"] == "test"]
        figures = [key for key in ("d2", "rmse", "deviance", "error", *Agreement._fields) if key in test]
        means = test.groupby("rung")[figures].mean()
        own = self.model.ladder_table().rename(columns={"error": "expected_error"})
        return own.drop(columns=figures, errors="ignore").join(means)

    @cached_property
    def named(self) -> dict[str, int]:
        ladder = self.model.ladder
        assert ladder is not None
        if "best" not in self.scores:  # the default of 0.2.1 was not chosen to be readable
            return {"default": ladder.default}
        if ladder.tolerance:
            is_met = meets(ladder.rungs[ladder.default], ladder.tolerance)
            return {"within tolerance" if is_met else "default": ladder.default, "best": ladder.best}
        return {"readable": ladder.default, "best": ladder.best}

    def name(self, rung: int) -> str:
        return ", ".join(name for name, named in self.named.items() if named == rung)

    def title(self, rung: int) -> str:
        return f"rung {rung} ({name})" if (name := self.name(rung)) else f"rung {rung}"

    def size(self, rung: int) -> str:
        return f"{self.rungs.at[rung, 'size']:,.0f}"

    def score(self, rung: int) -> str:
        value = self.rungs.at[rung, self.case.headline]
        return NO_VALUE if pd.isna(value) else self.case.headline_text(value)

    def _expected(self) -> dict[str, list[str]]:
        """The fit's own estimate, unless a saved model is scored by another loss than it was fitted by."""
        case, rungs = self.case, self.rungs
        if self.model.loss != case.loss:
            return {}
        if case.headline == "error":
            return {"expected": [case.headline_text(value) for value in rungs["expected_error"]]}
        return {f"expected {case.share_name}": [share(1 - value) for value in rungs["validation_error"]]}

    def table(self) -> TableBlock:
        case, rungs = self.case, self.rungs
        error, label = ("rmse", "RMSE") if case.is_squared else ("deviance", "deviance")
        error, label = ("error", case.error_name) if case.classes else (error, label)
        is_own = case.headline == "error"
        columns = {
            "rung": [str(rung) for rung in rungs.index],
            "nodes": [self.size(rung) for rung in rungs.index],
            "constants": [f"{value:.0f}" for value in rungs["constants"]],
            **self._expected(),
            f"{case.tested} {case.headline_name}": [self.score(rung) for rung in rungs.index],
        }
        if len(case.outputs) == 1:  # a mean over outputs in different units would say nothing
            if not is_own:
                columns[label] = [NO_VALUE if pd.isna(value) else number(value, 5) for value in rungs[error]]
            for key, heading in agreement_columns(rungs).items():
                if key != case.loss:
                    columns[heading] = [agreement_cell(key, row) for _, row in rungs.iterrows()]
        elif "max_error" in rungs:
            worst = self.scores[self.scores["split"] == "test"].groupby("rung").max(numeric_only=True)
            for key, heading in list(agreement_columns(worst).items())[:2]:
                columns[heading] = [agreement_cell(key, row) for _, row in worst.iterrows()]
        columns[""] = [self.name(rung) for rung in rungs.index]
        rows = list(zip(*columns.values(), strict=True))
        return TableBlock(list(columns), rows, words=(len(columns) - 1,), marked=[self.model.rung])

    def gain(self) -> str:
        """What the best rung gains over the readable one."""
        if "readable" not in self.named or len(self.rungs) == 1:
            return ""
        readable, best = self.named["readable"], self.named["best"]
        if readable == best:
            return f"Rung {best} is both the readable one and the best."
        left, best_left = (1 - self.rungs.at[rung, "d2"] for rung in (readable, best))
        change = ""
        if left > 0 and self.case.headline == "d2":
            ratio = best_left / left
            amount = f"{abs(1 - ratio):.1%}" if 0.001 < ratio < 2 else f"{ratio:.2g} times"
            way = ("less" if ratio <= 1 else "more") if amount.endswith("%") else "as much"
            change = f", which leaves {amount} {way} unexplained"
        return (
            f"The best rung, {best}, takes {self.size(best)} nodes for the readable one's "
            f"{self.size(readable)}. Its {self.case.tested} {self.case.headline_name} is {self.score(best)} "
            f"against {self.score(readable)}{change}."
        )
