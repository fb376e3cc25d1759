"""Sources meet by their times and their spaces, or are refused."""

import nibabel
import numpy as np
import pytest
from scipy import ndimage

from napari_scfnet import Notice, Stack, fuse, read, write
from napari_scfnet.align.grids import common_grid, pixel_map
from napari_scfnet.align.register import register
from napari_scfnet.core.stack import geometry

VALUES = np.random.default_rng(0).random((6, 20, 24)).astype(np.float32)


def series(step, unit, **more):
    return Stack(VALUES, "TYX", scale={"T": step}, units={"T": unit}, **more)


@pytest.mark.parametrize("other", [series(1, "min"), series(60.5, "s"), Stack(VALUES, "TYX")])
def test_series_whose_times_agree_are_paired(other):
    assert fuse([series(60, "s"), other], method="max").scale["T"] == 60


@pytest.mark.parametrize(
    ("first", "second", "message"),
    [
        (series(10, "s"), series(1, "min"), "10 and 60 s apart"),
        (series(10, "s"), series(10, "min"), "10 and 600 s apart"),
        (series(10, None), series(60, None), "10 and 60 apart"),
        (series(10, "s", origin={"T": 0}), series(10, "s", origin={"T": 30}), "0 and 30 s"),
    ],
)
def test_series_whose_times_differ_are_refused(first, second, message):
    for sources in ([first, second], [VALUES[0], first, second]):
        with pytest.raises(ValueError, match=message):
            fuse(sources, method="max")


def test_planes_of_different_spacings_are_not_paired_by_number():
    stacks = [
        Stack(VALUES, **geometry(np.eye(4), "µm")),
        Stack(VALUES, scale={"Z": 2}, units={"Z": "µm"}),
    ]
    with pytest.raises(ValueError, match="plane spacing"):
        fuse(stacks, method="max")


def nifti(folder, world, shift=0):
    image = nibabel.Nifti1Image(VALUES.T, None)
    image.header.set_xyzt_units("mm")
    image.set_sform(np.eye(4) + shift * np.eye(4, k=3), world)
    nibabel.save(image, folder / f"{world}.nii")
    return read(folder / f"{world}.nii")


def test_nifti_spaces_are_not_overlaid(tmp_path):
    write(nifti(tmp_path, "mni"), tmp_path / "a.ome.tif")
    for atlas in (nifti(tmp_path, "mni"), read(tmp_path / "a.ome.tif")):
        for world in ("scanner", "talairach"):
            with pytest.raises(ValueError, match="lies in MNI space"):
                fuse([atlas, nifti(tmp_path, world, 3)], method="max")
        fuse([atlas, nifti(tmp_path, "aligned", 3)], method="max")
    with pytest.warns(Notice, match="pixel for pixel"):
        fuse([atlas, nifti(tmp_path, "scanner")], method="max")


def test_the_result_lies_in_the_base_s_space(tmp_path):
    sources = [nifti(tmp_path, "aligned"), nifti(tmp_path, "scanner")]
    assert fuse(sources, method="max").world == "aligned"
    with pytest.raises(ValueError, match="Make one of them the base"):
        fuse([*sources, nifti(tmp_path, "mni", 3)], method="max")


def test_a_nifti_without_a_place_is_not_mirrored(tmp_path):
    sources = [nifti(tmp_path, "scanner"), nifti(tmp_path, "unknown")]
    fused = fuse(sources, method="mean", ranges=(0, 1), dtype="float32")
    np.testing.assert_allclose(fused.load(), VALUES, atol=1e-6)


def test_unplaced_fields_of_different_sizes_are_noted_or_refused():
    def plane(step):
        return Stack(VALUES[0], scale=dict.fromkeys("YX", step), units=dict.fromkeys("YX", "µm"))

    with pytest.warns(Notice, match="corners are taken to meet"):
        fuse([plane(10), plane(25)], method="max")
    with pytest.raises(ValueError, match="Check their calibrations"):
        fuse([plane(0.3), plane(85)], method="max")


def texture(seed):
    return ndimage.gaussian_filter(np.random.default_rng(seed).random((170, 170)), 2)


def staining_rounds(seed):
    return Stack(texture(0)[:150, :160]), Stack(texture(seed)[9:164, 4:158])


def unrelated_scans(seed):
    far_away = np.eye(4)
    far_away[1, 3] = 900
    return (
        Stack(texture(0)[:150, :160], frame_of_reference="a", **geometry(np.eye(4), "mm")),
        Stack(texture(seed)[9:164, 4:158], frame_of_reference="b", **geometry(far_away, "mm")),
    )


def registered(base, source):
    grid = common_grid(base, [source])
    start = pixel_map(grid, source, to_register=True)
    return start @ register(base, source, grid, start, "shift", range(1)).matrix


@pytest.mark.parametrize("pair", [staining_rounds, unrelated_scans])
def test_what_no_geometry_relates_is_registered_or_refused(pair):
    assert registered(*pair(0))[1:3, 3] == pytest.approx([-9, -4], abs=0.2)
    with pytest.raises(ValueError, match="too weak"):
        registered(*pair(1))
    with pytest.raises(ValueError, match="Align them"):
        fuse(pair(0), method="max")


@pytest.mark.parametrize("axes", [0, 1, 2, (0, 1, 2)])
def test_arrays_with_negative_strides(tmp_path, axes):
    flipped = np.flip((255 * VALUES).astype(np.uint8), axes)
    for values in (flipped, flipped[:1]):
        fused = fuse([values, values], method="max", ranges=(0, 255), dtype="uint8")
        np.testing.assert_array_equal(fused, values)
    write(Stack(flipped), tmp_path / "a.tif")
    np.testing.assert_array_equal(read(tmp_path / "a.tif").load(), flipped)
