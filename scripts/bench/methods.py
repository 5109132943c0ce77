"""One measurement of one method. `python -m scripts.bench.methods JOB RESULT` makes it in a fresh process."""

import json
import sys
import warnings
from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd
import sympy
import yaml

from kanbench.files import write_text
from kanbench.models.base.scaling import Scaling
from kanbench.models.equation.model import EquationModel
from kanbench.models.kan import KANRegressor
from kanbench.network.graph import Floats
from kanbench.study.metrics import score
from kanbench.study.protocol import Protocol, Sample, stage_predictions
from kanbench.tables.resources import resource
from scripts.bench import printed
from scripts.bench.formulas import Formulas, parse
from scripts.bench.front.methods import kan_front, operon_front, pysr_front
from scripts.bench.measuring import Result, measured, warm_up, warm_up_engine
from scripts.bench.operon import regressor as operon_regressor
from scripts.bench.problems import BUILDERS, Problem


def _r2(problem: Problem, predicted: Floats) -> float:
    pairs = zip(problem.y_test.to_numpy().T, predicted.T, strict=True)
    return float(np.mean([score(actual, guess)["r2"] for actual, guess in pairs]))


def _original_units(table: pd.DataFrame) -> Scaling:
    return Scaling(np.zeros(table.shape[1]), np.ones(table.shape[1]), (0,) * table.shape[1])


def _min_max(problem: Problem) -> tuple[Scaling, Scaling]:
    return Scaling.min_max(problem.X_train.to_numpy(float)), Scaling.min_max(problem.y_train.to_numpy(float))


def _describe(problem: Problem, formulas: Formulas, predicted: Floats) -> Result:
    return {
        "r2": _r2(problem, predicted),
        "undefined_rows": int((~np.isfinite(predicted)).any(axis=1).sum()),
        "sizes": formulas.sizes(_original_units(problem.X_train), _original_units(problem.y_train)),
        "scaled_sizes": formulas.sizes(*_min_max(problem)),
    }


def _describe_model(problem: Problem, model: EquationModel) -> Result:
    """Scores the bare equations: a row where one is undefined counts as such, with no fallback."""
    formulas = Formulas(
        list(model.equations_.values()),
        [sympy.Symbol(name) for name in problem.X_train],
        _original_units(problem.X_train),
        _original_units(problem.y_train),
    )
    predicted = model.network.predict(model.preparation.transform(problem.X_test).X)
    return _describe(problem, formulas, predicted) | {"text": model.text(legend=False)}


def _describe_rung(problem: Problem, model: EquationModel) -> Result:
    """`equations_` writes a shared node out at each use, so the sizes are taken from the printed text."""
    result = _describe_model(problem, model)
    return result | {"sizes": [printed.size(result["text"], name) for name in model.equation.symbols.outputs]}


def kan(problem: Problem, n_jobs: int = 1, **settings: Any) -> Result:
    """`KANRegressor` as it comes, but for the number of cores and a suite's own settings."""
    warm_up_engine(n_jobs)
    with measured() as result:
        model = KANRegressor(n_jobs=n_jobs, **settings).fit(problem.X_train, problem.y_train).model_
    result |= _describe_rung(problem, model) | {"best": _describe_rung(problem, model.with_rung("best"))}
    if problem.law:
        result["exact"] = problem.law.is_recovered_by(lambda X: model.network.predict(X)[:, 0])
    if problem.paper_r2:
        rungs = (model.with_rung(rung) for rung in model.ladder_table().index)
        enough = (rung for rung in rungs if _r2(problem, rung.predict(problem.X_test)) >= problem.paper_r2)
        if shortest := next(enough, None):
            result["shortest_at_paper_r2"] = _describe_rung(problem, shortest)
    if model.calibration:
        lower, upper = model.predict_interval(problem.X_test, 0.9)
        result["coverage"] = float(np.mean((lower <= problem.y_test) & (problem.y_test <= upper)))
    return result


def kan_best(problem: Problem) -> Result:
    """The best rung of a default fit to one output, scored by `predict` as SRBench scores every method."""
    warm_up_engine()
    with measured() as result:
        model = KANRegressor(rung="best", n_jobs=1).fit(problem.X_train, problem.y_train).model_
    text = model.text(legend=False)
    return result | {
        "r2": _r2(problem, model.predict(problem.X_test, warn=False)),
        "sizes": [printed.size(text)],
        "rows": len(problem.X_train) + len(problem.X_test),
        "text": text,
    }


