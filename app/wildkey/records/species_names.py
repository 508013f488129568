"""One name for each species in an export, whatever its models or a person called it."""

from collections import Counter
from collections.abc import Iterable
from typing import TypeVar

from wildkey.cover.answer import CoverAnswer
from wildkey.fungi.answer import FungiAnswer
from wildkey.plots.answer import PlotAnswer, PlotSpecies
from wildkey.records.entries import label_taxon
from wildkey.records.record import AnyRecord, CoverRecord, ObservationRecord, Record, as_plot, unscored
from wildkey.taxonomy.names import name_key
from wildkey.taxonomy.taxa import Taxa, Taxon, TaxonKey

Scored = TypeVar("Scored", bound=Taxon)


class SeenTaxa:
    """The taxa in some records: those of each model version, and the names that people chose or gave to labels."""

    def __init__(self) -> None:
        self.of_model: dict[str, dict[TaxonKey, Taxon]] = {}
        self.of_people: dict[TaxonKey, Taxon] = {}

    def add(self, record: Record) -> None:
        self.of_people |= {taxon.key: taxon for taxon in record.checked_taxa}
        if not isinstance(record, ObservationRecord):
            plot = as_plot(record)
            labels = [label_taxon(each.label) for each in plot.cover.cover] if plot.cover else []
            for taxon in [*labels, *(each.taxon for each in plot.abundances), *(each.taxon for each in plot.edits)]:
                self.of_people.setdefault(taxon.key, taxon)
        if not isinstance(record, CoverRecord) and (answer := record.answer):
            seen = self.of_model.setdefault(answer.model.version, {})
            for scored in answer.predictions if isinstance(answer, FungiAnswer) else answer.candidates.values():
                if scored.key not in seen:
                    seen[scored.key] = unscored(scored)


class SpeciesNames:
    """Names are one species when they are spelled alike, or when one is a former name of the other.

    `bundle` holds a bundle's species and checklist, whose names come first. With `keep_classes`, a taxon that has a
    competition's class id stays as it is.
    """

    def __init__(self, seen: SeenTaxa, bundle: Taxa | None = None, *, keep_classes: bool = False) -> None:
        models = [list(taxa.values()) for taxa in reversed(seen.of_model.values())]
        self._namesakes = {name for taxa in models for name in _shared_names(taxa)}
        latest = self._latest_names(models, seen.of_people.values())
        self._current: dict[TaxonKey, Taxon] = {}
        for taxon in (each for taxa in (*models, seen.of_people.values()) for each in taxa):
            if not (keep_classes and taxon.class_id):
                named = latest[self._handle(taxon)]
                self._current[taxon.key] = _in_bundle(named, bundle) if bundle else named

    def apply(self, record: AnyRecord) -> AnyRecord:
        """The record under these names. It must be among those that were seen."""
        if isinstance(record, CoverRecord):
            return record.model_copy(update={"answer": record.answer and self._cover(record.answer)})
        checked = [self._renamed(taxon) for taxon in record.checked_taxa]
        if isinstance(record, ObservationRecord):
            fungus = self._fungus(record.answer) if record.answer else None
            return record.model_copy(update={"answer": fungus, "checked": checked[0] if checked else None})
        update = {
            "answer": record.answer and self._plot(record.answer),
            "checked": None if record.checked is None else checked,
            "edits": [each.model_copy(update={"taxon": self._renamed(each.taxon)}) for each in record.edits],
            "abundances": [each.model_copy(update={"taxon": self._renamed(each.taxon)}) for each in record.abundances],
            "cover": record.cover and self._cover(record.cover),
        }
        return record.model_copy(update=update)

    def _handle(self, taxon: Taxon) -> TaxonKey:
        """Class ids differ between models, so they count only where one model has two species of one name."""
        name = name_key(taxon.species)
        return name, taxon.class_id if name in self._namesakes else None

    def _latest_names(self, models: list[list[Taxon]], of_people: Iterable[Taxon]) -> dict[TaxonKey, Taxon]:
        """Each rename or merge adds an alias, so the taxon with the most aliases has the latest name."""
        in_models = [(taxon, names) for taxa in models for names in [set(map(self._handle, taxa))] for taxon in taxa]
        in_models.sort(key=lambda pair: -len(pair[0].aliases))
        owner_of: dict[TaxonKey, TaxonKey] = {}
        species: dict[TaxonKey, Taxon] = {}
        for taxon, its_models_names in [*in_models, *((taxon, set()) for taxon in of_people)]:
            owner = owner_of.setdefault(handle := self._handle(taxon), handle)
            species[owner] = species.get(owner, taxon).completed_by(taxon)
            for alias in {(name_key(alias), None) for alias in taxon.aliases} - its_models_names:
                owner_of.setdefault(alias, owner)
        return {handle: species[owner] for handle, owner in owner_of.items()}

    def _renamed(self, taxon: Scored) -> Scored:
        current = self._current.get(taxon.key)
        if current is None or vars(current).items() <= vars(taxon).items():  # as nearly always
            return taxon
        return taxon.model_copy(update=vars(current))

    def _cover(self, answer: CoverAnswer) -> CoverAnswer:
        labels = [
            each.model_copy(update={"label": self._renamed(label_taxon(each.label)).species}) for each in answer.cover
        ]
        return answer.model_copy(update={"cover": labels})

    def _fungus(self, answer: FungiAnswer) -> FungiAnswer:
        predictions = [self._renamed(each) for each in answer.predictions]
        name_of = {old.species: new.species for old, new in zip(answer.predictions, predictions, strict=True)}
        verdict = answer.verdict
        if verdict and verdict.name in name_of:
            verdict = verdict.model_copy(update={"name": name_of[verdict.name]})
        shortlist = list(dict.fromkeys(name_of.get(name, name) for name in answer.shortlist))
        return answer.model_copy(update={"predictions": predictions, "verdict": verdict, "shortlist": shortlist})

    def _plot(self, answer: PlotAnswer) -> PlotAnswer:
        """Two candidates that have become one species keep the better score and both areas."""
        renamed = [self._renamed(each) for each in answer.species + answer.below_threshold]
        merged: dict[TaxonKey, PlotSpecies] = {}
        for each in renamed:
            if better := merged.get(each.key):
                each = better.model_copy(update={"area_share": round(better.area_share + each.area_share, 4)})
            merged[each.key] = each
        listed = len({each.key for each in renamed[: len(answer.species)]})
        candidates, area = list(merged.values()), answer.map
        if len(merged) < len(renamed):
            position = {key: at for at, key in enumerate(merged)}
            cells = [position[renamed[cell].key] if cell >= 0 else cell for cell in area.cells]
            area = area.model_copy(update={"cells": cells})
        update = {"species": candidates[:listed], "below_threshold": candidates[listed:], "map": area}
        return answer.model_copy(update=update)


def _shared_names(taxa: list[Taxon]) -> list[str]:
    return [name for name, uses in Counter(name_key(taxon.species) for taxon in taxa).items() if uses > 1]


def _in_bundle(taxon: Taxon, bundle: Taxa) -> Taxon:
    """The bundle's own species of that name, else its checklist's, else the taxon itself."""
    labels = bundle.find(taxon) or bundle.find(taxon.model_copy(update={"class_id": None}))
    if len(labels) == 1:
        return bundle[labels[0]].completed_by(taxon)
    if not labels and bundle.checklist and (entry := bundle.checklist.entry_for(taxon)) is not None:
        return bundle.checklist.taxon(entry).completed_by(taxon)
    return taxon
