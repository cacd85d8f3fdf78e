"""Which request a transcript line belongs to, and what it was billed."""

import re
from functools import lru_cache

from ctxstats.clients.claude.wire import WireUsage
from ctxstats.events.types import Usage
from msgspec import Struct

_LAST_VERSION_WITH_PLACEHOLDER_OUTPUT = (2, 1, 42)
_REMEMBERED_MESSAGES = 16


class OpenRequest(Struct, array_like=True):
    id: str
    unique: bool
    prompt_counts: tuple[int, int, int]


def request_of(
    recent: dict[str, OpenRequest], message: str, line: str, has_request_id: bool, usage: Usage
) -> OpenRequest:
    """A provider's message id names one request. A gateway may give many replies one id, and
    never a request id; there a new request begins wherever the prompt's counts change.
    """
    counts = (usage.input, usage.cache_read, usage.cache_write)
    request = recent.pop(message, None)
    if request is None or not (has_request_id or _continues(request, counts)):
        request = OpenRequest(message if has_request_id else f"{message}@{line}", False, counts)
    request.unique = request.unique or has_request_id
    if any(counts):
        request.prompt_counts = counts
    recent[message] = request
    return request


def forget_finished(recent: dict[str, OpenRequest]) -> None:
    """Drop all but the latest. Call it when the log's own agent begins a request.

    That agent's replies follow one another. Only the subagents' that are nested in its log
    interleave, any number of them, and it waits for those.
    """
    for message in list(recent)[:-_REMEMBERED_MESSAGES]:
        del recent[message]


def _continues(request: OpenRequest, counts: tuple[int, int, int]) -> bool:
    known = request.prompt_counts
    return request.unique or counts == known or not any(counts) or not any(known)


def billed(usage: WireUsage, whole: WireUsage | None = None) -> Usage:
    """Convert a usage. For an iteration, `whole` is the reply's, which says how all were run."""
    whole = whole or usage
    written = usage.cache_creation_input_tokens or 0
    for_an_hour = usage.cache_creation and usage.cache_creation.ephemeral_1h_input_tokens
    searches = usage.server_tool_use and usage.server_tool_use.web_search_requests
    details = usage.output_tokens_details
    return Usage(
        input=usage.input_tokens or 0,
        output=usage.output_tokens or 0,
        cache_read=usage.cache_read_input_tokens or 0,
        cache_write=written,
        # The split can disagree with the total. Whatever it leaves is a five-minute write.
        cache_write_1h=min(for_an_hour or 0, written),
        web_searches=searches or 0,
        reasoning=details.thinking_tokens if details else None,
        fast=usage.speed == "fast",
        tier="batch" if whole.service_tier == "batch" else "",
        region="us" if whole.inference_geo == "us" else "",
    )


def is_floor(usage: WireUsage | None, version: str | None) -> bool:
    """Whether the line may tell of less than was billed. Only for the cache does null mean none."""
    if usage is None or usage.input_tokens is None or usage.output_tokens is None:
        return True
    return _logs_placeholder_output(version)


@lru_cache(maxsize=64)
def _logs_placeholder_output(version: str | None) -> bool:
    """Old clients often log the output count from the start of the stream, not from its end."""
    numbers = tuple(int(number) for number in re.findall(r"\d{1,9}", version or "")[:3])
    return bool(numbers) and numbers <= _LAST_VERSION_WITH_PLACEHOLDER_OUTPUT
