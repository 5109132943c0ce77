import subprocess
import sys
from pathlib import Path

import pandas as pd
import pytest
import yaml
from omegaconf import OmegaConf

from kanbench.pipeline.plan.overrides import escape
from kanbench.tables.resources import resource


def names(group):
    return sorted(path.stem for path in (resource("conf") / group).glob("*.yaml"))


@pytest.fixture
def plan(kanbench, monkeypatch, tmp_path):
    """What the command would hand to the runner."""
    monkeypatch.chdir(tmp_path)

    def make(*words):
        plans = []
        monkeypatch.setattr("kanbench.pipeline.run.runner.run", lambda plan, _: plans.append(plan) or 0)
        kanbench(*words, "tracking.enabled=false")
        return plans[0]

    return make


@pytest.mark.parametrize("experiment", [name for name in names("experiment") if name != "paper"])
def test_every_experiment_is_valid(plan, experiment):
    assert len(plan(f"experiment={experiment}").cases[0].models) > (experiment != "score")


def test_every_model_and_search_space_is_valid(plan):
    budgets = [f"+tune.baseline_trials.{name}=2" for name in names("search")]
    [case] = plan(f"baselines=[{','.join(names('model'))}]", "tune.trials=2", *budgets).cases
    assert sorted(model.name for model in case.models) == names("model")
    assert sorted(model.name for model in case.models if model.dimensions) == names("search")
    targets = {model.name: model.to_dict()["_target_"] for model in case.models}
    assert targets["pykan"] == "kanbench.models.pykan.PykanRegressor"
    assert targets["fnn"] == "kanbench.models.fnn.FNNRegressor"


def test_the_paper_runs_eleven_cases_at_their_published_settings(plan):
    cases = plan("experiment=paper", "+baseline.fnn.epochs=3", "dataset.folder=copies").cases
    models = {case.spec.name: {model.name: model for model in case.models} for case in cases}
    assert len(models) == 11 and {case.spec.folder for case in cases} == {"copies"}
    assert [(name, model.trials) for name, model in models["ns"].items()] == [
        ("kan", 25),
        ("pykan", 0),
        ("fnn", 0),
    ]
    assert (models["heat"]["pykan"].params["grid"], models["nxs"]["pykan"].params["grid"]) == (7, 9)
    assert (models["ns"]["fnn"].params["hidden_nodes"], models["ns"]["fnn"].params["epochs"]) == (
        [326, 127],
        3,
    )


def test_the_command_line_overrules_the_experiment_and_the_published_settings(plan):
    [case] = plan("experiment=paper", "dataset=nxs", "model=pykan", "model.grid=4").cases
    assert [model.name for model in case.models] == ["pykan", "fnn"]
    assert (case.models[0].params["grid"], case.models[0].params["depth"]) == (4, 2)


def test_a_comparison_tunes_all_models_alike_and_suits_them_to_the_loss(plan):
    [case] = plan("experiment=tgv", "tune.trials=5", "model.hidden_layers=[4]").cases
    assert {model.name for model in case.models if model.trials != 5} == {"linear", "gplearn"}
    assert (case.spec.name, case.models[2].params["hidden_layers"]) == ("tgv", [4])
    [case] = plan("compare", "policies.csv", "--target", "claims", "--exposure", "years").cases
    assert {model.name: model.params["loss"] for model in case.models} == dict.fromkeys(
        ["kan", "glm", "boosting"], "poisson"
    )


def test_the_models_loss_is_the_loss_of_the_whole_run(plan):
    [case] = plan("model.loss=gamma", "baselines=[boosting]").cases
    assert case.spec.loss == case.models[1].params["loss"] == "gamma"


@pytest.mark.parametrize(
    ("words", "status", "cause"),
    [
        ("tune.trails=3", 1, "trails"),
        ("dataset=haet", 1, "haet"),
        ("+tune.trails=3", 2, "tune.trails=3: there is no such setting"),
        ("tune.trials=-1", 2, "tune.trials=-1"),
        ("tune.score_on=tset", 2, "'validation' or 'test'"),
        ("seed=1.5", 2, "seed=1.5"),
        ("device=gpu", 2, "device='gpu'"),
        ("model.grid=five", 2, "model.grid='five'"),
        ("model.grid=0", 2, "grid"),
        ("model.library=[sinn]", 2, "sinn"),
        ("+model.gird=5", 2, "Did you mean: grid"),
        ("model=pykan model.symbolize=pkan", 2, "pkan"),
        ("model=fnn +dataset.fnn.epoch=3", 2, "epochs"),
        ("dataset.test_size=2", 2, "dataset.test_size"),
        ("baselines=[lineer]", 2, "linear"),
        ("tune.trials=3 search.grid.integer=[9,3]", 2, "search.grid"),
        ("model=linear tune.trials=3", 2, "no search space"),
        ("model.loss=poisson baselines=[fnn]", 2, "fnn fits the squared error only"),
        ("model=fnn dataset.increasing=[k]", 2, "cannot be made increasing"),
        ("model.name=../../up", 2, "must be a plain name"),
        ("fti", 2, "Did you mean: fit"),
    ],
)
def test_a_mistake_fails_before_any_work(kanbench, table, words, status, cause):
    assert cause in kanbench(*words.split(), status=status).err
    assert not Path("outputs").exists()


def test_cfg_prints_the_settings(kanbench, table):
    config = yaml.safe_load(kanbench("dataset=ns", "tune.trials=7", "--cfg", "job").out)
    assert (config["dataset"]["name"], config["tune"]["trials"]) == ("ns", 7)


def test_multirun_gives_each_job_its_folder(kanbench, table, lean):
    kanbench("--multirun", "dataset=table.yaml", "model=linear", "seed=1,2", "out=sweep (é)", *lean)
    first, second = (pd.read_csv(f"sweep (é)/{job}/metrics.csv")["r2"] for job in (0, 1))
    assert not first.equals(second) and not Path("outputs").exists()


@pytest.mark.parametrize("text", ["${x}", r"\${x}", r"a\\${oc.env:HOME}\b", "${", "1e3", "NO", "???", "'\""])
def test_escaped_text_survives_hydras_files(text):
    saved = OmegaConf.to_yaml(escape({"names": [text]}))
    assert OmegaConf.to_container(OmegaConf.create(saved), resolve=True) == {"names": [text]}


def test_help_imports_nothing_heavy():
    script = "import sys; from kanbench.pipeline.cli.main import main; main(['--help']); print(*sys.modules)"
    printed = subprocess.run(
        [sys.executable, "-c", script], capture_output=True, text=True, check=True
    ).stdout
    assert "kanbench fit FILE" in printed and "microreactor" in printed
    assert not {"pandas", "hydra", "torch", "mlflow", "shap", "sklearn"} & set(
        printed.splitlines()[-1].split()
    )
