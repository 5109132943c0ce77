"""Real runs at a low effort, with the page read back by an HTML parser and held against the saved files."""

import json
import shutil
from dataclasses import replace
from html.parser import HTMLParser

import numpy as np
import pandas as pd
import pytest

from kanbench import load
from kanbench.errors import InputError
from kanbench.fitting.selection.long_forms import mean_of
from kanbench.network.size import output_sizes
from kanbench.pipeline.cli.main import main
from kanbench.report.page import write_report
from kanbench.report.plots import _network
from kanbench.report.summary import terminal_summary

QUICK = ["workers=1", "tracking.enabled=false", "effort=0.1", "shap.max_evaluations=20000"]
AWKWARD = ["lambda", "1st", "T (°C)", "${x}", "$\\frac$", "../x", "<b>x</b>", "{{ 7*7 }}"]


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


def run(folder, *words):
    assert main([*map(str, words), *QUICK, f"out={folder / 'run'}"]) == 0
    return folder / "run"


def score(folder, metric, **where):
    table = pd.read_csv(folder / "metrics.csv")
    wanted = {"split": "test"} | where
    return table[(table[list(wanted)] == pd.Series(wanted)).all(axis=1)][metric].mean()


@pytest.fixture(scope="module")
def fitted(tmp_path_factory):
    folder, rng = tmp_path_factory.mktemp("fit"), np.random.default_rng(0)
    frame = pd.DataFrame(rng.uniform(1, 2, (200, len(AWKWARD))), columns=AWKWARD)
    frame["=1+1"] = frame.sum(axis=1) + rng.normal(0, 0.01, 200)
    frame["kind"] = rng.choice(["<script>a</script>", "plain"], 200)
    frame["=1+1"] += frame["kind"] == "plain"
    frame.loc[:2, "=1+1"] = np.nan
    frame.assign(id=range(200)).to_csv(folder / "table.csv", index=False)
    return run(folder, "fit", folder / "table.csv", "--target", "=1+1")


def test_the_page_stands_alone_and_names_stay_text(fitted):
    page = Page(fitted)
    assert all(link.startswith(("#", "data:image/png")) for link in page.links)
    assert not {"script", "b", "link"} & set(page.tags)
    assert {*AWKWARD, "=1+1", "<script>a</script>"} <= {cell for row in page.rows for cell in row}
    assert page.tags.count("math") > len(AWKWARD)
    plots = {path.stem for path in (fitted / "table" / "kan").glob("*.png")}
    assert plots == {"parity", "shap", "ladder", "network-1", "response-1"}


def test_page_and_summary_give_the_saved_scores_and_the_counts(fitted):
    page, summary = Page(fitted), terminal_summary(fitted)
    shown = page.row("=1+1", "kan (equation)")[-2]
    assert float(shown) == pytest.approx(score(fitted, "r2", model="kan", stage="symbolic"), abs=1e-5)
    assert shown in summary
    assert (fitted / "table" / "kan" / "equations.txt").read_text(encoding="utf-8").strip() in summary
    for sentence in ("Rows dropped for want of a target: 3.", "Left out: 'id' (identifier)."):
        assert sentence in page.text and sentence in summary


def test_the_shorter_equations_are_on_the_page(fitted):
    model = load(fitted / "table" / "kan" / "model.json")
    assert model.rung and f"Rung {model.rung - 1}: size" in Page(fitted).text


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


def test_published_figures_stand_beside_ours_but_never_for_chf(tmp_path):
    folder = run(tmp_path, "datasets=[chf,ns]", "baselines=[linear]", "model.max_size=20")
    page = Page(folder)
    assert page.row("ns")[:3] == ["ns", "0.99681", "0.99555"]
    ours = score(folder, "r2", dataset="ns", model="kan", stage="symbolic")
    assert float(page.row("ns")[-2]) == pytest.approx(ours, abs=1e-5)
    assert f"above the paper's on {int(ours > 0.99555)} of 1 comparable" in page.text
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


