"""The page is read back by an HTML parser and held against the saved files."""

import json
import re
import shutil
import subprocess
from dataclasses import replace
from html.parser import HTMLParser

import numpy as np
import pandas as pd
import pytest

from kanbench import load
from kanbench.errors import InputError
from kanbench.report.ladder import ScoredLadder
from kanbench.report.page import write_report
from kanbench.report.plots import _network
from kanbench.report.results import SavedCase
from kanbench.report.summary import terminal_summary


class Page(HTMLParser):
    def __init__(self, folder):
        super().__init__()
        self.tags, self.links, self.rows, self.words, self.numbers = [], [], [], [], []
        self.in_cell = False
        self.feed((folder / "report.html").read_text(encoding="utf-8"))
        self.text = " ".join(self.words)

    def handle_starttag(self, tag, attributes):
        self.tags.append(tag)
        self.links += [value for key, value in attributes if key in ("src", "href")]
        if tag == "tr":
            self.rows.append([])
        if tag in ("td", "th"):
            self.rows[-1].append("")
            self.in_cell = True

    def handle_endtag(self, tag):
        self.in_cell &= tag not in ("td", "th")

    def handle_data(self, data):
        self.words.append(data)
        if self.in_cell:
            self.rows[-1][-1] += data

    def row(self, *cells):
        return next(row for row in self.rows if tuple(row[: len(cells)]) == cells)


def score(folder, metric, **where):
    table = pd.read_csv(folder / "metrics.csv")
    wanted = {"split": "test"} | where
    return table[(table[list(wanted)] == pd.Series(wanted)).all(axis=1)][metric].mean()


def test_the_page_stands_alone_and_names_stay_text(fitted, awkward):
    page = Page(fitted)
    assert all(link.startswith(("#", "data:image/png")) for link in page.links)
    assert page.tags.count("script") == 1 and "link" not in page.tags
    assert "<b>x</b>" not in (fitted / "report.html").read_text(encoding="utf-8")
    assert {*awkward, "=1+1", "<script>a</script>"} <= {cell for row in page.rows for cell in row}
    assert page.tags.count("math") > len(awkward)
    plots = {path.stem for path in (fitted / "table" / "kan").glob("*.png")}
    assert plots == {"parity", "shap", "ladder", "network-1", "response-1"}


def test_page_and_summary_give_the_saved_scores_and_the_counts(fitted):
    page, summary = Page(fitted), terminal_summary(fitted)
    shown = page.row("=1+1", "kan (equation)")[-2]
    assert float(shown) == pytest.approx(score(fitted, "r2", model="kan", stage="symbolic"), abs=1e-5)
    assert shown in summary
    assert load(fitted / "table/kan/model.json").text(legend=False) in summary and "missing is" not in summary
    for sentence in ("Rows dropped for want of a target: 3.", "Left out: 'id' (identifier)."):
        assert sentence in page.text and sentence in summary


def test_the_summary_leads_with_every_rungs_test_score(fitted):
    scores = pd.read_csv(fitted / "ladder.csv").query("split == 'test'")
    lines = terminal_summary(fitted).strip().splitlines()[3 : 3 + len(scores)]
    assert [float(line[1:].split()[4]) for line in lines] == pytest.approx(list(scores["r2"]), abs=1e-5)
    assert [line[0] == "→" for line in lines] == list(scores["chosen"])


def test_the_gain_of_the_best_rung_is_that_on_the_test_rows(fitted):
    model = load(fitted / "table/kan/model.json")
    model = replace(model, ladder=replace(model.ladder, default=0, best=1))
    scores = pd.DataFrame({"rung": [0, 1], "d2": [0.8, 0.95]}).assign(
        split="test", rmse=1, deviance=1, best=False
    )
    case = SavedCase(fitted / "table")
    assert "0.95000 against 0.80000, which leaves 75.0% less" in ScoredLadder(case, model, scores).gain()
    assert "which leaves 25.0% more" in ScoredLadder(case, model, scores.assign(d2=[0.8, 0.75])).gain()


def test_the_reviewer_gets_the_worst_rows_the_groups_and_the_ranges(fitted):
    page, table = Page(fitted), pd.read_csv(fitted.with_name("table.csv"))
    rows = pd.read_csv(fitted / "table/kan/predictions.csv", index_col="row").join(
        table.set_axis(table.index + 2)
    )
    rows["residual"] = rows["actual"] - rows["predicted"]
    worst = rows["residual"].abs().idxmax()
    first = page.rows[page.rows.index(page.row("row", "actual")) + 1]
    assert first[0] == str(worst)
    assert [float(cell) for cell in first[3:5]] == pytest.approx(
        list(rows.loc[worst, ["residual", "lambda"]]), rel=5e-3
    )
    plain = rows[rows["kind"] == "plain"]["residual"]
    expected = [plain.mean(), np.sqrt((plain**2).mean()), plain.abs().max()]
    assert [float(cell) for cell in page.row("plain", str(len(plain)))[3:6]] == pytest.approx(
        expected, rel=5e-3
    )
    assert [float(cell) for cell in page.row("温度")[3:5]] == pytest.approx(
        [rows["温度"].min(), rows["温度"].max()], rel=1e-5
    )
    assert json.loads((fitted / "run.json").read_bytes())["repeat"] in page.text


