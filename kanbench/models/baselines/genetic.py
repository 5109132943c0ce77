"""Symbolic regression by genetic programming."""

from typing import Any

from kanbench.models.base.extras import require
from kanbench.models.base.inputs import TrainingData
from kanbench.models.baselines.per_output import PerOutputRegressor


class GplearnRegressor(PerOutputRegressor):
    """Symbolic regression by gplearn's genetic programming.

    Parameters
    ----------
    population_size : int, default=1000
        The number of programs in each generation.
    generations : int, default=20
        The number of generations.
    parsimony_coefficient : float, default=0.001
        The price of each node of a program.
    random_state : int, RandomState or None, default=0
        The same integer gives the same fit on one machine.

    Attributes
    ----------
    formula_ : str
        The programs, written with gplearn's protected functions, and what X0, X1, ... stand for.
    """

    def __init__(
        self,
        population_size: int = 1000,
        generations: int = 20,
        parsimony_coefficient: float = 0.001,
        random_state: Any = 0,
    ) -> None:
        self.population_size = population_size
        self.generations = generations
        self.parsimony_coefficient = parsimony_coefficient
        self.random_state = random_state

    def check(self) -> None:
        self._check_counts("population_size", "generations")
        self._check_numbers("parsimony_coefficient", zero=True)
        require("gplearn", "compare")

    def _make(self, data: TrainingData, seed: int) -> Any:
        return require("gplearn.genetic", "compare").SymbolicRegressor(
            population_size=self.population_size,
            generations=self.generations,
            parsimony_coefficient=self.parsimony_coefficient,
            function_set=("add", "sub", "mul", "div", "sqrt", "log", "abs", "sin", "cos"),
            metric="mse",
            low_memory=True,
            random_state=seed,
        )

    def _fit_prepared(self, data: TrainingData, seed: int) -> None:
        super()._fit_prepared(data, seed)
        inputs, outputs = self.input_scaling_, self.output_scaling_
        meanings = []
        for column, offset, span in zip(data.preparation.inputs, inputs.offset, inputs.span, strict=True):
            indicators = [f"({column.name!r} is {level!r})" for level in column.levels]
            meanings += indicators or [f"({column.name!r} - {offset}) / {span}"]
        results = zip(data.outputs, outputs.offset, outputs.span, self.estimators_, strict=True)
        lines = [
            f"{output.name!r} = {offset} + {span} * {program}" for output, offset, span, program in results
        ]
        self.formula_ = "\n".join(lines + [f"X{position} = {text}" for position, text in enumerate(meanings)])
