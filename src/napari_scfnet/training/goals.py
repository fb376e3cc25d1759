"""From what the caller asks for to the goal of a run."""

from collections.abc import Sequence
from dataclasses import dataclass, fields, replace
from typing import Any

from napari_scfnet.core.notes import note
from napari_scfnet.core.progress import Progress
from napari_scfnet.fusion import devices
from napari_scfnet.fusion.sources import each
from napari_scfnet.network.model import Model
from napari_scfnet.training.denoising import Denoising
from napari_scfnet.training.examples import Example, ExamplePart, hold_out
from napari_scfnet.training.goal import Course, Goal
from napari_scfnet.training.labels import mask_of
from napari_scfnet.training.modality import Modality
from napari_scfnet.training.objects import Masks, Objects, hold_out_labels
from napari_scfnet.training.painting import KEEP, SUPPRESS, Painting, strokes_of
from napari_scfnet.training.recipe import GOALS, Recipe
from napari_scfnet.training.removal import Removal


@dataclass(frozen=True)
class Wish:
    """The keywords of `train` that say what should get better."""

    goal: str | None
    recipe: Recipe
    masks: Sequence[Any] | None
    painting: Painting | None

    def __post_init__(self) -> None:
        if self.goal not in (None, *GOALS):
            raise ValueError(f"The goal is one of {', '.join(GOALS)}, not {self.goal!r}.")
        for goal, what, value in (
            ("objects", "masks", self.masks),
            ("remove", "a painting", self.painting),
        ):
            if self.name == goal and value is None:
                raise ValueError(f"The goal {goal} needs {what}.")
            if self.name != goal and value is not None:
                raise ValueError(f"The goal {self.name} takes no {what.removeprefix('a ')}.")
        if self.goal and (unused := self.unused):
            raise ValueError(f"The goal {self.goal} has no use for {', '.join(unused)}.")

    @property
    def name(self) -> str | None:
        implied = "objects" if self.masks is not None else "remove" if self.painting else None
        return self.goal or implied

    @property
    def unused(self) -> list[str]:
        """The options that were changed, though they are of the paper's loss alone."""
        used = ("learning_rate", "noise") if self.name == "noise" else ("learning_rate",)
        names = [field.name for field in fields(Recipe) if self.name and field.name not in used]
        return [name for name in names if getattr(self.recipe, name) != getattr(Recipe, name)]


def goal_for(
    wish: Wish,
    parts: list[ExamplePart],
    validating: list[ExamplePart],
    start: Model,
    seed: int,
    progress: Progress,
) -> Goal:
    """Unless some parts are `validating`, some of the others are held out."""
    first = parts[0].example
    if wish.unused:
        note(f"The goal {wish.name} has no use for {', '.join(wish.unused)}.")
    masks = None
    if wish.masks is not None:
        masks = _scanned(wish.masks, parts + validating, progress)
    elif wish.painting and not wish.goal:
        masks = _only_kept(wish.painting, first, progress)

    if validating:
        split = (parts, validating)
    else:
        split = hold_out(parts) if masks is None else hold_out_labels(parts, masks)
    recipe = _in_crop_order(wish.recipe, first)
    course = Course(split, start, recipe, seed, devices.resolve(first.settings.device))
    if masks is not None:
        return Objects(course, masks)
    if wish.painting:
        return Removal(course, first, wish.painting, progress)
    return Denoising(course) if wish.name == "noise" else Modality(course)


def _scanned(labels: Sequence[Any], parts: list[ExamplePart], progress: Progress) -> Masks:
    if not isinstance(labels, list | tuple) or len(labels) != len(parts):
        raise ValueError(
            f"Give a list with a mask or None for each of the {len(parts)} example(s), and of "
            "those for validation."
        )
    masks = {
        part.example: mask_of(own, part.example.scene)
        for part, own in zip(parts, labels, strict=True)
        if own is not None
    }
    for mask in masks.values():
        mask.scan(progress)
    return masks


def _only_kept(painting: Painting, example: Example, progress: Progress) -> Masks | None:
    """A painting with nothing to remove is a mask of what should stand out."""
    if len(strokes_of(painting, SUPPRESS, example.scene, progress).places):
        return None
    kept = strokes_of(painting, KEEP, example.scene, progress)
    if not len(kept.places):
        return None
    note("Nothing is painted with label 2, to remove, so what has label 1 is made to stand out.")
    return {example: kept}


def _in_crop_order(recipe: Recipe, example: Example) -> Recipe:
    if recipe.weights is None:
        return recipe
    weights = each(recipe.weights, len(example.order), "weights", 1)
    return replace(recipe, weights=tuple(float(weights[index]) for index in example.order))
