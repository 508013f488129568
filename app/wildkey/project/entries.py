"""One record as it now stands: what arrived, what models answered, and what people decided."""

import hashlib
import json
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass
from functools import cached_property
from sqlite3 import Connection, Row
from typing import Literal
from uuid import UUID

import numpy as np
from pydantic import JsonValue

from wildkey.base.errors import InputError
from wildkey.photos.regions import Point, frame_region
from wildkey.plots.answer import PlotAnswer
from wildkey.project.answers import Answer, StoredAnswer, StoredCover, read_answers, read_cover
from wildkey.project.errors import NotFoundError
from wildkey.project.facts import TASK_OF, Choices, Kind, NamedMark, NamedPhoto, Origin, Place, StoredPhoto
from wildkey.project.plot_lists import ListedSpecies, position_of, species_list, under_threshold
from wildkey.project.random_points import fair_sample
from wildkey.project.work import in_batches
from wildkey.records.details import Details
from wildkey.records.plot_ids import plot_key
from wildkey.taxonomy.taxa import Taxon

Status = Literal["waiting", "failed", "unchecked", "checked", "set_aside"]

_DECISIONS = """
SELECT decisions.id, change, topic, subject, value, made.who, made.at, undone.who, undone.at
FROM decisions JOIN changes AS made ON made.id = change LEFT JOIN changes AS undone ON undone.id = taken_back_by
WHERE record = ? ORDER BY decisions.id
"""


@dataclass(frozen=True)
class Decision:
    id: int
    change: int
    topic: str
    subject: str
    value: str  # JSON
    who: str
    at: str
    taken_back_by: str | None
    taken_back_at: str | None


@dataclass(frozen=True)
class Entry:
    number: int
    uid: UUID
    kind: Kind
    origin: Origin
    options: int | None
    revision: int
    decided_revision: int
    answers: list[StoredAnswer]
    last_cover: StoredCover | None
    decisions: list[Decision]
    choices: Choices
    files: dict[str, StoredPhoto]  # by digest: those of its photos that the project has a copy of

    @property
    def label(self) -> str:
        return self.origin.label

    @property
    def exists(self) -> bool:
        """False for a specimen that was joined to another, or whose splitting off was taken back."""
        return not self.origin.is_split_off if self.choices.photos is None else bool(self.choices.photos)

    @property
    def photos(self) -> list[NamedPhoto]:
        return self.origin.photos if self.choices.photos is None else self.choices.photos

    @property
    def filenames(self) -> list[str]:
        return [photo.filename for photo in self.photos] or self.origin.filenames

    @property
    def plot_id(self) -> str:
        return self.choices.plot_id or self.origin.plot_id

    @property
    def plot_key(self) -> str | None:
        """Equal for the visits to one plot. None where nothing says which plot it is."""
        return plot_key(self.plot_id, self.filenames, self.origin.columns) if self.kind == "plot" else None

    @property
    def date(self) -> str | None:
        return self.choices.date or self.origin.date or next(filter(None, (f.date for f in self.files.values())), None)

    @property
    def place(self) -> Place | None:
        from_camera = next(filter(None, (file.place for file in self.files.values())), None)
        return self.choices.place or self.origin.place or from_camera

    @property
    def coordinates(self) -> tuple[float, float] | None:
        return self.place.coordinates if self.place else None

    @property
    def corners(self) -> list[Point] | None:
        return (self.origin.corners if self.choices.corners is None else self.choices.corners) or None

    @cached_property
    def details(self) -> Details:
        decided = self.choices.model_dump(include=set(Details.model_fields), exclude_none=True)
        return self.origin.details.model_copy(update=decided)

    @cached_property
    def basis(self) -> str:
        return basis_of(self.photos, self.corners)

    @cached_property
    def last_attempt(self) -> StoredAnswer | None:
        """The latest for its present photos and frame. Taking a regrouping back brings the earlier one back."""
        return next((each for each in reversed(self.answers) if each.basis == self.basis), None)

    @cached_property
    def current(self) -> StoredAnswer | None:
        """The same, but a failure doesn't hide an earlier answer."""
        usable = (each for each in reversed(self.answers) if each.basis == self.basis and each.body)
        return next(usable, self.last_attempt)

    @property
    def answer(self) -> Answer | None:
        return self.current.answer if self.current else None

    @cached_property
    def plot_answer(self) -> PlotAnswer | None:
        """Under the person's threshold."""
        return under_threshold(self.answer, self.choices.threshold) if isinstance(self.answer, PlotAnswer) else None

    @cached_property
    def plot_list(self) -> list[ListedSpecies]:
        """The list that checking would now settle, and the runners-up."""
        return species_list(self.plot_answer, self.choices, self.deciders("abundance"))

    @property
    def points_revision(self) -> int:
        return sum(1 + bool(each.taken_back_at) for each in self.decisions if each.topic == "points")

    @cached_property
    def sample(self) -> set[str]:
        """The ids of the labelled points that are a random sample of the present frame."""
        points = self.choices.points
        return fair_sample(self.plot_photo(), self.corners, points) if points and self.files else set()

    @cached_property
    def cover_basis(self) -> str:
        """A hash of its photo, frame and points. Stored with every cover answer, so it must never change."""
        points = sorted((key, point.label or "") for key, point in self.choices.points.items())
        return hashlib.sha256(json.dumps([self.basis, points]).encode()).hexdigest()[:16] if points else self.basis

    @property
    def cover(self) -> StoredCover | None:
        """None unless it is for the photo, frame and points as they now are."""
        return self.last_cover if self.last_cover and self.last_cover.basis == self.cover_basis else None

    @property
    def teaching_marks(self) -> dict[str, NamedMark]:
        """Those in the frame rest while their species is rejected."""
        rejected = [each.taxon for each in self.choices.species.values() if not each.is_present]
        return {
            key: mark
            for key, mark in self.choices.marks.items()
            if position_of(mark.taxon, rejected) is None or not self.has_in_frame(mark)
        }

    @property
    def taxa(self) -> list[Taxon]:
        """The person's name or list, or else the model's."""
        if self.choices.checked:
            return self.choices.checked.taxa
        if isinstance(answer := self.plot_answer or self.answer, PlotAnswer):
            return list(answer.species)
        return [answer.predictions[0]] if answer and not answer.unfamiliar else []

    @property
    def working_list(self) -> list[Taxon]:
        """A plot's checked list, or else the model's with a person's edits."""
        return self.taxa if self.choices.checked else [each.taxon for each in self.plot_list if each.is_listed]

    @property
    def answer_as_checked(self) -> StoredAnswer | None:
        """The one that the person saw, for a checked record."""
        seen = self.choices.checked and self.choices.checked.answer
        return next((each for each in self.answers if each.id == seen), self.current)

    @property
    def errors(self) -> list[str]:
        return list(dict.fromkeys(self.origin.errors + (self.current.errors if self.current else [])))

    @property
    def status(self) -> Status:
        if self.choices.set_aside:
            return "set_aside"
        if self.choices.checked:
            return "checked"
        if self.current is None:
            return "waiting" if self.files else "failed"
        return "unchecked" if self.current.body else "failed"

    @property
    def was_recut(self) -> bool:
        """Whether a person ever changed its photos or its frame."""
        return any(each.topic in ("photos", "corners") for each in self.decisions)

    def standing(self, topic: str) -> dict[str, Decision]:
        """The decision that holds for each of a topic's subjects."""
        return {each.subject: each for each in self.decisions if each.topic == topic and each.taken_back_at is None}

    def last_decision(self, topic: str) -> Decision | None:
        return self.standing(topic).get("")

    def deciders(self, topic: str) -> dict[str, str]:
        return {subject: decision.who for subject, decision in self.standing(topic).items()}

    def has_in_frame(self, mark: NamedMark) -> bool:
        """By its middle. A plant beside the frame can teach, but isn't one of the plot's."""
        if self.corners is None:
            return True
        photo, middle = self.plot_photo(), np.reshape(mark.place, (-1, 2)).mean(axis=0)
        frame = frame_region(self.corners, photo.width, photo.height)
        across, down, depth = np.linalg.solve(frame.homography(), [*middle, 1])
        return bool(0 <= across <= depth and 0 <= down <= depth)

    def plot_photo(self) -> StoredPhoto:
        if self.kind != "plot":
            raise InputError(f"This is only for plots, and {self.label} is none.")
        if not self.files:
            raise InputError(f"This needs the photo of {self.label}, which the project has no copy of.")
        return next(iter(self.files.values()))


