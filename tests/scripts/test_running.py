import json

import pytest

from kanbench.files import write_text
from scripts.bench import jobs, running
from scripts.bench.jobs import Job


def test_only_our_results_go_stale_when_the_engine_changes(tmp_path, monkeypatch):
    made = [Job("heat", method, "dataset", {"spec": "heat"}) for method in jobs.OURS + jobs.PEERS]
    for job in made:
        text, path = job.arguments(tmp_path)
        write_text(path, json.dumps({"job": json.loads(text)}))
    assert not any(job.is_stale(tmp_path) for job in made)
    monkeypatch.setattr(jobs, "engine_version", lambda: "another")
    assert all(job.result(tmp_path) for job in made)
    assert tuple(job.method for job in made if job.is_stale(tmp_path)) == jobs.OURS


@pytest.mark.parametrize(("cpu_seconds", "kept"), [([20, 28, 30], 28), ([20, 26, 25], None)])
def test_a_timed_peer_is_repeated_until_it_had_a_core(cpu_seconds, kept, tmp_path, monkeypatch):
    attempts = iter(cpu_seconds)

    def attempt(job, folder):
        write_text(job.path(folder), json.dumps({"cpu_seconds": next(attempts), "wall_seconds": 30}))

    monkeypatch.setattr(running, "_in_own_process", attempt)
    ((job, error),) = running.run([Job("a", "operon_front", "dataset", {})], tmp_path, workers=2)
    assert (job.result(tmp_path) or {}).get("cpu_seconds") == kept
    assert error is None if kept else "too busy" in error
