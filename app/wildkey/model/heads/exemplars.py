"""For the tiles of a plot: each species' nearest reference photos, steadied by its prototype."""

from collections.abc import Callable
from dataclasses import replace
from typing import ClassVar, Literal

import torch
from pydantic import NonNegativeFloat, PositiveFloat, PositiveInt
from torch import Tensor

from wildkey.engine.engine import Engine
from wildkey.model.fit_data import FitData
from wildkey.model.heads.base import FitContext, Fitted, Scorer, Scores, Stored, Weights, on_device
from wildkey.model.heads.whitening import WhitenedHead, class_means, whiten
from wildkey.model.parts import Share


class Exemplars(WhitenedHead):
    needs_ground: ClassVar[bool] = True

    kind: Literal["exemplars"] = "exemplars"
    shrinkage: PositiveFloat = 1.0
    photo_scatter_weight: PositiveFloat = 0.7
    most_photos: PositiveInt = 24  # of each species; more would swamp the rare ones
    nearest_share: Share = 0.75  # of a species' score comes from its nearest photo, and the rest from its prototype
    second_photo_share: Share = 0.0  # of a species' score comes from its second nearest photo instead
    ground_scatter_weight: NonNegativeFloat = 0.0  # makes soil, turf and a frame count for less in any tile
    # "None of these" competes at this cosine, and so does the nearest ground. With None, that ground vetoes a tile.
    floor_cosine: Share | None = None
    usual_scale: PositiveFloat = 20.0

    def logits(self, weights: Weights, features: Tensor) -> Tensor:
        return self._matcher(weights)(whiten(weights, features.mean(dim=1)))

    def scorer(self, stored: Stored, engine: Engine) -> Scorer:
        weights = on_device(stored.weights, engine.device)
        match, scale = self._matcher(weights), float(weights["scale"])
        space = {name: weights[name] for name in ("centre", "whitening", "ground")}

        def score(features: Tensor) -> Scores:
            queries = whiten(space, features.mean(dim=1))
            cosines, to_ground = match(queries), (queries @ space["ground"].T).amax(dim=1)
            if self.floor_cosine is None:
                return Scores(cosines * scale, (to_ground > cosines.amax(dim=1)).float())
            logits, rival = cosines.mul_(scale), scale * to_ground.clamp(min=self.floor_cosine)
            return Scores(logits, (rival - logits.logsumexp(dim=1)).sigmoid())

        return score

    def fit(self, data: FitData, context: FitContext) -> Fitted:
        fitted = self.cross_validated(data, self._fit, self.usual_scale)
        return replace(fitted, weights={**fitted.weights, "photos": fitted.weights["photos"].half()})

    def _matcher(self, weights: Weights) -> Callable[[Tensor], Tensor]:
        """From whitened unit queries [queries, dimensions] to each species' best cosine [queries, classes].

        Each photo is drawn toward its prototype once, which spares every query a product with the prototypes.
        """
        classes = weights["labels"]
        exemplars = weights["prototypes"][classes].lerp_(weights["photos"].float(), self.nearest_share)
        class_count = len(weights["prototypes"])

        def best_of_each(to_photos: Tensor) -> Tensor:
            best = to_photos.new_full((class_count, to_photos.shape[1]), -1)
            return best.scatter_reduce_(0, classes[:, None].expand_as(to_photos), to_photos, "amax")

        def match(queries: Tensor) -> Tensor:
            if len(exemplars) == class_count:  # one photo of each, in order
                return queries @ exemplars.T
            nearest = best_of_each(to_photos := exemplars @ queries.T)
            if self.second_photo_share:
                second = best_of_each(to_photos.masked_fill_(to_photos == nearest[classes], -1))
                nearest.lerp_(torch.where(second > -1, second, nearest), self.second_photo_share)
            return nearest.T.contiguous()

        return match

    def _fit(self, data: FitData) -> Weights:
        means, photos = class_means(data), self._chosen_photos(data)
        assert data.embeddings.ground is not None
        centre = means.mean(dim=0)
        whitening = self._without_ground(self.fit_whitening(data, means), data.embeddings.ground.float() - centre)
        space = {"centre": centre, "whitening": whitening}
        return space | {
            "prototypes": whiten(space, means),
            "photos": whiten(space, data.embeddings.means[photos]),
            "labels": data.photo_classes[photos],
            "ground": whiten(space, data.embeddings.ground),
        }

    def _without_ground(self, whitening: Tensor, ground: Tensor) -> Tensor:
        """The whitening, had the scatter of `ground` [pictures, dimensions] been part of what it evens out."""
        _, lengths, directions = torch.linalg.svd(ground @ whitening, full_matrices=False)
        kept = (1 + self.ground_scatter_weight / len(ground) * lengths**2).rsqrt()
        return whitening - whitening @ directions.T * (1 - kept) @ directions

    def _chosen_photos(self, data: FitData) -> Tensor:
        """The positions of at most `most_photos` of each species, spread over its observations."""
        by_species = data.photos[data.classes.argsort(stable=True)].split(data.classes.bincount().tolist())
        return torch.cat(
            [own[torch.linspace(0, len(own) - 1, min(self.most_photos, len(own))).round().long()] for own in by_species]
        )
