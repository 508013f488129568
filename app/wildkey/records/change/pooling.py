"""A plot's photos of one day, pooled into one visit."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from functools import cached_property

from wildkey.cover.answer import CoverAnswer
from wildkey.plots.answer import PlotAnswer, PlotSpecies
from wildkey.records.abundance import Abundance
from wildkey.records.change.report import Sighting, Visit
from wildkey.records.entries import Entry, entries_of
from wildkey.records.record import PlotRecord
from wildkey.taxonomy.taxa import TaxonKey


class PooledVisit:
    """A species is listed if any photo lists it. It has its best score, and its mean cover."""

    def __init__(self, date: str, records: Sequence[PlotRecord], key_of: Mapping[TaxonKey, TaxonKey]) -> None:
        """`key_of` gives each species the key that it has at all of the plot's visits."""
        self.date, self.records = date, records
        self.lists = [record for record in records if record.has_list]
        self.is_checked = bool(self.lists) and all(record.checked is not None for record in self.lists)
        self.answers: list[PlotAnswer] = [record.answer for record in records if record.answer]
        self.covers: list[CoverAnswer] = [record.cover for record in records if record.cover]
        self.rejected = {key for record in records for key in record.rejected}
        self.entries: dict[TaxonKey, list[Entry]] = defaultdict(list)
        for entry in (entry for record in records for entry in entries_of(record)):
            self.entries[key_of[entry.taxon.key]].append(entry)

    @cached_property
    def summary(self) -> Visit:
        present = (any(each.is_present and each.taxon.is_taxon for each in own) for own in self.entries.values())
        return Visit(
            date=self.date,
            ids=[record.id for record in self.records],
            uids=[record.uid for record in self.records if record.uid],
            checked=self.is_checked,
            species_count=sum(present),
        )

    @cached_property
    def answer(self) -> PlotAnswer | None:
        """The model's own list for the day, whatever a person made of it."""
        if len(self.answers) < 2:
            return self.answers[0] if self.answers else None
        listed = {species.key for answer in self.answers for species in answer.species}
        best: dict[TaxonKey, PlotSpecies] = {}
        for species in (each for answer in self.answers for each in answer.candidates.values()):
            best[species.key] = max(species, best.get(species.key, species), key=lambda each: each.score)
        ranked = sorted(best.values(), key=lambda each: -each.score)
        parts = {
            "species": [each for each in ranked if each.key in listed],
            "below_threshold": [each for each in ranked if each.key not in listed],
        }
        return self.answers[0].model_copy(update=parts)

    def knows(self, key: TaxonKey) -> bool:
        """Whether a list or a cover has the species, or a person rejected it."""
        listed = self.answer.species if self.answer else []
        return key in self.entries or key in self.rejected or any(key == each.key for each in listed)

    def is_in_list(self, key: TaxonKey) -> bool:
        return any(entry.in_list for entry in self.entries.get(key, ()))

    def sighting(self, key: TaxonKey, *, with_cover_labels: bool) -> Sighting:
        """Without `with_cover_labels`, what only a cover model found doesn't count."""
        entries = [entry for entry in self.entries.get(key, ()) if entry.in_list or with_cover_labels]
        is_left_out_by_a_person = self.is_checked or key in self.rejected
        is_persons = any(entry.source == "person" for entry in entries) if entries else is_left_out_by_a_person
        return Sighting(
            listed=any(entry.is_present for entry in entries),
            source="person" if is_persons else "model",
            score=self._scores.get(key),
            abundance=self._mean([entry.abundance for entry in entries]),
        )

    @cached_property
    def _scores(self) -> dict[TaxonKey, float]:
        return {key: species.score for key, species in self.answer.candidates.items()} if self.answer else {}

    @property
    def _open_to_estimates(self) -> list[PlotRecord]:
        """A person may give a cover in a photo that has no list."""
        return [record for record in self.records if record.has_list or record.abundances]

    def _mean(self, abundances: list[Abundance | None]) -> Abundance | None:
        """A photo without the species counts as 0. One that lists it with no cover leaves the mean unknown."""
        known = [abundance for abundance in abundances if abundance]
        if not known or len(known) < len(abundances) or len({each.source for each in known}) > 1:
            return None
        photos = len(self.covers if known[0].source == "model" else self._open_to_estimates)
        if len(known) == photos and all(each == known[0] for each in known):
            return known[0]
        percent, low, high = (
            round(sum(getattr(each, field) for each in known) / photos, 2) for field in ("percent", "low", "high")
        )
        return Abundance(percent=percent, low=low, high=high, source=known[0].source)
