"""Written files, checked by readers that are not ours; and what must never be lost."""

import errno
import json
import os
import pickle
from dataclasses import replace
from pathlib import Path

import dask.array as da
import nibabel
import numpy as np
import ome_types
import pytest
import tifffile
import yaozarrs
import zarr
from conftest import save_ome, specimen
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image
from scipy.spatial.transform import Rotation

from napari_scfnet import Stack, fuse, read, write
from napari_scfnet.formats.output import staging
from napari_scfnet.formats.registry import WRITERS
from napari_scfnet.formats.tiff import ome_tiff

FORMATS = {name: writer.suffixes[0] for name, writer in WRITERS.items()}
ODD = ["a b#%41 µ", '<i>&amp; "x"']


def random_turn(seed):
    # The generator goes by position, since SciPy has renamed its keyword.
    return Rotation.random(None, np.random.default_rng(seed)).as_matrix()


def calibrated(shape, axes, dtype="u2", **more):
    values = np.random.default_rng(0).integers(0, 250, shape).astype(dtype)
    scale = {a: step for a, step in {"T": 30, "Z": 2, "Y": 0.5, "X": 0.25}.items() if a in axes}
    units = {a: "s" if a == "T" else "µm" for a in scale}
    return Stack(values, axes, scale=scale, units=units, origin={"Y": -7, "X": 12.5}, **more)


@pytest.mark.parametrize("format", FORMATS)
@given(st.sampled_from(["YX", "ZYX", "TYX", "TZYX"]), st.booleans(), st.integers(0, 99))
def test_values_geometry_and_record_survive(tmp_path_factory, format, axes, color, seed):
    axes = "YX" if format == "png" else axes
    shape = np.random.default_rng(seed).integers(2, 6, len(axes))
    base = calibrated(shape, axes, "u1", orientation=random_turn(seed))
    fused = fuse([base, base], method="mean", color=color)
    path = tmp_path_factory.mktemp("out") / f"a{FORMATS[format]}"
    write(fused, path, format=format)
    found = read(path)
    assert {a: n for a, n in found.sizes.items() if n > 1} == fused.sizes
    np.testing.assert_array_equal(found.load().squeeze(), fused.load())
    np.testing.assert_allclose(found.affine(), base.affine(), atol=1e-6)
    assert (found.units, found.scale.get("T")) == (base.units, base.scale.get("T"))
    assert found.record == fused.record
    assert [p.name for p in path.parent.iterdir()] == [path.name]


@pytest.mark.parametrize("format", [name for name in FORMATS if name != "png"])
def test_odd_names_survive(tmp_path, format):
    path = tmp_path / ODD[0] / f"{ODD[0]} <&{FORMATS[format]}"
    stack = calibrated((2, 3, 20, 30), "CZYX", channels=ODD, name=ODD[1])
    write(stack, path, format=format)
    assert read(path).channels == ODD
    np.testing.assert_array_equal(read(path).load().squeeze(), stack.load())


@pytest.mark.parametrize(("format", "version"), [("ome-zarr", "0.5"), ("ome-zarr-0.4", "0.4")])
def test_ome_zarr_is_valid_and_has_a_true_pyramid(tmp_path, format, version):
    stack = calibrated(
        (2, 2, 37, 4301), "CZYX", tile=700, channels=["a", "b"], colors=[(1, 0, 1), None]
    )
    write(stack, tmp_path / "a.zarr", format=format)
    yaozarrs.validate_zarr_store(tmp_path / "a.zarr")
    group = zarr.open_group(tmp_path / "a.zarr", mode="r")
    about = group.attrs.get("ome", group.attrs)
    assert about.get("version", about["multiscales"][0].get("version")) == version
    assert (group["0"].shards is not None) == (version == "0.5")
    expected = stack.load()
    for dataset in about["multiscales"][0]["datasets"]:
        np.testing.assert_array_equal(group[dataset["path"]], expected)
        expected = staging.halve(expected)
    assert dataset["coordinateTransformations"] == [
        {"type": "scale", "scale": [1, 2, 8, 4]},
        {"type": "translation", "translation": [0, 0, -7 + 7.5 * 0.5, 12.5 + 7.5 * 0.25]},
    ]
    assert read(tmp_path / "a.zarr").colors[0] == (1, 0, 1)


