"""A served project, through the routes that its page uses."""

import io
import itertools
import json
import threading
import zipfile

import httpx2
import pytest
from PIL import Image

from kit import FUNGI, PLANTS, ROOT, Server, draw, draw_plot, encode, wait_until, wildkey
from project_kit import Page, card, rows_of, seen, serve_project, shot
from wildkey.base.settings import Settings
from wildkey.engine.engine import Engine
from wildkey.engine.parallel import map_jobs
from wildkey.fungi.model import FungiModel
from wildkey.fungi.options import FungiOptions
from wildkey.model.storage import open_bundle
from wildkey.photos.photo import Photo

SEEDS = itertools.count(1000)


@pytest.fixture(scope="module")
def served(both_bundles, tmp_path_factory):
    with serve_project(tmp_path_factory.mktemp("served"), *both_bundles) as running:
        yield running


@pytest.fixture
def page(served):
    return served.api()


def specimens(page, *kinds):
    tag = f"s{next(SEEDS)}x"
    page.drop({f"{tag}/{at}.jpg": shot(kind, next(SEEDS)) for at, kind in enumerate(kinds)})
    return page.records(q=tag)


def listed(record):
    return {each["taxon"]["species"] for each in record["plot"]["species"] if each["is_listed"]}


def test_a_dropped_card_is_grouped_once_and_can_be_split_and_joined(page, tmp_path):
    files = {f"DCIM/{path.name}": path.read_bytes() for path in card(tmp_path / "card").iterdir()}
    job = page.drop(files | {"DCIM/bad.jpg": b"no photo"}, grouping="time")
    assert job["problems"][0].startswith("DCIM/bad.jpg: ") and "no copy of the 1 skipped file" in job["messages"][0]
    first, second, third = page.records(q="DCIM")
    assert [(each["names"], each["photo_count"]) for each in (first, second, third)] == [
        ([FUNGI[0]], 2), ([FUNGI[2]], 2), ([FUNGI[3]], 1),
    ]  # fmt: skip

    parts = [[photo] for photo in first["photo_ids"]]
    split = page.post("/regroup", records=seen(first), groups=parts)
    assert [each["status"] for each in split["records"]] == ["unchecked"] * 2
    assert split["records"][0]["uid"] == first["uid"]
    assert page.post("/regroup", records=seen(first), groups=parts)["change"] is None
    second = page.edit(second, name=FUNGI[2], notes="one")
    third = page.edit(third, name=FUNGI[3], notes="two")
    assert "one name" in page.post("/regroup", 422, records=seen(second, third))["detail"]
    joined = page.post("/regroup", records=seen(second, third := page.edit(third, checked=False)))
    assert page.get(f"/records/{second['uid']}")["details"]["notes"] == "one\ntwo"
    assert page.edit(third, 409, notes="late")["code"] == "conflict"

    page.drop(files, grouping="time")
    page.drop(files)
    assert [each["photo_count"] for each in page.records(q="DCIM")] == [1, 3, 1]
    for change in (split["change"], joined["change"], joined["change"]):
        page.post(f"/changes/{change}/undo")
    assert [each["photo_count"] for each in page.records(q="DCIM", limit=9)] == [2, 2, 1]


def test_a_decision_has_who_and_when_and_can_be_taken_back(page, served):
    (record,) = specimens(page, 2)
    accepted = page.edit(record, checked=True, by="not Ann")
    assert page.edit(record, checked=True)["revision"] == accepted["revision"]  # a double click
    assert (accepted["names"], accepted["checked_by"]) == ([FUNGI[2]], "Ann")
    renamed = served.api("shared").edit(accepted, name="amanita", by="Cy")
    assert (renamed["names"], renamed["checked_by"], renamed["teaches"]) == (["Amanita"], "Cy", False)
    assert renamed["fungus"]["predictions"][0]["evidence"][0]["thumbnail"].startswith("data:image/jpeg")
    (back,) = served.api("Bo").post(f"/changes/{renamed['history'][0]['change']}/undo")["records"]
    assert (back["names"], back["checked_by"]) == ([FUNGI[2]], "Ann")
    history = page.get(f"/records/{record['uid']}")["history"]
    assert [(each["who"], each["taken_back_by"]) for each in history] == [("Cy", "Bo"), ("Ann", None), (None, None)]


