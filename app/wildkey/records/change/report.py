"""The report on change, the same on the command line, on the page and in Python. It holds no position."""

from typing import Literal
from uuid import UUID

from pydantic import BaseModel, Field

from wildkey.records.abundance import Abundance, Source

ChangeKind = Literal["gained", "lost", "increased", "decreased", "unchanged"]


class Visit(BaseModel):
    """A plot on one day. Its photos of that day are pooled."""

    date: str
    ids: list[str] = Field(description="Its records' readable ids.")
    uids: list[UUID]
    checked: bool = Field(description="Whether a person checked every list.")
    species_count: int

    def __str__(self) -> str:
        facts = [f"{len(self.ids)} photos"] * (len(self.ids) > 1) + ["checked"] * self.checked
        return f"{self.date} ({', '.join(facts)})" if facts else self.date


class Sighting(BaseModel):
    """One species or other label at one visit."""

    listed: bool
    source: Source = Field(description="Who listed it, or left it out.")
    score: float | None = Field(description="The model's, where it gave one.")
    abundance: Abundance | None = Field(description="Null where nobody gave one.")

    def __str__(self) -> str:
        if self.abundance:
            return f"cover {self.abundance}"
        listing = "listed" if self.listed else "not listed"
        return listing if self.score is None or self.source == "person" else f"{listing}, score {self.score:.2f}"


class SpeciesChange(BaseModel):
    species: str
    is_taxon: bool = Field(description="False for ground, such as litter.")
    change: ChangeKind
    is_real: bool = Field(description="True only where it exceeds what reframing and the intervals explain.")
    reason: str = Field(description="Why it is called real or not, as a sentence. Empty for `unchanged`.")
    cover_change: float | None = Field(description="In percentage points. Null where a listed species has no cover.")
    before: Sighting
    after: Sighting

    @property
    def verdict(self) -> str:
        return self.change if self.is_real else f"uncertain: {self.change}"


class Comparison(BaseModel):
    before: Visit
    after: Visit
    refusal: str | None = Field(description="Why these visits can't be compared, and the remedy.")
    note: str | None = Field(description="Where the visits could be compared only in part: why, and the remedy.")
    changed: bool | None = Field(description="Whether any change is real. Null where the comparison is refused.")
    species: list[SpeciesChange] = Field(description="All that either visit has, real changes first.")

    @property
    def outcome(self) -> str:
        if self.refusal:
            return f"Not compared. {self.refusal}"
        return " ".join(filter(None, ["Real change." if self.changed else "No real change.", self.note]))


class PlotChange(BaseModel):
    plot_id: str
    visits: list[Visit] = Field(description="In date order.")
    comparisons: list[Comparison] = Field(description="Of each visit with the next. Empty for a single visit.")


class LeftOut(BaseModel):
    id: str
    uid: UUID | None
    plot_id: str
    cause: str


class ChangeReport(BaseModel):
    summary: str
    plots: list[PlotChange]
    left_out: list[LeftOut] = Field(description="Records that have no place in the order of visits.")
    methods: str = Field(description="A paragraph for a paper, with the models' versions and settings.")
