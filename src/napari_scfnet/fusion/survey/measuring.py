"""From a sample of the sources to their survey."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

import numpy as np

from napari_scfnet.core.kinds import Kind
from napari_scfnet.core.notes import note
from napari_scfnet.core.parallel import gather
from napari_scfnet.core.progress import Phase, Progress
from napari_scfnet.fusion import devices
from napari_scfnet.fusion.brightness import Shading
from napari_scfnet.fusion.dyes import stated_kinds
from napari_scfnet.fusion.network_method import NetworkMethod
from napari_scfnet.fusion.scene import Scene
from napari_scfnet.fusion.survey.looks import Look, look_of, settle
from napari_scfnet.fusion.survey.ranges import Range
from napari_scfnet.fusion.survey.sample import Sample
from napari_scfnet.fusion.survey.survey import Survey, channel_names
from napari_scfnet.fusion.survey.tones import (
    Reading,
    Tone,
    plain_tone,
    shaped_tone,
    with_own_floor,
    with_own_lamp,
)
from napari_scfnet.fusion.tiles import Tile
from napari_scfnet.network.model import Model
from napari_scfnet.network.windows import WINDOW

STYLE_WINDOWS = 8


@dataclass(frozen=True)
class Surveyor:
    """Measures one scene's sources, with what the user gave for each."""

    scene: Scene
    sample: Callable[[], list[Sample]]  # called only if pixels are needed
    kinds: Sequence[Kind | None]
    flatten: bool
    model: Model | None
    progress: Progress

    def measure(self, ranges: Sequence[Range | None]) -> Survey:
        """A new survey. Without a model it has no style."""
        given = [limits is not None and limits[0] > limits[1] for limits in ranges]
        stacks = [source.stack for source in self.scene.sources]
        inverted = [stack.inverted != turned for stack, turned in zip(stacks, given, strict=True)]
        tones = self._tones(ranges, inverted, self.kinds)
        survey = Survey(tones=tuple(tones), base=self.scene.base, names=channel_names(stacks))
        return self._with_style(survey)

    def complete(self, survey: Survey) -> Survey:
        """An earlier survey's ranges, with whatever else this scene and this model need."""
        self._note_flattened(survey)
        kinds = [kind or tone.kind for kind, tone in zip(self.kinds, survey.tones, strict=True)]
        is_overruled = kinds != [tone.kind for tone in survey.tones]
        lacks_noise = self._is_shaped and any(tone.noise is None for tone in survey.tones)
        if is_overruled or lacks_noise or not all(kinds):
            inverted = [tone.low > tone.high for tone in survey.tones]
            fresh = self._tones(survey.ranges, inverted, kinds, survey.tones)
            survey = survey.changed(tones=fresh, style=None, model=None)
        else:
            survey = survey.changed(tones=[self._fitted(survey, i) for i in range(len(kinds))])
        if self.model is None or survey.model == self.model.hash:
            return survey
        return self._with_style(survey)

    @property
    def _is_shaped(self) -> bool:
        return self.model is not None and self.model.network.config.kinds

    def _tones(
        self,
        ranges: Sequence[Range | None],
        inverted: Sequence[bool],
        kinds: Sequence[Kind | None],
        earlier: Sequence[Tone] = (),
    ) -> list[Tone]:
        samples = self.sample()
        indices = list(range(len(samples)))
        stated = stated_kinds([source.stack for source in self.scene.sources])
        known = [kind or said for kind, said in zip(kinds, stated, strict=True)]

        def read(index: int) -> tuple[Reading, Look | None]:
            mix = earlier[index].mix if earlier else None
            reading = Reading(samples[index], inverted=inverted[index], mix=mix)
            return reading, None if known[index] else look_of(reading, ranges[index] is not None)

        readings, looks = zip(*self._each(read, indices), strict=True)
        settled = settle(known, looks, self.scene.base)

        def tone_of(index: int) -> Tone:
            arguments = (readings[index], settled[index], ranges[index])
            if self._is_shaped:
                tone = shaped_tone(*arguments, flatten=self.flatten)
            else:
                tone = plain_tone(*arguments)
            if not earlier:
                return tone
            return replace(tone, background=earlier[index].background, given=earlier[index].given)

        return self._each(tone_of, indices)

    def _note_flattened(self, survey: Survey) -> None:
        if self.flatten or not self._is_shaped:
            return
        for name, tone in zip(self.scene.names, survey.tones, strict=True):
            if tone.floor and not tone.given:
                note(
                    f"The survey was made with flatten on, so its range for {name} starts above "
                    "the mean background. To keep the background, survey with flatten off too."
                )

    def _fitted(self, survey: Survey, index: int) -> Tone:
        """The floor of many fields serves others of their size. Else an image has its own."""
        tone = survey.tones[index]
        if tone.low > tone.high and self._reading(tone, index).hides_zeros:
            tone = replace(tone, hides_zeros=True)
        if tone.kind == Kind.LIGHT:
            return with_own_lamp(tone, self._reading(tone, index))
        if not (self._is_shaped and self.flatten and tone.kind == Kind.STAIN):
            return replace(tone, floor=())
        if tone.floor and survey.field == self.scene.shape[2:]:
            return tone
        return with_own_floor(tone, self._reading(tone, index))

    def _reading(self, tone: Tone, index: int) -> Reading:
        return Reading(self.sample()[index], inverted=tone.low > tone.high, mix=tone.mix)

    def _with_style(self, survey: Survey) -> Survey:
        if self.model is None:
            return survey
        samples = self.sample()
        order = self.scene.order
        evenly = np.linspace(0, samples[0].even - 1, STYLE_WINDOWS)
        chosen = np.unique(evenly.round().astype(int))
        pixels = [(samples[index].values[chosen], None) for index in order]
        # The windows lie all over the field, so none has a place on the floor.
        tones = [replace(survey.tones[index], floor=()) for index in order]
        shadings = [Shading(tone, shaped=self._is_shaped) for tone in tones]
        device = devices.CPU  # so that every machine measures the same
        with devices.using(device):
            tile = Tile(pixels, shadings, (range(WINDOW),) * 2, (WINDOW,) * 2, device)
            style = NetworkMethod(self.model.on(device), shadings).measure_style(tile).cpu()
        return survey.changed(style=style.numpy()[:, :, np.argsort(order)], model=self.model.hash)

    def _each(self, function: Callable[[int], object], indices: list[int]) -> list:
        pixels = self.sample()[0].values.size
        return gather(function, indices, Phase.SURVEYING, self.progress, pixels)
