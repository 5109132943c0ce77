"""Which measurements each suite needs."""

from argparse import Namespace
from collections.abc import Callable, Iterator

from kanbench.errors import InputError
from scripts.bench.front.jobs import front
from scripts.bench.jobs import Job
from scripts.bench.problems import SYNTHETIC, read_laws
from scripts.bench.srbench import jobs as srbench_jobs

PAPER_CASES = ("fp", "lwr", "heat", "microreactor", "pc_a", "pc_b", "pc_c", "pc", "ns", "nxs", "chf")
_PUBLIC_TABLES = {
    "california": ("california_housing.csv", ["MedHouseVal"]),
    "wine": ("winequality-red.csv", ["quality"]),
    "building": ("ENB2012_data.xlsx", ["Y1", "Y2"]),
}
_SIZES = ((55_508, 23), (100_000, 10), (1_000_000, 10), (5_000, 100))


def _on_paper_split(case: str, method: str, **options: object) -> Job:
    return Job(case, method, "dataset", {"spec": case}, options)


def paper(_: Namespace) -> Iterator[Job]:
    """The paper's eleven cases: our readable and best rungs, with time and memory, beside the peers."""
    for method in ("kan", "trial", "pykan", "operon", "gplearn"):
        yield from (_on_paper_split(case, method) for case in PAPER_CASES)


def srbench(arguments: Namespace) -> Iterator[Job]:
    """Our best rung on SRBench's black-box sets, ranked among the published methods. Needs --tables."""
    return srbench_jobs(arguments)


def splits(arguments: Namespace) -> Iterator[Job]:
    """The eleven cases on other random splits."""
    for case in PAPER_CASES:
        for seed in range(arguments.repeats):
            yield Job(case, "kan", "dataset", {"spec": case, "seed": seed})


def unseen(arguments: Namespace) -> Iterator[Job]:
    """Synthetic laws with noise and outliers, and the public tables in --tables, beside Operon."""
    for method in ("kan", "operon"):
        for name, (formula, ranges) in SYNTHETIC.items():
            yield Job(
                name, method, "law", {"formula": formula, "ranges": ranges, "noise": 0.05, "outliers": 0.02}
            )
        for name, (file, targets) in _PUBLIC_TABLES.items() if arguments.tables else ():
            spec = {"name": name, "path": str((arguments.tables / file).resolve()), "targets": targets}
            yield Job(name, method, "dataset", {"spec": spec})


def scale(_: Namespace) -> Iterator[Job]:
    """Long and wide tables on two cores, and the speed of prediction. Run it with one worker."""
    for rows, inputs in _SIZES:
        yield Job(f"{rows}x{inputs}", "kan", "large", {"rows": rows, "inputs": inputs}, {"n_jobs": 2})
    yield _on_paper_split("heat", "throughput")


def feynman(arguments: Namespace) -> Iterator[Job]:
    """The laws in --laws from 1,000 rows and at most 30 s each, without noise and with 1%."""
    if arguments.laws is None:
        raise InputError(
            "The feynman suite needs --laws, a CSV file with the columns id, formula and ranges."
        )
    for noise in (0.0, 0.01):
        for name, (formula, ranges) in read_laws(arguments.laws).items():
            yield Job(
                name,
                "kan",
                "law",
                {"formula": formula, "ranges": ranges, "noise": noise},
                {"effort": 10, "max_time": 30},
            )


def intervals(arguments: Namespace) -> Iterator[Job]:
    """The share of test rows inside 90% intervals, over random splits."""
    for case in ("chf", "heat", "pc_a"):
        for seed in range(arguments.repeats):
            yield Job(case, "kan", "dataset", {"spec": case, "seed": seed}, {"calibration_fraction": 0.2})


SUITES: dict[str, Callable[[Namespace], Iterator[Job]]] = {
    suite.__name__: suite for suite in (paper, front, srbench, splits, unseen, scale, feynman, intervals)
}
