"""A foray in a real browser: from a camera card to checked specimens, an archive and a better model."""

import re
import zipfile

from playwright.sync_api import expect

from browser import (
    MARKUP,
    PHONE,
    SEEDS,
    button,
    choose,
    download,
    drop,
    fits_its_width,
    job_started_by,
    link,
    new_tag,
    pick_name,
    says,
)
from kit import FUNGI, draw, read_csv, save, write_csv
from project_kit import card, seen, shot

pytest_plugins = ["browser"]

DEATH_CAP, CAESAR, CEP, RUSSULA = FUNGI[:4]


def add(project, *kinds):
    tag = new_tag()
    project.api().drop({f"{tag}/{at:02}.jpg": shot(kind, next(SEEDS), 0, 0) for at, kind in enumerate(kinds)})
    return tag, project.api().records(q=tag)


def open_first(project, page, *kinds, who="Ann"):
    tag, records = add(project, *kinds)
    project.open(page, f"record?uid={records[0]['uid']}&kind=observation&q={tag}", who)
    expect(page.locator(".specimen")).to_be_visible()
    return records


def notes(page):
    return page.get_by_role("textbox", name="Notes")


def title(page):
    return page.get_by_role("heading", level=1)


def test_a_card_is_grouped_split_and_joined(page, project, tmp_path):
    folder = card(tmp_path / (tag := new_tag()), 9000)
    (folder / "broken.jpg").write_bytes(b"not a photo")
    (folder / "clip.mp4").write_bytes(b"a movie")
    project.open(page, "add")
    page.get_by_label("grouped into specimens").check()
    choose(page, "Choose a folder", folder)
    job = page.locator(".job", has_text=tag)
    expect(job).to_contain_text("Added 3 records")
    expect(job.locator(".skipped li")).to_have_text(
        [f"{tag}/clip.mp4: it is a movie.", re.compile("broken.jpg: .*not a photo")]
    )
    link(job, "See the specimens").click()
    page.get_by_role("searchbox").fill(tag)
    expect(page.locator(".gallery i")).to_have_text([DEATH_CAP, CEP, RUSSULA])

    page.locator(".gallery a").first.click()
    page.get_by_role("button", name="IMG_1.jpg").click()
    button(page, "Split this photo off").click()
    says(page, "Split into IMG_0.jpg and IMG_1.jpg")
    expect(page.locator(".film")).to_have_count(0)
    link(page, "All records").click()
    for label in ("IMG_1.jpg", "IMG_0.jpg"):
        page.get_by_label(f"Select {label}").check()
    button(page, "Join").click()
    expect(page.locator(".photo-count")).to_have_text(["2 photos", "2 photos"])
    button(page, "Undo").click()
    expect(page.locator(".gallery li")).to_have_count(4)


def test_a_dropped_folder_with_a_table_goes_on_after_a_lost_connection(page, project, tmp_path):
    folder, names = tmp_path / (tag := new_tag()), ["cep/0.jpg", "cep/1.jpg"]
    for name in names:
        save(draw(2, next(SEEDS)), folder / name)
    write_csv(folder / "finds.csv", [{"filename": name, "observation_id": tag, "date": "02/06/2026"} for name in names])
    project.open(page, "add")
    page.get_by_label("a photo for each specimen").check()
    page.get_by_text("Tables and saved runs").click()
    page.get_by_label("02/06/2026 means").select_option("2 June")
    page.route("**/uploads/*", lambda route: route.abort(), times=1)
    drop(page, folder)
    project.api().finished(job_started_by(page, button(page, "Try again").click))
    (record,) = project.api().records(q=tag)
    assert (record["photo_count"], record["date"]) == (2, "2026-06-02")


def test_the_queue_by_keyboard_alone(page, project):
    tag, _ = add(project, 0, 2, 3)
    first, second, third = project.api().records(q=tag, order="queue")
    project.open(page, f"records?kind=observation&q={tag}")
    link(page, "Check the queue").press("Enter")
    expect(title(page)).to_have_text(first["label"])
    expect(page.locator(".picture img")).to_have_js_property("naturalWidth", 160)  # though it is behind the key
    expect(page.locator(".evidence li").first).to_contain_text("Photo: Wildkey's tests")
    assert not re.search(r"\bsafe|edible|[✓✔✅]", page.inner_text("body"), re.IGNORECASE)
    width = page.locator(".picture").bounding_box()["width"]
    page.keyboard.press("+")
    assert page.locator(".picture").bounding_box()["width"] > 1.9 * width

    page.keyboard.down("a")
    expect(title(page)).to_have_text(second["label"])
    page.keyboard.down("a")  # the key is still held
    page.keyboard.up("a")
    page.keyboard.type("nrussulac")
    page.keyboard.press("Enter")
    expect(page.get_by_role("button", name="Russulaceae A family")).to_be_focused()
    page.keyboard.press("Enter")
    expect(title(page)).to_have_text(third["label"])
    page.keyboard.type("dToo old")
    page.keyboard.press("Escape")
    page.keyboard.press("x")
    expect(title(page)).to_have_text("The end of the queue")
    expect(title(page)).to_be_focused()
    assert [project.now(each)["status"] for each in (first, second, third)] == ["checked", "checked", "set_aside"]
    assert [project.now(each)["names"] for each in (first, second)] == [first["names"], ["Russulaceae"]]

    page.keyboard.press("u")
    expect(notes(page)).to_have_value("Too old")
    assert project.now(third)["status"] == "unchecked"


