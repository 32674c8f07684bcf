"""What the browser's tests do to a page."""

import os
import re
from pathlib import Path

from axe_playwright_python.sync_playwright import Axe
from playwright.sync_api import expect

MARKUP = "<img src=x onerror=alert(1)>'$(exit)"
PHONE = {"viewport": {"width": 390, "height": 760}, "is_mobile": True, "has_touch": True}
ENDLESS = {"params": {"epochs": 10**6}}


def button(page, name):
    return page.get_by_role("button", name=name, exact=True)


def link(page, name):
    return page.get_by_role("link", name=name, exact=True)


def labelled(page, label):
    return page.get_by_label(label, exact=True)


def sees(page, text):
    expect(page.get_by_text(text).first).to_be_visible()


def unfold(page, title):
    summary = page.locator("summary", has_text=title)
    if summary.locator("..").get_attribute("open") is None:
        summary.click()


def choose(page, name, content):
    file = {"name": name, "mimeType": "text/plain", "buffer": content}
    if isinstance(content, str):
        file["buffer"] = content.encode()
    page.locator(".drop input").set_input_files(file)


def sign_in(page, token):
    labelled(page, "Token").fill(token)
    page.keyboard.press("Enter")


def shown_id(page, section):
    """Wait for the page of a record, and return its id."""
    page.wait_for_url(re.compile(rf"#/{section}/\w+_\w+$"))
    return page.url.rpartition("/")[2]


def started(page, api):
    """Press Start, and return the job once it has ended."""
    button(page, "Start training").click()
    return api.job({"id": shown_id(page, "jobs")}, wait=60)


def traces(page, title):
    """Return the series that a chart has drawn."""
    chart = page.get_by_role("img", name=title).first
    expect(chart.locator(".trace").first).to_be_attached()
    return chart.evaluate("chart => chart.data")


def downloaded(page, control):
    with page.expect_download() as download:
        control.click()
    return download.value.path().read_bytes()


def check(page, name):
    """Require that the page fits its window and that axe-core finds no serious fault."""
    expect(page.locator(".working, .plot > :not(.js-plotly-plot)")).to_have_count(0)
    width = page.viewport_size["width"]
    assert page.evaluate("document.documentElement.scrollWidth") <= width, f"{name} overflows"
    if folder := os.environ.get("FITYARD_SCREENSHOTS"):
        page.wait_for_timeout(500)
        page.screenshot(path=Path(folder) / f"{name}.png", full_page=True)
    found = Axe().run(page, options={"resultTypes": ["violations"], "preload": False}).response
    serious = [one for one in found["violations"] if one["impact"] in ("serious", "critical")]
    assert not serious, [(name, one["id"], one["nodes"][0]["html"]) for one in serious]
