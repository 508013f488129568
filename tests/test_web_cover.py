"""Labelling points for cover in a real browser."""

import pytest
from playwright.sync_api import expect

from browser import (
    MARKUP,
    PHONE,
    SEEDS,
    alter,
    button,
    cover_figures,
    cover_map_colours,
    cover_swatches,
    download,
    fits_its_width,
    on_picture,
    says,
    table_rows,
)
from cover_kit import LABELS, cover_plot, true_cover
from kit import read_csv, wait_until

pytest_plugins = ["browser"]

LITTER, GRASS, MOSS = LABELS


class Plot:
    """A drawn plot in a project, whose every point is known."""

    def __init__(self, project):
        self.image, self.mask = cover_plot(next(SEEDS))
        self.project, self.record = project, project.add_plot(self.image)
        self.address = f"/records/{self.record['uid']}/points"
        self.dealt = self.saved()["next"]

    def open(self, page, who="Ann"):
        self.project.open_plot(page, self.record, "cover", who)
        expect(page.locator(".close-up p")).to_have_text("")
        return page

    def saved(self):
        return self.project.api().get(self.address)

    def labels(self):
        return {label["name"]: label for label in self.project.api().get("/cover/labels")["labels"]}

    def truth(self, points):
        return [LABELS[self.mask[point["y"], point["x"]]] for point in points]

    def keys(self, names):
        labels = self.labels()
        return "".join(labels[name]["key"] for name in names)

    def saved_names(self):
        names = {label["id"]: name for name, label in self.labels().items()}
        by_id = {point["id"]: names.get(point["label"]) for point in self.saved()["points"]}
        return [by_id[point["id"]] for point in self.dealt if point["id"] in by_id]


def tally(page, text):
    expect(page.locator(".labeller")).to_contain_text(text)


def test_from_no_labels_to_percentages_by_keyboard_alone(page, project, tmp_path):
    plot = Plot(project)
    plot.open(page)
    expect(button(page, "Start labelling")).to_be_disabled()
    page.keyboard.type(f"/{LITTER}\n{GRASS}\n{MOSS}\n")
    tally(page, f"So far: {LITTER}, {GRASS}, {MOSS}.")
    button(page, "Start labelling").press("Enter")
    truth = plot.truth(plot.dealt[:80])
    page.keyboard.type(plot.keys(truth))
    tally(page, f"80 points, the last as {truth[-1]}. Saved.")
    assert plot.saved_names() == truth

    figures = page.get_by_role("region", name="Figures")
    expect(figures).to_contain_text("80 of them here")
    cover = project.api().get(f"/records/{plot.record['uid']}/cover")
    errors = {each["label"]: each["error"] for each in cover["progress"]["labels"]}
    for shown, each in zip(cover_figures(page), cover["answer"]["cover"], strict=True):
        assert shown == pytest.approx([each["percent"], each["low"], each["high"], errors[each["label"]]], abs=0.051)
        assert each["percent"] == pytest.approx(true_cover(plot.mask)[each["label"]], abs=12)
    expect(figures.locator(".note")).to_have_text(cover["progress"]["advice"])
    expect(page.locator(".enough:visible")).to_have_count(0)
    expect(page.locator(".history li").first).to_contain_text("Labelled 80 points.")
    expect(page.locator(".news")).to_have_count(0)

    project.open(page, "export?kind=plot")
    assert len(read_csv(download(page, "Download the points", tmp_path))) == 80


def test_the_close_up_shows_the_point_and_the_map_is_blank_around_it(page, meadow):
    plot = Plot(meadow)
    page.route("**/points", lambda route: None)  # so that the photo arrives first
    meadow.open_plot(page, plot.record, "cover")
    expect(page.locator(".picture img")).to_have_js_property("naturalWidth", 320)
    page.unroute("**/points")
    expect(table_rows(page, "Cover")).to_have_count(3)
    expect(page.locator(".close-up p")).to_have_text("")
    for point in plot.dealt[:3]:
        x, y = point["x"], point["y"]
        far = [(x + 160) % 320, y]
        wait_until(lambda far=far: cover_map_colours(page, [far], plot.image.size)[0])
        near = [[x + across, y + down] for across in (-19, 0, 19) for down in (-19, 0, 19)]
        assert set(cover_map_colours(page, near, plot.image.size)) == {None}
        middle = "canvas => [...canvas.getContext('2d').getImageData(360, 360, 1, 1).data]"
        photo = """(image, [x, y]) => {
            const context = new OffscreenCanvas(1, 1).getContext("2d");
            context.drawImage(image, -x, -y);
            return [...context.getImageData(0, 0, 1, 1).data];
        }"""
        wanted = page.locator(".picture img").evaluate(photo, [x, y])
        assert page.locator(".close-up canvas").evaluate(middle) == pytest.approx(wanted, abs=15)
        page.keyboard.type(plot.keys(plot.truth([point])))


