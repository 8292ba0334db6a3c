"""A browser that opens a report, and checks that it loads nothing else."""

import shutil

import pytest


@pytest.fixture(scope="module")
def show():
    playwright = pytest.importorskip("playwright.sync_api", reason="needs the extra 'dev'")
    if not shutil.which("chromium"):
        pytest.skip("needs chromium")
    with playwright.sync_playwright() as driver:
        browser = driver.chromium.launch(executable_path=shutil.which("chromium"))

        def opened(path):
            page, events = browser.new_context(offline=True).new_page(), []
            page.on("request", lambda request: events.append(request.url))
            page.on("pageerror", lambda error: events.append(str(error)))
            page.on("console", lambda message: events.append(message.text))
            page.goto(path.as_uri())
            assert [event for event in events if not event.startswith("data:")] == [path.as_uri()]
            assert page.evaluate("[...document.images].every((image) => image.naturalWidth > 0)")
            return page

        yield opened
