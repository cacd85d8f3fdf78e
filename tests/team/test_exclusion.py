"""A session that may belong to an excluded project is not sent."""

import json
import re
import shutil
import time

import pytest
from ctxstats.team.exclusion import WithheldReason
from ctxstats.team.identity import session_key
from places import REMOTE, bare_repository, claude, codex, read, repository
from recording import ask, configure
from story import Story

STORE = "git@example.com:acme/store.git"


def dry_run(home, *excluded, more=""):
    """Return the ids of the sessions that would be sent, and the warnings about the others."""
    configure(home, f"[team]\nexclude_projects = {json.dumps(list(map(str, excluded)))}\n{more}")
    done = home.run("team", "push", "--dry-run")
    ids = (each["id"] for each in ask(home, "sessions")["sessions"])
    return sorted(each for each in ids if session_key(each) in done.stdout), done.stderr


def test_every_way_to_name_a_project_withholds_all_of_it(quick):
    old, new = repository(quick.path / "old", REMOTE).path, quick.path / "new"
    read(quick, claude("a", old), codex("b", "/h/.codex/worktrees/1/x", REMOTE))
    old.rename(new)
    read(quick, claude("c", new), claude("d", "/code/joined"), claude("sent", "/code/blog"))
    quick.run("projects", "join", "new", "joined")
    quick.run("projects", "rename", "new", "first")
    quick.run("projects", "rename", "first", "second")
    for entry in (old, new, "~/OLD", "old", "new", "joined", "first", "Second", "shop"):
        assert dry_run(quick, entry)[0] == ["sent"], entry


@pytest.mark.parametrize("entry", ["shop", "~/shop"])
def test_what_may_belong_is_withheld_and_the_dry_run_says_why(quick, entry):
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
    sent, warnings = dry_run(quick, entry)
    assert sent == ["sent1", "sent2", "sent3", "sent4"]
    assert "7 sessions" in warnings
    assert re.search(f"src, 1 session.*{WithheldReason.SIMILAR_NAME}", warnings)


def test_an_excluded_folder_with_no_session_still_covers_its_worktrees(quick):
    shop = repository(quick.path / "private", REMOTE)
    shutil.rmtree(shop.worktree(quick.path / "fix").path)
    sessions = claude("a", quick.path / "fix"), codex("b", "/trees/1", REMOTE)
    read(quick, *sessions, claude("sent", "/code/blog"))
    assert dry_run(quick, shop.path)[0] == ["sent"]


def test_a_windows_folder_is_excluded_in_any_spelling(quick):
    read(quick, claude("a", "D:\\Till\\.claude\\worktrees\\x"), claude("sent", "D:\\blog"))
    assert dry_run(quick, "d:/till/")[0] == ["sent"]


def test_an_unrelated_repository_of_the_same_name_is_sent(quick):
    work, own = (repository(quick.path / top / "api").path for top in ("work", "own"))
    read(quick, claude("sent", work), claude("a", own))
    assert dry_run(quick, own)[0] == dry_run(quick, "own/api")[0] == ["sent"]


def test_a_name_in_the_folders_that_two_projects_share_is_no_cause_for_doubt(quick):
    read(quick, claude("a", "/shop-co/shop"), claude("sent", "/shop-co/blog"))
    assert dry_run(quick, "shop")[0] == ["sent"]


def test_a_session_placed_by_its_path_alone_is_withheld_if_its_name_is_doubtful(quick):
    work = repository(quick.path / "work/api").path
    guessed = claude("a", work / "api-private"), codex("b", "/h/.codex/worktrees/1/api")
    read(quick, claude("sent1", work), claude("sent2", work / "deleted"), *guessed)
    assert dry_run(quick, "~/own/api")[0] == ["sent1", "sent2"]


def test_a_team_label_removes_a_doubt_but_lifts_no_exclusion(quick):
    read(quick, claude("a", "/code/shop"), claude("sent", "/code/shop-ads"))
    labels = 'project_labels = { shop = "one", shop-ads = "two" }'
    assert dry_run(quick, "shop", more=labels)[0] == ["sent"]


