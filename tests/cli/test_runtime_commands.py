"""`runtime enable`, `disable` and `status`, and the runtime's share in the other commands."""

import json
import time

import pytest
from ctxstats.cli.runtime import enable
from ctxstats.clients.claude import hook_support
from ctxstats.core.config import Config
from ctxstats.hooks.install import scope
from ctxstats.runtime.storage import captures
from ctxstats.runtime.workspace import Workspace
from recording import configure, files_holding, imported
from story import Story

MINE = '\ufeff{\r\n\t"model": "opus"\r\n}'
DAY = 86_400


@pytest.fixture
def no_daemon(monkeypatch):
    """For what concerns only files, where starting one would take most of the time."""
    monkeypatch.setattr(enable.control, "start", lambda _: None)
    monkeypatch.setattr(enable, "wait_until_listening", lambda _: True)
    monkeypatch.setattr(hook_support, "installed_version", lambda: (2, 1, 358))


def settings_of(home, text=None):
    file = home.path / ".claude/settings.json"
    if text is not None:
        file.parent.mkdir(exist_ok=True)
        file.write_bytes(text.encode())
    return file


def answered_events(file):
    hooks = json.loads(file.read_bytes()).get("hooks", {}) if file.exists() else {}
    return sorted(event for event, groups in hooks.items() if "answer.sh" in str(groups))


def parts_on(home, **options):
    return [part for part, on in home.json("runtime", "status", **options)["parts"].items() if on]


def said(done):
    return " ".join(done.stdout.split())


def test_from_enabling_through_repair_to_purging(quick):
    settings, client_file = settings_of(quick, MINE), quick.path / ".claude.json"
    assert parts_on(quick) == [] and not quick.paths.state.exists()

    told = said(quick.run("runtime", "enable"))

    assert all(word in told for word in ("sandbox", "pre-approved", "recorder"))
    events = ["PostToolUse", "PreCompact", "PreToolUse", "SessionStart", "UserPromptExpansion"]
    assert answered_events(settings) == events
    assert "permissions" not in json.loads(settings.read_bytes())
    assert parts_on(quick) == ["digests", "tools", "routing", "snapshots"]
    whole = settings.read_bytes(), client_file.read_bytes()

    # As an upgrade, and another program's edits, might leave it.
    quick.paths.runtime_script.write_text("exit 0")
    settings.write_bytes(whole[0].replace(b"Bash|Edit", b"Edit"))
    client_file.write_bytes(whole[1].replace(b'"command": "', b'"command": "/old'))
    checks = quick.json("doctor", check=False)["checks"]
    assert [c["status"] for c in checks if c["name"] == "runtime"] == ["failed"] * 3
    assert "runtime" in quick.run("install").stdout
    assert (settings.read_bytes(), client_file.read_bytes()) == whole
    status = quick.json("runtime", "status")
    assert (status["answering"], status["faults"], status["degraded"]) == (True, [], [])

    keep(quick, "s1", "zebra")
    quick.run("uninstall", "--purge", "--yes")
    assert settings.read_bytes() == MINE.encode() and not client_file.exists()
    assert not quick.paths.state.exists()


@pytest.mark.usefixtures("no_daemon")
def test_each_part_and_each_project_has_its_own_switch(quick):
    local = quick.project / ".claude/settings.local.json"
    quick.run("runtime", "enable", "snapshots", "--project")
    assert answered_events(local) == ["PreCompact", "SessionStart"]
    assert not settings_of(quick).exists() and not (quick.path / ".claude.json").exists()
    assert (parts_on(quick), parts_on(quick, cwd=quick.path)) == (["snapshots"], [])

    scope.save(quick.paths, scope.Scope(everywhere=True))
    quick.run("runtime", "enable")
    assert "No digests" in said(quick.run("runtime", "disable", "tools", "routing"))
    assert answered_events(settings_of(quick)) == ["PostToolUse", "PreCompact", "SessionStart"]
    assert not (quick.path / ".claude.json").exists()
    assert parts_on(quick, cwd=quick.path) == ["digests", "snapshots"]

    assert str(quick.project) in said(quick.run("runtime", "disable"))
    assert answered_events(settings_of(quick)) == []
    assert "record.sh" in settings_of(quick).read_text()
    quick.run("uninstall", "--project")
    assert not local.exists() and parts_on(quick) == []
    assert not quick.paths.runtime_script.exists()


