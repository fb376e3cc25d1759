"""The bundled samples, and the demonstration that fuses one of them."""

from importlib.resources import files
from pathlib import Path

from napari_scfnet.core.atomic import write_whole
from napari_scfnet.core.progress import Progress
from napari_scfnet.core.stack import Stack
from napari_scfnet.formats.reading import read
from napari_scfnet.formats.writing import write


def sample(name: str) -> Stack:
    """One of the simulated images in `sample_data`, by its name without `.ome.tif`."""
    return read(str(files("napari_scfnet_assets") / "sample_data" / f"{name}.ome.tif"))


def demo(folder: Path, progress: Progress) -> tuple[Path, Path]:
    """Fuse the sample of cells; return the result and a picture of it beside its sources."""
    from napari_scfnet.fusion.fusing import fuse
    from napari_scfnet.fusion.plan import make_plan
    from napari_scfnet.fusion.settings import Settings
    from napari_scfnet.quality.comparison import sample_planes
    from napari_scfnet.quality.picture import side_by_side

    cells = sample("cells")
    result = folder / "fused.ome.tif"
    picture = folder / "side-by-side.png"
    # An earlier demonstration is replaced; a user's own image of that name is not.
    earlier_sources = read(result).record.get("sources", []) if result.exists() else []
    is_ours = any(source["file"] == cells.files[0].name for source in earlier_sources)
    write(fuse(cells, color=True, dtype="uint8"), result, overwrite=is_ours, progress=progress)
    planes = sample_planes(make_plan(cells, Settings(method="max")))
    sources = zip(cells.channels, planes[0], strict=True)
    results = {
        "Added": fuse(cells, method="add", dtype="float32"),
        "SCFNet": fuse(cells, dtype="float32"),
        "SCFNet in colour": fuse(cells, color=True, dtype="float32"),
    }
    rows = [list(sources), [(label, stack.load()) for label, stack in results.items()]]
    write_whole(picture, side_by_side(rows), overwrite=is_ours)
    return result, picture
