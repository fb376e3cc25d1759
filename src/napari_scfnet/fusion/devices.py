"""Which device runs the network, and how tiles share it."""

import re
import sys
import threading
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from functools import cache

import numpy as np
import torch

from napari_scfnet.network.model import load_model

CPU_WINDOWS = 24  # per batch, over all sources: about what the caches hold
GPU_WINDOWS = 2048

CPU = torch.device("cpu")

_cores = torch.get_num_threads()
_cpu_users: set[int] = set()
_turns: dict[torch.device, AbstractContextManager[object]] = {CPU: nullcontext()}
_batches: dict[torch.device, int] = {}


@cache
def resolve(name: str) -> torch.device:
    """The device with this name; "auto" is CUDA, else an MPS that works, else the CPU."""
    if name == "auto":
        name = "cuda" if torch.cuda.is_available() else "mps" if _mps_works() else "cpu"
    match = re.fullmatch(r"cpu|mps|cuda(?::(\d+))?", name)
    if match is None:
        raise ValueError(f"There is no device {name!r}. Choose auto, cpu, cuda, cuda:N or mps.")
    if name == "cpu" or (name == "mps" and torch.backends.mps.is_available()):
        return torch.device(name)
    count = torch.cuda.device_count()
    if name == "mps" or int(match[1] or 0) >= count:
        raise ValueError(
            f"This PyTorch cannot use {name}. Choose cpu, or install a GPU build of PyTorch."
        )
    return torch.device("cuda", int(match[1] or _worker_number() % count))


def turn(device: torch.device) -> AbstractContextManager[object]:
    """A GPU serves one thread at a time: CUDA is no faster with more, and MPS crashes."""
    return _turns.setdefault(device, threading.RLock())


@contextmanager
def using(device: torch.device) -> Iterator[None]:
    """Take a turn on a GPU, or a fair share of the CPU's cores, for inference in this thread."""
    with torch.inference_mode(), turn(device):
        if device != CPU:
            yield
            return
        _cpu_users.add(threading.get_ident())
        try:
            share_cores()
            yield
        finally:
            _cpu_users.discard(threading.get_ident())
            torch.set_num_threads(_cores)


def note_cores() -> None:
    """Take the main thread's `torch.set_num_threads` as the number of cores to share."""
    global _cores
    if threading.current_thread() is threading.main_thread() and not _cpu_users:
        _cores = torch.get_num_threads()


def share_cores() -> None:
    """Adjust this thread's share as other tiles start and finish."""
    share = max(1, _cores // max(1, len(_cpu_users)))
    if share != torch.get_num_threads():
        torch.set_num_threads(share)


def keep_freed_memory() -> None:
    """glibc maps and faults in every large tensor anew, until it has once freed a larger block."""
    np.empty(31 << 20, np.uint8)


def batch_size(device: torch.device) -> int:
    return _batches.get(device, CPU_WINDOWS if device.type == "cpu" else GPU_WINDOWS)


def shrink_batch(device: torch.device) -> None:
    """Halve the batch after the device ran out of memory."""
    if batch_size(device) == 1:
        _batches.pop(device, None)  # another program may have had it, for a while
        raise MemoryError(f"The device {device} is out of memory. Use a smaller tile, or the CPU.")
    _batches[device] = batch_size(device) // 2


def _mps_works() -> bool:
    """Some builds compute wrong values without an error, so compare with the CPU."""
    if not torch.backends.mps.is_available():
        return False
    model = load_model("general")
    mps = torch.device("mps")
    windows = torch.rand(2, 1, 128, 128, generator=torch.Generator().manual_seed(0))
    try:
        with turn(mps):
            found = model.on(mps).mix(windows.to(mps), 1).cpu()
        return torch.allclose(found, model.network.mix(windows, 1), atol=2e-3)
    except RuntimeError:
        return False


def _worker_number() -> int:
    """The number that ends this dask worker's name, so that each worker takes its own GPU."""
    distributed = sys.modules.get("distributed")
    try:
        name = str(distributed.get_worker().name) if distributed else ""
    except ValueError:
        name = ""
    return int(re.findall(r"\d+", "0 " + name)[-1])
