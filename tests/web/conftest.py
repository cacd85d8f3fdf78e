"""One browser and one app over a small history, shared by the tests that change nothing."""

import pytest
from browser import HOW_TO_GET, chromium, find_chromium
from busy_story import busy_story
from playwright.sync_api import expect
from recording import PATIENCE, ask, write
from replaying import growing, short
from rig import Home
from story import START, Story, usage
from web_app import MARKUP, serving, using

DAY = 86_400
CLIPBOARD = ["clipboard-read", "clipboard-write"]

expect.set_options(timeout=PATIENCE * 1000)


def spending(session, day, cwd, *replies):
    """Each reply is a model and its output tokens, which cost $15 a million, or $5 on Haiku."""
    story = Story(session, live=False, cwd=cwd, at=START + day * DAY).prompt(f"Work on {session}")
    for model, output in replies:
        text = {"type": "text", "text": f"The walrus of {session} is fed."}
        story.model = f"claude-{model}-4-5"
        story.assistant(text, tokens=usage(0, output))
    return story


@pytest.fixture(scope="module")
def app(tmp_path_factory):
    with Home(tmp_path_factory.mktemp("web")) as home:
        write(
            home,
            spending("february", -10, "/code/shop", ("sonnet", 100_000)),
            spending("large", 0, "/code/shop", ("sonnet", 400_000), ("haiku", 200_000)),
            spending("small", 2, "/code/blog", ("haiku", 600_000)),
            growing(18, 30_000, at=START + 40 * DAY, cwd="/code/long"),
            *(short(START + (41 + n) * DAY, "tracker", cwd="/code/long") for n in range(3)),
        )
        home.run("import")
        hostile = busy_story("hostile", MARKUP, at=START + 70 * DAY)
        hostile.assistant({"type": "text", "text": "Done"}, gitBranch=MARKUP).end().spool(home)
        ask(home, "sessions")
        with serving(home) as served:
            served.home = home
            yield served


@pytest.fixture(scope="module")
def browser():
    """Kept for one file only: while Playwright runs, no other event loop can in this thread."""
    if not find_chromium():
        pytest.skip(HOW_TO_GET)
    with chromium() as started:
        yield started


@pytest.fixture
def page(browser, app):
    options = {"viewport": {"width": 800, "height": 700}, "permissions": CLIPBOARD}
    with using(browser, app, **options) as (opened, trouble):
        yield opened
        assert trouble == []
