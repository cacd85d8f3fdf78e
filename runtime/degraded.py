"""What the runtime can't do in a given set-up, and why."""

from ..clients.claude.hook_protocol import REPLACES_OUTPUT_SINCE
from ..clients.claude.hook_support import Version
from ..core.config import Config
from ..events.hook_messages import HookPoint
from ..events.measures import content_hash
from ..events.reports import DegradedReport
from ..events.types import MAIN
from .hook_context import HookContext
from .parts import PLUGIN, Part

_LONG_OUTPUT_CHARS = 2_000


def can_replace_output(version: Version | None) -> bool:
    return version is None or version >= REPLACES_OUTPUT_SINCE


def limitations(parts: frozenset[Part], config: Config, version: Version | None) -> list[str]:
    """Return a sentence for each limitation that lasts a whole session."""
    found = []
    if not config.store.text and parts & {Part.DIGESTS, Part.TOOLS, Part.SNAPSHOTS}:
        found.append("store.text is off, so there are no digests, handles or ctx_search.")
    if not config.store.text and Part.PACKS in parts:
        found.append("store.text is off, so no index is kept, and only small projects get a pack.")
    if Part.DIGESTS in parts and Part.TOOLS not in parts:
        found.append("No digests: they need the tools, to bring back what they leave out.")
    if Part.DIGESTS in parts and not can_replace_output(version):
        since = ".".join(map(str, REPLACES_OUTPUT_SINCE))
        found.append(f"No digests but through ctx_execute: they need Claude Code {since} or later.")
    return found


def degraded_reports(hook: HookContext, version: Version | None) -> tuple[DegradedReport, ...]:
    """Return a report for each limitation. The recorder counts each once per session."""
    request, parts = hook.request, hook.parts
    if request.point not in (HookPoint.STARTED, HookPoint.RESUMED, HookPoint.AFTER_CALL):
        return ()
    notes = limitations(parts, hook.workspace.config, version)
    # A subagent is often given fewer tools on purpose.
    is_main_call = request.point is HookPoint.AFTER_CALL and request.agent == MAIN
    is_long = request.tool == "Bash" and len(request.output) >= _LONG_OUTPUT_CHARS
    if is_main_call and is_long and {Part.DIGESTS, Part.TOOLS} <= parts and not hook.has_tools:
        notes.append("No digest: the client does not offer ctx_read.")
    return tuple(
        DegradedReport(session_id=request.session, plugin=PLUGIN, id=content_hash(note), note=note)
        for note in notes
    )
