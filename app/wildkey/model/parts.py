"""The parts of a recipe that say where to look. They need no torch, so that options can use them."""

from typing import Annotated

from pydantic import BaseModel, ConfigDict, Field, NonNegativeFloat, PositiveInt

from wildkey.photos.regions import View

MAX_GRID = 24
MAX_OVERLAP = 0.9
USUAL_MARGIN = 1.25  # for scores from one best tile, which reframing moves most

Grid = Annotated[int, Field(ge=1, le=MAX_GRID)]
Share = Annotated[float, Field(ge=0, le=1)]


class Part(BaseModel):
    """A part of a recipe. A bundle stores every field, so it records each constant that its fitting used."""

    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False)


class Views(Part):
    train: list[View] = Field(["original"], min_length=1)
    query: list[View] = Field(["original"], min_length=1)
    if_unsure: list[View] = []  # added when the best probability is under every head's `sure`
    sure: Share = 1.0


class Tiling(Part):
    grids: list[Grid] = Field([3], min_length=1)
    overlap: float = Field(0.0, ge=0, le=MAX_OVERLAP)
    square_tiles: bool = True  # False cuts N x N tiles whatever the plot's shape
    per_tile: PositiveInt | None = None  # keep only each tile's best species
    closer_grid: Grid | None = None  # a finer grid, some of whose tiles are added where a species may be missed
    offset_tiles: bool = False  # adds a tile on each inner corner, and some on the edges near borderline species
    pooling: NonNegativeFloat = 0.0  # a score pools this many best tiles for each layer of tiles; 0 takes the best
    threshold: Share | None = None  # None fits it on the training photos
    top_k: PositiveInt | None = None
    margin: NonNegativeFloat = USUAL_MARGIN  # in log odds: how near the threshold a score is borderline
