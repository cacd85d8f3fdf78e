"""Download one URL through its redirects, checking each hop, within limits on size and time.

It uses the session's proxy variables (no SOCKS) and certificate authorities. Without a proxy it
connects to the very address that was checked, so a second look-up can't change it. A proxy looks
the name up itself, so only its own rules stop a name that resolves differently the second time.
"""

import os
import socket
import ssl
from collections.abc import AsyncIterator, Mapping
from contextlib import aclosing, asynccontextmanager, suppress
from functools import cache
from ipaddress import ip_network
from urllib.request import getproxies_environment

import anyio
import httpx2
from httpx2 import URL, InvalidURL, Proxy, Response, create_ssl_context
from msgspec import Struct

from ... import __version__
from ...core.errors import UserError
from .to_markdown import ACCEPT, check_type
from .url_guard import UrlGuard, host_of, ip_literal, origin, parse_url, port_of

MAX_BYTES = 10_000_000
MAX_REDIRECTS = 5
TIMEOUT_SECONDS = 30.0

_FALL_BACK_SECONDS = 3.0
_REDIRECTS = (301, 302, 303, 307, 308)
_ENCODINGS = ("", "identity", "gzip", "deflate")
_HEADERS = {"User-Agent": f"ctx-stats/{__version__}", "Accept": ACCEPT, "Accept-Encoding": "gzip"}

_Conditions = Mapping[str, dict[str, str]]  # The headers of a conditional request, by URL.
_CA_VARIABLES = ("SSL_CERT_FILE", "SSL_CERT_DIR", "NODE_EXTRA_CA_CERTS")


class Hop(Struct, frozen=True):
    """One URL on the way to a page, and the addresses that it had. It is stored as JSON."""

    url: str
    addresses: tuple[str, ...]


class HopResponse(Struct, frozen=True):
    hop: Hop
    headers: dict[str, str]
    location: str | None = None
    body: bytes | None = None  # None for a redirect, and for a page that has not changed.


def download(url: URL, guard: UrlGuard, conditions: _Conditions) -> list[HopResponse]:
    """Return each hop's response, the page last."""
    try:
        return anyio.run(_follow_redirects, url, guard, conditions)
    except TimeoutError as error:
        raise UserError(
            f"Fetching {origin(url)} took over {TIMEOUT_SECONDS:g} seconds. Try again later."
        ) from error


async def _follow_redirects(
    url: URL, guard: UrlGuard, conditions: _Conditions
) -> list[HopResponse]:
    replies: list[HopResponse] = []
    # One deadline over everything: a time-out for each read never ends a server that drips.
    with anyio.fail_after(TIMEOUT_SECONDS):
        for _ in range(MAX_REDIRECTS + 1):
            reply = await _get(url, guard, conditions.get(str(url), {}))
            replies.append(reply)
            if reply.location is None:
                return replies
            url = _redirect_target(url, reply.location)
    raise UserError(f"{origin(url)} redirects over {MAX_REDIRECTS} times. Give the final URL.")


def _redirect_target(url: URL, location: str) -> URL:
    try:
        return parse_url(location, url)
    except UserError as error:
        raise UserError(f"{origin(url)} redirects to a URL that is refused. {error}") from error


async def _get(url: URL, guard: UrlGuard, conditions: dict[str, str]) -> HopResponse:
    found = await anyio.to_thread.run_sync(guard.admit, url, resolve, abandon_on_cancel=True)
    hop = Hop(str(url), found)
    try:
        async with _open_response(url, found, conditions) as response:
            headers, status = dict(response.headers), response.status_code
            if status in _REDIRECTS and "location" in headers:
                return HopResponse(hop, headers, location=headers["location"])
            if status == 304 and conditions:
                return HopResponse(hop, headers)
            if status not in (200, 203):
                answer = f"{status} {httpx2.codes.get_reason_phrase(status)}".strip()
                raise UserError(f"{origin(url)} answered {answer}, not a page. Check the URL.")
            return HopResponse(hop, headers, body=await _read_body(url, response))
    except (httpx2.RequestError, OSError) as error:
        raise _fetch_error(url, error) from error


@asynccontextmanager
async def _open_response(
    url: URL, addresses: tuple[str, ...], conditions: dict[str, str]
) -> AsyncIterator[Response]:
    proxy = proxy_for(url)
    if not proxy and not addresses:
        raise UserError(f"Can't find the host {host_of(url)}. Check the URL and the network.")
    # A proxy's own rules go by name. Without one, connect to the address that was checked.
    targets = [url] if proxy else [url.copy_with(host=address) for address in addresses]
    headers = httpx2.Headers({"Host": origin(url), **_HEADERS, **conditions}, encoding="utf-8")
    verify = _ssl_context()
    # A bare transport has no cookies, .netrc or redirects of its own.
    async with httpx2.AsyncHTTPTransport(verify=verify, proxy=proxy) as transport:
        response = await _first_to_connect(transport, targets, headers, host_of(url))
        async with aclosing(response):
            yield response


