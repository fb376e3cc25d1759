"""Other libraries' arrays: their values, their cost, and the files behind them."""

import gc
import mmap
import pickle
from collections import Counter

import cloudpickle
import dask
import dask.array as da
import h5py
import numpy as np
import pytest
import xarray
import zarr
from dask.callbacks import Callback
from hypothesis import given
from hypothesis import strategies as st

from napari_scfnet import Stack, fuse, read, write
from napari_scfnet.core import cache, dask_array
from napari_scfnet.core.adapters import as_lazy

PIXELS = np.random.default_rng(0).integers(0, 4000, (2, 70, 90), dtype="u2")
LOADS = Counter()


def counted_plane(number, side):
    LOADS[number] += 1
    return np.broadcast_to(np.arange(side, dtype="u2") + number, (side, side))


@pytest.fixture
def planes():
    """Two dask arrays of one chunk each."""
    LOADS.clear()
    return [da.from_delayed(dask.delayed(counted_plane)(n, 600), (600, 600), "u2") for n in (0, 1)]


@given(
    chunks=st.tuples(st.integers(1, 2), st.integers(9, 70), st.integers(9, 90)),
    key=st.tuples(st.integers(0, 1), st.slices(70), st.slices(90)),
    small_chunk=st.sampled_from([1, 2**16]),
)
def test_a_dask_array_reads_as_numpy_does(chunks, key, small_chunk):
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(dask_array, "SMALL_CHUNK", small_chunk)
        lazy = as_lazy(da.from_array(PIXELS, chunks) + 1)
        np.testing.assert_array_equal(lazy[key], (PIXELS + 1)[key])


def test_a_small_read_from_very_many_chunks_runs_few_tasks(monkeypatch):
    sizes = []
    get = dask.get

    def recording(graph, keys, **options):
        sizes.append(len(graph))
        return get(graph, keys, **options)

    monkeypatch.setattr(dask, "get", recording)
    array = da.ones((100_000, 100_000), dtype="u2", chunks=100) + 1
    assert (as_lazy(array)[50:150, 50:150] == 2).all()
    assert max(sizes) <= 12
    assert not any(layer.is_materialized() for layer in array.dask.layers.values())


def test_global_callbacks_are_left_out_of_a_read(planes):
    with Callback(start=lambda graph: pytest.fail("a callback ran")):
        as_lazy(planes[0])[:5, :5]
        as_lazy(planes[0])[:, :]


@pytest.mark.parametrize("spill_bytes", [2**24, 2**10])
def test_a_chunk_larger_than_a_tile_is_loaded_once(planes, monkeypatch, spill_bytes):
    monkeypatch.setattr(cache, "SPILL_BYTES", spill_bytes)
    fused = fuse([Stack(plane) for plane in planes], method="max", tile=128)
    values = fused.load()
    assert max(LOADS.values()) <= 2  # the survey takes so small an image whole
    np.testing.assert_array_equal(values, fuse(list(dask.compute(*planes)), method="max"))


def test_copies_of_an_array_share_its_chunks_until_it_goes(planes):
    lazy = as_lazy(planes[0])
    sent = cloudpickle.dumps(lazy)
    for _ in range(2):
        pickle.loads(sent)[:5, :5]
    assert LOADS[0] == 1
    del lazy
    gc.collect()
    pickle.loads(sent)[:5, :5]
    assert LOADS[0] == 2


def test_a_chunk_too_large_to_keep_is_never_read_whole():
    class Endless:
        shape = (100_000, 100_000)
        dtype = np.dtype("u2")
        ndim = 2

        def __getitem__(self, key):
            part = np.broadcast_to(np.uint16(7), self.shape)[key]
            assert part.size <= 25
            return part

    assert (as_lazy(da.from_array(Endless(), chunks=-1, name=False))[:5, :5] == 7).all()


@pytest.mark.parametrize("chunks", [None, (1, 32, 32)])
def test_an_h5py_dataset_is_a_source(tmp_path, chunks):
    with h5py.File(tmp_path / "a.h5", "w") as file:
        stack = Stack(file.create_dataset("pixels", data=PIXELS, chunks=chunks), "CYX")
        assert stack.files == (tmp_path / "a.h5",)
        expected = fuse(list(PIXELS), method="max")
        np.testing.assert_array_equal(fuse(stack, method="max").load(), expected)
        as_volumes = fuse([file["pixels"], file["pixels"]], method="max")
        np.testing.assert_array_equal(as_volumes, fuse([PIXELS, PIXELS], method="max"))


class Wrapper:
    def __init__(self, array):
        self._array = array
        self.shape = array.shape
        self.dtype = array.dtype

    def __getitem__(self, key):
        return self._array[key]


OPAQUE = {
    "inline": lambda store: da.from_zarr(store / "0", inline_array=True),
    "optimized": lambda store: dask.optimize(da.from_zarr(store / "0") + 0)[0],
    "delayed": lambda store: da.from_delayed(
        dask.delayed(lambda: read(store).load())(), PIXELS.shape, "u2"
    ),
    "xarray": lambda store: xarray.DataArray(da.from_zarr(store / "0", inline_array=True)),
    "wrapper": lambda store: Wrapper(zarr.open_array(store / "0", mode="r")),
    "url": lambda store: read(store.as_uri()).array,
}


@pytest.mark.parametrize("kind", OPAQUE)
@pytest.mark.parametrize("weights", [None, [0, 0, 1]])
def test_what_might_be_a_source_is_not_replaced(tmp_path, kind, weights):
    store = tmp_path / "a.zarr"
    write(Stack(PIXELS, "CYX"), store)
    sources = [Stack(OPAQUE[kind](store), "CYX"), Stack(PIXELS[0])]
    fused = fuse(sources, method="max", weights=weights)
    with pytest.raises((FileExistsError, ValueError), match=r"might be a source|the input"):
        write(fused.select(Y=slice(0, 50)), store, overwrite=True)
    np.testing.assert_array_equal(read(store).load(), PIXELS)
    write(fused, tmp_path / "new.zarr", overwrite=True)


@pytest.mark.parametrize("opened", [np.asarray, zarr.array])
def test_arrays_in_memory_may_replace_an_image(tmp_path, opened):
    write(Stack(PIXELS, "CYX"), tmp_path / "a.zarr")
    fused = fuse(Stack(opened(PIXELS), "CYX"), method="max")
    write(fused, tmp_path / "a.zarr", overwrite=True)
    assert read(tmp_path / "a.zarr").axes == "YX"


def test_the_file_behind_a_view_of_a_memory_map_is_seen(tmp_path):
    path = tmp_path / "a.raw"
    PIXELS.tofile(path)
    assert as_lazy(np.asarray(np.memmap(path, "u2", "r", shape=PIXELS.shape))[0]).files == (path,)
    with path.open("rb") as file:
        nameless = mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ)
    assert as_lazy(np.frombuffer(nameless, "u2")).may_read_other_files


@pytest.mark.parametrize("method", ["scfnet", "max"])
@pytest.mark.parametrize("opened", [read, lambda path: da.from_zarr(path, inline_array=True)])
def test_what_is_sent_to_a_worker_does_not_grow_with_the_image(tmp_path, method, opened):
    path = tmp_path / "slide.zarr"
    zarr.create_array(
        path, shape=(2, 100_000, 100_000), chunks=(1, 512, 512), dtype="u2", dimension_names="cyx"
    )
    slide = opened(path)
    fused = fuse(slide if isinstance(slide, Stack) else Stack(slide, "CYX"), method=method)
    assert len(cloudpickle.dumps(fused.array)) < 10**6
