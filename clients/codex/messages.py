"""Telling what a person typed from everything else that Codex puts before the model."""

import re
from collections import Counter
from itertools import chain, repeat

from ctxstats.clients.codex import wire
from ctxstats.events.calls import absolute
from ctxstats.events.place import Place
from ctxstats.events.sizes import estimate_tokens
from ctxstats.events.types import MAIN, Injection, Material, Title

_MEMORY_FILE = re.compile(r"# AGENTS\.md instructions(?: for (.*))?|<user_instructions>")
_TAG = re.compile(r"<([a-z]+(?:[_ ][a-z]+)+|skill|tools)[ >]")
_NOT_TYPED = re.compile(
    r"<(environment_context|turn_aborted|user_shell_command|user_action|subagent_notification"
    r"|heartbeat)>"
    r"|</?image( name=[^>]*)?>$"
    r"|Warning: (apply_patch was requested via|The maximum number of unified exec)"
    r"|Another language model started to solve this problem"
)
_EDITOR_NOTE = ("# Context from my IDE setup", "# Files mentioned by the user")
_REQUEST_HEADING = re.compile(r"## My request(?: for Codex)?:")


def add_message(message: wire.Message, place: Place) -> str | None:
    """A message in any role but the model's. Returns its prompt, if it holds one."""
    typed, injected = _sorted_out(message)
    sizes: Counter[tuple[Material, str]] = Counter()
    for index, text in enumerate(injected):
        material = _material(text)
        if material[0] not in (Material.SYSTEM_PROMPT, Material.SKILLS):
            place.look_for_secrets(material[0], text, material[1])
        if not (message.role == "developer" and _add_injection(text, index, place)):
            sizes[material] += estimate_tokens(text)
    for (kind, name), tokens in sizes.items():
        place.context(kind, tokens, name)

    tokens = estimate_tokens(typed) + wire.pictured_tokens(message.content)
    if message.role != "user" or not tokens:
        return None
    if place.envelope["agent"] != MAIN:
        place.look_for_secrets(Material.BRIEF, typed)
        place.context(Material.BRIEF, tokens)
        offer_title(typed, place.envelope["position"], place)
        return None
    prompt = _less_editor_note(typed)
    place.prompt(prompt, tokens)
    return prompt


def offer_title(text: str, position: int, place: Place) -> None:
    """Offer a title for a session with no prompt. The offer with the least position wins."""
    at, agent, _ = place.moment
    title = Title(id="prompt", at=at, position=position, agent=agent, text=text)
    place.harvest.offer_title(place.session, title)


def prompt_of(message: wire.Message) -> str:
    return _less_editor_note(_sorted_out(message)[0])


def _sorted_out(message: wire.Message) -> tuple[str, list[str]]:
    """What was typed, and the blocks that were not. New clients say which is which."""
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


def _less_editor_note(text: str) -> str:
    text = text.strip()
    if text.startswith(_EDITOR_NOTE):
        return _REQUEST_HEADING.split(text, maxsplit=1)[-1].strip()
    return text


def _material(text: str) -> tuple[Material, str]:
    text = text.lstrip()
    if memory := _MEMORY_FILE.match(text):
        folder = (memory[1] or "").strip()
        return Material.MEMORY_FILE, absolute("AGENTS.md", folder)
    tag = found[1] if (found := _TAG.match(text)) else ""
    if tag == "skills_instructions":
        return Material.SKILLS, ""
    if tag.endswith(("instructions", "_mode")):
        return Material.SYSTEM_PROMPT, ""
    return Material.NOTICE, ""


def _add_injection(text: str, index: int, place: Place) -> bool:
    """A hook's text comes in the developer's role, and only a plugin's marks give it away."""
    found = place.rules.profiles.injecting(text)
    if found:
        injection = Injection(
            id=f"{place.id}:{index}",
            hook="",
            tokens=estimate_tokens(text),
            plugin=found[0],
            mark=found[1],
            **place.envelope,
        )
        place.add(injection)
    return bool(found)
