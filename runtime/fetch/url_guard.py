"""Decide which URLs may be fetched, and at which addresses. It does no I/O itself."""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from ipaddress import IPv4Address, IPv6Address, ip_address, ip_network

from httpx2 import URL, InvalidURL

from ...core.errors import UserError

Address = IPv4Address | IPv6Address
Resolver = Callable[[str], Sequence[str]]
"""Returns a name's addresses, or none if it is unknown."""

_PORTS = {"http": 80, "https": 443}
_NAME = re.compile(r"([a-z0-9_-]{1,63}\.)*[a-z0-9_-]{1,63}")
_ENDS_IN_A_NUMBER = re.compile(r"(.*\.)?(\d+|0x[0-9a-f]*)")
_LOCAL_SUFFIXES = (".localhost", ".local", ".localdomain", ".internal", ".lan", ".home.arpa")

_UNICAST_V6 = ip_network("2000::/3")
_NAT64 = ip_network("64:ff9b::/96")
# What `is_global` lets through in some versions of Python, and Azure's platform address.
_SPECIAL = tuple(
    ip_network(block)
    for block in ("192.0.0.0/24", "192.88.99.0/24", "168.63.129.16/32", "2001::/23", "3fff::/20")
)


@dataclass(frozen=True)
class UrlGuard:
    check: Callable[[str], None]  # Raises for a URL that the user's rules forbid.
    listed: Sequence[str]  # The hosts, each `host` or `host:port`, that may have a private address.

    def admit(self, url: URL, resolve: Resolver) -> tuple[str, ...]:
        """Return the addresses to connect to, or none if the name is unknown. Raises to refuse."""
        # Check first, since even a DNS look-up tells a denied domain something.
        self.check(str(url))
        host = host_of(url)
        found = (host,) if ip_literal(host) else tuple(resolve(host))
        if any(_covers(entry, url) for entry in self.listed):
            return found
        for address in found:
            if not is_public(ip_address(address)):
                raise _not_public_error(url, f"{address} is not a public address")
        # A proxy might know such a name, though this machine does not.
        if not found and ("." not in host or host.endswith(_LOCAL_SUFFIXES)):
            raise _not_public_error(url, f"{host} is not a public name")
        return found


def parse_url(text: str, base: URL | None = None) -> URL:
    """Parse and normalise a URL, so that the rules, the cache and the socket see the same host."""
    try:
        url = base.join(text.strip()) if base else URL(text.strip())
        return _normalize(url)
    except (InvalidURL, ValueError) as error:
        raise UserError(f"That is not a valid URL ({error}). Check its spelling.") from error


def _normalize(url: URL) -> URL:
    if url.scheme not in _PORTS or not url.raw_host:
        raise UserError("Only http:// and https:// URLs are fetched. Give a whole URL of those.")
    if url.userinfo:
        raise UserError("A URL with a user name or password is not fetched. Leave them out.")
    if not 0 < port_of(url) < 65536:
        raise ValueError("its port is out of range")
    host = host_of(url).lower().removesuffix(".")
    if address := ip_literal(host):
        host = str(address)
    elif not _NAME.fullmatch(host):
        raise ValueError("its host is neither a name nor an address")
    elif _ENDS_IN_A_NUMBER.fullmatch(host):
        # Resolvers and proxies disagree on what 0x7f.1 or 2130706433 means.
        raise ValueError("an IPv4 address must be four decimal numbers")
    return url.copy_with(host=host, raw_path=url.raw_path, fragment=None)


def host_of(url: URL) -> str:
    return url.raw_host.decode("ascii")


def port_of(url: URL) -> int:
    return _PORTS[url.scheme] if url.port is None else url.port


def origin(url: URL) -> str:
    """Return the host and port for a message, since a path or query can hold a secret."""
    return url.netloc.decode("ascii")


def ip_literal(host: str) -> Address | None:
    try:
        return None if "%" in host else ip_address(host)
    except ValueError:
        return None


def is_public(address: Address) -> bool:
    if isinstance(address, IPv6Address):
        if inner := _embedded_ipv4(address):
            return is_public(inner)
        if address not in _UNICAST_V6:
            return False
    special = address.is_multicast or any(address in block for block in _SPECIAL)
    return address.is_global and not special


def _embedded_ipv4(address: IPv6Address) -> IPv4Address | None:
    if address in _NAT64:
        return IPv4Address(address.packed[-4:])
    return address.ipv4_mapped or address.sixtofour


def _covers(entry: str, url: URL) -> bool:
    try:
        listed = parse_url(f"{url.scheme}://{entry}")
    except UserError:
        return False
    any_port = not re.search(r":\d+$", entry)
    return listed.raw_host == url.raw_host and (any_port or port_of(listed) == port_of(url))


def _not_public_error(url: URL, cause: str) -> UserError:
    return UserError(
        f"Refused to fetch {origin(url)}: {cause}. The user can allow it by adding"
        f' "{origin(url)}" to runtime.fetch_private_hosts in the config.toml of ctx-stats.'
    )
