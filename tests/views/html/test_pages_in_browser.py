"""The report page, as a browser shows it."""

import pytest
from browser import HOW_TO_GET, chromium, find_chromium, visiting
from busy_story import busy_story
from ctxstats.signals.catalogue import SIGNALS
from recording import QuickHome, ask
from story import START, Story

MARKUP = "\"'><img src=x><u>{{7*7}}"
PAGES = ["busy", "later", "bare", "busy --share", "--all", "--since 2099-01-01"]
PHONE = {"width": 360, "height": 740}


@pytest.fixture(scope="module")
def pages(tmp_path_factory):
    home = QuickHome(tmp_path_factory.mktemp("busy"))
    busy_story("busy", MARKUP).spool(home)
    busy_story("later", "long" * 40, at=START + 3 * 86_400).spool(home)
    Story("bare").prompt().spool(home)
    ask(home, "sessions")
    for number, words in enumerate(PAGES):
        home.run("export", *words.split(), "--output", f"{number}.html")
    return {words: home.project / f"{number}.html" for number, words in enumerate(PAGES)}


@pytest.fixture(scope="module")
def browser(pages):
    """After the pages: while Playwright runs, no other event loop can in this thread."""
    if not find_chromium():
        pytest.skip(HOW_TO_GET)
    with chromium() as started:
        yield started


@pytest.mark.parametrize("words", PAGES)
def test_a_page_asks_for_nothing_keeps_markup_as_text_and_fits_a_phone(browser, pages, words):
    with visiting(browser, pages[words], viewport=PHONE) as (page, trouble):
        page.evaluate("document.querySelectorAll('details').forEach(each => each.open = true)")
        assert page.evaluate("document.documentElement.scrollWidth") == PHONE["width"]
        assert page.locator("img, u, script").count() == 0
        assert (MARKUP in page.inner_text("body")) == (words in ("busy", "--all"))
        assert trouble == []


def test_the_page_of_a_session_has_every_part_in_light_and_dark(browser, pages):
    with visiting(browser, pages["busy"]) as (page, _):
        headings = set(page.locator("h2").all_inner_texts())
        assert headings >= {"Worth a look", "Context", "Calls and subagents", "MCP latency"}
        assert headings >= {"Where the money went", "Where the time went"}
        marks = ("line.compaction", "svg.subagent", ".signal")
        assert [page.locator(mark).count() for mark in marks] == [1, 1, len(SIGNALS)]
        assert "cause: idle" in "".join(page.locator("circle.break").all_text_contents())
        colours = set()
        for scheme in ("light", "dark"):
            page.emulate_media(color_scheme=scheme)
            colours.add(page.evaluate("getComputedStyle(document.body).backgroundColor"))
        assert len(colours) == 2
