"""The web app in Chromium, with 5,000 sessions stored: its views, search, and hook to page.

A view's time is the median of 5, from the start of its navigation until the frame after its load.
What if is first opened after the other views, and then for a period that was not prepared. A key's
time runs in the page, until the frame after its first results. Hook to page is also measured while
replays and full searches run without a pause. The sessions average 100 kB, with ten requests each.

One more has 10,000 calls. Its first screen is the first that a new server draws of it. A jump runs
in the page, from a click on a link to a call until the frame in which that call is unfolded.
"""

import random
import sqlite3
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager
from itertools import count
from statistics import median
from threading import Event

from browser import chromium
from harness import Figure, Session, milliseconds, percentile
from history import generate_many
from reading import write_logs
from web_app import serving, using, wait_until_filled

SESSIONS, MEAN_BYTES = 5_000, 100_000
ROUNDS, CALLS = 5, 100
LONG_CALLS, JUMPS = 10_000, 50
PAUSE_SECONDS = (0.05, 0.25)
VIEWS = {
    "Now": "./",
    "Spend, all time": "spend?since=all",
    "Spend, a month against the one before": "spend?since=2026-05&until=2026-05",
    "Spend, a quarter against the one before": "spend?since=2026-06&until=2026-08",
    "Sessions": "sessions",
    "Sessions of a part": "sessions?by=part&key=tool",
    "Search": "search?q=error",
    "Plugins": "plugins",
}
TYPED = ("error in test", "git status", "KeyError", "src/main.py")

DRAWN = """() => new Promise((done) =>
    requestAnimationFrame(() => setTimeout(() => done(performance.now()))))"""
TIME_KEYS = """() => {
    let pressed;
    window.times = [];
    addEventListener("keydown", (event) => (pressed = event.timeStamp), true);
    addEventListener("shown", () => requestAnimationFrame(() => {
        if (pressed) times.push(performance.now() - pressed);
        pressed = null;
    }));
}"""
SHOWN = """(text) => new Promise((done) => {
    const seen = new AbortController(), options = {capture: true, signal: seen.signal};
    const look = () => document.body.textContent.includes(text) && requestAnimationFrame(done);
    const listen = (name) => addEventListener(name, () => look() && seen.abort(), options);
    if (!look()) ["shown", "changed"].forEach(listen);
})"""
JUMP = """(call) => new Promise((done, fail) => {
    const [view, began] = [document.getElementById("session"), performance.now()];
    const link = view.appendChild(document.createElement("a"));
    link.href = `${view.dataset.address}?at=${call}`;
    const drawn = () => document.getElementById(`call:${call}`).matches(".marked:has(.inside)")
        ? done(performance.now() - began) : fail(call);
    addEventListener("settled", () => requestAnimationFrame(() => setTimeout(drawn)), {once: true});
    link.click();
    link.remove();
})"""


def measure(wheel):
    with wheel.home() as home:
        generate_many(home.path / ".claude", SESSIONS, MEAN_BYTES)
        long = write_logs(home.path / ".claude/projects", sessions=0)
        home.run("import", timeout=900)
        home.run("install", timeout=900)
        yield from figures(home)
        yield from session_figures(home, long)


def figures(home):
    with serving(home) as app, chromium() as browser, using(browser, app) as (page, trouble):
        yield from _views(page)
        yield from _what_if(page)
        yield _search(page)
        session = Session(home)
        yield _hook_to_page(session, page, "./", "hook to page")
        with _kept_busy(app):
            yield _hook_to_page(session, page, "./", "the same, beside replays and searches")
        assert not trouble, trouble


def _views(page):
    page.goto("sessions?sort=cost")
    longest = page.locator("[data-row]").first.get_attribute("href")
    for name, address in (VIEWS | {"the costliest session": longest}).items():
        times = []
        for _ in range(ROUNDS):
            page.goto(address)
            times.append(page.evaluate(DRAWN))
            wait_until_filled(page)
        yield Figure(name, median(times), " ms", 500, f"slowest {max(times):.0f} ms")


