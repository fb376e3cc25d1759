"""The plates that an output folder has seen, with their results' names and their surveys."""

import json
import re
from collections import Counter, defaultdict
from collections.abc import Callable
from pathlib import Path

from pydantic import BaseModel, ConfigDict

from napari_scfnet.batch.jobs import BatchJob
from napari_scfnet.batch.plates import Plate
from napari_scfnet.batch.results import Results
from napari_scfnet.core.atomic import write_whole
from napari_scfnet.core.checked import check_format
from napari_scfnet.formats.output.fingerprint import digest

FILE = ".plates.json"
FORMAT = 1
WITNESSES = 8  # images by which a plate is recognised after it has moved


class PlateEntry(BaseModel):
    model_config = ConfigDict(defer_build=True)

    place: str = ""  # a hash, since folders give away users' and patients' names
    title: str = ""
    is_prefixed: bool = False  # its results' names begin with its title
    witnesses: dict[str, str] = {}  # the hash of some images' content, by the job's key
    names: dict[str, str] = {}  # of the results, by the job's key
    orders: list[list[str]] = []  # of the channels, as lists in the settings count them
    surveys: dict[str, str] = {}  # the file for each kind of sources and settings


class Ledger:
    """Read and saved while the folder is locked."""

    def __init__(self, folder: Path) -> None:
        self._path = folder / FILE
        self.entries: list[PlateEntry] = []
        if not self._path.exists():
            return
        try:
            content = json.loads(self._path.read_bytes())
            check_format(content["format"], FORMAT)
            self.entries = [PlateEntry(**entry) for entry in content["plates"]]
        except (ValueError, LookupError, TypeError) as error:
            reason = str(error).partition("\n")[0]
            raise ValueError(
                f"Cannot use {self._path} ({reason}). Delete it, and it is made anew."
            ) from None

    def save(self) -> None:
        content = {"format": FORMAT, "plates": [entry.model_dump() for entry in self.entries]}
        write_whole(self._path, json.dumps(content).encode(), overwrite=True)

    def enter(self, jobs: list[BatchJob], results: Results) -> dict[Plate, PlateEntry]:
        """The entry of each plate, in which every job then has the name of its result."""
        plates: dict[Plate, list[BatchJob]] = defaultdict(list)
        for job in jobs:
            plates[job.plate].append(job)
        entries = self._known(plates, results.content_of)
        new = [plate for plate in plates if plate not in entries]
        taken = {name.casefold() for entry in self.entries for name in entry.names.values()}
        for plate in new:
            entries[plate] = PlateEntry(names=_earlier_names(plates[plate], taken, results))
            taken |= {name.casefold() for name in entries[plate].names.values()}

        titles = _titles(new, {entry.title for entry in self.entries})
        plain = {plate: _plain_names(own) for plate, own in plates.items()}
        uses = Counter(name.casefold() for names in plain.values() for name in set(names))
        for plate in new:
            entry = entries[plate]
            entry.title = titles[plate]
            entry.is_prefixed = not entry.names and any(
                uses[name.casefold()] > 1 or name.casefold() in taken or results.exists(name)
                for name in plain[plate]
            )
            self.entries.append(entry)
        for plate, own in plates.items():
            entry = entries[plate]
            entry.place = _place(plate)
            _name_results(entry, plate, dict(zip(own, plain[plate], strict=True)), taken)
            _choose_witnesses(entry, own, results.content_of)
        return entries

    def _known(
        self, plates: dict[Plate, list[BatchJob]], content_of: Callable[[BatchJob], str | None]
    ) -> dict[Plate, PlateEntry]:
        """By their place, or else by their content."""
        free = {entry.place: entry for entry in self.entries}
        known = {plate: free.pop(_place(plate)) for plate in plates if _place(plate) in free}
        for plate, jobs in plates.items():
            if plate in known:
                continue
            for place, entry in free.items():
                present = [job for job in jobs if job.key in entry.witnesses]
                if present and all(content_of(job) == entry.witnesses[job.key] for job in present):
                    known[plate] = free.pop(place)
                    break
        return known


def _place(plate: Plate) -> str:
    return digest(str(plate.place.resolve()), plate.start)


def _earlier_names(jobs: list[BatchJob], taken: set[str], results: Results) -> dict[str, str]:
    """Of the results that were made from these jobs' files before the folder had a ledger."""
    names = {}
    for job in jobs:
        in_folder = _fit(f"{job.folder.name}_{job.name}")
        titled = _fit(f"{job.plate.title(0)}_{job.name}")
        for name in (_fit(job.name), in_folder, f"{in_folder} (2)", titled):
            if name.casefold() not in taken and results.is_made_from(name, job):
                names[job.key] = name
                break
    return names


def _titles(plates: list[Plate], taken: set[str]) -> dict[Plate, str]:
    """Each plate's name, with as many of the folders around it as tell it from the others."""
    titles = {}
    places = {plate.place for plate in plates}
    deepest = max((len(place.parts) for place in places), default=0)
    for depth in range(deepest):
        uses = Counter(Plate(place).title(depth) for place in places)
        for plate in plates:
            title = plate.title(depth)
            is_distinct = uses[title] == 1 and (title not in taken or bool(plate.start))
            if plate not in titles and is_distinct:
                titles[plate] = title
    return {plate: titles.get(plate, plate.title(0)) for plate in plates}


def _plain_names(jobs: list[BatchJob]) -> list[str]:
    """Images of one name in several of a plate's folders are told apart by those."""
    uses = Counter(job.name for job in jobs if not job.twin)
    return [
        _fit(job.name if uses[job.name] == 1 else f"{job.folder.name}_{job.name}") for job in jobs
    ]


def _name_results(
    entry: PlateEntry, plate: Plate, plain_names: dict[BatchJob, str], taken: set[str]
) -> None:
    """Names are distinct even where case is ignored, and are never changed."""
    for job, plain in plain_names.items():
        if job.key in entry.names:
            continue
        wanted = plain
        if entry.is_prefixed or (plain.casefold() in taken and not job.twin):
            own = plain.removeprefix(plate.title(0)) if _is_titled(plain, plate) else f"_{plain}"
            wanted = _fit(entry.title + own)
        name = wanted
        copies = 1
        while name.casefold() in taken:
            copies += 1
            name = f"{wanted} ({copies})"
        taken.add(name.casefold())
        entry.names[job.key] = name


def _is_titled(name: str, plate: Plate) -> bool:
    return f"{name}_".startswith(f"{plate.title(0)}_")


def _choose_witnesses(
    entry: PlateEntry, jobs: list[BatchJob], content_of: Callable[[BatchJob], str | None]
) -> None:
    for job in sorted(jobs, key=lambda job: digest(job.key)):
        is_wanted = job.key in entry.witnesses or len(entry.witnesses) < WITNESSES
        if is_wanted and (content := content_of(job)):
            entry.witnesses[job.key] = content


def _fit(name: str) -> str:
    """Without what a file's name cannot hold."""
    return re.sub(r'[<>:"/\\|?*\x00-\x1f]', "_", name)
