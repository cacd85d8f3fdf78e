"""ctx_fetch's engine against a loopback server. No name is looked up, and no other port reached."""

import gzip
import os
import ssl
import subprocess
import threading
from contextlib import contextmanager, suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest
from ctxstats.core.config import Config, RuntimeSettings, StoreSettings
from ctxstats.core.errors import UserError
from ctxstats.runtime.fetch import download
from ctxstats.runtime.fetch.page_cache import fetch_page
from ctxstats.runtime.storage import captures
from ctxstats.runtime.tools.call import refuse_if
from ctxstats.runtime.workspace import Workspace

TOKEN = "ghp_" + "a1B2c3D4e5F6" * 3


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        self.server.asked.append((self.path, self.headers))
        status, body, headers = self.server.pages[self.path]
        if status is None:
            return self.drip(body)
        self.send_response(status)
        for name, value in ({"content_length": len(body)} | headers).items():
            self.send_header(name.replace("_", "-"), value)
        self.end_headers()
        with suppress(OSError):
            return self.wfile.write(body)

    do_CONNECT = do_GET  # noqa: N815

    def drip(self, start):
        with suppress(OSError):
            self.wfile.write(start)
            while not threading.Event().wait(0.01):
                self.wfile.write(b"x")

    def log_message(self, *_):
        pass


class Web(ThreadingHTTPServer):
    def __init__(self, quick):
        super().__init__(("127.0.0.1", 0), Handler)
        self.paths, self.pages, self.asked = quick.paths, {}, []
        self.host = f"docs.test:{self.server_port}"

    def server_bind(self):
        # The base class would look up this machine's name.
        self.socket.bind(self.server_address)
        self.server_port = self.socket.getsockname()[1]

    def serve(self, path, body=b"", status=200, **headers):
        self.pages[path] = (status, body, headers)

    def workspace(self, listed=("docs.test",), text=True):
        config = Config(StoreSettings(text), runtime=RuntimeSettings(fetch_private_hosts=listed))
        return Workspace.at(os.environ["HOME"], self.paths, config)

    def get(self, url="/", now=0, session="s", check=lambda _: None, **settings):
        url = f"http://{self.host}{url}" if url.startswith("/") else url
        return fetch_page(self.workspace(**settings), session, url, check, now)

    def sql(self, statement):
        with self.workspace().db() as db:
            return db.execute(statement).fetchall()

    @contextmanager
    def running(self):
        threading.Thread(target=self.serve_forever, args=(0.005,), daemon=True).start()
        with self:
            yield self
            self.shutdown()


@pytest.fixture(autouse=True)
def looked_up(monkeypatch):
    for name in list(os.environ):
        if name.lower().endswith("_proxy") or name.startswith(("SSL_CERT", "NODE_EXTRA")):
            monkeypatch.delenv(name)
    names = []

    def resolve(name):
        names.append(name)
        return [] if name == "unknown.test" else ["127.0.0.1"]

    monkeypatch.setattr(download, "resolve", resolve)
    return names


@pytest.fixture
def web(quick):
    with Web(quick).running() as server:
        yield server


def test_a_page_is_captured_from_the_checked_address_and_cached_a_while(web, looked_up):
    html = gzip.compress(b"<title>Guide</title><h2>Use</h2>")
    web.serve("/", html, content_type="text/html", content_encoding="gzip")
    page = web.get()
    assert (page.title, page.cached, page.capture.text) == ("Guide", False, "## Use\n")
    assert page.capture.kind is captures.CaptureKind.PAGE
    again = web.get("/#use", now=899)
    assert (again.title, again.cached, again.capture) == ("Guide", True, page.capture)
    assert (looked_up, [headers["Host"] for _, headers in web.asked]) == (["docs.test"], [web.host])
    assert not web.get(now=900).cached


def test_a_304_is_cached_and_a_new_version_leaves_the_old_handle(web):
    date = "Mon, 01 Jan 2001 00:00:00 GMT"
    web.serve("/", b"one", etag='"1"', last_modified=date, cache_control="max-age=10")
    first = web.get()
    web.serve("/", status=304)
    assert (web.get(now=10).cached, web.get(now=19).capture) == (True, first.capture)
    [_, (_, asked)] = web.asked
    assert (asked["If-None-Match"], asked["If-Modified-Since"]) == ('"1"', date)
    web.serve("/", b"two")
    assert [(it.text, it.cached) for it in (web.get(now=20), web.get(now=21))] == [
        ("two", False),
        ("two", True),
    ]
    with web.workspace().db() as db:
        assert captures.find(db, first.capture.handle).text == "one"


def test_no_store_ends_the_caching_of_a_url(web):
    web.serve("/", b"one", etag='"1"')
    web.get()
    web.serve("/", b"one", etag='"1"', cache_control="no-store")
    assert web.get(now=1000).capture.text == "one"
    assert web.sql("SELECT * FROM pages") == []


def test_forgetting_a_session_takes_its_row_and_leaves_anothers_handle(web):
    web.serve("/", b"one")
    web.get(session="a")
    assert web.get(session="b").cached
    web.sql("DELETE FROM captures WHERE session = 'a'")
    assert web.sql("SELECT session, text FROM pages JOIN captures ON id = capture") == [
        ("b", "one")
    ]
    web.sql("DELETE FROM captures WHERE session = 'b'")
    assert web.sql("SELECT * FROM pages") == []


def test_with_text_off_nothing_is_stored(web):
    web.serve("/", b"one")
    page = web.get(text=False)
    assert (page.capture, page.text, web.workspace().database.exists()) == (None, "one", False)


