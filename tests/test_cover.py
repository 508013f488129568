"""Cover from points: its fits, its intervals, its commands and its route."""

import json
import shutil
from dataclasses import replace

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image

from cover_kit import LABELS, clicks, cover_plot, points_table, random_points, rows_of, true_cover
from kit import ROOT, Server, encode, read_csv, save, wildkey, write_csv
from wildkey import CoverEstimator, WildkeyError
from wildkey.base.ticket import Ticket
from wildkey.cover.estimate import cover_answer
from wildkey.cover.fitting import fit_cover
from wildkey.cover.grid import PatchGrid
from wildkey.cover.intervals import corrected_share, photo_spread
from wildkey.cover.points import LabelledPoint
from wildkey.cover.progress import progress
from wildkey.cover.reading import tile_layout
from wildkey.cover.regression import fit_scores
from wildkey.engine.embedder import Reading
from wildkey.model.storage import open_bundle
from wildkey.photos.photo import Photo

IMAGE, MASK = cover_plot(9)
PNG = encode(IMAGE, "PNG")


@pytest.fixture(scope="module")
def table(tmp_path_factory):
    return points_table(tmp_path_factory.mktemp("points"))


@pytest.fixture(scope="module")
def bundle(table, vit):
    wildkey("train", "cover", table, "--out", table.with_name("tiny-cover"), "--backbone", vit)
    return table.with_name("tiny-cover")


@pytest.fixture(scope="module")
def model(bundle):
    with CoverEstimator(bundle) as opened:
        yield opened


@pytest.fixture(scope="module")
def plots(model):
    """Twelve plots' grids and masks."""
    drawn = [cover_plot(seed) for seed in range(20, 32)]
    photos = [Photo(encode(image, "PNG"), "plot", model.engine.settings) for image, _ in drawn]
    return [(model.reader.read(photo, None, Ticket()), mask) for photo, (_, mask) in zip(photos, drawn, strict=True)]


def percents(answer):
    return {each.label: each.percent for each in answer.cover}


def by_label(answer):
    return {each.label: each for each in answer.cover}


def labelled(points, random=True):
    return [LabelledPoint(*point, random) for point in points]


def fitted(model, *photos):
    """From grids with their points."""
    return fit_cover(replace(model.bundle, taught=None), [grid.describe(points) for grid, points in photos])


def test_cover_and_map_match_a_new_plot(model):
    answer = model.estimate(PNG)
    assert percents(answer) == pytest.approx(true_cover(MASK), abs=2)
    assert [(each.label, each.kind) for each in answer.cover] == list(
        zip(LABELS, ["ground", "species", "group"], strict=True)
    )
    assert sum(percents(answer).values()) == pytest.approx(100, abs=0.02)
    assert all(0 <= each.low < each.percent < each.high <= 100 for each in answer.cover)
    cells = Image.fromarray(answer.map.cells()).resize(IMAGE.size, Image.Resampling.NEAREST)
    assert (np.array(cells) == MASK).mean() > 0.96  # whole patches would get about 0.9


def test_other_sizes_shapes_and_turns_give_the_same_cover(model):
    (exif := Image.Exif())[0x0112] = 6
    for image, options in ((IMAGE.resize((1300, 975)), {}), (IMAGE.resize((700, 200)), {}), (IMAGE, {"exif": exif})):
        answer = model.estimate(encode(image, **options))
        assert percents(answer) == pytest.approx(true_cover(MASK), abs=2.5)
    assert (answer.width, answer.height) == (240, 320) and answer.map.rows > answer.map.columns


def test_only_the_frame_counts_and_only_the_points_inside_it(model):
    points, corners = random_points(MASK, 100), [(160, 0), (320, 0), (320, 240), (160, 240)]
    answer = model.estimate(PNG, corners=corners, points=points)
    assert percents(answer) == pytest.approx(true_cover(MASK[:, 160:]), abs=2.5)
    assert answer.settings.own_points == sum(x >= 160 for x, _, _ in points)
    assert answer.settings.tiles == 15  # no training photo had a frame, so the photo sets the scale


