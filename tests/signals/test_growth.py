"""Working a session out is linear in its length, in any shape. Cost is lines of Python run."""

import itertools
import sys

import pytest
import shapes
from ctxstats.daemon.probes import probe
from ctxstats.signals.compute import compute_results
from ctxstats.signals.declare import Analysis
from ctxstats.signals.session import Session
from rollout import SETUP, Rollout, collect

COUNT = 60
"""Enough to fill the window in which a failure's fix is sought."""


def lines_run(log):
    collector = collect(log) if isinstance(log, Rollout) else log.collector()
    session, quote = (
        Session(log.id, SETUP.signal_config),
        {t.key: t.body for t in collector.texts}.get,
    )
    counter, before = itertools.count(), sys.gettrace()

    def trace(*_):
        next(counter)
        return trace

    sys.settrace(trace)
    try:
        session.apply(event for _, event in collector.events)
        probe(session, log.now, quote)
        compute_results(Analysis(session, log.now, quote))
    finally:
        sys.settrace(before)
    return next(counter)


def growth(shape):
    """The cost of each further step in a long session, over that in a short one."""
    lines_run(*shape(2))  # The first fills caches.
    short, middle, long = (lines_run(*shape(COUNT * times)) for times in (1, 2, 3))
    return (long - middle) / (middle - short)


@pytest.mark.parametrize(
    "shape",
    [
        shapes.subagents,
        shapes.compactions,
        shapes.codex_compactions,
        shapes.endless_turn,
        shapes.codex_endless_turn,
        shapes.prompts,
        shapes.edits_of_one_file,
        shapes.failing_checks,
        shapes.one_call_repeated,
        shapes.plugin_reports,
        shapes.background_commands,
        shapes.resumes,
    ],
)
def test_a_long_session_costs_no_more_a_step(shape):
    assert growth(shape) < 1.02


def test_a_task_list_costs_little_more_than_its_versions():
    assert growth(shapes.tasks) < 1.4
