"""Labelled photos, from a folder of species folders, a table or an official download."""

import logging
import os
import sys
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from operator import itemgetter
from pathlib import Path, PureWindowsPath

from wildkey.base.console import some_of
from wildkey.base.errors import InputError, PhotoError
from wildkey.base.files import as_unicode
from wildkey.photos.finding import FolderScan
from wildkey.photos.marks import Mark
from wildkey.records.table_photos import TablePhotos, is_web_address, open_photo_table, tables_in
from wildkey.tables import AS_IT_IS, Row, Table, TableOptions
from wildkey.tables.dates import DateColumn, date_text
from wildkey.tables.headings import CORNER_COLUMNS, Origin
from wildkey.tables.near_misses import report_near_misses
from wildkey.tables.places import read_coordinates
from wildkey.taxonomy.names import is_binomial, tidy
from wildkey.taxonomy.taxa import Taxa, Taxon
from wildkey_training.class_lists import folder_namer
from wildkey_training.labels import (
    guesses_left_out,
    is_unchecked_guess,
    is_unmarked,
    names_a_species,
    report_own_checked_column,
    taxon_of,
)
from wildkey_training.mark_columns import MarkColumns

# Rows that agree in these columns have the same label.
_TAXON_COLUMNS = (
    "species scientific_name scientific_name_authorship common_name genus family kingdom taxon_rank taxon_id class_id "
    "gbif_id known_poisonous model_species shortlist"
).split()
_OTHER_COLUMNS = "observation_id date latitude longitude habitat substrate author license source".split()
_PLOT_COLUMNS = "quadrat_id|plot_id|area_share|cover"
_MOST_SLIPS = 0.05  # a table in which a greater share of the photos has several species is one of plots

_Key = tuple[str, Mark | int | None]  # a photo's path, and what tells its rows apart

log = logging.getLogger(__name__)


@dataclass(slots=True)
class Example:
    path: str
    label: int
    observation_id: str = ""
    author: str = ""
    license: str = ""
    source: str = ""
    name: str = ""  # the file as a person would look for it, from its table or training folder
    photo_id: str = ""  # the table's own id for the photo
    date: str = ""  # ISO 8601: a day, a month, a year or a range
    coordinates: tuple[float, float] | None = None
    habitat: str = ""
    substrate: str = ""
    mark: Mark | None = None  # where the species grows, if the photo shows a whole plot


@dataclass
class Examples:
    """Starts from a bundle's `taxa` to keep its labels; new species follow them."""

    taxa: Taxa = field(default_factory=Taxa)
    items: list[Example] = field(default_factory=list)
    ignored: list[str] = field(default_factory=list)
    problems: list[str] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    may_be_plots: bool = True  # otherwise a photo under two species is kept, for the training report to point out
    _spellings: dict[int, set[str]] = field(default_factory=lambda: defaultdict(set))

    @classmethod
    def read(
        cls,
        sources: Sequence[Path],
        options: TableOptions = AS_IT_IS,
        known: Taxa | None = None,
        *,
        may_be_plots: bool = True,
    ) -> "Examples":
        examples = cls(Taxa() if known is None else known.copy(), may_be_plots=may_be_plots)
        for source in sources:
            tables = tables_in(source, test=False) or ([] if source.is_dir() else [source])
            for path in tables:
                _TableReader(examples, open_photo_table(path, "species|class_id", options=options), options).read()
            if not tables:
                examples._add_folder(source)
        if not examples.items:
            named = ", ".join(map(str, sources))
            raise InputError("\n".join([f"Found no labelled photo in {named}.", *examples.problems[:5]]))
        for spellings in examples._spellings.values():
            if len(spellings) > 1:
                examples.notes.append(f"Read as one species: {'; '.join(sorted(spellings))}")
        names = (examples.taxa[label].species for label in examples._spellings)
        if odd := [name for name in names if not is_binomial(name)]:
            examples.notes.append(f"Kept as written, though not a genus and an epithet: {some_of(odd)}")
        return examples

    def include(self, taxon: Taxon, as_written: str) -> int:
        label = self.taxa.include(taxon)
        self._spellings[label].add(as_written)
        return label

    def _add_folder(self, root: Path) -> None:
        scan, taxon_named = FolderScan(root), folder_namer(root)
        self.ignored += scan.ignored
        self.problems += scan.problems
        photos_in: dict[Path, list[Path]] = {folder: [] for folder in scan.folders if folder.parent == root}
        for photo in scan.photos:
            if photo.parent == root:
                self.problems.append(f"{photo}: it lies in no species folder.")
            else:
                photos_in[root / photo.relative_to(root).parts[0]].append(photo)
        for folder, photos in photos_in.items():
            nested = [photo for photo in photos if photo.parent != folder]
            if nested and nested == photos and " " not in tidy(folder.name):
                raise InputError(
                    f"{folder} holds only other folders, such as {nested[0].parent.name}, and isn't named like a "
                    "species. Name the folder that holds the species folders."
                )
            if nested:
                self.notes.append(f"{len(nested)} photos in subfolders of {folder} count as that species.")
            name = as_unicode(folder.name)
            label = self.include(taxon_named(name), name)
            self.items += (
                Example(str(photo), label, name=as_unicode(photo.relative_to(root).as_posix())) for photo in photos
            )


