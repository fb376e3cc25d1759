"""Read DICOM: a folder of slices, or one file with any number of frames."""

import filecmp
import itertools
from collections import defaultdict
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from napari_scfnet.core.kinds import Kind
from napari_scfnet.core.lazy import Lazy, Pieces
from napari_scfnet.core.stack import geometry
from napari_scfnet.formats.dicom import slide
from napari_scfnet.formats.dicom.frame import Frame, NoPixelsError, frames_in
from napari_scfnet.formats.dicom.identity import identity
from napari_scfnet.formats.pixels import Decoded
from napari_scfnet.formats.stored import Entry, Stored, noting_left_out

SAME_PLACE = 0.005  # mm
SAME_DIRECTION = 0.01
EVEN = 0.02  # share of the gap by which rounded positions may stray
VIEWS = ("CR", "DX", "MG", "RF", "US", "XA")  # modalities with a picture or a clip in each file
KINDS = dict.fromkeys(("CT", "MR", *VIEWS), Kind.ANATOMY) | dict.fromkeys(("PT", "NM"), Kind.UPTAKE)


def images(*paths: Path) -> list[Entry]:
    """One image for each slide and series, and within that for each size, orientation and echo."""
    files, left_out = _files_with_pixels(paths)
    series = defaultdict(list)
    orientations: list[np.ndarray] = []
    for frames in files:
        header = frames[0].header
        which = (header.get("SeriesInstanceUID"), *identity(header).values())
        if slide.is_slide(header):
            series[which].extend(frames)
            continue
        for frame in frames:
            orientation = _number_among(orientations, frame.directions)
            stands_alone = frame.position is None and header.get("Modality") in VIEWS
            own_file = frame.path if stands_alone else None
            series[*which, frame.shape, orientation, frame.contrast, own_file].append(frame)
    if not series:
        raise ValueError(
            f"it is DICOM but holds no pixels, only: {', '.join(sorted(set(left_out)))}"
        )
    found = []
    for frames in sorted(series.values(), key=_place_in_list):
        name = str(frames[0].header.get("SeriesDescription", ""))
        if slide.is_slide(frames[0].header):
            found.append(Entry(name, partial(slide.slide, frames)))
        else:
            found += [Entry(name, partial(_stack, station)) for station in _stations(frames)]
    return noting_left_out(found, left_out)


def _files_with_pixels(paths: tuple[Path, ...]) -> tuple[list[list[Frame]], list[str]]:
    """The frames of each file that is to be read, and what each of the others is."""
    files = []
    left_out = []
    first_with_uid: dict[str, Path] = {}
    for path in paths:
        try:
            frames = frames_in(path)
        except NoPixelsError as error:
            left_out.append(str(error))
            continue
        header = frames[0].header
        twin = first_with_uid.setdefault(header.get("SOPInstanceUID"), path)
        if twin != path and filecmp.cmp(twin, path, shallow=False):
            left_out.append("a second copy of a file")
        elif len(paths) > 1 and slide.is_slide(header) and (name := slide.side_picture(header)):
            left_out.append(name)
        else:
            files.append(frames)
    return files, left_out


def _place_in_list(frames: list[Frame]) -> tuple[int, list[float]]:
    first = frames[0]
    echo = [float(np.ravel(first.get(key, 0))[0]) for key in ("EchoNumbers", "EffectiveEchoTime")]
    return int(first.header.get("SeriesNumber") or 0), echo


def _number_among(orientations: list[np.ndarray], directions: np.ndarray) -> int:
    """Which of the orientations these directions are; a new one is added to them."""
    for number, known in enumerate(orientations):
        if abs(known - directions).max() < SAME_DIRECTION:
            return number
    orientations.append(directions)
    return len(orientations) - 1


def _stations(frames: list[Frame]) -> list[list[Frame]]:
    """The series whole or, if its acquisitions overlap at their ends, each of those."""
    share_repeated = np.mean([len(repeats) > 1 for repeats in _slices(frames)])
    if not 0 < share_repeated < 0.5:
        return [frames]
    acquisitions = defaultdict(list)
    for frame in frames:
        acquisitions[frame.header.get("AcquisitionNumber")].append(frame)
    return list(acquisitions.values()) if len(acquisitions) < len(frames) / 2 else [frames]


def _slices(frames: list[Frame]) -> list[list[Frame]]:
    """The frames at each position along the normal, in order of time."""
    frames = sorted(frames, key=lambda frame: frame.order)
    if any(frame.position is None for frame in frames):
        return [[frame] for frame in frames]
    heights = np.array([frame.position for frame in frames]) @ frames[0].directions[2]
    order = np.argsort(heights)
    groups = np.split(order, np.flatnonzero(np.diff(heights[order]) > SAME_PLACE) + 1)
    return [[frames[index] for index in sorted(group)] for group in groups]


