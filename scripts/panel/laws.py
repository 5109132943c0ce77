"""Tables drawn from known laws, and the test of whether an equation has the law's form."""

import json
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import sympy
from scipy.optimize import least_squares

from kanbench.equations.expressions import count_nodes
from kanbench.network.graph import Floats
from scripts.bench.formulas import parse

_AGREEMENT = 1e-6  # of the law's value, on 99% of fresh rows
_VANISHED = 1e-5  # of a constant's printed value
_BASE_UNITS = ("m", "s", "kg", "K", "V")
_LONGEST = 100  # nodes


@dataclass(frozen=True)
class Law:
    """Each variable has `var`, `low` and `high`, and may have `dist` and `sign` as in SRSD."""

    name: str
    group: str
    formula: str
    variables: list[dict[str, Any]]
    target_units: list[int] | None = None  # like a variable's `units`, the exponents of `_BASE_UNITS`

    @property
    def units(self) -> dict[str, str]:
        """By column, with the target as `y`."""
        exponents = [*(variable["units"] for variable in self.variables), self.target_units]
        texts = (
            " ".join(f"{u}^{p}" for u, p in zip(_BASE_UNITS, own, strict=True) if p) for own in exponents
        )
        return dict(zip([*map(str, self.symbols), "y"], texts, strict=True))

    @property
    def symbols(self) -> list[sympy.Symbol]:
        return [sympy.Symbol(f"x{j}") for j in range(len(self.variables))]

    def sample(self, rows: int, rng: np.random.Generator) -> tuple[pd.DataFrame, Floats]:
        """Rows on which the law has no finite value are drawn again."""
        names = {variable["var"]: s for variable, s in zip(self.variables, self.symbols, strict=True)}
        X = np.column_stack([_draw(variable, 20 * rows, rng) for variable in self.variables])
        with np.errstate(all="ignore"):
            y = sympy.lambdify(self.symbols, parse(self.formula, names), [np])(*X.T)
        kept = np.flatnonzero(np.isfinite(y))[:rows]
        return pd.DataFrame(X[kept], columns=list(map(str, self.symbols))), y[kept]

    def has_form(self, equation: sympy.Expr) -> bool:
        """Whether the equation is the law, but for the values of its coefficients.

        The coefficients, and no exponent, are refitted by SciPy on noise-free rows. None may vanish, and
        the result must agree with the law to six digits on other rows.
        """
        if count_nodes(equation) > _LONGEST:
            return False
        coefficients: dict[sympy.Symbol, float] = {}
        template = _with_free_coefficients(equation, coefficients)
        function = sympy.lambdify([*self.symbols, *coefficients], template, [{"Max": np.maximum}, np])
        printed = np.array(list(coefficients.values()))
        (X, y) = self.sample(1000, np.random.default_rng(1))
        size = np.abs(y) + 1e-3 * np.median(np.abs(y)) + 1e-300

        def errors(factors: Floats, rows: slice = slice(300)) -> Floats:
            values = function(*X.to_numpy()[rows].T, *(factors * printed))
            return np.nan_to_num((values - y[rows]) / size[rows], nan=1e6).clip(-1e6, 1e6)

        factors = np.ones(len(printed))
        with np.errstate(all="ignore"):
            if len(printed):
                tight = dict.fromkeys(("xtol", "ftol", "gtol"), 1e-15)
                factors = least_squares(errors, factors, max_nfev=40, **tight).x
            agrees = np.quantile(np.abs(errors(factors, slice(300, None))), 0.99) < _AGREEMENT
        return bool(agrees and (np.abs(factors) > _VANISHED).all())


def _with_free_coefficients(expression: sympy.Expr, found: dict[sympy.Symbol, float]) -> sympy.Expr:
    if expression.is_Number and abs(expression) not in (0, 1):
        symbol = sympy.Symbol(f"c{len(found)}")
        found[symbol] = float(expression)
        return symbol
    if expression.is_Pow:
        return sympy.Pow(_with_free_coefficients(expression.base, found), expression.exp, evaluate=False)
    parts = [_with_free_coefficients(part, found) for part in expression.args]
    return expression.func(*parts, evaluate=False) if parts else expression


def _draw(variable: dict[str, Any], rows: int, rng: np.random.Generator) -> Floats:
    low = variable["low"]
    high = variable["high"]
    kind = variable.get("dist", "uniform")
    if kind == "loguniform":
        values = np.exp(rng.uniform(np.log(low), np.log(high), rows))
    else:
        values = rng.integers(low, high, rows) * 1.0 if kind == "integer" else rng.uniform(low, high, rows)
    if variable.get("sign") == "both":
        return values * rng.choice([-1, 1], rows)
    return -np.abs(values) if variable.get("sign") == "negative" else values


def _from_ranges(path: Path, group: str) -> Iterator[Law]:
    for row in pd.read_csv(path, dtype=str).itertuples():
        ranges = json.loads(row.ranges).items()
        yield Law(row.id, group, row.formula, [{"var": v, "low": a, "high": b} for v, (a, b) in ranges])


def read_laws(folder: Path) -> dict[str, Law]:
    """SRSD's and Feynman's laws from that folder, and the project's own."""
    srsd = pd.read_csv(folder / "srsd_half.csv", dtype=str).itertuples()
    laws = [
        Law(row.id, row.difficulty, row.formula, json.loads(row.variables), json.loads(row.target_units))
        for row in srsd
    ]
    laws += _from_ranges(folder / "feynman_half.csv", "feynman")
    laws += _from_ranges(Path(__file__).with_name("engineering_laws.csv"), "own")
    return {law.name: law for law in laws}
