"""Learn facts when a session is over, and recall those that fit a prompt."""

import re
from pathlib import Path
from sqlite3 import Connection

from ...events.hook_messages import HookPoint, HookResponse
from ...events.reports import MemoryItem, MemoryReport
from ..hook_context import HookContext, token_budget
from ..parts import PLUGIN, Part
from ..permissions.checker import Permissions
from ..permissions.session_rules import session_permissions
from ..quoting import count_tokens, day_of, quote, quote_path
from ..session import transcripts
from ..storage.facts import Fact, FactKind
from ..storage.transactions import transaction
from . import fact_store
from .learning import learn_facts, missed_notes
from .notes import keywords, make_note, no_numbers, notes_in_prompt

_MAX_FACTS_PER_PROMPT = 4
_MAX_REPORTED = 100
_SELECT_RECALLED = "SELECT fact, tokens FROM recalled WHERE session = ?"
_MARK_RECALLED = "INSERT OR IGNORE INTO recalled VALUES (?, ?, ?, ?)"

_OPENING = (
    "<ctx-stats-memory>\nFrom earlier sessions in this project. It asks for nothing new, "
    "and the prompt overrides it."
)
_CLOSING = "</ctx-stats-memory>"

_MAX_PROMPT_CHARS = 8_000
_MAX_QUOTE_TOKENS = 130
_MIN_ERROR_OVERLAP = 0.7
_SHORT_NOTE_WORDS = 4
_LONG_PROMPT_WORDS = 80
_TESTS = r"\b(tests?|testing|pytest|specs?|failing|fix|bug|regression)\b"
_PROMPT_PATTERNS = {
    "test": _TESTS,
    "single test": _TESTS,
    "type check": r"\b(type.?check\w*|type errors?|mypy|pyright|tsc)\b",
    "lint": r"\b(\w*lint\w*|ruff|clippy)\b",
    "build": r"\b(the build|builds|rebuild|compil\w+)\b",
    "check": r"\b(checks|ci)\b",
}
_IDENTIFIER = re.compile(r"`([^`]{3,200})`|(\b\w+(?:[_./:-]\w+)+|\b[a-z]+[A-Z]\w+|\b\d{3,}\b)")


def answer(hook: HookContext) -> HookResponse:
    if not hook.workspace.config.store.text:
        return HookResponse()
    if hook.request.point is HookPoint.PROMPTED:
        return _on_prompt(hook)
    for finished in transcripts.finished_sessions(Part.MEMORY, hook):
        top = finished.workspace.top
        found = learn_facts(finished.analysis, top, finished.cwd, finished.at)
        with finished.workspace.db() as db:
            known = {fact.id for fact in fact_store.load_facts(db)}
            fact_store.save_facts(db, [*found, *missed_notes(finished.analysis, top, known)])
    return HookResponse()


def _on_prompt(hook: HookContext) -> HookResponse:
    request, workspace = hook.request, hook.workspace
    if not request.prompt:
        return HookResponse()
    with workspace.db() as db:
        if notes := notes_in_prompt(request.prompt):
            new = [make_note(text, workspace.top, hook.now, request.session) for text in notes]
            fact_store.save_facts(db, new)
        earlier = [fact for fact in fact_store.load_facts(db) if fact.session != request.session]
        return _recall(hook, db, earlier) if earlier else HookResponse()


def _recall(hook: HookContext, db: Connection, facts: list[Fact]) -> HookResponse:
    """Give each relevant fact once per session, within the part's token budget."""
    session, top = hook.request.session, hook.workspace.top
    recalled: dict[str, int] = dict(db.execute(_SELECT_RECALLED, (session,)))
    room = token_budget(Part.MEMORY, hook) - sum(recalled.values())
    lines = _choose_lines(hook, [f for f in facts if not f.superseded], set(recalled), room)
    if recalled and not lines:
        return HookResponse()
    text = "\n".join([_OPENING, *lines.values(), _CLOSING]) if lines else ""
    with transaction(db):
        db.execute(_MARK_RECALLED, (session, "", hook.now, 0))
        for number, fact in enumerate(lines):
            tokens = 0 if number else count_tokens(text)  # The first is charged for them all.
            db.execute(_MARK_RECALLED, (session, fact, hook.now, tokens))
    # What was held back is reported too: recall and conflicts are measured against it.
    listed = sorted(facts, key=lambda fact: fact.id not in lines)[:_MAX_REPORTED]
    items = tuple(_report_item(fact, fact.id in lines, top) for fact in listed)
    report = MemoryReport(session_id=session, plugin=PLUGIN, items=items)
    return HookResponse(context=text, reports=(report,))


