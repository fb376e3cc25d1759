"""Each goal does for other images what it promises, and a taught model keeps the promises."""

import dask.array as da
import numpy as np
import pytest
from conftest import finding_model, grey_levels, lab, specimen
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import ndimage

from napari_scfnet import Notice, Painting, Settings, Stack, fuse, load_model, survey, train
from napari_scfnet.core.lazy import Lazy, extent, whole
from napari_scfnet.core.progress import quiet
from napari_scfnet.fusion.plan import make_scene
from napari_scfnet.training import denoising, pace, removal
from napari_scfnet.training.labels import mask_of
from napari_scfnet.training.report import verdict

SIDE = 256
Y, X = np.indices((SIDE, SIDE))


@pytest.fixture(autouse=True, scope="module")
def short_validation():
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(pace, "VALIDATIONS", 3)
        patch.setattr(denoising, "VALIDATION_BATCHES", 4)
        patch.setattr(removal, "TESTS", 24)
        yield


def field(seed):
    """Sources with 25 discs, of which only the grainy ones are wanted; and each disc's number."""
    rng = np.random.default_rng(seed)
    centres = 28 + 50 * np.indices((5, 5)).reshape(2, -1).T + rng.integers(-9, 10, (25, 2))
    discs = sum(n * (np.hypot(Y - y, X - x) < 11) for n, (y, x) in enumerate(centres, 1))
    is_wanted = np.isin(discs, 1 + rng.permutation(25)[:14])
    grain = ndimage.gaussian_filter(rng.normal(size=Y.shape), 1)
    light = 2000 + 150 * grain * (1 + 4 * is_wanted) + rng.normal(0, 10, Y.shape)
    stain = 100 + 600 * ndimage.gaussian_filter(1.0 * (discs > 0), 1) + rng.normal(0, 10, Y.shape)
    return [light, stain], discs, is_wanted


def dice(found, wanted):
    return 2 * (found & wanted).sum() / (found.sum() + wanted.sum())


class TestObjects:
    @pytest.fixture(scope="class")
    @classmethod
    def model(cls):
        sources, _, is_wanted = field(0)
        return train([sources], masks=[da.from_array(is_wanted, 100)], steps=150)

    def test_one_threshold_finds_them_in_another_image(self, model):
        sources, discs, is_wanted = field(1)
        assert dice(discs > 0, is_wanted) < 0.75
        assert dice(fuse(sources, model=model, dtype="float32") > 0.5, is_wanted) > 0.9

    @pytest.mark.parametrize("color", [False, True])
    def test_it_is_still_a_picture_of_the_specimen(self, model, color):
        sources, discs, is_wanted = field(1)
        usual, taught = (
            lab(fuse(sources, model=m, color=color, dtype="f4"))[..., 0] for m in ("general", model)
        )
        for part in (discs == 0, is_wanted):
            inner = ndimage.binary_erosion(part, iterations=4)
            assert np.corrcoef(usual[inner], taught[inner])[0, 1] > 0.8

    def test_the_verdict_compares_with_the_best_channel(self, model):
        scores = model.about["scores"]
        assert scores["after"]["dice"] > model.about["best_source"]["dice"] > 0.5
        assert f"{scores['before']['dice']:.2f} → {scores['after']['dice']:.2f}" in verdict(
            model.about
        )

    def test_it_survives_its_file(self, model, tmp_path):
        model.save(tmp_path / "m.safetensors")
        loaded = load_model(tmp_path / "m.safetensors")
        assert (loaded.hash, loaded.network.config) == (model.hash, model.network.config)

    def test_unlabelled_objects_far_from_any_label_are_found_too(self):
        sources, discs, _ = field(0)
        model = train([sources], masks=[np.isin(discs, [1, 2, 6, 7, 11])], steps=120)
        others, discs, _ = field(1)
        assert dice(fuse(others, model=model, dtype="float32") > 0.5, discs > 0) > 0.85

    def test_one_labelled_plane_of_a_volume_is_enough(self):
        planes = [field(seed) for seed in range(3)]
        sources = [np.stack([plane[0][index] for plane in planes]) for index in range(2)]
        discs = np.stack([plane[1] for plane in planes])
        model = train([sources], masks=[discs * [[[0]], [[1]], [[0]]]], steps=100)
        assert dice(fuse(sources, model=model, dtype="float32") > 0.5, discs > 0) > 0.9

    def test_a_painting_with_nothing_to_remove_makes_things_stand_out(self):
        sources, _, is_wanted = field(0)
        with pytest.warns(Notice, match="made to stand out"):
            model = train([sources], painting=Painting(1, is_wanted), steps=20)
        assert model.about["goal"] == "objects"

    def test_resuming_gives_the_weights_of_an_unbroken_run(self, tmp_path):
        sources, _, is_wanted = field(0)
        options = {"masks": [is_wanted], "steps": 20, "checkpoint": tmp_path / "run"}
        asked = iter(range(99))
        train([sources], stop=lambda: next(asked) == 11, **options)
        with pytest.raises(ValueError, match="other data"):
            train([sources], **options | {"masks": [~is_wanted]})
        resumed = train([sources], **options)
        assert resumed.about["improved"]
        assert resumed.hash == train([sources], **options).hash


