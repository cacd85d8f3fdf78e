"""Checking a plugin's reports, and reading them into events."""

import json

import msgspec
import pytest
from ctxstats.core.errors import UserError
from ctxstats.events.report_checks import check_reports
from ctxstats.events.shell.patches import patched_lines
from ctxstats.events.types import Reported

SEARCH = {"plugin": "p", "type": "search", "results": 3}
PACK = {"plugin": "p", "type": "pack", "files": [{"path": "a.py"}]}
SECRET = "ghp_" + "a1B2c3D4e5F6" * 3


def checked(text, session="s"):
    return check_reports(text if isinstance(text, str) else json.dumps(text), "in", session)


@pytest.mark.parametrize(
    "text",
    [
        json.dumps([SEARCH, SEARCH], indent=2),
        f"{json.dumps(SEARCH)}\n\n{json.dumps(SEARCH)}\n",
        json.dumps(SEARCH, indent=2) * 2,
        f"{json.dumps([SEARCH])}\n\ufeff{json.dumps(SEARCH | {'results': 3.0, 'note': None})}",
    ],
)
def test_reports_come_in_an_array_or_one_after_another(text):
    assert [report.results for report in checked(text).reports] == [3, 3]


@pytest.mark.parametrize(
    ("written", "message"),
    [
        (SEARCH | {"results": "3"}, "line 1: `results`: expected `int`"),
        (SEARCH | {"results": -1}, "`results`: expected `int` >= 0."),
        (SEARCH | {"results": None}, "`results`: it is required."),
        (SEARCH | {"type": "serch"}, "config, pack"),
        ({"plugin": "p"}, "`type`: it is required"),
        (SEARCH | {"at": 1_800_000_000_000}, "not milliseconds"),
        (PACK | {"latency_ms": float("nan")}, "`latency_ms`: expected `float` >= 0"),
        (PACK | {"strategy": "all"}, "bypass, dump, focused, distill, trace"),
        (PACK | {"files": ["a.py"]}, "`files[0]`: expected `object`"),
        (PACK | {"files": [{}]}, "`files[0].path`: it is required."),
        (PACK | {"chunks": [{"path": "a", "start_line": 5, "end_line": 2}]}, "`chunks[0]`: `end_"),
        ([SEARCH, 7], "report 2: Expected `object`"),
        (f'{json.dumps(SEARCH)}\n{{"plugin": "p", "type": "fetch"}}', "line 2: `cached`: it is"),
        (f'{json.dumps(SEARCH)}\n{{"plugin": ', "line 2, column 12: not JSON"),
        ("[" * 100_000, "nested"),
        (" \n", "no report"),
    ],
    ids=lambda value: str(value)[:40],
)
def test_a_malformed_report_is_refused_with_the_field_and_the_reason(written, message):
    with pytest.raises(UserError) as refusal:
        checked(written)
    assert message in str(refusal.value)


def test_a_reports_own_session_wins_and_one_is_needed():
    reports = checked([SEARCH, SEARCH | {"session_id": "own"}]).reports
    assert [report.session_id for report in reports] == ["s", "own"]
    with pytest.raises(UserError, match=r"`session_id`: it is required.*--session"):
        checked(SEARCH, session=None)


def test_an_unknown_field_is_named_once_and_ignored():
    files = [{"path": name, "preload": True} for name in "ab"]
    reports, warnings = checked(PACK | {"files": files, "colour": "red"})
    assert len(reports) == 1
    assert warnings == [
        "`files[].preload` is not a known field, and is ignored. Did you mean `preloaded`?",
        "`colour` is not a known field, and is ignored.",
    ]


def test_half_a_surrogate_pair_costs_one_character():
    assert checked(SEARCH | {"note": "cut \ud83d"}).reports[0].note == "cut ?"


def test_secrets_are_redacted_in_every_field(story):
    story.report("error", plugin=f"p {SECRET}", id=SECRET, note=SECRET, session_id=SECRET)
    story.report("pack", files=[{"path": SECRET}], chunks=[{"path": SECRET, "text": SECRET}])
    story.report("plan", steps=[{"text": "Open postgres://me:hunter2.pass@db/shop"}], phase=SECRET)
    story.report("memory", items=[{"id": SECRET, "terms": [SECRET], "topic": SECRET}])
    story.report("task", name=SECRET, tags={SECRET: "a", "b": SECRET, "password": "hunter2xyz"})
    collector = story.collector()
    kept = msgspec.json.encode([collector.events, collector.texts]).decode()
    assert len(collector.events) == 5
    assert SECRET not in kept
    assert "hunter2" not in kept


def test_reports_that_share_an_id_count_once(story):
    for identity in ("a", "a", "b", None, None):
        story.report("reminder", id=identity)
    assert len(story.analysis().session.all(Reported)) == 4


def test_a_chunk_keeps_its_size_without_its_text(story):
    story.report("pack", files=[], chunks=[{"path": "a.py", "text": "x" * 40_000}])
    [chunk] = story.events()[0].report.chunks
    assert (chunk.text, chunk.tokens) == ("", 10_000)


@pytest.mark.parametrize(
    ("patch", "lines"),
    [
        ("--- a/x\n+++ b/x\n@@ -3 +3 @@\n-a\n+b\n@@ -9,0 +10 @@\n+c\n", [("x", 3, 3), ("x", 9, 9)]),
        ("--- a/x\n+++ b/x\n@@ -0,0 +1 @@\n+a\n", [("x", 1, 1)]),
        ("--- a/old\n+++ b/new\n@@ -4,2 +4,2 @@\n--- a/y\n+++ b/y\n z\n", [("old", 4, 5)]),
        ("--- a/gone\n+++ /dev/null\n@@ -1,2 +0,0 @@\n-a\n-b\n", [("gone", 1, 2)]),
        ("--- /dev/null\n+++ b/new\n@@ -0,0 +1 @@\n+a\n", []),
    ],
)
def test_a_patch_names_lines_on_its_old_side(patch, lines):
    assert list(patched_lines(patch)) == lines
