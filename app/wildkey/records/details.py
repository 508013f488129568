"""Who found something, where, and on what."""

from collections.abc import Mapping
from typing import Self

from pydantic import BaseModel

from wildkey.records.written_positions import POSITION, without_positions
from wildkey.tables.headings import meanings, term_of
from wildkey.tables.rows import MISSING

# The headings that mean each detail. The first is its Darwin Core term, where it has one.
_HEADINGS = {
    "recorder": "recorded_by recorder observer collector collected_by leg finder surveyor user_name".split(),
    "site": "locality site site_name location location_name place_guess".split(),
    "habitat": meanings("habitat"),
    "substrate": meanings("substrate"),
    "notes": "occurrence_remarks notes note remarks comments comment".split(),
}
DETAIL_TERMS = frozenset(term_of(heading) for headings in _HEADINGS.values() for heading in headings)
_UNCERTAINTY = "coordinate_uncertainty_in_meters coordinate_uncertainty positional_accuracy".split()


class Details(BaseModel):
    recorder: str = ""
    site: str = ""
    habitat: str = ""
    substrate: str = ""
    notes: str = ""

    @classmethod
    def in_columns(cls, columns: Mapping[str, str], *, only_terms: bool = False) -> Self:
        """Coordinates under a site's heading are no site: those are published only on request."""
        cells, count = cells_by_term(columns), 1 if only_terms else None
        found = {detail: _first(cells, headings[:count]) for detail, headings in _HEADINGS.items()}
        return cls(**found | ({"site": ""} if POSITION.search(found["site"]) else {}))

    def without_positions(self) -> Self:
        return self.model_copy(update={detail: without_positions(text) for detail, text in self})


def uncertainty_in_columns(columns: Mapping[str, str]) -> float | None:
    """In metres."""
    try:
        metres = float(_first(cells_by_term(columns), _UNCERTAINTY).removesuffix("m").replace(",", "."))
    except ValueError:
        return None
    return metres if 0 < metres < 2e7 else None


def cells_by_term(columns: Mapping[str, str]) -> dict[str, str]:
    """A user's filled cells, under their squeezed headings."""
    return {term_of(heading): cell for heading, cell in reversed(list(columns.items())) if cell not in MISSING}


def _first(cells: dict[str, str], headings: list[str]) -> str:
    return next(filter(None, (cells.get(term_of(heading)) for heading in headings)), "") if cells else ""
