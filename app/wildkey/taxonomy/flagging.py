"""Flagging a taxon as poisonous, by any name that it has or that a checklist gives it."""

from wildkey.taxonomy.checklist import Checklist
from wildkey.taxonomy.poisons import is_listed_species, is_poisonous
from wildkey.taxonomy.taxon import Taxon


def flagged(taxon: Taxon, checklist: Checklist | None) -> Taxon:
    if taxon.known_poisonous:
        return taxon
    if any(map(is_poisonous, (*taxon.current_names, *taxon.aliases))) or is_poisonous_by_checklist(taxon, checklist):
        return taxon.model_copy(update={"known_poisonous": True})
    return taxon


def is_poisonous_by_checklist(taxon: Taxon, checklist: Checklist | None) -> bool:
    if checklist is None:
        return False
    for entry in checklist.meanings(taxon.species):
        # Synonyms must be listed themselves: the parasol mushroom was once a Lepiota, and isn't one now.
        accepted, *synonyms = checklist.names_of(entry)
        if checklist.taxon(entry).known_poisonous or is_poisonous(accepted):
            return True
        if any(map(is_listed_species, synonyms)):
            return True
    return False
