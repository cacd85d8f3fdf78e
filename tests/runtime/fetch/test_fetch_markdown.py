"""What the model is given of a page's bytes."""

import pytest
from ctxstats.core.errors import UserError
from ctxstats.runtime.fetch.to_markdown import check_type, to_document

URL = "https://docs.test/guide/start"


def test_a_page_keeps_its_content_and_loses_its_chrome():
    html = b"""<!doctype html><html><head><title>Start &amp; stop</title><style>p {}</style></head>
    <body><nav>Menu</nav><div role=navigation>Links</div><script>track()</script><form><main>
    <header><h1>Start<a class=headerlink href="#start">#</a></h1></header>
    <p>See <a href="../api">the API</a>. <img alt=Plan src="data:image/png;base64,AAAA"></p>
    <pre><code class=language-py>if x:\n    y()</code></pre><aside>Mind the gap.</aside>
    <footer>A note.</footer></main></form><footer role=contentinfo>Legal</footer></body></html>"""
    page = to_document(html, "text/html", URL)
    assert page.title == "Start & stop"
    assert page.text == (
        "# Start\n\nSee [the API](https://docs.test/api). Plan\n\n"
        "```py\nif x:\n    y()\n```\n\nMind the gap.\n\nA note.\n"
    )


def test_a_page_that_was_cut_short_says_so():
    page = to_document(b"<p>Top</p>" + b"<div>" * 2000 + b"Deep", "text/html", URL)
    assert page.text.startswith("Top\n\n[Not all of the page was converted: ")


@pytest.mark.parametrize("kind", ["text/plain", "text/markdown", "application/ld+json", ""])
def test_other_text_passes(kind):
    check_type(kind)
    assert to_document(b'{"a":  "<b>"}', kind, URL).text == '{"a":  "<b>"}'


@pytest.mark.parametrize(
    ("body", "kind", "text"),
    [
        ("“é”".encode(), "text/plain", "“é”"),
        ("“é”".encode() + b"\xff", "text/plain", "“é”\ufffd"),
        ("“é”".encode("cp1252"), 'Text/HTML; Charset="ISO-8859-1"', "“é”"),
        ("é\r\nb".encode("utf-16"), "text/plain; charset=latin1", "é\nb"),
        ("é".encode("utf-8-sig"), "application/json", "é"),
        ("é".encode(), "text/plain; charset=zlib", "é"),
        ("<meta charset=shift_jis><p>日本".encode("sjis"), "text/html", "日本"),
        ("<meta charset=koi8-r><p>да".encode(), "text/html; charset=utf-8", "да"),
        ("<meta charset=utf-16><p>да".encode(), "text/html", "да"),
    ],
)
def test_charsets(body, kind, text):
    assert to_document(body, kind, URL).text.strip() == text


@pytest.mark.parametrize(
    ("body", "kind", "cause"),
    [(b"PK\3\4\0", "", "binary data"), (b"<script>draw()</script>", "text/html", "JavaScript")],
)
def test_a_page_without_text_is_refused(body, kind, cause):
    with pytest.raises(UserError, match=cause):
        to_document(body, kind, URL)
