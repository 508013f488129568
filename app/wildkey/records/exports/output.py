"""Choosing a format and a place for a run's records."""

import io
import logging
import sys
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import TextIO

from wildkey.base.console import printable_lines, some_of
from wildkey.base.errors import InputError
from wildkey.model.info import Task
from wildkey.photos.formats import PHOTO_SUFFIXES
from wildkey.records.exports import matrix, media, pictures, releve_tables, submissions, text
from wildkey.records.exports.community import Community
from wildkey.records.exports.darwin_core import write_archive
from wildkey.records.exports.eml import Dataset
from wildkey.records.exports.guard import Guard, OutputFiles, check_output_folder
from wildkey.records.exports.inaturalist import write_inaturalist
from wildkey.records.exports.spreadsheet import write_csv
from wildkey.records.places import Disclosure, without_written_positions
from wildkey.records.plot_ids import with_one_spelling, with_telling_id
from wildkey.records.record import ObservationRecord, PlotRecord, Record, as_plot

SAVED_RUN_FORMATS = ("json", "jsonl")  # these hold records whole
SUBMISSION_FORMATS = ("fungiclef", "plantclef")

_COMMON = ("table", *SAVED_RUN_FORMATS, "csv", "dwca", "inaturalist")
_COMMUNITY_FORMATS = (*matrix.FORMATS, *releve_tables.FORMATS)
FORMATS_WITH_PLACES = (*_COMMON[1:], *_COMMUNITY_FORMATS)
_FOR_DATABASES = ("dwca", "inaturalist", *releve_tables.FORMATS)  # which other people read
_FORMATS: dict[Task, tuple[str, ...]] = {
    "fungi": (*_COMMON, "fungiclef"),
    "plants": (*_COMMON, *_COMMUNITY_FORMATS, "pictures", "plantclef"),
    "cover": (*_COMMON, *_COMMUNITY_FORMATS, "pictures"),
}
PROJECT_FORMATS = {task: (*formats, "photos") for task, formats in _FORMATS.items()}
_FORMAT_OF_SUFFIX = {".txt": "table", ".json": "json", ".jsonl": "jsonl", ".csv": "csv", ".zip": "dwca"}

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Output:
    format: str
    path: Path | None
    guard: Guard
    dataset: Dataset
    disclosure: Disclosure

    @classmethod
    def choose(
        cls,
        task: Task,
        name: str | None,
        path: Path | None,
        guard: Guard,
        dataset: Dataset,
        disclosure: Disclosure,
        *,
        of_project: bool = False,
    ) -> "Output":
        """Checks the choice before any work is done."""
        name = name.lower() if name else _FORMAT_OF_SUFFIX.get(path.suffix.lower()) if path else "table"
        formats = (PROJECT_FORMATS if of_project else _FORMATS)[task]
        if name is None or name not in formats:
            raise InputError(f"Choose a --format from: {', '.join(formats)}.")
        if path is None:
            if name in ("dwca", *_COMMUNITY_FORMATS, "pictures", "photos"):
                raise InputError(f"--format {name} needs --out.")
        elif name == "pictures":
            pictures.check_folder(path)
        elif name == "photos":
            check_output_folder(path, "photos")
        elif name in _COMMUNITY_FORMATS:
            for target in (matrix if name in matrix.FORMATS else releve_tables).files_of(name, path).values():
                check_output_file(target, guard)
        else:
            check_output_file(path, guard)
        return cls(name, path, guard, dataset, disclosure)

    def write(
        self, records: Iterable[Record], user_columns: Sequence[str], jpeg_of: media.JpegSource | None = None
    ) -> None:
        """All of the format's files are written, or none. A project gives its photos through `jpeg_of`."""
        if self.format in ("csv", *_FOR_DATABASES, *matrix.FORMATS, "plantclef"):
            records = _reporting_other_labels(records)
        if self.format in _FOR_DATABASES and not self.disclosure.is_exact:
            records = map(without_written_positions, records)
        if self.format in ("dwca", *_COMMUNITY_FORMATS):
            records = with_one_spelling(records)
        plots: Iterable[PlotRecord] = (as_plot(each) for each in records if not isinstance(each, ObservationRecord))
        if self.format == "matrix-cover":
            plots = map(with_telling_id, plots)
        with self.guard.files() as files:
            if self.path and self.format == "dwca":
                write_archive(records, files.add(self.path), self.dataset, self.path.stem, with_media=bool(jpeg_of))
            elif self.path and self.format in matrix.FORMATS:
                matrix.write_matrix(self.format, Community(plots), files, self.path, user_columns)
            elif self.path and self.format in releve_tables.FORMATS:
                releve_tables.write_releves(self.format, Community(plots), files, self.path, user_columns)
            elif self.path and self.format == "pictures":
                pictures.write_pictures(plots, files, self.path)
            elif self.path and jpeg_of and self.format == "photos":
                media.write_photos(records, self.path, jpeg_of)
            else:
                with open_text(files, self.path, self.format) as file:
                    self._write_text(records, file, user_columns)

    def _write_text(self, records: Iterable[Record], file: TextIO, user_columns: Sequence[str]) -> None:
        match self.format:
            case "table":
                text.write_readable(records, file)
            case "json":
                text.write_json(records, file)
            case "jsonl":
                text.write_json_lines(records, file)
            case "csv":
                write_csv(records, file, user_columns)
            case "inaturalist":
                write_inaturalist(records, file)
            case "fungiclef":
                submissions.write_fungiclef((each for each in records if isinstance(each, ObservationRecord)), file)
            case "plantclef":
                submissions.write_plantclef((each for each in records if isinstance(each, PlotRecord)), file)


def check_output_file(path: Path, guard: Guard) -> None:
    if path.suffix.lower() in PHOTO_SUFFIXES:
        raise InputError(f"--out {path} is a photo's name. Choose another name.")
    guard.check(path)


@contextmanager
def open_text(files: OutputFiles, path: Path | None, format: str) -> Iterator[TextIO]:
    """Standard output, where there is no path."""
    if path:
        # The byte order mark tells Excel that a CSV is UTF-8.
        with files.text(path, "utf-8-sig" if format == "csv" else "utf-8") as file:
            yield file
    else:  # the table has styles of its own, and cleans users' text itself
        yield _Terminal() if sys.stdout.isatty() and format != "table" else sys.stdout


def _reporting_other_labels(records: Iterable[Record]) -> Iterator[Record]:
    labels: set[str] = set()
    for record in records:
        named = [record.named] if isinstance(record, ObservationRecord) else as_plot(record).present
        labels.update(taxon.species for taxon in named if taxon and not taxon.is_taxon)
        yield record
    if labels:
        log.warning("These labels aren't organisms, so they aren't written as species: %s.", some_of(sorted(labels)))


class _Terminal(io.StringIO):
    """Standard output, without the control characters that users' text may hold."""

    def write(self, text: str) -> int:
        return sys.stdout.write(printable_lines(text))
