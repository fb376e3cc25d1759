"""Several plates in one output folder, and wells that differ from their neighbours."""

import os
import shutil

import numpy as np
import pytest
import tifffile
from conftest import save_ome, specimen
from hypothesis import given, settings
from hypothesis import strategies as st
from PIL import Image

from napari_scfnet import Survey, fuse_batch, read
from napari_scfnet.batch import marks, survey
from napari_scfnet.core.notes import collecting_notes
from napari_scfnet.formats.reading import FileImage

pytestmark = pytest.mark.filterwarnings("ignore::napari_scfnet.Notice")


def plate(folder, gain=1, wells=("A01", "A02")):
    folder.mkdir(parents=True, exist_ok=True)
    for seed, well in enumerate(wells):
        save_ome(folder / f"{well}.tif", [gain * source for source in specimen((24, 24), seed)])
    return folder


def run(inputs, tmp_path, **keywords):
    return fuse_batch(inputs, tmp_path / "out", method="max", **keywords)


def ranges(path):
    return np.array([source["range"] for source in read(path).record["sources"]])


@pytest.mark.parametrize("overwrite", [False, True])
@pytest.mark.parametrize(
    ("folders", "starts", "name"),
    [
        (("p1", "p2"), ("", ""), "p2_A01"),
        (("p1/Images", "p2/Images"), ("", ""), "p2_A01"),
        (("monday/plate", "friday/plate"), ("", ""), "friday_plate_A01"),
        (("all", "all"), ("p1_", "p2_"), "p2_A01"),
    ],
)
def test_a_second_plate_has_its_own_survey_and_name(tmp_path, folders, starts, name, overwrite):
    wells = [[f"{start}A01", f"{start}A02"] for start in starts]
    first = plate(tmp_path / folders[0], 1, wells[0])
    earlier = run(first, tmp_path).written[wells[0][0]]
    (stored,) = tmp_path.glob("out/survey-*.json")
    content = stored.read_bytes()
    second = plate(tmp_path / folders[1], 8, wells[1])
    report = run([second / f"{well}.tif" for well in wells[1]], tmp_path, overwrite=overwrite)
    np.testing.assert_allclose(ranges(report.written[name]), 8 * ranges(earlier), rtol=0.02)
    assert stored.read_bytes() == content
    assert len(run([second, first], tmp_path).present) == 4


def test_adding_a_plate_leaves_the_first_alone(tmp_path):
    plate(tmp_path / "in/b")
    run(tmp_path / "in", tmp_path)
    plate(tmp_path / "in/a", 3)
    with collecting_notes() as notes:
        report = run(tmp_path / "in", tmp_path)
    assert (sorted(report.present), sorted(report.written)) == (["A01", "A02"], ["a_A01", "a_A02"])
    assert any("ranges of a are its own" in text for text in notes)


def test_plates_of_one_run_share_a_survey_that_neither_replaces(tmp_path):
    plates = [plate(tmp_path / day / "x/Images", gain) for gain, day in enumerate("ab", 1)]
    written = run(plates, tmp_path).written
    assert sorted(written) == ["a_x_A01", "a_x_A02", "b_x_A01", "b_x_A02"]
    (_, dim_stain), (_, bright_stain) = ranges(written["a_x_A01"]), ranges(written["b_x_A01"])
    np.testing.assert_array_equal(dim_stain, bright_stain)
    assert len(run(plates[0], tmp_path, overwrite=True).written) == 2
    assert len(run(plates, tmp_path).present) == 4


def test_a_well_in_a_folder_of_its_own_joins_its_plate(tmp_path):
    for gain, well in enumerate(("A01", "A02"), 1):
        plate(tmp_path / "in" / well, gain, ["image"])
        report = run(tmp_path / "in", tmp_path)
    assert (list(report.present), list(report.written)) == (["image"], ["A02_image"])
    assert len(list(tmp_path.glob("out/survey-*.json"))) == 1


def test_touched_and_copied_files_keep_their_results(tmp_path):
    folder = plate(tmp_path / "in")
    run(folder, tmp_path)
    os.utime(folder / "A01.tif", (9, 9))
    assert len(run(folder, tmp_path).present) == 2
    shutil.copytree(folder, tmp_path / "copy", copy_function=shutil.copyfile)
    assert len(run(tmp_path / "copy", tmp_path).present) == 2


def test_a_touched_file_too_large_to_compare_is_fused_again(tmp_path, monkeypatch):
    monkeypatch.setattr(marks, "MOST_HASHED", 10)
    folder = plate(tmp_path / "in")
    run(folder, tmp_path)
    os.utime(folder / "A01.tif", (9, 9))
    report = run(folder, tmp_path)
    assert (list(report.written), list(report.present)) == (["A01"], ["A02"])


