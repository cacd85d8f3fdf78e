"""An import gives totals first, then search, then signals, and a question waits for its own."""

import random
import re
import time

import anyio
import mcp_client
import pytest
from busy_story import busy_story
from ctxstats.core.stages import Stage
from ctxstats.daemon.ingest import discovery
from ctxstats.store.bookkeeping import counted_stage
from recorders import with_recorder
from recording import ask, configure, eventually, files_holding, snippets, stored, totals, write
from replaying import growing
from rollout import Rollout, as_bytes
from story import START, Story
from varied import varied_story

LATER = ["search", "signals"]
GROUPINGS = ("day", "project", "model", "session", "agent", "branch")


@pytest.fixture(autouse=True)
def _no_log_is_read_in_passing(monkeypatch):
    monkeypatch.setattr(discovery, "MAX_INLINE_BYTES", 0)


def past(name, prompt="Fix it", day=0):
    story = Story(name, live=False, at=START + day * 86_400)
    return story.prompt(prompt).bash("make walrus").reply()


def counted(home):
    return sorted(stored(home, "SELECT id FROM sessions WHERE counted"))


def sums(home):
    answers = [home.json("sessions"), *(home.json("usage", "--by", by) for by in GROUPINGS)]
    assert not any(answer["partial"] for answer in answers)
    return [answer.pop("to_come", []) for answer in answers], answers


def every_kind_of_history(home):
    dice = random.Random(24)
    delegating = past("delegating").search(2).compact().call("Agent", {"prompt": "Look"})
    with delegating.subagent():
        delegating.bash("ls").reply()
    totalled = past("totalled").search().client_total(**{"claude-haiku-4-5": {"costUSD": 0.5}})
    varied = [varied_story(dice, calls=25) for _ in range(4)]
    write(home, busy_story("busy", live=False), delegating, totalled, *varied)
    codex = home.path / ".codex"
    thread = Rollout().prompt("Fix it").shell("pytest", 1).bill().say("Done").bill()
    thread.place(codex)
    named = {"id": thread.id, "thread_name": "The cart", "updated_at": "2026-03-01T12:00:00Z"}
    (codex / "session_index.jsonl").write_bytes(as_bytes([named]))


def test_the_first_stage_gives_what_the_whole_import_does(quick):
    every_kind_of_history(quick)

    assert quick.json("import", "--totals")["to_come"] == LATER
    to_come, early = sums(quick)

    assert to_come == [LATER] * 7
    assert (len(counted(quick)), stored(quick, "SELECT count(*) FROM texts")) == (8, [0])
    assert "The cart" in [session["title"] for session in early[0]["sessions"]]
    assert quick.json("import")["to_come"] == []
    assert sums(quick) == ([[]] * 7, early)
    assert stored(quick, "SELECT 1 FROM counted_logs UNION SELECT 1 FROM counted_messages") == []


def test_a_screen_says_what_is_still_to_come(quick):
    write(quick, past("a"))
    assert "for past sessions: search and signals." in quick.run("import", "--totals").stdout
    assert "search and signals" in quick.run("usage").stderr


def test_each_question_has_no_more_done_than_it_needs(quick):
    write(quick, past("a"), past("b", day=1), past("c", day=2))
    quick.run("import", "--totals")

    shown = quick.json("show", "b")
    assert (shown["partial"], shown["to_come"], counted(quick)) == (False, LATER, ["a", "c"])
    assert shown["signals"]["runtime.compaction_event_count"]["value"] == 0

    found = quick.json("search", "walrus")
    assert (len(found["hits"]), found["to_come"], counted(quick)) == (3, ["signals"], ["a", "c"])

    [row] = (by_tool := quick.json("usage", "--by", "tool"))["rows"]
    assert (row["result_tokens"] > 0, "to_come" in by_tool, counted(quick)) == (True, False, [])


def test_read_and_the_agents_tools_put_their_session_first(quick):
    write(quick, past("a"), past("b"), past("c"))
    quick.run("import", "--totals")
    assert "make walrus" in quick.run("read", "a").stdout
    assert mcp_client.call(quick, "session_report", session="b")["signals"]
    assert mcp_client.call(quick, "usage_totals", project="all")["totals"]["requests"] == 6
    assert counted(quick) == ["c"]


def test_the_overview_gives_the_total_at_once_and_the_best_change_once_all_is_read(quick):
    write(quick, growing(18, 30_000))
    quick.run("import", "--totals")
    early = quick.json()["history"]
    quick.run("import")
    late = quick.json()["history"]
    assert (early["cost_usd"], early["best_change"]) == (late["cost_usd"], None)
    assert late["best_change"]["id"].startswith("compact-at")


def test_a_fork_and_its_parent_are_read_in_full_and_counted_once(quick):
    parent = past("parent")
    write(quick, parent, parent.fork("fork").prompt("Go on").reply(), past("other"))
    quick.run("import", "--totals")
    assert (totals(quick, "requests"), counted(quick)) == (5, ["other"])


