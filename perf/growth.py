"""The CPU time for a megabyte of logs, as they grow tenfold in one direction.

Each shape is imported, beside a report of ccusage. Then its last pieces are written one by one,
under a daemon that holds the rest. Set SHAPES to a list of names to measure only those.

The CPU time is that of the daemon and its workers, in one run. For the live figure, all but the
last eight pieces of about 40 kB are imported first, and a fork comes as one piece. A ratio under 1
means that fixed costs weigh on the smaller size. The run fails unless both ways give the same
totals.
"""

import os
import resource
import subprocess
from contextlib import contextmanager
from itertools import groupby
from typing import NamedTuple

import shapes
from ctxstats.store.bookkeeping import name_hash
from harness import Daemon, Figure
from history.peers import CCUSAGE
from recording import ask, stored
from rig import wait_until
from rig.packages import NODE

COUNTS = {
    shapes.forks: 10,
    shapes.forks_of_an_old_client: 10,
    shapes.forks_with_a_secret: 10,
    shapes.chain_of_forks: 10,
    shapes.tree_of_forks: 10,
    shapes.codex_forks: 10,
    shapes.subagents: 150,
    shapes.compactions: 150,
    shapes.codex_compactions: 150,
    shapes.endless_turn: 500,
    shapes.codex_endless_turn: 500,
    shapes.prompts: 800,
    shapes.edits_of_one_file: 250,
    shapes.failing_checks: 250,
    shapes.resumes: 600,
    shapes.tiny_sessions: 800,
}
PIECE_BYTES, LIVE_PIECES = 40_000, 8


class Cost(NamedTuple):
    seconds: float
    megabytes: float

    def __str__(self):
        return f"{self.seconds:.2f} s for {self.megabytes:.1f} MB"

    def over(self, other):
        return (self.seconds / self.megabytes) / (other.seconds / other.megabytes)


def measure(wheel):
    NODE.install()
    CCUSAGE.install()
    wanted = os.environ.get("SHAPES", "").split()
    for shape, count in COUNTS.items():
        if not wanted or shape.__name__ in wanted:
            yield from _figures(wheel, shape, count)


def _figures(wheel, shape, count):
    small, large = (_costs(wheel, shape(each)) for each in (count, 10 * count))
    peer = f"; ccusage {large['peer'].seconds:.2f} s against {small['peer'].seconds:.2f} s"
    for way, at_most, more in (("import", 1.2, peer), ("live", 1.5, "")):
        what = f"{shape.__name__}, {way}: {10 * count:,} over {count:,}"
        beside = f"{large[way]} against {small[way]}{more}"
        yield Figure(what, large[way].over(small[way]), "×", at_most, beside)


def _costs(wheel, logs):
    costs = {}
    with wheel.home() as home:
        mains = [shapes.write_log(log, home) for log in logs]
        files = [f for main in mains for f in (main, *main.with_suffix("").rglob("*.jsonl"))]
        pieces = list(_pieces(home, files, whole_files=len(logs) > 1))
        client = "codex" if ".codex" in mains[0].parts else "claude"
        costs["peer"] = Cost(_ccusage_seconds(home, client), _megabytes(pieces))
        home.run("daemon", "start")
        with _daemons_cpu(home, costs, "import", pieces):
            home.run("import", timeout=900)
        imported = home.json("usage")["totals"]

    with wheel.home() as home:
        *earlier, warm_up = pieces[:-LIVE_PIECES]
        for piece in earlier:
            _append(home, piece)
        home.run("daemon", "start")
        home.run("import", timeout=900)
        # A session that came as history is loaded again by its next line.
        _append(home, warm_up)
        _wait_until_stored(home, warm_up)
        ask(home, "sessions")
        with _daemons_cpu(home, costs, "live", pieces[-LIVE_PIECES:]):
            for piece in pieces[-LIVE_PIECES:]:
                _append(home, piece)
                _wait_until_stored(home, piece)
        recorded = ask(home, "usage")["totals"]
    assert recorded == imported, f"{recorded} live, but {imported} imported"
    return costs


def _pieces(home, files, whole_files):
    """Yield the lines in order, as lists of a path in the home and a line."""
    piece, size = [], 0
    for file in files:
        name, left = file.relative_to(home.path), file.stat().st_size
        for line in file.read_bytes().splitlines(keepends=True):
            piece.append((name, line))
            size, left = size + len(line), left - len(line)
            # A fork comes whole, as the client writes it.
            if size >= PIECE_BYTES and not (whole_files and left):
                yield piece
                piece, size = [], 0
    if piece:
        yield piece


def _megabytes(pieces):
    return sum(len(line) for piece in pieces for _, line in piece) / 1e6


def _append(home, piece):
    for name, lines in groupby(piece, key=lambda each: each[0]):
        (home.path / name).parent.mkdir(parents=True, exist_ok=True)
        with (home.path / name).open("ab") as file:
            file.write(b"".join(line for _, line in lines))


def _wait_until_stored(home, piece):
    """Wait for the store without asking a question, which would recompute the session."""
    files = {home.path / name for name, _ in piece}
    query = "SELECT size FROM sources WHERE path_hash = ?"

    def is_stored():
        return all(stored(home, query, name_hash(bytes(f))) == [f.stat().st_size] for f in files)

    assert wait_until(is_stored, 600), "the daemon did not follow the logs"


@contextmanager
def _daemons_cpu(home, costs, way, pieces):
    daemon = Daemon(home)
    before = daemon.cpu_seconds()
    yield
    costs[way] = Cost(daemon.cpu_seconds() - before, _megabytes(pieces))


def _ccusage_seconds(home, client):
    def spent():
        return sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])

    before, report = spent(), [CCUSAGE.bin / "ccusage", client, "daily", "--offline", "--json"]
    subprocess.run(report, env=home.env, check=True, stdout=subprocess.DEVNULL)
    return spent() - before
