"""From a specimen's probabilities to what is said of it: the ranking, the verdict and the poisonous candidates."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from wildkey.fungi.answer import Verdict
from wildkey.taxonomy.groups import Groups
from wildkey.taxonomy.taxa import Taxa, Taxon

_ALWAYS_CHECKED_FOR_POISON = 10
_SHORTLIST_COVERAGE = 0.9
# With several photos, many lists are one species with well over that probability. The others make up for it, by
# aiming lower by this power of the number of photos.
_SHORTER_BY_PHOTOS = 0.1

Labels = NDArray[np.intp]


class Ranking:
    """Every species in order, with its probability [species]."""

    def __init__(self, logits: NDArray[np.float64]) -> None:
        odds = np.exp(logits - logits.max())
        self.probabilities: NDArray[np.float64] = odds / odds.sum()
        self.order: Labels = (-logits).argsort()
        self.best = int(self.order[0])

    def first(self, count: int, allowed: NDArray[np.bool_]) -> list[int]:
        """Excluded species keep their probability: a photo of one must not vouch for another."""
        return self.order[allowed[self.order]][:count].tolist()

    def shortlist(self, distinct_photos: float = 1) -> Labels:
        """As many as bring the total probability nearest to the coverage wanted."""
        descending, aim = self.probabilities[self.order], _SHORTLIST_COVERAGE / distinct_photos**_SHORTER_BY_PHOTOS
        return self.order[: (descending.cumsum() - descending / 2 < aim).sum()]


@dataclass(frozen=True)
class Decision:
    verdict: Verdict | None
    shortlist: list[int]
    poisonous: list[int]  # the candidates, likeliest first


class Decider:
    def __init__(self, taxa: Taxa) -> None:
        self._ranks = [Groups(taxa, "species"), Groups(taxa, "genus"), Groups(taxa, "family")]
        self._is_poisonous = np.array([bool(taxon.known_poisonous) for taxon in taxa])

    def decide(
        self,
        ranking: Ranking,
        from_photos: Ranking,
        allowed: NDArray[np.bool_],
        top_k: int,
        cutoff: float,
        rival: Taxon | None,
        distinct_photos: float,
    ) -> Decision:
        """`ranking` includes the prior, and `from_photos` doesn't. Neither it nor a regional list hides a poison.

        `rival` is a species that the model lacks, if its name fits better. A verdict must then hold for it too.
        """
        shortlist, is_candidate = ranking.shortlist(distinct_photos), np.zeros_like(allowed)
        for each in {ranking, from_photos}:
            length = len(shortlist if each is ranking and distinct_photos == 1 else each.shortlist())
            is_candidate[each.order[: max(_ALWAYS_CHECKED_FOR_POISON, length, top_k)]] = True
            is_candidate[each.first(top_k, allowed)] = True
        return Decision(
            verdict=self._verdict(ranking.probabilities * allowed, cutoff, rival),
            shortlist=shortlist[allowed[shortlist]].tolist(),
            poisonous=ranking.order[(is_candidate & self._is_poisonous)[ranking.order]].tolist(),
        )

    def _verdict(self, probabilities: NDArray[np.float64], cutoff: float, rival: Taxon | None) -> Verdict | None:
        for groups in self._ranks:
            totals = groups.totals(probabilities) * groups.is_named
            best = int(totals.argmax())
            is_disputed = rival is not None and getattr(rival, groups.rank) != groups.names[best]
            if totals[best] >= cutoff and totals[best] > 0 and not is_disputed:
                return Verdict(rank=groups.rank, name=groups.names[best], probability=round(min(1, totals[best]), 6))
        return None