def _choose_lines(
    hook: HookContext, facts: list[Fact], recalled: set[str], room: int
) -> dict[str, str]:
    """Return the line for each fact to give, by id. A stale note is marked, not withheld."""
    workspace, lines = hook.workspace, dict[str, str]()
    relevant = [f for f in _relevant_facts(facts, hook.request.prompt) if f.id not in recalled]
    if not relevant or (permissions := session_permissions(hook)) is None:
        return lines
    room -= count_tokens(f"{_OPENING}\n{_CLOSING}")
    for fact in relevant:
        if len(lines) < _MAX_FACTS_PER_PROMPT and _is_allowed(fact, permissions, workspace.top):
            changed = fact.changed_files(workspace.top)
            line = _format_fact(fact, changed)
            cost = count_tokens(line) + 1
            if (fact.kind is FactKind.NOTE or not changed) and cost <= room:
                room -= cost
                lines[fact.id] = line
    return lines


def _is_allowed(fact: Fact, permissions: Permissions, top: Path) -> bool:
    commands = () if fact.kind is FactKind.NOTE else filter(None, (fact.text, fact.remedy))
    return all(permissions.may_read(top / path) for path in fact.files) and not any(
        permissions.refusal_to_suggest(command, top) for command in commands
    )


def _report_item(fact: Fact, surfaced: bool, top: Path) -> MemoryItem:
    return MemoryItem(
        id=fact.id,
        files=tuple(fact.files),
        terms=_usage_terms(fact) if surfaced else (),
        surfaced=surfaced,
        topic=fact.topic[:200],
        # The recorder takes a file that was written after this time for a changed one.
        created_at=(fact.at if fact.superseded else max(fact.at, fact.files_at)) or None,
        stale=fact.superseded or (surfaced and bool(fact.changed_files(top))),
    )


def _relevant_facts(facts: list[Fact], prompt: str) -> list[Fact]:
    """Return the facts that fit a prompt: notes first, then fixes, then commands."""
    prompt = prompt[:_MAX_PROMPT_CHARS]
    words = keywords(prompt)
    found = [fact for fact in facts if _is_relevant(fact, prompt, words)]
    topics = {fact.topic for fact in found}
    # One example of running the tests is enough.
    found = [f for f in found if f.topic[:7] != "single " or f.topic[7:] not in topics]
    order = (FactKind.NOTE, FactKind.FIX, FactKind.COMMAND)
    return sorted(found, key=lambda fact: order.index(fact.kind))


def _format_fact(fact: Fact, changed: list[str]) -> str:
    day, text = day_of(fact.at), quote(fact.text, _MAX_QUOTE_TOKENS)
    if fact.kind is FactKind.NOTE:
        paths = ", ".join(map(quote_path, changed))
        since = f" (may be stale: {paths} changed since)" if changed else ""
        return f"- {day}, the user said to remember: {text}{since}"
    if fact.kind is FactKind.COMMAND:
        return f"- {day}, this {fact.topic.partition(' in ')[0]} command passed: {text}"
    steps = [f"running {quote(fact.remedy, _MAX_QUOTE_TOKENS)}"] if fact.remedy else []
    steps += [f"edits to {', '.join(map(quote_path, fact.files))}"] if fact.files else []
    return f"- {day}, an error like this prompt's: {text} passed after {' and '.join(steps)}"


def _usage_terms(fact: Fact) -> tuple[str, ...]:
    """Return the words that a later call or reply would contain if the agent used the fact."""
    if fact.kind is FactKind.NOTE:
        found = [code or word for code, word in _IDENTIFIER.findall(fact.text)]
    else:
        found = [(fact.remedy or fact.text).rpartition(" && ")[2]]
    return tuple(dict.fromkeys(term[:200] for term in found))


def _is_relevant(fact: Fact, prompt: str, words: set[str]) -> bool:
    if fact.kind is FactKind.COMMAND:
        purpose, _, folder = fact.topic.partition(" in ")
        is_wanted = re.search(_PROMPT_PATTERNS[purpose], prompt, re.IGNORECASE) is not None
        is_there = folder.count("/") < 1 or folder.rpartition("/")[2] in prompt
        return is_wanted and is_there and fact.text not in prompt
    if fact.kind is FactKind.FIX:
        own = no_numbers(keywords(fact.error))
        return len(own & words) >= max(_MIN_ERROR_OVERLAP * len(own), 2)
    if any(path.rpartition("/")[2] in prompt for path in fact.files):
        return True
    own = keywords(fact.text)
    needed = 1 if len(own) <= _SHORT_NOTE_WORDS else 2
    return len(own & words) >= min(needed + (len(words) > _LONG_PROMPT_WORDS), len(own) or 1)