def test_two_people_never_overwrite_each_other_unawares(page, served):
    first, second = specimens(page, 2, 3)
    served.api("Bo").edit(second, name=FUNGI[4])
    assert page.edit(second, 409, name=FUNGI[5])["detail"].startswith("Bo changed")
    page.post("/records", 409, records=seen(first, second), checked=True)
    assert page.get(f"/records/{first['uid']}")["status"] == "unchecked"


def test_many_are_accepted_at_once_and_one_of_them_is_taken_back(page):
    records = specimens(page, 1, 2, 3)
    saved = page.post("/records", records=seen(*records), checked=True, site="Ås skov")
    page.request("POST", f"/changes/{saved['change']}/undo", params={"record": records[0]["uid"]})
    gallery = page.get("/records", q="as skov")
    assert (gallery["total"], gallery["counts"]["checked"]) == (2, 2)
    assert {"value": "Ås skov", "count": 2} in page.get("/filters")["sites"]


def test_rights(served, page):
    (record,) = specimens(page, 2)
    photo = f"/photos/{record['photo_ids'][0]}"
    Page(served.server).get(photo, 401)
    served.api("app").get(photo, 403)
    reader = served.api("reader")
    assert reader.get("")["may_change"] is False
    assert reader.edit(record, 403, checked=True)["code"] == "no_right"


def test_a_browser_asks_whether_the_page_has_changed(served):
    assert {served.server.http.get(path).headers["cache-control"] for path in ("/", "/static/main.js")} == {"no-cache"}


def test_identifying_stores_nothing(served, page):
    before = page.get("/records")["total"], sorted((served.folder / "photos").rglob("*"))
    assert served.server.fungus(shot(1, 77), headers=page.headers).status_code == 200
    assert (page.get("/records")["total"], sorted((served.folder / "photos").rglob("*"))) == before


def test_photos_are_upright_jpegs_without_metadata(page):
    exif = Image.Exif()
    exif[0x0112] = 6
    page.drop({"turned.webp": encode(draw(1, 78, (800, 400)), "WEBP", exif=exif)})
    (photo,) = page.records(q="turned.webp")[0]["photo_ids"]
    for size, expected in (("thumbnail", (192, 384)), ("thumbnail", (192, 384)), ("zoom", (400, 800))):
        image = Image.open(io.BytesIO(page.request("GET", f"/photos/{photo}", params={"size": size}).content))
        assert (image.format, image.size, dict(image.getexif())) == ("JPEG", expected, {})


def test_a_heic_photo_is_shown_as_a_jpeg(page):
    page.drop({"phone.heic": (ROOT / "tests/photos/header-last.heic").read_bytes()})
    (photo,) = page.get(f"/records/{page.records(q='phone.heic')[0]['uid']}")["photos"]
    image = Image.open(io.BytesIO(page.request("GET", f"/photos/{photo['id']}", params={"size": "zoom"}).content))
    assert (image.format, image.size) == ("JPEG", (photo["width"], photo["height"]))


@pytest.mark.parametrize(
    ("text", "name", "source"),
    [
        ("bol edu", "Boletus edulis", "model"),
        ("common 5", "Morchella elata", "model"),
        ("russulac", "Russulaceae", "model"),
        ("Russula", "Russula", "model"),
        ("amanita musc", "Amanita muscaria", "common"),
        ("Boletus edulsi", "Boletus edulis", "model"),
        ("Boletus cf. edulis", "Boletus cf. edulis", "typed"),
        ("Xyzzya nova L.", "Xyzzya nova", "typed"),
    ],
)
def test_name_search(page, text, name, source):
    first = page.get("/names", task="fungi", q=text)[0]
    assert (first["taxon"]["species"], first["source"]) == (name, source)


def test_an_uploaded_table_gives_details_and_names_only_its_own_photos(page, tmp_path):
    (outside := tmp_path / "outside.jpg").write_bytes(shot(1, 80))
    table = f"filename,observation_id,Recorded by,habitat\nin.jpg,T1,Di,beech\n{outside},T2,Di,\n"
    job = page.drop({"t/finds.csv": table.encode(), "t/in.jpg": shot(1, 81), "../t/loose.jpg": shot(2, 82)})
    assert [each["label"] for each in page.records(recorder="Di")] == ["T1"]
    assert len(page.records(q="t/loose.jpg")) == len(job["problems"]) == 1


