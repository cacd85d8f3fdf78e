"""Search text is text."""

import re
import time
from contextlib import closing

import pytest
from ctxstats.queries.search import MAX_QUERY_CHARS, SearchRequest, search
from ctxstats.store.database import open_for_reading
from ctxstats.store.filters import Filters
from hypothesis import given, settings
from hypothesis import strategies as st
from recording import QuickHome, ask, imported, snippets
from story import Story

TEXTS = {
    'he said "no way" twice': ['"no way"', 'said "no', '"'],
    "git push --force-with-lease": ["--force", "force-with-lease", "--force-with-lease"],
    "rm -rf build": ["-rf", "rm -rf"],
    "find . -name '*.pyc'": ["*", "*.pyc", "-name"],
    "cats AND dogs": ["AND", "cats AND", "DOGS cats"],
    "call foo.bar() next": ["foo.bar()", "bar(", "foo.bar"],
    "open src/cart/totals.py:12": ["src/cart/totals.py", "cart/totals", "totals.py:12"],
    "rename parse_line_item to getUserName": ["parse_line_item", "line_item", "UserName"],
    "修复购物车的总价": ["购物车", "总价", "车"],
    "カートの合計を直してください": ["合計", "カート"],
    "le café est prêt": ["cafe", "CAFÉ", "cafe\u0301 pret"],
    "100% of NEAR(a b) col:x ^y": ["100%", "NEAR(a b)", "col:x", "^y"],
}


@pytest.fixture(scope="module")
def texts(tmp_path_factory):
    home, story = QuickHome(tmp_path_factory.mktemp("texts")), Story(live=False)
    for text in TEXTS:
        story.prompt(text)
    imported(home, story)
    return home


@pytest.mark.parametrize(("text", "query"), [(t, q) for t, own in TEXTS.items() for q in own])
def test_it_finds_what_a_person_expects(texts, query, text):
    assert snippets(texts, query) == [text]


@pytest.mark.parametrize(
    "query", ["zebra", "cats OR zebra", "\\", "\ud800q", " ".join(map(chr, range(20000, 21000)))]
)
def test_what_is_not_there_is_not_found(texts, query):
    assert snippets(texts, query) == []


SYNTAX = st.sampled_from(
    [*"\"'*^:()+-{}%_\\ \0\u2063\ud800İß车", "NEAR", "AND", "NOT", "cats", "foo"]
)
QUERIES = st.lists(SYNTAX | st.text(max_size=3), max_size=12).map("".join)


@settings(max_examples=200, deadline=None, derandomize=True)
@given(QUERIES.filter(lambda query: query.replace("\0", " ").strip()))
def test_any_query_is_text_and_highlights_lie_in_their_snippet(texts, query):
    with closing(open_for_reading(texts.paths.database)) as db:
        for hit in search(db, Filters(), SearchRequest(query, limit=20), now=0).hits:
            assert all(0 <= start < end <= len(hit.snippet) for start, end in hit.highlights)


def test_a_query_past_the_limit_is_refused(texts):
    assert "2,000" in texts.run("search", "x" * (MAX_QUERY_CHARS + 1), check=False).stderr


def test_options_still_count_beside_text_with_a_dash(texts):
    assert snippets(texts, "-rf", "--kind=prompt", "-n1") == ["rm -rf build"]
    assert snippets(texts, "-rf", "--kind", "reply") == []
    screen = texts.run("search", "--", "--json").stdout
    assert "--json" in screen and '"schema"' not in screen
    assert texts.run("search", " ", check=False).returncode == 1


def test_the_match_is_highlighted(texts):
    [hit] = ask(texts, "search", "购物车")["hits"]
    assert [hit["snippet"][start:end] for start, end in hit["highlights"]] == ["购物车"]


def sessions_found(home, *words):
    return [hit["session_id"] for hit in ask(home, "search", *words)["hits"]]


