"""Checking a project's plots in a real browser."""

import zipfile

from PIL import Image
from playwright.sync_api import expect

from browser import (
    SEEDS,
    alter,
    button,
    choose,
    download,
    drag_corner,
    drop,
    fits_its_width,
    job_started_by,
    link,
    listed,
    new_tag,
    pick_name,
    says,
    upload,
)
from kit import PLANTS, draw_plot, encode, read_csv, save, wildkey

pytest_plugins = ["browser"]

DAISY, WHITE_CLOVER, RED_CLOVER, GRASS, NETTLE, SEDGE = PLANTS


def open_plot(project, page):
    project.open_plot(page, record := project.add_plot(draw_plot(0, 3, next(SEEDS))))
    expect(listed(page)).to_have_text(record["names"])
    return record


def mark_as_checked(page):
    button(page, "Mark as checked").click()
    says(page, "Checked a list")


def exported(project, record):
    (line,) = (
        project.api().request("GET", "/export", params={"kind": "plot", "format": "json", "q": record["label"]}).json()
    )
    return line


def test_from_photos_to_a_checked_matrix_on_a_phone(new_page, project, tmp_path):
    page, tag = new_page(viewport={"width": 340, "height": 800}), new_tag()
    project.open(page, "add")
    page.get_by_label("Vegetation plots").check()
    job_started_by(
        page, lambda: choose(page, "Choose files", upload(f"{tag}.jpg", encode(draw_plot(0, 3, next(SEEDS)))))
    )
    project.open(page, f"records?kind=plot&q={tag}")
    link(page, "Check the queue").click()
    expect(listed(page).first).to_be_visible()
    for species in set(listed(page).all_inner_texts()) - {GRASS}:
        button(page, f"Reject {species}").press("Space")
        expect(button(page, f"Reject {species}")).to_have_attribute("aria-pressed", "true")
        expect(button(page, f"Reject {species}")).to_be_focused()
    pick_name(page, "urt", NETTLE)
    expect(page.get_by_placeholder("Part of a name")).to_have_value("")
    pick_name(page, "Rara avis", "As typed")
    expect(page.get_by_placeholder("Part of a name")).to_have_value("")
    drag_corner(page, "Top right", (0.9, 0.1))
    says(page, "Moved the frame")
    expect(page.locator(".rejected", has_text=DAISY)).to_be_visible()
    wanted = set(listed(page).all_inner_texts())
    assert wanted >= {GRASS, NETTLE, "Rara avis"} and fits_its_width(page)
    mark_as_checked(page)

    project.open(page, f"export?kind=plot&q={tag}")
    page.get_by_label("Presence matrix").check()
    files = zipfile.Path(download(page, "Download", tmp_path))
    (row,) = read_csv(files / "foray-plants-matrix.csv")
    assert {name for name, cell in row.items() if cell == "1"} == wanted
    assert page.evaluate("localStorage.length") == 0


def test_a_run_shows_each_plots_own_photo_upright(page, project, plants_bundle, tmp_path):
    folder = tmp_path / "plots"
    save(draw_plot(1, 4, next(SEEDS), (300, 300)), folder / "june" / "IMG_3.webp")
    exif = Image.Exif()
    exif[0x0112] = 6  # a quarter turn
    (folder / "august").mkdir()
    draw_plot(2, 5, next(SEEDS), (400, 320)).save(folder / "august" / "IMG_3.webp", exif=exif)
    wildkey("survey", folder, "--bundle", plants_bundle, "--out", folder / "run.jsonl")
    project.open(page, "add")
    project.api().finished(job_started_by(page, lambda: drop(page, folder)))
    for month, width in (("june", 300), ("august", 320)):
        (record,) = project.api().records(kind="plot", q=f"{month} IMG_3.webp")
        project.open(page, f"record?uid={record['uid']}&kind=plot")
        expect(page.locator(".picture img")).to_have_js_property("naturalWidth", width)


