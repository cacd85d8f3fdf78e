"""Whether an output gets a digest, and of which sort. Nothing here is stored or redacted."""

import re

from ctxstats.runtime.digests import documents, logs
from ctxstats.runtime.digests.commands import Need, need_of
from ctxstats.runtime.digests.sheet import MOST_CHARACTERS
from ctxstats.runtime.digests.terminal import plain
from msgspec import Struct

CLIENT_LIMIT = 30_000
"""Of a longer output, Claude Code shows the model only a preview."""
PREVIEW = 2_000

_SHORTEST = 2_000
_SHORTEST_DATA = 8_000
# A little over what ctx_execute keeps.
_LONGEST = 8_100_000
# Time and memory go by lines.
_MOST_LINES = 500_000
# Reading the rest costs a turn, so a digest has to be clearly smaller.
_LARGEST_SHARE = 0.6
_LEAST_SAVING = 1_000
_ROOM_FOR_THE_UNRECOGNISED = 4_000

_HEADING = "[Digest of {count:,} lines. For the rest: ctx_read(target={handle}, lines=A-B)]"
_DIFF = re.compile(r"\n(?:diff --git |\+\+\+ [^\n]*\n@@ -\d|\*\*\* Begin Patch)")


class Draft(Struct, frozen=True):
    full: str
    """The text to store, whose lines the body counts."""
    body: str
    need: Need
    original_size: int

    def text(self, handle: str) -> str:
        count = self.full.count("\n") + (not self.full.endswith("\n"))
        return f"{_HEADING.format(count=count, handle=handle)}\n{self.body}"


def draft(command: str, output: str) -> Draft | None:
    if not _SHORTEST <= len(output) <= _LONGEST or output.startswith("[Digest of "):
        return None
    need = need_of(command)
    if need is Need.EXACT:
        return None
    text = plain(output)
    if _DIFF.search("\n" + text):
        return None
    return _drafted(documents.laid_out(text), need, len(output))


def redraft(earlier: Draft, full: str) -> Draft | None:
    return _drafted(full, earlier.need, earlier.original_size)


def _drafted(full: str, need: Need, size: int) -> Draft | None:
    body = _body(full, need, size) if full.count("\n") <= _MOST_LINES else None
    if body is None:
        return None
    length = len(_HEADING) + len(body)
    is_worthwhile = length <= min(size * _LARGEST_SHARE, size - _LEAST_SAVING)
    return Draft(full, body, need, size) if is_worthwhile else None


def _body(full: str, need: Need, size: int) -> str | None:
    lines = full.removesuffix("\n").split("\n")
    if (document := documents.parsed(full)) is not None:
        return documents.digest(document, lines) if size >= _SHORTEST_DATA else None
    if size > CLIENT_LIMIT:
        # Only errors and warnings are worth more room than the client's preview would take.
        return logs.digest(lines, PREVIEW - len(_HEADING)).body
    if need is Need.GIST or logs.is_log(lines):
        made = logs.digest(lines, _ROOM_FOR_THE_UNRECOGNISED)
        return made.body if made.has_every_failure else None
    if size < _SHORTEST_DATA:
        return None
    # Nobody knows what matters in this output, so it may lose nothing but repeats.
    made = logs.digest(lines, MOST_CHARACTERS)
    return made.body if made.has_every_failure and made.lost_only_repeats else None
