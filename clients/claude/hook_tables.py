"""Reads the `hooks` table of a settings file or a plugin."""

import msgspec
from msgspec import Struct, field

from ...events.excerpt import clip
from ...events.inventory import Hook

MAX_COMMAND_LENGTH = 300


class HookHandler(Struct, rename="camel"):
    command: str = ""
    args: list[str] = []
    url: str = ""
    prompt: str = ""
    tool: str = ""
    status_message: str = ""
    condition: str = field(default="", name="if")
    is_async: bool = field(default=False, name="async")
    async_rewake: bool = False


class HookGroup(Struct):
    matcher: str | None = None
    hooks: list[HookHandler] = []


def read_hooks(table: object) -> list[Hook]:
    """Return a table's hooks. Raises `msgspec.ValidationError`."""
    events = msgspec.convert(table or {}, dict[str, object])
    return [
        _hook(event, group.matcher or "", handler)
        for event, groups in events.items()
        # Beside its events, a plugin's table may have such keys as `description`.
        if event[:1].isupper()
        for group in msgspec.convert(groups or [], list[HookGroup])
        for handler in group.hooks
    ]


def _hook(event: str, matcher: str, handler: HookHandler) -> Hook:
    runs = " ".join([handler.command, *handler.args]).strip()
    return Hook(
        event=clip(event, MAX_COMMAND_LENGTH),
        command=clip(runs or handler.url or handler.prompt or handler.tool, MAX_COMMAND_LENGTH),
        matcher=matcher,
        label=clip(handler.status_message, MAX_COMMAND_LENGTH),
        is_async=handler.is_async or handler.async_rewake,
    )