def test_a_checked_list_holds_through_editing_again_and_a_second_tab(new_page, project):
    record = open_plot(project, first := new_page())
    second = project.open(new_page(), first.url.partition("#")[2])
    expect(listed(second)).to_have_text(record["names"])
    second.route("**/records/*", lambda route: route.fallback() if route.request.method == "POST" else route.abort())
    mark_as_checked(first)
    button(second, f"Reject {DAISY}").click()
    says(second, "Not saved. Ann changed")

    second.unroute("**/records/*")
    second.reload()
    button(second, "Edit again").click()
    button(second, f"Reject {DAISY}").click()
    expect(second.locator(".rejected")).to_contain_text(DAISY)
    expect(second.get_by_text("Until it is marked again")).to_contain_text(DAISY)
    assert [taxon["species"] for taxon in exported(project, record)["checked"]] == record["names"]


def test_a_double_click_decides_once(page, project):
    record = open_plot(project, page)
    button(page, f"Accept {DAISY}").click()
    page.get_by_role("slider").press("End")
    says(page, "Set the threshold")
    page.get_by_text("Below the threshold").click()
    below = page.get_by_role("list", name="Below the threshold")

    def slow_double_click(target):
        """The second click lands after the page has been redrawn."""
        with page.expect_response(lambda reply: reply.request.method == "POST"):
            target.click()
        says(page, "Saved.")
        page.mouse.down(click_count=2)
        page.mouse.up(click_count=2)

    slow_double_click(button(page, f"Reject {DAISY}"))
    slow_double_click(below.get_by_role("button", name="Accept").first)
    slow_double_click(button(page, "Mark as checked"))
    texts = [event["text"].split()[0] for event in project.now(record)["history"] if event["change"]]
    assert texts == ["Checked", "Accepted", "Rejected", "Set", "Accepted"]


def test_a_typed_name_that_was_not_picked_stops_the_check(page, project):
    record = open_plot(project, page)
    page.get_by_label("Add a missed species").fill("Urtica")
    button(page, "Mark as checked").click()
    says(page, "You typed “Urtica” but picked no name.")
    expect(page.get_by_label("Add a missed species")).to_be_focused()
    assert project.now(record)["status"] == "unchecked"
    pick_name(page, DAISY.upper(), DAISY)
    says(page, f"Accepted {DAISY}")
    expect(listed(page)).to_have_text(record["names"])  # and not twice


def test_the_list_and_the_export_follow_the_persons_threshold(page, project):
    record = open_plot(project, page)
    for threshold in ("0.02", "0.97"):
        page.get_by_role("slider").fill(threshold)
        says(page, f"Set the threshold to “{threshold}”")
        expect(listed(page)).to_have_text(project.now(record)["names"])
    mark_as_checked(page)
    assert exported(project, record)["answer"]["settings"]["threshold"] == 0.97


def test_a_threshold_never_lists_more_than_the_runs_top_k(page, project, plants_bundle, tmp_path):
    photo = save(draw_plot(0, 3, next(SEEDS)), tmp_path / f"{new_tag()}.jpg")
    wildkey("survey", photo, "--bundle", plants_bundle, "--top-k", 1, "--out", run := tmp_path / "run.jsonl")
    project.api().drop({file.name: file.read_bytes() for file in (photo, run)}, "plants")
    project.open(page, f"record?kind=plot&q={photo.stem}")
    page.get_by_role("slider").fill("0.11")
    says(page, "Set the threshold")
    expect(listed(page)).to_have_count(1)
    expect(page.get_by_text("Below the threshold")).to_be_visible()


def test_a_bad_frame_is_refused_in_plain_words(page, project):
    open_plot(project, page)
    frame = page.locator(".frame").get_attribute("d")
    drag_corner(page, "Top left", (0.8, 0.8))
    says(page, "Those corners don't outline a frame.")
    expect(page.locator(".frame")).to_have_attribute("d", frame)


def test_adding_a_species_is_a_few_keys_away(page, project):
    open_plot(project, page)
    expect(page.get_by_role("heading", level=1)).to_be_focused()
    for _ in range(4):
        page.keyboard.press("Tab")
    expect(page.get_by_label("Add a missed species")).to_be_focused()