def test_a_folder_without_its_hidden_files_goes_on(tmp_path):
    folders = [plate(tmp_path / name, gain) for gain, name in enumerate("ab", 1)]
    for folder in folders:
        run(folder, tmp_path)
    for hidden in tmp_path.glob("out/.*"):
        hidden.unlink()
    assert len(run(folders, tmp_path).present) == 4


def test_every_image_is_surveyed_and_a_rerun_opens_few(tmp_path, monkeypatch):
    folder = plate(tmp_path / "in", wells=[f"A{number:02}" for number in range(40)])
    counts = []
    together = survey.survey_together

    def counting(scenes, *others):
        counts.append(len({scene.sources[0].stack.files for scene in scenes}))
        return together(scenes, *others)

    monkeypatch.setattr(survey, "survey_together", counting)
    run(folder, tmp_path, part=(1, 10))
    opened = []
    read_image = FileImage.read

    def noting(image, axes=None):
        opened.append(image.path)
        return read_image(image, axes)

    monkeypatch.setattr(FileImage, "read", noting)
    assert len(run(folder, tmp_path, part=(1, 10)).present) == 4
    assert counts == [40]
    assert len([path for path in opened if path.parent == folder]) == 1


def test_an_8_bit_well_is_not_scaled_like_the_others(tmp_path):
    folder = plate(tmp_path / "in", 8)
    save_ome(folder / "B01.tif", [(source >> 4).astype("u1") for source in specimen((24, 24))])
    report = run(folder, tmp_path)
    assert read(report.written["B01"]).load().max() > 200
    assert "uint8" in report.notes["B01"][0]
    given = Survey.load(min(tmp_path.glob("out/survey-*.json"), key=lambda path: len(path.name)))
    report = fuse_batch(folder, tmp_path / "again", method="max", survey=given)
    assert list(report.failed) == ["B01"]


@settings(max_examples=6)
@given(st.permutations(range(3)), st.sampled_from([{}, {"channels": [2, 0, 1]}, {"invert": [1]}]))
def test_the_order_of_an_image_s_channels_changes_nothing(tmp_path_factory, order, keywords):
    folder = tmp_path_factory.mktemp("plate")
    sources = specimen((24, 24), count=3)
    names = ["DAPI", "GFP", "RFP"]
    save_ome(folder / "A01.tif", sources, names)
    save_ome(folder / "A02.tif", [sources[i] for i in order], [names[i] for i in order])
    written = run(folder, tmp_path_factory.mktemp("out"), weights=[1, 0.2, 2], **keywords).written
    np.testing.assert_array_equal(read(written["A01"]).load(), read(written["A02"]).load())


def test_pictures_are_fused_and_whatever_is_left_out_is_named(tmp_path):
    plate(tmp_path / "in/pilot", wells=["B01"])
    plate(tmp_path / "in/pilot/old", wells=["C01"])
    picture = Image.fromarray((specimen((24, 24))[0] >> 4).astype("u1"))
    for name in ("A01_phase.png", "A01_gfp.png", "logo.png", "A01.bmp", "pilot/snapshot.png"):
        picture.save(tmp_path / "in" / name)
    with collecting_notes() as notes:
        report = run(tmp_path / "in", tmp_path)
    assert (sorted(report.written), report.failed) == (["A01", "B01"], {})
    for name in ("logo.png", "A01.bmp", "snapshot.png", "left out: old"):
        assert name in " ".join(notes)


def test_labels_and_overviews_are_no_failures(tmp_path):
    folder = plate(tmp_path / "in")
    tifffile.imwrite(
        folder / "A01_nuclei.tif", np.kron(np.eye(2, dtype="u2"), np.ones((12, 12), "u2"))
    )
    with tifffile.TiffWriter(folder / "B01.ome.tif") as tiff:
        about = {"axes": "CYX", "Name": "scan", "Channel": {"Name": ["Phase", "GFP"]}}
        tiff.write(np.stack(specimen((24, 24))), metadata=about)
        tiff.write(specimen((8, 8))[0], metadata={"Name": "Preview"})
    with collecting_notes() as notes:
        report = run(folder, tmp_path)
    assert (len(report.written), report.failed) == (3, {})
    assert "A01_nuclei.tif" in " ".join(notes)
    assert "Preview" in " ".join(notes)


def test_a_survey_that_would_undo_inverting_is_refused(tmp_path):
    folder = plate(tmp_path / "in")
    run(folder, tmp_path)
    given = Survey.load(*tmp_path.glob("out/survey-*.json"))
    with pytest.raises(ValueError, match="without inverting GFP"):
        fuse_batch(folder, tmp_path / "again", method="max", survey=given, invert=["GFP"])


def test_a_link_does_not_let_a_result_replace_an_input(tmp_path):
    plate(tmp_path / "out")
    folder = plate(tmp_path / "in")
    (folder / "B01.tif").symlink_to(tmp_path / "out/A01.tif")
    with pytest.raises(ValueError, match="the input"):
        run(folder, tmp_path, format="imagej", overwrite=True)
