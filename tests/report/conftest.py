"""Real runs at a low effort, made once: a fit, an actuarial one, a comparison and two published cases."""

import shutil
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

from kanbench import load
from kanbench.network.size import output_sizes
from kanbench.pipeline.cli.main import main
from kanbench.report.page import write_report

QUICK = ["workers=1", "tracking.enabled=false", "effort=0.1", "shap.max_evaluations=20000"]
AWKWARD = [
    "lambda",
    "1st",
    "T (°C)",
    "${x}",
    "$\\frac$",
    "../x",
    "<b>x</b>",
    "{{ 7*7 }}",
    "温度",
    "max_fuel_centerline_temp",
]


def run(folder, *words):
    assert main([*map(str, words), *QUICK, f"out={folder / 'run'}"]) == 0
    return folder / "run"


@pytest.fixture
def awkward():
    return AWKWARD


@pytest.fixture(scope="session")
def fitted(tmp_path_factory):
    folder, rng = tmp_path_factory.mktemp("fit"), np.random.default_rng(0)
    frame = pd.DataFrame(rng.uniform(1, 2, (200, len(AWKWARD))), columns=AWKWARD)
    frame["=1+1"] = frame.sum(axis=1) + rng.normal(0, 0.01, 200)
    frame["kind"] = rng.choice(["<script>a</script>", "plain"], 200)
    frame["=1+1"] += frame["kind"] == "plain"
    frame.loc[:2, "=1+1"] = np.nan
    frame.assign(id=range(200)).to_csv(folder / "table.csv", index=False)
    return run(folder, "fit", folder / "table.csv", "--target", "=1+1")


@pytest.fixture(scope="session")
def governed(tmp_path_factory):
    tmp_path = tmp_path_factory.mktemp("governed")
    rng = np.random.default_rng(0)
    frame = pd.DataFrame({"age": rng.uniform(1, 3, 600), "zone": rng.choice(list("ABC"), 600)})
    frame["years"] = rng.uniform(0.5, 1, 600)
    frame["claims"] = rng.poisson(frame["years"] * np.exp(frame["age"] + (frame["zone"] == "B")))
    frame.to_csv(tmp_path / "motor.csv", index=False)
    options = ["--target", "claims", "--exposure", "years", "--increasing", "age", "dataset.loss=poisson"]
    return run(tmp_path, "fit", tmp_path / "motor.csv", *options)


@pytest.fixture(scope="session")
def compared(tmp_path_factory):
    tmp_path = tmp_path_factory.mktemp("compared")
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
    return run(tmp_path, "compare", tmp_path / "sites.csv", "--target", "y", "--group", "site", *models)


@pytest.fixture(scope="session")
def published(tmp_path_factory):
    tmp_path = tmp_path_factory.mktemp("published")
    brief = ["model.max_size=20", "+baseline.pykan.steps=1", "+baseline.fnn.epochs=1"]
    return run(tmp_path, "datasets=[chf,ns]", "baselines=[pykan,fnn]", *brief)


@pytest.fixture(scope="session")
def long(fitted, tmp_path_factory):
    """The fit, with a further rung as the saved one: the same equation with each term written 30 times."""
    folder = shutil.copytree(fitted, tmp_path_factory.mktemp("long") / "run")
    model = load(path := folder / "table/kan/model.json")
    *hidden, last = model.network.nodes
    terms = tuple(term._replace(weight=term.weight / 30) for term in last.terms) * 30
    network = replace(model.network, nodes=(*hidden, last._replace(terms=terms)))
    rungs = model.ladder.rungs
    rungs += (replace(rungs[model.rung], network=network, sizes=output_sizes(network)),)
    replace(model, ladder=replace(model.ladder, rungs=rungs), rung=len(rungs) - 1).save(path)
    scores = pd.read_csv(path.with_name("ladder.csv"))
    added = scores[scores["chosen"]].assign(rung=len(rungs) - 1)
    pd.concat([scores, added]).to_csv(path.with_name("ladder.csv"), index=False)
    write_report(folder)
    return folder
