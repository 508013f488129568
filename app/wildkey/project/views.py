"""One record with all that a person needs to check it."""

import datetime
from sqlite3 import Connection
from typing import Literal
from uuid import UUID

from pydantic import BaseModel, Field

from wildkey.cover.answer import LabelCover
from wildkey.fungi.answer import FungiAnswer
from wildkey.photos.regions import Point
from wildkey.plots.answer import PlotAnswer
from wildkey.plots.decision import RUNNER_UP_SCORE
from wildkey.project.answers import with_pictures
from wildkey.project.checking import check_of_plot
from wildkey.project.entries import Entry, Status
from wildkey.project.facts import NamedMark, Place
from wildkey.project.history import Event, history_of
from wildkey.project.plot_lists import ListedSpecies, add_abundance
from wildkey.project.summaries import Card, card_of, teaches
from wildkey.project.visits import earlier_visit
from wildkey.records.abundance import Abundance
from wildkey.records.details import Details
from wildkey.tables.cover import BRAUN_BLANQUET
from wildkey.taxonomy.taxa import Taxon


class PhotoView(BaseModel):
    id: str | None = Field(description="For `GET /project/photos/{id}`. Null if the project has no copy.")
    filename: str
    width: int | None = Field(None, description="Of the upright photo, in pixels.")
    height: int | None = None
    taken_at: datetime.datetime | None = None


class VisitView(BaseModel):
    """A plot as it was on one day, to show beside another."""

    uid: UUID
    label: str
    date: str | None
    status: Status
    photo: PhotoView | None
    corners: list[Point] | None
    species: list[ListedSpecies] = Field(description="The checked list, or else the model's with a person's edits.")
    cover: list[LabelCover] = Field(description="As a cover model last measured it. Empty if none has.")


class MarkView(NamedMark):
    id: str
    by: str


class PlotView(BaseModel):
    answer: PlotAnswer | None = Field(description="Under the person's threshold, if they chose one.")
    species: list[ListedSpecies] = Field(description="The list that checking would now settle, and the runners-up.")
    model_threshold: float | None
    least_threshold: float = Field(description="Below this, no more species appear.")
    corners: list[Point] | None = Field(description="The frame. Null if the whole photo is surveyed.")
    has_frame: bool = Field(description="False if the whole photo is surveyed.")
    differs_from_checked: bool = Field(description="It was edited since it was checked. The checked list still holds.")
    codes: list[Abundance] = Field(description="The Braun-Blanquet scale.")
    cover: list[LabelCover] = Field(description="As a cover model last measured it. Empty if none has.")
    marks: list[MarkView] = Field(description="The boxes and points that teach the model.")
    earlier: VisitView | None = Field(description="The last visit to the same plot on an earlier day.")


class RecordView(Card):
    exists: bool = Field(description="False once a specimen has been joined to another.")
    photos: list[PhotoView]
    details: Details
    place: Place | None
    columns: dict[str, str] = Field(description="The user's own table cells.")
    errors: list[str]
    checked: list[Taxon] | None = Field(description="The name or the list that a person settled.")
    teaches: bool = Field(description="Whether learning can use it.")
    fungus: FungiAnswer | None = Field(description="The model's candidates, with their reference photos.")
    own_references: dict[str, str] = Field(
        description="For each `photo_id` in its evidence that the project taught, the id for `GET /project/photos`."
    )
    plot: PlotView | None
    history: list[Event] = Field(description="The latest first.")


def view_of(database: Connection, entry: Entry) -> RecordView:
    return RecordView(
        **vars(card_of(entry)),
        exists=entry.exists,
        photos=_photos(entry),
        details=entry.details,
        place=entry.place,
        columns=entry.origin.columns,
        errors=entry.errors,
        checked=entry.choices.checked and entry.choices.checked.taxa,
        teaches=teaches(entry),
        fungus=with_pictures(database, entry.answer) if isinstance(entry.answer, FungiAnswer) else None,
        own_references=_own_references(database, entry.answer) if isinstance(entry.answer, FungiAnswer) else {},
        plot=_plot_view(database, entry) if entry.kind == "plot" else None,
        history=history_of(entry),
    )


def visit_of(entry: Entry) -> VisitView:
    choice: Literal["accepted"] | None = "accepted" if entry.choices.checked else None
    species = [ListedSpecies(taxon=each, is_listed=True, choice=choice, candidate=None) for each in entry.working_list]
    add_abundance(species, entry.choices, entry.deciders("abundance"))
    return VisitView(
        uid=entry.uid,
        label=entry.label,
        date=entry.date,
        status=entry.status,
        photo=next(iter(_photos(entry)), None),
        corners=entry.corners,
        species=species,
        cover=_cover(entry),
    )


def _cover(entry: Entry) -> list[LabelCover]:
    return entry.cover.answer.cover if entry.cover and entry.cover.answer else []


def _photos(entry: Entry) -> list[PhotoView]:
    photos = [
        PhotoView(id=file.digest, filename=each.filename, width=file.width, height=file.height, taken_at=file.taken_at)
        if (file := entry.files.get(each.digest))
        else PhotoView(id=None, filename=each.filename)
        for each in entry.photos
    ]
    return photos or [PhotoView(id=None, filename=name) for name in entry.filenames]


def _own_references(database: Connection, answer: FungiAnswer) -> dict[str, str]:
    """A reference's id is `p` and the start of its digest."""
    ids = {photo.photo_id for each in answer.predictions for photo in each.evidence if photo.photo_id}
    query = "SELECT digest FROM photos WHERE digest BETWEEN ?1 AND ?1 || 'z'"
    return {each: row[0] for each in ids if (row := database.execute(query, (each[1:],)).fetchone())}


def _plot_view(database: Connection, entry: Entry) -> PlotView:
    answer, checked = entry.plot_answer, entry.choices.checked
    own = entry.answer.settings.threshold if isinstance(entry.answer, PlotAnswer) else None
    earlier, marked_by = earlier_visit(database, entry), entry.deciders("marks")
    return PlotView(
        answer=answer and with_pictures(database, answer),
        species=entry.plot_list,
        model_threshold=own,
        least_threshold=RUNNER_UP_SCORE if own is None else min(own, RUNNER_UP_SCORE),
        corners=entry.corners,
        has_frame=entry.corners is not None,
        differs_from_checked=checked is not None and not checked.is_like(check_of_plot(entry)),
        codes=[Abundance(**each._asdict()) for each in BRAUN_BLANQUET.values()],
        cover=_cover(entry),
        marks=[MarkView(**vars(mark), id=each, by=marked_by[each]) for each, mark in entry.teaching_marks.items()],
        earlier=visit_of(earlier) if earlier else None,
    )
