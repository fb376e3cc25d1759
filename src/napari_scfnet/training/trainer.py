"""`train`: adapt SCFNet to some images, with no labels."""

import copy
import hashlib
import math
import os
import time
from collections.abc import Callable, Sequence
from dataclasses import asdict, dataclass, fields, replace
from pathlib import Path
from typing import Any, cast

import numpy as np
import torch

from napari_scfnet.core.notes import note
from napari_scfnet.core.progress import Phase, Progress, quiet
from napari_scfnet.fusion import devices
from napari_scfnet.fusion.scene import Region
from napari_scfnet.fusion.settings import SOURCE_SETTINGS, Settings, settings_for
from napari_scfnet.fusion.sources import Sources, each, find
from napari_scfnet.fusion.tiles import mirrored
from napari_scfnet.network.config import GENERAL, Config
from napari_scfnet.network.model import Model, ModelLike, load_model
from napari_scfnet.network.scfnet import SCFNet
from napari_scfnet.quality.comparison import assess, fusion_of
from napari_scfnet.training.examples import Example, ExamplePart, Pool, hold_out, part_of
from napari_scfnet.training.painting import Painting, stamps_of
from napari_scfnet.training.recipe import DEFAULT_MINUTES, Recipe
from napari_scfnet.training.run import History, Run, read_checkpoint

RATE = 0.02
TUNING_SHARE = 0.25  # of the rate, when the start is a trained model
SCORED_SIDE = 256  # room for 25 of the probe's spots
VALIDATIONS = 20  # in a run
WORTHWHILE = 0.005  # the share by which the validation loss must fall


@dataclass(frozen=True)
class Update:
    """How a run stands, after each validation."""

    history: History
    model: Model  # the latest weights