def test_a_persons_poisonous_name_warns_and_can_be_taken_back(new_page, project):
    page = new_page(**PHONE)
    record, _ = open_first(project, page, 2, 0, who="shared")
    page.get_by_label("Your name").fill(MARKUP)
    pick_name(page, "gal marg", "Galerina marginata")
    expect(page.locator(".poison-match")).to_contain_text(DEATH_CAP)  # the next specimen's
    button(page, "Previous").click()
    expect(page.locator(".poison-match")).to_contain_text("Galerina marginata is poisonous")
    expect(page.locator(".history li").first).to_contain_text(f"Named it Galerina marginata.{MARKUP}")
    assert fits_its_width(page)
    button(page, "Take back: Named it Galerina marginata.").click()
    expect(button(page, f"Accept {CEP}")).to_be_visible()
    assert project.now(record)["checked"] is None


def test_saved_is_said_only_after_the_service_and_typed_text_outlasts_a_failure(page, project):
    record, _ = open_first(project, page, 2, 3)
    held = []
    page.route("**/records/*", lambda route: held.append(route) if route.request.method == "POST" else route.fallback())
    notes(page).fill("Under beech")
    with page.expect_request(lambda request: request.method == "POST"):
        button(page, f"Accept {CEP}").click()
    expect(page.locator("#saving")).to_have_text("Saving…")
    held.pop().abort()
    says(page, "Not saved.")
    expect(title(page)).to_have_text(record["label"])
    page.unroute("**/records/*")
    assert project.now(record)["status"] == "unchecked"
    expect(notes(page)).to_have_value("Under beech")
    button(page, "Save it").click()
    says(page, "Saved.")
    assert project.now(record)["details"]["notes"] == "Under beech"


def test_anothers_change_is_shown_and_never_overwritten_unawares(page, project):
    record, _ = open_first(project, page, 2, 3)
    record = project.api("Bo").edit(record, name=CAESAR)
    button(page, f"Name it {RUSSULA}").click()
    says(page, "Not saved. Bo changed")
    expect(page.locator(".news")).to_contain_text(f"Bo: Named it {CAESAR}.")
    assert project.now(record)["names"] == [CAESAR]

    # This time the page hears of the change while the person types.
    notes(page).fill("Mine")
    project.api("Bo").edit(record, notes="Theirs", site="Gribskov")
    page.evaluate("dispatchEvent(new Event('focus'))")
    expect(page.get_by_role("textbox", name="Site")).to_have_value("Gribskov")
    expect(notes(page)).to_be_focused()
    button(page, "Next").click()
    says(page, "Choose which text to keep")
    link(page, "All records").click()
    page.locator(".gallery a").first.click()
    expect(notes(page)).to_have_value("Mine")
    assert project.now(record)["details"]["notes"] == "Theirs"
    button(page, "Keep mine").click()
    says(page, "Set the notes to “Mine”")


def test_many_are_accepted_at_once_from_a_page_of_the_gallery(page, project):
    tag, records = add(project, *[2] * 61, 0)
    project.open(page, f"records?kind=observation&q={tag}")
    expect(page.locator(".gallery li")).to_have_count(60)
    button(page, "Next page").click()
    expect(page.locator(".gallery i")).to_have_text([CEP, DEATH_CAP])
    page.get_by_text("More filters").click()
    page.get_by_label("Poisonous", exact=True).check()
    expect(page.locator(".gallery i")).to_have_text([DEATH_CAP])
    page.get_by_label("Poisonous", exact=True).uncheck()
    expect(page.locator(".gallery li")).to_have_count(60)

    page.locator(".gallery input").nth(0).click()
    page.locator(".gallery input").nth(3).click(modifiers=["Shift"])
    project.api("Bo").edit(records[1], name=CAESAR)
    button(page, "Accept 4").click()
    says(page, "Not saved. Bo changed")
    button(page, "Accept 3").click()
    says(page, "Saved. Accepted 3 specimens.")
    checked = [each for each in project.api().records(q=tag) if each["status"] == "checked"]
    assert [(each["checked_by"], *each["names"]) for each in checked] == [
        ("Ann", CEP),
        ("Bo", CAESAR),
        ("Ann", CEP),
        ("Ann", CEP),
    ]

    page.get_by_label("Select all on this page").check()
    button(page, "Details…").click()
    page.get_by_role("form", name="Details of the selected").get_by_label("Site").fill(tag)
    page.keyboard.press("Enter")
    says(page, "Set the details of 60 specimens.")
    assert len(project.api().records(site=tag)) == 60


