"""A fork costs what its own lines cost, however many siblings it has. Cost is SQLite's steps."""

import itertools

import pytest
import shapes
from ctxstats.daemon import writer
from ctxstats.daemon.operations import carry_out
from ctxstats.protocol import Forget, Import, Rebuild
from recorders import with_recorder
from recording import QuickHome, stored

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
        await carry_out(operation, recorder, None, sweep=False)
        return next(counter)

    home.paths.create()
    return with_recorder(home, work)


def importing(home, logs):
    return steps(home, Import([bytes(shapes.write_log(log, home)) for log in logs], False))


def events(home):
    return stored(home, "SELECT count(*) FROM events")[0]


@pytest.mark.parametrize("shape", SHAPES)
def test_each_step_of_a_familys_life_is_linear(tmp_path, shape):
    def costs_per_event(count):
        home, (*family, newest) = QuickHome(tmp_path / str(count)), shape(count, CALLS)
        costs = {"import": importing(home, family) / (before := events(home))}
        costs["one more"] = importing(home, [newest]) / (events(home) - before)
        costs["rebuild"] = steps(home, Rebuild()) / (before := events(home))
        costs["forget"] = steps(home, Forget([each.id for each in family], [])) / before
        return costs

    few, many = costs_per_event(FEW), costs_per_event(MANY)
    assert {step: (few[step], cost) for step, cost in many.items() if cost > 1.3 * few[step]} == {}


@pytest.mark.parametrize("shape", [shapes.forks_of_an_old_client, shapes.codex_forks])
def test_a_new_fork_has_no_other_session_worked_out_again(quick, monkeypatch, shape):
    *family, newest = shape(3, CALLS)
    importing(quick, family)
    worked_out, work_out = [], writer.work_out
    monkeypatch.setattr(
        writer, "work_out", lambda s, *r: worked_out.append(s.id) or work_out(s, *r)
    )
    importing(quick, [newest])
    assert worked_out == [newest.id]