def test_the_workbook_recalculates_to_the_reported_scores(fitted, tmp_path):
    soffice = shutil.which("soffice") or pytest.skip("soffice is not installed")
    options = [f"-env:UserInstallation={tmp_path.as_uri()}/profile", "--headless", "--convert-to", "xlsx"]
    subprocess.run([soffice, *options, "--outdir", tmp_path, fitted / "table/kan/rows.xlsx"], check=True)
    sheets = pd.read_excel(tmp_path / "rows.xlsx", sheet_name=None, engine="openpyxl")
    rows, scores = sheets["Predict"], sheets["Scores"].set_index("Split")
    tested = pd.read_csv(fitted / "table/kan/predictions.csv").sort_values("row")
    assert len(rows) == 197 and list(rows[rows["split"] == "test"]["row in the file"]) == list(tested["row"])
    np.testing.assert_allclose(rows["=1+1"][: len(tested)], tested["predicted"], rtol=1e-12)
    for split, name in (("test", "test"), ("train", "training")):
        reported = score(fitted, "r2", model="kan", stage="symbolic", split=split)
        assert (
            scores.at[name, "R²"] == pytest.approx(reported, abs=1e-12) and scores.iloc[:, -1].max() < 1e-12
        )


def test_tuning_on_the_test_rows_is_called_optimistic(fitted, tmp_path):
    moved = shutil.copytree(fitted, tmp_path / "moved")
    config = moved / "config.yaml"
    config.write_bytes(config.read_bytes().replace(b"score_on: validation", b"score_on: test"))
    assert "optimistic" in terminal_summary(moved) and "optimistic" not in terminal_summary(fitted)


def test_a_moved_and_unfinished_run_is_still_reported(fitted, tmp_path):
    moved = shutil.copytree(fitted, tmp_path / "moved")
    shutil.rmtree(moved / "table" / "kan")
    about = json.loads((moved / "run.json").read_bytes())
    about["units"][0] |= {"status": "failed", "error": "out of <memory>"}
    about["units"][1] |= {"status": "pending"}
    (moved / "run.json").write_text(json.dumps(about))
    write_report(moved)
    page = Page(moved)
    assert "out of <memory>" in page.text and "not finished" in page.text
    assert "math" not in page.tags and "boosting" in terminal_summary(moved)


def test_published_figures_stand_beside_ours_but_never_for_chf(published):
    folder = published
    page = Page(folder)
    assert page.row("ns")[:3] == ["ns", "0.99681", "0.99555"]
    ours = score(folder, "r2", dataset="ns", model="kan", stage="symbolic")
    assert float(page.row("ns")[-4]) == pytest.approx(ours, abs=1e-5)
    ladder = pd.read_csv(folder / "ns/kan/ladder.csv").query("split == 'test'")
    for name, (r2, size) in (("readable", page.row("ns")[-4:-2]), ("best", page.row("ns")[-2:])):
        assert float(r2) == pytest.approx(ladder[ladder[name]]["r2"].mean(), abs=1e-5)
        assert float(size) == pytest.approx(ladder[ladder[name]]["size"].mean(), abs=0.5)
    assert f"readable equation is above it on {int(ours > 0.99555)} of 1 comparable" in page.text
    assert (
        page.text.index("Opening the Black-Box") < page.text.index("Reproduced:") < page.text.index("Beaten:")
    )
    twice = [float(cell) for cell in page.row("ns", "Table 13")[2:]]
    assert twice == pytest.approx([0.99555, 0.993725, -0.001825], abs=1e-5)
    assert page.row("max_power", "published KAN")[2:] == [
        "6.025",
        "3.407",
        "82.43",
        "9.079",
        "6.672",
        "0.99810",
    ]
    assert page.row("chf *")[1:3] == ["–", "–"]
    assert not any(row[:2] == ["CHF (kW m-2)", "published KAN"] for row in page.rows)
    assert "synthetic stand-in" in page.text and "synthetic stand-in" in terminal_summary(folder)


def test_governance(governed):
    folder = governed
    page = Page(folder)
    assert page.row("age", "never decreasing")[-1] == "proved"
    gini = pd.read_csv(folder / "motor" / "governance_summary.csv").set_index("model")["gini"]["kan"]
    summary = page.rows[page.rows.index(page.row("model", "deviance", "explained")) + 1]
    assert (summary[0], float(summary[3])) == ("kan", pytest.approx(gini, rel=1e-3))
    assert "Poisson chance alone" in page.text and "Grey bars are exposure" in page.text
    printed = (folder / "motor/kan/equations.txt").read_text()
    assert all(
        name in printed
        for name in re.findall(r"\bh\d+\b", page.text.partition("Each edge")[2].partition("About this")[0])
    )
    assert "Each edge function" in page.text and "Relativities by factor" in page.text


def test_comparison(compared):
    folder = compared
    page = Page(folder)
    mean = float(page.row("linear")[2].split(" ± ")[0])
    assert mean == pytest.approx(score(folder, "rmse", model="linear", scheme="group"), rel=1e-3)
    assert "boosting is better than linear" in page.text and "boosting is better" in terminal_summary(folder)
    assert "a time or a group: 'site'" in page.text and "between the two schemes" in page.text
    assert "With one input" in page.text and "With two inputs" in page.text


def test_the_page_has_a_long_equation_and_the_terminal_a_shorter_one(long):
    model, summary = load(long / "table/kan/model.json"), terminal_summary(long)
    assert model.text(legend=False) in Page(long).text
    assert f"Rung {model.rung} is the saved one" in summary and f"This is rung {model.rung - 1}" in summary
    assert model.with_rung(-2).text(legend=False) in summary
    titles = [text.get_text() for text in _network(model, 0).axes[0].texts]
    assert titles[0].startswith(f"Rung {model.rung - 1}. The saved equation, rung {model.rung},")


def test_a_damaged_result_is_named(fitted, tmp_path):
    folder = shutil.copytree(fitted, tmp_path / "run")
    (folder / "table/kan/result.json").write_text("{")
    with pytest.raises(InputError, match="result.json is damaged"):
        write_report(folder)