class Counting(Lazy):
    """Repeats an image without end, and notes its largest read."""

    most = 0

    def __init__(self, image, side):
        super().__init__((side, side), image.dtype)
        self.image = image

    def read(self, box):
        self.most = max(self.most, np.prod(extent(box)))
        rows, columns = (np.arange(part.start, part.stop, part.step) % SIDE for part in box)
        return self.image[np.ix_(rows, columns)]


def test_large_images_and_masks_are_read_in_parts():
    sources, _, is_wanted = field(0)
    *images, mask = (Counting(image, 6000) for image in (*sources, is_wanted))
    model = train([list(map(Stack, images))], masks=[Stack(mask)], steps=20)
    assert model.about["improved"]
    assert max(array.most for array in (*images, mask)) <= 2048**2


@pytest.mark.parametrize(("chosen", "is_whole"), [(range(1, 26), True), (range(1, 11), False)])
def test_zeros_are_background_near_labels_or_if_those_reach_across(chosen, is_whole):
    sources, discs, _ = field(0)
    labels = np.isin(discs, chosen)
    mask = mask_of(labels, make_scene(sources, Settings()))
    mask.scan(quiet)
    known = mask.known(whole(mask.shape), labels)
    assert known[ndimage.binary_dilation(labels, iterations=4)].all()
    assert known[200:].any() == known[200:].all() == is_whole


def specks(seed):
    """Eight small ones between the discs."""
    places = 3 + 50 * (1 + np.argwhere(np.ones((4, 4))))
    chosen = np.random.default_rng(seed).permutation(places)[:8]
    return [np.exp(-((Y - y) ** 2 + (X - x) ** 2) / 8) for y, x in chosen]


class TestRemoval:
    @staticmethod
    def dirty(seed):
        (light, stain), discs, _ = field(seed)
        added = sum(specks(seed))
        return [light - 500 * added, stain + 700 * added], [light, stain], added > 0.5, discs > 0

    @pytest.fixture(scope="class")
    @classmethod
    def model(cls):
        strokes = ndimage.binary_dilation(sum(specks(0)[:4]) > 0.2, iterations=2)
        return train([cls.dirty(0)[0]], painting=Painting(None, 2 * strokes), steps=250)

    @pytest.mark.parametrize("color", [False, True])
    def test_like_things_go_from_another_image_and_all_else_stays(self, model, color):
        dirty, clean, is_speck, is_disc = self.dirty(1)
        options = {"survey": survey(dirty), "color": color, "dtype": "float32"}
        before, wanted = (lab(fuse(sources, **options)) for sources in (dirty, clean))
        after = lab(fuse(dirty, model=model, **options))
        left, was = (np.linalg.norm(p - wanted, axis=-1)[is_speck].mean() for p in (after, before))
        assert left < 0.25 * was
        assert (after - wanted)[..., 0][is_speck].mean() > -1.5  # no dark patch
        assert np.linalg.norm(after - before, axis=-1)[is_disc].mean() < 1

    def test_the_verdict_counts_the_marked_things(self, model):
        assert verdict(model.about).startswith(
            "4 of the 4 marked things are gone from source 0, source 1."
        )

    def test_a_named_source_alone_is_cleaned(self):
        strokes = 2 * (sum(specks(0)) > 0.1)
        model = train([self.dirty(0)[0]], painting=Painting(1, strokes), steps=2)
        assert model.about["cleaned"] == ["source 1"]

    def test_a_time_series_takes_a_painting_in_its_own_shape(self):
        frames = [Stack(np.stack([source] * 2), "TYX") for source in self.dirty(0)[0]]
        strokes = np.stack([0 * Y, 2 * (specks(0)[0] > 0.1)])
        assert train([frames], painting=Painting(1, strokes), steps=2).about["marked"] == 1

    def test_a_model_can_learn_objects_on_top(self, model):
        dirty, _, _, is_disc = self.dirty(0)
        both = train([dirty], masks=[is_disc], start=model, steps=20).network
        assert both.config.finds_objects
        assert both.debris.head.weight.equal(model.network.debris.head.weight)


