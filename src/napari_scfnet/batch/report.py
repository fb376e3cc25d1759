"""What became of each image of a batch."""

from collections import defaultdict
from dataclasses import dataclass, field
from pathlib import Path

from napari_scfnet.formats.discovery.extras import listed


@dataclass(frozen=True)
class JobOutcome:
    """What comes back from the thread or the worker that fused one image."""

    failure: str | None
    notes: tuple[str, ...] = ()
    file_marks: dict[str, str] = field(default_factory=dict)


@dataclass
class BatchReport:
    """By image name: what was written, what an earlier run had written, and why others failed.

    `notes` holds what was assumed about an image, or left undone.
    """

    written: dict[str, Path] = field(default_factory=dict)
    present: dict[str, Path] = field(default_factory=dict)
    failed: dict[str, str] = field(default_factory=dict)
    notes: dict[str, tuple[str, ...]] = field(default_factory=dict)

    def add(self, name: str, output: Path, outcome: JobOutcome) -> None:
        if outcome.failure is None:
            self.written[name] = output
        else:
            self.failed[name] = outcome.failure
        if outcome.notes:
            self.notes[name] = outcome.notes

    def summarise_notes(self) -> list[str]:
        """Each note once, after the names of the images that it is about."""
        images = defaultdict(list)
        for name in sorted(self.notes):
            for text in self.notes[name]:
                images[text].append(name)
        return [f"{listed(names)}: {text}" for text, names in images.items()]
