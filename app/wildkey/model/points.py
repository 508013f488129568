"""What a cover bundle holds: its constants, its labelled points with their features, and what it learned from them."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import compress
from typing import Literal, Self

import torch
from pydantic import Field, PositiveFloat, PositiveInt
from torch import Tensor

from wildkey.model.parts import MAX_GRID, Part


class CoverRecipe(Part):
    """The `[cover]` table of a recipe. docs/cover.md explains the method."""

    tiles: int = Field(36, ge=1, le=MAX_GRID**2)  # at most this many fill the frame
    tiles_fill: Literal["frame", "photo"] = "frame"  # with "photo", a frame within the photo gets fewer
    cells_per_patch: int = Field(4, ge=1, le=8)  # along each side
    blend_distance: PositiveFloat = 1.5  # in patches: how far a cell looks for tokens
    blend_colour: PositiveFloat = 0.3  # how unlike its own colour a patch may be, in the units of `grid.colours_of`
    ridge: PositiveFloat = 5.0  # the penalty on the weights of tokens, whose total variance is 1
    usual_slope: PositiveFloat = 5.0  # what turns scores into logits while points are few
    slope_penalty: PositiveFloat = 0.1  # on each label's slope, towards their mean
    colour_penalty: PositiveFloat = 1.0
    weak_penalty: PositiveFloat = 0.02  # on the mean slope and the intercepts, so that both stay finite
    least_random_points: PositiveInt = 30  # with fewer, clicks must help to set the percentages
    usual_spread: PositiveFloat = 0.35  # of a photo's log-odds around the model's, until held-out photos show more
    clicks_spread: PositiveFloat = 0.8  # added where clicks set the percentages
    edge_doubt: PositiveFloat = 0.125  # in patches: how wide a strip along a label's edges is in doubt at least
    unseen_mistakes: PositiveFloat = 2.0  # the mistakes that a label's points may hold without showing any doubt


@dataclass(frozen=True)
class PhotoPoints:
    """One photo's labelled points. A feature is a blend of patch tokens, followed by the colour at the point."""

    digest: str  # the file's SHA-256
    name: str
    labels: Sequence[str]
    positions: Tensor  # [points, 2]: x and y in the upright photo's pixels
    is_random: Tensor  # [points]: false for a click
    features: Tensor  # [points, dimensions], fp16
    unlabelled: Tensor  # [places, dimensions], fp16: spread evenly over the frame, to undo the bias of clicks

    def only(self, stays: Sequence[bool]) -> Self:
        """The points for which `stays` is true."""
        mask, labels = torch.tensor(stays, dtype=torch.bool), list(compress(self.labels, stays))
        return replace(
            self,
            labels=labels,
            positions=self.positions[mask],
            is_random=self.is_random[mask],
            features=self.features[mask],
        )


@dataclass(frozen=True)
class CoverWeights:
    """Labels are in the order of the bundle's taxa, and points in that of its photos."""

    weight: Tensor  # [dimensions, labels]: from features to logits
    bias: Tensor  # [labels]
    left_out_logits: Tensor  # [points, labels]: each point's, from a fit without it
    counted: Tensor  # [points]: whether it helped to set the percentages
    spread: Tensor  # [labels]: the standard deviation of a photo's log-odds around the model's
    doubt: Tensor  # [labels]: as `cover.intervals` defines it, in held-out photos
    accuracy: Tensor  # []: the share of held-out points that got their label

    def logits(self, features: Tensor) -> Tensor:
        return features.float() @ self.weight + self.bias


@dataclass(frozen=True)
class Taught:
    photos: Sequence[PhotoPoints]  # a photo may come several times, as with two frames
    weights: CoverWeights

    @property
    def photo_count(self) -> int:
        return len({photo.digest for photo in self.photos})

    @property
    def point_count(self) -> int:
        return sum(len(photo.labels) for photo in self.photos)

    @property
    def random_count(self) -> int:
        return sum(int(photo.is_random.sum()) for photo in self.photos)
