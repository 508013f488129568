"""The species that a bundle knows, and how a name finds one of them."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from itertools import count

from rapidfuzz import fuzz, process

from wildkey.base.errors import InputError
from wildkey.taxonomy.checklist import Checklist
from wildkey.taxonomy.flagging import flagged, is_poisonous_by_checklist
from wildkey.taxonomy.names import fold, name_key
from wildkey.taxonomy.taxon import Taxon, TaxonKey, derived_id

__all__ = ["Taxa", "Taxon", "TaxonKey"]

_LEAST_LIKENESS_TO_SUGGEST = 60  # of 100


class Taxa:
    """Species by label: their position in a head's output. Only `include` changes a Taxa; edits give a new one."""

    def __init__(self, taxa: Iterable[Taxon] = (), checklist: Checklist | None = None) -> None:
        self.checklist = checklist
        self._taxa: list[Taxon] = []
        self._by_name: dict[str, list[int]] = defaultdict(list)
        self._by_alias: dict[str, list[int]] = defaultdict(list)
        self._by_entry: dict[int, list[int]] = defaultdict(list)
        self._by_class_id: dict[str, int] = {}
        self._by_id: dict[str, int] = {}
        for taxon in taxa:
            self._append(taxon)

    def __len__(self) -> int:
        return len(self._taxa)

    def __getitem__(self, label: int) -> Taxon:
        return self._taxa[label]

    def __iter__(self) -> Iterator[Taxon]:
        return iter(self._taxa)

    def copy(self) -> "Taxa":
        return Taxa(self, self.checklist)

    def find(self, taxon: Taxon) -> list[int]:
        """The labels that a taxon could mean. Distinct class ids are distinct taxa, unless the checklist joins them."""
        labels = self.labels_named(taxon.species, taxon)
        if taxon.class_id:
            holders = [self._by_class_id[taxon.class_id]] if taxon.class_id in self._by_class_id else []
            for label in holders or self._by_alias.get(name_key(taxon.class_id), []):
                is_nameless = taxon.class_id in (taxon.species, self[label].species)
                if is_nameless or label in labels or label in self._by_alias.get(name_key(taxon.species), ()):
                    return [label]
            one_species = () if holders else self._by_entry.get(self._entry(taxon), ())
            labels = [label for label in labels if self[label].class_id is None or label in one_species]
        elif taxon.species in self._by_class_id:  # a folder named by class id
            return [self._by_class_id[taxon.species]]
        same_id = [label for label in labels if self[label].wildkey_id == taxon.wildkey_id]
        exact = [label for label in labels if name_key(self[label].species) == name_key(taxon.species)]
        same_authors = [label for label in exact if self[label].scientific_name == taxon.scientific_name]
        return same_id or same_authors or exact or labels

    def include(self, taxon: Taxon) -> int:
        """The taxon's label. A new taxon is added; a known one gains the details that it lacked."""
        labels = self.find(taxon)
        if len(labels) > 1:
            raise InputError(f"{taxon.species} could be {self._choice(labels)}; say which in a class_id column.")
        taxon = self._as_accepted(taxon)
        if not labels:
            if taxon.class_id in self._by_class_id:
                other = self[self._by_class_id[taxon.class_id]].species
                raise InputError(f"Class id {taxon.class_id} stands for both {other} and {taxon.species}.")
            return self._append(taxon)
        label, known = labels[0], self[labels[0]]
        ids_differ = known.taxon_id and taxon.taxon_id and known.taxon_id != taxon.taxon_id
        is_settled = self._entry(known) >= 0 or bool(known.gbif_id and known.gbif_id == taxon.gbif_id)
        if ids_differ and not is_settled and name_key(known.species) == name_key(taxon.species):
            raise InputError(
                f"{taxon.species} has two taxon ids, {known.taxon_id} and {taxon.taxon_id}. "
                "To keep them apart, put the ids in a class_id column."
            )
        self._taxa[label] = _joined(known, taxon)
        self._index(label)
        return label

    def label_of(self, name: str) -> int:
        """The one label that a person means by a name, a former name, a `wildkey_id` or a class id."""
        name = name.strip()
        labels = [self._by_id[name]] if name in self._by_id else self.find(Taxon.named(name))
        labels = labels or [label for label, taxon in enumerate(self) if name in _other_handles(taxon)]
        if len(labels) > 1:
            raise InputError(f"{name} could be {self._choice(labels)}; give its id.")
        if labels:
            return labels[0]
        names = [taxon.species for taxon in self]
        nearest = process.extract(
            name, names, scorer=fuzz.WRatio, processor=fold, limit=3, score_cutoff=_LEAST_LIKENESS_TO_SUGGEST
        )
        hint = f" The nearest names are: {'; '.join(found for found, _, _ in nearest)}." if nearest else ""
        raise InputError(f"The model has no species {name!r}.{hint}")

    def search_names(self, label: int) -> list[str]:
        """Every name by which a person may look for a species: its own, former, common and checklist names."""
        taxon = self[label]
        names = [*taxon.current_names, taxon.common_name, *taxon.aliases]
        if self.checklist and (entry := self.checklist.entry_for(taxon)) is not None:
            names += [*self.checklist.names_of(entry), *self.checklist.common_names_of(entry)]
        return list(dict.fromkeys(filter(None, names)))

    def label_with_id(self, text: str) -> int | None:
        """By a class id or a `wildkey_id`."""
        return self._by_class_id.get(text, self._by_id.get(text))

    def with_known_poisons(self) -> "Taxa":
        """These taxa, with the shipped list of poisonous fungi flagged too."""
        return Taxa((flagged(taxon, self.checklist) for taxon in self), self.checklist)

    def renamed(self, label: int, name: str) -> "Taxa":
        """With one species under a new name. It keeps its id and poison flag, and its old name as an alias."""
        old, new = flagged(self[label], self.checklist), Taxon.named(name)
        if not new.species:
            raise InputError("The new name is empty.")
        is_respelled = name_key(new.species) == name_key(old.species)
        if not is_respelled and (others := [other for other in self.labels_named(name) if other != label]):
            raise InputError(
                f"The model already has {name.strip()}, as {self._choice(others)}. If the two are one species, "
                "join them with `wildkey bundle merge`."
            )
        new = self._as_accepted(new)
        if new.genus and new.genus != old.genus and (congener := self._congener(new.genus)):
            new = new.completed_by(Taxon(species=new.genus, genus=new.genus, family=congener.family))
        if self._entry(old) not in (-1, self._entry(new)):  # these were the checklist's, for another species
            old = old.model_copy(update={"common_name": None, "taxon_id": None})
        new = _succeeding(new, old)
        return Taxa([*self._taxa[:label], new, *self._taxa[label + 1 :]], self.checklist)

    def merged(self, source: int, into: int) -> tuple["Taxa", list[int]]:
        """With two species as one, and each old label's new label."""
        if source == into:
            raise InputError(f"Both names already mean {self[into].species}.")
        taxa = list(self)
        taxa[into] = _joined(self[into], flagged(self[source], self.checklist)).with_aliases(self[source].species)
        rest, new_labels = Taxa(taxa, self.checklist).without([source])
        new_labels[source] = new_labels[into]
        return rest, new_labels

    def without(self, labels: Iterable[int]) -> tuple["Taxa", list[int]]:
        """Without some species, and each old label's new label, or -1."""
        removed, next_label = set(labels), count()
        new_labels = [-1 if label in removed else next(next_label) for label in range(len(self))]
        return Taxa((taxon for label, taxon in enumerate(self) if label not in removed), self.checklist), new_labels

    def with_checklist(self, checklist: Checklist) -> tuple["Taxa", list[int]]:
        """Under a checklist's accepted names, with those that it calls one species merged, and each new label."""
        naming = Taxa(checklist=checklist)
        taxa: list[Taxon] = []
        new_labels: list[int] = []
        label_of_entry: dict[int, int] = {}
        for taxon in self:
            if is_poisonous_by_checklist(taxon, self.checklist):  # the new one may lack the synonym that showed it
                taxon = flagged(taxon, self.checklist)
            entry, accepted = checklist.entry_for(taxon), naming._as_accepted(taxon)
            label = len(taxa) if entry is None else label_of_entry.setdefault(entry, len(taxa))
            if label == len(taxa):
                taxa.append(accepted)
            elif name_key(taxon.species) == name_key(accepted.species):  # the accepted name's own id lives on
                taxa[label] = _joined(accepted, taxa[label])
            else:
                taxa[label] = _joined(taxa[label], accepted)
            new_labels.append(label)
        return Taxa(taxa, checklist), new_labels

    def with_accepted_names(self) -> "Taxa":
        """These taxa, followed by each accepted species of the checklist that they lack."""
        taxa = self.copy()
        for taxon in self.checklist.species() if self.checklist else ():
            if not self.labels_named(taxon.species, taxon):
                taxa._append(taxon)
        return taxa

    def labels_named(self, name: str, taxon: Taxon | None = None) -> list[int]:
        """By present name, else by former name, else through the checklist, where a taxon's authors count too."""
        key = name_key(name)
        labels = self._by_name.get(key) or self._by_alias.get(key) or []
        if self.checklist is None:
            return labels
        entry = self.checklist.entry_for(taxon) if taxon else self.checklist.entry_of(name)
        if entry is None:
            return labels
        # A namesake that the checklist places elsewhere, by its authors, is another species.
        labels = [at for at in labels if name_key(self[at].species) != key or self._entry(self[at]) in (entry, -1)]
        accepted_key = name_key(self.checklist.names_of(entry)[0])
        return labels or self._by_entry.get(entry) or self._by_alias.get(accepted_key, [])

    def _entry(self, taxon: Taxon) -> int:
        """The taxon's entry in the checklist, or -1."""
        entry = self.checklist.entry_for(taxon) if self.checklist else None
        return -1 if entry is None else entry

    def _as_accepted(self, taxon: Taxon) -> Taxon:
        """Under the checklist's name and with its details, where it has any."""
        if self.checklist is None or (entry := self.checklist.entry_for(taxon)) is None:
            return taxon
        return _succeeding(self.checklist.taxon(entry), taxon)

    def _congener(self, genus: str) -> Taxon | None:
        own = next((taxon for taxon in self if taxon.genus == genus and taxon.family), None)
        return (self.checklist.congener(genus) if self.checklist else None) or own

    def _choice(self, labels: Sequence[int]) -> str:
        if all(self[label].class_id for label in labels) and len(labels) > 1:
            return "class " + " and ".join(str(self[label].class_id) for label in labels)
        return " or ".join(f"{self[label].species} ({self[label].wildkey_id})" for label in labels)

    def _append(self, taxon: Taxon) -> int:
        if taxon.wildkey_id is None or taxon.wildkey_id in self._by_id:
            ids = (derived_id(taxon.species, taxon.class_id, namesakes) for namesakes in count())
            taxon = taxon.model_copy(update={"wildkey_id": next(free for free in ids if free not in self._by_id)})
        self._taxa.append(taxon)
        self._index(len(self) - 1)
        return len(self) - 1

    def _index(self, label: int) -> None:
        taxon = self[label]
        lists = [self._by_name[name_key(name)] for name in taxon.current_names]
        lists += [self._by_alias[name_key(name)] for name in taxon.aliases]
        if (entry := self._entry(taxon)) >= 0:
            lists.append(self._by_entry[entry])
        for labels in lists:
            if label not in labels:
                labels.append(label)
        self._by_id[taxon.stable_id] = label
        if taxon.class_id:
            self._by_class_id.setdefault(taxon.class_id, label)


def _succeeding(new: Taxon, old: Taxon) -> Taxon:
    """A species under its new name, with the ids and details that outlive a name."""
    ids = {"wildkey_id": old.wildkey_id, "taxon_id": new.taxon_id or old.taxon_id}
    return new.model_copy(update=ids).completed_by(old).with_aliases(old.species)


def _joined(kept: Taxon, absorbed: Taxon) -> Taxon:
    """One taxon for two. A class id that gives way becomes an alias, so that old tables and runs still find it."""
    joined = kept.completed_by(absorbed)
    gives_way = absorbed.class_id != joined.class_id
    return joined.with_aliases(absorbed.class_id) if absorbed.class_id and gives_way else joined


def _other_handles(taxon: Taxon) -> set[str | None]:
    """Its common name, and the ids of the species that were merged into it."""
    class_ids = [None, taxon.class_id, *(alias for alias in taxon.aliases if " " not in alias)]
    names = (taxon.species, *taxon.aliases) if taxon.aliases else ()
    return {taxon.common_name, *(derived_id(name, class_id) for name in names for class_id in class_ids)}
