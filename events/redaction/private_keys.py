"""Private keys, the only secrets that span lines."""

import re

from ctxstats.events.redaction.span import Span, end_of

_ARMOUR = re.compile(r"-{4,5} ?(BEGIN|END) [A-Z0-9 ]{0,30}PRIVATE KEY(?: BLOCK)? ?-{0,5}")
# Between two lines of a key may stand a line break in any spelling, quotes, a line number, a
# file name from grep, or the key's own headers. This reads the same backwards.
_KEY_LINES = re.compile(r"(?s)(?:.{0,300}?(?<![A-Za-z0-9+/=])[A-Za-z0-9+/=]{40,}+)*")
_LINE_BREAK = r"(?:\s|\\{1,2}[nr]){1,40}(?:\d{1,7}[\t→:|] ?)?"
_CUT_LINE = re.compile(rf"{_LINE_BREAK}[A-Za-z0-9+/=]++(?! \w)")
_SHORT_BODY = re.compile(r"[\w\s+/=\\]{4,}")


def find_private_keys(text: str) -> list[Span]:
    if "PRIVATE KEY" not in text:
        return []
    armours = list(_ARMOUR.finditer(text))
    spans = []
    for before, after in zip([None, *armours], [*armours, None], strict=True):
        if found := _key_between(text, before, after):
            spans.append(Span(*found, "private-key", "private-key"))
    return spans


def _key_between(
    text: str, before: re.Match[str] | None, after: re.Match[str] | None
) -> tuple[int, int] | None:
    """Find a key between two armour lines. A cut may have taken either of them."""
    header = before if before and before[1] == "BEGIN" else None
    footer = after if after and after[1] == "END" else None
    start = before.end() if before else 0
    body = text[start : after.start() if after else len(text)]
    if header and footer:
        is_key = _key_length(body) or _key_length(body[::-1]) or _SHORT_BODY.fullmatch(body)
        return (header.start(), footer.end()) if is_key else None
    if header and (length := end_of(_CUT_LINE, body, _key_length(body))):
        return header.start(), start + length
    if footer and (length := _key_length(backwards := body[::-1])):
        return footer.start() - end_of(_CUT_LINE, backwards, length), footer.end()
    return None


def _key_length(body: str) -> int:
    return end_of(_KEY_LINES, body, 0)
