"""Teaching a species from a plot, in a real browser."""

import pytest
from playwright.sync_api import expect

from browser import SEEDS, button, link, on_picture, pick_name, says
from kit import PLANTS, draw_plot

pytest_plugins = ["browser"]

DAISY, NEW = PLANTS[0], "Rara avis"


def test_boxes_and_points_are_named_removed_and_learned(new_page, meadow):
    record = meadow.add_plot(draw_plot(0, 3, next(SEEDS)))
    page = meadow.open_plot(new_page(), record)
    button(page, "Teach").click()
    rows, photo = page.get_by_role("list", name="Marked plants").locator("li"), page.get_by_role("application")
    pick_name(page, DAISY, DAISY)
    says(page, "Mark the plant on the photo first.")
    page.get_by_placeholder("Part of a name").fill("")

    page.mouse.move(*on_picture(page, 0.9, 0.5))
    page.mouse.down()
    page.mouse.move(*on_picture(page, 0.6, 0.1), steps=2)
    page.mouse.up()
    expect(page.get_by_placeholder("Part of a name")).to_be_focused()
    pick_name(page, NEW, "As typed")
    expect(photo).to_be_focused()
    page.mouse.click(*on_picture(page, 0.75, 0.8))
    button(page, f"{NEW} again").click()
    expect(photo).to_be_focused()

    for key in ["ArrowLeft"] * 35 + ["Shift+ArrowRight"] * 3 + ["Enter"]:
        page.keyboard.press(key)
    page.keyboard.type("bellis per\n")
    expect(page.get_by_role("list", name="Suggestions").get_by_role("button").first).to_be_focused()
    page.keyboard.press("Enter")
    expect(rows.locator("i")).to_have_text([NEW, NEW, DAISY])
    box, point, typed = meadow.now(record)["plot"]["marks"]
    assert box["box"] == pytest.approx([360, 60, 540, 300], abs=2)
    assert point["point"] == pytest.approx([450, 480], abs=2)
    left, top, right, bottom = typed["box"]
    assert right < 300 and right - left > bottom - top > 16

    reader = meadow.open_plot(new_page(viewport={"width": 340, "height": 800}), record, "teach", "reader")
    expect(reader.locator(".mark:visible")).to_have_count(3)
    expect(reader.get_by_role("application").or_(reader.get_by_role("button", name="Remove"))).to_have_count(0)

    button(page, f"Remove mark 3, {DAISY}").click()
    expect(rows).to_have_count(2)
    link(page.locator(".review"), "Learn").click()
    button(page, "Learn now").click()
    lesson = page.get_by_role("list", name="Lessons").locator("li").first
    expect(lesson).to_contain_text("2 marked plants")
    expect(lesson).to_contain_text(NEW)


def test_a_tool_that_was_left_takes_no_typing_while_the_service_is_slow(page, meadow):
    meadow.open_plot(page, meadow.add_plot(draw_plot(0, 3, next(SEEDS))))
    expect(page.get_by_label("Add a missed species")).to_be_visible()
    page.route("**/records/*", lambda route: None)
    button(page, "Teach").click()
    expect(button(page, "Teach")).to_have_attribute("aria-pressed", "true")
    expect(page.get_by_placeholder("Part of a name")).to_have_count(0)
    page.unroute("**/records/*")
    expect(page.get_by_label("Name the plant")).to_be_visible()
