"""Tables of labelled points: Wildkey's own columns, the usual other headings, and CoralNet's export."""

import logging
import math
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from wildkey.base.console import counted
from wildkey.base.errors import InputError
from wildkey.tables.headings import Header, squeeze
from wildkey.tables.reading import MissingColumnsError, Table, TableFile
from wildkey.tables.rows import Row, parse_flag

# The headings that mean each column, best first.
_HEADINGS = {
    "filename": "filename|name",
    "x": "x|column|col|x_px|x_pixel|pixel_x",
    "y": "y|row|y_px|y_pixel|pixel_y",
    "label": "label|label_code|class|category|cover_type|code|label_id|species",
}
_THOUSANDS = re.compile(r"[1-9]\d?[., '\u2019]\d{3}")
_CORALNET = ("name", "row", "column")
_ROBOT, _AUTO_ACCEPTED = "robot", "alleviate"  # CoralNet's names for its classifier, before and after its threshold
_IS_RANDOM = dict.fromkeys(("random", "randompoint", "grid", "systematic", "regular", "stratified"), True)
_IS_RANDOM |= dict.fromkeys(
    ("click", "clicks", "clicked", "extra", "extraclick", "manual", "chosen", "targeted"), False
)
_KIND_WORDS = ("kind", "point_type", "type", "sampling", "source", "origin", "method")
_KIND_FLAGS = {"random": True, "is_random": True, "click": False, "is_click": False, "extra": False}  # what a yes says

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class PointsTable:
    """`table` has the labelled rows under the headings `filename`, `x`, `y`, `label` and `random`, then any others."""

    table: Table
    is_coralnet: bool  # which counts pixels in the photo as it is stored, before the turn that its EXIF asks for

    @classmethod
    def read(cls, file: TableFile) -> "PointsTable":
        if (located := _locate(file)) is None:
            raise MissingColumnsError(
                f"{file.path}: found no header line with filename, x, y and label, "
                "or with CoralNet's Name, Row, Column and Label."
            )
        found, columns = located
        header, is_coralnet = found.header, all(map(found.header.has, _CORALNET))
        rows = _by_people(list(found), is_coralnet)
        labelled = [row for row in rows if row[columns[-1]]]
        if not labelled:
            raise InputError(f"{file.path}: it has no point that a person labelled.")
        if len(labelled) < len(rows):
            log.warning("%s: left out %s with no label.", file.path, counted(len(rows) - len(labelled), "row"))
        kind = _kind_column(labelled)
        used = {at for column in (*columns, kind or "random") for at in header.positions(column)}
        others = [at for at in range(len(header.headings)) if at not in used]
        plain = Header(header.path, [*_HEADINGS, "random", *(header.headings[at] for at in others)])
        is_grouped = _marks_thousands([row[axis] for row in labelled for axis in columns[1:3]])

        def plain_rows() -> Iterator[Row]:
            for row in labelled:
                is_random = _is_random(row, kind) if kind else None
                photo, *place, label = (row[column] for column in columns)
                place = [re.sub(r"\D", "", cell) for cell in place] if is_grouped else place
                own = [photo, *place, label, "" if is_random is None else str(int(is_random))]
                yield Row(plain, row.line, own + [row.cells[at] for at in others])

        table = Table(plain, plain_rows)
        if len(labelled) > 1 and all(max(position_of(row)) <= 1 for row in table):
            raise InputError(f"{file.path}: x and y must be in pixels, but these are all fractions of the photo.")
        return cls(table, is_coralnet)


def holds_points(file: TableFile) -> bool:
    """A table of plots may have an x, a y and a code too, for a map, but it has only one place for each photo."""
    if (located := _locate(file)) is None:
        return False
    table, (photo, x, y, _) = located
    return len({(row[photo], row[x], row[y]) for row in table}) > len({row[photo] for row in table})


def position_of(row: Row) -> tuple[float, float]:
    """`row` is one of a `PointsTable`."""
    try:
        x, y = (float(row[axis].replace(",", ".")) for axis in "xy")
    except ValueError:
        x = y = math.nan
    if not math.isfinite(x + y):
        raise row.error(f"x and y must be numbers of pixels, not {row['x'][:40]!r} and {row['y'][:40]!r}")
    return x, y


def _locate(file: TableFile) -> tuple[Table, list[str]] | None:
    """The table, and its columns for the photo, x, y and the label."""
    try:
        table = file.table(*_HEADINGS.values())
    except MissingColumnsError:
        return None
    columns = [next(filter(table.header.has, headings.split("|"))) for headings in _HEADINGS.values()]
    is_only_a_name = columns[-1] == "species" and not table.header.has_plainly(["species"])
    return None if is_only_a_name else (table, columns)


def _marks_thousands(cells: Sequence[str]) -> bool:
    """Whether 1.457 and 1,457 are whole pixels: every number is written so, or else is whole and below 1,000."""
    others = [cell for cell in cells if not _THOUSANDS.fullmatch(cell)]
    return bool(others) and all(cell.isdecimal() and len(cell) <= 3 for cell in others)


def _by_people(rows: list[Row], is_coralnet: bool) -> list[Row]:
    """CoralNet exports its classifier's guesses too, and only its optional Annotator column tells them apart."""
    if not rows or not is_coralnet:
        return rows
    path, annotators = rows[0].header.path, Counter(row["annotator"].casefold() for row in rows)
    if not rows[0].has("annotator"):
        log.warning(
            "%s has no Annotator column, so any unconfirmed guesses of CoralNet's are taken for true labels. "
            "Export only confirmed images, or include the annotator info.",
            path,
        )
    if guesses := annotators[_ROBOT]:
        log.warning("%s: left out %s that only CoralNet's robot labelled.", path, counted(guesses, "point"))
    if accepted := annotators[_AUTO_ACCEPTED]:  # without these, only the hard points would be left
        log.warning("%s: kept %s that CoralNet's Alleviate confirmed.", path, counted(accepted, "point"))
    return [row for row in rows if row["annotator"].casefold() != _ROBOT]


def _kind_column(rows: list[Row]) -> str | None:
    """The column that tells random points from clicks. One headed `type` or the like may be about something else."""
    has = rows[0].has
    worded = (each for each in _KIND_WORDS if has(each) and any(squeeze(row[each]) in _IS_RANDOM for row in rows))
    return next(filter(has, _KIND_FLAGS), None) or next(worded, None)


def _is_random(row: Row, column: str) -> bool | None:
    if not (cell := row[column]):
        return None
    if (by_word := _IS_RANDOM.get(squeeze(cell))) is not None:
        return by_word
    if column not in _KIND_FLAGS or (flag := parse_flag(cell)) is None:
        raise row.error(f"{column} is {cell[:80]!r}; write random or click")
    return flag == _KIND_FLAGS[column]
