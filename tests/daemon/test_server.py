"""The daemon's socket: whatever a client sends or leaves unsent, the next one is answered."""

import json
import os
import socket
from contextlib import ExitStack, contextmanager

import pytest
from ctxstats.core.errors import UserError
from ctxstats.core.protocol import MAX_MESSAGE_BYTES, CatchUp, Connection, Forget
from hypothesis import given, settings
from hypothesis import strategies as st
from recording import PATIENCE, QuickHome, eventually, run_patched

PATCH = "from ctxstats.daemon import server; server._REQUEST_SECONDS = 1; server._MAX_CLIENTS = 8"


@pytest.fixture(scope="module")
def paths(tmp_path_factory):
    with QuickHome(tmp_path_factory.mktemp("home")) as home, run_patched(home, PATCH) as daemon:
        try:
            assert eventually(home.paths.socket.exists)
            yield home.paths
            assert daemon.poll() is None
        finally:
            daemon.terminate()


@contextmanager
def client(paths):
    with socket.socket(socket.AF_UNIX) as raw, raw.makefile("rb") as lines:
        raw.settimeout(PATIENCE)
        raw.connect(os.fsencode(paths.socket))
        assert json.loads(lines.readline())["type"] == "Hello"
        yield raw, lines


def answer(paths, frame):
    with client(paths) as (raw, lines):
        raw.sendall(frame)
        while (message := json.loads(lines.readline()))["type"] == "Progress":
            pass
        return message


def is_answered(paths):
    return answer(paths, b'{"type":"CatchUp"}\n')["type"] == "Done"


values = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | st.text(st.characters(), max_size=9),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.text(max_size=3), inner),
    max_leaves=4,
)
numbers, names = st.floats() | values, st.lists(st.text(max_size=9), max_size=2) | values
requests = st.fixed_dictionaries(
    {"type": st.sampled_from(["CatchUp", "Prune", "Forget", "Hello", "Other"])},
    optional={"patience": numbers, "before": numbers, "max_megabytes": numbers, "other": values},
) | st.fixed_dictionaries({"type": st.just("Forget"), "sessions": names, "folders": names})


@settings(max_examples=100, deadline=None, derandomize=True, database=None)
@given(requests.map(lambda request: json.dumps(request).encode()) | st.binary())
def test_any_frame_is_answered_or_refused(paths, frame):
    message = answer(paths, frame.replace(b"\n", b"") + b"\n")
    assert message["type"] == "Done" or "daemon failed" not in message["message"]


def test_deep_nesting_is_refused(paths):
    frame = b'{"type":"CatchUp","other":' + b"[" * 1_000_000 + b"]" * 1_000_000 + b"}\n"
    message = answer(paths, frame)
    assert (message["type"], "request" in message["message"]) == ("Failed", True)


def test_both_ends_refuse_a_request_that_is_too_long(paths):
    assert "4 MB" in answer(paths, b"x" * MAX_MESSAGE_BYTES)["message"]
    with Connection(paths, PATIENCE) as daemon, pytest.raises(UserError, match="4 MB"):
        daemon.perform(Forget(["x" * MAX_MESSAGE_BYTES], []), PATIENCE)


def test_a_client_that_stalls_holds_up_nobody_and_is_hung_up_on(paths):
    with client(paths) as (raw, lines):
        raw.sendall(b'{"type":')
        assert is_answered(paths)
        assert lines.read() == b""


def test_one_client_too_many_is_told_so(paths):
    with ExitStack() as stack:
        for _ in range(8):
            stack.enter_context(Connection(paths, PATIENCE)).await_change()
        with Connection(paths, PATIENCE) as daemon, pytest.raises(UserError, match="8 clients"):
            daemon.perform(CatchUp(), PATIENCE)
    assert eventually(lambda: is_answered(paths))
