"""How much an export says about where its records were made."""

import math
import re
from dataclasses import dataclass

from wildkey.base.errors import InputError
from wildkey.records.details import DETAIL_TERMS
from wildkey.records.record import AnyRecord
from wildkey.records.written_positions import POSITION, without_positions
from wildkey.tables.headings import meanings, term_of

METRES_A_DEGREE = 111_320  # published cells come from this value, so it must not change
_WIDEST_CELL = 1000.0  # km
_EXACT_HEADINGS = {*meanings("latitude"), *meanings("longitude"), *meanings("coordinates"), "x", "y"}
_PLACE_HEADING = re.compile(r"latitud|longitud|coord|koord|gps|utm|mgrs|easting|northing|gridref|wkt|geometry|geohash")


@dataclass(frozen=True)
class Disclosure:
    """Nothing, exact coordinates, or the centre of a grid cell that is about `coarsen` km wide."""

    coordinates: bool = False
    coarsen: float | None = None

    def __post_init__(self) -> None:
        if self.coarsen is not None and not 0.01 <= self.coarsen <= _WIDEST_CELL:
            raise InputError(f"coarsen: give a width from 0.01 to {_WIDEST_CELL:g} km.")

    def apply(self, record: AnyRecord) -> AnyRecord:
        """Positions in the details and the user's own columns go too, or they would tell what is withheld."""
        if self.coordinates and self.coarsen is None:
            return record
        record.details = record.details and record.details.without_positions()
        record.columns = {
            heading: _cell_without_position(heading, cell)
            for heading, cell in record.columns.items()
            if not gives_position(heading)
        }
        if self.coarsen is None or record.coordinates is None:
            record.coordinates = record.coordinate_uncertainty = None
        else:
            record.coordinates, radius = cell_around(*record.coordinates, self.coarsen * 1000)
            record.coordinate_uncertainty = math.ceil(radius + (record.coordinate_uncertainty or 0))
            record.coarsened_to = self.coarsen
        return record


def gives_position(heading: str) -> bool:
    return (term := term_of(heading)) in _EXACT_HEADINGS or bool(_PLACE_HEADING.search(term))


def _cell_without_position(heading: str, cell: str) -> str:
    if POSITION.search(cell):
        return ""
    return without_positions(cell) if term_of(heading) in DETAIL_TERMS else cell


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