class _TableReader:
    """Adds one table's photos. A date or place that can't be read is reported and left out."""

    def __init__(self, examples: Examples, table: Table, options: TableOptions) -> None:
        self._examples, self._table, self._options = examples, table, options
        header = table.header
        self._path, self._photos = header.path, TablePhotos(header.path, options.photos)
        self._taxon_cells = itemgetter(*(at for column in _TAXON_COLUMNS for at in header.positions(column)))
        self._links = header.positions("source")
        self._has_corners = header.has("corners") or all(map(header.has, CORNER_COLUMNS))
        self._marks = MarkColumns.of(header) if examples.may_be_plots else MarkColumns([])
        self._unmarked_places: dict[_Key, str] = {}  # in a table with marks, where each row without one stands
        self._labels: dict[object, int | None] = {}
        self._found: dict[_Key, Example] = {}
        self._disputed: dict[_Key, str] = {}  # a photo or mark with several species, and where that shows
        self._counts: Counter[str] = Counter()
        self._first_bad_place = ""

    def read(self) -> None:
        header = self._table.header
        report_near_misses(header, [*_OTHER_COLUMNS, "known_poisonous", "common_name", "genus", "family"])
        if header.origin is Origin.WILDKEY and header.has("threshold"):
            raise self._plots_error("it is the CSV of a survey")
        may_hold_guesses = header.origin is Origin.WILDKEY or header.has("identified_by|checked")
        rows: Iterable[Row] = self._table
        if self._marks.layouts:
            self._marks = self._marks.without_map_coordinates(rows := list(rows))
        for row in rows:
            if may_hold_guesses and is_unchecked_guess(row):
                self._counts["guesses"] += 1
            else:
                self._counts["unmarked"] += may_hold_guesses and is_unmarked(row)
                self._add(row)
        self._leave_out_unmarked_plots()
        self._leave_out_disputed()
        self._resolve_dates()
        self._report()
        self._examples.items += self._found.values()

    def _add(self, row: Row) -> None:
        mark = self._marks.read(row)
        if not self._marks.layouts and self._has_corners and (row["corners"] or row["x4"]):
            raise self._plots_error(f"line {row.line} gives corners")
        if not (names := self._photos.names(row)):
            self._examples.problems.append(f"{row.place}: it lacks a filename.")
        elif (label := self._label(row)) is None:
            self._examples.problems.append(f"{row.place}: it lacks a species.")
        else:
            for name in names:
                try:
                    self._add_photo(self._photos.find(name, row), name, label, mark, row)
                except PhotoError as error:
                    self._examples.problems.append(str(error))

    def _label(self, row: Row) -> int | None:
        if (cells := self._taxon_cells(row.cells)) not in self._labels:
            # An iNaturalist export gives no rank, but names a genus or a family with one word.
            is_higher = row.is_above_species or (row.header.origin is Origin.INATURALIST and " " not in row.species)
            taxon = taxon_of(row) if names_a_species(row) and (row["class_id"] or not is_higher) else None
            try:
                self._labels[cells] = None if taxon is None else self._examples.include(taxon, row.species)
            except InputError as error:
                raise row.error(str(error).rstrip(".")) from None
        return self._labels[cells]

    def _add_photo(self, path: str, name: str, label: int, mark: Mark | None, row: Row) -> None:
        key: _Key = (path, mark if self._examples.may_be_plots else label)
        if self._marks.layouts and mark is None:
            self._unmarked_places[key] = row.place
        if (earlier := self._found.get(key)) is not None:
            if earlier.label == label:
                self._counts["repeats"] += 1
            else:
                both = " and ".join(self._examples.taxa[one].species for one in (earlier.label, label))
                self._disputed.setdefault(
                    key, f"line {row.line}: {'the mark on ' * bool(mark)}{name} is labelled both {both}"
                )
            return
        self._found[key] = Example(
            path,
            label,
            row.identifier("observation_id"),
            sys.intern(row["author"]),
            sys.intern(row["license"]),
            next((row.cells[at] for at in self._links if is_web_address(row.cells[at])), ""),
            self._relative_name(name, path),
            row.identifier("photo_id"),
            sys.intern(date_text(row)),  # as typed, until the whole column has been seen
            self._coordinates(row),
            sys.intern(row["habitat"]),
            sys.intern(row["substrate"]),
            mark,
        )

    def _relative_name(self, name: str, path: str) -> str:
        if name[0] not in "/\\" and ":" not in name and "." in name:
            return name.replace("\\", "/")
        folder = os.path.normpath((self._options.photos or self._path.parent).absolute())
        file = Path(os.path.normpath(Path(path).absolute()))
        return as_unicode(
            file.relative_to(folder).as_posix() if file.is_relative_to(folder) else PureWindowsPath(path).name
        )

    def _coordinates(self, row: Row) -> tuple[float, float] | None:
        try:
            return read_coordinates(row)
        except InputError as error:
            self._counts["places"] += 1
            self._first_bad_place = self._first_bad_place or str(error)
            return None

    def _leave_out_unmarked_plots(self) -> None:
        """A row without a mark would teach the whole plot as one species."""
        marked = {example.path for example in self._found.values() if example.mark}
        all_are_plots = self._has_corners or self._table.header.has(_PLOT_COLUMNS)
        for key, place in self._unmarked_places.items():
            if all_are_plots or key[0] in marked:
                del self._found[key]
                self._disputed.pop(key, None)
                self._examples.problems.append(f"{place}: it lacks a box or a point.")

    def _leave_out_disputed(self) -> None:
        whole = [dispute for key, dispute in self._disputed.items() if not self._found[key].mark]
        if whole and (self._table.header.has(_PLOT_COLUMNS) or len(whole) > _MOST_SLIPS * len(self._found)):
            raise self._plots_error(f"on {whole[0]}")
        for key, dispute in self._disputed.items():
            del self._found[key]
            self._examples.problems.append(f"{self._path}, {dispute}.")

    def _resolve_dates(self) -> None:
        column = DateColumn.of((example.date for example in self._found.values()), self._options.dates)
        unread = 0
        for example in self._found.values():
            unread += example.date in column.causes
            example.date = column.iso.get(example.date, "")
        if unread:
            cause = next(iter(column.causes.values()))
            log.warning("%s: %s. Such photos are used without their date (%d).", self._path, cause, unread)

    def _report(self) -> None:
        if guesses := self._counts["guesses"]:
            message = guesses_left_out(self._table.header, guesses)
            if not self._found:
                raise InputError(message)
            log.warning("%s", message)
        if places := self._counts["places"]:
            log.warning("%s Such photos are used without their place (%d).", self._first_bad_place, places)
        if repeats := self._counts["repeats"]:
            log.warning("%s: rows that repeat an earlier row's photo count once (%d).", self._path, repeats)
        report_own_checked_column(self._path, self._counts["unmarked"])

    def _plots_error(self, sign: str) -> InputError:
        return InputError(
            f"{self._path} looks like a table of plots: {sign}. Each photo here must show one species, "
            "unless its rows give a box (left, top, right, bottom) or a point (x, y) on each plant. "
            "Labelled plots go to `wildkey evaluate` and `wildkey fit-threshold`, with a plants bundle."
        )
