"""Decide whether an output gets a digest, store the full text, and return the digest."""

import re
from sqlite3 import Connection

from msgspec import Struct

from ...events.hook_messages import HookResponse
from ..hook_context import HookContext
from ..permissions.session_rules import best_known_permissions
from ..storage import captures
from . import json_digest, log_digest
from .output_need import OutputNeed, output_need
from .selection import MAX_DIGEST_CHARS

_CHARS_PER_MS = 6_000  # How fast we digest. Longer output would outlast the hook's timeout.

_CLIENT_LIMIT_CHARS = 30_000  # Claude Code shows the model only a preview of longer output.
_PREVIEW_CHARS = 2_000

_MIN_CHARS = 2_000
_MIN_DATA_CHARS = 8_000
_MAX_CHARS = 8_100_000  # A little over what ctx_execute keeps.
_MAX_LINES = 500_000  # Time and memory grow with the number of lines.
_MAX_SIZE_RATIO = 0.6  # Reading the rest costs a turn, so a digest has to be clearly smaller.
_MIN_SAVED_CHARS = 1_000
_UNRECOGNISED_CHARS = 4_000

_HEADING = "[Digest of {count:,} lines. For the rest: ctx_read(target={handle}, lines=A-B)]"
_DIFF = re.compile(r"\n(?:diff --git |\+\+\+ [^\n]*\n@@ -\d|\*\*\* Begin Patch)")

_ESCAPES = re.compile(
    r"\x1b(?:\[[0-?]{0,64}[ -/]{0,4}[@-~]"  # colours and moves
    r"|\][^\x07\x1b\n]{0,2048}(?:\x07|\x1b\\)"  # titles and links
    r"|[()][0-B]|[78=>M])?"
)
_RETURNS = re.compile(r"\r+\n?")
_OTHER_LINE_ENDS = "\v\f\x1c\x1d\x1e\x85\u2028\u2029"


class DigestDraft(Struct, frozen=True):
    """A digest that has no handle yet. Nothing in it is stored or redacted."""

    full: str  # The text to store. The body's line numbers refer to it.
    body: str
    need: OutputNeed
    original_size: int

    def text(self, handle: str) -> str:
        count = self.full.count("\n") + (not self.full.endswith("\n"))
        return f"{_HEADING.format(count=count, handle=handle)}\n{self.body}"


def answer(hook: HookContext) -> HookResponse:
    request, config = hook.request, hook.workspace.config
    # Without our tools the agent could not get back what a digest leaves out.
    can_read_back = hook.has_tools and config.store.text
    is_fast_enough = len(request.output) <= config.runtime.patience_ms * _CHARS_PER_MS
    if not (request.command and can_read_back and is_fast_enough):
        return HookResponse()
    draft = draft_digest(request.command, request.output)
    if draft is None or best_known_permissions(hook).refusal_of_handles():
        return HookResponse()
    with hook.workspace.db() as db:
        return HookResponse(output=_save(db, request.session, request.command, draft, hook.now))


def digest_output(db: Connection, session: str, command: str, text: str, now: float) -> str:
    """Return the digest with its handle, or `text` unchanged. Non-shell code has no `command`."""
    draft = draft_digest(command, text)
    return (draft and _save(db, session, command, draft, now)) or text


def _save(db: Connection, session: str, command: str, draft: DigestDraft, now: float) -> str | None:
    capture = captures.save(db, session, captures.CaptureKind.OUTPUT, command, draft.full, now)
    # Redaction can move lines, and what it hides there must not show here.
    is_same = capture.text == draft.full
    final = draft if is_same else _draft(capture.text, draft.need, draft.original_size)
    return final.text(capture.handle) if final else None


def draft_digest(command: str, output: str) -> DigestDraft | None:
    """Return a draft, or None if the output should be left whole."""
    if not _MIN_CHARS <= len(output) <= _MAX_CHARS or output.startswith("[Digest of "):
        return None
    need = output_need(command)
    if need is OutputNeed.EXACT:
        return None
    text = strip_terminal_codes(output)
    if _DIFF.search("\n" + text):
        return None
    return _draft(json_digest.pretty_print(text), need, len(output))


def _draft(full: str, need: OutputNeed, size: int) -> DigestDraft | None:
    body = _body(full, need, size) if full.count("\n") <= _MAX_LINES else None
    limit = min(size * _MAX_SIZE_RATIO, size - _MIN_SAVED_CHARS) - len(_HEADING)
    return None if body is None or len(body) > limit else DigestDraft(full, body, need, size)


def _body(full: str, need: OutputNeed, size: int) -> str | None:
    """Return the digest's body, or None if it would lose something that matters."""
    lines = full.removesuffix("\n").split("\n")
    if (document := json_digest.parse_document(full)) is not None:
        return json_digest.digest_json(document, lines) if size >= _MIN_DATA_CHARS else None
    if size > _CLIENT_LIMIT_CHARS:
        # Only errors and warnings are worth more room than the client's preview would take.
        return log_digest.digest_log(lines, _PREVIEW_CHARS - len(_HEADING)).body
    if need is OutputNeed.GIST or log_digest.is_log(lines):
        digest = log_digest.digest_log(lines, _UNRECOGNISED_CHARS)
        return digest.body if digest.has_every_failure else None
    if size < _MIN_DATA_CHARS:
        return None
    # We can't tell what matters in this output, so only repeats may be dropped.
    digest = log_digest.digest_log(lines, MAX_DIGEST_CHARS)
    return digest.body if digest.has_every_failure and digest.lost_only_repeats else None


def strip_terminal_codes(output: str) -> str:
    """Remove terminal codes. Each redrawing of a line becomes a line, so no message is lost."""
    text = output if output.isascii() else output.encode(errors="replace").decode()
    if "\x1b" in text:
        text = _ESCAPES.sub("", text)
    if "\r" in text:
        text = _RETURNS.sub("\n", text)
    for end in _OTHER_LINE_ENDS:  # So that every reader numbers the lines alike.
        text = text.replace(end, "\n")
    for control in "\0\a\b":
        text = text.replace(control, "")
    return text
