import nibabel
import numpy as np
import pytest
from conftest import specimen
from hypothesis import given
from hypothesis import strategies as st
from scipy import ndimage
from scipy.spatial.transform import Rotation

from napari_scfnet import Notice, Stack, fuse, read, write
from napari_scfnet.align import resample
from napari_scfnet.core.stack import geometry


def on_grid(base, other, **options):
    """`other`, with values in 0..1, as fusion sees it on the grid of `base`."""
    return fuse(
        [base, other], method="max", weights=[0, 1], ranges=(0, 1), dtype="float32", **options
    ).load()


def gauge(shape, affine, unit):
    """A volume whose values are one linear function of the world's millimetres."""
    world = np.tensordot(affine[:3, :3], np.indices(shape), 1).T + affine[:3, 3]
    matrix = affine.copy()
    matrix[:3] *= {"mm": 1, "µm": 1000}[unit]
    return Stack((0.5 + world @ [0.003, -0.002, 0.001]).T, "ZYX", **geometry(matrix, unit))


@given(
    st.integers(0, 1000), st.booleans(), st.sampled_from(["mm", "µm"]), st.sampled_from([16, 50])
)
def test_sources_meet_through_their_full_affines(seed, turned, unit, tile):
    rng, affines = np.random.default_rng(seed), np.tile(np.eye(4), (2, 1, 1))
    shapes = (6, 30, 40), (50, 50, 50)
    for affine, shape, steps in zip(affines, shapes, ((0.5, 1), (2, 3)), strict=True):
        turn = Rotation.random(None, rng).as_matrix() if turned else np.diag(rng.choice([-1, 1], 3))
        affine[:3, :3] = turn * rng.uniform(*steps, 3)
        affine[:3, 3] = -affine[:3, :3] @ shape / 2
    base, other = gauge(shapes[0], affines[0], "mm"), gauge(shapes[1], affines[1], unit)
    np.testing.assert_allclose(on_grid(base, other, tile=tile), base.load(), atol=1e-4)


def plane(values, step, **more):
    return Stack(values, scale={"Y": step, "X": step}, units={"Y": "µm", "X": "µm"}, **more)


def test_binned_pixels_lie_at_the_centre_of_those_they_bin():
    fine = np.add.outer(np.linspace(0, 0.5, 40), np.linspace(0, 0.5, 60))
    binned = fine.reshape(20, 2, 30, 2).mean((1, 3))
    np.testing.assert_allclose(
        on_grid(plane(fine, 0.3), plane(binned, 0.6))[1:-1, 1:-1], fine[1:-1, 1:-1], atol=1e-6
    )


def test_a_finer_source_loses_no_spot_and_is_read_in_parts(monkeypatch):
    fine = np.zeros((160, 160))
    fine[::17, ::17] = 1
    whole = on_grid(plane(np.zeros((20, 20)), 8), plane(fine, 1))
    assert whole[1:-1, 1:-1].sum() == pytest.approx(fine[8:-8, 8:-8].sum() / 64, rel=0.15)
    monkeypatch.setattr(resample, "MOST_VOXELS", 2000)
    np.testing.assert_allclose(
        on_grid(plane(np.zeros((20, 20)), 8), plane(fine, 1)), whole, atol=1e-6
    )


def test_equal_shapes_are_not_equal_grids_unless_one_is_uncalibrated():
    values = np.random.default_rng(0).random((90, 90))
    base = plane(values, 1, origin={"X": 0})
    np.testing.assert_allclose(
        on_grid(base, plane(values, 1, origin={"X": 5}))[:, 30:], values[:, 25:-5], atol=1e-6
    )
    np.testing.assert_allclose(on_grid(base, Stack(values)), values, atol=1e-6)


