"""Tables of plots. A wide relevé table, of species by plots or plots by species, is read as if it were long."""

import logging
from collections import Counter
from collections.abc import Callable
from functools import cached_property
from pathlib import Path

from wildkey.base.console import some_of
from wildkey.base.errors import InputError, TooLargeError
from wildkey.tables.cells import PHOTO_NAME, Line
from wildkey.tables.cover import parse_presence
from wildkey.tables.headings import COLUMN_OF, CORNER_COLUMNS, Header, squeeze
from wildkey.tables.latin import is_site_label, looks_latin, undotted
from wildkey.tables.reading import TOTAL, MissingColumnsError, Table, TableFile
from wildkey.tables.rows import MISSING, Row

PLOT_NAME = "filename|quadrat_id|plot_id"
LISTED_BY = "Listed by"  # in the relevé tables that Wildkey writes: person or model
MAX_WIDE_CELLS = 20_000_000
_NAMING_COLUMNS = ("filename", "quadrat_id", "plot_id")
_SITE_COLUMNS = {
    *_NAMING_COLUMNS,
    *CORNER_COLUMNS,
    *"transect date corners latitude longitude habitat substrate".split(),
}

log = logging.getLogger(__name__)


def is_present(row: Row) -> bool:
    """False where the row's cover is a zero, a dot or a dash, or its `present` cell says no."""
    for cell in filter(None, (row["present"], row["cover"])):
        if (present := parse_presence(cell)) is None:
            raise row.error(_no_cover(cell))
        if not present:
            return False
    return True


def read_releves(file: TableFile, is_name: Callable[[str], bool] = looks_latin) -> Table:
    """A table with a row for each plot and species. `is_name` finds the species in a wide table."""
    try:
        long = file.table(PLOT_NAME, "species|class_id")
    except MissingColumnsError:
        if wide := _wide_table(file, is_name):
            return wide
        raise
    # In a table of plots by species, a column headed `name` or `species` holds the plots' names or counts.
    if sum(map(is_name, long.header.headings)) > 1 and not any(is_name(row.species) for row in long):
        return _wide_table(file, is_name) or long
    return long


def read_plots(file: TableFile) -> Table:
    """A table that lists plots, or else the plots of a relevé table."""
    try:
        listed = file.table(PLOT_NAME)
    except MissingColumnsError:
        if wide := _wide_table(file, looks_latin):
            return wide
        raise
    # A line that starts with `plot` may also head the columns of a table of species by plots.
    first_cells = [cells[0] for reader in file.readers for cells in file.top(reader) if len(cells) > 1]
    if listed.header.known_columns == 1 and any(looks_latin(cell) for cell in first_cells):
        return _wide_table(file, looks_latin) or listed
    return listed


def _wide_table(file: TableFile, is_name: Callable[[str], bool]) -> Table | None:
    grids = {}
    for reader in file.readers:
        if any(len(cells) > 1 for cells in file.top(reader)):
            try:
                lines = _whole(file, reader)
            except TooLargeError:
                raise
            except InputError:  # the wrong separator
                continue
            if grid := _Grid.find(file.path, lines, is_name):
                grids[reader] = grid
    if not grids:
        return None
    file.settle(list(grids))
    table = max(grids.values(), key=lambda grid: grid.size).as_long_table()
    return table if next(iter(table), None) else None


def _whole(file: TableFile, reader: str) -> list[Line]:
    lines, width = [], 0
    for number, cells in file.readers[reader]():
        lines.append((number, cells))
        if len(lines) * (width := max(width, len(cells))) > MAX_WIDE_CELLS:
            raise TooLargeError(
                f"{file.path} has no filename and species columns, and a wide relevé table may have at most "
                f"{MAX_WIDE_CELLS:,} cells."
            )
    return [(number, cells + [""] * (width - len(cells))) for number, cells in lines]


