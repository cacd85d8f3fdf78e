"""Finds what a compaction lost: instructions, edited files and open errors.

This reads stored text, so its result is appended to the event log, where it outlasts pruning.
"""

import posixpath
import re
from bisect import bisect_left
from collections import defaultdict
from collections.abc import Iterator

from ...events.collector import TextKind, prompt_name, text_key
from ...events.excerpt import error_line
from ...events.plain_text import word_set
from ...events.types import Context, ContextKind, Injection, Loss, LossesFound, Prompt, Reply
from ..declare import Analysis
from ..records import Call
from .recovery import Recovery, recoveries
from .task_files import edits_of
from .timeline import Segment, by_outcome, main_thread, only

_SURVIVING_SHARE = 0.6
"""An instruction or error is lost if less than this share of its distinctive words remains."""
_STEM_LENGTH = 5
_NO_WORDS = prompt_name("")
_MAX_INSTRUCTION_LENGTH = 300

_FENCED_OR_SENTENCE = re.compile(
    r"```(?s:.*?)(?:```|\Z)|\S(?:[^.!?\n`]|[.!?](?=\S)|`(?!``))*[.!?]?"
)
_DIRECTIVE = re.compile(
    r"\b(always|never|don['’]?t|do not|must(n['’]t)?|make sure|avoid|remember|from now on|"
    r"stick (to|with)|no need)\b|^\W*(please |and |also |but )?(keep|only|prefer|use|leave)\b",
    re.IGNORECASE,
)
_ABOUT_ONESELF = re.compile(r"\b(i|it|they|that|which) (don['’]?t|do not|never|always)\b", re.I)
_IDIOM = re.compile(r"\b(don['’]?t worry|never ?mind)\b", re.I)
_WORD = re.compile(r"[^\W\d_]{3,}")
_COMMON = word_set(
    "the and for not but you your our are was has have all any can its that this with from when"
    " then than them they there what which should would could into also only please always never"
    " don must mustn make sure keep use avoid remember prefer now need stick leave error failed"
    " line file exit code"
)


def new_losses(analysis: Analysis) -> Iterator[LossesFound]:
    """Yield the losses of each compaction that has not been checked yet.

    The last one is checked again, since its restore may still have been on its way.
    """
    known = {found.id: found for found in analysis.session.all(LossesFound)}
    history = analysis.get(recoveries)
    seen: set[str] = set()
    # The stems of each instruction that no compaction has lost yet: any summary may drop one.
    instructions: dict[Loss, set[str]] = {}
    for recovery in history:
        pruned = False
        for prompt in only(Prompt, recovery.before.steps):
            text = analysis.text(key := text_key(TextKind.PROMPT, prompt.text))
            pruned = pruned or (text is None and prompt.text != _NO_WORDS)
            for sentence in _FENCED_OR_SENTENCE.finditer(text or ""):
                if sentence[0] not in seen and is_instruction(sentence[0]):
                    seen.add(sentence[0])
                    instructions[Loss("instruction", key, *sentence.span())] = stems_of(sentence[0])
        found = known.get(recovery.compaction.id)
        is_due = (found is None or recovery is history[-1]) and not pruned
        if is_due and (fresh := _losses(analysis, recovery, instructions)) and fresh != found:
            yield (found := fresh)
        for loss in found.losses if found else ():
            instructions.pop(loss, None)


def _losses(
    analysis: Analysis, recovery: Recovery, instructions: dict[Loss, set[str]]
) -> LossesFound | None:
    """Return what this compaction lost, or None if its summary is not stored."""
    if (surviving := _surviving_text(analysis, recovery)) is None:
        return None
    stems = stems_of(surviving)
    errors = ((loss, stems_of(line)) for loss, line in _open_errors(analysis, recovery))
    at_risk = (*instructions.items(), *errors)
    losses = [loss for loss, own in at_risk if len(own & stems) < _SURVIVING_SHARE * len(own)]
    edited = _edited(analysis, recovery.before)
    losses += [Loss("file", p) for p in edited if posixpath.basename(p) not in surviving]
    return LossesFound(id=recovery.compaction.id, losses=tuple(losses))


