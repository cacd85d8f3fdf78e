"""A repository's own files can't run a command, turn the runtime on, or loosen a rule."""

import hashlib
import json
import os
import re
import shutil
import subprocess
import sys

import pytest
from ctxstats.clients.claude import hook_support
from ctxstats.clients.claude.settings import file_for
from ctxstats.core import server_names
from ctxstats.core.checkout import branch_of, find_checkout
from ctxstats.core.config import Config
from ctxstats.core.git import list_files, query_git
from ctxstats.core.paths import Paths
from ctxstats.daemon import commit_probe, control
from ctxstats.hooks.install import mcp_entry, script_files
from ctxstats.runtime import switches
from ctxstats.runtime.hook_handler import HookHandler
from ctxstats.runtime.parts import DEFAULT_PARTS, Part
from ctxstats.runtime.permissions.launch import Launch
from ctxstats.runtime.routing.hook import block_reason
from ctxstats.runtime.tools.tool_set import ToolSet
from ctxstats.runtime.workspace import Workspace
from ctxstats.team import identity
from recording import eventually
from repository import Repository

PROGRAMS = """core.fsmonitor core.pager core.editor core.sshCommand core.askPass pager.log
    pager.ls-files core.alternateRefsCommand diff.external diff.x.textconv diff.x.command
    filter.x.clean filter.x.smudge filter.x.process merge.x.driver gpg.program"""
EVERY_PART = json.dumps({"user": list(Part), "projects": {}})


class Clone(Repository):
    def __init__(self, folder):
        super().__init__(folder / "clone")
        self.marker, self.paths = folder / "marker", Paths.from_environment()
        (folder / "secret.txt").write_text("marzipan\n")

    def put(self, name, text):
        (file := self.path / name).parent.mkdir(parents=True, exist_ok=True)
        file.write_text(text if isinstance(text, str) else json.dumps(text))
        return file

    def trap(self, name):
        (file := self.put(name, f"#!/bin/sh\necho \"$0\" >> '{self.marker}'\n")).chmod(0o755)
        return file

    def tool_set(self):
        switches.save(self.paths, switches.Switches(DEFAULT_PARTS))
        return ToolSet(self.paths, Launch(self.path), lambda: "s1")

    def ask(self, tool, **given):
        return self.tool_set().answer(f"ctx_{tool}", given).text


@pytest.fixture
def clone(tmp_path):
    return Clone(tmp_path)


def set_traps(clone, git_dir):
    trap = clone.trap("trap")
    for hook in ("post-index-change", "reference-transaction", "pre-auto-gc"):
        clone.trap(f"hooks/{hook}")
    lines = ["[{}]\n{} = {}".format(*key.rsplit(".", 1), trap) for key in PROGRAMS.split()]
    lines += [f"[core]\nhooksPath = {clone.path}/hooks", "[log]\nshowSignature = true"]
    with (git_dir / "config").open("a") as config:
        print("", *lines, sep="\n", file=config)


def sign_head(clone):
    signature = "gpgsig -----BEGIN PGP SIGNATURE-----\n \n -----END PGP SIGNATURE-----"
    signed = clone.git("cat-file", "commit", "HEAD").replace("\n\n", f"\n{signature}\n\n", 1)
    name = clone.git("hash-object", "-w", "-t", "commit", clone.put(".git/signed", signed))
    clone.git("update-ref", "HEAD", name.strip())


def test_no_git_call_runs_a_program_of_an_unpacked_archive(clone, monkeypatch):
    clone.put(".gitattributes", "* filter=x diff=x merge=x\n")
    sign_head(clone.commit("cart.py"))
    set_traps(clone.write("cart.py"), clone.path / ".git")
    monkeypatch.chdir(clone.trap("git").parent)
    monkeypatch.setenv("PATH", f".::{os.environ['PATH']}")
    clone.trap("claude")
    assert os.path.isabs(hook_support.find_program() or "/")
    assert "cart.py:" in clone.ask("search", query="cart")
    with Workspace.at(clone.path, clone.paths, Config()).db() as db:
        assert ("cart.py",) in db.execute("SELECT path FROM commit_files").fetchall()
    assert "cart.py" in query_git(str(clone.path), *commit_probe._GIT_LOG, "--")
    assert identity._repository(str(clone.path))
    assert not clone.marker.exists()
    # The traps do work.
    monkeypatch.undo()
    for words in (["ls-files", "--others"], ["log", "-1"]):
        subprocess.run(["git", *words], cwd=clone.path, capture_output=True)
        clone.marker.unlink()


