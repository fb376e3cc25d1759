"""The surveys of a batch, which its output folder keeps for later and parallel runs."""

from collections import defaultdict
from dataclasses import dataclass
from pathlib import Path

from napari_scfnet.batch.cohorts import Cohort, Scenes
from napari_scfnet.batch.layouts import describe_sources, describe_types
from napari_scfnet.batch.ledger import Ledger
from napari_scfnet.batch.marks import survey_marks
from napari_scfnet.batch.results import Results
from napari_scfnet.core.notes import note
from napari_scfnet.core.progress import Progress
from napari_scfnet.formats.discovery.extras import listed
from napari_scfnet.formats.output.fingerprint import digest
from napari_scfnet.fusion.plan import model_for, survey_together
from napari_scfnet.fusion.scene import Scene
from napari_scfnet.fusion.settings import Settings, Stage
from napari_scfnet.fusion.sources import each_range
from napari_scfnet.fusion.survey.survey import Survey


@dataclass(frozen=True)
class FolderSurveys:
    """Used while the folder is locked."""

    results: Results
    ledger: Ledger
    settings: Settings
    progress: Progress

    def for_each(self, cohorts: list[Cohort], *, renew: bool) -> list[Survey]:
        """A plate keeps its survey. Those that have none, or all to `renew`, get one together."""
        unsurveyed = defaultdict(list)
        for cohort in cohorts:
            key = self._key(cohort)
            name = self._stored_name(cohort)
            if name is None:
                cohort.entry.surveys.pop(key, None)
            else:
                cohort.entry.surveys[key] = name
            if name is None or renew:
                unsurveyed[key].append(cohort)
            else:
                note(f"The ranges are those of this folder's first run on its plate, from {name}.")
        for key, alike in unsurveyed.items():
            name = self._measure(key, alike)
            for cohort in alike:
                cohort.entry.surveys[key] = name
        for key, alike in unsurveyed.items():
            self._note_others(key, alike)
        names = [cohort.entry.surveys[self._key(cohort)] for cohort in cohorts]
        surveys = {name: Survey.load(self.results.folder / name) for name in set(names)}
        return [surveys[name] for name in names]

    def _key(self, cohort: Cohort) -> str:
        """The same however the settings spell their channels."""
        settings = self.settings.changed(channels=cohort.members[0].settings.channels)
        subject = _subject(cohort.typical, cohort.typical.base, settings)
        return f"{subject} {describe_types(cohort.typical)}"

    def _stored_name(self, cohort: Cohort) -> str | None:
        """By the ledger, or else the survey that the plate's results say they were made with."""
        name = cohort.entry.surveys.get(self._key(cohort))
        if name and (self.results.folder / name).exists():
            return name
        scene = cohort.typical
        # Version 0.2.0 took the first source as the base, unless it was told another.
        bases = [scene.base] if self.settings.base is not None else [scene.base, 0]
        paths = [path for base in bases for path in self._files(scene, base)]
        made = (member.name for member in cohort.members if self.results.exists(member.name))
        mark = self.results.marks(next(made, "")).get("ranges") if paths else None
        if mark is None:
            return None
        return next((path.name for path in paths if mark in survey_marks(Survey.load(path))), None)

    def _measure(self, key: str, cohorts: list[Cohort]) -> str:
        """The name of the new survey's file. One that another plate uses is never replaced."""
        scene = cohorts[0].typical
        fresh = survey_together(Scenes(cohorts, self.settings), self.settings, self.progress)
        for path in self._files(scene, scene.base):
            if Survey.load(path).identity == fresh.identity:
                return path.name
        own = [cohort.entry.surveys.pop(key, None) for cohort in cohorts]
        used = {name for entry in self.ledger.entries for name in entry.surveys.values()}
        name = next((name for name in own if name and name not in used), None)
        # Results from before the ledger may be another plate's, and share the file.
        if name is None or self._has_unlisted_results():
            name = self._free_name(scene)
        fresh.save(self.results.folder / name, overwrite=True)
        return name

    def _has_unlisted_results(self) -> bool:
        names = [name for entry in self.ledger.entries for name in entry.names.values()]
        present = set(self.results.folder.glob(f"*{self.results.suffix}"))
        return bool(present.difference(map(self.results.path, names)))

    def _note_others(self, key: str, cohorts: list[Cohort]) -> None:
        name = cohorts[0].entry.surveys[key]
        scene = cohorts[0].typical
        others = [path.name for path in self._files(scene, scene.base) if path.name != name]
        own = {file for cohort in cohorts for file in cohort.entry.surveys.values()}
        others = [other for other in others if other not in own]
        if others:
            titles = listed(dict.fromkeys(cohort.entry.title for cohort in cohorts))
            note(
                f"The ranges of {titles} are its own, in {name}. To compare its brightness with "
                f"that of earlier results, give their survey instead: {listed(others)}."
            )

    def _files(self, scene: Scene, base: int) -> list[Path]:
        subject = _subject(scene, base, self.settings)
        return sorted(self.results.folder.glob(f"survey-{subject}*.json"))

    def _free_name(self, scene: Scene) -> str:
        subject = _subject(scene, scene.base, self.settings)
        name = f"survey-{subject}.json"
        number = 1
        while (self.results.folder / name).exists():
            number += 1
            name = f"survey-{subject}-{number}.json"
        return name


def _subject(scene: Scene, base: int, settings: Settings) -> str:
    """A name for all that a survey depends on. Folders keep these names, so it must not change."""
    model = model_for(settings)
    subject: tuple[object, ...] = (
        describe_sources(scene),
        base,
        [source.stack.inverted for source in scene.sources],
        settings.channels,
        settings.project,
        each_range(settings.ranges, len(scene.sources)),
    )
    # Any further setting of the survey counts once it is given. Registration never does.
    others = settings.up_to(Stage.SURVEY).changed(
        base=None, invert=None, channels=None, project=None, ranges=None, align=None, drift=None
    )
    if others.keywords():
        subject += (others.identity,)
    return digest(subject, model and model.hash)[:8]
