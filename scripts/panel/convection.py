"""Does a dimensionless fit find Nu(Re, Pr) in 150 raw rows of Gnielinski's correlation with 3% noise, and
the same law in other units?

    python -m scripts.panel.convection [SEEDS]
"""

import sys
import warnings

import numpy as np
import pandas as pd
from scipy import constants

from kanbench import KANRegressor

_ROWS, _FRESH_ROWS, _NOISE = 150, 5000, 0.03
_LEAST_REYNOLDS = 4000
# Each column's SI unit, and another with its size
_UNITS = {
    "v": ("m/s", "ft/s", constants.foot),
    "D": ("m", "in", constants.inch),
    "rho": ("kg/m³", "lb/ft3", constants.lb / constants.foot**3),
    "mu": ("Pa s", "cP", 1e-3),
    "cp": ("J/kg/K", "kJ/kg°C", 1e3),
    "k": ("W/m·K", "mW/mK", 1e-3),
    "h": ("W/m²K", "kW/m2-K", 1e3),
}
# The ranges of the inputs, in that order. They are drawn evenly in their logarithms.
_FLUIDS = {
    "water": ((1, 5), (0.015, 0.08), (950, 1000), (3e-4, 1.3e-3), (4170, 4220), (0.58, 0.68)),
    "liquids": ((0.5, 5), (0.01, 0.1), (700, 1200), (3e-4, 3e-3), (2000, 4500), (0.15, 0.7)),
    "wide": ((0.2, 10), (0.005, 0.1), (600, 1500), (1e-4, 1e-2), (1000, 4500), (0.1, 0.7)),
}


def _draw(fluid: str, rows: int, rng: np.random.Generator) -> pd.DataFrame:
    low, high = np.log(_FLUIDS[fluid]).T
    X = pd.DataFrame(np.exp(rng.uniform(low, high, (5 * rows, len(low)))), columns=list(_UNITS)[:-1])
    Re, Pr = X.rho * X.v * X.D / X.mu, X.cp * X.mu / X.k
    f = (0.79 * np.log(Re) - 1.64) ** -2 / 8
    h = f * (Re - 1000) * Pr / (1 + 12.7 * np.sqrt(f) * (Pr ** (2 / 3) - 1)) * X.k / X.D
    return X.assign(h=h)[(Re > _LEAST_REYNOLDS) & (Pr > 0.5)].head(rows)


def _fit(table: pd.DataFrame, system: int, seed: int) -> KANRegressor:
    table.attrs["units"] = {name: units[system] for name, units in _UNITS.items()}
    return KANRegressor(dimensionless=True, n_jobs=1, random_state=seed).fit(table.iloc[:, :-1], table["h"])


def measure(fluid: str, seed: int) -> dict[str, object]:
    rng, sizes = np.random.default_rng(seed), [size for *_, size in _UNITS.values()]
    table, fresh = _draw(fluid, _ROWS, rng), _draw(fluid, _FRESH_ROWS, rng)
    table["h"] *= 1 + _NOISE * rng.normal(size=_ROWS)
    model, other = _fit(table, 0, seed), _fit(table / sizes, 1, seed)
    predicted = model.predict(fresh)
    return {
        "fluid": fluid,
        "groups": " ".join(sorted(model.groups_)),
        "rms %": round(100 * np.sqrt(np.mean((predicted / fresh["h"] - 1) ** 2)), 2),
        "same law": np.allclose(sizes[-1] * other.predict(fresh / sizes), predicted, rtol=1e-9),
        "Nu": model.groups_.get("Nu"),
    }


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    seeds = range(int(sys.argv[1]) if sys.argv[1:] else 5)
    print(pd.DataFrame(measure(fluid, seed) for fluid in _FLUIDS for seed in seeds).to_string())
