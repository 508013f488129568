"""The Fungi and Models pages, errors and the API key, in a real browser."""

import re

import pytest
from playwright.sync_api import expect

from browser import PREFIX, alter, answer_to, button, choose, fits_its_width, upload
from kit import FUNGI, Server, draw, encode
from project_kit import KEY

pytest_plugins = ["browser"]

DEATH_CAP = upload("cap.jpg", encode(draw(0, 50)))
MARKUP = "<img src=x onerror=alert(1)>"


def identify(page, *photos):
    choose(page, "Choose photos", photos)
    return answer_to(page, button(page, "Identify").click)


def test_an_answer_shows_its_ranking_warning_and_evidence(page, server):
    page.goto(server.url)
    answer = identify(page, DEATH_CAP, upload("gills.tif", encode(draw(0, 51), "TIFF")))

    expect(page.locator("#fungi-photos li")).to_have_text(["×", "gills.tif×"])  # a browser can't show TIFF
    expect(page.locator(".answer h2")).to_have_text(answer["summary"])
    expect(page.locator(".answer h2")).to_be_focused()
    expect(page.locator(".poison-warning")).to_contain_text("Amanita phalloides")
    expect(page.locator(".answer .notice")).to_have_text(answer["notice"])
    expect(page.locator(".shortlist i")).to_have_text(answer["shortlist"])
    expect(page.locator(".candidates i")).to_have_text([each["species"] for each in answer["predictions"]])
    flagged = [each["species"] for each in answer["predictions"] if each["known_poisonous"]]
    expect(page.locator(".candidates summary:has(.poisonous) i")).to_have_text(flagged)
    widths = page.locator(".bar").evaluate_all(
        "bars => bars.map(bar => parseFloat(getComputedStyle(bar, '::before').width) / bar.clientWidth)"
    )
    assert all(
        abs(width - each["probability"]) < 0.02 for width, each in zip(widths, answer["predictions"], strict=True)
    )
    assert not re.search(r"\bsafe|edible|[✓✔✅]", page.inner_text("body"), re.IGNORECASE)

    page.locator(".candidates summary").first.press("Enter")
    reference = page.locator(".evidence li").first
    expect(reference).to_contain_text("Wildkey's tests")
    expect(reference.locator("img")).not_to_have_js_property("naturalWidth", 0)
    expect(reference.get_by_role("link")).to_have_attribute("href", answer["predictions"][0]["evidence"][0]["source"])
    expect(reference.get_by_role("link")).to_have_attribute("rel", "noopener noreferrer")

    button(page, "Remove gills.tif").click()
    expect(page.locator(".answer")).to_have_count(0)


def test_dropped_photos_and_a_regional_list_on_a_phone(new_page, server):
    page = new_page(viewport={"width": 340, "height": 700}, is_mobile=True, has_touch=True)
    page.goto(server.url)
    expect(button(page, "Take a photo")).to_be_visible()
    dropped = page.evaluate_handle(
        "bytes => { const data = new DataTransfer(); data.items.add(new File([new Uint8Array(bytes)], 'a.jpg'));"
        " return data }",
        list(DEATH_CAP["buffer"]),
    )
    page.dispatch_event("#fungi-picker", "drop", {"dataTransfer": dropped})
    page.locator("#fungi-regional summary").click()
    page.get_by_role("textbox").fill(f"Boletus edulis\n{MARKUP}")
    button(page, "Identify").click()

    expect(page.locator(".candidates i")).to_have_text(["Boletus edulis"])
    expect(page.locator(".unknown-names")).to_have_text(MARKUP)
    expect(page.locator(".poison-warning")).to_contain_text("Amanita phalloides")
    assert fits_its_width(page)


def test_an_unfamiliar_photo_and_other_peoples_text(page, server):
    answer = server.fungus(DEATH_CAP["buffer"]).json() | {"unfamiliar": True, "verdict": None}
    reference = {"similarity": 0.5, "author": MARKUP, "source": "javascript:alert(1)", "thumbnail": "/elsewhere.jpg"}
    answer["predictions"][0] |= {"species": MARKUP, "evidence": [reference]}
    page.route("**/fungi/observations", lambda route: route.fulfill(json=answer))
    page.goto(server.url)
    identify(page, DEATH_CAP)

    expect(page.locator(".answer")).to_contain_text("Unfamiliar photo")
    expect(page.locator(".answer .notice")).to_be_visible()
    expect(page.locator(".shortlist")).to_have_count(0)
    best = page.locator(".candidates > li").first
    expect(best.locator("i")).to_have_text(MARKUP)
    expect(best).to_contain_text(f"Photo: {MARKUP}")
    expect(best.locator("a, img")).to_have_count(0)


