"""A plot's patch tokens and colours: all that cover needs from a photo, so that refitting needs no backbone.

The frame is a grid of patches, each with a token, and each patch a grid of cells, each with a colour. A cell's token
is a blend of the patches around it, weighted by distance and by likeness of colour (joint bilateral upsampling).
So the map's edges follow the leaves.
"""

import json
import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import torch
from safetensors.torch import load, save
from torch import Tensor
from torch.nn.functional import embedding_bag

from wildkey.cover.points import LabelledPoint
from wildkey.model.points import CoverRecipe, PhotoPoints
from wildkey.photos.regions import Region

COLOURS = 3  # the last dimensions of a feature

_REACH = 3  # in patches, to each side
_BRIGHTNESS_IN_BLEND = 0.3  # beside hue, since a shadow doesn't end a leaf
_CHROMA_SCALE, _BLACK_LEVEL = 5.0, 0.1
_PATCHES_AT_ONCE = 512
_UNLABELLED_PLACES = 512
_GOLDEN_RATIO = (math.sqrt(5) - 1) / 2


def colours_of(pixels: Tensor) -> Tensor:
    """Greenness, redness against blue, and brightness [..., 3], each about -2 to 2, from uint8 RGB [..., 3]."""
    red, green, blue = (pixels / 255).unbind(-1)
    total = red + green + blue + _BLACK_LEVEL
    hues = (_CHROMA_SCALE * (2 * green - red - blue) / total, _CHROMA_SCALE * (red - blue) / total)
    return torch.stack([*hues, 4 * total / 3 - 2], dim=-1)


