"""The words for a conversation's entries, which its screen, Markdown, HTML and JSON share."""

from collections.abc import Iterable, Iterator

from ..core.formatting import (
    approx_money,
    compact,
    counted,
    date_and_time,
    dot_joined,
    iso_timestamp,
    milliseconds,
    money,
    time_of_day,
)
from ..core.sanitize import one_line
from ..events.excerpt import error_line
from ..events.types import Outcome
from ..queries.conversation import Outline
from ..queries.conversation_entries import Entry, Kind
from ..queries.conversation_texts import Message, Passage, Source
from ..signals.records import UNKNOWN_PLUGIN
from .labels import project_name, tool_name

LEGEND = (
    "Each request's cost stands once, at the first thing that it wrote. A result's carry is the "
    "part of later requests' costs that paid for sending it again, so don't add the two."
)
_HEADINGS = {
    Kind.PROMPT: "You",
    Kind.REPLY: "Agent",
    Kind.THINKING: "Thinking",
    Kind.AGENT: "Subagent",
    Kind.BRIEF: "Brief",
    Kind.NOTICE: "Task report",
    Kind.COMPACTION: "Compacted",
    Kind.HOOK: "Hook",
    Kind.INTERRUPT: "Interrupted",
    Kind.ERROR: "API error",
}
_ROLES = {
    Kind.PROMPT: "user",
    Kind.REPLY: "assistant",
    Kind.THINKING: "assistant",
    Kind.CALL: "assistant",
}
_ABSENT = {
    Source.MISSING: "not in the store, nor in the log as it is now",
    Source.PRUNED: "text pruned",
    Source.NOT_KEPT: "text not kept: store.text was off",
}
_LEAST_SHOWN_USD = 0.005
_LEAST_SHOWN_MS = 100
_JSON_FIELDS = (
    *("request", "outcome", "duration_ms", "tokens", "tokens_after", "hook_action", "cost_usd"),
    *("carry_usd", "agent_type", "agent_usd", "depth", "parent"),
)


def title(outline: Outline) -> str:
    return one_line(outline.session.title or "Untitled session", 140)


def session_facts(outline: Outline) -> str:
    session = outline.session
    cost = money(session.cost_usd) + ("+" if session.gaps else "")
    return dot_joined(
        project_name(session),
        date_and_time(session.started_at),
        counted(session.tool_calls, "call"),
        None if session.cost_usd is None else cost,
    )


def footnotes(outline: Outline) -> Iterator[str]:
    if not outline.entries:
        yield "No prompt, reply or call of this session is recorded."
        return
    yield LEGEND
    if (outline.other_usd or 0) >= _LEAST_SHOWN_USD:
        yield f"Another {money(outline.other_usd)} was billed for requests that show nothing here."


def moment(at: float) -> str:
    """Return a date with its time, which `date_and_time` leaves out in other years."""
    date, time = date_and_time(at), time_of_day(at)
    return date if time in date else f"{date} {time}"


def heading(entry: Entry) -> str:
    return one_line(tool_name(entry.name)) if entry.kind is Kind.CALL else _HEADINGS[entry.kind]


def went_wrong(entry: Entry) -> bool:
    return entry.outcome not in (None, Outcome.OK, Outcome.RUNNING) or entry.kind is Kind.ERROR


def facts(message: Message) -> str:
    """Return what happened and what it cost, without figures too small to matter."""
    entry = message.entry
    cost = None if entry.cost_usd is None else money(entry.cost_usd)
    return dot_joined(happened(message), duration(entry), cost, carry(entry), agent_total(entry))


def happened(message: Message) -> str:
    images = f"{counted(message.images, 'image')}, not shown" if message.images else None
    return dot_joined(outcome(message.entry), images)


def outcome(entry: Entry) -> str:
    return one_line(dot_joined(*_what_happened(entry)))


def duration(entry: Entry) -> str:
    took = entry.duration_ms or 0
    return milliseconds(took) if took >= _LEAST_SHOWN_MS else ""


def carry(entry: Entry) -> str:
    has_carry = (entry.carry_usd or 0) >= _LEAST_SHOWN_USD
    return f"carry {approx_money(entry.carry_usd)}" if has_carry else ""


def agent_total(entry: Entry) -> str:
    total = "subagent" if entry.agent_usd is None else f"{money(entry.agent_usd)} in all"
    return one_line(f"{entry.agent_type} {total}") if entry.agent_type else ""


def _what_happened(entry: Entry) -> Iterator[str | None]:
    plugin = None if entry.plugin == UNKNOWN_PLUGIN else entry.plugin
    if entry.kind is Kind.CALL:
        if entry.hook_action:
            yield f"{plugin or 'a hook'} {entry.hook_action} it"
        if entry.outcome != Outcome.OK and entry.hook_action in (None, "rewrote"):
            yield entry.outcome or "no result"
        return
    yield from (entry.name, plugin, entry.outcome)
    if entry.kind is Kind.COMPACTION and entry.tokens:
        after = "" if entry.tokens_after is None else f" → {compact(entry.tokens_after)}"
        yield f"{compact(entry.tokens)}{after} tokens"
    elif entry.tokens and entry.kind is not Kind.PROMPT:
        yield f"{'added ' * (entry.kind is Kind.HOOK)}~{compact(entry.tokens)} tokens"


def standing(entry: Entry) -> str:
    """Return why an entry is not simply this session's, or ""."""
    if entry.is_copied:
        return "Copied from an earlier session, which bears its cost"
    return "Rewound: billed, but no longer in the context" if entry.is_rewound else ""


def caveat(passage: Passage) -> str:
    """Return what a reader must know of a text that is not whole, or ""."""
    if passage.is_excerpt:
        return "excerpt, from the store" if passage.source is Source.STORE else "excerpt: too long"
    return _ABSENT.get(passage.source, "")


def gist(message: Message) -> str:
    """Return the one line that a folded entry shows of its text."""
    if message.result and message.result.text:
        if message.entry.hook_action in ("refused", "redirected"):
            return one_line(message.result.text[:1_000], 200)
        return one_line(error_line(message.result.text) or "")
    return one_line(message.body.text[:1_000], 200) if message.body else ""


def message_entries(messages: Iterable[Message]) -> Iterator[dict[str, object]]:
    """Yield the messages as JSON. A call's result is a message of its own, after the call."""
    for message in messages:
        entry = message.entry
        is_call = entry.kind is Kind.CALL
        row = {
            "id": entry.id,
            "kind": entry.kind,
            "role": _ROLES.get(entry.kind, "system"),
            "at": iso_timestamp(entry.at),
            **_passage_entry(message.body),
            "name": entry.name or None,
            "label": message.label or None,
            "diff": message.diff.text if message.diff else None,
            "images": message.images,
            "agent": entry.agent or None,
            "plugin": entry.plugin or None,
            **{name: getattr(entry, name) for name in _JSON_FIELDS},
            "rewound": entry.is_rewound,
            "copied": entry.is_copied,
        }
        yield row
        if is_call and message.result:
            ended = entry.source.result or entry.source.finished
            once = ("label", "diff", "request", "cost_usd", "carry_usd", "agent_type", "agent_usd")
            yield (
                row
                | dict.fromkeys(once)
                | {
                    "id": f"result:{entry.source.id}",
                    "kind": "result",
                    "role": "tool",
                    "at": iso_timestamp(ended.at),
                    **_passage_entry(message.result),
                }
            )


def _passage_entry(passage: Passage | None) -> dict[str, object]:
    if passage is None:
        return {"text": "", "source": None, "excerpt": False}
    return {"text": passage.text, "source": passage.source, "excerpt": passage.is_excerpt}
