"""Score the mortality KANs and their classical starts on held-out cells, and plot their curves."""

import argparse
import sys
from pathlib import Path

import numpy as np
from matplotlib.figure import Figure

from kanbench.errors import InputError
from kanbench.files import atomic_path
from kanbench.fitting.problem.losses import make_loss
from kanbench.models.mortality import STARTS, MortalityKAN
from kanbench.tables.cells import to_numbers
from kanbench.tables.columns import find_column
from kanbench.tables.reading.table import read_table


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m scripts.mortality", description=__doc__)
    parser.add_argument("file", type=Path, help="a table with the columns age, year, deaths and exposure")
    parser.add_argument("--plot", type=Path, default=Path("outputs/mortality.png"))
    parser.add_argument("--seed", type=int, default=0, help="of the fifth of the cells that is held out")
    arguments = parser.parse_args()
    table = read_table(arguments.file)
    age, year, deaths, exposure = (
        to_numbers(table[find_column(name, list(table))]) for name in ("age", "year", "deaths", "exposure")
    )
    X, test = np.column_stack([age, year]), np.random.default_rng(arguments.seed).random(len(age)) < 0.2
    figure = Figure(figsize=(15, 8), layout="constrained")
    print("Mean Poisson deviance of the held-out deaths\n| start | classical | KAN |\n|---|---|---|")
    for start, row in zip(STARTS, figure.subplots(len(STARTS), 5), strict=True):
        model = MortalityKAN(start).fit(X[~test], deaths[~test] / exposure[~test], exposure[~test])
        rates = model.predict_classical(X[test]), model.predict(X[test])
        scores = [make_loss("poisson").deviance(deaths[test], rate * exposure[test]).mean() for rate in rates]
        print(f"| `{start}` | {scores[0]:.2f} | {scores[1]:.2f} |")
        curves = model.curves().groupby(["term", "input"], sort=False)
        for axes, ((term, name), curve) in zip(row, curves, strict=False):
            axes.plot(curve["at"], curve["value"])
            axes.set(title=f"{start}, term {term}", xlabel=name)
        for axes in row[len(curves) :]:
            axes.remove()
    with atomic_path(arguments.plot) as path:
        figure.savefig(path, dpi=80)
    print(f"The curves are in {arguments.plot}")


if __name__ == "__main__":
    try:
        main()
    except (InputError, OSError) as error:
        sys.exit(str(error))
