"""KAN layers for torch that can end in an equation. Needs the `torch` extra."""

from importlib.util import find_spec

if find_spec("torch") is None:
    raise ModuleNotFoundError(
        "kanbench.nn needs torch. In a checkout, run: pip install '.[torch]'", name="torch"
    )

from kanbench.nn.layer import KANLinear
from kanbench.nn.model import KAN
from kanbench.nn.training import History, train

__all__ = ["KAN", "History", "KANLinear", "train"]
