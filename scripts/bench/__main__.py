"""Run the benchmark suites. Finished measurements are kept, so the same command resumes."""

import argparse
import os
import sys
from fnmatch import fnmatchcase
from pathlib import Path

from kanbench.errors import InputError
from kanbench.files import write_text
from scripts.bench import pysr, srbench
from scripts.bench.jobs import OURS, PEERS, Job
from scripts.bench.running import run
from scripts.bench.suites import SUITES
from scripts.bench.tables import TABLES, collect


def _arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        prog="python -m scripts.bench",
        description=__doc__,
        epilog="suites:\n" + "\n".join(f"  {name:10} {suite.__doc__}" for name, suite in SUITES.items()),
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    parser.add_argument("--suites", nargs="+", choices=SUITES, default=["paper"], metavar="SUITE")
    parser.add_argument("--cases", nargs="+", metavar="CASE", help="only these cases; * matches any text")
    parser.add_argument(
        "--methods",
        nargs="*",
        choices=OURS + PEERS,
        default=OURS + PEERS,
        help="run only these; none only prints",
    )
    parser.add_argument(
        "--workers", type=int, default=1, help="measurements at a time (default 1); Operon and PySR run alone"
    )
    parser.add_argument("--repeats", type=int, default=10, help="random splits of each case (default 10)")
    parser.add_argument(
        "--seeds",
        type=int,
        choices=range(1, len(srbench.SEEDS) + 1),
        default=len(srbench.SEEDS),
        metavar="N",
        help="only the first N of SRBench's ten seeds",
    )
    parser.add_argument("--tables", type=Path, help="the folder with the public tables")
    parser.add_argument("--pysr", type=Path, help=f"PySR's conda environment (default ${pysr.VARIABLE})")
    parser.add_argument("--laws", type=Path, help="the CSV file of the feynman suite")
    parser.add_argument("--out", type=Path, default=Path("outputs/bench"))
    return parser.parse_args()


def _jobs(suite: str, arguments: argparse.Namespace) -> list[Job]:
    patterns = arguments.cases or ["*"]
    return [job for job in SUITES[suite](arguments) if any(fnmatchcase(job.case, p) for p in patterns)]


def _measure(suite: str, arguments: argparse.Namespace) -> int:
    """Run what is missing or stale, and return the number of failures."""
    failures, out = 0, arguments.out
    jobs = [
        job
        for job in _jobs(suite, arguments)
        if job.method in arguments.methods and (not job.result(out) or job.is_stale(out))
    ]
    if any(job.method == "pysr_front" for job in jobs):
        pysr.installation()  # says now what is missing, and not after the other methods
    for count, (job, error) in enumerate(run(jobs, out, max(1, arguments.workers)), 1):
        failures += error is not None
        print(f"[{count}/{len(jobs)}] {job.case} {job.method}: {error or 'done'}", file=sys.stderr)
    return failures


def _report(suite: str, arguments: argparse.Namespace) -> str:
    jobs = _jobs(suite, arguments)
    results = [result for job in jobs if (result := job.result(arguments.out))]
    stale = sum(job.is_stale(arguments.out) for job in jobs)
    status = f"{len(results)} of {len(jobs)} measurements" + f"; {stale} are from an earlier engine" * bool(
        stale
    )
    tables = TABLES[suite](collect(results), arguments) if results else ()
    return "\n\n".join([f"## {suite}", f"{SUITES[suite].__doc__} ({status})", *tables]) + "\n"


def main() -> int:
    arguments, failures = _arguments(), 0
    if arguments.pysr:
        os.environ[pysr.VARIABLE] = str(arguments.pysr.resolve())
    known = {job.case for suite in arguments.suites for job in SUITES[suite](arguments)}
    if unknown := [p for p in arguments.cases or () if not any(fnmatchcase(case, p) for case in known)]:
        raise InputError(f"Unknown cases {unknown}; these suites have {', '.join(sorted(known))}.")
    for suite in arguments.suites:
        failures += _measure(suite, arguments)
        print(report := _report(suite, arguments))
        write_text(arguments.out / f"{suite}.md", report)
    return int(failures > 0)


if __name__ == "__main__":
    try:
        sys.exit(main())
    except (InputError, OSError) as error:
        sys.exit(str(error))
    except KeyboardInterrupt:
        sys.exit("Interrupted. The same command resumes.")
