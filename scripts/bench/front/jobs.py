"""The front suite's tables. They were fixed before any method had run on them in this suite."""

from argparse import Namespace
from collections.abc import Iterator

from kanbench.errors import InputError
from scripts.bench import srbench
from scripts.bench.jobs import Job

_PEER_SECONDS = 30
_SHIPPED = ("chf", "pc_a", "lwr")  # the last output of each, on the paper's split
_SPLIT = {"test_size": 0.3, "seed": 42}
_AS_IN_SRBENCH = {**srbench.SPLIT, "seed": srbench.SEEDS[0]}
# name: (file, the other arguments of `problems.public_table`)
_PUBLIC = {
    "chf_zhao": ("chf_zhao.csv", {"target": "chf_exp [MW/m2]", "unused": ["author", "geometry"], **_SPLIT}),
    "heating": ("ENB2012_data.xlsx", {"target": "Y1", "unused": ["Y2"], **_SPLIT}),
    "cooling": ("ENB2012_data.xlsx", {"target": "Y2", "unused": ["Y1"], **_SPLIT}),
    "wine": ("winequality-red.csv", {"target": "quality", "separator": ";", **_SPLIT}),
    "california": ("california_housing.csv", {"target": "MedHouseVal", **_SPLIT}),
    "cpu_act": ("srbench/197_cpu_act.tsv.gz", _AS_IN_SRBENCH),
    "pm10": ("srbench/522_pm10.tsv.gz", _AS_IN_SRBENCH),
}


def front(arguments: Namespace) -> Iterator[Job]:
    """Accuracy at 15, 30 and 60 nodes on ten tables, beside 30 s of Operon and of PySR. Needs --tables."""
    files = sorted({file for file, _ in _PUBLIC.values()})
    if missing := [file for file in files if not (arguments.tables and (arguments.tables / file).is_file())]:
        raise InputError(f"The front suite needs --tables, a folder with {', '.join(missing)}.")
    timed = {"seconds": _PEER_SECONDS}
    for method, options in (("kan_front", {}), ("operon_front", timed), ("pysr_front", timed)):
        for name in _SHIPPED:
            yield Job(name, method, "last_output", {"spec": name}, options)
        for name, (file, settings) in _PUBLIC.items():
            path = str((arguments.tables / file).resolve())
            yield Job(name, method, "public_table", {"path": path, **settings}, options)
