"""Making probabilities mean what they say, from held-out observations."""

import torch
from pydantic import Field, NonNegativeFloat, PositiveFloat, PositiveInt
from torch import Tensor
from torch.nn.functional import cross_entropy, normalize

from wildkey.model.parts import Part, Share

_BINS = 10


class Calibrating(Part):
    """The constants of calibration."""

    trust_in_usual_scale: NonNegativeFloat = 50.0  # how firmly fitting keeps to it while observations are few
    fungi_sharpening: PositiveFloat = 1.05  # the head that is kept is surer than those that held photos out
    sharpening_by_photos: NonNegativeFloat = 0.0  # logits grow by this power of the number of a specimen's photos
    alike_from: float = Field(0.8, ge=0, lt=1)  # the cosine from which two photos count for less than two
    tile_softening: PositiveFloat = 0.6  # a plot's tiles are less clear than the single plants that set the scale
    strangers_kept_out: Share = 0.7  # the share of plants that the bundle lacks which stay under the threshold
    many_species: PositiveInt = 1  # with fewer, more of a plot is strangers, so a greater share of them is kept out
    pooled_share: Share = 1.0  # a plant's score in a plot, as a share of what one clear photo of it would get
    lowest_threshold: Share = 0.03
    highest_threshold: Share = 0.9
    species_for_even_threshold: PositiveInt = 30  # with nothing held out, this many species give a threshold of 0.5
    unfamiliar_share: float = Field(0.01, gt=0, lt=1)  # of fungi that the bundle lacks are called unfamiliar
    unfamiliar_caution: NonNegativeFloat = 3.7  # standard errors by which the line is lowered, for small bundles

    def distinct_photos(self, features: Tensor) -> float:
        """How many separate looks a specimen's features [photos, views, dimensions] give. A burst of shots is one."""
        if len(features) == 1:
            return 1.0
        photos = normalize(features.mean(dim=1), dim=1)
        likeness = ((photos @ photos.T - self.alike_from) / (1 - self.alike_from)).clamp(0, 1)
        return len(photos) ** 2 / float(likeness.sum())

    def fit_scale(self, logits: Tensor, classes: Tensor, usual: float) -> float:
        """The scale on `logits` [observations, classes] that makes their true `classes` likeliest."""
        possible = logits.gather(1, classes[:, None])[:, 0].isfinite()  # a vote can rule the truth out
        logits, classes = logits[possible], classes[possible]

        def loss(log_step: float) -> float:
            surprise = cross_entropy(usual * torch.e**log_step * logits, classes, reduction="sum")
            return float(surprise) + self.trust_in_usual_scale * log_step**2

        coarse = min((step / 4 for step in range(-8, 9)), key=loss)
        return usual * torch.e ** min((coarse + step / 40 for step in range(-9, 10)), key=loss)

    def fit_threshold(self, logits: Tensor, classes: Tensor) -> float:
        """The score that a species needs in a plot.

        Each held-out photo stands in for a plant that the bundle lacks, by hiding its own species from it.
        """
        species = logits.shape[1]
        threshold = 1 / (1 + species / self.species_for_even_threshold)
        if len(classes):
            as_strangers = logits.scatter(1, classes[:, None], -torch.inf).softmax(dim=1).nan_to_num().amax(dim=1)
            kept_out = self.strangers_kept_out ** min(1, species / self.many_species)
            threshold = min(float(as_strangers.quantile(kept_out)), self.highest_threshold)
        return round(max(self.lowest_threshold, self.pooled_share * threshold), 3)


def reliability(confidence: Tensor, correct: Tensor) -> list[tuple[int, float, float]]:
    """Count, mean confidence and accuracy in each tenth of confidence that isn't empty."""
    bins = (confidence * _BINS).long().clamp(max=_BINS - 1)
    masks = (bins == number for number in bins.unique())
    return [(int(mask.sum()), float(confidence[mask].mean()), float(correct[mask].float().mean())) for mask in masks]


def calibration_error(confidence: Tensor, correct: Tensor) -> float:
    return sum(count * abs(said - true) for count, said, true in reliability(confidence, correct)) / len(correct)
