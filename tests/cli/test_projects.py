"""One identity for a project: what is joined, what is not, and what the user says."""

import json
import random
import shutil
import sqlite3
import time
from contextlib import closing

import pytest
from ctxstats.events.remotes import stored_remote
from ctxstats.signals.projects import Place, ProjectChoices, group_into_projects
from ctxstats.store import database
from ctxstats.store.database import PAGE_BYTES
from places import REMOTE, bare_repository, by_label, claude, codex, read, repository
from recording import ask, configure, files_holding
from story import Story


def folders(home):
    return {each["label"]: each["project"] for each in ask(home, "projects")["projects"]}


def in_worktree(name, cwd, main):
    """Return a session whose log says that Claude Code was started in a worktree."""
    memory = f"a memory system at `/home/me/.claude/projects/{main.replace('/', '-')}/memory/`."
    story = claude(name, cwd).attach("environment", snapshot={"isWorktree": True})
    return story.attach("prompt_snapshot", systemPrompt=[memory])


def entered(name, cwd, main):
    story = claude(name, cwd)
    state = {"originalCwd": main, "worktreePath": cwd}
    story.logs[""].insert(
        0, {"type": "worktree-state", "worktreeSession": state, "sessionId": name}
    )
    return story


def known_from_logs_alone():
    """Return the sessions of each project, by its folder. None of the folders exists."""
    return {
        "D:\\Till": [
            claude("w1", "D:\\Till", gitBranch="main"),
            claude("w2", "d:/till/"),
            claude("w3", "d:\\TILL\\.claude\\worktrees\\a\\src"),
            claude("w4", "D:\\till\\docs"),
        ],
        "/code/shop": [
            claude("s1", "/code/shop"),
            claude("s2", "/code/shop/.claude/worktrees/a/src"),
            codex("s3", "/code/shop", REMOTE),
            codex("s4", "/h/.codex/worktrees/1/shop/src", "https://me:pw@Example.com/Acme/shop/"),
            codex("s5", "/code/hotfix", "ssh://git@example.com:22/acme/shop"),
            claude("s6", "/code/hotfix"),
            claude("s7", "/code/shop/docs"),
            in_worktree("s8", "/trees/one", "/code/shop"),
            entered("s9", "/trees/two", "/code/shop"),
        ],
        "/code/blog": [
            claude("b1", "/code/blog"),
            claude("b2", "/code/blog/.worktrees/2"),
            codex("b3", "/h/.codex/worktrees/2/blog"),
        ],
        "/code/shop/vendor/lib": [codex("l", "/code/shop/vendor/lib", "git@example.com:x/lib")],
        "/code/Notes": [claude("n1", "/code/Notes")],
        "/code/notes": [claude("n2", "/code/notes")],
        "/code": [claude("c", "/code", gitBranch="HEAD")],
        "/home/me": [claude("h1", "/home/me", gitBranch="dotfiles")],
        "/home/me/taxes": [claude("h2", "/home/me/taxes")],
        "/work/api": [codex("a1", "/work/api", "git@example.com:acme/api")],
        "/own/api": [codex("a2", "/own/api", "git@example.com:me/api")],
    }


@pytest.mark.parametrize("seed", [1, 2])
def test_the_logs_alone_give_the_same_projects_in_any_order(quick, seed):
    expected = known_from_logs_alone()
    sessions = [session for own in expected.values() for session in own]
    random.Random(seed).shuffle(sessions)
    for start in range(0, len(sessions), 5):
        read(quick, *sessions[start : start + 5])
    found = {each["id"]: each["project"] for each in ask(quick, "sessions")["sessions"]}
    assert found == {each.id: folder for folder, own in expected.items() for each in own}
    assert files_holding(quick, "me:pw") == []
    for label, folder in folders(quick).items():
        ids = " ".join(each.id for each in expected[folder])
        assert by_label(quick, "--project", label) == {label: ids}
    assert by_label(quick, "--project", "d:\\till\\") == {"Till": "w1 w2 w3 w4"}


@pytest.mark.parametrize(
    ("remote", "kept"),
    [
        ("https://example.com/acme/shop.git?token=hunter2", "example.com/acme/shop"),
        ("https://me:123/hunter2@example.com/acme/shop", ""),
        ("file:///srv/shop.git/", "/srv/shop"),
        ("../shop", ""),
    ],
)
def test_a_remote_is_kept_without_credentials_or_not_at_all(remote, kept):
    assert stored_remote(remote) == kept


