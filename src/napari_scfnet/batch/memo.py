"""What a batch has learnt by opening files, kept so that a rerun need not open them again."""

import json
from collections.abc import Callable
from importlib.metadata import version
from pathlib import Path
from typing import Any

from napari_scfnet.core.atomic import write_whole
from napari_scfnet.formats.output.fingerprint import digest

FILE = ".inputs.json"


class Memo:
    """JSON values by the state of the files that they came from. Losing it only costs time."""

    def __init__(self, folder: Path | None = None) -> None:
        self._path = folder and folder / FILE
        self._version = version("napari-scfnet")
        self._values: dict[str, Any] = {}
        self._has_news = False
        self.load()

    def get(self, state: str | None, subject: object, make: Callable[[], Any]) -> Any:
        """What `make` gave for this subject in this state. Without a state it is always called."""
        if state is None:
            return make()
        key = digest(self._version, state, subject)
        if key not in self._values:
            self._values[key] = make()
            self._has_news = True
        return self._values[key]

    def load(self) -> None:
        """Add what other runs have saved."""
        if self._path is None:
            return
        try:
            self._values |= json.loads(self._path.read_bytes())
        except (OSError, ValueError, TypeError):
            return

    def save(self) -> None:
        if self._path is not None and self._has_news:
            self.load()
            write_whole(self._path, json.dumps(self._values).encode(), overwrite=True)
            self._has_news = False
