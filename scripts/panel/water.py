"""The shortest equations for subcooled water within a tolerance, judged by IAPWS-IF97 on fresh points.

    python -m scripts.panel.water FILE [SEEDS] [TOLERANCE]

FILE has a row for each state: p in MPa, T in K, and the density, viscosity and conductivity in SI units.
"""

import sys
import time
import warnings

import numpy as np
import pandas as pd
from CoolProp.CoolProp import PropsSI
from scipy.spatial import Delaunay

from kanbench import KANRegressor

_PROPERTIES = "D", "V", "L"  # CoolProp's names, in the order of the columns
_FLUID = "IF97::Water"
_FRESH_ROWS = 10_000


def fresh_points(table: pd.DataFrame) -> pd.DataFrame:
    """Even within the rows' convex hull, and no nearer to boiling than they are."""
    states = table.iloc[:, :2].to_numpy()
    drawn = np.random.default_rng(0).uniform(states.min(axis=0), states.max(axis=0), (3 * _FRESH_ROWS, 2))
    subcooling, given = (PropsSI("T", "P", 1e6 * p, "Q", 0, _FLUID) - T for p, T in (drawn.T, states.T))
    is_inside = (Delaunay(states).find_simplex(drawn) >= 0) & (subcooling >= given.min())
    p, T = drawn[is_inside][:_FRESH_ROWS].T
    values = [PropsSI(name, "P", 1e6 * p, "T", T, _FLUID) for name in _PROPERTIES]
    return pd.DataFrame(np.column_stack([p, T, *values]), columns=table.columns)


def measure(table: pd.DataFrame, target: str, seed: int, tolerance: float) -> dict[str, object]:
    began, fresh = time.process_time(), fresh_points(table)
    model = KANRegressor(loss="max_relative_error", tolerance=tolerance, n_jobs=1, random_state=seed)
    model.fit(table.iloc[:, :2], table[target])
    rung = model.ladder_table().query("chosen").iloc[0]
    errors = np.abs(model.predict(fresh) / fresh[target] - 1)
    return {
        "target": target,
        "seed": seed,
        "nodes": int(rung["size"]),
        "stated %": round(100 * float(rung["error"]), 4),
        "fresh %": round(100 * float(errors.max()), 4),
        "points over": int((errors > tolerance).sum()),
        "seconds": round(time.process_time() - began),
    }


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    table = pd.read_csv(sys.argv[1])
    for seed in range(int(sys.argv[2]) if sys.argv[2:] else 3):
        for target in table.columns[2:]:
            print(measure(table, target, seed, float(sys.argv[3]) if sys.argv[3:] else 1e-3), flush=True)
