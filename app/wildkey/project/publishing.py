"""A project's records, in the shape that every export takes."""

import logging
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from sqlite3 import Connection
from tempfile import TemporaryDirectory
from uuid import UUID

from wildkey.base.errors import InputError
from wildkey.base.settings import Settings
from wildkey.photos.photo import jpeg_uri
from wildkey.project.answers import with_pictures
from wildkey.project.entries import Entry, entry_by_number, find_photo
from wildkey.project.facts import TASK_OF, Kind, StoredPhoto
from wildkey.project.gallery import Filter, kinds_held, record_numbers
from wildkey.project.gaps import MEASURE_ALL, Gaps
from wildkey.project.records import record_of
from wildkey.project.store import Project
from wildkey.records.exports.output import PROJECT_FORMATS, SAVED_RUN_FORMATS, SUBMISSION_FORMATS, Output
from wildkey.records.places import Disclosure
from wildkey.records.record import ObservationRecord, PlotRecord, Record, read_run
from wildkey.records.species_names import SeenTaxa, SpeciesNames
from wildkey.taxonomy.names import name_key
from wildkey.taxonomy.taxa import Taxa

_PREVIEW_SIDE, _PUBLISHED_SIDE = 1280, 2048

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Publication:
    """The records that match `chosen`, as they stand in one reading. Those set aside are left out."""

    project: Project
    database: Connection
    chosen: Filter
    disclosure: Disclosure
    limits: Settings

    def write(self, output: Output, bundle: Taxa | None = None) -> int:
        """`bundle` gives present names to former ones. Returns how many records were written."""
        if not (numbers := self._numbers()):
            raise InputError("The project has no such records to export.")
        seen, headings, gaps, cover_versions = SeenTaxa(), dict[str, str](), Gaps(self.database), set[str]()
        if self.chosen.status == "checked":
            gaps.note_unchecked(self.chosen)
        # Names and headings depend on every record, so the records wait in a file until all have been seen.
        with TemporaryDirectory(prefix="wildkey-export-") as scratch:
            with (run := Path(scratch, "run.jsonl")).open("w", encoding="utf-8") as file:
                for entry in map(partial(entry_by_number, self.database), numbers):
                    seen.add(record := self._record(entry, output.format))
                    headings |= record.columns
                    gaps.note(entry)
                    cover_versions |= {entry.cover.model_version} if entry.cover else set()
                    print(record.model_dump_json(), file=file)
            records = read_run(run)
            if output.format not in SAVED_RUN_FORMATS:
                names = SpeciesNames(seen, bundle, keep_classes=output.format in SUBMISSION_FORMATS)
                may_rename = bundle is not None or output.format in SUBMISSION_FORMATS
                records = map(names.apply if may_rename else partial(_under_persons_name, names), records)
            output.write(records, list(headings), self._published_photo)
        gaps.warn()
        if len(cover_versions) > 1:
            log.warning("The plots' cover comes from %d different models. %s", len(cover_versions), MEASURE_ALL)
        return len(numbers)

    def checked_uids(self) -> set[UUID | None]:
        condition, values = self.chosen.as_sql()
        query = f"SELECT (SELECT uid FROM records WHERE id = record) FROM summaries WHERE {condition} AND status = ?"
        return {UUID(uid) for (uid,) in self.database.execute(query, [*values, "checked"])}

    def _numbers(self) -> list[int]:
        set_aside = [] if self.chosen.status else record_numbers(self.database, Filter(status="set_aside"))
        return sorted(set(record_numbers(self.database, self.chosen)).difference(set_aside))

    def _record(self, entry: Entry, format: str) -> Record:
        record = self.disclosure.apply(record_of(entry))
        if format not in (*SAVED_RUN_FORMATS, "pictures"):  # no other format reads an answer's pictures
            return record
        record = record.model_copy(update={"answer": record.answer and with_pictures(self.database, record.answer)})
        if format == "pictures" and isinstance(record, PlotRecord) and entry.files:
            preview = jpeg_uri(self._jpeg(entry.plot_photo(), _PREVIEW_SIDE))
            for answer in record.answers:
                answer.preview = preview
        return record

    def _published_photo(self, digest: str) -> bytes | None:
        file = find_photo(self.database, digest)
        return self._jpeg(file, _PUBLISHED_SIDE) if file else None

    def _jpeg(self, file: StoredPhoto, side: int) -> bytes:
        return self.project.photos.open(file, file.digest, self.limits).thumbnail(side)


def _under_persons_name(names: SpeciesNames, record: Record) -> Record:
    """A checked specimen keeps its name, even where a later model calls the species something else."""
    renamed = names.apply(record)
    if isinstance(record, ObservationRecord) and record.checked:
        is_same = name_key(renamed.checked_taxa[0].species) == name_key(record.checked.species)
        return renamed if is_same else renamed.model_copy(update={"checked": record.checked})
    return renamed


def kind_to_export(database: Connection, kind: Kind | None, format: str | None) -> Kind:
    """The one asked for, or else the only one that the project holds or that the format takes."""
    held = kinds_held(database)
    suited = [each for each in held if (format or "").lower() in PROJECT_FORMATS[TASK_OF[each]]]
    if kind or len(held) == 1 or len(suited) == 1:
        return kind or (suited or held)[0]
    if not held:
        raise InputError("The project has no records to export.")
    raise InputError("The project holds both specimens and plots. Choose one with --task fungi or --task plants.")
