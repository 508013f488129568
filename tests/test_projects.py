"""Projects from the command line, and the store under them."""

import itertools
import json
import shutil
import zipfile
from pathlib import Path

import pytest
from PIL import Image

from kit import FUNGI, PLANTS, ROOT, draw_plot, read_csv, save, wildkey, write_csv
from project_kit import card, decide, entries, label_halves, rows_of, shot
from wildkey.base.errors import InputError
from wildkey.model.storage import open_bundle
from wildkey.project import format, gallery, summaries, teaching_plots
from wildkey.project.changes import Change
from wildkey.project.cover_labels import read_labels
from wildkey.project.errors import StorageError
from wildkey.project.gallery import Search
from wildkey.project.jobs import latest_jobs
from wildkey.project.lessons import read_lessons
from wildkey.project.points import view_points
from wildkey.project.store import Project
from wildkey.project.views import view_of

STORED = sorted((ROOT / "tests/projects").glob("format-*"))
RUNS = ROOT / "tests/runs"


@pytest.fixture(autouse=True)
def in_own_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def identify(fungi_bundle):
    return lambda *arguments, **more: wildkey("identify", *arguments, "-b", fungi_bundle, "--project", "p", **more)


@pytest.fixture
def foray(identify):
    identify(card(Path("card")), "--group")
    return Project(Path("p"))


def groups(project):
    return [[Path(name).stem[-1] for name in entry.filenames] for entry in entries(project)]


def archive(*options):
    wildkey("export", "p", "--out", "a.zip", *options)
    with zipfile.ZipFile("a.zip") as opened:
        return {name: rows_of(opened.read(name)) if ".csv" in name else opened.read(name) for name in opened.namelist()}


def test_a_card_is_grouped_and_adding_it_again_adds_nothing(foray, identify):
    assert groups(foray) == [["0", "1"], ["2", "3"], ["4"]]
    before = entries(foray)
    assert "Added 0 records" in identify(shutil.copytree("card", "copy"), "--group").err
    assert "keeps its groups" in identify("card").err
    assert entries(foray) == before
    assert sorted(path.name for path in foray.folder.iterdir()) == ["photos", "project.sqlite"]
    assert {path.read_bytes() for path in foray.folder.glob("photos/*/*")} == set(
        map(Path.read_bytes, Path("card").iterdir())
    )

    Path("card/IMG_5.jpg").write_bytes(shot(3, 9, 690, 290))
    identify("card", "--group")
    assert (groups(foray)[2:], entries(foray)[3].status) == ([["4"], ["5"]], "unchecked")


def test_only_a_flagged_name_is_called_poisonous_on_its_card(foray):
    flagged, other, _ = entries(foray)
    assert [summaries.card_of(each).poison_badge for each in (flagged, other)] == ["Poisonous", None]
    other.answer.poison_level = "match"  # as when its genus holds poisonous species
    assert summaries.card_of(other).poison_badge == "May be poisonous"


def test_a_table_that_comes_after_its_photos_fills_in_their_details(foray, identify):
    decide(foray, entries(foray)[2], site="Mine")
    identify(write_csv(Path("t.csv"), [{"filename": "card/IMG_4.jpg", "Observer": "Di", "Site": "Table's"}]))
    assert (entries(foray)[2].details.recorder, entries(foray)[2].details.site) == ("Di", "Mine")
    assert "earlier table" not in identify("t.csv").err
    assert (
        "earlier table" in identify(write_csv(Path("t.csv"), [{"filename": "card/IMG_4.jpg", "Observer": "Eve"}])).err
    )


