import pytest
from ctxstats.core.patterns import compile_pattern


@pytest.mark.parametrize(
    "source",
    [
        "(a{99999}){99999}",
        "(?:a{999,}?b){999,1000}",
        "(" * 30 + "a" + ")+" * 30,
        r"(a{999}[)]\)){999}",
        "(a{999})(?#note){999}",
        "(?x) (a{999})  # a note :)\n {999}",
        "#(a{999}){999}",
        "(?x)(?#[) (a{999}) {999}",
        "a{600000}",
        "((){9999}){9999}",
        "(" * 3_000 + ")" * 3_000,
    ],
    ids=lambda source: source[:24],
)
def test_a_pattern_that_would_use_up_memory_is_refused(source):
    with pytest.raises(ValueError, match="too many"):
        compile_pattern(source)


@pytest.mark.parametrize(
    ("source", "text"),
    [
        (r"\w{999}-\w{999}-\w{999}", "-".join(["a" * 999] * 3)),
        ("(?:a{0,99999}){0,99999}b", "aab"),
        ("(?:a)+b" * 30, "ab" * 30),
        (r"\(a{999}\){999}", "(" + "a" * 999 + ")" * 999),
        ("(a#)b", "a#b"),
    ],
    ids=len,
)
def test_repeats_count_only_where_they_multiply(source, text):
    assert compile_pattern(source).fullmatch(text)


@pytest.mark.parametrize("source", ["(", "a{99999999999}", r"\p{L}"])
def test_the_syntax_is_that_of_re(source):
    with pytest.raises(ValueError, match="not a regular expression"):
        compile_pattern(source)
