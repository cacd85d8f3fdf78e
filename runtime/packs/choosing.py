"""Which strategy suits a task, and whether any does."""

import re

from ctxstats.events.reports import Strategy
from ctxstats.runtime.index import Term
from ctxstats.runtime.packs import strategies
from ctxstats.runtime.packs.draft import Draft
from ctxstats.runtime.packs.material import Material, stems
from ctxstats.runtime.packs.model import Order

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
# They say what to do, or nothing, and not what to do it to.
_CHORES = Term(
    "about add again all any branch bug build change check clean code commit could does error "
    "explain fail failing failure faster file fix get have help improve issue last latest let lint "
    "look make merge need new not now our please problem project pull push rebase repo repository "
    "request review run should show some test thing update use want work would write you your"
)
_CODE = re.compile(r"[_.:]|[a-z][A-Z]")
_LEAST_SHARED, _ENOUGH_SHARED = 2, 4
_LEADERS = 3


def choose(material: Material, order: Order) -> tuple[Strategy, str]:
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
    if not _is_sure(material):
        return "bypass" if order.is_unasked else "distill", "No file stands out for this task."
    if _ASKS_FOR_A_MAP.search(task):
        return "distill", "The task asks how something works."
    return "focused", "A few places stand out."


def _fits_whole(material: Material, order: Order) -> bool:
    trial = Draft(order.budget, order.spelling)
    if sum(material.tree.sizes.values()) // 2 > trial.room:
        return False
    return strategies.dump(trial, material) and bool(trial.text)


def _is_sure(material: Material) -> bool:
    """Some file always leads, even for a poem. So one of them must also speak of the task."""
    ranking = material.ranking
    names = (each.name for each in ranking.definitions)
    if ranking.paths or any(_is_code(name, material.task) for name in names):
        return True
    chores = stems([_CHORES])
    subject = {stem for stem in material.stems if chores.isdisjoint((stem, stem.rstrip("s")))}
    needed = min(max((len(subject) + 1) // 2, _LEAST_SHARED), _ENOUGH_SHARED)
    texts = (
        " ".join([file.path, *map(material.tree.text, file.chunks)])
        for file in ranking.files[:_LEADERS]
    )
    shared = max(len(subject & stems([Term(text)])) for text in texts)
    return ranking.confidence >= _UNSURE and shared >= needed


def _is_code(name: str, task: str) -> bool:
    """A plain word such as `commit` is the name of something in most projects."""
    return bool(_CODE.search(name)) or f"`{name}" in task or f"{name}(" in task