def test_a_table_splits_and_joins_and_that_can_be_taken_back(foray, fungi_bundle):
    wildkey("project", "groups", "p", "--out", "groups.csv")
    rows = read_csv(Path("groups.csv"))
    rows[1]["observation_id"], rows[4]["observation_id"] = "new", rows[2]["observation_id"]
    assert "change 1" in wildkey("project", "regroup", "p", write_csv(Path("edited.csv"), rows)).err
    assert groups(foray) == [["0"], ["2", "3", "4"], ["1"]]
    assert "already" in wildkey("project", "regroup", "p", "edited.csv").err
    assert "after the table was written" in wildkey("project", "regroup", "p", "groups.csv", status=1).err
    assert "answered 3 records" in wildkey("project", "answer", "p", "-b", fungi_bundle).err
    wildkey("project", "undo", "p", 1)
    assert groups(foray) == [["0", "1"], ["2", "3"], ["4"]]
    assert wildkey("project", "status", "p").out == "3 specimens: 3 unchecked.\n0 plots.\n"

    Path("typed.csv").write_text("Specimen no.;Photo\nA;img_0.jpg\nA;IMG_4.jpg\n")
    wildkey("project", "regroup", "p", "typed.csv")
    assert sorted(groups(foray)) == [["0", "4"], ["1"], ["2", "3"]]


def test_saved_runs_of_the_first_release_come_in_whole_and_once():
    for name in ("plots", "plots-checked", "plots-checked", "fungi"):
        wildkey("project", "import", "p", RUNS / f"{name}.jsonl", "--by", "Ed")
    assert "both specimens and plots" in wildkey("export", "p", "--format", "csv", status=1).err
    for task, name in (("plants", "plots-checked"), ("fungi", "fungi")):
        ours, theirs = (
            wildkey("export", *source, "--format", "json", "--coordinates").json
            for source in (["p", "--task", task], [RUNS / f"{name}.jsonl"])
        )
        for record, saved in zip(ours, theirs, strict=True):
            fields = "id", "uid", "filenames", "date", "coordinates", "columns", "errors", "answer"
            assert [record[field] for field in fields] == [saved[field] for field in fields]
            assert [each["species"] for each in record["checked"] or ()] == [
                e["species"] for e in saved["checked"] or ()
            ]
            assert record["checked_by"] == (None if saved["checked"] is None else "Ed")


def test_a_runs_check_never_overwrites_the_projects(foray):
    decide(foray, entries(foray)[0], name="Amanita virosa")
    wildkey("export", "p", "--out", "run.jsonl")
    wildkey("project", "import", "other", "run.jsonl")
    assert [(each.uid, each.files) for each in entries(Project(Path("other")))] == [
        (e.uid, e.files) for e in entries(foray)
    ]
    decide(foray, entries(foray)[0], name="Amanita verna")
    assert "keeps them" in wildkey("project", "import", "p", "run.jsonl", status=3).err
    assert entries(foray)[0].choices.checked.taxa[0].species == "Amanita verna"


def test_an_old_run_never_gets_another_months_photo_of_the_same_name(plants_bundle):
    for month, kind in (("june", 0), ("august", 1)):
        save(draw_plot(kind, 3), Path(month, "IMG_3.jpg"))
    records = wildkey("survey", "august", "june", "-b", plants_bundle, "--format", "json").json
    Path("old.jsonl").write_text("\n".join(json.dumps(each | {"uid": None, "photo_hashes": []}) for each in records))
    assert "for 1 record: august" in wildkey("project", "import", "p", "old.jsonl", "--photos", "june").err
    wildkey("project", "import", "p", "old.jsonl")
    assert [list(each.files) for each in entries(Project(Path("p")))] == [each["photo_hashes"] for each in records]


def test_a_species_added_under_another_model_is_one_column(plants_bundle):
    for kind in (0, 1):
        save(draw_plot(kind, 3), Path(f"plots/{kind}.jpg"))
    wildkey("survey", "plots", "-b", plants_bundle, "--project", "p")
    project, added = Project(Path("p")), {"name": "BELLIS  perennis L.", "class_id": "7", "choice": "accepted"}
    decide(project, entries(project)[1], species=[added])
    for checked in (False, True):
        decide(project, entries(project)[1], checked=checked)
        wildkey("export", "p", "--format", "matrix", "--out", "m.csv", "--replace")
        daisies = [[cell for name, cell in row.items() if "bellis" in name.lower()] for row in read_csv(Path("m.csv"))]
        assert daisies == [["1"], ["1"]]
    assert [row["checked_by"] for row in read_csv(Path("m.visits.csv"))] == ["", "Ann"]


