"""A dask array as a lazy one."""

import itertools
import math
import sys
import threading
import uuid
import weakref
from collections.abc import Iterator, Mapping
from contextlib import nullcontext
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import dask
import numpy as np
from dask.highlevelgraph import HighLevelGraph

from napari_scfnet.core.backing import backing_of
from napari_scfnet.core.cache import ArrayCache
from napari_scfnet.core.lazy import Box, Lazy, extent, overlaps

SMALL_CHUNK = 2**16  # values; fewer are quick to compute again
LARGE_CHUNK_BYTES = 2**28  # larger chunks of an array are computed one at a time
MOST_CHUNK_BYTES = 2**31  # larger ones are left to dask, which may manage to read a part alone

_chunks = ArrayCache(most_files=128, disk_bytes=2**33)


class _ChunkPart(NamedTuple):
    """What one chunk gives to a box."""

    key: tuple[Any, ...]
    chunk_shape: tuple[int, ...]
    within: Box
    target: Box


class DaskArray(Lazy):
    """A part of it costs no more for the whole being large, and large chunks are computed once.

    Any task may open any file, so `files` holds only those that are in plain sight.
    """

    def __init__(self, array: Any) -> None:
        super().__init__(array.shape, array.dtype)
        self.array = array
        self._owner = uuid.uuid4().hex  # the same in every copy that a worker gets
        self._prepare()
        self.files = tuple(dict.fromkeys(_files_in(self._graph)))
        self._starts = [[0, *itertools.accumulate(sides)] for sides in array.chunks]
        self._is_on_cluster = _holds_futures(self._graph)
        weakref.finalize(self, _chunks.forget, self._owner)

    def _prepare(self) -> None:
        """Make what is not pickled. A graph gathers a list of all its keys, so we use a copy."""
        graph = self.array.__dask_graph__()
        if not isinstance(graph, HighLevelGraph):
            graph = HighLevelGraph.from_collections(self.array.name, graph)
        self._graph = HighLevelGraph(graph.layers, graph.dependencies)
        self._one_at_a_time = threading.Lock()

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_graph": None, "_one_at_a_time": None}

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state)
        self._prepare()

    def read(self, box: Box) -> np.ndarray:
        if self._is_on_cluster:  # only the cluster has its chunks
            return np.asarray(self.array[box], self.dtype)
        if math.prod(self.array.chunksize) * self.dtype.itemsize > MOST_CHUNK_BYTES:
            part = self.array[box].compute(scheduler="synchronous", callbacks=())
            return np.asarray(part, self.dtype)
        values = np.empty(extent(box), self.dtype)
        uncached = []
        for part in self._parts(box):
            if self._is_worth_keeping(part, values.size):
                load = partial(self._load, part)
                chunk = _chunks.get((self._owner, part.key), part.chunk_shape, self.dtype, load)
                values[part.target] = chunk.read(part.within)
            else:
                uncached.append(part)
        if uncached:
            self._compute_into(values, uncached)
        return values

    def _parts(self, box: Box) -> Iterator[_ChunkPart]:
        for along_axes in itertools.product(*map(overlaps, box, self._starts)):
            index, within, target = zip(*along_axes, strict=True)
            shape = tuple(sides[i] for sides, i in zip(self.array.chunks, index, strict=True))
            yield _ChunkPart((self.array.name, *index), shape, within, target)

    def _is_worth_keeping(self, part: _ChunkPart, box_size: int) -> bool:
        """Whether other reads of this size would compute the same large chunk again."""
        size = math.prod(part.chunk_shape)
        if size < max(SMALL_CHUNK, box_size // 4) or extent(part.within) == part.chunk_shape:
            return False
        layer = self._graph.layers[self.array.name]
        is_in_memory = layer.is_materialized() and isinstance(
            _content(layer.get(part.key)), np.ndarray
        )
        return not is_in_memory

    def _load(self, part: _ChunkPart) -> Iterator[np.ndarray]:
        is_large = math.prod(part.chunk_shape) * self.dtype.itemsize > LARGE_CHUNK_BYTES
        with self._one_at_a_time if is_large else nullcontext():
            [chunk] = _run(self._graph.cull({part.key}), [part.key])
            yield np.asarray(chunk)

    def _compute_into(self, values: np.ndarray, parts: list[_ChunkPart]) -> None:
        """One run shares what the chunks have in common, and lets go of each once it is copied."""

        def copy(part: _ChunkPart, chunk: Any) -> None:
            values[part.target] = np.asarray(chunk)[part.within]

        needed = self._graph.cull({part.key for part in parts})
        copies = {
            (f"copy-{self._owner}", number): (partial(copy, part), part.key)
            for number, part in enumerate(parts)
        }
        _run(dict(needed) | copies, list(copies))


def _run(graph: Mapping[Any, Any], keys: list[Any]) -> Any:
    # The caller is a task already, and dask's global callbacks, which napari's cache is one of,
    # are not safe to share between threads.
    return dask.get(dict(graph), keys, callbacks=())


def _holds_futures(graph: HighLevelGraph) -> bool:
    """Asked about the whole array, `futures_of` would spell out a task for every chunk."""
    distributed = sys.modules.get("distributed")
    return distributed is not None and any(
        distributed.futures_of(list(layer.values()))
        for layer in graph.layers.values()
        if layer.is_materialized()
    )


def _files_in(graph: HighLevelGraph) -> Iterator[Path]:
    """The files of arrays that have a layer to themselves, as `from_array` usually gives them."""
    for layer in graph.layers.values():
        if layer.is_materialized() and len(layer) == 1:
            [content] = map(_content, layer.values())
            yield from content.files if isinstance(content, Lazy) else backing_of(content).files


def _content(node: Any) -> Any:
    """A graph holds data bare, or in a node that gives it when called."""
    from dask.task_spec import DataNode

    return node() if isinstance(node, DataNode) else node
