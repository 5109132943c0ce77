"""The run's settings, checked before any work starts. conf/ holds their defaults and meanings."""

from pathlib import Path
from typing import Annotated, Any, Literal

from pydantic import (
    BaseModel,
    ConfigDict,
    Field,
    NonNegativeFloat,
    NonNegativeInt,
    PositiveInt,
    ValidationError,
)

from kanbench.errors import InputError

OUTPUTS = Path("outputs")
USUAL_FOLDS = 5  # as in the railway study

Effort = Annotated[float, Field(gt=0)]
Count = Annotated[int, Field(ge=2, le=1000)]
Trials = Annotated[int, Field(ge=0, le=100_000)]


class _Group(BaseModel):
    model_config = ConfigDict(extra="forbid", strict=True, frozen=True, allow_inf_nan=False)


class Tune(_Group):
    trials: Trials
    baselines: bool
    baseline_trials: dict[str, Trials]
    effort: Effort
    score_on: Literal["validation", "test"]
    validation_fraction: Annotated[float, Field(gt=0, lt=1)]
    spline_weight: NonNegativeFloat
    symbolic_weight: NonNegativeFloat
    random_trials: PositiveInt
    parallel: PositiveInt


class Shap(_Group):
    models: list[str] | None
    max_centres: PositiveInt
    max_evaluations: PositiveInt | None


class Tracking(_Group):
    enabled: bool
    uri: str | None
    experiment: str
    log_rows: bool


class Compare(_Group):
    schemes: list[Literal["random", "time", "group", "repeated"]] | None
    folds: Count | None
    repeats: Count
    features: list[PositiveInt]
    feature_models: list[str]


class RunSettings(_Group):
    # Hydra reads `out=2024` as a number
    name: Annotated[str, Field(strict=False, coerce_numbers_to_str=True)] | None
    out: Annotated[str, Field(strict=False, coerce_numbers_to_str=True)] | None
    dataset: dict[str, Any]
    datasets: list[str]
    model: dict[str, Any]
    search: dict[str, Any] | None = None
    baselines: list[str]
    baseline: dict[str, dict[str, Any]]
    seed: Annotated[NonNegativeInt, Field(lt=2**31)]
    effort: Effort
    rung: Literal["readable", "best"] | int
    cv_folds: Count
    device: Annotated[str, Field(pattern=r"^(cpu|cuda(:\d+)?)$")]
    workers: PositiveInt | None
    cluster: str | None
    tune: Tune
    shap: Shap
    tracking: Tracking
    compare: Compare

    @property
    def compares(self) -> bool:
        return self.compare.schemes != []


def describe(error: ValidationError, prefix: str = "") -> str:
    """One line for each bad value, in the form of the override that set it."""
    problems: dict[str, str] = {}
    for problem in error.errors():
        key = prefix or ".".join(str(part) for part in problem["loc"])
        reason = "there is no such setting" if problem["type"] == "extra_forbidden" else problem["msg"]
        problems.setdefault(key, f"{key}={problem['input']!r}: {reason}.")
    return "\n".join(problems.values())


def parse_settings(values: Any) -> RunSettings:
    try:
        settings = RunSettings.model_validate(values)
    except ValidationError as error:
        raise InputError(describe(error)) from error
    if settings.tune.spline_weight + settings.tune.symbolic_weight == 0:
        raise InputError("tune.spline_weight and tune.symbolic_weight cannot both be 0.")
    return settings
