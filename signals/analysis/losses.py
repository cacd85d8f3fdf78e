"""What a compaction lost: the instructions, edited files and open errors that nothing carries on.

This reads stored text, so its result is appended to the log, where it outlasts pruning.
"""

import posixpath
import re
from collections import defaultdict
from collections.abc import Iterator

from ...events.excerpt import error_line
from ...events.harvest import TextKind, prompt_name, text_key
from ...events.shell.words import names
from ...events.types import Context, Injection, Loss, LossesFound, Material, Prompt, Reply
from ..declare import Sheet
from ..records import Call, Compaction
from .survival import Survival, survivals
from .timeline import Stretch, by_outcome, main_thread, only
from .truth import edits_of

_SURVIVING_SHARE = 0.6
_STEM = 5
_NO_WORDS = prompt_name("")
_LONGEST_INSTRUCTION = 300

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
_COMMON = names(
    "the and for not but you your our are was has have all any can its that this with from when"
    " then than them they there what which should would could into also only please always never"
    " don must mustn make sure keep use avoid remember prefer now need stick leave error failed"
    " line file exit code"
)


def new_losses(sheet: Sheet) -> Iterator[LossesFound]:
    """For each compaction not looked at yet, and for the last, whose restore may be on its way."""
    known = {found.id: found for found in sheet.session.all(LossesFound)}
    history = sheet.get(survivals)
    unsettled = [s for s in history if s.compaction.id not in known or s is history[-1]]
    for kept in unsettled:
        carried_on, instructions = _carried_on(sheet, kept), _instructions(sheet, kept)
        if carried_on is None or instructions is None:
            continue
        stems = stems_of(carried_on)
        candidates = [*instructions, *_open_errors(sheet, kept)]
        losses = [loss for loss, text in candidates if not _survives(text, stems)]
        edited = _edited(sheet, kept.before)
        losses += [Loss("file", p) for p in edited if posixpath.basename(p) not in carried_on]
        found = LossesFound(id=kept.compaction.id, losses=tuple(losses))
        if found != known.get(found.id):
            yield found


def stems_of(text: str) -> set[str]:
    return {word[:_STEM] for word in _WORD.findall(text.lower()) if word not in _COMMON}


def _survives(text: str, carried_on: set[str]) -> bool:
    stems = stems_of(text)
    return len(stems & carried_on) >= _SURVIVING_SHARE * len(stems)


def _carried_on(sheet: Sheet, kept: Survival) -> str | None:
    """The summary, the restores and the preserved messages. None if the summary is not stored."""
    opening = list(kept.after.before_first_turn())
    summaries = [
        sheet.quote(text_key(TextKind.SUMMARY, step.id.removesuffix(f":{Material.SUMMARY}")))
        for step in only(Context, opening)
        if step.material is Material.SUMMARY
    ]
    if not any(summaries):
        return None
    keys = [text_key(TextKind.SUMMARY, step.id) for step in only(Injection, opening)]
    preserved = set(kept.compaction.boundary.preserved) if kept.compaction.boundary else set()
    keys += [key for line in sorted(preserved) for key in sheet.get(_keys_by_line).get(line, ())]
    for call in only(Call, kept.before.steps):
        if call.use and call.use.line in preserved:
            keys += [text_key(TextKind.COMMAND, call.id), text_key(TextKind.RESULT, call.id)]
    return "\n".join(filter(None, [*summaries, *map(sheet.quote, keys)]))


def _keys_by_line(sheet: Sheet) -> dict[str, list[str]]:
    """Those of the prompts' and the replies' text."""
    keys = defaultdict(list)
    for prompt in sheet.session.all(Prompt):
        for name in (prompt.line, prompt.text):  # Codex names a kept prompt by its words.
            keys[name].append(text_key(TextKind.PROMPT, prompt.text))
    for reply in sheet.session.all(Reply):
        keys[reply.line].append(text_key(TextKind.REPLY, reply.id))
    return keys


def _instructions(sheet: Sheet, kept: Survival) -> list[tuple[Loss, str]] | None:
    """Those of every earlier prompt, as any summary may drop one. None if some were pruned."""
    found, counts = sheet.get(_all_instructions)
    count = counts[kept.compaction]
    return None if count is None else found[:count]


def _all_instructions(sheet: Sheet) -> tuple[list[tuple[Loss, str]], dict[Compaction, int | None]]:
    """In order, with how many precede each compaction. None where its own prompts were pruned."""
    found: dict[str, Loss] = {}
    counts: dict[Compaction, int | None] = {}
    for kept in sheet.get(survivals):
        pruned = False
        for prompt in only(Prompt, kept.before.steps):
            key = text_key(TextKind.PROMPT, prompt.text)
            text = sheet.quote(key)
            pruned = pruned or (text is None and prompt.text != _NO_WORDS)
            for sentence in _FENCED_OR_SENTENCE.finditer(text or ""):
                if is_instruction(sentence[0]):
                    found.setdefault(sentence[0], Loss("instruction", key, *sentence.span()))
        counts[kept.compaction] = None if pruned else len(found)
    return [(loss, text) for text, loss in found.items()], counts


def is_instruction(sentence: str) -> bool:
    if len(sentence) > _LONGEST_INSTRUCTION or sentence.startswith("```") or sentence.endswith("?"):
        return False
    return bool(_DIRECTIVE.search(_IDIOM.sub("", _ABOUT_ONESELF.sub("", sentence))))


def _edited(sheet: Sheet, stretch: Stretch) -> list[str]:
    """Inside the project: a scratch file elsewhere is no loss."""
    calls = [call for call in only(Call, stretch.steps) if call.edited]
    paths = dict.fromkeys(path for call in calls for path in edits_of(sheet, call))
    return [path for path in paths if not path.startswith(("/", "~"))]


def _late_calls(sheet: Sheet) -> list[Call]:
    return [call for call in sheet.get(main_thread).calls if call.ending]


def _ended_before(sheet: Sheet, kept: Survival) -> list[Call]:
    """Return the calls whose outcome came between this compaction and the one before it."""
    start, end = kept.before.opened_by.at if kept.before.opened_by else 0, kept.compaction.at
    earlier = [call for call in sheet.get(_late_calls) if call.at < start <= call.known_at]
    calls = earlier + only(Call, kept.before.steps)
    return [call for call in calls if not call.ending or call.known_at < end]


def _open_errors(sheet: Sheet, kept: Survival) -> Iterator[tuple[Loss, str]]:
    """Each program whose last run failed, if it is a check or nothing has passed since."""
    last_runs: dict[str, Call] = {}
    for call in by_outcome(_ended_before(sheet, kept)):
        if call.input.program and call.ran:
            if call.input.verifies and call.passed:
                last_runs = {name: c for name, c in last_runs.items() if c.input.verifies}
            last_runs[call.input.program] = call
    for call in last_runs.values():
        key = call.result_key
        text = None if call.passed else sheet.quote(key)
        if text and (line := error_line(text)) and (start := text.find(line)) >= 0:
            yield Loss("error", key, start, start + len(line)), line
