"""A stored session's text as passages, in the order in which it happened."""

from collections.abc import Iterable, Iterator
from sqlite3 import Connection

from ctxstats.evals.judges.material import Passage
from ctxstats.events.collector import TextKind, text_key
from ctxstats.events.report_reader import chunk_name
from ctxstats.events.reports import PackReport
from ctxstats.events.types import MAIN, Injection, Prompt, Reply
from ctxstats.signals.analysis.plugin_reports import reports
from ctxstats.signals.records import Call
from ctxstats.signals.session import SignalConfig
from ctxstats.store.replay import load_sheet

Timed = tuple[float, Passage]


class Stored:
    def __init__(self, db: Connection, session_id: str, signal_config: SignalConfig) -> None:
        self.db = db
        self.analysis = load_sheet(db, session_id, signal_config)
        self.session = self.analysis.session

    def text(self, kind: TextKind, name: str) -> str:
        return self.analysis.text(text_key(kind, name)) or ""

    def prompts(self) -> Iterator[Timed]:
        for prompt in self.session.all(Prompt):
            if prompt.agent == MAIN:
                yield prompt.at, Passage("user", self.text(TextKind.PROMPT, prompt.text))

    def replies(self) -> Iterator[Timed]:
        for reply in self.session.all(Reply):
            if reply.agent == MAIN and reply.words:
                yield reply.at, Passage("agent", self.text(TextKind.REPLY, reply.id))

    def calls(self) -> Iterator[Timed]:
        """With the results of checks, which show whether the work succeeded."""
        for call in self.session.all(Call):
            if call.agent == MAIN and not call.input.plan:
                source = f"call: {call.outcome or 'running'}"
                yield call.at, Passage(source, self.text(TextKind.COMMAND, call.id))
                if call.input.verifies and (result := self.text(TextKind.RESULT, call.id)):
                    yield call.at, Passage("its result", result)

    def conversation(self) -> list[Timed]:
        return [*self.prompts(), *self.replies(), *self.calls()]

    def chunks(self) -> Iterator[Timed]:
        for event, pack in reports(self.analysis, PackReport):
            for number, chunk in enumerate(pack.chunks):
                text = self.text(TextKind.REPORT, chunk_name(event.id, number))
                yield event.at, Passage(chunk.path, text)

    def injections(self, hook: str | None = None) -> Iterator[Timed]:
        for each in self.session.all(Injection):
            if each.agent == MAIN and hook in (None, each.hook):
                yield each.at, Passage(f"{each.hook} hook", self.text(TextKind.SUMMARY, each.id))


def in_order(timed: Iterable[Timed], since: float = 0) -> list[Passage]:
    return [passage for at, passage in sorted(timed, key=lambda each: each[0]) if at >= since]
