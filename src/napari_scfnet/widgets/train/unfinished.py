"""The form of an unfinished run, kept as JSON beside its checkpoint for Resume."""

import json
from pathlib import Path
from typing import Any

from napari_scfnet.core.atomic import write_whole
from napari_scfnet.network.catalog import SUFFIX, user_folder


def save_form(checkpoint: Path, values: dict[str, Any]) -> None:
    content = json.dumps(values).encode()
    write_whole(checkpoint.with_suffix(".json"), content, overwrite=True)


def load_form(path: Path) -> dict[str, Any]:
    return json.loads(path.read_bytes())


def latest_form() -> Path | None:
    """The form of the latest run that left a checkpoint."""
    checkpoints = user_folder("checkpoints").glob(f"*{SUFFIX}")
    newest_first = sorted(checkpoints, key=lambda path: path.stat().st_mtime, reverse=True)
    for checkpoint in newest_first:
        form = checkpoint.with_suffix(".json")
        if form.exists():
            return form
    return None
