"""Adding records to a project. Adding the same photos again adds nothing, so stopped work can simply be repeated."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from sqlite3 import Connection
from uuid import UUID

from wildkey.base.console import counted, some_of
from wildkey.base.errors import PhotoError
from wildkey.base.settings import Settings
from wildkey.cover.options import CoverOptions
from wildkey.model.options import BaseOptions
from wildkey.photos.photo import Photo
from wildkey.photos.regions import Point
from wildkey.plots.answer import PlotAnswer
from wildkey.plots.options import PlotOptions
from wildkey.project.answers import write_answer, write_cover
from wildkey.project.changes import Change
from wildkey.project.entries import Entry, basis_of, entry_by_number, find_entry, find_photo
from wildkey.project.facts import TASK_OF, Check, Kind, NamedPhoto, Origin, Place, SpeciesChoice, StoredPhoto, now
from wildkey.project.plot_lists import position_of, subject_of
from wildkey.project.records import NamedRecord
from wildkey.project.store import Project
from wildkey.project.summaries import records_with_photo, refresh
from wildkey.project.work import in_batches
from wildkey.records.details import Details, uncertainty_in_columns
from wildkey.records.jobs import Job
from wildkey.records.record import CoverRecord, PlotRecord, Record, as_plot, derive_uid, unscored
from wildkey.taxonomy.names import name_key


@dataclass
class Arrival:
    """A record with its uid, and perhaps with an answer and a person's check."""

    record: NamedRecord
    photos: list[NamedPhoto]
    files: list[StoredPhoto]  # those of its photos that have been copied
    corners: list[Point] | None = None


