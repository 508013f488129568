"""How much an export says about where its records were made."""

import copy
import math
import re
from dataclasses import dataclass

from wildkey.base.errors import InputError
from wildkey.records.record import AnyRecord
from wildkey.records.written_positions import POSITION, without_positions
from wildkey.tables.headings import meanings, term_of

METRES_A_DEGREE = 111_320  # published cells come from this value, so it must not change
_WIDEST_CELL = 1000.0  # km
_EXACT_HEADINGS = {*meanings("latitude"), *meanings("longitude"), *meanings("coordinates"), "x", "y"}
_PLACE_HEADING = re.compile(
    r"latitud|longitud|coord|koord|gps|utm|mgrs|easting|northing|gridref|wkt|geometry|geohash|rechtswert|hochwert|"
    r"^(os|national)grid|^(osgr|ngr|rd[xy])$|lv95|lv03|sweref|rt90|lambert|etrs|wgs84|ykj"
)
_PROSE_HEADING = re.compile(r"lo[ck]a|site|place|where|remark|note|comment|georef|geograph|verbatim|habitat|substrat")
_PIXEL_CORNERS = re.compile(r"\W*(\d{1,5}(\.\d\d?)?[ ,;()\[\]]+){7}\d{1,5}(\.\d\d?)?\W*")  # 160,255 is no degree
_ID_HEADING = re.compile(r".*(numbers?|(?<!gr)id|nr|no|code|voucher|filename)")


@dataclass(frozen=True)
class Disclosure:
    """Nothing, exact coordinates, or the centre of a grid cell that is about `coarsen` km wide."""

    coordinates: bool = False
    coarsen: float | None = None

    def __post_init__(self) -> None:
        if self.coarsen is not None and not 0.01 <= self.coarsen <= _WIDEST_CELL:
            raise InputError(f"coarsen: give a width from 0.01 to {_WIDEST_CELL:g} km.")

    @property
    def is_exact(self) -> bool:
        return self.coordinates and self.coarsen is None

    def apply_to_run(self, record: AnyRecord) -> AnyRecord:
        """A run may be the only copy of the user's own columns, so these stay whole unless positions are coarsened."""
        if self.coarsen is not None:
            return self.apply(record)
        columns, record.columns = record.columns, {}
        record = self.apply(record)
        record.columns = columns
        return record

    def apply(self, record: AnyRecord) -> AnyRecord:
        """Positions in the details and the user's own columns go too, or they would tell what is withheld."""
        if self.is_exact:
            return record
        record = without_written_positions(record)
        if self.coarsen is None or record.coordinates is None:
            record.coordinates = record.coordinate_uncertainty = None
        else:
            record.coordinates, radius = cell_around(*record.coordinates, self.coarsen * 1000)
            record.coordinate_uncertainty = math.ceil(radius + (record.coordinate_uncertainty or 0))
            record.coarsened_to = self.coarsen
        return record


def without_written_positions(record: AnyRecord) -> AnyRecord:
    """A copy, whose details and own columns hold no position."""
    stripped = copy.copy(record)
    stripped.details = record.details and record.details.without_positions()
    stripped.columns = {
        heading: _cell_without_position(heading, cell)
        for heading, cell in record.columns.items()
        if not _gives_position(heading)
    }
    return stripped


def _gives_position(heading: str) -> bool:
    return (term := term_of(heading)) in _EXACT_HEADINGS or bool(_PLACE_HEADING.search(term))


def _cell_without_position(heading: str, cell: str) -> str:
    """An id can look like a grid reference, so single words and columns of ids are searched only for sure positions."""
    term = term_of(heading)
    if term == "corners" and _PIXEL_CORNERS.fullmatch(cell):
        return cell
    is_prose = (_PROSE_HEADING.search(term) or " " in cell) and not _ID_HEADING.fullmatch(term)
    return without_positions(cell) if is_prose else "" if POSITION.search(cell) else cell


def cell_around(latitude: float, longitude: float, width: float) -> tuple[tuple[float, float], float]:
    """The centre of the point's cell, and a radius that holds the whole cell. Lengths are in metres.

    The grid is fixed, so that many exports or many finds of one place tell no more than one does.
    """
    rows = math.ceil(180 * METRES_A_DEGREE / width)
    height, row = 180 / rows, min(int((latitude + 90) / 180 * rows), rows - 1)
    middle = (row + 0.5) * height - 90
    widest = math.cos(math.radians(max(0, abs(middle) - height / 2)))
    columns = math.ceil(360 * METRES_A_DEGREE * widest / width)
    column = int((longitude + 180) / 360 * columns) % columns
    return (round(middle, 6), round((column + 0.5) * 360 / columns - 180, 6)), 0.72 * width
