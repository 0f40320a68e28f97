"""The explorer in a real browser."""

import shutil
from contextlib import contextmanager

import pytest
from playwright.sync_api import expect, sync_playwright

expect.set_options(timeout=30_000)
VIEWS = {
    "#users": "Recommended",
    "#items": "Similar items",
    "#new": "Describe it",
    "#features": "Most representative",
    "docs": "Read",
}


@pytest.fixture(scope="module")
def browser():
    path = next(filter(None, map(shutil.which, ["chromium", "chromium-browser", "google-chrome"])), None)
    if path is None:
        pytest.skip("Chromium is not on the PATH")
    with sync_playwright() as playwright, playwright.chromium.launch(executable_path=path) as browser:
        yield browser


@contextmanager
def page_of(browser, client):
    """A page that must raise no error and ask nothing of any other site."""
    faults, home = [], str(client.base_url)
    with browser.new_context(base_url=home) as context:
        page = context.new_page()
        page.on("pageerror", faults.append)
        page.on("console", lambda line: "Content Security Policy" in line.text and faults.append(line.text))
        page.on("request", lambda request: request.url.startswith(home) or faults.append(request.url))
        yield page
    assert faults == []


@pytest.fixture
def page(browser, films):
    with page_of(browser, films[0]) as page:
        yield page


def card(page, name):
    return page.get_by_role("region", name=name, exact=True)


def titles(page):
    return card(page, "Recommended").locator("strong")


def test_by_keyboard_from_a_search_to_a_list_its_reasons_and_a_mute(page, films):
    rec = films[1]
    page.goto("/")
    expect(titles(page)).to_have_count(10)
    page.keyboard.press("/")
    page.keyboard.type("42")
    page.keyboard.press("Enter")
    listed = rec.recommend("42", reasons=True)
    expect(titles(page)).to_have_text(listed["title"].to_list())
    expect(card(page, "Recommended")).to_contain_text(listed["reason"][0])
    expect(card(page, "Taste")).to_contain_text(rec.profile("42")["evidence"][0])

    for _ in range(4):  # Past the two boxes and the first item.
        page.keyboard.press("Tab")
    page.keyboard.press("Enter")
    expect(card(page, "Why this item").get_by_role("link")).to_have_text(listed["title"][1])
    expect(page.locator(".total .value")).to_have_text(f"{listed['score'][1]:.3f}")

    feature = rec.profile("42")["feature"][0]
    mute = card(page, "Taste").get_by_role("button", name=f"Mute {feature}", exact=True)
    mute.press("Enter")
    muted = rec.recommend("42", mute=[feature])["title"].to_list()
    assert muted != listed["title"].to_list()
    expect(titles(page)).to_contain_text(muted)
    expect(mute).to_be_focused()
    page.keyboard.press("Enter")
    expect(titles(page)).to_have_text(listed["title"].to_list())


def test_a_boost_changes_the_list_and_shows_in_the_chart(page, films):
    page.goto("/#users?id=42")
    page.get_by_role("combobox", name="Boost a feature").fill("genres=horror")
    page.get_by_role("option").first.click()
    expect(titles(page)).to_contain_text(films[1].recommend("42", boost=["horror"])["title"].to_list())
    expect(card(page, "Why this item")).to_contain_text("boost: genres=Horror")


def test_an_item_that_does_not_exist_yet_has_an_audience(page, films):
    page.goto("/#new")
    box = page.get_by_role("combobox", name="Add a feature")
    box.fill("genres=horror")
    box.press("Enter")
    users = films[1].audience(features=["horror"])["user"]
    expect(card(page, "Who would want it").locator("strong")).to_have_text([f"User {user}" for user in users])


def test_markup_stays_text(page):
    page.goto("/#items?id=markup")
    expect(page.get_by_role("heading", level=1)).to_have_text("<img src=x onerror=alert(1)>")
    expect(page.locator(".chip").first).to_contain_text("<b>bold</b>")
    page.goto("/#items?id=<b>nothing</b>")
    expect(page.get_by_role("alert")).to_contain_text("<b>nothing</b>")
    assert page.locator("b, main img").count() == 0


def test_every_view_fits_a_narrow_screen(page):
    page.set_viewport_size({"width": 340, "height": 640})
    for view, name in VIEWS.items():
        page.goto(f"/{view}")
        expect(card(page, name)).to_be_visible()
        assert page.evaluate("document.documentElement.scrollWidth") == 340, view


def test_the_api_page_sends_its_example(page, films):
    page.goto("/docs")
    page.get_by_text("/recommend", exact=True).click()
    page.get_by_role("button", name="Send").click()
    expect(page.locator("pre").first).to_contain_text(films[1].recommend("42")["title"][0])


def test_the_token_is_asked_for_until_it_is_right(browser, start):
    with page_of(browser, start(token="sesame")) as page:
        page.goto("/#users?id=ann")
        for token, asking in (("wrong", "needs its token"), ("sesame", "was refused")):
            expect(page.get_by_role("dialog")).to_contain_text(asking)
            page.get_by_label("Token", exact=True).fill(token)
            page.keyboard.press("Enter")
        expect(titles(page).first).to_have_text("s3")
