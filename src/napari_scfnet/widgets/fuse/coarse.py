"""The plan for a zoomed-out view."""

from dataclasses import replace

from napari_scfnet.align.grids import volume
from napari_scfnet.core.stack import Stack
from napari_scfnet.fusion.plan import Plan
from napari_scfnet.fusion.scene import Scene
from napari_scfnet.fusion.survey.tones import Tone


def coarse_plan(plan: Plan, scene: Scene) -> Plan:
    """For the scene that `zoom_out` gave. A pyramid level has less noise than was surveyed."""
    if scene is plan.scene:
        return plan
    tones = []
    for tone, full, small in zip(plan.survey.tones, plan.scene.sources, scene.sources, strict=True):
        tones.append(_averaged(tone, _pixels_averaged(full.stack, small.stack)))
    return replace(plan, scene=scene, survey=plan.survey.changed(tones=tones))


def _pixels_averaged(full: Stack, small: Stack) -> float:
    """For each pixel of the level that `small` is from. Skipping pixels leaves their noise."""
    large_enough = [level for level in full.levels if level.sizes["X"] >= small.sizes["X"]]
    level = (full, *large_enough)[-1]
    return float(volume(full).prod() / volume(level).prod())


def _averaged(tone: Tone, pixels: float) -> Tone:
    if tone.noise is None:
        return tone
    at_black, per_brightness = tone.noise
    return replace(tone, noise=(at_black / pixels, per_brightness / pixels))