def test_sibling_worktrees_stay_with_their_repository_however_they_go(quick):
    shop = repository(quick.path / "shop")
    alive, seen, unseen = (shop.worktree(quick.path / name).path for name in ("a", "b", "c"))
    read(quick, claude("alive", alive), claude("seen", seen))
    shop.git("worktree", "remove", seen)
    shutil.rmtree(unseen)
    read(quick, claude("later", seen / "src"), claude("unseen", unseen / "src"))
    read(quick, claude("sub", shop.path / "deleted/folder"))
    shop.git("worktree", "prune")
    quick.run("store", "rebuild")
    assert by_label(quick) == {"shop": "alive later seen sub unseen"}


def test_a_deleted_repository_inside_another_keeps_its_sessions(quick):
    outer, inner = repository(quick.path / "outer"), repository(quick.path / "outer/inner")
    read(quick, claude("a", outer.path), claude("b", inner.path))
    shutil.rmtree(inner.path)
    read(quick, claude("c", inner.path / "src"))
    assert by_label(quick) == {"outer": "a", "inner": "b c"}


@pytest.mark.parametrize("remote", [REMOTE, None])
def test_a_moved_folder_is_the_same_project_under_its_new_name(quick, remote):
    old, new = repository(quick.path / "shop", remote).path, quick.path / "boutique"
    read(quick, claude("before", old))
    old.rename(new)
    assert by_label(quick, "--project", new) == {"shop": "before"}
    read(quick, claude("after", new))
    assert folders(quick) == {"boutique": str(new)}
    for word in (old, "shop"):
        assert by_label(quick, "--project", word) == {"boutique": "after before"}


def test_a_repository_may_get_its_first_remote_after_a_move(quick):
    old, new = repository(quick.path / "drafts/shop"), quick.path / "shop"
    read(quick, claude("before", old.path))
    old.git("remote", "add", "origin", REMOTE)
    old.path.rename(new)
    read(quick, claude("after", new))
    assert by_label(quick) == {"shop": "after before"}


def test_a_remote_joins_only_what_is_gone_and_shares_no_runtime_data(quick):
    shop, copy = (repository(quick.path / name, REMOTE).path for name in ("shop", "copy"))
    tree = quick.path / ".codex/worktrees/1/shop"
    read(quick, claude("own", shop), claude("claims", copy), codex("tree", tree, REMOTE))
    assert by_label(quick) == {"shop": "own tree", "copy": "claims"}
    quick.run("runtime", "memory", "add", "Use tabs", cwd=shop)
    assert quick.json("runtime", "memory", "list", cwd=copy)["facts"] == []
    shutil.rmtree(copy)
    assert by_label(quick) == {"shop": "claims own tree"}


def test_a_folder_that_held_two_repositories_does_not_join_them():
    folders = {"/code/a": "x/a", "/code/b": "x/b"}
    places = [Place(folder=folder, remote=remote) for folder, remote in folders.items()]
    places += [Place(folder="/tmp/work", remote=remote) for remote in folders.values()]
    found = {
        each.folder: each.remotes for each in group_into_projects(places, {}, ProjectChoices())
    }
    assert found == {"/code/a": {"x/a"}, "/code/b": {"x/b"}}


def test_two_projects_of_one_name_differ_in_every_view(quick):
    now = time.time() - 60
    pair = [
        Story(live=False, cwd=f"/{top}/api", at=now).prompt().reply() for top in ("work", "own")
    ]
    read(quick, *pair)
    period = "export --since 7d --output - --format"
    for command in (
        "",
        "sessions",
        "usage --by project",
        "search cart",
        "projects",
        f"{period} md",
    ):
        shown = quick.run(*command.split()).stdout
        assert "work/api" in shown and "own/api" in shown, command
    assert "work/api" in quick.run("show", pair[0].id).stdout
    assert by_label(quick, "--project", "work/api") == {"work/api": pair[0].id}


@pytest.fixture
def joined(quick):
    read(quick, claude("a", "/code/zebra"), claude("b", "/code/okapi"), claude("c", "/code/blog"))
    quick.run("projects", "join", "zebra", "okapi")
    quick.run("projects", "rename", "zebra", "Safari")
    return quick


def test_a_join_and_a_name_hold_for_later_sessions_until_they_are_undone(joined):
    read(joined, claude("d", "/code/okapi/.claude/worktrees/x"))
    assert by_label(joined, "--project", "safari") == {"Safari": "a b d"}
    [entry] = [each for each in ask(joined, "projects")["projects"] if each["sessions"] == 3]
    assert entry["folders"] == ["/code/zebra", "/code/okapi", "/code/okapi/.claude/worktrees/x"]
    joined.run("projects", "split", "okapi")
    joined.run("projects", "rename", "Safari", "--reset")
    assert by_label(joined) == {"zebra": "a", "okapi": "b d", "blog": "c"}


