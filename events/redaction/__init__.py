"""Find secrets in text and replace each with `[redacted:<kind>]`.

A secret is found in one of these ways, each with its own module:

- by its shape: a provider's token or a private key (`tokens`);
- by the name that goes with it (`named_values`), which `names` splits into words;
- by its place in an address, a header or a program's arguments (`clues`);
- by the file that holds it (`secret_files`);
- by being the same as one found before (`fingerprints`).

This runs on all imported text, so no pattern is tried at every position. To stay linear, a repeat
either has an upper bound or is followed by nothing that can fail.
"""

import re
import string
from collections.abc import Sequence
from functools import lru_cache
from typing import NamedTuple

from ..types import SecretHint
from .clues import find_secrets_by_clue
from .fingerprints import distinctive_forms, mask, possible_starts
from .named_values import find_named_secrets
from .secret_files import find_secrets_in_files, secret_hint
from .tokens import find_private_keys, find_tokens
from .values import MARK, Span, has_random_run, is_key_like

__all__ = ["MAX_VALUES", "Scanned", "may_hold_secret", "redact", "scan", "secret_hint"]

MAX_VALUES = 1_000
"""How many different secrets are looked for again, in one text and in one session."""

_SHORT = 300
_COLOUR = re.compile(r"\x1b\[[0-9;:]{0,40}[mK]")
_EXAMPLE = re.compile(r"(?i)example|placeholder|redacted|dummy|[_-](?:fake|your)|x{8}|\.\.\.")
_IN_NAMES = (string.ascii_letters + string.digits + "_.-").encode()
_TO_WORDS = bytes(byte if byte in _IN_NAMES else ord(" ") for byte in range(256)).lower()


class Scanned(NamedTuple):
    text: str
    """The text, redacted and without colour codes."""
    values: dict[str, str]
    """The secrets to mask wherever they come again, each with its kind."""
    keys: dict[str, str]
    """The providers' keys, each with what to call it."""


def redact(text: str, source: SecretHint | None = None) -> str:
    """Return `text` with its secrets replaced. Redacting it again changes nothing."""
    is_short = len(text) < _SHORT and source is None
    return _redact_short(text) if is_short else scan(text, source).text


def may_hold_secret(title: str, texts: Sequence[str]) -> bool:
    """Return whether a session's texts may show a part of its title to be a secret.

    Only those that repeat a part are scanned. Whether a random word is a secret can depend on the
    call that printed it, which is not known here.
    """
    if has_random_run(title) or any(map(is_key_like, re.split(r"[\s\"'`]", title))):
        return True
    starts = possible_starts(title)
    repeating = {text for start in starts for text in texts if start in text}
    return any(value in title for text in repeating for value in scan(text).values)


@lru_cache(maxsize=2048)
def _redact_short(text: str) -> str:
    """Redact a path or a name, of which a session repeats the same few."""
    return scan(text).text


def scan(text: str, source: SecretHint | None = None) -> Scanned:
    """Redact `text`, and also return what was found. `source` is for the result of a call."""
    if "\x1b" in text:
        text = _COLOUR.sub("", text)
    values: dict[str, str] = {}
    keys: dict[str, str] = {}
    # A replacement changes what its neighbours stand beside, which can uncover another secret.
    for _ in range(4):
        spans = _find(text, source)
        if not spans:
            break
        for span in spans:
            if span.key_name and not _EXAMPLE.search(key := text[span.start : span.end]):
                keys.setdefault(key, span.key_name)
            for value in distinctive_forms(text, span) if len(values) < MAX_VALUES else ():
                values.setdefault(value, span.kind)
        text = mask(_replace(text, spans), values)
    return Scanned(text, values, keys)


def _find(text: str, source: SecretHint | None) -> list[Span]:
    """Run every finder. `words` is the text in lower case, with spaces for all but names."""
    # One byte for each character keeps the offsets, and bytes are far quicker to fold and search.
    data = text.encode("ascii", "replace")
    words = data.translate(_TO_WORDS) + b" "
    return [
        *find_tokens(text, data),
        *find_private_keys(text),
        *find_secrets_by_clue(text, words),
        *find_named_secrets(text, words),
        *find_secrets_in_files(text, source),
    ]


def _replace(text: str, spans: list[Span]) -> str:
    """Put a mark for each span. Spans that overlap become one, named by the first."""
    pieces, done = [], 0
    for span in sorted(spans, key=lambda span: span.start):
        if span.start >= done:
            pieces += [text[done : span.start], f"{MARK}{span.kind}]"]
        done = max(done, span.end)
    return "".join(pieces) + text[done:]
