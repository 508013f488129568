"""What a caller may choose about a plot's cover."""

from pydantic import Field

from wildkey.model.options import BaseOptions, Corners


class CoverOptions(BaseOptions):
    corners: Corners = Field(None, description="The frame, as `x1,y1,...,x4,y4` in the upright photo's pixels.")
    preview: bool = Field(False, description="Return a small upright copy of the photo.")
