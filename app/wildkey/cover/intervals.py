"""How far off a percentage may be.

In each photo, a label's true log-odds differ from the model's by an unknown shift. The shift has two parts: the
model's own error, which more points reduce, and the photo's difference from the others, its spread. A photo's own
random points tell about its shift, and so correct its percentages.
"""

import numpy as np
import torch
from torch import Tensor

INTERVAL = (0.05, 0.95)

_LOG_ODDS_LIMIT = 12.0
_SHIFTS = torch.linspace(-20, 20, 2001)
_TAIL_DEGREES = 4  # of Student's t, whose long tails let a photo's own points overrule the model
_SPREAD_STEPS = torch.linspace(-3, 4, 57)  # the spreads that are tried, as logarithms of multiples of the expected one
_SPREAD_DOUBT, _LABEL_DOUBT = 0.6, 0.3  # in such logarithms: about all labels together, and about each beside them
_POINTS_AT_ONCE = 2048
_LEAST_SHARE = 1e-4
_CLEARLY_NOT_RANDOM = 12.0  # a G statistic that a label of random points passes once in 2,000 times at most


def log_odds_of(logits: Tensor) -> Tensor:
    """Each label against the rest, [..., labels]."""
    return logits.softmax(dim=-1).logit().clamp(-_LOG_ODDS_LIMIT, _LOG_ODDS_LIMIT)


def photo_spread(probabilities: Tensor, hits: Tensor, photos: Tensor, usual: float) -> Tensor:
    """Each label's spread [labels], from held-out probabilities and true labels [points, labels] in `photos` [points].

    A few photos say little, since counting their points is itself noisy. The spread then stays near `usual`.
    """

    def by_photo(values: Tensor) -> Tensor:
        return values.new_zeros(int(photos.max()) + 1, values.shape[1]).index_add_(0, photos, values)

    misses, information = by_photo(hits - probabilities), by_photo(probabilities * (1 - probabilities))
    noise = (information + by_photo((hits - probabilities).square())) / 2 + torch.finfo().eps

    def likeliest(expected: Tensor, doubt: float, *, pooled: bool) -> Tensor:
        variances = noise + (information * expected * _SPREAD_STEPS.exp()[:, None, None]).square()
        fit = -(misses.square() / variances + variances.log()).sum(dim=1) / 2  # [spreads, labels]
        fit = fit.mean(dim=1, keepdim=True) if pooled else fit  # the mean, since one label's miss is another's too
        shares = (fit - (_SPREAD_STEPS[:, None] / doubt).square() / 2).softmax(dim=0)
        return expected * (_SPREAD_STEPS @ shares).exp()

    return likeliest(likeliest(torch.tensor(usual), _SPREAD_DOUBT, pooled=True), _LABEL_DOUBT, pooled=False)


def shift_scale(information: Tensor, spread: Tensor) -> Tensor:
    """The size [labels] of a photo's shift."""
    return (1 / information + spread.square()).sqrt()


def likely_shifts(scale: float, log_odds: Tensor, hits: Tensor) -> Tensor:
    """The interval's lower end, the median and the upper end [3] of one label's shift.

    `log_odds` and `hits` [points] are the model's view and the truth at the photo's own random points, if it has any.
    """
    prior = -(_TAIL_DEGREES + 1) / 2 * torch.log1p((_SHIFTS / scale).square() / _TAIL_DEGREES)
    fit = hits.sum() * _SHIFTS
    for part in log_odds.split(_POINTS_AT_ONCE):
        fit -= torch.nn.functional.softplus(part + _SHIFTS[:, None]).sum(dim=1)
    # Where the points disagree with the map more often than it expects, they pin the shift down less.
    probabilities = (log_odds + _SHIFTS[(prior + fit).argmax()]).sigmoid()
    dispersion = ((hits - probabilities).square().sum() + 1) / ((probabilities * (1 - probabilities)).sum() + 1)
    shares = (prior + fit / dispersion.clamp(min=1)).softmax(dim=0)
    below = shares.cumsum(dim=0) - shares / 2
    wanted = torch.tensor([INTERVAL[0], 0.5, INTERVAL[1]])
    return torch.from_numpy(np.interp(wanted, below, _SHIFTS)).float()


def looks_random(at_points: Tensor, overall: Tensor) -> bool:
    """Whether points with these probabilities [points, labels] may have fallen by chance where `overall` is the mean.

    People click on plants, or equally often on each label, so clicks show other shares than the whole frame does.
    """
    seen, overall = (each.clamp(_LEAST_SHARE, 1 - _LEAST_SHARE) for each in (at_points.mean(dim=0), overall))
    divergence = seen * (seen / overall).log() + (1 - seen) * ((1 - seen) / (1 - overall)).log()
    return not len(at_points) or 2 * len(at_points) * float(divergence.max()) < _CLEARLY_NOT_RANDOM
