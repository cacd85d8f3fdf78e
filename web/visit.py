"""What a view is given: the request's parameters, the store, and the templates."""

import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from pathlib import Path
from sqlite3 import Connection as Db
from typing import TypeVar
from urllib.parse import quote, urlencode

from starlette.requests import Request

from .. import __version__
from ..core.errors import UserError
from ..core.formatting import money, percent
from ..core.paths import Paths
from ..core.protocol import CatchUp, Connection
from ..core.sanitize import one_line, sanitize
from ..core.stages import Stage
from ..daemon.client import completing
from ..queries import read_transaction
from ..queries.errors import NotFoundError
from ..queries.kept_sessions import KeptSessions
from ..queries.projects import list_projects
from ..queries.scope import resolve_scope
from ..queries.times import end_of, start_of
from ..store.bookkeeping import is_pending
from ..store.filters import Filters
from ..store.lifecycle import has_stale_sessions
from ..views.cost_text import format_cost
from ..views.html.render import environment
from ..views.labels import model_name, project_name
from .replays import ReplayWorkers

MAX_PARAMETERS, MAX_PARAMETER_CHARS = 100, 2_000
ALL_TIME = "all"
FILTERS = ("since", "until", "project")

_CATCH_UP_SECONDS = 0.2
_Word = TypeVar("_Word", bound=str)


@dataclass
class Site:
    """What all visits share."""

    paths: Paths
    warn: Callable[[str], None]
    replays: ReplayWorkers
    sessions: KeptSessions = field(default_factory=KeptSessions)


def address(path: str, /, **parameters: object) -> str:
    """Return an address within the app. Empty parameters are left out, and a list repeats one."""
    query = urlencode({k: v for k, v in parameters.items() if v not in (None, "")}, doseq=True)
    return f"{path}?{query}" if query else path


def session_address(session: str, at: str | None = None) -> str:
    """Return a session's address. `at` is the entry, call, request or hit to open it at."""
    return address(f"session/{quote(session, safe='', errors='replace')}", at=at)


_TEMPLATES = environment(Path(__file__).parent / "templates")
_TEMPLATES.globals.update(address=address, session_address=session_address, version=__version__)
for _each in (format_cost, model_name, money, one_line, percent, project_name):
    _TEMPLATES.filters[_each.__name__] = _each


def fill(template: str, **content: object) -> str:
    return sanitize(_TEMPLATES.get_template(template).render(content))


class Visit:
    """One request."""

    def __init__(self, site: Site, request: Request) -> None:
        self.site, self.request, self.now = site, request, time.time()
        self.root: str = request.scope["root_path"]
        self.path: str = request.scope["path"].removeprefix(f"{self.root}/")
        self.given = {name: self.get(name) for name in FILTERS}
        """The filters as they were typed, to pass on in links."""
        self.projects: list[tuple[str, str]] = []
        self.is_behind = False
        self.to_come: list[str] = []  # The stages that an import has yet to reach.

    def check(self) -> None:
        """Raise UserError if the parameters are past their limits."""
        pairs = self.request.query_params.multi_items()
        if len(pairs) > MAX_PARAMETERS:
            raise UserError(f"The address has over {MAX_PARAMETERS} parameters.")
        for name, value in pairs:
            if len(value) > MAX_PARAMETER_CHARS:
                raise UserError(f"'{name[:20]}' is over {MAX_PARAMETER_CHARS:,} characters.")

    def get(self, name: str) -> str:
        return self.request.query_params.get(name, "").replace("\0", " ")

    def get_all(self, name: str) -> list[str]:
        return [each.replace("\0", " ") for each in self.request.query_params.getlist(name) if each]

    def choice(self, name: str, choices: Sequence[_Word]) -> _Word | None:
        if (word := self.get(name)) and word not in choices:
            raise UserError(f"'{name}' must be one of {', '.join(choices)}, not '{word[:40]}'.")
        return next((each for each in choices if each == word), None)

    def number(self, name: str, default: int, highest: int) -> int:
        word = self.get(name) or str(default)
        if not (word.isascii() and word.isdecimal() and 1 <= int(word) <= highest):
            raise UserError(f"'{name}' must be a whole number from 1 to {highest:,}.")
        return int(word)

    def here(self, path: str | None = None, /, **changes: object) -> str:
        """Return this visit's address with some parameters changed, or those on another path."""
        own = {name: self.get_all(name) for name in self.request.query_params}
        query = address("", **own | changes)
        return f"./{quote(self.path if path is None else path)}{query}"

    def filters(self, db: Db) -> Filters:
        since, until, project = (self.given[name].strip() for name in FILTERS)
        filters = resolve_scope(
            db,
            project or None,
            start_of(since) if since not in ("", ALL_TIME) else None,
            end_of(until) if until else None,
        )
        if filters.projects == ():
            raise NotFoundError(f"No session is in '{project}'.", "projects")
        if filters.projects:
            self.given["project"] = filters.projects[0]
        return filters

    @contextmanager
    def store(self, needs: Stage = Stage.SIGNALS, *, for_page: bool = True) -> Iterator[Db]:
        """Open the store read-only. For a whole page, first let the daemon catch up briefly."""
        if for_page:
            with read_transaction(self.site.paths) as db:
                self.is_behind = has_stale_sessions(db)
        if self.is_behind:
            self._catch_up(CatchUp(timeout=_CATCH_UP_SECONDS, needs=needs))
        with read_transaction(self.site.paths) as db:
            if for_page:
                self.projects = [(p.project.folder, p.project.label) for p in list_projects(db)]
            yield db

    def complete(self, db: Db, session: str) -> None:
        """Have this session read and recomputed now, if an import has yet to come to it."""
        if self.to_come and is_pending(db, session):
            with completing(db, session) as operation:
                self._catch_up(operation)

    def _catch_up(self, operation: CatchUp) -> None:
        with suppress(OSError, UserError), Connection(self.site.paths, 1) as daemon:
            done = daemon.perform(operation, 2 * operation.timeout, None)
            self.is_behind, self.to_come = done.partial, done.reached.to_come

    def render(self, template: str, **content: object) -> str:
        return fill(template, visit=self, **content)
