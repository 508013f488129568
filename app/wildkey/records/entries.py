"""A visit's species list and its cover, joined: one entry for each species, group or kind of ground."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass
from functools import lru_cache

from wildkey.cover.answer import CoverAnswer, kind_of
from wildkey.records.abundance import Abundance, GivenAbundance, Source
from wildkey.records.record import PlotRecord
from wildkey.taxonomy.labels import is_informal_group
from wildkey.taxonomy.names import name_key
from wildkey.taxonomy.taxa import Taxon, TaxonKey


@dataclass(frozen=True, slots=True)
class Entry:
    taxon: Taxon
    source: Source  # who says whether it is there
    abundance: Abundance | None
    is_present: bool = True
    in_list: bool = True  # False where only a cover model names it
    cover_by: str | None = None  # a person's name
    accepted_by: str | None = None

    @property
    def is_plant(self) -> bool:
        """False for ground. "Other plants" is no taxon, but its cover belongs with that of the species."""
        return self.taxon.is_taxon or (self.abundance is not None and kind_of(self.taxon.species) == "group")

    @property
    def is_occurrence(self) -> bool:
        """Whether it may be published as a find. A group, such as moss, may not."""
        name = self.taxon.species
        is_one_taxon = not is_informal_group(name) if self.in_list else kind_of(name) == "species"
        return self.is_present and self.taxon.is_taxon and is_one_taxon


def entries_of(record: PlotRecord) -> list[Entry]:
    """A person's word goes before a model's. A cover model gives every label that it knows some small percentage, so
    a label is present only where its interval leaves out zero.
    """
    present, edits, entries = record.present, record.standing_edits, []
    given = _given(record.abundances, present)
    modelled = _modelled(record.cover) if record.cover else {}
    if given and record.checked is None:  # by giving a cover, a person has said that the species is there
        listed = {taxon.key for taxon in present}
        present = present + [each.taxon for key, each in given.items() if key not in listed]
    for taxon in present:
        estimate = modelled.pop(name_key(taxon.species), None) if modelled else None
        edit = edits.get(taxon.key)
        if own := given.get(taxon.key):
            entries.append(Entry(taxon, "person", own.abundance, cover_by=own.by, accepted_by=own.by))
        else:
            cover = estimate[1] if estimate and estimate[1].percent else None  # a listed species never has 0
            source = "person" if edit else list_source(record)
            entries.append(Entry(taxon, source, cover, accepted_by=edit.by if edit else None))
    for name, _ in record.rejected:
        modelled.pop(name_key(name), None)
    for taxon, estimated in modelled.values():
        if record.checked is None or kind_of(taxon.species) != "species":  # a list is about species alone
            entries.append(Entry(taxon, "model", estimated, is_present=estimated.low > 0, in_list=False))
    return entries


def list_source(record: PlotRecord) -> Source:
    """Who listed the species, and left out the others."""
    return "model" if record.checked is None else "person"


@lru_cache(maxsize=1 << 12)
def label_taxon(label: str) -> Taxon:
    return Taxon.named(label) if kind_of(label) == "species" else Taxon(species=label)


def shared_keys(keys: Iterable[TaxonKey]) -> dict[TaxonKey, TaxonKey]:
    """A cover label has no class id, so it takes the key of the one listed species of its name."""
    keys = set(keys)
    with_id = defaultdict(list)
    for key in keys:
        if key[1]:
            with_id[key[0]].append(key)
    return {key: with_id[key[0]][0] if len(with_id.get(key[0], ())) == 1 else key for key in keys}


def _given(abundances: list[GivenAbundance], present: list[Taxon]) -> dict[TaxonKey, GivenAbundance]:
    """By the key of the listed species, however the person spelled its name."""
    if not abundances:
        return {}
    listed, named = {taxon.key for taxon in present}, {name_key(taxon.species): taxon.key for taxon in present}
    return {
        each.taxon.key if each.taxon.key in listed else named.get(name_key(each.taxon.species), each.taxon.key): each
        for each in abundances
    }


def _modelled(cover: CoverAnswer) -> dict[str, tuple[Taxon, Abundance]]:
    """By `name_key`. Labels that have become one species add up."""
    modelled: dict[str, tuple[Taxon, Abundance]] = {}
    for each in cover.cover:
        percent, low, high = each.percent, each.low, each.high
        if (name := name_key(each.label)) in modelled:
            other = modelled[name][1]
            percent, low, high = percent + other.percent, low + other.low, high + other.high
        percent, low, high = (round(min(max(value, 0), 100), 2) for value in (percent, low, high))
        abundance = Abundance(percent=percent, low=low, high=high, source="model")
        modelled[name] = label_taxon(each.label), abundance
    return modelled
