"""What a caller may choose about a plot's answer. An option that is None comes from the bundle."""

from typing import Annotated

from pydantic import BeforeValidator, Field

from wildkey.base.errors import InputError
from wildkey.model.options import Corners, Options, as_typed
from wildkey.model.parts import MAX_GRID, MAX_OVERLAP, Grid


def _read_grids(value: object) -> object:
    if (text := as_typed(value)) is None:
        return value
    parts = text.replace(",", " ").split()
    if not parts or not all(part.isdecimal() and len(part) <= 2 and 1 <= int(part) <= MAX_GRID for part in parts):
        raise InputError(f"grids: expected whole numbers from 1 to {MAX_GRID}, such as 4,5, but got {text[:80]!r}.")
    return [int(part) for part in parts]


Grids = Annotated[Annotated[tuple[Grid, ...], Field(min_length=1)] | None, BeforeValidator(_read_grids)]


class PlotOptions(Options):
    grids: Grids = Field(None, description="Tiles along the short side, such as `4,5`.")
    overlap: float | None = Field(None, ge=0, le=MAX_OVERLAP, description="The share by which tiles overlap.")
    threshold: float | None = Field(None, ge=0, le=1, description="The score that a species needs.")
    top_k: int | None = Field(None, ge=1, description="List at most this many species.")
    corners: Corners = Field(None, description="The frame, as `x1,y1,...,x4,y4` in the upright photo's pixels.")
    preview: bool = Field(False, description="Return a small upright copy of the photo.")
