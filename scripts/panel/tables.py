"""The panel's real tables. Each is cut to its training rows, and those are split again for scoring."""

from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.model_selection import GroupShuffleSplit, train_test_split

from kanbench import load_dataset
from scripts.bench.problems import Problem

_MOST_ROWS = 3000
_SCORED_SHARE = 0.25
_SRBENCH_SEED = 860

# name: (dataset, position of the output)
PAPER = {
    "chf": ("chf", 0),
    "lwr_first": ("lwr", 0),
    "lwr_last": ("lwr", -1),
    "pc_a": ("pc_a", 0),
    "ns": ("ns", 1),
    "fp": ("fp", 1),
    "heat": ("heat", 0),
    "nxs": ("nxs", 0),
    "microreactor": ("microreactor", 0),
}
# name: (file, target, columns that are no inputs)
PUBLIC = {
    "chf_zhao": ("chf_zhao.csv", "chf_exp [MW/m2]", ["author", "geometry"]),
    "heating": ("ENB2012_data.xlsx", "Y1", ["Y2"]),
    "cooling": ("ENB2012_data.xlsx", "Y2", ["Y1"]),
    "wine": ("winequality-red.csv", "quality", []),
    "california": ("california_housing.csv", "MedHouseVal", []),
}
SRBENCH = ("197_cpu_act", "201_pol", "522_pm10", "556_analcatdata_apnea2", "666_rmftsa_ladata", "1029_LEV")
FRIEDMAN = (
    *("591_fri_c1_100_10", "611_fri_c3_100_5", "624_fri_c0_100_5", "651_fri_c0_100_25"),
    *("603_fri_c0_250_50", "613_fri_c3_250_5", "647_fri_c1_250_10", "658_fri_c3_250_25"),
    *("626_fri_c2_500_50", "593_fri_c1_1000_10"),
)
SMALL = (
    *("1089_USCrime", "192_vineyard", "229_pwLinear", "485_analcatdata_vehicle", "505_tecator"),
    *("523_analcatdata_neavote", "542_pollution", "665_sleuth_case2002", "678_visualizing_environmental"),
    *("690_visualizing_galaxy", "712_chscase_geyser1"),
)
GROUPS = {"engineering": (*PAPER, *PUBLIC), "srbench": SRBENCH, "friedman": FRIEDMAN, "small": SMALL}


def _training_rows(name: str, folder: Path) -> tuple[pd.DataFrame, pd.DataFrame, np.ndarray | None]:
    if name in PAPER:
        data = load_dataset(PAPER[name][0])
        groups = None if data.groups is None else data.groups[data.train]
        return data.X_train, data.y_train.iloc[:, [PAPER[name][1]]], groups
    if name in PUBLIC:
        file, target, unused = PUBLIC[name]
        path = folder / file
        table = (
            pd.read_excel(path) if path.suffix == ".xlsx" else pd.read_csv(path, sep=None, engine="python")
        )
        table = table.rename(columns=lambda column: column.lstrip("\ufeff")).drop(columns=unused)
        table = train_test_split(table, test_size=0.3, random_state=42)[0]
    else:
        target = "target"
        table = pd.read_csv(folder / "srbench" / f"{name}.tsv.gz", sep="\t")
        table = train_test_split(table, test_size=0.25, random_state=_SRBENCH_SEED)[0]
    table = table.head(_MOST_ROWS).astype(float)
    return table.drop(columns=target), table[[target]], None


def real_table(name: str, folder: Path, split: int) -> Problem:
    """Copies of a row stay on one side of the split, as do the microreactor's mirror images."""
    X, y, groups = _training_rows(name, folder)
    keys = pd.util.hash_pandas_object(X.join(y), index=False) if groups is None else groups
    splitter = GroupShuffleSplit(1, test_size=_SCORED_SHARE, random_state=split)
    fitted, scored = next(splitter.split(X, groups=keys))
    return Problem(X.iloc[fitted], y.iloc[fitted], X.iloc[scored], y.iloc[scored])
