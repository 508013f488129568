"""Visits by species: what the matrices and the relevé tables are made from."""

import json
import logging
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, replace

from pydantic import JsonValue

from wildkey.base.console import counted, some_of
from wildkey.records.abundance import Source
from wildkey.records.entries import Entry, entries_of, shared_keys
from wildkey.records.exports.spreadsheet import Cells, record_cells
from wildkey.records.record import PlotRecord, unscored, with_distinct_ids
from wildkey.taxonomy.taxa import Taxon, TaxonKey

log = logging.getLogger(__name__)


@dataclass(frozen=True, slots=True)
class Releve:
    """One record's vegetation, without the bulk of its answers."""

    record: PlotRecord  # with no answers
    cells: Cells  # what a spreadsheet says of the record
    plants: dict[TaxonKey, Entry]
    ground: dict[str, float]  # percent cover
    scores: dict[TaxonKey, float] | None
    has_list: bool
    has_failed: bool

    @property
    def rejections(self) -> dict[TaxonKey, Source]:
        """Who left these species out of a list that is otherwise the model's."""
        return dict.fromkeys(self.record.rejected, "person")


class Community:
    def __init__(self, records: Iterable[PlotRecord]) -> None:
        self._methods: dict[str, JsonValue] = {}
        self._taxa: dict[TaxonKey, Taxon] = {}
        self.with_failed = [self._releve(record) for record in with_distinct_ids(records)]
        self.releves = [releve for releve in self.with_failed if not releve.has_failed]
        shared = shared_keys(key for releve in self.releves for key in releve.plants)
        if any(key != other for key, other in shared.items()):
            for releve in self.releves:
                releve.plants.update({shared[key]: releve.plants.pop(key) for key in list(releve.plants)})

    @property
    def methods(self) -> list[JsonValue]:
        """Each model, with its settings."""
        return list(self._methods.values())

    def species(self, *, only_present: bool = True) -> dict[TaxonKey, str]:
        """Their headings, in alphabetical order."""
        plants = (each for releve in self.releves for each in releve.plants.items())
        keys = {key for key, entry in plants if entry.is_present or not only_present}
        uses = Counter(name for name, _ in keys)
        return {
            (name, class_id): f"{name} ({class_id})" if uses[name] > 1 and class_id else name
            for name, class_id in sorted(keys, key=lambda key: (key[0], key[1] or ""))
        }

    def report_missing_covers(self, mark: str) -> None:
        missing = [
            f"{entry.taxon.species} in {releve.record.id}"
            for releve in self.releves
            for entry in releve.plants.values()
            if entry.abundance is None
        ]
        if missing:
            count = counted(len(missing), "time")
            log.warning("A listed species with no cover is written as %s (%s): %s.", mark, count, some_of(missing))

    def _releve(self, record: PlotRecord) -> Releve:
        for answer in record.answers:
            method = answer.model_dump(include={"model", "settings", "regional"})
            self._methods[json.dumps(method)] = method
        entries = [replace(entry, taxon=self._unscored(entry.taxon)) for entry in entries_of(record)]
        return Releve(
            record=record.model_copy(update={"answer": None, "cover": None}),
            cells=record_cells(record),
            plants={entry.taxon.key: entry for entry in entries if entry.is_plant},
            ground={
                each.taxon.species: each.abundance.percent for each in entries if each.abundance and not each.is_plant
            },
            scores={key: each.score for key, each in record.answer.candidates.items()} if record.answer else None,
            has_list=record.has_list,
            has_failed=record.has_failed,
        )

    def _unscored(self, taxon: Taxon) -> Taxon:
        """One copy for all visits."""
        if taxon.key not in self._taxa:
            self._taxa[taxon.key] = unscored(taxon)
        return self._taxa[taxon.key]
