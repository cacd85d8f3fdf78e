"""The tokens inside a session's share of a limit that went to cold resumes and to plugins."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from sqlite3 import Connection

from ..core.server_names import split_mcp_name
from ..signals.bill import Bill, BillKind
from ..signals.bill_sums import Figures, sum_bills
from ..stats.limit_division import Division
from ..stats.limit_rate import USUAL_PRICES, Request, Tariffs, Tokens, Use
from ..store.filters import Filters
from ..store.parts import dollars_by_request, sum_between
from .measurements import measurements
from .plugins import bill_rows, by_session

Plugin = tuple[BillKind, str]
"""A bill's kind and name."""

_PAUSE_SECONDS = 300  # The shortest life of a cache.

_MAIN_THREAD = """
SELECT at, model, input + cache_read + cache_write, agent_type IS NULL AND NOT unlogged
FROM requests WHERE session = ? ORDER BY at, id
"""
_PLACES = "SELECT total(at < ?2), total(at <= ?3) FROM requests WHERE session = ?1"
_NAMED_PARTS = """
SELECT kind, name, cost_usd, series FROM parts WHERE session = ? AND name != ''
AND kind IN ('mcp_server', 'skills', 'skill', 'injection', 'tool')
"""


def cold_resumes(db: Connection, requests: Sequence[Request], tariffs: Tariffs) -> Iterator[Use]:
    """Yield what each cache break after a pause used more than a read of the cache would have.

    `requests` are one session's. The model of the context says which of them broke the cache.
    """
    session = requests[0].session
    query = "SELECT series FROM parts WHERE session = ? AND kind = 'cache_breaks'"
    if not (found := db.execute(query, (session,)).fetchone()):
        return
    own = {each.at: each for each in requests if each.agent_type is None}
    last_at, last_model, last_size = 0.0, None, None
    rows = db.execute(_MAIN_THREAD, (session,))
    for (at, model, size, is_main), extra in zip(rows, dollars_by_request(found[0]), strict=False):
        if not is_main:
            continue
        follows_pause = at - last_at > _PAUSE_SECONDS and last_model in (None, model)
        if extra and follows_pause and (request := own.get(at)):
            again = min(last_size or size, size) - request.cache_read
            written = min(again, request.cache_write)
            if again > 0:
                yield {tariffs.of(request): Tokens(again - written, 0, -again, written)}
        last_at, last_model, last_size = at, model, size


def plugin_use(
    db: Connection, division: Division, sessions: dict[str, int]
) -> dict[Plugin, dict[int, Use]]:
    """Return each plugin's tokens in these sessions, which are given by id with their numbers.

    A bill covers a whole session, in dollars. It is spread over the session's requests, and over
    cache reads and writes, as all the text that plugins put there is.
    """
    found: dict[Plugin, dict[int, Use]] = defaultdict(dict)
    measured = measurements(db)
    for rows in by_session(bill_rows(db, Filters(sessions=tuple(sessions)))):
        session = sessions[rows[0].session]
        stored = ((row.kind, row.name, row.figures) for row in rows if _may_cost(row.figures))
        bills = [bill for bill in sum_bills(stored, measured) if bill.cost_usd]
        if bills:
            for bill, shares in _shares(db, division, session, bills):
                found[bill.kind, bill.name][session] = {
                    tariff: [
                        count * min(share, 1) for count, share in zip(own, shares, strict=True)
                    ]
                    for tariff, own in division.use[session].items()
                }
    return found


def _may_cost(figures: Figures) -> bool:
    return "shared_text" in figures or any(key.endswith("_usd") for key in figures)


def _shares(
    db: Connection, division: Division, session: int, bills: list[Bill]
) -> Iterator[tuple[Bill, Tokens]]:
    """Yield each bill's share of each kind of the session's tokens in the window."""
    (cost,) = db.execute("SELECT cost_usd FROM sessions WHERE number = ?", (session,)).fetchone()
    if not cost:
        return
    read, fresh = _text_per_dollar(db, division.ledger.by_session[session]) or (1 / cost, 1 / cost)
    for bill in bills:
        text = (bill.carry_usd or 0) + (bill.result_usd or 0)
        turns = ((bill.redirect_usd or 0) + (bill.helper_usd or 0)) / cost
        sent = turns + text * fresh
        yield (
            bill,
            Tokens(input=sent, output=turns, cache_read=turns + text * read, cache_write=sent),
        )


def _text_per_dollar(db: Connection, requests: Sequence[Request]) -> tuple[float, float] | None:
    """Return the shares of these requests' cached and fresh input in a dollar of plugins' text."""
    session = requests[0].session
    start, end = map(
        int, db.execute(_PLACES, (session, requests[0].at, requests[-1].at)).fetchone()
    )
    whole = tokens = dollars = 0.0
    for kind, name, cost, series in db.execute(_NAMED_PARTS, (session,)):
        if kind != "tool" or split_mcp_name(name):
            inside = sum_between(series, start, end)
            whole, tokens, dollars = whole + cost, tokens + inside[0], dollars + inside[1]
    spent, size = sum(each.cost_usd or 0 for each in requests), sum(r.size for r in requests)
    if not (whole and spent):
        return None
    # The tokens and their price together tell how many were read from the cache.
    all_read = sum(each.cache_read for each in requests)
    all_fresh = sum(each.input + each.cache_write for each in requests)
    writes = any(each.cache_write for each in requests)
    cheap, dear = (
        USUAL_PRICES.cache_read,
        USUAL_PRICES.cache_write if writes else USUAL_PRICES.input,
    )
    fresh = min(max((dollars * size / spent - tokens * cheap) / (dear - cheap), 0), tokens)
    return (tokens - fresh) / (all_read or 1) / whole, fresh / (all_fresh or 1) / whole
