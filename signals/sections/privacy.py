"""The signal of which providers' keys went to the model."""

from collections.abc import Iterator

from ...events.collector import TextKind
from ...events.types import INJECTION, ContextKind, KeySeen, SessionMetadata
from ..declare import Analysis, Evidence, Type, call_label, file_label, signal
from ..reading import Reading, measured, unknown

_ORIGINS: dict[str, str] = {
    TextKind.PROMPT: "a prompt",
    TextKind.REPLY: "the agent's reply",
    TextKind.COMMAND: "the agent's call",
    TextKind.RESULT: "the result of",
    TextKind.ERROR: "the result of",
    TextKind.SUMMARY: "a summary or a hook's text",
    ContextKind.BRIEF: "a subagent's prompt",
    INJECTION: "a hook's text",
}


def _distinct_keys(analysis: Analysis) -> list[KeySeen]:
    first: dict[str, KeySeen] = {}
    for seen in sorted(analysis.session.all(KeySeen), key=lambda s: (s.at, s.position, s.id)):
        first.setdefault(seen.hash, seen)
    return list(first.values())


def _origin(analysis: Analysis, seen: KeySeen) -> str:
    """Say where a key came from, as in "the result of `cat .env`"."""
    if seen.within in (TextKind.COMMAND, TextKind.RESULT, TextKind.ERROR):
        call = analysis.session.call(seen.source)
        return f"{_ORIGINS[seen.within]} `{call_label(analysis, call)}`" if call else "a tool call"
    if seen.within in _ORIGINS:
        return _ORIGINS[seen.within]
    return file_label(analysis, seen.source) if seen.source else "text that the client added"


def key_evidence(analysis: Analysis) -> Iterator[Evidence]:
    for seen in analysis.get(_distinct_keys):
        yield Evidence(seen.at, f"{seen.key_name} in {_origin(analysis, seen)}")


@signal(
    "privacy.exposed_keys",
    Type.LIST,
    meaning="The kind of each provider's key that went to the model, and so should be rotated.",
    formula="Different keys in the prompts, results, files, hooks' text, calls and replies of the "
    "log. A key is a provider's token, a private key, or a random value of a variable such as "
    "MISTRAL_API_KEY. One that calls itself an example is left out.",
    pitfall="A key is not tried, so a revoked or made-up one counts too. Passwords, images, and "
    "text that the client does not log are not covered.",
    evidence=key_evidence,
)
def exposed_keys(analysis: Analysis) -> Reading:
    keys = analysis.get(_distinct_keys)
    if keys or any(each.reader > 1 for each in analysis.session.all(SessionMetadata)):
        return measured([each.key_name for each in keys])
    return unknown("No log of this session has been searched for keys.")
