"""The sheets of .xlsx, .xls and .ods workbooks as lines of cells."""

import logging
import zipfile
from collections import defaultdict
from collections.abc import Callable, Iterator
from functools import cache, partial
from pathlib import Path
from xml.etree.ElementTree import ParseError, iterparse

from python_calamine import (
    CalamineError,
    CalamineSheet,
    CalamineWorkbook,
    PasswordError,
    SheetTypeEnum,
    SheetVisibleEnum,
)

from wildkey.base.errors import InputError, TooLargeError
from wildkey.tables.cells import Line, clean

MAX_SHEET_CELLS = 50_000_000
_ODS = "{urn:oasis:names:tc:opendocument:xmlns:table:1.0}"

Merges = dict[int, dict[int, int]]  # first row -> column -> last row, counted from 0

log = logging.getLogger(__name__)


def sheet_readers(path: Path, wanted: str | None) -> dict[str, Callable[[], Iterator[Line]]]:
    """A reader for the wanted sheet, by name or number, or else for each visible one."""
    try:
        workbook = CalamineWorkbook.from_path(path)
    except PasswordError:
        raise InputError(f"{path}: the workbook has a password. Save a copy without one.") from None
    except (CalamineError, OSError):
        raise InputError(f"{path}: this isn't a readable {path.suffix.lower()} workbook.") from None
    sheets = [sheet for sheet in workbook.sheets_metadata if sheet.typ == SheetTypeEnum.WorkSheet]
    names = [sheet.name for sheet in sheets if sheet.visible == SheetVisibleEnum.Visible]
    if wanted is not None:
        names = [_chosen(path, wanted, [sheet.name for sheet in sheets], names)]
    load = cache(partial(_load, path, workbook))
    return {name: partial(_lines, partial(load, name)) for name in names}


def _chosen(path: Path, wanted: str, names: list[str], visible: list[str]) -> str:
    choices = {str(number): name for number, name in enumerate(visible, start=1)}
    choices |= {name.strip().casefold(): name for name in names}
    if name := choices.get(wanted.strip().casefold()):
        return name
    if len(names) != 1:
        raise InputError(f"{path} has no sheet {wanted!r}. Its sheets are {', '.join(names)}.")
    # One --sheet serves all of a command's tables, so it may be meant for another.
    log.warning("%s has no sheet %r, so its only sheet, %s, is read.", path, wanted, names[0])
    return names[0]


def _load(path: Path, workbook: CalamineWorkbook, name: str) -> tuple[CalamineSheet, Merges]:
    is_ods = path.suffix.lower() == ".ods"
    too_large = TooLargeError(
        f"{path}: sheet {name} spans more than {MAX_SHEET_CELLS:,} cells. Delete any stray cell far from the table, "
        "or save the table as CSV."
    )
    try:
        sheet = workbook.get_sheet_by_name(name, load_merged_cells=not is_ods)
        merges = _ods_merges(path, name) if is_ods else _merges(sheet)
    except (CalamineError, ParseError, zipfile.BadZipFile, KeyError, ValueError) as error:
        raise too_large if "limit" in str(error) else InputError(f"{path}: sheet {name} is damaged.") from None
    if sheet.total_height * sheet.width > MAX_SHEET_CELLS:
        raise too_large
    return sheet, merges


def _lines(load: Callable[[], tuple[CalamineSheet, Merges]]) -> Iterator[Line]:
    """A cell that is merged downward counts for each of its rows."""
    sheet, merges = load()
    first_column = sheet.start[1] if sheet.start else 0
    carried: dict[int, tuple[int, str]] = {}  # position -> the last row that gets the text, and the text
    for row, values in enumerate(sheet.iter_rows()):
        cells = ["" if value == "" else clean(value) for value in values]
        for column, last_row in merges.get(row, {}).items():
            if 0 <= (at := column - first_column) < len(cells):
                carried[at] = last_row, cells[at]
        if any(cells):
            for at, (last_row, text) in carried.items():
                if row <= last_row:
                    cells[at] = text
            yield row + 1, cells


def _merges(sheet: CalamineSheet) -> Merges:
    merges: Merges = defaultdict(dict)
    for (row, column), (last_row, _) in sheet.merged_cell_ranges:
        merges[row][column] = last_row
    return merges


def _ods_merges(path: Path, name: str) -> Merges:
    """Calamine doesn't give these for OpenDocument files."""
    merges: Merges = defaultdict(dict)
    row, is_wanted = 0, False
    with zipfile.ZipFile(path) as archive, archive.open("content.xml") as content:
        for event, element in iterparse(content, ("start", "end")):
            if event == "start" and element.tag == f"{_ODS}table":
                row, is_wanted = 0, element.get(f"{_ODS}name") == name
            elif event == "end" and element.tag == f"{_ODS}table-row":
                column = 0
                for cell in element:
                    repeats = int(cell.get(f"{_ODS}number-columns-repeated", 1))
                    if is_wanted and (rows := int(cell.get(f"{_ODS}number-rows-spanned", 1))) > 1:
                        merges[row][column] = row + rows - 1
                    column += repeats
                row += int(element.get(f"{_ODS}number-rows-repeated", 1))
                element.clear()
    return merges
