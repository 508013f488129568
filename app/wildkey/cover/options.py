"""What a caller may choose about a plot's cover. It needs no torch."""

from dataclasses import dataclass

from pydantic import Field

from wildkey.model.options import BaseOptions, Corners
from wildkey.taxonomy.names import fold, tidy


class CoverOptions(BaseOptions):
    corners: Corners = Field(None, description="The frame, as `x1,y1,...,x4,y4` in the upright photo's pixels.")
    preview: bool = Field(False, description="Return a small upright copy of the photo.")


@dataclass(frozen=True, slots=True)
class LabelledPoint:
    """`x` and `y` are in the upright photo's pixels, from 0 at its top left.

    A random point fell by chance, and so tells about percentages. A click was placed by a person.
    """

    x: float
    y: float
    label: str
    random: bool = True


def label_key(label: str) -> str:
    """Equal for labels that differ only in letter case, accents or spacing."""
    return fold(tidy(label))
