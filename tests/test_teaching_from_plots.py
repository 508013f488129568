"""Boxes and points on the plants of a plot, as references."""

import io
import json

import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image

from kit import PLANTS, ROOT, draw_plot, encode, labelled_photos, save, save_classifier, wildkey
from wildkey import PlotSurveyor
from wildkey.base.errors import InputError
from wildkey.model.storage import open_bundle
from wildkey.photos.marks import Mark
from wildkey_training.examples import Examples


def table(folder, *lines):
    save(draw_plot(4, 5), folder / "plot.jpg")
    (folder / "marks.csv").write_text("\n".join(lines))
    return folder / "marks.csv"


def listed(bundle, left, right):
    return {each.species for each in PlotSurveyor(bundle).survey(encode(draw_plot(left, right, seed=7))).species}


@pytest.mark.parametrize(
    ("headings", "cells", "place"),
    [
        ("x,y", "40,50", (40, 50)),
        ("Row,Column", "50,40", (40, 50)),
        ("point", '"(40, 50)"', (40, 50)),
        ("box", '"[10, 20, 110, 220]"', (10, 20, 110, 220)),
        ("Left,Top,Right,Bottom", '10,20,"110,5",220', (10, 20, 110.5, 220)),
        ("xmin,ymin,xmax,ymax,width,height", "10,20,110,220,600,600", (10, 20, 110, 220)),
        ("x1,y1,x2,y2", "10,20,110,220", (10, 20, 110, 220)),
        ("x,y,width,height", "10,20,100,200", (10, 20, 110, 220)),
        ("x,y,width,height", "10,20,,", (10, 20)),
        ("box,x,y", ",40,50", (40, 50)),
    ],
)
def test_a_mark_is_read_under_its_usual_headings(tmp_path, headings, cells, place):
    (example,) = Examples.read([table(tmp_path, f"filename,species,{headings}", f"plot.jpg,Poa annua,{cells}")]).items
    assert example.mark == Mark(place)


@pytest.mark.parametrize(
    ("headings", "cells"), [("X,Y", "5.72,45.18"), ("X,Y", "913000,6458000"), ("x,y", "12,7"), ("Row,Column", "3,4")]
)
def test_places_on_a_map_are_no_points(tmp_path, headings, cells, caplog):
    (example,) = Examples.read([table(tmp_path, f"filename,species,{headings}", f"plot.jpg,Poa annua,{cells}")]).items
    assert example.mark is None and "places on a map" in caplog.text


@pytest.mark.parametrize(
    ("headings", "cells"),
    [("x,y", "40,"), ("x,y", "1.300,450"), ("box", "1 2 3"), ("x,y", "nan(),4"), ("x,y,w,h", "20.5,30,25,40")],
)
def test_a_broken_mark_names_its_line(tmp_path, headings, cells):
    with pytest.raises(InputError, match="line 2"):
        Examples.read([table(tmp_path, f"filename,species,{headings}", f"plot.jpg,Poa annua,{cells}")])


def test_a_plot_is_never_learned_whole_and_a_mark_has_one_name(tmp_path):
    rows = ["Poa annua,40,50", "Poa annua,40,50", "Carex flava,,", "Carex flava,90,90", "Urtica dioica,90,90"]
    examples = Examples.read([table(tmp_path, "filename,species,x,y", *(f"plot.jpg,{row}" for row in rows))])
    assert [example.mark for example in examples.items] == [Mark((40, 50))]
    assert "line 4: it lacks a box or a point" in examples.problems[0]
    assert "labelled both Carex flava and Urtica dioica" in examples.problems[1]


@given(st.integers(100, 5000), st.integers(100, 5000), st.floats(0.02, 1), st.floats(0, 1))
def test_a_point_stands_for_a_whole_tile_inside_the_photo(width, height, across, down):
    left, top, right, bottom = Mark((x := across * width, y := down * height)).box_in(width, height, 6)
    assert right - left == bottom - top == round(min(width, height) / 6)
    assert 0 <= left <= x <= right <= width and 0 <= top <= y <= bottom <= height


