"""What a person can ask to change on a record. Every edit states an outcome, so that repeating it changes nothing."""

import datetime
from typing import Annotated, Literal, Self
from uuid import UUID

from pydantic import BaseModel, ConfigDict, Field, StringConstraints, model_validator

from wildkey.project.facts import Place
from wildkey.records.abundance import Scale
from wildkey.taxonomy.names import MAX_NAME_LENGTH

_LONGEST_NOTES, _LONGEST_DETAIL = 10_000, 1000
MOST_SPECIES, MOST_MARKS = 1000, 500  # on one plot

Line = Annotated[str, StringConstraints(strip_whitespace=True, max_length=_LONGEST_DETAIL)]
Notes = Annotated[str, StringConstraints(strip_whitespace=True, max_length=_LONGEST_NOTES)]
Name = Annotated[str, StringConstraints(strip_whitespace=True, min_length=1, max_length=MAX_NAME_LENGTH)]
Revision = Annotated[int, Field(description="The record's, as the person saw it.")]


class Strict(BaseModel):
    model_config = ConfigDict(extra="forbid", allow_inf_nan=False)


class Seen(Strict):
    uid: UUID
    revision: Revision


class AboutSpecies(Strict):
    name: Name
    class_id: str | None = Field(None, description="Tells two species of one name apart.")


class SpeciesEdit(AboutSpecies):
    choice: Literal["accepted", "rejected", "undecided"] = Field(description="Accepting a missed species adds it.")


class AbundanceEdit(AboutSpecies):
    """A value also accepts the species."""

    text: Line = Field(description="As typed, such as `12,5`, `<1`, `5-10`, `+` or `2a`. Empty clears it.")
    scale: Scale | None = Field(None, description="Settles what could be either, such as `3`.")


class MarkEdit(AboutSpecies):
    """Where a species grows, in the upright photo's pixels. Inside the frame, it also accepts the species."""

    box: list[float] | None = Field(None, min_length=4, max_length=4, description="Left, top, right and bottom.")
    point: list[float] | None = Field(None, min_length=2, max_length=2, description="x and y.")

    @model_validator(mode="after")
    def _has_one_shape(self) -> Self:
        if (self.box is None) == (self.point is None):
            raise ValueError("give either a box or a point")
        return self


class Edit(Strict):
    """A field that is left out, or null, stays as it is."""

    checked: bool | None = Field(
        None, description="True accepts a specimen's best match, or a plot's list. False makes it unchecked again."
    )
    name: Name | None = Field(None, description="Checks a specimen under this name, of any rank.")
    class_id: str | None = Field(None, description="Tells two species of one name apart.")
    set_aside: bool | None = Field(None, description="Keeps the record out of the queue, learning and exports.")
    recorder: Line | None = None
    site: Line | None = None
    habitat: Line | None = None
    substrate: Line | None = None
    notes: Notes | None = None
    date: datetime.date | None = None
    place: Place | None = None
    plot_id: Name | None = Field(None, description="The permanent plot that a visit belongs to.")
    threshold: float | None = Field(None, ge=0, le=1)
    species: list[SpeciesEdit] | None = Field(None, max_length=MOST_SPECIES)
    abundance: list[AbundanceEdit] | None = Field(None, max_length=MOST_SPECIES)
    marks: list[MarkEdit] | None = Field(None, max_length=MOST_MARKS, description="Boxes and points to add.")
    remove_marks: list[Line] | None = Field(None, max_length=MOST_MARKS, description="Their ids.")
    corners: list[list[float]] | None = Field(
        None, max_length=4, description="Four x, y points in the upright photo's pixels, or none for the whole photo."
    )
