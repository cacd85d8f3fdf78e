"""One payload of our hook as a client's reader sees it, with shortcuts for adding its events."""

from msgspec import Struct

from ..events.calls import CallText
from ..events.collector import Collector, TextKind, prompt_name
from ..events.measures import content_hash
from ..events.redaction import redact
from ..events.types import MAIN, AnyEvent, CallStarted, Lifecycle, SessionMetadata, Step, Title


class HookEntry(Struct):
    collector: Collector
    data: bytes
    at: float
    """When the hook ran, since a payload has no time of its own."""
    session: str
    agent: str = MAIN

    def __post_init__(self) -> None:
        if not self.session:
            raise ValueError("the payload has no session_id")

    def add(self, event: AnyEvent) -> None:
        self.collector.add(self.session, event)

    def lifecycle(self, step: Step, detail: str) -> Lifecycle:
        # A spool file that is taken twice has the same time and content.
        identity = f"{self.at:.6f}-{content_hash(self.data)}"
        return Lifecycle(id=identity, at=self.at, agent=self.agent, step=step, detail=detail)

    def add_call(self, started: CallStarted, words: CallText) -> None:
        self.add(started)
        kind, (text, longest, _) = TextKind.COMMAND, words
        self.collector.add_text(self.session, kind, started.id, self.at, text, longest=longest)

    def add_prompt(self, text: str) -> None:
        """Add what the user typed, for search and as a title. A subagent's prompt is neither."""
        if self.agent == MAIN:
            self.collector.add_text(self.session, TextKind.PROMPT, prompt_name(text), self.at, text)
            self.collector.offer_title(self.session, Title(id="hook", at=self.at, text=text))

    def add_place(self, client: str, cwd: str, log: str) -> None:
        self.add(SessionMetadata(id="hook", at=self.at, client=client, cwd=redact(cwd), log=log))
