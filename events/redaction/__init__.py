"""Find secrets in text and replace each with `[redacted:<kind>]`.

A secret gives itself away in one of three ways, and each has its own finder:

- by its shape: a provider's token (`TOKENS`), looked for only inside long words;
- by what stands before it: a header, an option or a name (`CLUES`), looked for only where the
  clue's keyword is;
- by its armour: a private key, the only secret that spans lines.

This runs on every imported line, so no pattern is tried at every position. To stay linear, a
repeat either has an upper bound or is followed by nothing that can fail.
"""

from collections.abc import Iterable

from .clues import LOOKAHEAD, find_clued_secrets
from .private_keys import find_private_keys
from .span import MARK, Span
from .tokens import find_tokens


def redact(text: str) -> str:
    """Return `text` with its secrets replaced. Redacting it again changes nothing."""
    # A replacement changes what its neighbours stand beside, which can uncover another secret.
    for _ in range(4):
        spans = _secrets_within_lines(text)
        spans += find_private_keys(text)
        if not spans:
            break
        text = _replace(text, spans, 0, len(text))
    return text


def redact_parts(text: str, parts: Iterable[tuple[int, int]]) -> list[str]:
    """Return `text[start:end]` for each part, with no piece of a secret that an edge cuts.

    Only the lines that the parts touch are scanned.
    """
    keys = find_private_keys(text)
    return [
        _replace(text, keys + _secrets_around(text, start, end), start, end) for start, end in parts
    ]


def _secrets_around(text: str, start: int, end: int) -> list[Span]:
    # A secret's clue may be anywhere earlier in its line, but little after it is needed to tell.
    first = text.rfind("\n", 0, start) + 1
    last = text.find("\n", end, end + LOOKAHEAD)
    spans = _secrets_within_lines(text[first : end + LOOKAHEAD if last < 0 else last])
    return [Span(first + span.start, first + span.end, span.kind) for span in spans]


def _secrets_within_lines(text: str) -> list[Span]:
    # One byte for each character keeps the offsets, and bytes are far quicker to fold and search.
    data = text.encode("ascii", "replace")
    return find_tokens(text, data) + find_clued_secrets(text, data.lower())


def _replace(text: str, spans: list[Span], start: int, end: int) -> str:
    """Render `text[start:end]`. Spans that overlap become one, named by the first."""
    pieces: list[str] = []
    for span in sorted(spans, key=lambda span: span.start):
        if span.end <= start or span.start >= end:
            continue
        if span.start >= start or not pieces:
            pieces += [text[start : span.start], f"{MARK}{span.kind}]"]
        start = span.end
    return "".join(pieces) + text[start:end]
