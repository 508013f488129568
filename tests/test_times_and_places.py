"""Grouping photos by time and place, and coarsening a place."""

import math
from datetime import timedelta
from itertools import pairwise
from pathlib import Path

from hypothesis import given
from hypothesis import strategies as st

from project_kit import START
from wildkey.base.settings import Settings
from wildkey.records.grouping import Grouping, Shot
from wildkey.records.places import cell_around


@given(st.lists(st.tuples(st.integers(0, 900), st.none() | st.integers(0, 200)), max_size=40), st.randoms())
def test_grouping_keeps_every_photo_whatever_their_order(moments, chance):
    shots = [
        Shot(Path(str(at)), START + timedelta(seconds=seconds), None if north is None else (north / 111_200, 0))
        for at, (seconds, north) in enumerate(moments)
    ]
    found = (grouping := Grouping(Settings(max_photos=8))).groups(shots)
    assert found == grouping.groups(chance.sample(shots, len(shots)))
    assert sorted(each.path for group in found for each in group) == sorted(each.path for each in shots)
    for group in found:
        fixes = [each.coordinates[0] * 111_200 for each in group if each.coordinates]
        assert len(group) <= 8 and all(abs(fix - fixes[0]) < 30.01 for fix in fixes)
        assert all((later.time - each.time).seconds <= 120 for each, later in pairwise(group))


@given(st.floats(-90, 90), st.floats(-180, 180), st.sampled_from([10, 1000, 50_000, 1_000_000]))
def test_a_coarse_place_holds_the_true_one_and_is_its_cells_own(latitude, longitude, width):
    centre, radius = cell_around(latitude, longitude, width)
    (north, east), (true_north, true_east) = map(math.radians, centre), map(math.radians, (latitude, longitude))
    half_chord = math.sin((north - true_north) / 2) ** 2
    half_chord += math.cos(north) * math.cos(true_north) * math.sin((east - true_east) / 2) ** 2
    assert 2 * 6_371_000 * math.asin(math.sqrt(half_chord)) <= radius
    assert cell_around(*centre, width)[0] == centre
