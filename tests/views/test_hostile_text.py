"""Whatever text a session holds, it stays text in every screen and document."""

import re
import time
from datetime import datetime
from html.parser import HTMLParser

import pytest
from busy_story import busy_story
from ctxstats.views.json_output import json_document, stream_json_document
from recording import QuickHome, imported
from story import Story

HOSTILE = "=1+1 \x1b]0;title\x07\x1b[2J\x9b1m \u202ecba <script src=x>[red]漢字👩‍👧\"'"
ACTIVE = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e]")
QUESTIONS = [
    "",
    "sessions",
    "show --all",
    "show --cost",
    "show --lost",
    "search script",
    "usage --by project",
    "usage --by session",
    "usage --by agent",
    "usage --by tool",
    "plugins",
    "explain failed_commands",
    "advise",
    "whatif",
    "whatif --shrink all=50%",
]


@pytest.fixture(scope="module")
def hostile(tmp_path_factory):
    home = QuickHome(tmp_path_factory.mktemp("home"))
    imported(home, busy_story("s1", HOSTILE, live=False, at=time.time() - 7200))
    return home


@pytest.mark.parametrize("question", QUESTIONS)
def test_no_answer_holds_a_character_that_acts_on_a_terminal(hostile, question):
    for flags, columns in (([], "80"), ([], "10"), (["--json"], "80")):
        done = hostile.run(*question.split(), *flags, env={"COLUMNS": columns})
        assert done.stdout
        assert not ACTIVE.search(done.stdout + done.stderr)


@pytest.mark.parametrize("words", ["", "--all", "--events"])
@pytest.mark.parametrize("kind", ["json", "jsonl", "csv"])
def test_nor_does_any_export(hostile, kind, words):
    printed = hostile.run("export", "--format", kind, *words.split()).stdout
    assert "script" in printed
    assert not ACTIVE.search(printed)


@pytest.mark.parametrize("words", ["", "--all"])
@pytest.mark.parametrize("kind", ["html", "md"])
def test_a_page_or_a_note_gains_no_markup(hostile, kind, words):
    printed, tags = hostile.run("export", "--format", kind, *words.split()).stdout, []
    parser = HTMLParser()
    parser.handle_starttag = lambda tag, _: tags.append(tag)
    # Markdown shows an escaped bracket, and all that is in a code span, as text.
    parser.feed(re.sub(r"\\<|`[^`\n]*`", "", printed) if kind == "md" else printed)
    assert "script" in printed
    assert "script" not in tags
    assert not ACTIVE.search(printed)


@pytest.mark.parametrize("rows", [[], [{"text": "a\nb", "tags": []}], [1, [2], {"a": {"b": 3}}]])
def test_a_document_in_pieces_is_the_same_document(rows):
    pieces = stream_json_document("rows", iter(rows), partial=False)
    assert b"".join(pieces) == json_document(partial=False, rows=rows)


def test_a_day_is_whole_when_the_clocks_change(quick):
    moments = ("2025-11-02T00:10-04:00", "2025-11-02T23:50-05:00", "2025-11-03T00:10-05:00")
    times = [datetime.fromisoformat(each).timestamp() for each in moments]
    imported(quick, *(Story(at=at).prompt().reply() for at in times))
    day, zone = ("--since", "2025-11-02", "--until", "2025-11-02"), {"TZ": "EST5EDT,M3.2.0,M11.1.0"}
    rows = quick.json("usage", *day, env=zone)["rows"]
    assert [(row["key"], row["requests"]) for row in rows] == [("2025-11-02", 2)]
