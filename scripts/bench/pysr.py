"""PySR 0.16.8's engine (early 2024), SymbolicRegression.jl, from a conda environment of its own."""

import os
import subprocess
import tempfile
from pathlib import Path

import numpy as np

from kanbench.errors import InputError
from kanbench.network.graph import Floats

VARIABLE = "KANBENCH_PYSR"
_VERSION = "0.16.8"
_INSTALL = f"""Install it outside the repository:
  micromamba create -p DIR -c conda-forge pysr={_VERSION}
  micromamba install -p DIR -c conda-forge julia=1.10.4
Then give --pysr DIR, or set {VARIABLE}=DIR. Its first run compiles for many minutes.
--methods leaves it out."""


def installation() -> Path:
    if not os.environ.get(VARIABLE):
        raise InputError(f"The front suite needs PySR. {_INSTALL}")
    folder = Path(os.environ[VARIABLE])
    for part in ("bin/julia", f"share/pysr/depot/environments/pysr-{_VERSION}"):
        if not (folder / part).exists():
            raise InputError(f"{folder} holds no PySR {_VERSION}: {part} is missing. {_INSTALL}")
    return folder


def search(X: Floats, y: Floats, seconds: float) -> tuple[list[str], dict[str, float]]:
    """The expressions of its front, in x0, x1, ..., and the search's time without Julia's start."""
    folder = installation()
    environment = os.environ | {
        "JULIA_DEPOT_PATH": f"{folder}/share/julia:{folder}/share/pysr/depot",
        "JULIA_PROJECT": f"@pysr-{_VERSION}",
        "JULIA_PKG_OFFLINE": "true",
        "JULIA_NUM_THREADS": "1",
    }
    table = np.column_stack([X, y]).astype(np.float32)
    with tempfile.NamedTemporaryFile() as file:
        table.tofile(file.name)
        script = Path(__file__).with_suffix(".jl")
        command = [folder / "bin/julia", "--startup-file=no", "-O3", script, file.name]
        command += [str(table.shape[1]), str(seconds)]
        # The search would take its keys from the terminal.
        output = subprocess.check_output(command, env=environment, stdin=subprocess.DEVNULL, text=True)
    times, *expressions = output.splitlines()
    cpu, wall = map(float, times.split())
    return expressions, {"cpu_seconds": cpu, "wall_seconds": wall}
