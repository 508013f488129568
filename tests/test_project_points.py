"""Dealing random points, and the labels that they can have."""

from itertools import islice

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from wildkey.base.errors import InputError
from wildkey.photos.regions import frame_region
from wildkey.project.cover_labels import LabelsEdit, edit_labels, read_labels
from wildkey.project.errors import ConflictError
from wildkey.project.facts import StoredPhoto
from wildkey.project.random_points import fair_sample, next_points, random_points
from wildkey.project.store import Project

LEFT_HALF = [(0, 0), (500, 0), (500, 800), (0, 800)]
SLANTED = [(400, 100), (600, 100), (1000, 800), (0, 800)]


def photo(seed=1):
    return StoredPhoto(digest=f"{seed:064x}", suffix=".jpg", width=1000, height=800)


def dealt(count, corners=None, seed=1):
    return list(islice(random_points(photo(seed), corners), count))


def test_the_series_of_points_never_changes():
    assert dealt(2) == [("r0", 511, 760), ("r1", 948, 249)]


def test_points_are_uniform_on_the_ground_of_a_slanted_frame():
    pixels = np.array([(x + 0.5, y + 0.5, 1) for _, x, y in dealt(8000, SLANTED)])
    ground = pixels @ np.linalg.inv(frame_region(SLANTED, 1000, 800).homography()).T
    counts, *_ = np.histogram2d(*(ground[:, :2] / ground[:, 2:]).T, bins=4, range=[(0, 1), (0, 1)])
    assert counts.sum() == 8000 and abs(counts - 500).max() < 75


@given(st.integers(0, 10**6), st.integers(1, 60))
def test_a_smaller_frame_keeps_the_labelled_points_that_are_in_it(seed, count):
    labelled = {point.id: point for point in dealt(count, seed=seed)}
    assert fair_sample(photo(seed), LEFT_HALF, labelled) == {key for key, point in labelled.items() if point.x < 500}


def test_a_grown_frame_is_not_judged_by_the_points_of_its_old_part():
    shares = []
    for seed in range(40):
        labelled = {point.id: point for point in dealt(50, LEFT_HALF, seed)}
        assert len(fair_sample(photo(seed), None, labelled)) < 12
        labelled |= {point.id: point for point in next_points(photo(seed), None, labelled, 40)}
        shares += [labelled[key].x < 500 for key in fair_sample(photo(seed), None, labelled)]
    assert len(shares) > 40 * 70 and np.mean(shares) == pytest.approx(0.5, abs=0.02)


def test_labels_keep_their_ids_and_keys_and_a_served_models_labels_stay(tmp_path):
    def edit(*labels, revision=None):
        revision = read_labels(database).revision if revision is None else revision
        edit_labels(database, "Ann", LabelsEdit(revision=revision, labels=labels), ["moss"])
        return [(each.id, each.name, each.key) for each in read_labels(database, ["moss"]).labels]

    with Project(tmp_path, create=True).writing() as database:
        first = {"name": "moss"}, {"name": "Molinia  caerulea"}, {"name": "litter", "key": "1"}
        expected = [("moss", "moss", "m"), ("molinia caerulea", "Molinia caerulea", "c"), ("litter", "litter", "1")]
        assert edit(*first) == edit(*first, revision=0) == expected
        renamed = edit({"id": "litter", "name": "straw"}, {"name": "moss"}, {"name": "litter", "key": "M"})
        assert renamed == [("litter", "straw", "1"), ("moss", "moss", "o"), ("litter 2", "litter", "m")]
        with pytest.raises(ConflictError, match="Ann changed"):
            edit(*first, revision=1)
        for labels, cause in [
            ([{"name": "litter"}], "served cover model"),
            ([{"name": "moss"}, {"name": "Moss"}], "twice"),
            ([{"name": "moss", "key": "a"}, {"name": "rock", "key": "a"}], "same key"),
            ([{"name": "moss"}, {"name": "?"}], "isn't a name"),
        ]:
            with pytest.raises(InputError, match=cause):
                edit(*labels)
