"""A Darwin Core Archive: occurrences for observations, and events with occurrences for plots."""

import io
import json
import logging
import math
import zipfile
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from pathlib import Path
from xml.etree.ElementTree import Element, SubElement, tostring

from wildkey.model.info import ModelInfo
from wildkey.plots.answer import PlotSpecies
from wildkey.records.abundance import Abundance
from wildkey.records.entries import entries_of
from wildkey.records.exports.eml import Dataset, eml_document
from wildkey.records.exports.kingdoms import kingdom_of
from wildkey.records.exports.media import published_name
from wildkey.records.exports.own_terms import EVENT_TERMS, own_terms
from wildkey.records.exports.spreadsheet import Cells
from wildkey.records.record import ObservationRecord, PlotRecord, Record, as_plot, derive_uid
from wildkey.tables import write_table
from wildkey.taxonomy.names import name_key
from wildkey.taxonomy.taxa import Taxon

_TERMS = "http://rs.tdwg.org/dwc/terms/"
_DUBLIN_CORE = "http://purl.org/dc/terms/"
_DUBLIN_CORE_TERMS = ("type", "format", "identifier", "created", "creator", "license")
_MULTIMEDIA = "http://rs.gbif.org/terms/1.0/Multimedia"
_WHEN_AND_WHERE = ["eventDate", "decimalLatitude", "decimalLongitude", "geodeticDatum"]
_EVENT = ["eventID", "locationID", *_WHEN_AND_WHERE, "samplingProtocol", "eventRemarks", "type", "fieldNumber"]
_IDENTIFICATION = [
    "occurrenceID", "basisOfRecord", "occurrenceStatus", "scientificName", "taxonRank", "taxonID", "kingdom",
    "family", "genus", "vernacularName", "identifiedBy", "identificationVerificationStatus",
    "identificationRemarks", "dynamicProperties", "scientificNameAuthorship", "recordNumber",
]  # fmt: skip
_QUANTITY = ["organismQuantity", "organismQuantityType"]
_OF_AN_IDENTIFICATION = {
    "scientificName", "scientificNameAuthorship", "taxonRank", "taxonID", "kingdom", "family", "genus",
    "vernacularName", "identifiedBy", "dateIdentified", "identificationVerificationStatus", "identificationRemarks",
}  # fmt: skip

log = logging.getLogger(__name__)


@dataclass
class _Table:
    """`terms` are always there, the core's id first. Others follow once a row fills them."""

    kind: str
    terms: list[str]
    rows: list[Cells] = field(default_factory=list)

    def add(self, *rows: Cells) -> None:
        for row in rows:
            self.terms += [term for term, cell in row.items() if cell and term not in self.terms]
            self.rows.append(row)

    @property
    def file_name(self) -> str:
        return f"{self.kind.lower()}.csv"


def write_archive(records: Iterable[Record], path: Path, dataset: Dataset, name: str, *, with_media: bool) -> None:
    """A failed photo, or one that may show no fungus, gives no occurrence. `name` stands in for a missing title."""
    events, specimens = _Table("Event", [*_EVENT]), _Table("Occurrence", [*_IDENTIFICATION, *_WHEN_AND_WHERE])
    in_plots = _Table("Occurrence", ["eventID", *_IDENTIFICATION, *_QUANTITY])
    earlier, photos = _Table("Identification", ["occurrenceID"]), _Table("Multimedia", ["coreid"])
    for record in records:
        context, about = _when_and_where(record), record.about
        recorder: Cells = {"recordedBy": about.recorder}
        own = own_terms(record)
        if isinstance(record, ObservationRecord):
            if (cells := _observed(record)) is None:
                continue
            specimens.add(own | _filled(context | recorder | {"occurrenceRemarks": about.notes}) | cells)
            earlier.add(*_identifications(record, cells))
        elif not (plot := as_plot(record)).has_failed:
            events.add({term: own[term] for term in own if term in EVENT_TERMS} | _filled(context) | _event(plot))
            in_plots.add(*(recorder | cells for cells in _surveyed(plot)))
        else:
            continue
        photos.add(*_media(record, dataset) if with_media else ())
    tables = [events, in_plots] if events.rows else [specimens]
    tables += [extension for extension in (earlier, photos) if extension.rows]
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as archive:
        for table in tables:
            write_table(text := io.StringIO(), table.terms, (map(row.get, table.terms) for row in table.rows))
            archive.writestr(table.file_name, text.getvalue())
        archive.writestr("meta.xml", _descriptor(tables))
        package_id = derive_uid(dataset.title, events.rows, specimens.rows + in_plots.rows)
        archive.writestr("eml.xml", eml_document(dataset, name, package_id))
    if events.rows and not in_plots.rows:
        log.warning("The archive has no occurrences, since no species was found in these plots.")
    if dataset.missing:
        log.warning("The archive states no %s. GBIF needs that before it publishes.", " and no ".join(dataset.missing))
    if photos.rows and not dataset.media_url:
        log.warning("For GBIF to show the photos, export and publish them too, and give their address (--media-url).")


