"""What a reader is given (`Rules`), and where it puts what it finds (`Collector`)."""

import re
from abc import ABC, abstractmethod
from collections import defaultdict
from collections.abc import Iterable, Mapping
from enum import StrEnum

from msgspec import Struct
from msgspec.structs import replace

from ..core.config import Config
from .asides import Aside, Edit
from .excerpt import clip, shorten, shorten_result, whole_words
from .measures import content_hash
from .patterns import pattern
from .profile import Profiles
from .redaction import Scanned, scan
from .types import AnyEvent, SecretHint, Title

READER_VERSION = 8
"""The readers' version. Raise it when they take different facts: logs are then read again."""

MAX_TEXT_LENGTH = 8_000
_MAX_TITLE_LENGTH = 120
_PLUGIN_OF_A_COMMAND = re.compile(r"\A/[\w.:-]{1,200}:")
# A choice from a menu, a greeting or a go-ahead: no word of three letters, or only such as these.
_VAGUE = re.compile(
    r"(?:[\W\d_]|(?:[a-z]{1,2}|yes|yep|yeah|nope|okay|sure|please|thanks|continue|proceed|resume"
    r"|ahead|again|try|hey|hello|test|exit|quit|clear|option|and|both|all|that|this)\b)*+",
    re.IGNORECASE,
)


class TextKind(StrEnum):
    PROMPT = "prompt"
    REPLY = "reply"
    COMMAND = "command"
    RESULT = "result"
    ERROR = "error"
    SUMMARY = "summary"
    """The summary of a compaction, or a plugin's restore after one."""
    REPORT = "report"


_MAX_LENGTHS = {TextKind.PROMPT: 1_000_000, TextKind.REPLY: 1_000_000, TextKind.SUMMARY: 100_000}


class Text(Struct, array_like=True, gc=False):
    """Redacted text for search and for evidence. The hook and the log give it the same key."""

    session: str
    key: str
    kind: TextKind
    at: float
    body: str


class Problem(Struct, array_like=True, gc=False):
    """A payload or line that could not be read."""

    line: int
    reason: str
    sample: str


class Rules:
    """The user's choices that decide which facts and text a reader takes."""

    def __init__(self, profiles: Profiles, config: Config) -> None:
        patterns = config.signals.verification_patterns
        self.profiles = profiles
        self.keep_text = config.store.text
        self.verifications = [pattern(source) for source in patterns]
        self.version = content_hash(repr((READER_VERSION, profiles.version, patterns)))


class Collector:
    """Collects what readers find. All text passes through here, and is redacted on the way."""

    counts_only = False
    """Whether a reader may leave out all that does not bear on a session's totals or title."""

    def __init__(self, rules: Rules) -> None:
        self.rules = rules
        self.events: list[tuple[str, AnyEvent]] = []
        self.texts: list[Text] = []
        self.problems: list[Problem] = []
        self.secrets: dict[str, dict[str, str]] = defaultdict(dict)
        """For each session, the secrets to mask wherever it repeats them, each with its kind."""
        self.pending_prompts: dict[str, str] = {}
        """Prompts, by name, that are stored only if a later line shows that they were sent."""
        self._offered: dict[tuple[str, str], tuple[int, float]] = {}

    def add(self, session: str, event: AnyEvent) -> None:
        self.events.append((session, event))

    def extend(self, session: str, events: Iterable[AnyEvent]) -> None:
        self.events.extend((session, event) for event in events)

    def scan(self, session: str, text: str, source: SecretHint | None = None) -> Scanned:
        """Redact a session's text, and note its secrets."""
        scanned = scan(text, source)
        if scanned.values and self.rules.keep_text:
            self.secrets[session].update(scanned.values)
        return scanned

    def add_text(
        self,
        session: str,
        kind: TextKind,
        name: str,
        at: float,
        text: str,
        source: SecretHint | None = None,
        longest: int = MAX_TEXT_LENGTH,
    ) -> Mapping[str, str]:
        """Store a text, redacted and shortened. Return the providers' keys that it held."""
        if not text or text.isspace():
            return {}
        body, _, keys = self.scan(session, text, source)
        if self.rules.keep_text:
            if kind in (TextKind.RESULT, TextKind.ERROR):
                body = shorten_result(body, failed=kind is TextKind.ERROR)
            else:
                body = shorten(body, _MAX_LENGTHS.get(kind, longest))
            self.texts.append(Text(session, text_key(kind, name), kind, at, body))
        return keys

    def add_aside(self, kind: Aside, position: int, at: float, text: str) -> None:
        """Offer text that is never stored. Only the collector that `read` uses takes it."""

    def add_edits(self, call: str, edits: Iterable[Edit]) -> None:
        """Offer a call's edits likewise. They are worked out only if they are taken."""

    def add_title(self, session: str, title: Title) -> None:
        if self.rules.keep_text and (short := shorten_title(clip(title.text, MAX_TEXT_LENGTH))):
            self.add(session, replace(title, text=short))

    def offer_title(self, session: str, title: Title) -> None:
        """Offer a prompt as the title. The first offer wins, so vague prompts compete apart."""
        if is_vague(title.text):
            title = replace(title, id=f"{title.id}:vague")
        key, place = (session, title.id), (title.position, title.at)
        if title.text.strip() and place <= self._offered.setdefault(key, place):
            self.add_title(session, title)

    def add_problem(self, line: int, reason: str, data: bytes, limit: int = 400) -> None:
        """Note a line that could not be read, with a redacted sample. Line 0 is the whole file."""
        sample = clip(data.decode(errors="replace"), limit) if self.rules.keep_text else ""
        # The reason is redacted too: a decoder's message can quote the bad value.
        self.problems.append(Problem(line, clip(reason, 200), sample))


