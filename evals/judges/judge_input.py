"""What each judge reads: passages of a session's stored, redacted text, cut to a size limit."""

import json
from collections.abc import Iterable, Iterator, Sequence
from sqlite3 import Connection
from typing import NamedTuple

from msgspec import Struct

from ...events.collector import TextKind, text_key
from ...events.excerpt import clip
from ...events.measures import content_hash
from ...events.report_reader import chunk_name
from ...events.reports import HandoffReport, PackReport, PlanReport
from ...events.types import MAIN, Injection, Prompt, Reply
from ...queries.sessions import count_sessions
from ...signals.analysis.plan_history import NO_PLAN, PlanHistory, plan_history
from ...signals.analysis.plugin_reports import reports
from ...signals.analysis.task_files import NO_GROUND_TRUTH, NO_PACK, ground_truth, pack
from ...signals.analysis.timeline import main_thread
from ...signals.session import SignalConfig
from ...store.filters import Filters
from ...store.replay import load_analysis

SECTION_CHARACTERS = 24_000

_MIN_PASSAGE_LENGTH = 400
_MAX_SOURCE_LENGTH = 120
_HANDOFF_PASSAGES = 30  # From each side of a handoff.


class NothingToJudgeError(Exception):
    """The session lacks what this judge needs. The message says what."""


class Passage(NamedTuple):
    source: str
    text: str
    """The text, or "" if it is not stored."""


class JudgeInput(Struct, frozen=True):
    """The passages that one judge is given, in named sections."""

    sections: dict[str, list[Passage]]
    partial: bool
    """Whether some text was cut or is not stored."""
    other_session: str | None = None

    @classmethod
    def of(cls, other_session: str | None = None, **whole: Sequence[Passage]) -> "JudgeInput":
        sections = {name: _cut_to_size(passages) for name, passages in whole.items()}
        partial = any(sections[name] != list(passages) for name, passages in whole.items())
        return cls(sections, partial, other_session)

    @property
    def as_table(self) -> dict[str, list[dict[str, str]]]:
        return {name: [each._asdict() for each in own] for name, own in self.sections.items()}

    @property
    def as_json(self) -> str:
        """The sections as JSON, which no passage can break out of."""
        # The client would attach the file that an @ in a prompt names.
        return json.dumps(self.as_table, ensure_ascii=False, indent=1).replace("@", "\\u0040")

    @property
    def hash(self) -> str:
        return content_hash(self.as_json)

    def contains(self, quote: str, section: str | None = None) -> bool:
        """Return whether one passage contains the quote, ignoring line breaks and indentation."""
        wanted = collapse_spaces(quote)
        chosen = [self.sections[section]] if section else self.sections.values()
        return any(wanted in collapse_spaces(each.text) for passages in chosen for each in passages)


def collapse_spaces(text: str) -> str:
    return " ".join(text.split())


