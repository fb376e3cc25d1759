"""What the picture shows with no setting touched."""

import numpy as np
import pytest
from conftest import grey_levels, lab, specimen
from hypothesis import given
from hypothesis import strategies as st
from scipy.ndimage import gaussian_filter

from napari_scfnet import Stack, fuse, fuse_batch, read, survey, write

SIDE = 320
Y, X = np.mgrid[-1 : 1 : SIDE * 1j, -1 : 1 : SIDE * 1j]
RADIUS = np.hypot(Y, X) * SIDE / 2
LIGHT = specimen((SIDE, SIDE))[0]


def exposure(signal, seed=0):
    rng = np.random.default_rng(seed)
    return rng.poisson(signal) + rng.normal(100, 2, np.shape(signal))


def nuclei(seed=0, count=25):
    places = np.zeros((SIDE, SIDE))
    places[tuple(np.random.default_rng(seed).integers(10, SIDE - 10, (2, count)))] = 1
    return 2 * np.pi * 16 * gaussian_filter(places, 4)


def shown(sources, **options):
    return lab(fuse(sources, dtype="float32", **options))


def chroma(picture):
    return np.hypot(picture[..., 1], picture[..., 2])


@given(st.integers(0, 99), st.floats(-0.25, 0.25), st.floats(0, 0.3))
def test_an_uneven_background_is_not_painted(seed, tilt, falloff):
    cells = nuclei(seed)
    stain = exposure(400 * (1 + tilt * X - falloff * (Y**2 + X**2)) + 800 * cells, seed)
    picture = shown([LIGHT, stain], color=True)
    assert chroma(picture)[gaussian_filter(cells, 3) < 1e-3].mean() < 0.5
    assert chroma(picture)[cells > 0.7].mean() > 40


def test_floors_can_be_turned_off():
    stain = exposure(400 * (1 - 0.4 * (Y**2 + X**2)) + 800 * nuclei())
    flat, uneven = (shown([0 * stain, stain], flatten=on)[..., 0] for on in (True, False))
    assert np.median(flat[RADIUS < 60]) < 1
    assert np.median(uneven[RADIUS < 60]) > 15


@pytest.mark.parametrize(
    "dye",
    [gaussian_filter(1.0 * (RADIUS < 150), 3), np.exp(-((RADIUS / 110) ** 2)), (X > -0.8) * 1.0],
    ids=["disc", "dome", "sheet"],
)
def test_a_stain_that_fills_the_field_is_no_background(dye):
    assert chroma(shown([LIGHT, exposure(10 + 900 * dye)], color=True))[RADIUS < 30].mean() > 40


def test_the_recorded_ranges_make_the_picture_again():
    sources = [Stack(LIGHT), Stack(exposure(400 * (1 + 0.2 * X) + 800 * nuclei()))]
    first = fuse(sources, color=True)
    assert first.record["sources"][1]["floor"]
    again = fuse(sources, color=True, ranges=[s["range"] for s in first.record["sources"]])
    assert grey_levels(first.load(), again.load()).max() < 1


def test_a_plate_s_floor_serves_its_fields_and_one_image_s_does_not(tmp_path):
    vignette = 400 * (1 - 0.3 * (Y**2 + X**2))
    for seed in range(8):
        pixels = np.stack([LIGHT, exposure(vignette + 800 * nuclei(seed), seed)]).astype("u2")
        write(Stack(pixels, "CYX"), tmp_path / "in" / f"A0{seed + 1}.ome.tif")
    written = fuse_batch(tmp_path / "in", tmp_path / "out").written
    floors = {tuple(read(path).record["sources"][1]["floor"]) for path in written.values()}
    assert len(floors) == 1
    even = [Stack(LIGHT), Stack(exposure(320 + 800 * nuclei()))]
    single = survey(read(tmp_path / "in" / "A01.ome.tif"))
    assert "floor" not in fuse(even, survey=single).record["sources"][1]


