"""What a run knows about each observation or plot visit. A run's file has one record a line."""

import codecs
import copy
import json
import logging
from collections import Counter
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Annotated, Literal, TypeVar
from uuid import UUID, uuid5

from pydantic import BaseModel, Field, TypeAdapter, ValidationError

from wildkey.base.console import some_of
from wildkey.base.errors import InputError, describe_invalid
from wildkey.cover.answer import CoverAnswer
from wildkey.fungi.answer import FungiAnswer, Prediction
from wildkey.plots.answer import PlotAnswer
from wildkey.records.abundance import GivenAbundance
from wildkey.records.details import Details
from wildkey.taxonomy.taxa import Taxa, Taxon, TaxonKey

# Published occurrence ids come from this value and from the facts given to `derive_uid`, so neither may change.
_UID_NAMESPACE = UUID("6f1d3c52-8b0e-4f6a-9a77-2c5e41d0b9e3")

log = logging.getLogger(__name__)


class _Record(BaseModel):
    id: str = Field(description="A name for people to read. Other runs may use it too.")
    uid: UUID | None = Field(None, description="Names this visit or specimen in any run. None until it is answered.")
    filenames: list[str] = Field(description="As the user gave them.")
    photo_hashes: list[str] = Field(default_factory=list, description="The SHA-256 of each photo that was opened.")
    date: str | None = Field(None, description="YYYY-MM-DD, from the table or else the camera.")
    coordinates: tuple[float, float] | None = Field(None, description="Latitude and longitude, on request.")
    columns: dict[str, str] = Field(default_factory=dict, description="The user's own table cells.")
    errors: list[str] = Field(default_factory=list, description="Why photos were skipped.")
    coordinate_uncertainty: float | None = Field(None, description="In metres.")
    coarsened_to: float | None = Field(None, description="If `coordinates` are a grid cell's centre, its width in km.")
    details: Details | None = Field(None, description="As a project holds them. Null leaves them to `columns`.")
    checked_by: str | None = None
    checked_at: str | None = Field(None, description="An ISO 8601 time.")

    @property
    def about(self) -> Details:
        """What may be published. Of a run's own columns, that is only those headed with a Darwin Core term."""
        return self.details or Details.in_columns(self.columns, only_terms=True)


class ObservationRecord(_Record):
    kind: Literal["observation"] = "observation"
    answer: FungiAnswer | None = None
    checked: Taxon | None = Field(None, description="The name that a person gave or confirmed.")

    @property
    def checked_taxa(self) -> list[Taxon]:
        return list(Taxa([_completed(self.checked)]).with_known_poisons()) if self.checked else []

    @property
    def guess(self) -> Prediction | None:
        """The model's best match. None for a failed photo, or one that may show no fungus."""
        return self.answer.predictions[0] if self.answer and not self.answer.unfamiliar else None

    @property
    def named(self) -> Taxon | None:
        """The person's name or else the model's, with its probability where there is one."""
        if self.checked is None:
            return self.guess
        (taxon,) = self.checked_taxa
        return next((each for each in (self.answer.predictions if self.answer else []) if each.key == taxon.key), taxon)


class ListEdit(BaseModel):
    taxon: Taxon
    is_present: bool = Field(description="True for a species that was accepted, and false for a rejected one.")
    by: str | None = Field(None, description="The person's name.")


class PlotRecord(_Record):
    kind: Literal["plot"] = "plot"
    plot_id: str
    answer: PlotAnswer | None = None
    checked: list[Taxon] | None = Field(None, description="The species list as a person checked it.")
    edits: list[ListEdit] = Field(default_factory=list, description="A person's changes to a list that is unchecked.")
    abundances: list[GivenAbundance] = Field(default_factory=list, description="The covers that a person gave.")
    cover: CoverAnswer | None = Field(None, description="A cover model's answer for the same photo.")

    @property
    def answers(self) -> list[PlotAnswer | CoverAnswer]:
        return [answer for answer in (self.answer, self.cover) if answer]

    @property
    def has_list(self) -> bool:
        return self.checked is not None or self.answer is not None

    @property
    def has_failed(self) -> bool:
        return not self.has_list and self.cover is None

    @property
    def checked_taxa(self) -> list[Taxon]:
        return [_completed(taxon) for taxon in self.checked or []]

    @property
    def standing_edits(self) -> dict[TaxonKey, ListEdit]:
        """A checked list replaces them."""
        return {edit.taxon.key: edit for edit in self.edits} if self.checked is None else {}

    @property
    def rejected(self) -> list[TaxonKey]:
        return [key for key, edit in self.standing_edits.items() if not edit.is_present]

    @property
    def present(self) -> list[Taxon]:
        """The checked list, or else the model's with a person's edits. They have scores where there are any."""
        if self.checked is None:
            listed = self.answer.species if self.answer else []
            keys, rejected = {each.key for each in listed}, self.rejected
            added = [edit.taxon for key, edit in self.standing_edits.items() if key not in keys]
            return [taxon for taxon in (*listed, *added) if taxon.key not in rejected]
        scored = self.answer.candidates if self.answer else {}
        return list({taxon.key: scored.get(taxon.key, taxon) for taxon in self.checked_taxa}.values())

    @property
    def present_taxa(self) -> list[Taxon]:
        """`present`, without labels such as "bare soil"."""
        return [taxon for taxon in self.present if taxon.is_taxon]


