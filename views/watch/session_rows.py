"""Format the list of sessions in `watch`, whose columns share out whatever width there is."""

from rich.cells import cell_len
from rich.text import Text

from ...clients.registry import CLIENTS
from ...queries.board import BoardSession
from ..cost_text import format_cost
from ..labels import project_name
from ..overview_screen import context_fill
from ..state_text import StateText
from .lines import call_text, cell, session_state

_GAP = "  "
_MIN_TITLE = 12
_MIN_STATE = 20  # Room for the longest usual state, so that the columns don't move with it.
_MAX_STATE = 34
_MIN_PLACE = 16
# The least width at which each of these columns is shown.
_COST_FROM, _ID_FROM, _CONTEXT_FROM, _CLIENT_FROM, _DETAIL_FROM = 54, 70, 90, 90, 110


class SessionRows:
    """Draws each session as a line, in columns that are as wide as all the sessions need."""

    def __init__(self, sessions: list[BoardSession], now: float) -> None:
        self._states = {each.id: session_state(each, now) for each in sessions}
        overviews = [each.report.session for each in sessions]
        self._has_two_clients = len({each.client for each in overviews}) > 1
        self._id = max((len(each.short_id) for each in sessions), default=0)
        self._cost = max((len(format_cost(each)) for each in overviews), default=0)
        self._title = max((cell_len(each.title or "") for each in overviews), default=0)
        self._place = max((_place(each, _MAX_STATE * 2).cell_len for each in sessions), default=0)
        longest = max((cell_len(state.words) for state in self._states.values()), default=0)
        self._state = min(max(longest, _MIN_STATE), _MAX_STATE)

    def line(self, shown: BoardSession, width: int) -> Text:
        session, state = shown.report.session, self._states[shown.id]
        first, last = [], [cell(state.words, min(self._state, width // 2 + 2), state.style)]
        if width >= _ID_FROM:
            first.append(cell(shown.short_id, self._id, "cyan"))
        if width >= _CLIENT_FROM and self._has_two_clients:
            first.append(cell(_client_name(session.client), 6, "dim"))
        if width >= _CONTEXT_FROM:
            last.append(Text(f"{context_fill(session):>5}"))
        if width >= _COST_FROM:
            last.append(Text(format_cost(session).rjust(self._cost)))
        room = width - 2 - sum(each.cell_len + len(_GAP) for each in [*first, *last])
        place = min(self._place, max(room // 2, room - len(_GAP) - self._title, _MIN_PLACE))
        if room - place < _MIN_TITLE:
            place = max(min(self._place, room), 1)
        first.append(_padded(_place(shown, place), place))
        room -= place + len(_GAP)
        if width >= _DETAIL_FROM:
            title = min(self._title, max(room // 2, _MIN_TITLE))
            last.insert(1, _padded(_detail(shown, state), room - title - len(_GAP)))
            room = title
        if room > 0:
            first.append(cell(session.title or "", room))
        line = Text.assemble((f"{state.mark} ", state.style), Text(_GAP).join([*first, *last]))
        if not shown.running:
            line.stylize("dim")
        return line


def _client_name(client: str | None) -> str:
    return CLIENTS[client].short_name if client in CLIENTS else ""


def _place(shown: BoardSession, width: int) -> Text:
    """Return the project and its branch. Where they don't fit, each is cut by its own share."""
    project, branch = project_name(shown.report.session), shown.branch or ""
    if not branch:
        return cell(project, min(cell_len(project), width), "bold")
    project_width = min(cell_len(project), max(width - 1 - cell_len(branch), width // 2))
    branch_width = min(cell_len(branch), width - 1 - project_width)
    if cell_len(branch) > branch_width and "/" in branch:
        # Branches such as `feature/…` differ at their end.
        branch = "…" + branch.rpartition("/")[2]
    return Text(" ").join(
        [cell(project, project_width, "bold"), cell(branch, branch_width, "magenta")]
    )


def _detail(shown: BoardSession, state: StateText) -> Text:
    return call_text(shown.in_flight) if shown.in_flight else Text(state.why, "dim")


def _padded(text: Text, width: int) -> Text:
    text.truncate(max(width, 1), overflow="ellipsis", pad=True)
    return text