def test_darwin_core_has_the_persons_name_the_models_as_an_earlier_one_and_no_unasked_position(identify):
    who = {"recordedBy": "Di", "Site": "Ås", "dwc:countryCode": "DK", "verbatimLocality": "55.123456N 12.654321E"}
    where = {"Latitude": "55.123456", "Longitude": "12.654321", "coordinateUncertaintyInMeters": "25"}
    rows = [{"filename": f"card/IMG_{at}.jpg"} | who | where for at in (0, 2, 4)]
    card(Path("card"))
    identify(write_csv(Path("t.csv"), rows))
    first, _, third = entries(project := Project(Path("p")))
    decide(project, first, name="Amanita", substrate="soil", notes="At 55.123456, 12.654321 by the oak")
    decide(project, third, set_aside=True)

    files = archive("--media-url", "https://example.org/photos")
    named, _ = files["occurrence.csv"]
    expected = {
        "scientificName": "Amanita",
        "taxonRank": "genus",
        "identifiedBy": "Ann",
        "recordedBy": "Di",
        "locality": "Ås",
        "countryCode": "DK",
        "occurrenceRemarks": "At [position withheld] by the oak",
    }
    assert expected.items() <= named.items() and json.loads(named["dynamicProperties"])["substrate"] == "soil"
    history = files["identification.csv"]
    assert [(row["occurrenceID"], row["scientificName"], row["identifiedBy"][:7]) for row in history] == [
        (str(first.uid), FUNGI[0], "Wildkey"), (str(first.uid), "Amanita", "Ann"),
    ]  # fmt: skip
    wildkey("export", "p", "--format", "photos", "--out", "web")
    published = {f"https://example.org/photos/{path.name}" for path in Path("web").iterdir()}
    assert published == {row["identifier"] for row in files["multimedia.csv"]} and len(published) == 2
    assert not any(Image.open(path).getexif() for path in Path("web").iterdir())

    for options in ([], ["--coarsen", "10"]):
        texts = [wildkey("export", "p", "--format", each, *options).out for each in ("csv", "jsonl", "inaturalist")]
        assert "55.123" not in str([*texts, archive(*options)])
    coarse, exact = archive("--coarsen", "10")["occurrence.csv"][0], archive("--coordinates")["occurrence.csv"][0]
    assert (exact["decimalLatitude"], exact["coordinateUncertaintyInMeters"]) == ("55.123456", "25")
    assert (coarse["coordinateUncertaintyInMeters"], "10 km" in coarse["dataGeneralizations"]) == ("7225", True)
    (row,) = rows_of(wildkey("export", "p", "--format", "inaturalist", "--checked", "--coordinates").out.encode())
    assert [cell for at, cell in enumerate(row.values()) if at != 2] == [
        "Amanita",
        "2026-09-12",
        "Ås",
        "55.123456",
        "12.654321",
        "wildkey",
        "",
    ]


def test_the_model_follows_changed_decisions_and_never_changes_a_checked_record(foray, own_fungi_bundle):
    def taught():
        wildkey("add", own_fungi_bundle, "p")
        bundle = open_bundle(own_fungi_bundle)
        notes = zip(bundle.references.notes, bundle.references.labels.tolist(), strict=True)
        return [bundle.taxa[label].species for note, label in notes if note.observation_id == str(first.uid)], bundle

    first, second, _ = entries(foray)
    assert "nothing to learn" in wildkey("add", own_fungi_bundle, "p").err
    decide(foray, first, name="Amanita virossa")
    decide(foray, second, name="Boletus")
    names, bundle = taught()
    assert (names, len(bundle.references)) == (["Amanita virossa"] * 2, 26)
    assert [len(entry.answers) for entry in entries(foray)] == [1, 1, 2]
    assert taught()[1].version == bundle.version

    decide(foray, entries(foray)[0], name=FUNGI[0])
    names, bundle = taught()
    assert (names, [taxon.species for taxon in bundle.taxa]) == ([FUNGI[0]] * 2, FUNGI)
    decide(foray, entries(foray)[0], checked=False)
    assert taught()[0] == []


