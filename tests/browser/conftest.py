import os
import shutil

import pytest
from playwright.sync_api import expect, sync_playwright

QUIET = "--disable-gpu --disable-quic --no-first-run --disable-background-networking --disable-component-update --disable-sync"  # noqa: E501
MISSING = "Chromium is not on PATH. Install it to run the browser tests."

expect.set_options(timeout=30_000)


@pytest.fixture(scope="module")
def chromium():
    """Not for the session: while Playwright is open, its event loop keeps this thread from running another."""
    if not (program := shutil.which("chromium") or shutil.which("chromium-browser")):
        assert not os.environ.get("CI"), MISSING
        pytest.skip(MISSING)
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=program, args=QUIET.split())
        yield browser
        browser.close()


@pytest.fixture
def browse(chromium):
    """`browse(link)` gives a signed-in page. An error in its console, or a request elsewhere, fails the test."""
    contexts, faults = [], []

    def start(link, *, allowed=(), **options):
        address = link.partition("signin")[0]
        contexts.append(context := chromium.new_context(base_url=address, **options))
        page = context.new_page()
        page.on("console", lambda line: any(word in line.text for word in allowed) or faults.append(line.text))
        page.on("pageerror", lambda error: faults.append(error))
        page.on("dialog", lambda dialog: (faults.append(dialog.message), dialog.dismiss()))
        page.on("request", lambda request: request.url.startswith(address) or faults.append(request.url))
        scripted = options.get("java_script_enabled", True)
        if scripted:
            page.clock.install()
        page.goto(link, wait_until="commit")
        if not scripted:
            page.get_by_role("button", name="Open the dashboard").click()
        page.wait_for_url(address)
        return page

    yield start
    for context in contexts:
        context.close()
    assert not faults
