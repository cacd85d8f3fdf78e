"""Codex's payloads in the spool: scope, redaction, `forget` and alerts hold as for any others."""

import json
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


@pytest.mark.parametrize(
    "damage",
    [
        lambda data: data[:-3],
        lambda data: data.replace(b"tool_use_id", b"other"),
        lambda data: data.replace(b'"Bash"', b"7"),
    ],
)
def test_an_unreadable_payload_is_set_aside_only_for_a_chosen_project(one_project, damage):
    home = one_project
    for word, cwd in (("marzipan", home.path / "private"), ("nougat", home.project)):
        about = {"tool_name": "Bash", "tool_use_id": "c1", "tool_input": {"command": f"{word} -v"}}
        payload = thread(home, cwd).payload("PreToolUse", **about)
        drop(home, damage(json.dumps(payload).encode()), age=60)
    ask(home, "sessions")
    assert files_holding(home, "marzipan") == []
    assert files_holding(home, "nougat")


def test_a_payload_that_lands_after_uninstall_is_not_recorded(one_project):
    scope.save(one_project.paths, scope.UNINSTALLED)
    shell_hook(one_project, thread(one_project, "/private"), "PreToolUse", "echo marzipan")
    assert ask(one_project, "sessions")["sessions"] == []


def test_calls_count_and_results_are_unknown_until_the_rollout_comes(quick):
    log = thread(quick).shell("make", code=2).bill()
    rollout = log.place(quick.path / ".codex")
    rollout.unlink()
    for call in (log.last_call, "exec-never-logged"):
        about = {"tool_name": "Bash", "tool_input": {"command": "make"}, "tool_use_id": call}
        drop(quick, log.payload("PreToolUse", **about), age=30)

    def seen():
        answer = ask(quick, "show", log.id)
        values = {name: reading["value"] for name, reading in answer["signals"].items()}
        has_cost = values["usage.api_cost_usd"] is not None
        return totals(quick, "tool_calls"), values["waste.failed_commands"], has_cost

    assert seen() == (2, None, False)
    log.write(rollout)
    assert seen() == (1, 1, True)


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
    # With no process to watch, only a patch is sure to be still unanswered.
    patch = "*** Begin Patch\n*** Add File: a.py\n+x\n*** End Patch"
    log.call("apply_patch", patch, "custom_tool_call")
    about = {"tool_name": "apply_patch", "tool_input": {"command": patch}}
    hook(quick, log, "PreToolUse", age=20, tool_use_id=log.last_call, **about)
    hook(quick, log, "PermissionRequest", age=19, **about)
    ask(quick, "sessions")
    rules = AlertSettings(session_budget_usd=0.0001, waiting_seconds=5)
    with closing(open_for_reading(quick.paths.database)) as db:
        alerts = due_alerts(db, rules, time.time() - 600, time.time())
    assert {alert.kind: alert.detail for alert in alerts} == {
        "budget": None,
        "limit": None,
        "loop": "make failed 3 times with no edit between",
        "waiting": f"apply_patch a.py\npatch: {patch}",
    }
