"""A session that may belong to an excluded project is not sent."""

import json
import shutil

import pytest
from ctxstats.team.identity import session_key
from places import REMOTE, claude, codex, read, repository
from recording import ask, configure


def rehearsed(home, *excluded, more=""):
    """The ids of the sessions that would be sent, and what is said of the others."""
    configure(home, f"[team]\nexclude_projects = {json.dumps(list(map(str, excluded)))}\n{more}")
    done = home.run("team", "push", "--dry-run")
    ids = (each["id"] for each in ask(home, "sessions")["sessions"])
    return sorted(each for each in ids if session_key(each) in done.stdout), done.stderr


def test_every_way_to_name_a_project_keeps_all_of_it_at_home(quick):
    old, new = repository(quick.path / "old", REMOTE).path, quick.path / "new"
    read(quick, claude("a", old), codex("b", "/h/.codex/worktrees/1/x", REMOTE))
    old.rename(new)
    read(quick, claude("c", new), claude("d", "/code/joined"), claude("sent", "/code/blog"))
    quick.run("projects", "join", "new", "joined")
    quick.run("projects", "rename", "new", "first")
    quick.run("projects", "rename", "first", "second")
    for entry in (old, new, "~/OLD", "old", "new", "joined", "first", "Second", "shop"):
        assert rehearsed(quick, entry)[0] == ["sent"], entry


@pytest.mark.parametrize("entry", ["shop", "~/shop"])
def test_what_may_belong_stays_and_the_dry_run_says_why(quick, entry):
    shop = repository(quick.path / "shop", REMOTE).path
    visitor = claude("visitor", "/code/blog")
    visitor.cwd = str(shop / "src")
    read(
        quick,
        claude("own", shop),
        claude("clone", repository(quick.path / "clone", REMOTE).path),
        claude("namesake", "/old/Shop"),
        claude("sibling", quick.path / "shop-fix/src"),
        claude("stray", quick.path / "worktrees/7"),
        claude("nowhere", ""),
        visitor.reply(),
        claude("sent1", "/code/blog"),
        claude("sent2", "/code/workshop"),
        claude("sent3", repository(quick.path / "shop-ads").path),
        codex("sent4", "/code/shop-app", "git@example.com:acme/shop-app"),
    )
    sent, said = rehearsed(quick, entry)
    assert sent == ["sent1", "sent2", "sent3", "sent4"]
    assert "Left out: 7 sessions" in said
    assert "src, 1 session: may belong to one: its folder is gone" in said


def test_an_excluded_folder_with_no_session_still_covers_its_worktrees(quick):
    shop = repository(quick.path / "private", REMOTE)
    shutil.rmtree(shop.worktree(quick.path / "fix").path)
    sessions = claude("a", quick.path / "fix"), codex("b", "/trees/1", REMOTE)
    read(quick, *sessions, claude("sent", "/code/blog"))
    assert rehearsed(quick, shop.path)[0] == ["sent"]


def test_a_windows_folder_is_excluded_in_any_spelling(quick):
    read(quick, claude("a", "D:\\Till\\.claude\\worktrees\\x"), claude("sent", "D:\\blog"))
    assert rehearsed(quick, "d:/till/")[0] == ["sent"]


def test_an_unrelated_repository_of_the_same_name_is_sent(quick):
    work, own = (repository(quick.path / top / "api").path for top in ("work", "own"))
    read(quick, claude("sent", work), claude("a", own))
    assert rehearsed(quick, own)[0] == rehearsed(quick, "own/api")[0] == ["sent"]


def test_a_name_in_the_folders_that_two_projects_share_is_no_cause_for_doubt(quick):
    read(quick, claude("a", "/shop-co/shop"), claude("sent", "/shop-co/blog"))
    assert rehearsed(quick, "shop")[0] == ["sent"]


def test_a_session_placed_by_its_path_alone_stays_if_its_name_is_doubtful(quick):
    work = repository(quick.path / "work/api").path
    guessed = claude("a", work / "api-private"), codex("b", "/h/.codex/worktrees/1/api")
    read(quick, claude("sent1", work), claude("sent2", work / "deleted"), *guessed)
    assert rehearsed(quick, "~/own/api")[0] == ["sent1", "sent2"]


def test_a_team_label_settles_a_doubt_but_lifts_no_exclusion(quick):
    read(quick, claude("a", "/code/shop"), claude("sent", "/code/shop-ads"))
    labels = 'project_labels = { shop = "one", shop-ads = "two" }'
    assert rehearsed(quick, "shop", more=labels)[0] == ["sent"]
