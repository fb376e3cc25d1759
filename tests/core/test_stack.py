"""The record says how an image was made, and decides nothing else."""

from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from conftest import specimen

from napari_scfnet import Stack, fuse, read, write
from napari_scfnet.core.contrast import contrast_limits
from napari_scfnet.core.progress import Phase
from napari_scfnet.core.record import Record

COLOUR = np.arange(10, 310, dtype="u2").reshape(10, 10, 3)


def phases_of(job):
    phases = set()
    job(lambda phase, done, total: phases.add(phase))
    return phases


def test_any_mapping_becomes_a_record():
    stack = Stack(COLOUR, "YXS", record={"version": "1"})
    assert isinstance(stack.record, Record)
    assert stack.record.version == "1"
    assert not Stack(COLOUR, "YXS").record


def test_a_record_changes_neither_contrast_nor_values(tmp_path):
    stack = Stack(COLOUR, "YXS", record={"version": "1"})
    write(stack, tmp_path / "a.zarr")
    assert contrast_limits(stack) == contrast_limits(read(tmp_path / "a.zarr")) == (10, 309)
    with pytest.raises(ValueError, match="uint8"):
        write(stack, tmp_path / "a.imagej.tif")


def test_a_fused_picture_has_the_full_scale_without_its_record(tmp_path):
    fused = fuse([Stack(source) for source in specimen()], method="max", color=True)
    bare = replace(fused, record=Record())
    write(bare, tmp_path / "a.zarr")
    assert contrast_limits(read(tmp_path / "a.zarr")) == (0, 65535)
    write(bare, tmp_path / "a.imagej.tif")
    assert read(tmp_path / "a.imagej.tif").dtype == np.uint8


def test_a_result_of_an_earlier_version_has_the_full_scale():
    assert read(Path(__file__).parents[1] / "stored" / "result.ome.tif").full_scale


def test_copying_a_result_is_not_called_fusing(tmp_path, well):
    fused = fuse(read(well), method="max").select(Y=slice(0, 50))
    first = tmp_path / "a.zarr"
    assert phases_of(fused.load) == {Phase.FUSING}
    assert phases_of(lambda progress: write(fused, first, progress=progress)) == {Phase.FUSING}
    copying = phases_of(lambda progress: write(read(first), tmp_path / "b.zarr", progress=progress))
    assert copying == {Phase.WRITING}
