"""Each command that deletes says what will go, asks in a terminal, and has a dry run."""

import json
import os
import pty
import re
import select
import subprocess
import time
import uuid
from collections.abc import Callable
from contextlib import contextmanager, suppress
from typing import NamedTuple
from unittest import mock

import pytest
from ctxstats.bench import agents
from ctxstats.core.config import Config
from ctxstats.runtime.storage import captures
from ctxstats.runtime.workspace import Workspace
from ctxstats.team.sent_ledger import open_ledger
from ctxstats.team.targets import Target
from recording import PATIENCE, ask, imported, snippets, stored
from story import Story

DAY = 86_400
SERVER = "clickhouse://127.0.0.1:1/team"


class Case(NamedTuple):
    words: list
    says: list[str]
    is_there: Callable[[], bool]


def two_sessions(home):
    old = Story("aaaa1111", live=False, cwd=home.project, at=time.time() - 300 * DAY)
    new = Story("bbbb2222", live=False, cwd="/code/blog", at=time.time() - DAY)
    imported(home, old.prompt("Fix the cart").reply("zebra"), new.prompt("Post").reply("okapi"))
    return lambda: bool(snippets(home, "zebra"))


def prune(home):
    says = ["2026-01-01 00:00", "2 texts", "1 session", "aaaa1111", "Fix the cart"]
    old = Story("aaaa1111", live=False, at=1_700_000_000).prompt("Fix the cart").reply("zebra")
    imported(home, old, Story(live=False, at=time.time() - DAY).reply("okapi"))
    words = ["store", "prune", "--older-than", "2026-01"]
    return Case(words, says, lambda: bool(snippets(home, "zebra")))


def forget(home):
    says = ["1 session", "aaaa1111", "Fix the cart"]
    return Case(["store", "forget", "aaaa"], says, two_sessions(home))


def forget_project(home):
    home.run("runtime", "memory", "add", "Prices are in cents")
    says = [str(home.project), "1 session", "aaaa1111", "runtime database", "1 fact"]
    return Case(["store", "forget", "--project", home.project], says, two_sessions(home))


def forget_facts(home):
    home.run("runtime", "memory", "add", "Prices are in cents")
    says = ["1 fact", str(home.project), "Prices are in cents"]
    words = ["runtime", "memory", "forget", "--all"]
    return Case(words, says, lambda: bool(home.json("runtime", "memory", "list")["facts"]))


def retire(home):
    def is_there():
        with open_ledger(home.paths) as ledger:
            return bool(ledger.targets())

    home.paths.create()
    with open_ledger(home.paths) as ledger:
        ledger.remember_target(SERVER, Target("clickhouse", SERVER))
    return Case(["team", "retire", "--clickhouse", SERVER], [SERVER], is_there)


CASES = [prune, forget, forget_project, forget_facts, retire]


def contents(home):
    """Of the state folder's files, but for those that any reader of a database touches."""
    files = [file for file in home.paths.state.rglob("*") if file.is_file()]
    return {f: f.read_bytes() for f in files if not f.name.endswith(("-shm", "-wal", ".lock"))}


@contextmanager
def asked_on_a_terminal(home, words):
    """Gives what the command showed up to its question, and a function that answers it."""
    ours, theirs = pty.openpty()
    streams = {"stdin": theirs, "stdout": theirs, "stderr": theirs}
    command = [home.command, *map(str, words)]
    with subprocess.Popen(command, env=home.env, cwd=home.project, **streams) as process:
        os.close(theirs)
        try:
            shown = b""
            while not shown.endswith(b"[y/N] "):
                assert select.select([ours], [], [], PATIENCE)[0], shown
                shown += os.read(ours, 4096)

            def answer(keys):
                os.write(ours, keys)
                with suppress(OSError):  # Linux raises once the command has closed its end.
                    while select.select([ours], [], [], PATIENCE)[0] and os.read(ours, 4096):
                        pass
                return process.wait(PATIENCE)

            yield shown.decode(), answer
        finally:
            process.kill()
            os.close(ours)


@pytest.mark.parametrize("make", CASES)
def test_a_dry_run_says_what_a_script_then_removes_unasked(quick, make):
    case = make(quick)
    assert case.is_there()
    before = contents(quick)
    *plan, last = quick.run(*case.words, "--dry-run", "--yes").stdout.splitlines()
    assert [said for said in case.says if said not in "\n".join(plan)] == []
    assert ("dry run" in last, contents(quick) == before) == (True, True)
    assert quick.run(*case.words).stdout.splitlines()[: len(plan)] == plan
    assert not case.is_there()


