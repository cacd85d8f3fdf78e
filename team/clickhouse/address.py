"""Parse the address of a ClickHouse database."""

import re
from urllib.parse import quote, unquote, urlsplit

from msgspec import Struct

from ...core.errors import UserError
from ..secrets import require_no_password

_PORTS = {"clickhouse": 9000, "clickhouses": 9440}
_FORM = "Write clickhouse://[USER@]HOST[:PORT]/DATABASE, or clickhouses:// for TLS."
_PLAIN_NAME = re.compile(r"[A-Za-z_][A-Za-z0-9_-]*")


class Address(Struct, frozen=True):
    host: str
    port: int
    database: str
    user: str
    secure: bool

    @property
    def server(self) -> str:
        return f"[{self.host}]:{self.port}" if ":" in self.host else f"{self.host}:{self.port}"

    @property
    def url(self) -> str:
        user = "" if self.user == "default" else f"{quote(self.user, safe='')}@"
        return f"clickhouse{'s' if self.secure else ''}://{user}{self.server}/{self.database}"


def parse_address(url: str) -> Address:
    """Parse and validate an address. No error repeats it, since it may hold a password."""
    require_no_password(url)
    try:
        parts = urlsplit(url.strip())
        host, port, user = parts.hostname or "", parts.port, unquote(parts.username or "default")
        host.encode("idna")
        user.encode()
    except ValueError:
        raise UserError(f"The ClickHouse address has a bad host, port or user. {_FORM}") from None
    database = parts.path.strip("/")
    if parts.scheme not in _PORTS or not (host and database) or parts.query or parts.fragment:
        raise UserError(f"That is not a ClickHouse address. {_FORM}")
    checked_identifier(database, "database")
    port = _PORTS[parts.scheme] if port is None else port
    return Address(host, port, database, user, secure=parts.scheme == "clickhouses")


def checked_identifier(name: str, what: str) -> str:
    """Return the name if it is safe in SQL, which has no parameters for identifiers."""
    if not _PLAIN_NAME.fullmatch(name):
        raise UserError(f"A {what}'s name takes letters, digits, `_` and `-`, a letter first.")
    return name
