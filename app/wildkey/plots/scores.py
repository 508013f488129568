"""From tiles' probabilities to a plot's: a score for each species, and a map."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from wildkey.model.parts import Tiling
from wildkey.photos.regions import Box

_MAP_CELLS = 30  # along the plot's short side
_TILES_FOR_A_CLOSER_ONE = 4
_MORE_TILES_FOR_A_SPECIES, _TILES_FOR_ONE_MORE = 3, 6

Probabilities = NDArray[np.float32]  # [tiles, species]


@dataclass(frozen=True)
class Pooling:
    """How tiles' probabilities become a plot's scores."""

    best_tiles: int = 1
    per_tile: int | None = None  # only so many species count in each tile

    @classmethod
    def of(cls, tiling: Tiling, boxes: Sequence[Box]) -> "Pooling":
        """The more layers of tiles cover a plant, the more are pooled, so one threshold suits any grids."""
        layers = sum((right - left) * (bottom - top) for left, top, right, bottom in boxes)
        return cls(min(max(1, round(tiling.pooling * layers)), len(boxes)), tiling.per_tile)

    def scores(self, tiles: Probabilities) -> NDArray[np.float32]:
        """[species]: the root mean square of each one's best tiles. It moves less with the grid than the best does."""
        if self.per_tile and self.per_tile < tiles.shape[1]:
            others = np.argpartition(-tiles, self.per_tile, axis=1)[:, self.per_tile :]
            np.put_along_axis(tiles := tiles.copy(), others, 0, axis=1)
        if self.best_tiles == 1:
            return tiles.max(axis=0)
        best = np.partition(tiles, -self.best_tiles, axis=0)[-self.best_tiles :]
        return np.sqrt(np.square(best).mean(axis=0))


def worth_a_closer_look(
    tiles: Probabilities, boxes: Sequence[Box], closer: Sequence[Box], threshold: float
) -> list[int]:
    """The positions in `closer` of the tiles where a species that isn't yet listed is likeliest."""
    promise = tiles.max(axis=1, where=tiles.max(axis=0) < threshold, initial=0)
    order = np.argsort(-_overlaps(closer, boxes) @ promise, kind="stable")
    return order[: max(1, len(boxes) // _TILES_FOR_A_CLOSER_ONE)].tolist()


def around_borderline_species(
    tiles: Probabilities, boxes: Sequence[Box], unseen: Sequence[Box], distances: NDArray[np.float64], margin: float
) -> list[int]:
    """The positions in `unseen` of a few tiles where each borderline species is likeliest, the most doubtful first.

    `distances` [species] are those of the scores from the threshold, in the margin's units.
    """
    doubtful = np.flatnonzero(distances < margin)
    expected = _overlaps(unseen, boxes) @ tiles[:, doubtful[distances[doubtful].argsort(kind="stable")]]
    likeliest = np.argsort(-expected.T, axis=1, kind="stable")[:, :_MORE_TILES_FOR_A_SPECIES]
    return list(dict.fromkeys(likeliest.ravel().tolist()))[: len(boxes) // _TILES_FOR_ONE_MORE]


def _overlaps(unseen: Sequence[Box], boxes: Sequence[Box]) -> NDArray[np.float64]:
    """Weights [unseen tiles, tiles] that sum to 1 in each row, by the area that each pair has in common."""
    seen, others = np.array(boxes), np.array(unseen).reshape(-1, 1, 4)
    sides = np.minimum(others[..., 2:], seen[:, 2:]) - np.maximum(others[..., :2], seen[:, :2])
    shared: NDArray[np.float64] = sides.clip(min=0).prod(axis=-1)
    return shared / shared.sum(axis=1, keepdims=True)


def paint(tiles: Probabilities, boxes: Sequence[Box], aspect: float, least: float) -> NDArray[np.intp]:
    """The column of `tiles` that wins each cell [rows, columns], or -1 where none reaches `least`."""
    columns, rows = (round(_MAP_CELLS * max(stretch, 1)) for stretch in (aspect, 1 / aspect))
    left, top, right, bottom = np.array(boxes).T
    across, down = (np.arange(columns)[:, None] + 0.5) / columns, (np.arange(rows)[:, None] + 0.5) / rows
    covers = (((top <= down) & (down < bottom))[:, None] & ((left <= across) & (across < right))).astype(np.float32)
    needed = least * covers.sum(axis=-1, keepdims=True).clip(min=1)
    summed = (covers.reshape(rows * columns, -1) @ tiles).reshape(rows, columns, -1)
    return np.concatenate([needed, summed], axis=-1).argmax(axis=-1) - 1