class _Grid:
    """A wide table, turned if need be so that each series is a species or a fact about the plots."""

    def __init__(self, path: Path, lines: list[Line], is_name: Callable[[str], bool], *, turned: bool, at: int) -> None:
        """The labels stand in column `at`, or in line `at` of a table that has to be `turned`."""
        self._path, self._is_name, self._turned = path, is_name, turned
        self._numbers = [number for number, _ in lines[at + 1 if turned else 0 :]]
        series = zip(*(cells for _, cells in lines[at:]), strict=True) if turned else (cells[at:] for _, cells in lines)
        self._labels, self._values = [], []
        for label, *values in series:
            self._labels.append(undotted(label))
            self._values.append(values)
        self._first_species = next(place for place, label in enumerate(self._labels) if is_name(label))

    @classmethod
    def find(cls, path: Path, lines: list[Line], is_name: Callable[[str], bool]) -> "_Grid | None":
        named = [
            (line, column)
            for line, (_, cells) in enumerate(lines)
            for column, cell in enumerate(cells)
            if len(cell) > 2 and cell[0].isalpha() and is_name(cell)
        ]
        if not named:
            return None
        [(line, across)] = Counter(line for line, _ in named).most_common(1)
        [(column, down)] = Counter(column for _, column in named).most_common(1)
        turned = across > down or (across == down and column > 0 and line < len(lines) - 1)
        if not turned and column > 0 and not any(any(cells[column + 1 :]) for _, cells in lines):
            lines, column = [(number, [cells[column], *cells[:column]]) for number, cells in lines], 0
        grid = cls(path, lines, is_name, turned=turned, at=line if turned else column)
        names_its_plots = any(COLUMN_OF.get(squeeze(label)) in _NAMING_COLUMNS for label in grid._labels)
        return grid if (grid._first_species > 0 or names_its_plots) and grid.size else None

    @cached_property
    def size(self) -> int:
        """How many cells beside the species read as a cover."""
        return sum(
            parse_presence(cell) is not None for values in self._values[self._first_species :] for cell in values
        )

    def as_long_table(self) -> Table:
        if LISTED_BY in self._labels and "model" in self._values[self._labels.index(LISTED_BY)]:
            raise InputError(f"{self._path} holds a model's lists that nobody checked. Export it with --checked.")
        facts = self._facts()
        plots = self._plots(facts)
        species = self._species(plots)
        header = Header(self._path, [*facts, "species", "cover"])
        rows = []
        seen: set[tuple[str, ...]] = set()
        for plot in plots:
            site = tuple(values[plot] for values in facts.values())
            if site in seen:
                raise InputError(f"{self._path}: two plots are both named {site[0]!r}. Give each its own name.")
            seen.add(site)
            covers = ((at, self._values[at][plot]) for at in species)
            found = [(at, cover) for at, cover in covers if cover not in MISSING and parse_presence(cover)]
            rows += [Row(header, self._line(at, plot), [*site, self._labels[at], cover]) for at, cover in found]
            if not found:
                rows.append(Row(header, self._line(0, plot), [*site, "", ""]))
        return Table(header, lambda: iter(rows))

    def _facts(self) -> dict[str, list[str]]:
        """The series that Wildkey has a column for. If none names the plots, the first full one does."""
        facts: dict[str, list[str]] = {}
        for label, values in zip(self._labels, self._values, strict=True):
            column = COLUMN_OF.get(squeeze(label), squeeze(label))
            if column in _SITE_COLUMNS and any(values):
                facts.setdefault(column, values)
        above = range(self._first_species)
        photos = (at for at in above if any(map(PHOTO_NAME.search, self._values[at])))
        if (at := next(photos, None)) is not None:
            facts.setdefault("filename", self._values[at])
        if not facts.keys() & set(_NAMING_COLUMNS):
            at = max(above, key=lambda at: len(set(self._values[at]) - {""}))
            if self._turned and self._labels[at] == "visit":
                raise InputError(
                    f"{self._path} is a matrix that Wildkey wrote, which doesn't say whose lists a person checked. "
                    "Give the checked run or its CSV. If you made this table yourself, rename `visit` to `quadrat_id`."
                )
            facts["quadrat_id"] = self._values[at]
        return facts

    def _plots(self, facts: dict[str, list[str]]) -> list[int]:
        """The positions, within a series, of the plots: all but such things as a layer, a frequency or a total."""
        names = next(facts[column] for column in _NAMING_COLUMNS if column in facts)
        plots, others = [], []
        for plot, name in enumerate(names):
            cells = [values[plot] for values in self._values[self._first_species :]]
            is_label = squeeze(name) in COLUMN_OF or (name.isalpha() and is_site_label(name))
            if name and not is_label and not TOTAL.fullmatch(name):
                plots.append(plot)
            elif any(cells):
                others.append(name or "one with no name")
        if others:
            log.warning("%s: these aren't read as plots: %s.", self._path, some_of(others))
        return plots

    def _species(self, plots: list[int]) -> list[int]:
        """The series that are species. A name that isn't Latin counts if it stands among them and has covers."""
        species, others = [], []
        for at, label in enumerate(self._labels):
            cells = {plot: cell for plot in plots if (cell := self._values[at][plot]) not in MISSING}
            unreadable = next((plot for plot, cell in cells.items() if parse_presence(cell) is None), None)
            is_site_data = (
                not label or is_site_label(label) or TOTAL.fullmatch(label) or label.lower() in CORNER_COLUMNS
            )
            if self._is_name(label) and unreadable is not None:
                raise InputError(f"{self._path}, line {self._line(at, unreadable)}: {_no_cover(cells[unreadable])}.")
            if self._is_name(label) or (at > self._first_species and unreadable is None and not is_site_data):
                species.append(at)
            elif cells and at > 0 and squeeze(label) not in COLUMN_OF:
                others.append(label or "one with no name")
        if odd := [self._labels[at] for at in species if not self._is_name(self._labels[at])]:
            log.warning("%s: these are read as species, though they look like none: %s.", self._path, some_of(odd))
        if others:
            log.warning("%s: these aren't read as species: %s.", self._path, some_of(others))
        return species

    def _line(self, series: int, plot: int) -> int:
        return self._numbers[plot if self._turned else series]


def _no_cover(cell: str) -> str:
    return f"{cell[:40]!r} isn't a cover; write a percentage or a Braun-Blanquet code, or 0 or a dot for absent"
