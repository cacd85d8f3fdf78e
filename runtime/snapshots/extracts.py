"""Choosing which of the user's sentences fit in the restore."""

from collections.abc import Iterator
from itertools import groupby, islice, zip_longest

from ctxstats.runtime.snapshots.budget import shortened, tokens
from ctxstats.runtime.snapshots.requests import Force, Request, Sentence
from ctxstats.signals.analysis.losses import stems_of
from msgspec.structs import replace

_LONGEST_SENTENCE = 90
_OPENING = 60
_MOST_TRIED = 400
_LINE_COST = 6
_GAP_COST = 2
_SAME_SUBJECT = 0.5


def extracts(requests: list[Request], room: int) -> list[str]:
    """A line for each prompt that is quoted, oldest first."""
    rules = [each for request in requests for each in request.sentences if each.force]
    subjects = {rule: stems_of(rule.text) for rule in rules}
    chosen: dict[str, Sentence] = {}
    for wanted in islice(_by_worth(requests, rules), _MOST_TRIED):
        # A rule comes with the last word on its subject or not at all, lest a lifted one return.
        together = {each.text: _short(each) for each in (wanted, _last_word(wanted, subjects))}
        new = {text: each for text, each in together.items() if text not in chosen}
        prompts = {each.prompt for each in new.values()} - {s.prompt for s in chosen.values()}
        cost = sum(tokens(s.text) + _GAP_COST for s in new.values()) + _LINE_COST * len(prompts)
        if cost <= room:
            room -= cost
            chosen |= new
            chosen |= {text: each for text, each in together.items() if each > chosen[text]}
    by_prompt = groupby(sorted(chosen.values()), lambda each: each.prompt)
    return [_line(list(sentences), requests[number - 1]) for number, sentences in by_prompt]


def _by_worth(requests: list[Request], rules: list[Sentence]) -> Iterator[Sentence]:
    """The latest request and the first, the rules, then the other requests, then the detail."""
    telling = [request for request in requests if not request.says_little] or requests
    ends = [*telling[-1:], *telling[:1]]
    for request in ends:
        yield from _opening(request)
    rules = list({rule.text: rule for rule in rules}.values())
    yield from _from_both_ends([rule for rule in rules if rule.force is Force.FIRM])
    for request in telling[-2:-4:-1]:
        yield from _opening(request)
    yield from _from_both_ends([rule for rule in rules if rule.force is Force.MILD])
    for request in reversed(telling):
        yield from _opening(request)
    for request in [*ends, *reversed(telling)]:
        yield from _opening(request, 4 * _OPENING)
    for request in ends:
        yield from _opening(request, 16 * _OPENING)


def _opening(request: Request, room: int = _OPENING) -> Iterator[Sentence]:
    for index, sentence in enumerate(request.sentences):
        room -= tokens(_short(sentence).text) + _GAP_COST
        if index and room < 0:
            return
        yield sentence


def _from_both_ends(rules: list[Sentence]) -> Iterator[Sentence]:
    """The newest bind most, and the oldest are those that a summary drops."""
    pairs = zip_longest(reversed(rules), rules)
    return islice((rule for pair in pairs for rule in pair), len(rules))


def _last_word(sentence: Sentence, subjects: dict[Sentence, set[str]]) -> Sentence:
    own = subjects.get(sentence, set())
    for later, subject in reversed(subjects.items()):
        if not own or later.prompt <= sentence.prompt:
            break
        if subject and len(own & subject) >= _SAME_SUBJECT * min(len(own), len(subject)):
            return later
    return sentence


def _short(sentence: Sentence) -> Sentence:
    return replace(sentence, text=shortened(sentence.text, _LONGEST_SENTENCE))


def _line(sentences: list[Sentence], request: Request) -> str:
    words, expected = [], 0
    for sentence in sentences:
        words += [sentence.text] if sentence.place == expected else ["…", sentence.text]
        expected = sentence.place + 1
    words += ["…"] if expected < len(request.sentences) else []
    return f"[{sentences[0].prompt}] {' '.join(words)}"
