"""From a task to its pack: ranking the files, choosing a strategy, and filling the budget."""

import posixpath
import re
from collections.abc import Callable
from functools import cache
from itertools import islice

from ctxstats.core.config import PackStrategy
from ctxstats.events.redaction import redact
from ctxstats.events.reports import Strategy
from ctxstats.runtime.index.file_index import FileIndex
from ctxstats.runtime.index.refresh import ProgressCallback, open_complete_index
from ctxstats.runtime.index.terms import Term
from ctxstats.runtime.packs import strategies
from ctxstats.runtime.packs.draft import MIN_LISTED, Pack, PackDraft, PackedFile, PackRequest
from ctxstats.runtime.packs.ranker import RankedFile, rank
from ctxstats.runtime.packs.strategies import PackSource, stems, trace
from ctxstats.runtime.permissions.checker import Permissions, withheld_files_gap
from ctxstats.runtime.workspace import Workspace

_TASK_END_CHARS = 20_000
"""Characters kept from each end of a huge task: the ask and a trace's last frames lie there."""
_STRATEGIES: dict[Strategy, Callable[[PackDraft, PackSource], object]] = {
    "dump": strategies.dump,
    "focused": strategies.focused,
    "distill": strategies.distill,
    "trace": trace,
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
# They say what to do, or nothing, and not what to do it to.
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
    """Build a pack outside a session, waiting for the index. None means the configured value.

    Return the pack, its budget, and each reason why it may be partial.
    """
    settings, rules = workspace.config.runtime, Permissions.load(workspace)
    chosen = strategy or settings.pack_strategy
    request = PackRequest(
        task,
        settings.context_tokens if budget is None else budget,
        None if chosen == "auto" else chosen,
        may_read=lambda path: rules.may_read(workspace.top / path),
    )
    with open_complete_index(workspace, on_progress) as index:
        pack, gaps = build_pack(index.tree, request), index.gaps
    gaps += withheld_files_gap(rules.against_reading(workspace.top))
    return pack, request.budget, list(dict.fromkeys(gaps))


def build_pack(tree: FileIndex, order: PackRequest) -> Pack:
    """Call it within `snapshot`."""
    if not tree.sizes:
        return Pack("bypass", "The project has no text files to choose from.")
    task = order.task
    if len(task) > 2 * _TASK_END_CHARS:
        task = f"{task[:_TASK_END_CHARS]}\n{task[-_TASK_END_CHARS:]}"
    # A trace that was copied from a page has no-break spaces.
    task = task.replace("\xa0", " ").replace("\u202f", " ")
    # Reasons quote the task, and a pack is recorded.
    task = redact(task.encode(errors="replace").decode())
    may_read = cache(order.may_read)
    material = PackSource(tree, task, rank(tree, task, may_read=may_read), may_read)
    strategy, reason = _choose_strategy(material, order)
    draft = PackDraft(order.budget, order.spelling)
    if strategy != "bypass":
        _STRATEGIES[strategy](draft, material)
        if not draft.text:
            strategy, reason = "bypass", f"Nothing fits in {order.budget:,} tokens."
    files = _list_files(material, draft)
    return Pack(strategy, reason, draft.text, files, material.ranking.confidence)


def _list_files(material: PackSource, draft: PackDraft) -> tuple[PackedFile, ...]:
    """The ranking, then what else the strategy brought in, then neighbours to make up ten."""
    files = {file.path: file for file in material.ranking.files}
    for path, section in draft.sections.items():
        files.setdefault(path, RankedFile(path, 0, (section.why or "is part of the project",), ()))
    if files and len(files) < MIN_LISTED:
        files |= {file.path: file for file in _nearby_files(material, list(files))}
    return tuple(_packed_file(file, draft) for file in files.values())


def _nearby_files(material: PackSource, listed: list[str]) -> list[RankedFile]:
    def nearness(path: str) -> tuple[int, str]:
        return -len(posixpath.commonpath([path, listed[0]])), path

    rest = sorted(material.tree.sizes.keys() - set(listed), key=nearness)
    nearest = islice(filter(material.may_read, rest), MIN_LISTED - len(listed))
    return [RankedFile(path, 0, ("nothing in the task points to it",), ()) for path in nearest]


def _packed_file(file: RankedFile, draft: PackDraft) -> PackedFile:
    section = draft.sections.get(file.path)
    if section is None:
        return PackedFile(file.path, file.score, file.reasons)
    passages = section.passages if section.form in ("excerpts", "whole") else ()
    return PackedFile(file.path, file.score, file.reasons, section.form, passages)


def _choose_strategy(material: PackSource, order: PackRequest) -> tuple[Strategy, str]:
    """With the reason, as a sentence."""
    ranking, task = material.ranking, material.task
    if order.strategy in ("bypass", "dump"):
        return order.strategy, "It was asked for."
    is_wanted = bool(ranking.files) or not order.is_unasked
    if not order.strategy and is_wanted and _fits_whole(material, order):
        return "dump", "The whole project fits in the budget."
    if not ranking.files:
        return "bypass", "No file that may be read has any of the task's words."
    if order.strategy == "trace" and not (ranking.frames or ranking.definitions):
        return "focused", "The task has no stack trace or symbol of this project to trace."
    if order.strategy:
        return order.strategy, "It was asked for."
    if ranking.frames:
        return "trace", "The task has a stack trace."
    if ranking.definitions and (len(task.split()) == 1 or _ASKS_FOR_USES.search(task)):
        return "trace", "The task is about a symbol and its uses."
    if not _is_confident(material):
        return "bypass" if order.is_unasked else "distill", "No file stands out for this task."
    if _ASKS_FOR_A_MAP.search(task):
        return "distill", "The task asks how something works."
    return "focused", "A few places stand out."


def _fits_whole(material: PackSource, order: PackRequest) -> bool:
    trial = PackDraft(order.budget, order.spelling)
    if sum(material.tree.sizes.values()) // 2 > trial.room:
        return False
    return strategies.dump(trial, material) and bool(trial.text)


def _is_confident(material: PackSource) -> bool:
    """Some file always leads, even for a poem. So one of them must also speak of the task."""
    ranking = material.ranking
    names = (each.name for each in ranking.definitions)
    if ranking.paths or any(_is_code(name, material.task) for name in names):
        return True
    chores = stems([_GENERIC_WORDS])
    subject = {stem for stem in material.stems if chores.isdisjoint((stem, stem.rstrip("s")))}
    needed = min(max((len(subject) + 1) // 2, _MIN_SHARED), _ENOUGH_SHARED)
    texts = (
        " ".join([file.path, *map(material.tree.text, file.chunks)])
        for file in ranking.files[:_TOP_FILES]
    )
    shared = max(len(subject & stems([Term(text)])) for text in texts)
    return ranking.confidence >= _MIN_CONFIDENCE and shared >= needed


def _is_code(name: str, task: str) -> bool:
    """A plain word such as `commit` is the name of something in most projects."""
    return bool(_CODE.search(name)) or f"`{name}" in task or f"{name}(" in task
