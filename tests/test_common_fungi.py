import csv
import re

from kit import SHARED, needs_shared
from wildkey.taxonomy.common_fungi import common_fungi_checklist
from wildkey.taxonomy.poisons import is_poisonous, near_miss


def test_the_list_is_long_and_each_name_means_one_species():
    checklist, taxa = common_fungi_checklist(), list(common_fungi_checklist())
    assert len({taxon.species for taxon in taxa}) == len(taxa) >= 2500
    assert all(taxon.rank == "species" and taxon.kingdom in ("Fungi", "Protozoa") for taxon in taxa)
    assert sum(taxon.family is None for taxon in taxa) < len(taxa) / 50  # a few genera belong to no family yet
    assert checklist.left_out == []
    assert checklist.accepted("Clitocybe nuda").species == "Lepista nuda"
    assert checklist.accepted("Boletus badius").common_name == "Bay bolete"
    assert not any(re.search("edible|delicious|tasty|safe", taxon.common_name or "", re.IGNORECASE) for taxon in taxa)


def test_a_poisonous_species_is_flagged_under_each_of_its_names():
    checklist = common_fungi_checklist()
    for entry in range(len(checklist)):
        accepted, *synonyms = checklist.names_of(entry)
        assert near_miss(accepted) is None
        assert not is_poisonous(accepted) or all(map(is_poisonous, synonyms)), accepted


@needs_shared
def test_it_holds_every_species_of_the_starter():
    with (SHARED / "fungi-open/photos.csv").open(encoding="utf-8") as file:
        names = {row["species"] for row in csv.DictReader(file)}
    assert [name for name in names if common_fungi_checklist().accepted(name) is None] == []
