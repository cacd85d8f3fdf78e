"""The page of a session of 10,000 calls: its size, and how long Chromium takes to draw it.

The session has failures, subagents and compactions. The time is the median of 5 loads, until the
first painted frame.
"""

from statistics import median

from browser import HOW_TO_GET, chromium, find_chromium, visiting
from harness import Figure, milliseconds
from story import Story, usage

CALLS, ROUNDS = 10_000, 5
_TOOLS = ("Bash", "Read", "Edit", "Grep", "Glob", "WebFetch", "mcp__docs__find", "mcp__db__query")
# From the start of the navigation until a frame of the loaded page has been painted.
_PAINTED = (
    "new Promise(done => requestAnimationFrame(() => setTimeout(() => done(performance.now()))))"
)


def measure(wheel):
    assert find_chromium(), HOW_TO_GET
    with wheel.home() as home, chromium() as browser:
        _long_story().write(home.path / ".claude")
        home.run("import")
        file = home.path / "page.html"
        export_ms = milliseconds(lambda: home.run("export", "--output", file))
        assert f"{CALLS:,} calls" in file.read_text()
        drawn = median(_drawn_ms(browser, file) for _ in range(ROUNDS))
        size = file.stat().st_size / 1e6
    yield Figure("size", size, " MB", 3, f"`export` took {export_ms / 1000:.1f} s to write it")
    yield Figure("drawn in", drawn / 1000, " s", 2, f"the median of {ROUNDS} loads")


def _drawn_ms(browser, file):
    with visiting(browser, file) as (page, trouble):
        painted = page.evaluate(_PAINTED)
        assert trouble == []
        return painted


def _long_story():
    """Make a session of many tools, failures, subagents and compactions, to fill a page."""
    story = Story(live=False)
    for turn in range(CALLS // 50):
        story.wait(400).prompt(f"Now do part {turn} of the work")
        for n in range(45):
            cache = {"cache_read" if n else "cache_write": 30_000 + 300 * (turn % 10 * 45 + n)}
            inputs = {"command": f"make part_{turn}_{n}", "file_path": f"/code/shop/{n}.py"}
            story.call(_TOOLS[n % 8], inputs, failed=n % 7 == 0, ms=50 * n, tokens=usage(**cache))
        with story.subagent(f"a{turn}"):
            for n in range(5):
                story.grep(f"part_{n}")
        if turn % 10 == 9:
            story.compact()
    return story