def test_what_was_joined_unasked_can_be_split_and_joined_again(quick):
    read(quick, codex("a", "/code/shop", REMOTE), codex("b", "/code/other", REMOTE))
    quick.run("projects", "split", "/code/other")
    assert by_label(quick) == {"shop": "a", "other": "b"}
    quick.run("projects", "join", "shop", "other")
    assert by_label(quick) == {"shop": "a b"}
    quick.run("projects", "split", "/code/other")
    assert by_label(quick) == {"shop": "a", "other": "b"}


@pytest.mark.parametrize(
    "words",
    [
        *(["rename", "blog", name] for name in ("safari", "all", "a/b", "", "x" * 61, "\x1b[1m")),
        ["rename", "blog"],
        ["join", "blog", "zebra", "nowhere"],
        ["split", "/code/zebra"],
        ["split", "nowhere"],
    ],
)
def test_a_bad_request_changes_nothing(joined, words):
    assert joined.run("projects", *words, check=False).returncode in (1, 2)
    assert by_label(joined) == {"Safari": "a b", "blog": "c"}


def test_choices_survive_a_rebuild_and_the_recovery_of_a_damaged_store(joined):
    joined.run("store", "rebuild")
    with joined.paths.database.open("r+b") as file:
        file.write(bytes(PAGE_BYTES))
    assert "was damaged" in joined.run("store", "rebuild").stdout
    assert by_label(joined) == {"Safari": "a b", "blog": "c"}


def test_damaged_choices_stop_a_push_but_not_the_recording(joined):
    joined.paths.project_choices.write_text("{")
    read(joined, claude("d", "/code/blog"))
    assert by_label(joined)["blog"] == "c d"
    for command in ("projects", "team push --dry-run", "projects join zebra blog"):
        assert "projects.json" in joined.run(*command.split(), check=False).stderr
    assert joined.paths.project_choices.read_text() == "{"


@pytest.mark.parametrize(
    "command", ["store forget --project Safari", "store forget a b", "uninstall --purge --yes"]
)
def test_choices_go_with_the_project(joined, command):
    joined.run(*command.split())
    assert [files_holding(joined, word) for word in ("zebra", "okapi", "Safari")] == [[], [], []]


def test_a_name_that_an_exclusion_uses_outlasts_forgetting(joined):
    configure(joined, '[team]\nexclude_projects = ["safari"]')
    assert "keeps the name" in joined.run("store", "forget", "--project", "Safari").stderr
    read(joined, Story(live=False, cwd="/code/zebra", at=time.time() + 1).reply())
    assert "out: 1 session" in joined.run("team", "push", "--dry-run").stderr


def test_forgetting_keeps_out_the_later_logs_of_that_project_and_of_no_other(quick):
    shop = repository(quick.path / "shop", REMOTE)
    inner, tree = repository(shop.path / "inner").path, shop.worktree(quick.path / "fix").path
    read(quick, claude("a", shop.path), claude("inner", inner), claude("w", "D:\\Till"))
    for folder in (tree, inner):
        shutil.rmtree(folder)
    for project in ("shop", "till"):
        quick.run("store", "forget", "--project", project)
    read(
        quick,
        claude("listed", tree / "src"),
        claude("sub", shop.path / "deleted"),
        claude("own", shop.path / ".claude/worktrees/x"),
        in_worktree("told", "/trees/one", str(shop.path).replace("_", "-")),
        codex("remote", "/h/.codex/worktrees/1/shop", "https://example.com/acme/shop"),
        claude("windows", "d:/till/.claude/worktrees/x"),
        claude("inner2", inner / "src"),
        claude("namesake", "/elsewhere/shop"),
        claude("clone", repository(quick.path / "clone", REMOTE).path),
    )
    assert by_label(quick) == {"inner": "inner inner2", "shop": "namesake", "clone": "clone"}


def test_a_store_of_the_first_format_gets_its_projects_without_its_logs(quick, tmp_path):
    shop = repository(quick.path / "shop", REMOTE)
    shutil.rmtree(shop.worktree(quick.path / "fix").path)
    places = {
        "a": shop.path,
        "b": quick.path / "fix",
        "c": shop.path / "deleted",
        "d": quick.path / ".codex/worktrees/1/shop",
        "e": "D:\\Till",
        "f": "d:\\till\\.claude\\worktrees\\x",
    }
    read(quick, *(claude(name, cwd) for name, cwd in places.items()))
    with closing(sqlite3.connect(tmp_path / "old.db")) as old:
        old.executescript(f"{database.migrations()[0]} PRAGMA user_version = 1;")
        old.execute("ATTACH ? AS new", (str(quick.paths.database),))
        old.executescript(
            "INSERT INTO sessions (number, id, project, cwd, stale) "
            "SELECT number, id, cwd, cwd, 0 FROM new.sessions;"
            "INSERT INTO events SELECT number, session, kind, id, at, position, reader, line, "
            "identity, copied, facts FROM new.events WHERE kind != 'repository_found';"
            "INSERT INTO notes SELECT * FROM new.notes WHERE name != 'projects_identified';"
        )
    database.put_in_place(tmp_path / "old.db", quick.paths.database)
    assert by_label(quick) == {"shop": "a b c d", "Till": "e f"}


