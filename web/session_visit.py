"""What the parts of the session view share: the open session, its addresses and its templates."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import cached_property
from sqlite3 import Connection

from ..core.stages import Stage
from ..queries.conversation_entries import Entry, Kind
from ..queries.conversation_texts import Message, messages
from ..queries.kept_sessions import OpenSession
from ..queries.sessions import find_session
from ..settings.loading import Settings
from ..signals.report import PromptCost, Report
from ..store.sessions import load_report
from ..views.html.conversation_page import WORDS
from .visit import Visit, address, session_address


class SessionVisit:
    def __init__(self, visit: Visit, db: Connection, session: OpenSession) -> None:
        self.visit, self.db, self.session, self.series = visit, db, session, session.series
        self.address = session_address(session.id)

    @cached_property
    def report(self) -> Report:
        return load_report(self.db, self.session.id)

    @cached_property
    def prompts(self) -> dict[str, PromptCost]:
        """What each prompt led to, by the id of its entry."""
        costs = {each.at: each for each in self.report.details.prompts}
        own = (each for each in self.session.threads[None] if each.kind is Kind.PROMPT)
        return {each.id: costs[each.at] for each in own if each.at in costs}

    def link(self, pick: str = "", at: Entry | None = None, **more: object) -> str:
        return address(self.address, pick=pick, at=at and at.id, **more)

    def address_of(self, part: str, **parameters: object) -> str:
        """Return the address of another page, part or stream of this session."""
        return address(part + self.address.removeprefix("session"), **parameters)

    def texts(self, entries: Sequence[Entry], unfolded: Sequence[str] = ()) -> list[Message]:
        if not entries:
            return []
        rules = Settings.load(self.visit.site.paths).rules
        return list(messages(self.db, self.session.outline, entries, rules, unfolded))

    def turn(self, entry: Entry) -> int:
        """Return an entry's place in the chart."""
        return self.series.number_near(entry.request, entry.at)

    def render(self, template: str, **content: object) -> str:
        return self.visit.render(template, here=self, words=WORDS, **content)


@contextmanager
def opened(
    visit: Visit, *, for_page: bool = False, as_last_read: bool = False
) -> Iterator[SessionVisit]:
    """Open the session that the address names."""
    kept = visit.site.sessions
    with visit.store(Stage.TOTALS, for_page=for_page) as db:
        session = find_session(db, visit.request.path_params["id"])
        visit.complete(db, session)
        read = kept.as_last_read if as_last_read else kept.open
        yield SessionVisit(visit, db, read(db, session))
