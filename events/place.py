"""Where a log line stands: the envelope that all its events share."""

from collections.abc import Mapping
from typing import TypedDict

from ctxstats.events.calls import Words
from ctxstats.events.harvest import Harvest, TextKind, prompt_name
from ctxstats.events.redaction import Holds, holds, redact
from ctxstats.events.sizes import digest
from ctxstats.events.types import AnyEvent, Context, KeySeen, Material, Prompt, Title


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

    @property
    def moment(self) -> tuple[float, str, int]:
        """The line's time, agent and position."""
        return self.envelope["at"], self.envelope["agent"], self.envelope["position"]

    def add(self, event: AnyEvent) -> None:
        self.harvest.add(self.session, event)

    def keep(self, kind: TextKind, name: str, text: str, source: Holds | None = None) -> None:
        keys = self.harvest.keep(self.session, kind, name, self.envelope["at"], text, source)
        self._add_keys(keys, kind, name)

    def keep_call(self, call: str, words: Words) -> None:
        at, kind = self.envelope["at"], TextKind.COMMAND
        keys = self.harvest.keep(self.session, kind, call, at, words.text, longest=words.longest)
        self._add_keys(keys, kind, call)

    def look_for_secrets(self, within: str, text: str, path: str = "") -> None:
        """Note the secrets in text that the model saw and that is not stored."""
        if text:
            keys = self.harvest.scan(self.session, text, holds(path)).keys
            self._add_keys(keys, within, redact(path) if keys else "")

    def look_into_result(self, call: str, text: str, source: Holds | None) -> None:
        """Note the secrets in a result that is not stored, such as the lines around an edit."""
        self._add_keys(self.harvest.scan(self.session, text, source).keys, TextKind.RESULT, call)

    def _add_keys(self, keys: Mapping[str, str], within: str, source: str) -> None:
        for key, name in keys.items():
            seen = KeySeen(
                id=f"{digest(key)}:{self.envelope['agent']}",
                digest=digest(key),
                key_name=name,
                within=str(within),
                source=source,
                **self.envelope,
            )
            self.add(seen)

    def context(
        self, material: Material, tokens: int, name: str = "", changed_file: str = ""
    ) -> None:
        if tokens or changed_file:
            identity = f"{self.id}:{material}:{name}" if name else f"{self.id}:{material}"
            self.add(
                Context(
                    id=identity,
                    material=material,
                    tokens=tokens,
                    name=name,
                    changed_file=changed_file,
                    **self.envelope,
                )
            )

    def prompt(self, text: str, tokens: int) -> None:
        at, position = self.envelope["at"], self.envelope["position"]
        name, helper_of = prompt_name(text), self.rules.profiles.helped(text, self.cwd)
        self.add(Prompt(id=self.id, tokens=tokens, text=name, helper_of=helper_of, **self.envelope))
        self.keep(TextKind.PROMPT, name, text)
        self.harvest.offer_title(
            self.session, Title(id="prompt", at=at, position=position, text=text)
        )