def _cut_to_size(passages: Sequence[Passage]) -> list[Passage]:
    """Fit a section into its limit: shorten long passages, then drop those in the middle."""
    kept = [Passage(each.source[-_MAX_SOURCE_LENGTH:], each.text) for each in passages if each.text]
    longest = SECTION_CHARACTERS
    while longest > _MIN_PASSAGE_LENGTH and _size(kept, longest) > SECTION_CHARACTERS:
        longest = max(longest * 9 // 10, _MIN_PASSAGE_LENGTH)
    if _size(kept, longest) > SECTION_CHARACTERS:
        head, tail = _count_fitting(kept, longest), _count_fitting(kept[::-1], longest)
        gap = Passage(f"{len(kept) - head - tail} passages left out", "…")
        kept = [*kept[:head], gap, *kept[-tail:]]
    return [
        each._replace(text=clip(each.text, longest)) if len(each.text) > longest else each
        for each in kept
    ]


def _size(passages: Sequence[Passage], longest: int) -> int:
    markup = len('{"source": "", "text": ""},') + 12
    return sum(markup + len(each.source) + min(len(each.text), longest) for each in passages)


def _count_fitting(passages: Sequence[Passage], longest: int) -> int:
    """Return how many of the first passages fit in half a section."""
    count = 0
    while _size(passages[: count + 1], longest) <= SECTION_CHARACTERS // 2:
        count += 1
    return count


Timed = tuple[float, Passage]


class SessionText:
    """A stored session's text as passages, each with its time."""

    def __init__(self, db: Connection, session_id: str, signal_config: SignalConfig) -> None:
        self.db = db
        self.analysis = load_analysis(db, session_id, signal_config)
        self.session = self.analysis.session

    def load(self, kind: TextKind, name: str) -> str:
        return self.analysis.text(text_key(kind, name)) or ""

    def prompts(self) -> Iterator[Timed]:
        for prompt in self.session.all(Prompt):
            if prompt.agent == MAIN:
                yield prompt.at, Passage("user", self.load(TextKind.PROMPT, prompt.text))

    def replies(self) -> Iterator[Timed]:
        for reply in self.session.all(Reply):
            if reply.agent == MAIN and reply.words:
                yield reply.at, Passage("agent", self.load(TextKind.REPLY, reply.id))

    def calls(self) -> Iterator[Timed]:
        """Yield the main agent's calls, with the results of checks, which show if it succeeded."""
        for call in self.analysis.calls:
            if call.agent == MAIN and not call.input.plan:
                source = f"call: {call.outcome or 'running'}"
                yield call.at, Passage(source, self.load(TextKind.COMMAND, call.id))
                if call.input.verifies and (result := self.load(TextKind.RESULT, call.id)):
                    yield call.at, Passage("its result", result)

    def conversation(self) -> list[Timed]:
        return [*self.prompts(), *self.replies(), *self.calls()]

    def chunks(self) -> Iterator[Timed]:
        for event, report in reports(self.analysis, PackReport):
            for number, chunk in enumerate(report.chunks):
                text = self.load(TextKind.REPORT, chunk_name(event.id, number))
                yield event.at, Passage(chunk.path, text)

    def injections(self, hook: str | None = None) -> Iterator[Timed]:
        for each in self.session.all(Injection):
            if each.agent == MAIN and hook in (None, each.hook):
                yield each.at, Passage(f"{each.hook} hook", self.load(TextKind.SUMMARY, each.id))


def in_order(timed: Iterable[Timed], since: float = 0) -> list[Passage]:
    return [passage for at, passage in sorted(timed, key=lambda each: each[0]) if at >= since]


def faithfulness_input(text: SessionText) -> JudgeInput:
    injected = [*text.chunks(), *text.injections()]
    if not injected:
        raise NothingToJudgeError("No plugin injected context.")
    context = _require_text("the injected context", in_order(injected))
    since = min(at for at, passage in injected if passage.text)
    if not (replies := in_order(text.replies(), since)):
        raise NothingToJudgeError("The agent wrote nothing after the context was injected.")
    return JudgeInput.of(context=context, replies=_require_text("the replies", replies))


def intent_input(text: SessionText) -> JudgeInput:
    packed, known = text.analysis.get(pack), text.analysis.get(ground_truth)
    if not packed:
        raise NothingToJudgeError(NO_PACK)
    if not known.files:
        raise NothingToJudgeError(NO_GROUND_TRUTH)
    task = _require_text("the request", in_order(text.prompts())[:1])
    task.append(Passage("relevant files", "\n".join(sorted(known.files))))
    if known.name:
        task.append(Passage("name", known.name))
    selected = Passage("selected files", "\n".join(sorted(packed.selected)))
    chosen = _require_text("the pack", [selected, *in_order(text.chunks())])
    return JudgeInput.of(task=task, pack=chosen)


def plan_input(text: SessionText) -> JudgeInput:
    history = text.analysis.get(plan_history)
    if not history.versions:
        raise NothingToJudgeError(NO_PLAN)
    planned_at = history.versions[0].at
    calls = [call for call in main_thread(text.analysis).calls if call.at >= planned_at]
    if all(call.input.plan for call in calls):
        raise NothingToJudgeError("No work followed the plan.")
    checks = [call for call in calls if call.input.verifies and call.ran]
    if checks and not checks[-1].passed:
        raise NothingToJudgeError("The last check failed, so no path has succeeded.")
    asked = [each for each in text.prompts() if each[0] < planned_at]
    return JudgeInput.of(
        task=_require_text("the request", in_order(asked)),
        plan=_require_text("the first plan", _first_plan(text, history)),
        path=_require_text("the work", in_order(text.conversation(), planned_at)),
    )


def continuity_input(text: SessionText) -> JudgeInput:
    received = [each for each in reports(text.analysis, HandoffReport) if each.report.from_session]
    if not received:
        raise NothingToJudgeError("The session received no handoff.")
    event, origin = received[0].event, received[0].report.from_session or ""
    if not count_sessions(text.db, Filters(sessions=(origin,))):
        raise NothingToJudgeError("The session that left the handoff is not stored.")
    earlier = SessionText(text.db, origin, text.session.config).conversation()
    before = in_order(each for each in earlier if each[0] <= event.at)
    return JudgeInput.of(
        other_session=origin,
        earlier=_require_text("the earlier session", before[-_HANDOFF_PASSAGES:]),
        handoff=[each for each in in_order(text.injections("SessionStart")) if each.text][:3],
        later=_require_text("this session", in_order(text.conversation())[:_HANDOFF_PASSAGES]),
    )


def _first_plan(text: SessionText, history: PlanHistory) -> list[Passage]:
    at = history.versions[0].at
    if history.reported:
        events = [event for event, _ in reports(text.analysis, PlanReport) if event.at == at]
        texts = [text.load(TextKind.REPORT, chunk_name(event.id, 0)) for event in events]
    else:
        calls = [c for c in main_thread(text.analysis).calls if c.input.plan and c.succeeded]
        texts = [text.load(TextKind.COMMAND, call.id) for call in calls if call.at <= at]
    return [Passage("plan", text) for text in texts]


def _require_text(what: str, passages: list[Passage]) -> list[Passage]:
    if not any(passage.text for passage in passages):
        raise NothingToJudgeError(f"No text of {what} is stored.")
    return passages