def test_a_points_tile_follows_the_frame():
    frame = ((0, 0), (300, 0), (300, 300), (0, 300))
    assert Mark((100, 100), frame).box_in(600, 600, 6) == (75, 75, 125, 125)


def test_boxes_teach_new_species_and_can_be_taken_back(tmp_path, vit):
    bundle = tmp_path / "b"
    wildkey("train", "plants", labelled_photos(tmp_path, PLANTS[:4]), "--out", bundle, "--backbone", vit)
    rows = [f"{PLANTS[4]},20 20 220 220,,", f"{PLANTS[5]},,450,300", f"{PLANTS[5]},,450,900", "Zea mays,.1 .1 .3 .3,,"]
    marks = table(tmp_path, "filename,species,box,x,y", *(f"plot.jpg,{row}" for row in rows))
    report = wildkey("add", bundle, marks, "--thumbnails", status=3).err
    assert "450,900 lies outside" in report and "must be in pixels" in report
    assert (listed(bundle, 5, 4), listed(bundle, 0, 3)) == (set(PLANTS[4:]), {PLANTS[0], PLANTS[3]})
    taught = open_bundle(bundle)
    assert Image.open(io.BytesIO(taught.thumbnails[taught.references.notes[-1].digest])).size == (100, 100)

    wildkey("add", bundle, marks, status=3)
    assert len(open_bundle(bundle).references) == len(taught.references)
    (photo,) = wildkey("bundle", "list", bundle, "--species", PLANTS[5], "--json").json["species"][0]["photos"]
    assert (photo["name"], photo["box"]) == ("plot.jpg", "400,250,500,350")
    assert "Give the id of one" in wildkey("bundle", "relabel", bundle, "plot.jpg", "Carex nigra", status=1).err
    wildkey("bundle", "relabel", bundle, photo["id"], "Carex nigra")
    assert listed(bundle, 5, 4) == {PLANTS[4], "Carex nigra"}
    wildkey("bundle", "remove", bundle, "--photo", tmp_path / "plot.jpg")
    assert len(open_bundle(bundle).taxa) == 4
    wildkey("bundle", "undo", bundle)
    assert len(open_bundle(bundle).taxa) == 6


def test_a_bundle_is_trained_from_one_plot_alone(tmp_path, vit):
    rows = [f"plot.jpg,{PLANTS[4 + (x > 300)]},{x},{y}" for x in (100, 500) for y in (100, 400)]
    marks = table(tmp_path, "filename,species,x,y", *rows)
    report = wildkey("train", "plants", marks, "--out", tmp_path / "b", "--backbone", vit).err
    assert "nothing could be held out" in report  # boxes of one photo can't vouch for each other
    assert listed(tmp_path / "b", 5, 4) == set(PLANTS[4:])


def test_an_imported_classifier_learns_from_points(tmp_path):
    wildkey("import", "plantclef", "--from", save_classifier(tmp_path / "model"), "--out", bundle := tmp_path / "b")
    wildkey("add", bundle, table(tmp_path, "filename,species,x,y", f"plot.jpg,{PLANTS[4]},150,300"))
    assert (listed(bundle, 4, 1), listed(bundle, 0, 3)) == ({PLANTS[4], PLANTS[1]}, {PLANTS[0], PLANTS[3]})


@pytest.mark.parametrize("name", ["plants", "imported"])
def test_stored_bundles_with_marks_and_floors_answer_as_they_did(monkeypatch, name):
    monkeypatch.setenv("WILDKEY_PRECISION", "fp32")
    stored = ROOT / "tests/bundles/marks-1"
    surveyor = PlotSurveyor(stored / name)
    scores = {each.species: each.score for each in surveyor.survey(stored / "photo.jpg", threshold=0).species}
    assert scores == pytest.approx(json.loads((stored / "answers.json").read_text())[name], abs=0.01)
    assert [note.box.count(",") for note in surveyor.bundle.references.notes] == [3, 3]
