"""What may be written where."""

from collections.abc import Iterable
from pathlib import Path

from napari_scfnet.core.atomic import check_free
from napari_scfnet.formats.discovery.finding import ZARR_MARKS, format_of
from napari_scfnet.formats.reading import open_images


def check_apart(output: Path, inputs: Iterable[Path]) -> None:
    """Refuse an output that is, holds or lies inside an input, whatever links lead to them."""
    around = {_identify(path) for path in (output, *output.parents)}
    own = _identify(output)
    for path in inputs:
        parents = (*path.resolve().parents, *path.parents) if output.is_dir() else ()
        holders = set(map(_identify, parents))
        if _identify(path) in around or own in holders:
            raise ValueError(
                f"The output {output} is, holds or lies inside the input {path}. "
                "Choose another place."
            )


def check_new(output: Path) -> None:
    """For sources that do not tell which files they read: whatever exists might be one of them."""
    if output.exists():
        raise FileExistsError(
            f"{output} is not replaced, because it might be a source: a dask, h5py, xarray or "
            "similar array does not tell which files it reads. "
            "Choose another name, or delete it yourself if it is no source."
        )


def check_replaceable(output: Path, *, overwrite: bool) -> None:
    check_free(output, overwrite=overwrite)
    if output.exists() and not _is_one_image(output):
        raise FileExistsError(
            f"{output} is not just an earlier image, so it is not replaced. Choose another name."
        )


def _identify(path: Path) -> object:
    status = path.stat() if path.exists() else None
    return (status.st_dev, status.st_ino) if status and status.st_ino else path.resolve()


def _is_one_image(path: Path) -> bool:
    """Whether it reads as one image and, if it is a folder, holds nothing else (such as labels)."""
    try:
        images = open_images(path) if format_of(path) else []
    except (OSError, ValueError):
        return False
    if not path.is_dir() or len(images) != 1:
        return len(images) == 1
    import zarr

    from napari_scfnet.formats.zarr.reader import ome

    root = zarr.open(path, mode="r")
    multiscales = ome(root).get("multiscales", []) if isinstance(root, zarr.Group) else []
    datasets = [dataset for multiscale in multiscales for dataset in multiscale["datasets"]]
    own = {str(dataset["path"]).split("/")[0] for dataset in datasets}
    others = {member.name for member in path.iterdir()} - own
    return bool(own) and others <= {*ZARR_MARKS, ".zmetadata", ".DS_Store"}