@pytest.mark.parametrize("color", [False, True])
def test_bright_objects_roll_off_and_are_neither_flat_nor_hollow(color):
    cell = np.exp(-((RADIUS / 9) ** 2))
    phase = 0.5 - 0.15 * np.exp(-((RADIUS / 14) ** 2))
    options = {"kinds": ["light", "stain"], "ranges": (0, 1), "color": color}
    centres = []
    for height in (0.5, 1, 1.5, 2.5):
        lightness = shown([phase, height * cell], **options)[..., 0]
        centres.append(lightness[RADIUS < 2].mean())
        assert centres[-1] > lightness[RADIUS > 3].max() - 1
    assert (np.diff(centres) > 0.2).all()


def test_photon_noise_goes_by_the_strength_that_is_asked_for():
    truth = 3 + 25 * gaussian_filter(nuclei(count=200), 2)
    noisy = exposure(truth)
    options = {"ranges": (95, 200), "flatten": False, "dtype": "float32"}
    results = [fuse([0 * noisy, noisy], noise=n, **options) for n in (0, 0.5, 1, 2)]
    np.testing.assert_allclose(results[0], ((noisy - 95) / 105).clip(0), atol=0.03)
    grain = [np.diff(result).std() for result in results]
    assert (np.diff(grain) < 0).all()
    errors = [np.std(result - (truth + 5) / 105) for result in results]
    assert errors[2] < 0.3 * errors[0]


def test_the_survey_measures_read_noise_and_photon_noise():
    tone = survey([LIGHT, exposure(200 * nuclei(count=150))], ranges=[None, (100, 300)]).tones[1]
    assert tone.noise[1] == pytest.approx(1 / 200, rel=0.25)
    assert tone.noise[0] == pytest.approx((2 / 200) ** 2, rel=0.6)


def test_stains_alone_stand_on_black():
    first, second = (nuclei(seed) for seed in (1, 2))
    picture = shown([exposure(50 + 900 * dye) for dye in (first, second)], color=True)
    assert picture[gaussian_filter(first + second, 3) < 1e-3][:, 0].mean() < 1
    for dye, other in ((first, second), (second, first)):
        assert chroma(picture)[(dye > 0.7) & (other < 0.05)].mean() > 40


def test_what_is_suppressed_is_gone_from_grey_and_colour_alike():
    stain = exposure(40 + 80 * nuclei())
    empty = gaussian_filter(nuclei(), 4) < 1e-3
    grey, rgb = (shown([LIGHT, stain], color=color) for color in (False, True))
    assert abs(grey - rgb)[empty].mean() < 0.3


def test_a_lighter_base_brings_the_stains_forward():
    cells = nuclei()
    sources = [LIGHT, exposure(900 * cells)]
    usual, dimmed = (shown(sources, color=True, weights=[w, 1])[..., 0] for w in (1, 0.4))
    contrasts = [picture[cells > 0.7].mean() - np.median(picture) for picture in (usual, dimmed)]
    assert contrasts[1] > contrasts[0] + 5


def test_opposite_contrasts_do_not_cancel():
    head = gaussian_filter(1.0 * (RADIUS < 130), 1)
    fluid = gaussian_filter(1.0 * (np.hypot(Y, 3 * X) < 0.25), 1)
    scans = [0.7 * head - 0.5 * fluid, 0.3 * head + 0.6 * fluid]
    lightness = shown(scans, kinds=["anatomy"] * 2, ranges=(0, 1))[..., 0]
    assert lightness[(RADIUS > 60) & (RADIUS < 100)].mean() - lightness[fluid > 0.9].mean() > 15


def test_two_stains_in_grey_are_as_bright_as_one():
    first = exposure(800 * nuclei())
    second = exposure(800 * nuclei(1, 3), 1)
    alone, together = (shown([LIGHT, first, *more])[..., 0] for more in ([], [second]))
    is_first = (nuclei() > 0.3) & (nuclei(1, 3) < 1e-3)
    assert together[is_first].mean() == pytest.approx(alone[is_first].mean(), abs=0.5)
