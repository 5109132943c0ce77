"""Compiling with numba, into a cache that is never stale and never required."""

import hashlib
import os
import re
import tempfile
from collections.abc import Callable
from functools import cache, partial
from pathlib import Path
from typing import Any, TypeVar, cast

import numba
from numba.extending import register_jitable
from platformdirs import user_cache_path

F = TypeVar("F", bound=Callable[..., Any])

_ROOT = Path(__file__).parents[2]
_IMPORT = re.compile(r"^from (kanbench[\w.]+) import", re.MULTILINE)


@cache
def _digest(module: str) -> str:
    """Of the module's source and that of all the modules it imports. numba watches only the first."""
    source = _ROOT.joinpath(*module.split(".")).with_suffix(".py").read_text(encoding="utf-8")
    imported = "".join(map(_digest, _IMPORT.findall(source)))
    return hashlib.sha256((source + imported).encode()).hexdigest()[:16]


@cache
def _cache_root() -> Path | None:
    """The first folder that can be written to. Without one, each process compiles for itself."""
    chosen = [Path(name) for name in [os.environ.get("NUMBA_CACHE_DIR")] if name]
    for folder in (*chosen, Path(__file__).with_name("__pycache__"), user_cache_path("kanbench")):
        try:
            folder.mkdir(parents=True, exist_ok=True)
            tempfile.TemporaryFile(dir=folder).close()
        except OSError:
            continue
        return folder / "kernels"
    return None


def is_compiled(function: Callable[..., Any]) -> bool:
    """Whether this kernel is loaded, or in the cache."""
    root = _cache_root()
    return bool(
        getattr(function, "signatures", None)
        or (root and any(root.glob(f"{_digest(function.__module__)}/*/*")))
    )


def _compile(function: F, fastmath: set[str]) -> F:
    config: Any = numba.config
    root, usual = _cache_root(), config.CACHE_DIR
    if root:  # numba reads the setting once for each function, here
        config.CACHE_DIR = str(root / _digest(function.__module__))
    try:
        # A kernel that is called, not inlined, exists in several copies whose sums differ in order, and which
        # of them runs depends on what the process has compiled or loaded before.
        options: dict[str, Any] = {"nogil": True, "error_model": "numpy", "forceinline": True}
        return cast(F, numba.njit(cache=bool(root), fastmath=fastmath, **options)(function))
    finally:
        config.CACHE_DIR = usual


# NaN and infinity keep their meaning in all three, which the solver relies on.
compiled = partial(_compile, fastmath={"contract", "reassoc"})  # reassociation lets sums vectorise
compiled_in_order = partial(_compile, fastmath={"contract"})
compiled_exactly = partial(_compile, fastmath=set())


@cache
def _allow(function: Callable[..., Any]) -> None:
    register_jitable(error_model="numpy", fastmath=False)(function)


def allow_in_kernels(*functions: Callable[..., Any]) -> None:
    """Let compiled code call these plain functions, with strict IEEE arithmetic."""
    for function in functions:
        _allow(function)
