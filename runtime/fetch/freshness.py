"""How long a response may be reused, and how to ask whether it has changed (RFC 9111). Pure."""

from collections.abc import Mapping
from datetime import UTC
from email.utils import parsedate_to_datetime

Headers = Mapping[str, str]
"""By their names in lower case."""

DEFAULT_SECONDS = 15 * 60
# The agent can't tell that a page is stale, so a year's promise is not taken at its word.
MOST_SECONDS = 24 * 3600

_VALIDATORS = {"etag": "If-None-Match", "last-modified": "If-Modified-Since"}
_LASTING = ("cache-control", "expires", "vary", *_VALIDATORS)


def lasting(headers: Headers) -> dict[str, str]:
    """Those that still hold after a 304 that does not repeat them."""
    return {name: headers[name] for name in _LASTING if name in headers}


def conditions(headers: Headers) -> dict[str, str]:
    return {ask: headers[name] for name, ask in _VALIDATORS.items() if name in headers}


def may_store(headers: Headers) -> bool:
    return "no-store" not in _directives(headers) and "*" not in headers.get("vary", "")


def seconds_left(headers: Headers, now: float) -> float:
    left = _lifetime(headers, now) - _seconds(headers.get("age", ""))
    return max(0, min(left, MOST_SECONDS))


def _lifetime(headers: Headers, now: float) -> float:
    directives = _directives(headers)
    if "no-cache" in directives or "no-store" in directives:
        return 0
    if "max-age" in directives:
        return _seconds(directives["max-age"])
    if "expires" in headers:
        # Against the server's own clock, which may differ from ours.
        expires = _moment(headers["expires"])
        return expires - (_moment(headers.get("date", "")) or now) if expires else 0
    return DEFAULT_SECONDS


def _directives(headers: Headers) -> dict[str, str]:
    """Where one is repeated, the first counts."""
    parts = (part.partition("=") for part in reversed(headers.get("cache-control", "").split(",")))
    return {name.strip().lower(): value.strip(' "') for name, _, value in parts}


def _seconds(text: str) -> int:
    return int(text[:12]) if text.isdecimal() else 0


def _moment(text: str) -> float | None:
    try:
        moment = parsedate_to_datetime(text)
    except (ValueError, OverflowError):
        return None
    return moment.replace(tzinfo=moment.tzinfo or UTC).timestamp()
