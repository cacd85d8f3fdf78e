"""Reading files as they really come: growing, cut, replaced, packed, or no logs at all."""

import json
import os
import random
import tracemalloc

import pytest
import zstandard
from ctxstats.daemon.ingest import logfile
from ctxstats.daemon.ingest.discovery import LogFile
from ctxstats.daemon.ingest.logfile import read_chunk
from ctxstats.store.rows import Batch
from rollout import SETUP, Rollout, as_bytes
from story import Story, as_jsonl

FOREIGN = {0: "not a Claude Code or Codex log"}
STREAM = as_bytes(
    [
        {"type": "thread.started", "thread_id": "019eebc6-d5d9-7000-8000-000000000000"},
        {"type": "item.completed", "item": {"id": "item_0", "type": "web_search", "query": "値"}},
        {"type": "turn.completed", "usage": {"input_tokens": 7, "output_tokens": 0}},
    ]
)
ROLLOUT = Rollout().prompt("Fix 合計 🛒").shell("pytest", 1, "1 failed").data
TRANSCRIPT = as_jsonl(Story(live=False).prompt("Fix 合計 🛒").bash("ls").logs[""])
each_format = pytest.mark.parametrize(
    "data", [TRANSCRIPT, ROLLOUT, STREAM], ids=["transcript", "rollout", "stream"]
)


class Followed:
    """A file, and what the store would hold of it."""

    def __init__(self, path):
        self.path = path
        self.start(b"")

    def start(self, data):
        self.path.write_bytes(data)
        self.row, self.events, self.problems, self.size = None, [], {}, 0
        return self

    def append(self, data):
        with self.path.open("ab") as file:
            file.write(data)
        return self

    def chunk(self, budget):
        batch, log = Batch(), LogFile(str(self.path), 1, 1)
        self.row, size = read_chunk(
            log, self.row and self.row.cursor, SETUP.rules, batch, budget, lambda _: ""
        )
        [(_, lines_before)] = batch.rows.sources
        self.problems = {n: why for n, why in self.problems.items() if 0 < n <= lines_before}
        self.problems |= {problem.line: problem.reason for _, problem in batch.rows.problems}
        self.events += [event for events in batch.events.values() for event in events]
        self.size += size
        return self

    def read(self, budget=1_000_000):
        while not self.chunk(budget).row.is_finished:
            pass
        return self

    @property
    def inputs(self):
        return [event.usage.input for event in self.events if event.kind == "reply"]


@pytest.fixture
def log(tmp_path):
    return Followed(tmp_path / "log.jsonl")


def billed(*inputs):
    rollout = Rollout("thread")
    for count in inputs:
        rollout.bill(input=count)
    return rollout.data


