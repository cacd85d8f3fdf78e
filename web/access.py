"""Decides which requests are answered, and sets the headers that keep a page to itself.

The secret is the first part of every path. A cookie would also go to any other server on
127.0.0.1, since cookies are not kept apart by port.
"""

from hmac import compare_digest

from starlette.datastructures import Headers, MutableHeaders
from starlette.responses import PlainTextResponse
from starlette.types import ASGIApp, Message, Receive, Scope, Send

MAX_ADDRESS_BYTES = 30_000

_POLICY = (
    "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; "
    "connect-src 'self'; form-action 'self'; base-uri 'self'; frame-ancestors 'none'"
)
_HEADERS = {
    "content-security-policy": _POLICY,
    "cache-control": "no-store",
    "referrer-policy": "no-referrer",
    "x-content-type-options": "nosniff",
    "x-frame-options": "DENY",
    "cross-origin-opener-policy": "same-origin",
    "cross-origin-resource-policy": "same-origin",
}
_REFUSAL = "Open the address that `ctx-stats ui` printed. It is new on each start."


class Access:
    """Lets only a GET with the secret, from our own pages or the address bar, reach the app."""

    def __init__(self, app: ASGIApp, port: int, secret: str) -> None:
        self._app, self._root = app, f"/{secret}"
        # A browser leaves out the default port.
        ending = "" if port == 80 else f":{port}"
        self._hosts = {f"127.0.0.1{ending}", f"localhost{ending}"}

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async def send_with_headers(message: Message) -> None:
            if message["type"] == "http.response.start":
                MutableHeaders(scope=message).update(_HEADERS)
            await send(message)

        app = self._app
        if not (self._has_secret(scope) and self._is_from_us(scope)):
            app = PlainTextResponse(_REFUSAL, 403)
        elif scope["method"] != "GET":
            app = PlainTextResponse("This app only reads.", 405, {"allow": "GET"})
        elif len(scope["raw_path"]) + len(scope["query_string"]) > MAX_ADDRESS_BYTES:
            app = PlainTextResponse(f"The address is over {MAX_ADDRESS_BYTES:,} bytes.", 414)
        await app({**scope, "root_path": self._root}, receive, send_with_headers)

    def _has_secret(self, scope: Scope) -> bool:
        wanted = f"{self._root}/".encode()
        return compare_digest(scope["raw_path"][: len(wanted)], wanted)

    def _is_from_us(self, scope: Scope) -> bool:
        headers = Headers(scope=scope)
        host = ",".join(headers.getlist("host"))
        if host not in self._hosts or set(headers.getlist("origin")) - {f"http://{host}"}:
            return False
        site = headers.get("sec-fetch-site", "none")
        # The file that `ctx-stats ui` opens counts as another site. It leads to the first page.
        is_entry = scope["path"] == f"{self._root}/" and headers.get("sec-fetch-dest") == "document"
        return site in ("none", "same-origin") or (site == "cross-site" and is_entry)
