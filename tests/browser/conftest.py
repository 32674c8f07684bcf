"""Headless Chromium. A console error, or a request to another host, fails a test."""

import shutil

import pytest
from playwright.sync_api import expect, sync_playwright

expect.set_options(timeout=20_000)


@pytest.fixture(scope="module")
def browser():
    if not (program := shutil.which("chromium")):
        pytest.skip("there is no chromium on PATH")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=program, args=["--disable-quic"])


@pytest.fixture
def visit(browser, request):
    """Opens a page of the shared service, or of the one at `url`."""
    faults, contexts = [], []

    def visit(path="", url=None, allowed=(), **options):
        url = url or request.getfixturevalue("service").url
        contexts.append(
            browser.new_context(**{"viewport": {"width": 1280, "height": 800}} | options)
        )
        page = contexts[-1].new_page()
        page.set_default_timeout(20_000)

        def heard(message):
            if message.type == "error" and not any(text in message.text for text in allowed):
                faults.append(message.text)

        page.on("console", heard)
        page.on("pageerror", faults.append)
        page.on("dialog", lambda dialog: dialog.accept())
        page.on(
            "request", lambda r: r.url.startswith((url, "data:", "blob:")) or faults.append(r.url)
        )
        page.goto(f"{url}/{path}")
        page.open = lambda route: page.goto(f"{url}/#/{route}")
        return page

    yield visit
    for context in contexts:
        context.close()
    assert faults == []
