"""Names as evidence: a text-image model scores a photo against each species' name, with or without photos of it.

Each source of evidence is the log of how much likelier it finds a species than the average one that it knows. A species
with no photos rests on its name. As its photos grow in number, the heads that learn from them take over.
"""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Literal

import torch
from pydantic import Field, NonNegativeFloat, NonNegativeInt, PositiveFloat, PositiveInt
from torch import Tensor
from torch.nn.functional import cross_entropy, normalize

from wildkey.engine.engine import Engine
from wildkey.model.fit_data import FitData, HeldOut
from wildkey.model.heads.base import FitContext, Fitted, Head, Scorer, Scores, Stored, Weights
from wildkey.model.name_vectors import NameVectors

_LEAST_EVIDENCE = -15.0  # a vote can rule a species out, which its name must be able to outweigh
_FITTING_STEPS = 30
_SHARED_STEPS = 3
_OFFSET_STEP = 4.0  # in logits


@dataclass(frozen=True)
class PhotoEvidence:
    """What the heads that learn from photos say."""

    logits: Tensor  # [heads, queries, classes]
    photo_counts: Tensor  # [classes]

    def among(self, classes: Tensor) -> "PhotoEvidence":
        return PhotoEvidence(self.logits[..., classes], self.photo_counts[classes])


