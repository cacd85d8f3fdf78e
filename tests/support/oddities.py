"""Sessions of real shape in which some values are odd, and all that the product does with them."""

import copy
import json
import logging
import uuid
from pathlib import Path
from unittest import mock

from busy_story import busy_story
from ctxstats.settings.loading import Settings
from ctxstats.signals.catalogue import SIGNALS
from ctxstats.signals.declare import Analysis
from ctxstats.store.database import open_for_reading
from ctxstats.store.replay import load_session
from recording import drop
from rollout import Rollout, tokens
from story import START, as_jsonl, usage

_TOP = Path(__file__).parents[2]
_SESSION = "00000000-0000-4000-8000-000000000000"
_NUMBERS = [0, -1, 0.5, 1e-320, 10**9, 10**12, 2**63 - 1, 2**64, -(2**70), 10**400, 1e308, -1e308]
_NUMBERS += [float("nan"), float("inf")]
_TEXTS = [
    "",
    " ",
    "\0",
    "a\0b",
    "\ud83d",
    "\n",
    "\x1b[2J",
    "../..",
    "/",
    "[/b]{0}%s",
    "٣²",
    "mcp__",
]
_TEXTS += ["x" * 70_000, "a/" * 3_000, "9" * 5_000, "Task #" + "9" * 5_000, "[" * 3_000, "mcp__"]
_TIMES = ["0001-01-01T00:00:00Z", "9999-12-31T23:59:59-23:59", "1970-01-01T00:00:00.001Z"]
_TIMES += ["2199-12-31T00:00:00Z", "2026-02-30T25:00:00Z"]
_NESTED = "a marker for nesting that Python could not write"
_ANYTHING = [None, True, 7, "7", [], {}, [None], {"type": None}, _NESTED]


def write_odd_sessions(home, dice, sources):
    """One of each source. Returns the folder of the logs; the payloads are in the spool."""
    folder = home.path / "logs"
    folder.mkdir(exist_ok=True)
    for lines, payloads in sources:
        session = str(uuid.UUID(int=dice.getrandbits(128)))
        always = _lasting_oddities([*lines, *payloads], dice)
        log = b"".join(_written(line, session, always, dice) for line in lines)
        (folder / f"{session}.jsonl").write_bytes(log)
        for payload in payloads:
            drop(home, _written(payload, session, always, dice), age=120)
    return folder


def faults_in_using(home, folder):
    """Reads it all, and asks every question. Returns what the writer had to log."""
    with mock.patch.object(logging.Logger, "handle") as logged:
        home.run("import", folder)
        _ask_everything(home)
    records = [call.args[0] for call in logged.call_args_list]
    return [logging.Formatter().format(each) for each in records if each.levelno >= logging.ERROR]


def _ask_everything(home):
    for by in ("day", "session", "model", "project"):
        home.run("usage", "--by", by)
    _strict(home.run("usage", "--json").stdout)
    home.run("sessions")
    for kind in ("json", "csv", "md"):
        home.run("export", "--all", "--format", kind)
    home.run("export", "--all", "--events", "--format", "jsonl")
    _show_each(home)


def _show_each(home):
    db, signal_config = (
        open_for_reading(home.paths.database),
        Settings.load(home.paths).signal_config,
    )
    for (name,) in db.execute("SELECT id FROM sessions").fetchall():
        analysis = Analysis(load_session(db, name, signal_config), START + 10_000)
        for signal in SIGNALS.values():
            analysis.read(signal)
            list(signal.evidence(analysis) if signal.evidence else ())
        if len(name) == len(_SESSION):
            home.run("show", name, "--all")
            _strict(home.run("show", name, "--json").stdout)
            home.run("export", name, "--format", "html")
    db.close()


def _strict(text):
    def refuse(constant):
        raise AssertionError(f"{constant} is not JSON")

    json.loads(text, parse_constant=refuse)


def _lasting_oddities(records, dice):
    """An odd value for a few fields, wherever they stand: some faults need a sum or a repeat."""
    fields = {key: parent[key] for each in records for parent, key in _places(each)}
    numbers = [key for key, value in fields.items() if type(value) in (int, float)]
    keys = [*dice.sample(numbers, 3), *dice.sample(list(fields), 3)]
    return {key: dice.choice(_odd(key, fields[key])) for key in keys if isinstance(key, str)}


def _written(record, session, always, dice):
    record = copy.deepcopy(record)
    for parent, key in list(_places(record)):
        if key in always and dice.random() < 0.6:
            parent[key] = copy.deepcopy(always[key])
    if dice.random() < 0.25:
        places = list(_places(record))
        # Numbers are few among the fields, and go furthest.
        numbers = [(parent, key) for parent, key in places if type(parent[key]) in (int, float)]
        parent, key = dice.choice(numbers if numbers and dice.random() < 0.4 else places)
        parent[key] = dice.choice(_ANYTHING if dice.random() < 0.2 else _odd(key, parent[key]))
    depth = dice.choice([50, 400, 900, 5_000])
    text = json.dumps(record).replace(f'"{_NESTED}"', "[" * depth + "]" * depth)
    return text.replace(_SESSION, session).encode() + b"\n"