def test_halving_averages():
    assert staging.halve(np.array([[0, 2, 9], [65535, 65535, 9]], np.uint16)).tolist() == [
        [32768, 9]
    ]


@pytest.mark.parametrize("is_big", [False, True])
def test_ome_tiff_is_valid_tiled_and_has_a_pyramid(tmp_path, monkeypatch, is_big):
    if is_big:
        monkeypatch.setattr(ome_tiff, "CLASSIC_BYTES", 1000)
    stack = calibrated((2, 2, 40, 2500), "CZYX", channels=ODD, colors=[(1, 0, 1), (0, 1, 0)])
    write(stack, tmp_path / "a.tif")
    with tifffile.TiffFile(tmp_path / "a.tif") as tiff:
        pixels = ome_types.from_xml(tiff.ome_metadata, validate=True).images[0].pixels
        assert tiff.pages[0].is_tiled
        assert tiff.is_bigtiff == is_big
        np.testing.assert_array_equal(tiff.asarray(), stack.load())
        np.testing.assert_array_equal(tiff.asarray(level=1), staging.halve(stack.load()))
    assert [(c.name, c.color.as_hex()) for c in pixels.channels] == [
        (ODD[0], "#f0f"),
        (ODD[1], "#0f0"),
    ]
    assert (pixels.physical_size_x, pixels.physical_size_x_unit.value) == (0.25, "µm")
    assert [(plane.position_x, plane.position_y) for plane in pixels.planes] == [(12.5, -7)] * 4


def test_nifti_has_the_base_s_affine(tmp_path):
    affine = np.eye(4)
    affine[:3] = np.column_stack([random_turn(1) * [-1, 2, 3], [5, -6, 7]])
    values = np.random.default_rng(0).random((9, 8, 7), np.float32)
    nibabel.save(nibabel.Nifti1Image(values, affine), tmp_path / "ct.nii")
    ct = read(tmp_path / "ct.nii")
    write(fuse([ct, ct], method="max", ranges=(0, 1), dtype="float32"), tmp_path / "out.nii.gz")
    image = nibabel.load(tmp_path / "out.nii.gz")
    np.testing.assert_allclose([image.get_sform(), image.get_qform()], [affine] * 2, atol=1e-5)
    np.testing.assert_array_equal(image.dataobj, values)
    assert (
        json.loads(image.header.extensions[0].content)["napari-scfnet"]["record"]["sources"][0][
            "file"
        ]
        == "ct.nii"
    )


def test_imagej_and_png_are_calibrated_for_other_programs(tmp_path):
    stack = calibrated((2, 2, 3, 20, 30), "TCZYX")
    write(stack, tmp_path / "a.tif", format="imagej")
    with tifffile.TiffFile(tmp_path / "a.tif") as tiff:
        tags = tiff.imagej_metadata
        assert (tags["unit"], tags["spacing"], tags["finterval"], tiff.pages[0].resolution) == (
            "um",
            2,
            30,
            (4, 2),
        )
        np.testing.assert_array_equal(tiff.asarray(), stack.load().swapaxes(1, 2))
    write(stack.select(T=0, C=1, Z=2), tmp_path / "a.png")
    with Image.open(tmp_path / "a.png") as picture:
        np.testing.assert_array_equal(picture, stack.load()[0, 1, 2])
        assert picture.info["dpi"] == pytest.approx((25400 * 4, 25400 * 2))


@pytest.mark.parametrize(
    ("name", "format", "message"),
    [
        ("a.png", None, "one plane"),
        ("a.jpg", None, "no format"),
        ("a.zarr", "imagej", "not as"),
        ("a.tif", "imagej", "int32"),
    ],
)
def test_what_a_format_cannot_hold_is_refused_first(tmp_path, name, format, message):
    with pytest.raises(ValueError, match=message):
        write(calibrated((2, 8, 9), "ZYX", "i4"), tmp_path / name, format=format)
    assert not list(tmp_path.iterdir())


