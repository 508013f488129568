"""The Plot page, which stores nothing, in a real browser."""

from functools import partial

import numpy as np
import pytest
from playwright.sync_api import expect

from browser import (
    alter,
    answer_to,
    button,
    choose,
    corner,
    cover_figures,
    cover_map_colours,
    cover_swatches,
    drag_corner,
    fits_its_width,
    link,
    listed,
    table_rows,
    upload,
)
from cover_kit import cover_plot
from kit import PLANTS, draw_plot, encode, wait_until
from wildkey.cover.answer import CoverMap
from wildkey.photos.regions import Region

pytest_plugins = ["browser"]

DAISY, GRASS = PLANTS[0], PLANTS[3]
MEADOW = draw_plot(0, 3)


def names(species):
    return [each["species"] for each in species]


def survey(page, server, photo=None):
    page.goto(f"{server.url}/#plot")
    answer = answer_to(page, lambda: choose(page, "Choose a photo", photo or upload("meadow.jpg", encode(MEADOW))))
    expect(listed(page)).to_have_text(names(answer["species"]))
    return answer


def test_the_map_the_boxes_and_the_slider(page, server):
    answer = survey(page, server, upload("meadow.tif", encode(MEADOW, "TIFF")))
    assert {DAISY, GRASS} <= set(names(answer["species"]))
    expect(page.locator(".picture img")).to_have_js_property("naturalWidth", 600)
    expect(page.locator(".review .notice")).to_contain_text(answer["notice"])
    assert "share" not in page.locator(".plot-species").first.inner_text()

    page.locator(".choose", has_text=GRASS).click()
    boxes = page.locator(".box").evaluate_all(
        "all => all.map(box => box.getBBox()).map(b => [b.x, b.y, b.x + b.width, b.y + b.height])"
    )
    assert boxes == next(each["boxes"] for each in answer["species"] if each["species"] == GRASS)

    for key in ("End", "Home"):
        answer = answer_to(page, partial(page.get_by_role("slider").press, key))
        assert answer["settings"]["threshold"] == (key == "End")
        expect(listed(page)).to_have_text(names(answer["species"]))
    expect(page.get_by_role("slider")).to_be_focused()

    close_call = max(0.01, round(answer["species"][0]["score"] - 0.01, 2))
    answer = answer_to(page, lambda: page.get_by_role("slider").fill(str(close_call)))
    borderline = names(each for each in answer["species"] + answer["below_threshold"] if each["borderline"])
    assert borderline
    expect(page.locator("li:has(.borderline) i")).to_have_text(borderline)


def test_corners_move_the_map(page, server):
    survey(page, server)
    dragged = answer_to(page, lambda: drag_corner(page, "Top left", (0.2, 0.3)))
    assert dragged["corners"][0] == pytest.approx([120, 180], abs=2)
    expect(button(page, "Use the whole photo")).to_be_visible()
    answer = answer_to(page, lambda: corner(page, "Bottom right").press("Shift+ArrowUp"))
    assert answer["corners"] == [dragged["corners"][0], [600, 0], [600, 570], [0, 600]]
    expect(page.locator("#plot-status")).to_have_text("")

    # The first species is painted on the very cells that the service meant.
    columns, rows, cells = answer["map"].values()
    centres = np.array([[(at % columns + 0.5) / columns, (at // columns + 0.5) / rows, 1] for at in range(len(cells))])
    points = centres @ Region(tuple(map(tuple, answer["corners"]))).homography().T
    painted = page.locator(".area").evaluate_all(
        "(all, points) => all.map(area => points.map(([x, y, w]) => area.isPointInFill(new DOMPoint(x / w, y / w))))",
        points.tolist(),
    )
    assert [cell == 0 for cell in cells] in painted

    frame = page.locator(".frame").get_attribute("d")
    drag_corner(page, "Top left", (0.8, 0.8))
    expect(page.locator("#plot-status")).to_contain_text("Those corners don't outline a frame.")
    expect(page.locator(".frame")).to_have_attribute("d", frame)
    assert answer_to(page, button(page, "Use the whole photo").click)["corners"][0] == [0, 0]


def test_without_a_project_nothing_is_stored_and_the_page_says_how_to_start_one(new_page, server):
    page = new_page(viewport={"width": 340, "height": 800})
    survey(page, server)
    expect(page.get_by_text("wildkey serve --project FOLDER")).to_be_visible()
    expect(link(page, "Records")).to_have_count(0)
    assert page.evaluate("localStorage.length + sessionStorage.length") == 0
    assert fits_its_width(page)


def cover_after(page, action):
    with page.expect_response("**/plants/cover*") as reply:
        action()
    answer = reply.value.json()
    expect(table_rows(page, "Cover").locator("th")).to_have_text([each["label"] for each in answer["cover"]])
    figures = [[each["percent"], each["low"], each["high"]] for each in answer["cover"]]
    wait_until(lambda: np.allclose(cover_figures(page) or np.nan, figures, atol=0.051))
    return answer


def test_cover_follows_the_frame_and_is_painted_where_the_service_meant(page, meadow):
    image, _ = cover_plot(9)
    meadow.open(page, "plot")
    expect(page.locator("[data-model-of=cover]")).to_have_text("Cover model tiny-cover knows 3 labels.")
    cover_after(page, lambda: choose(page, "Choose a photo", upload("plot.jpg", encode(image))))
    answer = cover_after(page, lambda: drag_corner(page, "Top left", (0.3, 0.2)))
    assert answer["corners"][0] == pytest.approx([96, 48], abs=2)

    cells = CoverMap(**answer["map"]).cells()
    rows, columns = np.random.default_rng(0).integers(cells.shape, size=(200, 2)).T
    centres = np.c_[(columns + 0.5) / cells.shape[1], (rows + 0.5) / cells.shape[0], np.ones(200)]
    x, y, w = Region(tuple(map(tuple, answer["corners"]))).homography() @ centres.T
    swatches = cover_swatches(page)
    wanted = [swatches[answer["cover"][cell]["label"]] for cell in cells[rows, columns]]
    page.wait_for_function("() => document.querySelector('.cover-map').width > 1")
    *painted, outside = cover_map_colours(page, [*np.c_[x / w, y / w].tolist(), [5, 5]], image.size)
    assert np.mean(np.array(painted) == wanted) > 0.97 and len(set(wanted)) == 3 and outside is None

    link(page, "Models").click()
    expect(page.get_by_role("article", name="Cover model tiny-cover").locator("li")).to_have_count(3)


def test_a_service_with_only_a_cover_model(new_page, meadow):
    page = new_page(viewport={"width": 340, "height": 800})
    alter(page, "**/models", lambda body: {"models": [each for each in body["models"] if each["task"] == "cover"]})
    meadow.open(page)
    cover_after(page, lambda: choose(page, "Choose a photo", upload("plot.jpg", encode(cover_plot(9)[0]))))
    answer = cover_after(page, lambda: corner(page, "Top left").press("Shift+ArrowRight"))
    assert answer["corners"][0] == [16, 0] and fits_its_width(page)
