"""A Python module that needs only NumPy."""

from kanbench.equations.equation import Equation
from kanbench.equations.export.program import render
from kanbench.equations.printing import TextPrinter
from kanbench.equations.text import assignment


class NumPyPrinter(TextPrinter):
    # The longer names of the inverse functions also exist in NumPy 1.
    functions = {
        **TextPrinter.functions,
        **{f"a{name}": f"arc{name}" for name in ("sin", "cos", "tan", "tanh")},
    }

    def call(self, function: str, *arguments: str) -> str:
        return "np." + super().call(function, *arguments)

    def _print_Pi(self, _: object) -> str:
        return "np.pi"


def source(equation: Equation, stem: str, gradient: bool) -> str:
    printer = NumPyPrinter()
    return render(
        "python.jinja", equation, stem, gradient, printer, assignment=lambda part: assignment(part, printer)
    )