def _what_if(page):
    def filled(address):
        page.goto(address)
        page.locator("#answer h2").wait_for()
        levers = page.evaluate(DRAWN)
        wait_until_filled(page)
        return levers, page.evaluate(DRAWN)

    def move():
        page.keyboard.press("ArrowRight")
        wait_until_filled(page)

    first = filled("whatif")
    yield Figure("What if, filled in", first[1], " ms", 500, f"levers after {first[0]:.0f} ms")
    page.get_by_role("slider", name="Compact at").press("Home")
    wait_until_filled(page)
    times = [milliseconds(move) for _ in range(ROUNDS)]
    yield Figure(
        "What if, a lever moved", median(times), " ms", 500, f"slowest {max(times):.0f} ms"
    )
    levers, whole = filled("whatif?since=2001-01")
    beside = f"advice and every lever after {whole:.0f} ms"
    yield Figure("What if, levers for a new period", levers, " ms", 500, beside)


def _search(page):
    times = []
    for text in TYPED:
        page.goto("search")
        page.evaluate(TIME_KEYS)
        for key in text:
            page.keyboard.type(key)
            wait_until_filled(page)
            page.evaluate(DRAWN)
        times += page.evaluate("times")
    beside = f"p50 {median(times):.0f} ms, max {max(times):.0f} ms, {len(times)} keys"
    return Figure("key to results, p95", percentile(times, 0.95), " ms", 100, beside)


@contextmanager
def _kept_busy(app):
    def ask(address):
        for number in count():
            if done.is_set():
                return
            assert app.get(f"{address}since={2001 + number % 2}-01")[0] == 200

    done = Event()
    with ThreadPoolExecutor() as threads:
        asking = threads.map(ask, ["parts/each-lever?", "parts/hits?q=the&full=1&"])
        try:
            yield
        finally:
            done.set()
        list(asking)


def session_figures(home, long):
    with chromium() as browser:
        times = []
        for _ in range(ROUNDS):
            with serving(home) as app, using(browser, app) as (page, _):
                page.goto("./")
                wait_until_filled(page)
                page.goto(f"session/{long}")
                times.append(page.evaluate(DRAWN))
        beside = f"slowest {max(times):.0f} ms"
        yield Figure("10,000 calls: the first screen", median(times), " ms", 1000, beside)
        with serving(home) as app, using(browser, app) as (page, trouble):
            yield _jumps(home, page, long)
            for calls in (0, LONG_CALLS):
                session = Session(home)
                session.fast_forward(calls + 1)
                name = f"hook to a session's page after {calls:,} calls"
                yield _hook_to_page(session, page, f"session/{session.id}", name)
            assert not trouble, trouble


def _jumps(home, page, long):
    with closing(sqlite3.connect(home.paths.database)) as db:
        query = "SELECT c.id FROM calls c JOIN sessions s ON s.number = session WHERE s.id = ?"
        calls = [call for (call,) in db.execute(query, (long,))]
    page.goto(f"session/{long}")
    times = [page.evaluate(JUMP, call) for call in random.Random(1).sample(calls, JUMPS)]
    beside = f"p50 {median(times):.0f} ms, of {JUMPS} random calls"
    return Figure("10,000 calls: the slowest jump to a call", max(times), " ms", 200, beside)


def _hook_to_page(session, page, address, name):
    times = []
    page.goto(address)
    wait_until_filled(page)
    for _ in range(CALLS):
        pre, post, lines = session.next_call()
        began = time.perf_counter()
        session.fire(pre)
        page.evaluate(SHOWN, f"part_{session.calls}.py")
        times.append((time.perf_counter() - began) * 1000)
        session.finish_call(post, lines)
        time.sleep(random.uniform(*PAUSE_SECONDS))
    beside = f"p50 {median(times):.0f} ms, max {max(times):.0f} ms"
    return Figure(f"{name}, p95", percentile(times, 0.95), " ms", 300, beside)
