"""The runtime's installed hooks, run as the client runs them, in good times and bad."""

import io
import json
import os
import signal
import socket
import subprocess
import time
from types import SimpleNamespace

import pytest
from ctxstats.core.config import Config
from ctxstats.events.hook_messages import HookPoint, HookRequest, HookResponse
from ctxstats.runtime import dispatch, server_control, switches
from ctxstats.runtime.hook_context import HookContext
from ctxstats.runtime.hook_server import answer_alone
from ctxstats.runtime.parts import Part
from ctxstats.runtime.server_control import is_listening
from ctxstats.runtime.workspace import Workspace
from recording import QuickHome, ask, configure, eventually
from story import Story

LOG = "".join(f"Compiling module_{n}.c\n" for n in range(400)) + "error: no such file: cart.h\n"
OUR_TOOLS = ["mcp__ctx__ctx_read", "mcp__ctx__ctx_execute"]


def enable(home, settings="[runtime]\npatience_ms = 8000"):
    configure(home, settings)
    home.run("runtime", "enable")


@pytest.fixture(scope="module")
def served(tmp_path_factory):
    with QuickHome(tmp_path_factory.mktemp("home")) as home:
        enable(home)
        yield home


def fire(home, event, payload, env=None):
    """What the runtime's hook printed. It may never fail, or write an error."""
    groups = json.loads((home.path / ".claude/settings.json").read_text())["hooks"][event]
    [command] = [g["hooks"][0]["command"] for g in groups if "answer.sh" in str(g)]
    if isinstance(payload, dict):
        about = {"hook_event_name": event, "cwd": str(home.project), "session_id": "s1"}
        payload = json.dumps(about | payload).encode()
    env = home.env | {"CLAUDE_PROJECT_DIR": str(home.project)} | (env or {})
    done = subprocess.run(["/bin/sh", "-c", command], input=payload, capture_output=True, env=env)
    assert (done.returncode, done.stderr) == (0, b"")
    return json.loads(done.stdout)["hookSpecificOutput"] if done.stdout else None


def before(home, command, env=None, **fields):
    call = {"tool_name": "Bash", "tool_input": {"command": command}}
    return fire(home, "PreToolUse", fields | call | {"tool_use_id": f"toolu_{command}"}, env)


def after(home, output=LOG, env=None, spilled=None, **fields):
    result = {"stdout": output, "stderr": ""} | (
        {"persistedOutputPath": spilled} if spilled else {}
    )
    call = {"tool_name": "Bash", "tool_input": {"command": "make"}, "tool_response": result}
    said = fire(home, "PostToolUse", call | {"tool_use_id": "toolu_2"} | fields, env)
    return said and said["updatedToolOutput"]


def in_session(home, story):
    log = story.write(home.path / ".claude")
    return {"session_id": log.stem, "transcript_path": str(log)}


def readings(home, session):
    # The server sends its reports after the hook has returned, so the session may be unknown yet.
    assert eventually(lambda: not home.run("show", session["session_id"], check=False).returncode)
    return ask(home, "show", session["session_id"])["signals"]


def errors(home, session):
    return readings(home, session)["harness.plugin_error_rate"]["numerator"]


def test_a_spilled_output_is_digested_whole_and_no_longer_points_at_its_file(served):
    spill = served.path / "spill.txt"
    spill.write_bytes(LOG.encode() * 5 + b"error: caf\xe9 is the last\n")
    result = after(served, LOG[:3000], spilled=str(spill))
    assert list(result) == ["stdout", "stderr"] and "is the last" in result["stdout"]
    assert after(served, spilled=str(served.path / "gone.txt")) is None


def test_a_tip_makes_no_decision_and_the_user_s_rules_hold_from_the_next_call(served):
    tip = before(served, "bin/mvnw test", session_id="s2")
    assert list(tip) == ["hookEventName", "additionalContext"]
    assert before(served, "whoami") is None
    served.paths.routing_rules.write_text('[rules.who]\naction = "block"\ncommand = "whoami"')
    try:
        assert before(served, "whoami")["permissionDecision"] == "deny"
        assert served.json("runtime", "status")["faults"] == []
    finally:
        served.paths.routing_rules.unlink()


def test_it_is_silent_where_it_is_not_wanted(served):
    assert after(served)
    assert after(served, env={"CTX_STATS_RUNTIME": "off"}) is None
    assert after(served, cursor_version="2.0") is None
    assert after(served, agent_id="a1", agent_type="unknown-tools") is None
    for junk in (b"", b"pytest\0{", b'{"tool_name":"pytest"', b"[" * 99_999 + b"pytest"):
        assert fire(served, "PreToolUse", junk) is None
    assert fire(served, "SessionStart", b"{") is None
    other = served.path / "other"
    other.mkdir()
    served.run("runtime", "disable", "--project", other)
    assert after(served, env={"CLAUDE_PROJECT_DIR": str(other)}) is None
    assert after(served)


