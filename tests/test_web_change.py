"""The Change page in a real browser."""

import json

from playwright.sync_api import expect

from browser import MARKUP, SEEDS, button, download, fits_its_width, link, new_tag, table_rows
from cover_kit import cover_plot
from kit import PLANTS, draw_plot, read_csv, save, wildkey, write_csv

pytest_plugins = ["browser"]

DAISY, _, _, GRASS, NETTLE, _ = PLANTS


def checked_visit(project, plot, date, cover):
    record = project.add_plot(draw_plot(0, 3, next(SEEDS), (300, 300)))
    others = [{"name": name, "choice": "rejected"} for name in record["names"] if name not in cover]
    abundance = [{"name": name, "text": text} for name, text in cover.items()]
    record = project.api().edit(record, plot_id=plot, date=date, abundance=abundance, species=others)
    project.api().edit(record, checked=True)


def test_real_changes_stand_apart_for_a_reader_on_a_phone(new_page, project, tmp_path):
    plot = f"{(tag := new_tag())} {MARKUP}"
    checked_visit(project, plot, "2022-06-01", {DAISY: "10%"})
    checked_visit(project, plot, "2024-06-01", {DAISY: "10%", GRASS: "40%", NETTLE: "20%"})
    checked_visit(project, plot, "2026-06-01", {DAISY: "60%", GRASS: "45%"})
    page = project.open(new_page(viewport={"width": 340, "height": 800}), "change", "reader")
    page.get_by_role("searchbox").fill(tag)
    expect(page).to_have_url(f"{page.url.partition('#')[0]}#change?q={tag}")
    expect(page.get_by_text("Comparing…")).to_have_count(0)  # the list from before the search may look the same
    expect(page.locator(".comparison h2")).to_have_text([plot])
    real = table_rows(page, "Real changes")
    expect(real).to_have_count(2)
    expect(real.filter(has_text=NETTLE)).to_contain_text("Lost")
    expect(real.filter(has_text=DAISY)).to_contain_text("More+50.0 points")
    page.get_by_text("Differences that reframing").click()
    expect(table_rows(page, "Differences that reframing or the intervals explain").locator("i")).to_have_text([GRASS])
    for photo in page.locator(".side-by-side img").all():
        expect(photo).to_have_js_property("naturalWidth", 300)
    expect(page.locator("section .methods").last).to_have_text(project.api().get("/change", q=tag)["methods"])
    assert fits_its_width(page)

    page.get_by_label("Earlier visit").select_option("1 Jun 2022")
    expect(real.filter(has_text=GRASS)).to_contain_text("Gained")
    page.get_by_label("Format of the report").select_option("csv")
    rows = read_csv(download(page, "Download the report", tmp_path))
    assert [row["change"] for row in rows if row["species"] == NETTLE] == ["gained", "lost"]
    page.get_by_role("link", name="Open").last.click()
    link(page, "See the change").click()
    expect(page.locator(".comparison h2")).to_have_text([plot])
    expect(button(page, "Download the report")).to_be_visible()


def test_unchecked_answers_of_two_models_are_refused_with_the_cause(page, project, plants_bundle, tmp_path):
    plot = new_tag()
    photos = {year: save(draw_plot(0, 3, next(SEEDS), (300, 300)), tmp_path / f"{year}.jpg") for year in (2024, 2026)}
    rows = [{"filename": photo.name, "plot_id": plot, "date": f"{year}-06-01"} for year, photo in photos.items()]
    table, run = write_csv(tmp_path / "plots.csv", rows), tmp_path / "run.jsonl"
    wildkey("survey", table, "--bundle", plants_bundle, "--out", run)
    first, second = map(json.loads, run.read_text().splitlines())
    second["answer"]["model"]["version"] = "another"
    project.api().drop({"run.jsonl": f"{json.dumps(first)}\n{json.dumps(second)}\n".encode()}, "plants")
    project.open(page, f"change?plot_id={plot}")
    (compared,) = project.api().get("/change", plot_id=plot)["plots"]
    expect(page.locator(".comparison .note.warning")).to_have_text(compared["change"]["refusal"])
    expect(page.locator(".comparison header")).to_contain_text("Not compared")
    expect(page.get_by_role("table")).to_have_count(0)


def test_cover_at_only_one_visit_is_not_passed_off_as_no_change(page, meadow):
    plot = new_tag()
    first, _ = [
        meadow.add_plot(cover_plot(next(SEEDS))[0], plot_id=plot, date=f"{year}-06-01") for year in (2024, 2026)
    ]
    points = meadow.api().get(address := f"/records/{first['uid']}/points")
    label = meadow.api().get("/cover/labels")["labels"][0]["id"]
    meadow.api().post(address, revision=points["revision"], random=[{"id": points["next"][0]["id"], "label": label}])
    meadow.open(page, f"change?plot_id={plot}")
    (compared,) = meadow.api().get("/change", plot_id=plot)["plots"]
    expect(page.locator(".comparison .note.warning")).to_have_text(compared["change"]["note"])