def _filled(cells: Cells) -> Cells:
    return {term: cell for term, cell in cells.items() if cell}


def _when_and_where(record: Record) -> Cells:
    cells: Cells = {"eventDate": record.date, "locality": record.about.site, "habitat": record.about.habitat}
    if record.coordinates:
        latitude, longitude = (f"{degrees:.6f}" for degrees in record.coordinates)
        cells |= {"decimalLatitude": latitude, "decimalLongitude": longitude, "geodeticDatum": "EPSG:4326"}
        cells["coordinateUncertaintyInMeters"] = math.ceil(record.coordinate_uncertainty or 0)
        if record.coarsened_to:
            cells["dataGeneralizations"] = f"Coordinates are the centre of a {record.coarsened_to:g} km grid cell."
    return cells


def _identifications(record: ObservationRecord, current: Cells) -> Iterator[Cells]:
    """A checked specimen's history: the model's best match, and then the person's name."""
    if record.checked and record.answer and (guess := record.guess) and guess.is_taxon:
        by_model = _identification(record.answer.model, {}, None) | _name(guess)
        remark = f"Machine-identified from a photo, with probability {guess.probability:.3f}. Superseded by a check."
        by_model |= {"kingdom": kingdom_of(guess, "Fungi"), "identificationRemarks": remark}
        for cells in (by_model, current):
            yield {"occurrenceID": record.uid} | {term: cells[term] for term in cells if term in _OF_AN_IDENTIFICATION}


def _media(record: Record, dataset: Dataset) -> Iterator[Cells]:
    for digest in record.photo_hashes:
        yield {
            "coreid": record.uid,
            "type": "StillImage",
            "format": "image/jpeg",
            "identifier": f"{dataset.media_url or ''}{published_name(digest)}",
            "created": record.date,
            "creator": record.about.recorder,
            "license": dataset.licence and dataset.licence.url,
        }


def _observed(record: ObservationRecord) -> Cells | None:
    """Under the person's name, or else named only to the rank at which the model is sure."""
    answer, taxon = record.answer, record.named
    if taxon is None or not taxon.is_taxon:
        return None
    name, kingdom = _name(taxon), kingdom_of(taxon, "Fungi")
    properties: Cells = {}
    if answer:
        best, verdict = answer.predictions[0], answer.verdict
        properties = {"closestSpecies": best.species, "closestSpeciesProbability": best.probability}
    if answer and not record.checked:
        properties = {"probability": verdict and verdict.probability, **properties}
        if verdict is None:
            name = {"scientificName": kingdom, "taxonRank": "kingdom"}
        elif verdict.rank != "species":
            name = {"scientificName": verdict.name, "taxonRank": verdict.rank, verdict.rank: verdict.name}
        else:
            name = _name(next((each for each in answer.predictions if each.species == verdict.name), best))
    properties |= _filled({"substrate": record.about.substrate})
    cells = _identification(answer.model if answer else None, properties, record)
    if record.checked and not (answer and best.key == taxon.key):
        cells |= {"identifiedBy": record.checked_by, "identificationRemarks": "Named by a person."}
    return cells | name | {"occurrenceID": record.uid, "recordNumber": record.id, "kingdom": kingdom}


def _event(record: PlotRecord) -> Cells:
    """The cover of groups and of ground belongs to the event, since they are no occurrences."""
    answer = record.answer or record.cover
    settings = answer.settings.model_dump_json() if answer else ""
    others = (entry for entry in entries_of(record) if not entry.is_occurrence)
    cover = {entry.taxon.species: entry.abundance.model_dump(exclude_none=True) for entry in others if entry.abundance}
    return {
        "eventID": record.uid,
        "type": "Event",
        "fieldNumber": record.id,
        "locationID": record.plot_id,
        "samplingProtocol": f"Photo of a vegetation plot, tiled by Wildkey {settings}".strip(),
        "eventRemarks": f"A species that isn't listed is undetected, not absent. {record.about.notes}".strip(),
        "dynamicProperties": json.dumps({"otherCover": cover}) if cover else None,
    }


