"""Keeping a session's text from acting on the terminal that shows it."""

import re

_COLOUR = re.compile(r"\x1b\[[0-9;]{0,40}m")
# Control characters, the marks that reverse the direction of text, and lone surrogates.
_ACTIVE = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]")


def inert(text: str) -> str:
    return _ACTIVE.sub("\ufffd", _COLOUR.sub("", text))


def one_line(text: str, limit: int | None = None) -> str:
    line = inert(" ".join(text.split()))
    return line if limit is None or len(line) <= limit else line[: limit - 1].rstrip() + "…"


def escaped_json(encoded: bytes) -> bytes:
    """The same JSON, with escapes for the active characters that an encoder lets through."""
    return _ACTIVE.sub(lambda found: f"\\u{ord(found[0]):04x}", encoded.decode()).encode()