def test_a_slanted_frame_s_points_get_the_colour_under_them(model):
    corners = [(40, 10), (300, 40), (280, 230), (10, 190)]
    grid = model.reader.read(Photo(PNG, "plot", model.engine.settings), corners, Ticket())
    points = grid.inside(labelled(random_points(MASK, 300)))
    seen, drawn = grid.pixels[*grid.cells_of(points).T].numpy(), [IMAGE.getpixel((at.x, at.y)) for at in points]
    assert 150 < len(points) < 240 and np.median(np.abs(seen - np.array(drawn))) < 3


def test_a_point_s_feature_gives_the_logits_of_its_cell(model, plots):
    (grid, mask), weights = plots[0], model.bundle.taught.weights
    points, stored = labelled(random_points(mask, 50)), PatchGrid.from_bytes(grid.to_bytes())
    in_map = (stored.project(weights.weight) + weights.bias)[*stored.cells_of(points).T]
    assert torch.allclose(weights.logits(grid.describe(points).features), in_map, atol=0.05)


def test_intervals_hold_the_truth_over_many_draws(model, plots):
    held = []
    for draw in range(8):
        bundle = fitted(model, *((grid, labelled(random_points(mask, 80, draw))) for grid, mask in plots[:4]))
        for grid, mask in plots[4:]:
            held += [each.low <= true_cover(mask)[each.label] <= each.high for each in cover_answer(bundle, grid).cover]
    assert np.mean(held) >= 0.85
    assert all(each.high - each.low < 8 for each in cover_answer(bundle, grid).cover)


def test_own_points_narrow_the_interval_and_overrule_a_wrong_model(model):
    plain, points = by_label(model.estimate(PNG)), random_points(MASK, 600)
    for label, each in by_label(model.estimate(PNG, points=points)).items():
        assert each.high - each.low < 0.85 * (plain[label].high - plain[label].low)
    # To the person, the moss is grass too, and the left of the litter is a label that the model lacks.
    other = [(x, y, "poa annua" if label != "litter" else "stone" if x < 100 else label) for x, y, label in points]
    truth, stone = true_cover(MASK), 100 * (MASK[:, :100] == 0).sum() / MASK.size
    found = by_label(model.estimate(PNG, points=other))
    assert found["Poa annua"].percent == pytest.approx(truth["Poa annua"] + truth["moss"], abs=4)
    assert found["stone"].low < stone < found["stone"].high and found["moss"].low == 0


def test_one_slip_among_few_or_many_points_changes_little(model, plots):
    grid, mask = plots[0]
    plain, ((x, y, _),) = percents(cover_answer(model.bundle, grid)), clicks(mask, "litter", 1)
    for count in (0, 2, 25, 100):
        points = labelled([(x, y, "moss"), *random_points(mask, count)])
        assert percents(cover_answer(model.bundle, grid, points)) == pytest.approx(plain, abs=2.5)


def test_a_species_under_a_labelled_point_is_never_absent(model, plots):
    (grid, mask), (other, other_mask) = plots[:2]
    points, own = labelled(random_points(mask, 120)), labelled(random_points(other_mask, 100))
    bundle = fitted(model, (grid, [*points[1:], replace(points[0], label="Carex flava")]))
    for random in (True, False):
        seen = replace(own[0], label="carex flava", random=random)
        found = by_label(cover_answer(bundle, other, [seen, *own[1:]]))["Carex flava"]
        assert 0 < found.low <= found.percent <= found.high


def test_a_training_photo_is_corrected_by_the_points_in_the_bundle(model, table):
    answer, mask = model.estimate(table.with_name("plot-1.png")), cover_plot(1)[1]
    assert answer == model.estimate(table.with_name("plot-1.png"), points=random_points(mask, 80, 1))
    assert (answer.settings.own_points, answer.settings.training_photos) == (80, 4)


