"""The one resampler: cuts every view and tile from a decoded photo, on the photo's device."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import lru_cache

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor
from torch.nn import functional

from wildkey.photos.regions import Region, corner_array, homographies

Corners = NDArray[np.float64]  # [regions, 4, 2]
Positions = NDArray[np.int64]

# Raise this when decoding or cutting changes its pixels: it is part of every cache key.
PREPROCESSING_VERSION = 1

_REDUCING_GAP = 2
_SCALES_PER_OCTAVE = 4
_SLANTED_AT_ONCE = 32
_MOST_SHRINKING_ON_GPU = 32  # in one step; from about 47 times, the kernel runs out of shared memory


@dataclass(frozen=True)
class _Upright:
    """Regions of one shape and turn. They are resized together, with antialiasing."""

    starts: Positions  # [regions, 2]: their top left corners, in the decoded picture
    width: int
    height: int
    reversed_axes: list[int]  # these two bring a region's first corner to its crop's top left
    is_turned: bool

    def cut(self, picture: Tensor, size: int) -> list[Tensor]:
        crops = _resize(_windows(picture, self.starts, self.width, self.height), size, size)
        crops = crops.flip(self.reversed_axes) if self.reversed_axes else crops
        return [crops.transpose(1, 2) if self.is_turned else crops]


@dataclass(frozen=True)
class _Slanted:
    """Regions of one scale. They are sampled together, from the picture resized to that scale."""

    scale: float
    maps: Tensor  # [regions, 3, 3]: from the unit square to the picture, which spans -1 to 1

    def cut(self, picture: Tensor, size: int) -> list[Tensor]:
        height, width, _ = picture.shape
        scaled = _resize(picture[None], math.ceil(width * self.scale), math.ceil(height * self.scale))
        return [_sample(scaled, maps, size) for maps in self.maps.to(picture.device).split(_SLANTED_AT_ONCE)]


_Group = _Upright | _Slanted


def decode_reduction(regions: Sequence[Region], size: int) -> int:
    """The power of two by which a photo may shrink while decoding, leaving each region spare detail."""
    spare = min(region.short_side for region in regions) / (size * _REDUCING_GAP)
    return 2 ** max(0, math.floor(math.log2(spare)))


def cut(pixels: Tensor, reduction: int, regions: Sequence[Region], size: int) -> Tensor:
    """Regions as uint8 [regions, 3, size, size], from uint8 `pixels` [3, h, w] decoded at `reduction`.

    The work is done a group of like regions at a time, never a crop at a time.
    """
    picture = pixels.permute(1, 2, 0).contiguous()
    groups, order = _plan(tuple(regions), picture.shape[1], picture.shape[0], reduction, size)
    parts = [part for group in groups for part in group.cut(picture, size)]
    crops = parts[0].contiguous() if len(parts) == 1 else torch.cat(parts)
    if order is not None:
        crops = crops.index_select(0, torch.from_numpy(order).to(crops.device))
    return crops.permute(0, 3, 1, 2)


@lru_cache(maxsize=64)  # one camera's photos all get the same plan
def _plan(
    regions: tuple[Region, ...], width: int, height: int, reduction: int, size: int
) -> tuple[list[_Group], Positions | None]:
    """The groups, and where each region comes among their crops, unless those are in order already."""
    corners = corner_array(regions)
    low, high = corners.min(axis=1, keepdims=True), corners.max(axis=1, keepdims=True)
    is_upright = ((corners == low) | (corners == high)).all(axis=(1, 2))
    upright, slanted = is_upright.nonzero()[0], (~is_upright).nonzero()[0]
    groups: list[tuple[Positions, _Group]] = [
        (upright[members], group) for members, group in _upright_groups(corners[upright], width, height, reduction)
    ]
    if len(slanted):
        found = _slanted_groups(corners[slanted], width * reduction, height * reduction, size * reduction)
        groups += [(slanted[members], group) for members, group in found]
    order = np.concatenate([positions for positions, _ in groups])
    return [group for _, group in groups], order.argsort() if (order[1:] < order[:-1]).any() else None


def _upright_groups(corners: Corners, width: int, height: int, reduction: int) -> Iterator[tuple[Positions, _Upright]]:
    limits = np.array([width, height])
    low, high = corners.min(axis=1) / reduction, corners.max(axis=1) / reduction
    shapes = np.minimum(np.maximum(np.rint(high - low), 1), limits)
    starts = np.minimum(np.rint(low), limits - shapes).astype(np.int64)
    backwards, turned = corners[:, 0] > corners[:, 2], corners[:, 0, :1] == corners[:, 1, :1]
    kinds = np.concatenate([shapes, backwards, turned], axis=1).astype(np.int64)
    for (across, down, mirrored, upside_down, is_turned), members in _alike(kinds):
        yield members, _Upright(starts[members], across, down, [1] * upside_down + [2] * mirrored, bool(is_turned))


def _slanted_groups(corners: Corners, width: int, height: int, size: int) -> Iterator[tuple[Positions, _Slanted]]:
    """All lengths are in the pixels of the photo before its reduction."""
    edges = np.linalg.norm(corners - np.roll(corners, -1, axis=1), axis=2)  # top, right, bottom, left
    mean_sides = np.sqrt((edges[:, :2] + edges[:, 2:]).prod(axis=1)) / 2
    # A step above the scale that makes the region `size` wide, since sampling softens it again.
    steps = np.ceil(np.log2(size / mean_sides) * _SCALES_PER_OCTAVE + 1).clip(max=0)
    maps = np.array([[2 / width, 0, -1], [0, 2 / height, -1], [0, 0, 1]]) @ homographies(corners)
    for (step,), members in _alike(steps.astype(np.int64)[:, None]):
        yield members, _Slanted(2 ** (step / _SCALES_PER_OCTAVE), torch.from_numpy(maps[members]).float())


def _alike(kinds: Positions) -> Iterator[tuple[list[int], Positions]]:
    """Each distinct row of [regions, traits], with the positions that hold it."""
    unseen = np.arange(len(kinds))
    while len(unseen):
        kind = kinds[unseen[0]]
        same = (kinds[unseen] == kind).all(axis=1)
        yield kind.tolist(), unseen[same]
        unseen = unseen[~same]


def _windows(picture: Tensor, starts: Positions, width: int, height: int) -> Tensor:
    """[windows, height, width, 3], whose top left corners are `starts` [windows, 2]."""
    if len(starts) == 1:
        left, top = starts[0].tolist()
        return picture[None, top : top + height, left : left + width].contiguous()
    every_window = picture.flatten(1).unfold(0, height, 1).unfold(1, 3 * width, 3)  # a view: nothing is copied
    if picture.is_cpu:  # numpy copies whole rows, where torch would copy a byte at a time
        windows = torch.from_numpy(every_window.numpy()[starts[:, 1], starts[:, 0]])
    else:
        lefts, tops = torch.from_numpy(starts).to(picture.device).unbind(1)
        windows = every_window[tops, lefts]
    return windows.unflatten(2, (width, 3))


def _resize(pictures: Tensor, width: int, height: int) -> Tensor:
    """Both [pictures, height, width, 3]."""
    batch = pictures.permute(0, 3, 1, 2)
    if not batch.is_cpu:
        batch = batch.float()  # only the CPU has a uint8 kernel
        largest = (
            min(batch.shape[2], _MOST_SHRINKING_ON_GPU * height),
            min(batch.shape[3], _MOST_SHRINKING_ON_GPU * width),
        )
        batch = batch if largest == batch.shape[2:] else functional.adaptive_avg_pool2d(batch, largest)
    return _to_pictures(functional.interpolate(batch, (height, width), mode="bicubic", antialias=True))


def _sample(scaled: Tensor, maps: Tensor, size: int) -> Tensor:
    across, down, offset = maps[:, :, None, None].unbind(-1)
    steps = (torch.arange(size, device=scaled.device) + 0.5) / size
    points = across * steps + (down * steps[:, None] + offset)
    grid = (points[:, :2] / points[:, 2:]).permute(0, 2, 3, 1)
    source = scaled.permute(0, 3, 1, 2).float().expand(len(maps), -1, -1, -1)
    return _to_pictures(functional.grid_sample(source, grid, mode="bicubic", align_corners=False))


def _to_pictures(batch: Tensor) -> Tensor:
    if batch.is_floating_point():
        batch = batch.round_().clamp_(0, 255).to(torch.uint8)
    return batch.permute(0, 2, 3, 1)
