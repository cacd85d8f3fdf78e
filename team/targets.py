"""Where to send, as plain values that hold no secret."""

import fcntl
import os
import time
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Literal

from ctxstats.core.config import TeamSettings
from ctxstats.core.errors import UserError
from ctxstats.core.paths import Paths
from ctxstats.team.clickhouse.address import parse_address
from msgspec import Struct, structs

TargetKind = Literal["clickhouse", "otlp"]


class Target(Struct, frozen=True):
    kind: TargetKind
    url: str
    password_file: str | None = None
    ca_file: str | None = None

    def over(self, settings: TeamSettings) -> TeamSettings:
        """A server that was used earlier keeps its own password, and never gets another's."""
        return structs.replace(settings, password_file=self.password_file, ca_file=self.ca_file)


def target_at(kind: TargetKind, url: str, settings: TeamSettings) -> Target:
    """Return the target for an address. Only the configured server gets the stored password."""
    is_ours = kind == "clickhouse" and _is_configured_server(url, settings)
    return Target(kind, url, settings.password_file if is_ours else None, settings.ca_file)


def _is_configured_server(url: str, settings: TeamSettings) -> bool:
    """The user and the database may differ, but not the host, the port or the use of TLS."""
    try:
        named, own = parse_address(url), parse_address(settings.clickhouse or "")
    except UserError:
        return False
    return (named.server, named.secure) == (own.server, own.secure)


def configured_targets(settings: TeamSettings) -> list[Target]:
    urls: dict[TargetKind, str | None] = {"clickhouse": settings.clickhouse, "otlp": settings.otlp}
    return [target_at(kind, url, settings) for kind, url in urls.items() if url]


@contextmanager
def turn(paths: Paths, kind: TargetKind, patience: float) -> Iterator[None]:
    file = os.open(paths.team / f"{kind}.lock", os.O_RDWR | os.O_CREAT, 0o600)
    try:
        deadline = time.monotonic() + patience
        while not _take(file):
            if time.monotonic() > deadline:
                raise UserError("Another push is still running. Try again when it is done.")
            time.sleep(0.05)
        yield
    finally:
        os.close(file)


def _take(file: int) -> bool:
    try:
        fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except BlockingIOError:
        return False
    return True
