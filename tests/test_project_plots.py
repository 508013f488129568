"""Abundance, teaching, cover and change on a served project's plots."""

import io
import itertools
import json
import zipfile
from pathlib import Path
from urllib.parse import unquote

import pytest

from kit import PLANTS, Server, draw_plot, save, save_classifier, wait_until, wildkey
from project_kit import Page, decide, entries, rows_of, serve_project, warnings_of
from wildkey.model.storage import open_bundle
from wildkey.project import teaching_plots
from wildkey.project.lessons import read_lessons
from wildkey.project.store import Project
from wildkey.service.warnings import as_header

SEEDS = itertools.count(2000)
LEFT_BOX = [20, 100, 220, 300]


@pytest.fixture(scope="module")
def served(plants_bundle, vit, tmp_path_factory):
    models = "--fungi", "none", "--plants", plants_bundle
    with serve_project(tmp_path_factory.mktemp("served"), *models, cover_backbone=vit) as running:
        yield running


@pytest.fixture
def page(served):
    return served.api()


def visit(page, left=0, right=3, **details):
    return page.edit(page.plot(left, right, next(SEEDS)), **details)


def abundances(species):
    return {each["taxon"]["species"]: (given["text"], given["by"]) for each in species if (given := each["abundance"])}


def test_abundance_is_entered_beside_the_earlier_visit_and_exported_with_who_gave_it(page, served):
    given = [{"name": PLANTS[0], "text": "12,5"}, {"name": "carex nigra", "text": "3", "scale": "braun-blanquet"}]
    first = visit(page, plot_id="A", date="2024-06-01", abundance=given, checked=True)
    expected = {PLANTS[0]: ("12.5%", "Ann"), "Carex nigra": ("3", "Ann")}
    assert abundances(first["plot"]["species"]) == expected and first["plot"]["earlier"] is None
    assert page.edit(first | {"revision": 0}, abundance=given)["revision"] == first["revision"]
    assert "may be a percentage" in page.edit(first, 422, abundance=[{"name": PLANTS[0], "text": "3"}])["detail"]

    visit(page, plot_id="A", date="2025-06-01", set_aside=True)
    earlier = visit(page, plot_id="A", date="2026-06-01")["plot"]["earlier"]
    assert (earlier["uid"], earlier["photo"]) == (first["uid"], first["photos"][0])
    assert abundances(earlier["species"]) == expected

    changed = served.api("Bo").edit(first, abundance=[{"name": PLANTS[0], "text": "<1"}])
    assert changed["history"][0]["text"] == f"Set the cover of {PLANTS[0]} to <1%."
    assert page.edit(first, 409, abundance=[{"name": PLANTS[0], "text": ""}])["detail"].startswith("Bo changed")
    (record,) = json.loads(page.export("plot", "json", q=first["label"]))
    assert [(each["abundance"]["percent"], each["by"]) for each in record["abundances"]] == [(0.5, "Bo"), (37.5, "Ann")]
    page.drop({"run.jsonl": json.dumps(record | {"uid": None, "id": "copy", "photo_hashes": []}).encode()}, "plants")
    (copy,) = page.records(q="copy")
    assert abundances(page.get(f"/records/{copy['uid']}")["plot"]["species"]) == abundances(changed["plot"]["species"])
    page.post(f"/changes/{changed['history'][0]['change']}/undo")
    assert abundances(page.get(f"/records/{first['uid']}")["plot"]["species"]) == expected


