"""Which device runs the network, and how tiles share it."""

import itertools
import re
import sys
import threading
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from functools import cache

import numpy as np
import torch

from napari_scfnet.core.notes import note
from napari_scfnet.network.gains import weigh_backdrop
from napari_scfnet.network.model import load_model

CPU_SIDE = 600  # of a block: about what the caches hold
GPU_SIDE = 4096
SMALLEST_SIDE = 64
STUDIED_BLOCKS = 2  # the network takes stains together, up to so many blocks' worth of them

OUT_OF_MEMORY = re.compile("out of memory|can't allocate memory")
CPU = torch.device("cpu")

_cores = torch.get_num_threads()
_cpu_users: set[int] = set()
_turns: dict[torch.device, AbstractContextManager[object]] = {CPU: nullcontext()}
_thread = threading.local()  # its `halvings` of the side, while a device is short of memory


@cache
def resolve(name: str) -> torch.device:
    """The device with this name; "auto" is CUDA, else an MPS that works, else the CPU."""
    if name == "auto":
        name = _best_name()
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


@contextmanager
def turn(device: torch.device) -> Iterator[None]:
    """A GPU serves one thread at a time: CUDA is no faster with more, and MPS crashes."""
    with _turns.setdefault(device, threading.RLock()), _memory_errors(device):
        yield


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
            _take_cores(_cores)


@contextmanager
def _memory_errors(device: torch.device) -> Iterator[None]:
    """Only CUDA has a class of its own for running out of memory."""
    try:
        yield
    except RuntimeError as error:
        if not (isinstance(error, torch.OutOfMemoryError) or OUT_OF_MEMORY.search(str(error))):
            raise
        raise MemoryError(f"The device {device} is out of memory.") from None


def note_cores() -> None:
    """Take the main thread's `torch.set_num_threads` as the number of cores to share."""
    global _cores
    if threading.current_thread() is threading.main_thread() and not _cpu_users:
        _cores = torch.get_num_threads()


def share_cores() -> None:
    """Adjust this thread's share as other tiles start and finish."""
    _take_cores(max(1, _cores // max(1, len(_cpu_users))))


def _take_cores(count: int) -> None:
    if count != torch.get_num_threads():  # setting them empties torch's cache of convolutions
        torch.set_num_threads(count)


def keep_freed_memory() -> None:
    """glibc maps and faults in every large tensor anew, until it has once freed a larger block."""
    np.empty(31 << 20, np.uint8)


def block_side(device: torch.device) -> int:
    usual = CPU_SIDE if device.type == "cpu" else GPU_SIDE
    return max(SMALLEST_SIDE, usual >> getattr(_thread, "halvings", 0))


def study_pixels(device: torch.device) -> int:
    return STUDIED_BLOCKS * block_side(device) ** 2


def run(device: torch.device, work: Callable[..., None], *arguments: object) -> None:
    """Call `work` with the device and the arguments, in smaller blocks while memory runs out."""
    try:
        for _thread.halvings in itertools.count():
            try:
                with using(device):
                    return work(device, *arguments)
            except MemoryError:
                if block_side(device) == SMALLEST_SIDE:
                    raise
    finally:
        _thread.halvings = 0


def _best_name() -> str:
    if torch.cuda.is_available():
        if _cuda_works():
            return "cuda"
        note("This PyTorch cannot compute on this machine's GPU, so the CPU is used.")
    elif torch.backends.mps.is_available():
        if _mps_works():
            return "mps"
        note("This PyTorch computes wrong values on this Mac's GPU, so the CPU is used.")
    return "cpu"


def _cuda_works() -> bool:
    """A card is listed even if this build of torch has no kernels for it."""
    try:
        return bool(torch.ones(1, device="cuda").add_(1).item() == 2)
    except (RuntimeError, AssertionError):
        return False


def _mps_works() -> bool:
    """Some builds compute wrong values without an error, so compare with the CPU."""
    model = load_model("general")
    mps = torch.device("mps")
    shrunk = torch.rand(
        3, 2, 1, 32, 32, dtype=torch.float32, generator=torch.Generator().manual_seed(0)
    )
    try:
        with turn(mps):
            found, _ = weigh_backdrop(model.on(mps), shrunk.to(mps), (0, 0), 1)
            expected, _ = weigh_backdrop(model.network, shrunk, (0, 0), 1)
            return torch.allclose(found.cpu(), expected, atol=2e-3)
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
