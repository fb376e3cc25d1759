"""`train`: adapt SCFNet to some images."""

import copy
import math
import os
import time
from collections.abc import Callable, Sequence
from dataclasses import asdict, dataclass, fields
from pathlib import Path
from typing import Any, cast

import numpy as np
import torch

from napari_scfnet.core.notes import note
from napari_scfnet.core.progress import Phase, Progress, quiet
from napari_scfnet.fusion import devices
from napari_scfnet.fusion.scene import Region
from napari_scfnet.fusion.settings import SOURCE_SETTINGS, Settings, settings_for
from napari_scfnet.fusion.sources import Sources
from napari_scfnet.network.config import GENERAL, Config
from napari_scfnet.network.model import Model, ModelLike, load_model
from napari_scfnet.network.scfnet import SCFNet
from napari_scfnet.training.change import changed_share
from napari_scfnet.training.examples import ExamplePart, alike, part_of
from napari_scfnet.training.goals import Wish, goal_for
from napari_scfnet.training.pace import History, Pace
from napari_scfnet.training.painting import Painting
from napari_scfnet.training.recipe import DEFAULT_MINUTES, Recipe
from napari_scfnet.training.run import Run, read_checkpoint


@dataclass(frozen=True)
class Update:
    """How a run stands, after each validation."""

    history: History
    model: Model  # the latest weights


def train(
    examples: Sequence[Sources],
    *,
    goal: str | None = None,
    masks: Sequence[Any] | None = None,
    start: ModelLike | Config = "general",
    minutes: float | None = None,
    steps: int | None = None,
    seed: int = 0,
    notes: str = "",
    validation: Sequence[Sources] | None = None,
    painting: Painting | None = None,
    checkpoint: str | os.PathLike[str] | None = None,
    resume: bool = True,
    region: Region | None = None,
    progress: Progress = quiet,
    watch: Callable[[Update], None] = lambda update: None,
    stop: Callable[[], bool] = lambda: False,
    **options: Any,
) -> Model:
    """Train on the examples, and return the best model; `about` holds its scores before and after.

    If the loss on held-out data did not fall, this warns and returns the starting weights.

    Parameters
    ----------
    examples
        Each is what `fuse` takes as `sources`.
    goal
        What should get better: "noise", "objects" (which masks imply) or "remove" (which a
        painting implies). Without one, the network learns a new modality by the paper's loss.
    masks
        For each example, labels in the shape of its fused image, a Stack of them, or None. What
        is not 0 should stand out. A 0 is background near a label, and unknown far from any,
        unless the labels reach across the plane. Those of `validation` follow, if it is given.
    start
        A model's name or file, a model, or "scratch".
    minutes, steps
        How long: whichever ends first, by default two minutes. Steps repeat exactly on a CPU.
        Without steps, a run ends sooner once it has stopped improving.
    notes
        Text to keep with the model.
    validation
        Examples to validate on. By default, a fifth of the examples or a quarter of each one.
    painting
        Things to remove, painted on the first example.
    checkpoint, resume
        A file that holds the run's state until it is finished. If it exists, the run resumes
        from it; without `resume`, it is replaced once the new run has begun.
    watch, stop
        `watch` gets an `Update` now and then. Once `stop` returns True, the run ends early.
    options
        Those of `Recipe`, and those of `fuse` that choose, align and scale the sources.
        `region`, `device` and `progress` are as for `fuse` too.
    """
    if minutes is None and steps is None:
        minutes = DEFAULT_MINUTES
    if seed < 0 or not all(n is None or 0 < n < math.inf for n in (minutes, steps)):
        raise ValueError("Minutes and steps must be above 0, and the seed 0 or more.")
    recipe, settings = _split_options(options)
    wish = Wish(goal, recipe, masks, painting)
    path = None if checkpoint is None else Path(checkpoint)
    resumed = path if path and resume and path.exists() else None
    first, parent, start_hash = _starting(start, seed, resumed)

    settings = settings.changed(model=first)
    parts = _parts_of(examples, settings, region, progress)
    validating = _parts_of(validation, settings, None, progress) if validation else []
    if not recipe.general:
        together = alike(parts + validating)
        validating = together[len(parts) :]
        parts = together[: len(parts)]
    aim = goal_for(wish, parts, validating, first, seed, progress)

    rate = recipe.learning_rate or aim.rate(is_trained=parent is not None)
    with devices.turn(aim.device):
        run = Run(aim, rate, seed)
    terms = {  # a checkpoint resumes only a run on the same terms
        "start": start_hash,
        "settings": asdict(aim.recipe),
        "length": [minutes, steps],
        "seed": seed,
        "data": aim.signature(),
        "goal": aim.name,
    }
    if resumed:
        with devices.turn(aim.device):
            run.resume(resumed, terms)

    def save() -> None:
        if path:
            with devices.turn(aim.device):
                run.save(path, terms)

    ending = _advance(run, Pace(run.history, minutes, steps), save, progress, watch, stop)
    model = _best_model(run, first, parent, parts)
    progress(Phase.SCORING, 0, 1)
    model.about |= aim.outcome(first, model)
    if aim.name != "remove":  # which may change nothing but a few specks
        model.about["changed"] = changed_share(first, model, aim.held_out)
    progress(Phase.SCORING, 1, 1)
    model.about["ending"] = ending
    if notes:
        model.about["notes"] = notes
    if path and ending == "finished":
        path.unlink(missing_ok=True)
    return model


