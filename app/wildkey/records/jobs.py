"""Turning the user's photos, folders and tables into jobs: one for each observation or plot visit."""

import logging
import os
import re
from collections import Counter, defaultdict
from collections.abc import Callable, Hashable, Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path, PureWindowsPath
from uuid import UUID

from wildkey.base.console import some_of
from wildkey.base.errors import InputError, PhotoError
from wildkey.base.files import as_unicode
from wildkey.cover.points import GivenPoints
from wildkey.photos.finding import FolderScan, is_exported_picture
from wildkey.photos.regions import Point, parse_corners
from wildkey.records.grouping import Grouping
from wildkey.records.record import ObservationRecord, PlotRecord, Record, derive_uid
from wildkey.records.table_photos import TablePhotos, open_photo_table, tables_in
from wildkey.tables import AS_IT_IS, TABLE_SUFFIXES, Row, Table, TableFile, TableOptions
from wildkey.tables.dates import read_dates
from wildkey.tables.headings import CORNER_COLUMNS, numbered_repeats
from wildkey.tables.near_misses import report_near_misses
from wildkey.tables.places import read_coordinates
from wildkey.tables.releves import read_plots

_ID_COLUMNS = ("observation_id", "quadrat_id", "plot_id")
_VISIT_DATE = re.compile(r"-\d{8}$")  # how PlantCLEF's quadrat ids end

log = logging.getLogger(__name__)


@dataclass
class Job:
    record: Record  # still without its answer
    paths: list[str]
    corners: list[Point] | None = None
    rows: list[Row] = field(default_factory=list)
    habitat: str = ""
    substrate: str = ""
    coordinates: tuple[float, float] | None = None  # for the model; a record has them only on request
    points: GivenPoints | None = None  # for cover

    def uid(self, record: Record, corners: Sequence[Point] | None) -> UUID:
        """From the photos' content, and from what tells two records of one photo apart: a frame, or a table's ids.

        It leaves out the date, so that correcting one doesn't make a new record. `corners` are the whole run's.
        """
        files = [PureWindowsPath(name) for name in record.filenames]
        ids = {row[column] for row in self.rows[:1] for column in _ID_COLUMNS}
        ids -= {"", files[0].name, files[0].stem}  # what Wildkey's own CSV holds where the user gave no id
        frame = sorted((float(x), float(y)) for x, y in self.corners or corners or ())
        photos = sorted(set(record.photo_hashes)) or [str(record.date), *(file.name for file in files)]
        return derive_uid(record.kind, photos, sorted(ids), frame)


@dataclass(frozen=True, slots=True)
class _Mention:
    """One photo, as one row names it."""

    photo: str
    row: Row
    date: str | None


