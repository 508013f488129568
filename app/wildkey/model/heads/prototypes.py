"""Whitened prototypes, fitted in closed form.

Features are whitened by their scatter within a species. Each species is then a Gaussian around its prototype,
which is known as well as its observations allow, and is drawn toward the rest of its genus.
"""

from typing import Literal

import torch
from pydantic import Field, NonNegativeFloat, PositiveFloat, PositiveInt
from torch import Tensor
from torch.nn.functional import linear, normalize

from wildkey.model.fit_data import FitData, group_sums
from wildkey.model.heads.base import FitContext, Fitted, Weights
from wildkey.model.heads.whitening import WhitenedHead, class_means, whiten
from wildkey.model.parts import Share

_SAME_VARIANCE_DECIMALS = 6
_TOO_FEW_FOR_LENGTH = 4  # observations; a short prototype then says that they disagree, which is worth keeping


class Prototypes(WhitenedHead):
    kind: Literal["prototypes"] = "prototypes"
    whiten: bool = True  # False ranks by the plain cosine to each species' mean
    shrinkage: PositiveFloat = 2.5
    photo_scatter_weight: PositiveFloat = 0.15
    species_variance: PositiveFloat = 0.35  # between species, where that between photos is 1 in each dimension
    genus_share: float = Field(0.35, ge=0, lt=1)  # of that variance is shared by a genus
    spectrum_share: Share = 0.5  # of that variance lies along the prototypes' principal axes; the rest is even
    lift_for_rare: NonNegativeFloat = 0.015  # or species with many photos would get more than their share of answers
    # From 5 observations of a species to this many, its prototype comes to have the usual length. None leaves it.
    usual_length_from: int | None = Field(None, gt=_TOO_FEW_FOR_LENGTH)
    usual_scale: PositiveFloat = 41.0
    species_for_usual_scale: PositiveInt = 120  # with fewer species, the usual scale is lower,
    usual_scale_power: NonNegativeFloat = 0.2  # by this power of their number

    def logits(self, weights: Weights, features: Tensor) -> Tensor:
        queries = whiten(weights, features.mean(dim=1))
        spread = linear(queries.square(), weights["quadratic"]).index_select(1, weights["quadratic_rows"])
        return linear(queries, weights["linear"], weights["bias"]) + spread

    def fit(self, data: FitData, context: FitContext) -> Fitted:
        scale = self.usual_scale * min(1, data.class_count / self.species_for_usual_scale) ** self.usual_scale_power
        return self.cross_validated(data, self._fit_whitened if self.whiten else _fit_plain, scale)

    def _fit_whitened(self, data: FitData) -> Weights:
        means = class_means(data)
        centre, once = means.mean(dim=0), self.fit_whitening(data, means)
        whitening = once @ once.T  # applied twice, it suppresses pose and framing more strongly
        prototypes, observations = _prototypes(data, centre, whitening)
        if self.usual_length_from:
            share = (observations - _TOO_FEW_FOR_LENGTH) / (self.usual_length_from - _TOO_FEW_FOR_LENGTH)
            prototypes = prototypes * _to_usual_length(prototypes, observations) ** share.clamp(0, 1)
        spectrum, axes = torch.linalg.eigh(prototypes.T @ prototypes)
        spectrum = spectrum.clamp(min=1e-12)
        between = self.species_variance * (self.spectrum_share * spectrum / spectrum.mean() + 1 - self.spectrum_share)
        mean, variance = self._posterior(prototypes @ axes, observations, data.genera, between)
        return _gaussians(centre, whitening @ axes, mean, variance, self.lift_for_rare / observations[:, 0])

    def _posterior(
        self, prototypes: Tensor, observations: Tensor, genera: Tensor, between: Tensor
    ) -> tuple[Tensor, Tensor]:
        """Each species' expected features, and the variance of a new photo around them, as [classes, dimensions].

        `between` [dimensions] is the variance between species, and `observations` [classes, 1] their counts.
        """

        def summed_over_congeners(values: Tensor) -> Tensor:
            return group_sums(values, genera, len(genera))[genera] - values

        of_genus, of_species = self.genus_share * between, (1 - self.genus_share) * between
        noise = 1 / observations
        precision = 1 / (of_species + noise)
        genus_variance = of_genus / (1 + of_genus * summed_over_congeners(precision))
        prior_mean = genus_variance * summed_over_congeners(precision * prototypes)
        prior_variance = genus_variance + of_species
        gain = prior_variance / (prior_variance + noise)
        return prior_mean + gain * (prototypes - prior_mean), 1 + prior_variance * (1 - gain)


def _fit_plain(data: FitData) -> Weights:
    prototypes = normalize(class_means(data), dim=1)
    dimensions = prototypes.shape[1]
    mean, variance = prototypes * dimensions**0.5, torch.ones_like(prototypes)
    return _gaussians(torch.zeros(dimensions), torch.eye(dimensions), mean, variance, torch.zeros(len(mean)))


def _prototypes(data: FitData, centre: Tensor, whitening: Tensor) -> tuple[Tensor, Tensor]:
    """Each species' mean [classes, dimensions] over its whitened observations, and their number [classes, 1]."""
    total, counts = torch.zeros(data.class_count, len(centre)), torch.zeros(data.class_count, 1)
    for features, classes, observations in data.parts():
        _, rows, sizes = observations.unique_consecutive(return_inverse=True, return_counts=True)
        own_classes = classes[sizes.cumsum(dim=0) - 1]
        total.index_add_(0, own_classes, normalize(group_sums(features - centre, rows, len(sizes)) @ whitening, dim=1))
        counts += own_classes.bincount(minlength=data.class_count)[:, None]
    return total / counts * len(centre) ** 0.5, counts


def _to_usual_length(prototypes: Tensor, observations: Tensor) -> Tensor:
    """Factors [classes, 1] that make each as long as is usual for its number of observations.

    A species whose photos differ much has a short prototype, which lies near every photo and takes others' answers.
    """
    squares, pairs = prototypes.square().mean(dim=1, keepdim=True), observations * (observations - 1)
    usual_cosine = ((squares * observations**2 - observations).sum() / pairs.sum().clamp(min=1)).clamp(min=0)
    return ((usual_cosine + (1 - usual_cosine) / observations) / squares.clamp(min=1e-6)).sqrt()


def _gaussians(centre: Tensor, whitening: Tensor, mean: Tensor, variance: Tensor, lift: Tensor) -> Weights:
    """The Gaussians' log-likelihood for each dimension, as a quadratic in the whitened unit query.

    Species with the same counts of observations have the same variances, so each distinct row is kept once.
    """
    telling = variance[:, [0, -1]].double().round(decimals=_SAME_VARIANCE_DECIMALS)
    distinct, rows = telling.unique(dim=0, return_inverse=True)
    one_of_each = torch.zeros(len(distinct), dtype=torch.long).scatter_reduce_(0, rows, torch.arange(len(rows)), "amax")
    return {
        "centre": centre,
        "whitening": whitening,
        "linear": mean / variance / len(centre) ** 0.5,
        "quadratic": -0.5 / variance[one_of_each],
        "quadratic_rows": rows,
        "bias": lift - 0.5 * (mean**2 / variance + variance.log()).mean(dim=1),
    }
