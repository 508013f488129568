"""An imported classifier's own last layer, extended with the species that a user has photos of.

Each photographed species gets one more row of weights, which points at its photos' mean. A longer vector gives higher
logits. So each is made just long enough for most held-out photos to beat the classifier's best other guess.
"""

import math
from typing import ClassVar, Literal

import torch
from pydantic import Field, NonNegativeInt, PositiveFloat
from torch import Tensor
from torch.nn.functional import linear, normalize

from wildkey.engine.engine import Engine
from wildkey.model.fit_data import FitData, group_sums
from wildkey.model.heads.base import FitContext, Fitted, Head, Scorer, Scores, Stored, Weights, on_device
from wildkey.model.parts import Share

SAMPLE_PHOTOS = "sample_photos"  # among a fungi classifier's weights: the features of some photos of any fungi

_ROW_PARTS = ("weight", "bias", "labels")


class Checkpoint(Head):
    """Its weights are rows: `weight`, `bias` and `labels`, of which the first `imported` are the classifier's."""

    reads_raw_features: ClassVar[bool] = True

    kind: Literal["checkpoint"] = "checkpoint"
    temperature: PositiveFloat = 1.0
    share_that_wins: Share = 0.7  # of a species' held-out photos
    margin: PositiveFloat = 1.1  # times the length that lets them win
    # A few photos say little, so each row's length stays near what all the photos together need.
    shortest_quantile: Share = 0.6
    longest_ratio: PositiveFloat = 1.3
    usual_cosine: Share = 0.5  # between two observations of a species, taken where it has only one
    least_cosine: Share = 0.0  # assumed even of unlike photos, whose row would grow until it won on any tile
    # A plants classifier with fewer species than this gets a rival, "none of these". See `with_floor`.
    few_species: NonNegativeInt = 0
    floor_over_ground: PositiveFloat = 1.75
    highest_floor_cosine: Share = 0.45
    logit_at_floor: PositiveFloat = 6.7
    score_at_floor: float = Field(0.1, gt=0, lt=1)

    def imported(self, weight: Tensor, bias: Tensor) -> Weights:
        """The weights for a classifier's last layer, whose output n is label n."""
        return {
            "weight": weight,
            "bias": bias,
            "labels": torch.arange(len(weight)),
            "imported": torch.tensor(len(weight)),
            "scale": torch.tensor(1 / self.temperature),
        }

    def with_floor(self, weights: Weights, ground: Tensor) -> Weights:
        """The weights with a floor: how far a species' logit must stand above the mean one for it to be listed.

        That is further than any gets on the features of generated `ground` [pictures, dimensions]. A
        classifier may rightly name turf, so the floor never passes the logit of a tile at `highest_floor_cosine` to
        a row. The scale follows the floor, whether the classifier was trained to be sure or hesitant.
        """
        weight, bias = (weights[name].detach().float() for name in ("weight", "bias"))
        rows = weight - weight.mean(dim=0)
        on_ground = linear(ground, rows, bias - bias.mean()).max()
        highest = self.highest_floor_cosine * rows.norm(dim=1).mean() * ground.norm(dim=1).mean()
        floor = torch.minimum(self.floor_over_ground * on_ground, highest).clamp(min=1e-6)
        row = {"floor_weight": weight.mean(dim=0, keepdim=True), "floor_bias": (bias.mean() + floor)[None]}
        return {**weights, **row, "scale": self.logit_at_floor / floor}

    def scorer(self, stored: Stored, engine: Engine) -> Scorer:
        weights = on_device(stored.weights, engine.device)
        labels, species = weights["labels"], int(weights["labels"].max()) + 1
        one_row_each = torch.equal(labels.cpu(), torch.arange(species))

        def score(features: Tensor) -> Scores:
            logits = linear(features.mean(dim=1), weights["weight"], weights["bias"]) * weights["scale"]
            unnamed = None
            if "floor_bias" in weights:
                rival = _floor(weights, features.mean(dim=1)) * weights["scale"] + math.log(1 / self.score_at_floor - 1)
                unnamed = (rival - logits.logsumexp(dim=1)).sigmoid()
            if one_row_each:
                return Scores(logits, unnamed)
            summed = logits.new_zeros(len(logits), species).index_add_(1, labels, logits.softmax(dim=1))
            return Scores(summed.log(), unnamed)

        return score

    def knows_without_photos(self, weights: Weights, species: int) -> Tensor:
        return weights["labels"][: int(weights["imported"])].bincount(minlength=species) > 0

    def relabelled(self, weights: Weights, new_labels: Tensor) -> Weights:
        """Only the classifier's own rows stay. Those of two merged species both count for the one."""
        rows = {name: weights[name][: int(weights["imported"])] for name in _ROW_PARTS}
        rows["labels"] = new_labels[rows["labels"]]
        stays = rows["labels"] >= 0
        return {**weights, **{name: part[stays] for name, part in rows.items()}, "imported": stays.sum()}

    def fit(self, data: FitData, context: FitContext) -> Fitted:
        weight, bias, labels = (context.earlier[name][: int(context.earlier["imported"])] for name in _ROW_PARTS)
        features = data.embeddings.means.float()
        # What all fungi have in common must not speak for the new species.
        common = context.earlier.get(SAMPLE_PHOTOS, torch.zeros_like(features)).float().mean(dim=0)
        sums = group_sums(features - common, data.photo_classes, data.class_count)
        logits = linear(features, weight, bias)
        rivals = logits.masked_fill(labels == data.class_labels[data.photo_classes, None], -torch.inf).amax(dim=1)
        if "floor_bias" in context.earlier:
            rivals = rivals.maximum(_floor(context.earlier, features))
        lengths = self._row_lengths(data, features - common, sums, (rivals - logits.mean(dim=1)).clamp(min=0))
        pointers = lengths[:, None] * normalize(sums, dim=1)
        rows = {
            "weight": torch.cat([weight, pointers + weight.mean(dim=0)]),
            "bias": torch.cat([bias, bias.mean() - pointers @ common]),
            "labels": torch.cat([labels, data.class_labels]),
        }
        return Fitted({**context.earlier, **rows}, None)

    def _row_lengths(self, data: FitData, features: Tensor, sums: Tensor, leads: Tensor) -> Tensor:
        """[classes], from the photos' features, each class's sum of them, and the leads [photos] that rivals have."""
        classes = data.photo_classes
        other_observations = sums[classes] - group_sums(features, data.observations, len(features))[data.observations]
        is_alone = data.observation_classes().bincount()[classes] == 1
        agreement = (normalize(other_observations, dim=1) * features).sum(dim=1)
        agreement = torch.where(is_alone, self.usual_cosine * features.norm(dim=1), agreement)
        needed = leads / agreement.maximum(self.least_cosine * features.norm(dim=1)).clamp(min=1e-3)
        each = torch.stack([needed[classes == at].quantile(self.share_that_wins) for at in range(data.class_count)])
        longest = self.longest_ratio * needed.quantile(self.share_that_wins)
        return (self.margin * each).clamp(needed.quantile(self.shortest_quantile), longest)


def _floor(weights: Weights, features: Tensor) -> Tensor:
    """The logit [queries], before scaling, that a species must reach on features [queries, dimensions]."""
    return linear(features, weights["floor_weight"], weights["floor_bias"])[:, 0]