def test_less_noise_comes_nearer_to_the_truth_from_noisy_images_alone():
    def exposure(seed):
        rng = np.random.default_rng(seed)
        truth = 8 + 400 * ndimage.gaussian_filter(rng.normal(size=(384, 384)), 5).clip(0)
        return truth, [0 * truth, rng.poisson(truth) + 0.0]

    def error(model):
        truth, sources = exposure(9)
        fused = fuse(sources, model=model, flatten=False, ranges=(0, 120), dtype="float32")
        return np.std(120 * fused / 0.95 - truth)

    model = train([exposure(0)[1]], goal="noise", flatten=False, steps=120)
    assert error(model) < 0.95 * error("general")
    assert verdict(model.about).splitlines()[-1].startswith(("Noise is down by", "If spots"))


class TestPromises:
    @settings(max_examples=4)
    @given(st.integers(0, 99), st.integers(100, 300), st.booleans())
    def test_the_tiling_never_shows(self, seed, tile, color):
        sources = specimen((80, 900), seed)
        options = {"model": finding_model(2), "color": color, "dtype": "float32"}
        assert (
            grey_levels(fuse(sources, tile=tile, **options), fuse(sources, **options)).max() < 0.1
        )

    def test_black_stays_black(self):
        sources = [np.pad(source, [(0, 0), (0, 400)]) for source in specimen()]
        fused = fuse(sources, model=finding_model(2), dtype="float32")
        assert not fused[:, 270:].any()
        assert 0.05 < np.mean(fused[:, :170] > 0.5) < 0.95

    def test_sources_meet_the_model_by_name(self):
        names = ["Phase", "GFP", "DAPI"]
        stacks = [Stack(s, channels=[n]) for s, n in zip(specimen(count=3), names, strict=True)]
        model = finding_model(3, names)
        first, second = (fuse(order, model=model).load() for order in (stacks, stacks[::-1]))
        assert grey_levels(first, second).max() < 0.1
        with pytest.raises(ValueError, match="DAPI is not among"):
            fuse(stacks[:2], model=model)
        with pytest.raises(ValueError, match="taught on 3 sources, and here are 2"):
            fuse(specimen(), model=model)
        with pytest.raises(ValueError, match="look at GFP"):
            fuse(stacks, model=model, weights=[1, 0, 1])

    def test_another_well_s_layers_and_an_unused_source_do_no_harm(self):
        sources = specimen()
        model = finding_model(2, ["A01 w1.tif", "A01 w2.tif"])
        expected = fuse(sources, model=model)
        layers = [Stack(s, channels=[f"B07 w{n}.tif"]) for n, s in enumerate(sources, 1)]
        assert grey_levels(fuse(layers[::-1], base=1, model=model).load(), expected).max() < 0.1
        with_extra = fuse([*sources, sources[0]], weights=[1, 1, 0], model=model)
        assert grey_levels(with_extra, expected).max() < 0.1

    def test_an_rgb_source_loses_the_colour_of_its_debris(self):
        (light, stain), _, _ = field(0)
        tint = sum(specks(0))[..., None] * [90, -60, -60]
        picture = (light[..., None] / 16 + tint).clip(0, 255).astype(np.uint8)
        sources = [Stack(picture, "YXS"), Stack(stain)]
        strokes = 2 * (sum(specks(0)) > 0.05)
        model = train([sources], painting=Painting(0, strokes), steps=150)
        before, after = (
            lab(fuse(sources, model=m, color=True, dtype="f4").load())[
                sum(specks(0)) > 0.5, 1
            ].mean()
            for m in ("general", model)
        )
        assert abs(after) < 0.25 * before
