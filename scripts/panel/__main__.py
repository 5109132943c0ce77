"""Run the panel under a label, and compare it with another. The same command resumes."""

import argparse
import json
from collections.abc import Iterator
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import pandas as pd

from scripts.panel import summary
from scripts.panel.laws import read_laws
from scripts.panel.measure import Task, measure, warm_up
from scripts.panel.tables import GROUPS

LAW_GROUPS = ("easy", "medium", "hard", "feynman", "own")


def _arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="python -m scripts.panel", description=__doc__)
    parser.add_argument("label", help="names the file of results")
    parser.add_argument("--tables", type=Path, required=True, help="the folder of public tables")
    parser.add_argument("--groups", nargs="+", choices=[*GROUPS, *LAW_GROUPS], default=list(GROUPS))
    parser.add_argument("--names", nargs="+", help="only these tables or laws")
    parser.add_argument("--seeds", type=int, default=3)
    parser.add_argument("--same-split", action="store_true", help="vary only the fit's own seed")
    parser.add_argument("--noise", type=float, default=0.0, help="on laws, as a share of each target")
    parser.add_argument("--additive", action="store_true", help="the noise is a share of the targets' RMS")
    parser.add_argument("--units", action="store_true", help="fit SRSD's laws between dimensionless groups")
    parser.add_argument("--settings", type=json.loads, default={}, help="for KANRegressor, as JSON")
    parser.add_argument("--against", help="the label of the run to compare with")
    parser.add_argument("--by", choices=["group", "name"], default="group")
    parser.add_argument("--workers", type=int, default=1)
    parser.add_argument("--out", type=Path, default=Path("outputs/panel"))
    return parser.parse_args()


def _tasks(given: argparse.Namespace) -> Iterator[Task]:
    laws = read_laws(given.tables).values()
    for seed in range(given.seeds):
        split = 0 if given.same_split else seed
        for group in given.groups:
            noise = None if group in GROUPS else given.noise
            for name in GROUPS.get(group) or [law.name for law in laws if law.group == group]:
                if not given.names or name in given.names:
                    yield Task(
                        group,
                        name,
                        seed,
                        split,
                        noise,
                        given.additive,
                        given.tables,
                        given.settings,
                        given.units,
                    )


def _read(path: Path) -> pd.DataFrame:
    lines = path.read_text().splitlines() if path.exists() else []
    return pd.DataFrame(list(map(json.loads, lines)))


def main() -> None:
    given = _arguments()
    given.out.mkdir(parents=True, exist_ok=True)
    path = given.out / f"{given.label}.jsonl"
    tasks = list(_tasks(given))
    done = {(row.name, row.seed) for row in _read(path).itertuples()}
    with ProcessPoolExecutor(given.workers, initializer=warm_up) as pool, path.open("a") as file:
        for result in pool.map(measure, [task for task in tasks if (task.name, task.seed) not in done]):
            print(json.dumps(result), file=file, flush=True)
    results = _read(path).merge(pd.DataFrame([task[:3] for task in tasks], columns=["group", "name", "seed"]))
    is_table = results["group"].isin(GROUPS)
    if is_table.any():
        reference = _read(given.out / f"{given.against}.jsonl") if given.against else None
        print(summary.of_tables(results[is_table], reference, given.by))
    if not is_table.all():
        print(summary.of_laws(results[~is_table]))


if __name__ == "__main__":
    main()
