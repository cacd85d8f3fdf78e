"""Make untrusted text safe to print: a session's text must not control the terminal."""

import re

_COLOUR = re.compile(r"\x1b\[[0-9;]{0,40}m")
# Control characters, the marks that reverse the direction of text, and lone surrogates.
_UNSAFE = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]")


def sanitize(text: str) -> str:
    """Remove colour codes, and replace every other control character with U+FFFD."""
    return _UNSAFE.sub("\ufffd", _COLOUR.sub("", text))


def one_line(text: str, limit: int | None = None) -> str:
    """Return the text sanitized, on one line, and cut to `limit` characters."""
    line = sanitize(" ".join(text.split()))
    return line if limit is None or len(line) <= limit else line[: limit - 1].rstrip() + "…"


def sanitize_json(encoded: bytes) -> bytes:
    """Escape the control characters that a JSON encoder lets through. The value stays the same."""
    return _UNSAFE.sub(lambda found: f"\\u{ord(found[0]):04x}", encoded.decode()).encode()
