"""Run one function over many tiles, on threads or on a dask cluster, a few at a time."""

import itertools
import math
import sys
import threading
import time
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import FIRST_COMPLETED, ThreadPoolExecutor, wait
from functools import partial
from typing import Any, TypeVar

from dask.system import CPU_COUNT

from napari_scfnet.core.notes import collecting_notes, note
from napari_scfnet.core.progress import Phase, Progress, quiet

Item = TypeVar("Item")
Result = TypeVar("Result")

WORKERS: int = min(CPU_COUNT, 16)  # more threads only queue for the interpreter
HEARTBEAT = 0.2  # seconds between progress calls while tiles are under way
FEW_PIXELS = 2**19  # on no more, threads only wait for each other to leave the interpreter

_thread = threading.local()


class Stopped(Exception):  # noqa: N818
    """The job was called off."""


def stop_if_called_off() -> None:
    """Let a long task end early once its job has failed or been cancelled."""
    if _is_task() and _thread.called_off.is_set():
        raise Stopped


def on_threads(
    function: Callable[[Item], Result], items: Iterable[Item], waiting: Callable[[], None]
) -> Iterator[tuple[Item, Result]]:
    """Yield each item with its result as it finishes; call `waiting` every so often."""
    if _is_task():  # all threads are taken, and more would multiply the memory
        yield from _in_turn(function, items, waiting)
        return
    called_off = threading.Event()
    queue = iter(items)
    pool = ThreadPoolExecutor(WORKERS, "scfnet", initializer=_begin_task, initargs=(called_off,))
    running: dict[Any, Item] = {}
    told: set[str] = set()
    try:
        while True:
            for item in itertools.islice(queue, 2 * WORKERS - len(running)):
                running[pool.submit(_with_notes, function, item)] = item
            if not running:
                return
            waiting()
            for future in wait(running, HEARTBEAT, FIRST_COMPLETED).done:
                yield running.pop(future), _passed_on(future.result(), told)
    finally:
        called_off.set()
        pool.shutdown(cancel_futures=True)


def gather(
    function: Callable[[Item], Result],
    items: list[Item],
    phase: Phase,
    progress: Progress,
    pixels: float = math.inf,
) -> list[Result]:
    """`map` on threads, with progress.

    A job on few `pixels` stays in this thread, unless someone follows it and might call it off.
    """
    results: dict[int, Result] = {}
    total = len(items)
    run = _in_turn if pixels <= FEW_PIXELS and progress is quiet else on_threads
    for index, result in run(
        lambda index: function(items[index]),
        range(total),
        lambda: progress(phase, len(results), total),
    ):
        results[index] = result
    progress(phase, total, total)
    return [results[index] for index in range(total)]


def free_workers() -> int:
    """How many items `on_threads` would work on at once."""
    return 1 if _is_task() else WORKERS


def _in_turn(
    function: Callable[[Item], Result], items: Iterable[Item], waiting: Callable[[], None]
) -> Iterator[tuple[Item, Result]]:
    for item in items:
        stop_if_called_off()
        waiting()
        yield item, function(item)


def on_cluster_or_threads(
    function: Callable[[Item], Result],
    items: Iterable[Item],
    tick: Callable[[Phase], None],
    phase: Phase,
) -> Iterator[tuple[Item, Result]]:
    """Like `on_threads`, but on the cluster when a `dask.distributed` client is active.

    `tick` is called with `phase`, or with what is being waited for.
    """
    client = None if _is_task() else _active_client()
    if client is None:
        yield from on_threads(function, items, partial(tick, phase))
        return
    from distributed import CancelledError, KilledWorker

    try:
        yield from _on_cluster(client, function, iter(items), tick, phase)
    except (CancelledError, KilledWorker, RuntimeError) as error:
        if isinstance(error, RuntimeError) and client.status == "running":
            raise
        raise ConnectionError(
            "The cluster lost its scheduler, or one task lost several workers, perhaps for lack of "
            "memory. Run again to go on."
        ) from error


def _on_cluster(
    client: Any,
    function: Callable[[Item], Result],
    queue: Iterator[Item],
    tick: Callable[[Phase], None],
    phase: Phase,
) -> Iterator[tuple[Item, Result]]:
    from distributed import as_completed

    # As a task's result, the function reaches each worker once and outlives a worker's death.
    shared = client.submit(_same, function, pure=False)
    finishing = as_completed()
    running: dict[Any, Item] = {}
    told: set[str] = set()
    try:
        while True:
            threads = sum(client.nthreads().values())
            room = max(0, 2 * max(1, threads) - len(running))
            for item in itertools.islice(queue, room):
                future = client.submit(_as_task, shared, item, pure=False)
                running[future] = item
                finishing.add(future)
            if not running:
                return
            tick(phase if threads else Phase.WAITING)
            deadline = time.monotonic() + HEARTBEAT
            while not finishing.has_ready() and time.monotonic() < deadline:
                time.sleep(0.005)
            for future in finishing.next_batch(block=False):
                yield running.pop(future), _passed_on(future.result(), told)
    finally:
        for future in running:
            future.release()


def has_cluster() -> bool:
    """Whether `on_cluster_or_threads` would send its work to other processes."""
    return not _is_task() and _active_client() is not None


def _active_client() -> Any:
    distributed = sys.modules.get("distributed")
    try:
        return distributed and distributed.default_client()
    except ValueError:
        return None


def _begin_task(called_off: threading.Event) -> None:
    _thread.called_off = called_off


def _is_task() -> bool:
    return hasattr(_thread, "called_off")


def _same(value: Item) -> Item:
    return value


def _as_task(function: Callable[[Item], Result], item: Item) -> tuple[Result, list[str]]:
    _begin_task(threading.Event())
    try:
        return _with_notes(function, item)
    finally:
        del _thread.called_off


def _with_notes(function: Callable[[Item], Result], item: Item) -> tuple[Result, list[str]]:
    with collecting_notes() as notes:
        return function(item), notes


def _passed_on(outcome: tuple[Result, list[str]], told: set[str]) -> Result:
    """A task's result. Its notes become the caller's, each once however many tasks give it."""
    result, notes = outcome
    for text in notes:
        if text not in told:
            told.add(text)
            note(text)
    return result
