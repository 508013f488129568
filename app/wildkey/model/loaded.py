"""What the jobs share: a bundle, running on an engine."""

import hashlib
from collections.abc import Sequence
from dataclasses import replace
from functools import lru_cache
from typing import ClassVar

import numpy as np
from numpy.typing import NDArray
from torch import Tensor

from wildkey.base.ticket import Ticket
from wildkey.engine.embedder import Embedder, Reading
from wildkey.engine.engine import Engine
from wildkey.model.bundle import Bundle
from wildkey.model.ensemble import Ensemble
from wildkey.model.features import read_features
from wildkey.model.info import RegionalReport, Task
from wildkey.model.photo_vectors import Vectoriser
from wildkey.photos.photo import Photo, jpeg_uri
from wildkey.taxonomy.regional import regional_list

_REGIONAL_LISTS_KEPT = 8
_FINGERPRINT_DIGITS = 8
_PREVIEW_SIDE = 1280
_UNKNOWN_NAMES_SHOWN, _LONGEST_NAME_SHOWN = 20, 200


class LoadedModel:
    """One object serves any number of threads."""

    task: ClassVar[Task]

    def __init__(self, bundle: Bundle, engine: Engine) -> None:
        self.bundle, self.engine, self.info = bundle, engine, bundle.info
        self.taxa = bundle.flagged_taxa()
        self.ensemble = Ensemble(bundle, engine)
        # Only the backbones that the ensemble reads are loaded, and its feature sets are renumbered to match.
        feature_sets = [bundle.recipe.features_of(head) for head in self.ensemble.heads]
        needed = sorted({backbone for each in feature_sets for backbone in each.backbones})
        self.embedder = Embedder(engine, [bundle.backbone_sources[backbone] for backbone in needed])
        self._feature_sets = [
            replace(each, backbones=tuple(map(needed.index, each.backbones))) for each in feature_sets
        ]
        self._everything = np.ones(len(self.taxa), dtype=np.bool_)
        self.vectoriser = Vectoriser(engine, bundle.vector_sources)
        self._regional = lru_cache(_REGIONAL_LISTS_KEPT)(self._match)

    def warm_up(self) -> None:
        """Load the backbones now, not at the first photo. On a GPU, also compile them."""
        self.embedder.warm_up()

    def allowed(self, species: tuple[str, ...] | None) -> tuple[NDArray[np.bool_], RegionalReport | None]:
        """A mask [species] of those that a regional list allows, and how well it matched."""
        return (self._everything, None) if species is None else self._regional(species)

    def _match(self, species: tuple[str, ...]) -> tuple[NDArray[np.bool_], RegionalReport]:
        listed, allowed = regional_list(self.taxa, species), np.zeros_like(self._everything)
        allowed[listed.labels] = True
        return allowed, RegionalReport(
            species_count=len(listed.labels),
            unknown_names=[name[:_LONGEST_NAME_SHOWN] for name in listed.unknown_names[:_UNKNOWN_NAMES_SHOWN]],
            unknown_count=len(listed.unknown_names),
            fingerprint=hashlib.sha256(allowed.tobytes()).hexdigest()[:_FINGERPRINT_DIGITS],
        )

    def _features(self, reading: Reading, regions: Sequence[Sequence[int]]) -> list[Tensor]:
        """Each head's features [photos, regions, dimensions], of the regions that it is given by position."""
        return read_features(reading, list(zip(self._feature_sets, regions, strict=True)))

    def _preview(self, photo: Photo, ticket: Ticket) -> str:
        with self.engine.decoding_pixels.claim(photo.decoding_pixels(1), ticket):
            return jpeg_uri(photo.thumbnail(_PREVIEW_SIDE))

    @property
    def _scope(self) -> str:
        model = "demonstration model" if self.info.demonstration else "model"
        return f"This {model} knows {len(self.taxa):,} species"
