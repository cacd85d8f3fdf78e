"""The traps in Claude Code's transcripts, each on a small input."""

import json
from pathlib import PurePath

import msgspec
import pytest
from ctxstats.clients.claude.transcript import TranscriptReader, TranscriptState
from ctxstats.events.collector import Collector
from ctxstats.events.jsonl import read_lines
from ctxstats.events.types import ApiError, Prompt, Reply
from ctxstats.signals.analysis.timeline import main_thread, threads
from ctxstats.signals.records import Call, Request
from story import Story, as_jsonl, usage

MAIN = "/logs/0b89ddaf-a960-40c7-8f48-3de1d30f9fbb.jsonl"
TEXT = {"type": "text", "text": "Hello"}


def read(data, path=MAIN):
    collector = Collector(Story().setup.rules)
    taken, _ = read_lines(
        TranscriptReader(PurePath(path), collector, TranscriptState()), collector, data
    )
    return collector, taken


def outputs(story):
    requests = sorted(story.analysis().session.all(Request), key=lambda request: request.position)
    return [request.usage.output for request in requests]


def of_type(collector, kind):
    return [event for _, event in collector.events if isinstance(event, kind)]


def add_file(story, path, lines):
    collector, _ = read(as_jsonl(lines), path)
    story.extra_events += [event for _, event in collector.events]
    return collector


def a_reply(text="Hello", **fields):
    story = Story(live=False).assistant({"type": "text", "text": text}, **fields)
    return json.dumps(story.logs[""][0], ensure_ascii=False).encode()


def test_the_lines_of_one_reply_are_one_request_with_the_largest_counts(history):
    for output in (9, 9, 159):
        history.assistant(TEXT, message="msg_1", tokens=usage(output=output))
    assert outputs(history) == [159]


@pytest.mark.parametrize("request_ids", [("req_1", None), (None, "req_1")])
def test_a_line_without_the_request_id_is_still_the_same_request(history, request_ids):
    for request_id in request_ids:
        history.assistant(TEXT, message="msg_1", requestId=request_id)
    assert outputs(history) == [10]


def test_behind_a_gateway_a_request_begins_where_the_counts_change(history):
    for tokens in (usage(100, 1), usage(0, 5), usage(100, 7), usage(230, 2), usage(230, 3)):
        history.assistant(TEXT, message="same", requestId=None, tokens=tokens)
    assert outputs(history) == [7, 3]


@pytest.mark.parametrize("has_its_file", [True, False])
def test_a_subagents_message_nested_in_progress_counts_once(history, has_its_file):
    with history.subagent("a1"):
        history.bash("ls")
    for line in history.logs["a1"]:
        history.line("progress", data={"type": "agent_progress", "agentId": "a1", "message": line})
    if not has_its_file:
        del history.logs["a1"]
    analysis = history.analysis()
    assert outputs(history) == [10]
    assert [call.outcome for call in analysis.get(threads)["a1"].calls] == ["ok"]
    assert analysis.get(main_thread).turns == []


def test_lines_of_other_types_are_skipped_quietly_whatever_they_hold(history):
    history.line("api-request-blob", message={"id": "m", "role": "assistant", "usage": usage()})
    history.line("from-the-future", timestamp=17, cwd=["odd"], message=4)
    assert history.events() == []


def test_iterations_restate_the_total_but_an_advisors_is_extra_at_its_own_price(history):
    advisor = usage(1_000, 100, type="advisor_message", model="claude-opus-4-6")
    tokens = usage(iterations=[usage(type="message"), advisor])
    history.assistant(TEXT, message="msg_1", tokens=tokens)
    history.assistant(TEXT, message="msg_1", tokens=tokens)
    assert history.value("usage.input_tokens") == 1_100
    assert history.value("usage.api_cost_usd") == pytest.approx(0.00045 + 0.0075)


def test_a_synthetic_message_is_no_request_and_may_be_an_api_error(history):
    history.model = "<synthetic>"
    nulls = dict.fromkeys(usage())
    history.assistant(TEXT, tokens=nulls).assistant(TEXT, tokens=nulls, isApiErrorMessage=True)
    assert outputs(history) == []
    assert len(history.analysis().session.all(ApiError)) == 1


@pytest.mark.parametrize(("version", "flagged"), [("1.0.31", 1), ("2.1.42", 1), ("2.1.104", 0)])
def test_an_old_clients_output_is_a_lower_bound(history, version, flagged):
    history.version = version
    reading = history.reply().reading("usage.output_tokens")
    assert (reading.value, "lower bound" in (reading.reason or "")) == (10, flagged)


