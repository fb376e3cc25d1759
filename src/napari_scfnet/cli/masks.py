"""--masks: label images, which meet the images of a batch by name."""

import re
from collections import defaultdict
from pathlib import Path

from napari_scfnet.batch.jobs import BatchJob, find_jobs
from napari_scfnet.cli.inputs import InputPaths
from napari_scfnet.core.notes import note
from napari_scfnet.core.stack import Stack
from napari_scfnet.formats.discovery.extras import listed
from napari_scfnet.formats.discovery.finding import format_of
from napari_scfnet.formats.discovery.naming import stem
from napari_scfnet.formats.reading import read

ENDING = re.compile(r"[ _.-](cp_)?(masks?|labels?|seg)$", re.I)


def labelled_examples(inputs: InputPaths, masks: Path) -> tuple[list[list[Stack]], list[Stack]]:
    """The images that have a mask, and their masks."""
    masks = masks.expanduser()
    if not inputs.batch:
        mask = read(masks)
        return [_without(mask, inputs.read())], [mask]
    jobs = find_jobs(inputs.paths, inputs.axes[0], inputs.pattern)
    paths: dict[BatchJob, Path] = {}
    for path in _mask_files(masks, jobs):
        job = _image_of(path, jobs)
        if job in paths:
            raise ValueError(f"Both {paths[job].name} and {path.name} are masks of {job.name}.")
        paths[job] = path
    unlabelled = [job.name for job in jobs if job not in paths]
    if unlabelled:
        note(f"Left out, since they have no mask: {listed(unlabelled)}.")
    found = [read(path) for path in paths.values()]
    examples = [_without(mask, job.read()) for job, mask in zip(paths, found, strict=True)]
    return examples, found


def _mask_files(masks: Path, jobs: list[BatchJob]) -> list[Path]:
    """In a folder that also holds the images, only the files that are named as masks."""
    if not masks.exists():
        raise FileNotFoundError(f"{masks} does not exist. Check its name and folder.")
    if format_of(masks) or masks.is_file():
        return [masks]
    visible = [path for path in sorted(masks.iterdir()) if not path.name.startswith(".")]
    paths = [path for path in visible if format_of(path)]
    named = [path for path in paths if ENDING.search(stem(path))]
    inputs = {path.resolve() for job in jobs for path in job.files}
    if named:
        paths = [path for path in paths if path in named or path.resolve() not in inputs]
    if not paths:
        raise ValueError(f"There is no mask in {masks}.")
    return paths


def _image_of(mask: Path, jobs: list[BatchJob]) -> BatchJob:
    """The image of the mask's name, or the one that has a file of that name."""
    by_name = defaultdict(set)
    for job in jobs:
        for name in (job.name, *map(stem, job.files)):
            by_name[name].add(job)
    matches = by_name[ENDING.sub("", stem(mask))] or by_name[stem(mask)]
    if len(matches) == 1:
        return matches.pop()
    problem = "several images" if matches else "no image"
    raise ValueError(
        f"The mask {mask.name} is named like {problem} of the batch. Name each mask after its "
        f"image, as in {jobs[0].name}_mask.tif. The images are {listed(job.name for job in jobs)}."
    )


def _without(mask: Stack, stacks: list[Stack]) -> list[Stack]:
    """A mask that lies among the images is no source, or the model would learn to copy it."""
    own = {path.resolve() for path in mask.files}
    sources = []
    for stack in stacks:
        files = {path.resolve() for path in stack.files}
        if files.isdisjoint(own):
            sources.append(stack)
        elif files <= own and len(stacks) > 1:
            note("The masks lie among the inputs, and are not used as a source.")
        else:
            raise ValueError(
                f"The mask {mask.name} is also part of the input. Keep it in a place of its own."
            )
    return sources
