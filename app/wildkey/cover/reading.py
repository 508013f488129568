"""From a photo to its patch grid, through the engine and its cache."""

import hashlib
import math
from collections.abc import Sequence
from dataclasses import replace

import torch
from torch import Tensor

from wildkey.base.errors import InputError
from wildkey.base.ticket import Ticket
from wildkey.cover.grid import PatchGrid
from wildkey.engine.embedder import Embedder
from wildkey.engine.engine import Engine
from wildkey.model.bundle import Bundle
from wildkey.photos.photo import Photo
from wildkey.photos.regions import Point, Region, frame_region
from wildkey.photos.resample import PREPROCESSING_VERSION

_GRID_VERSION = 1  # raise it when a grid's content changes: it is part of the cache's key
_LARGEST_CODE = 127


def tile_layout(tiles: int, aspect: float) -> tuple[int, int]:
    """The rows and columns of at most so many nearly square tiles, for a frame `aspect` times as wide as high."""

    def loss(layout: tuple[int, int]) -> float:
        """Stretching the tiles by a tenth is as bad as making them a tenth coarser."""
        rows, columns = layout
        return abs(math.log(aspect * rows / columns)) - math.log(rows * columns) / 2

    return min(((rows, columns) for rows in range(1, tiles + 1) for columns in range(1, tiles // rows + 1)), key=loss)


class GridReader:
    """With a cached engine, no photo goes through the backbone twice for one frame."""

    def __init__(self, bundle: Bundle, engine: Engine) -> None:
        self.embedder, self._engine = Embedder(engine, bundle.backbone_sources), engine
        self._recipe = bundle.recipe.cover_recipe

    def key(self, digest: str, corners: Sequence[Point] | None) -> bytes:
        """Covers everything that changes the grid of the photo with this digest."""
        engine, frame = self._engine, sorted((float(x), float(y)) for x, y in corners or ())
        method = (PREPROCESSING_VERSION, self.embedder.fingerprints, engine.precision, engine.decoder.on_device)
        layout = (_GRID_VERSION, self._recipe.tiles, self._recipe.cells_per_patch, frame and self._recipe.tiles_fill)
        return hashlib.blake2b(repr((method, layout, digest, frame)).encode(), digest_size=16).digest()

    def read(self, photo: Photo, corners: Sequence[Point] | None, ticket: Ticket) -> PatchGrid:
        if (cache := self._engine.cache) is None:
            return self._embed(photo, corners, ticket)
        key = self.key(photo.digest, corners)
        if (content := cache.get([key])[0]) is not None:
            return replace(PatchGrid.from_bytes(content), recipe=self._recipe)
        grid = self._embed(photo, corners, ticket)
        cache.put([key], torch.frombuffer(bytearray(grid.to_bytes()), dtype=torch.uint8)[None])
        return grid

    def _embed(self, photo: Photo, corners: Sequence[Point] | None, ticket: Ticket) -> PatchGrid:
        frame = Region.from_box((0, 0, *photo.size)) if corners is None else frame_region(corners, *photo.size)
        rows, columns = self._layout(photo, frame)
        boxes = [
            (x / columns, y / rows, (x + 1) / columns, (y + 1) / rows) for y in range(rows) for x in range(columns)
        ]
        with self.embedder.open([photo], [frame.parts(boxes)], ticket) as reading:
            tokens = reading.patch_tokens(0, range(len(boxes)))[0]
            crops = reading.crops(range(len(boxes)), tokens.shape[1] * self._recipe.cells_per_patch)[0]
        tokens = _joined(tokens, rows).float()
        scales = tokens.abs().amax(dim=2).clamp(min=torch.finfo().tiny) / _LARGEST_CODE
        codes = (tokens / scales[..., None]).round_().to(torch.int8)
        pixels = _joined(crops.permute(0, 2, 3, 1), rows)
        facts = (photo.digest, photo.taken, photo.size, frame, len(boxes), self._recipe)
        return PatchGrid(*facts, codes.cpu(), scales.cpu(), pixels.cpu())

    def _layout(self, photo: Photo, frame: Region) -> tuple[int, int]:
        (width, height), tiles = frame.sides, self._recipe.tiles
        if self._recipe.tiles_fill == "photo":
            tiles = max(1, min(tiles, round(tiles * width * height / math.prod(photo.size))))
        rows, columns = tile_layout(tiles, width / height)
        if rows * columns > (limit := self._engine.settings.max_tiles):
            raise InputError(f"This model cuts a plot into {rows * columns} tiles, more than the limit of {limit}.")
        return rows, columns


def _joined(tiles: Tensor, rows: int) -> Tensor:
    """Tiles [tiles, height, width, channels], which come row by row, as one picture."""
    return tiles.unflatten(0, (rows, -1)).transpose(1, 2).flatten(2, 3).flatten(0, 1).contiguous()
