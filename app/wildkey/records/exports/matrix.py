"""Matrices for R's vegan: presence, cover or frequency. What isn't a number lies in files beside the matrix."""

import json
import logging
from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from wildkey.base.errors import InputError
from wildkey.cover.answer import kind_of
from wildkey.plots.decision import RUNNER_UP_SCORE
from wildkey.records.abundance import Source
from wildkey.records.details import cells_by_term
from wildkey.records.entries import list_source
from wildkey.records.exports.community import Community, Releve
from wildkey.records.exports.guard import OutputFiles
from wildkey.records.exports.spreadsheet import VISIT, project_columns, write_with_user_columns
from wildkey.tables import write_table
from wildkey.tables.headings import meanings, numbered_repeats
from wildkey.taxonomy.taxa import TaxonKey

_NO_VALUE = "NA"  # as R spells it
_SOURCES = "Who gave each value of the matrix: person or model."
# For each format, what the matrix and each file of the same shape beside it hold.
_MEANINGS = {
    "matrix": {
        "matrix": "1: listed in this visit. 0: undetected, which doesn't mean absent.",
        "scores": f"The model's raw score. 0: under {RUNNER_UP_SCORE}, or not among the runners-up. NA: not scored.",
        "sources": _SOURCES,
    },
    "matrix-cover": {
        "matrix": "Percent cover. 0: undetected. NA: listed with no cover, or unknown to this visit's cover model.",
        "low": "The lower end of a model's 90% interval, or of a person's class or range.",
        "high": "The upper end of a model's 90% interval, or of a person's class or range.",
        "sources": _SOURCES,
    },
    "matrix-frequency": {
        "matrix": "For each transect or else plot, and each year: the share of its photos that list the species.",
        "sources": f"{_SOURCES} It is both where a person checked only some of the photos.",
    },
}
FORMATS = tuple(_MEANINGS)

log = logging.getLogger(__name__)


@dataclass(frozen=True, slots=True)
class _Row:
    name: str
    values: Mapping[TaxonKey, object]
    elsewhere: object  # for the other species


def files_of(format: str, path: Path) -> dict[str, Path]:
    beside = {part: path.with_suffix(f".{part}.csv") for part in [*_MEANINGS[format], "visits"]}
    return beside | {"matrix": path, "about": path.with_suffix(".about.json")}


def write_matrix(
    format: str, community: Community, files: OutputFiles, path: Path, user_columns: Sequence[str]
) -> None:
    releves, paths = community.releves, files_of(format, path)
    species = community.species(only_present=format != "matrix-cover")
    if format == "matrix-frequency":
        parts = _frequencies(releves)
    else:
        parts = _covers(community) if format == "matrix-cover" else _presences(releves)
    headings = ["visit", *species.values()]
    for part, rows in parts.items():
        with files.text(paths[part]) as file:
            cells = ([row.name, *(row.values.get(key, row.elsewhere) for key in species)] for row in rows)
            write_table(file, headings, cells)

    ground = {f"cover_{label}": None for releve in releves for label in releve.ground}
    ours = [*VISIT, "error", "record_id", *project_columns(community.with_failed[0].record)]
    ours += {"matrix-cover": list(ground), "matrix-frequency": ["matrix_row"]}.get(format, [])
    visits = (
        (releve.record, releve.cells | {f"cover_{label}": percent for label, percent in releve.ground.items()})
        for releve in community.with_failed
    )
    with files.text(paths["visits"]) as file:
        write_with_user_columns(file, ours, user_columns, visits)
    about = {
        "meaning": _MEANINGS[format] | {"failed": "A visit whose photo failed has no part in the matrix."},
        "methods": community.methods,
        "failed_visits": [releve.record.id for releve in community.with_failed if releve.has_failed],
    }
    with files.text(paths["about"]) as file:
        json.dump(about, file, indent=1)


def _presences(releves: list[Releve]) -> dict[str, Iterable[_Row]]:
    return {
        "matrix": (
            _Row(each.record.id, {key: int(entry.is_present) for key, entry in each.plants.items()}, 0)
            for each in releves
        ),
        "scores": (
            _Row(each.record.id, each.scores or {}, _NO_VALUE if each.scores is None else 0) for each in releves
        ),
        "sources": (_Row(each.record.id, _listers(each), list_source(each.record)) for each in releves),
    }


def _listers(releve: Releve) -> dict[TaxonKey, Source]:
    return releve.rejections | {key: entry.source for key, entry in releve.plants.items()}


def _covers(community: Community) -> dict[str, Iterable[_Row]]:
    if not any(entry.abundance for releve in community.releves for entry in releve.plants.values()):
        raise InputError(
            "No plant in these records has a cover. Enter cover in a project's review, or measure it with "
            "`wildkey cover`. For presence alone, use --format matrix."
        )
    community.report_missing_covers(_NO_VALUE)
    plants = [each for releve in community.releves for each in releve.plants.items()]
    # A species list says nothing about a group that only a cover model names.
    groups = {key for key, entry in plants if kind_of(entry.taxon.species) == "group"}
    unmeasured = dict.fromkeys(groups - {key for key, entry in plants if entry.in_list}, _NO_VALUE)

    def rows(field: str) -> Iterable[_Row]:
        for releve in community.releves:
            values = {key: getattr(entry.abundance, field, _NO_VALUE) for key, entry in releve.plants.items()}
            unlisted, rejected = (list_source(releve.record), releve.rejections) if field == "source" else (0, {})
            yield _Row(releve.record.id, unmeasured | rejected | values, unlisted if releve.has_list else _NO_VALUE)

    return {"matrix": rows("percent"), "low": rows("low"), "high": rows("high"), "sources": rows("source")}


def _frequencies(releves: list[Releve]) -> dict[str, Iterable[_Row]]:
    """Notes each photo's row in its `cells`."""
    samples: dict[tuple[str, str], list[Releve]] = defaultdict(list)
    spelling: dict[str, str] = {}
    for releve in releves:
        cells = cells_by_term(releve.record.columns)
        transect = next(filter(None, map(cells.get, meanings("transect"))), None)
        place = transect or releve.record.plot_id
        samples[spelling.setdefault(place.casefold(), place), (releve.record.date or "")[:4]].append(releve)
    if len(samples) == len(releves):
        log.warning("Every frequency is 0 or 1, since no two photos of one year share a transect or a plot_id.")
    shares, sources = [], []
    names = numbered_repeats(f"{place} {year}".strip() for place, year in samples)
    for name, photos in zip(names, samples.values(), strict=True):
        counts = Counter(key for photo in photos for key, entry in photo.plants.items() if entry.is_present)
        shares.append(_Row(name, {key: round(count / len(photos), 4) for key, count in counts.items()}, 0))
        checked = sum(photo.record.checked is not None for photo in photos)
        by_people: dict[TaxonKey, int] = {}
        for photo in photos:
            photo.cells["matrix_row"] = name
            for key, source in _listers(photo).items():
                by_people[key] = by_people.get(key, checked) + (source == "person") - (photo.record.checked is not None)
        who = {0: "model", len(photos): "person"}
        listers = {key: who.get(count, "both") for key, count in by_people.items()}
        sources.append(_Row(name, listers, who.get(checked, "both")))
    return {"matrix": shares, "sources": sources}