def test_it_ranks_by_relevance_and_then_by_recency(quick):
    def said(name, text, days_ago):
        return Story(name, live=False, at=time.time() - days_ago * 86_400).prompt(text)

    loose = said("loose", "the total " + "of many other words " * 30 + "in a cart", 0)
    imported(quick, said("old", "cart total", 90), loose, said("new", "cart total", 1))
    assert sessions_found(quick, "cart total") == ["new", "old", "loose"]
    assert ask(quick, "search", "cart", "--limit", "2")["more"]


def test_it_filters_by_project_time_kind_and_file(quick):
    shop = Story("shop", live=False).prompt("zebra").edit("src/cart.py")
    blog = Story("blog", live=False, cwd="/code/blog").wait(86_400).bash("echo zebra")
    imported(quick, shop, blog)
    assert sessions_found(quick, "zebra", "--project", "blog") == ["blog"]
    assert sessions_found(quick, "zebra", "--since", "2026-03-03") == ["blog"]
    assert sessions_found(quick, "zebra", "--until", "2026-03-02") == ["shop"]
    assert sessions_found(quick, "zebra", "--kind", "command") == ["blog"]
    assert sessions_found(quick, "zebra", "--file", "cart.py") == ["shop"]
    assert sessions_found(quick, "zebra", "--file", "art.py") == []


def test_an_error_comes_with_its_fix(quick):
    story = Story("s1", live=False, cwd="/code/my shop")
    story.bash("pytest", "KeyError: 'sku'", exit_code=1).edit("cart.py").bash("pytest", "1 passed")
    imported(quick, story)
    [hit] = ask(quick, "search", "KeyError")["hits"]
    assert (hit["fix"]["edited"], hit["fix"]["passed"]) == (["cart.py"], "pytest")
    screen = quick.run("search", "KeyError").stdout
    assert "edited cart.py" in screen


def test_a_resume_command_is_offered_only_while_it_would_work(quick):
    (folder := quick.path / "my shop").mkdir()
    story = Story("s1", live=False, cwd=str(folder)).prompt("marzipan").reply()
    log = story.write(quick.path / "draft")
    own = quick.path / ".claude/projects" / re.sub(r"[^a-zA-Z0-9]", "-", str(folder.resolve()))
    own.mkdir(parents=True)
    log = log.rename(own / log.name)
    quick.run("import")

    def offered():
        return ask(quick, "search", "marzipan")["hits"][0]["resume"]

    assert offered() == f"cd '{folder}' && claude --resume s1"
    folder.rmdir()
    assert offered() is None
    folder.mkdir()
    log.unlink()
    assert offered() is None


def test_one_session_fills_neither_the_hits_nor_the_candidates(quick):
    loud = Story("loud", live=False)
    for number in range(450):
        loud.prompt(f"marzipan marzipan {number}")
    quiet = Story("quiet", live=False).prompt("some marzipan among " + "other words " * 50)
    imported(quick, loud, quiet)
    hits = ask(quick, "search", "marzipan", "-n", "5")["hits"]
    assert [hit["session_id"] for hit in hits] == ["loud"] * 4 + ["quiet"]


def test_a_quick_search_says_when_it_saw_only_a_part(texts, monkeypatch):
    def found(text):
        with closing(open_for_reading(texts.paths.database)) as db:
            results = search(db, Filters(), SearchRequest(text, 5, is_quick=True), time.time())
        return len(results.hits), results.is_partial

    assert found("cats") == found("UserName") == (1, False)
    monkeypatch.setattr("ctxstats.queries.search._QUICK_MATCHES", 1)
    monkeypatch.setattr("ctxstats.queries.search._QUICK_SCANNED", 1)
    assert (found("cats"), found("UserName")) == ((1, True), (0, True))


def test_a_copy_is_found_once_in_the_session_that_made_it(quick):
    first = Story("z", live=False).prompt("zebra").reply()
    imported(quick, first.fork("a").reply())
    imported(quick, first, Story("unrelated", live=False).prompt("zebra"))
    assert sorted(sessions_found(quick, "zebra")) == ["unrelated", "z"]
