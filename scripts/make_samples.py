"""Write the simulated samples and their true masks into sample_data/."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
import specimens

from napari_scfnet import Stack, write

FOLDER = Path(__file__).parents[1] / "sample_data"
WHITE = (1, 1, 1)
GREEN = (0, 1, 0)
BLUE = (0.2, 0.5, 1)
MAGENTA = (1, 0, 1)


def save(
    name: str,
    images: specimens.Images,
    spacing: tuple[float, ...],
    unit: str,
    colors: Sequence[tuple[float, float, float]] = (),
    start: float = 0.0,
) -> None:
    """`start` is the centre of the first pixel along Y and X."""
    axes = "ZYX"[-len(spacing) :]
    stack = Stack(
        np.stack(list(images.values())),
        "C" + axes,
        name=f"{name} (simulated)",
        scale=dict(zip(axes, spacing, strict=True)),
        units=dict.fromkeys(axes, unit),
        origin={"Y": start, "X": start},
        channels=list(images),
        colors=list(colors),
    )
    write(
        stack if len(images) > 1 else stack.select(C=0), FOLDER / f"{name}.ome.tif", overwrite=True
    )


def main() -> None:
    rng = np.random.default_rng(1)
    sources, masks = specimens.cells(rng)
    save("cells", sources, (0.33, 0.33), "µm", [WHITE, BLUE, GREEN])
    save("cells-masks", masks, (0.33, 0.33), "µm")
    sources, masks = specimens.spheroid(rng)
    save("spheroid", sources, (2, 0.5, 0.5), "µm", [MAGENTA, GREEN])
    save("spheroid-masks", masks, (2, 0.5, 0.5), "µm")
    sources, masks = specimens.torso(rng, binning=4)
    save("phantom-ct", {"CT": sources["CT"]}, (5, 2, 2), "mm")
    save("phantom-pet", {"PET": sources["PET"]}, (5, 8, 8), "mm", [(1, 0.45, 0)], start=3.0)
    save("phantom-masks", masks, (5, 2, 2), "mm")


if __name__ == "__main__":
    main()
