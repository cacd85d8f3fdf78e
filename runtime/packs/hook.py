"""Give a pack to the first prompt that states a task."""

import os
import re
import time

from ...clients.claude.hook_protocol import MAX_CONTEXT_LENGTH
from ...events.hook_messages import HookPoint, HookResponse
from ...events.measures import estimate_tokens
from ...events.reports import Chunk, ConfigReport, PackFile, PackReport
from ...events.types import MAIN
from ..hook_context import HookContext, token_budget
from ..index import refresh
from ..parts import PLUGIN, Part
from ..permissions.session_rules import session_permissions
from .builder import build_pack
from .draft import Pack, PackRequest

_MAX_TRIES = 3  # After this many tasks with no pack, the agent has found its own way.
_COMMAND = re.compile(r"/[\w:-]+(?:\s|$)")
_CODE = re.compile(r"\w[._/]\w|[a-z][A-Z]|`|[\u3040-\u9fff\uac00-\ud7af]{4}")
_SMALL_TALK = re.compile(
    "hi|hello|hey|there|thanks|thank|you|please|yes|no|ok|okay|good|morning|afternoon|evening"
    "|how|are|go|on|ahead|continue|carry|keep|going|do|it|claude"
)
_MIN_TASK_WORDS = 3
_CLAIM_TRY = """
INSERT INTO packed VALUES (?, ?, 1)
ON CONFLICT (session) DO UPDATE SET tries = tries + 1 WHERE tries < ?
"""


def answer(hook: HookContext) -> HookResponse:
    request = hook.request
    if request.point is not HookPoint.PROMPTED:
        return _on_session_start(hook)
    if request.agent != MAIN or not states_a_task(request.prompt) or not _claim_try(hook):
        return HookResponse()
    began = time.perf_counter()
    pack = _pack_for_prompt(hook)
    if pack.text:
        _end_tries(hook)
    milliseconds = round((time.perf_counter() - began) * 1000, 1)
    return HookResponse(context=pack.text, reports=(_report(hook, pack, milliseconds),))


def states_a_task(prompt: str) -> bool:
    """Return whether a prompt has a few meaningful words or a name from code."""
    text = _COMMAND.sub("", prompt[:2_000], count=1) if _COMMAND.match(prompt) else prompt[:2_000]
    words = re.findall(r"\w+", text.lower())
    meaningful = [word for word in words if not _SMALL_TALK.fullmatch(word)]
    return bool(_CODE.search(text)) or (len(words) >= _MIN_TASK_WORDS and len(meaningful) > 1)


def _on_session_start(hook: HookContext) -> HookResponse:
    """Start indexing for a new session. A resumed session gets no pack."""
    request, chosen = hook.request, hook.workspace.config.runtime.pack_strategy
    if request.point is HookPoint.RESUMED:
        _end_tries(hook)
    elif chosen != "bypass":
        refresh.start_indexing(hook.workspace)
    if chosen == "auto":
        return HookResponse()
    report = ConfigReport(session_id=request.session, plugin=PLUGIN, strategy=chosen)
    return HookResponse(reports=(report,))


def _claim_try(hook: HookContext) -> bool:
    """Count a try for this session, and return whether it had one left."""
    with hook.workspace.db() as db:
        return db.execute(_CLAIM_TRY, (hook.request.session, hook.now, _MAX_TRIES)).rowcount > 0


def _end_tries(hook: HookContext) -> None:
    row = (hook.request.session, hook.now, _MAX_TRIES)
    with hook.workspace.db() as db:
        db.execute("INSERT OR REPLACE INTO packed VALUES (?, ?, ?)", row)


def _pack_for_prompt(hook: HookContext) -> Pack:
    workspace, request = hook.workspace, hook.request
    chosen = workspace.config.runtime.pack_strategy
    if chosen == "bypass":
        return Pack("bypass", "runtime.pack_strategy asks for no pack.")
    if (rules := session_permissions(hook)) is None:
        return Pack("bypass", "The session's start was missed, so its deny rules are not known.")
    if reasons := rules.reasons_blocking("ctx_read"):
        return Pack("bypass", f"No file is given, since {reasons[0]}.")
    folder = os.path.realpath(request.cwd or workspace.top)
    pack_request = PackRequest(
        request.prompt,
        _budget(hook),
        chosen,
        may_read=lambda path: rules.may_read(workspace.top / path),
        spelling=lambda path: os.path.relpath(workspace.top / path, folder),
        is_unasked=True,
    )
    try:
        with refresh.open_index_now(workspace) as index:
            return build_pack(index, pack_request)
    except refresh.NoIndexError as error:
        return Pack("bypass", str(error))


def _budget(hook: HookContext) -> int:
    """Return the pack's tokens. Under the client's limit, the other parts keep their share too."""
    total, ours = hook.workspace.config.runtime.context_tokens, token_budget(Part.PACKS, hook)
    limit = MAX_CONTEXT_LENGTH // 4 - 1
    return ours if total <= limit else ours * limit // total


def _report(hook: HookContext, pack: Pack, milliseconds: float) -> PackReport:
    """Return the pack's report. Only the files that the agent was given count as selected."""
    given = [file for file in pack.files if file.shown != "nothing"]
    keeps_text = hook.workspace.config.store.text
    return PackReport(
        session_id=hook.request.session,
        plugin=PLUGIN,
        note=pack.reason,
        files=tuple(PackFile(path=file.path, preloaded=bool(file.passages)) for file in given),
        chunks=tuple(
            Chunk(
                path=file.path,
                start_line=first,
                end_line=last,
                text=text if keeps_text else "",
                tokens=estimate_tokens(text),
            )
            for file in given
            for first, last, text in file.passages
        ),
        strategy=pack.strategy,
        tokens=pack.tokens,
        latency_ms=milliseconds,
    )
