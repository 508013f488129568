"""Records as CSV: a row for each observation, or for each species or cover label of each plot visit."""

from collections.abc import Iterable, Iterator, Sequence
from itertools import chain
from typing import TextIO

from wildkey.records.details import Details
from wildkey.records.entries import entries_of
from wildkey.records.record import CoverRecord, ObservationRecord, PlotRecord, Record, with_distinct_ids
from wildkey.tables import squeeze, unused_name, write_table
from wildkey.taxonomy.labels import is_organism

_TAXON = ["species", "scientific_name", "common_name", "genus", "family", "taxon_id", "class_id", "gbif_id"]
_PLACE = ["latitude", "longitude"]
_OF_A_PROJECT = ["checked_by", "checked_at", "coordinate_uncertainty"]
_PROVENANCE = ["model", "model_version", "error", "notice"]
_OBSERVATION = [
    "observation_id", "filename", "date", *_PLACE, "summary", "verdict_rank", "verdict", *_TAXON, "probability",
    "known_poisonous", "poison_warning", "unfamiliar", "shortlist", "alternatives", *_PROVENANCE,
    "record_id", "checked", "model_species", "poison_level",
]  # fmt: skip
VISIT = ["quadrat_id", "plot_id", "filename", "date", *_PLACE, "checked"]
_PLOT = [
    *VISIT, *_TAXON, "score", "area_share", "threshold", "grids", "overlap", *_PROVENANCE, "record_id", "model_species",
    "cover_percent", "cover_low", "cover_high", "cover_code", "cover_source", "cover_by",
]  # fmt: skip
_COVER = [*VISIT[:-1], "label", "kind", "percent", "low", "high", "own_points", *_PROVENANCE, "record_id"]
_HEADINGS = {"observation": _OBSERVATION, "plot": _PLOT, "cover": _COVER}

Cells = dict[str, object]


def write_csv(records: Iterable[Record], file: TextIO, user_columns: Sequence[str]) -> None:
    records = with_distinct_ids(records)
    first = next(records)
    ours = [*_HEADINGS[first.kind], *project_columns(first)]
    rows = ((record, cells) for record in chain([first], records) for cells in _rows(record))
    write_with_user_columns(file, ours, user_columns, rows)


def write_with_user_columns(
    file: TextIO,
    ours: Sequence[str],
    user_columns: Sequence[str],
    rows: Iterable[tuple[Record, Cells]],
) -> None:
    """A user's heading that is also one of ours gains the prefix `input_`."""
    headings = list(ours)
    for name in user_columns:
        headings.append(unused_name(f"input_{name}" if _means_one_of(name, ours) else name, headings))
    cells = ([*map(row.get, ours), *map(record.columns.get, user_columns)] for record, row in rows)
    write_table(file, headings, cells)


def project_columns(record: Record) -> list[str]:
    """Those that only a project's records fill."""
    return [] if record.details is None else [*Details.model_fields, *_OF_A_PROJECT]


def record_cells(record: Record) -> Cells:
    cells: Cells = {
        "record_id": record.uid,
        "checked": record.checked is not None,
        "filename": "; ".join(record.filenames),
        "date": record.date,
        "error": " ".join(record.errors),
    }
    if record.details:
        cells |= vars(record.details) | {column: getattr(record, column) for column in _OF_A_PROJECT}
    cells |= zip(_PLACE, record.coordinates or (), strict=False)
    if not isinstance(record, ObservationRecord):
        cells |= {"quadrat_id": record.id, "plot_id": record.plot_id}
    if answer := record.answer or (record.cover if isinstance(record, PlotRecord) else None):
        cells |= {"model": answer.model.name, "model_version": answer.model.version, "notice": answer.notice}
    return cells


def _means_one_of(heading: str, ours: Sequence[str]) -> bool:
    return squeeze(heading) in map(squeeze, ours)


def _rows(record: Record) -> list[Cells]:
    if isinstance(record, ObservationRecord):
        return [_observation_row(record)]
    cells = record_cells(record)
    return list(_cover_rows(record, cells) if isinstance(record, CoverRecord) else _plot_rows(record, cells)) or [cells]


def _observation_row(record: ObservationRecord) -> Cells:
    cells = record_cells(record) | {"observation_id": record.id}
    if (taxon := record.named) and taxon.is_taxon:
        cells |= vars(taxon)
    if (answer := record.answer) is None:
        return cells
    cells |= answer.model_dump(include={"summary", "poison_warning", "poison_level", "unfamiliar"})
    if not (record.guess and record.guess.is_taxon):
        return cells
    others = (each for each in answer.predictions[1:] if each.is_taxon)
    return cells | {
        "model_species": record.guess.species,
        "verdict_rank": answer.verdict and answer.verdict.rank,
        "verdict": answer.verdict and answer.verdict.name,
        "shortlist": "; ".join(filter(is_organism, answer.shortlist)),
        "alternatives": "; ".join(f"{other.species} ({other.probability:.3f})" for other in others),
    }


def _plot_rows(record: PlotRecord, cells: Cells) -> Iterator[Cells]:
    """Adds the model's settings to `cells`."""
    if record.answer:
        settings = record.answer.settings
        cells |= vars(settings) | {"grids": " ".join(map(str, settings.grids))}
    guessed = {species.key: species.species for species in record.answer.species} if record.answer else {}
    for entry in entries_of(record):
        if entry.is_present and entry.is_plant:
            guess = guessed.get(entry.taxon.key) if entry.in_list else entry.taxon.species
            cover = {f"cover_{field}": value for field, value in entry.abundance or ()}
            yield cells | vars(entry.taxon) | cover | {"model_species": guess, "cover_by": entry.cover_by}


def _cover_rows(record: CoverRecord, cells: Cells) -> Iterator[Cells]:
    if answer := record.answer:
        yield from (cells | vars(answer.settings) | vars(label) for label in answer.cover)