@dataclass
class Jobs:
    """Records get their coordinates only `with_coordinates`, and only then are unreadable ones an error."""

    tables: TableOptions = AS_IT_IS
    with_coordinates: bool = False
    passed_over: frozenset[Path] = frozenset()  # photos in a folder that are to give no job
    jobs: list[Job] = field(default_factory=list)
    ignored: list[str] = field(default_factory=list)
    problems: list[str] = field(default_factory=list)
    _unread_places: list[str] = field(default_factory=list)

    def add_observations(
        self, sources: Sequence[Path], *, together: bool = False, grouping: Grouping | None = None
    ) -> None:
        """With `together`, the photos in one folder show one specimen, as do the photos named directly.

        With `grouping`, photos that no table groups are grouped by time and place.
        """
        groups: dict[Path, list[Path]] = defaultdict(list)
        for source, photo in self._photos(sources, self._add_observation_table):
            specimen = Path("specimen") if photo == source else _absolute(photo).parent
            groups[specimen if together else photo].append(photo)
        if grouping:
            groups = {photos[0]: photos for photos in grouping.specimens(groups)}
        for place, photos in groups.items():
            record = ObservationRecord(id=as_unicode(place.name), filenames=[as_unicode(photo) for photo in photos])
            self.jobs.append(Job(record, list(map(str, photos))))
        self._finish(sources)

    def add_plots(self, sources: Sequence[Path], open_table: Callable[[TableFile], Table] = read_plots) -> None:
        """`open_table` finds the table in a file, where it must hold more than the plots' names."""

        def add_table(path: Path) -> None:
            self._add_plot_table(open_table(TableFile(path, self.tables)))

        for photo in dict.fromkeys(photo for _, photo in self._photos(sources, add_table)):
            name = as_unicode(photo.stem)
            self.jobs.append(Job(PlotRecord(id=name, plot_id="", filenames=[as_unicode(photo)]), [str(photo)]))
        self._finish(sources)

    def _photos(self, sources: Sequence[Path], add_table: Callable[[Path], None]) -> Iterator[tuple[Path, Path]]:
        """Each loose photo with the source that it came from. Tables go to `add_table`."""
        for source in sources:
            if not source.exists():
                raise InputError(f"{source}: there is no such file or folder.")
            if tables := tables_in(source, test=True):
                add_table(tables[-1])
            elif source.is_dir():
                scan = FolderScan(source)
                self.ignored += scan.ignored
                self.problems += scan.problems
                yield from ((source, photo) for photo in scan.photos if photo not in self.passed_over)
            elif source.suffix.lower() in TABLE_SUFFIXES:
                add_table(source)
            elif len(sources) > 1 and is_exported_picture(source):  # as in `survey *.jpg`
                self.ignored.append(f"{source}: a picture that Wildkey drew.")
            else:
                yield source, source

    def _add_observation_table(self, path: Path) -> None:
        table, photos = open_photo_table(path, options=self.tables), self._table_photos(path)
        self._report_near_misses(table, "observation_id", "habitat", "substrate")
        groups = self._groups(table, photos, lambda _, row: row.identifier("observation_id") or (row["filename"],))
        for group in groups:
            name = group[0].row.identifier("observation_id") or PureWindowsPath(group[0].photo).name
            self._add(ObservationRecord(id=name, filenames=[]), group, photos)
        _report_repeats(path, groups)

    def _add_plot_table(self, table: Table) -> None:
        photos = self._table_photos(table.header.path)
        self._report_near_misses(table, "filename", "plot_id", "corners")
        # Rows that name only the photo continue the last plot in that photo.
        plot_in: dict[str, tuple[str, ...]] = {}

        def visit(photo: str, row: Row) -> Hashable:
            stated, last = (row["quadrat_id"], row["plot_id"], str(corners_of(row) or "")), plot_in.get(photo)
            if last is None or any(new and new != old for new, old in zip(stated, last, strict=True)):
                plot_in[photo] = stated
            return photo, plot_in[photo]

        groups = self._groups(table, photos, visit)
        for group in groups:
            first = group[0]
            quadrat, stem = first.row.identifier("quadrat_id"), PureWindowsPath(first.photo).stem
            plot = first.row.identifier("plot_id") or _VISIT_DATE.sub("", quadrat)
            name = quadrat or (stem if first.row.has("filename") else first.photo)
            self._add(PlotRecord(id=name, plot_id=plot, filenames=[]), group, photos).corners = corners_of(first.row)
        if not table.header.has("species|class_id"):
            _report_repeats(table.header.path, groups)
        if sum(group[0].row["plot_id"] == "NA" for group in groups) > 1:
            log.warning("%s: NA is read as one plot's name. For no plot, leave the cell empty.", table.header.path)

    def _table_photos(self, table: Path) -> TablePhotos:
        return TablePhotos(table, self.tables.photos, confined=self.tables.confined)

    def _report_near_misses(self, table: Table, *columns: str) -> None:
        wants_place = self.with_coordinates and not table.header.has("coordinates")
        report_near_misses(table.header, [*columns, "date", *("latitude", "longitude") * wants_place])

    def _groups(self, table: Table, photos: TablePhotos, key: Callable[[str, Row], Hashable]) -> list[list[_Mention]]:
        rows, groups = list(table), defaultdict(list)
        for row, date in zip(rows, read_dates(rows, self.tables.dates), strict=True):
            if not (names := photos.names(row)):
                self.problems.append(f"{row.place}: it names no photo.")
            for name in names:
                groups[key(name, row)].append(_Mention(name, row, date))
        return list(groups.values())

    def _add(self, record: Record, group: list[_Mention], photos: TablePhotos) -> Job:
        """Fill the record from the rows that make it up, and find its photos."""
        rows = list({id(mention.row): mention.row for mention in group}.values())
        row_of = {mention.photo: mention.row for mention in group}
        record.filenames, record.columns, record.date = list(row_of), _joined_cells(rows), self._date(record, group)
        job = Job(record, [], rows=rows, habitat=_first(rows, "habitat"), substrate=_first(rows, "substrate"))
        places = list(dict.fromkeys(filter(None, map(self._coordinates, rows))))
        job.coordinates = places[0] if places else None
        if self.with_coordinates:
            record.coordinates = job.coordinates
            if len(places) > 1:
                log.warning("%s: %s has rows with different coordinates; the first are used.", rows[0].place, record.id)
        for name, row in row_of.items():
            try:
                job.paths.append(photos.find(name, row))
            except PhotoError as error:
                record.errors.append(str(error))
        self.jobs.append(job)
        return job

    def _coordinates(self, row: Row) -> tuple[float, float] | None:
        try:
            return read_coordinates(row)
        except InputError as error:
            if self.with_coordinates:
                raise
            self._unread_places.append(str(error))
            return None

    def _date(self, record: Record, group: list[_Mention]) -> str | None:
        """A specimen may be photographed again days later, but one photo has one date."""
        first_dated: dict[str, _Mention] = {}
        for mention in group:
            if mention.date and (first := first_dated.setdefault(mention.photo, mention)).date != mention.date:
                raise mention.row.error(
                    f"{mention.photo} is dated {mention.date} here and {first.date} on line {first.row.line}; "
                    "correct one date, or if these are two photos of one name, write each with its folder"
                )
        dates = sorted({mention.date for mention in group if mention.date})
        if len(dates) > 1:
            log.warning(
                "%s: the rows of %s are one specimen, yet have the dates %s. The earliest is used.",
                *(group[0].row.place, record.id, some_of(dates)),
            )
        return dates[0] if dates else None

    def _finish(self, sources: Sequence[Path]) -> None:
        if not self.jobs:
            raise InputError(" ".join([f"Found no photos in {', '.join(map(str, sources))}.", *self.problems[:3]]))
        if unread := self._unread_places:
            log.warning("%s Such rows are used without their place (%d).", unread[0], len(unread))
        uses = Counter(job.record.id for job in self.jobs)
        names = numbered_repeats(_with_folder(job) if uses[job.record.id] > 1 else job.record.id for job in self.jobs)
        for job, name in zip(self.jobs, names, strict=True):
            job.record.id = name
            if isinstance(job.record, PlotRecord):
                job.record.plot_id = job.record.plot_id or name


