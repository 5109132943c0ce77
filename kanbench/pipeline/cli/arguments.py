"""The options of the commands. File and column names are options here, so that Hydra never parses them."""

from argparse import ArgumentParser, ArgumentTypeError, Namespace
from collections.abc import Sequence
from decimal import Decimal, InvalidOperation

from kanbench.equations.export import FORMATS
from kanbench.errors import InputError
from kanbench.loss_names import LOSS_NAMES

_DESCRIPTIONS = {
    "fit": "Fit an equation to a table, test it on held-out rows beside two baselines, and write a report.",
    "compare": "Cross-validate the equation against other models: at random, through time and by group.",
    "refit": "Keep a saved equation's form, and fit its constants again on all the rows of another table.",
    "score": "Judge a saved equation and its other rungs on new measurements, and write a report.",
    "predict": "Apply a saved equation to a table. The result is CSV, with the rows in the same order.",
    "ladder": "List a fit's equations, from the shortest to the most accurate, and show or keep one of them.",
    "export": "Write a saved equation as code, LaTeX or a workbook with live formulas.",
    "report": "Draw the plots and the page of a saved run again, whichever version of kanbench made it.",
    "ui": "Serve MLflow's page for the runs made from this folder, on 127.0.0.1.",
}
COMMANDS = tuple(_DESCRIPTIONS)

_TABLE = "CSV, TSV (also compressed), whitespace-separated text, xlsx, xls or Parquet"
_READING = {
    "sheet": ("SHEET", "of a workbook: its name, or its number from 1"),
    "header_row": ("N", "the row that holds the names, or 0 if there is none"),
    "rows": ("SPANS", "the rows of data, as 24-63, 24- or 2-20,22-41"),
    "columns": ("SPANS", "the table's columns, as 4-6 or D-F"),
    "names": ("A,B,...", "the columns' names, in place of the file's"),
    "fill_down": ("A,B,...", "columns in which an empty cell repeats the value above it"),
}


def _add_reading_options(parser: ArgumentParser) -> None:
    for key, (value, meaning) in _READING.items():
        parser.add_argument(f"--{key.replace('_', '-')}", dest=f"read_{key}", metavar=value, help=meaning)


def reading_words(options: Namespace) -> list[str]:
    """Those options as the settings that they stand for."""
    typed = {key: getattr(options, f"read_{key}") for key in _READING}
    return [f"dataset.read.{key}={value}" for key, value in typed.items() if value is not None]


def _rung(text: str) -> str | int:
    try:
        return text if text in ("readable", "best") else int(text)
    except ValueError:
        raise ArgumentTypeError(f"{text!r} is not readable, best or a number") from None


def _share(text: str) -> float:
    """A number, or a percentage."""
    try:
        return float(Decimal(text.removesuffix("%")).scaleb(-2 * text.endswith("%")))
    except InvalidOperation:
        raise ArgumentTypeError(f"{text!r} is not a number") from None


def _ends(text: str) -> list[float | None]:
    try:
        low, high = (float(end) if end.strip() else None for end in text.split(":"))
    except ValueError:
        raise ArgumentTypeError(f"{text!r} is not LOW:HIGH, such as 0:1 or 0:") from None
    return [low, high]


def _range(text: str) -> dict[str, object]:
    column, _, ends = text.rpartition("=")
    if not column:
        raise ArgumentTypeError(f"{text!r} is not COL=LOW:HIGH, such as T=293:610")
    return dict(zip(("column", "min", "max"), (column, *_ends(ends)), strict=True))


def _level(text: str) -> tuple[float, float]:
    coverage, _, confidence = text.partition("/")
    try:
        level = _share(f"{coverage}%"), _share(f"{confidence}%")
    except ArgumentTypeError:
        level = 0, 0
    if not all(0.5 <= share < 1 for share in level):
        raise ArgumentTypeError(f"{text!r} is not two percentages from 50 to below 100, such as 95/95")
    return level


def _add_measure_options(parser: ArgumentParser) -> None:
    parser.add_argument("--quantile", type=_share, metavar="LEVEL", help="fit that quantile, such as 0.05")
    parser.add_argument(
        "--tolerance",
        type=_share,
        metavar="ERROR",
        help="the shortest equation with this error under the loss",
    )
    parser.add_argument(
        "--bounds", type=_ends, metavar="LOW:HIGH", help="prove the outputs within these, as 0:"
    )
    parser.add_argument(
        "--range",
        type=_range,
        action="append",
        default=[],
        metavar="COL=LOW:HIGH",
        help="an input's valid range, in place of that of its rows (repeatable)",
    )


def _add_rung_option(parser: ArgumentParser, default: str) -> None:
    parser.add_argument("--rung", type=_rung, help=f"the equation: readable, best or its number; {default}")