def test_a_tables_warnings_go_to_the_page_and_not_to_the_log(page, served):
    table = b"filename,observation_id,date\nwa.jpg,W,2026-09-01\nwb.jpg,W,2026-09-20\n"
    job = page.drop({"warned.csv": table, "wa.jpg": shot(1, next(SEEDS)), "wb.jpg": shot(1, next(SEEDS))})
    assert job["messages"][-1].startswith("warned.csv") and "The earliest is used" in job["messages"][-1]
    assert "warned.csv" not in served.server.log


def test_a_table_with_ambiguous_dates_adds_nothing_until_their_order_is_given(page):
    files = {"d.csv": b"filename,date\ndated.jpg,02/06/2026\n", "dated.jpg": shot(1, 85)}
    assert "d.csv, line 2" in page.drop(files, state="failed")["messages"][0]
    page.drop(files, dates="day-first")
    assert [each["date"] for each in page.records(q="dated.jpg")] == ["2026-06-02"]


def test_a_checked_plot_holds_while_it_is_edited_and_exports_the_persons_threshold(page):
    record = page.plot(0, 3, next(SEEDS))
    assert listed(record) == {PLANTS[0], PLANTS[3]}
    choices = [{"name": PLANTS[0].lower(), "choice": "rejected"}, {"name": "Carex nigra L.", "choice": "accepted"}]
    checked = page.edit(record, species=choices, threshold=0.31, checked=True)
    assert page.edit(record, species=choices, threshold=0.31, checked=True)["revision"] == checked["revision"]
    assert listed(checked) == set(checked["names"]) == {PLANTS[3], "Carex nigra"}

    framed = page.edit(checked, corners=[[0, 0], [290, 0], [290, 600], [0, 600]])
    framed = page.edit(framed, threshold=0.4, species=[{"name": PLANTS[0], "choice": "undecided"}])
    assert (listed(framed), framed["plot"]["differs_from_checked"]) == ({PLANTS[0], "Carex nigra"}, True)
    exported = rows_of(page.export("plot", "csv", q=record["label"]))
    assert {(row["species"], row["threshold"], row["checked_by"]) for row in exported} == {
        (PLANTS[3], "0.31", "Ann"), ("Carex nigra", "0.31", "Ann"),
    }  # fmt: skip
    assert "outline a frame" in page.edit(framed, 422, corners=[[0, 0], [1, 1], [2, 2], [3, 3]])["detail"]


def test_every_format_downloads(page):
    specimens(page, 1)
    page.edit(page.plot(0, 3, next(SEEDS)), abundance=[{"name": PLANTS[0], "text": "+"}])
    for holding in page.get("")["holdings"]:
        for format in (each for each in holding["formats"] if not each["name"].endswith("clef")):
            content = page.export(holding["kind"], format["name"])
            assert len(content) > 100
            assert zipfile.is_zipfile(io.BytesIO(content)) == (format["suffix"] == ".zip")


def test_a_saved_run_is_brought_in_with_its_photos(page, plants_bundle, tmp_path):
    (photo := tmp_path / "saved.jpg").write_bytes(encode(draw_plot(1, 4, 83)))
    record = wildkey("survey", photo, "-b", plants_bundle, "--format", "jsonl").json
    run = json.dumps(record | {"checked": [{"species": PLANTS[1]}]}).encode()
    assert "No photo was found" in page.drop({"run.jsonl": run}, "plants")["messages"][1]
    page.drop({"saved.jpg": photo.read_bytes()}, "plants")
    (stored,) = page.records(q="saved.jpg")
    assert (stored["names"], stored["checked_by"], len(stored["photo_ids"])) == ([PLANTS[1]], "Ann", 1)
    assert listed(page.get(f"/records/{stored['uid']}")) == {PLANTS[1]}


