"""Find what the user said to remember in a prompt, and tell when two notes contradict."""

import re
from pathlib import Path

from ...events.plain_text import without_hidden
from ...events.redaction import redact
from ..storage.facts import Fact, FactKind

MAX_NOTE_CHARS = 400

_MAX_PROMPT_CHARS = 1_500
_SENTENCE_END = re.compile(r"(?<=[.!?])(?<!\be\.g\.)(?<!\bi\.e\.) +|\n+")
_ASKS_TO_REMEMBER = re.compile(
    r"(?:(?:please|also|and|ok|okay|oh|btw|actually|now),? )*"
    r"(?:remember(?: this)?(?: for (?:next time|later|the future|future sessions))?"
    r"|for future (?:reference|sessions)|note for (?:next time|later|the future))"
    r"(?:[:,] *| (?:that|to) | (?=[\w`]))(?P<note>.+)",
    re.IGNORECASE,
)
_RECOLLECTS = re.compile(r"remember (when|how|what|why|where|me|us)\b", re.IGNORECASE)
_FOR_NOW = re.compile(
    r"\b(for now|this time|today|afterwards|(when|once) (you['’]re |you are )?(done|finished)"
    r"|this (task|session|change|pr|one))\b",
    re.IGNORECASE,
)
# What follows any of these may be somebody else's words.
_OPENS_A_PASTE = re.compile(
    r":(\s|$)|```|~~~|[<>\"“„«|]|^\s*([#$/*'‘\[{]|--|\d+[-:.]\d)|^\s{2,}"
    r"|\b(following|below|paste[ds]?|says|said|wrote|reads|here['’]s|here (is|are)"
    r"|summari[sz]e|translate|proofread|(at|read|review|explain|is) this|e-?mail|readme)\b",
    re.IGNORECASE,
)
_MARKUP = re.compile(r"```|</?[A-Za-z][\w-]*[ >]")
_PATH = re.compile(r"(?<![\w@+./-])[\w@+./-]*\w")
_LINKING_VERB = re.compile(r"\b(?:is|are|lives?|uses?|runs?|goes|with)\b|=", re.IGNORECASE)
_USE_FOR = re.compile(r"\buse \S+ (?:for|to|as) (.+)", re.IGNORECASE)
_REJECTED = re.compile(r"(?:, not|instead of|rather than|no longer) (\S+)", re.IGNORECASE)

_WORD = re.compile(r"[\u3040-\u30ff\u3400-\u9fff]+|[^\W_]{2,}|\d")
_SUFFIX = re.compile(r"(?<=\w{3})(ments?|ing|ed|es|e|(?<!s)s)$")
_STOP_WORDS = re.compile(
    "a[nst]|about|after|all|also|always|and|any|are|be|been|before|but|by|can|could|did|do|does"
    "|don|each|every|for|from|get|has|have|here|how|i[fnst]|instead|into|its|just|let|like|make"
    "|me|must|my|need|never|no|not|now|o[fnr]|only|our|please|project|remember|repo|should|so"
    "|some|than|that|the|their|them|then|there|these|they|this|to|up|us|use|used|uses|using|want"
    "|was|we|were|what|when|where|which|why|will|with|would|you|your"
)


def notes_in_prompt(prompt: str) -> list[str]:
    """Return what a prompt says to remember, in English.

    A hook is not told which text was pasted, so only the plain opening of a short prompt is
    trusted. A short paste that itself opens with "Remember" can't be told from typing.
    """
    notes: list[str] = []
    if len(prompt) > _MAX_PROMPT_CHARS:
        first, _, rest = prompt.partition("\n")
        is_line_then_paste = len(first) <= MAX_NOTE_CHARS and rest.lstrip().startswith("```")
        prompt = first if is_line_then_paste else ""
    opening = re.split(r"\n\s*\n", without_hidden(prompt).strip())[0]
    for sentence in _SENTENCE_END.split(re.sub(r"(?i)\A(remember:)\s+", r"\1 ", opening)):
        if asked := _ASKS_TO_REMEMBER.match(sentence):
            if _is_lasting(sentence) and not _MARKUP.search(sentence):
                notes.append(asked["note"].strip())
            sentence = sentence[-1]
        if _OPENS_A_PASTE.search(sentence):
            break
    return [text for text in notes if len(text) <= MAX_NOTE_CHARS and keywords(text)]


def make_note(
    text: str, top: Path, at: float, session: str | None, files: tuple[str, ...] = ()
) -> Fact:
    """Return a redacted note that depends on `files` and on the files that it names."""
    text = " ".join(redact(without_hidden(text)).split())
    named = (word.removeprefix("./") for word in _PATH.findall(text))
    paths = [*files, *(word for word in named if "." in word or "/" in word or word.istitle())]
    return Fact(kind=FactKind.NOTE, text=text, at=at, session=session).with_files(paths, top, at)


def contradicts(new: str, old: str) -> bool:
    """Return whether a new note plainly contradicts an old one. In doubt, both are kept."""
    ours, theirs = keywords(new), keywords(old)
    subject = _subject(new)
    if no_numbers(ours) == no_numbers(theirs) != set() and subject == _subject(old):
        return True
    rejected = keywords(" ".join(_REJECTED.findall(new)))
    if rejected and rejected <= theirs - keywords(" ".join(_REJECTED.findall(old))):
        return len(theirs - ours) <= 1
    is_specific = len(subject) > 1 or bool(_USE_FOR.search(new) or (ours & theirs) - subject)
    is_worded_alike = new.casefold().split()[:-1] == old.casefold().split()[:-1]
    is_specific = is_specific or (is_worded_alike and new.count(" ") > 2)
    return bool(subject) and subject == _subject(old) and is_specific


def _is_lasting(sentence: str) -> bool:
    is_question = sentence.rstrip().endswith(("?", ":"))
    return not (is_question or _RECOLLECTS.search(sentence) or _FOR_NOW.search(sentence))


def _subject(text: str) -> set[str]:
    """Return what a note is about: `staging port` for "the staging port is 8080"."""
    if purpose := _USE_FOR.search(text):
        return keywords(_REJECTED.sub("", purpose[1]))
    before, *after = _LINKING_VERB.split(text, maxsplit=1)
    # Much can be true of one file.
    return keywords(before) if after and not re.search(r"\w[./]\w", before) else set()


def no_numbers(words: set[str]) -> set[str]:
    return {word for word in words if not word.isdigit()}


def keywords(text: str) -> set[str]:
    """Return a text's stemmed words. Chinese and Japanese go by pairs of characters."""
    found: set[str] = set()
    for word in _WORD.findall(text.casefold()):
        if "\u3040" <= word[0] <= "\u9fff":
            found.update(word[n : n + 2] for n in range(len(word) - 1))
        elif not _STOP_WORDS.fullmatch(word):
            found.add(_SUFFIX.sub("", word))
    return found
