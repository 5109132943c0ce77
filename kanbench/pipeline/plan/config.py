"""From Hydra's configuration to a plan, in which every setting has been checked and no data has been read."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, cast

from hydra import compose
from hydra.core.global_hydra import GlobalHydra
from omegaconf import DictConfig, OmegaConf, open_dict
from omegaconf.errors import OmegaConfBaseException

from kanbench.errors import InputError
from kanbench.pipeline.plan.estimators import ModelPlan, make_model
from kanbench.pipeline.plan.overrides import OWN_DATASET, escape, key_of
from kanbench.pipeline.plan.settings import RunSettings, parse_settings
from kanbench.tables.columns import suggestion
from kanbench.tables.datasets.spec import DatasetSpec, parse_spec

_LOSS_KEYS = ("loss", "tweedie_power", "quantile")


def safe_name(text: str) -> str:
    """A name for a folder, which can neither leave its parent nor be taken for one of the run's files."""
    return re.sub(r"[^\w-]+", "_", text).strip("_")[:60] or "table"


@dataclass(frozen=True)
class CasePlan:
    spec: DatasetSpec
    models: tuple[ModelPlan, ...]  # the main one first

    def to_dict(self) -> dict[str, Any]:
        return {
            "dataset": self.spec.to_dict(),
            "models": {model.name: model.to_dict() for model in self.models},
        }


@dataclass(frozen=True)
class Plan:
    settings: RunSettings
    cases: tuple[CasePlan, ...]
    overrides: tuple[str, ...]
    command: tuple[str, ...]  # the words after `kanbench`

    @property
    def name(self) -> str:
        if self.settings.name is not None:
            return safe_name(self.settings.name)
        name = self.cases[0].spec.name if len(self.cases) == 1 else "study"
        return f"{name}-compare" if self.settings.compares else name

    @property
    def has_own_dataset(self) -> bool:
        return f"dataset={OWN_DATASET}" in self.overrides

    def to_dict(self) -> dict[str, Any]:
        """All that was configured. With several cases, `cases` alone says what each of them ran."""
        several = {"dataset", "model", "search"} if len(self.cases) > 1 else set()
        cases = {case.spec.name: case.to_dict() for case in self.cases}
        return self.settings.model_dump(exclude=several) | {"cases": cases}

    def dataset_yaml(self) -> str:
        """The settings of the user's own table that are not defaults."""
        defaults = DatasetSpec().to_dict()
        values = {key: value for key, value in self.cases[0].spec.to_dict().items() if value != defaults[key]}
        return OmegaConf.to_yaml(escape(values))

    def repeat_command(self, root: Path) -> tuple[str, ...]:
        if not self.has_own_dataset:
            return tuple(word for word in self.command if key_of(word) != "out")
        kept = [word for word in self.overrides if key_of(word).split(".")[0] not in ("dataset", "out")]
        return (f"dataset={root / 'dataset.yaml'}", *kept)


def _resolve(node: DictConfig) -> dict[str, Any]:
    try:
        return cast(dict[str, Any], OmegaConf.to_container(node, resolve=True))
    except OmegaConfBaseException as error:
        raise InputError(f"{error.full_key}: {str(error).splitlines()[0]}") from error


def read_settings(config: DictConfig) -> RunSettings:
    return parse_settings(_resolve(config))


def _options(group: str) -> list[str]:
    return [
        name
        for name in GlobalHydra.instance().config_loader().get_group_options(group)
        if name != OWN_DATASET
    ]


def _require_known(names: Sequence[str], known: list[str], where: str) -> None:
    for name in names:
        if name not in known:
            raise InputError(f"{where}: there is no {name!r}. {suggestion(name, known)}")


def _check_model_names(settings: RunSettings) -> None:
    models = _options("model")
    _require_known(settings.baselines, models, "baselines")
    for where, names in (
        ("baseline", list(settings.baseline)),
        ("tune.baseline_trials", list(settings.tune.baseline_trials)),
        ("shap.models", settings.shap.models or []),
        ("compare.feature_models", settings.compare.feature_models),
    ):
        _require_known(names, [*models, settings.model.get("name", "")], where)


def _plan_case(config: DictConfig, baselines: dict[str, DictConfig], searches: dict[str, Any]) -> CasePlan:
    settings = read_settings(config)
    # model.loss=poisson and dataset.loss=poisson mean the same: the loss of the whole run
    loss = {key: settings.model.get(key, settings.dataset[key]) for key in _LOSS_KEYS}
    spec = parse_spec(settings.dataset | loss)
    tune, shared = settings.tune, loss | {"random_state": settings.seed}
    models = [make_model(settings.model, settings.search, tune.trials, shared, "model")]
    if (spec.increasing or spec.decreasing) and not models[0].accepts("monotonic_cst"):
        raise InputError(
            f"The model {models[0].name} cannot be made increasing or decreasing; model=kan can."
        )
    if spec.ranges and not models[0].accepts("ranges"):
        raise InputError(f"The model {models[0].name} takes no valid ranges; model=kan does.")
    for name, node in baselines.items():
        with open_dict(config):
            config._baseline = node  # so that it can refer to the dataset and the device
        values = _resolve(config._baseline)
        values = {
            key: value for key, value in values.items() if key not in _LOSS_KEYS
        } | settings.baseline.get(name, {})
        trials = tune.baseline_trials.get(name, tune.trials if tune.baselines and name in searches else 0)
        models.append(make_model(values, searches.get(name), trials, shared, f"baseline.{name}"))
    for model in models:
        published = {"pykan": spec.pykan, "fnn": spec.fnn}.get(model.name, {})
        _require_known(list(published), list(model.params), f"dataset.{model.name}")
    return CasePlan(replace(spec, name=safe_name(spec.name)), tuple(models))


def make_plan(config: DictConfig, overrides: Sequence[str], command: Sequence[str]) -> Plan:
    """Call this while Hydra is running: further datasets and models come from its search path."""
    settings = read_settings(config)
    _check_model_names(settings)
    names = [name for name in settings.baselines if name != settings.model.get("name")]
    baselines = {name: compose(f"model/{name}").model for name in names}
    tuned = [name for name in names if settings.tune.baselines or name in settings.tune.baseline_trials]
    searches = {
        name: _resolve(compose(f"search/{name}").search) for name in tuned if name in _options("search")
    }
    if settings.datasets and not any(key_of(word) == "dataset" for word in overrides):
        _require_known(settings.datasets, _options("dataset"), "datasets")
        configs = [
            compose("config", [f"dataset={name}", *overrides]) for name in dict.fromkeys(settings.datasets)
        ]
    else:
        configs = [config.copy()]
    cases = tuple(_plan_case(each, baselines, searches) for each in configs)
    if len({case.spec.name for case in cases}) < len(cases):
        raise InputError("Two of the datasets have the same name, and would share a folder.")
    return Plan(settings, cases, tuple(overrides), tuple(command))
