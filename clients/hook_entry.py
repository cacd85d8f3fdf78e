"""One payload of our hook as a client's reader sees it, with shortcuts for adding its events."""

from msgspec import Struct

from ..events.calls import CallText
from ..events.collector import Collector, TextKind
from ..events.measures import content_hash
from ..events.redaction import redact
from ..events.types import MAIN, CallStarted, Lifecycle, SessionMetadata, Step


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

    def add_step(self, step: Step, detail: str) -> None:
        # A spool file that is taken twice has the same time and content.
        identity = f"{self.at:.6f}-{content_hash(self.data)}"
        event = Lifecycle(id=identity, at=self.at, agent=self.agent, step=step, detail=detail)
        self.collector.add(self.session, event)

    def add_call(self, started: CallStarted, words: CallText) -> None:
        self.collector.add(self.session, started)
        kind, (text, longest) = TextKind.COMMAND, words
        self.collector.add_text(self.session, kind, started.id, self.at, text, longest=longest)

    def add_place(self, client: str, cwd: str, log: str) -> None:
        place = SessionMetadata(id="hook", at=self.at, client=client, cwd=redact(cwd), log=log)
        self.collector.add(self.session, place)
