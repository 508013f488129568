"""Labelling the points of a plot. They have a revision of their own, so labelling gets in no other edit's way."""

from collections.abc import Mapping, Sequence
from sqlite3 import Connection
from typing import TextIO
from uuid import UUID

from pydantic import BaseModel, Field

from wildkey.base.errors import InputError
from wildkey.cover.points import LabelledPoint
from wildkey.project.changes import Change, Decided, changed_meanwhile
from wildkey.project.cover_labels import read_labels, write_labels
from wildkey.project.edits import Line, Strict
from wildkey.project.entries import Entry, entry_by_number, entry_by_uid
from wildkey.project.errors import ConflictError
from wildkey.project.facts import PointLabel
from wildkey.project.photo_files import PhotoFiles
from wildkey.project.random_points import next_points
from wildkey.tables import write_table

MOST_POINTS = 2000  # on one plot
_DEALT_AHEAD = 200
_HEADINGS = ["filename", "x", "y", "label", "random", "corners", "plot_id", "date", "original_name"]


class RandomEdit(Strict):
    id: Line = Field(description="Of a point in `next`, or of a random one that has a label.")
    label: Line | None = Field(description="A label's id. Null says that the person can't tell.")


class ExtraEdit(Strict):
    """A click that mends the map. It never counts towards the percentages."""

    x: float
    y: float
    label: Line


class PointsEdit(Strict):
    revision: int = Field(description="The points' own, as the person saw it.")
    random: list[RandomEdit] = Field([], max_length=MOST_POINTS)
    extra: list[ExtraEdit] = Field([], max_length=MOST_POINTS)
    remove: list[Line] = Field([], max_length=MOST_POINTS, description="Ids. A random point is then dealt again.")


class DealtPoint(BaseModel):
    id: str
    x: int = Field(description="In the upright photo's pixels.")
    y: int


class PointView(DealtPoint):
    label: str | None = Field(description="A label's id. Null where the person couldn't tell.")
    is_random: bool
    counts: bool = Field(description="Whether it is in the random sample of the present frame.")
    by: str


class PointsView(BaseModel):
    revision: int = Field(description="The points' own, which isn't the record's.")
    points: list[PointView] = Field(description="In the order of their labelling.")
    next: list[DealtPoint] = Field(description="The random points to label next, in order.")


def view_points(entry: Entry) -> PointsView:
    labelled, by = entry.choices.points, entry.deciders("points")
    dealt = next_points(entry.plot_photo(), entry.corners, labelled, min(_DEALT_AHEAD, MOST_POINTS - len(labelled)))
    return PointsView(
        revision=entry.points_revision,
        points=[
            PointView(**vars(labelled[each]), id=each, counts=each in entry.sample, by=by[each])
            for each in by
            if each in labelled
        ],
        next=[DealtPoint(**point._asdict()) for point in dealt],
    )


def labelled_records(database: Connection) -> dict[int, str]:
    """Those with points, but for any that are set aside, each with its `cover_basis`."""
    query = "SELECT record, points_basis FROM summaries WHERE points_basis IS NOT NULL ORDER BY record"
    return dict(database.execute(query).fetchall())


def labelled_points(entry: Entry, names: Mapping[str, str] | None = None) -> list[LabelledPoint]:
    """Under the labels' names, or else their ids. A random point outside the fair sample is only worth a click."""
    return [
        LabelledPoint(point.x, point.y, names[point.label] if names else point.label, random=key in entry.sample)
        for key, point in sorted(entry.choices.points.items())
        if point.label is not None
    ]


def write_points(database: Connection, photos: PhotoFiles, file: TextIO) -> None:
    """The table that `wildkey train cover` reads. Its files are the project's copies, relative to its folder."""
    names = read_labels(database).names
    entries = (entry_by_number(database, number) for number in labelled_records(database))
    rows = (
        [
            *(photos.name(entry.plot_photo()), point.x, point.y, point.label, "yes" if point.random else "no"),
            ",".join(f"{number:g}" for corner in entry.corners or () for number in corner),
            *(entry.plot_id, entry.date or "", entry.filenames[0]),
        ]
        for entry in entries
        for point in labelled_points(entry, names)
    )
    write_table(file, _HEADINGS, rows)


def edit_points(change: Change, uid: UUID, edit: PointsEdit, fixed_labels: Sequence[str] = ()) -> Entry:
    """`fixed_labels` are those of the model that the project starts from."""
    entry, labels = entry_by_uid(change.database, uid), read_labels(change.database, fixed_labels)
    photo, before = entry.plot_photo(), entry.choices.points
    points, names = _edited(entry, edit), labels.names
    if not (decisions := list(Decided.differences("points", before, points, photo.digest))):
        return entry
    if edit.revision != entry.points_revision:
        raise changed_meanwhile(entry, [each for each in entry.decisions if each.topic == "points"])
    for point in points.values():
        if point.label is not None and point.label not in names:
            raise InputError(f"label: the project has no label with the id {point.label[:80]!r}.")
    if len(points) > MOST_POINTS:
        raise InputError(f"A plot can have at most {MOST_POINTS:,} labelled points. Label another plot.")
    write_labels(change.database, labels)  # the points keep their names when that model is no longer served
    for decided in decisions:
        change.decide(entry.number, *decided)
    return change.settle(entry.number, only_points=True)


def _edited(entry: Entry, edit: PointsEdit) -> dict[str, PointLabel]:
    photo, before, removed = entry.plot_photo(), entry.choices.points, set(edit.remove)
    points = {key: point for key, point in before.items() if key not in removed}
    places = {key: (point.x, point.y) for key, point in before.items() if point.is_random}
    dealt = next_points(photo, entry.corners, before, max(_DEALT_AHEAD, len(edit.random)) if edit.random else 0)
    places |= {point.id: (point.x, point.y) for point in dealt}
    for each in edit.random:
        if each.id not in places:
            raise ConflictError(
                f"That isn't one of the random points in the present frame of {entry.label}. Look again."
            )
        points[each.id] = PointLabel(x=places[each.id][0], y=places[each.id][1], label=each.label, is_random=True)
    for click in edit.extra:
        if not (0 <= click.x <= photo.width and 0 <= click.y <= photo.height):
            raise InputError(f"extra: each must lie inside the upright photo of {photo.width} x {photo.height} pixels.")
        x, y = min(int(click.x), photo.width - 1), min(int(click.y), photo.height - 1)
        points[f"{x},{y}"] = PointLabel(x=x, y=y, label=click.label)
    return points
