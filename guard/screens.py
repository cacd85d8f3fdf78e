"""The screens of `ctx-stats guard`."""

import time
from collections.abc import Sequence

from ..clients.registry import CLAUDE_CODE, CLIENTS
from ..core.formatting import compact, counted, money, time_span
from ..core.paths import from_home
from ..signals.usage_limits import Limit
from ..views.cost_text import marked_money
from ..views.terminal import Column, Screen, numeric
from . import messages, rules
from .caps import EVERYWHERE, Caps
from .installation import settings_file
from .rules import Reached
from .status import SessionStatus

GUARDED_CLIENTS = {client.id: client is CLAUDE_CODE for client in CLIENTS.values()}
_LABEL_WIDTH = 12


def show_enabled(project: str, caps: Caps, limits: Sequence[Limit], notes: Sequence[str]) -> None:
    screen = Screen()
    _show_caps(screen, project, caps, limits)
    screen.line()
    file = from_home(str(settings_file(project)))
    screen.line(f"Its hooks are in {file}. It also guards the sessions that are running.")
    for note in notes:
        screen.line(f"Note: {note}")


def show_disabled(removed: Sequence[str], project: str, remaining: dict[str, Caps]) -> None:
    screen = Screen()
    if project and EVERYWHERE in remaining:
        had = "no longer has" if removed else "has no"
        screen.line(f"{from_home(project)} {had} caps of its own. Those of every project apply.")
        screen.next_step("Turn it off everywhere", "ctx-stats guard disable")
    else:
        where = f" {_where(project)}" if project else ""
        screen.line(f"The guard is {'now' if removed else 'already'} off{where}.")


def show_status(
    everywhere: dict[str, Caps],
    project: str | None,
    limits: Sequence[Limit],
    sessions: Sequence[SessionStatus],
    problems: Sequence[str],
) -> None:
    screen = Screen()
    if project is None:
        screen.line(f"The guard is off{' here' if everywhere else ''}.", "bold")
    else:
        _show_caps(screen, project, everywhere[project], limits)
    if others := [from_home(each) for each in everywhere if each not in (project, EVERYWHERE)]:
        screen.block("Own caps", others, _LABEL_WIDTH)
    for problem in problems:
        screen.block("Problem", [problem], _LABEL_WIDTH, "bold red")
    if sessions:
        screen.line()
        _show_sessions(screen, sessions)
    if project is None:
        screen.next_step("Turn it on", "ctx-stats guard enable --max-cost 20")


def show_allowed(status: SessionStatus, moved: Sequence[Reached]) -> None:
    screen, name = Screen(), messages.short_id(status.standing.session)
    if not moved:
        screen.line(f"The guard does not hold session {name}, so nothing was changed.")
        return
    ends = " or ".join(_next_stop(status, each) for each in moved)
    screen.line(f"Session {name} may go on, up to {ends}.")


def _next_stop(status: SessionStatus, moved: Reached) -> str:
    caps, allowance = status.caps, status.allowance
    if limit := moved.limit:
        return f"{allowance.limits[limit.window_minutes].share:.0%} of the {limit.window} limit"
    if moved.kind == "cost":
        return money(rules.cost_cap(caps, allowance))
    return counted(rules.subagent_cap(caps, allowance) or 0, "subagent")


def _where(project: str) -> str:
    return f"in {from_home(project)}" if project else "in every project"


def _show_caps(screen: Screen, project: str, caps: Caps, limits: Sequence[Limit]) -> None:
    screen.line(f"The guard is on {_where(project)}.", "bold")
    rows = {}
    if caps.max_cost_usd is not None:
        rows["Cost"] = f"stops a session at {money(caps.max_cost_usd)}, subagents included"
    if caps.max_limit_share is not None:
        now = ", ".join(f"{each.window} is at {each.used:.0%}" for each in limits)
        now = now or "no reading yet: only subscribers' interactive sessions give one"
        rows["Limit"] = (
            f"stops a session at {100 * caps.max_limit_share:g}% of a usage limit ({now})"
        )
    if caps.max_subagents is not None:
        rows["Subagents"] = f"lets a session start {caps.max_subagents:,}"
    warns = f"warns before a prompt rewrites {compact(caps.warn_tokens)} tokens or more"
    rows["Cold cache"] = warns if caps.warn_tokens else "no warning"
    rows["Clients"] = ", ".join(
        f"{CLIENTS[name].name} is {'guarded' if is_guarded else 'not'}"
        for name, is_guarded in GUARDED_CLIENTS.items()
    )
    for label, text in rows.items():
        screen.block(label, [text], _LABEL_WIDTH)


def _show_sessions(screen: Screen, sessions: Sequence[SessionStatus]) -> None:
    columns = [Column("session"), *numeric("cost", "cap", "subagents")]
    columns.append(Column("checked", right=True, min_width=3))
    screen.table(columns, map(_row, sessions))
    for each in sessions:
        spent, name = each.standing.spent, messages.short_id(each.standing.session)
        # With no request yet, the cost is unknown for a reason that needs no note.
        if spent.cost_note and spent.replies:
            screen.note(f"{name}: {spent.cost_note}")
    for each in (status for status in sessions if status.reached):
        session, spent = each.standing.session, each.standing.spent
        causes = " ".join(messages.cause(reached, spent) for reached in each.reached)
        screen.line()
        screen.line(f"{messages.short_id(session)} is stopped. {causes}")
        screen.next_step("Go on", messages.allow_command(session))


def _row(status: SessionStatus) -> list[str]:
    standing, spent = status.standing, status.standing.spent
    return [
        messages.short_id(standing.session),
        marked_money(spent.cost_usd, spent.is_lower_bound),
        money(rules.cost_cap(status.caps, status.allowance)),
        f"{spent.subagents:,}",
        f"{time_span(time.time() - standing.checked_at)} ago",
    ]
