"""Whatever the runtime is given, it answers or refuses, and soon."""

import io
import json
import os
import socket
import tempfile
import threading
from concurrent.futures import ThreadPoolExecutor
from unittest.mock import Mock

import pytest
from ctxstats.core.config import Config
from ctxstats.core.errors import UserError
from ctxstats.core.paths import Paths
from ctxstats.events.hook_messages import HookPoint, HookRequest, HookResponse
from ctxstats.runtime import hook_server, switches
from ctxstats.runtime.digests import hook as digests
from ctxstats.runtime.digests.hook import draft_digest
from ctxstats.runtime.digests.selection import MAX_DIGEST_CHARS
from ctxstats.runtime.fetch.to_markdown import to_document
from ctxstats.runtime.hook_context import HookContext
from ctxstats.runtime.hook_handler import HookHandler
from ctxstats.runtime.index.file_listing import _IgnoreFile
from ctxstats.runtime.outline.outliner import symbols
from ctxstats.runtime.parts import DEFAULT_PARTS, Part
from ctxstats.runtime.permissions.checker import Permissions
from ctxstats.runtime.permissions.launch import Launch
from ctxstats.runtime.routing.hook import block_reason
from ctxstats.runtime.tools import stdio
from ctxstats.runtime.tools.tool_set import ToolSet
from ctxstats.runtime.workspace import Workspace
from hypothesis import given, settings
from hypothesis import strategies as st

EXAMPLES = int(os.environ.get("FUZZ_EXAMPLES", "25"))
seeded = settings(max_examples=EXAMPLES, deadline=None, derandomize=True, database=None)

ODD = ["\0", "\ud83d", "\n", "\r", " ", "é", "日本", "\\", '"', "'", "*", "[", "]", "(", ")", "!"]
ODD += ["/", "..", "~", "-", "$x", ":", "#", "{", "}", "**/"]


def made_of(*pieces):
    return st.lists(st.sampled_from([*pieces, *pieces, *ODD]), max_size=10).map("".join)


OUTPUT = made_of("error: ", "FAILED a::b", "warning", "\x1b[3", "___ t ___", "  at x", '{"err": 1}')
SHELL = made_of("rm ", "cat ", "sh -c ", "cd ", " > ", " | ", "; ", "$(", "cart.py", "git push -f")
QUERY = made_of("cart", " AND ", " NEAR(", "body:", "^", "addItem", "\u0301", "\ue000")
VALUE = made_of("a") | st.sampled_from([None, True, 7, -1.5, float("nan"), [], {}, [{}], 10**30])


@pytest.fixture(scope="module")
def workspace(tmp_path_factory):
    folder = tmp_path_factory.mktemp("any")
    (folder / "shop").mkdir()
    (folder / "shop/cart.py").write_text("def addItem(cart): ...\n")
    paths = Paths(folder / "state", folder)
    switches.save(paths, switches.Switches(frozenset(Part) - {Part.PACKS}))
    paths.routing_rules.write_text('[rules.a]\naction = "block"\nwrites = ["outside", "*.py"]')
    return Workspace.at(folder / "shop", paths, Config())


@pytest.fixture(scope="module")
def tool_set(workspace):
    return ToolSet(workspace.paths, Launch(workspace.top), lambda: "s1")


