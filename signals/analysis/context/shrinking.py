"""Takes out of the context what the bill shows to have left it, though the log doesn't say so."""

from typing import NamedTuple

from ....events.measures import Texture
from ...model_names import family_of
from ...records import Request
from ...report import Cause
from .contents import Contents, Pool
from .fit import Scales
from .sizing import SLACK_TOKENS, Expected, apportion

_ERRORS_DOWN = 2.5  # A fall within so many times the new items' error is only that error.
# How far a fall may be from the size of what left, as a share: if that was billed, or estimated.
_NEAR_BILLED, _NEAR_ESTIMATED = 0.4, 1.0


class Shrunk(NamedTuple):
    cause: Cause | None = None
    unedited: int = 0
    """How many tokens are known to come before the first change."""


def shrink(contents: Contents, expected: Expected, request: Request) -> Shrunk:
    """Make room for the expected items in the request's billed context."""
    usage, found = request.usage, Shrunk()
    # What was read from the cache is the same as before.
    changed = contents.tokens - usage.cache_read
    is_cleared = any(line.cleared_results for line in request.lines)
    if not is_cleared:
        found = _drop_thinking(contents, expected, request, has_changed=changed > SLACK_TOKENS)

    excess = _excess(contents, expected, request)
    # New text may be smaller than expected, but it was sent.
    tolerance = min(_ERRORS_DOWN * expected.error + SLACK_TOKENS, expected.total - expected.least)
    if excess <= tolerance or changed <= 0:
        excess = contents.tokens - usage.context
    elif usage.cache_read:
        excess = min(excess, max(contents.tokens - usage.cache_read, 0))
    cause = Cause.CLEARED if is_cleared else Cause.SHORTENED
    if not found.cause and excess > SLACK_TOKENS:
        found = Shrunk(cause)
    # A resume loses the text that was never logged. A larger fall is of cleared results.
    is_unseen = not is_cleared and excess <= contents.pool_tokens["unseen"] * (1 + _NEAR_BILLED)
    first: tuple[Pool, ...] = ("unseen", "results") if is_unseen else ("results", "unseen")
    rest: tuple[Pool, ...] = ("thinking", "messages", "start_up")
    for pool in first + rest:
        excess -= contents.take_oldest(pool, excess)
    return found


def _excess(contents: Contents, expected: Expected, request: Request) -> int:
    return round(contents.tokens + expected.total) - request.usage.context


def _drop_thinking(
    contents: Contents, expected: Expected, request: Request, *, has_changed: bool
) -> Shrunk:
    """Take out all thinking, if the context fell by about as much at a new message.

    Some models keep thinking only until the next message, and some clients until a pause.
    """
    latest = [item for item in expected.sizes if item.kind == "thinking"]
    earlier = contents.pool_tokens["thinking"] if has_changed else 0
    thinking = earlier + sum(expected.sizes[item] for item in latest)
    excess = _excess(contents, expected, request)
    near = _NEAR_ESTIMATED if request.output_is_floor else _NEAR_BILLED
    is_near = excess > thinking / 2 and abs(excess - thinking) <= near * thinking + expected.error
    if not (is_near and any(i.kind in ("prompts", "notices", "skill") for i in expected.sizes)):
        return Shrunk()
    for item in latest:
        expected.drop(item)
    oldest = contents.oldest("thinking")
    if not contents.take_oldest("thinking", earlier):
        return Shrunk()
    return Shrunk(Cause.THINKING, oldest.reply.usage.context if oldest and oldest.reply else 0)


def resize_for_model(
    contents: Contents, expected: Expected, before: Request, request: Request, scales: Scales
) -> None:
    """Size the context anew if the model has another tokenizer. Its thinking may be left out."""
    if family_of(before.model) == family_of(request.model):
        return
    factor = scales.of(request.model)[Texture.CODE] / scales.of(before.model)[Texture.CODE]
    room = max(request.usage.context - round(expected.total), 0)
    sizes = {item: stay.tokens * factor for item, stay in contents.held.items()}
    if sum(sizes.values()) - room > contents.pool_tokens["thinking"] * factor / 2:
        sizes = {item: size * (item.kind != "thinking") for item, size in sizes.items()}
    for item, tokens in apportion(sizes, room).items():
        contents.put(item, tokens)