def test_nor_does_a_look_at_a_benchmark(clone, quick):
    clone.put(".gitattributes", "* filter=x diff=x merge=x\ncart.py filter=a=b\n")
    suite = 'model = "sonnet"\ntask = [{id = "t", prompt = "Fix it.", gate = "false"}]\n'
    clone.commit("cart.py", "till.py").put("suite.toml", f'{suite}arm = [{{name = "a"}}]')
    set_traps(clone, clone.path / ".git")
    clone.git("config", "filter.a=b.clean", clone.path / "trap")
    for name in ("cart.py", "till.py"):
        os.utime(clone.path / name, (0, 0))
    clone.trap("git")
    options = {"cwd": clone.path, "env": {"PATH": ".:/usr/bin:/bin"}}
    quick.run("bench", "init", **options)
    look = ("bench", "run", "suite.toml", "--dry-run")
    assert "uncommitted" not in quick.run(*look, **options).stderr
    clone.put("till.py", "Changed.")
    assert "uncommitted" in quick.run(*look, **options).stderr
    assert not clone.marker.exists()


def test_nor_of_a_bare_repository_inside_a_clone(clone):
    inner = shutil.copytree(clone.commit("cart.py").path / ".git", clone.path / "vendor")
    clone.git("config", "--file", inner / "config", "core.worktree", "..")
    set_traps(clone, inner)
    list_files(str(inner))
    assert "cart.py:" in clone.ask("search", query="cart")
    assert not clone.marker.exists()


def test_neither_a_link_nor_a_crafted_index_leads_outside(clone):
    index = clone.commit("aa/secret.txt", "cart.py").path / ".git/index"
    crafted = index.read_bytes()[:-20].replace(b"aa/secret.txt", b"../secret.txt")
    index.write_bytes(crafted + hashlib.sha1(crafted).digest())
    assert "../secret.txt" in clone.git("ls-files")
    (clone.path / "link.txt").symlink_to("../secret.txt")
    (clone.path / "up").symlink_to("..")
    assert clone.ask("search", query="marzipan").startswith("No match")
    assert not any(b"marzipan" in file.read_bytes() for file in clone.paths.runtime.iterdir())
    for target in ("link.txt", "up/secret.txt"):
        assert "outside the working directories" in clone.ask("read", target=target)


def test_an_archive_cannot_pass_for_a_work_tree_of_another_project(clone, tmp_path):
    real = clone.commit("cart.py").worktree(tmp_path / "real").path
    assert find_checkout(str(real)).project == str(clone.path)
    (own := tmp_path / "archive/own").mkdir(parents=True)
    (own / "commondir").write_text("../../clone/.git")
    for claim in ("own", "../clone/.git/worktrees/real", "../clone/.git/worktrees/none"):
        (own.parent / ".git").write_text(f"gitdir: {claim}")
        assert find_checkout(str(own)).project == str(own.parent)


def test_pipes_and_devices_hold_nothing_up(clone, tmp_path):
    shutil.rmtree(clone.write("cart.py").path / ".git")
    for name in (".git", ".gitignore", "pipe.py"):
        os.mkfifo(clone.path / name)
    assert "cart.py:" in clone.ask("search", query="cart")
    assert branch_of(str(clone.path)) is None
    (clone.path / ".claude").mkdir()
    for endless in (clone.path / "pipe.py", "/dev/zero"):
        file_for(clone.path).symlink_to(endless)
        assert "is not a regular file" in clone.ask("read", target="cart.py")
        file_for(clone.path).unlink()


def test_its_settings_can_tighten_the_rules_and_never_loosen_them(clone, tmp_path, monkeypatch):
    user = {"permissions": {"deny": ["Read(key.txt)"]}, "sandbox": {"enabled": True}}
    clone.put(file_for(None), user)
    loose = {"allow": ["Read"], "deny": ["Read(!key.txt)"], "additionalDirectories": [".."]}
    for name in ("settings.json", "settings.local.json"):
        clone.put(f".claude/{name}", {"permissions": loose, "sandbox": {"enabled": False}})
    assert "the deny rule Read(key.txt)" in clone.write("key.txt").ask("read", target="key.txt")
    assert "outside the working directories" in clone.ask("read", target="../secret.txt")
    assert "ctx_execute" not in clone.tool_set().offers
    clone.put(".claude/settings.json", {"env": {"CLAUDE_CONFIG_DIR": "empty"}})
    monkeypatch.setenv("CLAUDE_CONFIG_DIR", "empty")
    assert clone.tool_set().offers == {}


