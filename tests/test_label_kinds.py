import pytest

from wildkey.cover.answer import kind_of

KINDS = {
    "species": "Poa annua, Geum montanum",
    "group": "moss, Carex sp., other plants, Other grass, other_vegetation, unknown forb, Unidentified seedling, "
    "moss layer, herb cover, unknown species",
    "ground": "rock, bare soil, leaf litter, plant litter, dead plants, dead moss, no vegetation, organic matter, "
    "other, unknown, frame",
}


@pytest.mark.parametrize("kind", KINDS)
def test_living_plants_never_count_as_ground(kind):
    labels = KINDS[kind].split(", ")
    assert {label: kind_of(label) for label in labels} == dict.fromkeys(labels, kind)
