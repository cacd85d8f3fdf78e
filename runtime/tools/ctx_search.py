"""`ctx_search`: find words in the project's files, and in captured output and pages."""

import os

from ...core.errors import UserError
from ..index.file_index import FileIndex, read_transaction
from ..index.finder import Finder, Hit, best_lines
from ..index.refresh import refresh_captures, refresh_files
from ..index.terms import Term, parse_query
from ..permissions.checker import withheld_files_gap
from ..quoting import visible_line
from ..storage.captures import Capture, CaptureKind
from .call import Arguments, ToolCall, ToolResponse, quote_web_text, refuse_if

_MAX_QUERY_CHARS = 1_000
_MAX_TERMS = 20  # Later ones are ignored.
# Long enough for most projects' first index, and less than the turn that a retry would cost.
_WAIT_SECONDS = 2
_MAX_LABEL_CHARS = 80


class SearchArguments(Arguments, frozen=True):
    query: str


def search(call: ToolCall, args: SearchArguments) -> ToolResponse:
    if len(args.query) > _MAX_QUERY_CHARS:
        limit = f"{_MAX_QUERY_CHARS:,} characters"
        raise UserError(f"The query is over {limit}. Give a few words of it.")
    if not (terms := parse_query(args.query)[:_MAX_TERMS]):
        raise UserError("The query has no words. Give some, or use Grep for punctuation.")
    workspace, rules = call.workspace, call.permissions
    refuse_if(rules.refusal_to_use("ctx_search"))
    if not workspace.config.store.text:
        raise UserError("ctx_search needs an index, and store.text is off. Use Grep.")
    with workspace.db() as db:
        gaps = refresh_captures(workspace, db)
        fresh = refresh_files(workspace, db, _WAIT_SECONDS)
        with read_transaction(db):
            found = Finder(
                db,
                FileIndex(db, str(workspace.top), fresh.outdated),
                call.session,
                may_read=lambda path: rules.may_read(workspace.top / path),
                may_recall=lambda *capture: not rules.refusal_to_recall(*capture),
            ).find(terms)
    # The profile reads the first line, so it holds nothing but our own words.
    quality = "Best matches" if found.has_every_term else "Matches for only some of the words"
    headline = quality if found.hits else "No match"
    lines = [headline + (f" (re-indexed {fresh.reindexed})" if fresh.reindexed else "")]
    gaps += withheld_files_gap(rules.refusal_to_read(call.folder))
    if gaps := tuple(dict.fromkeys(fresh.gaps + gaps)):
        lines.append(f"Partial: {'; '.join(gaps)}.")
    return ToolResponse("\n".join(lines + [_format_hit(call, hit, terms) for hit in found.hits]))


def _format_hit(call: ToolCall, hit: Hit, terms: list[Term]) -> str:
    """Format a hit. Each found line starts with its number, so none can pass for one of ours."""
    excerpt = "\n".join(
        f" {line.number}{f'@{line.column}' if line.column else ''}: {visible_line(line.text)}"
        for line in best_lines(hit, terms)
    )
    span = f"{hit.first_line}-{hit.last_line}"
    if not isinstance(capture := hit.origin, Capture):
        path = os.path.relpath(call.workspace.top / capture, call.folder)
        return f"{path}:{span} {_label(hit.symbol)}".rstrip() + f"\n{excerpt}"
    whose = "" if capture.session == call.session else ", in another session"
    if capture.kind is CaptureKind.PAGE:
        excerpt = quote_web_text(f"{_label(capture.source)}\n{excerpt}")
        return f"{capture.handle} lines {span}, a page{whose}\n{excerpt}"
    source = f"`{_label(capture.source)}`" if capture.source else "a script's output"
    return f"{capture.handle} lines {span} of {source}{whose}\n{excerpt}"


def _label(text: str) -> str:
    words = " ".join(visible_line(text).split())
    return words[:_MAX_LABEL_CHARS] + "…" * (len(words) > _MAX_LABEL_CHARS)