@dataclass
class Intake:
    """`who` is credited with checks that arrive under no name."""

    project: Project
    limits: Settings
    who: str = ""
    options: BaseOptions | None = None
    added: int = 0
    known: int = 0
    checks: int = 0
    completed: int = 0
    problems: list[str] = field(default_factory=list)
    _grouped_otherwise: list[str] = field(default_factory=list)
    _other_rows: list[str] = field(default_factory=list)

    def copy(self, job: Job, record: Record) -> Arrival:
        """Copy a job's photos. `record` is the job's own, or the one that answering it gave."""
        if isinstance(record, CoverRecord):
            record = as_plot(record).model_copy(update={"uid": None})  # then it gets the one that `survey` would give
        record = record.model_copy(update={"errors": list(record.errors)})
        record.coordinates = job.coordinates
        record.coordinate_uncertainty = uncertainty_in_columns(record.columns)
        is_complete = len(job.paths) == len(record.filenames)
        photos, files = {}, {}
        for at, path in enumerate(job.paths):
            name = record.filenames[at] if is_complete else Path(path).name
            try:
                file = self.project.photos.keep(Photo.of(path, self.limits))
            except PhotoError as error:
                record.errors = list(dict.fromkeys([*record.errors, str(error)]))
                continue
            files[file.digest], photos[file.digest] = file, NamedPhoto(digest=file.digest, filename=name)
        record.photo_hashes = list(files)
        corners = job.corners or (
            self.options.corners if isinstance(self.options, PlotOptions | CoverOptions) else None
        )
        record.uid = record.uid or job.uid(record, corners)
        return Arrival(record, list(photos.values()), list(files.values()), list(corners) if corners else None)

    def keeping(self, jobs: Sequence[Job], records: Iterable[Record]) -> Iterator[Record]:
        """The jobs' answered records, each once it is stored. One with no usable photo is only passed on."""
        copied = ((record, self.copy(job, record)) for job, record in zip(jobs, records, strict=True))
        for batch in in_batches(copied):
            self.add([arrival for record, arrival in batch if record.answer and arrival.files])
            yield from (record for record, _ in batch)

    def add(self, arrivals: Sequence[Arrival]) -> None:
        """In one transaction."""
        with self.project.writing() as database:
            options = _stored_options(database, self.options)
            for arrival in arrivals:
                self._add(database, arrival, options)

    def summary(self, skipped: int = 0) -> str:
        """`skipped` is how many files were reported as unusable or ignored."""
        lines = [f"Added {counted(self.added, 'record')} to the project."]
        lines += [f"It already had {self.known:,}."] * bool(self.known)
        lines += [f"Filled in {self.completed:,} of those from the table."] * bool(self.completed)
        lines += [f"Brought in {counted(self.checks, 'check')}."] * bool(self.checks)
        if skipped:
            lines.append(f"It has no copy of the {counted(skipped, 'skipped file')}, so keep what you need of those.")
        if self._grouped_otherwise:
            lines.append(
                f"It groups the photos of these otherwise, and keeps its groups: {some_of(self._grouped_otherwise)}. "
                "Change them on the page, or with `wildkey project regroup`."
            )
        if self._other_rows:
            lines.append(
                f"It keeps what an earlier table said of these: {some_of(self._other_rows)}. "
                "Change their details on the page."
            )
        return " ".join(lines)

    def _add(self, database: Connection, arrival: Arrival, options: int | None) -> None:
        record = arrival.record
        for file in arrival.files:
            _note_photo(database, file)
        if (entry := self._same_record(database, arrival)) is not None:
            self.known += 1
        elif (entry := self._new_record(database, arrival, options)) is None:
            return
        is_whole = entry.basis == basis_of(arrival.photos, arrival.corners) or not arrival.photos
        if is_whole and record.columns and not entry.origin.columns:
            entry = self._with_table_row(database, entry, arrival)
        elif is_whole and record.details is None and not record.columns.items() <= entry.origin.columns.items():
            self._other_rows.append(record.id)
        if is_whole and entry.exists and entry.answer is None and (answer := record.answer):
            model = answer.model
            if isinstance(answer, PlotAnswer) and entry.files:
                answer = answer.model_copy(update={"preview": None})
            write_answer(database, entry.number, TASK_OF[record.kind], entry.basis, model, answer, record.errors)
            entry = entry_by_number(database, entry.number)
        if record.checked is not None:
            self._bring_in_check(database, entry, record, is_whole=is_whole and entry.exists)
        if isinstance(record, PlotRecord) and is_whole and record.standing_edits:
            self._bring_in_edits(database, entry, record)
        if isinstance(record, PlotRecord) and is_whole and (record.cover or record.abundances):
            self._bring_in_cover(database, entry_by_number(database, entry.number), record)
        refresh(database, entry.number)

    def _bring_in_edits(self, database: Connection, entry: Entry, record: PlotRecord) -> None:
        """The project's own work on the list stands."""
        if any(each.topic in ("checked", "species") for each in entry.decisions):
            return
        changes: dict[str, Change] = {}
        for edit in record.standing_edits.values():
            change = changes.setdefault(who := edit.by or self.who, Change(database, who))
            choice = SpeciesChoice(taxon=edit.taxon, is_present=edit.is_present)
            change.decide(entry.number, "species", choice, subject_of(edit.taxon, entry.plot_answer, {}))
        change.settle(entry.number)

    def _bring_in_cover(self, database: Connection, entry: Entry, record: PlotRecord) -> None:
        """The project's own points, and its own abundances, stand."""
        if record.cover and not entry.choices.points:
            write_cover(database, entry.number, entry.basis, record.cover.model, record.cover, [])
        if not record.abundances or any(each.topic == "abundance" for each in entry.decisions):
            return
        changes: dict[str, Change] = {}
        for given in record.abundances:
            who = given.by or record.checked_by or self.who
            change, value = changes.setdefault(who, Change(database, who)), given.model_copy(update={"by": None})
            subject = subject_of(given.taxon, entry.plot_answer, entry.choices.species)
            change.decide(entry.number, "abundance", value, subject)
            if not entry.choices.checked and subject not in entry.choices.species:  # as when it is typed
                change.decide(entry.number, "species", SpeciesChoice(taxon=given.taxon, is_present=True), subject)
        change.settle(entry.number)

    def _same_record(self, database: Connection, arrival: Arrival) -> Entry | None:
        record, entry = arrival.record, find_entry(database, arrival.record.uid)
        if entry is not None and arrival.photos and not entry.photos and entry.exists:
            return _with_photos(database, entry, arrival.photos)
        for photo in arrival.photos[:1] if entry is None else ():
            for number in records_with_photo(database, photo.digest, record.kind):
                if _is_same(other := entry_by_number(database, number), arrival):
                    return other
        if entry is not None and arrival.photos and _digests(entry.photos) != _digests(arrival.photos):
            self._grouped_otherwise.append(record.id)
        return entry

    def _new_record(self, database: Connection, arrival: Arrival, options: int | None) -> Entry | None:
        """A photo shows one specimen, so those that another already has are left with it."""
        record, photos, uid = arrival.record, arrival.photos, arrival.record.uid
        if record.kind == "observation":
            photos = [each for each in photos if not records_with_photo(database, each.digest, record.kind)]
        if len(photos) < len(arrival.photos):
            self._grouped_otherwise.append(record.id)
            uid = derive_uid(uid, sorted(_digests(photos)))
            if not photos or find_entry(database, uid):
                self.known += 1
                self.problems += [_check_not_taken(record)] * (record.checked is not None)
                return None
        assert uid is not None
        self.added += 1
        return entry_by_number(database, insert_record(database, uid, record.kind, _origin(arrival, photos), options))

    def _with_table_row(self, database: Connection, entry: Entry, arrival: Arrival) -> Entry:
        """For a record whose photos came before their table did. What people decided meanwhile still comes first."""
        self.completed += 1
        facts = {"label", "plot_id", "columns", "date", "place", "details"}
        from_table = vars(_origin(arrival, entry.photos))
        return _with_origin(database, entry, {fact: from_table[fact] for fact in facts})

    def _bring_in_check(self, database: Connection, entry: Entry, record: Record, *, is_whole: bool) -> None:
        """The project's own decisions stand, also a decision to take this very check back."""
        taxa, own = [unscored(taxon) for taxon in record.checked_taxa], entry.choices.checked
        if own and {name_key(each.species) for each in own.taxa} == {name_key(each.species) for each in taxa}:
            return
        if not is_whole or any(each.topic in ("checked", "species") for each in entry.decisions):
            self.problems.append(_check_not_taken(record))
            return
        change = Change(database, record.checked_by or self.who, record.checked_at or now())
        if isinstance(record, PlotRecord):
            answer = entry.answer if isinstance(entry.answer, PlotAnswer) else None
            listed = answer.species if answer else []
            rejected = [unscored(each) for each in listed if position_of(each, taxa) is None]
            choices = [SpeciesChoice(taxon=each, is_present=False) for each in rejected]
            choices += [
                SpeciesChoice(taxon=each, is_present=True) for each in taxa if position_of(each, listed) is None
            ]
            for choice in choices:
                change.decide(entry.number, "species", choice, subject_of(choice.taxon, answer, {}))
        seen = entry.current and entry.current.id
        change.decide(entry.number, "checked", Check(taxa=taxa, answer=seen, threshold=entry.choices.threshold))
        change.settle(entry.number)
        self.checks += 1


