"""Plot answers, their evaluation and threshold fitting."""

import io

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image

from kit import PLANTS, draw, draw_plot, encode, labelled_photos, save, wildkey, write_csv
from wildkey import PlotSurveyor
from wildkey.base.errors import InputError
from wildkey.base.settings import Settings
from wildkey.engine.engine import Engine
from wildkey.model.ground import ground_pictures
from wildkey.model.heads.base import Stored
from wildkey.model.heads.checkpoint import Checkpoint
from wildkey.model.storage import open_bundle
from wildkey.photos.regions import offset_boxes, tile_boxes
from wildkey.plots.change import compare_visits
from wildkey.plots.decision import decide, listed_count
from wildkey.plots.scores import Pooling, around_borderline_species, worth_a_closer_look
from wildkey.records.change.methods import conflict


@pytest.fixture(scope="module")
def surveyor(plants_bundle):
    return PlotSurveyor(plants_bundle)


def names(answer):
    return {species.species for species in answer.species}


def test_species_come_with_their_places_and_summaries(surveyor):
    answer = surveyor.survey(encode(draw_plot(1, 2)))
    found = {species.species: species for species in answer.species}
    assert set(found) == {"Trifolium repens", "Trifolium pratense"}
    assert all(left + right <= 600 for left, _, right, _ in found["Trifolium repens"].boxes)
    assert all(left + right >= 600 for left, _, right, _ in found["Trifolium pratense"].boxes)
    assert [species.area_share for species in answer.species] == pytest.approx([0.5, 0.5], abs=0.1)
    assert [(group.name, group.species_count) for group in answer.genera + answer.families] == [
        ("Trifolium", 2),
        ("Fabaceae", 2),
    ]
    assert answer.unidentified_share == pytest.approx(1 - answer.genera[0].area_share, abs=1e-3)
    assert (
        answer.species[answer.map.cells[answer.map.columns * (answer.map.rows // 2) + 3]].species == "Trifolium repens"
    )


def test_boxes_are_in_the_upright_photo(surveyor):
    plot, exif = draw_plot(0, 3, size=(800, 400)), Image.Exif()
    exif[0x0112] = 6
    turned = surveyor.survey(encode(plot.transpose(Image.Transpose.ROTATE_90), "PNG", exif=exif))
    assert turned == surveyor.survey(encode(plot, "PNG"))
    assert (turned.width, turned.height) == (800, 400)


def test_a_long_photo_loses_neither_end(surveyor):
    plot = draw(0, 9, (1500, 500))
    plot.paste(draw(3, 9, (250, 500)), (1250, 0))
    assert names(surveyor.survey(encode(plot))) == {PLANTS[0], PLANTS[3]}


def test_corners_leave_out_what_is_outside(surveyor):
    answer = surveyor.survey(encode(draw_plot(0, 3)), corners=[(280, 560), (20, 30), (290, 10), (10, 590)])
    assert names(answer) == {PLANTS[0]}
    assert answer.corners == [(20, 30), (290, 10), (280, 560), (10, 590)]
    assert max(right for _, _, right, _ in answer.species[0].boxes) <= 290


def test_a_regional_list_leaves_excluded_ground_unidentified(surveyor):
    answer = surveyor.survey(encode(draw_plot(0, 3)), species=[PLANTS[0], PLANTS[4]])
    assert names(answer) == {PLANTS[0]}
    assert answer.unidentified_share == pytest.approx(0.5, abs=0.1)


def test_regional_lists_of_one_length_are_different_methods(surveyor):
    first, same, other = (
        surveyor.survey(encode(draw_plot(0, 3)), grids=[1], species=[PLANTS[kind] for kind in kinds])
        for kinds in ((0, 3), (3, 0), (0, 4))
    )
    assert conflict([first, same]) is None and "regional list" in conflict([first, other])


def test_options(surveyor):
    plot = encode(draw_plot(0, 3))
    answer = surveyor.survey(plot, grids=[2, 4], overlap=0.5, top_k=1)
    assert (answer.settings.tiles, len(answer.species)) == (9 + 49, 1)
    assert answer.below_threshold[0].score <= answer.species[0].score
    with pytest.raises(InputError, match="limit of 600 tiles"):
        surveyor.survey(plot, grids=[20], overlap=0.5)
    with pytest.raises(InputError, match="threshold"):
        surveyor.survey(plot, threshold=2)


def test_tiles_of_bare_ground_speak_for_no_species(surveyor):
    plot = draw(0, 9, (512, 256))
    plot.paste(Image.open(io.BytesIO(ground_pictures()[0])), (256, 0))
    answer = surveyor.survey(encode(plot), grids=[1], threshold=0.1)
    assert [(each.species, each.boxes) for each in answer.species] == [(PLANTS[0], [(0, 0, 256, 256)])]
    assert answer.unidentified_share == 0.5


def test_the_closer_look_goes_where_an_unlisted_species_is_likeliest():
    tiles = np.array([[0.99, 0.01], [0.99, 0.01], [0.6, 0.4], [0.95, 0.05]], dtype=np.float32)
    closer = tile_boxes(4, 0)
    (pick,) = worth_a_closer_look(tiles, tile_boxes(2, 0), closer, threshold=0.5)
    assert closer[pick][2] <= 0.5 <= closer[pick][1]  # in the bottom left


@given(st.integers(1, 8), st.floats(0.3, 3))
def test_offset_tiles_complete_a_lattice_of_half_steps(grid, aspect):
    boxes = tile_boxes(grid, 0, aspect)
    on_corners, on_edges = offset_boxes(boxes)
    columns, rows = (len({box[axis] for box in boxes}) for axis in (0, 1))
    every = np.array(boxes + on_corners + on_edges)
    assert len(on_corners) == (columns - 1) * (rows - 1)
    assert len(np.unique(every.round(6), axis=0)) == len(every) == (2 * columns - 1) * (2 * rows - 1)
    assert np.allclose(every[:, 2:] - every[:, :2], every[0, 2:]) and every.min() >= 0 and every.max() <= 1


def test_more_tiles_go_only_to_borderline_species():
    boxes = tile_boxes(6, 0)
    unseen, tiles = offset_boxes(boxes)[1], np.zeros((36, 2), dtype=np.float32)
    tiles[0, 0], tiles[28, 1] = 0.99, 0.3
    assert around_borderline_species(tiles, boxes, unseen, np.array([3.0, 0.6]), margin=0.5) == []
    picks = around_borderline_species(tiles, boxes, unseen, np.array([3.0, 0.2]), margin=0.5)
    assert len(picks) == 3 and all(0.58 < min(unseen[pick]) < 0.67 for pick in picks)  # all beside tile 28


def test_a_plain_plot_costs_no_more_tiles_unless_a_species_is_borderline(surveyor):
    plot = encode(draw(0, 9, (600, 600)))
    settings = surveyor.survey(plot).settings
    assert (settings.tiles, settings.pooled_tiles) == (36 + 25, 4)
    (only,) = surveyor.survey(plot).species
    doubting = PlotSurveyor(surveyor.bundle.with_calibration(threshold=only.score)).survey(plot)
    assert 61 < doubting.settings.tiles <= 71 and doubting.species[0].borderline and not only.borderline


def test_one_lucky_tile_counts_for_less_than_several_fair_ones():
    tiles = np.array([[0.8, 0.5], [0, 0.5], [0, 0.5], [0, 0.5], [0, 0.1]], dtype=np.float32)
    assert Pooling(best_tiles=4).scores(tiles) == pytest.approx([0.4, 0.5])
    assert Pooling().scores(tiles) == pytest.approx([0.8, 0.5])


@pytest.fixture(scope="module")
def visit(surveyor):
    """Makes an answer with the given scores for species a, b and so on, under a threshold of 0.25."""
    real = surveyor.survey(encode(draw_plot(0, 3)), threshold=0.25)

    def made(*scores, box=(250, 250, 350, 350), top_k=None):
        changes = (
            {"species": name, "score": score, "boxes": [box]} for name, score in zip("abcde", scores, strict=False)
        )
        candidates = [real.species[0].model_copy(update=each) for each in changes if each["score"]]
        return real.model_copy(update=decide(candidates, real.map, real.settings.model_copy(update={"top_k": top_k})))

    return made


def test_species_near_the_end_of_the_list_are_borderline(visit):
    def marks(answer):
        return [each.borderline for each in answer.candidates.values()]

    assert marks(visit(0.9, 0.3, 0.2, 0.05)) == [False, True, True, False]
    assert marks(visit(0.95, 0.7, 0.68, 0.3, top_k=2)) == [False, True, True, False]


def test_a_change_is_real_only_beyond_what_reframing_explains(visit):
    changes = compare_visits(visit(0.9, 0.6, 0, 0.2, 0.1), visit(0.3, 0.05, 0.3, 0.3, 0.2))
    verdicts = {each.species.species: each.verdict for each in changes}
    assert verdicts == {"a": "kept", "b": "lost", "c": "gained", "d": "uncertain"}


def test_a_species_that_comes_from_nothing_and_only_just_misses_the_list_is_gained(visit):
    changes = compare_visits(visit(0.9, 0, 0.05, 0), visit(0.9, 0.2, 0.2, 0.1))
    assert {each.species.species: each.verdict for each in changes} == {"a": "kept", "b": "gained"}


def test_a_plant_that_is_still_seen_faintly_in_its_place_needs_a_greater_fall_to_be_lost(visit):
    def verdict(before, after):
        return compare_visits(before, after)[0].verdict

    def in_a_turned_frame(box):
        return visit(0.1, box=box).model_copy(update={"corners": [(1300, 100), (1300, 1300), (100, 1300), (100, 100)]})

    before = visit(0.6, box=(100, 200, 200, 300))
    assert verdict(before, visit(0.1, box=(150, 250, 250, 350))) == "uncertain"
    assert verdict(before, visit(0.1, box=(200, 200, 300, 300))) == "lost"
    assert verdict(before, in_a_turned_frame((700, 300, 900, 500))) == "uncertain"
    assert verdict(before, in_a_turned_frame((100, 200, 300, 400))) == "lost"
    assert verdict(visit(0.95), visit(0.1)) == "lost"


def test_a_faint_plant_on_the_edge_may_have_been_cut_off(visit):
    changes = compare_visits(visit(0.9, 0.3, box=(500, 250, 600, 350)), visit())
    assert [each.verdict for each in changes] == ["lost", "uncertain"]


@given(st.lists(st.tuples(st.floats(0, 1), st.floats(0, 1)), max_size=5))
def test_going_back_in_time_turns_gains_into_losses(visit, scores):
    before, after = (visit(*(pair[at] for pair in scores)) for at in (0, 1))
    opposite = {"gained": "lost", "lost": "gained"}
    forward = {each.species.species: opposite.get(each.verdict, each.verdict) for each in compare_visits(before, after)}
    assert forward == {each.species.species: each.verdict for each in compare_visits(after, before)}


def test_a_plant_that_shares_its_tile_with_the_frame_is_kept(surveyor):
    tile = draw(2, 9, (256, 256))
    tile.paste((205, 170, 135), (0, 0, 80, 256))
    assert names(surveyor.survey(encode(tile), grids=[1])) == {PLANTS[2]}


def test_a_bundle_of_two_species_names_neither_ground_nor_strangers(tmp_path, vit):
    table = labelled_photos(tmp_path, PLANTS, kinds=[0, 2])
    wildkey("train", "plants", table, "--out", tmp_path / "b", "--backbone", vit)
    small = PlotSurveyor(tmp_path / "b")
    assert names(small.survey(encode(draw_plot(2, 4)))) == {PLANTS[2]}
    assert not any(small.survey(ground_pictures()[at]).species for at in (0, 1, -1))


@pytest.mark.parametrize("sureness", [0.1, 10])
def test_a_small_imported_classifier_may_answer_none_of_these(sureness):
    noise = torch.randn(22 + 48 + 77, 384, generator=torch.Generator().manual_seed(0))
    rows, ground, strangers = noise.split([22, 48, 77])
    head = Checkpoint()
    weights = head.with_floor(head.imported(sureness * rows, torch.zeros(22)), ground)
    score = head.scorer(Stored(weights, None, None, None, None, None), Engine(Settings()))

    def best(features):
        scores = score(features[:, None])
        return (scores.logits.softmax(dim=1) * (1 - scores.unnamed[:, None])).max(dim=1)

    assert best(strangers).values.max() < 0.1
    own = best(0.5 * rows + 0.85 * strangers[:22])
    assert own.indices.tolist() == list(range(22)) and own.values.min() > 0.1


@given(st.lists(st.floats(0, 1)), st.floats(0, 1), st.floats(0, 1), st.none() | st.integers(1, 5))
def test_a_higher_threshold_never_lists_more(scores, threshold, higher, top_k):
    scores, (threshold, higher) = sorted(scores, reverse=True), sorted((threshold, higher))
    count = listed_count(scores, threshold, top_k)
    assert listed_count(scores, higher, top_k) <= count <= (top_k or count)
    assert all(score >= threshold and score > 0 for score in scores[:count])


def labelled(folder, plots):
    rows = [
        {
            "quadrat_id": f"Q{number}",
            "filename": save(draw_plot(left, right, number), folder / f"{number}.jpg").name,
            "transect": transect,
            "species": species,
            "area_share": "50%",
        }
        for number, (transect, left, right, truth) in enumerate(plots)
        for species in truth
    ]
    return write_csv(folder / "plots.csv", rows)


def test_f1_is_averaged_within_transects_first(tmp_path, plants_bundle):
    plots = [("A", 0, 3, PLANTS[0:4:3]), ("A", 1, 4, PLANTS[1:5:3]), ("B", 2, 5, [PLANTS[2], "Zea mays"])]
    figures = wildkey("evaluate", plants_bundle, labelled(tmp_path, plots), "--json").json
    assert (figures["f1"], figures["species_count_bias"], figures["unknown_species"]) == (0.75, 0, 1)
    assert figures["area_share_error"] < 0.1
    by_species = {row["species"]: (row["precision"], row["recall"]) for row in figures["by_species"]}
    assert (by_species[PLANTS[5]], by_species["Zea mays"], by_species[PLANTS[0]]) == ((0, None), (None, 0), (1, 1))


def test_fitting_the_threshold_stores_it(tmp_path, plants_table, vit):
    (tmp_path / "strict.toml").write_text('extends = "default"\n[tiling]\nthreshold = 0.0')
    wildkey(
        "train", "plants", plants_table, "-o", tmp_path / "b", "--backbone", vit, "--recipe", tmp_path / "strict.toml"
    )
    table = labelled(tmp_path, [("A", kind, kind + 3, PLANTS[kind::3]) for kind in range(3)])
    assert wildkey("evaluate", tmp_path / "b", table, "--json").json["f1"] < 1
    assert "whole plots held out, it is 1.000" in wildkey("fit-threshold", tmp_path / "b", table).err
    figures = wildkey("evaluate", tmp_path / "b", table, "--json").json
    assert (figures["f1"], figures["threshold"]) == (
        1,
        open_bundle(tmp_path / "b").manifest.calibration.threshold_from_plots,
    )
    assert "from before this change" in wildkey("add", tmp_path / "b", labelled_photos(tmp_path, PLANTS, [9])).err
    grown = open_bundle(tmp_path / "b").manifest
    assert (grown.validation["f1"], grown.calibration.threshold_from_plots) == (1, figures["threshold"])


def test_the_papers_recipe_and_ablations(tmp_path, plants_table, vit):
    wildkey("train", "plants", plants_table, "-o", tmp_path / "b", "--backbone", vit, "--recipe", "paper")
    answer = PlotSurveyor(tmp_path / "b").survey(encode(draw_plot(0, 3, size=(900, 600))))
    assert answer.settings.tiles == 9
    assert {species.species for species in answer.species[:2]} == {PLANTS[0], PLANTS[3]}
    table = labelled(tmp_path, [("A", 0, 3, PLANTS[::3])])
    rows = wildkey("ablate", "plants", plants_table, table, "--backbone", vit, "--seeds", 1, "--json").json
    assert len(rows) == 8
    assert rows[1] == {"variant": "linear, whole image, top 20", "f1": "0.500"}  # it lists all six


def test_no_threshold_is_fitted_to_labels_that_match_nothing(tmp_path, plants_bundle):
    table = labelled(tmp_path, [("A", 0, 3, ["Bel.per"]), ("A", 1, 4, ["Tri.rep"])])
    refusal = wildkey("fit-threshold", plants_bundle, table, "--out", tmp_path / "b", status=1).err
    assert "Bel.per" in refusal and "none of the labelled species" in refusal


def test_an_area_share_of_zero_means_absent(tmp_path, plants_bundle):
    save(draw_plot(0, 3), tmp_path / "a.jpg")
    rows = [
        {"filename": "a.jpg", "species": name, "area_share": 0.5 * (kind % 3 == 0)} for kind, name in enumerate(PLANTS)
    ]
    assert wildkey("evaluate", plants_bundle, write_csv(tmp_path / "t.csv", rows), "--json").json["f1"] == 1