def test_a_synonym_stays_on_its_record_and_teaches_no_second_species(foray, own_fungi_bundle):
    wildkey("bundle", "rename", own_fungi_bundle, FUNGI[0], "Lepista nuda")
    decide(foray, entries(foray)[0], name="Clitocybe nuda")
    assert "Learned from 1 checked record" in wildkey("add", own_fungi_bundle, "p").err
    assert len(open_bundle(own_fungi_bundle).taxa) == len(FUNGI)
    assert archive()["occurrence.csv"][0]["scientificName"] == "Clitocybe nuda"


def test_a_later_models_name_replaces_the_persons_only_on_request(foray, own_fungi_bundle):
    decide(foray, entries(foray)[0], checked=True)
    wildkey("bundle", "rename", own_fungi_bundle, FUNGI[0], "Amanita nova")
    wildkey("project", "answer", "p", "-b", own_fungi_bundle)
    assert archive()["occurrence.csv"][0]["scientificName"] == FUNGI[0]
    assert archive("-b", own_fungi_bundle)["occurrence.csv"][0]["scientificName"] == "Amanita nova"


def test_a_project_never_unteaches_what_another_taught_from_the_same_photos(foray, own_fungi_bundle):
    shutil.copytree("p", "other")
    decide(foray, entries(foray)[0], checked=True)
    wildkey("add", own_fungi_bundle, "p")
    assert "nothing to learn" in wildkey("add", own_fungi_bundle, "other").err
    assert len(open_bundle(own_fungi_bundle).references) == 26


def test_a_plot_that_was_taught_is_not_tested_under_a_new_id(plants_bundle, monkeypatch):
    for kind in range(4):
        save(draw_plot(kind, 4), Path(f"plots/{kind}.jpg"))
    wildkey("survey", "plots", "-b", plants_bundle, "--project", "p")
    for entry in entries(project := Project(Path("p"))):
        decide(project, entry, threshold=0.02, checked=True)
    wildkey("add", plants_bundle, "p", "--out", "first")
    decide(project, entries(project)[0], plot_id="Renamed")
    monkeypatch.setattr(teaching_plots, "_FEWEST_TO_HOLD_OUT", 1)
    monkeypatch.setattr(teaching_plots, "is_drawn_for_testing", lambda plot: True)
    assert "Learned from 4 checked records" in wildkey("add", plants_bundle, "p", "--out", "second").err


def test_no_record_is_both_taught_and_tested(identify, own_fungi_bundle):
    Path("card").mkdir()
    for number in range(30):
        Path(f"card/{number % 6}-{number}.jpg").write_bytes(shot(number % 6, 300 + number))
    identify("card")
    wildkey("bundle", "remove", own_fungi_bundle, "--species", FUNGI[5])
    for entry in entries(project := Project(Path("p"))):
        decide(project, entry, name=FUNGI[int(entry.label[0])])
    assert "too few to tell" in wildkey("add", own_fungi_bundle, "p").err
    taught = {note.observation_id for note in open_bundle(own_fungi_bundle).references.notes}
    untaught = [entry for entry in entries(project) if str(entry.uid) not in taught]
    with project.reading() as database:
        figures = read_lessons(database, "fungi")[0].report.held_out
    assert (figures.records, figures.after) == (len(untaught), 1)
    assert figures.before == round(sum(entry.label[0] != "5" for entry in untaught) / len(untaught), 4)


def test_checked_plots_refit_the_threshold(plants_bundle):
    for kind in range(3):
        save(draw_plot(kind, 4), Path(f"plots/{kind}.jpg"))
    wildkey("survey", "plots", "-b", plants_bundle, "--project", "p")
    for entry in entries(project := Project(Path("p"))):
        decide(project, entry, species=[{"name": entry.answer.species[1].species, "choice": "rejected"}])
    for entry in entries(project):
        decide(project, entry, threshold=0.02, checked=True)
    wildkey("add", plants_bundle, "p", "--out", "refitted")
    threshold = open_bundle("refitted").manifest.calibration.threshold_from_plots
    assert threshold < entries(project)[0].answer.settings.threshold