def insert_record(database: Connection, uid: UUID, kind: Kind, origin: Origin, options: int | None) -> int:
    row = str(uid), kind, origin.model_dump_json(exclude_defaults=True), options, now()
    query = "INSERT INTO records (uid, kind, origin, options, added_at) VALUES (?, ?, ?, ?, ?)"
    return database.execute(query, row).lastrowid or 0


def _stored_options(database: Connection, options: BaseOptions | None) -> int | None:
    if options is None:
        return None
    text = options.model_dump_json(exclude_defaults=True, exclude={"corners", "preview"})
    database.execute("INSERT OR IGNORE INTO options (value) VALUES (?)", (text,))
    return database.execute("SELECT id FROM options WHERE value = ?", (text,)).fetchone()[0]


def _note_photo(database: Connection, file: StoredPhoto) -> None:
    """Records that came in a saved run may have been waiting for it."""
    if find_photo(database, file.digest) is None:
        database.execute("INSERT INTO photos VALUES (?, ?)", (file.digest, file.model_dump_json(exclude_none=True)))
        for (number,) in database.execute(
            "SELECT record FROM summary_photos WHERE digest = ?", (file.digest,)
        ).fetchall():
            refresh(database, number)


def _origin(arrival: Arrival, photos: list[NamedPhoto]) -> Origin:
    """A date or a place that is only the first photo's is left to the photos, which may yet be regrouped."""
    record, files = arrival.record, [file for file in arrival.files if file.digest in _digests(photos)]
    place = Place.of(record.coordinates, record.coordinate_uncertainty)
    return Origin(
        label=record.id,
        plot_id=record.plot_id if isinstance(record, PlotRecord) else "",
        photos=photos,
        filenames=[] if photos else record.filenames,
        errors=record.errors,
        columns=record.columns,
        date=None if files and record.date == files[0].date else record.date,
        place=None if files and place == files[0].place else place,
        corners=arrival.corners,
        details=record.details or Details.in_columns(record.columns),
    )


def _with_origin(database: Connection, entry: Entry, facts: Mapping[str, object]) -> Entry:
    origin = entry.origin.model_copy(update=facts).model_dump_json(exclude_defaults=True)
    database.execute("UPDATE records SET origin = ? WHERE id = ?", (origin, entry.number))
    return entry_by_number(database, entry.number)


def _with_photos(database: Connection, entry: Entry, photos: list[NamedPhoto]) -> Entry:
    """For a record of an old saved run, which first came without them. Its answers were for these very photos."""
    database.execute("UPDATE answers SET basis = ? WHERE record = ?", (basis_of(photos, entry.corners), entry.number))
    return _with_origin(database, entry, {"photos": photos, "filenames": []})


def _is_same(entry: Entry, arrival: Arrival) -> bool:
    """For a record that has another uid and the same first photo. One photo can hold two plots."""
    record = arrival.record
    if not isinstance(record, PlotRecord):
        return _digests(entry.photos) == _digests(arrival.photos)
    frames = {basis_of([], corners) for corners in (entry.corners, entry.origin.corners)}
    tables_differ = bool(record.columns and entry.origin.columns) and record.plot_id != entry.origin.plot_id
    return not tables_differ and (arrival.corners is None or basis_of([], arrival.corners) in frames)


def _check_not_taken(record: Record) -> str:
    return f"{record.id}: the project has other decisions on these photos, and keeps them in place of this check."


def _digests(photos: Iterable[NamedPhoto]) -> set[str]:
    return {photo.digest for photo in photos}
