"""Terse output: one instruction, given wherever a context begins."""

from ctxstats.events.hook_messages import HookResponse
from ctxstats.runtime.occasion import Occasion

INSTRUCTION = (
    "ctx-stats style: reply tersely. No preamble, recap or repeating of tool output. "
    "Keep code, paths, errors and warnings exact."
)


def answer(occasion: Occasion) -> HookResponse:
    return HookResponse(context=INSTRUCTION)
