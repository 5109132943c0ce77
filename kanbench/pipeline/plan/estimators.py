"""From a model's configuration to an estimator, with every value checked first."""

import inspect
import re
from dataclasses import dataclass
from difflib import get_close_matches
from importlib import import_module
from typing import Any, get_type_hints

from pydantic import ConfigDict, TypeAdapter, ValidationError

from kanbench.errors import InputError
from kanbench.pipeline.plan.settings import describe
from kanbench.study.tuning import Dimension

_DESCRIPTIVE_KEYS = ("_target_", "name", "cost")
# The options that `fit` turns into settings
_OPTIONS = {
    "bounds": "--bounds",
    "calibration_fraction": "--intervals",
    "dimensionless": "--dimensionless",
    "constants": "--constant",
    "formula": "--formula",
    "tolerance": "--tolerance",
    "max_size": "--max-size",
    "rung": "--rung",
}
_STRICT = ConfigDict(strict=True, arbitrary_types_allowed=True, allow_inf_nan=False)


def _with_tuples(value: Any) -> Any:
    return tuple(_with_tuples(item) for item in value) if isinstance(value, list) else value


@dataclass(frozen=True)
class ModelPlan:
    """An estimator class with its settings and its search."""

    name: str
    target: str  # the class's public path, which outlasts a move of its module
    estimator: type
    params: dict[str, Any]
    cost: float = 1.0  # rough seconds for 1,000 rows, to start the longest jobs first
    dimensions: tuple[Dimension, ...] = ()
    trials: int = 0

    def accepts(self, parameter: str) -> bool:
        return parameter in inspect.signature(self.estimator).parameters

    @property
    def is_parallel(self) -> bool:
        return self.accepts("n_jobs")

    @property
    def calibration_fraction(self) -> float:
        return self.params.get("calibration_fraction") or 0.0

    @property
    def is_dimensionless(self) -> bool:
        return bool(self.params.get("dimensionless"))

    @property
    def stages(self) -> int:
        """How many scores a fit gets: an equation has its spline network's beside its own."""
        if self.params.get("formula") is not None:
            return 1
        return 1 + bool(self.params.get("symbolic", self.accepts("symbolic") or self.accepts("symbolize")))

    def settings(self, changes: dict[str, Any]) -> dict[str, Any]:
        return {key: value for key, value in (self.params | changes).items() if self.accepts(key)}

    def to_dict(self) -> dict[str, Any]:
        search = {dimension.name: {dimension.kind: list(dimension.values)} for dimension in self.dimensions}
        return {
            "_target_": self.target,
            "params": self.settings({}),
            "trials": self.trials,
            "search": search if self.trials else None,
        }

    def build(self, changes: dict[str, Any]) -> Any:
        return self.estimator(**{key: _with_tuples(value) for key, value in self.settings(changes).items()})


def _estimator_class(target: str, prefix: str) -> type:
    module, _, name = target.rpartition(".")
    try:
        return getattr(import_module(module), name)
    except (ImportError, AttributeError, ValueError) as error:
        raise InputError(f"{prefix}._target_={target} names no class ({error}).") from error


def _check_value(model: ModelPlan, key: str, value: Any, prefix: str) -> None:
    if not model.accepts(key):
        if key in _OPTIONS:
            raise InputError(f"The model {model.name} does not take {_OPTIONS[key]} ({key}); model=kan does.")
        known = list(inspect.signature(model.estimator).parameters)
        close = ", ".join(get_close_matches(key, known) or known)
        raise InputError(
            f"{prefix}.{key}: the model {model.name} has no such setting. Did you mean: {close}?"
        )
    hint = get_type_hints(model.estimator.__init__).get(key, Any)  # type: ignore[misc]
    try:
        TypeAdapter(hint, config=_STRICT).validate_python(_with_tuples(value))
    except ValidationError as error:
        raise InputError(describe(error, f"{prefix}.{key}")) from error


def _check_estimator(model: ModelPlan, changes: dict[str, Any], prefix: str) -> None:
    estimator = model.build(changes)
    try:
        if hasattr(estimator, "check"):
            estimator.check()
    except InputError as error:
        raise InputError(f"{prefix} ({model.name}): {error}") from error


def make_model(
    config: dict[str, Any], search: dict[str, Any] | None, trials: int, shared: dict[str, Any], prefix: str
) -> ModelPlan:
    """`shared` holds what the run gives to every model that takes it: the seed, the loss, the constraints."""
    if not re.fullmatch(r"[\w-][\w .+-]*", name := str(config.get("name") or "")):
        raise InputError(f"{prefix}.name={name!r} must be a plain name, since it names the model's folder.")
    params = {key: value for key, value in config.items() if key not in _DESCRIPTIVE_KEYS}
    dimensions = tuple(
        Dimension.parse(name, entry) for name, entry in (search or {}).items() if entry is not None
    )
    target = str(config.get("_target_"))
    estimator = _estimator_class(target, prefix)
    model = ModelPlan(name, target, estimator, shared | params, config.get("cost", 1.0), dimensions, trials)
    if trials and not dimensions:
        raise InputError(
            f"The model {model.name} has no search space, so it cannot be given {trials} trials."
        )
    if shared["loss"] != "squared_error" and not model.accepts("loss"):
        raise InputError(
            f"The model {model.name} fits the squared error only, not the {shared['loss']} loss. "
            "Choose other models with model=NAME or baselines=[NAME,...]."
        )
    for key, value in params.items():
        _check_value(model, key, value, prefix)
    _check_estimator(model, {}, prefix)
    for dimension in dimensions if trials else ():
        for value in dimension.values:
            _check_value(model, dimension.name, value, "search")
            _check_estimator(model, {dimension.name: value}, f"search.{dimension.name}")
    return model