def basis_of(photos: Iterable[NamedPhoto], corners: Sequence[Point] | None) -> str:
    """Stored with every answer, so it must never change."""
    frame = sorted((float(x), float(y)) for x, y in corners or ())
    return hashlib.sha256(json.dumps([sorted(photo.digest for photo in photos), frame]).encode()).hexdigest()[:16]


def find_entry(database: Connection, uid: UUID | None) -> Entry | None:
    row = database.execute("SELECT * FROM records WHERE uid = ?", (str(uid),)).fetchone()
    return _entry(database, row) if row and row["kind"] in TASK_OF else None


def entry_by_uid(database: Connection, uid: UUID) -> Entry:
    if (entry := find_entry(database, uid)) is None:
        raise NotFoundError(f"The project has no record {uid}.")
    return entry


def entry_by_number(database: Connection, number: int) -> Entry:
    return _entry(database, database.execute("SELECT * FROM records WHERE id = ?", (number,)).fetchone())


def read_entries(reading: Callable[[], AbstractContextManager[Connection]], numbers: Iterable[int]) -> Iterator[Entry]:
    """For long work: a few at a time, each as it stands by then. `reading` is the project's."""
    for batch in in_batches(numbers):
        with reading() as database:
            entries = [entry_by_number(database, number) for number in batch]
        yield from entries


def find_photo(database: Connection, digest: str) -> StoredPhoto | None:
    row = database.execute("SELECT facts FROM photos WHERE digest = ?", (digest,)).fetchone()
    return StoredPhoto.model_validate_json(row[0]) if row else None


def _entry(database: Connection, row: Row) -> Entry:
    decisions = [Decision(*each) for each in database.execute(_DECISIONS, (row["id"],))]
    origin, choices = Origin.model_validate_json(row["origin"]), _choices(decisions)
    photos = origin.photos if choices.photos is None else choices.photos
    return Entry(
        number=row["id"],
        uid=UUID(row["uid"]),
        kind=row["kind"],
        origin=origin,
        options=row["options"],
        revision=row["revision"],
        decided_revision=row["decided_revision"],
        answers=read_answers(database, row["id"], TASK_OF[row["kind"]]),
        last_cover=read_cover(database, row["id"]) if row["kind"] == "plot" else None,
        decisions=decisions,
        choices=choices,
        files={photo.digest: file for photo in photos if (file := find_photo(database, photo.digest))},
    )


def _choices(decisions: list[Decision]) -> Choices:
    latest = {(each.topic, each.subject): each.value for each in decisions if each.taken_back_at is None}
    whole: dict[str, JsonValue] = {}
    by_subject: dict[str, dict[str, JsonValue]] = {}
    for (topic, subject), text in latest.items():
        if (value := json.loads(text)) is not None:
            (by_subject.setdefault(topic, {}) if subject else whole)[subject or topic] = value
    return Choices.model_validate(whole | by_subject)
