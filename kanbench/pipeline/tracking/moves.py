"""An outputs folder that was moved. MLflow stores absolute paths, and has no call to change them."""

import os
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Any
from urllib.parse import urlsplit
from urllib.request import url2pathname

from kanbench.pipeline.progress import say
from kanbench.pipeline.tracking.mirror import MOST_RUNS, Mirror
from kanbench.pipeline.tracking.store import ARTIFACTS, Store

if TYPE_CHECKING:
    from mlflow import MlflowClient

_FORMER_NAME, REPLACED = "kanbench.former_name", "kanbench.replaced"


def follow_move(store: Store) -> None:
    """Set aside each experiment whose files are no longer where it says, and mirror its run folders again."""
    if store.database is None:
        return
    client = store.client()
    with store.lock:
        for old in client.search_experiments():
            place = old.artifact_location
            is_ours = place.startswith("file:") and place.endswith(f"/{ARTIFACTS}")
            if not is_ours or place == store.artifacts or REPLACED in old.tags:
                continue
            name = old.tags.get(_FORMER_NAME, old.name)  # an earlier attempt may have been interrupted
            say(f"{store.database.parent} has moved, so its runs are logged again in the experiment {name}.")
            client.set_experiment_tag(old.experiment_id, _FORMER_NAME, name)
            client.rename_experiment(old.experiment_id, f"{name} (before move {old.experiment_id})")
            mirror = Mirror(store, name)
            for folder in _model_folders(client, old, store.database.parent):
                mirror.log(folder.parents[1], folder.parent.name, folder.name)
            client.set_experiment_tag(old.experiment_id, REPLACED, "true")


def _model_folders(client: "MlflowClient", experiment: Any, outputs: Path) -> Iterator[Path]:
    """Where the experiment's results are now, oldest first: they moved with the outputs folder, or stayed."""
    former = Path(url2pathname(urlsplit(experiment.artifact_location).path)).parent
    query = "tags.folder LIKE '%'"
    for run in reversed(client.search_runs([experiment.experiment_id], query, max_results=MOST_RUNS)):
        logged = Path(run.data.tags["folder"])
        places = [logged]
        if logged.drive == former.drive:
            places.insert(0, (outputs / os.path.relpath(logged, former)).resolve())
        yield from [place for place in places if (place.parents[1] / "run.json").exists()][:1]