def test_no_secret_is_stored(web):
    html = f"<title>{TOKEN}</title><p>{TOKEN}".encode()
    for path in ("/", f"/?key={TOKEN}"):
        web.serve(path, html, content_type="text/html")
        web.get(path)
    stored = web.sql("SELECT * FROM pages") + web.sql("SELECT * FROM captures")
    assert len(stored) == 3
    assert TOKEN not in str(stored)


def test_a_redirect_limits_the_lifetime_and_validators_stay_with_their_url(web):
    web.serve("/", status=302, location="v1", cache_control="max-age=5")
    web.serve("/v1", b"one", etag='"x"', cache_control="max-age=9999")
    assert web.get().capture.source == f"http://{web.host}/v1"
    web.serve("/", status=302, location="v2")
    web.serve("/v2", b"two", etag='"x"')
    assert web.get(now=5).text == "two"
    assert [headers["If-None-Match"] for _, headers in web.asked] == [None] * 4


@pytest.mark.parametrize("warm", [False, True])
def test_every_hop_is_guarded_even_from_the_cache(web, warm):
    both = ("docs.test", "inner.test")
    web.serve("/", status=301, location=f"http://inner.test:{web.server_port}/inner")
    web.serve("/inner", b"inside")
    if warm:
        assert web.get(listed=both).text == "inside"
    web.asked.clear()
    with pytest.raises(UserError, match=r"inner\.test:\d+: 127\.0\.0\.1 is not a public"):
        web.get()
    with pytest.raises(UserError, match="a deny rule"):
        web.get(listed=both, check=lambda url: refuse_if("inner" in url and "a deny rule"))
    assert [path for path, _ in web.asked] == ([] if warm else ["/", "/"])


@pytest.mark.parametrize(
    ("reply", "cause"),
    [
        ({"status": 302, "location": "/"}, "redirects over 5 times"),
        ({"status": 302, "location": "file:///x"}, "redirects to a URL that is refused"),
        ({"status": 404}, "answered 404 Not Found"),
        ({"status": 304}, "answered 304"),
        ({"content_type": "application/pdf"}, "is application/pdf, and only HTML"),
        ({"body": b"cut", "content_length": 9}, "Can't fetch"),
        ({"body": b"plain", "content_encoding": "gzip"}, "Can't fetch"),
        ({"body": b"x", "content_encoding": "br"}, "compression"),
        ({"body": gzip.compress(b"x" * 10**6) * 11, "content_encoding": "gzip"}, "over 10 MB"),
    ],
)
def test_a_bad_reply_is_explained_and_not_kept(web, reply, cause):
    web.serve("/", **reply)
    with pytest.raises(UserError, match=cause):
        web.get()
    assert web.sql("SELECT * FROM captures") == []


@pytest.mark.parametrize("start", [b"HTTP/1.0 200 OK\r\nSlow: ", b"HTTP/1.0 200 OK\r\n\r\n"])
def test_a_server_that_drips_is_cut_off(web, monkeypatch, start):
    monkeypatch.setattr(download, "TIMEOUT_SECONDS", 0.15)
    web.serve("/", start, status=None)
    with pytest.raises(UserError, match="took over"):
        web.get()


def test_a_proxy_is_given_the_name_and_the_guard_still_holds(web, monkeypatch):
    with pytest.raises(UserError, match="Can't find the host"):
        web.get("http://unknown.test/")
    for name in ("HTTP_PROXY", "HTTPS_PROXY"):
        monkeypatch.setenv(name, f"http://me:pw@127.0.0.1:{web.server_port}")
    web.serve("http://unknown.test/", b"proxied")
    web.serve("unknown.test:443", status=403)
    assert web.get("http://unknown.test/").text == "proxied"
    with pytest.raises(UserError, match="through the proxy: 403"):
        web.get("https://unknown.test/")
    with pytest.raises(UserError, match="not a public address"):
        web.get(listed=())
    assert [headers["Proxy-Authorization"] for _, headers in web.asked] == ["Basic bWU6cHc="] * 2


def test_tls_is_verified_against_the_name_with_a_companys_authority(quick, tmp_path, monkeypatch):
    key, certificate = tmp_path / "key.pem", tmp_path / "certificate.pem"
    make = "openssl req -x509 -newkey rsa:2048 -nodes -subj /CN=docs.test -addext"
    rest = ["subjectAltName=DNS:docs.test", "-keyout", key, "-out", certificate]
    subprocess.run([*make.split(), *rest], check=True, capture_output=True)
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(certificate, key)
    web = Web(quick)
    web.socket = context.wrap_socket(web.socket, server_side=True)
    web.serve("/", b"safe", cache_control="no-store")
    with web.running():
        with pytest.raises(UserError, match=r"certificate.*NODE_EXTRA_CA_CERTS"):
            web.get(f"https://{web.host}/")
        for name in ("SSL_CERT_FILE", "NODE_EXTRA_CA_CERTS"):
            with monkeypatch.context() as patch:
                patch.setenv(name, str(key))
                with pytest.raises(UserError, match=f"Can't load the certificates in {name}"):
                    web.get(f"https://{web.host}/")
                patch.setenv(name, str(certificate))
                assert web.get(f"https://{web.host}/").text == "safe"
        monkeypatch.setenv("SSL_CERT_FILE", str(certificate))
        with pytest.raises(UserError, match=r"not valid for 'other\.test'"):
            web.get(f"https://other.test:{web.server_port}/", listed=("other.test",))
