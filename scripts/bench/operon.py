"""Operon, with the functions and the stopping rule that all suites give it."""

from typing import Any


def regressor(seconds: int, **settings: Any) -> Any:
    """On one thread, with Levenberg-Marquardt on the constants, until the time is up."""
    from pyoperon.sklearn import SymbolicRegressor

    return SymbolicRegressor(
        allowed_symbols="add,sub,mul,div,constant,variable,exp,log,sqrt,square,sin,tanh",
        optimizer_iterations=5,
        generations=10**6,
        max_evaluations=10**12,
        max_time=seconds,
        random_state=0,
        **settings,
    )
