"""The answer for a plot, the same over HTTP, on the command line and in Python."""

from pydantic import BaseModel, Field

from wildkey.model.info import ModelInfo, RegionalReport
from wildkey.model.parts import USUAL_MARGIN
from wildkey.taxonomy.taxa import Taxon, TaxonKey


class PlotSpecies(Taxon):
    score: float = Field(description="From 0 to 1: how clearly the species' best tiles show it.")
    boxes: list[tuple[int, int, int, int]] = Field(
        description="Left, top, right and bottom in the upright photo's pixels, best first."
    )
    area_share: float = Field(description="The share of the plot where this species scores best. Not cover.")
    borderline: bool = Field(
        False, description="So near the threshold that a slightly different photo could put it on the other side."
    )


class GroupSummary(BaseModel):
    name: str
    score: float
    area_share: float
    species_count: int


class PlotMap(BaseModel):
    """The plot within `corners`, as a grid of cells."""

    columns: int
    rows: int
    cells: list[int] = Field(
        description="Row by row: a position in `species` followed by `below_threshold`, or -1 for none."
    )


class PlotSettings(BaseModel):
    grids: list[int]
    overlap: float
    closer_grid: int | None
    offset_tiles: bool = False
    pooled_tiles: int = Field(1, description="How many of a species' best tiles make its score.")
    threshold: float
    top_k: int | None
    tiles: int
    margin: float = Field(
        USUAL_MARGIN, description="A score is borderline within this distance of the threshold, in log odds."
    )
    blended_visits: int = Field(1, description="How many visits to the plot were blended into the scores.")


class PlotAnswer(BaseModel):
    species: list[PlotSpecies]
    below_threshold: list[PlotSpecies] = Field(description="The runners-up. They aren't part of the result.")
    genera: list[GroupSummary]
    families: list[GroupSummary]
    unidentified_share: float
    taken: str | None = Field(description="The camera's date, as YYYY-MM-DD.")
    width: int
    height: int
    corners: list[tuple[float, float]] = Field(description="The surveyed area, clockwise from its top left.")
    map: PlotMap
    preview: str | None = Field(description="On request, the upright photo as a JPEG data URI.")
    settings: PlotSettings
    regional: RegionalReport | None
    notice: str
    model: ModelInfo

    @property
    def candidates(self) -> dict[TaxonKey, PlotSpecies]:
        return {species.key: species for species in self.species + self.below_threshold}
