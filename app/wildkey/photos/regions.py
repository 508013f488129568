"""Where to look in a photo: the views of a specimen and the tiles of a plot."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property, lru_cache
from itertools import chain, pairwise
from typing import Literal, get_args

import numpy as np
from numpy.typing import NDArray

from wildkey.base.errors import InputError

Point = tuple[float, float]
Box = tuple[float, float, float, float]  # left, top, right, bottom

PaperView = Literal[
    "original", "centre", "top_left", "top_right", "bottom_left", "bottom_right",
    "flip", "rotate_90", "rotate_270", "rotate_15", "rotate_345",
]  # fmt: skip
View = Literal[PaperView, "square", "whole", "half_rotate_180", "third"]
PAPER_VIEWS: tuple[View, ...] = get_args(PaperView)

_PAPER_ZOOM = 1.14
# A crop's share of each side, and its place across and down the photo.
_CROPS: dict[str, tuple[float, float, float]] = {
    "centre": (0.8, 0.5, 0.5),
    "top_left": (0.8, 0, 0),
    "top_right": (0.8, 1, 0),
    "bottom_left": (0.8, 0, 1),
    "bottom_right": (0.8, 1, 1),
    "half_rotate_180": (0.57, 0.5, 0.5),
    "third": (0.38, 0.5, 0.5),
}
_MAX_STRETCH = 0.15
_UNIT_SQUARE = ((0, 0), (1, 0), (1, 1), (0, 1))
_CORNERS_OF_BOX = np.array([[0, 1], [2, 1], [2, 3], [0, 3]])


@dataclass(frozen=True)
class Region:
    """A quadrilateral in the upright photo's pixels.

    Its corners become the top left, top right, bottom right and bottom left of the cut picture.
    """

    corners: tuple[Point, ...]

    @classmethod
    def from_box(cls, box: Box) -> "Region":
        left, top, right, bottom = box
        return cls(((left, top), (right, top), (right, bottom), (left, bottom)))

    @property
    def box(self) -> Box:
        xs, ys = zip(*self.corners, strict=True)
        return min(xs), min(ys), max(xs), max(ys)

    @property
    def sides(self) -> tuple[float, float]:
        """Mean width and height."""
        a, b, c, d = self.corners
        return (math.dist(a, b) + math.dist(d, c)) / 2, (math.dist(a, d) + math.dist(b, c)) / 2

    @cached_property
    def short_side(self) -> float:
        return min(self.sides)

    def homography(self) -> NDArray[np.float64]:
        """The projective map from the unit square onto this region."""
        return homographies(corner_array([self]))[0]

    def in_unit_square(self, points: NDArray[np.float64]) -> NDArray[np.float64]:
        """Where the photo's points [points, 2] lie in this region, across and down from 0 to 1."""
        mapped = np.c_[points, np.ones(len(points))] @ np.linalg.inv(self.homography()).T
        return mapped[:, :2] / mapped[:, 2:]

    def parts(self, boxes: Sequence[Box]) -> list["Region"]:
        """The parts of this region under boxes in the unit square."""
        return list(_parts(self, tuple(boxes)))


@lru_cache(maxsize=32)  # one camera's plots all get the same tiles, unless they have a frame
def _parts(region: Region, boxes: tuple[Box, ...]) -> list[Region]:
    corners = np.ones((len(boxes), 4, 3))
    corners[..., :2] = np.array(boxes).reshape(-1, 4)[:, _CORNERS_OF_BOX]
    mapped = corners @ region.homography().T
    rows = ((mapped[..., :2] / mapped[..., 2:]).round(4) + 0.0).reshape(-1, 8).tolist()
    return [Region(((ax, ay), (bx, by), (cx, cy), (dx, dy))) for ax, ay, bx, by, cx, cy, dx, dy in rows]


def corner_array(regions: Sequence[Region]) -> NDArray[np.float64]:
    """[regions, 4, 2]."""
    numbers = chain.from_iterable(chain.from_iterable(region.corners for region in regions))
    return np.fromiter(numbers, np.float64, 8 * len(regions)).reshape(-1, 4, 2)


def homographies(corners: NDArray[np.float64]) -> NDArray[np.float64]:
    """The projective maps [regions, 3, 3] from the unit square onto corners [regions, 4, 2]."""
    square = np.array(_UNIT_SQUARE, dtype=float)
    equations = np.zeros((len(corners), 4, 2, 8))  # one for each corner's x and one for its y
    equations[:, :, 0, 0:2] = equations[:, :, 1, 3:5] = square
    equations[:, :, 0, 2] = equations[:, :, 1, 5] = 1
    equations[..., 6:] = -corners[..., None] * square[:, None]
    solved = np.linalg.solve(equations.reshape(-1, 8, 8), corners.reshape(-1, 8, 1))
    return np.concatenate([solved, np.ones((len(corners), 1, 1))], axis=1, dtype=np.float64).reshape(-1, 3, 3)


