"""The `terse` part: one instruction to reply briefly, at the start and after each compaction."""

from ..events.hook_messages import HookResponse
from .hook_context import HookContext

INSTRUCTION = (
    "ctx-stats style: reply tersely. No preamble, recap or repeating of tool output. "
    "Keep code, paths, errors and warnings exact."
)


def answer(hook: HookContext) -> HookResponse:
    return HookResponse(context=INSTRUCTION)