def test_errors_are_plain_and_a_busy_service_is_retried(page, server):
    page.goto(server.url)
    choose(page, "Choose photos", upload("notes.jpg", b"not a photo"))
    button(page, "Identify").click()
    problem = page.locator("#fungi-status [role=alert]")
    expect(page.locator("#fungi-refused")).to_contain_text(
        server.fungus(b"not a photo", name="notes.jpg").json()["detail"]
    )
    expect(button(page, "Identify")).to_be_disabled()

    def busy(seconds):
        return lambda route: route.fulfill(status=503, headers={"Retry-After": seconds}, json={"detail": "Busy."})

    button(page, "New specimen").click()
    choose(page, "Choose photos", DEATH_CAP)
    page.route("**/fungi/observations", busy("30"), times=1)
    button(page, "Identify").click()
    expect(page.locator("#fungi-status")).to_have_text("Busy. Trying again in 30 s (1 of 4).")

    page.route("**/fungi/observations", busy("0"), times=7)
    button(page, "Identify").click()
    expect(problem).to_contain_text("Busy.")  # after five refusals
    button(page, "Try again").click()
    expect(page.locator(".answer")).to_be_visible()  # after two more

    page.route("**/fungi/observations", lambda route: route.abort())
    button(page, "Identify").click()
    expect(problem).to_contain_text("can't be reached")
    expect(page.locator(".answer")).to_have_count(0)


def test_a_refused_file_is_marked_and_the_others_go_on(page, server):
    page.goto(server.url)
    answer = identify(page, upload("image.jpg", DEATH_CAP["buffer"]), upload("image.jpg", b"not a photo"))
    assert answer["predictions"][0]["species"] == FUNGI[0]
    expect(page.locator("#fungi-photos .refused")).to_have_text("image (2).jpg×")
    expect(page.locator("#fungi-refused")).to_contain_text("left out")
    expect(button(page, "Try again")).to_have_count(0)
    assert identify(page, DEATH_CAP)["views_used"] == 2 * answer["views_used"]


def test_emptying_the_list_asks_again_and_the_answer_leaves_the_focus_alone(page, server):
    page.goto(server.url)
    page.locator("#fungi-regional summary").click()
    page.get_by_role("textbox").fill("Boletus edulis")
    identify(page, DEATH_CAP)
    expect(page.locator(".candidates i")).to_have_text(["Boletus edulis"])
    page.get_by_role("textbox").fill("")
    expect(page.locator(".candidates i")).to_have_count(len(FUNGI))
    expect(page.get_by_role("textbox")).to_be_focused()


def test_a_finds_date_and_place_are_sent_and_cleared_for_the_next(page, server):
    page.goto(server.url)
    page.locator("#fungi-circumstances summary").click()
    for label, text in {"Date": "2026-09-20", "Latitude": "55,68", "Longitude": "-3.19", "Habitat": "a&b"}.items():
        page.get_by_label(label, exact=True).fill(text)
    with page.expect_request("**/observations?date=2026-09-20&latitude=55.68&longitude=-3.19&habitat=a%26b"):
        identify(page, DEATH_CAP)
    expect(page.locator(".prior")).to_contain_text("only the photos counted")
    button(page, "New specimen").click()
    expect(page.get_by_label("Latitude")).to_have_value("")


def test_a_poisonous_match_looks_unlike_a_remote_candidate_and_no_photos_are_promised(page, server):
    answer, looks = server.fungus(DEATH_CAP["buffer"]).json(), set()
    for prediction in answer["predictions"]:
        prediction["evidence"] = [{"similarity": 0.5}]
    page.route("**/fungi/observations", lambda route: route.fulfill(json=answer))
    page.goto(server.url)
    assert "reference photo" not in page.inner_text("body")
    for level in ("match", "possible"):
        answer |= {"poison_level": level, "poison_warning": f"It is a {level}."}
        identify(page, DEATH_CAP)
        expect(warning := page.locator(".poison-warning")).to_contain_text(level)
        looks.add(warning.evaluate("note => getComputedStyle(note).backgroundColor"))
    assert len(looks) == 2 and "reference photo" not in page.inner_text("body")
    expect(page.locator(".candidates details")).to_have_count(0)


def test_names_that_the_model_lacks_and_species_known_by_name_only(page, server):
    answer = server.fungus(DEATH_CAP["buffer"]).json()
    answer["other_species"] = [{"species": "Amanita virosa", "known_poisonous": True, "lead": 0.1}]
    answer["predictions"][1] |= {"reference_photos": 0, "evidence": []}
    page.route("**/fungi/observations", lambda route: route.fulfill(json=answer))
    page.goto(server.url)
    identify(page, DEATH_CAP)
    expect(page.locator(".other-species li")).to_have_text("Amanita virosa Poisonous")
    expect(page.locator(".candidates > li").nth(0)).to_contain_text("Known from 4 photos")
    expect(page.locator(".candidates > li").nth(1)).to_contain_text("Known by name only")


