"""Kinds, the base and hues, from metadata, names and pixels."""

import numpy as np
import pytest
from conftest import lab, specimen
from scipy.ndimage import gaussian_filter

from napari_scfnet import Stack, fuse, guess_base, survey
from napari_scfnet.cli.demo import sample
from napari_scfnet.core.kinds import Kind
from napari_scfnet.fusion import dyes
from napari_scfnet.fusion.hues import usual_colors
from napari_scfnet.fusion.survey.looks import Look, settle


def stacks(*names):
    return [Stack(np.zeros((2, 2)), name=name, channels=[name]) for name in names]


def kinds_of(sources, **options):
    return [tone.kind for tone in survey(sources, **options).tones]


@pytest.mark.parametrize(
    ("kind", "names"),
    [
        ("light", ["Brightfield", "BF", "TL-20", "Phase Contrast", "Ph3", "DIC", "T-PMT"]),
        ("light", ["Phase", "Trans", "DIA", "PH", "TL Phase", "w1Trans", "PMT Trans", "Phase 10x"]),
        ("light", ["PhaseContrast", "TransmittedLight", "Phase [1]", "yeast BF", "BF 488"]),
        ("stain", ["Nuclei", "pH3 Alexa 488", "S phase mCherry"]),
        (None, ["pH3", "PH3", "ph3", "pH", "DiA", "Dia1", "MR1", "Pet1", "SUV39H1", "Ch1-T1"]),
        (None, ["trans-Golgi", "S phase", "dense phase", "CT-B", "CT 647", "PET membrane"]),
        (None, ["metaphase", "neurotransmitter", "GFP+Phase", "FDG PET-CT", "cell_405"]),
        ("stain", ["DAPI", "H2B-mCherry", "w2GFP", "Alexa Fluor 594", "488 nm", "Cy5"]),
        ("anatomy", ["CT", "T1", "sub-01_T2w", "FLAIR"]),
        ("uptake", ["PET", "spect"]),
        (None, ["ch1", "Phalloidin", "PET-CT", "Transferrin", "well_t1"]),
    ],
)
def test_names(kind, names):
    assert [dyes.stated_kinds(stacks(name))[0] for name in names] == [kind] * len(names)


def test_the_beginning_that_all_names_share_says_nothing():
    files = [Stack(np.zeros((2, 2)), name=f"GFP_screen_{end}") for end in ("w1", "phase")]
    assert dyes.stated_kinds(files) == [None, "light"]


@pytest.mark.parametrize(
    ("names", "kinds"),
    [
        (["CT_lung", "PET_lung"], ["anatomy", "uptake"]),
        (["yeast_phase", "Yeast_pH3"], ["light", None]),
        (["cis-Golgi", "trans-Golgi"], [None, None]),
    ],
)
def test_words_that_all_files_share_leave_an_ambiguous_word_its_meaning(names, kinds):
    assert dyes.stated_kinds([Stack(np.zeros((2, 2)), name=name) for name in names]) == kinds


def test_the_user_overrules_metadata_which_overrules_names_which_overrule_pixels():
    light, stain = specimen()
    sources = [Stack(light, name="GFP"), Stack(stain, name="DAPI", kinds=[Kind.UPTAKE])]
    assert kinds_of(sources) == ["stain", "uptake"]
    assert kinds_of(sources, kinds=[None, "light"]) == ["stain", "light"]
    assert [source["kind"] for source in fuse(sources).record["sources"]] == ["stain", "uptake"]


@pytest.mark.parametrize(
    ("names", "expected"),
    [
        (["cells"], ["light", "stain", "stain"]),
        (["spheroid"], ["stain", "stain"]),
        (["phantom-ct"], ["anatomy"]),
    ],
)
def test_pixels_tell_the_samples_apart_in_any_order(names, expected):
    (stack,) = map(sample, names)
    planes = list(stack.load()) if "C" in stack.axes else [stack.load()] * 2
    expected = (expected * 2)[: len(planes)]
    assert kinds_of(planes) == expected
    assert kinds_of(planes[::-1]) == expected[::-1]


@pytest.mark.parametrize(
    ("names", "base"),
    [(["DAPI", "GFP", "Phase"], 2), (["PET", "scan"], 1), (["a", "b"], 0), (["GFP", "DAPI"], 0)],
)
def test_the_base(names, base):
    assert guess_base(stacks(*names)) == base
    assert fuse(stacks(*names), method="max").record["settings"]["base"] == names[base]


def test_ct_gets_a_soft_tissue_window_and_uptake_a_range_that_holds_its_tumours():
    ct, pet = sample("phantom-ct"), sample("phantom-pet")
    window, (_, high) = survey([ct, pet]).ranges
    assert window == (-160, 240)
    assert high > 0.8 * pet.load().max()


