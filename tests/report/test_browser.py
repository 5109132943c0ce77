"""The page in Chromium: on a telephone, on a wide screen, on paper, and without its script."""

import ctypes
import re
import shutil
import subprocess

import numpy as np
import pandas as pd
import pytest
from playwright.sync_api import sync_playwright
from sklearn.metrics import r2_score

from kanbench import load
from kanbench.pipeline.cli.main import main

A4_TEXT = 703  # pixels between the page's margins
# Whatever is wider than its box or leaves the page, and text too small to read
FAULTS = """(least) => {
  const boxes = ".table, .formula, .chart, .card, .scrolled, .figures div, td, pre, form, section";
  const parts = [...document.body.querySelectorAll(":not(svg *, math *, .source, .chart i)")];
  return parts.filter((each) => each.checkVisibility()).filter((each) => {
    const { left, right } = each.getBoundingClientRect();
    const leaves = left < -0.5 || right > document.documentElement.clientWidth + 0.5;
    const spills = each.matches(boxes) && each.scrollWidth > each.clientWidth + 1;
    const isSmall = each.matches(".chart *") && parseFloat(getComputedStyle(each).fontSize) < least;
    return leaves || spills || isSmall;
  }).slice(0, 3).map((each) => each.outerHTML.slice(0, 200));
}"""


def tool(name):
    return shutil.which(name) or pytest.skip(f"{name} is not installed")


@pytest.fixture(scope="module")
def browser():
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=tool("chromium"))


@pytest.fixture
def visit(browser):
    """Opens a run's page. It must raise no error, and ask for nothing but itself."""
    contexts, problems = [], []

    def open_page(folder, scripts=True):
        permissions = ["clipboard-read", "clipboard-write"]
        contexts.append(
            browser.new_context(java_script_enabled=scripts, permissions=permissions, offline=True)
        )
        page, uri = contexts[-1].new_page(), (folder / "report.html").as_uri()
        page.on("pageerror", problems.append)
        page.on("console", lambda message: problems.append(message.text))
        page.on("request", lambda request: request.url == uri or problems.append(request.url))
        page.goto(uri)
        if scripts:
            page.locator(".chooser:not(.live)").last.wait_for(state="detached")
        return page

    yield open_page
    for context in contexts:
        context.close()
    assert not problems


def choose(page, rung):
    page.locator(f"input[name=rung][value='{rung}']").dispatch_event("click")


def copied(page, language):
    page.locator(f"button[value={language}]").dispatch_event("click")
    page.get_by_text(f"Copied as {language}.").wait_for()
    return page.evaluate("navigator.clipboard.readText()")


@pytest.mark.parametrize("run", ["fitted", "governed", "compared", "published", "long"])
def test_nothing_overflows_or_is_too_small(visit, request, run):
    page = visit(request.getfixturevalue(run))
    for last_rungs in (False, True):
        if last_rungs:
            page.evaluate(
                "document.querySelectorAll('label:last-child [name=rung]').forEach((e) => e.click())"
            )
        page.evaluate("document.querySelectorAll('details').forEach((part) => part.open = true)")
        for media, width, least in (("screen", 390, 10), ("screen", 1920, 10), ("print", A4_TEXT, 8)):
            page.emulate_media(media=media)
            page.set_viewport_size({"width": width, "height": 900})
            assert not page.evaluate(FAULTS, least), width


def run_text(text, model, X, _folder):
    symbols = model.equation.symbols
    columns = {
        symbol: X[name].to_numpy()
        for symbol, name in zip(symbols.inputs, model.preparation.names, strict=True)
    }
    code, results = compile(text, "copied", "exec"), []
    for row in range(len(X)):
        exec(code, vars(np).copy(), scope := {symbol: column[row] for symbol, column in columns.items()})
        results.append(scope[symbols.outputs[0]])
    return results


def run_python(text, _model, X, _folder):
    exec(text, module := {})
    return module["predict"](X)


def compiled(compiler, name, function):
    def run(text, model, X, folder):
        (folder / name).write_text(text, encoding="utf-8")
        library = folder / f"{compiler}-{model.rung}.so"
        subprocess.run(
            [tool(compiler), "-shared", "-fPIC", name, "-o", library, "-lm"], cwd=folder, check=True
        )
        rows, results = np.ascontiguousarray(model.preparation.transform(X).X), np.empty((len(X), 1))
        predict = getattr(ctypes.CDLL(library), function)
        for x, y in zip(rows, results, strict=True):
            predict(x.ctypes, y.ctypes, ctypes.byref(ctypes.c_int()))
        return results

    return run


