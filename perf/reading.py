"""The queries behind `read` and search as you type, timed inside one process.

The outline and texts are those of a generated session of 10,000 calls. The searches run on 5,000
generated sessions of 80 KB. Each figure is a median of five, and opens the store anew.
"""

import time
from contextlib import closing
from statistics import median

from ctxstats.queries.conversation import outline
from ctxstats.queries.conversation_texts import messages
from ctxstats.queries.search import SearchRequest, search
from ctxstats.settings.loading import Settings
from ctxstats.store.database import open_for_reading
from ctxstats.store.filters import NO_FILTERS
from harness import Figure
from history.text import Writer
from history.transcript import Transcript

CALLS, SESSIONS, SESSION_BYTES, SLICE = 10_000, 5_000, 80_000, 100
TYPED = ("t", "th", "the", "tes", "err", "test", "the file", "import", "qzx", "qzxjv wk")


class Long(Transcript):
    """A transcript that goes on until its main thread has made `CALLS` calls."""

    calls = 0

    def _call(self):
        self.calls += 1
        return super()._call()

    def run(self, size):
        while not self.agent and self.calls < CALLS:
            self._turn(self.size + 1_000_000)
        super().run(size)


def write_logs(projects, sessions=SESSIONS):
    """Return the id of the long session."""
    for number in range(sessions):
        at = 1_772_000_000 + 3_000 * number
        Transcript(Writer(number), projects / "short", "/code/shop", at).run(SESSION_BYTES)
    long = Long(Writer("long"), projects / "long", "/code/long", 1_772_000_000)
    long.run(0)
    return long.session


def figures(paths, session):
    rules = Settings.load(paths).rules

    def ms(ask):
        times = []
        for _ in range(5):
            with closing(open_for_reading(paths.database)) as db:
                start = time.perf_counter()
                ask(db)
                times.append(1000 * (time.perf_counter() - start))
        return median(times)

    def texts(db, known, start, unfolded=()):
        return list(messages(db, known, known.entries[start : start + SLICE], rules, unfolded))

    with closing(open_for_reading(paths.database)) as db:
        known = outline(db, session)
    size = f"{len(known.entries):,} entries"
    starts = range(0, len(known.entries), len(known.entries) // 10)
    first = ms(lambda db: texts(db, outline(db, session), 0))
    yield Figure("the outline and 100 texts", first, " ms", 500, size)
    yield Figure("a refresh at rest", ms(lambda db: outline(db, session, known)), " ms", 50, size)
    known._row = None  # As after a new event.
    yield Figure("a refresh", ms(lambda db: outline(db, session, known)), " ms", 300, size)
    for how, unfolded in (("folded", ()), ("unfolded", None)):
        worst = max(ms(lambda db, n=n, u=unfolded: texts(db, known, n, u)) for n in starts)
        yield Figure(f"100 texts, {how}", worst, " ms", 50, "the slowest of 10 slices")
    for text in TYPED:
        request = SearchRequest(text, 20, is_quick=True)
        took = ms(lambda db, request=request: search(db, NO_FILTERS, request, time.time()))
        yield Figure(f"a quick search for {text!r}", took, " ms", 100, "20 hits at most")


def measure(wheel):
    with wheel.home() as home:
        session = write_logs(home.path / ".claude/projects")
        home.run("import", timeout=900)
        yield from figures(home.paths, session)
