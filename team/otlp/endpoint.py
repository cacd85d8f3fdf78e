"""Decide how to reach a receiver, from `[team]` settings and the standard `OTEL_*` variables.

The variables win. The SDK could read them itself, but it logs a header that it can't parse, and its
resource detectors add the names of the host and the user.
"""

import math
import os
import re
from dataclasses import dataclass, field
from typing import Literal
from urllib.parse import unquote, urlsplit

from ...core.config import TeamSettings
from ...core.errors import UserError
from ...core.paths import Paths
from ..secrets import config_relative_path, read_secret, require_no_password
from .payload import Attributes

OtlpSignal = Literal["metrics", "traces"]

_PREFIX = "OTEL_EXPORTER_OTLP_"
_HEADER_NAME = re.compile(r"[\w!#$%&'*+.^`|~-]+", re.ASCII)
_EXAMPLE = "such as https://collector.example.com:4318"


@dataclass(frozen=True)
class Endpoint:
    signal: OtlpSignal
    url: str
    headers: dict[str, str] = field(repr=False)
    timeout_seconds: float
    gzip: bool
    ca_file: str | None
    client_certificate: str | None
    client_key: str | None


def base_address(url: str) -> str:
    """Return the receiver's normalized address. An empty `url` means the environment's."""
    given = url or _env(f"{_PREFIX}ENDPOINT")
    if not given:
        raise UserError(f"Give --otlp an address, {_EXAMPLE}, or set {_PREFIX}ENDPOINT.")
    return re.sub(r"/v1/(metrics|traces)$", "", _checked_url(given).rstrip("/"))


def wanted_signals(settings: TeamSettings) -> list[OtlpSignal]:
    if _env("OTEL_SDK_DISABLED").lower() == "true":
        raise UserError("OTEL_SDK_DISABLED is true, so nothing is sent. Unset it to push.")
    wanted = [
        signal
        for signal in dict.fromkeys(settings.otlp_signals)
        if _env(f"OTEL_{signal.upper()}_EXPORTER").lower() != "none"
    ]
    if not wanted:
        raise UserError(
            "Both metrics and traces are turned off. See OTEL_METRICS_EXPORTER, "
            "OTEL_TRACES_EXPORTER, and `otlp_signals` under [team]."
        )
    return wanted


def resource_attributes(machine: str) -> Attributes:
    given = _parse_pairs(_env("OTEL_RESOURCE_ATTRIBUTES"), "OTEL_RESOURCE_ATTRIBUTES")
    if service := _env("OTEL_SERVICE_NAME"):
        given["service.name"] = service
    return {"service.name": "ctx-stats", **given, "ctx_stats.machine": machine}


def endpoint_for(signal: OtlpSignal, base: str, settings: TeamSettings, paths: Paths) -> Endpoint:
    """Return the endpoint for a signal, with only the headers meant for this receiver."""
    own_url = _env(f"{_PREFIX}{signal.upper()}_ENDPOINT")
    # Variables set for another receiver, often the client's own, must not give us its token.
    kinds = ("", f"{signal.upper()}_", "METRICS_", "TRACES_", "LOGS_")
    named = next(filter(None, (_env(f"{_PREFIX}{kind}ENDPOINT") for kind in kinds)), base)
    applies = _origin(named) == _origin(base)

    def option(name: str) -> str:
        specific = _env(f"{_PREFIX}{signal.upper()}_{name}")
        return (specific or _env(_PREFIX + name)) if applies else ""

    if option("PROTOCOL") not in ("", "http/protobuf"):
        raise UserError(
            f"ctx-stats sends OTLP only as http/protobuf. Set {_PREFIX}PROTOCOL to that, and "
            "give the receiver's HTTP port, usually 4318."
        )
    if option("COMPRESSION") not in ("", "gzip", "none"):
        raise UserError(f"{_PREFIX}COMPRESSION must be gzip or none.")
    ca_file = settings.ca_file and str(config_relative_path(settings.ca_file, paths))
    url = _checked_url(own_url) if own_url and applies else f"{base}/v1/{signal}"
    # Likewise, the file's token is for the receiver that is configured beside it.
    file = settings.otlp_headers_file if _origin(settings.otlp or base) == _origin(url) else None
    lines = read_secret(file, paths).split("\n")
    filed = ",".join(line.strip() for line in lines if line.strip())
    return Endpoint(
        signal=signal,
        url=url,
        headers=_parse_headers(filed, "`otlp_headers_file`")
        | _parse_headers(option("HEADERS"), f"{_PREFIX}HEADERS"),
        timeout_seconds=_parse_timeout(option("TIMEOUT")) or settings.timeout_seconds,
        gzip=option("COMPRESSION") == "gzip",
        ca_file=option("CERTIFICATE") or ca_file,
        client_certificate=option("CLIENT_CERTIFICATE") or None,
        client_key=option("CLIENT_KEY") or None,
    )


def _env(name: str) -> str:
    return os.environ.get(name, "").strip()


def _checked_url(url: str) -> str:
    """Validate and normalize an address. No error repeats it, since it may hold a secret."""
    require_no_password(url)
    origin = _origin(url)
    if origin is None or re.search(r"[@?#\s]", url) or not url.isprintable():
        raise UserError(f"An OTLP address is http(s)://HOST[:PORT][/PATH], {_EXAMPLE}.")
    return origin + urlsplit(url).path


def _origin(url: str) -> str | None:
    """Return the scheme, host and unusual port of an HTTP(S) address, or None if it is not one."""
    try:
        parts = urlsplit(url)
        usual = {"http": 80, "https": 443}[parts.scheme]
        host = parts.netloc.lower()
        host = host.rpartition(":")[0] if parts.port == usual else host
    except (KeyError, ValueError):
        return None
    return f"{parts.scheme}://{host}" if parts.hostname else None


def _parse_pairs(text: str, source: str) -> dict[str, str]:
    pairs = {}
    for number, entry in enumerate(text.split(","), 1):
        name, equals, value = entry.partition("=")
        if name.strip() and equals and entry.replace("\t", "").isprintable():
            pairs[unquote(name.strip())] = unquote(value.strip())
        elif entry.strip():
            raise UserError(f"Entry {number} of {source} is not name=value. Write a comma as %2C.")
    return pairs


def _parse_headers(text: str, source: str) -> dict[str, str]:
    headers = {name.lower(): value.strip() for name, value in _parse_pairs(text, source).items()}
    for name, value in headers.items():
        if not (_HEADER_NAME.fullmatch(name) and value.isascii() and value.isprintable()):
            raise UserError(f"{source} holds what no HTTP header may. Write name=value, in ASCII.")
    return headers


def _parse_timeout(milliseconds: str) -> float:
    try:
        seconds = float(milliseconds or 0) / 1000
    except ValueError:
        seconds = math.nan
    if not 0 <= seconds <= 600:
        raise UserError(f"{_PREFIX}TIMEOUT must be a number of milliseconds, up to 600000.")
    return seconds
