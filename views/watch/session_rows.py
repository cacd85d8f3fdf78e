"""Format the list of sessions in `watch`, whose columns share out whatever width there is."""

from rich.cells import cell_len, set_cell_size
from rich.text import Text

from ...clients.registry import CLIENTS
from ...core.sanitize import one_line
from ...queries.board import BoardSession
from ..cost_text import format_cost
from ..labels import project_name
from ..overview_screen import context_fill
from .lines import call_text, session_state

_GAP = "  "
_STATE = 22  # Enough for the usual ones, so that the columns don't move with each change.
_SURE_PLACE, _MAX_PLACE = 24, 70  # The project and branch get the first before any later column.
_MIN_TITLE, _LONG_TITLE = 12, 40
_MIN_DETAIL = 20
_ORDER = ("id", "client", "place", "title", "state", "detail", "context", "cost")


class SessionRows:
    """Draws each session as a line, in the columns that there is room for."""

    def __init__(self, sessions: list[BoardSession], now: float) -> None:
        self._states = {each.id: session_state(each, now) for each in sessions}
        overviews = [each.report.session for each in sessions]
        self._longest_state = max((cell_len(s.words) for s in self._states.values()), default=0)
        self._title = max((cell_len(each.title or "") for each in overviews), default=0)
        self._place = max((_place(each, _MAX_PLACE).cell_len for each in sessions), default=0)
        # The least width of each column that may be left out, the most needed first.
        self._optional = {
            "title": min(self._title, _MIN_TITLE),
            "cost": max((len(format_cost(each)) for each in overviews), default=0),
            "id": max((len(each.short_id) for each in sessions), default=0),
            "context": len("~100%"),
            "client": len("Claude") if len({each.client for each in overviews}) > 1 else 0,
        }

    def line(self, shown: BoardSession, width: int) -> Text:
        session, state = shown.report.session, self._states[shown.id]
        widths = self._widths(width - len("● "))
        cells = {
            "id": Text(one_line(shown.short_id), "cyan"),
            "client": Text(_client_name(session.client), "dim"),
            "place": _place(shown, widths["place"]),
            "title": Text(one_line(session.title or "")),
            "state": Text(state.words, state.style),
            "detail": call_text(shown.in_flight) if shown.in_flight else Text(state.why, "dim"),
            "context": Text(context_fill(session).rjust(widths.get("context", 0))),
            "cost": Text(format_cost(session).rjust(widths.get("cost", 0))),
        }
        shown_cells = [_padded(cells[name], widths[name]) for name in _ORDER if name in widths]
        line = Text.assemble((f"{state.mark} ", state.style), Text(_GAP).join(shown_cells))
        if not shown.running:
            line.stylize("dim")
        return line

    def _widths(self, width: int) -> dict[str, int]:
        widths = {"state": min(_STATE, width * 3 // 5)}

        def free() -> int:
            return width - sum(widths.values()) - len(_GAP) * (len(widths) - 1)

        room = free() - len(_GAP)
        widths["place"] = max(min(self._place, room, max(_SURE_PLACE, room * 3 // 5)), 1)
        for name, least in self._optional.items():
            if 0 < least <= free() - len(_GAP):
                widths[name] = least
        widths["place"] = min(self._place, widths["place"] + free())
        if "title" in widths:
            widths["title"] = min(self._title, _LONG_TITLE, widths["title"] + free())
        widths["state"] += min(max(self._longest_state - widths["state"], 0), free())
        if free() - len(_GAP) >= _MIN_DETAIL:
            widths["detail"] = free() - len(_GAP)
        widths["title" if "title" in widths else "place"] += free()
        return widths


def _client_name(client: str | None) -> str:
    return CLIENTS[client].short_name if client in CLIENTS else ""


def _place(shown: BoardSession, width: int) -> Text:
    """Return the project and its branch, each cut in the middle if they don't fit."""
    project, branch = one_line(project_name(shown.report.session)), one_line(shown.branch or "")
    if not branch:
        return Text(_cut_middle(project, width), "bold")
    project = _cut_middle(project, max(width - 1 - cell_len(branch), width // 2))
    branch = _cut_middle(branch, width - 1 - cell_len(project))
    return Text.assemble((project, "bold"), " ", (branch, "magenta"))


def _cut_middle(name: str, width: int) -> str:
    """Shorten a name. Those of related projects and branches differ mostly at their end."""
    if cell_len(name) <= width:
        return name
    start = set_cell_size(name, max(width - 1, 0) // 3)
    end = set_cell_size(name[::-1], max(width - 1 - cell_len(start), 0))[::-1]
    return f"{start.rstrip()}…{end.lstrip()}"


def _padded(text: Text, width: int) -> Text:
    text.truncate(max(width, 1), overflow="ellipsis", pad=True)
    return text