async def _first_to_connect(
    transport: httpx2.AsyncHTTPTransport, targets: list[URL], headers: httpx2.Headers, name: str
) -> Response:
    target, *others = targets
    timeout = {"connect": _FALL_BACK_SECONDS if others else None}
    extensions = {"sni_hostname": name, "timeout": timeout}
    request = httpx2.Request("GET", target, headers=headers, extensions=extensions)
    try:
        return await transport.handle_async_request(request)
    except (httpx2.ConnectError, httpx2.ConnectTimeout) as error:
        if not others or _is_untrusted(error):
            raise
    return await _first_to_connect(transport, others, headers, name)


async def _read_body(url: URL, response: Response) -> bytes:
    check_type(response.headers.get("content-type", ""))
    if response.headers.get("content-encoding", "").lower() not in _ENCODINGS:
        raise UserError(f"{origin(url)} sent a compression that was not asked for. Use curl.")
    body = bytearray()
    # The library inflates a megabyte at a time, so a bomb is stopped before it fills memory.
    async for chunk in response.aiter_bytes():
        body += chunk
        if len(body) > MAX_BYTES:
            raise UserError(
                f"The page at {origin(url)} is over {MAX_BYTES / 1e6:g} MB."
                " Download it to a file, and read parts of that."
            )
    return bytes(body)


def _is_untrusted(error: Exception) -> bool:
    return "certificate" in str(error).lower()


def _fetch_error(url: URL, error: Exception) -> UserError:
    way = " through the proxy" if proxy_for(url) else ""
    cause = str(error)[:200].rstrip(".") or "the connection was lost"
    step = "Check the URL and the network."
    if _is_untrusted(error):
        step = "If a company's authority signed it, name that in NODE_EXTRA_CA_CERTS."
    return UserError(f"Can't fetch {origin(url)}{way}: {cause}. {step}")


def resolve(host: str) -> list[str]:
    """Return a host's addresses, or none if it is unknown."""
    try:
        found = socket.getaddrinfo(host, None, type=socket.SOCK_STREAM)
    except OSError:
        return []
    return list(dict.fromkeys(str(entry[4][0]) for entry in found))


def proxy_for(url: URL) -> Proxy | None:
    settings = getproxies_environment()
    kind = url.scheme if url.scheme in settings else "all"
    exceptions = settings.get("no", "").lower().replace(",", " ").split()
    if kind not in settings or any(_bypasses_proxy(entry, url) for entry in exceptions):
        return None
    address = settings[kind]
    with suppress(InvalidURL, ValueError):
        named = URL(address if "://" in address else f"http://{address}")
        if named.scheme in ("http", "https") and named.host and port_of(named) < 65536:
            return Proxy(named, ssl_context=_ssl_context() if named.scheme == "https" else None)
    # Not quoted, since it can hold a password.
    raise UserError(f"{kind.upper()}_PROXY is not an http:// or https:// proxy. Set it to one.")


def _bypasses_proxy(entry: str, url: URL) -> bool:
    host = host_of(url)
    if address := ip_literal(host):
        with suppress(ValueError):
            return address in ip_network(entry, strict=False)
        host = f"[{host}]" if address.version == 6 else host
    ending = "." + entry.lstrip("*.")
    return entry == "*" or any(f".{it}".endswith(ending) for it in (host, f"{host}:{port_of(url)}"))


def _ssl_context() -> ssl.SSLContext:
    return _cached_ssl_context(*(os.environ.get(name) or None for name in _CA_VARIABLES))


@cache
def _cached_ssl_context(file: str | None, folder: str | None, extra: str | None) -> ssl.SSLContext:
    """Build a context once, since loading the authorities takes longer than most requests."""
    name = "SSL_CERT_FILE"
    try:
        if file or folder:
            context = ssl.create_default_context(cafile=file, capath=folder)
            # Python 3.13 turned this on. Many companies' authorities fail it, and pass the client.
            context.verify_flags &= ~ssl.VERIFY_X509_STRICT
        else:
            context = create_ssl_context()
        if extra:
            name = "NODE_EXTRA_CA_CERTS"
            context.load_verify_locations(extra)
    except OSError as error:
        raise UserError(
            f"Can't load the certificates in {name}: {error.strerror}. Point it at a PEM file."
        ) from error
    return context
