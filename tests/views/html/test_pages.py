"""What the report page counts and draws."""

import webbrowser
from pathlib import Path

from busy_story import busy_story
from ctxstats.events.types import Outcome
from ctxstats.queries import read_transaction
from ctxstats.queries.request_series import RequestSeries
from ctxstats.signals.chart_series import ChartCall, ChartData, chart_data
from ctxstats.views.html.charts import context_curve
from ctxstats.views.html.timeline import timeline
from recording import imported
from story import START, Story


def test_the_page_of_several_sessions_counts_only_those(quick):
    days = {"first": 0, "later": 3, "other": 5}
    imported(quick, *(busy_story(name, at=START + days[name] * 86_400) for name in days))
    page = quick.run("export", "first", "later", "--format", "html").stdout
    assert "2 sessions, 2 Mar 2026 to 5 Mar 2026" in page
    for heading in ("Cost per day", "Projects", "Costliest sessions", "Plugins, hooks and MCP"):
        assert f"<h2>{heading}" in page


def test_open_shows_a_private_page_that_goes_with_its_session(quick, monkeypatch):
    imported(quick, Story("s1").prompt().reply())
    opened = []
    monkeypatch.setattr(webbrowser, "open", opened.append)
    assert "BROWSER" in quick.run("export", "--open").stderr
    page = Path(opened[0].removeprefix("file://"))
    assert page.read_text().startswith("<!doctype html>")
    assert page.parent.stat().st_mode & 0o777 == 0o700
    assert page.stat().st_mode & 0o777 == 0o600
    quick.run("store", "forget", "s1")
    assert not page.exists()
    page.touch()
    quick.run("uninstall", "--purge", "--yes")
    assert not page.exists()


def test_each_second_of_a_session_goes_to_one_thing(story):
    story.prompt().bash("make", ms=30_000).reply().wait(99).prompt().compact().reply()
    spent = {(s.activity, s.tool): round(s.seconds) for s in chart_data(story.analysis()).time}
    assert spent == {
        ("model", None): 3,
        ("tool", "Bash"): 30,
        ("waiting", None): 100,
        ("compaction", None): 2,
    }


def test_a_long_session_is_drawn_with_few_marks_and_keeps_its_peak_and_its_failure():
    calls = [ChartCall(START + n, 0.5, 0, "Bash", Outcome.OK, "ls") for n in range(10_000)]
    calls[777].outcome = Outcome.FAILED
    sizes = [200_000 if n == 777 else 50_000 for n in range(10_000)]
    nothing = {name: [] for name in ChartData.__struct_fields__}
    long = ChartData(**nothing | {"calls": calls, "context": sizes, "origins": {}})
    [lane], points = timeline(long).lanes, context_curve(long).points.split()
    assert (len(lane.marks), lane.marks[-1].css_class) == (401, "failed")
    assert len(points) < 2_000
    assert "77.7,0" in points


def test_the_context_is_stacked_by_origin_alike_from_the_store_and_when_shared(quick):
    story = Story("s1").metered().prompt().read("a.py", "x" * 40_000).reply().compact().reply()
    imported(quick, story)
    drawn = chart_data(story.analysis())
    assert [sum(turn) for turn in zip(*drawn.origins.values(), strict=True)] == drawn.context
    assert [round(tokens, -3) for tokens in drawn.origins["results"]] == [0, 10_000, 0]
    with read_transaction(quick.paths) as db:
        assert context_curve(RequestSeries(db, "s1").context) == context_curve(drawn)
    shared = quick.run("export", "s1", "--format", "html", "--share").stdout
    assert context_curve(drawn).layers[0].points in shared
