"""The `kanbench` command. Each subcommand imports only what it needs."""

import os
import sys
from argparse import Namespace
from collections.abc import Sequence
from difflib import get_close_matches
from pathlib import Path
from typing import Any

from kanbench.errors import InputError
from kanbench.loss_names import DEVIANCES, LOG_LOSS, MEASURES
from kanbench.pipeline.cli.arguments import COMMANDS, parse, parser_for, reading_words
from kanbench.pipeline.plan.overrides import escape, formula_words, key_of, literal, structured
from kanbench.pipeline.process import ONE_THREAD, set_up_process
from kanbench.pipeline.status import guarded
from kanbench.tables.resources import resource

_CALIBRATION_FRACTION = 0.2


def _table_settings(command: str, options: Namespace, reading: list[str]) -> dict[str, Any]:
    from dataclasses import asdict

    from kanbench.tables.reading.options import ReadOptions

    path = Path(options.file).expanduser().absolute()
    roles = ("drop", "categorical", "increasing", "decreasing", "group", "time", "weight", "exposure")
    # `compare` has a scheme for each of these columns; `fit` has only its one split to honour them in
    split = next(
        (role for role in ("time", "group") if command == "fit" and getattr(options, role)), "random"
    )
    level = {} if options.quantile is None else {"quantile": options.quantile}
    implied = "quantile" if level else "poisson" if options.exposure else "squared_error"
    return {role: getattr(options, role) for role in roles} | {
        "name": path.name.lstrip(".").partition(".")[0],
        "path": str(path),
        "read": asdict(ReadOptions.from_words([*reading_words(options), *reading])),
        "targets": options.target,
        "loss": options.loss or implied,
        "positive": options.positive,
        **level,
        "ranges": options.range,
        "split": split,
        "units": list(map(_column_unit, options.unit)),
    }


def _column_unit(word: str) -> dict[str, str]:
    column, sign, unit = word.rpartition("=")
    if not sign:
        raise InputError(f"--unit takes COL=UNIT, such as D=mm, not {word!r}.")
    return {"column": column, "unit": unit}


def _comparison_for(loss: str | None) -> str:
    if loss == LOG_LOSS:
        return "compare_classes"
    if loss in DEVIANCES:
        return "compare_actuarial"
    return "compare_measures" if loss in MEASURES else "compare"


def _classifies(options: Namespace, table: dict[str, Any]) -> bool:
    """A target of two classes gets the log loss, unless another is asked for."""
    from kanbench.tables.datasets.dataset import is_two_classes

    keys = map(key_of, options.overrides)
    if options.loss or table["loss"] != "squared_error" or {"dataset.loss", "model.loss"} & set(keys):
        return False
    return options.positive is not None or is_two_classes(table)


def _study(
    command: str, options: Namespace, typed: Sequence[str], fixed: dict[str, Any] | None = None
) -> int:
    """`fixed` holds settings of the dataset that no option gives."""
    from kanbench.pipeline.cli.app import launch, own_dataset

    for word in options.overrides:
        if key_of(word) in ("dataset", "datasets"):
            raise InputError(f"{word}: `{command}` takes its table from FILE.")
    if command == "fit" and options.time and options.group:
        raise InputError(
            "`fit` holds out rows by --time or by --group, not both. `compare` tests each in turn."
        )
    reading = [word for word in options.overrides if word.startswith("dataset.read.")]
    words = [word for word in options.overrides if word not in reading]
    table = _table_settings(command, options, reading) | (fixed or {})
    if not fixed and _classifies(options, table):
        table["loss"] = LOG_LOSS
    if not any(key_of(word) == "experiment" for word in words):
        experiment = _comparison_for(table["loss"]) if command == "compare" else command
        words.insert(0, f"experiment={experiment}")
    elif command == "compare" and not any(key_of(word) == "compare" for word in words):
        words.insert(0, "compare=railway")
    words += formula_words(options.formula, options.constant)
    if options.max_size is not None:
        words.append(f"++model.max_size={options.max_size}")
    if options.rung is not None:
        words.append(f"++model.rung={options.rung}")
    if options.dimensionless:
        words.append("++model.dimensionless=true")
    for key in ("tolerance", "bounds"):
        if (value := getattr(options, key)) is not None:
            words.append(structured(f"++model.{key}", value))
    if options.intervals:
        words.append(f"++model.calibration_fraction={_CALIBRATION_FRACTION}")
    if options.out is not None:
        words.append(literal("out", options.out))
    return launch([own_dataset(escape(table)), *words], typed)


def _reuse(command: str, options: Namespace, typed: Sequence[str]) -> int:
    from kanbench.pipeline.cli.reuse import from_saved

    table, words = from_saved(command, options)
    as_fit = vars(parser_for("fit").parse_args(["FILE"])) | vars(options)
    return _study(
        "fit", Namespace(**as_fit | {"rung": None, "overrides": words + options.overrides}), typed, table
    )


def _help() -> str:
    """Hydra's help page, without the half second that it takes to start Hydra."""
    import yaml

    conf = resource("conf")
    template = yaml.safe_load((conf / "hydra/help/kanbench.yaml").read_bytes())["template"]
    groups = (
        f"{group}: {', '.join(sorted(path.stem for path in (conf / group).glob('*.yaml')))}"
        for group in ("dataset", "model", "experiment")
    )
    return template.replace("$APP_CONFIG_GROUPS", "\n".join(groups)).rstrip()


def _dispatch(words: Sequence[str]) -> int:
    command = words[0] if words else "--help"
    if command in ("--help", "-h"):
        print(_help())
        return 0
    if command == "--version":  # Hydra would answer with its own
        from importlib.metadata import version

        print(f"kanbench {version('kanbench')}")
        return 0
    if command not in COMMANDS:
        from kanbench.pipeline.cli.app import launch

        if "=" not in command and command[:1] not in "-~":
            close = get_close_matches(command, COMMANDS) or COMMANDS
            raise InputError(
                f"{command!r} is neither a command nor KEY=VALUE. Did you mean: {', '.join(close)}?"
            )
        return launch(words, words)
    options = parse(command, words[1:])
    if command in ("fit", "compare"):
        return _study(command, options, words)
    if command in ("refit", "score"):
        return _reuse(command, options, words)
    if command == "ui":
        from kanbench.pipeline.tracking.ui import serve_ui

        serve_ui(options.folder, options.uri, options.port)
    elif command == "report":
        from kanbench.pipeline.cli.report import report

        report(options)
    else:
        from kanbench.pipeline.cli import saved

        getattr(saved, command)(options)
    return 0


def main(words: Sequence[str] | None = None) -> int:
    """Without `words` this is the program itself, which reads its arguments and owns the process."""
    os.environ.update(ONE_THREAD)
    if words is None:
        set_up_process()
    return guarded(lambda: _dispatch(sys.argv[1:] if words is None else words))