@pytest.mark.parametrize("order", summaries.ORDERS)
def test_a_large_gallery_is_read_in_the_order_of_an_index(foray, order, monkeypatch):
    with foray.reading() as database:
        search, queries = Search(order=order, kind="observation"), []
        sorted_page = gallery.gallery(database, search)
        monkeypatch.setattr(gallery, "_MOST_TO_SORT", 0)
        database.set_trace_callback(queries.append)
        assert gallery.gallery(database, search) == sorted_page
        plans = [row["detail"] for query in queries[:2] for row in database.execute(f"EXPLAIN QUERY PLAN {query}")]
    assert all("INDEX by_" in plan for plan in plans), plans


def test_a_backup_is_a_project_and_names_damaged_photos(foray):
    with foray.writing() as database:  # a writer in mid-write holds nothing up, and isn't in the copy
        Change(database, "").decide(1, "notes", "unfinished")
        wildkey("project", "backup", "p", "copy")
        database.execute("DELETE FROM decisions")
    assert entries(Project(Path("copy"))) == entries(foray)
    assert "isn't empty" in wildkey("project", "backup", "p", "copy", status=1).err
    next(Path("copy/photos").rglob("*.jpg")).write_bytes(b"rot")
    assert "damaged" in wildkey("project", "backup", "copy", "again", status=3).err


def test_a_folder_with_other_files_never_becomes_a_project(identify):
    card(Path("p"))
    assert "isn't a project" in identify("p", status=1).err
    Path("p/project.sqlite").write_text("not a database, though long enough to be taken for one")
    assert "can't be used" in wildkey("project", "status", "p", status=1).err


def test_every_format_has_a_stored_project():
    assert [folder.name for folder in STORED] == [f"format-{at + 1}" for at in range(len(format.MIGRATIONS))]


@pytest.mark.parametrize("stored", STORED, ids=lambda folder: folder.name)
def test_a_stored_project_opens_whole(stored, monkeypatch):
    monkeypatch.setattr(summaries, "_VERSION", "a later one")
    project = Project(shutil.copytree(stored, Path("p")))
    with project.reading() as database:
        views = {entry.label: view_of(database, entry) for entry in entries(project)}
        assert [job.request.work for job in latest_jobs(database, 9)] == ["answer_waiting"]
        assert read_lessons(database, "fungi")[0].report.new_species == ["Amanita virosa"]
    first, plot = views["IMG_0.jpg"], views["A1"]
    assert (first.names, first.checked_by, first.details.site) == (["Amanita virosa"], "Ann", "Ås skov")
    assert (first.date, first.place.uncertainty, first.photos[0].width) == ("2026-09-12", 8, 160)
    assert [event.taken_back_by for event in first.history if event.change] == [None, "Bo", None]
    assert [(view.photo_count, view.status) for view in views.values()] == [
        (2, "checked"), (1, "unchecked"), (1, "set_aside"), (1, "checked"), (1, "unchecked"),
    ]  # fmt: skip
    assert (plot.names, plot.plot_id, plot.plot.answer.settings.threshold) == ([PLANTS[0], "Carex nigra"], "A", 0.4)
    assert plot.plot.has_frame and not plot.plot.differs_from_checked
    wildkey("export", "p", "--format", "pictures", "--out", "maps")
    wildkey("project", "backup", "p", "copy")


def test_a_stored_project_with_points_marks_and_abundance_opens_whole_from_its_backup(monkeypatch):
    monkeypatch.setattr(summaries, "_VERSION", "a later one")
    wildkey("project", "backup", shutil.copytree(ROOT / "tests/projects/cover-and-abundance", "original"), "p")
    project = Project(Path("p"))
    with project.reading() as database:
        plot, points = view_of(database, later := entries(project)[1]).plot, view_points(later).points
        assert [(each.name, each.key) for each in read_labels(database).labels] == [("moss", "m"), ("litter", "l")]
        assert read_lessons(database, "plants")[0].report.marks == 2
    given = [each.abundance for each in plot.earlier.species + plot.species if each.abundance]
    assert [(each.text, each.by) for each in given] == [("+", "Ann"), ("40-50%", "Bo")]
    assert [(each.box, each.point) for each in plot.marks] == [((10, 20, 90, 100), None), (None, (200, 50))]
    assert [(each.counts, each.label) for each in points[40:]] == [(True, None), (False, "moss")]
    assert [(each.label, each.percent) for each in plot.cover] == [("moss", 50), ("litter", 50)]
    (compared,) = wildkey("change", "p", "--format", "json").json["plots"][0]["comparisons"]
    assert (PLANTS[3], "increased") in [(each["species"], each["change"]) for each in compared["species"]]