@dataclass(frozen=True)
class PatchGrid:
    """Tokens are kept as a byte each, which makes a grid about as large as its photo's file."""

    digest: str  # the photo's SHA-256
    taken: str | None
    size: tuple[int, int]  # the upright photo's width and height
    frame: Region
    tiles: int
    recipe: CoverRecipe
    codes: Tensor  # [rows, columns, dimensions], int8
    scales: Tensor  # [rows, columns]: a token is its codes times its scale
    pixels: Tensor  # [cell rows, cell columns, 3], uint8

    def to_bytes(self) -> bytes:
        facts = [self.digest, self.taken, self.size, self.frame.corners, self.tiles, self.recipe.model_dump()]
        text = torch.frombuffer(bytearray(json.dumps(facts).encode()), dtype=torch.uint8)
        return save({"facts": text, "codes": self.codes, "scales": self.scales, "pixels": self.pixels})

    @classmethod
    def from_bytes(cls, content: bytes) -> "PatchGrid":
        tensors = load(content)
        digest, taken, (width, height), corners, tiles, recipe = json.loads(tensors.pop("facts").numpy().tobytes())
        frame = Region(tuple((x, y) for x, y in corners))
        return cls(digest, taken, (width, height), frame, tiles, CoverRecipe(**recipe), **tensors)

    def inside(self, points: Sequence[LabelledPoint]) -> list[LabelledPoint]:
        """Those of the points that lie in the frame."""
        within = ((places := self._places(points)) >= 0) & (places <= 1)
        return [point for point, is_inside in zip(points, within.all(dim=1).tolist(), strict=True) if is_inside]

    def cells_of(self, points: Sequence[LabelledPoint]) -> Tensor:
        """The row and column [points, 2] of the cell under each point in the frame."""
        return self._cells_at(self._places(points))

    def describe(self, points: Sequence[LabelledPoint], name: str = "") -> PhotoPoints:
        """The points that lie in the frame, with their features."""
        points = self.inside(points)
        return PhotoPoints(
            self.digest,
            name,
            labels=[point.label for point in points],
            positions=torch.tensor([(point.x, point.y) for point in points], dtype=torch.float64).reshape(-1, 2),
            is_random=torch.tensor([point.random is not False for point in points], dtype=torch.bool),
            features=self._features(self.cells_of(points)),
            unlabelled=self._spread_over(torch.zeros(2), torch.ones(2)),
        )

    def features_around(self, points: Sequence[LabelledPoint]) -> Tensor:
        """Features [places, dimensions] spread evenly over the box that holds the points, which lie in the frame.

        Random points may have been kept away from the photo's margins.
        """
        return self._spread_over(*self._places(points).aminmax(dim=0))

    def project(self, weight: Tensor) -> Tensor:
        """Every cell's feature times `weight` [dimensions, labels]: [cell rows, cell columns, labels].

        Blending is linear, so it is done on the few products, not on the long tokens.
        """
        (rows, columns), side = self.scales.shape, self.recipe.cells_per_patch
        products = (self.codes.flatten(0, 1).float() @ weight[:-COLOURS]) * self.scales.reshape(-1, 1)
        blends = map(self._blend, torch.arange(rows * columns).split(_PATCHES_AT_ONCE))
        blended = torch.cat([shares @ products[neighbours] for neighbours, shares in blends])
        blended = blended.view(rows, columns, side, side, -1)
        return blended.transpose(1, 2).reshape(rows * side, columns * side, -1) + self.colours @ weight[-COLOURS:]

    @cached_property
    def colours(self) -> Tensor:
        """[cell rows, cell columns, 3]."""
        return colours_of(self.pixels)

    @cached_property
    def _blend_colours(self) -> tuple[Tensor, Tensor]:
        """The colours that blending compares: of the cells [patches, cells, 3], and their means [patches, 3]."""
        (rows, columns), side = self.scales.shape, self.recipe.cells_per_patch
        colours = self.colours * torch.tensor([1, 1, _BRIGHTNESS_IN_BLEND]) / self.recipe.blend_colour
        of_cells = colours.view(rows, side, columns, side, COLOURS).transpose(1, 2).reshape(-1, side**2, COLOURS)
        return of_cells, of_cells.mean(dim=1)

    def _places(self, points: Sequence[LabelledPoint]) -> Tensor:
        """Down and across [points, 2] in the frame's unit square, for the middle of each point's pixel."""
        pixels = np.array([(point.x + 0.5, point.y + 0.5) for point in points]).reshape(-1, 2)
        within = pixels.clip(0, self.size)
        just_past_edge = np.abs(pixels - within) <= 0.5  # as counted from 1
        places = self.frame.in_unit_square(np.where(just_past_edge, within, pixels))
        return torch.from_numpy(places[:, [1, 0]].round(9))

    def _spread_over(self, low: Tensor, high: Tensor) -> Tensor:
        """Features at a Fibonacci lattice between two places [2]."""
        steps = torch.arange(_UNLABELLED_PLACES) + 0.5
        lattice = torch.stack([steps / _UNLABELLED_PLACES, steps * _GOLDEN_RATIO % 1], dim=1)
        return self._features(self._cells_at(low + lattice * (high - low)))

    def _cells_at(self, places: Tensor) -> Tensor:
        shape = torch.tensor(self.pixels.shape[:2])
        return (places * shape).long().minimum(shape - 1)

    def _features(self, cells: Tensor) -> Tensor:
        """[cells, dimensions] in fp16, for rows and columns [cells, 2]."""
        side, (row, column) = self.recipe.cells_per_patch, cells.unbind(1)
        neighbours, shares = self._blend(row // side * self.scales.shape[1] + column // side)
        shares = shares[torch.arange(len(cells)), row % side * side + column % side] * self.scales.flatten()[neighbours]
        tokens = embedding_bag(neighbours, self.codes.flatten(0, 1).float(), mode="sum", per_sample_weights=shares)
        return torch.cat([tokens, self.colours[row, column]], dim=1).half()

    def _blend(self, patches: Tensor) -> tuple[Tensor, Tensor]:
        """Each patch's neighbours [patches, neighbours], and their shares in its cells [patches, cells, neighbours].

        Patches are numbered row by row.
        """
        (rows, columns), recipe, side = self.scales.shape, self.recipe, self.recipe.cells_per_patch
        steps, within = torch.arange(-_REACH, _REACH + 1), (torch.arange(side) + 0.5) / side - 0.5
        offsets = torch.cartesian_prod(steps, steps)
        row = (patches[:, None] // columns + offsets[:, 0]).clamp(0, rows - 1)
        neighbours = row * columns + (patches[:, None] % columns + offsets[:, 1]).clamp(0, columns - 1)
        apart = torch.cdist(torch.cartesian_prod(within, within), offsets.float()) / recipe.blend_distance
        of_cells, of_patches = self._blend_colours
        theirs = of_patches[neighbours]
        # Minus half the squared difference in colour, but for the cell's own square, which softmax ignores.
        likeness = of_cells[patches] @ theirs.mT - theirs.square().sum(dim=2)[:, None] / 2
        return neighbours, (likeness - apart.square() / 2).softmax(dim=2)