def test_a_click_mends_the_map_and_leaves_the_percentages(model):
    ((x, y, _),), plain = clicks(MASK, "litter", 1), model.estimate(PNG)
    mended = model.estimate(PNG, clicks=[(x, y, "moss")])
    cell = y * plain.map.rows // 240, x * plain.map.columns // 320
    assert [answer.cover[answer.map.cells()[cell]].label for answer in (plain, mended)] == ["litter", "moss"]
    assert mended.cover == plain.cover


def test_clicks_that_pass_for_points_correct_nothing(model):
    on_mistakes = [(x, y, "moss") for x, y, _ in clicks(MASK, "litter", 12)]
    for points in (clicks(MASK, "moss", 60), on_mistakes):
        answer = model.estimate(PNG, points=points)
        assert answer.cover == model.estimate(PNG).cover and "count as clicks" in answer.notice


def test_extra_clicks_do_not_bias_training(model, plots):
    random = [(grid, labelled(random_points(mask, 80))) for grid, mask in plots[:4]]
    extra = [(grid, labelled(clicks(mask, "moss", 80), random=False)) for grid, mask in plots[:4]]
    alone, both = (percents(cover_answer(fitted(model, *each), plots[5][0])) for each in (random, random + extra))
    assert both == pytest.approx(alone, abs=0.7)


def test_a_table_of_clicks_is_recognised_and_its_shares_corrected(table, vit, tmp_path):
    rows = [
        row
        for seed in range(3)
        for label in LABELS
        for row in rows_of(table.with_name(f"plot-{seed}.png"), clicks(cover_plot(seed)[1], label, 30))
    ]
    command = "train", "cover", tmp_path / "clicks.csv", "--out", tmp_path / "b", "--backbone", vit, "--replace"
    write_csv(tmp_path / "clicks.csv", rows)
    assert "count as clicks" in wildkey(*command).err
    with CoverEstimator(tmp_path / "b") as model:
        answer = model.estimate(PNG)
    assert percents(answer) == pytest.approx(true_cover(MASK), abs=3) and "learned from clicks" in answer.notice
    write_csv(tmp_path / "clicks.csv", [row | {"kind": "random"} for row in rows])
    assert "look like clicks" in wildkey(*command).err


def test_random_points_within_a_margin_are_not_taken_for_clicks(vit, tmp_path):
    rows = []
    for seed in range(3):
        image, mask = cover_plot(seed)
        (photo := Image.new("RGB", (440, 360), (40, 200, 40))).paste(image, (60, 60))
        points = [(x + 60, y + 60, label) for x, y, label in random_points(mask, 150, seed)]
        rows += rows_of(save(photo, tmp_path / f"{seed}.png").name, points)
    wildkey("train", "cover", write_csv(tmp_path / "p.csv", rows), "--out", tmp_path / "b", "--backbone", vit)
    assert open_bundle(tmp_path / "b").taught.random_count == len(rows)


def test_one_photo_one_point_and_a_label_with_one_point_all_give_answers(model, plots):
    (grid, mask), (other, other_mask) = plots[:2]
    points = labelled(random_points(mask, 120))
    bundle = fitted(model, (grid, [*points[1:], replace(points[0], label="Carex flava")]))
    found = by_label(cover_answer(bundle, other))
    assert {label: found[label].percent for label in LABELS} == pytest.approx(true_cover(other_mask), abs=4)
    assert found["Carex flava"].low == 0 and found["Carex flava"].high < 6
    assert not (reached := progress(bundle)).enough and "more photos" in reached.advice and "Carex" in reached.advice
    (only,) = cover_answer(fitted(model, (grid, points[:1])), grid).cover
    assert only.percent == 100 and only.low < 60