def test_a_persons_work_on_an_unchecked_plot_is_exported_or_named_as_missing(page, served):
    def exported(**query):
        return {row["species"]: row for row in rows_of(page.export("plot", "csv", **query))}

    visit(page, plot_id="U", date="2025-06-01", checked=True)
    record = visit(page, plot_id="U", date="2026-06-01", abundance=[{"name": "Carex nigra", "text": "20%"}])
    assert exported(q=record["label"]).keys() == {PLANTS[0], PLANTS[3], "Carex nigra"}
    assert page.export_warnings("plot", "csv", plot_id="U") == ""
    assert f"aren't checked: {record['label']}." in page.export_warnings("plot", "csv", plot_id="U", status="checked")

    (saved,) = json.loads(page.export("plot", "json", q=record["label"]))
    copy = saved | {"uid": None, "id": "imported", "plot_id": "V", "photo_hashes": []}
    page.drop({"run.jsonl": json.dumps(copy).encode()}, "plants")
    assert "Carex nigra" in exported(plot_id="V")

    edits = [{"name": PLANTS[0], "choice": "rejected"}, {"name": "Poa alpina", "choice": "accepted"}]
    record = served.api("Bo").edit(record, species=edits)
    own = {"q": record["label"], "plot_id": "U"}
    assert exported(**own).keys() == (edited := {PLANTS[3], "Carex nigra", "Poa alpina"})
    assert page.export_warnings("plot", "csv", plot_id="U") == ""
    (saved,) = json.loads(page.export("plot", "json", **own))
    copy = saved | {"uid": None, "id": "edited", "plot_id": "W", "photo_hashes": []}
    page.drop({"run.jsonl": json.dumps(copy).encode()}, "plants")
    assert exported(plot_id="W").keys() == edited
    assert json.loads(page.export("plot", "json", plot_id="W"))[0]["edits"] == saved["edits"]
    assert [each["by"] for each in saved["edits"]] == ["Ann", "Bo", "Bo"]

    page.edit(page.edit(record, checked=True), species=[{"name": "Poa alpina", "choice": "rejected"}])
    assert exported(**own).keys() == edited
    (warning,) = page.get("/change", plot_id="U")["plots"][0]["warnings"]
    assert warning.endswith(f"marked as checked: {record['label']}.")
    assert warning == page.export_warnings("plot", "csv", plot_id="U")
    assert warning == warnings_of(page.request("GET", "/change/report", params={"plot_id": "U", "format": "csv"}))
    assert record["label"] not in served.server.log
    earlier = visit(page, plot_id="U", date="2027-06-01")["plot"]["earlier"]["species"]
    assert [each["taxon"]["species"] for each in earlier] == [PLANTS[3], "Carex nigra", "Poa alpina"]
    assert abundances(earlier)


def test_long_warnings_fit_in_a_header():
    warnings = json.loads(unquote(header := as_header(["Short.\r\n", *["草" * 900] * 6])))
    assert len(header) <= 3000 and header.isascii() and header.isprintable()
    assert warnings[0] == "Short.\r\n" and len(warnings) == 7 and warnings[-1].endswith("草…")


def test_change_is_paged_and_agrees_with_the_report_and_the_command(page, served):
    def gave(text):
        return {"abundance": [{"name": PLANTS[3], "text": text}], "checked": True}

    first = visit(page, 0, plot_id="c2", date="2024-06-01", site="Fen", **gave("10%"))
    second = visit(page, 0, plot_id="C2", date="2025-06-01", **gave("10%"))
    third = visit(page, 4, plot_id="C2", date="2026-06-01", **gave("60%"))
    undated = visit(page, plot_id="C2")
    for year in (2025, 2026):
        visit(page, plot_id="C10", date=f"{year}-06-01", site="Fen")

    found = page.get("/change", site="Fen", limit=1)
    (plot,) = found["plots"]
    assert (found["total"], [each["uid"] for each in found["left_out"]]) == (2, [undated["uid"]])
    assert found["left_out_total"] == 1
    assert (plot["before"]["photo"], plot["after"]["uid"], len(plot["visits"])) == (
        second["photos"][0],
        third["uid"],
        3,
    )
    assert {each["species"]: (each["change"], each["cover_change"]) for each in plot["change"]["species"]} == {
        PLANTS[0]: ("lost", None), PLANTS[4]: ("gained", None), PLANTS[3]: ("increased", 50),
    }  # fmt: skip
    (same,) = page.get("/change", site="Fen", offset=1)["plots"]
    assert (same["plot_id"], same["change"]["changed"]) == ("C10", False)
    (earlier,) = page.get("/change", site="Fen", until="2025")["plots"]
    assert earlier["change"] == page.get(f"/change/{second['uid']}/{first['uid']}")["change"]
    page.get(f"/change/{first['uid']}/{same['after']['uid']}", 422)

    report = page.get("/change/report", site="Fen", format="json")["plots"]
    assert report[0]["comparisons"] == [earlier["change"], plot["change"]]
    assert report[0] in wildkey("change", served.folder, "--format", "json", status=3).json["plots"]
    assert page.request("GET", "/change/report", params={"plot_id": "C10"}).text.count("data:image/jpeg") == 2


