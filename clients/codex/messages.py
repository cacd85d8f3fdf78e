"""Reads the messages that Codex puts before the model: prompts, injected text and errors."""

import re
from collections import defaultdict
from collections.abc import Iterable
from itertools import chain, repeat

from ...events.asides import Aside
from ...events.calls import absolute_path
from ...events.collector import TextKind
from ...events.log_entry import LogEntry
from ...events.measures import estimate_tokens
from ...events.redaction import redact
from ...events.types import MAIN, ApiError, ContextKind, Notice, Title
from . import wire

_MEMORY_FILE = re.compile(r"# AGENTS\.md instructions(?: for (.*))?|<user_instructions>")
_TAG = re.compile(r"<([a-z]+(?:[_ ][a-z]+)+|skill|tools)[ >]")
_SKILL_NAME = re.compile(r"<skill>\s{0,9}<name>([^<]{1,200})</name>")
_NOT_TYPED = re.compile(
    r"<(environment_context|turn_aborted|user_shell_command|user_action|subagent_notification"
    r"|heartbeat)>"
    r"|</?image( name=[^>]*)?>$"
    r"|Warning: (apply_patch was requested via|The maximum number of unified exec)"
    r"|Another language model started to solve this problem"
)
_EDITOR_NOTE = ("# Context from my IDE setup", "# Files mentioned by the user")
_REQUEST_HEADING = re.compile(r"## My request(?: for Codex)?:")

_STATUS = re.compile(r"\bstatus\W{1,3}([45]\d\d)\b")
# The kinds of error, each by the client's names for it and by HTTP status.
_ERROR_KINDS = {
    "rate_limit": re.compile(r"usage_limit|rate_limit|\b429\b"),
    "authentication_failed": re.compile(r"unauthorized|\b40[13]\b"),
    "server_error": re.compile(r"internal_server_error|server_overloaded|\b5\d\d\b"),
    "invalid_request": re.compile(r"bad_request|context_window_exceeded|\b4\d\d\b"),
}

_Texts = dict[tuple[ContextKind, str], str]
"""Injected text, by its kind and name."""


def add_message(message: wire.Message, entry: LogEntry) -> str | None:
    """Add a message in any role but the model's. Return its prompt, if it holds one."""
    typed, injected = _split_typed(message)
    texts: _Texts = defaultdict(str)
    for index, text in enumerate(injected):
        kind, name = _context_kind(text)
        if kind not in (ContextKind.SYSTEM_PROMPT, ContextKind.SKILLS):
            is_file = kind is ContextKind.MEMORY_FILE
            entry.scan_text(kind if is_file else ContextKind.NOTICE, text, name if is_file else "")
        if message.role == "developer" and entry.rules.profiles.find_injection(text):
            entry.add_injection(text, "", index)
        else:
            texts[kind, name] += text
    _add_texts(texts, entry)

    tokens = estimate_tokens(typed) + wire.tokens_of_images(message.content)
    if message.role != "user" or not tokens:
        return None
    if entry.agent != MAIN:
        entry.scan_text(ContextKind.BRIEF, typed)
        entry.add_context(ContextKind.BRIEF, tokens, text=typed)
        offer_title(typed, entry.position, entry)
        return None
    prompt = strip_editor_note(typed)
    entry.add_prompt(prompt, tokens)
    add_images(message.content, entry)
    return prompt


def add_images(content: wire.Content, entry: LogEntry) -> None:
    for block in content if isinstance(content, list) else ():
        if block.image_url:
            entry.add_aside(Aside.IMAGE)


def add_restated(history: Iterable[wire.Message], entry: LogEntry) -> None:
    """Add the start-up text that a compaction puts into the new context again."""
    texts: _Texts = defaultdict(str)
    for message in history:
        for text in _split_typed(message)[1] if message.role in ("user", "developer") else ():
            if (kind := _context_kind(text))[0] in (ContextKind.MEMORY_FILE, ContextKind.SKILLS):
                texts[kind] += text
    _add_texts(texts, entry)


def _add_texts(texts: _Texts, entry: LogEntry) -> None:
    for (kind, name), text in texts.items():
        entry.add_context(kind, estimate_tokens(text), name, text=text)


def offer_title(text: str, position: int, entry: LogEntry) -> None:
    """Offer a title for a session with no prompt. The offer with the least position wins."""
    title = Title(id="prompt", at=entry.at, position=position, agent=entry.agent, text=text)
    entry.collector.offer_title(entry.session, title)


def prompt_of(message: wire.Message) -> str:
    return strip_editor_note(_split_typed(message)[0])


def _split_typed(message: wire.Message) -> tuple[str, list[str]]:
    """Return what was typed, and the blocks that were not. New clients say which is which."""
    content = message.content or []
    texts = [content] if isinstance(content, str) else [block.text for block in content]
    kinds = chain((message.about and message.about.content_item_kinds) or (), repeat(None))
    typed: list[str] = []
    injected: list[str] = []
    for text, kind in zip(texts, kinds, strict=False):
        if text and not text.isspace():
            is_typed = message.role == "user" and _is_typed(text.strip(), kind)
            (typed if is_typed else injected).append(text)
    return "\n".join(typed), injected


def _is_typed(text: str, kind: str | None) -> bool:
    if _NOT_TYPED.match(text):
        return False
    if kind and kind != "unknown":
        return kind.startswith("user.")
    tag = _TAG.match(text)
    return not (_MEMORY_FILE.match(text) or (tag and text.endswith(f"</{tag[1]}>")))


def strip_editor_note(text: str) -> str:
    text = text.strip()
    if text.startswith(_EDITOR_NOTE):
        return _REQUEST_HEADING.split(text, maxsplit=1)[-1].strip()
    return text


def _context_kind(text: str) -> tuple[ContextKind, str]:
    text = text.lstrip()
    if memory := _MEMORY_FILE.match(text):
        folder = (memory[1] or "").strip()
        return ContextKind.MEMORY_FILE, absolute_path("AGENTS.md", folder)
    tag = found[1] if (found := _TAG.match(text)) else ""
    if tag == "skills_instructions":
        return ContextKind.SKILLS, ""
    if tag == "skill":
        return ContextKind.SKILL, redact(named[1]) if (named := _SKILL_NAME.match(text)) else ""
    if tag == "subagent_notification":
        return ContextKind.NOTICE, Notice.TASK
    if tag.endswith(("instructions", "_mode")):
        return ContextKind.SYSTEM_PROMPT, ""
    return ContextKind.NOTICE, ""


def error_kind(failure: wire.Failure) -> str:
    """Return the kind of error that ended a turn, in the words that all clients share."""
    status = _STATUS.search(failure.message or "")
    told = f"{failure.codex_error_info} {status[1] if status else ''}"
    return next((kind for kind, signs in _ERROR_KINDS.items() if signs.search(told)), "unknown")


def add_api_error(message: str, entry: LogEntry) -> None:
    status = _STATUS.search(message)
    entry.add(ApiError(id=entry.id, status=int(status[1]) if status else None, **entry.envelope))
    entry.add_text(TextKind.ERROR, entry.id, message)
