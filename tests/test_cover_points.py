"""Tables of points as people and CoralNet save them, and where their points lie in a photo."""

import numpy as np
import openpyxl
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image

from kit import encode
from wildkey.base.errors import InputError
from wildkey.base.settings import Settings
from wildkey.cover.answer import kind_of
from wildkey.cover.points import GivenPoints, LabelledPoint, label_key
from wildkey.photos.photo import Photo
from wildkey.records.cover_jobs import CoverJobs

CLEAN = [(10, 20, "moss", None), (30.5, 40, "litter", None)]


def read(path, text=None):
    if text is not None:
        path.write_text(text)
    (jobs := CoverJobs()).add_photos([path], only_points=True)
    (job,) = jobs.jobs
    assert job.record.filenames == ["a.jpg"]
    return [(each.x, each.y, each.label, each.random) for each in job.points.points]


def photo(size=(120, 80), orientation=1, pixels=None):
    (exif := Image.Exif())[0x0112] = orientation
    image = Image.new("RGB", size) if pixels is None else Image.fromarray(pixels)
    return Photo(encode(image, "PNG", exif=exif), "a.png", Settings())


@pytest.mark.parametrize(
    "text",
    [
        "filename,x,y,label\na.jpg,10,20,moss\na.jpg,30.5,40,litter\n",
        "Points of 2026\n\nLABEL;Y;X;Image\nmoss;20;10;a.jpg\n\nlitter;40;30,5;a.jpg\n;1;1;a.jpg\n",
        "photo\tcol\trow\tclass\ttype\na.jpg\t10\t20\tmoss\tplant\na.jpg\t30.5\t40\tlitter\tground\n",
        "file,x (px),y (px),species\na.jpg,10,20,moss\na.jpg,30.5,40,litter\n",
        "Name,Row,Column,Label\na.jpg,20,10,moss\na.jpg,40,30.5,litter\n",
        "Name,Date,Aux1,Row,Column,Label code,Label ID\na.jpg,2026-06-01,,20,10,moss,7\na.jpg,,,40,30.5,litter,8",
    ],
)
def test_every_spelling_gives_the_same_points(tmp_path, text):
    assert read(tmp_path / "points.csv", text) == CLEAN


@pytest.mark.parametrize(("x", "y", "found"), [("1.457", 872, 1457), ("1 457", 872, 1457), ("1,457", "872,250", 1.457)])
def test_the_other_numbers_tell_thousands_from_decimals(tmp_path, x, y, found):
    assert read(tmp_path / "points.csv", f"filename;x;y;label\na.jpg;{x};{y};moss\n")[0][0] == found


def test_a_table_of_plots_with_places_on_a_map_holds_no_points(tmp_path):
    (table := tmp_path / "plots.csv").write_text("filename,code,x,y\na.jpg,A1,560012,6220345\nb.jpg,A2,560020,6220349")
    (jobs := CoverJobs()).add_photos([table])
    assert [job.points for job in jobs.jobs] == [None, None]


def test_a_plot_keeps_only_the_columns_that_its_points_agree_on(tmp_path):
    (table := tmp_path / "points.csv").write_text(
        "filename,x,y,label,point,site,note\na.jpg,5,5,moss,1,,\na.jpg,6,6,moss,2,Fen,"
    )
    (jobs := CoverJobs()).add_photos([table])
    assert jobs.jobs[0].record.columns == {"filename": "a.jpg", "site": "Fen", "note": ""}


def test_a_workbook_gives_the_same_points(tmp_path):
    book = openpyxl.Workbook()
    for row in [("filename", "x", "y", "label"), *(("a.jpg", *point[:3]) for point in CLEAN)]:
        book.active.append(row)
    book.save(tmp_path / "points.xlsx")
    assert read(tmp_path / "points.xlsx") == CLEAN


@pytest.mark.parametrize(
    ("heading", "random", "click"),
    [("kind", "Random", "extra click"), ("random", "yes", "FALSE"), ("extra", "0", "1"), ("Type", "grid", "manual")],
)
def test_a_table_can_say_which_points_are_random(tmp_path, heading, random, click):
    text = f"filename,x,y,label,{heading}\na.jpg,5,5,moss,{random}\na.jpg,6,6,moss,{click}\na.jpg,7,7,moss,\n"
    assert [point[3] for point in read(tmp_path / "points.csv", text)] == [True, False, None]


