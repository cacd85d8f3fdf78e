"""The CLI, `watch` and the MCP server give the same answers from the same store."""

import json
import time

import pytest
from cowork import Task
from ctxstats.queries.board import BoardReader
from ctxstats.queries.lookups import Lookups
from ctxstats.signals.catalogue import SIGNALS
from mcp_client import call
from recording import QuickHome, ask
from rollout import Rollout, as_bytes
from story import REDIRECT, Story

SUBSTITUTION = "runtime.ctx_substitution_rate"


def rewritten_by_rtk(story):
    """Add the transcript line of a hook that rewrote the last call."""
    answer = {"hookEventName": "PreToolUse", "updatedInput": {"command": "rtk git status"}}
    return story.ran_hook("rtk hook claude", stdout=json.dumps({"hookSpecificOutput": answer}))


def board(home, project=None):
    return BoardReader(home.paths, project).read(time.time())


def outcomes(read):
    return [each.outcome for each in read.sessions[0].calls]


@pytest.fixture(scope="module")
def notes(tmp_path_factory):
    """A home with the project `notes`, which has no git and a subfolder, and another project."""
    home, at = QuickHome(tmp_path_factory.mktemp("agree")), time.time() - 60
    (home.path / "notes/drafts").mkdir(parents=True)
    story = Story("notes", cwd=home.path / "notes", at=at).prompt("Sort the zebra notes")
    rewritten_by_rtk(story.bash("git status"))
    story.bash("curl example.com", denied=REDIRECT).bash("ls").reply().spool(home)
    Story("blog", cwd="/code/blog", at=at - 60).prompt("A zebra post").reply().spool(home)
    ask(home, "sessions")
    return home


def test_in_a_subfolder_without_git_mcp_finds_the_projects_sessions(notes):
    subfolder = notes.path / "notes/drafts"
    listed = ask(notes, "sessions", "--project", ".", cwd=subfolder)["sessions"]
    here = call(notes, "list_sessions", env={"CLAUDE_PROJECT_DIR": str(subfolder)})
    assert [s["id"] for s in here["sessions"]] == [s["id"] for s in listed] == ["notes"]


@pytest.mark.parametrize("word", ["notes", "{home}/notes", "{home}/notes/drafts"])
def test_a_project_is_the_same_to_all_three(notes, word):
    project = word.format(home=notes.path)
    sessions = [
        [each["id"] for each in ask(notes, "sessions", "--project", project)["sessions"]],
        [each["id"] for each in call(notes, "list_sessions", project=project)["sessions"]],
        [each.id for each in board(notes, project).sessions],
    ]
    assert sessions == [["notes"]] * 3
    hits = [
        ask(notes, "search", "zebra", "--project", project)["hits"],
        call(notes, "search_history", text="zebra", project=project)["hits"],
    ]
    assert [[hit["session_id"] for hit in each] for each in hits] == [["notes"]] * 2
    found = Lookups(notes.paths, project).search("zebra").hits
    assert [hit.session_id for hit in found] == ["notes"]


def test_watch_moves_from_the_project_above_to_a_folders_own(quick):
    (inner := quick.path / "notes/drafts").mkdir(parents=True)
    reader, seen = BoardReader(quick.paths, str(inner)), []
    for name, folder in (("outer", inner.parent), ("inner", inner)):
        Story(name, cwd=folder, at=time.time() - 10).prompt().spool(quick)
        ask(quick, "sessions")
        seen.append([each.id for each in reader.read(time.time()).sessions])
    assert seen == [["outer"], ["inner"]]


def test_watch_calls_a_rewrite_substituted_as_show_does(notes):
    assert ask(notes, "show", "notes")["signals"][SUBSTITUTION]["numerator"] == 2
    assert outcomes(board(notes, "notes")) == ["substituted", "substituted", "ok"]


def test_watch_corrects_a_call_whose_rewrite_is_logged_later(quick):
    story, reader = Story(at=time.time() - 10).prompt().bash("git status"), BoardReader(quick.paths)

    def read():
        story.spool(quick)
        ask(quick, "sessions")
        return outcomes(reader.read(time.time()))

    assert read() == ["ok"]
    rewritten_by_rtk(story)
    assert read() == ["substituted"]
    story.bash("ls")
    assert read() == ["substituted", "ok"]