def test_a_job_keeps_its_batches_small_so_that_requests_wait_little(fungi_bundle):
    with Engine(Settings(device="cpu")) as engine:
        engine.batcher.on_batch = (sizes := []).append
        model = FungiModel(open_bundle(fungi_bundle), engine.for_background())
        photos = [Photo.of(shot(1, seed), engine.settings) for seed in range(500, 524)]
        list(
            map_jobs(
                lambda _: lambda photo, ticket: model.answer([photo], FungiOptions(all_views=True), ticket),
                photos,
                model.engine,
                None,
            )
        )
        assert engine.cache is None and max(sizes) <= 2 * 11 and sum(sizes) == 24 * 11


def test_learning_swaps_the_model_with_no_failed_request_and_can_be_undone(page, served, fungi_bundle):
    version, new = open_bundle(fungi_bundle).version, "Cortinarius violaceus"
    *teachers, unchecked = specimens(page, 5, 5, 5)
    page.post("/records", records=seen(*teachers), name=new)
    statuses, done = [], threading.Event()

    def keep_asking():
        while not done.wait(0.02):
            statuses.append(served.server.fungus(shot(1, 84), headers=page.headers).status_code)

    (asking := threading.Thread(target=keep_asking)).start()
    try:
        assert f"New species: {new}." in page.job("learn")["messages"]
    finally:
        done.set()
        asking.join()
    learning = page.get("/learning", task="fungi")
    assert set(statuses) == {200}
    assert (learning["model"]["species_count"], learning["changed"]) == (7, 0)
    assert open_bundle(fungi_bundle).version == version

    def answered_by(record):
        return page.get(f"/records/{record['uid']}")["fungus"]["model"]["version"]

    assert (answered_by(unchecked), answered_by(teachers[0])) == (learning["model"]["version"], version)
    answer = page.get(f"/records/{unchecked['uid']}")
    assert set(answer["own_references"].values()) >= {each["photo_ids"][0] for each in teachers}
    (taught,) = (each for each in answer["fungus"]["predictions"] if each["species"] == new)
    assert not any(photo["thumbnail"] for photo in taught["evidence"])  # which any key could see
    wildkey("project", "backup", served.folder, backup := served.folder.with_name("backup"))
    wildkey("bundle", "undo", backup / "models" / f"fungi-{version}")
    page.job("undo_learning", lesson=learning["undo"])
    assert page.get("/learning", task="fungi")["model"]["version"] == answered_by(unchecked) == version
    assert not any((served.folder / "models").iterdir())


def test_saved_decisions_jobs_and_the_learned_model_survive_kill_9(own_fungi_bundle, tmp_path):
    arguments = "--fungi", own_fungi_bundle, "--plants", "none", "--project", tmp_path / "p"
    with Server(*arguments) as server:
        page, saved = Page(server), {}
        records = specimens(page, 0, 1, 2)
        records[0] = page.edit(records[0], name="Amanita virosa")
        page.job("learn")

        def keep_deciding():
            current = page.records(limit=3)
            with pytest.raises(httpx2.TransportError):
                for number in itertools.count():
                    current = page.post("/records", records=seen(*current), site=str(number))["records"]
                    saved["last"] = number

        (deciding := threading.Thread(target=keep_deciding)).start()
        job = page.post(
            "/jobs", work="add", task="fungi", upload=page.upload({f"{n}.jpg": shot(n % 6, n) for n in range(100, 190)})
        )
        wildkey("project", "backup", tmp_path / "p", tmp_path / "backup")
        wait_until(lambda: saved.get("last", 0) > 3 and page.get(f"/jobs/{job['id']}")["done"])
        server.process.kill()
        deciding.join()
    assert wildkey("project", "status", tmp_path / "backup", "--json").json["fungi"]["checked"] == 1
    with Server(*arguments, "--workers", 2) as server:
        page = Page(server)
        (site,) = {int(each["site"]) for each in page.records(limit=3)}  # all of a change, or none
        assert site - saved["last"] in (0, 1)
        page.finished(job)
        counts = page.get("/records")["counts"]
        assert (counts["waiting"], counts["unchecked"], counts["checked"]) == (0, 92, 1)
        assert page.get("/learning", task="fungi")["model"]["species_count"] == 7

        wildkey("add", own_fungi_bundle, tmp_path / "p")  # the service notices, and serves that bundle
        version = open_bundle(own_fungi_bundle).version
        wait_until(lambda: page.get("/learning", task="fungi")["model"]["version"] == version)
