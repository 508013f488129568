"""A photo's random points, and which of the labelled ones are a fair sample of its frame.

Each photo has one endless series of candidates, spread over all of it. A frame takes those that fall inside it, in
order. So a point keeps its number and its place when the corners move. Stored labels rely on the series never changing.
"""

from collections.abc import Iterator, Mapping, Sequence
from itertools import islice, takewhile
from typing import NamedTuple

import numpy as np

from wildkey.photos.regions import Point, Region, frame_region
from wildkey.project.facts import PointLabel, StoredPhoto

_CANDIDATES_AT_ONCE = 4096
_MOST_CANDIDATES = 2**21  # a frame of a thousandth of the photo still gets 2,000 points


class RandomPoint(NamedTuple):
    id: str
    x: int
    y: int


def random_points(photo: StoredPhoto, corners: Sequence[Point] | None) -> Iterator[RandomPoint]:
    """They are uniform on the ground: in a slanted photo, the frame's far side gets more of them for each pixel."""
    size = photo.width, photo.height
    frame = frame_region(corners, *size) if corners else Region.from_box((0, 0, *size))
    to_ground = np.linalg.inv(frame.homography())
    least_depth = (np.c_[np.array(frame.corners), np.ones(4)] @ to_ground[2]).min()
    bits = np.random.PCG64(int(photo.digest, 16))  # NumPy promises to keep the raw stream as it is
    for start in range(0, _MOST_CANDIDATES, _CANDIDATES_AT_ONCE):
        draws = (bits.random_raw((_CANDIDATES_AT_ONCE, 3)) >> np.uint64(11)) / 2**53
        pixels = (draws[:, :2] * size).astype(int)
        across, down, depth = to_ground @ np.c_[pixels + 0.5, np.ones(len(pixels))].T
        is_inside = (across >= 0) & (across < depth) & (down >= 0) & (down < depth)
        is_kept = draws[:, 2] * depth**3 <= least_depth**3  # a pixel's ground area falls with the cube of `depth`
        for at in np.flatnonzero(is_inside & is_kept).tolist():
            yield RandomPoint(f"r{start + at}", *pixels[at].tolist())


def fair_sample(photo: StoredPhoto, corners: Sequence[Point] | None, labelled: Mapping[str, PointLabel]) -> set[str]:
    """The ids of the frame's points up to the first unlabelled one.

    Later ones don't count yet. After a frame has grown, for one, they would all lie in its old part.
    """
    return set(takewhile(labelled.__contains__, (point.id for point in random_points(photo, corners))))


def next_points(
    photo: StoredPhoto, corners: Sequence[Point] | None, labelled: Mapping[str, PointLabel], count: int
) -> list[RandomPoint]:
    return list(islice((point for point in random_points(photo, corners) if point.id not in labelled), count))