class CoverRecord(_Record):
    kind: Literal["cover"] = "cover"
    plot_id: str
    answer: CoverAnswer | None = None
    checked: None = Field(None, description="A person checks a plot's list, and never a cover model's answer.")

    @property
    def checked_taxa(self) -> list[Taxon]:
        return []


VisitRecord = PlotRecord | CoverRecord
Record = ObservationRecord | VisitRecord
AnyRecord = TypeVar("AnyRecord", bound=Record)
_RECORD: TypeAdapter[Record] = TypeAdapter(Annotated[Record, Field(discriminator="kind")])


def as_plot(record: VisitRecord) -> PlotRecord:
    """A cover record becomes a plot with a cover and no list."""
    if isinstance(record, PlotRecord):
        return record
    return PlotRecord(**vars(record) | {"kind": "plot", "answer": None, "cover": record.answer})


def with_distinct_ids(records: Iterable[AnyRecord]) -> Iterator[AnyRecord]:
    """For formats that tell records apart by their readable id. A second A1 becomes A1_2."""
    taken: set[str] = set()
    repeats: Counter[str] = Counter()
    for record in records:
        name = record.id
        while name in taken:
            repeats[record.id] += 1
            name = f"{record.id}_{repeats[record.id] + 1}"
        taken.add(name)
        renamed = copy.copy(record)
        renamed.id = name
        yield renamed
    if repeats:
        log.warning(
            "Different records share these ids, so later ones end in _2, _3 and so on: %s.", some_of([*repeats])
        )


def user_columns(records: Iterable[Record]) -> list[str]:
    return list(dict.fromkeys(heading for record in records for heading in record.columns))


def read_run(path: Path) -> Iterator[Record]:
    """The records of a run that was saved as `jsonl` or `json`, each with a uid."""
    for record in read_as_saved(path):
        record.uid = record.uid or _uid_from_answer(record)
        yield record


def read_as_saved(path: Path) -> Iterator[Record]:
    """Both formats hold one record a line."""
    with path.open("rb") as file:
        for number, line in enumerate(file, start=1):
            if not (line := line.removeprefix(codecs.BOM_UTF8).strip(b"[], \t\r\n")):
                continue
            try:
                record = _RECORD.validate_json(line)
            except ValidationError as error:
                cause = describe_invalid(error)[:200]
                raise InputError(f"{path}, line {number}: this isn't a record of a run ({cause}).") from None
            yield record


def unscored(taxon: Taxon) -> Taxon:
    """Without what an answer says of it."""
    return Taxon(**{field: getattr(taxon, field) for field in Taxon.model_fields})


def derive_uid(*facts: object) -> UUID:
    """The same facts always give the same UUID."""
    return uuid5(_UID_NAMESPACE, json.dumps(facts, default=str))


def _completed(taxon: Taxon) -> Taxon:
    """A name that a person typed, with what the name itself tells."""
    is_bare = taxon.genus is None and taxon == Taxon(species=taxon.species)
    return Taxon.named(taxon.species) if is_bare else taxon


def _uid_from_answer(record: Record) -> UUID:
    """For a record saved without a uid. It has no photos to hash, but the model's scores tell photos apart.

    Checking a record, or exporting it without coordinates, changes none of these facts.
    """
    facts: list[object] = [record.kind, record.id, record.date]
    if record.answer is None or isinstance(record, CoverRecord):
        facts += record.filenames
    elif isinstance(record, PlotRecord):
        scores = [(each.species, each.score, each.area_share) for each in record.answer.candidates.values()]
        facts += [record.plot_id, record.answer.corners, scores or record.filenames]
    else:
        for each in record.answer.predictions:
            facts += [each.species, each.probability, [photo.similarity for photo in each.evidence]]
    return derive_uid(*facts)