def _split_options(options: dict[str, Any]) -> tuple[Recipe, Settings]:
    """A name that both have, such as `weights`, is the recipe's."""
    own = {field.name for field in fields(Recipe)}
    recipe = Recipe(**{key: value for key, value in options.items() if key in own})
    others = {key: value for key, value in options.items() if key not in own}
    return recipe, settings_for("train", others, SOURCE_SETTINGS)


def _parts_of(
    examples: Sequence[Sources], settings: Settings, region: Region | None, progress: Progress
) -> list[ExamplePart]:
    is_list = isinstance(examples, list | tuple) and len(examples) > 0
    if not is_list or any(isinstance(example, np.ndarray) for example in examples):
        raise ValueError(
            "Give a list of examples, each a list of sources or a Stack: [[phase, gfp]]."
        )
    return [part_of(example, settings, region, progress) for example in examples]


def _starting(
    start: ModelLike | Config, seed: int, resumed: Path | None
) -> tuple[Model, dict[str, str] | None, str]:
    """The weights to start from, their name and hash unless they are random, and that hash."""
    is_random = start == "scratch" or isinstance(start, Config)
    header, tensors = read_checkpoint(resumed) if resumed else ({}, {})
    # In a checkpoint of format 1, these two names stand for a network that no longer ships.
    is_gone = header.get("format") == 1 and start in ("general", "scratch")
    if is_random or is_gone:
        config = start if isinstance(start, Config) else Config() if is_gone else GENERAL
        with torch.random.fork_rng([]):
            torch.default_generator.manual_seed(seed)
            network = SCFNet(config)
        if is_gone:
            network.load_state_dict(
                {name: tensors[f"best.{name}"] for name in network.state_dict()}
            )
        model = Model(network, str(start))
    else:
        model = load_model(cast(ModelLike, start))
    start_hash = header["plan"]["start"] if is_gone else model.hash
    return model, None if is_random else {"name": model.name, "sha256": start_hash}, start_hash


def _advance(
    run: Run,
    pace: Pace,
    save: Callable[[], object],
    progress: Progress,
    watch: Callable[[Update], None],
    stop: Callable[[], bool],
) -> str:
    """Train until the run has "finished", is "stopped", or has "diverged"."""
    devices.keep_freed_memory()
    history = run.history
    started = time.monotonic() - history.seconds

    def review() -> None:
        with devices.turn(run.device):
            run.validate()
            pace.note_review()
            update = Update(copy.deepcopy(history), Model(run.network, "training"))
        save()
        watch(update)

    try:
        if not history.validation:
            review()
        while (share := pace.share_done) < 1:
            progress(Phase.TRAINING, int(1000 * share), 1000)
            if stop():
                save()  # without a validation, which an unbroken run would not have here
                return "stopped"
            with devices.turn(run.device):
                run.step(share)
            history.seconds = time.monotonic() - started
            if pace.is_review_due(share):
                review()
    except FloatingPointError:
        note(
            f"The loss diverged at step {history.steps}, so training stopped with the last good "
            "model. Lower the learning rate."
        )
        return "diverged"
    progress(Phase.TRAINING, 1000, 1000)
    return "finished"


def _best_model(
    run: Run, first: Model, parent: dict[str, str] | None, parts: list[ExamplePart]
) -> Model:
    """The run's best weights, or the first if it gained nothing, with how they came about."""
    with devices.turn(run.device):
        at_first = run.history.validation[0][1]
        at_best = run.held_out_loss(run.best)
        run.goal.finish(run.best)
        best = Model(run.best, "trained")
        improved = at_best < (1 - run.goal.worthwhile) * at_first and run.goal.accepts(best)
    if not improved:
        note("The model did not improve on the held-out data, so the starting one is kept.")
        best = Model(first.network, "trained")
    scene = parts[0].example.scene
    best.about = {
        "parent": parent,
        "goal": run.goal.name,
        "improved": improved,
        "settled": run.history.settled is not None,
        "data": {
            "images": len(parts),
            "sources": [scene.names[index] for index in scene.order],
            "first": scene.grid.size_text,
        },
        "steps": run.history.steps,
        "seed": run.seed,
        "recipe": asdict(run.goal.recipe),
        "loss": {"before": at_first, "after": at_best if improved else at_first},
    }
    return best
