"""The recorder on the oldest Claude Code that is claimed, with a scripted model."""

import json
from unittest import mock

from harness import Figure
from real_sessions import USAGE, bash, settled
from rig import FULL_CONTEXT, Model, claude, packages, say, step, tool

OLDEST = packages.Package("@anthropic-ai/claude-code", "2.1.75")


def measure(wheel):
    packages.install_all()
    OLDEST.install()
    with wheel.home() as home:
        wrong, tried = differences(home, OLDEST)
    beside = f"of {tried}, with Claude Code {OLDEST.version} {wrong or ''}"
    yield Figure("readings that are wrong", len(wrong), "", 0, beside)


def differences(home, client):
    home.env["PATH"] = f"{client.bin}:{home.env['PATH']}"
    home.run("install")
    model = _script(home.project / "cart.py")
    command = [client.bin / "claude", "-p", "Fix the cart", "--model", "claude-sonnet-4-5"]
    command += ["--output-format", "json", "--allowedTools", claude.ALLOWED_TOOLS]
    with mock.patch.object(claude, "command", return_value=command):
        result = home.claude(model, "")
    assert (result["is_error"], result["stderr"]) == (False, ""), result
    assert "ctx-stats" not in json.dumps(model.bodies()), "the model saw something of ours"

    # This client does not log the request that writes a compaction's summary.
    logged = [each.usage for each in model.requests if each.kind in ("main", "subagent")]
    expected = {
        "requests": len(logged),
        "tool_calls": 7,
        "compactions": 1,
        "recorder.coverage": (7, 7),
        # Its hooks are not told how long a call took.
        "runtime.call_wait_ms": None,
        **{
            f"usage.{name}_tokens": sum(getattr(usage, name) for usage in logged)
            for name in ("input", "output", "cache_read", "cache_write")
        },
    }
    found = settled(home, expected)
    return {k: (found[k], v) for k, v in expected.items() if found[k] != v}, len(expected)


def _script(file):
    file.write_text("total = 1\n")
    script = [
        bash("echo hi"),
        bash("exit 3"),
        step(tool("Read", file_path=str(file))),
        step(tool("Edit", file_path=str(file), old_string="1", new_string="2")),
        step(tool("Agent", description="Help", prompt="Count", subagent_type="general-purpose")),
        bash("true", usage=FULL_CONTEXT),
    ]
    return Model(script, subagents={"Count": [bash("echo 3"), step(say("3"))]}, usage=USAGE)