def _with_folder(job: Job) -> str:
    """The photo's name after its folder's. Ids are published, so they hold no more of its path."""
    name = PureWindowsPath(job.record.filenames[0]) if job.rows else _absolute(Path(job.paths[0]))
    return as_unicode("/".join(part for part in name.parts[-2:] if part != name.anchor))


def _report_repeats(table: Path, groups: list[list[_Mention]]) -> None:
    counts = (Counter(mention.photo for mention in group) for group in groups)
    if repeated := [photo for count in counts for photo, rows in count.items() if rows > 1]:
        log.warning("%s: rows that name the same photo are read as one: %s.", table, some_of(repeated))


def _joined_cells(rows: list[Row]) -> dict[str, str]:
    """The user's own cells. Where the rows differ, all their values are kept."""
    values: dict[str, dict[str, None]] = defaultdict(dict)
    for row in rows:
        for heading, cell in row.as_typed().items():
            values[heading][cell] = None
    return {heading: "; ".join(filter(None, cells)) for heading, cells in values.items()}


def _first(rows: list[Row], column: str) -> str:
    return next(filter(None, (row[column] for row in rows)), "")


def corners_of(row: Row) -> list[Point] | None:
    text = row["corners"] or " ".join(row[column].replace(",", ".") for column in CORNER_COLUMNS).strip()
    try:
        return parse_corners(text) if text else None
    except InputError as error:
        raise row.error(str(error).rstrip(".")) from None


def _absolute(path: Path) -> Path:
    """With `..` worked out, but links left as they are named."""
    return Path(os.path.normpath(path.absolute()))
