"""The two fits behind cover: ridge regression from tokens to scores, and logistic regression from those to logits."""

from dataclasses import dataclass

import torch
from torch import Tensor
from torch.nn.functional import cross_entropy, one_hot

from wildkey.model.points import CoverRecipe

_MOST_STEPS, _MOST_HALVINGS = 50, 20
_SETTLED = 1e-3  # the fall in the negative log-likelihood that isn't worth another step
_LEAST_SCORE = 1e-3


@dataclass(frozen=True)
class Scores:
    """A label's score is 0 for an average point, and 1 for its own points, on average."""

    weight: Tensor  # [dimensions, labels]
    bias: Tensor  # [labels]
    without_point: Tensor  # [points, labels]: each from a fit without that point
    without_fold: Tensor  # [points, labels]: each from a fit without its whole fold


def fit_scores(tokens: Tensor, labels: Tensor, label_count: int, folds: Tensor, ridge: float) -> Scores:
    """Ridge regression, whose held-out fits come in closed form. `labels` and `folds` are [points].

    With only one fold, single points are held out.
    """
    mean = tokens.mean(dim=0)
    scale = (tokens - mean).square().sum(dim=1).mean().sqrt().clamp(min=_LEAST_SCORE)
    inputs, hits = (tokens - mean) / scale, one_hot(labels, label_count).float()
    targets = hits - hits.mean(dim=0)
    members = [folds == fold for fold in folds.unique()]
    sums = [(inputs[fold].T @ inputs[fold], inputs[fold].T @ targets[fold]) for fold in members]
    gram, moments = (torch.stack(parts).sum(dim=0) for parts in zip(*sums, strict=True))
    inverse = torch.cholesky_inverse(torch.linalg.cholesky(gram := gram + ridge * torch.eye(len(gram))))
    fitted = inputs @ (weight := inverse @ moments)
    leverage = ((inputs @ inverse) * inputs).sum(dim=1, keepdim=True)
    without_fold = without_point = targets - (targets - fitted) / (1 - leverage)
    if len(members) > 1:
        without_fold = torch.empty_like(fitted)
        for fold, (its_gram, its_moments) in zip(members, sums, strict=True):
            without_fold[fold] = inputs[fold] @ torch.linalg.solve(gram - its_gram, moments - its_moments)
    # Ridge shrinks a rare label's scores most. Without this, it would never come out on top.
    own = ((fitted * hits).sum(dim=0) / hits.sum(dim=0)).clamp(min=_LEAST_SCORE)
    weight = weight / scale / own
    return Scores(weight, -mean @ weight, without_point / own, without_fold / own)


def terms_of(scores: Tensor, colours: Tensor) -> Tensor:
    """What each label's logit is linear in, [points, labels, terms]: its score, the colours, and 1."""
    scores = scores[..., None]
    return torch.cat([scores, colours[:, None].expand(-1, scores.shape[1], -1), torch.ones_like(scores)], dim=2)


def logits_of(terms: Tensor, coefficients: Tensor) -> Tensor:
    return (terms * coefficients).sum(dim=2)


def fit_coefficients(terms: Tensor, labels: Tensor, recipe: CoverRecipe) -> Tensor:
    """Multinomial logistic regression by Newton's method: the coefficients [labels, terms] of `terms_of`.

    The intercepts are all but free, so each label's mean probability is its share of the points.
    """
    label_count, term_count = terms.shape[1:]
    usual, penalty = torch.zeros(label_count, term_count), _penalty(label_count, term_count, recipe)
    usual[:, 0], hits = recipe.usual_slope, one_hot(labels, label_count)

    def loss(coefficients: Tensor) -> float:
        change = (coefficients - usual).flatten().double()
        misfit = cross_entropy(logits_of(terms, coefficients), labels, reduction="none").double().sum()
        return float(misfit + change @ penalty @ change / 2)

    coefficients = usual.clone()
    coefficients[:, -1] = ((hits.sum(dim=0) + 0.5) / (len(labels) + 1)).log()
    lowest = loss(coefficients)
    for _ in range(_MOST_STEPS):
        probabilities = logits_of(terms, coefficients).softmax(dim=1)[..., None]
        gradient = ((probabilities - hits[..., None]) * terms).sum(dim=0).flatten()
        weighted = probabilities * terms
        curvature = torch.block_diag(*weighted.permute(1, 2, 0) @ terms.transpose(0, 1))
        curvature -= weighted.flatten(1).T @ weighted.flatten(1)
        pull = penalty @ (coefficients - usual).flatten().double()
        step = torch.linalg.solve(curvature + penalty, gradient + pull).float().view_as(usual)
        trials = (coefficients - step / 2**halvings for halvings in range(_MOST_HALVINGS))
        coefficients, now = next(
            ((each, new) for each in trials if (new := loss(each)) < lowest), (coefficients, lowest)
        )
        if lowest - now < _SETTLED:
            break
        lowest = now
    return coefficients


def _penalty(label_count: int, term_count: int, recipe: CoverRecipe) -> Tensor:
    """The prior's precision matrix, over the flattened coefficients."""
    own = [recipe.slope_penalty, *[recipe.colour_penalty] * (term_count - 2), recipe.weak_penalty]
    penalty = torch.tensor(own, dtype=torch.float64).repeat(label_count).diag()
    penalty[::term_count, ::term_count] += (recipe.weak_penalty / label_count - recipe.slope_penalty) / label_count
    return penalty
