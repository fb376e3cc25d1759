"""The images of a plate that can share a survey, and the reasons why others cannot be fused."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any

from napari_scfnet.batch.jobs import BatchJob
from napari_scfnet.batch.layouts import (
    Layout,
    describe_sources,
    describe_types,
    in_order,
    layout_of,
    unaligned_scene,
    usual_orders,
)
from napari_scfnet.batch.ledger import PlateEntry
from napari_scfnet.batch.marks import by_index
from napari_scfnet.batch.memo import Memo
from napari_scfnet.batch.plates import Plate
from napari_scfnet.core.notes import collecting_notes
from napari_scfnet.core.progress import Phase, Progress
from napari_scfnet.core.stack import Stack
from napari_scfnet.fusion.scene import Scene
from napari_scfnet.fusion.settings import Settings
from napari_scfnet.fusion.sources import counts_by_position


@dataclass(frozen=True)
class Member:
    """A job with its result's name, and the order in which its channels are counted."""

    job: BatchJob
    name: str
    order: tuple[str, ...]
    settings: Settings  # with its sources given by their index
    notes: tuple[str, ...] = ()

    def sources(self, stacks: list[Stack] | None = None) -> list[Stack]:
        return in_order(stacks or self.job.read(), self.order)


@dataclass
class Cohort:
    """Images of one plate with the same sources of the same types."""

    entry: PlateEntry
    typical: Scene
    members: list[Member] = field(default_factory=list)
    is_odd: bool = False  # most images of its plate are of other types


class Scenes(Sequence[Scene]):
    """The scenes of some cohorts' members, each opened when it is asked for."""

    def __init__(self, cohorts: list[Cohort], settings: Settings) -> None:
        self._members = [member for cohort in cohorts for member in cohort.members]
        self._typical = cohorts[0].typical
        self._settings = settings

    def __len__(self) -> int:
        return len(self._members)

    def __getitem__(self, index: Any) -> Any:
        if isinstance(index, slice):
            return [self[number] for number in range(len(self))[index]]
        member = self._members[index]
        try:
            with collecting_notes():  # they are given when it is fused
                return unaligned_scene(member.sources(), self._settings)
        except (ValueError, OSError):  # it fails again, with its reason, when it is fused
            return self._typical


class Census:
    """Sorts a batch's jobs into cohorts, opening one image of each layout."""

    def __init__(self, settings: Settings, memo: Memo) -> None:
        self.cohorts: list[Cohort] = []
        self.failures: dict[str, Exception] = {}  # by the result's name
        self._settings = settings
        self._memo = memo
        self._opened: dict[Layout, tuple[Scene, Settings]] = {}
        self._orders: list[list[str]] = []

    def take(
        self, jobs: list[BatchJob], entries: dict[Plate, PlateEntry], progress: Progress
    ) -> None:
        plates: dict[Plate, dict[BatchJob, Layout]] = defaultdict(dict)
        for job in jobs:
            progress(Phase.SURVEYING, 0, len(jobs))
            try:
                plates[job.plate][job] = layout_of(job, self._memo)
            except (ValueError, OSError) as error:
                self.failures[entries[job.plate].names[job.key]] = _bare(error)
        for plate, layouts in plates.items():
            self._add_plate(entries[plate], layouts)

    def _add_plate(self, entry: PlateEntry, layouts: dict[BatchJob, Layout]) -> None:
        orders = usual_orders(list(layouts.values()), entry.orders + self._orders)
        entry.orders += [order for order in orders if order not in entry.orders]
        self._orders += [order for order in orders if order not in self._orders]
        order_of = {frozenset(order): order for order in orders}
        cohorts: dict[tuple[str, str], Cohort] = {}
        for job, layout in layouts.items():
            name = entry.names[job.key]
            ordered = layout.in_order(order_of[frozenset(layout.names)])
            try:
                scene, settings = self._open(job, ordered)
            except (ValueError, OSError) as error:
                self.failures[name] = _bare(error)
                continue
            member = Member(job, name, ordered.names, settings)
            if layout.names != ordered.names and counts_by_position(self._settings):
                text = f"Its channels are counted as the others' are: {', '.join(ordered.names)}."
                member = replace(member, notes=(text,))
            key = (describe_sources(scene), describe_types(scene))
            cohorts.setdefault(key, Cohort(entry, scene)).members.append(member)
        self._keep_usual(cohorts)

    def _open(self, job: BatchJob, layout: Layout) -> tuple[Scene, Settings]:
        if layout not in self._opened:
            stacks = in_order(job.read(), layout.names)
            with collecting_notes():
                scene = unaligned_scene(stacks, self._settings)
            self._opened[layout] = (scene, by_index(self._settings, stacks))
        return self._opened[layout]

    def _keep_usual(self, cohorts: dict[tuple[str, str], Cohort]) -> None:
        counts: Counter[str] = Counter()
        for (sources, _), cohort in cohorts.items():
            counts[sources] += len(cohort.members)
        usual = max(counts, key=lambda sources: (counts[sources], sources.count(",")), default="")
        kept = []
        for (sources, _), cohort in cohorts.items():
            if sources == usual:
                kept.append(cohort)
                continue
            error = ValueError(f"Its sources are {sources}, where the others' are {usual}.")
            self.failures |= {member.name: error for member in cohort.members}
        kept.sort(key=lambda cohort: -len(cohort.members))
        for cohort in kept[1:]:
            cohort.is_odd = True
        self.cohorts += kept


def _bare(error: Exception) -> Exception:
    """Without the frames that would keep its image's files open."""
    error.__cause__ = None
    error.__context__ = None
    return error.with_traceback(None)
