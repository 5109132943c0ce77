"""Measurements as files: each is made once, in a process of its own, and found again by its settings."""

import hashlib
import json
import os
import re
import subprocess
import sys
from dataclasses import asdict, dataclass, field
from functools import cache
from pathlib import Path
from typing import Any

ROOT = Path(__file__).resolve().parents[2]
PEERS = ("pykan", "operon", "gplearn")
OURS = ("kan", "trial", "capped", "throughput")

_THREAD_VARIABLES = ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS", "NUMBA_NUM_THREADS")
_BLAS_OVERRIDES = ("OPENBLAS_CORETYPE", "OPENBLAS_L2_SIZE")  # without them OpenBLAS picks its best kernels
# glibc then keeps pykan's large temporaries instead of mapping them afresh, which about doubles its speed.
_FOR_PYKAN = {"MALLOC_MMAP_MAX_": "0", "MALLOC_TRIM_THRESHOLD_": "8000000000"}


def _digest(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()[:10]


@cache
def engine_version() -> str:
    patterns = ("kanbench/network/*.py", "kanbench/fitting/**/*.py", "conf/tune/tpe.yaml")
    return _digest(b"".join(path.read_bytes() for pattern in patterns for path in sorted(ROOT.glob(pattern))))


@dataclass(frozen=True)
class Job:
    case: str
    method: str  # a name in `methods.METHODS`
    builder: str  # a name in `problems.BUILDERS`
    problem: dict[str, Any]  # the builder's arguments
    options: dict[str, Any] = field(default_factory=dict)  # the method's

    def path(self, folder: Path) -> Path:
        name = re.sub(r"[^\w-]", "_", f"{self.case}-{self.method}")
        return folder / "results" / f"{name}-{_digest(json.dumps(asdict(self)).encode())}.json"

    def result(self, folder: Path) -> dict[str, Any] | None:
        path = self.path(folder)
        return json.loads(path.read_text(encoding="utf-8")) if path.exists() else None

    def is_stale(self, folder: Path) -> bool:
        """Whether one of our own results was measured on other code than today's."""
        result = self.result(folder)
        return result is not None and self.method in OURS and result["job"]["engine"] != engine_version()

    def run(self, folder: Path) -> str | None:
        """Measure, and return the error's text if that fails."""
        environment = {name: value for name, value in os.environ.items() if name not in _BLAS_OVERRIDES}
        environment |= dict.fromkeys(_THREAD_VARIABLES, "1") | (_FOR_PYKAN if self.method == "pykan" else {})
        job = json.dumps(asdict(self) | {"engine": engine_version()})
        command = [sys.executable, "-m", "scripts.bench.methods", job, str(self.path(folder).resolve())]
        process = subprocess.run(command, cwd=ROOT, env=environment, capture_output=True, text=True)
        return f"exit status {process.returncode}\n{process.stderr[-2000:]}" if process.returncode else None
