"""--save-settings: the settings, tied to the channels that they were made for."""

from collections import Counter
from contextlib import suppress
from pathlib import Path

from napari_scfnet.cli.inputs import InputPaths
from napari_scfnet.core.notes import collecting_notes
from napari_scfnet.core.stack import Stack
from napari_scfnet.fusion.settings import Settings
from napari_scfnet.fusion.sources import by_name, counts_by_position


def save_named(
    settings: Settings, path: Path, inputs: InputPaths, stacks: list[Stack], *, overwrite: bool
) -> None:
    """A batch has no `stacks`, and its usual image stands for it."""
    path = inputs.checked_output(path, stacks)
    if counts_by_position(settings):
        sources = stacks or _usual_image(inputs)
        settings = by_name(settings, sources) if sources else settings
    settings.save(path, overwrite=overwrite)


def _usual_image(inputs: InputPaths) -> list[Stack]:
    """One with the commonest channels of the first plate, whose order the batch counts by."""
    from napari_scfnet.batch.jobs import find_jobs
    from napari_scfnet.batch.layouts import layout_of
    from napari_scfnet.batch.memo import Memo

    with collecting_notes():  # the batch itself gives them
        jobs = find_jobs(inputs.paths, inputs.axes[0], inputs.pattern)
    memo = Memo()
    names = {}
    for job in jobs:
        if job.plate == jobs[0].plate:
            with suppress(ValueError, OSError):
                names[job] = layout_of(job, memo).names
    counts = Counter(names.values())
    return max(names, key=lambda job: counts[names[job]]).read() if names else []
