"""Build a task's pack: rank the files, choose a strategy, and fill the budget."""

import posixpath
import re
from collections.abc import Callable
from functools import cache
from itertools import islice

from ...core.config import PackStrategy
from ...events.redaction import redact
from ...events.reports import Strategy
from ..index.file_index import FileIndex
from ..index.refresh import ProgressCallback, open_complete_index
from ..index.terms import Term
from ..permissions.checker import Permissions, withheld_files_gap
from ..workspace import Workspace
from . import strategies
from .draft import MIN_LISTED, Pack, PackDraft, PackedFile, PackRequest
from .ranker import RankedFile, rank
from .strategies import PackSource, stems

_TASK_END_CHARS = 20_000
"""How much is kept of each end of a huge task, where the request and the last frames are."""
_STRATEGIES: dict[Strategy, Callable[[PackDraft, PackSource], object]] = {
    "dump": strategies.dump,
    "focused": strategies.focused,
    "distill": strategies.distill,
    "trace": strategies.trace,
}

_MIN_CONFIDENCE = 0.2
_ASKS_FOR_USES = re.compile(
    r"\b(callers?|call sites?|usages?|renam\w+|(?:who|what) (?:calls|uses)"
    r"|where\b.{1,80}\b(?:called|used))\b",
    re.IGNORECASE,
)
_ASKS_FOR_A_MAP = re.compile(
    r"\A\W*(explain|describe|summari[sz]e|how (?:does|is|are)|walk me|give me an overview)\b",
    re.IGNORECASE,
)
# Words that say what to do, and not what to do it to.
_GENERIC_WORDS = Term(
    "about add again all any branch bug build change check clean code commit could does error "
    "explain fail failing failure faster file fix get have help improve issue last latest let lint "
    "look make merge need new not now our please problem project pull push rebase repo repository "
    "request review run should show some test thing update use want work would write you your"
)
_CODE = re.compile(r"[_.:]|[a-z][A-Z]")
_MIN_SHARED, _ENOUGH_SHARED = 2, 4
_TOP_FILES = 3


def pack_for_task(
    workspace: Workspace,
    task: str,
    strategy: PackStrategy | None,
    budget: int | None,
    on_progress: ProgressCallback,
) -> tuple[Pack, int, list[str]]:
    """Return a pack, its budget and why it may be partial. None means the configured value."""
    settings, rules = workspace.config.runtime, Permissions.load(workspace)
    request = PackRequest(
        task,
        settings.context_tokens if budget is None else budget,
        strategy or settings.pack_strategy,
        may_read=lambda path: rules.may_read(workspace.top / path),
    )
    with open_complete_index(workspace, on_progress) as (index, gaps):
        pack = build_pack(index, request)
    gaps += withheld_files_gap(rules.refusal_to_read(workspace.top))
    return pack, request.budget, list(dict.fromkeys(gaps))


def build_pack(file_index: FileIndex, request: PackRequest) -> Pack:
    """Build a pack. Call it within `read_transaction`."""
    if not file_index.sizes:
        return Pack("bypass", "The project has no text files to choose from.")
    task = request.task
    if len(task) > 2 * _TASK_END_CHARS:
        task = f"{task[:_TASK_END_CHARS]}\n{task[-_TASK_END_CHARS:]}"
    # A trace that was copied from a page has no-break spaces.
    task = task.replace("\xa0", " ").replace("\u202f", " ")
    # Reasons quote the task, and a pack is recorded.
    task = redact(task.encode(errors="replace").decode())
    may_read = cache(request.may_read)
    source = PackSource(file_index, task, rank(file_index, task, may_read=may_read), may_read)
    strategy, reason = _choose_strategy(source, request)
    draft = PackDraft(request.budget, request.spelling)
    if strategy != "bypass":
        _STRATEGIES[strategy](draft, source)
        if not draft.text:
            strategy, reason = "bypass", f"Nothing fits in {request.budget:,} tokens."
    return Pack(strategy, reason, draft.text, _list_files(source, draft), source.ranking.confidence)


def _list_files(source: PackSource, draft: PackDraft) -> tuple[PackedFile, ...]:
    """List the ranked files, any others in the pack, then nearby ones to make up ten."""
    files = {file.path: file for file in source.ranking.files}
    for path, section in draft.sections.items():
        files.setdefault(path, RankedFile(path, 0, (section.why or "is part of the project",), ()))
    if files and len(files) < MIN_LISTED:
        best = next(iter(files))
        rest = source.file_index.sizes.keys() - files.keys()
        nearest = sorted(rest, key=lambda path: (-len(posixpath.commonpath([path, best])), path))
        for path in islice(filter(source.may_read, nearest), MIN_LISTED - len(files)):
            files[path] = RankedFile(path, 0, ("nothing in the task points to it",), ())
    return tuple(_packed_file(file, draft) for file in files.values())


def _packed_file(file: RankedFile, draft: PackDraft) -> PackedFile:
    section = draft.sections.get(file.path)
    if section is None:
        return PackedFile(file.path, file.score, file.reasons)
    passages = section.passages if section.form in ("excerpts", "whole") else ()
    return PackedFile(file.path, file.score, file.reasons, section.form, passages)


def _choose_strategy(source: PackSource, request: PackRequest) -> tuple[Strategy, str]:
    ranking, task = source.ranking, source.task
    if request.strategy in ("bypass", "dump"):
        return request.strategy, "It was asked for."
    is_wanted = bool(ranking.files) or not request.is_unasked
    if request.strategy == "auto" and is_wanted and _fits_whole(source, request):
        return "dump", "The whole project fits in the budget."
    if not ranking.files:
        return "bypass", "No file that may be read has any of the task's words."
    if request.strategy == "trace" and not (ranking.frames or ranking.definitions):
        return "focused", "The task has no stack trace or symbol of this project to trace."
    if request.strategy != "auto":
        return request.strategy, "It was asked for."
    if ranking.frames:
        return "trace", "The task has a stack trace."
    if ranking.definitions and (len(task.split()) == 1 or _ASKS_FOR_USES.search(task)):
        return "trace", "The task is about a symbol and its uses."
    if not _is_confident(source):
        return "bypass" if request.is_unasked else "distill", "No file stands out for this task."
    if _ASKS_FOR_A_MAP.search(task):
        return "distill", "The task asks how something works."
    return "focused", "A few places stand out."


def _fits_whole(source: PackSource, request: PackRequest) -> bool:
    trial = PackDraft(request.budget, request.spelling)
    if sum(source.file_index.sizes.values()) // 2 > trial.room:
        return False
    return strategies.dump(trial, source) and bool(trial.text)


def _is_confident(source: PackSource) -> bool:
    """Return whether a file stands out. Ranking first is not enough: some file always does."""
    ranking, task = source.ranking, source.task
    # A capital or a phrase is enough to rank a name's file, but only code is enough to be sure.
    names = (each.name for each in ranking.definitions)
    if ranking.paths or any(_CODE.search(n) or f"`{n}" in task or f"{n}(" in task for n in names):
        return True
    generic = stems([_GENERIC_WORDS])
    subject = {stem for stem in source.stems if generic.isdisjoint((stem, stem.rstrip("s")))}
    needed = min(max((len(subject) + 1) // 2, _MIN_SHARED), _ENOUGH_SHARED)
    texts = (
        " ".join([file.path, *map(source.file_index.text, file.chunks)])
        for file in ranking.files[:_TOP_FILES]
    )
    shared = max(len(subject & stems([Term(text)])) for text in texts)
    return ranking.confidence >= _MIN_CONFIDENCE and shared >= needed
