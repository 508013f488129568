"""A bundle's heads on a device, scoring together."""

import math
from collections.abc import Sequence
from dataclasses import replace

import torch
from torch import Tensor

from wildkey.engine.engine import Engine
from wildkey.model.bundle import Bundle
from wildkey.model.heads.base import Head, Scores, Stored, on_device
from wildkey.model.heads.names import PhotoEvidence


class Ensemble:
    """`heads` are those that take part: with no photos, only the ones that need none."""

    def __init__(self, bundle: Bundle, engine: Engine) -> None:
        recipe, references = bundle.recipe, bundle.references
        class_labels, photo_classes, counts = references.labels.unique(return_inverse=True, return_counts=True)
        self._class_labels, self._photo_counts = class_labels.to(engine.device), counts.to(engine.device)
        self._species, self._names_head = len(bundle.taxa), recipe.names_head
        self._blend = on_device(bundle.weights[-1], engine.device) if self._names_head else {}
        self.heads, self._scorers = [], []
        for head, weights in bundle.heads:
            if weights:
                embeddings = references.embeddings[recipe.feature_position(head)] if len(references) else None
                stored = Stored(weights, embeddings, class_labels, photo_classes, bundle.index, bundle.names)
                self.heads.append(head)
                self._scorers.append(head.scorer(stored, engine))

    @torch.inference_mode()
    def score(self, features: Sequence[Tensor]) -> Scores:
        """Logits [queries, species], from each head's features [queries, views, dimensions]."""
        each = [score(own) for score, own in zip(self._scorers, features, strict=True)]
        rejections = [scores.unnamed for scores in each if scores.unnamed is not None]
        unnamed = torch.stack(rejections).amax(dim=0) if rejections else None
        if self._names_head is None:
            return Scores(self._for_every_species(mix(self.heads, [scores.logits for scores in each])), unnamed)
        *from_photos, from_names = (scores.logits for scores in each)
        photos = PhotoEvidence(torch.stack(from_photos), self._photo_counts) if from_photos else None
        logits = self._names_head.blend(self._blend, from_names, photos, self._class_labels)
        return replace(each[-1], logits=logits, unnamed=unnamed)

    def _for_every_species(self, logits: Tensor) -> Tensor:
        """Heads that learn from photos rule out the species that have none."""
        if logits.shape[1] == self._species:
            return logits
        return logits.new_full((len(logits), self._species), -torch.inf).index_copy_(1, self._class_labels, logits)


def mix(heads: Sequence[Head], logits: Sequence[Tensor]) -> Tensor:
    """The logits [queries, classes] of the heads' probabilities, averaged by their weights."""
    if len(heads) == 1:
        return logits[0]
    weighted = [own.log_softmax(dim=-1) + math.log(head.weight) for head, own in zip(heads, logits, strict=True)]
    return torch.stack(weighted).logsumexp(dim=0)
