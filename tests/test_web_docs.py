"""The API docs, in a real browser. The `page` fixture fails a test that asks another host for anything."""

from playwright.sync_api import expect

from browser import PREFIX, answer_to, button, upload
from kit import FUNGI, draw, encode
from project_kit import KEY

pytest_plugins = ["browser"]


def test_several_photos_are_sent_with_the_key(page, project):
    photos = [encode(draw(2, seed)) for seed in (50, 51)]
    page.goto(f"{project.server.url}{PREFIX}/docs")
    page.locator(".auth-wrapper button").click()
    page.locator(".modal-ux input").fill(KEY)
    page.locator(".modal-ux button.authorize").click()
    button(page, "Close").last.click()

    page.get_by_text("Name one fungus").click()
    pickers = page.locator("input[type=file]")
    expect(pickers).to_have_count(1)
    page.locator(".json-schema-form-item-add").click()
    for position, photo in enumerate(photos):
        pickers.nth(position).set_input_files(upload(f"{position}.jpg", photo))
    answer = answer_to(page, button(page, "Execute").click)

    assert answer["predictions"][0]["species"] == FUNGI[2]
    direct = project.server.fungus(*photos, headers={"Authorization": f"Bearer {KEY}"}).json()
    assert (answer["views_used"], answer["regional"]) == (direct["views_used"], None)
    expect(page.locator(".live-responses-table")).to_contain_text(FUNGI[2])


def test_without_a_key_none_is_asked_for(page, server):
    page.goto(f"{server.url}/docs")
    expect(page.get_by_text("List the plants in a plot")).to_be_visible()
    expect(page.locator(".auth-wrapper")).to_have_count(0)
