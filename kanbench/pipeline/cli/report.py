"""`kanbench report`: a saved run, drawn again by this version."""

from argparse import Namespace
from pathlib import Path

import yaml

from kanbench.errors import InputError
from kanbench.pipeline.plan.settings import Tracking
from kanbench.pipeline.run.folder import hold
from kanbench.pipeline.status import error_message
from kanbench.pipeline.tracking.tracker import mirror_models
from kanbench.report.redraw import redraw
from kanbench.report.results import SavedRun
from kanbench.report.summary import terminal_summary


def report(options: Namespace) -> None:
    root = Path(options.folder).expanduser()
    if not (root / "run.json").is_file():
        inside = sorted(root.glob("*/run.json"))
        hint = f"Did you mean {inside[-1].parent}?" if inside else "Name the folder that a run wrote."
        raise InputError(f"{root} holds no run.json. {hint}")
    with hold(root):
        try:
            redraw(root)
            summary = terminal_summary(root)
        except InputError:
            raise
        except (LookupError, TypeError, ValueError, yaml.YAMLError) as error:
            raise InputError(
                f"{root} cannot be drawn: a file in it is damaged, or is from a later kanbench "
                f"({error_message(error)})."
            ) from error
        if options.mlflow:
            _mirror(SavedRun(root))
    print(summary)


def _mirror(run: SavedRun) -> None:
    settings = Tracking(
        enabled=True, uri=None, experiment=run.config["tracking"]["experiment"], log_rows=False
    )
    models = [(case.name, model) for case in run.cases for model in case.models]
    if cause := mirror_models(settings, run.folder, models):
        raise InputError(f"The report is drawn, but MLflow cannot be used ({cause}).")
