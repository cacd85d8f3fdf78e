"""Runtime: how well a context plugin's searches and fetches were served."""

from collections.abc import Iterator

from ...events.types import Fetched, Role, Searched
from ..declare import Better, Evidence, Share, Sheet, Type, call_evidence, rate, signal
from ..reading import Reading, with_parts
from ..records import Call

_NO_SEARCH = "No ctx search was answered."
_NOT_A_SEARCH = Searched(queries=0, hits=0)


def _search(call: Call) -> Searched:
    answered = call.input.role is Role.SEARCH and call.output and call.output.searched
    return answered or _NOT_A_SEARCH


def _fetch(call: Call) -> Fetched:
    return (call.output and call.output.fetched) or Fetched()


def _is_answered_search(call: Call) -> bool:
    return _search(call).queries > 0


_per_search = Share(of=_is_answered_search, where=lambda call: _search(call).hits > 0)
_per_query = Share(of=lambda call: _search(call).queries, where=lambda call: _search(call).hits)


def _search_evidence(sheet: Sheet) -> Iterator[Evidence]:
    for call in filter(_is_answered_search, sheet.session.all(Call)):
        search = _search(call)
        yield call_evidence(call, f"{search.hits} of {search.queries} queries hit", search.hits > 0)


@signal(
    "runtime.search_hit_rate",
    Type.RATIO,
    primary=True,
    streams=True,
    better=Better.HIGHER,
    meaning="Share of ctx searches that found something.",
    formula="ctx searches with at least one result ÷ ctx searches answered. Searching an empty "
    "index is a miss; a refused search is left out.",
    pitfall="Finding something is not finding the right thing.",
    evidence=_search_evidence,
)
def search_hit_rate(sheet: Sheet) -> Reading:
    per_query = _per_query.read(sheet, _NO_SEARCH)
    return with_parts(_per_search.read(sheet, _NO_SEARCH), {"per_query": per_query})


bm25_reuse_rate = rate(
    "runtime.bm25_reuse_rate",
    of=_is_answered_search,
    where=lambda call: not _search(call).reindexed,
    better=Better.HIGHER,
    meaning="Share of ctx searches served from the index as it stood.",
    formula="ctx searches with no re-indexing ÷ ctx searches answered.",
    pitfall="Re-indexing a changed file is right; only the time that it takes is a cost.",
    when_empty=_NO_SEARCH,
)

fetch_cache_hit_rate = rate(
    "runtime.fetch_cache_hit_rate",
    of=lambda call: _fetch(call).fresh + _fetch(call).cached,
    where=lambda call: _fetch(call).cached,
    better=Better.HIGHER,
    meaning="Share of fetched URLs that came from the plugin's cache.",
    formula="URLs served from the cache ÷ URLs served by ctx fetches.",
    pitfall="A session that never needs a page twice scores zero and loses nothing.",
    when_empty="No ctx fetch served a URL.",
)