@pytest.mark.parametrize("color", [False, True])
def test_a_tumour_is_graded_inside(color):
    uptake = np.linspace(0, 1, 64) * np.ones((64, 1))
    options = {"kinds": ["anatomy", "uptake"], "ranges": (0, 1), "flatten": False, "dtype": "f4"}
    lightness = lab(fuse([np.full((64, 64), 0.5), uptake], color=color, **options))[32, ::9, 0]
    assert np.diff(lightness).min() > 3


def test_hues_come_from_the_user_then_the_dye_then_the_wavelength_then_the_palette():
    sources = stacks("Phase", "DAPI", "GFP", "FITC", "x", "Cy5")
    sources[4] = Stack(np.zeros((2, 2)), name="x", wavelengths=[610])
    kinds = [Kind.LIGHT, *[Kind.STAIN] * 5]
    colors = usual_colors(sources, kinds, [None] * 5 + ["yellow"], 0)
    assert colors[:3] == [None, dyes.BLUE, dyes.GREEN]
    assert colors[4:] == [dyes.RED, "yellow"]
    assert colors[3] not in (None, *colors[:3], dyes.RED)


@pytest.mark.parametrize(
    ("names", "colors"),
    [
        (["Nuclear GFP", "DAPI"], [dyes.GREEN, dyes.BLUE]),
        (["mCherry nuclei", "DAPI"], [dyes.RED, dyes.BLUE]),
        (["Nuclei", "DAPI"], [dyes.GREEN, dyes.BLUE]),
        (["Nuclei", "GFP"], [dyes.BLUE, dyes.GREEN]),
        (["Nuclei 647", "Actin (561nm)"], [dyes.MAGENTA, dyes.ORANGE]),
        (["Alexa Fluor 555", "Alexa Fluor 680"], [dyes.ORANGE, dyes.MAGENTA]),
        (["goat_Alexa_Fluor_790", "goat_Alexa_Fluor_430"], [dyes.MAGENTA, dyes.CYAN]),
        (["Tubulin 647", "Phalloidin 488"], [dyes.MAGENTA, dyes.GREEN]),
    ],
)
def test_hues_by_name(names, colors):
    assert usual_colors(stacks(*names), [Kind.STAIN] * 2, [None] * 2, 0) == colors


def test_five_stains_lie_well_apart():
    spots = np.kron(np.eye(5), np.ones((30, 30)))
    stains = [np.where(np.arange(150) // 30 == index, 0.7 * spots, 0) for index in range(5)]
    options = {"kinds": ["light"] + ["stain"] * 5, "ranges": (0, 1), "dtype": "f4"}
    picture = lab(fuse([np.full((150, 150), 0.5), *stains], color=True, **options))
    centres = picture[np.arange(15, 150, 30), np.arange(15, 150, 30)]
    angles = np.sort(np.degrees(np.arctan2(centres[:, 2], centres[:, 1])) % 360)
    assert np.diff(angles, append=angles[0] + 360).min() > 38
    assert np.hypot(centres[:, 1], centres[:, 2]).min() > 25


def disc(radius, side=256):
    y, x = np.ogrid[:side, :side]
    return np.hypot(y - side / 2, x - side / 2) < radius


def test_a_photon_counters_zeros_are_its_ground_and_not_padding():
    glow = 0.05 + 40 * disc(30)
    counts = np.random.default_rng(0).poisson(glow).astype(np.uint8)
    light = np.random.default_rng(1).normal(120, 10, counts.shape).astype(np.uint8)
    tone = survey([light, counts]).tones[1]
    assert tone.kind == "stain"
    assert tone.low < 1


def test_a_grainy_scan_on_a_masked_ground_is_anatomy():
    rng = np.random.default_rng(0)
    head = 20 * disc(100) + 60 * disc(90) + 60 * disc(30)
    scans = [disc(100) * abs(rng.normal(head, 10)) for _ in range(2)]
    assert kinds_of(scans) == ["anatomy", "anatomy"]


def test_a_stain_that_covers_most_of_the_field_is_still_a_stain():
    rng = np.random.default_rng(0)
    texture = gaussian_filter(rng.normal(size=(256, 256)), 6)
    nuclei = 200 * (texture > np.quantile(texture, 0.3)) + rng.normal(5, 1, texture.shape)
    assert kinds_of([nuclei, specimen((256, 256))[1]]) == ["stain", "stain"]


def test_a_grainy_hot_spot_beside_a_ct_is_uptake():
    rng = np.random.default_rng(0)
    ct = 900 * disc(100) + 140 * disc(85) - 1000 + rng.normal(0, 20, (256, 256))
    pet = rng.gamma(20, 0.01 + 0.4 * disc(15))
    assert kinds_of([ct, pet]) == ["anatomy", "uptake"]


def test_most_channels_outvote_one_that_looks_like_a_street():
    looks = [Look.FIELD, Look.GLOWING, Look.STREET, Look.GLOWING]
    assert settle([None] * 4, looks, 0) == ["light", "stain", "stain", "stain"]
