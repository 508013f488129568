"""Telling when a photo fits a name that the bundle lacks better than any that it has."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from wildkey.fungi.answer import OtherSpecies
from wildkey.model.bundle import Bundle
from wildkey.model.heads.base import Scores
from wildkey.taxonomy.taxa import Taxa, Taxon

_MOST_NAMED = 3


@dataclass(frozen=True)
class NameFit:
    """A specimen's cosines to the bundle's own names [species] and to the other names [others]."""

    own: NDArray[np.float32]
    others: NDArray[np.float32]

    @classmethod
    def of(cls, scores: Scores) -> "NameFit | None":
        if scores.own_names is None or scores.other_names is None:
            return None
        return cls(scores.own_names[0].cpu().numpy(), scores.other_names[0].cpu().numpy())


class Strangers:
    def __init__(self, bundle: Bundle) -> None:
        # They are flagged from today's list of poisons, whenever the bundle was made.
        self._others = Taxa(bundle.names.others if bundle.names else ()).with_known_poisons()
        self._head = bundle.recipe.names_head
        self._is_species = np.array([taxon.is_taxon for taxon in self._others], dtype=np.bool_)
        self._is_poisonous = np.array([bool(taxon.known_poisonous) for taxon in self._others], dtype=np.bool_)
        words = [(at, taxon) for at, taxon in enumerate(self._others) if not taxon.is_taxon]
        self._any_fungus = [at for at, word in words if word.kingdom]
        self._not_fungi = [at for at, word in words if not word.kingdom]

    def is_no_fungus(self, fit: NameFit | None) -> bool:
        if fit is None or not (self._any_fungus and self._not_fungi):
            return False
        return bool(fit.others[self._not_fungi].max() > fit.others[self._any_fungus].max())

    def poisonous_rivals(self, label: int, fit: NameFit | None) -> list[Taxon]:
        """The poisonous species that the bundle lacks and whose names fit about as well or better, best first."""
        if fit is None or self._head is None:
            return []
        rivals = np.flatnonzero((fit.others >= fit.own[label] - self._head.stranger_margin) & self._is_poisonous)
        return [self._others[at] for at in rivals[np.argsort(-fit.others[rivals])].tolist()]

    def better_than(self, label: int, fit: NameFit | None) -> list[OtherSpecies]:
        """The names that clearly fit better than that of one of the bundle's species, best first."""
        if fit is None or self._head is None:
            return []
        leads = fit.others - fit.own[label]
        better = np.flatnonzero((leads > self._head.stranger_margin) & self._is_species)
        best = better[np.argsort(-leads[better])[:_MOST_NAMED]].tolist()
        return [OtherSpecies(**vars(self._others[at]), lead=round(float(leads[at]), 4)) for at in best]