def test_a_task_results_own_total_is_not_counted(history):
    history.call("Task", {"prompt": "Look", "subagent_type": "Plan"})
    history.logs[""][-1]["toolUseResult"] = {"agentId": "a1", "totalTokens": 9, "usage": usage(9)}
    assert history.value("usage.input_tokens") == 100
    assert history.analysis().session.all(Call)[0].result.spawned == "a1"


def test_an_acompact_file_is_the_compactions_request_and_its_copies_count_once(history):
    history.reply()
    summary = Story(history.id, live=False).reply(output=500).logs[""]
    lines = [line | {"agentId": "acompact-1f"} for line in history.logs[""] + summary]
    add_file(history, f"/logs/{history.id}/subagents/agent-acompact-1f.jsonl", lines)
    requests = history.analysis().session.all(Request)
    assert sorted((r.purpose, r.usage.output) for r in requests) == [
        ("compaction", 500),
        ("turn", 10),
    ]


def test_the_record_of_model_calls_has_the_compactions_usage(history):
    calls = Story(history.id, live=False)
    calls.attach("model_call", source="compact", sent={"model": "claude-sonnet-4-5"})
    calls.attach("model_call", source="compact", came={"requestId": "req_9", "usage": usage()})
    path = f"/logs/{history.id}/subagents/model-calls/calls.jsonl.record"
    add_file(history, path, calls.logs[""])
    assert history.value("usage.api_cost_usd") == pytest.approx(0.00045)


def test_inline_subagents_of_1_0_are_told_apart_by_their_chains(history):
    for name in "ab":
        history.user("Look", isSidechain=True, uuid=name, parentUuid=None)
    for name in "ba":
        history.assistant(TEXT, isSidechain=True, parentUuid=name)
    turns = {agent: len(thread.turns) for agent, thread in history.analysis().get(threads).items()}
    assert turns == {"": 0, "a": 1, "b": 1}


def test_a_subagents_description_names_its_type():
    collector, _ = read(b'{"agentType": "Plan"}', "/logs/s1/subagents/agent-a1.meta.json")
    assert [(session, e.id, e.agent_type) for session, e in collector.events] == [
        ("s1", "a1", "Plan")
    ]


@pytest.mark.parametrize(
    ("content", "fields", "prompt"),
    [
        ("Fix it", {}, "Fix it"),
        ("<div> is misaligned", {}, "<div> is misaligned"),
        ([{"type": "text", "text": "<ide_selection>x</ide_selection>"}, TEXT], {}, "Hello"),
        ("<uploaded_files><file>a.pdf</file></uploaded_files>\nHello", {}, "Hello"),
        ("<ide_opened_file>a.py</ide_opened_file>", {}, None),
        ("Fix it", {"isMeta": True}, None),
        ("Fix it", {"isCompactSummary": True}, None),
        ("Fix it", {"isSidechain": True}, None),
        ("[Request interrupted by user]", {}, None),
        ("<command-name>/clear</command-name>", {}, None),
        ("<local-command-stdout>ok</local-command-stdout>", {}, None),
        ("<bash-input>ls</bash-input>", {}, None),
        ("<task-notification>done</task-notification>", {}, None),
        ([{"type": "tool_result", "tool_use_id": "t", "content": "Fix it"}], {}, None),
    ],
)
def test_only_what_a_person_typed_is_a_prompt(history, content, fields, prompt):
    collector = history.user(content, **fields).collector()
    assert len(of_type(collector, Prompt)) == bool(prompt)
    assert [text.body for text in collector.texts if text.kind == "prompt"] == [prompt] * bool(
        prompt
    )


def test_a_prompt_typed_while_the_agent_works_is_a_prompt(history):
    history.attach("queued_command", prompt="Also the tax", commandMode="prompt")
    assert len(of_type(history.collector(), Prompt)) == 1


@pytest.mark.parametrize("content", ["x" * 40, [{"type": "text", "text": "x" * 40}]])
@pytest.mark.parametrize("extra", ["y" * 999, ["y"], {"stdout": "y" * 999}, None])
def test_a_result_is_sized_by_its_content_alone(history, content, extra):
    result = history.bash("ls", content).logs[""][-1]
    result["toolUseResult"] = extra
    del result["message"]["content"][0]["is_error"]
    [call] = history.analysis().session.all(Call)
    assert (call.output.tokens, call.outcome) == (10, "ok")


