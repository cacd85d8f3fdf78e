"""`ctx_search`: where some words are, in the project's files and in what was captured."""

import os
import re

from ctxstats.core.errors import UserError
from ctxstats.events.plain_text import without_hidden
from ctxstats.runtime.captures import Capture, Kind
from ctxstats.runtime.index import Term, Tree, refresh, refresh_captures, snapshot, terms_of
from ctxstats.runtime.index.excerpts import Hit, best_lines
from ctxstats.runtime.index.finding import Finder, Found
from ctxstats.runtime.tools.call import Arguments, Call, Result, refuse_if
from ctxstats.runtime.tools.pages import as_data

_LONGEST_QUERY = 1_000
_MOST_TERMS = 20
# Long enough for most projects' first index, and less than the turn that a retry would cost.
_WAIT_SECONDS = 2
_LONGEST_LABEL = 80
_CONTROLS = re.compile("[\0-\x08\n-\x1f\x7f-\x9f\u2028\u2029]")


class Search(Arguments, frozen=True):
    query: str


def search(call: Call, asked: Search) -> Result:
    terms = _terms(asked.query)
    site, rules = call.site, call.permissions
    refuse_if(rules.against_using("ctx_search"))
    if not site.config.store.text:
        raise UserError("ctx_search needs an index, and store.text is off. Use Grep.")
    with site.db() as db:
        gaps = refresh_captures(site, db)
        fresh = refresh(site, db, _WAIT_SECONDS)
        with snapshot(db):
            found = Finder(
                db,
                Tree(db, str(site.top), fresh.outdated),
                call.session,
                may_read=lambda path: rules.may_read(site.top / path),
                may_recall=lambda *capture: not rules.against_recalling(*capture),
            ).find(terms)
    # The profile reads the first line, so it holds nothing but our own words.
    lines = [_verdict(found) + (f" (re-indexed {fresh.reindexed})" if fresh.reindexed else "")]
    if refusal := rules.against_reading(call.folder):
        gaps += (f"files are withheld: {refusal.rstrip('.')}",)
    if gaps := tuple(dict.fromkeys(fresh.gaps + gaps)):
        lines.append(f"Partial: {'; '.join(gaps)}.")
    return Result("\n".join(lines + [_shown(call, hit, terms) for hit in found.hits]))


def _terms(query: str) -> list[Term]:
    if len(query) > _LONGEST_QUERY:
        raise UserError(f"The query is over {_LONGEST_QUERY:,} characters. Give a few words of it.")
    if not (terms := terms_of(query)):
        raise UserError("The query has no words. Give some, or use Grep for punctuation.")
    return terms[:_MOST_TERMS]


def _verdict(found: Found) -> str:
    if not found.hits:
        return "No match"
    return "Best matches" if found.has_every_term else "Matches for only some of the words"


def _shown(call: Call, hit: Hit, terms: list[Term]) -> str:
    """Each line of found text starts with its number, so none can pass for one of ours."""
    excerpt = "\n".join(
        f" {line.number}{f'@{line.column}' if line.column else ''}: {_visible(line.text)}"
        for line in best_lines(hit, terms)
    )
    span = f"{hit.first_line}-{hit.last_line}"
    if not isinstance(capture := hit.origin, Capture):
        path = os.path.relpath(call.site.top / capture, call.folder)
        return f"{path}:{span} {_label(hit.symbol)}".rstrip() + f"\n{excerpt}"
    whose = "" if capture.session == call.session else ", in another session"
    if capture.kind is Kind.PAGE:
        excerpt = as_data(f"{_label(capture.source)}\n{excerpt}")
        return f"{capture.handle} lines {span}, a page{whose}\n{excerpt}"
    source = f"`{_label(capture.source)}`" if capture.source else "a script's output"
    return f"{capture.handle} lines {span} of {source}{whose}\n{excerpt}"


def _label(text: str) -> str:
    words = " ".join(_visible(text).split())
    return words[:_LONGEST_LABEL] + "…" * (len(words) > _LONGEST_LABEL)


def _visible(text: str) -> str:
    return _CONTROLS.sub(" ", without_hidden(text))
