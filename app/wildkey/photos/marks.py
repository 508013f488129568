"""A box or a point that a person has put on one plant in a photo of a plot."""

import math
from dataclasses import dataclass

from wildkey.base.errors import InputError
from wildkey.photos.regions import Point, Region, View, frame_region, view_region

PixelBox = tuple[int, int, int, int]  # left, top, right, bottom

_SMALLEST_BOX = 16  # pixels a side


@dataclass(frozen=True, slots=True)
class Mark:
    """In the upright photo's pixels."""

    place: tuple[float, ...]  # a point's x and y, or a box's left, top, right and bottom
    corners: tuple[Point, ...] | None = None  # the plot's frame, if it is surveyed within one

    def __post_init__(self) -> None:
        if len(self.place) not in (2, 4) or not all(map(math.isfinite, self.place)):
            raise InputError("A point is two numbers, x and y. A box is four: left, top, right and bottom.")

    def box_in(self, width: int, height: int, grid: int) -> PixelBox:
        """A box is cut off at the photo's edges. A point stands for a tile of `grid` around it."""
        xs, ys = sorted(self.place[::2]), sorted(self.place[1::2])
        x, y = (xs[0] + xs[-1]) / 2, (ys[0] + ys[-1]) / 2
        if not (0 <= x <= width and 0 <= y <= height):
            raise InputError(f"the mark at {x:g},{y:g} lies outside the upright photo of {width} x {height} pixels")
        if len(self.place) == 2:
            if max(x, y) <= 1:
                raise InputError(f"the point {x:g},{y:g} must be in pixels, not in shares of the photo")
            short_side = frame_region(self.corners, width, height).short_side if self.corners else min(width, height)
            side = min(round(short_side / grid), width, height)
            left, top = (min(max(0, round(at - side / 2)), end - side) for at, end in ((x, width), (y, height)))
            return left, top, left + side, top + side
        left, top, right, bottom = map(round, (max(xs[0], 0), max(ys[0], 0), min(xs[1], width), min(ys[1], height)))
        if min(right - left, bottom - top) < _SMALLEST_BOX:
            raise InputError(f"the box at {x:g},{y:g} must be in pixels, and at least {_SMALLEST_BOX} a side")
        return left, top, right, bottom


def view_of_box(view: View, box: PixelBox) -> Region:
    """The view that a photo cropped to the box would have."""
    left, top, right, bottom = box
    return Region(tuple((left + x, top + y) for x, y in view_region(view, right - left, bottom - top).corners))
