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


def encapsulate(path, syntax, encode):
    header = pydicom.dcmread(path)
    encoded = [encode(frame) for frame in header.pixel_array]
    header.PixelData = pydicom.encaps.encapsulate(encoded, has_bot=False)
    header.file_meta.TransferSyntaxUID = syntax
    header.save_as(path)
    return path


@pytest.mark.parametrize("syntax", [uid.HTJ2KLossless, uid.HTJ2KLosslessRPCL, uid.HTJ2K])
def test_high_throughput_jpeg_2000(tmp_path, syntax):
    path = save(tmp_path / "a", [-1000, 700, 5])
    encapsulate(path, syntax, lambda frame: imagecodecs.htj2k_encode(frame, reversible=True))
    assert read(path).load()[:, 2, 3].tolist() == [-1000, 700, 5]


@pytest.mark.parametrize(
    ("keyword", "values"),
    [
        ("ImageIndex", [1, 2, 3]),
        ("FrameReferenceTime", [0, 500, 1000]),
        ("AcquisitionTime", ["095959", "100000", "100000.5"]),
        ("AcquisitionNumber", [9, 10, 11]),
    ],
)
def test_time_never_goes_by_file_name(tmp_path, keyword, values):
    for time, name in enumerate("cab"):
        tags = {keyword: values[time], "ImagePositionPatient": [0, 0, 0], "InstanceNumber": 1}
        save(tmp_path / name, time, **tags, **AXIAL)
    stack = read(tmp_path)
    assert stack.load()[:, 0, 0].tolist() == [0, 1, 2]
    assert stack.scale.get("T") == (500 if keyword == "FrameReferenceTime" else None)


def test_enhanced_frames_go_by_their_dimension_index(tmp_path):
    groups = [item(FrameContentSequence=[item(DimensionIndexValues=[1, n])]) for n in (3, 1, 2)]
    path = save(tmp_path / "a", [3, 1, 2], PerFrameFunctionalGroupsSequence=groups)
    assert read(path).load()[:, 0, 0].tolist() == [1, 2, 3]


def test_files_that_state_no_order_are_noted(tmp_path):
    for name in "ab":
        save(tmp_path / name, 1)
    with pytest.warns(Notice, match="go by their names"):
        read(tmp_path)


def test_echoes_are_separate_images_and_no_time_points(tmp_path, recwarn):
    for name, echo in (("a", 2), ("b", 1)):
        save(tmp_path / name, echo, EchoNumbers=echo, ImagePositionPatient=[0, 0, 0], **AXIAL)
    assert [read(tmp_path, image=index).load().max() for index in range(2)] == [1, 2]


def test_copies_and_reports_are_named_and_left_out(tmp_path):
    (tmp_path / "copy").write_bytes(save(tmp_path / "a", 1).read_bytes())
    report = item(SOPClassUID=uid.BasicTextSRStorage, SOPInstanceUID="1.2.9")
    report.save_as(tmp_path / "report", implicit_vr=True, enforce_file_format=True)
    with pytest.warns(Notice, match="Left out: a second copy of a file, Basic Text SR"):
        assert read(tmp_path).axes == "YX"


@pytest.mark.parametrize(
    ("tags", "shown"),
    [
        ({"PixelPaddingValue": -1500}, [-2000, -1000, 0, 40]),
        ({"PixelPaddingValue": -2000, "PixelPaddingRangeLimit": -1500}, [-1000, -1000, 0, 40]),
        ({"PixelPaddingValue": -2000, "RescaleIntercept": -24}, [-1000, -1524, -24, 16]),
        ({"PixelPaddingValue": 0}, [-2000, -1500, 0, 40]),
    ],
)
def test_ct_padding_is_kept_in_the_values_and_fused_as_air(tmp_path, tags, shown):
    stack = read(save(tmp_path / "a", [-2000, -1500, 0, 40], Modality="CT", **tags))
    assert stack.load().min() == -2000 + tags.get("RescaleIntercept", 0)
    assert stack.shown().load()[:, 0, 0].tolist() == shown


SLIDE = np.arange(2 * 3 * 7 * 11, dtype=np.uint16).reshape(2, 3, 7, 11)


