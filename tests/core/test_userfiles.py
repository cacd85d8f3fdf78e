"""A user's file reads the same however it was saved, and a bad one is refused at once."""

import os

import pytest
from ctxstats.bench import result_files
from ctxstats.core import userfiles
from ctxstats.core.config import Config
from ctxstats.core.errors import UserError
from ctxstats.core.userfiles import parse_json, parse_toml, read_toml
from ctxstats.evals.cases import read_prompts, read_strict_json

TEXT = '[summaries]\nfolder = "café"\n'
TRICKY = """\
# [not a table
alerts.command = '''
[store] "
''''
[signals]
verification_patterns = [ # ]
  "\\"]#", 'a\\\\',
]

[prices.a]
input = 1
output = 2
[prices.b]
"""


@pytest.fixture
def read(tmp_path):
    def reading(content):
        file = tmp_path / "config.toml"
        file.write_bytes(content.encode() if isinstance(content, str) else content)
        return read_toml(file, Config)

    return reading


@pytest.mark.parametrize("ending", ["\n", "\r\n", "\r"])
@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-16-le"])
def test_any_line_end_and_any_unicode_encoding_reads_the_same(read, encoding, ending):
    assert read(TEXT.replace("\n", ending).encode(encoding)).summaries.folder == "café"


def test_big_endian_utf_16_is_known_by_its_bom(read):
    assert read(f"\ufeff{TEXT}".encode("utf-16-be")).summaries.folder == "café"


def test_another_encoding_is_refused_and_not_guessed(read):
    with pytest.raises(UserError, match="line 2: not UTF-8"):
        read(TEXT.encode("cp1252"))


@pytest.mark.parametrize(
    ("rest", "said"),
    [
        (
            "input = 1\noutput = 'x'\ncache_read = 1",
            "config.toml: Expected `float`.*`prices.b.output`",
        ),
        ("cache_read = 'x'", "`prices.b.cache_read`"),
        ("input =\u00a01", "line 14, column 8.*no-break space"),
        ("input = 1\n[store]\ntext = true", "missing required field `output`.*`prices.b`"),
        ("input = 1\noutput = 2\n[stoer]\ntext = true", "Unknown field `stoer`"),
    ],
)
def test_a_mistake_is_named_by_its_key_or_its_line(read, rest, said):
    with pytest.raises(UserError, match=said):
        read(TRICKY + rest)


def test_naming_the_entry_with_a_mistake_takes_a_bounded_number_of_tries(read):
    prices = "".join(f"[prices.m{n}]\ninput = 1\noutput = 2\n" for n in range(1000))
    with pytest.raises(UserError, match=r"`output`.*`prices\[\.\.\.\]`"):
        read(f"{prices}[prices.last]\ninput = 1")


def test_a_pattern_too_large_to_compile_is_a_mistake_in_the_config(read):
    with pytest.raises(UserError, match=r"config\.toml.*too many repeats"):
        read("[signals]\nverification_patterns = ['(a{1000}){1000}']")


def test_a_file_may_be_as_large_as_the_limit_and_no_larger(read):
    full = "#" * userfiles.MAX_SETTINGS_BYTES
    assert read(full) == Config()
    with pytest.raises(UserError, match="limit of 4 MB"):
        read(full + "#")


@pytest.mark.parametrize(
    ("parse", "nested"),
    [
        (parse_json, lambda levels: "[" * levels + "]" * levels),
        (parse_toml, lambda levels: "a = " + "[" * (levels - 1) + "]" * (levels - 1)),
        (parse_toml, lambda levels: ".".join("a" * levels) + " = 1"),
        (parse_toml, lambda levels: "a = {" + " . ".join(["'a'"] * (levels - 1)) + " = 1.5}"),
    ],
)
def test_nesting_stops_at_a_hundred_levels(parse, nested):
    assert parse(nested(100))
    for levels in (101, 100_000):
        with pytest.raises(ValueError, match="more than 100 levels"):
            parse(nested(levels))


def test_dots_in_text_and_in_numbers_are_no_nesting():
    table = parse_toml(f"a = '{'.' * 200}' # {'.' * 200}\nb = [{'1.5, ' * 200}]")
    assert (len(table["a"]), len(table["b"])) == (200, 200)


def test_settings_are_never_waited_for_on_a_pipe_or_a_device(tmp_path):
    os.mkfifo(tmp_path / "pipe")
    (tmp_path / "device").symlink_to("/dev/zero")
    for name in ("pipe", "device"):
        with pytest.raises(UserError, match="is a pipe or a device"):
            read_toml(tmp_path / name, Config)


def test_json_of_countless_tiny_values_is_refused_before_it_is_parsed(quick, tmp_path):
    crowded = tmp_path / "crowded.json"
    crowded.write_text("[" + "{}," * 2_500_000 + "{}]")
    assert "5,000,000 commas and brackets" in quick.run("emit", crowded, check=False).stderr
    for read in (read_prompts, read_strict_json, lambda file: result_files.read_result(file, dict)):
        with pytest.raises(UserError, match="5,000,000 commas and brackets"):
            read(crowded)


def test_several_json_values_come_with_the_lines_where_they_begin():
    text = '{"a":\n 1}\n\n\ufeff[2] 3\n'
    assert list(userfiles.json_values(text, "joined")) == [(1, {"a": 1}), (4, [2]), (4, 3)]


@pytest.mark.parametrize("bad", ["{oops}", "[" * 101 + "]" * 101, "[" * 100_000], ids=len)
def test_a_bad_json_value_is_named_by_its_line(bad):
    with pytest.raises(UserError, match="joined, line 2"):
        list(userfiles.json_values(f"1\n{bad}", "joined"))


def test_layers_of_settings_merge_table_by_table():
    lower, higher = {"a": {"x": 1, "list": [1]}, "b": {"y": 1}}, {"a": {"list": [2]}, "b": 0}
    assert userfiles.deep_merge(lower, higher) == {"a": {"x": 1, "list": [2]}, "b": 0}
    assert userfiles.deep_merge(lower, higher, join_lists=True)["a"]["list"] == [1, 2]
