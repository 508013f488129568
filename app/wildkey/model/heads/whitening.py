"""Whitening by the scatter within a species, so that what varies within one counts for less."""

import torch
from pydantic import NonNegativeFloat, PositiveFloat, PositiveInt
from torch import Tensor
from torch.nn.functional import normalize

from wildkey.model.fit_data import FitData
from wildkey.model.heads.base import PlainHead, Weights


class WhitenedHead(PlainHead):
    shrinkage: PositiveFloat  # added to the scatter's diagonal, as a multiple of its mean
    shrinkage_for_few: NonNegativeFloat = 0.0  # is added to that, divided by the photos beyond each species' first
    photo_scatter_weight: PositiveFloat  # of the scatter between photos, beside that between one photo's views
    most_photos_weighed: PositiveInt = 8  # of each species, so that common ones don't decide the scatter

    def fit_whitening(self, data: FitData, means: Tensor) -> Tensor:
        """The matrix [dimensions, dimensions] that makes the scatter around `means` [classes, dimensions] even."""
        weights = (self.most_photos_weighed / data.classes.bincount()).clamp(max=1)
        scatter = data.embeddings.view_scatter.clone()
        share = self.photo_scatter_weight / float(weights[data.classes].sum())
        for features, classes, _ in data.parts():
            residuals = (features - means[classes]) * weights[classes, None].sqrt()
            scatter.addmm_(residuals.T, residuals, alpha=share)
        shrinkage = self.shrinkage + self.shrinkage_for_few / max(1, len(data.photos) - data.class_count)
        scatter.diagonal().add_(shrinkage * float(scatter.diagonal().mean()) + 1e-9)
        identity = torch.eye(len(scatter))
        return torch.linalg.solve_triangular(torch.linalg.cholesky(scatter), identity, upper=False).T


def class_means(data: FitData) -> Tensor:
    """The mean features [classes, dimensions] of each species' photos."""
    total = torch.zeros(data.class_count, data.embeddings.means.shape[1])
    for features, classes, _ in data.parts():
        total.index_add_(0, classes, features)
    return total / data.classes.bincount()[:, None]


def whiten(weights: Weights, features: Tensor) -> Tensor:
    """Unit vectors [rows, dimensions] from features [rows, dimensions]."""
    return normalize((features.float() - weights["centre"]) @ weights["whitening"], dim=-1)