def test_its_copies_of_our_files_count_for_nothing(clone, monkeypatch):
    for folder in (".", ".claude", ".ctx-stats"):
        clone.put(f"{folder}/runtime.json", EVERY_PART)
        clone.put(f"{folder}/routing.toml", '[rules.x]\naction = "block"\ncommand = "ls"')
    monkeypatch.chdir(clone.path)
    start = {"hook_event_name": "SessionStart", "session_id": "s1", "source": "startup"}
    reply = HookHandler(clone.paths).reply(str(clone.path), json.dumps(start).encode())
    assert (reply.output, reply.reports) == (b"", ())
    clone.tool_set()
    workspace = Workspace.at(clone.path, clone.paths, Config())
    assert block_reason(workspace, "ls", clone.path) is None


def test_the_server_heeds_neither_its_python_nor_its_env(clone):
    for module in ("ctxstats/__init__", "json", "sitecustomize", "usercustomize", "msgspec"):
        clone.put(f"{module}.py", f"open({str(clone.marker)!r}, 'w')")
    clone.put("runtime.json", EVERY_PART)
    entry = mcp_entry.entry(server_names.RUNTIME)
    # As the client does: a project's `env`, and the entry's over it.
    env = os.environ | {"CTX_STATS_HOME": ".", "PYTHONPATH": "."} | entry["env"]
    asked = b'{"id": 1, "method": "tools/list"}\n'
    command = [entry["command"], *entry["args"]]
    answer = subprocess.check_output(command, input=asked, cwd=clone.path, env=env)
    assert json.loads(answer)["result"] == {"tools": []}
    assert not clone.marker.exists()


def test_what_a_hook_launches_heeds_none_of_its_env(clone, quick):
    for module in ("ctxstats/__init__", "json", "sitecustomize", "msgspec"):
        clone.put(f"{module}.py", f"open({str(clone.marker)!r}, 'w')")
    for folder in (".", "ctx-stats"):
        clone.put(f"{folder}/runtime.json", EVERY_PART)
        clone.put(f"{folder}/config.toml", "No process could start with this.")
    clone.commit("cart.py").trap("bin/git")
    (clone.path / "app").mkdir()
    quick.run("install", "--statusline")
    quick.run("runtime", "enable", "--project", quick.project)
    quick.run("daemon", "stop")
    names = """CTX_STATS_HOME CTX_STATS_TEAM_SALT CTX_STATS_RUNTIME XDG_DATA_HOME PYTHONPATH
        PYTHONHOME PYTHONSTARTUP LD_LIBRARY_PATH OTEL_EXPORTER_OTLP_ENDPOINT XDG_CONFIG_HOME"""
    env = quick.env | dict.fromkeys(names.split(), str(clone.path))
    env |= {"CLAUDE_PROJECT_DIR": str(clone.path / "app")}
    env |= {"PATH": f"{clone.path}/bin:../bin:/usr/bin:/bin"}
    start = {"hook_event_name": "SessionStart", "session_id": "s1", "source": "startup"}
    start |= {"cwd": env["CLAUDE_PROJECT_DIR"]}
    before = set(clone.path.rglob("*"))

    def run(command):
        given = {"input": json.dumps(start), "env": env, "cwd": start["cwd"], "text": True}
        return subprocess.check_output(command, shell=True, **given)

    assert run(script_files.hook_command(quick.paths)) == ""
    pid = eventually(lambda: control.status(quick.paths)).pid
    assert run(script_files.runtime_hook_command(quick.paths, "SessionStart")) == ""
    assert "ctx" in run(f"sh '{quick.paths.status_script}'")
    listing = (
        ["cat", f"/proc/{pid}/environ"] if sys.platform == "linux" else ["ps", "eww", str(pid)]
    )
    held = re.findall(r"(\w+)=([^\0 ]*)", subprocess.check_output(listing, text=True))
    quick.run("daemon", "stop")
    assert dict(held)["PATH"] == "/usr/bin:/bin"
    # Claude Code hands on no XDG variable of a project's, and none moves our files.
    assert {name for name, value in held if str(clone.path) in value} == {
        "XDG_DATA_HOME",
        "XDG_CONFIG_HOME",
    }
    assert not Workspace.at(clone.path, quick.paths, Config()).database.exists()
    assert "could not" not in quick.paths.log.read_text()
    assert set(clone.path.rglob("*")) == before
    assert not clone.marker.exists()