@seeded
@given(st.lists(OUTPUT, min_size=1, max_size=6), st.sampled_from([3_000, 3_000, 31_000]), SHELL)
def test_a_digest_is_smaller_and_within_its_cap(lines, size, command):
    block = "\n".join(lines) + "\n"
    output = block * (size // len(block) + 1)
    for each in ("make", command):
        if drafted := draft_digest(each, output):
            assert len(drafted.text("ctx:1").encode().decode()) <= min(
                MAX_DIGEST_CHARS, len(output)
            )


def test_a_log_that_a_hook_has_no_time_for_passes_whole_and_is_no_failure(workspace):
    def answer(lines):
        output = "Compiling a module\n" * lines
        asked = HookRequest(
            point=HookPoint.AFTER_CALL, session="s", cwd="/", command="make", output=output
        )
        return digests.answer(HookContext(asked, workspace, DEFAULT_PARTS, 0, True, True))

    assert answer(400).output
    assert answer(42_000) == HookResponse()


@seeded
@given(QUERY, made_of("cart.py", "ctx:1"), made_of("1", "9" * 12, "@"))
def test_no_argument_makes_a_tool_fail_with_an_internal_error(tool_set, query, target, lines):
    asked = [
        ("ctx_search", {"query": query}),
        ("ctx_read", {"target": target}),
        ("ctx_read", {"target": "cart.py", "lines": lines, "symbol": query}),
        ("ctx_read", {target: lines}),
    ]
    for tool, arguments in asked:
        assert not tool_set.answer(tool, arguments).text.startswith("Error executing")


@seeded
@given(made_of("a", "cart.py", "rm "), SHELL)
def test_no_other_rule_or_command_lifts_a_deny_rule(workspace, pattern, command):
    others = [f"{tool}({pattern})" for tool in ("Read", "Edit", "Bash", "WebFetch")]
    denied = (*others, "Read(/key)", "Bash(shred *)", "WebFetch(domain:a.test)")
    rules = Permissions.load(workspace, Launch(workspace.top, denied=denied))
    assert rules.refusal_to_read("key")
    assert rules.refusal_to_run(f"shred x\n{command}", workspace.top)
    assert rules.refusal_to_fetch(f"https://a.test/{pattern}")
    rules.refusal_to_run(command, workspace.top)
    block_reason(workspace, command, workspace.top)


def replies(tool_set, data):
    with tempfile.TemporaryFile() as output:
        earlier = set(threading.enumerate())
        stdio.StdioServer(tool_set, output.fileno()).run(io.BytesIO(data))
        for call in set(threading.enumerate()) - earlier:
            call.join()
        output.seek(0)
        return [json.loads(line.decode(), parse_constant=pytest.fail) for line in output]


METHOD = st.sampled_from(["initialize", "tools/call", "tools/list", "notifications/cancelled"])
KEYS = st.sampled_from(["name", "arguments", "protocolVersion", "requestId"])
MESSAGE = st.fixed_dictionaries(
    {"method": METHOD | VALUE}, optional={"id": VALUE, "params": st.dictionaries(KEYS, VALUE)}
)


@seeded
@given(MESSAGE, st.binary(max_size=9))
def test_a_request_is_answered_once_and_a_notification_never(tool_set, message, noise):
    is_answered = len(replies(tool_set, json.dumps(message).encode()))
    assert is_answered == (message.get("id") is not None) or message["id"] is None
    last = replies(tool_set, noise + b'\n{"id": 2, "method": "ping", "params": null}')[-1]
    assert last == {"jsonrpc": "2.0", "id": 2, "result": {}}


def test_a_frame_past_a_limit_or_a_batch_is_refused_and_a_response_ignored(tool_set):
    ping = b'{"id": 1, "method": "ping"}'
    frames = [b" " * 9_000_000 + ping, b"[" * 101 + b"]" * 101, b"[%s]" % ping]
    answers = replies(tool_set, b"\n".join([*frames, b'{"id": 1, "result": {}}', ping]))
    assert [each.get("error", {}).get("message") for each in answers] == [
        "A message is over 4,000,000 bytes.",
        "Not JSON: nested more than 100 levels deep.",
        "A message must be one object.",
        None,
    ]


def over_the_socket(workspace, request):
    ours, theirs = socket.socketpair()

    def send():
        ours.sendall(request)
        ours.shutdown(socket.SHUT_WR)

    with ours, ThreadPoolExecutor(1) as thread:
        thread.submit(send)
        hook_server.HookServer(workspace.paths, HookHandler(workspace.paths))._handle(theirs)
        return ours.recv(1 << 16)


EVENTS = st.sampled_from(["PreToolUse", "PostToolUse", "PostToolUseFailure", "UserPromptSubmit"])
FIELDS = st.sampled_from(["command", "file_path", "stdout", "todos", "plan", "subject", "status"])
PAYLOAD = st.fixed_dictionaries(
    {
        "hook_event_name": EVENTS,
        "session_id": st.just("s1"),
        "tool_name": st.sampled_from(["Bash", "Write", "TodoWrite", "TaskUpdate", "ExitPlanMode"]),
        "tool_input": st.dictionaries(FIELDS, SHELL | VALUE, max_size=2),
        "prompt": made_of("Remember that ", "the port is 80"),
    },
    optional={"tool_response": VALUE, "error": OUTPUT, "transcript_path": VALUE, "cwd": VALUE},
)


@seeded
@given(PAYLOAD, st.binary(max_size=9))
def test_the_socket_gives_a_whole_answer_or_none(workspace, payload, noise):
    for request in (b"%s\0%s\0" % (bytes(workspace.top), json.dumps(payload).encode()), noise):
        answer = over_the_socket(workspace, request)
        assert answer in (b"", b"\0") or json.loads(answer.removesuffix(b"\0"))


def test_the_socket_drops_a_request_past_its_limits(workspace, monkeypatch):
    start = b'\0{"hook_event_name": "PreToolUse", "session_id": "s1", "other": '
    assert over_the_socket(workspace, start + b"0}\0") == b"\0"
    assert over_the_socket(workspace, start + b"[" * 10**6 + b"]" * 10**6 + b"}\0") == b""
    monkeypatch.setattr("ctxstats.hooks.hook_socket._MAX_REQUEST_BYTES", 50_000)
    assert over_the_socket(workspace, start + b" " * 60_000 + b"0}\0") == b""


def test_many_wildcards_hold_nothing_up(workspace, tmp_path):
    stars, name = "*a" * 12 + "*[bc]", "a" * 100
    (tmp_path / "ignore").write_text(f"{stars}/x\n")
    ignore = _IgnoreFile(str(tmp_path / "ignore"), "")
    assert ignore.ignores(f"{name}b/x", "x", False)
    ignore.ignores(f"{name}/x", "x", False)
    rules = Permissions.load(workspace, Launch(workspace.top, denied=(f"Read({stars})",)))
    assert [rules.may_read(each) for each in (f"{name}b", "aab")] == [False, True]
    rules.may_read(name)


def test_an_exception_that_runs_out_of_time_lifts_nothing(workspace, tmp_path, monkeypatch):
    (tmp_path / "ignore").write_text("x\n!*a*a*a*b/x\n")
    rules = Permissions.load(
        workspace, Launch(workspace.top, denied=("Read(x)", "Read(!*a*a*a*b/x)"))
    )
    assert rules.may_read("aaab/x")
    monkeypatch.setattr("regex.search", Mock(side_effect=TimeoutError))
    assert not rules.may_read("aaa/x")
    assert _IgnoreFile(str(tmp_path / "ignore"), "").ignores("aaa/x", "x", False)


def test_a_table_that_would_fill_the_memory_is_refused():
    wide = b"<table><tr>" + b"<td>x" * 4_000 + b"<tr><td>x" * 4_000
    for html in (wide, b"<table>" + b"<tr><td colspan='1000'>x" * 11_000):
        with pytest.raises(UserError, match="over 10,000,000 cells"):
            to_document(html, "text/html", "https://a.test/")


def test_a_symbol_takes_in_only_so_many_comments():
    [symbol] = symbols("a.go", "// c\n" * 5_000 + "func a() {}\n")
    assert (symbol.first_line, symbol.last_line) == (4_701, 5_001)