def test_damaged_choices_fail_the_doctor_and_stop_the_forgetting_of_a_project(joined):
    joined.paths.project_choices.write_text("{")
    checks = json.loads(joined.run("doctor", "--json", check=False).stdout)["checks"]
    assert [each["status"] for each in checks if each["name"] == "projects"] == ["failed"]
    refused = joined.run("store", "forget", "--project", "zebra", check=False)
    assert (refused.returncode, "projects.json" in refused.stderr) == (1, True)
    assert len(ask(joined, "sessions")["sessions"]) == 3


def test_the_worktrees_of_a_bare_repository_get_its_plain_name(quick):
    shop, api = (bare_repository(quick.path / name) for name in ("shop/.bare", "api.git"))
    (quick.path / "shop/.git").write_text("gitdir: ./.bare\n")
    trees = shop.worktree(quick.path / "shop/one"), api.worktree(quick.path / "api-main")
    read(quick, claude("a", trees[0].path), claude("b", trees[1].path))
    assert by_label(quick) == {"shop": "a", "api": "b"}
    read(quick, claude("top", quick.path / "shop"), claude("other", "/work/api"))
    assert by_label(quick, "--project", trees[0].path) == {"shop": "a top"}
    refused = quick.run("store", "forget", "--project", "api", check=False)
    assert (refused.returncode, "/work/api" in refused.stderr) == (1, True)
    assert "Forgot 2" in quick.run("store", "forget", "--project", "shop").stdout


def test_forgetting_refuses_a_worktree_and_lists_the_folders_that_go(quick):
    shop = repository(quick.path / "shop")
    fix = shop.worktree(quick.path / "shop-fix").path
    read(quick, claude("a", shop.path), claude("b", fix))
    for word in ("./shop-fix", "shop-fix", fix):
        refused = quick.run("store", "forget", "--project", word, cwd=quick.path, check=False)
        assert (refused.returncode, str(shop.path) in refused.stderr) == (1, True)
    said = quick.run("store", "forget", "--project", ".", cwd=shop.path).stdout
    assert (f"\n  {fix}\n" in said, "Forgot 2" in said) == (True, True)


@pytest.mark.parametrize("remotes", [(REMOTE, "git@example.com:team/app"), (None, None)])
def test_a_session_follows_its_repository_when_another_takes_the_folder(quick, remotes):
    app, secret = quick.path / "app", quick.path / "secret"
    read(quick, claude("old", repository(app, remotes[0]).path))
    app.rename(secret)
    repository(quick.path / "new", remotes[1]).path.rename(app)
    read(quick, claude("new", app), claude("moved", secret))
    assert by_label(quick) == {"app": "new", "secret": "moved old"}
    quick.run("store", "forget", "--project", "app")
    read(quick, claude("late", app))
    assert by_label(quick) == {"secret": "moved old"}


def test_a_repository_that_changes_its_origin_keeps_its_sessions(quick):
    app = repository(quick.path / "app", REMOTE)
    app.git("clone", ".", "../review")
    app.git("-C", "../review", "remote", "set-url", "origin", REMOTE)
    read(quick, claude("old", app.path), claude("clone", quick.path / "review"))
    app.git("remote", "set-url", "origin", "git@example.com:acme/renamed")
    read(quick, claude("new", app.path))
    assert by_label(quick) == {"app": "new old", "review": "clone"}


def test_a_drive_under_wsl_is_one_folder_in_any_letter_case(quick):
    cwds = {"a": "/mnt/d/Shop", "b": "/mnt/d/shop", "c": "/mnt/data/Api", "d": "/mnt/data/api"}
    read(quick, *(claude(name, cwd) for name, cwd in cwds.items()))
    assert by_label(quick, "--project", "/mnt/d/SHOP") == {"Shop": "a b"}
    quick.run("store", "forget", "--project", "/mnt/d/sHop")
    read(quick, claude("late", "/mnt/d/SHOP"))
    assert sorted(by_label(quick).values()) == ["c", "d"]
