"""Tree-structured Parzen search, as a pure function of the trials before.

Trial `i` is drawn with a seed of its own from trials `0 ... i - parallel`. It therefore does not matter how
many workers there are, in which order they finish, or whether the run was interrupted on the way.
"""

import math
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from kanbench.errors import InputError

_KINDS = ("choice", "uniform", "log_uniform", "integer")
# TPE learns from the best gamma * sqrt(trials) trials. hyperopt's 0.25 would leave it one in a short search.
_GAMMA = 0.75


@dataclass(frozen=True)
class Dimension:
    """One hyperparameter's range, and the number by which hyperopt knows each of its values."""

    name: str
    kind: str
    values: tuple[Any, ...]  # the choices, or the two ends

    @classmethod
    def parse(cls, name: str, entry: Any) -> "Dimension":
        if not isinstance(entry, Mapping) or len(entry) != 1 or next(iter(entry)) not in _KINDS:
            raise InputError(f"search.{name} must have exactly one of the keys {', '.join(_KINDS)}.")
        [(kind, values)] = entry.items()
        if not isinstance(values, list) or not values:
            raise InputError(f"search.{name}.{kind} must be a list of values, not {values!r}.")
        if kind != "choice":
            types = (int,) if kind == "integer" else (int, float)
            if len(values) != 2 or any(type(end) not in types for end in values) or values[0] >= values[1]:
                raise InputError(f"search.{name}.{kind} must be [lowest, highest], not {values}.")
            if kind == "log_uniform" and values[0] <= 0:
                raise InputError(f"search.{name}.log_uniform must be above 0, not {values}.")
        return cls(name, kind, tuple(values))

    def expression(self) -> Any:
        from hyperopt import hp

        if self.kind == "choice":
            return hp.choice(self.name, list(range(len(self.values))))
        low, high = self.values
        if self.kind == "log_uniform":
            return hp.loguniform(self.name, math.log(low), math.log(high))
        if self.kind == "integer":  # half a step beyond each end, so that the ends are as likely as the rest
            return hp.quniform(self.name, low - 0.499, high + 0.499, 1)
        return hp.uniform(self.name, low, high)

    def decode(self, number: float) -> Any:
        if self.kind == "choice":
            return self.values[int(number)]
        return int(number) if self.kind == "integer" else float(number)

    def encode(self, value: Any) -> float | None:
        """None for a value outside the range, as the first trial's may be."""
        if self.kind == "choice":
            return self.values.index(value) if value in self.values else None
        return value if value is not None and self.values[0] <= value <= self.values[1] else None


@dataclass(frozen=True)
class Trial:
    number: int
    params: dict[str, Any]
    score: float | None  # higher is better; None if it failed
    stage_scores: dict[str, float] = field(default_factory=dict)
    wall_seconds: float = 0.0
    cpu_seconds: float = 0.0
    error: str | None = None


@dataclass
class Tuner:
    dimensions: tuple[Dimension, ...]
    first: dict[str, Any]  # trial 0: settings known to be good
    budget: int
    seed: int
    parallel: int = 4  # trials that may be under way at once
    random_trials: int = 8  # trials before TPE takes over
    trials: dict[int, Trial] = field(default_factory=dict)

    @property
    def is_finished(self) -> bool:
        return len(self.trials) >= self.budget

    def ready(self) -> list[int]:
        """The unfinished trials whose settings can be drawn now."""
        gap = next(number for number in range(self.budget + 1) if number not in self.trials)
        end = min(self.budget, max(self.random_trials, gap + self.parallel))
        return [number for number in range(gap, end) if number not in self.trials]

    def ask(self, number: int) -> dict[str, Any]:
        if number == 0:
            return {dimension.name: self.first[dimension.name] for dimension in self.dimensions}
        from hyperopt import Domain, tpe

        domain = Domain(float, {dimension.name: dimension.expression() for dimension in self.dimensions})
        known = 0 if number < self.random_trials else number - self.parallel + 1
        seed = int(np.random.SeedSequence([self.seed, number]).generate_state(1)[0])
        [drawn] = tpe.suggest(
            [number], domain, self._history(known), seed, n_startup_jobs=1, gamma=_GAMMA, verbose=False
        )
        return {d.name: d.decode(drawn["misc"]["vals"][d.name][0]) for d in self.dimensions}

    def tell(self, trial: Trial) -> None:
        self.trials[trial.number] = trial

    def ranked(self) -> list[Trial]:
        """Those that did not fail: the highest score first, and the earliest trial among equals."""
        scored = [trial for trial in self.trials.values() if trial.score is not None]
        return sorted(scored, key=lambda trial: (-(trial.score or 0), trial.number))

    def best(self) -> Trial | None:
        return next(iter(self.ranked()), None)

    def _history(self, count: int) -> Any:
        from hyperopt import JOB_STATE_DONE, STATUS_FAIL, STATUS_OK, Trials

        history = Trials()
        for trial in (self.trials[number] for number in range(count)):
            codes = {d.name: d.encode(trial.params[d.name]) for d in self.dimensions}
            misc = {
                "tid": trial.number,
                "cmd": None,
                "idxs": {name: [] if code is None else [trial.number] for name, code in codes.items()},
                "vals": {name: [] if code is None else [code] for name, code in codes.items()},
            }
            result = (
                {"status": STATUS_FAIL}
                if trial.score is None
                else {"status": STATUS_OK, "loss": -trial.score}
            )
            [document] = history.new_trial_docs([trial.number], [None], [result], [misc])
            history.insert_trial_doc(document | {"state": JOB_STATE_DONE})
        history.refresh()
        return history
