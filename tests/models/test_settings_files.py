"""conf/model spells out the defaults so that Hydra can list and override them. They must not drift."""

from importlib import import_module
from pathlib import Path

import pytest
from omegaconf import OmegaConf

FILES = [
    path
    for path in sorted((Path(__file__).parents[2] / "conf/model").glob("*.yaml"))
    if "defaults" not in OmegaConf.load(path)  # those build on another file
]


@pytest.mark.parametrize("path", FILES, ids=lambda path: path.stem)
def test_the_file_holds_the_defaults_of_its_class(path):
    root = OmegaConf.create(
        {"effort": 1.0, "rung": "readable", "device": "cpu", "model": OmegaConf.load(path)}
    )
    settings = OmegaConf.to_container(root.model, resolve=True)
    module, _, name = settings.pop("_target_").rpartition(".")
    defaults = getattr(import_module(module), name)().get_params()
    for key in settings.keys() - {"name", "cost"}:
        assert settings[key] == (list(defaults[key]) if isinstance(defaults[key], tuple) else defaults[key])
