"""A bundle's reference photos, as embeddings and notes: enough to fit again without the photos."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import compress
from typing import NamedTuple, Self

import torch
from torch import Tensor

from wildkey.model.seasons_and_places import cell_of, day_of, week_of

_PHOTOS_AT_ONCE = 512
_ID_DIGITS = 14


class PhotoNote(NamedTuple):
    """What a bundle knows about one reference photo. It never holds a find's day or coordinates."""

    digest: str  # the file's SHA-256; for a box, that of the file's digest and the box
    observation_id: str = ""
    author: str = ""
    license: str = ""
    source: str = ""
    name: str = ""  # the file's name, relative to its table or training folder
    table_id: str = ""  # the training table's own id for the photo
    week: int | None = None  # of the year, from 0
    cell: int | None = None  # of the coarse grid in `seasons_and_places`
    habitat: str = ""
    substrate: str = ""
    cut_from: str = ""  # for a box in a plot, the SHA-256 of the plot's photo
    box: str = ""  # and its left, top, right and bottom in pixels, joined by commas

    @property
    def id(self) -> str:
        return photo_id(self.digest)

    def completed_by(self, other: "PhotoNote") -> "PhotoNote":
        lacking = (name for name, fact in self._asdict().items() if fact in ("", None))
        return self._replace(**{name: getattr(other, name) for name in lacking})

    def found_at(self, date: str | None, coordinates: tuple[float, float] | None) -> "PhotoNote":
        """With the week of an ISO date, and the cell of a latitude and longitude."""
        day = day_of(date)
        return self._replace(week=week_of(day) if day else None, cell=cell_of(*coordinates) if coordinates else None)


def photo_id(digest: str) -> str:
    """The letter keeps a spreadsheet from reading the id as a number."""
    return f"p{digest[:_ID_DIGITS]}"


@dataclass(frozen=True)
class Embeddings:
    """The reference photos in one feature set."""

    means: Tensor  # [photos, dimensions], fp16: the mean of each photo's views
    views: Tensor  # [kept photos, views, dimensions], fp16: the single views of some or all of the photos
    kept: Tensor  # [kept photos]: their positions among the photos, ascending
    ground: Tensor | None = None  # [pictures, dimensions]: generated soil, stones and frames
    # Format 1 kept no views of its photos, which come first, but only their mean scatter.
    older_scatter: Tensor | None = None  # [dimensions, dimensions]
    older_photos: int = 0

    @property
    def has_every_view(self) -> bool:
        return len(self.kept) == len(self.means)

    @cached_property
    def view_scatter(self) -> Tensor:
        """The covariance [dimensions, dimensions] of a photo's views around their mean, averaged over photos."""
        scatter = torch.zeros(self.means.shape[1], self.means.shape[1])
        for views in self.views.split(_PHOTOS_AT_ONCE) if len(self.views) else ():
            deviations = (views.float() - views.float().mean(dim=1, keepdim=True)).flatten(0, 1)
            scatter.addmm_(deviations.T, deviations, alpha=1 / views.shape[1] / len(self.views))
        if self.older_scatter is None:
            return scatter
        return scatter.lerp(self.older_scatter, self.older_photos / len(self.means))

    def only(self, stays: Tensor) -> Self:
        """The photos at which the mask `stays` [photos] is true."""
        older_photos = int(stays[: self.older_photos].sum())
        return replace(
            self,
            means=self.means[stays],
            views=self.views[stays[self.kept]],
            kept=(stays.cumsum(dim=0) - 1)[self.kept[stays[self.kept]]],
            older_scatter=self.older_scatter if older_photos else None,
            older_photos=older_photos,
        )


@dataclass(frozen=True)
class References:
    labels: Tensor = field(default_factory=lambda: torch.empty(0, dtype=torch.long))  # [photos]
    notes: Sequence[PhotoNote] = ()
    embeddings: Sequence[Embeddings] = ()  # one for each of the recipe's feature sets, once there is a photo

    def __len__(self) -> int:
        return len(self.labels)

    @property
    def means(self) -> Tensor:
        """The features [photos, dimensions] by which photos are compared with each other: the first head's."""
        return self.embeddings[0].means

    def only(self, stays: Tensor) -> "References":
        """The photos at which the mask `stays` [photos] is true."""
        if not stays.any():
            return References()
        notes = list(compress(self.notes, stays.tolist()))
        return References(self.labels[stays], notes, [each.only(stays) for each in self.embeddings])

    def relabelled(self, labels: Tensor) -> "References":
        """The photos under new labels [photos]. One labelled -1 goes, and a file counts once for a species."""
        first: dict[tuple[str, int], int] = {}
        keys = zip((note.digest for note in self.notes), labels.tolist(), strict=True)
        stays = [label >= 0 and first.setdefault((digest, label), at) == at for at, (digest, label) in enumerate(keys)]
        relabelled = replace(self, labels=labels)
        return relabelled if all(stays) else relabelled.only(torch.tensor(stays))

    def photo_counts(self, species: int) -> Tensor:
        return self.labels.bincount(minlength=species)