def snapshot(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


@pytest.mark.parametrize(
    "output",
    [
        "outer.zarr/in.zarr",
        "outer.zarr",
        "outer.zarr/in.zarr/0/new.tif",
        "link.zarr",
        "link.zarr/new.zarr",
    ],
)
@pytest.mark.parametrize(
    "opener",
    [
        read,
        lambda path: Stack(da.from_zarr(path / "0") + 1, "CYX"),
        lambda path: Stack(read(path).data, "CYX"),
        lambda path: Stack(zarr.open_array(path / "0", mode="r"), "CYX"),
    ],
)
def test_an_output_never_touches_an_input(tmp_path, well, output, opener):
    source = tmp_path / "outer.zarr" / "in.zarr"
    write(read(well), source)
    (tmp_path / "link.zarr").symlink_to(source)
    before = snapshot(tmp_path)
    if opener is not read and output.endswith("new.zarr"):
        output = "link.zarr/0/new.zarr"
    with pytest.raises(ValueError, match="input"):
        write(fuse(opener(source), method="max"), tmp_path / output, overwrite=True)
    assert snapshot(tmp_path) == before


def test_overwrite_replaces_only_an_earlier_image(tmp_path, well):
    stack = read(well)
    for name in ("old.zarr", "labelled.zarr"):
        write(stack.select(C=0), tmp_path / name)
    for name in ("labelled.zarr/labels", "thesis.zarr"):
        (tmp_path / name).mkdir()
        (tmp_path / name / "work.txt").write_text("years of it")
    (tmp_path / "notes.tif").write_text("no image")
    before = snapshot(tmp_path)
    with pytest.raises(FileExistsError, match="exists already"):
        write(stack, tmp_path / "old.zarr")
    for name in ("labelled.zarr", "thesis.zarr", "notes.tif"):
        with pytest.raises(FileExistsError, match="not replaced"):
            write(stack, tmp_path / name, overwrite=True)
    assert snapshot(tmp_path) == before
    write(stack, tmp_path / "old.zarr", overwrite=True)
    assert read(tmp_path / "old.zarr").axes == "CYX"


class TestInterrupted:
    @pytest.fixture
    def job(self, tmp_path, monkeypatch):
        """Writes to a disk that fills up after `room` tiles; returns how many were written."""
        source, written, call = (
            save_ome(tmp_path / "in.tif", specimen((520, 3000))),
            [],
            staging.TileWriter.__call__,
        )

        def run(name="out.zarr", room=99, **options):
            def limited(sweep, tile):
                if tile[0] >= room:
                    raise OSError(errno.ENOSPC, "No space left on device")
                file = call(sweep, tile)
                written.append(tile[0])
                return file

            written.clear()
            monkeypatch.setattr(staging.TileWriter, "__call__", limited)
            write(
                fuse(read(source), **{"method": "max", "tile": 512} | options),
                tmp_path / name,
                overwrite=True,
            )
            return len(written)

        return run

    @pytest.mark.parametrize("suffix", [".zarr", ".tif"])
    def test_the_same_call_goes_on_and_the_earlier_image_lasts_until_then(
        self, job, tmp_path, suffix
    ):
        everything = job(f"whole{suffix}")
        job(f"out{suffix}", method="mean")
        earlier = read(tmp_path / f"out{suffix}").load()
        with pytest.raises(OSError, match="No space"):
            job(f"out{suffix}", room=9)
        np.testing.assert_array_equal(read(tmp_path / f"out{suffix}").load(), earlier)
        assert job(f"out{suffix}") <= everything - 5
        whole, resumed = (read(tmp_path / f"{name}{suffix}") for name in ("whole", "out"))
        for expected, found in zip((whole, *whole.levels), (resumed, *resumed.levels), strict=True):
            np.testing.assert_array_equal(found.load(), expected.load())
        assert not list(tmp_path.glob(".*"))

    @pytest.mark.parametrize("change", ["input", "settings", "region"])
    def test_a_changed_job_starts_afresh(self, job, tmp_path, change):
        everything, region = job("whole.zarr"), {"X": slice(0, 2999)}
        with pytest.raises(OSError, match="No space"):
            job(room=9, region=region)
        assert not (tmp_path / "out.zarr").exists()
        if change == "input":
            os.utime(tmp_path / "in.tif")
        options = {
            "settings": {"weights": [1, 2]},
            "region": {"region": {"X": slice(1, 3000)}},
        }.get(change, {})
        assert job(**{"region": region} | options) == everything


def test_two_runs_cannot_write_one_output(tmp_path, well):
    def second_run(phase, done, total):
        with pytest.raises(OSError, match="Another run"):
            write(read(well), tmp_path / "a.zarr")

    write(read(well), tmp_path / "a.zarr", progress=second_run)
    np.testing.assert_array_equal(read(tmp_path / "a.zarr").data, specimen())


def test_a_stack_whose_pixels_were_replaced_is_not_taken_for_its_file(well):
    stack = read(well)
    assert stack.array.identity
    assert pickle.loads(pickle.dumps(stack)).array.identity == stack.array.identity
    assert replace(stack, array=stack.data + 1).array.identity is None


@pytest.mark.parametrize("change", ["flip", "shift", "turn"])
def test_geometry_that_another_program_changed_wins_over_the_stamp(tmp_path, change):
    write(calibrated((4, 5, 6), "ZYX"), tmp_path / "ours.nii")
    ours = nibabel.load(tmp_path / "ours.nii")
    affine = ours.affine.copy()
    if change == "shift":
        affine[:3, 3] += 10
    elif change == "turn":
        affine[:3, :3] = Rotation.from_euler("z", 5, degrees=True).as_matrix() @ affine[:3, :3]
    changed = nibabel.Nifti1Image(np.asarray(ours.dataobj), affine, ours.header)
    changed = ours.as_reoriented([[0, -1], [1, 1], [2, 1]]) if change == "flip" else changed
    changed.to_filename(tmp_path / "changed.nii")
    write(read(tmp_path / "changed.nii"), tmp_path / "again.nii")
    np.testing.assert_allclose(
        nibabel.load(tmp_path / "again.nii").affine, changed.affine, atol=1e-5
    )


def test_a_changed_unit_wins_over_the_stamp(tmp_path):
    write(calibrated((5, 6), "YX"), tmp_path / "a.zarr")
    header = tmp_path / "a.zarr" / "zarr.json"
    header.write_text(header.read_text().replace("micrometer", "millimeter"))
    assert read(tmp_path / "a.zarr").units["X"] == "mm"


@pytest.mark.parametrize(("world", "shear", "codes"), [("mni", 0, (4, 4)), ("scanner", 1, (1, 0))])
def test_nifti_keeps_its_world_and_claims_no_false_qform(tmp_path, world, shear, codes):
    image = nibabel.Nifti1Image(np.ones((4, 5, 6), "u1"), None)
    image.set_sform(np.eye(4) + shear * np.diag([0, 1, 0], 1), world)
    image.to_filename(tmp_path / "a.nii")
    write(fuse([read(tmp_path / "a.nii")] * 2, method="max"), tmp_path / "b.nii")
    header = nibabel.load(tmp_path / "b.nii").header
    assert (header["sform_code"], header["qform_code"]) == codes


@pytest.mark.parametrize("format", FORMATS)
def test_min_is_white_survives_and_progress_ends(tmp_path, format):
    path, told = tmp_path / f"a{FORMATS[format]}", []
    stack = calibrated((5, 6), "YX", inverted=True)
    write(stack, path, format=format, progress=lambda *news: told.append(news))
    assert read(path).inverted
    assert told[-1][1] == told[-1][2]


@pytest.mark.parametrize("name", ["a.nii.gz", "a.imagej.tif"])
def test_colour_goes_to_eight_bits_where_a_format_has_no_more(tmp_path, well, name):
    write(fuse(read(well), color=True), tmp_path / name)
    expected = fuse(read(well), color=True, dtype="uint8").load()
    np.testing.assert_allclose(read(tmp_path / name).load().squeeze(), expected, atol=1)


def test_ome_tiff_is_calibrated_for_programs_that_read_no_xml(tmp_path):
    write(calibrated((5, 6), "YX"), tmp_path / "a.tif")
    with tifffile.TiffFile(tmp_path / "a.tif") as tiff:
        assert tiff.pages[0].get_resolution("micrometer") == pytest.approx((4, 2))


def test_a_kill_while_replacing_a_store_does_not_block_the_next_run(tmp_path, well, monkeypatch):
    output, replace_path = tmp_path / "a.zarr", Path.replace

    def killed(path, target):
        if target == output:
            raise KeyboardInterrupt
        return replace_path(path, target)

    for _ in range(2):
        write(read(well).select(C=0), tmp_path / "earlier.zarr")
        (tmp_path / "earlier.zarr").rename(output)
        with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
            patch.setattr(Path, "replace", killed)
            write(read(well), output, overwrite=True)
    write(read(well), output, overwrite=True)
    np.testing.assert_array_equal(read(output).load(), specimen())