@pytest.mark.usefixtures("no_daemon")
def test_a_mistake_is_named_and_changes_nothing(quick):
    def refusal(*words):
        done = quick.run("runtime", *words, check=False)
        assert done.returncode and not quick.paths.state.exists()
        return done.stderr

    assert "digests, tools" in refusal("enable", "digest")
    assert "before --project" in refusal("enable", "--project", "terse")
    (quick.path / ".claude.json").write_text('{"mcpServers": {"ctx": {"command": "theirs"}}}')
    assert "`ctx`" in refusal("enable")
    assert not settings_of(quick).exists()
    settings_of(quick, '{"model": "opus",}')
    assert "settings.json" in refusal("enable", "routing")


@pytest.mark.usefixtures("no_daemon")
def test_status_tells_each_way_in_which_it_is_degraded(quick, monkeypatch):
    monkeypatch.setattr(hook_support, "installed_version", lambda: (2, 1, 42))
    settings_of(quick, '{"disableAllHooks": true, "sandbox": {"enabled": true}}')
    configure(quick, "[store]\ntext = false")
    quick.run("runtime", "enable")

    shown = said(quick.run("runtime", "status"))

    for cause in ("store.text", "2.1.121", "disableAllHooks", "ctx_execute is blocked"):
        assert cause in shown
    configure(quick, "[store")
    quick.run("runtime", "disable")
    assert answered_events(settings_of(quick)) == []


def keep(home, session, text, at=None, folder=None):
    with Workspace.at(folder or home.project, home.paths, Config()).db() as db:
        captures.save(db, session, captures.CaptureKind.OUTPUT, "make", text, at or time.time())


def test_a_handle_lasts_until_it_is_pruned_and_while_its_session_may_be_open(quick):
    ages = {"open": 0.5, "resumable": 90, "deleted": 40}
    now = time.time()
    stories = [Story(live=False, at=now - days * DAY).prompt().reply() for days in ages.values()]
    logs = dict(zip(ages, imported(quick, *stories), strict=True))
    for name, log in logs.items():
        keep(quick, log.stem, f"output-of-{name}", at=now - 100 * DAY)
    keep(quick, "unrecorded", "output-of-unrecorded", at=now - 5 * DAY)
    logs["deleted"].unlink()

    def kept():
        return [name for name in [*ages, "unrecorded"] if files_holding(quick, f"output-of-{name}")]

    quick.run("store", "prune")
    assert kept() == ["open", "resumable", "deleted", "unrecorded"]
    quick.run("store", "prune", "--older-than", "30d")
    assert kept() == ["open", "unrecorded"]
    quick.run("store", "prune", "--older-than", "0d")
    assert kept() == ["open"]


def test_forgetting_a_project_takes_its_whole_database_and_no_other(quick):
    imported(quick, Story(live=False, cwd=str(quick.project)).prompt().reply())
    keep(quick, "unrecorded", "zebra")
    keep(quick, "elsewhere", "okapi", folder=quick.path)
    quick.run("store", "forget", "--project", quick.project)
    assert not files_holding(quick, "zebra") and files_holding(quick, "okapi")


def test_a_suite_for_codex_can_t_have_it_as_an_arm(quick):
    suite = quick.project / "bench.toml"
    task = '[[task]]\nid = "a"\nprompt = "Go"\ngate = "false"\n'
    suite.write_text(f'agent = "codex"\nmodel = "m"\n{task}[[arm]]\nname = "b"\nruntime = true\n')
    refusal = quick.run("bench", "run", suite, "--dry-run", check=False).stderr
    assert "arm[0].runtime" in refusal and "Claude Code" in refusal


def test_a_scope_sets_the_switches_and_status_names_it(quick, no_daemon):
    quick.run("runtime", "enable", "terse", "routing")
    told = said(quick.run("runtime", "enable", "--scope", "context+plan"))
    assert "off: routing" in told
    assert parts_on(quick) == ["snapshots", "terse", "packs", "plans", "memory", "handoff"]
    assert quick.json("runtime", "status")["plugin_scope"] == "context+plan"

    quick.run("runtime", "disable", "plans", "memory")
    shown = said(quick.run("runtime", "status"))
    assert "context-only" in shown and "without memory" in shown
    assert quick.json("runtime", "status")["plugin_scope"] == "context-only"
    assert "context-only" in quick.run("runtime", "enable", "--scope", "all", check=False).stderr
