"""What `ctx-stats store` says: the plan of a prune or a forget, and the result of a recovery."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from pathlib import Path

from ..core.formatting import counted
from ..core.sanitize import one_line
from ..queries.deletion import ForgetPreview, PrunePreview
from ..queries.storage import (
    PROTECTED_NOTE,
    local_day,
    local_time,
    megabytes,
    over_limit_notice,
    pruned_amount,
)
from ..signals.projects import is_within
from ..signals.report import Overview
from .labels import project_name

FormatList = Callable[[Sequence[str]], list[str]]  # Indents the items, and may leave some out.


def prune_plan(preview: PrunePreview, listed: FormatList) -> Iterator[str]:
    plan, short_ids = preview.plan, preview.short_ids
    yield f"The cut-off is {local_time(plan.before)}, by {plan.limit}."
    if plan.losses:
        texts = counted(sum(loss.texts for loss in plan.losses), "text")
        yield f"To drop: {texts} from before then, of {counted(len(plan.losses), 'session')}"
        rows = [
            f"{short_ids[each.session]}  {each.texts:>6,}  {one_line(each.title or '', 58)}"
            for each in plan.losses
        ]
        yield from listed([row.rstrip() for row in rows])
    if runtime := preview.operation.runtime_sessions:
        yield f"To drop: {pruned_amount(0, len(runtime))}, which is saved outputs and plans"
        yield from listed([one_line(session) for session in runtime])
        yield "Numbers, titles and the runtime's facts and handoffs stay."
    else:
        yield "Numbers and titles stay."
    if plan.is_held_back:
        yield f"The store may stay over its limit. {PROTECTED_NOTE}"


def nothing_to_prune(before: float | None, max_megabytes: float | None) -> str:
    if before is not None:
        return f"No text is from before {local_time(before)}."
    if max_megabytes:
        return "No text is past the limit."
    return "No limit is set, so all text stays. To drop some, pass --older-than 6mo."


def size_after_prune(size: int, max_megabytes: float | None, limit_name: str) -> str:
    if max_megabytes and size > max_megabytes * 1e6:
        return f"{over_limit_notice(size, max_megabytes, limit_name)}\n{PROTECTED_NOTE}"
    return f"The store takes {megabytes(size)}."


def forget_plan(
    preview: ForgetPreview, listed: FormatList, *, has_runtime: bool, facts: int, was_sent: bool
) -> Iterator[str]:
    if project := preview.project:
        others = [each for each in project.folders if not is_within(each, project.folder)]
        more = " Its sessions in these folders go too:" if others else ""
        yield f"The project is {project.folder}.{more}"
        yield from listed(others)
    sessions = preview.sessions
    yield f"To forget for good: {counted(len(sessions), 'session')}, with all text and numbers"
    yield from listed([_session_row(preview.short_ids[each.id], each) for each in sessions])
    if has_runtime:
        yield "The project's runtime database goes too, with its saved outputs and your notes."
    if facts:
        yield f"The runtime's memory loses {counted(facts, 'fact')}."
    if was_sent:
        yield "A team's server that was sent any of it is told to forget too."


def _session_row(short_id: str, session: Overview) -> str:
    day = local_day(session.last_at) if session.last_at else ""
    project, title = one_line(project_name(session), 20), one_line(session.title or "", 34)
    return f"{short_id}  {day}  {project}  {title}".rstrip()


def recovery_report(
    kept_as: Path, kept: Mapping[str, int], lost: Mapping[str, int | None]
) -> Iterator[str]:
    """Yield what a recovery saved and lost, given the numbers of rows by table."""
    nouns = {"sessions": "session", "events": "event", "texts": "text"}
    yield f"The store was damaged. It is kept as {kept_as}; delete that when you like."
    yield f"Recovered {', '.join(counted(kept[table], noun) for table, noun in nouns.items())}."
    if losses := [_amount(lost[table], noun) for table, noun in nouns.items() if lost[table] != 0]:
        yield f"Could not read {', '.join(losses)}."
        yield (
            "Of those, what is in a log comes back. Hook timings, reports, annotations and "
            "judgements don't, nor do sessions whose logs are deleted."
        )
    else:
        yield "None of them was lost."
    if lost["forgotten"] != 0:
        yield (
            "The list of forgotten sessions is lost, or a part of it. `ctx-stats import` reads "
            "the remaining logs, and brings back any that you forgot: forget those again."
        )
    elif lost["roots"] != 0:
        yield "The list of log folders is lost. Run `ctx-stats import` to find them again."


def _amount(count: int | None, noun: str) -> str:
    return f"an unknown number of {noun}s" if count is None else counted(count, noun)