@pytest.fixture(scope="module")
def guarded_server(fungi_bundle):
    """With a key, under a path prefix, and with plots switched off."""
    with Server("--fungi", fungi_bundle, "--plants", "none", api_key=KEY, root_path=PREFIX) as running:
        yield running


def test_the_key_given_after_a_cancel_loads_the_models(page, guarded_server):
    page.goto(f"{guarded_server.url}{PREFIX}/")
    button(page, "Cancel").click()
    expect(page.locator("#service-status")).to_contain_text("needs its API key")
    choose(page, "Choose photos", DEATH_CAP)
    button(page, "Identify").click()
    page.get_by_label("API key", exact=True).fill(KEY)
    button(page, "Use this key").click()
    expect(page.locator(".answer")).to_be_visible()
    expect(page.locator("#model-cards")).to_contain_text("tiny-fungi")
    expect(page.locator("#service-status")).to_have_text("")


def test_a_model_is_chosen_and_its_search_offers_only_what_it_has(page, server):
    def with_another(body):
        return {
            "models": [each | {"default": False} for each in [body["models"][0] | {"name": "a&b"}, *body["models"]]]
        }

    taxa = [{"species": "Imleria badia", "search_names": ["Imleria badia", "Boletus badius"]}, {"species": "Boletus"}]
    alter(page, "**/models", with_another)
    page.route("**/fungi/species?model=a%26b", lambda route: route.fulfill(json=taxa))
    page.goto(server.url)
    choose(page, "Choose photos", DEATH_CAP)
    chooser = page.get_by_role("combobox", name="Model")
    assert answer_to(page, lambda: chooser.select_option("tiny-fungi"))["model"]["name"] == "tiny-fungi"
    chooser.select_option("a&b")
    expect(page.locator("#fungi-status")).to_contain_text("No model for fungi is named 'a&b'")

    page.get_by_role("link", name="Models").click()
    card = page.get_by_role("article", name="Fungi model a&b")
    expect(card.get_by_role("searchbox")).to_have_attribute("placeholder", "Species or other name")
    card.get_by_role("searchbox").fill("boletus badius")
    expect(card.locator("li i")).to_have_text(["Imleria badia"])


def test_the_key_under_a_path_prefix_with_a_job_switched_off(page, guarded_server):
    addresses = []
    page.on("request", lambda request: addresses.append(request.url))
    page.goto(home := f"{guarded_server.url}{PREFIX}/")
    button(page, "Cancel").click()
    button(page, "Try again").click()
    key = page.get_by_label("API key", exact=True)
    key.fill("wrong")
    key.press("Enter")
    expect(page.get_by_text("That key wasn't accepted.")).to_be_visible()
    key.fill(KEY)
    key.press("Enter")
    expect(page.locator("[data-model-of=fungi]")).to_contain_text("tiny-fungi")

    page.reload()
    assert identify(page, DEATH_CAP)["predictions"][0]["species"] == FUNGI[0]
    assert page.evaluate("[Object.values(sessionStorage), localStorage.length]") == [[KEY], 0]
    page.get_by_role("link", name="Plot", exact=True).click()
    expect(page.locator("[data-page=plot]").get_by_text("switched off")).to_be_visible()
    expect(button(page, "Choose a photo")).to_have_count(0)
    assert all(address.startswith(home) and KEY not in address for address in addresses if address.startswith("http"))


def test_a_demonstration_says_so_and_8000_species_can_be_searched(page, server):
    alter(page, "**/models", lambda body: {"models": [each | {"demonstration": True} for each in body["models"]]})
    alter(page, "**/plants/species?*", lambda taxa: taxa + [{"species": f"Isoëtes n{n}"} for n in range(7994)])
    page.goto(server.url)
    expect(page.locator("[data-model-of=fungi]")).to_contain_text("This is a demonstration model.")

    page.get_by_role("link", name="Models").click()
    card = page.get_by_role("article", name="Plants model")
    expect(card).to_contain_text("8,000 of 8,000 species")
    expect(card.locator("li")).to_have_count(100)
    button(card, "Show more").click()
    expect(card.locator("li")).to_have_count(200)
    card.get_by_role("searchbox").fill("fabaceae")
    expect(card.locator("li i")).to_have_text(["Trifolium pratense", "Trifolium repens"])
    card.get_by_role("searchbox").fill("ISOETES 7993")
    expect(card.locator("li i")).to_have_text(["Isoëtes n7993"])