def _stack(frames: list[Frame]) -> Stored:
    first = frames[0]
    header = first.header
    slices = _slices(frames)
    if "MOSAIC" in header.get("ImageType", ()):
        raise ValueError("it is a Siemens mosaic. Convert it to NIfTI, for example with dcm2niix")
    if len({len(repeats) for repeats in slices}) > 1:
        raise ValueError(
            "some slice positions occur more often than others: files are missing or doubled"
        )
    ordered = [frame for volume in zip(*slices, strict=True) for frame in volume]
    counts = {"T": len(slices[0]), "Z": len(slices)}
    outer = {axis: count for axis, count in counts.items() if count > 1}
    about: dict[str, Any] = _geometry([repeats[0] for repeats in slices]) | {
        "inverted": header.PhotometricInterpretation == "MONOCHROME1",
        **identity(header),
        "padding": first.padding,
        "files": tuple(dict.fromkeys(frame.path for frame in frames)),
    }
    delays = first.get("FrameTime", first.get("FrameTimeVector"))
    if len(frames) > 1 and first.position is None and delays is not None:
        about["scale"]["T"] = np.median(delays)
        about["units"]["T"] = "ms"
        outer = {"T": len(frames)}
    elif len(frames) > 1 and first.position is None and first.value("TimeSliceVector"):
        outer = {"T": len(frames)}
    elif interval := _interval(slices[0]):
        about["scale"]["T"] = interval
        about["units"]["T"] = "ms"
    about["notes"] += _doubts(slices)
    plane = first.shape
    if len(plane) == 2:  # colour is a workstation's rendering, whatever modality it names
        about["kinds"] = [KINDS.get(header.get("Modality"))]
    dtype = np.result_type(*{frame.dtype for frame in frames})
    owner = object()

    def piece(index: int) -> Lazy:
        return Decoded((owner, index), plane, dtype, ordered[index].decode)

    array = Pieces((*outer.values(), *plane), dtype, len(outer), piece)
    return Stored(array, "".join(outer) + "YXS"[: len(plane)], about)


def _interval(repeats: list[Frame]) -> float:
    """Between the frames of a dynamic PET, in ms; 0 unless they follow evenly."""
    gaps = np.diff([frame.get("FrameReferenceTime", 0) for frame in repeats])
    return float(gaps.mean()) if len(gaps) and np.ptp(gaps) <= EVEN * gaps.mean() else 0


def _doubts(slices: list[list[Frame]]) -> tuple[str, ...]:
    """A note if nothing in the files tells in which order their frames go."""
    is_placed = slices[0][0].position is not None
    rivals = slices[0] if is_placed else [repeats[0] for repeats in slices]
    if all(before.order != after.order for before, after in itertools.pairwise(rivals)):
        return ()
    return ("Its files do not state their order, so they go by their names.",)


def _geometry(slices: list[Frame]) -> dict[str, Any]:
    first = slices[0]
    along, down, normal = first.directions
    spacing = first.spacing
    start = first.position
    gap = first.get("SpacingBetweenSlices", first.get("SliceThickness"))
    step = normal * abs(gap or 1)
    notes = []
    uneven = []
    if start is not None and len(slices) > 1:
        positions = np.array([frame.position for frame in slices])
        step = (positions[-1] - start) / (len(slices) - 1)
        gaps = np.diff(positions @ normal)
        are_even = np.ptp(gaps) <= max(EVEN * gaps.mean(), 4 * SAME_PLACE)
        gap = gaps.mean() if are_even else None
        if gap is None:
            uneven = (positions @ normal).round(2).tolist()
            notes.append(
                f"The slice gaps are uneven, from {gaps.min():.4g} to {gaps.max():.4g} mm, "
                "so Z has no spacing."
            )
    rows, columns = (1, 1) if spacing is None else spacing
    affine = np.eye(4)
    affine[2::-1, :3] = np.transpose([step, down * rows, along * columns])
    affine[2::-1, 3] = 0 if start is None else start
    about = geometry(affine, "mm")
    known = "Z" if gap else ""
    if spacing is not None:
        known += "YX"
    return about | {
        "scale": {axis: about["scale"][axis] for axis in known},
        "origin": {} if start is None else about["origin"],
        "notes": tuple(notes),
        "uneven": tuple(uneven),
    }
