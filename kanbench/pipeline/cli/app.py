"""The Hydra application, through which configured runs, `fit` and `compare` all reach the runner."""

import shlex
import sys
import tempfile
from collections.abc import Sequence
from contextlib import nullcontext
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any

import hydra
from hydra.core.config_store import ConfigStore
from hydra.core.hydra_config import HydraConfig
from hydra.types import RunMode
from omegaconf import DictConfig, OmegaConf

from kanbench.fitting.settings import Settings
from kanbench.pipeline.plan.overrides import OWN_DATASET, escape, literal
from kanbench.pipeline.status import guarded
from kanbench.tables.datasets.spec import DatasetSpec, read_spec_file
from kanbench.tables.resources import resource

_PATH_KEYS = ("out", "dataset.path", "dataset.test_path", "dataset.folder", "dataset.join.path")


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


def _with_paths(word: str, sweeps: bool) -> str:
    """`dataset=FILE.yaml` and the other paths are taken as they are typed."""
    key, _, value = word.partition("=")
    if sweeps and "," in value:
        return word
    if key == "dataset" and value.lower().endswith((".yaml", ".yml")):
        return own_dataset(_dataset_file(value))
    if key in _PATH_KEYS and value not in ("", "null") and value[0] not in "'\"" and "${" not in value:
        return literal(key, value)
    return word


def _run_job(config: DictConfig, command: str) -> int:
    from kanbench.pipeline.plan.config import make_plan
    from kanbench.pipeline.run.runner import run

    job = HydraConfig.get()
    plan = make_plan(config, list(job.overrides.task), command)
    if job.mode == RunMode.MULTIRUN:
        print(f"Job {job.job.num}: {job.job.override_dirname}", file=sys.stderr)
        if plan.settings.out is not None:
            out = str(Path(plan.settings.out, str(job.job.num)))
            plan = replace(plan, settings=plan.settings.model_copy(update={"out": out}))
    return run(plan)


def launch(words: Sequence[str], typed: Sequence[str]) -> int:
    """Run Hydra on `words`. `typed` is the command line as the user gave it, for the record."""
    _store_defaults()
    statuses, sweeps = [0], "--multirun" in words or "-m" in words

    @hydra.main(str(resource("conf")), "config", version_base="1.3")
    def job(config: DictConfig) -> None:
        statuses.append(guarded(lambda: _run_job(config, shlex.join(["kanbench", *typed]))))

    # Hydra reads sys.argv, and exits by itself after a mistyped override
    original, sys.argv = sys.argv, ["kanbench", *(_with_paths(word, sweeps) for word in words)]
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