def _surveyed(record: PlotRecord) -> Iterator[Cells]:
    for entry in entries_of(record):
        if not entry.is_occurrence:
            continue
        taxon, answer = entry.taxon, record.answer if entry.in_list else record.cover
        properties: Cells = {"score": taxon.score} if isinstance(taxon, PlotSpecies) else {}
        if cover := entry.abundance:
            properties |= _filled({"coverSource": cover.source, "coverBy": entry.cover_by})
            if cover.source == "model" and record.cover:
                properties |= {"coverLow": cover.low, "coverHigh": cover.high}
                properties["coverModel"] = f"{record.cover.model.name} {record.cover.model.version}"
        ids = {
            "eventID": record.uid,
            "occurrenceID": derive_uid(record.uid, taxon.stable_id),
            "recordNumber": ":".join(filter(None, (record.id, *taxon.key))),
        }
        cells = _identification(answer.model if answer else None, properties, record)
        if entry.in_list and not isinstance(taxon, PlotSpecies):
            cells |= {
                "identifiedBy": record.checked_by or entry.accepted_by,
                "identificationRemarks": "Missed by the model and added by a person.",
            }
        yield cells | _name(taxon) | _quantity(cover) | ids | {"kingdom": kingdom_of(taxon, "Plantae")}


def _quantity(cover: Abundance | None) -> Cells:
    """The types are terms of GBIF's vocabulary for quantities."""
    if cover is None:
        return {}
    kind = "braunBlanquetScale" if cover.code else "percentageCoverage"
    return {"organismQuantity": cover.code or f"{cover.percent:g}", "organismQuantityType": kind}


def _identification(model: ModelInfo | None, properties: Cells, record: Record | None) -> Cells:
    """With no record, it is the model's alone."""
    checked = record is not None and record.checked is not None
    person, at = (record.checked_by, record.checked_at) if record and checked else (None, None)
    version = {"model": model.name, "modelVersion": model.version} if model else {}
    return {
        "basisOfRecord": "HumanObservation" if checked else "MachineObservation",
        "occurrenceStatus": "present",
        "identifiedBy": person or (model and f"Wildkey model {model.name} {model.version}"),
        "dateIdentified": at and at[:10],
        "identificationVerificationStatus": "checked by a person" if checked else "unverified",
        "identificationRemarks": "Machine-identified from a photo.",
        "dynamicProperties": json.dumps(properties | version),
    }


def _name(taxon: Taxon) -> Cells:
    # A table's scientific name may be a synonym, whose authors aren't those of this name.
    in_full = taxon.scientific_name or ""
    is_own = name_key(in_full) == name_key(taxon.species)
    authors = in_full.removeprefix(taxon.species).strip() if is_own and in_full.startswith(taxon.species) else None
    return {
        "scientificName": in_full if is_own else taxon.species,
        "scientificNameAuthorship": authors,
        "taxonRank": "speciesAggregate" if taxon.rank == "species aggregate" else taxon.rank,
        "taxonID": taxon.taxon_id or (taxon.gbif_id and _gbif_page(taxon.gbif_id)),
        "family": taxon.family,
        "genus": taxon.genus,
        "vernacularName": taxon.common_name,
    }


def _gbif_page(key: str) -> str:
    """Numbers are keys of GBIF's older backbone. Others are the Catalogue of Life's."""
    return f"https://www.gbif.org/{'species' if key.isdecimal() else 'taxon'}/{key}"


def _descriptor(tables: list[_Table]) -> bytes:
    archive = Element("archive", xmlns="http://rs.tdwg.org/dwc/text/", metadata="eml.xml")
    dialect = {
        "encoding": "UTF-8",
        "fieldsTerminatedBy": ",",
        "linesTerminatedBy": r"\n",
        "fieldsEnclosedBy": '"',
    }
    for table in tables:
        role, key = ("core", "id") if table is tables[0] else ("extension", "coreid")
        row_type = _MULTIMEDIA if table.kind == "Multimedia" else _TERMS + table.kind
        element = SubElement(archive, role, dialect, rowType=row_type, ignoreHeaderLines="1")
        SubElement(SubElement(element, "files"), "location").text = table.file_name
        SubElement(element, key, index="0")
        for position, term in enumerate(table.terms):
            if term != "coreid":
                address = (_DUBLIN_CORE if term in _DUBLIN_CORE_TERMS else _TERMS) + term
                SubElement(element, "field", index=str(position), term=address)
    return tostring(archive, "utf-8", xml_declaration=True)
