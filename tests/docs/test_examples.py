"""The manual's examples run, and do what their pages say. No printed equation is pinned."""

import ast
import re

import numpy as np
import pandas as pd
import pytest

from kanbench import load
from kanbench.pipeline.cli.arguments import COMMANDS, parse
from scripts.manual.pages import ROOT, all_pages, blocks, pages_to_run, read
from scripts.manual.running import Reader, commands

DOCS = ROOT / "docs"


def name_of(page):
    return str(page.relative_to(ROOT))


@pytest.fixture(scope="module")
def reader(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("LOKY_MAX_CPU_COUNT", "1")  # no result depends on it
        yield Reader(tmp_path_factory.mktemp("manual"))


@pytest.mark.filterwarnings("ignore::kanbench.models.equation.RangeWarning")
@pytest.mark.parametrize("page", pages_to_run(), ids=name_of)
def test_the_page_runs(reader, page):
    result = reader.follow(page)
    assert all(image.exists() for image in result.plots)
    assert all(block.body for block in blocks(read(page)) if block.mark in ("output", "equation"))


@pytest.mark.parametrize("page", all_pages(), ids=name_of)
def test_examples_that_need_a_network_or_other_files_at_least_parse(page):
    for block in blocks(read(page)):
        if block.language == "python":
            ast.parse(block.body)
        elif block.language == "sh":
            for program, *words in commands(block.body):
                if program.endswith("kanbench") and words[0] in COMMANDS:
                    assert parse(words[0], words[1:])


def test_the_tutorial_finds_the_law_and_flags_two_rows(reader):
    folder = reader.follow(DOCS / "tutorial.md").folder
    model, rows = load(folder / "run/valve/kan/model.json"), pd.read_csv(folder / "new.csv")
    assert "T (K)" not in map(str, model.equations_["flow"].free_symbols)
    assert model.predict(rows[:1])[0] == pytest.approx(0.05 * 50**1.5 * 2, rel=0.01)
    assert model.flags(rows).any(axis=1).tolist() == [False, True, True]


def test_the_correlation_has_the_named_groups_and_the_true_constant(reader):
    folder = reader.follow(DOCS / "jobs/correlation.md").folder
    assert {"Re", "Pr", "Nu"} <= set(load(folder / "found/pipe/kan/model.json").groups_)
    constants = load(folder / "fixed/pipe/kan/model.json").constants_
    assert constants.value["C"] == pytest.approx(0.023, rel=0.02)


def test_the_property_formula_meets_its_tolerance_in_c(reader):
    result = reader.follow(DOCS / "jobs/property.md")
    assert np.abs(result.variables["error"]).max() < 0.11  # percent, between the rows
    inside, outside = re.findall(r"rho = ([\d.]+), .* flagged = (\d)", result.text)
    assert float(inside[0]) == pytest.approx(result.variables["density"](600, 5), rel=1.1e-3)
    assert (inside[1], outside[1]) == ("0", "1")


def test_the_tariff_is_near_the_true_rates_and_monotone(reader):
    result = reader.follow(DOCS / "jobs/tariff.md")
    model = load(result.folder / "motor/policies/kan/model.json")
    ratios = model.predict(result.variables["policies"], warn=False) / result.variables["rate"]
    assert np.abs(np.log(ratios)).mean() < 0.15
    assert model.certificate.monotone == (0, 1, 0, 0)
