"""Each method's equations of all sizes for one output. All are counted and scored from their printed text."""

import ast
import hashlib
from collections.abc import Iterable

import numpy as np
import pandas as pd

from kanbench.models.kan import KANRegressor
from scripts.bench import operon, printed, pysr
from scripts.bench.measuring import Result, measured, warm_up_engine
from scripts.bench.problems import Problem

_OPERON_DECIMALS = 50  # it prints without exponents, and a float32 can be as small as 1e-38


def kan_front(problem: Problem) -> Result:
    """The ladder of one default fit."""
    warm_up_engine()
    with measured() as result:
        model = KANRegressor(n_jobs=1).fit(_numbered(problem.X_train), problem.y_train.iloc[:, 0]).model_
    texts = [model.with_rung(rung).text(legend=False) for rung in model.ladder_table().index]
    return result | score_equations(problem, texts)


def operon_front(problem: Problem, seconds: int) -> Result:
    """Its Pareto front of R² and length, on the columns as they are."""
    estimator = operon.regressor(seconds, objectives=["r2", "length"], max_length=50)
    X = np.asfortranarray(problem.X_train, np.float32)
    with measured() as result:
        estimator.fit(X, problem.y_train.iloc[:, 0].to_numpy(np.float32))
    names = list(_numbered(problem.X_train))
    expressions = (
        estimator.get_model_string(member["tree"], _OPERON_DECIMALS, names).replace("^", "**")
        for member in estimator.pareto_front_
    )
    return result | score_equations(problem, map(_equation, expressions))


def pysr_front(problem: Problem, seconds: int) -> Result:
    expressions, times = pysr.search(
        problem.X_train.to_numpy(float), problem.y_train.to_numpy(float), seconds
    )
    return times | score_equations(problem, map(_equation, expressions))


def score_equations(problem: Problem, texts: Iterable[str]) -> Result:
    """Errors are 1 - R². The training mean joins the equations, so that every cap admits one.

    An equation that is undefined on a training row is left out. On a test row it gets the training mean.
    """
    X_train, X_test = _numbered(problem.X_train), _numbered(problem.X_test)
    y_train, y_test = problem.y_train.to_numpy(float)[:, 0], problem.y_test.to_numpy(float)[:, 0]
    mean = float(y_train.mean())
    equations = []
    for text in dict.fromkeys([f"y = {mean!r}", *texts]):
        fitted, predicted = printed.values(text, X_train), printed.values(text, X_test)
        if not np.isfinite(fitted).all():
            continue
        defined = np.isfinite(predicted)
        equations.append(
            {
                "size": printed.size(text),
                "train_error": np.mean((fitted - y_train) ** 2) / y_train.var(),
                "test_error": np.mean((np.where(defined, predicted, mean) - y_test) ** 2) / y_test.var(),
                "undefined_rows": int((~defined).sum()),
                "text": text,
            }
        )
    rows = b"".join(np.asarray(part, np.float32).tobytes() for part in (X_train, y_train, X_test, y_test))
    return {"equations": equations, "rows_digest": hashlib.sha256(rows).hexdigest()}


def _numbered(X: pd.DataFrame) -> pd.DataFrame:
    return X.set_axis([f"x{column}" for column in range(X.shape[1])], axis="columns")


def _equation(expression: str) -> str:
    """Without surplus brackets and digits."""
    return ast.unparse(ast.parse(f"y = {expression}"))
