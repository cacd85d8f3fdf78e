"""What the runtime does without, and why. Whatever else is on goes on working."""

from ctxstats.clients.claude.hook_protocol import REPLACES_OUTPUT_SINCE
from ctxstats.core.config import Config
from ctxstats.events.hook_messages import HookPoint
from ctxstats.events.measures import content_hash
from ctxstats.events.reports import DegradedReport
from ctxstats.events.types import MAIN
from ctxstats.hooks.install.client import Version
from ctxstats.runtime.occasion import Occasion
from ctxstats.runtime.parts import PLUGIN, Part

_LONG_RESULT = 2_000


def replaces_output(version: Version | None) -> bool:
    return version is None or version >= REPLACES_OUTPUT_SINCE


def shortfalls(parts: frozenset[Part], config: Config, version: Version | None) -> list[str]:
    """Those that hold for a whole session."""
    found = []
    if not config.store.text and parts & {Part.DIGESTS, Part.TOOLS, Part.SNAPSHOTS}:
        found.append("store.text is off, so there are no digests, handles or ctx_search.")
    if not config.store.text and Part.PACKS in parts:
        found.append("store.text is off, so no index is kept, and only small projects get a pack.")
    if Part.DIGESTS in parts and Part.TOOLS not in parts:
        found.append("No digests: they need the tools, to bring back what they leave out.")
    if Part.DIGESTS in parts and not replaces_output(version):
        since = ".".join(map(str, REPLACES_OUTPUT_SINCE))
        found.append(f"No digests but through ctx_execute: they need Claude Code {since} or later.")
    return found


def reports(occasion: Occasion, version: Version | None) -> tuple[DegradedReport, ...]:
    """Each counts once in a session, however often it is sent."""
    question, parts = occasion.question, occasion.parts
    if question.moment not in (HookPoint.STARTED, HookPoint.RESUMED, HookPoint.AFTER_CALL):
        return ()
    notes = shortfalls(parts, occasion.site.config, version)
    # A subagent is often given fewer tools on purpose.
    is_main_call = question.moment is HookPoint.AFTER_CALL and question.agent == MAIN
    is_long = question.tool == "Bash" and len(question.output) >= _LONG_RESULT
    if is_main_call and is_long and {Part.DIGESTS, Part.TOOLS} <= parts and not occasion.has_tools:
        notes.append("No digest: the client does not offer ctx_read.")
    return tuple(
        DegradedReport(session_id=question.session, plugin=PLUGIN, id=content_hash(note), note=note)
        for note in notes
    )