def stored_plot(project):
    return next(entry for entry in entries(project) if entry.label == "A1")


def test_a_project_from_before_cover_takes_abundance_marks_and_points(vit, monkeypatch):
    monkeypatch.setenv("WILDKEY_COVER_BACKBONE", vit)
    project = Project(shutil.copytree(STORED[0], Path("p")))
    plot = stored_plot(project)
    decide(project, plot, abundance=[{"name": PLANTS[0], "text": "2a"}], marks=[{"name": PLANTS[0], "point": [9, 9]}])
    label_halves(project, plot, 30, labels=("Vicia cracca", "moss"))  # its frame is in the left half
    wildkey("train", "cover", "p", "--backbone", vit, "--out", "b")
    wildkey("project", "answer", "p", "-b", "b")
    ran = wildkey("export", "p", "--format", "matrix-cover", "--checked", "--out", "m.csv")
    (row,) = read_csv(Path("m.csv"))
    assert float(row[PLANTS[0]]) == 8.75
    assert "checked list lacks them: Vicia cracca in A1." in ran.err


def test_a_plant_beside_the_frame_teaches_but_is_not_listed():
    project = Project(shutil.copytree(STORED[0], Path("p")))
    marks = [{"name": "Vicia cracca", "box": [60, 9, 140, 90]}, {"name": "Vicia sepium", "box": [90, 9, 170, 90]}]
    decide(project, stored_plot(project), marks=marks)
    decide(project, stored_plot(project), checked=True, species=[{"name": "Vicia sepium", "choice": "rejected"}])
    assert len(stored_plot(project).teaching_marks) == 2
    decide(project, stored_plot(project), species=[{"name": "Vicia sepium", "choice": "undecided"}])
    decide(project, stored_plot(project), marks=marks, checked=True)
    assert [taxon.species for taxon in stored_plot(project).taxa] == [PLANTS[0], "Carex nigra", "Vicia cracca"]


def test_a_plot_takes_no_endless_list_of_species():
    project = Project(shutil.copytree(STORED[0], Path("p")))
    plot = stored_plot(project)
    names = [f"Carex nigra{''.join(ending)}" for ending in itertools.product("abcdefghij", repeat=3)]
    with pytest.raises(InputError, match="at most 1,000 species"):
        decide(project, plot, species=[{"name": name, "choice": "accepted"} for name in names])


def test_a_migration_happens_whole_or_not_at_all_and_a_later_format_is_refused(foray, monkeypatch):
    before, steps = entries(foray), format.MIGRATIONS
    monkeypatch.setattr(format, "MIGRATIONS", (*steps, "DELETE FROM answers;\nnonsense;\n"))
    with pytest.raises(StorageError):
        Project(foray.folder)
    monkeypatch.setattr(format, "MIGRATIONS", (*steps, "ALTER TABLE records ADD COLUMN more;\n"))
    assert entries(Project(foray.folder)) == before
    monkeypatch.setattr(format, "MIGRATIONS", steps)
    assert "Upgrade Wildkey" in wildkey("project", "status", "p", status=1).err


def test_topics_and_kinds_of_a_later_wildkey_are_passed_over(foray):
    before = entries(foray)[0]
    with foray.writing() as database:
        (change := Change(database, "Ann")).decide(before.number, "height", {"cm": 20}, "poa annua")
        database.execute(
            "INSERT INTO answers VALUES (NULL, 1, 'height', ?, 'm', 'v', '', '[]', x'00')", (before.basis,)
        )
        view = view_of(database, after := change.settle(before.number))
    assert (after.choices, after.answer, view.history[0].text) == (before.choices, before.answer, "Changed the height.")
