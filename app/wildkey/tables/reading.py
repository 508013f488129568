"""Finding the table in a file as a spreadsheet or another program saved it."""

import logging
import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import islice
from pathlib import Path

from wildkey.base.errors import InputError, TooLargeError
from wildkey.tables.cells import PHOTO_NAME, Line
from wildkey.tables.headings import Header, squeeze
from wildkey.tables.near_misses import near_misses
from wildkey.tables.options import AS_IT_IS, TableOptions
from wildkey.tables.rows import Row
from wildkey.tables.text_files import DELIMITERS, choose_encoding, text_lines

WORKBOOK_SUFFIXES = frozenset({".xlsx", ".xlsm", ".xlsb", ".xls", ".ods"})
TABLE_SUFFIXES = frozenset({".csv", ".tsv", ".tab", ".txt"}) | WORKBOOK_SUFFIXES
MAX_COLUMNS = 100_000
HEADER_SEARCH_LINES = 30
TOTAL = re.compile(
    r"((grand |sub-? ?)?totals?|sum|summe|gesamt(summe|ergebnis)?|insgesamt|tota(al|le|lt)|i alt|summa|suma|somme"
    r"|total général|mean|average|mittelwert|moyenne)( ?[:(].*| \d+ \w+)?",
    re.IGNORECASE,
)
_RANK_COLUMN = frozenset("rank taxonrank kingdom class order family genus species subspecies variety form".split())
_RULE = re.compile(r":?-{3,}:?")  # the line under a Markdown table's header
_KEY_COLUMNS = ("filename", "quadrat_id", "plot_id", "observation_id", "species")

Reader = Callable[[], Iterator[Line]]

log = logging.getLogger(__name__)


class MissingColumnsError(InputError):
    """No line of the file heads the columns that were asked for."""


@dataclass(frozen=True)
class Table:
    """A header, and rows that are read afresh, one at a time, for each loop over them."""

    header: Header
    rows: Callable[[], Iterator[Row]]

    def __iter__(self) -> Iterator[Row]:
        return self.rows()


def read_table(path: Path, *required: str, options: TableOptions = AS_IT_IS) -> Iterator[Row]:
    """The rows under the line that heads each required column (`a|b`: either of two), and the most others."""
    return iter(TableFile(path, options).table(*required))


class TableFile:
    """`readers` holds each way to read the file: its sheets, or its possible separators."""

    def __init__(self, path: Path, options: TableOptions = AS_IT_IS) -> None:
        if not path.is_file():
            raise InputError(f"{path}: there is no such file.")
        self.path, self.options = path, options
        self.is_workbook = path.suffix.lower() in WORKBOOK_SUFFIXES
        self.encoding = "" if self.is_workbook else choose_encoding(path, options.encoding)
        self.readers: dict[str, Reader]
        if self.is_workbook:
            from wildkey.tables.workbooks import sheet_readers  # its library would slow every command's start

            self.readers = sheet_readers(path, options.sheet)
        else:
            self.readers = {mark: partial(text_lines, path, self.encoding, mark) for mark in DELIMITERS}
        self._tops: dict[str, list[list[str]]] = {}
        self._failures: list[InputError] = []
        self._encoding_is_guessed = not (self.is_workbook or options.encoding or self.encoding.startswith("utf"))

    def table(self, *required: str) -> Table:
        found, others = [], []
        for name in self.readers:
            top = self.top(name)
            for at, headings in enumerate(top):
                header = Header(self.path, headings)
                if all(map(header.has, required)) and not _is_data_with_a_rank(header, top[max(at - 1, 0) : at + 2]):
                    found.append((header, name, at))
                others.append(header)
        if not found:
            raise self._failures[0] if self._failures else self._missing(required, others)
        if self.is_workbook and self._failures:
            raise self._failures[0]
        # Headings as vague as `name` don't make a second table of a sheet of notes.
        found = [candidate for candidate in found if candidate[0].has_plainly(required)] or found
        header, name, at = max(found, key=lambda candidate: (candidate[0].known_columns, len(candidate[0].headings)))
        self.settle([name for _, name, _ in found])
        return Table(header, lambda: _rows(header, islice(self.readers[name](), at + 1, None)))

    def top(self, reader: str) -> list[list[str]]:
        """The first lines as one of the readers sees them, as far as it gets."""
        if reader not in self._tops:
            top = self._tops[reader] = []
            try:
                for _, cells in islice(self.readers[reader](), HEADER_SEARCH_LINES):
                    top.append(cells)
            except InputError as error:
                # Under the wrong separator, quotes seem stray and cells too long. Under tabs, neither is an error.
                if self.is_workbook or reader == "\t" or any(sum(map(bool, cells)) > 1 for cells in top):
                    self._failures.append(error)
            if any(len(cells) > MAX_COLUMNS for cells in top):
                raise TooLargeError(f"{self.path}: a line has more than {MAX_COLUMNS:,} cells.")
        return self._tops[reader]

    def settle(self, readers_with_a_table: Sequence[str]) -> None:
        """Before reading: refuse to choose between sheets, and say which encoding was guessed."""
        if self.is_workbook and len(sheets := dict.fromkeys(readers_with_a_table)) > 1:
            raise InputError(
                f"{self.path}: the sheets {' and '.join(sheets)} each hold a table. Name one with --sheet."
            )
        if self._encoding_is_guessed:
            log.warning("%s is read as %s. If its letters look wrong, give --encoding.", self.path, self.encoding)
            self._encoding_is_guessed = False

    def _missing(self, required: Sequence[str], lines: list[Header]) -> MissingColumnsError:
        wanted = " and ".join(column.replace("|", " or ") for column in required)
        likeliest = max(lines, key=lambda header: (header.known_columns, len(header.headings)), default=None)
        hints = near_misses(likeliest, "|".join(required).split("|")) if likeliest else {}
        hint = "".join(f" If {heading!r} is the {column}, rename it." for column, heading in hints.items())
        return MissingColumnsError(f"{self.path}: found no header line with {wanted}.{hint}")


def _is_data_with_a_rank(line: Header, neighbours: list[list[str]]) -> bool:
    """A checklist's rows hold the word `species` as their rank, which doesn't make one of them the header."""
    if line.known_columns > 1 or len(line.headings) < 2:
        return False
    return any(
        cells != line.headings and at < len(cells) and squeeze(cells[at]) in _RANK_COLUMN
        for at in line.positions("species")[:1]
        for cells in neighbours
    )


def _rows(header: Header, lines: Iterator[Line]) -> Iterator[Row]:
    width = len(header.headings)
    for number, cells in lines:
        row = Row(header, number, cells if len(cells) == width else (cells + [""] * width)[:width])
        if len(cells) > width and any(cells[width:]):
            raise row.error("it has more cells than the header; put quotes around a cell that holds the separator")
        if TOTAL.fullmatch(first := next(filter(None, cells))) and _is_total(row, first):
            log.warning("%s: this row is a total, and is left out.", row.place)
        elif _RULE.fullmatch(first) and all(map(_RULE.fullmatch, filter(None, cells))):
            continue
        elif row.cells != header.headings:  # joined files repeat their header
            yield row


def _is_total(row: Row, word: str) -> bool:
    """The word stands where a photo, plot or species should, or the row names none."""
    keys = [key for column in _KEY_COLUMNS if (key := row[column]) and not key.isdecimal()]
    return (word in keys or not keys) and not any(map(PHOTO_NAME.search, row.cells))
