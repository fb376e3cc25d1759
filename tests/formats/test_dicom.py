"""DICOM as scanners and archives write it."""

import imagecodecs
import numpy as np
import pydicom
import pytest
from PIL import Image
from pydicom import uid

from napari_scfnet import Notice, Stack, fuse, read, write

AXIAL = {"ImageOrientationPatient": [1, 0, 0, 0, 1, 0], "PixelSpacing": [2, 2]}


def item(**tags):
    found = pydicom.Dataset()
    found.update(tags)
    return found


def save(path, values, **tags):
    """One frame for each of `values`."""
    header = item(SOPClassUID=uid.MRImageStorage, SeriesInstanceUID="1.2.3")
    frames = np.multiply.outer(values, np.ones((4, 5))).astype(np.int16)
    header.set_pixel_data(frames, "MONOCHROME2", 12)
    header.update(tags)
    header.save_as(path, enforce_file_format=True)
    return path


def save_slices(folder, heights, series="1.2.3"):
    for index, height in enumerate(heights):
        header = pydicom.Dataset()
        header.SOPClassUID, header.SeriesInstanceUID = pydicom.uid.CTImageStorage, series
        header.set_pixel_data(np.full((4, 5), index, np.uint16), "MONOCHROME2", 16)
        header.ImagePositionPatient, header.ImageOrientationPatient = (
            [10, 20, height],
            [1, 0, 0, 0, 1, 0],
        )
        header.PixelSpacing, header.SliceThickness = [0.5, 0.7], 9
        header.RescaleSlope, header.RescaleIntercept = index + 1, -1
        header.save_as(folder / f"{series}-{index}", enforce_file_format=True)


def test_dicom_is_sorted_by_position_and_rescaled_per_slice(tmp_path):
    save_slices(tmp_path, [4, 0, 2])
    save_slices(tmp_path, [7], series="1.2.4")
    with pytest.warns(Notice, match="2 images"):
        stack = read(tmp_path)
    assert stack.load()[:, 0, 0].tolist() == [1, 5, -1]
    assert (stack.scale, stack.origin) == ({"Z": 2, "Y": 0.5, "X": 0.7}, {"Z": 0, "Y": 20, "X": 10})
    cut = tmp_path / "1.2.3-1"
    cut.write_bytes(cut.read_bytes()[:-20])
    with pytest.raises(OSError, match="truncated"):
        read(tmp_path)


@pytest.mark.parametrize("variant", ["deflated", "compressed", "no preamble", "nested"])
def test_dicom_as_scanners_export_it(tmp_path, variant):
    folder = tmp_path / "patient" / "series" if variant == "nested" else tmp_path
    folder.mkdir(parents=True, exist_ok=True)
    save_slices(folder, [0, 2])
    for path in list(folder.iterdir()):
        header = pydicom.dcmread(path)
        path.unlink()
        if variant == "deflated":
            header.file_meta.TransferSyntaxUID = pydicom.uid.DeflatedExplicitVRLittleEndian
        elif variant == "compressed":
            header.compress(pydicom.uid.RLELossless)
        elif variant == "no preamble":
            header = pydicom.Dataset(header)
            header.preamble, header.file_meta = None, pydicom.FileMetaDataset()
        header.save_as(f"{path}.dcm", implicit_vr=variant == "no preamble", little_endian=True)
    assert read(tmp_path).load()[:, 0, 0].tolist() == [-1, 1]


def test_uneven_slice_gaps_are_named_and_never_taken_for_even(tmp_path):
    save_slices(tmp_path, [0, 2, 6, 8])
    with pytest.warns(Notice, match="uneven, from 2 to 4"):
        stack = read(tmp_path)
    assert "Z" not in stack.scale
    other = Stack(
        np.ones((9, 4, 5)), scale=dict.fromkeys("ZYX", 1), units=dict.fromkeys("ZYX", "mm")
    )
    for planes in (9, 4):
        with pytest.raises(ValueError, match="uneven"):
            fuse([stack, other.select(Z=slice(planes))])
    with pytest.raises(ValueError, match="uneven"):
        write(fuse([stack, stack]), tmp_path.with_suffix(".nii"))


def test_a_spect_volume_lies_where_its_detector_says(tmp_path):
    detector = item(ImagePositionPatient=[-250, -240, 100], **AXIAL)
    tags = {"SliceVector": [1, 2, 3], "SpacingBetweenSlices": -4}
    stack = read(save(tmp_path / "a", [1, 2, 3], DetectorInformationSequence=[detector], **tags))
    assert stack.load()[:, 0, 0].tolist() == [3, 2, 1]
    assert (stack.scale["Z"], stack.origin) == (4, {"Z": 92, "Y": -240, "X": -250})


