"""`compare`: several methods on the same sample of the sources, scored side by side."""

import csv
import io
import os
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from napari_scfnet.core.atomic import write_whole
from napari_scfnet.core.lazy import extent
from napari_scfnet.core.parallel import gather
from napari_scfnet.core.progress import Phase, Progress, quiet
from napari_scfnet.fusion.engine import read_plane
from napari_scfnet.fusion.fusing import fuse
from napari_scfnet.fusion.plan import Plan, make_plan, model_for
from napari_scfnet.fusion.scene import Region
from napari_scfnet.fusion.settings import METHODS, SOURCE_SETTINGS, settings_for
from napari_scfnet.fusion.sources import Sources
from napari_scfnet.fusion.survey.sample import spread
from napari_scfnet.quality import probes
from napari_scfnet.quality.picture import side_by_side
from napari_scfnet.quality.scores import SMALLEST, scores

WHOLE = 1024  # pixels a side; larger planes are judged by crops
CROP = 512
CROPS = 4
MEANINGS = {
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
    results: dict[str, np.ndarray] = field(default_factory=dict)  # that plane by each method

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
    methods: Sequence[str] = METHODS,
    region: Region | None = None,
    progress: Progress = quiet,
    **keywords: Any,
) -> Comparison:
    """Score each method on the sources; large data is judged by four spread planes or crops.

    The other keywords are those of `fuse` that choose, align, scale and weigh the sources, `model`
    and `device`.
    """
    settings = settings_for("compare", keywords, (*SOURCE_SETTINGS, "model"))
    models = {method: model_for(settings.changed(method=method)) for method in methods}
    # Every method gets the same planes, scaled as a plain rule scales them.
    plan = make_plan(sources, settings.changed(method="max"), progress=progress)
    scene = plan.scene
    if len(scene.sources) < 2:
        raise ValueError("A comparison needs two sources with a weight above 0.")
    planes = sample_planes(plan, region, progress)
    weights = [plan.weights[index] for index in scene.order]
    rows = {}
    results = {}
    for number, method in enumerate(methods):

        def tick(*_: object, done: int = number) -> None:
            progress(Phase.COMPARING, done, len(methods))

        fusion = fusion_of(
            method=method,
            model=models[method],
            base=0,
            kinds=[plan.survey.tones[index].kind for index in scene.order],
            weights=weights,
            device=settings.device,
            progress=tick,
        )
        rows[method] = assess(fusion, planes)
        results[method] = fusion(planes[0])
    progress(Phase.COMPARING, len(methods), len(methods))
    names = [scene.names[index] for index in scene.order]
    return Comparison(rows, list(zip(names, planes[0], strict=True)), results)


def sample_planes(
    plan: Plan, region: Region | None = None, progress: Progress = quiet
) -> np.ndarray:
    """(planes, sources, Y, X) in 0..1, the base first; the plane with most contrast leads."""
    scene = plan.scene
    box = scene.box(region or {})
    *_, height, width = extent(box)
    if min(height, width) < SMALLEST:
        raise ValueError(f"Scores need at least {SMALLEST} pixels a side, not {height}×{width}.")
    side = WHOLE if max(height, width) <= WHOLE else CROP
    planes = np.stack(
        gather(partial(read_plane, plan), spread(box, side, CROPS), Phase.SURVEYING, progress)
    )
    contrast = planes.std((2, 3)).sum(1)
    return planes[np.argsort(-contrast)]


def fusion_of(**keywords: Any) -> probes.Fusion:
    """`fuse` with these keywords, for sources that are already in 0..1."""
    return lambda sources: fuse(list(sources), ranges=(0, 1), dtype="float32", **keywords)


def assess(fusion: probes.Fusion, planes: Sequence[np.ndarray] | np.ndarray) -> dict[str, float]:
    """Every score and probe, averaged over (sources, Y, X) planes."""
    rows = [_assess_plane(fusion, sources) for sources in planes]
    means = {}
    for key in MEANINGS:
        known = [row[key] for row in rows if not np.isnan(row[key])]
        means[key] = float(np.mean(known)) if known else np.nan
    return means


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
