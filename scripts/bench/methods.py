"""One measurement of one method. `python -m scripts.bench.methods JOB RESULT` makes it in a fresh process."""

import json
import resource as usage
import sys
import time
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager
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
from scripts.bench.formulas import Formulas, parse
from scripts.bench.problems import BUILDERS, Problem, large

Result = dict[str, Any]


@contextmanager
def _measured() -> Iterator[Result]:
    """Peak memory is that of the whole process, imports and table included."""
    result: Result = {}
    cpu, wall = time.process_time(), time.perf_counter()
    yield result
    result.update(cpu_seconds=time.process_time() - cpu, wall_seconds=time.perf_counter() - wall)
    result["peak_mb"] = usage.getrusage(usage.RUSAGE_SELF).ru_maxrss / (
        1e6 if sys.platform == "darwin" else 1e3
    )


def _warm_up(estimator: Any) -> None:
    """Load the libraries and compile the kernels."""
    small = large(200, 8)
    estimator.fit(small.X_train, small.y_train).predict(small.X_train)
    if hasattr(estimator, "predict_spline"):
        estimator.predict_spline(small.X_train)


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


def _describe_models(problem: Problem, *models: EquationModel) -> Result:
    """Scores the bare equations: a row where one is undefined counts as such, with no fallback."""
    formulas = Formulas(
        [expression for model in models for expression in model.equations_.values()],
        [sympy.Symbol(name) for name in problem.X_train],
        _original_units(problem.X_train),
        _original_units(problem.y_train),
    )
    predicted = np.hstack(
        [model.network.predict(model.preparation.transform(problem.X_test).X) for model in models]
    )
    return _describe(problem, formulas, predicted) | {"text": "".join(m.text(legend=False) for m in models)}


def kan(problem: Problem, **settings: Any) -> Result:
    """`KANRegressor` as it comes, but for the number of threads and a suite's own settings."""
    _warm_up(KANRegressor(effort=0.2, n_jobs=1))
    with _measured() as result:
        model = KANRegressor(**{"n_jobs": 1, **settings}).fit(problem.X_train, problem.y_train).model_
    result |= _describe_models(problem, model)
    if problem.law:
        result["exact"] = problem.law.is_recovered_by(lambda X: model.network.predict(X)[:, 0])
    if problem.paper_r2:
        rungs = (model.with_rung(rung) for rung in model.ladder_table().index)
        enough = (rung for rung in rungs if _r2(problem, rung.predict(problem.X_test)) >= problem.paper_r2)
        if shortest := next(enough, None):
            result["shortest_at_paper_r2"] = _describe_models(problem, shortest)
    if model.calibration:
        lower, upper = model.predict_interval(problem.X_test, 0.9)
        result["coverage"] = float(np.mean((lower <= problem.y_test) & (problem.y_test <= upper)))
    return result


def throughput(problem: Problem) -> Result:
    model = KANRegressor(n_jobs=1).fit(problem.X_train, problem.y_train)
    rows = problem.X_test.sample(2_000_000, replace=True, random_state=0)
    with _measured() as result:
        model.predict(rows)
    return result | {"rows_per_second": len(rows) / result["wall_seconds"]}


def capped(problem: Problem, sizes: list[int]) -> Result:
    """Each output on its own, with its own limit, at the most accurate rung on the validation rows."""
    _warm_up(KANRegressor(effort=0.2, n_jobs=1))
    models = []
    with _measured() as result:
        for name, size in zip(problem.y_train, sizes, strict=True):
            model = KANRegressor(max_size=size, n_jobs=1).fit(problem.X_train, problem.y_train[name]).model_
            models.append(model.with_rung(model.ladder_table()["validation_error"].idxmin()))
    return result | _describe_models(problem, *models)


def trial(problem: Problem) -> Result:
    """What the study does for one tuning trial: a fit at the tuning effort, and both stages' scores."""
    effort = yaml.safe_load((resource("conf") / "tune" / "tpe.yaml").read_text())["effort"]
    keys = np.arange(len(problem.X_train)) if problem.groups is None else problem.groups
    protocol = Protocol(seed=0)
    train, scored = protocol.hold_out(Sample(problem.X_train, problem.y_train, None, keys, "holdout"))
    _warm_up(KANRegressor(effort=0.2, n_jobs=1))
    with _measured() as result:
        estimator = protocol.fit(KANRegressor(effort=effort, n_jobs=1), train)
        protocol.scores(scored, stage_predictions(estimator, scored.X))
    return result | _describe_models(problem, estimator.model_)


def pykan(problem: Problem) -> Result:
    """Fit, prune, refit and `auto_symbolic` at the published settings. The formula is not rounded."""
    from kanbench.models.pykan.estimator import PykanRegressor

    estimator = PykanRegressor(**problem.pykan, symbolize="pykan", n_jobs=1)
    estimator.check()  # imports torch and pykan
    with _measured() as result:
        estimator.fit(problem.X_train, problem.y_train)
    # Only pykan's own work counts, and not the proof that is attempted afterwards.
    result |= {"cpu_seconds": sum(estimator.timings_.values()), "timings": estimator.timings_}
    result["spline_r2"] = _r2(problem, estimator.predict_spline(problem.X_test))
    return result | _describe_models(problem, estimator.model_)


def operon(problem: Problem, seconds: int = 20) -> Result:
    """On min-max scaled columns, with Levenberg-Marquardt on the constants and at most 60 nodes."""
    from pyoperon.sklearn import SymbolicRegressor

    inputs, outputs = _min_max(problem)
    X, X_test = (
        np.asfortranarray(inputs.transform(t.to_numpy(float))) for t in (problem.X_train, problem.X_test)
    )
    settings = {
        "allowed_symbols": "add,sub,mul,div,constant,variable,exp,log,sqrt,square,sin,tanh",
        "max_length": 60,
        "optimizer_iterations": 5,
        "generations": 10**6,
        "max_evaluations": 10**12,
        "max_time": seconds,
        "random_state": 0,
    }
    with _measured() as result:
        fits = [
            SymbolicRegressor(**settings).fit(X, y)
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

    _warm_up(GplearnRegressor(population_size=50, generations=1))
    with _measured() as result:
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
    method.__name__: method for method in (kan, trial, capped, throughput, pykan, operon, gplearn)
}


def main(job_text: str, result_path: str) -> None:
    job = json.loads(job_text)
    warnings.simplefilter("ignore")
    problem = BUILDERS[job["builder"]](**job["problem"])
    write_text(
        result_path, json.dumps(METHODS[job["method"]](problem, **job["options"]) | {"job": job}, indent=1)
    )


if __name__ == "__main__":
    main(*sys.argv[1:])
