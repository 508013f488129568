"""Abundance, teaching, cover and change on a served project's plots."""

import itertools
import json
from pathlib import Path

import pytest

from kit import PLANTS, Server, draw_plot, save, save_classifier, wildkey
from project_kit import Page, decide, entries
from wildkey.model.storage import open_bundle
from wildkey.project import teaching_plots
from wildkey.project.lessons import read_lessons
from wildkey.project.store import Project
from wildkey.service.keys import add_key

SEEDS = itertools.count(2000)
LEFT_BOX = [20, 100, 220, 300]


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return tmp_path_factory.mktemp("served") / "meadow"


@pytest.fixture(scope="module")
def keys(folder):
    rights = {"Ann": ("change",), "Bo": ("change",), "reader": ("read",)}
    return {name: add_key(folder.with_name("keys.json"), name, own, None) for name, own in rights.items()}


@pytest.fixture(scope="module")
def served(plants_bundle, vit, folder, keys):
    arguments = "--fungi", "none", "--plants", plants_bundle, "--keys", folder.with_name("keys.json")
    with Server(*arguments, "--project", folder, cover_backbone=vit) as server:
        yield server


@pytest.fixture
def page(served, keys):
    return Page(served, keys["Ann"])


@pytest.fixture
def other(served, keys):
    return Page(served, keys["Bo"])


def visit(page, left=0, right=3, **details):
    return page.edit(page.plot(left, right, next(SEEDS)), **details)


def abundances(species):
    return {each["taxon"]["species"]: (given["text"], given["by"]) for each in species if (given := each["abundance"])}


def test_abundance_is_entered_beside_the_earlier_visit_and_exported_with_who_gave_it(page, other):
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

    changed = other.edit(first, abundance=[{"name": PLANTS[0], "text": "<1"}])
    assert changed["history"][0]["text"] == f"Set the cover of {PLANTS[0]} to <1%."
    assert page.edit(first, 409, abundance=[{"name": PLANTS[0], "text": ""}])["detail"].startswith("Bo changed")
    (record,) = json.loads(page.export("plot", "json", q=first["label"]))
    assert [each["abundance"]["percent"] for each in record["abundances"]] == [0.5, 37.5]
    page.post(f"/changes/{changed['history'][0]['change']}/undo")
    assert abundances(page.get(f"/records/{first['uid']}")["plot"]["species"]) == expected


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
    for entry in (first, revisit):
        decide(project, entry, plot_id="A", checked=True, marks=[{"name": PLANTS[1], "box": LEFT_BOX}])
    decide(project, entries(project)[1], remove_marks=["20,100,220,300"])
    for entry in others:
        decide(project, entry, checked=True)
    monkeypatch.setattr(teaching_plots, "_FEWEST_TO_HOLD_OUT", 1)
    monkeypatch.setattr(teaching_plots, "is_drawn_for_testing", lambda plot: True)
    wildkey("add", plants_bundle, "p", "--out", "b")
    with project.reading() as database:
        report = read_lessons(database, "plants")[0].report
    assert (report.marks, report.held_out.records) == (1, len(others))