def test_cover_is_typed_down_the_list_while_the_service_is_slow(page, project, tmp_path):
    record = open_plot(project, page)
    first, second = record["names"][:2]
    held = []
    page.route("**/records/*", lambda route: held.append(route) if route.request.method == "POST" else route.fallback())
    page.get_by_label(f"Cover of {first}", exact=True).focus()
    with page.expect_request(lambda request: request.method == "POST"):
        page.keyboard.type("12,5\n1")
    page.unroute("**/records/*")  # which lets the first value go, while the second is half typed
    expect(page.get_by_label(f"Cover of {first}", exact=True)).to_have_value("12.5%")
    page.keyboard.type("70\n")
    says(page, "isn't a cover")
    button(page, "Mark as checked").click()
    expect(page.get_by_label(f"Cover of {second}", exact=True)).to_be_focused()
    assert project.now(record)["status"] == "unchecked"

    page.get_by_label(f"Cover of {second}", exact=True).fill("")
    page.get_by_label("Cover as").select_option("Braun-Blanquet")
    page.get_by_label(f"Cover of {second}", exact=True).fill("3")
    mark_as_checked(page)
    project.open(page, f"export?kind=plot&q={record['label']}")
    page.get_by_label("Cover matrix").check()
    (row,) = read_csv(zipfile.Path(download(page, "Download", tmp_path), "foray-plants-matrix-cover.csv"))
    assert (float(row[first]), float(row[second])) == (12.5, 37.5)
    expect(page.get_by_label("Relevé table")).to_have_count(2)
    project.api().edit(project.now(record), species=[{"name": first, "choice": "rejected"}])
    download(page, "Download", tmp_path)
    expect(page.locator("form .note.warning")).to_contain_text(f"marked as checked: {record['label']}.")


def test_the_earlier_visit_stands_beside_the_list(new_page, project):
    plot = new_tag()
    cover = [{"name": NETTLE, "text": "2a"}]
    project.api().edit(
        project.add_plot(draw_plot(0, 4, next(SEEDS), (400, 400)), plot_id=plot, date="2024-06-02", abundance=cover),
        checked=True,
    )
    record = project.add_plot(draw_plot(0, 3, next(SEEDS)), plot_id=plot, date="2026-06-01")
    page = project.open_plot(new_page(viewport={"width": 340, "height": 800}), record)
    earlier = page.get_by_role("region", name="Earlier visit")
    expect(earlier).to_contain_text("2 Jun 2024")
    expect(page.locator(".record-title p")).to_have_text(f"Plot {plot} · 2026-06-01")
    expect(earlier.locator("li", has_text=NETTLE)).to_have_text(f"{NETTLE}Not listed nowAdd2a")
    expect(page.get_by_label("Cover as")).to_have_value("braun-blanquet")
    button(page, f"Add {NETTLE}, as at the earlier visit").click()
    expect(earlier.locator("li", has_text=NETTLE)).to_have_text(f"{NETTLE}2a")
    expect(page.locator(".choose", has_text=NETTLE)).to_contain_text("was 2a")
    expect(earlier.locator("img")).to_have_js_property("naturalWidth", 400)
    page.get_by_label(f"Cover of {NETTLE}", exact=True).fill("+")
    page.keyboard.press("Enter")
    says(page, f"Set the cover of {NETTLE} to +")
    assert fits_its_width(page)

    reader = project.open_plot(new_page(), record, who="reader")
    expect(reader.get_by_role("list", name="Species", exact=True).locator(".figure")).to_have_text(["+"])
    expect(reader.locator(".review").get_by_role("textbox")).to_have_count(0)


def test_the_species_that_the_service_calls_borderline_is_marked(page, project):
    def with_one_borderline(record):
        for entry in record["plot"]["species"]:
            entry["is_borderline"] = entry["taxon"]["species"] == GRASS
        return record

    alter(page, "**/records/*", with_one_borderline)
    open_plot(project, page)
    expect(page.locator("li:has(.borderline) i")).to_have_text([GRASS])
