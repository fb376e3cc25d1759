"""`compare`: the methods' pictures of the same sample of an image, scored side by side."""

import csv
import io
import os
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np

from napari_scfnet.core.atomic import write_whole
from napari_scfnet.core.parallel import gather
from napari_scfnet.core.progress import Phase, Progress, quiet
from napari_scfnet.fusion import devices
from napari_scfnet.fusion.fusing import fuse
from napari_scfnet.fusion.plan import make_scene, model_for
from napari_scfnet.fusion.scene import Region, Scene
from napari_scfnet.fusion.settings import SOURCE_SETTINGS, settings_for
from napari_scfnet.fusion.sources import Sources
from napari_scfnet.quality import probes, visibility
from napari_scfnet.quality.methods import COMPARED, Methods
from napari_scfnet.quality.picture import side_by_side
from napari_scfnet.quality.scores import scores
from napari_scfnet.quality.view import Show, View, sample_views

MEANINGS = {
    "seen": "Share of a stain's real objects that show plainly. Higher is better.",
    "graded": "Share of them that would look different at half the brightness. Higher is better.",
    "cast": "Colour where no stain has signal; below 2 it is hard to see. Lower is better.",
    "kept": "Share of faint test spots in the other sources that stay visible. Higher is better.",
    "kept_base": "The same for spots in the base. Higher is better.",
    "noise": "Share of a source's noise that reaches the result. Lower is better.",
    "washed": "Share of pixels that turn white though no source is white there. Lower is better.",
    "Qabf": "How well the sources' edges carry over, from 0 to 1. Noise counts as edges too.",
    "VIF": "How much of the sources' visual information carries over. Higher is better.",
    "SSIM": "How closely the result resembles each source, summed. Higher is better.",
    "EN": "Entropy: how many grey levels the result uses.",
    "SD": "Standard deviation: the overall contrast.",
    "SF": "Spatial frequency: how much fine detail, or noise, there is.",
    "AG": "Average gradient: how sharp, or noisy, the result is.",
}


@dataclass(frozen=True, repr=False)
class Comparison(Mapping[str, dict[str, float]]):
    """Scores by method and then by name: ``table["max"]["kept"]``. Print it to see them all."""

    rows: dict[str, dict[str, float]]
    sources: list[tuple[str, np.ndarray]] = field(default_factory=list)  # a plane of each
    results: dict[str, np.ndarray] = field(default_factory=dict)  # that plane by each method, RGB

    def __getitem__(self, method: str) -> dict[str, float]:
        return self.rows[method]

    def __iter__(self) -> Iterator[str]:
        return iter(self.rows)

    def __len__(self) -> int:
        return len(self.rows)

    def __repr__(self) -> str:
        table = self._cells(3)
        widths = [max(map(len, column)) for column in zip(*table, strict=True)]
        return "\n".join("  ".join(map(str.rjust, row, widths)) for row in table)

    def save_csv(self, path: str | os.PathLike[str], *, overwrite: bool = False) -> None:
        text = io.StringIO()
        csv.writer(text).writerows(self._cells(6))
        write_whole(Path(path), text.getvalue().encode(), overwrite=overwrite)

    def save_picture(self, path: str | os.PathLike[str], *, overwrite: bool = False) -> None:
        """A PNG with the sources above and each method's result below."""
        picture = side_by_side([self.sources, list(self.results.items())])
        write_whole(Path(path), picture, overwrite=overwrite)

    def _cells(self, digits: int) -> list[list[str]]:
        table = [["method", *MEANINGS]]
        for method, row in self.items():
            table.append([method, *(f"{row[key]:.{digits}f}" for key in MEANINGS)])
        return table


def compare(
    sources: Sources,
    *,
    methods: Sequence[str] = COMPARED,
    region: Region | None = None,
    progress: Progress = quiet,
    **keywords: Any,
) -> Comparison:
    """Score the picture that each method gives; large data is judged by four spread crops.

    The methods are those of `fuse`, and "blend" for a careful blend by hand. `seen`, `graded` and
    `cast` are of the picture in colour, and NaN without a stain. The other scores are of the grey.

    The other keywords are those of `fuse` that choose, align, scale and weigh the sources, and
    `colors`, `noise`, `model` and `device`.
    """
    settings = settings_for("compare", keywords, (*SOURCE_SETTINGS, "colors", "noise", "model"))
    for method in methods:
        if method not in COMPARED:
            raise ValueError(f"There is no method {method!r}. Choose from {', '.join(COMPARED)}.")
    # A model or a device that is not there is refused before the slow steps.
    devices.resolve(settings.device)
    if "scfnet" in methods:
        settings = settings.changed(model=model_for(settings))
    inputs = make_scene(sources, settings, progress=progress)
    planned = Methods(inputs, settings, progress=progress)
    return compare_methods(planned, methods, region=region, progress=progress)


def compare_methods(
    planned: Methods,
    methods: Sequence[str] = COMPARED,
    *,
    scene: Scene | None = None,
    region: Region | None = None,
    progress: Progress = quiet,
) -> Comparison:
    """Compare a region of the planned image, or of `scene`, which is that image zoomed out."""
    plan = planned.plain_plan(scene)
    if len(plan.scene.sources) < 2:
        raise ValueError("A comparison needs two sources with a weight above 0.")
    views = sample_views(plan, region, progress)
    objects = visibility.objects_in(views)
    in_color = {name: [planned.show(name, v, color=True) for v in views] for name in methods}
    in_grey = {name: [planned.show(name, v, color=False) for v in views] for name in methods}

    def row(method: str) -> dict[str, float]:
        pictures = list(map(visibility.measure, in_color[method], views, objects))
        grey_scores = list(map(_assess_view, in_grey[method], views))
        return visibility.summarise(pictures) | _means(grey_scores)

    rows = gather(row, list(methods), Phase.COMPARING, progress)
    first = views[0]
    names = [plan.scene.names[index] for index in plan.scene.order]
    return Comparison(
        rows=dict(zip(methods, rows, strict=True)),
        sources=list(zip(names, first.levels.clip(0, 1), strict=True)),
        results={name: shows[0](first.unchanged()) for name, shows in in_color.items()},
    )


def fusion_of(**keywords: Any) -> probes.Fusion:
    """`fuse` with these keywords, for sources that are already in 0..1."""
    return lambda sources: fuse(list(sources), ranges=(0, 1), dtype="float32", **keywords)


def assess(fusion: probes.Fusion, planes: Sequence[np.ndarray] | np.ndarray) -> dict[str, float]:
    """The scores and probes of a grey fusion, averaged over (sources, Y, X) planes."""
    return _means([_assess_plane(fusion, sources) for sources in planes])


def _means(rows: Sequence[dict[str, float]]) -> dict[str, float]:
    means = {}
    for key in rows[0]:
        known = [row[key] for row in rows if not np.isnan(row[key])]
        means[key] = float(np.mean(known)) if known else np.nan
    return means


def _assess_view(show: Show, view: View) -> dict[str, float]:
    sources = view.levels.clip(0, 1)
    return _assess_plane(lambda probed: show(probed - sources), sources)


def _assess_plane(fusion: probes.Fusion, sources: np.ndarray) -> dict[str, float]:
    fused = fusion(sources)
    kept = [probes.kept(fusion, sources, fused, index) for index in range(len(sources))]
    return {
        "kept": min(kept[1:]),
        "kept_base": kept[0],
        "noise": probes.noise(fusion, sources, fused, 1),
        "washed": probes.washed(fused, sources),
        **scores(255 * fused, 255 * sources),
    }