def test_the_first_few_points_give_intervals_about_as_wide_as_counting_them(model, plots):
    grid, mask = plots[0]
    for count, least_width in ((10, 20), (30, 7)):
        answer = cover_answer(fitted(model, (grid, labelled(random_points(mask, count)))), grid)
        assert all(each.high - each.low > least_width for each in answer.cover)


def test_the_error_falls_with_more_points_until_they_add_little(model, plots):
    few, many = (
        progress(fitted(model, *((grid, labelled(random_points(mask, count))) for grid, mask in plots[:6])))
        for count in (35, 400)
    )
    assert many.error < few.error / 2 and (few.enough, many.enough) == (False, True)


def test_held_out_scores_are_those_of_a_fit_without_the_points():
    random = torch.Generator().manual_seed(0)
    labels, folds = torch.arange(40) % 3, torch.arange(40) % 4
    tokens = torch.randn(40, 6, generator=random) + labels[:, None]
    scores = fit_scores(tokens, labels, 3, folds, ridge=0.5)
    inputs, hits = tokens - tokens.mean(dim=0), torch.eye(3)[labels]
    inputs, targets = inputs / inputs.square().sum(dim=1).mean().sqrt(), hits - hits.mean(dim=0)

    def weight(kept):
        return torch.linalg.solve(inputs[kept].T @ inputs[kept] + 0.5 * torch.eye(6), inputs[kept].T @ targets[kept])

    own = (inputs @ weight(folds >= 0) * hits).sum(dim=0) / hits.sum(dim=0)
    assert torch.allclose(scores.without_point[7], inputs[7] @ weight(torch.arange(40) != 7) / own, atol=1e-3)
    assert torch.allclose(scores.without_fold[7], inputs[7] @ weight(folds != 3) / own, atol=1e-3)


@pytest.mark.parametrize("spread", [0.15, 0.9])
def test_many_held_out_photos_show_their_spread(spread):
    random, photos = torch.Generator().manual_seed(0), torch.arange(60).repeat_interleave(500)
    log_odds = torch.randn(len(photos), generator=random)
    hits = (log_odds + spread * torch.randn(60, generator=random)[photos]).sigmoid().bernoulli(generator=random)
    both = (torch.stack([each, 1 - each], dim=1) for each in (log_odds.sigmoid(), hits))
    assert photo_spread(*both, photos, usual=0.35).tolist() == pytest.approx([spread] * 2, rel=0.3)


def test_with_no_model_the_points_give_a_binomial_interval():
    share = corrected_share(torch.full((50,), -4.0), torch.full((100,), -4.0), (torch.arange(100) < 20).float(), 0, 1)
    assert share == pytest.approx((0.2, 0.14, 0.27), abs=0.01)


@given(st.integers(12, 100), st.floats(0.25, 4))
def test_tiles_are_nearly_square_and_use_most_of_the_budget(tiles, aspect):
    rows, columns = tile_layout(tiles, aspect)
    assert tiles / 2 <= rows * columns <= tiles and 0.7 < aspect * rows / columns < 1.45


def test_the_command_takes_points_and_pays_the_backbone_once(bundle, table, model, vit, tmp_path, monkeypatch):
    photo, points = save(IMAGE, tmp_path / "plots/new.png"), random_points(MASK, 100)
    (record,) = wildkey("cover", photo.parent, "-b", bundle, "--format", "json").json
    assert record["answer"] == json.loads(model.estimate(photo).model_dump_json())
    corrected = model.estimate(photo, points=points).model_dump()["cover"]
    monkeypatch.setattr(Reading, "patch_tokens", None)
    own = write_csv(tmp_path / "own.csv", rows_of("plots/new.png", points))
    elsewhere = write_csv(tmp_path / "far/own.csv", rows_of(r"D:\field\NEW.png", points))
    for arguments in ([own], [photo, "--points", own], [photo.parent, "--points", elsewhere]):
        assert wildkey("cover", *arguments, "-b", bundle, "--format", "json").json[0]["answer"]["cover"] == corrected
    wildkey("train", "cover", table, "--out", tmp_path / "tiny-cover", "--backbone", vit)
    assert open_bundle(tmp_path / "tiny-cover").version == open_bundle(bundle).version


