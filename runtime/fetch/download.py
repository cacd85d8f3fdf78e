"""One GET, followed through its redirects, each hop guarded, within caps on size and time."""

from collections.abc import AsyncIterator, Mapping
from contextlib import aclosing, asynccontextmanager

import anyio
import httpx2
from ctxstats import __version__
from ctxstats.core.errors import UserError
from ctxstats.runtime.fetch import network
from ctxstats.runtime.fetch.guard import Guard, host_of, origin, parse
from ctxstats.runtime.fetch.markdown import ACCEPT, check_type
from httpx2 import URL, Response
from msgspec import Struct

MOST_BYTES = 10_000_000
MOST_REDIRECTS = 5
MOST_SECONDS = 30.0

_FALL_BACK_SECONDS = 3.0
_REDIRECTS = (301, 302, 303, 307, 308)
_ENCODINGS = ("", "identity", "gzip", "deflate")
_HEADERS = {"User-Agent": f"ctx-stats/{__version__}", "Accept": ACCEPT, "Accept-Encoding": "gzip"}


class Hop(Struct, frozen=True):
    url: str
    addresses: tuple[str, ...]


class Reply(Struct, frozen=True):
    hop: Hop
    headers: dict[str, str]
    location: str | None = None
    body: bytes | None = None
    """None for a redirect, and for a page that has not changed."""


def download(url: URL, guard: Guard, conditions: Mapping[str, dict[str, str]]) -> list[Reply]:
    """The page comes last. `conditions` are by URL, since a validator means nothing elsewhere."""
    try:
        return anyio.run(_follow, url, guard, conditions)
    except TimeoutError as error:
        raise UserError(
            f"Fetching {origin(url)} took over {MOST_SECONDS:g} seconds. Try again later."
        ) from error


async def _follow(url: URL, guard: Guard, conditions: Mapping[str, dict[str, str]]) -> list[Reply]:
    replies: list[Reply] = []
    # One deadline over everything: a time-out for each read never ends a server that drips.
    with anyio.fail_after(MOST_SECONDS):
        for _ in range(MOST_REDIRECTS + 1):
            reply = await _ask(url, guard, conditions.get(str(url), {}))
            replies.append(reply)
            if reply.location is None:
                return replies
            url = _redirected(url, reply.location)
    raise UserError(f"{origin(url)} redirects over {MOST_REDIRECTS} times. Give the final URL.")


def _redirected(url: URL, location: str) -> URL:
    try:
        return parse(location, url)
    except UserError as error:
        raise UserError(f"{origin(url)} redirects to a URL that is refused. {error}") from error


async def _ask(url: URL, guard: Guard, conditions: dict[str, str]) -> Reply:
    found = await anyio.to_thread.run_sync(
        guard.admit, url, network.resolve, abandon_on_cancel=True
    )
    hop = Hop(str(url), found)
    try:
        async with _response(url, found, conditions) as response:
            headers, status = dict(response.headers), response.status_code
            if status in _REDIRECTS and "location" in headers:
                return Reply(hop, headers, location=headers["location"])
            if status == 304 and conditions:
                return Reply(hop, headers)
            if status not in (200, 203):
                answer = f"{status} {httpx2.codes.get_reason_phrase(status)}".strip()
                raise UserError(f"{origin(url)} answered {answer}, not a page. Check the URL.")
            return Reply(hop, headers, body=await _body(url, response))
    except (httpx2.RequestError, OSError) as error:
        raise _failed(url, error) from error


@asynccontextmanager
async def _response(
    url: URL, addresses: tuple[str, ...], conditions: dict[str, str]
) -> AsyncIterator[Response]:
    proxy = network.proxy_for(url)
    if not proxy and not addresses:
        raise UserError(f"Can't find the host {host_of(url)}. Check the URL and the network.")
    # A proxy's own rules go by name. Anything else gets the very address that was checked.
    targets = [url] if proxy else [url.copy_with(host=address) for address in addresses]
    headers = httpx2.Headers({"Host": origin(url), **_HEADERS, **conditions}, encoding="utf-8")
    verify = network.trust()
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


async def _body(url: URL, response: Response) -> bytes:
    check_type(response.headers.get("content-type", ""))
    if response.headers.get("content-encoding", "").lower() not in _ENCODINGS:
        raise UserError(f"{origin(url)} sent a compression that was not asked for. Use curl.")
    body = bytearray()
    # The library inflates a megabyte at a time, so a bomb is stopped before it fills memory.
    async for chunk in response.aiter_bytes():
        body += chunk
        if len(body) > MOST_BYTES:
            raise UserError(
                f"The page at {origin(url)} is over {MOST_BYTES / 1e6:g} MB."
                " Download it to a file, and read parts of that."
            )
    return bytes(body)


def _is_untrusted(error: Exception) -> bool:
    return "certificate" in str(error).lower()


def _failed(url: URL, error: Exception) -> UserError:
    way = " through the proxy" if network.proxy_for(url) else ""
    cause = str(error)[:200].rstrip(".") or "the connection was lost"
    step = "Check the URL and the network."
    if _is_untrusted(error):
        step = "If a company's authority signed it, name that in NODE_EXTRA_CA_CERTS."
    return UserError(f"Can't fetch {origin(url)}{way}: {cause}. {step}")