def watched_and_shown(home, reader, log):
    """Import a log, and return how many calls `watch` lists and how many `show` counts."""
    home.run("import", log)
    [session] = reader.read(time.time()).sessions
    return len(session.calls), ask(home, "show", session.id)["session"]["tool_calls"]


@pytest.mark.parametrize("order", [1, -1])
def test_watch_drops_codexs_stream_once_its_rollout_is_read(quick, order):
    thread = "019eebc6-d5d9-7000-8000-000000000000"
    item = {"id": "item_0", "type": "command_execution", "command": "ls", "status": "completed"}
    lines = [
        {"type": "thread.started", "thread_id": thread},
        {"type": "item.completed", "item": item},
    ]
    (stream := quick.path / "run.jsonl").write_bytes(as_bytes(lines))
    Rollout(thread).prompt("List").shell("ls").bill().write(rollout := quick.path / "rollout.jsonl")
    reader = BoardReader(quick.paths)
    counts = [watched_and_shown(quick, reader, log) for log in [stream, rollout][::order]]
    assert counts == [(1, 1), (1, 1)]


@pytest.mark.parametrize("order", [1, -1])
def test_watch_lists_a_call_once_that_claude_desktop_copied(quick, order):
    task, reader = (
        Task(quick, Story(live=False).prompt().bash("ls").reply()),
        BoardReader(quick.paths),
    )
    logs = [task.transcript(), task.audit(same_line_ids=False)][::order]
    assert [watched_and_shown(quick, reader, log) for log in logs] == [(1, 1), (1, 1)]


def test_a_sessions_figures_are_the_same_to_all_three(notes):
    keys = ("requests", "tool_calls", "context_tokens", "cost_usd")
    shown, told = ask(notes, "show", "notes"), call(notes, "session_report", session="notes")
    watched = board(notes, "notes").sessions[0].report.session
    expected = pytest.approx([4, 3, 100, 0.0018])
    assert [shown["session"][key] for key in keys] == expected
    assert [told["session"][key] for key in keys] == expected
    assert [getattr(watched, key) for key in keys] == expected


def test_a_signals_evidence_is_the_same_to_all_three(notes):
    printed = ask(notes, "explain", SUBSTITUTION, "notes")["evidence"]
    told = call(notes, "signal_evidence", signal=SUBSTITUTION, session="notes")["evidence"]
    looked_up = Lookups(notes.paths).explain("notes", SIGNALS[SUBSTITUTION]).items
    assert [each["counted"] for each in printed] == [True, True, False]
    assert [each.note for each in looked_up] == [each["note"] for each in printed]
    assert {each["note"] for each in told} == {f"<quoted>{e['note']}</quoted>" for e in printed}


@pytest.mark.parametrize("by", ["project", "session", "tool"])
def test_usage_is_the_same_to_the_cli_and_mcp(notes, by):
    def calls(answer):
        return [row["tool_calls"] for row in (answer["totals"], *answer["rows"])]

    printed = calls(ask(notes, "usage", "--by", by))
    assert calls(call(notes, "usage_totals", by=by, project="all")) == printed
    assert printed[:2] == [3, 3]


def test_a_bad_time_gets_the_same_message_from_the_cli_and_mcp(notes):
    printed = notes.run("sessions", "--since", "soon", check=False)
    message = printed.stderr.splitlines()[0].partition("--since: ")[2]
    assert (printed.returncode, "'soon'" in message) == (2, True)
    assert call(notes, "list_sessions", since="soon").partition("list_sessions: ")[2] == message


@pytest.mark.parametrize(
    ("arguments", "tool"),
    [({"session": "nope"}, "list_sessions"), ({"signal": "zzzz"}, "session_report")],
)
def test_mcp_names_a_tool_where_the_cli_names_a_command(notes, arguments, tool):
    given = {"signal": SUBSTITUTION, "session": "notes"} | arguments
    printed = notes.run("explain", given["signal"], given["session"], check=False).stderr
    refusal = call(notes, "signal_evidence", **given)
    assert ("`ctx-stats" in printed, "`ctx-stats" in refusal) == (True, False)
    assert tool in refusal
