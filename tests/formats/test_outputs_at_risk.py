"""Runs that meet a locked output, a changing input or a worker with a disk of its own."""

import os
import shutil
from pathlib import Path

import dask.array as da
import numpy as np
import pytest
import tifffile
from conftest import save_ome, specimen

from napari_scfnet import Stack, fuse, read, write
from napari_scfnet.formats.output import staging


@pytest.fixture
def locked(monkeypatch):
    """The paths onto which no finished result can be renamed."""
    paths = set()
    replace_path = Path.replace

    def refusing(path, target):
        if target in paths:
            raise PermissionError(13, "Access is denied")
        return replace_path(path, target)

    monkeypatch.setattr(Path, "replace", refusing)
    return paths


@pytest.mark.parametrize("name", ["out.tif", "out.zarr", "out.nii.gz"])
def test_a_failed_rename_keeps_the_tiles_and_the_earlier_image(
    tmp_path, well, locked, monkeypatch, name
):
    output = tmp_path / name
    write(read(well), output)
    fused = fuse(read(well), method="max")
    locked.add(output)
    with pytest.raises(OSError, match="close it there"):
        write(fused, output, overwrite=True)
    assert read(output).sizes["C"] == 2
    locked.clear()
    monkeypatch.delattr(staging.TileWriter, "__call__")
    write(fused, output, overwrite=True)
    np.testing.assert_array_equal(read(output).load().squeeze(), fused.load())
    assert not list(tmp_path.glob(".*"))


def test_a_failed_rename_keeps_a_result_that_could_not_be_resumed(tmp_path, locked):
    values = specimen()[0]
    locked.add(tmp_path / "out.tif")
    with pytest.raises(OSError, match="kept as") as caught:
        write(Stack(values), tmp_path / "out.tif")
    kept = str(caught.value).partition("kept as ")[2].removesuffix(".")
    np.testing.assert_array_equal(read(kept).load(), values)


@pytest.mark.parametrize("kind", ["file", "folder", "memory map"])
def test_an_input_that_changes_during_a_run_gives_no_result(tmp_path, kind):
    (tmp_path / "in").mkdir()
    for z in (1, 2):
        tifffile.imwrite(tmp_path / "in" / f"z{z}.tif", specimen()[0])
    path = tmp_path / "in" / "z2.tif"
    os.utime(path, (0, 0))
    openers = {
        "file": lambda: read(path),
        "folder": lambda: read(path.parent),
        "memory map": lambda: Stack(tifffile.memmap(path, mode="r")),
    }

    def change(phase, done, total):
        with path.open("r+b") as file:
            file.seek(1000)
            file.write(b"new")

    with pytest.raises(OSError, match=r"z2\.tif changed"):
        write(openers[kind](), tmp_path / "out.zarr", progress=change)
    assert not (tmp_path / "out.zarr").exists()


@pytest.mark.parametrize("format", ["ome-zarr", "ome-zarr-0.4"])
def test_tiles_that_do_not_arrive_are_an_error(tmp_path, monkeypatch, format):
    call = staging.TileWriter.__call__

    def elsewhere(writer, tile):
        file = call(writer, tile)
        shutil.move(writer.targets[0].store.root, tmp_path / "the worker's disk")
        return file

    monkeypatch.setattr(staging.TileWriter, "__call__", elsewhere)
    values = np.zeros((700, 700), np.uint8)
    values[-1, -1] = 1
    with pytest.raises(OSError, match="Every worker must see"):
        write(Stack(values), tmp_path / "out.zarr", format=format)


@pytest.mark.parametrize("length", [8, 120, 240])
def test_work_paths_are_little_longer_than_the_output_s(tmp_path, well, length):
    output = tmp_path / f"{'n' * length}.tif"
    lengths = []

    def measure(*_):
        # A chunk that zarr is just writing has a longer name of zarr's own for a moment.
        chunks = [path for path in tmp_path.glob(".*/t/*/c/*/*/*") if path.suffix != ".partial"]
        lengths.extend(len(str(path)) for path in chunks)

    write(read(well), output, progress=measure)
    assert max(lengths) - len(str(output)) <= (22 if length == 8 else 0)


def test_an_input_whose_channels_were_not_chosen_is_not_replaced(tmp_path, well):
    other = save_ome(tmp_path / "other.tif", specimen(), ["a", "b"])
    fused = fuse([read(well), read(other)], channels=[0, 1], method="max")
    with pytest.raises(ValueError, match="the input"):
        write(fused, other, overwrite=True)


def test_what_an_unchosen_dask_array_might_read_is_not_replaced(tmp_path, well):
    write(read(well), tmp_path / "a.zarr")
    hidden = Stack(da.from_zarr(tmp_path / "a.zarr/0", inline_array=True), "CYX")
    fused = fuse([read(well), hidden], channels=[0, 1], method="max")
    with pytest.raises((FileExistsError, ValueError), match=r"might be a source|the input"):
        write(fused, tmp_path / "a.zarr", overwrite=True)


def test_a_file_url_is_known_as_its_file(tmp_path):
    path = save_ome(tmp_path / "a b.tif", specimen())
    with pytest.raises(ValueError, match="the input"):
        write(read(path.as_uri()), path, overwrite=True)