@pytest.mark.parametrize("is_counted", [True, False])
def test_a_fork_that_comes_later_is_not_counted_twice(quick, monkeypatch, is_counted):
    write(quick, parent := past("parent"), past("other"))
    quick.run("import", "--totals")
    monkeypatch.setattr(discovery, "MAX_INLINE_BYTES", 0 if is_counted else 1e6)
    write(quick, parent.fork("fork").prompt("Go on").reply())
    assert (totals(quick, "requests"), counted(quick)) == (5, ["other"])


def test_a_count_gives_way_to_a_log_that_grew_and_to_new_prices(quick):
    write(quick, grown := past("grown"), past("other"))
    quick.run("import", "--totals")
    write(quick, grown.prompt("More").reply())
    assert (totals(quick, "requests"), counted(quick)) == (5, ["other"])

    configure(quick, '[prices."claude-sonnet-4-5"]\ninput = 1000\noutput = 0\n')
    assert totals(quick, "cost_usd") == pytest.approx(totals(quick, "input") / 1000)


def test_screens_in_the_middle_of_an_import_state_nothing_of_unread_sessions(quick, monkeypatch):
    write(quick, past("a"), past("b"), past("c"))
    quick.run("import", "--totals")
    quick.run("show", "a")
    monkeypatch.setattr("ctxstats.daemon.operations._is_worth_waiting", lambda *_: False)
    monkeypatch.setattr("ctxstats.daemon.backlog.Backlog.run", lambda _: anyio.sleep_forever())

    assert quick.run("advise").stdout.startswith("No advice yet: 2 sessions")
    assert quick.json("advise")["sessions"] == 1
    for question in (["plugins"], ["usage", "--by", "tool"], ["usage", "--by", "part"]):
        assert "Left out: 2 sessions" in quick.run(*question).stdout
    assert [row["tool_calls"] for row in quick.json("usage", "--by", "tool")["rows"]] == [1]


def test_a_bad_line_is_reported_by_the_first_stage(quick):
    damaged, _ = write(quick, past("damaged"), past("whole"))
    damaged.write_bytes(damaged.read_bytes() + b"{cut\n")
    [skipped] = quick.json("import", "--totals")["skipped"]
    assert (skipped["path"], totals(quick, "requests")) == (str(damaged), 4)


def test_with_no_daemon_a_question_keeps_the_new_logs_that_it_counts(quick):
    write(quick, past("first"))
    quick.run("import")
    [log] = write(quick, past("later", "Feed the quokka", day=1))
    assert quick.json("usage")["totals"]["requests"] == 4
    log.unlink()
    quick.run("import")
    assert (totals(quick, "requests"), snippets(quick, "quokka")) == (4, ["Feed the quokka"])


def test_an_hour_after_totals_were_imported_any_question_reads_on(quick, monkeypatch):
    write(quick, past("a"))
    quick.run("import", "--totals")
    assert quick.json("usage")["to_come"] == LATER
    later = time.time() + 3601
    monkeypatch.setattr("time.time", lambda: later)
    assert quick.json("usage")["to_come"] == ["signals"]


def test_a_log_that_is_deleted_before_it_is_read_drops_out(quick):
    gone, _ = write(quick, past("gone"), past("kept"))
    quick.run("import", "--totals")
    gone.unlink()
    assert "was deleted before it was read" in quick.run("show", "gone", check=False).stderr
    quick.run("import")
    assert [session["id"] for session in ask(quick, "sessions")["sessions"]] == ["kept"]


def test_a_forgotten_session_is_neither_read_nor_counted_again(quick):
    write(quick, past("quokka", "Feed the quokka"), past("kept"))
    quick.run("import", "--totals")
    quick.run("store", "forget", "quokka", "--yes")
    quick.run("import", "--totals")
    assert (totals(quick, "requests"), files_holding(quick, "quokka")) == (2, [])


SECRETS = ["q7Zx41pLmW", "hunter22", "Big$ecret", "hi!there", "correct-horse-battery"]
SECRETS += ["correct horse battery staple", "grünes Pferd", "48151623"]
NAMINGS = {
    "result": lambda story, line: story.bash("env", line),
    "command": lambda story, line: story.bash(f"{line} make"),
    "shell": lambda story, line: story.prompt(f"<bash-stdout>{line}</bash-stdout>"),
    "reply": lambda story, line: story.reply(line),
    "prompt": lambda story, line: story.prompt(line),
}


@pytest.mark.parametrize("naming", NAMINGS)
def test_a_title_never_has_a_password_that_a_later_line_names(quick, naming):
    for number, secret in enumerate(SECRETS):
        story = past(f"s{number}", f"Log in with {secret}, and look", day=number)
        write(quick, NAMINGS[naming](story, f"DB_PASSWORD='{secret}'"))
    quick.run("import", "--totals")
    assert [secret for secret in SECRETS if files_holding(quick, secret)] == []
    assert len(stored(quick, "SELECT id FROM sessions WHERE title LIKE 'Log in with [%'")) == 8