def test_a_box_on_the_page_teaches_a_new_species_and_learning_can_be_undone(page):
    record, before = visit(page, 1), page.get("/learning", task="plants")
    assert "outside" in page.edit(record, 422, marks=[{"name": "Vicia cracca", "point": [700, 5]}])["detail"]
    marked = page.edit(record, marks=[{"name": "Vicia cracca", "box": LEFT_BOX}])
    assert [(each["box"], each["by"]) for each in marked["plot"]["marks"]] == [(LEFT_BOX, "Ann")]
    assert page.get("/learning", task="plants")["teachers"] == before["teachers"] + 1
    assert {"Learned from 1 marked plant.", "New species: Vicia cracca."} < set(page.job("learn", "plants")["messages"])
    assert "Vicia cracca" in json.dumps(page.get(f"/records/{record['uid']}")["plot"]["answer"])
    page.job("undo_learning", "plants", lesson=page.get("/learning", task="plants")["undo"])
    assert page.get("/learning", task="plants")["model"] == before["model"]


def test_an_imported_bundle_follows_changed_marks(tmp_path, monkeypatch):
    def taught():
        wildkey("add", "b", "p")
        bundle = open_bundle("b")
        return [bundle.taxa[label].species for label in bundle.references.labels.tolist()], len(bundle.taxa)

    monkeypatch.chdir(tmp_path)
    model = save_classifier(Path("model"))
    classes = "--classes", model / "class_mapping.txt", "--names", model / "species_id_to_name.txt"
    wildkey("import", model, *classes, "--out", "b")
    for seed in (0, 1):
        save(draw_plot(5, 3, seed), Path(f"plots/{seed}.jpg"))
    wildkey("survey", "plots", "-b", "b", "--project", "p")
    first, _ = entries(project := Project(Path("p")))
    decide(project, first, marks=[{"name": PLANTS[5], "box": LEFT_BOX}, {"name": PLANTS[5], "point": [150, 450]}])
    assert taught() == ([PLANTS[5]] * 2, 5)
    assert PLANTS[5] in [each.species for each in entries(project)[1].taxa]
    assert "no new box" in wildkey("add", "b", "p").err
    decide(project, entries(project)[0], remove_marks=["150,450"])
    assert taught() == ([PLANTS[5]], 5)
    decide(project, entries(project)[0], species=[{"name": PLANTS[5], "choice": "rejected"}])
    assert taught() == ([], 4)