def test_points_bring_their_frame_unless_another_is_given(bundle, tmp_path):
    photo, points = save(IMAGE, tmp_path / "new.png"), random_points(MASK[:, :200], 60)
    own = write_csv(tmp_path / "own.csv", rows_of(photo.name, points, corners="0,0,200,0,200,240,0,240"))
    for options, right in (([], 200), (["--corners", "0,0,150,0,150,240,0,240"], 150)):
        (record,) = wildkey("cover", photo, "--points", own, "-b", bundle, "--format", "json", *options).json
        assert record["answer"]["corners"][1] == [right, 0]


def test_coralnet_s_export_trains_the_same_model(table, bundle, vit, tmp_path):
    rows = [
        {"Name": row["filename"], "Row": row["y"], "Column": row["x"], "Label code": row["label"], "Annotator": "anna"}
        for row in read_csv(table)
    ]
    guesses = [row | {"Row": 7, "Label code": "moss", "Annotator": "robot"} for row in rows]
    export = write_csv(tmp_path / "annotations.csv", rows + guesses)
    wildkey("train", "cover", export, "--photos", table.parent, "--out", tmp_path / "tiny-cover", "--backbone", vit)
    assert open_bundle(tmp_path / "tiny-cover").version == open_bundle(bundle).version


def test_a_bad_photo_costs_only_its_own_points(table, vit, tmp_path):
    (tmp_path / "empty.jpg").touch()
    rows = [row | {"filename": table.with_name(row["filename"])} for row in read_csv(table)]
    rows += rows_of("empty.jpg", [(5, 5, "moss")]) + rows_of("gone.jpg", [(5, 5, "moss")])
    rows += rows_of(save(IMAGE, tmp_path / "small.png").name, [(900, 5, "moss"), (5, 900, "moss")])
    points = write_csv(tmp_path / "points.csv", rows)
    ran = wildkey("train", "cover", points, "--out", tmp_path / "b", "--backbone", vit, status=3)
    assert "3 skipped" in ran.err and "small.png: 2 of its 2 points lie outside" in ran.err
    assert open_bundle(tmp_path / "b").taught.photo_count == 4
    assert not any(str(table.parent).encode() in file.read_bytes() for file in (tmp_path / "b").glob("*.*"))


def test_evaluate_gives_each_label_s_error_and_how_often_intervals_hold(bundle, model, tmp_path):
    answer, photo = by_label(model.estimate(PNG)), save(IMAGE, tmp_path / "new.png").name
    truth = {"LITTER": answer["litter"].percent - 10, "Poa annua": answer["Poa annua"].percent, "stone": 4}
    rows = [{"filename": photo, "label": label, "cover": round(cover, 2)} for label, cover in truth.items()]
    ran = wildkey(
        "evaluate", bundle, write_csv(tmp_path / "cover.csv", rows), "--json", "--report", tmp_path / "r.html"
    )
    assert ran.json["cover_error"] == {"litter": 10, "Poa annua": 0, "stone": 4}
    assert ran.json["interval_coverage"] == 0.333 and "stone" in ran.err
    codes = [row | {"cover": code} for row, code in zip(rows, "43+", strict=True)]
    figures = wildkey("evaluate", bundle, write_csv(tmp_path / "cover.csv", codes), "--json").json["labels"]
    assert [each["true_cover"] for each in figures] == [37.5, 62.5, 0, 0.5]  # Poa annua, litter, moss and stone


