"""Species-by-relevé tables with header data, for Turboveg and for JUICE. Each program takes one cover scale a table."""

import logging
import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from pathlib import Path

from wildkey.records.abundance import Abundance
from wildkey.records.details import DETAIL_TERMS
from wildkey.records.entries import Entry
from wildkey.records.exports.community import Community, Releve
from wildkey.records.exports.guard import OutputFiles
from wildkey.tables import as_text, write_table
from wildkey.tables.headings import COLUMN_OF, numbered_repeats, term_of
from wildkey.tables.releves import LISTED_BY

FORMATS = ("turboveg", "juice")

_NO_COVER = "x"  # present, as relevé tables customarily mark it
_PERCENT, _OLD, _EXTENDED = "percent", "Braun-Blanquet (old)", "Braun-Blanquet (extended)"
_OWN_HEADER = {
    "plot_id",
    "quadrat_id",
    "filename",
    "date",
    "corners",
    "species",
    "cover",
    "present",
    "latitude",
    "longitude",
}
_JUICE_ENCODING = "cp1252"

Line = Sequence[object]

log = logging.getLogger(__name__)


def files_of(format: str, path: Path) -> dict[str, Path]:
    header = {"header": path.with_suffix(".header.csv")} if format == "juice" else {}
    return {"table": path, "sources": path.with_suffix(".sources.csv")} | header


def write_releves(
    format: str, community: Community, files: OutputFiles, path: Path, user_columns: Sequence[str]
) -> None:
    releves, paths, scale = community.releves, files_of(format, path), _scale(community)
    community.report_missing_covers(_NO_COVER)
    numbers = [str(number) for number in range(1, len(releves) + 1)]
    header = _header(releves, scale, user_columns)

    def cover(entry: Entry) -> object:
        if entry.abundance is None:
            return _NO_COVER
        if scale != _PERCENT:
            return entry.abundance.code
        # JUICE keeps whole percentages, and 0 would make the species absent.
        return max(1, round(entry.abundance.percent)) if format == "juice" else f"{entry.abundance.percent:g}"

    with files.text(paths["sources"]) as file:
        sources = _species_lines(community, lambda entry: (entry.abundance or entry).source, "")
        write_table(file, ["Releve number", *numbers], sources)
    if format == "turboveg":
        with files.text(path, "utf-8-sig") as file:
            write_table(file, ["Releve number", *numbers], [*header, *_species_lines(community, cover, "")])
        return
    title: list[Line] = [["Plots from Wildkey"], [f"Number of releves: {len(releves)}"], [], ["", *numbers]]
    _write_for_juice(files, path, [*title, *_species_lines(community, cover, ".")])
    numbered = [["Table number", *numbers], ["Releve number", *numbers], *header]
    _write_for_juice(files, paths["header"], zip(*numbered, strict=True))


def _scale(community: Community) -> str:
    covers: list[Abundance] = [
        entry.abundance
        for releve in community.releves
        for entry in releve.plants.values()
        if entry.is_present and entry.abundance
    ]
    codes = {cover.code for cover in covers}
    if not codes:
        return "presence"
    is_extended = bool(codes & {"2m", "2a", "2b"})
    if None not in codes and not (is_extended and "2" in codes):
        return _EXTENDED if is_extended else _OLD
    if codes != {None}:
        log.warning("A table has one cover scale, so Braun-Blanquet codes are written as their percentages.")
    return _PERCENT


def _species_lines(community: Community, cell_of: Callable[[Entry], object], absent: str) -> Iterator[Line]:
    for key, name in community.species().items():
        entries = (releve.plants.get(key) for releve in community.releves)
        yield [name, *(cell_of(entry) if entry and entry.is_present else absent for entry in entries)]


def _header(releves: list[Releve], scale: str, user_columns: Sequence[str]) -> list[Line]:
    """A line for each fact that any relevé has: its label, and then each relevé's value."""
    facts = [_facts(releve, scale) for releve in releves]
    labels = list(dict.fromkeys(label for own in facts for label in own))
    lines = [(label, [own.get(label) for own in facts]) for label in labels]
    said = {text for releve in releves for _, text in releve.record.details or ()} | {""}
    for heading in user_columns:
        cells = [releve.record.columns.get(heading, "") for releve in releves]
        is_a_detail = term_of(heading) in DETAIL_TERMS and said.issuperset(cells)  # which a project took from it
        if COLUMN_OF.get(term_of(heading)) not in _OWN_HEADER and not is_a_detail:
            lines.append((heading, [*cells]))
    filled = [(label, values) for label, values in lines if any(value not in (None, "") for value in values)]
    distinct = numbered_repeats(label for label, _ in filled)
    return [[label, *values] for label, (_, values) in zip(distinct, filled, strict=True)]


def _facts(releve: Releve, scale: str) -> dict[str, object]:
    record = releve.record
    latitude, longitude = record.coordinates or (None, None)
    sources = {entry.abundance.source for entry in releve.plants.values() if entry.abundance}
    return {
        "Visit id": record.id,
        "Plot": record.plot_id,
        "Date": (record.date or "").replace("-", ""),
        "Cover scale": scale,
        LISTED_BY: "model" if record.checked is None else "person",
        "Cover by": " and ".join(sorted(sources, reverse=True)),
        "Model": " ".join(str(releve.cells.get(column, "")) for column in ("model", "model_version")).strip(),
        "Latitude": latitude,
        "Longitude": longitude,
        "Uncertainty (m)": record.coordinate_uncertainty,
        **{detail.capitalize(): text for detail, text in record.details or ()},
        **{f"Cover of {label} (%)": percent for label, percent in releve.ground.items()},
        "Record id": record.uid,
    }


def _write_for_juice(files: OutputFiles, path: Path, lines: Iterable[Line]) -> None:
    """JUICE is a Windows program that knows no quoting, so commas and line ends in a cell become spaces."""
    with files.add(path).open("w", encoding=_JUICE_ENCODING, errors="replace", newline="\r\n") as file:
        for line in lines:
            cells = (re.sub(r'[,"\s]+', " ", cell).strip() if isinstance(cell, str) else cell for cell in line)
            file.write(",".join(map(as_text, cells)) + "\n")