@pytest.mark.parametrize("invert", [(), (1,)])
def test_outside_its_field_a_source_adds_nothing_and_leaves_no_edge(invert):
    base, patch = plane(np.full((300, 300), 0.4), 1, origin={"X": 0}), np.full((60, 60), 0.5)
    other = plane(patch, 2, origin={"Y": 90, "X": 90})
    assert not on_grid(base, other, invert=invert)[:89].any()
    fused = fuse([base, other], ranges=(0, 1), dtype="float32", invert=invert).load()
    assert abs(np.diff(fused)).max() < 0.04
    assert fused[150, 150] > fused[20, 20]


@pytest.mark.parametrize(
    ("other", "message"),
    [
        (plane(np.ones((9, 9)), 1, origin={"X": 500}), "do not overlap"),
        (Stack(np.ones((9, 9))), r"\(20, 20\).*\(9, 9\).*no pixel size"),
    ],
)
def test_sources_that_cannot_be_related_are_refused(other, message):
    with pytest.raises(ValueError, match=message):
        fuse([plane(np.ones((20, 20)), 1, origin={"X": 0}), other])


def test_a_plane_serves_every_plane_of_a_stack():
    values = np.random.default_rng(0).random((5, 30, 40)).astype(np.float32)
    stack = Stack(
        values, scale={"Z": 3, "Y": 1, "X": 1}, units=dict.fromkeys("ZYX", "µm"), origin={"Z": 70}
    )
    for sources in ([plane(values[0], 1), stack], [stack, plane(values[0], 1)]):
        fused = fuse(sources, method="max", ranges=(0, 1), dtype="float32")
        np.testing.assert_array_equal(fused.data, np.maximum(values, values[0]))
        assert (fused.scale["Z"], fused.origin["Z"]) == (3, 70)
    np.testing.assert_array_equal(on_grid(plane(values[0], 1), stack, project=True), values.max(0))


def test_a_placed_slice_is_swept_along_a_stack_that_runs_downward():
    values = np.random.default_rng(0).random((5, 30, 40))
    stack = Stack(values, **geometry(np.diag([-2.0, 1, 1, 1]) + np.eye(4, k=3) * 50, "mm"))
    np.testing.assert_allclose(on_grid(stack.select(Z=2), stack), values, atol=1e-6)


def test_a_file_without_a_place_takes_that_of_its_partner():
    values = np.random.default_rng(0).random((5, 30, 40))
    placed = Stack(values, **geometry(np.diag([2.0, -1, -1, 1]), "mm"))
    loose = Stack(values, scale=placed.scale, units=placed.units)
    for pair in ((placed, loose), (loose, placed)):
        np.testing.assert_allclose(on_grid(*pair), values, atol=1e-6)


def two_modalities(shape, seed=0):
    """The same objects with unrelated brightness, each seen with its own noise."""
    rng = np.random.default_rng(seed)
    objects = np.digitize(
        ndimage.gaussian_filter(rng.normal(size=shape), (1.5, 7, 7)[-len(shape) :]) * 90,
        range(-6, 7, 2),
    )
    return [
        ndimage.gaussian_filter(rng.random(9)[objects], 1, axes=(-2, -1))
        + rng.normal(0, 0.02, shape)
        for _ in range(2)
    ]


def registration(sources, **options):
    return fuse([Stack(source) for source in sources], method="max", **options).record["sources"][
        1
    ]["registration"]


@pytest.mark.parametrize(
    ("kind", "degrees", "scale", "side"),
    [
        ("shift", 0, 1, 300),
        ("shift", 0, 1, 1700),
        ("rigid", 4, 1, 300),
        ("affine", -5, 1.03, 300),
        ("affine", 3, 0.98, 1700),
    ],
)
def test_registration_undoes_a_known_move(kind, degrees, scale, side):
    base, other = two_modalities((side, side))
    move = np.eye(3)
    move[:2, :2] = scale * Rotation.from_euler("z", degrees, degrees=True).as_matrix()[:2, :2]
    move[:2, 2] = side / 2 - move[:2, :2].sum(1) * side / 2 + [17.3, -8.6]
    (found,) = registration(
        [base, ndimage.affine_transform(other, move, mode="nearest")], align=kind
    )
    corners = np.array([[0.2, 0.2, 0.8, 0.8], [0.2, 0.8, 0.2, 0.8], [1 / side] * 4]) * side
    assert abs(move @ np.array(found["matrix"])[1:, 1:] @ corners - corners).max() < 0.4


