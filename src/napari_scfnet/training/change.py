"""Whether training changed the picture for the eye."""

import numpy as np
from skimage.color import rgb2lab

from napari_scfnet.network.model import Model
from napari_scfnet.training.examples import ExamplePart

CROPS = 4
PLAIN = 5  # in CIELAB, where 2 is just noticeable side by side


def changed_share(before: Model, after: Model, parts: list[ExamplePart]) -> float:
    """The share of some crops' pixels whose colour is plainly another."""
    crops = [(part, box) for part in parts[:CROPS] for box in part.crops]
    shares = []
    for part, box in crops[:: -(-len(crops) // CROPS)]:
        then, now = (part.example.picture(model, box, color=True) for model in (before, after))
        shares.append(np.mean(np.linalg.norm(rgb2lab(now) - rgb2lab(then), axis=-1) > PLAIN))
    return round(float(np.mean(shares)), 4)
