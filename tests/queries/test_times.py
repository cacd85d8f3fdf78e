"""The times that people type, in questions and in commands that delete."""

import time
from datetime import date, datetime, timedelta
from types import SimpleNamespace

import pytest
from ctxstats.core.errors import UserError
from ctxstats.queries import times
from recording import ask, imported, snippets
from story import Story


def at(text):
    return datetime.fromisoformat(text).timestamp()


@pytest.fixture
def tuesday(monkeypatch):
    monkeypatch.setattr(times, "time", SimpleNamespace(time=lambda: at("2026-03-31T12:00")))


@pytest.mark.usefixtures("tuesday")
@pytest.mark.parametrize(
    ("text", "start", "end"),
    [
        ("90min", "2026-03-31T10:30", None),
        ("90 Minutes ago", "2026-03-31T10:30", None),
        ("1.5H", "2026-03-31T10:30", None),
        ("0m", "2026-03-31T12:00", None),
        ("1mo", "2026-02-28T12:00", None),
        ("6MO", "2025-09-30T12:00", None),
        ("6 months", "2025-09-30T12:00", None),
        ("last 3 months", "2025-12-31T12:00", None),
        ("1y", "2025-03-31T12:00", None),
        ("1.5 years ago", "2024-09-30T12:00", None),
        ("2026-01-31 09:00", "2026-01-31T09:00", None),
        ("yesterday", "2026-03-30", "2026-03-31"),
        ("20260131", "2026-01-31", "2026-02-01"),
        ("2026-02", "2026-02-01", "2026-03-01"),
        ("2025-12", "2025-12-01", "2026-01-01"),
        ("this week", "2026-03-30", "2026-04-06"),
        (" Last  week", "2026-03-23", "2026-03-30"),
        ("this month", "2026-03-01", "2026-04-01"),
        ("last-month", "2026-02-01", "2026-03-01"),
        ("last year", "2025-01-01", "2026-01-01"),
    ],
)
def test_a_time_is_a_moment_or_a_whole_period(text, start, end):
    assert (times.start_of(text), times.end_of(text)) == (at(start), at(end or start))
    assert times.cutoff(text) == at(start)


@pytest.mark.usefixtures("tuesday")
def test_a_question_takes_m_for_minutes_and_weeks_in_words():
    assert times.start_of("30m") == at("2026-03-31T11:30")
    assert times.start_of("2 weeks ago") == times.start_of("14d") == times.start_of("2w")


@pytest.mark.parametrize("read", [times.start_of, times.end_of, times.cutoff])
@pytest.mark.parametrize(
    "text",
    ["", "90", "2026", "1701011200", "1701011200000", "2026-13", "1.5mo", "-3d", "9999y", "6ms"],
)
def test_what_is_no_time_is_refused(read, text):
    with pytest.raises(UserError, match="not a time"):
        read(text)


@pytest.mark.parametrize(
    ("words", "said"),
    [
        ("store prune --older-than=6M", "6min 6mo"),
        ("store prune --older-than=6m", "6min 6mo"),
        (f"store prune --older-than={date.today() + timedelta(90)}", "0d"),
        ("usage --since=3M", "3min 3mo"),
        ("compare --date=3M", "3min 3mo"),
    ],
)
def test_a_time_that_may_be_a_slip_is_refused_and_costs_nothing(quick, words, said):
    imported(quick, Story(live=False, at=time.time() - 86_400).reply("zebra"))
    done = quick.run(*words.split(), check=False)
    assert (done.returncode, all(word in done.stderr for word in said.split())) == (2, True)
    assert snippets(quick, "zebra") == ["zebra"]


def test_a_month_in_a_question_is_all_of_that_month(quick):
    days = ["2026-01-31T23:00", "2026-02-01T01:00", "2026-02-28T23:00", "2026-03-01T01:00"]
    imported(quick, *(Story(live=False, at=at(f"{day}Z")).reply() for day in days))
    february = ask(quick, "usage", "--since", "2026-02", "--until", "2026-02", env={"TZ": "UTC"})
    assert [row["key"] for row in february["rows"]] == ["2026-02-01", "2026-02-28"]