def test_the_registered_source_is_what_gets_fused():
    other = two_modalities((200, 200))[0]
    base = 1 - other
    fused = on_grid(Stack(base), Stack(np.roll(other, (6, -9), (0, 1))), align="shift")
    assert abs(fused - other.clip(0, 1))[40:-40, 40:-40].mean() < 0.01


@pytest.mark.parametrize("kind", ["shift", "affine"])
def test_a_blurred_source_is_registered_by_its_outline(kind):
    radius = np.hypot(*np.ogrid[-1.3:1.3:256j, -1.6:1.6:256j])
    mri = (radius < 0.8) * (0.4 + 0.3 * two_modalities((256, 256))[0]) + (abs(radius - 0.95) < 0.04)
    pet = ndimage.gaussian_filter(1.0 * (radius < 0.8), 7)
    (found,) = registration([mri, np.roll(pet, (11, -7), (0, 1))], align=kind)
    assert found["shift"] == pytest.approx([0, 11, -7], abs=1)


def test_a_stack_is_registered_along_z_too():
    base, other = two_modalities((24, 150, 150))
    (found,) = registration([base, np.roll(other, (2, 5, -3), (0, 1, 2))], align="shift")
    assert found["shift"] == pytest.approx([2, 5, -3], abs=0.3)


def test_drift_is_estimated_for_each_time_point():
    base, other = two_modalities((200, 200))
    series = [
        Stack(np.stack(frames), "TYX")
        for frames in ([base] * 3, [np.roll(other, 4 * t, 1) for t in range(3)])
    ]
    found = fuse(series, method="max", drift=True).record["sources"][1]["registration"]
    assert [estimate["shift"][2] for estimate in found] == pytest.approx([0, 4, 8], abs=0.2)


@pytest.mark.parametrize("kind", ["shift", "rigid", "affine"])
@pytest.mark.parametrize("other", [two_modalities((250, 250), seed=1)[1], np.zeros((250, 250))])
def test_weak_evidence_is_said_and_moves_nothing(kind, other):
    sources = [two_modalities((250, 250))[0], other]
    with pytest.warns(Notice, match="not alignable"):
        np.testing.assert_array_equal(
            fuse(sources, align=kind, method="max"), fuse(sources, method="max")
        )


def test_a_tiny_image_is_not_alignable():
    with pytest.warns(Notice, match="not alignable"):
        fuse(specimen((5, 9)), align="affine")


def test_pet_lands_in_the_tumour_on_the_ct_s_grid(shared, tmp_path):
    for path in sorted((shared / "pairs/sts_petct").glob("*/ct/*")):
        ct, pet = (read(path.parents[1] / name / path.name) for name in ("ct", "pet"))
        write(fuse([ct, pet], method="max", weights=[0, 1]), tmp_path / path.name)
        result, mask = (
            nibabel.load(tmp_path / path.name),
            nibabel.load(path.parents[1] / "mask" / path.name),
        )
        np.testing.assert_allclose(result.affine, nibabel.load(path).affine, atol=1e-4)
        uptake, tumour = result.get_fdata(), mask.get_fdata() > 0
        assert uptake[tumour].mean() > 3 * uptake[~tumour].mean()


def test_one_scan_as_dicom_and_as_nifti_agrees(shared):
    dicom, nifti = (
        read(shared / "files/dicom/STS_042_PET"),
        read(shared / "files/nifti/STS_042_PET.nii.gz"),
    )
    for base, other in ((dicom, nifti), (nifti, dicom)):
        first, second = (
            fuse([base, other], method="max", weights=w).load().ravel() for w in ([1, 0], [0, 1])
        )
        assert np.corrcoef(first, second)[0, 1] > 0.999