def test_a_client_too_old_for_digests_is_reported(served):
    session = in_session(served, Story().prompt().offer(*OUR_TOOLS).bash("ls"))
    assert after(served, **session)
    with open(session["transcript_path"], "a") as log:
        log.write('{"type":"system","userType":"external","version":"2.1.42"}\n')
    assert after(served, **session) is None
    assert eventually(lambda: readings(served, session)["runtime.degraded_mode_active"]["value"])


def test_whatever_breaks_the_call_goes_through_and_the_failure_is_counted(quick):
    enable(quick)
    session = in_session(quick, Story().prompt().offer(*OUR_TOOLS).bash("ls"))
    quick.run("import")
    database = Workspace.at(quick.project, quick.paths, Config()).database
    assert after(quick, **session)

    def goes_through_once_damaged():
        database.write_bytes(b"not a database" * 99)
        return after(quick, **session) is None

    # A connection that is still open writes its log back over the damage.
    assert eventually(goes_through_once_damaged)
    assert eventually(lambda: errors(quick, session) == 1)

    # The daemon replaces an answering process that dies.
    daemon = quick.json("daemon", "status")["pid"]
    listing = ["ps", "-A", "-ww", "-o", "pid=,ppid=,args="]
    rows = map(str.split, subprocess.check_output(listing, text=True).splitlines())
    [server] = [int(row[0]) for row in rows if row[1] == str(daemon) and "serve" in row]
    os.kill(server, signal.SIGKILL)
    assert eventually(lambda: not is_listening(quick.paths))
    assert eventually(lambda: is_listening(quick.paths)) and after(quick, **session)

    enable(quick, "")
    quick.run("daemon", "stop")
    assert not quick.paths.runtime_socket.exists()
    assert before(quick, "pytest", **session) is None
    assert before(quick, "ls", **session) is None  # It asks nobody, so nothing fails.
    assert errors(quick, session) == 2

    with socket.socket(socket.AF_UNIX) as mute:
        mute.bind(str(quick.paths.runtime_socket))
        mute.listen()
        assert after(quick, LOG * 99, **session) is None
    assert errors(quick, session) == 3
    told = json.dumps(quick.json("explain", "plugin_error_rate", session["session_id"]))
    assert "within 130 ms" in told and "did not answer" in told and "digests failed" in told


def test_a_session_s_start_waits_for_a_daemon_only_if_one_was_just_launched(quick, monkeypatch):
    def waited(parts):
        switches.save(quick.paths, switches.Switches(frozenset(parts)))
        payload = {"hook_event_name": "SessionStart", "cwd": str(quick.project), "session_id": "s"}
        monkeypatch.setattr("sys.stdin", io.TextIOWrapper(io.BytesIO(json.dumps(payload).encode())))
        waits = []
        monkeypatch.setattr(
            server_control, "wait_until_listening", lambda _, seconds: waits.append(seconds)
        )
        answer_alone(quick.paths)
        return any(seconds > 0 for seconds in waits)

    quick.paths.create()
    assert not waited([Part.ROUTING])
    quick.paths.launch_stamp.touch()
    os.utime(quick.paths.launch_stamp, (time.time() + 1,) * 2)
    assert waited([Part.ROUTING])
    assert not waited([Part.SNAPSHOTS])
    os.utime(quick.paths.launch_stamp, (time.time() - 10,) * 2)
    assert not waited([Part.ROUTING])


def test_a_part_is_one_subscription_and_its_failure_costs_no_other_its_answer(quick, monkeypatch):
    parts = iter(Part)

    def row(answer, point=HookPoint.PROMPTED):
        module = SimpleNamespace(answer=answer)
        return SimpleNamespace(part=next(parts), points=(point,), tools=None, load=lambda: module)

    rows = [
        row(lambda _: HookResponse(context="first", denial="no")),
        row(lambda _: 1 / 0),
        row(lambda _: HookResponse(context="x" * 9_499, denial="never")),
        row(lambda _: HookResponse(context="at another moment"), HookPoint.ENDED),
        row(lambda _: HookResponse(context="last")),
    ]
    monkeypatch.setattr(dispatch, "SUBSCRIPTIONS", rows)
    request = HookRequest(point=HookPoint.PROMPTED, session="s1", cwd="/")
    workspace = Workspace.at(quick.project, quick.paths, Config())

    answer = dispatch.answer(HookContext(request, workspace, frozenset(Part), 0, True, True))

    assert (answer.context, answer.denial) == ("first\n\nlast", "no")
    assert ["ZeroDivisionError" in report.note for report in answer.reports] == [True]
    assert (
        dispatch.answer(HookContext(request, workspace, frozenset(), 0, True, True))
        == HookResponse()
    )