def test_order_is_by_position_when_the_clock_runs_backwards(history):
    history.line("ai-title", aiTitle="Totals", timestamp=None)
    history.reply(output=1).wait(-500).reply(output=2)
    assert [turn.usage.output for turn in history.analysis().get(main_thread).turns] == [1, 2]


def test_a_title_is_the_users_or_the_clients_or_the_first_prompt(history):
    def title():
        return history.analysis().session.info.title

    history.prompt("First\n  prompt").prompt("Second")
    assert title() == "First prompt"
    history.line("ai-title", aiTitle="Old").line("ai-title", aiTitle="New")
    assert title() == "New"
    history.line("custom-title", customTitle="Mine").line("ai-title", aiTitle="Newer")
    assert title() == "Mine"


def test_a_split_that_is_short_of_the_total_leaves_five_minute_writes(history):
    split = {"ephemeral_1h_input_tokens": 1_000, "ephemeral_5m_input_tokens": 0}
    history.reply(input=0, output=0, cache_write=3_000, cache_creation=split)
    assert history.value("usage.api_cost_usd") == pytest.approx(0.006 + 0.0075)


def test_a_half_written_last_line_waits_and_a_whole_one_needs_no_newline():
    first, second = a_reply() + b"\n", a_reply()
    collector, taken = read(first + second[:-1])
    assert (len(of_type(collector, Reply)), taken, collector.problems) == (1, len(first), [])
    collector, taken = read(first + second)
    assert (len(of_type(collector, Reply)), taken) == (2, len(first + second))


@pytest.mark.parametrize(
    "data",
    [b"\xef\xbb\xbf%s\n", b"\r\n\r\n%s\r\n \t\r\n", b"\0\0\0%s\n"],
)
def test_the_way_a_file_is_saved_changes_nothing(data):
    collector, _ = read(data % a_reply())
    assert (len(of_type(collector, Reply)), collector.problems) == (1, [])


@pytest.mark.parametrize(
    ("damage", "text"),
    [
        ("a\u2028b".encode(), "a\u2028b"),
        (rb"a\ud83db", "a?b"),
        (b"a\xffb", "a\ufffdb"),
        (b'a", "ratio": NaN, "other": "', "a"),
    ],
)
def test_a_line_that_strict_json_forbids_is_repaired(damage, text):
    collector, _ = read(a_reply("HERE").replace(b"HERE", damage) + b"\n")
    assert ([each.body for each in collector.texts], collector.problems) == ([text], [])


def test_a_line_over_a_megabyte_is_read():
    collector, _ = read(a_reply("word " * 300_000))
    assert of_type(collector, Reply)[0].prose_tokens == 300_000


@pytest.mark.parametrize("between", [b"", b"\0" * 50])
def test_a_whole_record_is_recovered_wherever_the_one_before_it_was_cut(between):
    cut, whole = a_reply('say "{" \\ ok', requestId="r"), a_reply('a } "b" \\')
    for length in range(1, len(cut)):
        collector, _ = read(cut[:length] + between + whole + b"\n")
        assert [text.body for text in collector.texts] == ['a } "b" \\'], length
        assert [problem.line for problem in collector.problems] == [1], length


@pytest.mark.parametrize(
    "line",
    [
        b"not json",
        b"[1, 2]",
        b'{"name": "foreign"}',
        b'{"type": "assistant", "message": {"usage": {"input_tokens": "many"}}}',
        b'{"type": "assistant", "message": {"usage": {"input_tokens": 1e30}}}',
        b'{"type": "user", "message": ' + b"[" * 100_000 + b"]" * 100_000 + b"}",
    ],
    ids=range(6),
)
def test_a_bad_line_costs_only_itself(line):
    collector, _ = read(b"\n".join([a_reply(), line, a_reply()]))
    assert len(of_type(collector, Reply)) == 2
    assert [problem.line for problem in collector.problems] == [2]


def test_a_reader_gives_the_same_events_whole_or_resumed_at_every_line(history):
    history.prompt().with_context_mode().ctx("search", "## q\nNo results found.").compact()
    for tokens in (usage(100, 1), usage(100, 7), usage(230, 2)):
        history.assistant(TEXT, message="same", requestId=None, tokens=tokens)
    data = as_jsonl(history.logs[""])

    resumed, saved, offset = Collector(history.setup.rules), b"{}", 0
    for line in data.splitlines(keepends=True):
        state = msgspec.json.decode(saved, type=TranscriptState)
        offset += read_lines(
            TranscriptReader(PurePath(MAIN), resumed, state), resumed, line, offset
        ).size
        saved = msgspec.json.encode(state)
    assert resumed.events == read(data)[0].events
