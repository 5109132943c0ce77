"""Optional dependencies, imported when a model needs them."""

import importlib
from types import ModuleType
from typing import TYPE_CHECKING

from kanbench.errors import InputError

if TYPE_CHECKING:
    import torch


def require(module: str, extra: str) -> ModuleType:
    """Import `module`, or say which extra installs it."""
    try:
        return importlib.import_module(module)
    except ModuleNotFoundError as error:
        raise InputError(
            f"This model needs the '{extra}' extra, because the module '{error.name}' is not installed. "
            f"In a checkout of kanbench, run: pip install '.[{extra}]'"
        ) from error


def torch_device(name: str) -> "torch.device":
    """The device of that name, if torch is installed and this machine has it."""
    require("torch", "torch")
    from kanbench.nn.runtime import find_device

    return find_device(name)