def stems_of(text: str) -> set[str]:
    """Return the first letters of each distinctive word, by which two texts are compared."""
    return {word[:_STEM_LENGTH] for word in _WORD.findall(text.lower()) if word not in _COMMON}


def _surviving_text(analysis: Analysis, recovery: Recovery) -> str | None:
    """Return the summary, restores and preserved messages; None if the summary is not stored."""
    opening = recovery.after.opening
    summaries = [
        analysis.text(text_key(TextKind.SUMMARY, step.id.removesuffix(f":{ContextKind.SUMMARY}")))
        for step in only(Context, opening)
        if step.material is ContextKind.SUMMARY
    ]
    if not any(summaries):
        return None
    keys = [text_key(TextKind.SUMMARY, step.id) for step in only(Injection, opening)]
    boundary = recovery.compaction.boundary
    preserved = set(boundary.preserved if boundary else ())
    for line in sorted(preserved):
        keys += analysis.get(_text_keys_by_line).get(line, ())
    for call in recovery.before.calls:
        if call.use and call.use.line in preserved:
            keys += [text_key(TextKind.COMMAND, call.id), text_key(TextKind.RESULT, call.id)]
    return "\n".join(filter(None, [*summaries, *map(analysis.text, keys)]))


def _text_keys_by_line(analysis: Analysis) -> dict[str, list[str]]:
    keys = defaultdict(list)
    for prompt in analysis.session.all(Prompt):
        for name in (prompt.line, prompt.text):  # Codex names a kept prompt by its words.
            keys[name].append(text_key(TextKind.PROMPT, prompt.text))
    for reply in analysis.session.all(Reply):
        keys[reply.line].append(text_key(TextKind.REPLY, reply.id))
    return keys


def is_instruction(sentence: str) -> bool:
    is_long = len(sentence) > _MAX_INSTRUCTION_LENGTH
    if is_long or sentence.startswith("```") or sentence.endswith("?"):
        return False
    return bool(_DIRECTIVE.search(_IDIOM.sub("", _ABOUT_ONESELF.sub("", sentence))))


def _edited(analysis: Analysis, segment: Segment) -> list[str]:
    """Return the edited files inside the project. A scratch file elsewhere is no loss."""
    calls = [call for call in segment.calls if call.edited]
    paths = dict.fromkeys(path for call in calls for path in edits_of(analysis, call))
    return [path for path in paths if not path.startswith(("/", "~"))]


def _background_calls(analysis: Analysis) -> list[Call]:
    calls = (call for call in main_thread(analysis).calls if call.ending)
    return sorted(calls, key=lambda call: call.known_at)


def _ended_before(analysis: Analysis, recovery: Recovery) -> list[Call]:
    """Return the calls whose outcome came between this compaction and the one before it."""
    before, end = recovery.before, recovery.compaction.at
    start = before.opened_by.at if before.opened_by else 0
    late = analysis.get(_background_calls)
    first, last = (bisect_left(late, at, key=lambda call: call.known_at) for at in (start, end))
    calls = [call for call in late[first:last] if call.at < start] + before.calls
    return [call for call in calls if not call.ending or call.known_at < end]


def _open_errors(analysis: Analysis, recovery: Recovery) -> Iterator[tuple[Loss, str]]:
    """Yield the error of each program whose last run failed, with its line.

    A program that is not a check is dropped once any check has passed since.
    """
    last_runs: dict[str, Call] = {}
    for call in by_outcome(_ended_before(analysis, recovery)):
        if call.input.program and call.ran:
            if call.input.verifies and call.passed:
                last_runs = {name: c for name, c in last_runs.items() if c.input.verifies}
            last_runs[call.input.program] = call
    for call in last_runs.values():
        key = call.result_key
        text = None if call.passed else analysis.text(key)
        if text and (line := error_line(text)) and (start := text.find(line)) >= 0:
            yield Loss("error", key, start, start + len(line)), line
