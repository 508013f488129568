"""What every head is: its settings in a recipe, a way to fit weights, and a way to score with them."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, ClassVar, Protocol

import torch
from pydantic import PositiveFloat
from torch import Tensor

from wildkey.engine.engine import Engine
from wildkey.model.fit_data import FitData, HeldOut
from wildkey.model.name_vectors import NameVectors
from wildkey.model.parts import Part, Views
from wildkey.model.references import Embeddings

if TYPE_CHECKING:
    from wildkey.model.heads.projection import Projection

# All that a head has learned. Calibration adds `scale`, by which the head multiplies its logits.
Weights = Mapping[str, Tensor]


@dataclass(frozen=True)
class Scores:
    logits: Tensor  # [queries, classes]
    unnamed: Tensor | None = None  # [queries]: the probability that a tile shows ground, or none of the species
    other_names: Tensor | None = None  # [queries, others]: cosines to names that the bundle lacks
    own_names: Tensor | None = None  # [queries, species]: cosines to its own, to compare them with


Scorer = Callable[[Tensor], Scores]  # takes features [queries, views, dimensions]


class Trainer(Protocol):
    """The steps of fitting that are too slow for a running service. The offline package does them."""

    def train_projection(self, head: "Projection", data: FitData, seed: int) -> tuple[Weights, list[Tensor]]:
        """The networks' weights, and the observations that each member held out."""

    def build_index(self, features: Tensor, seed: int) -> Path | None:
        """A search index over the features [photos, dimensions], if they are many enough to need one."""


@dataclass(frozen=True)
class FitContext:
    engine: Engine
    seed: int = 0
    trainer: Trainer | None = None
    earlier: Weights = field(default_factory=dict)  # what the head had learned before this change
    names: NameVectors | None = None


@dataclass(frozen=True)
class Fitted:
    weights: Weights
    held_out: HeldOut | None  # None for a head that can't hold photos out
    usual_scale: float | None = None  # the scale to keep near while held-out observations are few; None fits none
    index: Path | None = None


@dataclass(frozen=True)
class Stored:
    """What a bundle holds for one head."""

    weights: Weights
    embeddings: Embeddings | None
    class_labels: Tensor  # [classes]
    photo_classes: Tensor  # [photos]
    index: Path | None
    names: NameVectors | None


class Head(Part, ABC):
    """To add a kind of head, subclass this and name the class in `kinds.py`."""

    needs_every_view: ClassVar[bool] = False
    fits_slowly: ClassVar[bool] = False
    needs_ground: ClassVar[bool] = False
    reads_raw_features: ClassVar[bool] = False

    weight: PositiveFloat = 1.0
    backbones: list[str] | None = None  # None takes the recipe's, and an empty list the one that has a text side
    views: Views | None = None  # None takes the recipe's

    @abstractmethod
    def fit(self, data: FitData, context: FitContext) -> Fitted: ...

    @abstractmethod
    def scorer(self, stored: Stored, engine: Engine) -> Scorer: ...

    def knows_without_photos(self, weights: Weights, species: int) -> Tensor:
        """A mask [species] of those that the head can recognise with no reference photo."""
        return torch.zeros(species, dtype=torch.bool)

    def relabelled(self, weights: Weights, new_labels: Tensor) -> Weights:
        """The weights once each label has become `new_labels[label]`, or gone for -1. Most are fitted anew anyway."""
        return weights


class PlainHead(Head):
    """A head whose logits follow from its weights alone."""

    @abstractmethod
    def logits(self, weights: Weights, features: Tensor) -> Tensor:
        """Logits [queries, classes], before scaling, from features [queries, views, dimensions]."""

    def scorer(self, stored: Stored, engine: Engine) -> Scorer:
        weights = on_device(stored.weights, engine.device)
        return lambda features: Scores(self.logits(weights, features) * weights["scale"])

    def cross_validated(self, data: FitData, fit: Callable[[FitData], Weights], usual_scale: float) -> Fitted:
        folds = [HeldOut(self.logits(fit(data.without(fold)), data.queries(fold)), fold) for fold in data.folds()]
        return Fitted(fit(data), HeldOut.join(folds, data.class_count), usual_scale)


def on_device(weights: Weights, device: torch.device) -> Weights:
    return {
        name: tensor.to(device, torch.float32 if tensor.is_floating_point() else None)
        for name, tensor in weights.items()
    }