def test_points_can_be_added_and_labels_renamed_merged_and_removed(bundle, table, tmp_path):
    own, first = shutil.copytree(bundle, tmp_path / "own"), read_csv(table)[0]
    rows = rows_of(save(IMAGE, tmp_path / "new.png").name, random_points(MASK, 30))
    corrected = first | {"filename": table.with_name(first["filename"]), "label": "stone"}
    wildkey("add", own, write_csv(tmp_path / "more.csv", [*rows, corrected]))
    taught = open_bundle(own).taught
    assert (taught.photo_count, taught.point_count) == (5, len(read_csv(table)) + 30)

    def listed():
        return {
            each["species"]: len(each["photos"]) for each in wildkey("bundle", "list", own, "--json").json["species"]
        }

    assert listed()["stone"] == 1
    wildkey("bundle", "remove", own, "--species", "Stone", "--photo", "new.png")
    wildkey("bundle", "rename", own, "moss", "plants")
    assert "bundle merge" in wildkey("bundle", "rename", own, "Poa annua", "plants", status=1).err
    wildkey("bundle", "merge", own, "Poa annua", "plants")
    assert listed() == {"litter": 4, "plants": 4}
    assert "at least two labels" in wildkey("bundle", "merge", own, "litter", "plants", status=1).err
    wildkey("bundle", "undo", own)
    assert set(listed()) == {"litter", "plants", "Poa annua"}


def test_mistakes_name_their_cause(bundle, plants_bundle, table, model, tmp_path):
    photo = table.with_name("plot-0.png")
    for command, cause in [
        (["cover", photo], "wildkey train cover"),
        (["cover", photo, "-b", plants_bundle], "one for cover is needed"),
        (["survey", photo, "-b", bundle], "is a bundle for cover"),
        (["train", "cover", table.parent, "--out", tmp_path / "b"], "Cover learns from points"),
        (["train", "cover", table, "--out", tmp_path / "b", "--backbone", "a", "--backbone", "b"], "one backbone"),
    ]:
        assert cause in wildkey(*command, status=1).err
    with pytest.raises(WildkeyError, match="x, y and a label"):
        model.estimate(PNG, points=[(1, 2)])


def test_the_service_answers_as_python_does(bundle, model):
    def post(photo=PNG, **query):
        return server.http.post("/plants/cover", files={"image": ("plot.png", photo)}, params=query)

    with Server("--cover", bundle, "--model", f"bog={bundle}") as server:
        corners = [(0, 0), (200, 10), (200, 240), (0, 200)]
        answer = post(corners=",".join(str(number) for corner in corners for number in corner), preview=True).json()
        assert {each["label"]: each["percent"] for each in answer["cover"]} == pytest.approx(
            percents(model.estimate(PNG, corners=corners)), abs=0.2
        )
        assert answer["preview"].startswith("data:image/jpeg") and post(model="bog").json()["model"]["name"] == "bog"
        refusals = [post(b"text"), post(corners="1,2"), post(grids=2), post(model="fen")]
        assert [each.json()["code"] for each in refusals] == [
            "bad_photo",
            "bad_input",
            "unknown_option",
            "no_such_model",
        ]
        assert [each["task"] for each in server.http.get("/models").json()["models"]] == ["cover", "cover"]
        assert {each["species"] for each in server.http.get("/models/cover/species").json()} == set(LABELS)
        assert server.metric("wildkey_answers_total") == 2
        assert len(server.http.post("/embeddings", files={"images": ("plot.png", PNG)}).json()["embeddings"]) == 1


def test_a_stored_bundle_answers_as_it_did(monkeypatch):
    monkeypatch.setenv("WILDKEY_PRECISION", "fp32")
    stored = ROOT / "tests/bundles/cover-1"
    with CoverEstimator(stored / "cover") as model:
        answer, refitted = model.estimate(stored / "photo.jpg"), fit_cover(model.bundle, [])
    assert percents(answer) == pytest.approx(json.loads((stored / "answers.json").read_text()), abs=0.3)
    assert torch.allclose(refitted.taught.weights.bias, model.bundle.taught.weights.bias, atol=0.05)
