import pytest

from wildkey.cover.answer import kind_of

KINDS = {
    "species": "Poa annua, Geum montanum, Ulmus nitens Moss",
    "group": "moss, Carex sp., other plants, Other grass, other_vegetation, unknown forb, Unidentified seedling, "
    "moss layer, herb cover, unknown species, Other Grasses, dwarf shrubs, crustose lichens, other dwarf shrubs",
    "ground": "rock, bare soil, leaf litter, plant litter, dead plants, dead moss, no vegetation, organic matter, "
    "other, unknown, frame",
}


@pytest.mark.parametrize("kind", KINDS)
def test_a_catch_all_for_living_plants_is_neither_ground_nor_a_species(kind):
    labels = KINDS[kind].split(", ")
    assert {label: kind_of(label) for label in labels} == dict.fromkeys(labels, kind)