def test_the_guesses_of_coralnet_s_robot_are_left_out(tmp_path, caplog):
    rows = [f"a.jpg,{at},5,{who},{who}" for at, who in enumerate(["anna", "robot", "Alleviate", "Imported"])]
    points = read(tmp_path / "annotations.csv", "\n".join(["Name,Row,Column,Label code,Annotator", *rows]))
    assert [point[2] for point in points] == ["anna", "Alleviate", "Imported"]
    assert "1 point that only CoralNet's robot" in caplog.text and "no Annotator column" not in caplog.text
    read(tmp_path / "annotations.csv", "Name,Row,Column,Label\na.jpg,20,10,moss\n")
    assert "no Annotator column" in caplog.text


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("filename,x,label\na.jpg,1,moss", "no header line with filename, x, y and label"),
        ("Name,Row,Column\na.jpg,1,5", "no header line with filename, x, y and label"),
        ("filename,x,y,label\na.jpg,5,5,moss\na.jpg,left,5,moss", "line 3: x and y must be numbers"),
        ("filename,x,y,label\na.jpg,5,inf,moss", "line 2: x and y must be numbers"),
        ("filename,x,y,label\na.jpg,0.2,0.9,moss\na.jpg,0.5,0.1,litter", "fractions of the photo"),
        ("filename,x,y,label,kind\na.jpg,5,5,moss,random\na.jpg,6,6,moss,perhaps", "line 3: kind is 'perhaps'"),
        ("filename,x,y,label\na.jpg,5,5,", "no point that a person labelled"),
        (f"filename,x,y,label\na.jpg,5,5,{'m' * 501}", "line 2: A name can have 500"),
    ],
)
def test_a_bad_table_names_its_cause(tmp_path, text, cause):
    with pytest.raises(InputError, match=cause):
        read(tmp_path / "points.csv", text)


@given(st.integers(1, 8), st.integers(0, 119), st.integers(0, 79))
def test_coralnet_s_points_follow_their_pixel_through_an_exif_turn(orientation, x, y):
    (pixels := np.zeros((80, 120, 3), np.uint8))[y, x] = 255
    turned = photo(orientation=orientation, pixels=pixels)
    (point,) = GivenPoints([LabelledPoint(x, y, "moss")], as_stored=True).in_photo(turned, is_framed=False)
    assert turned.image().getpixel((point.x, point.y)) == (255, 255, 255)


def test_points_that_fit_only_the_stored_photo_are_turned_too(caplog):
    points = GivenPoints([LabelledPoint(110, 0, "moss"), LabelledPoint(0, 0, "moss")])
    assert [(each.x, each.y) for each in points.in_photo(photo(orientation=6), is_framed=False)] == [(79, 110), (79, 0)]
    assert "before its EXIF turn" in caplog.text


def test_a_stray_point_is_left_out_but_points_for_another_size_are_refused(caplog):
    points = [LabelledPoint(x, y, "moss") for x in range(0, 121, 12) for y in range(0, 81, 16)]
    strayed = GivenPoints([*points, *points, LabelledPoint(500, 5, "moss")])
    assert strayed.in_photo(photo(), is_framed=False) == points and "1 of its 67 points" in caplog.text
    with pytest.raises(InputError, match="larger copy"):
        GivenPoints(points).in_photo(photo((90, 60)), is_framed=False)
    with pytest.raises(InputError, match="smaller copy"):
        GivenPoints(points).in_photo(photo((300, 200)), is_framed=False)
    assert GivenPoints(points).in_photo(photo((300, 200)), is_framed=True) == points


def test_of_two_labels_in_one_place_the_later_counts(caplog):
    points = [LabelledPoint(5, 5, "moss"), LabelledPoint(9, 9, "moss"), LabelledPoint(5, 5, "litter")]
    assert GivenPoints(points).in_photo(photo(), is_framed=False) == [points[2], points[1]]
    assert "1 point with several labels" in caplog.text


def test_slips_in_typing_make_no_new_label():
    assert len(set(map(label_key, ["Carex sp.", "carex sp", " CAREX_SP "]))) == 1


KINDS = {
    "species": "Poa annua, Geum montanum, Ulmus nitens Moss, Sphagnum palustre L., White clover, Rock rose, "
    "Dead nettle, Silene virginica Stone, Poa annua (flowering)",
    "group": "moss, Carex sp., other plants, Other grass, other_vegetation, unknown forb, Unidentified seedling, "
    "moss layer, herb cover, unknown species, Other Grasses, dwarf shrubs, crustose lichens, other dwarf shrubs, "
    "Feather moss, Turf algae, broadleaf weeds, green vegetation, Hard coral, crop, Other Carex, green leaves, "
    "small rosettes, Sphagnum red, moss on rock",
    "ground": "rock, bare soil, leaf litter, plant litter, dead plants, dead moss, no vegetation, organic matter, "
    "other, unknown, frame, dark soil, Metal Frame, plastic tag, mixed gravel, deep shadow, PVC pipe, pine cones, "
    "straw, dead Calluna, Calluna dead, Poa annua (dead), light brown sand, tree roots, dry oak leaf litter",
}


@pytest.mark.parametrize("kind", KINDS)
def test_a_label_s_name_tells_its_kind(kind):
    labels = KINDS[kind].split(", ")
    assert {label: kind_of(label) for label in labels} == dict.fromkeys(labels, kind)
