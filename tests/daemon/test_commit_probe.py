"""`harness.output_applied`, against real repositories."""

import math
import os
import shutil
import time

import pytest
from ctxstats.daemon import commit_probe
from ctxstats.daemon.probes import probe
from ctxstats.signals.declare import Analysis
from ctxstats.signals.sections.product import output_applied
from recording import ask
from repository import Repository
from rollout import Rollout, session_of
from story import START, Story

DAY = 86_400
NEW_LINE = ("", "x = 1")  # The edit that `Repository.write` makes.


@pytest.fixture
def shop(tmp_path):
    return Repository(tmp_path.resolve() / "shop").commit("cart.py", "tax.py", at=START - 60)


@pytest.fixture
def git_runs(monkeypatch):
    """Each time that git ran."""
    runs, query_git = [], commit_probe.query_git
    monkeypatch.setattr(
        commit_probe, "query_git", lambda *words: runs.append(words) or query_git(*words)
    )
    return runs


def edited(repository, path="cart.py", at=START):
    return Story(cwd=repository.path, at=at).edit(path, *NEW_LINE).analysis().session


def applied(session, now=START + 2 * DAY):
    probe(session, now, {}.get)
    session.apply(commit_probe.check_commits(session, now).events)
    return Analysis(session, now).read(output_applied)


@pytest.mark.parametrize(
    ("path", "seconds", "expected"),
    [
        ("cart.py", 60, True),
        ("cart.py", DAY, True),
        ("cart.py", DAY + 60, False),
        ("cart.py", 0, False),
        ("tax.py", 60, False),
    ],
)
def test_a_commit_counts_if_it_changes_the_file_within_a_day(shop, path, seconds, expected):
    shop.commit(path, at=START + seconds)
    assert applied(edited(shop)).value is expected


BEFORE = "def total(items):\n    return sum(items)\n"
AGENTS = "def total(items):\n    return round(sum(items) * TAX['rate'], 2)\n"
FORMATTED = 'def total(items):\n  return round(\n    sum(items) * TAX["rate"],\n    2,\n  )\n'
USERS = "def total(items):\n    return math.fsum(items)\n"


def commit_text(repository, text, at):
    (repository.path / "cart.py").write_text(text)
    repository.git("commit", "-am", "Change", at=at)


def by_edit(cwd):
    story = Story(cwd=cwd).edit("cart.py", "sum(items)", "round(sum(items) * TAX['rate'], 2)")
    return story.analysis().session


def by_write(cwd):
    story = Story(cwd=cwd).call("Write", {"file_path": f"{cwd}/cart.py", "content": AGENTS})
    return story.analysis().session


def by_patch(cwd):
    hunk = f"@@\n-{BEFORE.splitlines()[1]}\n+{AGENTS.splitlines()[1]}"
    patch = f"*** Begin Patch\n*** Update File: cart.py\n{hunk}\n*** End Patch\n"
    return session_of(Rollout(cwd=str(cwd)).call("apply_patch", {"input": patch}).exited())


@pytest.mark.parametrize("edit", [by_edit, by_write, by_patch])
@pytest.mark.parametrize(
    ("committed", "expected"),
    [
        ([AGENTS], True),
        (["import math\n" + FORMATTED], True),
        ([USERS], False),
        ([BEFORE + "# A note\n"], False),
        ([USERS, AGENTS], True),
    ],
)
def test_a_commit_counts_only_if_it_holds_the_edit(shop, edit, committed, expected):
    commit_text(shop, BEFORE, START - 30)
    for number, text in enumerate(committed, start=1):
        commit_text(shop, text, START + 60 * number)
    assert applied(edit(shop.path)).value is expected


@pytest.mark.parametrize(("committed", "expected"), [(BEFORE, True), (AGENTS + "#\n", False)])
def test_a_removal_counts_if_the_commit_removes_it_too(shop, committed, expected):
    commit_text(shop, AGENTS, START - 30)
    commit_text(shop, committed, START + 60)
    story = Story(cwd=shop.path).edit("cart.py", "round(sum(items) * TAX['rate'], 2)", "sum(items)")
    assert applied(story.analysis().session).value is expected


def test_what_a_command_edited_is_unknown_if_somebody_else_commits_the_file(shop):
    shop.commit("cart.py", at=START + 60)
    story = Story(cwd=shop.path).bash("sed -i s/1/2/ cart.py")
    assert "can't be told" in applied(story.analysis().session).reason


def test_a_name_is_no_pattern_and_a_first_commit_counts(tmp_path):
    fresh = Repository(tmp_path.resolve())
    assert applied(edited(fresh)).value is False
    fresh.commit("app/i.tsx", 'né "x".py', at=START + 60)
    assert applied(edited(fresh, "app/[id].tsx")).value is False
    assert applied(edited(fresh, 'né "x".py')).value is True


def test_a_stash_is_no_commit_but_one_on_another_branch_is(shop):
    shop.write("cart.py").git("stash", at=START + 60)
    assert applied(edited(shop)).value is False
    shop.git("switch", "-c", "fix")
    shop.commit("cart.py", at=START + 60).git("switch", "main")
    assert applied(edited(shop)).value is True


