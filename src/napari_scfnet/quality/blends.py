"""Blends of layers, as one makes them in a viewer. Each is in colour if its plan has hues."""

import numpy as np
from scipy import ndimage

from napari_scfnet.fusion.hues import Hue
from napari_scfnet.fusion.plan import Plan
from napari_scfnet.quality.view import View

SMOOTHING = 1.0  # pixels
DIMMED = 0.5  # the opacity of a backdrop that has stains on it
CROWDING = 0.25  # the power of their number that dims the stains, so that they seldom add to white


def additive_blend(view: View, plan: Plan, change: np.ndarray) -> np.ndarray:
    """Every source between its contrast limits and in its hue, added."""
    layers = (view.levels + change).clip(0, 1)
    return _added(view, plan, layers, np.ones(len(layers)))


def fair_blend(view: View, plan: Plan, change: np.ndarray) -> np.ndarray:
    """Stains without their background and lightly smoothed, added to a dimmed backdrop.

    The backgrounds and ranges are the plan's, so the blend lacks only the fusion itself.
    """
    layers = _in_ranges_of(plan, view, view.levels + change)
    opacities = np.full(len(layers), DIMMED)
    evened = view.brightness(plan, change)
    for index in view.stains:
        layers[index] = ndimage.gaussian_filter(evened[index], SMOOTHING)
        opacities[index] = len(view.stains) ** -CROWDING
    return _added(view, plan, layers.clip(0, 1), opacities)


def _in_ranges_of(plan: Plan, view: View, levels: np.ndarray) -> np.ndarray:
    layers = []
    for level, own, index in zip(levels, view.tones, plan.scene.order, strict=True):
        low, high = plan.survey.ranges[index]
        layers.append((level * (own.high - own.low) + (own.low - low)) / (high - low))
    return np.stack(layers)


def _added(view: View, plan: Plan, layers: np.ndarray, opacities: np.ndarray) -> np.ndarray:
    shown = []
    for place, index in enumerate(plan.scene.order):
        layer = float(plan.weights[index] * opacities[place]) * layers[place]
        if plan.hues:
            layer = layer[..., None] * _colors(view, place, plan.hues[index], layers[place])
        shown.append(layer)
    return sum(shown[1:], shown[0]).clip(0, 1)


def _colors(view: View, place: int, hue: Hue, layer: np.ndarray) -> np.ndarray:
    """The RGB that a brightness of 1 has: one for all pixels, or one for each."""
    if hue.table is None:
        rgb = np.nan_to_num(view.values[place].astype(np.float32), posinf=0).clip(0)
        brightness = (rgb @ np.array(view.tones[place].mix, np.float32))[..., None]
        return np.divide(rgb, brightness, out=np.ones_like(rgb), where=brightness > 0)
    if len(hue.table) == 1:
        return hue.table[0]
    return hue.table[np.rint(layer * (len(hue.table) - 1)).astype(int)]
