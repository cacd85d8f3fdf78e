"""`ctx-stats runtime serve`, as a process with a client at the other end."""

import io
import json
import subprocess
import threading
from contextlib import contextmanager
from types import SimpleNamespace

import anyio
import pytest
from ctxstats.events.measures import estimate_tokens
from ctxstats.runtime import switches
from ctxstats.runtime.parts import DEFAULT_PARTS
from ctxstats.runtime.tools.stdio import StdioServer
from mcp import Client, StdioServerParameters
from recording import PATIENCE, eventually
from story import as_jsonl

SERVE = ["runtime", "serve"]


@pytest.fixture(autouse=True)
def _enabled(home):
    switches.save(home.paths, switches.Switches(DEFAULT_PARTS))


@contextmanager
def served(home):
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "bufsize": 0}
    with subprocess.Popen([home.command, *SERVE], env=home.env, cwd=home.project, **pipes) as it:
        try:
            yield it
        finally:
            it.kill()


def send(server, method, number=None, **params):
    message = {"jsonrpc": "2.0", "method": method, "params": params}
    server.stdin.write(json.dumps(message | ({"id": number} if number else {})).encode() + b"\n")


def reply(server):
    return json.loads(server.stdout.readline())


def is_running(pid):
    state = subprocess.run(["ps", "-o", "state=", "-p", pid], capture_output=True).stdout.strip()
    return state[:1] not in (b"", b"Z")


def test_the_sdks_client_uses_four_small_tools(home):
    command = StdioServerParameters(
        command=str(home.command), args=SERVE, env=home.env, cwd=home.project
    )

    async def talk():
        async with Client(command) as client:
            return (
                (await client.list_tools()).tools,
                await client.call_tool("ctx_execute", {"code": "echo thé | tee menu; exit 3"}),
                await client.call_tool("ctx_read", {"target": "menu"}),
            )

    tools, *answers = anyio.run(talk)

    assert [(it.is_error, it.content[0].text) for it in answers] == [
        (True, "Exit code 3\nthé"),
        (False, "1\tthé"),
    ]
    assert [tool.annotations.read_only_hint for tool in tools] == [False, True, True, True]
    as_sent = [
        {"name": f"mcp__ctx__{it.name}", "description": it.description}
        | {"input_schema": it.input_schema}
        for it in tools
    ]
    assert estimate_tokens(json.dumps(as_sent, separators=(",", ":"))) < 380


def test_bad_messages_are_refused_and_the_server_goes_on(home):
    with served(home) as server:
        server.stdin.write(b'\n{"cut\n[]\n{"id": 1, "method": "ping", "params": 7}\n')
        send(server, "resources/list", 2)
        refusals = [(it["id"], it["error"]["code"]) for it in (reply(server) for _ in range(4))]
        assert refusals == [(None, -32700), (None, -32600), (1, -32602), (2, -32601)]
        send(server, "initialize", 3, protocolVersion="2024-11-05")
        assert reply(server)["result"]["protocolVersion"] == "2024-11-05"
        send(server, "tools/call", 4, name="ctx_read", arguments={"target": "a\udce9"})
        assert reply(server)["result"]["isError"]


@pytest.mark.parametrize("ending", ["cancel", "end of input", "kill"])
def test_a_running_command_ends_with_its_call(home, ending):
    code, file = "sleep 600 & echo $! > draft; mv draft pid; wait", home.project / "pid"
    with served(home) as server:
        send(server, "tools/call", 1, name="ctx_execute", arguments={"code": code})
        assert eventually(file.exists)
        pid = file.read_text().strip()
        assert is_running(pid)
        if ending == "cancel":
            send(server, "notifications/cancelled", requestId=1)
        elif ending == "kill":
            server.kill()
        else:
            server.stdin.close()
            assert server.wait(PATIENCE) == 0
        assert eventually(lambda: not is_running(pid))
        if ending == "cancel":
            send(server, "ping", 2)
            assert reply(server) == {"jsonrpc": "2.0", "id": 2, "result": {}}


def test_a_call_past_the_most_at_once_is_refused(tmp_path):
    done = threading.Event()
    tool_set = SimpleNamespace(answer=lambda *_: done.wait(PATIENCE))
    calls = [{"method": "tools/call", "id": number} for number in range(65)]
    cancellations = [
        {"method": "notifications/cancelled", "params": {"requestId": number}}
        for number in range(64)
    ]
    with (tmp_path / "output").open("wb") as output:
        StdioServer(tool_set, output.fileno()).run(io.BytesIO(as_jsonl(calls + cancellations)))
    done.set()

    refusal = json.loads((tmp_path / "output").read_text())
    assert refusal["id"] == 64
    assert refusal["error"]["code"] == -32600 and "64" in refusal["error"]["message"]
