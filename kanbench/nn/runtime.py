"""torch's process-wide state, set for one fit and then put back."""

from collections.abc import Iterator
from contextlib import contextmanager

import torch

from kanbench.errors import InputError


def find_device(name: str) -> torch.device:
    """The device of that name, if this machine has it."""
    try:
        device = torch.device(name)
    except (RuntimeError, TypeError):
        device = None
    if device is None or device.type not in ("cpu", "cuda"):
        raise InputError(f"device must be cpu, cuda or cuda:N, not {name!r}.")
    if device.type == "cuda" and (device.index or 0) >= torch.cuda.device_count():
        raise InputError(
            f"device={name} is not available: torch {torch.__version__} finds "
            f"{torch.cuda.device_count()} CUDA devices. Use device=cpu, or a CUDA build of torch and a GPU."
        )
    return device


@contextmanager
def isolated(seed: int, device: torch.device, dtype: torch.dtype = torch.float32) -> Iterator[None]:
    """Seeded, on one thread and with denormal numbers flushed to zero.

    One thread is the quickest for small networks, and makes results independent of the number of cores.
    Adam's moments for unused weights decay into denormals, on which processors are many times slower.
    """
    threads, default_dtype = torch.get_num_threads(), torch.get_default_dtype()
    was_flushing = torch.tensor(1e-30, dtype=torch.float32).mul(1e-10).item() == 0  # torch has no getter
    with torch.random.fork_rng([device] if device.type == "cuda" else []), torch.enable_grad():
        torch.manual_seed(seed)
        torch.set_num_threads(1)
        torch.set_default_dtype(dtype)
        torch.set_flush_denormal(True)
        try:
            yield
        finally:
            torch.set_flush_denormal(was_flushing)
            torch.set_default_dtype(default_dtype)
            torch.set_num_threads(threads)