def save_slide(path, planes, keep=slice(None), *, sparse=False, **tags):
    """CZYX planes in tiles of 4×4, of which some may be kept."""
    rows, columns = planes.shape[2:]
    padded = np.pad(planes, [(0, 0), (0, 0), (0, -rows % 4), (0, -columns % 4)])
    counts = (*planes.shape[:2], padded.shape[2] // 4, padded.shape[3] // 4)
    places = list(np.ndindex(counts))[keep]
    tiles = [padded[c, z, 4 * y : 4 * y + 4, 4 * x : 4 * x + 4] for c, z, y, x in places]
    header = item(
        SOPClassUID=uid.VLWholeSlideMicroscopyImageStorage,
        SeriesInstanceUID="1.2.3",
        DimensionOrganizationType="TILED_SPARSE" if sparse else "TILED_FULL",
        TotalPixelMatrixRows=rows,
        TotalPixelMatrixColumns=columns,
        TotalPixelMatrixFocalPlanes=counts[1],
        OpticalPathSequence=[item(OpticalPathIdentifier=str(c)) for c in range(counts[0])],
        SharedFunctionalGroupsSequence=[
            item(PixelMeasuresSequence=[item(PixelSpacing=[5e-4] * 2)])
        ],
    )
    if sparse:
        header.PerFrameFunctionalGroupsSequence = [tile_place(*place) for place in places]
    header.set_pixel_data(np.squeeze(tiles), "MONOCHROME2", 16)
    header.update(tags)
    header.save_as(path, enforce_file_format=True)
    return path


def tile_place(c, z, y, x):
    position = item(
        RowPositionInTotalImagePixelMatrix=4 * y + 1,
        ColumnPositionInTotalImagePixelMatrix=4 * x + 1,
        ZOffsetInSlideCoordinateSystem=z,
    )
    return item(
        PlanePositionSlideSequence=[position],
        OpticalPathIdentificationSequence=[item(OpticalPathIdentifier=str(c))],
    )


@pytest.mark.parametrize("variant", ["full", "sparse", "compressed", "in two files"])
def test_a_slide_s_tiles_make_its_planes(tmp_path, variant):
    if variant == "sparse":
        save_slide(tmp_path / "a", SLIDE, slice(None, None, -1), sparse=True)
    elif variant == "in two files":
        save_slide(tmp_path / "b", SLIDE, slice(20))
        save_slide(tmp_path / "a", SLIDE, slice(20, None), ConcatenationFrameOffsetNumber=20)
    else:
        save_slide(tmp_path / "a", SLIDE)
    if variant == "compressed":
        encapsulate(tmp_path / "a", uid.JPEG2000Lossless, imagecodecs.jpeg2k_encode)
    stack = read(tmp_path)
    assert stack.axes == "CZYX"
    assert (stack.scale["X"], stack.units["X"]) == (0.5, "µm")
    np.testing.assert_array_equal(stack.load(), SLIDE)
    np.testing.assert_array_equal(stack.array[1, :, 1::5, 3:10:2], SLIDE[1, :, 1::5, 3:10:2])


def test_a_slide_s_files_are_its_levels_and_its_label(tmp_path):
    save_slide(tmp_path / "a", SLIDE[..., ::2, ::2])
    save_slide(tmp_path / "b", SLIDE)
    save_slide(tmp_path / "c", SLIDE[:1, :1], ImageType=["ORIGINAL", "PRIMARY", "LABEL", "NONE"])
    with pytest.warns(Notice, match="Left out: label"):
        stack = read(tmp_path)
    assert stack.shape == SLIDE.shape
    assert [level.scale["X"] for level in stack.levels] == [1]


def test_a_slide_that_lacks_tiles_is_refused(tmp_path):
    with pytest.raises(OSError, match="tiles are missing"):
        read(save_slide(tmp_path / "a", SLIDE, slice(20)))


def scan(path, **tags):
    tags = {"PatientID": "P-4711", "FrameOfReferenceUID": "1.2.4711"} | tags
    return read(save(path, 1, ImagePositionPatient=[0, 0, 0], **AXIAL, **tags))


@pytest.mark.parametrize(
    ("tags", "message"),
    [({"PatientID": "Q"}, "different patients"), ({"FrameOfReferenceUID": "1.9"}, "frames of ref")],
)
def test_scans_that_do_not_belong_together_are_refused(tmp_path, tags, message):
    scans = [scan(tmp_path / "a"), scan(tmp_path / "b", **tags)]
    for sources in (scans, [np.ones((4, 5)), *scans]):
        with pytest.raises(ValueError, match=message) as caught:
            fuse(sources, method="max")
        assert "4711" not in str(caught.value)


@pytest.mark.parametrize("name", ["a.ome.tif", "a.nii", "a.png", "a.imagej.tif"])
def test_nothing_of_the_patient_is_written(tmp_path, name):
    first = scan(tmp_path / "a")
    write(fuse([first, scan(tmp_path / "b")], method="max", dtype="uint8"), tmp_path / name)
    content = (tmp_path / name).read_bytes()
    for secret in ("P-4711", "1.2.4711", first.patient, first.frame_of_reference):
        assert secret.encode() not in content
        assert secret.encode("utf-16-le") not in content