class Names(Head):
    """Its logits are plain cosines. `blend` scales them, with the weights that `fit_blend` gives."""

    kind: Literal["names"] = "names"
    usual_scale: PositiveFloat = 100.0
    photos_for_half_trust: PositiveFloat = 1.0  # with this many, a species' photos have half their full weight
    usual_name_share: float = Field(0.25, gt=0, lt=1)  # of its weight that a name keeps beside very many photos
    trust_in_usual: NonNegativeFloat = 20.0  # how firmly fitting keeps to the usual values while observations are few
    # A name with no photos loses up to `rarity_penalty` of its cosine, by its place in order of commonness.
    rarity_penalty: NonNegativeFloat = 0.02
    common_until: PositiveInt = 300
    rare_from: PositiveInt = 1500
    # Some names suit any photo of a fungus. Each loses this share of its cosine to the typical photo.
    hub_penalty: NonNegativeFloat = 0.0
    general_names: NonNegativeInt = 2500  # of that list are compared, where the bundle lacks them, to tell strangers
    stranger_margin: float = 0.01  # by how much another name's cosine must beat that of the best species
    # A photo is called unfamiliar when one of `not_fungi` fits it better than any of `any_fungus`.
    any_fungus: tuple[str, ...] = ("a mushroom", "a fungus", "a lichen", "a slime mould", "a bracket fungus")
    not_fungi: tuple[str, ...] = (
        "a plant", "a flower", "a tree", "grass", "leaves", "fruit", "an animal", "a bird", "an insect", "a person",
        "a meal", "a building", "a vehicle", "a landscape", "a document", "a room",
    )  # fmt: skip

    def knows_without_photos(self, weights: Weights, species: int) -> Tensor:
        return torch.ones(species, dtype=torch.bool)

    def scorer(self, stored: Stored, engine: Engine) -> Scorer:
        assert stored.names is not None
        cosines_to, species = self._matcher(stored.names, stored.class_labels, engine.device), stored.names.species

        def score(features: Tensor) -> Scores:
            cosines = cosines_to(features)
            return Scores(cosines[:, :species], other_names=cosines[:, species:], own_names=cosines[:, :species])

        return score

    def fit(self, data: FitData, context: FitContext) -> Fitted:
        """Names need no fitting. The held-out logits cover every species, with or without photos."""
        assert context.names is not None
        observations = torch.cat([torch.empty(0, dtype=torch.long), *data.folds()])
        cosines = self._matcher(context.names, data.class_labels, torch.device("cpu"))(data.queries(observations))
        return Fitted(self.usual_weights(), HeldOut(cosines[:, : context.names.species], observations))

    def _matcher(self, names: NameVectors, photographed: Tensor, device: torch.device) -> Callable[[Tensor], Tensor]:
        """From features [queries, views, dimensions] to cosines [queries, names], less each name's penalties."""
        vectors = names.vectors.to(device, torch.float32)
        penalties = (self._rarity(names.commonness_ranks).index_fill_(0, photographed, 0) + self._hubness(names)).to(
            device
        )
        return lambda features: normalize(features.mean(dim=1), dim=-1) @ vectors.T - penalties

    def usual_weights(self, head_weights: Sequence[float] = ()) -> Weights:
        return self._weights(torch.zeros(_SHARED_STEPS + len(head_weights)), head_weights)

    def blend(self, weights: Weights, cosines: Tensor, photos: PhotoEvidence | None, class_labels: Tensor) -> Tensor:
        """Logits [queries, species], from the names' cosines [queries, species] and any evidence from photos."""
        from_names = _evidence(weights["scale"] * cosines)
        if photos is None:
            return from_names
        trust = photos.photo_counts / (photos.photo_counts + self.photos_for_half_trust)
        from_photos = (weights["head_weights"][:, None, None] * _evidence(photos.logits, _LEAST_EVIDENCE)).sum(dim=0)
        # Photos compare only the species that have some, so they replace what names say among those alone.
        given_up = (1 - weights["name_share"]) * _evidence(from_names.index_select(1, class_labels))
        return from_names.index_add(1, class_labels, trust * (from_photos - given_up) + weights["photo_offset"])

    def fit_blend(
        self, cosines: Tensor, photos: PhotoEvidence, head_weights: Sequence[float], classes: Tensor
    ) -> Weights:
        """The weights that make held-out observations' true `classes` likeliest.

        Each is judged with all the photos, and again as if every second species had none. That finds the offset at
        which species with and without photos compete fairly.
        """
        everyone = torch.arange(cosines.shape[1])
        halves = [everyone[0::2], everyone[1::2]] if len(everyone) >= 4 else []
        steps = torch.zeros(_SHARED_STEPS + len(head_weights), requires_grad=True)
        optimiser = torch.optim.LBFGS([steps], max_iter=_FITTING_STEPS, line_search_fn="strong_wolfe")

        def surprise(photographed: Tensor) -> Tensor:
            logits = self.blend(self._weights(steps, head_weights), cosines, photos.among(photographed), photographed)
            return cross_entropy(logits, classes, reduction="sum")

        def loss() -> Tensor:
            optimiser.zero_grad()
            total = surprise(everyone) + sum(map(surprise, halves)) / 2 + self.trust_in_usual * steps.square().sum()
            total.backward()
            return total

        if len(classes):
            optimiser.step(loss)
        return self._weights(steps.detach(), head_weights)

    def _weights(self, steps: Tensor, head_weights: Sequence[float]) -> Weights:
        """`steps` lead away from the usual scale, name's share, offset and weight of each head."""
        return {
            "scale": self.usual_scale * steps[0].exp(),
            "name_share": (torch.tensor(self.usual_name_share).logit() + steps[1]).sigmoid(),
            "photo_offset": _OFFSET_STEP * steps[2],
            "head_weights": torch.tensor(head_weights) * steps[_SHARED_STEPS:].exp(),
        }

    def _hubness(self, names: NameVectors) -> Tensor | float:
        """Plain words lose nothing, since "a mushroom" is meant to suit any such photo."""
        if names.typical_photo is None:
            return 0.0
        is_species = torch.tensor([True] * names.species + [other.is_taxon for other in names.others])
        return self.hub_penalty * (names.vectors.float() @ names.typical_photo) * is_species

    def _rarity(self, ranks: Tensor) -> Tensor:
        rareness = (ranks / self.common_until).log() / math.log(self.rare_from / self.common_until)
        return self.rarity_penalty * rareness.clamp(0, 1)


def _evidence(logits: Tensor, least: float = -math.inf) -> Tensor:
    """The log of each species' probability [..., species] over the mean probability."""
    return (logits.log_softmax(dim=-1) + math.log(logits.shape[-1])).clamp(min=least)