class UnredactedCollector(Collector, ABC):
    """Hands each text to `keep` as the log has it. Whoever shows one must redact it first."""

    @abstractmethod
    def keep(self, kind: TextKind, key: str, text: str) -> None: ...

    def scan(self, session: str, text: str, source: SecretHint | None = None) -> Scanned:
        return Scanned("", {}, {})

    def add_text(
        self,
        session: str,
        kind: TextKind,
        name: str,
        at: float,
        text: str,
        source: SecretHint | None = None,
        longest: int = 0,
    ) -> Mapping[str, str]:
        self.keep(kind, text_key(kind, name), text)
        return {}


class CountingCollector(UnredactedCollector):
    """Takes what totals need, and stores no text but titles."""

    counts_only = True

    def __init__(self, rules: Rules, room: int = 0) -> None:
        super().__init__(rules)
        self.unscanned: list[str] = []
        """The texts, which may name a secret that the title holds."""
        self.room = room
        """For how many more characters of them. Below 0, some were left out."""

    def keep(self, kind: TextKind, key: str, text: str) -> None:
        self.scan("", text)

    def scan(self, session: str, text: str, source: SecretHint | None = None) -> Scanned:
        self.room -= len(text)
        if text and self.room >= 0:
            self.unscanned.append(text)
        return super().scan(session, text)


def shorten_title(text: str) -> str:
    words = " ".join(text.split())
    if len(words) <= _MAX_TITLE_LENGTH:
        return words
    return whole_words(words, 0, _MAX_TITLE_LENGTH - 1).rstrip() + "…"


def is_vague(prompt: str) -> bool:
    """Return whether a prompt says nothing of the work, like "2", "q" or "yes please"."""
    return len(prompt) < _MAX_TITLE_LENGTH and _VAGUE.fullmatch(prompt) is not None


def text_key(kind: TextKind, name: str) -> str:
    # A call has one result, whether or not the hook and the log agree that it failed.
    return f"{TextKind.RESULT if kind is TextKind.ERROR else kind}:{name}"


def summary_key(context_id: str) -> str:
    """Return the key of a compaction's summary, given the id of its `Context` event."""
    return text_key(TextKind.SUMMARY, context_id.rpartition(":")[0])


def prompt_name(text: str) -> str:
    """Return a hash of a prompt's words. It names the text, since a hook lacks the log's id."""
    # The log spells a plugin's command in full, and the hook as it was typed.
    return content_hash(_PLUGIN_OF_A_COMMAND.sub("/", text.strip()))
