"""The servers to push to, as plain values that hold no secret, and the lock on pushing."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from typing import Literal

from msgspec import Struct, structs

from ..core.config import TeamSettings
from ..core.errors import UserError
from ..core.locks import FileLock
from ..core.paths import Paths
from .clickhouse.address import parse_address
from .secrets import require_no_password

TargetKind = Literal["clickhouse", "otlp"]

PLACEHOLDER_URL = "clickhouse://server.invalid/team"
"""Lets a dry run show what would be sent before there is a server."""


class Target(Struct, frozen=True):
    """A server's address, and the files that it takes to log in. The ledger stores it."""

    kind: TargetKind
    url: str
    password_file: str | None = None
    ca_file: str | None = None

    def apply_to(self, settings: TeamSettings) -> TeamSettings:
        """Return the settings with this server's own files, so it never gets another's password."""
        return structs.replace(settings, password_file=self.password_file, ca_file=self.ca_file)


def target_at(kind: TargetKind, url: str, settings: TeamSettings) -> Target:
    """Return the target for an address. Only the configured server gets the stored password."""
    password_file = None
    with suppress(UserError):
        named, own = parse_address(url), parse_address(settings.clickhouse or "")
        if kind == "clickhouse" and (named.server, named.secure) == (own.server, own.secure):
            password_file = settings.password_file
    return Target(kind, url, password_file, settings.ca_file)


def configured_targets(settings: TeamSettings) -> list[Target]:
    urls: dict[TargetKind, str | None] = {"clickhouse": settings.clickhouse, "otlp": settings.otlp}
    return [target_at(kind, url, settings) for kind, url in urls.items() if url]


def chosen_targets(
    urls: Mapping[TargetKind, str | None], settings: TeamSettings, *, dry_run: bool
) -> list[Target]:
    targets = [target_at(kind, url, settings) for kind, url in urls.items() if url is not None]
    for target in targets:
        require_no_password(target.url)
    if targets := targets or configured_targets(settings):
        return targets
    if dry_run:
        return [Target("clickhouse", PLACEHOLDER_URL)]
    raise UserError(
        "Name a server with --clickhouse or --otlp, or set `clickhouse` or `otlp` under [team] in "
        "config.toml."
    )


@contextmanager
def push_lock(paths: Paths, kind: TargetKind, timeout: float) -> Iterator[None]:
    """Allow one push at a time to each kind of destination, so that versions arrive in order."""
    with FileLock(paths.team / f"{kind}.lock") as lock:
        if not lock.try_acquire(timeout=timeout):
            raise UserError("Another push is still running. Try again when it is done.")
        yield
