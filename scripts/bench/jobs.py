"""Measurements as files: each is made once, and found again by its settings."""

import hashlib
import json
import re
from dataclasses import asdict, dataclass, field
from functools import cache
from pathlib import Path
from typing import Any

ROOT = Path(__file__).resolve().parents[2]
PEERS = ("pykan", "operon", "gplearn", "operon_front", "pysr_front")
OURS = ("kan", "trial", "throughput", "kan_front", "kan_best")
_ENGINE_FILES = (
    "kanbench/network/**/*.py",
    "kanbench/fitting/**/*.py",
    "kanbench/equations/*.py",
    "kanbench/models/kan.py",
    "conf/tune/tpe.yaml",
)


def _digest(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()[:10]


@cache
def engine_version() -> str:
    paths = (path for pattern in _ENGINE_FILES for path in sorted(ROOT.glob(pattern)))
    return _digest(b"".join(path.read_bytes() for path in paths))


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

    def arguments(self, folder: Path) -> tuple[str, str]:
        """Those of `methods.measure`."""
        return json.dumps(asdict(self) | {"engine": engine_version()}), str(self.path(folder).resolve())
