"""The machine's own Chromium, headless, and what it did with a page."""

import os
import shutil
from contextlib import contextmanager

HOW_TO_GET = "Chromium is missing: put `chromium` on the PATH, or set CHROMIUM to a browser's path"


def find_chromium():
    names = (os.environ.get("CHROMIUM"), "chromium", "chromium-browser", "google-chrome")
    return next(filter(None, map(shutil.which, filter(None, names))), None)


@contextmanager
def chromium():
    from playwright.sync_api import sync_playwright

    with sync_playwright() as driver:
        browser = driver.chromium.launch(executable_path=find_chromium(), timeout=120_000)
        yield browser
        browser.close()


@contextmanager
def visiting(browser, file, **options):
    """The loaded page, and a list of its console's messages, errors and further requests."""
    page, trouble = browser.new_page(**options), []
    page.on("console", lambda message: trouble.append(message.text))
    page.on("pageerror", lambda error: trouble.append(str(error)))
    page.on("request", lambda asked: asked.url == file.as_uri() or trouble.append(asked.url))
    page.goto(file.as_uri(), timeout=120_000)
    yield page, trouble
    page.close()
