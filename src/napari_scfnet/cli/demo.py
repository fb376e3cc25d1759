"""The bundled samples, and the demonstration that fuses one of them."""

from importlib.resources import files
from pathlib import Path

from napari_scfnet.core.atomic import write_whole
from napari_scfnet.core.progress import Progress
from napari_scfnet.core.stack import Stack
from napari_scfnet.formats.reading import read
from napari_scfnet.formats.writing import write

PANELS = {  # by label, the method and whether it is in colour
    "Additive blend, as in napari": ("additive", True),
    "Careful blend": ("blend", True),
    "SCFNet in colour": ("scfnet", True),
    "SCFNet in grey": ("scfnet", False),
}


def sample(name: str) -> Stack:
    """One of the simulated images in `sample_data`, by its name without `.ome.tif`."""
    return read(str(files("napari_scfnet_assets") / "sample_data" / f"{name}.ome.tif"))


def demo(folder: Path, progress: Progress) -> tuple[Path, Path]:
    """Fuse the sample of cells; return the result and a picture of it beside its sources."""
    from napari_scfnet.fusion.fusing import fuse

    cells = sample("cells")
    result = folder / "fused.ome.tif"
    picture = folder / "side-by-side.png"
    # An earlier demonstration is replaced; a user's own image of that name is not.
    earlier_sources = read(result).record.get("sources", []) if result.exists() else []
    is_ours = any(source["file"] == cells.files[0].name for source in earlier_sources)
    write(fuse(cells, color=True, dtype="uint8"), result, overwrite=is_ours, progress=progress)
    write_whole(picture, _beside_blends(cells), overwrite=is_ours)
    return result, picture


def _beside_blends(stack: Stack) -> bytes:
    """A PNG with the sources above, and the blends and the results below."""
    from napari_scfnet.fusion.plan import make_scene
    from napari_scfnet.fusion.settings import Settings
    from napari_scfnet.quality.methods import Methods
    from napari_scfnet.quality.picture import side_by_side
    from napari_scfnet.quality.view import sample_views

    methods = Methods(make_scene(stack, Settings()), Settings())
    view = sample_views(methods.plain_plan())[0]
    names = [view.scene.names[index] for index in view.scene.order]
    sources = list(zip(names, view.levels.clip(0, 1), strict=True))
    results = [
        (label, methods.show(method, view, color=color)(view.unchanged()))
        for label, (method, color) in PANELS.items()
    ]
    return side_by_side([sources, results])
