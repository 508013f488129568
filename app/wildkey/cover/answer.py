"""The answer for a plot's cover, the same over HTTP, on the command line and in Python. It needs no torch."""

import base64
import io
from functools import lru_cache
from typing import Literal, Self

import numpy as np
from numpy.typing import NDArray
from PIL import Image
from pydantic import BaseModel, Field

from wildkey.model.info import ModelInfo
from wildkey.taxonomy.labels import is_living_catch_all, is_organism, names_one_species
from wildkey.taxonomy.names import canonical

LabelKind = Literal["species", "group", "ground"]

MOST_LABELS = 255  # a cell of the map is one byte
_PNG_URI = "data:image/png;base64,"


@lru_cache(maxsize=1 << 12)
def kind_of(label: str) -> LabelKind:
    """From the name alone: `Poa annua` is a species, `moss` and `other plants` are groups, and `litter` is ground."""
    if names_one_species(label):
        return "species"
    return "group" if is_living_catch_all(label) or is_organism(canonical(label)) else "ground"


class LabelCover(BaseModel):
    label: str
    percent: float = Field(description="The share of the frame where this label is on top. All labels add up to 100.")
    low: float = Field(description="The lower end of the 90% interval.")
    high: float = Field(description="The upper end of the 90% interval.")
    kind: LabelKind = Field(description="Judged from the label's name.")


class CoverMap(BaseModel):
    """The plot within `corners`, straightened to a rectangle of cells."""

    columns: int
    rows: int
    png: str = Field(description="A grey PNG as a data URI. A cell's grey level is its label's position in `cover`.")

    @classmethod
    def of(cls, cells: NDArray[np.uint8]) -> Self:
        """From positions in `cover`, [rows, columns]."""
        Image.fromarray(cells).save(encoded := io.BytesIO(), "PNG")
        png = _PNG_URI + base64.b64encode(encoded.getvalue()).decode()
        return cls(rows=cells.shape[0], columns=cells.shape[1], png=png)

    def cells(self) -> NDArray[np.uint8]:
        """Positions in `cover`, [rows, columns]."""
        encoded = io.BytesIO(base64.b64decode(self.png.removeprefix(_PNG_URI)))
        return np.asarray(Image.open(encoded, formats=["PNG"]))


class CoverSettings(BaseModel):
    tiles: int = Field(description="How many tiles the frame was cut into.")
    training_photos: int
    training_points: int = Field(description="The random points that the model learned its percentages from.")
    own_points: int = Field(description="This photo's labelled random points, which corrected its percentages.")


class CoverAnswer(BaseModel):
    cover: list[LabelCover] = Field(description="Every label that the model knows, largest first.")
    taken: str | None = Field(description="The camera's date, as YYYY-MM-DD.")
    width: int
    height: int
    corners: list[tuple[float, float]] = Field(description="The measured area, clockwise from its top left.")
    map: CoverMap
    preview: str | None = Field(description="On request, the upright photo as a JPEG data URI.")
    settings: CoverSettings
    notice: str
    model: ModelInfo
