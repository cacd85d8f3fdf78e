"""Signals of how well a context plugin's searches and fetches were served."""

from collections import Counter
from collections.abc import Iterator
from typing import Unpack

from msgspec.structs import replace

from ...events.reports import FetchReport, SearchReport
from ...events.types import Reported, Role, Searched
from ..aggregates import Sums
from ..analysis.plugin_reports import as_evidence
from ..declare import About, Analysis, Better, Evidence, Share, Signal, Type, call_evidence, signal
from ..reading import Basis, Reading, ratio, with_parts
from ..records import Call

_NO_SEARCH = "No ctx search was answered."
_GUESSED = "From the MCP tools that look like searches, which no profile describes."


def _of_call(call: Call) -> dict[str, int]:
    search, fetch = (call.output.searched, call.output.fetched) if call.output else (None, None)
    if search and call.input.role is Role.SEARCH:
        found = {"hit": int(search.hits > 0), "reused": int(not search.reindexed)}
        return {"searches": 1, "queries": search.queries, "queries_hit": search.hits, **found}
    return {"urls": fetch.fresh + fetch.cached, "cached": fetch.cached} if fetch else {}


def _of_report(event: Reported) -> dict[str, int]:
    report = event.report
    if isinstance(report, SearchReport):
        hit, reused = int(report.results > 0), int(not report.reindexed)
        return {"searches": 1, "queries": 1, "queries_hit": hit, "hit": hit, "reused": reused}
    return {"urls": 1, "cached": int(report.cached)} if isinstance(report, FetchReport) else {}


_seen = Sums(Call, lambda c: (((c.input.plugin, k), n) for k, n in _of_call(c).items()))
_reported = Sums(Reported, lambda e: (((e.report.plugin, k), n) for k, n in _of_report(e).items()))


def _guess(call: Call) -> Searched | None:
    search = call.output.searched if call.output else None
    return search if search and search.is_guess else None


_guesses = Share(
    of=lambda call: bool(_guess(call)),
    where=lambda call: search.hits if (search := _guess(call)) else 0,
)


def _reporting(analysis: Analysis, below: str) -> set[str]:
    """Return the plugins whose reports replace their calls, so that nothing counts twice."""
    return {plugin for plugin, figure in analysis.session.total(_reported) if figure == below}


def _left_out(analysis: Analysis, above: str, below: str) -> set[str]:
    """Return the plugins whose calls don't count: they report, or their answers can't show this."""
    profiles = analysis.session.config.profiles.by_name.values()
    blind = {each.name for each in profiles if above == "reused" and not each.search.reindexed}
    return _reporting(analysis, below) | blind


def _read(analysis: Analysis, above: str, below: str, when_empty: str) -> Reading:
    left_out = _left_out(analysis, above, below)
    sums: Counter[str] = Counter()
    for (plugin, figure), count in analysis.session.total(_seen).items():
        sums[figure] += 0 if plugin in left_out else count
    for (_, figure), count in analysis.session.total(_reported).items():
        sums[figure] += count
    basis = Basis.REPORTED if _reporting(analysis, below) else Basis.MEASURED
    return ratio(sums[above], sums[below], when_empty, basis)


def _share(
    signal_id: str, above: str, below: str, when_empty: str, **about: Unpack[About]
) -> Signal:
    """Declare the ratio of two of the figures that `_of_call` and `_of_report` count."""

    def evidence(analysis: Analysis) -> Iterator[Evidence]:
        if above == "hit" and _read(analysis, above, below, when_empty).value is None:
            yield from _guesses.evidence(analysis)
        left_out = _left_out(analysis, above, below)
        for call in analysis.calls:
            if (figures := _of_call(call)).get(below) and call.input.plugin not in left_out:
                yield call_evidence(call, _note(figures), bool(figures[above]))
        for event in analysis.session.all(Reported):
            if (figures := _of_report(event)).get(below):
                yield as_evidence(event, _note(figures), bool(figures[above]))

    def share(analysis: Analysis) -> Reading:
        whole = _read(analysis, above, below, when_empty)
        if above != "hit":
            return whole
        if whole.value is None and (guess := _guesses.read(analysis, when_empty)).denominator:
            return replace(guess, basis=Basis.ESTIMATED, reason=_GUESSED)
        per_query = _read(analysis, "queries_hit", "queries", when_empty)
        return with_parts(whole, {"per_query": per_query})

    about |= {"streams": True, "evidence": evidence}
    return signal(signal_id, Type.RATIO, **about)(share)


def _note(figures: dict[str, int]) -> str:
    if "urls" in figures:
        return f"{figures['cached']} of {figures['urls']} cached"
    return f"{figures['queries_hit']} of {figures['queries']} queries hit"


search_hit_rate = _share(
    "runtime.search_hit_rate",
    above="hit",
    below="searches",
    when_empty=_NO_SEARCH,
    primary=True,
    better=Better.HIGHER,
    team_position=14,
    meaning="Share of ctx searches that found something; also per query.",
    formula="ctx searches with at least one result ÷ ctx searches answered. Searching an empty "
    "index is a miss; a refused search is left out. With no ctx search, it is estimated from the "
    "MCP tools whose names and inputs look like a search.",
    pitfall="Finding something is not finding the right thing.",
)

bm25_reuse_rate = _share(
    "runtime.bm25_reuse_rate",
    above="reused",
    below="searches",
    when_empty="No ctx search was answered by a plugin that says when it re-indexes.",
    better=Better.HIGHER,
    team_position=15,
    meaning="Share of ctx searches that were served without re-indexing.",
    formula="ctx searches with no re-indexing ÷ ctx searches answered.",
    pitfall="Re-indexing a changed file is correct, and costs only time.",
)

fetch_cache_hit_rate = _share(
    "runtime.fetch_cache_hit_rate",
    above="cached",
    below="urls",
    when_empty="No ctx fetch served a URL.",
    better=Better.HIGHER,
    team_position=16,
    meaning="Share of fetched URLs that came from the plugin's cache.",
    formula="URLs served from the cache ÷ URLs served by ctx fetches.",
    pitfall="A session that never needs a page twice scores zero and loses nothing.",
)
