"""The real Claude Code with hooks that stand in for other plugins'."""

import json

import pytest
from real_sessions import bash, settled
from rig import FULL_CONTEXT, Model

pytestmark = pytest.mark.clients


def program(home, name, body):
    file = home.path / ".local/bin" / name
    file.parent.mkdir(parents=True, exist_ok=True)
    file.write_text(f"#!/bin/sh\n{body}\n")
    file.chmod(0o755)
    return name


def answering(event, **answer):
    return f"echo '{json.dumps({'hookSpecificOutput': {'hookEventName': event, **answer}})}'"


def settings(event, matcher, command):
    hooks = [{"type": "command", "command": command}]
    return "--settings", json.dumps({"hooks": {event: [{"matcher": matcher, "hooks": hooks}]}})


def test_a_rewrite_is_a_substitution_by_rtk_but_a_typed_prefix_is_not(quick):
    quick.run("install")
    rewrite = answering(
        "PreToolUse",
        permissionDecision="allow",
        permissionDecisionReason="RTK auto-rewrite",
        updatedInput={"command": "rtk echo long"},
    )
    program(quick, "rtk", "echo short")
    hook = program(quick, "rewrite", f"""if grep -q '"echo long"'; then {rewrite}; fi""")
    model = Model([bash("echo long"), bash("rtk echo typed"), bash("echo plain")])

    quick.claude(model, "Say things", *settings("PreToolUse", "Bash", hook))

    assert model.results() == ["short", "short", "plain"]
    expected = {
        "runtime.hook_availability": True,
        "runtime.ctx_substitution_rate": (1, 3),
        "runtime.blocked_command_rate": (0, 3),
    }
    assert settled(quick, expected) == expected
    parts = quick.json("show")["signals"]["runtime.ctx_substitution_rate"]["parts"]
    assert {name: part["numerator"] for name, part in parts.items()} == {"rtk": 1}


@pytest.mark.parametrize(("notes", "arrives_whole"), [(100, True), (2_000, False)])
def test_a_restore_succeeds_unless_it_is_spilled_to_a_file(quick, notes, arrives_whole):
    quick.run("install")
    state = '<session_knowledge source="compact">' + "A short note. " * notes + "The last note."
    hook = program(quick, "restore", answering("SessionStart", additionalContext=state))
    model = Model([bash("echo one"), bash("echo two", usage=FULL_CONTEXT), bash("echo three")])

    quick.claude(model, "Count", *settings("SessionStart", "compact", hook))

    assert ("The last note." in json.dumps(model.bodies()[-1])) == arrives_whole
    expected = {
        "runtime.compaction_event_count": 1,
        "runtime.snapshot_created": True,
        "runtime.restore_success": arrives_whole,
    }
    assert settled(quick, expected) == expected
