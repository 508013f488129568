"""What a project stores as JSON. These are part of its format: a field may be added, but never changed."""

import datetime
from typing import Literal

from pydantic import BaseModel, Field

from wildkey.model.info import Task
from wildkey.photos.regions import Point
from wildkey.records.abundance import GivenAbundance
from wildkey.records.details import Details
from wildkey.taxonomy.taxa import Taxon

Kind = Literal["observation", "plot"]
NamingTask = Literal["fungi", "plants"]  # the jobs that give a record its names
TASK_OF: dict[Kind, Task] = {"observation": "fungi", "plot": "plants"}
KIND_OF: dict[Task, Kind] = {task: kind for kind, task in TASK_OF.items()}

_HALF_THE_EARTH = 2e7  # metres


class Place(BaseModel):
    latitude: float = Field(ge=-90, le=90)
    longitude: float = Field(ge=-180, le=180)
    uncertainty: float | None = Field(None, gt=0, lt=_HALF_THE_EARTH, description="In metres.")

    @classmethod
    def of(cls, coordinates: tuple[float, float] | None, uncertainty: float | None = None) -> "Place | None":
        """None for no coordinates, or for impossible ones."""
        if coordinates is None or not (abs(coordinates[0]) <= 90 and abs(coordinates[1]) <= 180):
            return None
        is_usable = uncertainty is not None and 0 < uncertainty < _HALF_THE_EARTH
        return cls(latitude=coordinates[0], longitude=coordinates[1], uncertainty=uncertainty if is_usable else None)

    @property
    def coordinates(self) -> tuple[float, float]:
        return self.latitude, self.longitude


class StoredPhoto(BaseModel):
    """A file that the project has a copy of, and what its camera said."""

    digest: str
    suffix: str
    width: int
    height: int
    date: str | None = None
    taken_at: datetime.datetime | None = None
    place: Place | None = None


class NamedPhoto(BaseModel):
    digest: str
    filename: str


class Origin(BaseModel):
    """A record as it arrived. Without a date or a place of its own, it has its photos'."""

    label: str
    plot_id: str = ""
    photos: list[NamedPhoto] = []
    filenames: list[str] = []  # of a saved run whose photos are unknown
    errors: list[str] = []
    columns: dict[str, str] = Field(default_factory=dict)
    date: str | None = None
    place: Place | None = None
    corners: list[Point] | None = None
    details: Details = Details()
    is_split_off: bool = False  # then it exists only while a decision gives it photos


class Check(BaseModel):
    """A specimen's name or a plot's list, as a person settled it."""

    taxa: list[Taxon]
    answer: int | None = None  # the one that the person saw
    threshold: float | None = None

    def is_like(self, other: "Check") -> bool:
        keys = {taxon.key for taxon in self.taxa}, {taxon.key for taxon in other.taxa}
        return keys[0] == keys[1] and (self.answer, self.threshold) == (other.answer, other.threshold)


class SpeciesChoice(BaseModel):
    taxon: Taxon
    is_present: bool


class NamedMark(BaseModel):
    """A box around a species, or a point on it, in the upright photo's pixels."""

    taxon: Taxon
    box: tuple[int, int, int, int] | None = Field(None, description="Left, top, right and bottom.")
    point: tuple[int, int] | None = None

    @property
    def place(self) -> tuple[int, ...]:
        return self.box or self.point or ()


class PointLabel(BaseModel):
    """What is on top at one pixel of the upright photo."""

    x: int
    y: int
    label: str | None = None  # an id in the project's label set; None where the person couldn't tell
    is_random: bool = False  # whether it was dealt, and not chosen


class Choices(BaseModel):
    """The decisions that hold on one record. Each field is a topic, and None means undecided."""

    checked: Check | None = None
    set_aside: bool | None = None
    photos: list[NamedPhoto] | None = None
    recorder: str | None = None
    site: str | None = None
    habitat: str | None = None
    substrate: str | None = None
    notes: str | None = None
    plot_id: str | None = None
    date: str | None = None
    place: Place | None = None
    corners: list[Point] | None = None  # empty for the whole photo
    threshold: float | None = None
    # These topics have a decision for each subject.
    species: dict[str, SpeciesChoice] = Field(default_factory=dict)
    abundance: dict[str, GivenAbundance] = Field(default_factory=dict)
    marks: dict[str, NamedMark] = Field(default_factory=dict)
    points: dict[str, PointLabel] = Field(default_factory=dict)


def now() -> str:
    return datetime.datetime.now(datetime.UTC).isoformat(timespec="milliseconds")
