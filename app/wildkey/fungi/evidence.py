"""The reference photos that are most like a specimen."""

from collections.abc import Sequence

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from wildkey.fungi.answer import Evidence
from wildkey.model.bundle import Bundle
from wildkey.model.familiarity import Familiarity
from wildkey.photos.photo import jpeg_uri

_PHOTOS_SHOWN = 3

Compared = dict[int, tuple[NDArray[np.int64], NDArray[np.float32]]]  # label -> its photos' positions, and cosines


class ReferencePhotos:
    def __init__(self, bundle: Bundle) -> None:
        self._references, self._thumbnails = bundle.references, bundle.thumbnails
        self.counts: list[int] = bundle.references.photo_counts(len(bundle.taxa)).tolist()
        self._photos_of = np.split(bundle.references.labels.argsort(stable=True).numpy(), np.cumsum(self.counts)[:-1])
        self._floor = bundle.manifest.calibration.familiarity
        self._familiarity = Familiarity.to(bundle) if self._floor is not None else None

    def compare(self, query: Tensor, labels: Sequence[int]) -> Compared:
        """The cosines between a unit `query` [dimensions] and the photos of those of these species that have any."""
        photos = {label: self._photos_of[label] for label in labels if self.counts[label]}
        if not photos:
            return {}
        means = self._references.means.index_select(0, torch.from_numpy(np.concatenate(list(photos.values())))).float()
        cosines, compared, start = (means @ query / means.norm(dim=1)).numpy(), {}, 0
        for label, own in photos.items():
            compared[label] = own, cosines[start : (start := start + len(own))]
        return compared

    def is_unfamiliar(self, query: Tensor, compared: Compared) -> bool:
        """The photos that were compared anyway are usually near enough, which saves a look at all the others."""
        if self._familiarity is None or self._floor is None:
            return False
        if compared:
            photos, cosines = (np.concatenate(parts) for parts in zip(*compared.values(), strict=True))
            nearest = np.sort(cosines[photos % self._familiarity.step == 0])[-self._familiarity.neighbours :]
            if len(nearest) == self._familiarity.neighbours and nearest.mean() >= self._floor:
                return False
        return self._familiarity.of(query) < self._floor

    def evidence(self, compared: Compared, label: int, *, thumbnails: bool) -> list[Evidence]:
        if label not in compared:
            return []
        photos, cosines = compared[label]
        nearest = (-cosines).argsort()[:_PHOTOS_SHOWN]
        pairs = zip(photos[nearest].tolist(), cosines[nearest].tolist(), strict=True)
        return [self._describe(photo, cosine, thumbnails) for photo, cosine in pairs]

    def _describe(self, photo: int, cosine: float, with_thumbnail: bool) -> Evidence:
        note = self._references.notes[photo]
        thumbnail = self._thumbnails.get(note.digest) if with_thumbnail else None
        return Evidence(
            similarity=round(cosine, 3),
            photo_id=note.id,
            table_id=note.table_id or None,
            author=note.author or None,
            license=note.license or None,
            source=note.source or None,
            thumbnail=jpeg_uri(thumbnail) if thumbnail else None,
        )
