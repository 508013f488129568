"""Which of a model's species are on a regional list."""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from wildkey.base.errors import InputError
from wildkey.taxonomy.name_lists import split_names
from wildkey.taxonomy.names import MAX_NAME_LENGTH, fold, is_binomial, name_key, species_key, tidy
from wildkey.taxonomy.taxa import Taxa


@dataclass(frozen=True)
class RegionalList:
    labels: list[int]
    unknown_names: list[str]


def regional_list(taxa: Taxa, names: Sequence[str]) -> RegionalList:
    """The labels on a regional list. A species covers its varieties, and a variety its species."""
    by_species = defaultdict(list)
    for label, taxon in enumerate(taxa):
        for key in {species_key(name) for name in (taxon.species, *taxon.aliases)}:
            by_species[key].append(label)

    def labels_of(name: str) -> list[int]:
        found = [*taxa.labels_named(name), *by_species.get(name_key(name), ())]
        if taxa.checklist and (entry := taxa.checklist.entry_of(name)) is not None:
            found += by_species.get(name_key(taxa.checklist.names_of(entry)[0]), ())
        found = found or taxa.labels_named(species_key(name))
        return found or ([] if (label := taxa.label_with_id(name)) is None else [label])

    labels: set[int] = set()
    unknown = []
    for name in dict.fromkeys(_single_names(taxa, names)):
        labels.update(found := labels_of(name))
        if not found:
            unknown.append(name)
    if not labels:
        example = f" (the first is {unknown[0][:80]!r})" if unknown else ""
        raise InputError(f"The species list matches none of the model's {len(taxa)} species{example}.")
    return RegionalList(sorted(labels), unknown)


def _single_names(taxa: Taxa, lines: Sequence[str]) -> Iterator[str]:
    """The names of a list, some of whose lines may hold several."""
    known = [name for taxon in taxa for name in (*taxon.current_names, *taxon.aliases)]
    keys = set(map(name_key, known))
    first_words = {key.partition(" ")[0] for key in keys}.union(taxa.checklist.genera if taxa.checklist else ())
    whole_labels = {key for key in keys if " " not in key and not key.isdigit()}
    as_written = set(map(fold, known))
    for line in dict.fromkeys(line.strip() for text in lines for line in text.splitlines()):
        if len(line) <= MAX_NAME_LENGTH and (fold(tidy(line)) in as_written or taxa.label_with_id(line) is not None):
            yield line
            continue
        for name in split_names(line, first_words, whole_labels):
            if not any(map(str.isalpha, name)):  # class ids
                yield from re.findall(r"\d+", name) if name == line or len(name) > 6 else ()
            elif is_binomial(name.partition(",")[0]) and not name.islower():  # its commas part authors
                yield name
            else:
                yield from filter(None, map(str.strip, re.split("[,;|]", name)))