@lru_cache(maxsize=1024)  # cameras make few sizes
def view_region(view: View, width: int, height: int) -> Region:
    """A view, with the paper's resize to 1.14 times the model's size and centre crop folded in.

    `whole` is the entire photo, which cutting squashes to a square.
    """
    if view == "whole":
        return Region.from_box((0.0, 0.0, float(width), float(height)))
    share, across, down = _CROPS.get(view, (1.0, 0.5, 0.5))
    side = round(min(width, height) * share / (1 if view == "square" else _PAPER_ZOOM))
    half = side / 2
    centre_x = round(width * (share / 2 + across * (1 - share)) - half) + half
    centre_y = round(height * (share / 2 + down * (1 - share)) - half) + half
    angle = math.radians(int(view.partition("rotate_")[2] or 0))
    cos, sin = half * math.cos(angle), half * math.sin(angle)
    mirror = -1 if view == "flip" else 1
    offsets = (((2 * u - 1) * mirror, 2 * v - 1) for u, v in _UNIT_SQUARE)
    return Region(
        tuple((round(centre_x + x * cos - y * sin, 4), round(centre_y + x * sin + y * cos, 4)) for x, y in offsets)
    )


def tile_boxes(grid: int, overlap: float, aspect: float = 1.0) -> list[Box]:
    """Tiles that cover the unit square, for a plot `aspect` times as wide as it is high.

    `grid` tiles fit the short side. The long side gets as many as keep them nearly square, and
    `overlap` adds tiles of the same size in between.
    """
    across = _spans(grid * max(aspect, 1.0), overlap)
    down = _spans(grid * max(1 / aspect, 1.0), overlap)
    return [(left, top, right, bottom) for top, bottom in down for left, right in across]


def offset_boxes(boxes: Sequence[Box]) -> tuple[list[Box], list[Box]]:
    """Tiles halfway between those of one grid: on the corners where four meet, and on the edges between two."""
    across, down = (sorted({box[axis::2] for box in boxes}) for axis in (0, 1))

    def halfway(spans: Sequence[tuple[float, ...]]) -> list[tuple[float, ...]]:
        return [((one[0] + other[0]) / 2, (one[1] + other[1]) / 2) for one, other in pairwise(spans)]

    def crossed(columns: Sequence[tuple[float, ...]], rows: Sequence[tuple[float, ...]]) -> list[Box]:
        return [(left, top, right, bottom) for top, bottom in rows for left, right in columns]

    return crossed(halfway(across), halfway(down)), crossed(halfway(across), down) + crossed(across, halfway(down))


def _spans(tiles_that_fit: float, overlap: float) -> list[tuple[float, float]]:
    whole = math.floor(tiles_that_fit + 1e-9)
    if tiles_that_fit / whole <= 1 + _MAX_STRETCH:
        tiles_that_fit = whole
    length = 1 / tiles_that_fit
    steps = math.ceil((tiles_that_fit - 1) / (1 - overlap) - 1e-9)
    starts = (step * (1 - length) / max(steps, 1) for step in range(steps + 1))
    return [(start, min(start + length, 1.0)) for start in starts]


def frame_region(corners: Sequence[Point], width: int, height: int) -> Region:
    """A plot's frame, from its four corners in any order."""
    try:
        points = np.array(corners, dtype=float)
    except (TypeError, ValueError):
        points = np.empty(0)
    if points.shape != (4, 2) or not np.isfinite(points).all():
        raise InputError("corners: give four x,y points.")
    if (points < 0).any() or (points > (width, height)).any():
        raise InputError(f"corners: each must lie inside the upright photo of {width} x {height} pixels.")
    from_centre = points - points.mean(axis=0)
    points = points[np.argsort(np.arctan2(from_centre[:, 1], from_centre[:, 0]))]
    points = np.roll(points, -int(points.sum(axis=1).argmin()), axis=0)
    edges = np.roll(points, -1, axis=0) - points
    lengths = np.linalg.norm(edges, axis=1)
    if lengths.min() < 32:
        raise InputError("corners: they are in pixels, and must be at least 32 apart.")
    following = np.roll(edges, -1, axis=0)
    sines = (edges[:, 0] * following[:, 1] - edges[:, 1] * following[:, 0]) / lengths / np.roll(lengths, -1)
    if sines.min() < 0.2 or lengths.max() > 20 * lengths.min():
        raise InputError("corners: they must outline a frame, with no dent and no three in a line.")
    return Region(tuple(map(tuple, points.tolist())))


def parse_corners(text: str) -> list[Point]:
    """Four points from `x1,y1,...,x4,y4`. Spaces, semicolons and brackets separate too."""
    try:
        numbers = [float(part) for part in text.translate(str.maketrans(",;()[]", " " * 6)).split()]
    except ValueError:
        numbers = []
    if len(numbers) != 8:
        raise InputError(f"corners: expected eight numbers, x1,y1,...,x4,y4, but got {text[:80]!r}.")
    return list(zip(numbers[::2], numbers[1::2], strict=True))