@pytest.mark.parametrize("forgotten", [["--project", "shop"], ["own"]])
def test_forgetting_an_excluded_project_releases_none_of_its_clones(quick, forgotten):
    shop, review = (repository(quick.path / n, STORE).path for n in ("code/shop", "review"))
    blog = repository(quick.path / "blog", "git@example.com:me/blog").path
    read(quick, claude("own", shop), claude("clone", review), claude("old", blog))
    quick.run("store", "forget", *forgotten)
    quick.run("store", "forget", "--project", "blog")
    shutil.rmtree(shop)
    read(quick, Story("sent", live=False, cwd=blog, at=time.time() + 1).reply())
    for entry in ("shop", "~/code/shop", "code"):
        sent, warnings = dry_run(quick, entry)
        assert (sent, repr(entry) in warnings) == (["sent"], False), entry
    assert "clone" not in dry_run(quick, "sh*")[0]
    assert dry_run(quick, "diary")[0] == ["clone", "sent"]


def test_an_entry_may_be_spelt_as_in_a_shell_or_for_git(quick):
    shop = repository(quick.path / "code/shop", STORE).path
    read(quick, claude("a", shop), claude("sent", repository(quick.path / "blog").path))
    remotes = (STORE, "https://example.com/acme/store/", "acme/store.git", "example.com/acme/*")
    for entry in (*remotes, "$HOME/code/shop", "${HOME}/code", "~/code/*", "~/*/shop", "sho*"):
        sent, warnings = dry_run(quick, entry)
        assert (sent, repr(entry) in warnings) == (["sent"], False), entry


def test_an_entry_that_matches_nothing_is_named(quick):
    read(quick, claude("a", "/code/[shop]"), claude("sent", "/code/s"))
    sent, warnings = dry_run(quick, "[shop]", "shopp", "https://me:hunter2pw@example.com/a/b")
    assert (sent, "hunter2pw" in warnings, "'[shop]'" in warnings) == (["sent"], False, False)
    assert "'shopp', 'https://" in warnings
    checks = json.loads(quick.run("doctor", "--json", check=False).stdout)["checks"]
    assert [each["status"] for each in checks if "'shopp'" in each["detail"]] == ["warning"]


@pytest.mark.parametrize("remote", [REMOTE, None])
def test_the_new_name_of_a_moved_folder_covers_its_old_sessions(quick, remote):
    blog = repository(quick.path / "code/blog", remote).path
    read(quick, claude("a", blog), claude("sent", "/code/api"))
    blog.rename(quick.path / "code/journal")
    for entry in ("journal", "code/journal", "~/code/j*"):
        assert dry_run(quick, entry)[0] == ["sent"], entry


@pytest.mark.parametrize("entry", ["shop", "~/code/shop", "acme/store"])
def test_a_session_that_used_files_of_an_excluded_project_is_withheld(quick, entry):
    code = quick.path / "code"
    shop, blog = repository(code / "shop", STORE).path, repository(code / "blog").path
    read(
        quick,
        claude("own", shop),
        claude("reads", code).read("shop/cart.py"),
        claude("edits", code).edit("shop/src/cart.py"),
        claude("shell", blog).bash("cat ../shop/cart.py", "x = 1"),
        claude("sent1", code).read("blog/post.md"),
        claude("sent2", blog).edit("shop/page.md"),
    )
    sent, warnings = dry_run(quick, entry)
    assert sent == ["sent1", "sent2"]
    assert re.search(f"code, 2 sessions.*{WithheldReason.USED_FILES}", warnings)


def test_a_bare_repository_is_excluded_by_its_plain_name(quick):
    api = bare_repository(quick.path / "api.git").worktree(quick.path / "main").path
    read(quick, claude("a", api), claude("sent", "/code/blog"))
    for entry in ("api", "api.git", "~/api"):
        assert dry_run(quick, entry)[0] == ["sent"], entry
