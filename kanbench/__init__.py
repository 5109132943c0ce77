"""Closed-form equations from tables, through Kolmogorov-Arnold networks."""

from importlib import import_module
from typing import Any

# Resolved on first use, so that `kanbench --help` and `kanbench predict` start quickly.
_HOMES = {
    "KANClassifier": "kanbench.models.classifier",
    "KANRegressor": "kanbench.models.kan",
    "load": "kanbench.models.equation.storage",
    "load_dataset": "kanbench.tables.datasets.dataset",
}
__all__ = list(_HOMES)


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'kanbench' has no attribute {name!r}")
    return getattr(import_module(_HOMES[name]), name)