def test_no_visit_to_a_plot_with_a_box_tests_the_model(plants_bundle, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for seed in range(4):
        save(draw_plot(1, 3, seed), Path(f"plots/{seed}.jpg"))
    wildkey("survey", "plots", "-b", plants_bundle, "--project", "p")
    first, revisit, *others = entries(project := Project(Path("p")))
    decide(project, first, plot_id="A", checked=True, marks=[{"name": PLANTS[1], "box": LEFT_BOX}])
    decide(project, revisit, plot_id="a", checked=True)
    for entry in others:
        decide(project, entry, checked=True)
    monkeypatch.setattr(teaching_plots, "_FEWEST_TO_HOLD_OUT", 1)
    monkeypatch.setattr(teaching_plots, "is_drawn_for_testing", lambda plot: True)
    wildkey("add", plants_bundle, "p", "--out", "b")
    with project.reading() as database:
        report = read_lessons(database, "plants")[0].report
    assert (report.marks, report.held_out.records) == (1, len(others))


def label(page, record, count, left="moss", right="litter", status=200):
    """The next random points, as a person would who makes no mistake."""
    view = page.get(path := f"/records/{record['uid']}/points")
    random = [{"id": each["id"], "label": left if each["x"] < 300 else right} for each in view["next"][:count]]
    return page.post(path, status, revision=view["revision"], random=random)


def embedded_regions(served, page):
    lines = served.server.http.get("/metrics", headers=page.headers).text.splitlines()
    return sum(float(line.split()[-1]) for line in lines if line.startswith("wildkey_batch_size_sum"))


def cover(page, record):
    view = page.get(f"/records/{record['uid']}/cover")
    return {each["label"]: each["percent"] for each in view["answer"]["cover"]}, view


@pytest.fixture(scope="module")
def labelled(served):
    """Three plots, half moss and half litter, with 70 random points each."""
    page = served.api("Ann")
    records = [visit(page, 2, 4, plot_id=f"M{number}", date="2025-06-01") for number in range(3)]
    assert "no labelled points" in page.get(f"/records/{records[0]['uid']}/cover")["reason"]
    assert "no labelled points" in page.job("answer", "cover", "failed")["messages"][0]
    page.post("/cover/labels", revision=0, labels=[{"name": "moss"}, {"name": "litter"}])
    for record in records:
        label(page, record, 70)
    return records


def test_random_points_give_cover_and_clicks_and_corners_do_not_bias_it(page, served, labelled):
    record, points = labelled[0], f"/records/{labelled[0]['uid']}/points"
    percents, view = cover(page, record)
    assert percents["moss"] == pytest.approx(50, abs=3) and view["answer"]["settings"]["own_points"] == 70
    progress = view["progress"]
    assert (progress["photos"], progress["random_points"]) == (3, 210) and progress["accuracy"] > 0.95

    embedded = embedded_regions(served, page)
    clicks = [{"x": 20 + 4 * number, "y": 300, "label": "moss"} for number in range(60)]
    clicked = page.post(points, revision=70, extra=clicks)
    assert cover(page, record)[0] == pytest.approx(percents, abs=1)
    page.post(f"/changes/{clicked['change']}/undo")
    assert cover(page, record)[1] == view
    assert 0 < embedded == embedded_regions(served, page)

    framed = page.edit(record, corners=[[0, 0], [400, 0], [400, 600], [0, 600]])  # labelling made no conflict
    assert all(each["counts"] == (each["x"] < 400) for each in page.get(points)["points"])
    assert cover(page, record)[0]["moss"] == pytest.approx(75, abs=4)
    texts = [each["text"] for each in page.edit(framed, corners=[])["history"] if each["who"]]
    assert texts[:4] == ["Chose the whole photo.", "Moved the frame.", "Labelled 60 points.", "Labelled 70 points."]


def test_points_have_rights_conflicts_and_checks(page, served, labelled):
    record = visit(page, 2, 4)
    first, second, *_ = page.get(path := f"/records/{record['uid']}/points")["next"]
    edit = {"revision": 0, "random": [{"id": first["id"], "label": None}]}
    served.api("reader").post(path, 403, **edit)
    assert served.api("Bo").post(path, **edit)["view"]["next"][0] == second
    assert served.api("Bo").post(path, **edit)["change"] is None
    mine = [{"id": first["id"], "label": "moss"}]
    assert page.post(path, 409, revision=0, random=mine)["detail"].startswith("Bo changed")
    page.post(path, 409, revision=1, random=[{"id": "r99999", "label": "moss"}])
    page.post(path, 422, revision=1, random=[{"id": first["id"], "label": "no such"}])
    page.post(path, 422, revision=1, extra=[{"x": 601, "y": 0, "label": "moss"}])
    assert page.post(path, revision=1, remove=[first["id"]])["view"]["next"][0] == first
    assert "can't be removed" in page.post("/cover/labels", 409, revision=1, labels=[{"name": "moss"}])["detail"]


def test_a_plots_own_points_correct_the_model(page, labelled):
    record = visit(page, 2, 4)
    assert cover(page, record)[0]["moss"] == pytest.approx(50, abs=3)
    change = label(page, record, 60, left="litter")["change"]
    assert cover(page, record)[0]["moss"] < 15
    page.post(f"/changes/{change}/undo")


def test_the_cover_model_measures_the_other_plots_and_exports_have_the_latest_points(page, labelled):
    record = visit(page, 2, 2)
    assert page.get(f"/records/{record['uid']}/cover")["plots_behind"] > 0
    page.job("answer", "cover")
    measured = page.get(f"/records/{record['uid']}")
    assert measured["plot"]["cover"][0]["label"] == "moss" and measured["plot"]["cover"][0]["percent"] > 90
    assert (measured["revision"], cover(page, record)[1]["plots_behind"]) == (record["revision"], 0)
    label(page, labelled[1], 5)
    (exported,) = json.loads(page.export("plot", "json", q=labelled[1]["label"]))
    assert (
        exported["cover"] == cover(page, labelled[1])[1]["answer"] and exported["cover"]["settings"]["own_points"] == 75
    )


def test_change_and_exports_never_mix_versions_of_the_projects_cover_model(page, labelled):
    def versions():
        records = json.loads(page.export("plot", "json", **plot))
        return {each["id"]: each["cover"]["model"]["version"] for each in records}

    plot = {"plot_id": "M2"}
    later = visit(page, 2, 2, date="2026-06-01", **plot)
    page.job("answer", "cover")
    label(page, labelled[2], 3)
    (change,) = (each["change"] for each in page.get("/change", **plot)["plots"])
    assert change["note"] is None and ("moss", "increased") in [(e["species"], e["change"]) for e in change["species"]]
    page.edit(later, corners=[[0, 0], [400, 0], [400, 600], [0, 600]])
    label(page, labelled[2], 3)
    assert len(set(versions().values())) == 1

    saved = json.loads(page.export("plot", "json", q=later["label"]))[0]
    saved["cover"]["model"] |= {"name": "another", "version": "its own"}
    page.drop({"run.jsonl": json.dumps(saved).encode()}, "plants")
    assert versions()[later["label"]] == "its own"
    assert "2 different models" in page.export_warnings("plot", "json", **plot)


def test_the_commands_use_the_projects_points(page, served, labelled, vit, tmp_path, monkeypatch):
    def measured(*arguments):
        (record,) = wildkey("cover", "new.jpg", *arguments, "--format", "json").json
        return record["answer"]["cover"]

    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("WILDKEY_COVER_BACKBONE", vit)
    save(draw_plot(2, 4, 7), Path("new.jpg"))
    own = measured("--project", served.folder)
    (record,) = page.records(q="new.jpg")
    assert page.get(f"/records/{record['uid']}")["plot"]["cover"] == own == cover(page, record)[1]["answer"]["cover"]
    wildkey("train", "cover", served.folder, "--backbone", vit, "--out", "b")
    assert measured("-b", "b") == own
    wildkey("add", "b", served.folder)
    assert measured("-b", "b") == own

    wildkey("project", "points", served.folder, "--out", "points.csv")
    assert Path("points.csv").read_bytes() == page.request("GET", "/cover/points").content
    wildkey("train", "cover", "points.csv", "--photos", served.folder, "--backbone", vit, "--out", "from-table")
    assert [each["percent"] for each in measured("-b", "from-table")] == pytest.approx(
        [e["percent"] for e in own], abs=0.1
    )


def test_a_saved_cover_bundle_starts_another_project_whose_points_survive_kill_9(page, labelled, tmp_path):
    zipfile.ZipFile(io.BytesIO(page.request("GET", "/cover/bundle").content)).extractall(tmp_path / "b")
    arguments = "--fungi", "none", "--plants", "none", "--cover", tmp_path / "b", "--project", tmp_path / "p"
    with Server(*arguments) as server:
        own = Page(server)
        record = own.plot(2, 4, 1)
        assert [(each["name"], each["is_fixed"]) for each in own.get("/cover/labels")["labels"]] == [
            ("litter", True), ("moss", True),
        ]  # fmt: skip
        assert cover(own, record)[0]["moss"] == pytest.approx(50, abs=3)
        label(own, record, 10)
        wait_until(lambda: own.get(f"/records/{record['uid']}")["plot"]["cover"])  # stored in the background
        settings = cover(own, record)[1]["answer"]["settings"]
        assert (settings["own_points"], settings["training_photos"]) == (10, 4)
        own.edit(record, 409, checked=True)  # no plants model lists it, but a person can
        assert own.edit(record, abundance=[{"name": PLANTS[2], "text": "+"}], checked=True)["names"] == [PLANTS[2]]
        label(own, record, 5)
    assert "points or frames are newer" in wildkey("export", tmp_path / "p", "--format", "json").err
    wildkey("project", "answer", tmp_path / "p", "-b", tmp_path / "b")
    assert wildkey("export", tmp_path / "p", "--format", "json").json[0]["cover"]["settings"]["own_points"] == 15
