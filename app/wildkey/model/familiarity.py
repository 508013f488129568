"""Whether a photo is like a bundle's fungi at all."""

from typing import Self

import torch
from torch import Tensor
from torch.nn.functional import normalize

from wildkey.model.bundle import Bundle
from wildkey.model.calibration import Calibrating
from wildkey.model.heads.checkpoint import SAMPLE_PHOTOS

_NEIGHBOURS = 10
_MOST_COMPARED, _MOST_HELD_OUT = 20_000, 2_000


class Familiarity:
    """A photo's familiarity is its mean cosine to the nearest reference photos."""

    def __init__(self, features: Tensor, labels: Tensor) -> None:
        """`features` [photos, dimensions] and `labels` [photos]."""
        self.step = -(-len(labels) // _MOST_COMPARED)  # of very many photos, only each step-th is compared
        self._photos, self._labels = normalize(features[:: self.step].float(), dim=1), labels[:: self.step]
        self.neighbours = max(1, min(_NEIGHBOURS, len(self._labels) - int(self._labels.bincount().max())))

    @classmethod
    def to(cls, bundle: Bundle) -> Self:
        """Familiarity to the bundle's reference photos, followed by any sample photos."""
        references = bundle.references
        if (sample := bundle.weights[0].get(SAMPLE_PHOTOS)) is None:
            return cls(references.means, references.labels)
        features = torch.cat([references.means, sample]) if len(references) else sample
        return cls(features, torch.arange(len(features)))

    def of(self, query: Tensor) -> float:
        """`query` [dimensions] is a unit vector."""
        return float((self._photos @ query).topk(self.neighbours).values.mean())

    def floor(self, constants: Calibrating) -> float:
        """The familiarity that nearly every reference photo reaches among the photos of other species."""
        step = -(-len(self._labels) // _MOST_HELD_OUT)
        cosines = (self._photos[::step] @ self._photos.T).masked_fill_(self._labels[::step, None] == self._labels, -1)
        reached = cosines.topk(self.neighbours).values.mean(dim=1)
        doubt = constants.unfamiliar_caution * reached.std().nan_to_num() / len(reached) ** 0.5
        return round(float(reached.quantile(constants.unfamiliar_share) - doubt), 4)
