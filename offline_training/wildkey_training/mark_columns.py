"""The columns in which a training table gives a box or a point on a plant."""

import logging
import re
from collections.abc import Sequence
from dataclasses import dataclass

from wildkey.base.errors import InputError
from wildkey.photos.marks import Mark
from wildkey.records.jobs import corners_of
from wildkey.tables import Row
from wildkey.tables.headings import Header, Origin

_EDGES = ["box", "left top right bottom", "x_min y_min x_max y_max"]
_TWO_CORNERS = "x1 y1 x2 y2"  # unless the table goes on to x4, and so gives a frame
_CORNER_AND_SIZE = ["left top width height", "x y width height", "x y w h"]
_POINTS = ["point", "x y", "column row"]
_MOST_DEGREES, _MOST_PIXELS = 180, 100_000
_MAYBE_THOUSANDS = re.compile(r"[1-9][.,]\d{3}")
_CORNER_PIXELS_A_POINT = 20  # the more points there are, the further from the top left some must lie

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class MarkColumns:
    """Each row is read by the first of the `layouts` whose last cell it fills, so boxes and points may mix."""

    layouts: list[str]

    @classmethod
    def of(cls, header: Header) -> "MarkColumns":
        known = [*_EDGES, *([] if header.has("x4") else [_TWO_CORNERS]), *_CORNER_AND_SIZE, *_POINTS]
        found = [layout for layout in known if all(map(header.has, layout.split()))]
        return cls(found if header.origin is Origin.UNKNOWN else [])

    def without_map_coordinates(self, rows: Sequence[Row]) -> "MarkColumns":
        """A table from a GIS has each find's place on the map under x and y, and one from a garden its row."""
        if self.layouts not in (["x y"], ["column row"]):
            return self
        axes = self.layouts[0].split()
        numbers = [number for row in rows for axis in axes if (number := _number(row[axis])) is not None]
        largest = max(map(abs, numbers), default=0)
        are_degrees = 1 < largest <= _MOST_DEGREES and not all(number.is_integer() for number in numbers)
        all_in_corner = 1 < largest <= min(_MOST_DEGREES, _CORNER_PIXELS_A_POINT * (len(numbers) // 2))
        if are_degrees or all_in_corner or largest >= _MOST_PIXELS:
            path = rows[0].header.path
            log.warning("%s: %s and %s look like places on a map, so each photo is learned whole.", path, *axes)
            return MarkColumns([])
        return self

    def read(self, row: Row) -> Mark | None:
        filled = [layout for layout in self.layouts if any(row[column] for column in layout.split())]
        if not filled:
            return None
        layout = next((each for each in filled if row[each.split()[-1]]), filled[-1])
        cells = [row[column] for column in layout.split()]
        parts = cells if len(cells) > 1 else re.findall(r"[^\s,;()\[\]]+", cells[0])
        if doubtful := next(filter(_MAYBE_THOUSANDS.fullmatch, parts), None):
            raise row.error(f"{doubtful} could be thousands or decimals; write whole pixels, with no separator")
        numbers = [number for number in map(_number, parts) if number is not None]
        if len(numbers) != len(parts) or len(numbers) != (2 if layout in _POINTS else 4):
            wanted = "left, top, right and bottom" if layout == "box" else "x and y" if layout == "point" else "numbers"
            raise row.error(f"{', '.join(layout.split())} must hold {wanted} in pixels, not {' '.join(cells)[:80]!r}")
        if layout in _CORNER_AND_SIZE:
            numbers[2:] = numbers[0] + numbers[2], numbers[1] + numbers[3]
        if len(numbers) == 4 and 1 < max(numbers) <= 100 and not all(number.is_integer() for number in numbers):
            raise row.error("this box seems to be in percent of the photo; give it in pixels")
        corners = corners_of(row) if len(numbers) == 2 and _TWO_CORNERS not in self.layouts else None
        try:
            return Mark(tuple(numbers), tuple(corners) if corners else None)
        except InputError as error:
            raise row.error(str(error).rstrip(".")) from None


def _number(text: str) -> float | None:
    try:
        return float(text.replace(",", "."))
    except ValueError:
        return None