def long_line(size):
    return as_bytes(Rollout().message("user", "word " * (size // 5)).lines[1:])


@pytest.mark.parametrize(
    ("data", "client"), [(TRANSCRIPT, "claude-code"), (ROLLOUT, "codex"), (STREAM, "codex")]
)
@pytest.mark.parametrize(
    ("junk", "bad_lines"),
    [(b"", []), (b"\xef\xbb\xbf", []), (b"\r\n" * 900, []), (b'Loading\n{"type":"us\n', [1, 2])],
    ids=["clean", "bom", "blank", "damaged"],
)
def test_the_format_is_recognised_from_the_content(log, data, client, junk, bad_lines):
    log.start(junk + data).read()
    assert {event.client for event in log.events if event.kind == "whereabouts"} == {client}
    assert (len(log.inputs), list(log.problems)) == (1, bad_lines)


def test_a_subagents_description_is_a_log(tmp_path):
    folder = tmp_path / "session" / "subagents"
    folder.mkdir(parents=True)
    log = Followed(folder / "agent-a1.meta.json").start(b'{"agentType":"Explore"}').read()
    assert ([event.agent_type for event in log.events], log.problems) == (["Explore"], {})


@pytest.mark.parametrize(
    "data",
    [
        b'{"display":"hi","timestamp":1,"sessionId":"0b89ddaf-a960-40c7-8f48-3de1d30f9fbb"}\n' * 9,
        b'{"type":"user","name":"Ada"}\n' * 9,
        b'{"id":1}',
        b"[1, 2]\n",
        b"plain words",
        json.dumps({"a": {"b": 1}}, indent=2).encode(),
        random.Random(0).randbytes(200_000),
    ],
    ids=["history", "data", "one", "array", "text", "indented", "binary"],
)
def test_a_foreign_file_is_one_problem(log, data):
    log.start(data).read(budget=10)
    assert (log.events, log.problems) == ([], FOREIGN)
    assert (log.row.size, log.row.mtime_ns) == (len(data), log.path.stat().st_mtime_ns)


def test_a_foreign_file_is_not_read_to_its_end(log):
    log.start(b'{"id":1}\n' * 5000 + ROLLOUT).read()
    assert (log.events, log.problems, log.size) == ([], FOREIGN, 0)


def test_a_file_that_seemed_foreign_is_read_once_it_shows_itself(log):
    assert log.start(b"Reading the prompt\n").read().problems == FOREIGN
    assert (log.append(STREAM).read().inputs, list(log.problems)) == ([7], [1])


@pytest.mark.parametrize(
    "data",
    [
        b"",
        b"\xef\xbb\xbf\r\n\n",
        b'{"type":"summary","summary":"Fix","leafUuid":"a"}\n',
        b'{"type":"file-history-snapshot","messageId":"a","snapshot":{}}\n',
    ],
)
def test_a_transcript_with_nothing_in_it_is_no_problem(log, data):
    assert (log.start(data).read().events, log.problems) == ([], {})


@each_format
def test_every_chunk_size_reads_the_same(log, data):
    whole = log.start(data).read().events
    for budget in range(1, len(data) + 2):
        assert (log.start(data).read(budget).events, log.problems) == (whole, {}), budget
        assert log.size == len(data)


@each_format
@pytest.mark.parametrize("encoding", ["utf-8", "utf-16"])
def test_a_file_that_grows_by_any_amount_reads_the_same(log, data, encoding):
    whole = log.start(data).read().events
    log.start(b"")
    for byte in data.decode().encode(encoding):
        log.append(bytes([byte])).read()
    assert (log.events, log.problems) == (whole, {})


def test_a_half_written_line_is_a_problem_until_its_rest_arrives(log):
    data = billed(1, 2)
    log.start(data[:-20]).read()
    assert (log.inputs, log.problems) == ([1], {3: "the last line is unfinished"})
    assert (log.append(data[-20:]).read().inputs, log.problems) == ([1, 2], {})


def test_a_line_over_a_megabyte_is_read_even_as_the_first(log):
    log.start(long_line(1_500_000) + billed(1)).read(budget=1000)
    assert [event.tokens for event in log.events if event.kind == "prompt"] == [300_000]
    assert (log.inputs, log.problems) == ([1], {})


def test_a_line_over_the_limit_costs_only_itself_even_while_it_is_written(log, monkeypatch):
    monkeypatch.setattr(logfile, "MAX_LINE_BYTES", 1_000_000)
    line = long_line(3_000_000)
    log.start(billed(1) + line[:-9]).read(budget=1000)
    log.append(line[-9:] + b"junk\n" + billed(2)).read(budget=1000)
    assert log.inputs == [1, 2]
    assert log.problems == {3: "longer than 1 MB", 4: "cut off or not JSON"}


@pytest.mark.parametrize("inputs", [(4,), (4, 5), (4, 5, 6)], ids=["shorter", "as long", "longer"])
@pytest.mark.parametrize("budget", [300, 9000], ids=["midway", "afterwards"])
def test_a_replaced_file_is_read_from_its_start(log, inputs, budget):
    known = log.start(billed(1, 2)).chunk(budget).inputs
    log.path.write_bytes(billed(*inputs))
    assert log.read().inputs == [*known, *inputs]


def test_a_truncated_file_is_followed_from_where_it_now_ends(log):
    log.start(billed(1, 2)).read().path.write_bytes(b"")
    assert log.read().append(billed(3)).read().inputs == [1, 2, 3]


def test_a_new_file_that_differs_only_in_its_middle_is_noticed(log, tmp_path):
    padding = long_line(5000)
    log.start(padding + billed(1) + padding).read()
    (tmp_path / "new").write_bytes(padding + billed(2) + padding + b"\n")
    os.replace(tmp_path / "new", log.path)
    assert log.read().inputs == [1, 2]


def test_a_file_rewritten_in_the_middle_of_a_chunk_is_read_again(log, monkeypatch):
    read_lines = logfile.read_lines

    def rewrite_and_read(*arguments):
        monkeypatch.undo()
        log.path.write_bytes(billed(4, 5))
        return read_lines(*arguments)

    log.start(billed(1))
    monkeypatch.setattr(logfile, "read_lines", rewrite_and_read)
    assert log.read().read().inputs == [1, 4, 5]


def test_a_file_that_goes_away_midway_is_finished_but_not_taken_for_read(log, tmp_path):
    log.start(billed(1, 2)).chunk(300).path.rename(tmp_path / "away")
    assert (log.read().inputs, log.problems) == ([1], {})
    assert log.row.mtime_ns < 0
    (tmp_path / "away").rename(log.path)
    assert log.read().inputs == [1, 2]


def test_a_file_that_cannot_be_opened_is_one_problem(log):
    log.path.unlink()
    log.path.mkdir()
    assert log.read().problems == {0: "can't be read: Is a directory"}


def test_a_cursor_of_another_version_means_reading_again(log):
    log.start(billed(1)).read()
    log.row = log.row._replace(cursor=b'{"offset": "?"}')
    assert log.read().inputs == [1, 1]


@each_format
@pytest.mark.parametrize(
    "pack",
    [
        zstandard.compress,
        lambda data: zstandard.compress(data[:99]) + zstandard.compress(data[99:]),
        lambda data: data.decode().encode("utf-16"),
        lambda data: data.decode().encode("utf-16-le"),
        lambda data: ("\ufeff" + data.decode()).encode("utf-16-be"),
    ],
    ids=["zstd", "two frames", "utf-16", "no bom", "big-endian"],
)
@pytest.mark.parametrize("budget", [1, 1_000_000])
def test_a_packed_log_reads_as_the_plain_one(log, data, pack, budget):
    whole = log.start(data).read().events
    assert (log.start(pack(data)).read(budget).events, log.problems) == (whole, {})
    assert log.size == len(pack(data))


@pytest.mark.parametrize("start", [b"\0", b"\0\n", b"\0\r\n", b"\n\0\n", b"\0\0\0\0"])
def test_a_nul_before_a_plain_log_does_not_make_it_utf_16(log, start):
    assert log.start(start + billed(1, 2)).read().inputs == [1, 2]


@pytest.mark.parametrize(
    ("ending", "reason"),
    [(b"", "the archive is cut off here"), (b"\xff" * 900, "the archive is corrupt from here on")],
    ids=["cut", "corrupt"],
)
def test_a_damaged_archive_costs_only_its_rest(log, ending, reason):
    packer = zstandard.ZstdCompressor().compressobj()
    # The block that ends just before the corruption is lost with it, so that one is only blanks.
    blanks = bytes(random.Random(0).choices(b" \t", k=8000))
    flush = zstandard.COMPRESSOBJ_FLUSH_BLOCK
    sound = b"".join(packer.compress(data) + packer.flush(flush) for data in (billed(1, 2), blanks))
    assert (log.start(sound + ending).read().inputs, log.problems) == ([1, 2], {4: reason})
    assert (log.start(sound[:5] + ending).read().inputs, log.problems) == ([], {0: reason})


@pytest.mark.parametrize("limit", ["MAX_UNPACKED_BYTES", "_ALWAYS_UNPACKED_BYTES"])
def test_an_archive_past_a_limit_costs_only_its_rest(log, monkeypatch, limit):
    monkeypatch.setattr(f"ctxstats.clients.unpacking.{limit}", 1_000_000)
    padding = zstandard.compress((b" " * 99_999 + b"\n") * 100)
    log.start(zstandard.compress(billed(1)) + padding + zstandard.compress(billed(2))).read()
    [reason] = log.problems.values()
    assert (log.inputs, "unpack it" in reason) == ([1], True)


def test_an_archive_is_never_unpacked_whole(log):
    padding = (b" " * 99_999 + b"\n") * 1000
    log.start(zstandard.compress(billed(1) + padding + billed(2)))
    tracemalloc.start()
    try:
        log.read(budget=3_000_000)
        _, peak = tracemalloc.get_traced_memory()
    finally:
        tracemalloc.stop()
    assert log.inputs == [1, 2]
    assert peak < 70_000_000
