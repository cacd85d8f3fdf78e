HIT = "## cents\n\n### Guide\nPrices are in cents."
MISS = "## zebra\nNo results found."
BANNER = "An update is available.\n\n"


def search(story, answer, queries=("q",), **options):
    return story.ctx("search", answer, {"queries": queries}, **options)


def test_a_search_hits_if_any_of_its_queries_does(story):
    search(story, BANNER + HIT)
    search(story, BANNER + MISS)
    search(story, f"{MISS}\n\n---\n\n{HIT}", ["zebra", "cents"])
    reading = story.reading("runtime.search_hit_rate")
    assert reading.fraction == (2, 3)
    assert reading.part("per_query").fraction == (2, 4)


def test_an_empty_index_is_a_miss_and_a_refused_or_broken_search_is_no_answer(story):
    search(story, "Knowledge base is empty", failed=True)
    search(story, "BLOCKED: 9 search calls in 12s.", failed=True)
    search(story, "MCP error -32000: Connection closed", failed=True)
    assert story.reading("runtime.search_hit_rate").fraction == (0, 1)


def test_reuse_is_a_search_with_no_reindexing(story):
    search(story, HIT)
    search(story, f"> Auto-refreshed 2 stale sources\n\n{HIT}")
    assert story.reading("runtime.bm25_reuse_rate").fraction == (1, 2)


def test_fetches_count_by_url(story):
    story.ctx(
        "fetch_and_index", "Fetched and indexed **1 sections**\n\nThe page says Cached: **x**"
    )
    story.ctx("fetch_and_index", BANNER + "Cached: **guide**")
    story.ctx("fetch_and_index", "fetched 6 c=1. ok=2 cache=3 err=1.")
    story.ctx("fetch_and_index", "Failed to fetch", failed=True)
    assert story.reading("runtime.fetch_cache_hit_rate").fraction == (4, 7)


def test_the_clients_own_searches_and_fetches_do_not_count(story):
    story.grep("total").call("WebFetch", {"url": "https://example.com"})
    assert "search" in story.reason("runtime.search_hit_rate")
    assert "search" in story.reason("runtime.bm25_reuse_rate")
    assert "fetch" in story.reason("runtime.fetch_cache_hit_rate")
