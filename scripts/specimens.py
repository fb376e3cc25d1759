"""Simulated specimens and the instruments that image them. Nothing here is real data.

Each function returns its sources by name, the base first, and the true masks by name.
"""

import numpy as np
from scipy import ndimage
from skimage.segmentation import expand_labels

Images = dict[str, np.ndarray]
blur = ndimage.gaussian_filter


def texture(
    shape: tuple[int, ...], sigma: float | tuple[float, ...], rng: np.random.Generator
) -> np.ndarray:
    """Smooth noise of mean 0 and deviation 1."""
    spectrum = np.fft.rfftn(rng.standard_normal(shape, np.float32))
    field = np.fft.irfftn(
        ndimage.fourier_gaussian(spectrum, sigma, shape[-1]), shape, range(len(shape))
    )
    return (field - field.mean()) / field.std()


def camera(photons: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Shot noise, read noise and an offset."""
    counts = rng.poisson(photons.clip(0)) + rng.normal(100, 1.5, photons.shape)
    return counts.round().astype(np.uint16)


def scatter(
    shape: tuple[int, ...], spacing: float, count: int, rng: np.random.Generator
) -> np.ndarray:
    """Up to `count` numbered points, at least `spacing` apart."""
    points: list[np.ndarray] = []
    for point in rng.integers(0, shape, (10 * count, len(shape))):
        if len(points) < count and all(np.linalg.norm(point - p) > spacing for p in points):
            points.append(point)
    seeds = np.zeros(shape, np.uint8)
    seeds[tuple(np.transpose(points))] = np.arange(1, len(points) + 1)
    return seeds


def warp(labels: np.ndarray, scale: float, rng: np.random.Generator) -> np.ndarray:
    """Bend shapes smoothly in the plane."""
    places = np.indices(labels.shape).astype(np.float32)
    for axis in (-2, -1):
        places[axis] += 0.2 * scale * texture(labels.shape, scale, rng)
        places[axis] += 0.035 * scale * texture(labels.shape, scale / 3, rng)
    return ndimage.map_coordinates(labels, places, order=0, mode="nearest")


def cells(
    rng: np.random.Generator, side: int = 512, radius: float = 34.0, photons: float = 150.0
) -> tuple[Images, Images]:
    """Adherent cells in phase contrast, with stained nuclei and a GFP-tagged organelle."""
    shape = (side, side)
    count = int(np.clip(rng.uniform(0.09, 0.16) * (side / radius) ** 2, 2, 250))
    seeds = scatter(shape, 1.5 * radius, count, rng)
    both = 256 * expand_labels(seeds, 0.38 * radius).astype(np.int32) + expand_labels(seeds, radius)
    nuclei, bodies = np.divmod(warp(both, 0.8 * radius, rng), 256)
    inside = ndimage.minimum_filter(bodies, 3) == ndimage.maximum_filter(bodies, 3)
    depth = ndimage.distance_transform_edt(inside & (bodies > 0)) / radius
    nucleus = blur((nuclei > 0).astype(np.float32), 1)
    cytoplasm = np.minimum(4 * depth, 1) * (1 - nucleus)

    def per_cell(low: float, high: float) -> np.ndarray:
        return rng.uniform(low, high, 256)[bodies]

    granules = texture(shape, 1.3, rng)
    nucleoli = nucleus * (texture(shape, radius / 12, rng) > 1.4)
    thickness = 0.35 * (depth > 0) + depth**0.7 + 0.09 * granules * cytoplasm
    thickness += 0.4 * nucleoli - 0.22 * nucleus
    # The phase ring removes low frequencies, which gives halos and shade-off.
    contrast = blur(thickness, 0.9) - 0.92 * blur(thickness, 0.2 * radius)
    lamp = 1 + 0.025 * texture(shape, side / 5, rng)
    phase = 12 * photons * lamp * np.exp(-1.3 * contrast)

    dna = nucleus * per_cell(0.45, 1) * (1 + 0.16 * texture(shape, 1.6, rng)) * (1 - 0.5 * nucleoli)
    tubules = np.exp(-((texture(shape, 3, rng) / 0.22) ** 2)) * (texture(shape, 5, rng) > 0.1)
    vesicles = 9 * blur((rng.random(shape) < 0.003).astype(np.float32), 1)
    gfp = cytoplasm * per_cell(-0.3, 1).clip(0.03) * (0.1 + tubules + vesicles)

    def fluorescence(dye: np.ndarray) -> np.ndarray:
        return camera(photons * (blur(dye, 0.9) + 0.2 * blur(dye, 9) + 0.04), rng)

    sources = {"Phase": camera(phase, rng), "DAPI": fluorescence(dna), "GFP": fluorescence(gfp)}
    return sources, {"cells": bodies.astype(np.uint8), "nuclei": nuclei.astype(np.uint8)}


def spheroid(
    rng: np.random.Generator, shape: tuple[int, ...] = (16, 160, 160)
) -> tuple[Images, Images]:
    """A confocal z-stack of a ball of cells; planes lie four pixels apart."""
    cube = (4 * shape[0], *shape[1:])
    z, y, x = ((np.indices(cube).T - np.array(cube) / 2) / np.array(cube)).T
    ball = np.sqrt(z**2 + y**2 + x**2)
    seeds = scatter(cube, 19, 200, rng) * (ball < 0.36)
    both = 256 * expand_labels(seeds, 6.5).astype(np.int32) + expand_labels(seeds, 17)
    nuclei, bodies = np.divmod(warp(both, 10, rng), 256)
    walls = ndimage.minimum_filter(bodies, 2) != ndimage.maximum_filter(bodies, 2)
    dimming = np.exp(-0.7 * (z + 0.5))

    def confocal(dye: np.ndarray) -> np.ndarray:
        light = blur(dye * dimming, (2, 0.9, 0.9)) + 0.12 * blur(dye * dimming, 5)
        return camera(220 * light[2::4] + 3, rng)

    membrane = walls * (1 + 0.25 * texture(cube, 3, rng))
    dna = (nuclei > 0) * rng.uniform(0.4, 1, 256)[nuclei] * (1 + 0.2 * texture(cube, 1.2, rng))
    masks = {"cells": bodies[2::4].astype(np.uint8), "nuclei": nuclei[2::4].astype(np.uint8)}
    return {"Membrane": confocal(membrane), "Nuclei": confocal(dna)}, masks


def torso(
    rng: np.random.Generator, shape: tuple[int, ...] = (20, 160, 192), binning: int = 4
) -> tuple[Images, Images]:
    """A chest with tumours: CT in Hounsfield units and, `binning` times coarser, PET in SUV."""
    z, y, x = (2 * np.indices(shape).T / np.array(shape) - 1).T
    y, x = (c + 0.012 * texture(shape, (6, 12, 12), rng) for c in (y, x))

    def ellipse(cy: float, cx: float, ry: float, rx: float) -> np.ndarray:
        return np.hypot((y - cy) / ry, (x - cx) / rx)

    body = ellipse(0, 0, 0.76, 0.9)
    lungs = np.minimum(*(ellipse(0, side * 0.38, 0.48, 0.28 + 0.03 * z) for side in (-1, 1))) < 1
    heart = ellipse(-0.2, 0.08, 0.27, 0.24) + 0.25 * z**2
    ribs = (abs(body - 0.8) < 0.028) & (np.sin(11 * np.arctan2(abs(x), y) + 5 * z) > 0.1)
    spine = ellipse(0.42, 0, 0.13, 0.11)
    centres = [(-0.3, 0.15, -0.4, 0.09), (0.1, -0.1, 0.8, 0.05), (0.4, 0.2, 0.38, 0.06)]
    tumours = sum(
        number * (ellipse(cy, cx, 1.2 * r, r) ** 2 + ((z - cz) / (5 * r)) ** 2 < 1)
        for number, (cz, cy, cx, r) in enumerate(centres, 1)
    )
    tissues = [  # where, Hounsfield units, uptake
        (body < 1, -95, 0.3),
        (body < 0.92, 45, 0.8),
        (lungs, -820, 0.3),
        (lungs & (texture(shape, (2, 1.2, 1.2), rng) > 1.9), -150, 0.6),
        (heart < 1, 60, 3.5),
        (heart < 0.72, 170, 1.5),
        (ellipse(0.2, 0.07, 0.075, 0.062) < 1, 190, 1.5),
        (ribs | (spine < 1), 750, 1.0),
        (spine < 0.8, 240, 1.5),
        (tumours > 0, 42, 9.0),
    ]
    density = np.full(shape, -1000.0)
    uptake = np.zeros(shape)
    for where, units, suv in tissues:
        density[where] = units
        uptake[where] = suv
    ct = blur(density, (0.4, 0.7, 0.7)) + 11 * texture(shape, (0, 0.6, 0.6), rng)
    coarse = blur(uptake, (0.8, 2, 2)).reshape(len(z), -1, binning, shape[2] // binning, binning)
    pet = blur(rng.poisson(25 * coarse.mean((2, 4))) / 25, 0.5)
    sources = {"CT": ct.round().astype(np.int16), "PET": pet.astype(np.float32)}
    return sources, {"tumours": tumours.astype(np.uint8)}


def leaves(rng: np.random.Generator, side: int = 256) -> tuple[Images, Images]:
    """Overlapping objects of all sizes, as two cameras with different sensitivities see them."""
    y, x = np.indices((side, side), np.float32)
    objects = np.zeros((side, side), np.uint8)
    sizes = np.sort(side * 0.012 / rng.uniform(0.012, 1, rng.integers(40, 255)))[::-1]
    for number, size in enumerate(sizes, 1):
        turn = np.exp(1j * rng.choice([0, np.pi / 2, rng.uniform(0, np.pi)]))
        place = (x + 1j * y - complex(*rng.uniform(0, side, 2))) * turn
        along = abs(place.real) / rng.uniform(1, 4)
        across = abs(place.imag) * rng.uniform(1, 3)
        objects[rng.choice([np.maximum, np.hypot])(along, across) < size] = number
    shared = rng.normal(size=256)
    grain = sum(texture(objects.shape, sigma, rng) for sigma in (0.6, 1.3, 3)) / 1.7

    def view() -> np.ndarray:
        brightness = rng.uniform(-1, 1) * shared + rng.normal(size=256)
        own_grain = sum(texture(objects.shape, sigma, rng) for sigma in (0.7, 2, 6)) / 1.7
        roughness = rng.exponential(rng.uniform(0.01, 0.06), (2, 256)) * (rng.random(256) < 0.7)
        image = rng.uniform(0.25, 0.7) + rng.uniform(0.05, 0.2) * brightness[objects]
        image += roughness[0, objects] * grain + roughness[1, objects] * own_grain
        image += 0.06 * texture(objects.shape, side / 8, rng)
        return blur(image, rng.uniform(0.4, 1.3)).clip(0, 1).astype(np.float32)

    return {"First": view(), "Second": view()}, {"objects": objects}


def head(rng: np.random.Generator, side: int = 256) -> tuple[Images, Images]:
    """A slice on a black background: folded tissue, a bright skull, and a false-colour map."""
    shape = (side, side)
    y, x = 2 * np.indices(shape) / side - 1
    radius = np.hypot(y / rng.uniform(0.7, 0.9), x / rng.uniform(0.55, 0.8))
    radius += 0.02 * texture(shape, 14, rng)
    folds = texture(shape, rng.uniform(2.5, 4), rng) + 0.5 * texture(shape, 12, rng)
    tissue = np.digitize(folds + 2 * (0.6 - radius), [-1.0, -0.1])
    layers = np.where(radius < 0.82, tissue, 2 + np.digitize(radius, [0.82, 0.91, 1]))

    def scan(levels: list[float]) -> np.ndarray:
        image = np.array([*levels, 0])[layers] * (
            1 + rng.uniform(0.01, 0.07) * texture(shape, 0.9, rng)
        )
        return blur(image, rng.uniform(0.5, 1)).clip(0, 1).astype(np.float32)

    mri = scan(
        [*rng.permutation([0.15, 0.45, 0.65]) * rng.uniform(0.6, 1.6), 0.08, rng.uniform(0.4, 1.2)]
    )
    ct = scan([*rng.uniform(0.25, 0.5) + rng.uniform(-0.06, 0.06, 3), 1.3, rng.uniform(0, 0.4)])
    activity = blur(np.array([0.2, 1, 0.45, 0.05, 0.15, 0])[layers], rng.uniform(2, 4))
    activity *= 1 + 0.12 * texture(shape, 3, rng)
    palette = [0, *np.sort(rng.uniform(0, 1.1, 6)) + rng.normal(0, 0.15, 6)]
    tracer = np.interp(activity / activity.max(), np.linspace(0.05, 1, 7), palette)
    return {"MRI": mri, "CT": ct, "Tracer": tracer.clip(0, 1).astype(np.float32)}, {
        "tissue": layers
    }
