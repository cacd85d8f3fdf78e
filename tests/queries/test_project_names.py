"""A word that could mean two projects is refused, and a subfolder never deletes its repository."""

import shutil

import pytest
from ctxstats.mcp_server import tools
from mcp.server.mcpserver.exceptions import ToolError
from places import by_label, claude, read, repository
from recording import ask

BOTH = {"shop": "s", "docs": "d"}


@pytest.fixture
def shop(quick):
    """A project with the folders docs/ and src/, beside another project called docs."""
    made = repository(quick.path / "shop").write("docs/a.md", "src/a.py").path
    read(quick, claude("s", made), claude("d", repository(quick.path / "docs").path))
    return made


@pytest.mark.parametrize(
    "command",
    [
        *(
            "",
            "sessions",
            "usage",
            "search cart",
            "show",
            "export",
            "watch --json",
            "compare",
            "advise",
        ),
        *("plugins", "store forget", "team push --dry-run", "install", "uninstall"),
        *("runtime enable", "runtime disable", "runtime status", "runtime memory forget --all"),
    ],
)
def test_a_folder_here_that_is_also_a_name_is_refused_with_both_meanings(quick, shop, command):
    done = quick.run(*command.split(), "--project", "docs", cwd=shop, check=False)
    assert done.returncode == 1
    assert "\n  ./docs  for " in done.stderr and f"\n  {quick.path}/docs  for " in done.stderr
    assert by_label(quick) == BOTH


def test_an_mcp_tool_refuses_it_too(quick, shop, monkeypatch):
    monkeypatch.setenv("HOME", str(quick.path))
    monkeypatch.chdir(shop)
    with pytest.raises(ToolError, match=rf"(?s)\./docs.*{quick.path}/docs"):
        tools.list_sessions(project="docs")
    assert [each.project_label for each in tools.list_sessions().sessions] == ["shop"]


def test_each_meaning_can_be_said_and_two_that_agree_are_one(quick, shop):
    assert by_label(quick, "--project", "./docs", cwd=shop) == {"shop": "s"}
    assert by_label(quick, "--project", "src", cwd=shop) == {"shop": "s"}
    assert by_label(quick, "--project", "~/docs", cwd=shop) == {"docs": "d"}
    assert by_label(quick, "--project", "docs", cwd=quick.path) == {"docs": "d"}
    quick.run("store", "forget", "--project", "docs", cwd=quick.path)
    quick.run("store", "forget", "--project", ".", cwd=shop)
    assert by_label(quick) == {}


def test_a_name_that_two_projects_have_is_refused(quick):
    read(quick, claude("a", "/work/api"), claude("b", "/own/api"))
    done = quick.run("sessions", "--project", "api", check=False)
    assert done.returncode == 1 and "/work/api" in done.stderr and "/own/api" in done.stderr


@pytest.mark.parametrize("word", ["src", "./src", "src/", "./docs", "gone", "old-tree"])
def test_forgetting_a_part_is_refused_and_names_the_whole(quick, shop, word):
    read(quick, claude("g", shop / "gone"), claude("t", shop / ".claude/worktrees/old-tree"))
    done = quick.run("store", "forget", "--project", word, cwd=shop, check=False)
    assert done.returncode == 1 and done.stderr.endswith(f"say {shop}\n")
    assert by_label(quick) == {"shop": "g s t", "docs": "d"}


def test_forgetting_by_name_is_refused_beside_a_namesake_with_no_session(quick, shop):
    other = repository(quick.path / "work/docs").path
    assert quick.run(
        "store", "forget", "--project", "docs", cwd=other.parent, check=False
    ).returncode
    assert by_label(quick) == BOTH


def test_a_subfolder_does_not_clear_its_repositorys_memory(quick, shop):
    quick.run("runtime", "memory", "add", "Use tabs", cwd=shop)
    forget = ("runtime", "memory", "forget", "--all", "--project", "./src")
    assert str(shop) in quick.run(*forget, cwd=shop, check=False).stderr
    assert len(quick.json("runtime", "memory", "list", cwd=shop)["facts"]) == 1


def test_forgetting_spares_the_project_that_now_holds_its_folder(quick, shop):
    inner = repository(shop / "plugin").path
    read(quick, claude("p", inner))
    shutil.rmtree(inner / ".git")
    quick.run("runtime", "memory", "add", "Use tabs", cwd=shop)
    quick.run("store", "forget", "--project", inner)
    assert len(quick.json("runtime", "memory", "list", cwd=shop)["facts"]) == 1
    read(quick, claude("late", inner))
    assert sorted(each["id"] for each in ask(quick, "sessions")["sessions"]) == ["d", "late", "s"]