def test_a_dose_grid_is_a_volume(tmp_path):
    tags = {"ImagePositionPatient": [0, 0, 7], "GridFrameOffsetVector": [0, 3, 6]}
    stack = read(save(tmp_path / "a", [2, 4, 6], DoseGridScaling=0.5, **tags, **AXIAL))
    assert (stack.axes, stack.scale["Z"], stack.load()[:, 0, 0].tolist()) == ("ZYX", 3, [1, 2, 3])


def test_time_goes_by_its_own_tags_before_the_instance_number(tmp_path):
    for time, number in ((1, 3), (2, 1), (3, 2)):
        tags = {"TemporalPositionIdentifier": time, "InstanceNumber": number}
        save(tmp_path / str(number), time, ImagePositionPatient=[0, 0, 0], **tags, **AXIAL)
    assert read(tmp_path).load()[:, 0, 0].tolist() == [1, 2, 3]


def test_views_and_clips_are_separate_images(tmp_path, recwarn):
    save(tmp_path / "1", 1, Modality="MG", ImagerPixelSpacing=[0.1, 0.1])
    save(tmp_path / "2", [1, 2, 3], Modality="US", FrameTimeVector=[0, 33, 33])
    assert (read(tmp_path).axes, read(tmp_path).scale["X"]) == ("YX", 0.1)
    assert (read(tmp_path, image=1).axes, read(tmp_path, image=1).scale["T"]) == ("TYX", 33)


def test_stations_that_overlap_are_separate_images(tmp_path, recwarn):
    for station, heights in enumerate([(0, 5, 10), (10, 15, 20)]):
        for z in heights:
            tags = {"AcquisitionNumber": station, "ImagePositionPatient": [0, 0, z]}
            save(tmp_path / f"{station}-{z}", z, **tags, **AXIAL)
    assert read(tmp_path, image=1).load()[:, 0, 0].tolist() == [10, 15, 20]


@pytest.mark.parametrize("syntax", [uid.JPEGLosslessSV1, uid.JPEGLSLossless])
def test_lossless_jpeg_with_negative_values(tmp_path, syntax):
    header = pydicom.dcmread(save(tmp_path / "a", [-1000, 700]))
    frames = header.pixel_array.view(np.uint16) & 0xFFF
    encoded = [
        imagecodecs.jpegls_encode(frame)
        if syntax == uid.JPEGLSLossless
        else imagecodecs.jpeg8_encode(frame, lossless=True, bitspersample=12)
        for frame in frames
    ]
    header.PixelData = pydicom.encaps.encapsulate(encoded)
    header.file_meta.TransferSyntaxUID = syntax
    header.save_as(tmp_path / "a")
    assert read(tmp_path / "a").load()[:, 2, 3].tolist() == [-1000, 700]


def test_a_modality_table_is_applied(tmp_path):
    table = pydicom.Dataset()
    table.add_new("LUTDescriptor", "US", [4, 0, 16])
    table.add_new("LUTData", "US", [0, 10, 100, 1000])
    assert read(save(tmp_path / "a", 2, ModalityLUTSequence=[table])).load()[0, 0] == 100


def test_a_mosaic_is_refused_by_name(tmp_path):
    with pytest.raises(ValueError, match="mosaic"):
        read(save(tmp_path / "a", 1, ImageType=["ORIGINAL", "PRIMARY", "MOSAIC"]))


@pytest.mark.parametrize("given", [".", "DICOMDIR"])
def test_a_disc_opens_past_its_index_and_its_logo(tmp_path, given):
    (tmp_path / "patient").mkdir()
    save_slices(tmp_path / "patient", [0, 2])
    (tmp_path / "DICOMDIR").write_bytes(bytes(128) + b"DICM")
    Image.new("L", (8, 8)).save(tmp_path / "logo.png")
    assert read(tmp_path / given).load()[:, 0, 0].tolist() == [-1, 1]


@pytest.mark.parametrize(
    ("modality", "kinds"),
    [("CT", ["anatomy"]), ("MR", ["anatomy"]), ("PT", ["uptake"]), ("NM", ["uptake"]), ("OT", [])],
)
def test_the_modality_gives_the_kind(tmp_path, modality, kinds):
    assert read(save(tmp_path / "a", 1, Modality=modality)).kinds == kinds
