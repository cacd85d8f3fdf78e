"""One line of a log as its reader sees it, with shortcuts for adding its events and texts."""

from collections.abc import Mapping
from typing import TypedDict

from .asides import Aside
from .calls import CallText
from .collector import Collector, TextKind, prompt_name
from .excerpt import clip
from .inferred_reports import ContentReader
from .measures import content_hash, estimate_tokens, texture_of
from .redaction import redact, secret_hint
from .types import (
    NO_HINT,
    AnyEvent,
    Context,
    ContextKind,
    HookHint,
    Injection,
    KeySeen,
    Notice,
    Prompt,
    SecretHint,
    Setting,
    SettingSeen,
    Title,
)

_MAX_SETTING_LENGTH = 255


class Envelope(TypedDict):
    """The fields that all events of one line share. See `LogEvent`."""

    at: float
    position: int
    agent: str
    line: str
    origin: str


class LogEntry:
    def __init__(
        self, collector: Collector, session: str, line_id: str, cwd: str, envelope: Envelope
    ) -> None:
        self.collector = collector
        self.rules = collector.rules
        self.session = session
        self.id = line_id
        self.cwd = cwd
        self.envelope = envelope
        self.at, self.agent = envelope["at"], envelope["agent"]

    @property
    def position(self) -> int:
        return self.envelope["position"]

    def add(self, event: AnyEvent) -> None:
        self.collector.add(self.session, event)

    def add_text(
        self, kind: TextKind, name: str, text: str, source: SecretHint | None = None
    ) -> None:
        """Store a text, and add an event for each provider's key in it."""
        keys = self.collector.add_text(self.session, kind, name, self.at, text, source)
        self._add_keys(keys, kind, name)

    def add_call_text(self, call: str, words: CallText) -> None:
        kind = TextKind.COMMAND
        text, longest, edits = words
        self.collector.add_edits(call, edits)
        keys = self.collector.add_text(self.session, kind, call, self.at, text, longest=longest)
        self._add_keys(keys, kind, call)

    def add_aside(self, kind: Aside, text: str = "") -> None:
        self.collector.add_aside(kind, self.position, self.at, text)

    def add_thinking(self, text: str) -> None:
        """Offer the model's thinking, and note the secrets in it."""
        self.scan_only(text)
        self.add_aside(Aside.THINKING, text)

    def scan_only(self, text: str) -> None:
        """Note the secrets in a text, and add no event for them."""
        if text:
            self.collector.scan(self.session, text)

    def scan_text(self, within: str, text: str, path: str = "") -> None:
        """Note the secrets in text that the model saw and that is not stored."""
        if text:
            keys = self.collector.scan(self.session, text, secret_hint(path)).keys
            self._add_keys(keys, within, redact(path) if keys else "")

    def scan_result(self, call: str, text: str, source: SecretHint | None) -> None:
        """Note the secrets in a result that is not stored, such as the lines around an edit."""
        self._add_keys(self.collector.scan(self.session, text, source).keys, TextKind.RESULT, call)

    def _add_keys(self, keys: Mapping[str, str], within: str, source: str) -> None:
        for key, name in keys.items():
            seen = KeySeen(
                id=f"{content_hash(key)}:{self.agent}",
                hash=content_hash(key),
                key_name=name,
                within=str(within),
                source=source,
                **self.envelope,
            )
            self.add(seen)

    def add_context(
        self,
        kind: ContextKind,
        tokens: int,
        name: str = "",
        changed_file: str = "",
        text: str = "",
        entries: tuple[tuple[str, int], ...] = (),
    ) -> None:
        """Add a `Context` event, unless it would say nothing. Of `text` it keeps the texture."""
        if tokens or changed_file:
            identity = f"{self.id}:{kind}:{name}" if name else f"{self.id}:{kind}"
            event = Context(
                id=identity,
                material=kind,
                tokens=tokens,
                name=name,
                changed_file=changed_file,
                texture=texture_of(text),
                entries=entries,
                **self.envelope,
            )
            self.add(event)
            if kind is ContextKind.BRIEF or name == Notice.TASK:
                self.add_aside(Aside.CONTEXT, text)

    def add_setting(self, known: dict[str, str], setting: Setting, value: object) -> None:
        """Add an event if the log states a setting anew. `known` has the values so far."""
        if isinstance(value, str) and value and known.get(setting) != value:
            known[setting] = value
            seen = SettingSeen(
                id=f"{self.id}:{setting}",
                position=self.position,
                agent=self.agent,
                setting=setting,
                value=clip(value, _MAX_SETTING_LENGTH),
            )
            self.add(seen)

    def add_prompt(self, text: str, tokens: int) -> None:
        """Add a prompt's event and text, and offer it as the session's title."""
        name, helper_of = prompt_name(text), self.rules.profiles.find_helper_owner(text, self.cwd)
        self.add(
            Prompt(
                id=self.id,
                tokens=tokens,
                text=name,
                helper_of=helper_of,
                texture=texture_of(text),
                **self.envelope,
            )
        )
        self.add_text(TextKind.PROMPT, name, text)
        title = Title(id="prompt", at=self.at, position=self.position, text=text)
        self.collector.offer_title(self.session, title)

    def add_injection(
        self, text: str, hook: str, part: int, spilled: bool = False, hint: HookHint = NO_HINT
    ) -> Injection:
        """Add text that a hook put before the model, with the plugin that a profile finds in it."""
        plugin, mark, _ = self.rules.profiles.find_injection(text) or ("", None, 0)
        profile = self.rules.profiles.by_name.get(plugin)
        contents = [each for each in profile.content if mark in each.injections] if profile else []
        reader = ContentReader(plugin, text, keep_words=self.rules.keep_text)
        injection = Injection(
            id=f"{self.id}:{part}",
            hook=hook,
            tokens=estimate_tokens(text),
            plugin=plugin,
            mark=mark,
            spilled=spilled,
            hint=hint,
            inferred=reader.read(contents),
            texture=texture_of(text),
            **self.envelope,
        )
        self.add(injection)
        self.add_aside(Aside.INJECTION, text)
        return injection