def test_governance(tmp_path):
    rng = np.random.default_rng(0)
    frame = pd.DataFrame({"age": rng.uniform(1, 3, 600), "zone": rng.choice(list("ABC"), 600)})
    frame["years"] = rng.uniform(0.5, 1, 600)
    frame["claims"] = rng.poisson(frame["years"] * np.exp(frame["age"] + (frame["zone"] == "B")))
    frame.to_csv(tmp_path / "motor.csv", index=False)
    options = ["--target", "claims", "--exposure", "years", "--increasing", "age", "dataset.loss=poisson"]
    folder = run(tmp_path, "fit", tmp_path / "motor.csv", *options)
    page = Page(folder)
    assert page.row("age", "never decreasing")[-1] == "proved"
    gini = pd.read_csv(folder / "motor" / "governance_summary.csv").set_index("model")["gini"]["kan"]
    summary = page.rows[page.rows.index(page.row("model", "deviance", "explained")) + 1]
    assert (summary[0], float(summary[3])) == ("kan", pytest.approx(gini, rel=1e-3))
    assert "Poisson chance alone" in page.text and "Grey bars are exposure" in page.text
    assert "Each edge function" in page.text and "Relativities by factor" in page.text


def test_comparison(tmp_path):
    rng = np.random.default_rng(0)
    frame = pd.DataFrame({"a": rng.random(200), "kind": rng.choice(["p", "q"], 200), "c": rng.random(200)})
    frame["y"] = np.sin(6 * frame["a"]) + 3 * (frame["kind"] == "p") + rng.normal(0, 0.1, 200)
    frame.assign(site=np.arange(200) % 10).to_csv(tmp_path / "sites.csv", index=False)
    models = [
        "model=boosting",
        "baselines=[linear]",
        "compare.feature_models=[boosting,linear]",
        "tune.trials=0",
    ]
    folder = run(tmp_path, "compare", tmp_path / "sites.csv", "--target", "y", "--group", "site", *models)
    page = Page(folder)
    mean = float(page.row("linear")[2].split(" ± ")[0])
    assert mean == pytest.approx(score(folder, "rmse", model="linear", scheme="group"), rel=1e-3)
    assert "boosting is better than linear" in page.text and "boosting is better" in terminal_summary(folder)
    assert "a time or a group: 'site'" in page.text and "between the two schemes" in page.text
    assert "With one input" in page.text and "With two inputs" in page.text


def test_a_shorter_rung_stands_beside_one_too_long_to_read(fitted, tmp_path):
    folder = shutil.copytree(fitted, tmp_path / "run")
    path = folder / "table/kan/model.json"
    model = load(path)
    rungs, scored = model.ladder.rungs, len(model.ladder.rungs)
    long = mean_of([model.network] * 30)
    rung = replace(rungs[model.rung], network=long, sizes=output_sizes(long))
    ladder = replace(model.ladder, rungs=(*rungs, rung), default=scored)
    replace(model, ladder=ladder, rung=scored).save(path)
    write_report(folder)
    page, summary = Page(folder), terminal_summary(folder)
    assert f"The scored equation is rung {scored} " in page.text and load(path).text() in page.text
    assert f"This is rung {scored - 1} " in page.text
    assert f"not scored: rung {scored - 1} " in summary and f"scored equation is rung {scored} " in summary
    assert model.with_rung(-1).text(legend=False) in summary
    titles = [text.get_text() for text in _network(load(path), 0).axes[0].texts]
    assert titles[0].startswith(f"Rung {scored - 1}. The scored equation, rung {scored},")


def test_a_damaged_result_is_named(fitted, tmp_path):
    folder = shutil.copytree(fitted, tmp_path / "run")
    (folder / "table/kan/result.json").write_text("{")
    with pytest.raises(InputError, match="result.json is damaged"):
        write_report(folder)
