"""The caller's way to the network: their resolver, proxy and certificate authorities."""

import os
import socket
import ssl
from contextlib import suppress
from functools import cache
from ipaddress import ip_network
from urllib.request import getproxies_environment

from ctxstats.core.errors import UserError
from ctxstats.runtime.fetch.guard import host_of, literal, port_of
from httpx2 import URL, InvalidURL, Proxy, create_ssl_context

_AUTHORITIES = ("SSL_CERT_FILE", "SSL_CERT_DIR", "NODE_EXTRA_CA_CERTS")


def resolve(host: str) -> list[str]:
    try:
        found = socket.getaddrinfo(host, None, type=socket.SOCK_STREAM)
    except OSError:
        return []
    return list(dict.fromkeys(str(entry[4][0]) for entry in found))


def proxy_for(url: URL) -> Proxy | None:
    settings = getproxies_environment()
    kind = url.scheme if url.scheme in settings else "all"
    exceptions = settings.get("no", "").lower().replace(",", " ").split()
    if kind not in settings or any(_excepts(entry, url) for entry in exceptions):
        return None
    address = settings[kind]
    with suppress(InvalidURL, ValueError):
        named = URL(address if "://" in address else f"http://{address}")
        if named.scheme in ("http", "https") and named.host and port_of(named) < 65536:
            return Proxy(named, ssl_context=trust() if named.scheme == "https" else None)
    # Not quoted, since it can hold a password.
    raise UserError(f"{kind.upper()}_PROXY is not an http:// or https:// proxy. Set it to one.")


def _excepts(entry: str, url: URL) -> bool:
    host = host_of(url)
    if address := literal(host):
        with suppress(ValueError):
            return address in ip_network(entry, strict=False)
        host = f"[{host}]" if address.version == 6 else host
    ending = "." + entry.lstrip("*.")
    return entry == "*" or any(f".{it}".endswith(ending) for it in (host, f"{host}:{port_of(url)}"))


def trust() -> ssl.SSLContext:
    return _trust(*(os.environ.get(name) or None for name in _AUTHORITIES))


@cache
def _trust(file: str | None, folder: str | None, extra: str | None) -> ssl.SSLContext:
    """Kept, since loading the system's authorities takes longer than most requests."""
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