RUNNERS = {
    "text": run_text,
    "Python": run_python,
    "C": compiled("gcc", "equation.c", "equation_predict"),
    "Fortran": compiled("gfortran", "equation.f90", "__kanbench_equation_MOD_equation_predict"),
}


@pytest.mark.filterwarnings("ignore:Of .* rows, some are not valid")
def test_what_is_copied_for_each_rung_gives_the_score_shown(visit, fitted, tmp_path):
    page, saved = visit(fitted), load(fitted / "table/kan/model.json")
    rows = pd.read_csv(fitted.with_name("table.csv")).iloc[
        pd.read_csv(fitted / "table/kan/predictions.csv")["row"] - 2
    ]
    seen = []
    for rung in range(len(saved.ladder.rungs)):
        choose(page, rung)
        model, shown = saved.with_rung(rung), page.locator(".figures strong").first.inner_text()
        for language, run in RUNNERS.items():
            scored = r2_score(rows["=1+1"], run(copied(page, language), model, rows, tmp_path))
            assert f"{scored:z.{len(shown.partition('.')[2])}f}" == shown, (rung, language)
        assert copied(page, "LaTeX") == model.latex()
        assert page.locator(".rung .plot").first.inner_text() == f"R² {shown}"
        assert ("To keep this one" in page.locator(".rung").inner_text()) == (rung != saved.rung)
        plots = [plot.inner_html() for plot in page.locator(".rung svg").all()]
        assert len(plots) == 2 + len(model.network.used_inputs)  # parity, residuals and responses
        seen += [page.locator(".rung .line").last.inner_html(), *plots[:2]]
    assert len(set(seen)) == len(seen) > 3


def test_without_its_script_the_page_reads_and_a_selected_equation_keeps_its_powers(visit, fitted):
    page, model = visit(fitted, scripts=False), load(fitted / "table/kan/model.json")
    assert not page.locator("button:visible, form:visible").count()
    assert (
        page.locator(".rung svg:visible").count() > 2
        and page.locator(".unscripted summary").first.is_visible()
    )
    page.locator(".formula").first.click()
    page.keyboard.press("Control+C")
    assert page.evaluate("navigator.clipboard.readText()").strip() == model.text(legend=False).strip()


def test_a4_holds_the_folded_parts_the_last_column_and_a_long_equation(visit, long, tmp_path):
    visit(long, scripts=False).pdf(path=tmp_path / "report.pdf", prefer_css_page_size=True)
    text = subprocess.check_output([tool("pdftotext"), "-layout", tmp_path / "report.pdf", "-"], text=True)
    assert "max_evaluations: 20000" in text  # of the configuration
    trained = pd.read_csv(long / "metrics.csv").query("model == 'boosting' and split == 'train'")["r2"].item()
    assert re.search(rf"boosting .* {trained:.5f}", text)
    assert text.partition("The equation as text")[0].count("factor") >= 30  # as typeset


def test_ten_columns_stay_a_table_on_a_laptop_and_tolerance_limits_are_shown(visit, tmp_path):
    rng = np.random.default_rng(0)
    frame = pd.DataFrame(rng.uniform(1, 2, (500, 6)), columns=[f"length_{k}" for k in range(6)])
    frame.assign(y=frame.sum(axis=1) + rng.normal(0, 0.01, 500)).to_csv(tmp_path / "t.csv", index=False)
    options = ["--target", "y", "--intervals", "effort=0.1", "workers=1", "tracking.enabled=false"]
    assert main(["fit", str(tmp_path / "t.csv"), *options, f"out={tmp_path / 'run'}"]) == 0
    page = visit(tmp_path / "run")
    page.set_viewport_size({"width": 1200, "height": 900})
    assert page.locator("h3:text('The worst rows') + .table th:visible").count() == 10
    assert not page.evaluate(FAULTS, 10)
    shown = page.locator("h3:text('95/95 tolerance limits') + .table td").nth(1).inner_text()
    margin = load(tmp_path / "run/t/kan/model.json").margins().lower[0]
    assert -float(shown.removesuffix(" below it")) == pytest.approx(margin, rel=0.01)
