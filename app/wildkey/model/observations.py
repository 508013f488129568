"""Which reference photos show one specimen: those with one observation id, and near-duplicates."""

from collections.abc import Iterator

import torch
from torch import Tensor
from torch.nn.functional import normalize

from wildkey.model.references import References

# Distances are one minus the cosine.
_FARTHEST_COPY = 0.05
_FARTHEST_COPY_WITH_ONE_VIEW = 0.015
_TELLING_SPREAD = 0.003  # a backbone whose views differ by less than this hardly tells photos apart either
_PHOTOS_AT_ONCE = 1024


def copy_distance(references: References) -> float:
    """Two photos are near-duplicates when they differ by less than the views of one photo do."""
    length = float(references.means[:_PHOTOS_AT_ONCE].float().square().sum(dim=1).mean())
    spread = float(references.embeddings[0].view_scatter.trace()) / 2 / length
    if not spread:
        return _FARTHEST_COPY_WITH_ONE_VIEW
    return min(_FARTHEST_COPY, spread * min(1, spread / _TELLING_SPREAD))


def close_pairs(features: Tensor, distance: float) -> Iterator[tuple[int, int]]:
    """Pairs of rows of `features` [photos, dimensions]: the nearest earlier row, if within `distance`, and the row."""
    units = normalize(features.float(), dim=1)
    for start in range(0, len(units), _PHOTOS_AT_ONCE):
        end = start + _PHOTOS_AT_ONCE
        nearest = (units[start:end] @ units[:end].T).tril(start - 1).max(dim=1)
        rows = (nearest.values > 1 - distance).nonzero().flatten()
        yield from zip(nearest.indices[rows].tolist(), (start + rows).tolist(), strict=True)


def number_observations(references: References) -> Tensor:
    """Each photo's observation [photos], numbered from 0 in order of appearance. An observation has one species."""
    first_of: dict[tuple[int, str], int] = {}
    keys = zip(references.labels.tolist(), references.notes, strict=True)
    joined_to = [
        first_of.setdefault((label, note.cut_from or note.observation_id or note.digest), at)
        for at, (label, note) in enumerate(keys)
    ]

    def first_photo(photo: int) -> int:
        while joined_to[photo] != photo:
            photo = joined_to[photo]
        return photo

    distance = copy_distance(references)
    for photos in references.labels.argsort(stable=True).split(references.labels.bincount().tolist()):
        for pair in close_pairs(references.means[photos], distance) if len(photos) > 1 else ():
            earlier, later = sorted(first_photo(int(photos[row])) for row in pair)
            joined_to[later] = earlier
    return torch.tensor([first_photo(photo) for photo in range(len(joined_to))]).unique(return_inverse=True)[1]