def _add_study_options(parser: ArgumentParser) -> None:
    parser.add_argument("file", metavar="FILE", help=_TABLE)
    for name, meaning in (
        ("target", "a column to predict"),
        ("drop", "a column to leave out"),
        ("categorical", "a column of numbers that are labels"),
        ("increasing", "an input that must never lower the prediction"),
        ("decreasing", "an input that must never raise it"),
        ("group", "a column that names groups of rows, such as sites, to keep apart in testing"),
    ):
        parser.add_argument(
            f"--{name}", action="append", default=[], metavar="COL", help=f"{meaning} (repeatable)"
        )
    parser.add_argument("--time", metavar="COL", help="a column of dates, to test on later rows")
    parser.add_argument("--weight", metavar="COL", help="a column of row weights")
    parser.add_argument(
        "--exposure", metavar="COL", help="the equation gives the target per unit of this column"
    )
    parser.add_argument(
        "--loss",
        choices=LOSS_NAMES,
        help="by default squared_error, log_loss for two classes, or poisson with --exposure",
    )
    parser.add_argument(
        "--formula",
        metavar="TEXT",
        help="keep this form, as in 'C * Re**m * learn(Pr)'; --max-size limits learn",
    )
    parser.add_argument(
        "--constant",
        action="append",
        default=[],
        metavar="NAME[=START]",
        help="a constant of the formula, which is fitted (repeatable)",
    )
    _add_measure_options(parser)
    _add_rung_option(parser, "by default readable")
    parser.add_argument(
        "--positive", metavar="CLASS", help="of two classes, the one whose probability is wanted"
    )
    parser.add_argument(
        "--dimensionless", action="store_true", help="fit between dimensionless groups of the columns"
    )
    parser.add_argument(
        "--unit",
        action="append",
        default=[],
        metavar="COL=UNIT",
        help="as 'D=mm', or - for none (repeatable)",
    )
    parser.add_argument("--max-size", type=int, metavar="N", help="the largest equation, in nodes an output")
    parser.add_argument(
        "--intervals",
        action="store_true",
        help="set a fifth of the training rows aside, for intervals and limits",
    )
    _add_reading_options(parser)
    parser.add_argument("--out", metavar="DIR", help="by default outputs/<name>/<time>/")
    parser.add_argument(
        "overrides", nargs="*", metavar="KEY=VALUE", help="such as effort=5 or tune.trials=20"
    )


def _add_model_options(parser: ArgumentParser) -> None:
    parser.add_argument("model", metavar="MODEL.json")
    _add_rung_option(parser, "by default the saved one")


def _add_reuse_options(parser: ArgumentParser, command: str) -> None:
    """The saved model says the rest of what `fit` takes as options."""
    _add_model_options(parser)
    parser.add_argument("file", metavar="FILE", help=_TABLE)
    parser.add_argument("--weight", metavar="COL", help="a column of row weights")
    parser.add_argument("--exposure", metavar="COL", help="by default the model's")
    parser.add_argument("--loss", choices=LOSS_NAMES, help="by default the model's")
    parser.add_argument(
        "--group",
        action="append",
        default=[],
        metavar="COL",
        help="a column that names groups of rows (repeatable)",
    )
    if command == "refit":
        parser.add_argument("--intervals", action="store_true", help="set a fifth of the rows aside for them")
    _add_reading_options(parser)
    parser.add_argument("--out", metavar="DIR", help="by default outputs/<name>/<time>/")
    parser.add_argument("overrides", nargs="*", metavar="KEY=VALUE", help="such as dataset.read.decimal=,")


def parser_for(command: str) -> ArgumentParser:
    parser = ArgumentParser(f"kanbench {command}", description=_DESCRIPTIONS[command], allow_abbrev=False)
    if command in ("fit", "compare"):
        _add_study_options(parser)
    elif command in ("refit", "score"):
        _add_reuse_options(parser, command)
    elif command == "report":
        parser.add_argument("folder", metavar="DIR", help="a run's output folder, which holds run.json")
        parser.add_argument(
            "--mlflow", action="store_true", help="also log it to MLFLOW_TRACKING_URI or outputs/mlflow.db"
        )
    elif command == "ui":
        parser.add_argument(
            "folder", nargs="?", metavar="DIR", help="an outputs folder that was moved or renamed"
        )
        parser.add_argument("--uri", help="by default MLFLOW_TRACKING_URI, or else outputs/mlflow.db")
        parser.add_argument("--port", type=int, default=5000)
    else:
        _add_model_options(parser)
    if command == "predict":
        parser.add_argument("file", metavar="FILE", help=_TABLE)
        parser.add_argument(
            "--interval", type=float, metavar="SHARE", help="add limits that hold this share, as 0.9"
        )
        parser.add_argument("--limit", type=_level, metavar="95/95", help="add one-sided tolerance limits")
        _add_reading_options(parser)
        parser.add_argument("--out", metavar="FILE", help="by default standard output")
        parser.add_argument(
            "overrides", nargs="*", metavar="dataset.read.KEY=VALUE", help="how to read the file"
        )
    elif command == "ladder":
        parser.add_argument("--out", metavar="FILE", help="save a model.json that uses the chosen rung")
    elif command == "export":
        parser.add_argument("--format", required=True, choices=FORMATS)
        parser.add_argument("--gradient", action="store_true", help="add the partial derivatives")
        parser.add_argument("--limit", type=_level, metavar="95/95", help="the tolerance limits to carry")
        parser.add_argument("--out", required=True, metavar="FILE")
    return parser


def parse(command: str, words: Sequence[str]) -> Namespace:
    options, unknown = parser_for(command).parse_known_intermixed_args(words)
    if unknown:
        settings = " Other settings are written KEY=VALUE, as in effort=5." if "target" in options else ""
        raise InputError(f"`{command}` does not take {unknown[0]}; --help lists its options.{settings}")
    return options
