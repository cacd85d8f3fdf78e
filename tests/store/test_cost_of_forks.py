"""A fork costs what its own lines cost, however many siblings it has. Cost is SQLite's steps."""

import itertools
import sqlite3
from contextlib import closing
from unittest.mock import Mock

import pytest
import shapes
from ctxstats.core.protocol import CatchUp, Forget, Import, Rebuild
from ctxstats.daemon import tailer, writer
from ctxstats.daemon.operations import run_operation
from recorders import with_recorder
from recording import QuickHome, stored, totals

FEW, MANY, CALLS = 3, 21, 8
SHAPES = [
    shapes.forks,
    shapes.forks_of_an_old_client,
    shapes.forks_with_a_secret,
    shapes.chain_of_forks,
    shapes.chain_of_an_old_client,
    shapes.tree_of_forks,
    shapes.codex_forks,
]


def steps(home, operation):
    async def work(recorder):
        counter = itertools.count()
        await recorder.writer.db.set_progress_handler(lambda: next(counter) < 0, 10)
        await run_operation(operation, recorder, None, sweep=False)
        return next(counter)

    home.paths.create()
    return with_recorder(home, work)


def importing(home, logs):
    return steps(home, Import([bytes(shapes.write_log(log, home)) for log in logs], False))


def as_an_earlier_reader_left_it(home):
    """It gave every event another id, and so knew its copies by other hashes."""
    with closing(sqlite3.connect(home.paths.database)) as db, db:
        db.execute("UPDATE sources SET reader = 'earlier'")
        db.execute(
            "UPDATE events SET reader = 0, id = 'old ' || id, line = ~line, identity = ~identity "
            "WHERE line NOTNULL OR identity NOTNULL"
        )
    steps(home, Rebuild())


def events(home):
    return stored(home, "SELECT count(*) FROM events")[0]


@pytest.mark.parametrize("shape", SHAPES)
def test_each_step_of_a_familys_life_is_linear(tmp_path, shape):
    def costs_per_event(count):
        home, (*family, newest) = QuickHome(tmp_path / str(count)), shape(count, CALLS)
        costs = {"import": importing(home, family) / (before := events(home))}
        costs["one more"] = importing(home, [newest]) / (events(home) - before)
        requests = totals(home, "requests")
        as_an_earlier_reader_left_it(home)
        costs["read again"] = importing(home, [*family, newest]) / events(home)
        assert totals(home, "requests") == requests
        costs["rebuild"] = steps(home, Rebuild()) / (before := events(home))
        costs["forget"] = steps(home, Forget([each.id for each in family], [])) / before
        return costs

    few, many = costs_per_event(FEW), costs_per_event(MANY)
    assert {step: (few[step], cost) for step, cost in many.items() if cost > 1.3 * few[step]} == {}


@pytest.mark.parametrize("chunk_bytes", [2_000, 1_000_000])
@pytest.mark.parametrize("shape", [shapes.forks, shapes.forks_of_an_old_client, shapes.codex_forks])
def test_a_live_fork_has_no_other_session_recomputed(quick, monkeypatch, shape, chunk_bytes):
    parent, *siblings, newest = shape(3, CALLS)
    for log in (parent, *siblings):
        shapes.write_log(log, quick)
    quick.run("import")
    monkeypatch.setattr(tailer, "_CHUNK_BYTES", chunk_bytes)
    monkeypatch.setattr(writer, "recompute", recompute := Mock(wraps=writer.recompute))
    shapes.write_log(newest, quick)
    steps(quick, CatchUp(timeout=60))
    assert [call.args[0].id for call in recompute.call_args_list] == [newest.id]