def throughput(problem: Problem) -> Result:
    model = KANRegressor(n_jobs=1).fit(problem.X_train, problem.y_train)
    rows = problem.X_test.sample(2_000_000, replace=True, random_state=0)
    with measured() as result:
        model.predict(rows)
    return result | {"rows_per_second": len(rows) / result["wall_seconds"]}


def trial(problem: Problem) -> Result:
    """What the study does for one tuning trial: a fit at the tuning effort, and both stages' scores."""
    effort = yaml.safe_load((resource("conf") / "tune" / "tpe.yaml").read_text())["effort"]
    keys = np.arange(len(problem.X_train)) if problem.groups is None else problem.groups
    protocol = Protocol(seed=0)
    train, scored = protocol.hold_out(Sample(problem.X_train, problem.y_train, None, keys, "holdout"))
    warm_up_engine()
    with measured() as result:
        estimator = protocol.fit(KANRegressor(effort=effort, n_jobs=1), train)
        protocol.scores(scored, stage_predictions(estimator, scored.X))
    return result | _describe_rung(problem, estimator.model_)


def pykan(problem: Problem) -> Result:
    """Fit, prune, refit and `auto_symbolic` at the published settings. The formula is not rounded."""
    from kanbench.models.pykan.estimator import PykanRegressor

    estimator = PykanRegressor(**problem.pykan, symbolize="pykan", compiled=False, n_jobs=1)
    estimator.check()  # imports torch and pykan
    with measured() as result:
        estimator.fit(problem.X_train, problem.y_train)
    # Only pykan's own work counts, and not the proof that is attempted afterwards.
    result |= {"cpu_seconds": sum(estimator.timings_.values()), "timings": estimator.timings_}
    result["spline_r2"] = _r2(problem, estimator.predict_spline(problem.X_test))
    return result | _describe_model(problem, estimator.model_)


def operon(problem: Problem, seconds: int = 20) -> Result:
    """On min-max scaled columns, with at most 60 nodes."""
    inputs, outputs = _min_max(problem)
    X, X_test = (
        np.asfortranarray(inputs.transform(t.to_numpy(float))) for t in (problem.X_train, problem.X_test)
    )
    with measured() as result:
        fits = [
            operon_regressor(seconds, max_length=60).fit(X, y)
            for y in outputs.transform(problem.y_train.to_numpy(float)).T
        ]
    symbols = {f"x{j}": sympy.Symbol(f"x{j}") for j in range(X.shape[1])}
    texts = [fit.get_model_string(fit.model_, 12, list(symbols)) for fit in fits]
    formulas = Formulas([parse(text, symbols) for text in texts], list(symbols.values()), inputs, outputs)
    predicted = outputs.restore(np.column_stack([fit.predict(X_test) for fit in fits]))
    return result | _describe(problem, formulas, predicted) | {"text": "\n".join(texts)}


def gplearn(problem: Problem) -> Result:
    """Its protected division, root and logarithm count as the plain ones."""
    from kanbench.models.baselines import GplearnRegressor

    warm_up(GplearnRegressor(population_size=50, generations=1))
    with measured() as result:
        estimator = GplearnRegressor().fit(problem.X_train, problem.y_train)
    symbols = {f"X{j}": sympy.Symbol(f"X{j}") for j in range(problem.X_train.shape[1])}
    expressions = [parse(str(program), symbols) for program in estimator.estimators_]
    formulas = Formulas(
        expressions, list(symbols.values()), estimator.input_scaling_, estimator.output_scaling_
    )
    return (
        result
        | _describe(problem, formulas, estimator.predict(problem.X_test))
        | {"text": estimator.formula_}
    )


METHODS: dict[str, Callable[..., Result]] = {
    method.__name__: method
    for method in (
        kan,
        kan_front,
        kan_best,
        trial,
        throughput,
        pykan,
        operon,
        operon_front,
        pysr_front,
        gplearn,
    )
}


def measure(job_text: str, result_path: str) -> None:
    job = json.loads(job_text)
    with warnings.catch_warnings(action="ignore"):
        problem = BUILDERS[job["builder"]](**job["problem"])
        result = METHODS[job["method"]](problem, **job["options"])
    write_text(result_path, json.dumps(result | {"job": job}, indent=1))


if __name__ == "__main__":
    measure(*sys.argv[1:])