def test_no_key_is_lost_while_the_service_is_away(page, meadow):
    plot = Plot(meadow)
    plot.open(page)
    truth = plot.truth(plot.dealt[:12])

    def lose_the_answer(route):
        route.fetch()
        page.route("**/points*", lambda later: later.abort())
        route.abort()

    page.route("**/points*", lose_the_answer, times=1)
    page.keyboard.type(plot.keys([next(name for name in LABELS if name != truth[0])]))
    says(page, "will be sent again")
    page.keyboard.press("Backspace")
    page.keyboard.type(plot.keys(truth[:5]) + "?" + plot.keys(truth[6:11]))
    page.keyboard.type("xjdu")  # these are no label's, and do nothing here
    for _ in range(3):
        page.keyboard.down(plot.keys(truth[11:]))  # a held key counts once
    page.keyboard.up(plot.keys(truth[11:]))
    tally(page, "What is at point 13?")
    button(page, "Species").click()
    expect(page.get_by_role("slider")).to_be_visible()
    page.unroute("**/points*")
    expect(page.locator("#saving")).to_have_text("")
    wait_until(lambda: len(plot.saved_names()) == 12)
    assert plot.saved_names() == [*truth[:5], None, *truth[6:]]
    assert meadow.now(plot.record)["status"] == "unchecked"


def test_anothers_labels_are_never_overwritten(page, meadow):
    plot = Plot(meadow)
    plot.open(page)
    theirs = [{"id": plot.dealt[0]["id"], "label": plot.labels()[MOSS]["id"]}]
    meadow.api("Bo").post(plot.address, revision=0, random=theirs)
    page.route("**/points*", lambda route: None)
    page.keyboard.type(plot.keys([LITTER, GRASS, GRASS]))
    page.unroute("**/points*")
    says(page, "Theirs holds")
    tally(page, f"3 points, the last as {GRASS}. Saved.")
    assert plot.saved_names() == [MOSS, GRASS, GRASS]


def test_extra_clicks_mend_the_map_on_a_phone(new_page, meadow):
    plot = Plot(meadow)
    page = plot.open(new_page(**PHONE))
    page.get_by_label("Add a label").fill(MARKUP)
    button(page, "Add").tap()
    expect(page.get_by_role("group", name="Labels").get_by_role("button").last).to_contain_text(MARKUP)
    assert fits_its_width(page)
    page.get_by_text("Rename labels").tap()
    button(page, f"Remove {MARKUP}").tap()
    says(page, "Removed the label")

    wrong = next(name for name in LABELS if name != LABELS[plot.mask[60, 80]])
    button(page, "Mend the map").tap()
    page.locator(".picture").scroll_into_view_if_needed()
    page.touchscreen.tap(*on_picture(page, 0.25, 0.25))
    button(page.get_by_role("group", name="Labels"), wrong).tap()
    tally(page, f"1 extra click, the last as {wrong}. Saved.")
    (click,) = plot.saved()["points"]
    assert (click["x"], click["y"], click["is_random"]) == pytest.approx((80, 60, False), abs=2)
    place = [[click["x"], click["y"]]]
    wait_until(lambda: cover_map_colours(page, place, plot.image.size) == [cover_swatches(page).get(wrong, "")])
    button(page, "Undo the last point").tap()
    wait_until(lambda: not plot.saved()["points"])


def test_a_reader_sees_the_cover_and_a_writer_measures_all_plots(new_page, meadow):
    plot = Plot(meadow)
    reader = meadow.open_plot(new_page(), plot.record, "cover", "reader")
    expect(table_rows(reader, "Cover")).to_have_count(3)
    expect(reader.locator(".labeller")).to_have_count(0)
    expect(button(reader, "Measure all plots")).to_have_count(0)

    page = new_page()
    alter(page, "**/cover", lambda cover: cover | {"progress": cover["progress"] | {"enough": True}})
    plot.open(page)
    tally(page, "More random points would add little.")
    button(page, "Measure all plots").click()
    expect(page.locator(".job .standing")).to_have_text("Done")
    expect(button(page, "Measure all plots")).to_have_count(0)
    assert len(meadow.now(plot.record)["plot"]["cover"]) == 3


def test_taking_labels_back_in_the_history_deals_the_point_again(page, meadow):
    plot = Plot(meadow)
    plot.open(page).keyboard.type(plot.keys([MOSS]))
    button(page, "Take back: Labelled 1 point.").click()
    tally(page, "What is at point 1?")
    page.keyboard.type(plot.keys([LITTER]))
    tally(page, f"1 point, the last as {LITTER}. Saved.")
    assert plot.saved_names() == [LITTER]
