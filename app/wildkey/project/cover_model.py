"""A project's cover model: a starting bundle, fitted to the points that people have labelled, as they now stand."""

import hashlib
import json
import logging
import threading
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import PureWindowsPath
from sqlite3 import Connection
from weakref import WeakValueDictionary

from wildkey.base.errors import InputError, PhotoError
from wildkey.base.ticket import Ticket
from wildkey.cover.answer import CoverAnswer
from wildkey.cover.estimate import cover_answer
from wildkey.cover.fitting import blank_bundle, fit_cover
from wildkey.cover.grid import PatchGrid
from wildkey.cover.reading import GridReader
from wildkey.engine.engine import Engine
from wildkey.engine.parallel import map_threads
from wildkey.model.bundle import Bundle
from wildkey.model.files import HASH_DIGITS_IN_NAME
from wildkey.model.points import PhotoPoints
from wildkey.model.recipe import load_recipe
from wildkey.project.answers import write_cover
from wildkey.project.cover_labels import label_uses, read_labels
from wildkey.project.entries import Entry, entry_by_number, read_entries
from wildkey.project.point_features import PointFeatures
from wildkey.project.points import labelled_points, labelled_records
from wildkey.project.store import Project
from wildkey.project.summaries import refresh
from wildkey.project.work import Track, in_batches, untracked

NO_POINTS = "The project has no labelled points yet. Label random points on a plot."
_MOST_CAUGHT_UP = 60  # unlabelled plots, while a request waits
_BEHIND = "FROM summaries WHERE kind = 'plot' AND has_files AND status != 'set_aside' AND covered_by IS NOT ?"

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Labelling:
    """The project's points at one moment, without the points themselves."""

    bases: dict[int, str]  # each labelled record's `cover_basis`
    names: dict[str, str]  # of the labels in use, by id

    @classmethod
    def read(cls, database: Connection) -> "Labelling":
        used = label_uses(database)
        names = {label: name for label, name in sorted(read_labels(database).names.items()) if label in used}
        return cls(labelled_records(database), names)


