"""From a task to its pack: ranking the files, choosing a strategy, and filling the budget."""

import posixpath
import re
from collections.abc import Callable
from functools import cache
from itertools import islice
from typing import NamedTuple

from ...events.redaction import redact
from ...events.reports import Strategy
from ..index import Tree
from . import strategies
from .draft import Draft
from .material import Material
from .model import Pack, PackedFile
from .ranking import Ranked, rank
from .tracing import trace

LEAST_LISTED = 10

_TASK_ENDS = 20_000
"""Characters kept from each end of a huge task: the ask and a trace's last frames lie there."""
_UNSURE = 0.2
_ASKS_FOR_USES = re.compile(
    r"\b(callers?|call sites?|usages?|renam\w+|(?:who|what) (?:calls|uses)"
    r"|where\b.{1,80}\b(?:called|used))\b",
    re.IGNORECASE,
)
_ASKS_FOR_A_MAP = re.compile(
    r"\A\W*(explain|describe|summari[sz]e|how (?:does|is|are)|walk me|give me an overview)\b",
    re.IGNORECASE,
)
_FILLS: dict[Strategy, Callable[[Draft, Material], object]] = {
    "dump": strategies.dump,
    "focused": strategies.focused,
    "distill": strategies.distill,
    "trace": trace,
}


class Order(NamedTuple):
    task: str
    budget: int
    """In tokens."""
    strategy: Strategy | None = None
    """None to have one chosen."""
    may_read: Callable[[str], bool] = lambda _: True
    spelling: Callable[[str], str] = str
    """A path as the pack's reader would write it."""
    is_unasked: bool = False
    """Then no pack is better than a doubtful one."""


def build(tree: Tree, order: Order) -> Pack:
    """Call it within `snapshot`."""
    if not tree.sizes():
        return Pack("bypass", "The project has no text files to choose from.")
    task = order.task
    if len(task) > 2 * _TASK_ENDS:
        task = f"{task[:_TASK_ENDS]}\n{task[-_TASK_ENDS:]}"
    # Reasons quote the task, and a pack is recorded.
    task = redact(task.encode(errors="replace").decode())
    may_read = cache(order.may_read)
    material = Material(tree, task, rank(tree, task, may_read=may_read), may_read)
    strategy, reason = _choice(material, order)
    draft = Draft(order.budget, order.spelling)
    if strategy != "bypass":
        _FILLS[strategy](draft, material)
        if not draft.text:
            strategy, reason = "bypass", f"Nothing fits in {order.budget:,} tokens."
    files = _listed(material, draft)
    return Pack(strategy, reason, draft.text, files, material.ranking.confidence)


def _choice(material: Material, order: Order) -> tuple[Strategy, str]:
    ranking, task = material.ranking, material.task
    if order.strategy in ("bypass", "dump"):
        return order.strategy, "It was asked for."
    if not order.strategy and _fits_whole(material, order):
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
    if ranking.confidence < _UNSURE and not ranking.paths:
        return "bypass" if order.is_unasked else "distill", "No file stands out for this task."
    if _ASKS_FOR_A_MAP.search(task):
        return "distill", "The task asks how something works."
    return "focused", "A few places stand out."


def _fits_whole(material: Material, order: Order) -> bool:
    trial = Draft(order.budget, order.spelling)
    if sum(material.tree.sizes().values()) // 2 > trial.room:
        return False
    return strategies.dump(trial, material) and bool(trial.text)


def _listed(material: Material, draft: Draft) -> tuple[PackedFile, ...]:
    """The ranking, then what else the strategy brought in, then neighbours to make up ten."""
    files = {file.path: file for file in material.ranking.files}
    for path, section in draft.sections.items():
        files.setdefault(path, Ranked(path, 0, (section.why or "is part of the project",), ()))
    if files and len(files) < LEAST_LISTED:
        files |= {file.path: file for file in _neighbours(material, list(files))}
    return tuple(_packed(file, draft) for file in files.values())


def _neighbours(material: Material, listed: list[str]) -> list[Ranked]:
    def nearness(path: str) -> tuple[int, str]:
        return -len(posixpath.commonpath([path, listed[0]])), path

    rest = sorted(material.tree.sizes().keys() - set(listed), key=nearness)
    nearest = islice(filter(material.may_read, rest), LEAST_LISTED - len(listed))
    return [Ranked(path, 0, ("nothing in the task points to it",), ()) for path in nearest]


def _packed(file: Ranked, draft: Draft) -> PackedFile:
    section = draft.sections.get(file.path)
    if section is None:
        return PackedFile(file.path, file.score, file.reasons)
    passages = section.passages if section.form in ("excerpts", "whole") else ()
    return PackedFile(file.path, file.score, file.reasons, section.form, passages)
