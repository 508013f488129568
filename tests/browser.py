"""Headless Chromium for the web page's tests. A test module lists this one in `pytest_plugins`.

PYTEST_DONT_REWRITE, since those modules import it first.
"""

import itertools
import json
import os
import re
import shutil
from urllib.parse import urlsplit

import pytest
from playwright.sync_api import expect, sync_playwright

from cover_kit import points_table
from kit import encode, wildkey
from project_kit import ServedProject, serve_project

PREFIX = "/lab/wildkey"
SEEDS = itertools.count(5000)  # for photos that no other test has added
MARKUP = "<img src=x onerror=alert(1)>"
PHONE = {"viewport": {"width": 340, "height": 700}, "is_mobile": True, "has_touch": True}
_PATIENCE = 60_000  # milliseconds; only a failing test waits this long


@pytest.fixture(scope="module")
def chromium():
    """Not for the whole session: Playwright's event loop would be in the way of other tests' own."""
    path = next(filter(None, map(shutil.which, ("chromium", "chromium-browser", "google-chrome"))), None)
    if path is None:
        (pytest.fail if os.environ.get("CI") else pytest.skip)("no Chromium is on PATH")
    expect.set_options(timeout=_PATIENCE)
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=path)


@pytest.fixture
def new_page(chromium):
    """Opens pages in fresh profiles. A script error, a CSP violation or an outside request fails the test."""
    contexts, faults = [], []

    def is_outside(url):
        return url.startswith("http") and urlsplit(url).hostname != "127.0.0.1"

    def refuse(route):
        faults.append(f"outside request: {route.request.url}")
        route.abort()

    def open_page(**options):
        contexts.append(context := chromium.new_context(**{"viewport": {"width": 1280, "height": 1100}} | options))
        context.set_default_timeout(_PATIENCE)
        context.route(is_outside, refuse)
        page = context.new_page()
        page.on("pageerror", lambda error: faults.append(str(error)))
        page.on("console", lambda message: "Content Security Policy" in message.text and faults.append(message.text))
        return page

    yield open_page
    for context in contexts:
        context.close()
    assert not faults, faults


@pytest.fixture
def page(new_page):
    return new_page()


class Served(ServedProject):
    """Under a path prefix. Tests share it, so each adds records under a `new_tag` and searches for that."""

    def open(self, page, address="", who="Ann"):
        page.add_init_script(f"sessionStorage.setItem('wildkey.api-key', {json.dumps(self.keys[who])})")
        page.goto(f"{self.server.url}{PREFIX}/#{address}")
        return page

    def add_plot(self, image, **details):
        tag = new_tag()
        self.api().drop({f"{tag}.jpg": encode(image)}, "plants")
        (record,) = self.api().records(q=tag)
        return self.api().edit(record, **details) if details else record

    def open_plot(self, page, record, tool="species", who="Ann"):
        return self.open(page, f"record?uid={record['uid']}&kind=plot&q={record['label']}&tool={tool}", who)

    def now(self, record):
        return self.api().get(f"/records/{record['uid']}")


@pytest.fixture(scope="session")
def project(both_bundles, vit, tmp_path_factory):
    with serve_project(tmp_path_factory.mktemp("page"), *both_bundles, cover_backbone=vit, root_path=PREFIX) as served:
        yield Served(**vars(served))


@pytest.fixture(scope="session")
def meadow(plants_bundle, vit, tmp_path_factory):
    """A project of plots with a cover model, whose plants model may learn."""
    folder = tmp_path_factory.mktemp("meadow")
    wildkey("train", "cover", points_table(folder), "--backbone", vit, "--out", cover := folder / "tiny-cover")
    models = "--fungi", "none", "--plants", plants_bundle, "--cover", cover
    with serve_project(folder, *models, root_path=PREFIX) as served:
        yield Served(**vars(served))


def new_tag():
    return f"t{next(SEEDS)}x"


def upload(name, content):
    return {"name": name, "mimeType": "application/octet-stream", "buffer": content}


def button(page, name):
    return page.get_by_role("button", name=name, exact=True)


def choose(page, name, files):
    with page.expect_file_chooser() as chooser:
        button(page, name).click()
    chooser.value.set_files(files)


def drop(page, folder):
    """A real drop on the Add page. Only the browser itself can make one that holds a folder."""
    expect(button(page, "Choose a folder")).to_be_visible()
    devtools, data = page.context.new_cdp_session(page), {"items": [], "files": [str(folder)], "dragOperationsMask": 1}
    for step in ("dragEnter", "dragOver", "drop"):
        devtools.send("Input.dispatchDragEvent", {"type": step, "x": 200, "y": 300, "data": data})


def download(page, name, folder):
    with page.expect_download() as started:
        button(page, name).click()
    started.value.save_as(path := folder / started.value.suggested_filename)
    return path


def answer_to(page, action):
    """What the service answers to the upload that `action` causes."""
    with page.expect_response(lambda response: response.request.method == "POST" and response.ok) as reply:
        action()
    return reply.value.json()


def job_started_by(page, action):
    with page.expect_response(lambda response: response.request.method == "POST" and "/jobs" in response.url) as reply:
        action()
    return reply.value.json()


def alter(page, pattern, change):
    """Pass the real answers to a GET through `change`."""
    page.route(pattern, lambda route: route.fulfill(json=change(route.fetch().json())))


def listed(page):
    """The species on a plot's list."""
    return page.get_by_role("list", name="Species", exact=True).locator("li:not(.rejected) i")


def pick_name(page, typed, suggestion):
    page.get_by_placeholder("Part of a name").fill(typed)
    page.get_by_role("list", name="Suggestions").get_by_role("button", name=suggestion).first.click()


def says(page, text):
    """Wait for the note about saving."""
    expect(page.locator("#saving")).to_contain_text(text)


def link(page, name):
    return page.get_by_role("link", name=name, exact=True)


def corner(page, name):
    return page.get_by_role("button", name=f"{name} corner")


def on_picture(page, across, down):
    """A place on the screen, from shares of the first picture's width and height."""
    picture = page.locator(".picture").first.bounding_box()
    return picture["x"] + across * picture["width"], picture["y"] + down * picture["height"]


def drag_corner(page, name, to):
    corner(page, name).hover()
    page.mouse.down()
    page.mouse.move(*on_picture(page, *to), steps=2)
    page.mouse.up()


def fits_its_width(page):
    return page.evaluate("document.documentElement.scrollWidth") <= page.viewport_size["width"]


def table_rows(page, name):
    return page.get_by_role("table", name=name, exact=True).locator("tbody tr")


def cover_map_colours(page, points, size):
    """The map's colour at each of a photo's points, as CSS writes it, or None where it is blank."""
    read = """(canvas, [points, width]) => points.map(([x, y]) => {
        const scale = canvas.width / width;
        const [r, g, b, a] = canvas.getContext("2d").getImageData(x * scale, y * scale, 1, 1).data;
        return a ? `rgb(${r}, ${g}, ${b})` : null;
    })"""
    return page.locator(".cover-map").evaluate(read, [points, size[0]])


def cover_swatches(page):
    read = "rows => rows.map(row => [row.querySelector('th').innerText, row.querySelector('.swatch').style.background])"
    return dict(table_rows(page, "Cover").evaluate_all(read))


def cover_figures(page):
    """The numbers in each row of the cover table."""
    return [list(map(float, re.findall(r"[\d.]+", row))) for row in table_rows(page, "Cover").all_inner_texts()]
