"""The rules of safety and the limits, against our own server, and the command that runs it."""

import ctypes
import signal
import socket
import sys
from contextlib import ExitStack

import psutil
import pytest
from ctxstats.web import app as routes
from ctxstats.web.server import Server
from recording import PATIENCE, eventually
from web_app import App, serving

FILES = ["static/app.js", "static/page.css"]
EVERY_PATH = [
    *(path[1:].replace("{id:path}", "large") for path in (*routes.PAGES, *routes.PARTS)),
    *FILES,
]


def test_it_listens_on_loopback_alone(app):
    sockets = psutil.Process(app.process.pid).net_connections("inet")
    assert [tuple(s.laddr) for s in sockets if s.status == "LISTEN"] == [("127.0.0.1", app.port)]


def test_every_address_needs_the_whole_secret(app):
    for path in (*EVERY_PATH, "events/now"):
        for root in ("/", f"{app.root[:-2]}/", f"{app.root[:-1]}x/", "/%C3%A9/"):
            status, text = app.get(root + path)
            assert (status, app.root[1:-2] in text) == (403, False)


@pytest.mark.parametrize(
    "headers",
    [
        {"Host": "other.test"},
        {"Host": "127.0.0.1"},
        {"Origin": "http://127.0.0.1"},
        {"Origin": "null"},
        {"Sec-Fetch-Site": "same-site", "Sec-Fetch-Dest": "document"},
        {"Sec-Fetch-Site": "cross-site", "Sec-Fetch-Dest": "iframe"},
    ],
)
def test_another_site_is_refused_even_with_the_secret(app, headers):
    for path in ("", "sessions", "events/now", *FILES):
        assert app.get(path, headers=headers)[0] == 403


def test_another_site_may_lead_only_to_the_first_page(app):
    headers = {"Sec-Fetch-Site": "cross-site", "Sec-Fetch-Dest": "document"}
    assert [app.get(path, headers=headers)[0] for path in ("", "sessions")] == [200, 403]


def test_it_answers_only_get(app):
    assert {app.get("", method)[0] for method in ("POST", "PUT", "DELETE", "OPTIONS")} == {405}


def test_every_answer_has_the_strict_headers_and_no_cookie(app):
    for path in (*EVERY_PATH, "events/now", "nowhere", "/"):
        with app.asking(path) as response:
            headers = response.headers
        assert response.status < 500, path
        assert headers["content-security-policy"].startswith("default-src 'none'")
        assert "unsafe" not in headers["content-security-policy"]
        assert (headers["cache-control"], headers["referrer-policy"]) == ("no-store", "no-referrer")
        assert (headers["x-content-type-options"], headers["set-cookie"]) == ("nosniff", None)


@pytest.mark.parametrize(
    ("path", "status", "words"),
    [
        ("nowhere", 404, "no page"),
        ("static/../app.py", 404, "no page"),
        ("static/%00", 404, "no page"),
        ("session/none", 404, "No session starts with"),
        ("spend?project=%00%ff", 404, "No session is in"),
        ("spend?since=soon", 400, "is not a time"),
        ("spend?since=2026-03&until=2026-01", 400, "is not before"),
        ("spend?since=0001-01-05&until=9999-12-01", 200, "Projects"),
        ("sessions?page=0", 400, "whole number"),
        ("sessions?page=9", 200, "ends before this page"),
        ("sessions?by=colour", 400, "must be one of"),
        ("sessions?by=branch&key=[[1],2]", 200, "No session matches"),
        ("sessions?by=plugin&key=x", 200, "No session matches"),
        ("plugin?name=absent", 400, "No plugin"),
        ("parts/answer?cache=2h", 200, "5m or 1h"),
        ("parts/answer?without=absent", 200, "show no text"),
        pytest.param("search?q=" + "x" * 2_001, 400, "2,000 characters", id="long"),
        pytest.param("search?" + "a=1&" * 101, 400, "100 parameters", id="many"),
        pytest.param("search?q=" + "x" * 30_000, 414, "30,000 bytes", id="huge"),
    ],
)
def test_odd_input_gets_a_plain_answer(app, path, status, words):
    found, text = app.get(path)
    assert (found, words in text) == (status, True)


def test_a_fault_is_told_to_the_terminal_and_not_to_the_page(quick, monkeypatch):
    monkeypatch.setitem(routes.PAGES, "/spend", lambda _: {}["private"])
    warnings = []
    server = Server(quick.paths, 0, None, warnings.append)
    server.start()
    status, text = App(server.address).get("spend")
    assert (status, "private" in text, "Traceback" in text) == (500, False, False)
    assert "KeyError('private')" in warnings[0]


def test_live_pages_are_limited_and_a_closed_one_makes_room(app):
    def opens(stack):
        return stack.enter_context(app.asking("events/now")).status == 200

    def opens_alone():
        with ExitStack() as stack:
            return opens(stack)

    with ExitStack() as stack:
        assert not all(opens(stack) for _ in range(routes.MAX_STREAMS + 1))
        assert app.get("sessions")[0] == 200
    assert eventually(opens_alone)


def test_ctrl_c_ends_it_with_a_page_open_and_the_next_secret_is_new(home):
    with serving(home) as first, first.asking("events/now") as stream:
        assert stream.readline().startswith(b"retry")
        first.process.send_signal(signal.SIGINT)
        assert first.process.communicate(timeout=PATIENCE) == ("", "")
        assert first.process.returncode == 130
    with serving(home, ("--port", str(first.port)), {"PATH": "/nowhere"}) as second:
        assert (second.port, second.get(first.root)[0]) == (first.port, 403)
        second.process.stderr.readline()
        assert "found no browser" in second.process.stderr.readline()


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux can signal one thread")
def test_a_signal_ends_it_whichever_thread_takes_it(home):
    with serving(home) as app:
        assert app.get("spend")[0] == 200
        pid = app.process.pid
        [_, server, *_] = sorted(thread.id for thread in psutil.Process(pid).threads())
        assert ctypes.CDLL(None).tgkill(pid, server, signal.SIGTERM) == 0
        assert app.process.wait(PATIENCE) == 130


def test_a_busy_or_impossible_port_gets_a_plain_message(home):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        done = home.run("ui", "--port", taken.getsockname()[1], check=False)
    assert (done.returncode, done.stdout) == (1, "")
    assert "Another program is using it" in done.stderr
    assert home.run("ui", "--port", "70000", check=False).returncode == 2