@pytest.mark.parametrize("stuck", ["-pWinter24", "-psummer_rain!", "a%3Dhi!there", "meWinter24"])
def test_nor_one_that_is_stuck_to_another_word(quick, stuck):
    secret = re.sub(r"^(-p|a%3D|me)", "", stuck)
    named = f"<bash-stdout>DB_PASSWORD={secret}</bash-stdout><bash-stderr></bash-stderr>"
    write(quick, past("a", f"Why does db {stuck} fail").prompt(named))
    quick.run("import", "--totals")
    assert files_holding(quick, secret) == []


@pytest.mark.parametrize("field", ["command", "output"])
def test_nor_has_the_title_of_a_codex_thread(quick, field):
    phrase = "correct horse battery staple"
    call = {"command": "env", "output": ""} | {field: f"DB_PASSWORD='{phrase}'"}
    thread = Rollout().prompt(f"Log in with {phrase}").shell(call["command"], 0, call["output"])
    thread.bill().place(quick.path / ".codex")
    quick.run("import", "--totals")
    assert (files_holding(quick, phrase), totals(quick, "tool_calls")) == ([], 1)


def test_a_title_that_is_only_repeated_is_counted(quick):
    title = "Speed up sha256sum in the checkpoint's code"
    write(quick, past("a", title).bash("git log", f"{title}\nDB_PASSWORD=hunter22"))
    quick.run("import", "--totals")
    assert counted(quick) == ["a"]


def test_a_log_with_too_much_text_to_hold_is_read_in_full(quick):
    write(quick, past("a").bash("cat", "word " * 1_600_000).bash("cat", "more " * 4_500_000))
    quick.run("import", "--totals")
    assert (counted(quick), totals(quick, "tool_calls")) == ([], 3)


def test_a_prune_covers_the_text_that_is_yet_to_be_read(quick, monkeypatch):
    write(quick, past("a", "Feed the quokka"))
    quick.run("import", "--totals")
    with monkeypatch.context() as patch:
        patch.setattr("ctxstats.daemon.operations._is_worth_waiting", lambda *_: False)
        quick.run("store", "prune", "--older-than", "1d", "--yes")
    assert snippets(quick, "walrus") == []


def test_what_a_log_gains_out_of_scope_after_its_count_is_not_read(quick):
    story = past("a")
    story.write(quick.path / "elsewhere")
    quick.run("import", "--totals", quick.path / "elsewhere")
    story.prompt("Feed the quokka").reply().write(quick.path / "elsewhere")
    assert (snippets(quick, "walrus"), snippets(quick, "quokka")) == (["make walrus"], [])
    quick.run("import", quick.path / "elsewhere")
    assert (snippets(quick, "quokka"), totals(quick, "requests")) == (["Feed the quokka"], 3)


def test_a_thread_that_was_read_in_full_has_its_name_before_the_rest_is_read(quick):
    every_kind_of_history(quick)
    [rollout] = quick.path.glob(".codex/sessions/**/*.jsonl")
    rollout.write_bytes(rollout.read_bytes() + b"{cut\n")

    async def titles_at_totals(recorder):
        await recorder.tailer.read_history([str(quick.path / ".claude"), str(rollout)])
        recorder.backlog.count_first()
        await recorder.backlog.wait_for(Stage.TOTALS)
        await recorder.tailer.read_titles()
        return stored(quick, "SELECT count(*) FROM events WHERE instr(facts, 'The cart')")

    quick.paths.create()
    assert with_recorder(quick, titles_at_totals) == [1]


def test_the_daemon_reads_the_rest_of_a_folder_that_it_does_not_follow(quick):
    past("a").write(quick.path / "elsewhere")
    quick.run("import", "--totals", quick.path / "elsewhere")
    assert counted(quick) == ["a"]
    quick.run("daemon", "start")
    assert eventually(lambda: stored(quick, "SELECT count(*) FROM readings") == [1])


def test_totals_never_fall_while_the_rest_is_read(quick, monkeypatch):
    story = past("a").call("Agent", {"prompt": "Look"})
    with story.subagent():
        story.reply()
    write(quick, story)
    quick.run("import", "--totals")
    monkeypatch.setattr("ctxstats.daemon.backlog.JOB_BYTES", 1)

    async def watch(recorder):
        seen, append = set(), recorder.writer.append

        async def append_and_recompute(rows):
            await append(rows)
            for each in await recorder.writer.stale_sessions(Stage.SIGNALS):
                await recorder.writer.recompute(each)
            seen.update(stored(quick, "SELECT count(*) FROM requests"))

        recorder.writer.append = append_and_recompute
        recorder.backlog.add()
        await recorder.backlog.wait_for(Stage.SIGNALS)
        return seen, counted_stage(recorder.read_db)

    assert with_recorder(quick, watch) == ({4}, Stage.SIGNALS)


def test_a_worker_that_is_killed_costs_nothing_but_a_second_try(quick, monkeypatch):
    write(quick, past("a"))
    with monkeypatch.context() as patch:
        patch.setattr("ctxstats.daemon.pool.framed", lambda _: bytes(4))
        assert "was ended" in quick.run("import", check=False).stderr
    quick.run("import")
    assert totals(quick, "requests") == 2
