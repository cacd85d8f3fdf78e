"""The app's addresses, and how a view's answer or error becomes a response."""

import json
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

import anyio
from starlette.applications import Starlette
from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import FileResponse, HTMLResponse, Response, StreamingResponse
from starlette.routing import Mount, Route
from starlette.staticfiles import StaticFiles
from starlette.types import Receive, Scope, Send

from ..core.errors import UserError
from ..queries.errors import NotFoundError, error_message
from ..views.html.conversation_page import STYLE
from ..views.html.render import STYLESHEET
from . import now, plugins, search, session, session_entries, session_picks, sessions, spend, whatif
from .visit import Site, Visit
from .worker import WorkerError

View = Callable[[Visit], str]
Stream = Callable[[Visit], Iterator[str]]

PAGES: dict[str, View] = {
    "/": now.page,
    "/spend": spend.page,
    "/sessions": sessions.page,
    "/session/{id:path}": session.page,
    "/details/{id:path}": session.details,
    "/search": search.page,
    "/plugins": plugins.page,
    "/plugin": plugins.one,
    "/whatif": whatif.page,
}
PARTS: dict[str, View] = {
    "/parts/history": now.history,
    "/parts/hits": search.hits,
    "/parts/head/{id:path}": session.head,
    "/parts/entries/{id:path}": session_entries.entries,
    "/parts/pick/{id:path}": session_picks.pick,
    "/parts/items/{id:path}": session_picks.items,
    "/parts/levers": whatif.levers,
    "/parts/answer": whatif.answer,
    "/parts/advice": whatif.advice,
    "/parts/each-lever": whatif.each_lever,
}
"""Pieces of HTML that a script puts into a page."""
STREAMS: dict[str, Stream] = {
    "/events/now": now.updates,
    "/events/session/{id:path}": session.updates,
}
"""Each yields a piece of HTML at least every few seconds, and it is sent if it has changed."""

MAX_STREAMS = 20  # Each takes one of the 40 threads that views run in.


def create_app(site: Site) -> Starlette:
    room = anyio.Semaphore(MAX_STREAMS)
    routes = [
        *(Route(path, partial(_respond, site, view, True)) for path, view in PAGES.items()),
        *(Route(path, partial(_respond, site, view, False)) for path, view in PARTS.items()),
        *(Route(path, _Events(site, stream, room)) for path, stream in STREAMS.items()),
        Route("/static/page.css", lambda _: FileResponse(STYLESHEET)),
        Route("/static/conversation.css", lambda _: FileResponse(STYLE)),
        Mount("/static", StaticFiles(directory=Path(__file__).parent / "static")),
    ]

    def not_found(request: Request, _: Exception) -> Response:
        return _error_page(Visit(site, request), "There is no page at this address.", 404)

    return Starlette(routes=routes, exception_handlers={HTTPException: not_found})


def _respond(site: Site, view: View, is_page: bool, request: Request) -> Response:
    visit = Visit(site, request)
    try:
        visit.check()
        return HTMLResponse(view(visit))
    except Exception as error:  # noqa: BLE001 - the border of one request
        message, status = _explain(site, error)
    if is_page:
        return _error_page(visit, message, status)
    # To a form that is being filled in, a refusal is an ordinary answer.
    return HTMLResponse(visit.render("problem.html", message=message), 200 if status < 500 else 500)


def _explain(site: Site, error: Exception) -> tuple[str, int]:
    """Return an error's message and status. An unexpected one is told only to the terminal."""
    if isinstance(error, UserError):
        return error_message(error), 404 if isinstance(error, NotFoundError) else 400
    site.warn(str(error) if isinstance(error, WorkerError) else error_message(error))
    return "Something went wrong. The terminal that runs `ctx-stats ui` says what.", 500


def _error_page(visit: Visit, message: str, status: int) -> Response:
    return HTMLResponse(visit.render("error.html", message=message, status=status), status)


class _Events:
    """Sends a stream's HTML as server-sent events."""

    def __init__(self, site: Site, stream: Stream, room: anyio.Semaphore) -> None:
        self._site, self._stream, self._room = site, stream, room

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if not self._room.value:
            await Response("Too many live pages are open.", 503)(scope, receive, send)
            return
        async with self._room:
            events = self._events(Visit(self._site, Request(scope)))
            await StreamingResponse(events, media_type="text/event-stream")(scope, receive, send)

    def _events(self, visit: Visit) -> Iterator[str]:
        yield "retry: 1000\n\n"
        last = None
        try:
            visit.check()
            for html in self._stream(visit):
                yield ":\n\n" if html == last else f"data: {json.dumps(html)}\n\n"
                last = html
        except Exception as error:  # noqa: BLE001 - the border of one request
            problem = visit.render("problem.html", message=_explain(self._site, error)[0])
            yield f"retry: 10000\ndata: {json.dumps(problem)}\n\n"
