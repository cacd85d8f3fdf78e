"""What is kept of long text, and that no cut lets a piece of a secret through."""

import pytest
from ctxstats.events.excerpt import clip, error_line, excerpt

GITHUB = "ghp_" + "Z9" * 18
KEY = "\n".join(
    ["-----BEGIN " + "PRIVATE KEY-----", *["Z9" * 32] * 50, "-----END " + "PRIVATE KEY-----"]
)
SECRETS = [GITHUB, "PASSWORD='" + "Z9 " * 20 + "'", "https://me:" + "Z9" * 20 + "@host", KEY]


def numbered(first, last):
    return "\n".join(f"line {number:04}" for number in range(first, last + 1))


def test_a_short_result_is_only_redacted():
    assert excerpt(f"a\n{GITHUB}\n", failed=False) == "a\n[redacted:github-token]\n"


@pytest.mark.parametrize(("failed", "head", "tail"), [(False, 102, 899), (True, 204, 797)])
def test_a_long_result_keeps_whole_lines_of_its_start_and_end(failed, head, tail):
    expected = f"{numbered(1, head)}\n…\n{numbered(tail, 1000)}"
    assert excerpt(numbered(1, 1000), failed=failed) == expected


def test_error_lines_are_kept_once_each_and_in_order():
    middle = ["ERROR no disk", "KeyError: 'a'", "fine", "ERROR no disk", "a.c:1:2: error: no"]
    text = "\n".join([numbered(1, 500), *middle, numbered(501, 1000)])
    assert excerpt(text, failed=True).split("\n…\n")[1:-1] == [
        "ERROR no disk\nKeyError: 'a'",
        "a.c:1:2: error: no",
    ]


@pytest.mark.parametrize(
    "text",
    [
        "x" * 1_000_000,
        "日本語\n" * 9000,
        "\n" * 9000,
        "\ud800" * 9000,
        "\n".join(f"error: number {number} " + "x" * 150 for number in range(900)),
    ],
    ids=["one line", "wide", "blank", "surrogates", "all errors"],
)
def test_an_excerpt_keeps_to_its_size(text):
    assert 1500 < len(excerpt(text, failed=False).encode(errors="replace")) < 2100
    assert 3000 < len(excerpt(text, failed=True).encode(errors="replace")) < 4200


@pytest.mark.parametrize("secret", SECRETS, ids=["token", "quoted", "url", "key"])
@pytest.mark.parametrize("filler", [" ", "\n"])
def test_no_cut_leaves_a_piece_of_a_secret(secret, filler):
    for distance in range(940, 1030, 3):
        text = filler * distance + secret + filler * 5000 + secret + filler * distance
        assert "Z" not in excerpt(text, failed=False)
        assert "Z" not in clip(text, 1500) + clip(text, 3000)


def test_a_line_of_a_key_that_looks_like_an_error_is_not_kept():
    key = KEY.replace("Z9\nZ9", "Z9\nZ9/FAIL/")
    assert "Z" not in excerpt(f"{numbered(1, 500)}\n{key}\n{numbered(1, 500)}", failed=True)
    assert error_line(key) == "[redacted:private-key]"


@pytest.mark.parametrize(
    ("text", "limit", "expected"),
    [
        ("short", 5, "short"),
        ("abcdefghijklmnopqrstuvwxyz", 12, "abcdef … xyz"),
        ("abc\nef ghijklmnopqrstuvw xyz", 12, "abc\nef\n…\nxyz"),
        ("ab cdefgh ijklmnop qrstuv z", 14, "ab  …  z"),
        ("abcdef", 0, " … "),
        (f"use {GITHUB} and then stop", 41, "use [redacted:github-token] and then stop"),
    ],
)
def test_clip(text, limit, expected):
    assert clip(text, limit) == expected


TRACEBACK = 'Traceback (most recent call last):\n  File "a.py", line 1\n    raise KeyError(a)\n'


@pytest.mark.parametrize(
    ("before", "line", "after"),
    [
        (f"Exit code 1\n{TRACEBACK}", "KeyError: 'a'", "\n"),
        (f"{TRACEBACK}KeyError: 'a'\n\nDuring handling\n\n{TRACEBACK}", "shop.Empty: cart", ""),
        ("E   assert 1 == 2\n", "FAILED t.py::test_a - assert 1 == 2", "\nFAILED t.py::test_b"),
        ("a.c:1:1: warning: old\n", "a.c:3:5: error: no ';'", "\na.c:9:1: error: too"),
        ("", "a.ts(3,5): error TS2322: wrong type", "\nFound 1 error."),
        ("  Compiling shop\n", "error[E0308]: mismatched types", "\nerror: could not compile"),
        ("# shop\n", "./a.go:6:2: undefined: x", "\nFAIL\tshop [build failed]"),
        ("=== RUN TestA\n", "--- FAIL: TestA (0.1s)", "\n    a_test.go:9: no\nFAIL"),
        ("FAIL a.test.js\n  ", "● cart › adds", "\nTests: 1 failed"),
        ("a.js:1\n  throw new Error(x)\n", "TypeError: x is not a function", "\n    at a.js:1"),
        ("npm ERR! code E404\n", "npm ERR! 404 Not Found", "\nnpm ERR! see the log"),
        ("hint: try\r\n", "fatal: not a git repository", "\r\n"),
        ("Exit code 127\nstarting\n", "bash: foo: command not found", "\ndone"),
        ("\x1b[31m", "error: red", "\x1b[0m"),
        ("<tool_use_error>", "File has not been read yet.", "</tool_use_error>"),
        ("Exit code 1\n", "go: cannot find main module", "\n\tto create one, run go mod init"),
        (numbered(1, 200) + "\n", "giving up", "\n\n"),
    ],
)
def test_the_error_line(before, line, after):
    assert error_line(before + line + after) == line


@pytest.mark.parametrize("text", ["", "\n \n", "Exit code 1", "Error: Exit code 2\n"])
def test_output_that_says_nothing_has_no_error_line(text):
    assert error_line(text) is None


def test_the_error_line_is_redacted_before_it_is_cut():
    assert error_line(f"error: {'x' * 180} {GITHUB}") == f"error: {'x' * 180} [redacted:g…"