def train(
    examples: Sequence[Sources],
    *,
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
    start
        A model's name or file, a model, or "scratch".
    minutes, steps
        How long: whichever ends first, by default two minutes. Steps repeat exactly on a CPU.
    notes
        Text to keep with the model.
    validation
        Examples to validate on. By default, a fifth of the examples or a quarter of each one.
    painting
        Things to keep or suppress, painted on the first example.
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
    path = None if checkpoint is None else Path(checkpoint)
    resumed = path if path and resume and path.exists() else None
    first, parent, start_hash = _starting(start, seed, resumed)

    settings = settings.changed(model=first)
    parts = _parts_of(examples, settings, region, progress)
    validating = _parts_of(validation, settings, None, progress) if validation else []
    if not recipe.general:
        alike = _of_the_same_kinds(parts + validating)
        validating = alike[len(parts) :]
        parts = alike[: len(parts)]
    trained_on, held_out = (parts, validating) if validating else hold_out(parts)
    recipe = _in_crop_order(recipe, parts[0].example)
    training_pool = Pool(trained_on)
    validation_pool = Pool(held_out)
    stamps = stamps_of(painting, parts[0]) if painting else []

    rate = recipe.learning_rate or RATE * (TUNING_SHARE if parent else 1)
    device = devices.resolve(settings.device)
    with devices.turn(device):
        pools = (training_pool, validation_pool)
        network = _able(first.network, parts[0].example, recipe, painting)
        run = Run(network, recipe, rate, pools, stamps, seed, device)
    terms = {  # a checkpoint resumes only a run on the same terms
        "start": start_hash,
        "settings": asdict(recipe),
        "length": [minutes, steps],
        "seed": seed,
        "data": _signature(training_pool),
        "painting": len(stamps),
    }
    if resumed:
        with devices.turn(device):
            run.resume(resumed, terms)

    def save() -> None:
        if path:
            with devices.turn(device):
                run.save(path, terms)

    ending = _advance(run, minutes, steps, save, progress, watch, stop)
    model = _best_model(run, first, parent, parts)
    model.about["scores"] = _scores(first, model, validation_pool, settings.device, progress)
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


def _able(network: SCFNet, example: Example, recipe: Recipe, painting: Painting | None) -> SCFNet:
    """The network, with gains for a backdrop of one source if the lesson is about that source."""
    if example.backdrop != 1 or not network.config.kinds:
        return network
    is_painted = painting and find(painting.source, example.scene.names) == example.order[0]
    if not (is_painted or (recipe.weights and recipe.weights[0] != 1)):
        return network
    network = copy.deepcopy(network)
    network.config = replace(network.config, lone_backdrop=True)
    return network


def _of_the_same_kinds(parts: list[ExamplePart]) -> list[ExamplePart]:
    """The pixels of one image may mislead about a kind, so all go by the first."""
    if len({len(part.example.scene.sources) for part in parts}) > 1:
        raise ValueError(
            "The examples differ in their number of sources. Choose the same channels in each."
        )
    first = parts[0].example
    settings = first.settings.changed(kinds=[tone.kind for tone in first.plan.survey.tones])
    others = [ExamplePart(Example(part.example.scene, settings), part.box) for part in parts[1:]]
    return [parts[0], *others]


def _in_crop_order(recipe: Recipe, example: Example) -> Recipe:
    if recipe.weights is None:
        return recipe
    weights = each(recipe.weights, len(example.order), "weights", 1)
    return replace(recipe, weights=tuple(float(weights[index]) for index in example.order))


def _signature(pool: Pool) -> str:
    """Tells one set of data from another by its shapes and a few of its pixels."""
    shapes = repr([part.box for part in pool.parts]).encode()
    pixels = (pool.crop(0, 0).planes[:, ::8, ::8] * 16).round().tobytes()
    return hashlib.sha256(shapes + pixels).hexdigest()


def _advance(
    run: Run,
    minutes: float | None,
    steps: int | None,
    save: Callable[[], object],
    progress: Progress,
    watch: Callable[[Update], None],
    stop: Callable[[], bool],
) -> str:
    """Train until the run has "finished", is "stopped", or has "diverged"."""
    devices.keep_freed_memory()
    history = run.history
    started = time.monotonic() - history.seconds

    def share_done() -> float:
        by_time = history.seconds / 60 / (minutes or math.inf)
        return max(history.steps / (steps or math.inf), by_time)

    def review() -> None:
        with devices.turn(run.device):
            run.validate()
            update = Update(copy.deepcopy(history), Model(run.network, "training"))
        save()
        watch(update)

    try:
        if not history.validation:
            review()
        while (share := share_done()) < 1:
            progress(Phase.TRAINING, int(1000 * share), 1000)
            if stop():
                save()  # without a validation, which an unbroken run would not have here
                return "stopped"
            with devices.turn(run.device):
                run.step(share)
            history.seconds = time.monotonic() - started
            if int(VALIDATIONS * share_done()) > int(VALIDATIONS * share):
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
    improved = run.history.gain >= WORTHWHILE
    if not improved:
        note("The model did not improve on the held-out data, so the starting one is kept.")
    with devices.turn(run.device):
        best = Model(run.best if improved else first.network, "trained")
        alpha = run.loss.alpha.item()
    scene = parts[0].example.scene
    losses = [loss for _, loss in run.history.validation]
    best.about = {
        "parent": parent,
        "improved": improved,
        "data": {
            "images": len(parts),
            "sources": [scene.names[index] for index in scene.order],
            "first": scene.grid.size_text,
        },
        "steps": run.history.steps,
        "seed": run.seed,
        "recipe": asdict(run.recipe),
        "alpha": round(alpha, 3),
        "loss": {"before": losses[0], "after": min(losses) if improved else losses[0]},
    }
    return best


def _scores(
    before: Model, after: Model, held_out: Pool, device: str, progress: Progress
) -> dict[str, dict[str, float]]:
    """Both models' scores on the same few crops."""
    rng = np.random.default_rng(0)
    crops = [held_out.draw(rng) for _ in range(3)]
    crops = [crop for crop in crops if len(crop.planes) == len(crops[0].planes)]
    planes = [mirrored(crop.planes.clip(0, 1), (SCORED_SIDE,) * 2) for crop in crops]
    kinds = ["anatomy" if i < crops[0].backdrop else "stain" for i in range(len(planes[0]))]
    scores: dict[str, dict[str, float]] = {}
    for when, model in {"before": before, "after": after}.items():
        progress(Phase.SCORING, len(scores), 2)
        found = assess(fusion_of(model=model, kinds=kinds, device=device), planes)
        scores[when] = {
            key: round(score, 4) for key, score in found.items() if math.isfinite(score)
        }
    progress(Phase.SCORING, 2, 2)
    return scores
