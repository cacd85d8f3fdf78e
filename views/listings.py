"""The screens that list things: sessions, projects, search hits and signals."""

from collections.abc import Callable, Mapping, Sequence
from typing import TYPE_CHECKING

from rich.text import Text

from ..core.formatting import date_and_time, dot_joined
from ..core.paths import from_home
from ..core.sanitize import one_line, sanitize
from ..signals.gaps import reasons_of
from ..signals.projects import ProjectActivity, is_within
from ..signals.report import Hit, Overview
from .cost_text import format_cost, lower_bound_note
from .labels import project_name
from .terminal import Column, Screen, numeric

if TYPE_CHECKING:
    from ..queries.search import SearchResults
    from ..signals.declare import Signal

ShortId = Callable[[str], str]  # Shortens a session's id.

LIST_PRICES = "Dollars are API list prices or your own rates, not a subscriber's bill."
_HIT_LABEL_WIDTH = 11
WHOLE_LABEL = 60  # A project's label is not cut below this, so that it can be given to --project.
_MAX_FOLDERS = 5
_CALLS = Column("CALLS", right=True, is_optional=True)


def show_nothing(screen: Screen, *, recording: bool, filtered: bool = False) -> None:
    if filtered:
        screen.line("Nothing matches these filters.")
        screen.next_step("See what is recorded:", "ctx-stats sessions")
        return
    screen.line("Nothing is recorded yet.")
    if recording:
        screen.next_step("Start a session    ", "claude")
    else:
        screen.next_step("Record new sessions", "ctx-stats install")
    screen.next_step("Read past sessions ", "ctx-stats import")
    screen.next_step("See a sample       ", "ctx-stats demo")


def show_sessions(screen: Screen, sessions: list[Overview], total: int, short: ShortId) -> None:
    columns = [Column("ID", style="cyan"), Column("LAST ACTIVE", is_optional=True)]
    columns += [Column("PROJECT", min_width=WHOLE_LABEL), _CALLS, *numeric("COST")]
    rows = []
    for each in sessions:
        which = short(each.id), date_and_time(each.last_at), project_name(each)
        rows.append((*which, f"{each.tool_calls:,}", format_cost(each), each.title or ""))
    screen.table([*columns, Column("TITLE", min_width=12)], rows)
    screen.line()
    screen.left_out(total - len(sessions), "older session")
    screen.note(*lower_bound_note(reasons_of(session.gaps for session in sessions)), LIST_PRICES)
    screen.next_step("Look at one:", f"ctx-stats show {short(sessions[0].id)}")


def show_projects(screen: Screen, listed: list[ProjectActivity]) -> None:
    columns = [Column("PROJECT", style="cyan"), *numeric("SESSIONS"), Column("LAST ACTIVE")]
    rows = []
    for each in listed:
        own = each.project.folder
        others = [from_home(f) for f in each.project.folders if not is_within(f, own)]
        last = date_and_time(each.last_at) if each.last_at else ""
        rows.append((each.project.label, f"{each.sessions:,}", last, from_home(own)))
        if len(others) > _MAX_FOLDERS:
            others[_MAX_FOLDERS - 1 :] = [f"and {len(others) - _MAX_FOLDERS + 1} more: see --json"]
        rows += [("", "", "", other) for other in others]
    screen.table([*columns, Column("FOLDERS")], rows)
    screen.line()
    screen.next_step("Join two:  ", "ctx-stats projects join PROJECT OTHER")
    screen.next_step("Rename one:", "ctx-stats projects rename PROJECT NAME")


def show_search(
    screen: Screen, text: str, results: "SearchResults", short: ShortId, how_to_narrow: str
) -> None:
    """Show the hits, and what the search left out. `how_to_narrow` follows a list that is cut."""
    show_hits(screen, results.hits, short)
    if results.hits:
        screen.next_step("Read around a hit:", f"ctx-stats read --around {results.hits[0].id}")
    show_search_notes(screen, text, results, how_to_narrow)


def show_search_notes(
    screen: Screen, text: str, results: "SearchResults", how_to_narrow: str
) -> None:
    if results.has_more:
        screen.note(f"These are the best {len(results.hits)}. {how_to_narrow}")
    elif not results.hits:
        screen.line(f"Nothing found for: {text}")
        screen.note("Of a long result, only the start, the end and the error lines are kept.")
    if results.pruned:
        screen.line(results.pruned.notice(), "dim" if results.hits else "yellow")


def show_hits(screen: Screen, hits: list[Hit], short: ShortId) -> None:
    """Show hits grouped by session, with the sessions in the order of their best hits."""
    by_session: dict[str, list[Hit]] = {}
    for hit in hits:
        by_session.setdefault(hit.session_id, []).append(hit)
    for session, own in by_session.items():
        first = own[0]
        facts = dot_joined(short(session), project_name(first), date_and_time(first.at))
        title = one_line(first.title or "Untitled session", max(screen.width - len(facts) - 3, 20))
        screen.line(Text.assemble((title, "bold"), (sanitize(f" · {facts}"), "dim")))
        # Drop repeats: a subagent's last reply is also its call's result.
        for hit in {hit.snippet + str(hit.fix): hit for hit in own}.values():
            _show_hit(screen, hit)
        if first.resume:
            screen.next_step("  resume ", first.resume)
        screen.line()


def highlighted(hit: Hit) -> Text:
    snippet, done = Text(), 0
    for start, end in hit.highlights:
        snippet.append(sanitize(hit.snippet[done:start]))
        snippet.append(sanitize(hit.snippet[start:end]), "bold yellow")
        done = end
    snippet.append(sanitize(hit.snippet[done:]))
    return snippet


def _show_hit(screen: Screen, hit: Hit) -> None:
    snippet = highlighted(hit).append(f"  {hit.id}", "dim")
    screen.block(f"  {hit.kind}", [snippet], _HIT_LABEL_WIDTH, "dim", fold=True)
    if hit.fix:
        edits = [f"edited {', '.join(hit.fix.edited)}"] if hit.fix.edited else []
        passed = f"passed: {one_line(hit.fix.passed, 200)}"
        screen.block("  then", [*edits, passed], _HIT_LABEL_WIDTH, "green")


def show_signals(screen: Screen, sections: Mapping[str, Sequence["Signal"]]) -> None:
    for section, signals in sections.items():
        screen.line(section, "bold")
        for signal in sorted(signals, key=lambda signal: not signal.primary):
            screen.line(f"{'★' if signal.primary else ' '} {signal.id}", "cyan")
            screen.line(signal.meaning, indent=4)
        screen.line()
    screen.next_step("★ is primary. For one signal's formula:", "ctx-stats explain SIGNAL")
