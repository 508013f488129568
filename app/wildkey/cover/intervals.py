"""How far off a percentage may be, and what a photo's own random points tell about it.

Both follow from a label's doubt: the mean of p(1 - p) over the frame, where p is the label's probability. If the
log-odds shift by a little, the cover changes by that much times the doubt.
"""

import math
from typing import NamedTuple

import torch
from torch import Tensor
from torch.nn.functional import softplus

from wildkey.model.points import CoverRecipe

CONFIDENCE = 0.9

_LOG_ODDS_LIMIT, _LOG_ODDS_BINS = 12.0, 481
_SHIFTS = torch.linspace(-20, 20, 2001)
_NORMAL_REACH = 1.645  # standard errors
_CHANCE_OF_BLUNDER = 0.03  # that the model is simply wrong in a photo. It lets the photo's own points overrule it.
_ENOUGH_TO_OVERRULE = 20  # points; among fewer, one slip could do it
_SPREAD_STEPS = torch.linspace(-3, 4, 57)  # the spreads that are tried, as logarithms of multiples of the expected one
_SPREAD_DOUBT, _LABEL_DOUBT = 0.5, 0.3  # in such logarithms: about all labels together, and about each beside them


class Share(NamedTuple):
    """Of the frame, from 0 to 1."""

    value: float
    low: float
    high: float

    def widened_to(self, error: float) -> "Share":
        """With an interval at least as wide as that of a normal error of this size."""
        low, high = self.value - _NORMAL_REACH * error, self.value + _NORMAL_REACH * error
        if self.high - self.low >= min(1.0, high) - max(0.0, low):
            return self
        return Share(self.value, max(0.0, min(self.low, low)), min(1.0, max(self.high, high)))


def log_odds_of(logits: Tensor) -> Tensor:
    """Each label against the rest, [..., labels]."""
    return logits.softmax(dim=-1).logit().clamp(-_LOG_ODDS_LIMIT, _LOG_ODDS_LIMIT)


def standard_error(doubt: Tensor, spread: Tensor, points: int, recipe: CoverRecipe) -> Tensor:
    """Of each label's share of a photo, [labels], for a model whose percentages come from so many `points`.

    The model's own error is the same in every photo, and more points reduce it. The photo's difference stays.
    """
    return (doubt / points + recipe.unseen_mistakes / points**2 + (spread * doubt).square()).sqrt()


def map_doubt(probabilities: Tensor, recipe: CoverRecipe) -> Tensor:
    """Each label's doubt [labels], from a map [rows, columns, labels].

    Points that happened to miss the edges make a model too sure of them, so the edges' length sets a floor.
    """
    cells, length = probabilities.argmax(dim=2), torch.zeros(probabilities.shape[2])
    for one, other in ((cells[1:], cells[:-1]), (cells[:, 1:], cells[:, :-1])):
        length += torch.cat([one[one != other], other[one != other]]).bincount(minlength=len(length))
    floor = recipe.edge_doubt * recipe.cells_per_patch * length / cells.numel()
    return (probabilities * (1 - probabilities)).mean(dim=(0, 1)).maximum(floor)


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
        fit = fit.sum(dim=1, keepdim=True) / 2 if pooled else fit  # half, since one label's miss is another's too
        shares = (fit - (_SPREAD_STEPS[:, None] / doubt).square() / 2).softmax(dim=0)
        return expected * (_SPREAD_STEPS @ shares).exp()

    return likeliest(likeliest(torch.tensor(usual), _SPREAD_DOUBT, pooled=True), _LABEL_DOUBT, pooled=False)


def corrected_share(log_odds: Tensor, at_points: Tensor, hits: Tensor, doubt: float, error: float) -> Share:
    """One label's share, from its `log_odds` [cells] and standard `error`, and the photo's own random points.

    `at_points` are the log-odds there and `hits` the truth, both [points]. The map's log-odds are shifted by what is
    likeliest, given both the model and the points. So the correction is as local as the map's doubt.
    """
    bins = torch.linspace(-_LOG_ODDS_LIMIT, _LOG_ODDS_LIMIT, _LOG_ODDS_BINS)
    in_map, in_points = (_histogram(each) for each in (log_odds.flatten(), at_points))
    probabilities = (shifted := _SHIFTS[:, None] + bins).sigmoid()  # [shifts, bins]
    shares, doubts = (each @ in_map / in_map.sum() for each in (probabilities, probabilities * (1 - probabilities)))
    distance = (shares - shares[unshifted := len(_SHIFTS) // 2]) / error
    prior = -distance.square() / 2 - math.log(error * math.sqrt(2 * math.pi))
    if len(hits) >= _ENOUGH_TO_OVERRULE:
        prior = prior.logaddexp(torch.tensor(_CHANCE_OF_BLUNDER).log())
    fit = hits.sum() * _SHIFTS - softplus(shifted) @ in_points

    # Where the points disagree with the map more often than it expects, they pin the shift down less.
    expected = (at_points + _SHIFTS[(prior + fit).argmax()]).sigmoid()
    surprise = ((hits - expected).square().sum() + 1) / ((expected * (1 - expected)).sum() + 1)
    density = prior + fit / max(1.0, float(surprise), doubt / float(doubts[unshifted]))
    likeliest_first = density.argsort(descending=True)
    mass = ((density - density.max()).exp() * doubts)[likeliest_first]  # a step of shift is worth its doubt in share
    within = shares[likeliest_first[: int((mass.cumsum(dim=0) < CONFIDENCE * mass.sum()).sum()) + 1]]
    return Share(float(within[0]), float(within.min()), float(within.max()))


def _histogram(log_odds: Tensor) -> Tensor:
    bins = (log_odds / _LOG_ODDS_LIMIT + 1) / 2 * (_LOG_ODDS_BINS - 1)
    return bins.round().long().bincount(minlength=_LOG_ODDS_BINS).float()
