"""Run the benchmark suites. Finished measurements are kept, so the same command resumes."""

import argparse
import sys
from concurrent.futures import ThreadPoolExecutor, as_completed
from pathlib import Path

from kanbench.errors import InputError
from kanbench.files import write_text
from scripts.bench.jobs import OURS, PEERS, Job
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
    parser.add_argument("--cases", nargs="+", metavar="CASE", help="only these cases")
    parser.add_argument(
        "--methods",
        nargs="*",
        choices=OURS + PEERS,
        default=OURS + PEERS,
        help="run only these; none only prints",
    )
    parser.add_argument("--workers", type=int, default=1, help="measurements at a time (default 1)")
    parser.add_argument("--repeats", type=int, default=10, help="random splits of each case (default 10)")
    parser.add_argument("--tables", type=Path, help="the folder with the public tables of the unseen suite")
    parser.add_argument("--laws", type=Path, help="the CSV file of the feynman suite")
    parser.add_argument("--out", type=Path, default=Path("outputs/bench"))
    return parser.parse_args()


def _jobs(suite: str, arguments: argparse.Namespace) -> list[Job]:
    return [job for job in SUITES[suite](arguments) if not arguments.cases or job.case in arguments.cases]


def _measure(suite: str, arguments: argparse.Namespace) -> int:
    """Run what is missing or stale, and return the number of failures. A result may call for further jobs."""
    tried: list[Job] = []
    failures, out = 0, arguments.out
    while jobs := [
        job
        for job in _jobs(suite, arguments)
        if job.method in arguments.methods and job not in tried and (not job.result(out) or job.is_stale(out))
    ]:
        tried += jobs
        pool = ThreadPoolExecutor(max(1, arguments.workers))
        try:
            running = {pool.submit(job.run, out): job for job in jobs}
            for count, future in enumerate(as_completed(running), 1):
                job, error = running[future], future.result()
                failures += error is not None
                print(f"[{count}/{len(jobs)}] {job.case} {job.method}: {error or 'done'}", file=sys.stderr)
        finally:
            pool.shutdown(cancel_futures=True)
    return failures


def _report(suite: str, arguments: argparse.Namespace) -> str:
    jobs = _jobs(suite, arguments)
    results = [result for job in jobs if (result := job.result(arguments.out))]
    stale = sum(job.is_stale(arguments.out) for job in jobs)
    status = f"{len(results)} of {len(jobs)} measurements" + f"; {stale} are from an earlier engine" * bool(
        stale
    )
    tables = TABLES[suite](collect(results)) if results else ()
    return "\n\n".join([f"## {suite}", f"{SUITES[suite].__doc__} ({status})", *tables]) + "\n"


def main() -> int:
    arguments, failures = _arguments(), 0
    known = {job.case for suite in arguments.suites for job in SUITES[suite](arguments)}
    if unknown := set(arguments.cases or ()) - known:
        raise InputError(f"Unknown cases {sorted(unknown)}; these suites have {', '.join(sorted(known))}.")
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
