"""Codex's payloads in the spool: scope, redaction, `forget` and alerts hold as for any others."""

import time
from contextlib import closing

import pytest
from ctxstats.core.config import AlertSettings
from ctxstats.daemon.listeners.alerts import due_alerts
from ctxstats.hooks.install import scope
from ctxstats.store.database import open_for_reading
from recording import ask, configure, drop, files_holding, requests_by_session, snippets, totals
from rollout import Rollout


def thread(home, cwd=None, age=60):
    return Rollout(at=time.time() - age, cwd=cwd or home.project).prompt("Go").bill()


def hook(home, log, event, age=0, **fields):
    log.place(home.path / ".codex")
    drop(home, log.payload(event, **fields), age)


def shell_hook(home, log, event, command, age=0):
    about = {"tool_name": "Bash", "tool_input": {"command": command}, "tool_response": command}
    hook(home, log, event, age, tool_use_id=log.last_call or "exec-1", **about)


@pytest.fixture
def one_project(quick):
    quick.paths.create()
    quick.paths.hook_script.touch()
    scope.save(quick.paths, scope.Scope(projects=(str(quick.project),)))
    return quick


def test_only_a_chosen_project_is_recorded_with_all_its_rollouts(one_project):
    home = one_project
    chosen, other = thread(home, age=5 * 86_400), thread(home, home.path / "private")
    chosen.now = time.time() - 3 * 86_400
    child = chosen.subagent().prompt("Look").bill()
    chosen.now = time.time() - 30
    reverted = chosen.revert().prompt("Again").say("Yes").bill()
    for log in (child, reverted):
        log.place(home.path / ".codex")
    shell_hook(home, other, "PreToolUse", "echo marzipan")
    hook(home, chosen, "Stop")
    assert requests_by_session(home) == {chosen.id: 3}
    assert files_holding(home, "marzipan") == files_holding(home, other.id) == []


def test_a_subagents_payload_leads_to_its_session(one_project):
    parent = thread(one_project)
    log = parent.place(one_project.path / ".codex")
    child = parent.subagent().prompt("Look").bill()
    hook(one_project, child, "UserPromptSubmit")
    assert requests_by_session(one_project) == {parent.id: 2}
    assert files_holding(one_project, str(log))


def test_a_secret_in_a_payload_is_never_stored(quick):
    secret = "ghp_" + "a1B2c3D4e5F6" * 3
    for event in ("PreToolUse", "PermissionRequest", "PostToolUse"):
        shell_hook(quick, thread(quick), event, f"deploy marzipan --token {secret}")
    hook(quick, thread(quick), "UserPromptSubmit", prompt=f"Use {secret}")
    hook(quick, thread(quick), "PreToolUse", tool_input={"command": f"no id, {secret}"})
    assert len(snippets(quick, "marzipan")) == 1
    assert files_holding(quick, secret) == []


def test_no_text_is_kept_if_the_user_keeps_none(quick):
    configure(quick, "[store]\ntext = false")
    shell_hook(quick, thread(quick), "PreToolUse", "echo marzipan")
    assert totals(quick, "requests") == 1
    assert files_holding(quick, "marzipan") == []


def test_a_forgotten_session_stays_forgotten_while_it_runs(quick):
    log = thread(quick)
    shell_hook(quick, log, "PreToolUse", "echo marzipan")
    assert totals(quick, "requests") == 1
    quick.run("store", "forget", log.id, "--yes")
    shell_hook(quick, log.shell("echo marzipan"), "PreToolUse", "echo marzipan")
    hook(quick, log.subagent().prompt("More marzipan").bill(), "SubagentStart", agent_id="a1")
    assert ask(quick, "sessions")["sessions"] == []
    assert files_holding(quick, "marzipan") == []


def test_a_hooked_session_sets_off_every_alert(quick):
    log = thread(quick, age=120)
    for _ in range(3):
        log.shell("make", code=2, output="Error 2")
    window = {"used_percent": 95, "window_minutes": 300, "resets_at": time.time() + 900}
    log.event("token_count", rate_limits={"primary": window})
    log.call("exec_command", {"cmd": "git push"})
    shell_hook(quick, log, "PreToolUse", "git push", age=20)
    shell_hook(quick, log, "PermissionRequest", "git push", age=19)
    ask(quick, "sessions")
    rules = AlertSettings(session_budget_usd=0.0001, waiting_seconds=5)
    with closing(open_for_reading(quick.paths.database)) as db:
        alerts = due_alerts(db, rules, time.time() - 600, time.time())
    assert {alert.kind: alert.detail for alert in alerts} == {
        "budget": None,
        "limit": None,
        "loop": "make failed 3 times with no edit between",
        "waiting": "git push",
    }
