"""The table that iNaturalist imports observations from. It takes the columns by position, and no photos."""

from collections.abc import Iterable
from typing import TextIO

from wildkey.records.entries import entries_of
from wildkey.records.record import ObservationRecord, Record, as_plot
from wildkey.tables import write_table

_HEADINGS = [
    "Taxon name", "Date observed", "Description", "Place name",
    "Latitude / y coord / northing", "Longitude / x coord / easting", "Tags", "Geoprivacy",
]  # fmt: skip


def write_inaturalist(records: Iterable[Record], file: TextIO) -> None:
    write_table(file, _HEADINGS, (_row(record, name) for record in records for name in _names(record)))


def _names(record: Record) -> list[str]:
    """An unchecked specimen is named only to the rank at which the model is sure."""
    if not isinstance(record, ObservationRecord):
        return [entry.taxon.species for entry in entries_of(as_plot(record)) if entry.is_occurrence]
    if (taxon := record.named) is None or not taxon.is_taxon:
        return []
    verdict = record.answer and record.answer.verdict
    return [taxon.species if record.checked else verdict.name if verdict else "Fungi"]


def _row(record: Record, name: str) -> list[object]:
    about = record.about
    facts = {"Recorder": about.recorder, "Habitat": about.habitat, "Substrate": about.substrate, "Record": record.id}
    status = "Machine-identified, unverified." if record.checked is None else "Checked by a person."
    description = [about.notes, *(f"{fact}: {text}." for fact, text in facts.items() if text), status]
    return [
        *(name, record.date, " ".join(" ".join(description).split()), about.site),
        *(record.coordinates or (None, None)),
        "wildkey",
        "obscured" if record.coarsened_to else None,
    ]
