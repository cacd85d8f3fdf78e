"""Reads the `hooks` table of a settings file or a plugin."""

import re
from functools import lru_cache
from typing import Any, TypeVar

import msgspec
from msgspec import Struct, field

from ...events.excerpt import clip
from ...events.inventory import Hook

T = TypeVar("T")

_MAX_LENGTH = 300
_MAX_MATCHER_LENGTH = 4_000
# A URL's path, or a value that mixes letters and digits, as in `KEY=…` or `-u name:…`.
_MAYBE_SECRET = re.compile(
    r"(https?://[^\s/\"']{1,255}/)[^\s\"']+"
    r"|([=:][\"']?)(?=[\w+-]{0,200}\d)(?=[\w+-]{0,200}[A-Za-z])[\w+-]{8,}+(?![/.])"
)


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


class _LooseGroup(Struct):
    matcher: str | None = None
    hooks: list[Any] = []


def read_hooks(table: object) -> tuple[list[Hook], msgspec.ValidationError | None]:
    """Return a table's hooks, and the first wrong value. The client skips only what holds one."""
    errors: list[msgspec.ValidationError] = []

    def converted(value: object, shape: type[T]) -> T:
        try:
            return msgspec.convert(value, shape) if value else shape()
        except msgspec.ValidationError as error:
            errors.append(error)
            return shape()

    hooks = [
        _hook(event, group.matcher or "", converted(handler, HookHandler))
        for event, groups in converted(table, dict).items()
        # Beside its events, a plugin's table may have such keys as `description`.
        if event[:1].isupper()
        for group in (converted(each, _LooseGroup) for each in converted(groups, list))
        for handler in group.hooks
    ]
    return [hook for hook in hooks if hook.command], next(iter(errors), None)


def _hook(event: str, matcher: str, handler: HookHandler) -> Hook:
    runs = " ".join([handler.command, *handler.args]).strip()
    return Hook(
        event=kept_name(event),
        command=kept_command(runs or handler.url or handler.prompt or handler.tool),
        matcher=_as_text(matcher)[:_MAX_MATCHER_LENGTH],
        label=kept_command(handler.status_message),
        is_async=handler.is_async or handler.async_rewake,
    )


def kept_name(name: str) -> str:
    """Return a name from a user's file or folder as it is stored."""
    return clip(_as_text(name), _MAX_LENGTH)


@lru_cache(maxsize=256)  # A log repeats the same few with every call.
def kept_command(command: str) -> str:
    """Return a hook's command as it is stored. One that notifies often holds an unnamed secret."""
    redacted = clip(_as_text(command), 4 * _MAX_LENGTH)
    return kept_name(_MAYBE_SECRET.sub(r"\1\2…", redacted))


def _as_text(text: str) -> str:
    return text.encode(errors="replace").decode()
