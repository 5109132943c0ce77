"""KANLib's Tables I and II (Hoever and Schiele, arXiv:2606.17927): eight variants on California Housing.

    python -m scripts.nn_kanlib [--data california_housing.csv] [--seeds 20] [--pykan] [--device cuda]

Widths [8, 30, 1], grid 10, cubic, Adam at 0.001 on batches of 1,024. Every seed has the same 80/20 split.
"""

import argparse
import time
from itertools import product
from pathlib import Path
from typing import Any

import pandas as pd
import torch
from joblib import Parallel, delayed
from sklearn.datasets import fetch_california_housing
from sklearn.model_selection import train_test_split
from tqdm import tqdm

from kanbench.errors import InputError
from kanbench.files import write_text
from kanbench.models.base.extras import require
from kanbench.models.base.scaling import Scaling
from kanbench.nn import KAN, train
from kanbench.nn.runtime import find_device, isolated

TARGET = "MedHouseVal"
VARIANTS = {
    "default": {},
    "no residual": {"residual": False},
    "no spline weight": {"spline_weight": False},
    "plain": {"residual": False, "spline_weight": False},
}
# Mean validation RMSE of 20 runs, from Table II; pykan's is from Table I.
PUBLISHED = dict(
    zip(
        [*product(("bspline", "rbf"), VARIANTS), ("pykan", "default")],
        [0.5399, 0.5350, 0.5498, 0.5455, 0.5470, 0.5454, 0.5586, 0.5552, 0.5434],
        strict=True,
    )
)


def read_split(path: Path | None) -> list[torch.Tensor]:
    """Training and validation inputs, scaled to [-1, 1] by the training rows, then their targets."""
    try:
        table = (
            fetch_california_housing(as_frame=True).frame if path is None else pd.read_csv(path, dtype=float)
        )
    except (OSError, ValueError) as error:
        raise InputError(
            f"Cannot read California Housing ({error}). Give a CSV file of it with --data."
        ) from error
    if TARGET not in table or table.shape[1] != 9:
        raise InputError(f"{path} must have eight inputs and {TARGET}, as scikit-learn's table does.")
    X, y = table.drop(columns=TARGET).to_numpy(), table[[TARGET]].to_numpy()
    X_train, X_validation, *targets = train_test_split(X, y, test_size=0.2, random_state=42)
    scaling = Scaling.min_max(X_train, centred=True)
    arrays = scaling.transform(X_train), scaling.transform(X_validation), *targets
    return [torch.tensor(array, dtype=torch.float32) for array in arrays]


def run(
    split: list[torch.Tensor], basis: str, variant: str, seed: int, epochs: int, device: torch.device
) -> dict[str, Any]:
    x, x_validation, y, y_validation = split
    with isolated(seed, device):
        if basis == "pykan":
            model = (
                require("kan", "paper")
                .KAN([8, 30, 1], 10, 3, seed=seed, auto_save=False, device=device)
                .speed()
            )
        else:
            model = KAN([8, 30, 1], basis, grid=10, k=3, **VARIANTS[variant]).to(device)
        error = train(model, (x, y), (x_validation, y_validation), epochs=epochs, seed=seed).validation[-1]
        return {
            "basis": basis,
            "variant": variant,
            "seed": seed,
            "rmse": error**0.5,
            "r2": 1 - error / y_validation.var(correction=0).item(),
            "parameters": sum(p.numel() for p in model.parameters() if p.grad is not None),
            "inference_ms": inference_ms(model.to("cpu"), x_validation[:1000]),
        }


@torch.no_grad()
def inference_ms(model: torch.nn.Module, x: torch.Tensor) -> float:
    """For these rows one at a time, on the CPU."""
    model(x[:1])  # compiles the kernels
    start = time.process_time()
    for row in x.split(1):
        model(row)
    return 1e3 * (time.process_time() - start)


def summarise(runs: pd.DataFrame) -> pd.DataFrame:
    table = runs.groupby(["basis", "variant"], sort=False).agg(
        parameters=("parameters", "first"),
        rmse=("rmse", "mean"),
        rmse_std=("rmse", "std"),
        r2=("r2", "mean"),
        r2_std=("r2", "std"),
        inference_ms=("inference_ms", "median"),
    )
    return table.assign(published_rmse=table.index.map(PUBLISHED)).round(4).round({"inference_ms": 0})


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("--data", type=Path, help="default: scikit-learn downloads it")
    parser.add_argument("--seeds", type=int, default=5)
    parser.add_argument("--epochs", type=int, default=300)
    parser.add_argument("--pykan", action="store_true", help="also train pykan, as in Table I")
    parser.add_argument("--device", default="cpu")
    parser.add_argument("--jobs", type=int, default=-1, help="processes; default: one for each core")
    parser.add_argument(
        "--out", type=Path, default=Path("outputs/kanlib/runs.csv"), help="a row for each run"
    )
    arguments = parser.parse_args()
    if min(arguments.seeds, arguments.epochs) < 1:
        parser.error("--seeds and --epochs must be at least 1")
    cases = [case for case in PUBLISHED if arguments.pykan or case[0] != "pykan"]
    runs = []
    try:
        device, split = find_device(arguments.device), read_split(arguments.data)
        tasks = [
            delayed(run)(split, *case, seed, arguments.epochs, device)
            for seed in range(arguments.seeds)
            for case in cases
        ]
        for result in tqdm(
            Parallel(arguments.jobs, return_as="generator")(tasks), total=len(tasks), disable=None
        ):
            runs.append(result)
            write_text(arguments.out, pd.DataFrame(runs).to_csv(index=False))
    except InputError as error:
        parser.exit(1, f"{error}\n")
    print(summarise(pd.DataFrame(runs)).to_string())


if __name__ == "__main__":
    main()
