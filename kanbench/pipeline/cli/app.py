"""The Hydra application, through which configured runs, `fit` and `compare` all reach the runner."""

import sys
import tempfile
from collections.abc import Sequence
from contextlib import closing, nullcontext
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any

import hydra
from hydra.core.config_store import ConfigStore
from hydra.core.hydra_config import HydraConfig
from hydra.types import RunMode
from omegaconf import DictConfig, OmegaConf

from kanbench.fitting.settings import Settings
from kanbench.pipeline.cli.quoting import for_hydra
from kanbench.pipeline.plan.config import Plan, make_plan, read_settings
from kanbench.pipeline.plan.overrides import OWN_DATASET, escape, key_of, literal
from kanbench.pipeline.status import guarded
from kanbench.pipeline.tracking.passwords import public_word
from kanbench.pipeline.tracking.tracker import Tracker
from kanbench.tables.datasets.spec import DatasetSpec, read_spec_file
from kanbench.tables.resources import resource

_TEXT_KEYS = (
    *("out", "name", "cluster", "tracking.uri", "tracking.experiment", "model.formula", "model.path"),
    *("dataset.path", "dataset.test_path", "dataset.folder", "dataset.join.path"),
)
_FLAGS_WITH_VALUE = (
    *("--cfg", "-c", "--package", "-p", "--info", "-i"),
    *("--config-dir", "-cd", "--config-path", "-cp", "--config-name", "-cn"),
)


def _store_defaults() -> None:
    """The files of datasets and of the KAN hold only what they change, yet any key can be overridden."""
    engine = {key: value for key, value in asdict(Settings()).items() if key not in ("n_jobs", "seed")}
    ConfigStore.instance().store("engine_defaults", engine)
    ConfigStore.instance().store("dataset_defaults", DatasetSpec().to_dict(), package="dataset")


def _dataset_file(path: str) -> dict[str, Any]:
    """Left for Hydra to expand, since the file may refer to the run's other settings."""
    return {"name": escape(Path(path).stem)} | read_spec_file(path, expand=False)


def own_dataset(values: Any) -> str:
    """The override that selects these settings as the dataset."""
    ConfigStore.instance().store(OWN_DATASET, values, group="dataset")
    return f"dataset={OWN_DATASET}"


def _override(word: str, sweeps: bool) -> str:
    """`dataset=FILE.yaml`, paths, names and addresses are taken as they are typed."""
    key, _, value = word.partition("=")
    if not (sweeps and "," in value) or key_of(word) == "tracking.uri":
        if key == "dataset" and value.lower().endswith((".yaml", ".yml")):
            return own_dataset(_dataset_file(value))
        is_plain = value not in ("", "null") and value[0] not in "'\"" and "${" not in value
        if key_of(word) in _TEXT_KEYS and is_plain:
            return literal(key, value)
    return for_hydra(word, sweeps)


def _hydra_words(words: Sequence[str], sweeps: bool) -> list[str]:
    return [
        word if word.startswith("-") or before in _FLAGS_WITH_VALUE else _override(word, sweeps)
        for before, word in zip(["", *words], words, strict=False)
    ]


def _run_job(config: DictConfig, command: Sequence[str]) -> int:
    settings = read_settings(config)
    # First, so that MLflow is imported on another core while the models and the table are
    with closing(Tracker(settings.tracking, settings.workers)) as tracker:
        from kanbench.pipeline.run.runner import run

        return run(_plan(config, command), tracker)


def _plan(config: DictConfig, command: Sequence[str]) -> Plan:
    job = HydraConfig.get()
    plan = make_plan(config, list(job.overrides.task), command)
    if job.mode == RunMode.MULTIRUN:
        print(f"Job {job.job.num}:", *map(public_word, job.overrides.task), file=sys.stderr)
        if plan.settings.out is not None:
            out = str(Path(plan.settings.out, str(job.job.num)))
            plan = replace(plan, settings=plan.settings.model_copy(update={"out": out}))
    return plan


def launch(words: Sequence[str], typed: Sequence[str]) -> int:
    """Run Hydra on `words`. `typed` is the command line as the user gave it, for the record."""
    _store_defaults()
    statuses, sweeps = [0], "--multirun" in words or "-m" in words

    @hydra.main(str(resource("conf")), "config", version_base="1.3")
    def job(config: DictConfig) -> None:
        statuses.append(guarded(lambda: _run_job(config, typed)))

    # Hydra reads sys.argv, and exits by itself after a mistyped override
    original, sys.argv = sys.argv, ["kanbench", *_hydra_words(words, sweeps)]
    try:
        # Hydra insists on writing a file about a sweep
        with tempfile.TemporaryDirectory() if sweeps else nullcontext(".") as scratch:
            OmegaConf.register_new_resolver("scratch", lambda: scratch, replace=True)
            job()
    except SystemExit as stop:
        statuses.append(stop.code if isinstance(stop.code, int) else 1)
    finally:
        sys.argv = original
    return max(statuses)