@pytest.mark.parametrize("make", CASES)
def test_a_terminal_is_asked_and_only_yes_goes_on(quick, make):
    case = make(quick)
    with asked_on_a_terminal(quick, case.words) as (shown, answer):
        assert [said for said in case.says if said not in shown] == []
        assert (answer(b"\n"), case.is_there()) == (1, True)
    with mock.patch("ctxstats.cli.deleting.has_terminal", return_value=True):
        for keys in ("no\n", ""):
            assert quick.run(*case.words, input=keys, check=False).returncode == 1
        assert case.is_there()
        quick.run(*case.words, "--yes", input="")
    assert not case.is_there()


def test_only_what_was_asked_about_goes(quick):
    case = prune(quick)
    with asked_on_a_terminal(quick, case.words) as (_, answer):
        imported(quick, Story(live=False, at=1_600_000_000).reply("quagga"))
        assert answer(b"y\n") == 0
    assert (case.is_there(), snippets(quick, "quagga")) == (False, ["quagga"])


@pytest.mark.parametrize("limit", ["--max-megabytes=1", "--max-megabytes=0.01", "--older-than=0d"])
def test_a_dry_run_counts_what_then_goes(quick, limit):
    stories = [Story(live=False, at=time.time() - days * DAY) for days in (90, 60, 30, 2)]
    for story in stories * 25:
        story.reply(" ".join(uuid.uuid4().hex for _ in range(200)))
    imported(quick, *stories)
    with Workspace.at(quick.project, quick.paths, Config()).db() as db:
        captures.save(db, stories[0].id, captures.CaptureKind.OUTPUT, "make", "zebra", 1)
    plan = quick.run("store", "prune", limit, "--dry-run").stdout
    done = quick.run("store", "prune", limit).stdout
    gone = 100 - stored(quick, "SELECT count(*) FROM texts")[0]
    assert re.findall(r"(?:To drop:|Dropped) (\d+) texts", plan + done) == [str(gone)] * 3
    assert (plan + done).count("runtime's data of 1 session") == 3 * ("older" in limit)


def test_a_long_list_is_cut_but_not_in_a_dry_run(quick):
    imported(quick, *(Story(f"s{n:07}", live=False, cwd="/code/blog").reply() for n in range(12)))
    words = ["store", "forget", "--project", "/code/blog"]
    assert quick.run(*words, "--dry-run").stdout.count("s00000") == 12
    done = quick.run(*words).stdout
    assert (done.count("s00000"), "2 more" in done, "Forgot 12" in done) == (10, True, True)


def test_forget_refuses_what_could_mean_something_else(quick):
    ids = ["1f0e-4444", "2f0e-4444", "7"]
    imported(quick, *(Story(each, live=False, cwd="/code/blog").reply() for each in ids))
    done = quick.run("store", "forget", "1f0e", "--project", "/code/blog", check=False)
    assert (done.returncode, "all 3" in done.stderr) == (1, True)
    quick.run("store", "forget", "1", "7")
    assert [each["id"] for each in ask(quick, "sessions")["sessions"]] == ["2f0e-4444"]


def test_memory_is_not_forgotten_by_a_word_that_is_a_folder_here(quick):
    for folder in (".git", "docs"):
        (quick.project / folder).mkdir()
    fact = quick.json("runtime", "memory", "add", "Prices are in cents")["fact"]["id"]
    words = ["runtime", "memory", "forget"]
    refused = quick.run(*words, "--all", "--project", "docs", check=False)
    assert "part of" in refused.stderr
    dry = quick.json(*words, "--all", "--dry-run")
    assert (dry["forgotten"], dry["matched"]) == ([], [fact])
    assert quick.json(*words, "--all", cwd=quick.project / "docs")["forgotten"] == [fact]


def test_paid_answers_are_named_and_asked_about_before_they_are_replaced(quick, monkeypatch):
    monkeypatch.setattr(agents, "client_version", lambda _: "2.1.358")
    monkeypatch.setattr("ctxstats.evals.collection.Collection.run", lambda _: iter(()))
    monkeypatch.setattr("ctxstats.cli.deleting.has_terminal", lambda: True)
    (quick.project / "prompts.jsonl").write_text('{"id": "why", "prompt": "Why?"}\n')
    (quick.project / "brief.md").write_text("Be brief.")
    answers = quick.project / "out/baseline.jsonl"
    answers.parent.mkdir()
    answers.write_text(json.dumps({"id": "why", "response": "zebra", "asked": "otherwise"}))
    words = "eval collect --prompts prompts.jsonl --out out --model m --guidance brief.md --replace"

    def keeps_it(*more, input=""):
        shown = quick.run(*words.split(), *more, input=input, check=False).stdout
        assert "1 outdated answer\n  why (baseline)" in shown
        return "zebra" in answers.read_text()

    assert keeps_it("--dry-run") and keeps_it(input="n\n") and not keeps_it(input="y\n")
