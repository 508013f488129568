"""Answering a project's records from its copies of their photos."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import lru_cache
from sqlite3 import Connection

from wildkey.base.ticket import Ticket
from wildkey.engine.parallel import map_threads
from wildkey.fungi.options import FungiOptions
from wildkey.model.info import ModelInfo
from wildkey.model.loaded import LoadedModel
from wildkey.plots.options import PlotOptions
from wildkey.project.answers import write_answer
from wildkey.project.entries import Entry, entry_by_number, read_entries
from wildkey.project.facts import KIND_OF, Kind
from wildkey.project.records import NamedRecord
from wildkey.project.store import Project
from wildkey.project.summaries import refresh
from wildkey.project.work import in_batches
from wildkey.records.jobs import Job
from wildkey.records.record import CoverRecord, ObservationRecord, PlotRecord
from wildkey.records.run import answer_job


def waiting_records(database: Connection, kind: Kind, newer_than: str | None = None) -> list[int]:
    """Those with no answer yet. Given a model's version, also the unchecked ones that another model answered last."""
    query = """
    SELECT record FROM summaries WHERE kind = ? AND has_files AND status != 'set_aside'
    AND (answered_by IS NULL OR (status != 'checked' AND answered_by != ?)) ORDER BY record
    """
    return [number for (number,) in database.execute(query, (kind, newer_than))]


@dataclass
class Answerer:
    """`info` is the model's, under the name by which it is served."""

    project: Project
    model: LoadedModel
    info: ModelInfo

    def __post_init__(self) -> None:
        self._options = lru_cache(8)(self._read_options)

    def due(self, *, again: bool) -> list[int]:
        with self.project.reading() as database:
            return waiting_records(database, KIND_OF[self.model.task], self.info.version if again else None)

    def answer(self, numbers: Sequence[int]) -> Iterator[int]:
        """Yields each record's number once its answer is stored."""

        def with_answer(entry: Entry, ticket: Ticket) -> tuple[Entry, NamedRecord]:
            return entry, self.look(entry, ticket)

        entries = read_entries(self.project.reading, numbers)
        for batch in in_batches(map_threads(with_answer, entries, self.model.engine.jobs_at_once)):
            with self.project.writing() as database:
                for entry, record in batch:
                    self._store(database, entry, record)
            yield from (entry.number for entry, _ in batch)

    def look(self, entry: Entry, ticket: Ticket) -> NamedRecord:
        """The model's answer, which isn't stored."""
        name_of = {
            str(self.project.photos.path(entry.files[photo.digest])): photo.filename
            for photo in entry.photos
            if photo.digest in entry.files
        }
        facts = {"id": entry.label, "filenames": entry.filenames, "date": entry.date}
        blank = PlotRecord(plot_id=entry.plot_id, **facts) if entry.kind == "plot" else ObservationRecord(**facts)
        details = entry.details
        job = Job(blank, list(name_of), entry.corners, [], details.habitat, details.substrate, entry.coordinates)
        record = answer_job(self.model, self._options(entry.options), job, ticket)
        assert not isinstance(record, CoverRecord)
        for path, name in name_of.items():
            record.errors = [error.replace(path, name) for error in record.errors]
        if record.answer:
            record.answer.model = self.info
        return record

    def _store(self, database: Connection, entry: Entry, record: NamedRecord) -> None:
        """A record that a person checked meanwhile keeps the answer that they saw."""
        latest = entry_by_number(database, entry.number)
        is_repeat = latest.last_attempt and latest.last_attempt.model_version == self.info.version
        if latest.basis == entry.basis and not is_repeat and not (latest.choices.checked and latest.current):
            write_answer(database, entry.number, self.model.task, entry.basis, self.info, record.answer, record.errors)
            refresh(database, entry.number)

    def _read_options(self, number: int | None) -> FungiOptions | PlotOptions:
        with self.project.reading() as database:
            row = database.execute("SELECT value FROM options WHERE id = ?", (number,)).fetchone()
        kind = FungiOptions if self.model.task == "fungi" else PlotOptions
        return kind.model_validate_json(row[0]) if row else kind()
