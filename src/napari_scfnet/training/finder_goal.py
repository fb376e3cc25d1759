"""A goal that teaches one of the network's finders, and leaves all other weights as they are."""

from abc import abstractmethod
from dataclasses import replace
from functools import lru_cache

import numpy as np

from napari_scfnet.core.lazy import Box, span
from napari_scfnet.fusion.taught import places_in
from napari_scfnet.network.finder import Finder
from napari_scfnet.network.scfnet import SCFNet
from napari_scfnet.training.examples import KEPT_CROPS, Example
from napari_scfnet.training.finding import taught_sources, with_finders
from napari_scfnet.training.goal import Course, Goal


class FinderGoal(Goal):
    wavering = 0.02
    finds: str  # the finder's name in the network: "objects" or "debris"

    def __init__(self, course: Course, example: Example) -> None:
        """Unless the starting model has finders, they will take the sources of `example`."""
        super().__init__(course)
        self.sources = taught_sources(example, self.start.network.config)
        planes = sum(source.inputs for source in self.sources) + 2
        self._read_once = lru_cache(2 * KEPT_CROPS // planes)(self._read)

    def learner(self) -> SCFNet:
        start = self.start.network
        finds_objects = start.config.finds_objects or self.finds == "objects"
        config = replace(start.config, sources=tuple(self.sources), finds_objects=finds_objects)
        network = with_finders(start, config, self.seed).to(self.device)
        self.finder(network).requires_grad_(True)
        return network

    def rate(self, *, is_trained: bool) -> float:
        return super().rate(is_trained=getattr(self.start.network, self.finds) is not None)

    def finder(self, network: SCFNet) -> Finder:
        return getattr(network, self.finds)

    def marked(self, example: Example, box: Box) -> np.ndarray:
        """The marked image of the one plane in a box. The caller must not change it."""
        return self._read_once(example, tuple(map(span, box)))

    @abstractmethod
    def mark(self, marks: np.ndarray, example: Example, box: Box) -> None:
        """Fill in the last two planes of a marked image, which begin as zeros."""

    def _read(self, example: Example, spans: tuple[range, ...]) -> np.ndarray:
        box = tuple(slice(along.start, along.stop, 1) for along in spans)
        inputs = example.inputs(box, places_in(example.scene, self.sources))
        marks = np.zeros((2, *inputs.shape[1:]), np.float32)
        self.mark(marks, example, box)
        return np.concatenate([inputs, marks])
