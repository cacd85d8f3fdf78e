"""A user's file reads the same however it was saved, and a bad one is refused at once."""

import os
import tomllib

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
@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-16-be"])
def test_any_line_end_and_any_unicode_encoding_reads_the_same(read, encoding, ending):
    assert read(TEXT.replace("\n", ending).encode(encoding)).summaries.folder == "café"


def test_another_encoding_is_refused_and_not_guessed(read):
    with pytest.raises(UserError, match="line 2: not UTF-8"):
        read(TEXT.encode("cp1252"))


@pytest.mark.parametrize(
    ("rest", "said"),
    [
        ("input = 1\noutput = 'x'\ncache_read = 1", "line 15: Expected `float`"),
        ("cache_read = 'x'", "line 14: Expected `float`, got `str`"),
        ("input =\u00a01", "line 14, column 8.*no-break space"),
        ("input = 1\n[store]\ntext = true", "line 14: Object missing required field `output`"),
        ("input = 1\noutput = 2\n[stoer]\ntext = true", "line 16: Unknown field `stoer`"),
    ],
)
def test_a_mistake_is_named_with_its_line(read, rest, said):
    with pytest.raises(UserError, match=said):
        read(TRICKY + rest)


def test_finding_the_line_parses_a_long_file_only_a_few_times(read, monkeypatch):
    parsed, loads = [], tomllib.loads
    monkeypatch.setattr(tomllib, "loads", lambda text: parsed.append(text) or loads(text))
    prices = "".join(f"[prices.m{n}]\ninput = 1\noutput = 2\n" for n in range(500))
    with pytest.raises(UserError, match="line 2: Unknown field `txet`"):
        read(f"[store]\ntxet = false\n{prices}")
    assert len(parsed) < 15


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
