"""What the two tutorials' scripts share: a served project in a browser, and pictures of its page."""

import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from playwright.sync_api import Page, expect, sync_playwright

from kit import ROOT, Server

PICTURES = ROOT / "docs/pictures"
WIDTH = 1100
_PATIENCE = 600_000  # milliseconds; the real starters are slow on a CPU


@contextmanager
def page_of(*serve_options: str | Path) -> Iterator[Page]:
    with Server(*serve_options) as server, sync_playwright() as playwright:
        expect.set_options(timeout=_PATIENCE)
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
        page = browser.new_page(base_url=server.url, viewport={"width": WIDTH, "height": 900}, locale="en-GB")
        page.set_default_timeout(_PATIENCE)
        yield page


def photograph(page: Page, name: str, height: int, top: int = 0) -> None:
    """Save `height` pixels of the page, once the photos in them have loaded."""
    page.set_viewport_size({"width": WIDTH, "height": top + height})
    page.mouse.move(0, 0)
    page.evaluate("scrollTo(0, 0); document.querySelector('#saving').style.opacity = 0")
    page.wait_for_timeout(3000)
    clip = {"x": 0.0, "y": top, "width": WIDTH, "height": height}
    page.screenshot(path=PICTURES / f"{name}.jpg", quality=65, clip=clip)
