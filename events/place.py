"""Where a log line stands: the envelope that all its events share."""

from typing import TypedDict

from .harvest import Harvest, TextKind, prompt_name
from .types import AnyEvent, Context, Material, Prompt, Title


class Envelope(TypedDict):
    at: float
    position: int
    agent: str
    line: str
    origin: str


class Place:
    """One line's session and envelope, and the harvest that its findings go to."""

    __slots__ = ("cwd", "envelope", "harvest", "id", "rules", "session")

    def __init__(
        self, harvest: Harvest, session: str, line_id: str, cwd: str, envelope: Envelope
    ) -> None:
        self.harvest = harvest
        self.rules = harvest.rules
        self.session = session
        self.id = line_id
        self.cwd = cwd
        self.envelope = envelope

    def add(self, event: AnyEvent) -> None:
        self.harvest.add(self.session, event)

    def keep(self, kind: TextKind, name: str, text: str) -> None:
        self.harvest.keep(self.session, kind, name, self.envelope["at"], text)

    def context(self, material: Material, tokens: int, name: str = "") -> None:
        if tokens:
            identity = f"{self.id}:{material}:{name}" if name else f"{self.id}:{material}"
            self.add(
                Context(id=identity, material=material, tokens=tokens, name=name, **self.envelope)
            )

    def prompt(self, text: str, tokens: int) -> None:
        at, position = self.envelope["at"], self.envelope["position"]
        name, helper_of = prompt_name(text), self.rules.profiles.helped(text, self.cwd)
        self.add(Prompt(id=self.id, tokens=tokens, text=name, helper_of=helper_of, **self.envelope))
        self.keep(TextKind.PROMPT, name, text)
        # Every prompt offers itself under one key, and the first one wins.
        self.harvest.title(self.session, Title(id="prompt", at=at, position=position, text=text))
