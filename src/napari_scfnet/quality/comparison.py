"""`compare`: several methods on the same sample of the sources, scored side by side."""

import csv
import io
import os
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np

from napari_scfnet.core.atomic import write_whole
from napari_scfnet.core.lazy import extent
from napari_scfnet.core.progress import Phase, Progress, quiet
from napari_scfnet.fusion.brightness import brightness
from napari_scfnet.fusion.devices import CPU
from napari_scfnet.fusion.fusing import fuse, model_for
from napari_scfnet.fusion.scene import Region, Scene, arrange, check_keywords
from napari_scfnet.fusion.settings import ARRANGING, METHODS
from napari_scfnet.fusion.sources import Choice, Sources, weighted
from napari_scfnet.fusion.survey.sample import read_sample, spread
from napari_scfnet.fusion.survey.surveying import Ranges, each_range, measure, take_sample
from napari_scfnet.network.model import ModelLike
from napari_scfnet.quality import probes
from napari_scfnet.quality.picture import side_by_side
from napari_scfnet.quality.scores import SMALLEST, scores

WHOLE, CROP, CROPS = 1024, 512, 4  # larger planes are judged by crops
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
        rows = (
            [method, *(f"{row[key]:.{digits}f}" for key in MEANINGS)]
            for method, row in self.items()
        )
        return [["method", *MEANINGS], *rows]


def compare(
    sources: Sources,
    *,
    methods: Sequence[str] = METHODS,
    base: Choice = 0,
    model: ModelLike = "general",
    ranges: Ranges = None,
    weights: Sequence[float] | None = None,
    region: Region | None = None,
    device: str = "auto",
    progress: Progress = quiet,
    **arrangement: Any,
) -> Comparison:
    """Score each method on the sources; large data is judged by four spread planes or crops.

    The other parameters are those of `fuse`, as are `channels`, `invert`, `project`, `align`
    and `drift`.
    """
    check_keywords("compare", arrangement, ARRANGING)
    models = {method: model_for(method, model) for method in methods}
    scene = arrange(sources, base=base, progress=progress, **arrangement)
    limits, shares = each_range(ranges, len(scene.sources)), weighted(weights, len(scene.sources))
    if len(shares) < 2:
        raise ValueError("A comparison needs two sources with a weight above 0.")
    scene, weights = scene.only(list(shares)), list(shares.values())
    planes = sample_planes(scene, [limits[index] for index in shares], progress, region)
    weights = [weights[index] for index in scene.order]
    rows, results = {}, {}
    for number, method in enumerate(methods):

        def tick(*_: object, done: int = number) -> None:
            progress(Phase.COMPARING, done, len(methods))

        fusion = fusion_of(
            method=method,
            model=models[method] or model,
            weights=weights,
            device=device,
            progress=tick,
        )
        rows[method], results[method] = assess(fusion, planes), fusion(planes[0])
    progress(Phase.COMPARING, len(methods), len(methods))
    names = [scene.names[index] for index in scene.order]
    return Comparison(rows, list(zip(names, planes[0], strict=True)), results)


def sample_planes(
    scene: Scene, ranges: Ranges, progress: Progress, region: Region | None = None
) -> np.ndarray:
    """(planes, sources, Y, X) in 0..1, the base first; the plane with most contrast leads."""
    box = scene.box(region or {})
    *_, height, width = extent(box)
    if min(height, width) < SMALLEST:
        raise ValueError(f"Scores need at least {SMALLEST} pixels a side, not {height}×{width}.")
    tones = measure(take_sample(scene, progress), scene, ranges, None, "cpu", progress).tones
    side = WHOLE if max(height, width) <= WHOLE else CROP
    sample = read_sample(scene, spread(box, side, CROPS), progress)
    planes = np.stack([brightness(sample[i], tones[i], CPU).numpy() for i in scene.order], 1)
    return planes[np.argsort(-planes.std((2, 3)).sum(1))]


def fusion_of(**keywords: Any) -> probes.Fusion:
    """`fuse` with these keywords, for sources that are already in 0..1."""
    return lambda sources: fuse(list(sources), ranges=(0, 1), dtype="float32", **keywords)


def assess(fusion: probes.Fusion, planes: Sequence[np.ndarray] | np.ndarray) -> dict[str, float]:
    """Every score and probe, averaged over (sources, Y, X) planes."""
    rows = []
    for sources in planes:
        plain = fusion(sources)
        base, *others = (
            probes.kept(fusion, sources, plain, index) for index in range(len(sources))
        )
        found = {
            "kept": min(others),
            "kept_base": base,
            "noise": probes.noise(fusion, sources, plain, 1),
        }
        rows.append(
            found | {"washed": probes.washed(plain, sources)} | scores(255 * plain, 255 * sources)
        )
    known = {key: [row[key] for row in rows if not np.isnan(row[key])] for key in MEANINGS}
    return {key: float(np.mean(values)) if values else np.nan for key, values in known.items()}
