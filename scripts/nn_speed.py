"""Time kanbench.nn against pykan in its speed() mode: eager, float32, one thread.

    python -m scripts.nn_speed [--rounds 10] [--device cuda] [--case kanlib]

The models take turns, and each keeps its best round, so other work on the machine barely moves the ratios.
"""

import argparse
import math
import time
from collections.abc import Callable

import kan
import pandas as pd
import torch

from kanbench.nn import KAN
from kanbench.nn.runtime import find_device, isolated

CASES = {"kanlib": ([8, 30, 1], 10), "grid-100": ([8, 30, 1], 100), "wide": ([128, 128], 10)}
BATCH = 1024
ROUND_SECONDS = 0.05

Job = Callable[[], object]


def training_step(model: torch.nn.Module, x: torch.Tensor, y: torch.Tensor) -> Job:
    optimizer = torch.optim.Adam(model.parameters(), lr=1e-3)

    def step() -> None:
        with torch.enable_grad():
            optimizer.zero_grad()
            torch.nn.functional.mse_loss(model(x), y).backward()
            optimizer.step()

    return step


def jobs(widths: list[int], grid: int, device: torch.device) -> dict[tuple[str, str], Job]:
    x = torch.rand(BATCH, widths[0], device=device) * 2 - 1
    y = torch.sin(x.sum(1, keepdim=True)).expand(-1, widths[-1])
    models = {
        "pykan": kan.KAN(list(widths), grid, 3, auto_save=False, device=device).speed(),
        "bspline": KAN(widths, "bspline", grid, device=device),
        "rbf": KAN(widths, "rbf", grid, device=device),
    }
    row = x[:1].clone()
    found = {("training step", name): training_step(model, x, y) for name, model in models.items()}
    found |= {("one row", name): (lambda model=model: model(row)) for name, model in models.items()}
    network, values = models["bspline"].to_network(), row.cpu().double().numpy()
    found["one row", "frozen Network"] = lambda: network.predict(values)
    return found


@torch.no_grad()
def seconds(job: Job, calls: int, device: torch.device) -> float:
    """For one call. CPU time leaves out other processes; a GPU needs the wall clock."""
    clock = time.perf_counter if device.type == "cuda" else time.process_time
    start = clock()
    for _ in range(calls):
        job()
    if device.type == "cuda":
        torch.cuda.synchronize(device)
    return (clock() - start) / calls


def measure(case: str, rounds: int, device: torch.device) -> pd.DataFrame:
    timed = jobs(*CASES[case], device)
    calls = {}
    for key, job in timed.items():
        seconds(job, 1, device)  # compiles the kernels
        calls[key] = math.ceil(ROUND_SECONDS / max(seconds(job, 2, device), 1e-5))
    times = pd.DataFrame(
        [{key: seconds(job, calls[key], device) for key, job in timed.items()} for _ in range(rounds)]
    )
    best = times.min().to_dict()
    return pd.DataFrame(
        {
            "case": case,
            "task": task,
            "model": name,
            "ms": 1e3 * value,
            "times faster": best[task, "pykan"] / value,
        }
        for (task, name), value in best.items()
    )


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("--rounds", type=int, default=10)
    parser.add_argument("--device", default="cpu")
    parser.add_argument("--case", choices=CASES, action="append", help="default: all")
    arguments = parser.parse_args()
    device = find_device(arguments.device)
    with isolated(0, device):
        table = pd.concat(measure(case, arguments.rounds, device) for case in arguments.case or CASES)
    print(table.to_string(index=False, formatters={"ms": "{:.3f}".format, "times faster": "{:.1f}".format}))


if __name__ == "__main__":
    main()
