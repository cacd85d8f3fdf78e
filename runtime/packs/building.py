"""From a task to its pack: ranking the files, choosing a strategy, and filling the budget."""

import posixpath
from collections.abc import Callable
from functools import cache
from itertools import islice

from ctxstats.events.redaction import redact
from ctxstats.events.reports import Strategy
from ctxstats.runtime.index import Tree
from ctxstats.runtime.packs import strategies
from ctxstats.runtime.packs.choosing import choose
from ctxstats.runtime.packs.draft import Draft
from ctxstats.runtime.packs.material import Material
from ctxstats.runtime.packs.model import Order, Pack, PackedFile
from ctxstats.runtime.packs.ranking import Ranked, rank
from ctxstats.runtime.packs.tracing import trace

LEAST_LISTED = 10

_TASK_ENDS = 20_000
"""Characters kept from each end of a huge task: the ask and a trace's last frames lie there."""
_FILLS: dict[Strategy, Callable[[Draft, Material], object]] = {
    "dump": strategies.dump,
    "focused": strategies.focused,
    "distill": strategies.distill,
    "trace": trace,
}


def build(tree: Tree, order: Order) -> Pack:
    """Call it within `snapshot`."""
    if not tree.sizes:
        return Pack("bypass", "The project has no text files to choose from.")
    task = order.task
    if len(task) > 2 * _TASK_ENDS:
        task = f"{task[:_TASK_ENDS]}\n{task[-_TASK_ENDS:]}"
    # A trace that was copied from a page has no-break spaces.
    task = task.replace("\xa0", " ").replace("\u202f", " ")
    # Reasons quote the task, and a pack is recorded.
    task = redact(task.encode(errors="replace").decode())
    may_read = cache(order.may_read)
    material = Material(tree, task, rank(tree, task, may_read=may_read), may_read)
    strategy, reason = choose(material, order)
    draft = Draft(order.budget, order.spelling)
    if strategy != "bypass":
        _FILLS[strategy](draft, material)
        if not draft.text:
            strategy, reason = "bypass", f"Nothing fits in {order.budget:,} tokens."
    files = _listed(material, draft)
    return Pack(strategy, reason, draft.text, files, material.ranking.confidence)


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

    rest = sorted(material.tree.sizes.keys() - set(listed), key=nearness)
    nearest = islice(filter(material.may_read, rest), LEAST_LISTED - len(listed))
    return [Ranked(path, 0, ("nothing in the task points to it",), ()) for path in nearest]


def _packed(file: Ranked, draft: Draft) -> PackedFile:
    section = draft.sections.get(file.path)
    if section is None:
        return PackedFile(file.path, file.score, file.reasons)
    passages = section.passages if section.form in ("excerpts", "whole") else ()
    return PackedFile(file.path, file.score, file.reasons, section.form, passages)