def test_a_worktree_that_was_removed_is_checked_in_its_project(shop):
    worktree = shop.worktree(shop.path / ".claude/worktrees/fix").commit("cart.py", at=START + 60)
    shop.git("worktree", "remove", worktree.path)
    assert applied(edited(worktree)).value is True


def test_within_one_second_the_order_decides(shop):
    second = math.floor(time.time())
    commit = shop.commit("cart.py", at=second).git("rev-parse", "HEAD").strip()
    # The finer time is that of the commit's file, which git may have written in a later second.
    os.utime(shop.path / ".git/objects" / commit[:2] / commit[2:], (second + 0.5,) * 2)
    # A story's first step comes a second after its start.
    before, after = edited(shop, at=second - 0.999), edited(shop, at=second - 0.001)
    assert applied(before, second + 5).value is True
    assert applied(after, second + 5).value is None


def test_in_a_packed_commits_second_only_the_agents_own_commit_counts(shop):
    shop.commit("cart.py", at=START + 1).git("gc")
    story = Story(cwd=shop.path).bash("sed -i s/1/2/ cart.py && git commit -am Fix")
    assert applied(story.analysis().session).value is True
    assert applied(edited(shop)).value is False


def test_it_is_null_and_free_with_no_edit_or_no_repository(shop, git_runs):
    refused = Story(cwd=shop.path).edit("cart.py", failed=True).bash("echo x > /tmp/notes")
    assert "No edit" in applied(refused.analysis().session).reason
    assert "not in a git" in applied(Story().edit("cart.py").analysis().session).reason
    assert git_runs == []


def test_git_runs_only_when_the_repository_has_moved_and_not_once_decided(shop, git_runs):
    now = time.time()
    session = edited(shop, at=now + 10)
    assert "within a day" in applied(session, now + 20).reason
    assert len(git_runs) == 0

    session = edited(shop, at=now - 60)
    assert [applied(session, now).value for _ in range(3)] == [None] * 3
    assert len(git_runs) == 1
    shop.commit("tax.py", "other.py").commit("cart.py")
    assert [applied(session, now + after).value for after in (5, 6, 2 * DAY)] == [True] * 3
    assert len(git_runs) == 3


def test_false_is_final_unless_the_session_is_resumed(shop, git_runs):
    story = Story(cwd=shop.path).edit("cart.py", *NEW_LINE)
    session = story.analysis().session
    shop.commit("cart.py", at=START + 3 * DAY)
    assert [applied(session).value, applied(session).value, len(git_runs)] == [False, False, 1]
    session.apply(story.wait(3 * DAY).prompt().events())
    assert applied(session, START + 5 * DAY).value is True


def test_a_repository_that_cannot_be_read_gives_a_reason(shop):
    shutil.rmtree(shop.path / ".git/objects")
    assert "could not read" in applied(edited(shop)).reason


def test_the_repositorys_settings_and_a_callers_git_dir_change_nothing(shop, monkeypatch):
    shop.commit("cart.py", at=START + 60)
    program = shop.path / "program"
    program.write_text(f"#!/bin/sh\ntouch '{shop.path}/ran'\n")
    program.chmod(0o755)
    for key in ("core.fsmonitor", "core.pager", "diff.external", "gpg.program"):
        shop.git("config", key, program)
    settings = {"log.showSignature": "true", "color.ui": "always", "log.decorate": "full"}
    for key, value in (settings | {"i18n.logOutputEncoding": "UTF-16"}).items():
        shop.git("config", key, value)
    monkeypatch.setenv("GIT_DIR", str(shop.path / "other"))

    assert applied(edited(shop)).value is True
    assert commit_probe.query_git(str(shop.path), "ls-files", "-z", "--others") == ["program"]
    assert not (shop.path / "ran").exists()


def shown(home, story):
    return ask(home, "show", story.id)["signals"]["harness.output_applied"]["value"]


@pytest.mark.parametrize("daemon", [False, True])
def test_a_commit_after_the_end_shows_at_the_next_question(home, daemon):
    repository = Repository(home.project).commit("cart.py", at=START)
    story = Story(cwd=home.project, at=time.time() - 600).prompt().edit("cart.py", *NEW_LINE)
    story.end().spool(home)
    if daemon:
        home.run("daemon", "start")
    assert shown(home, story) is None
    repository.commit("cart.py")
    assert shown(home, story) is True


def test_it_turns_false_when_the_day_has_passed_with_no_new_event(home):
    Repository(home.project).commit("cart.py", at=START)
    story = Story(cwd=home.project, at=time.time() - DAY + 3).edit("cart.py").spool(home)
    first, in_time = shown(home, story), time.time() < story.now + DAY
    # On a slow machine the first answer may itself come too late.
    assert first is None or not in_time
    time.sleep(max(story.now + DAY + 0.1 - time.time(), 0))
    assert shown(home, story) is False
