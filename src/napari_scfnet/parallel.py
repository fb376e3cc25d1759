"""Run one function over many tiles, on threads or on a dask cluster, a few at a time."""

import itertools
import sys
import threading
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import FIRST_COMPLETED, ThreadPoolExecutor, wait
from typing import Any, TypeVar

from dask.system import CPU_COUNT

Item = TypeVar("Item")
Result = TypeVar("Result")
Progress = Callable[[str, int, int], None]
"""Called with the phase, the work done and its total. Whatever it raises stops the job."""

WORKERS: int = min(CPU_COUNT, 16)  # more threads only queue for the interpreter
HEARTBEAT = 0.2  # seconds between progress calls while tiles are under way

_thread = threading.local()


class Stopped(Exception):  # noqa: N818
    """The job was called off."""


def quiet(phase: str, done: int, total: int) -> None:
    """A `Progress` that shows nothing."""


def stop_if_called_off() -> None:
    """Let a long task end early once its job has failed or been cancelled."""
    if getattr(_thread, "called_off", None) and _thread.called_off.is_set():
        raise Stopped


def on_threads(
    function: Callable[[Item], Result], items: Iterable[Item], waiting: Callable[[], None]
) -> Iterator[tuple[Item, Result]]:
    """Yield each item with its result as it finishes; call `waiting` every so often."""
    called_off, queue = threading.Event(), iter(items)
    pool = ThreadPoolExecutor(WORKERS, "scfnet", setattr, (_thread, "called_off", called_off))
    running: dict[Any, Item] = {}
    try:
        while True:
            for item in itertools.islice(queue, 2 * WORKERS - len(running)):
                running[pool.submit(function, item)] = item
            if not running:
                return
            waiting()
            for future in wait(running, HEARTBEAT, FIRST_COMPLETED).done:
                yield running.pop(future), future.result()
    finally:
        called_off.set()
        pool.shutdown(cancel_futures=True)


def gather(
    function: Callable[[Item], Result], items: list[Item], phase: str, progress: Progress
) -> list[Result]:
    """`map` on threads, with progress."""
    results: dict[int, Result] = {}
    total = len(items)
    for index, result in on_threads(
        lambda index: function(items[index]),
        range(total),
        lambda: progress(phase, len(results), total),
    ):
        results[index] = result
    progress(phase, total, total)
    return [results[index] for index in range(total)]


def anywhere(
    function: Callable[[Item], Result], items: Iterable[Item], waiting: Callable[[], None]
) -> Iterator[tuple[Item, Result]]:
    """Like `on_threads`, but on the cluster when a `dask.distributed` client is active."""
    client = _active_client()
    if client is None:
        yield from on_threads(function, items, waiting)
        return
    from distributed import as_completed

    # As a task's result, the function reaches each worker once and outlives a worker's death.
    shared = client.submit(_same, function, pure=False)
    queue, finishing = iter(items), as_completed()
    running: dict[Any, Item] = {}
    try:
        while True:
            room = 2 * max(1, sum(client.nthreads().values())) - len(running)
            for item in itertools.islice(queue, max(0, room)):
                future = client.submit(_call, shared, item, pure=False)
                running[future] = item
                finishing.add(future)
            if not running:
                return
            waiting()
            for future in finishing.next_batch():
                yield running.pop(future), future.result()
    finally:
        client.cancel(list(running))


def _active_client() -> Any:
    distributed = sys.modules.get("distributed")
    try:
        return distributed and distributed.default_client()
    except ValueError:
        return None


def _same(value: Item) -> Item:
    return value


def _call(function: Callable[[Item], Result], item: Item) -> Result:
    return function(item)