class ProjectCover:
    """Without a `start`, it starts from no points. With a cached engine, no photo passes the backbone twice."""

    def __init__(self, project: Project, start: Bundle | None, engine: Engine) -> None:
        backbone = engine.settings.cover_backbone
        start = start or blank_bundle(load_recipe("cover", "default", [backbone] if backbone else None))
        self.project, self.start, self._engine = project, start, engine
        self._reader = GridReader(start, engine)
        self._fitted: tuple[str, Bundle | None] = ("", None)
        self._fitting, self._locking = threading.Lock(), threading.Lock()
        self._grid_locks: WeakValueDictionary[str, threading.Semaphore] = WeakValueDictionary()
        self._unreadable: dict[int, str] = {}  # records and their bases

    def version(self, labelling: Labelling) -> str:
        """The model's, known without fitting it."""
        if not labelling.bases:
            return self.start.version
        content = self.start.manifest.model_dump_json() + repr(labelling)
        return hashlib.sha256(content.encode()).hexdigest()[:HASH_DIGITS_IN_NAME]

    def unread(self, labelling: Labelling) -> list[int]:
        """The labelled records whose points have no features yet."""
        readable = (each for each in labelling.bases.items() if self._unreadable.get(each[0]) != each[1])
        return [number for number, basis in readable if self.features.get(number, basis) is None]

    def read_points(self, entry: Entry) -> None:
        try:
            grid = self.grid(entry, Ticket())
        except PhotoError as error:
            log.warning("Its points are left out of the cover model: %s", error)
            self._unreadable[entry.number] = entry.cover_basis
            return
        points = grid.describe(labelled_points(entry), PureWindowsPath(entry.filenames[0]).name)
        if points.is_random.all():  # only clicks need them
            points = replace(points, unlabelled=points.unlabelled[:0].clone())
        self.features.put(entry.number, entry.cover_basis, points)

    def fitted(self, track: Track = untracked) -> Bundle | None:
        """None while there are no points to learn from."""
        with self._fitting, self.project.reading() as database:
            labelling = Labelling.read(database)
            if (version := self.version(labelling)) != self._fitted[0]:
                if unread := self.unread(labelling):
                    for number in track(unread, len(unread), "Reading the labelled photos"):
                        self.read_points(entry_by_number(database, number))
                self._fitted = version, self._fit(labelling, version)
            return self._fitted[1]

    def grid(self, entry: Entry, ticket: Ticket) -> PatchGrid:
        """Of two threads that want the same one, the second waits and then finds it in the cache."""
        with self._locking:
            lock = self._grid_locks.setdefault(entry.basis, threading.Semaphore())
        with lock:
            photo = self.project.photos.open(entry.plot_photo(), entry.filenames[0], self._engine.settings)
            return self._reader.read(photo, entry.corners, ticket)

    def answer(self, bundle: Bundle, entry: Entry, ticket: Ticket) -> CoverAnswer:
        """The plot's own random points correct it, and its clicks mend the map."""
        with self.project.reading() as database:
            names = read_labels(database).names
        return cover_answer(bundle, self.grid(entry, ticket), labelled_points(entry, names))

    def measure(self, bundle: Bundle, numbers: Sequence[int]) -> Iterator[int]:
        """Yields each record's number once its answer is stored."""

        def measured(entry: Entry, ticket: Ticket) -> tuple[Entry, CoverAnswer | None, list[str]]:
            try:
                return entry, self.answer(bundle, entry, ticket), []
            except InputError as error:
                return entry, None, [str(error)]

        entries = read_entries(self.project.reading, numbers)
        for batch in in_batches(map_threads(measured, entries, self._engine.jobs_at_once)):
            with self.project.writing() as database:
                for entry, answer, errors in batch:
                    if entry_by_number(database, entry.number).cover_basis == entry.cover_basis:
                        write_cover(database, entry.number, entry.cover_basis, bundle.info, answer, errors)
                        refresh(database, entry.number)
            yield from (entry.number for entry, _, _ in batch)

    def measure_due(self, track: Track, among: Collection[int] | None = None) -> int:
        """Measure the plots that this version of the model hasn't. Returns how many."""
        if (bundle := self.fitted(track)) is None:
            return 0
        with self.project.reading() as database:
            due = plots_behind(database, bundle.version, among)
        return sum(1 for _ in track(self.measure(bundle, due), len(due), "Measuring cover"))

    def catch_up(self, among: Collection[int]) -> None:
        """Measure again those of these plots that are labelled, or that an earlier version of this model measured.

        Another model's cover stays. So do the unlabelled plots', if they are so many that it is work for a job.
        """
        with self.project.reading() as database:
            labelling = Labelling.read(database)
            behind = set(plots_behind(database, self.version(labelling), among))
            query = "SELECT 1 FROM answers WHERE record = ? AND kind = 'cover' AND model IN (?, ?)"
            names, unlabelled = (self._name, self.start.manifest.name), behind - labelling.bases.keys()
            own = {number for number in unlabelled if database.execute(query, (number, *names)).fetchone()}
        if due := (behind - unlabelled) | (own if len(own) <= _MOST_CAUGHT_UP else set()):
            self.measure_due(untracked, due)

    @property
    def _name(self) -> str:
        return f"{self.project.name}-cover"

    @cached_property
    def features(self) -> PointFeatures:
        method = self._reader.key("", None).hex() + self.start.recipe.cover_recipe.model_dump_json()
        return PointFeatures(self.project.folder, method)

    def _fit(self, labelling: Labelling, version: str) -> Bundle | None:
        stored = filter(None, (self.features.get(*each) for each in labelling.bases.items()))
        photos = [_with_names(each, labelling.names) for each in stored if each.labels]
        if not photos:
            return replace(self.start, version=version) if self.start.taught else None
        bundle = fit_cover(self.start, photos).with_manifest(name=self._name)
        return replace(bundle, version=version)


def project_bundle(project: Project, start: Bundle, engine: Engine, track: Track) -> Bundle:
    """The project's cover model, to be saved under the name of `start`."""
    if not has_points(project) or (bundle := ProjectCover(project, start, engine).fitted(track)) is None:
        raise InputError(NO_POINTS)
    return bundle.with_manifest(name=start.manifest.name)


def has_points(project: Project) -> bool:
    with project.reading() as database:
        return bool(labelled_records(database))


def plots_behind(database: Connection, version: str, among: Collection[int] | None = None) -> list[int]:
    """Those that this version hasn't measured. The ones with no cover at all come first."""
    chosen, values = (
        ("1", []) if among is None else ("record IN (SELECT value FROM json_each(?))", [json.dumps([*among])])
    )
    query = f"SELECT record {_BEHIND} AND {chosen} ORDER BY covered_by IS NOT NULL, record"
    return [number for (number,) in database.execute(query, [version, *values])]


def count_behind(database: Connection, version: str) -> int:
    return database.execute(f"SELECT count(*) {_BEHIND}", (version,)).fetchone()[0]


def _with_names(points: PhotoPoints, names: dict[str, str]) -> PhotoPoints:
    return replace(points, labels=[names[label] for label in points.labels])