def _places(value):
    for key in value if isinstance(value, dict) else range(len(value)):
        yield value, key
        if isinstance(value[key], dict | list):
            yield from _places(value[key])


def _odd(key, value):
    if key == "timestamp":
        return _TIMES
    if isinstance(value, str):
        return _TEXTS
    return _NUMBERS if type(value) in (int, float) else [*_ANYTHING, [value] * 50]


def _claude():
    story = busy_story(_SESSION).read("cart.py", lines=(3, 9)).read("cart.py", lines=(1, 5))
    story.call("TodoWrite", {"todos": [{"content": "Run pytest", "status": "pending"}]})
    story.call("TaskCreate", {"subject": "Fix cart.py"}, "Task #1 created")
    story.call("TaskUpdate", {"taskId": "1", "status": "completed"})
    story.bash("sed -n 1,9p cart.py | grep total && git commit -am x", asks=True)
    story.ctx("fetch_and_index", "ok=1 cache=2 err=0", {"url": "https://example.com"})
    story.line("cost-state", totalCostUSD=0.5).line("custom-title", customTitle="Cart")
    story.line("system", subtype="stop_hook_summary", hookInfos=[{"command": "x", "durationMs": 5}])
    story.line("assistant", isApiErrorMessage=True, apiErrorStatus=529, message={"content": "x"})
    advice = usage(type="advisor_message", model="claude-opus-4-5")
    story.assistant(tokens=usage(iterations=[advice], server_tool_use={"web_search_requests": 1}))
    story.compact(durationMs=900, preservedMessages={"uuids": ["a"]}).reply()
    window = {"five_hour": {"used_percentage": 50, "resets_at": 4e9}}
    status = {"session_id": _SESSION, "context_window_size": 200_000, "rate_limits": window}
    reports = _records(_TOP / "examples/reports/every-type.jsonl")
    payloads = [payload for _, payload in story.payloads] + [{"ctx_stats_status": status}]
    payloads += [report | {"session_id": _SESSION, "at": START + 9} for report in reports]
    lines = as_jsonl(line for log in story.logs.values() for line in log)
    # Its one large result would take most of the time.
    return json.loads(json.dumps([_parsed(lines), payloads]).replace("1\\tcart " * 29_990, ""))


def _rollout():
    thread = Rollout(_SESSION).prompt("Fix it").shell("cat a.py").shell("pytest", 1, "1 failed")
    thread.call("apply_patch", "*** Update File: a.py\n", "custom_tool_call").output("Success.")
    duration = {"secs": 1, "nanos": 5}
    thread.event("exec_command_end", call_id=thread.last_call, exit_code=0, duration=duration)
    thread.call("update_plan", {"plan": [{"step": "Test", "status": "pending"}]}).output("ok")
    thread.bill(record=True, cached=50).line("compacted", message="So far").say("Maybe done")
    limit = {"used_percent": 5.0, "window_minutes": 300, "resets_at": START + 900}
    info = {"last_token_usage": tokens(), "model_context_window": 200_000}
    thread.event("token_count", info=info, rate_limits={"primary": limit})
    return thread.event("error", message="status 500").event("turn_aborted").lines, []


def _stream():
    items = [
        {
            "type": "command_execution",
            "command": "sh -c ls",
            "aggregated_output": "a",
            "exit_code": 1,
        },
        {"type": "file_change", "changes": [{"path": "a.py"}], "status": "completed"},
        {"type": "mcp_tool_call", "server": "s", "tool": "t", "arguments": {"a": 1}},
        {"type": "agent_message", "text": "Done"},
    ]
    lines = [{"type": "item.completed", "item": i | {"id": str(n)}} for n, i in enumerate(items)]
    ending = [{"type": "error", "message": "x"}, {"type": "turn.completed", "usage": tokens()}]
    return [{"type": "thread.started", "thread_id": _SESSION}, *lines, *ending], []


def _records(file):
    return _parsed(file.read_bytes())


def _parsed(data):
    return [json.loads(line) for line in data.splitlines()]


def recorded():
    """The real client's session that the demo plays."""
    steps = _records(_TOP / "daemon/demo_session.jsonl")
    text = json.dumps([[each[key] for each in steps if key in each] for key in ("line", "hook")])
    return json.loads(text.replace(steps[0]["hook"]["session_id"], _SESSION))


MADE_UP = [_claude(), _rollout(), _stream()]