def test_one_decision_about_many_can_follow_another_while_the_service_is_slow(page, project):
    tag, _ = add(project, 2, 3)
    project.open(page, f"records?kind=observation&q={tag}")
    page.get_by_label("Select all on this page").check()
    page.route("**/records?*limit=*", lambda route: None)
    with page.expect_request("**/records?*limit=*"):
        button(page, "Accept 2").click()
    expect(page.locator("#saving")).to_have_text("Saving…")  # the cards on show are out of date
    page.unroute("**/records?*limit=*")
    says(page, "Accepted 2 specimens.")
    page.get_by_label("Select all on this page").check()
    button(page, "Set aside").click()
    says(page, "Saved. Set aside 2 specimens.")


def test_a_key_that_may_only_read_or_identify(new_page, project):
    open_first(project, page := new_page(), 2, who="reader")
    expect(page.get_by_text("Read-only")).to_be_visible()
    expect(page.get_by_role("button")).to_have_text(["PreviousK", "NextJ", "NotesD", "+", "\N{MINUS SIGN}"])
    expect(notes(page)).not_to_be_editable()
    expect(link(page, "Add")).to_have_count(0)

    project.open(page := new_page(), "records", "app")
    expect(title(page)).to_have_text("Identify a fungus")
    expect(link(page, "Records")).to_have_count(0)


def test_an_archive_has_coordinates_only_as_chosen(page, project, tmp_path):
    tag, (record, _) = add(project, 2, 3)
    project.api().edit(record, name="Boletus")
    project.open(page, f"records?kind=observation&q={tag}")
    link(page, "Export these").click()
    page.get_by_label("Darwin Core").check()
    page.get_by_label("Title").fill("Short")
    page.get_by_label("Licence").select_option("CC-BY")
    page.get_by_label("Contact").fill("Ann Berg <ann@example.org>")
    button(page, "Download").click()
    expect(page.get_by_text("at least 10 characters")).to_be_visible()
    page.get_by_label("Title").fill("Fungi of Gribskov & Tisvilde")

    def latitude():
        archive = download(page, "Download", tmp_path)
        eml = zipfile.Path(archive, "eml.xml").read_text()
        assert all(text in eml for text in ("Gribskov &amp; Tisvilde", "licenses/by/4.0", "ann@example.org"))
        (row,) = read_csv(zipfile.Path(archive, "occurrence.csv"))
        assert row["scientificName"] == "Boletus"
        return float(row.get("decimalLatitude") or 0)

    assert latitude() == 0
    page.get_by_label("Coordinates").select_option("Coarsened to 10 km")
    assert 0 < abs(latitude() - 55.5) < 0.05
    page.get_by_label("Coordinates").select_option("Exact")
    assert latitude() == 55.5


def test_the_model_learns_a_new_species_and_unlearns_it(page, project):
    _, records = add(project, *[5] * 3, *[1, 2, 3, 4] * 9)
    project.api().post("/records", records=seen(*records[:3]), name="Morchella importuna")
    project.api().post("/records", records=seen(*records[3:]), checked=True)
    project.open(page, "learn?kind=observation")
    button(page, "Learn now").click()
    lesson = page.get_by_role("list", name="Lessons").locator("li").first
    expect(lesson).to_contain_text("Morchella importuna")
    figures = project.api().get("/learning", task="fungi")["lessons"][0]["report"]["held_out"]
    expect(lesson.locator(".figure")).to_have_text(
        [f"{int(100 * figures[side] + 0.5)}%" for side in ("before", "after")]
    )
    expect(page.locator("[data-model-of=fungi]")).not_to_contain_text(f"knows {len(FUNGI)} species")
    _, (record,) = add(project, 5)
    project.open(other := page.context.new_page(), f"record?uid={record['uid']}")
    taught = other.get_by_alt_text("Reference photo of Morchella importuna").first
    taught.scroll_into_view_if_needed()
    expect(taught).to_have_js_property("naturalWidth", 160)

    button(page, "Undo this learning").click()
    expect(lesson).to_contain_text("Undone")
    expect(page.locator("[data-model-of=fungi]")).to_contain_text(f"knows {len(FUNGI)} species")
    expect(button(page, "Learn now")).to_be_enabled()
