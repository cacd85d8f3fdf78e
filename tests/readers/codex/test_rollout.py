"""The traps in Codex's rollouts, each on a small input."""

from pathlib import PurePath

import msgspec
import pytest
from ctxstats.clients.codex.rollout import RolloutReader, RolloutState
from ctxstats.clients.log_format import LogSource
from ctxstats.events.collector import Collector
from ctxstats.events.jsonl import read_lines
from ctxstats.events.types import (
    AgentNamed,
    ApiError,
    Compacted,
    Context,
    Injection,
    Prompt,
    Usage,
)
from ctxstats.signals.analysis.timeline import main_thread
from ctxstats.signals.declare import Analysis
from ctxstats.signals.records import Call, Request
from ctxstats.signals.session import Session
from rollout import SETUP, Rollout, as_bytes, collect, session_of, tokens
from story import START, STARTUP


def requests(*logs):
    return sorted(session_of(*logs).all(Request), key=lambda request: request.position)


def inputs(*logs):
    return [request.usage.input for request in requests(*logs)]


def order(log):
    steps = main_thread(Analysis(session_of(log), START)).steps
    return " ".join(type(step).__name__ for step in steps)


def texts(log, kind):
    return [text.body for text in collect(log).texts if text.kind == kind]


def busy_thread():
    log = Rollout().prompt("Fix 合計").say("Looking").shell("pytest", 1, "1 failed")
    log.call("exec_command", {"cmd": "make"}).bill(record=True)
    log.output("Wall time: 1 seconds\nProcess running with session ID 7\nOutput:\n")
    log.event("exec_command_end", call_id=log.last_call, exit_code=2)
    log.settings(service_tier="flex").call("exec", "tools.shell_command(x)", "custom_tool_call")
    log.completed("CommandExecution", command=["false"], exit_code=1).output("").bill()
    log.say("Summary").bill().line("compacted", message="Summary")
    return log.prompt("Go on").message("user", "Go on").event("turn_aborted")


def test_the_cache_is_taken_out_of_the_input_and_reasoning_stays_in_the_output():
    log = Rollout().say("Hi").bill(input=1000, cached=850, written=50, output=20, reasoning=5)
    [request] = requests(log)
    assert request.usage == Usage(input=100, output=20, cache_read=850, cache_write=50, reasoning=5)


def test_totals_are_cumulative_even_where_nothing_else_is_given():
    log = Rollout()
    for total in (100, 250, 250, 450, 30):
        log.event("token_count", info={"total_token_usage": tokens(total)})
    assert inputs(log) == [100, 150, 200, 30]


def test_an_empty_or_repeated_count_is_no_request():
    log = Rollout().event("token_count", info=None).say("One").bill()
    log.prompt("More").line("event_msg", **log.lines[4]["payload"]).say("Two").bill()
    assert inputs(log) == [100, 100]


def test_a_record_and_its_count_are_one_request_in_either_order():
    log = Rollout().say("One").bill(record=True).say("Two").bill(record=True)
    log.say("Three").bill(input=300, record=True)
    log.lines[-2:] = reversed(log.lines[-2:])
    log.say("Four").bill(input=400, record=True, count=False)
    log.say("From an older client").bill(input=500)
    assert inputs(log) == [100, 100, 300, 400, 500]


def test_each_request_has_the_model_of_its_turn():
    log = Rollout().prompt("a").say("b").bill().prompt("c", model="gpt-5.4-mini").say("d").bill()
    assert [request.model for request in requests(log)] == ["gpt-5.5", "gpt-5.4-mini"]


def test_a_request_comes_before_its_calls_though_it_is_billed_after_them():
    log = Rollout().prompt("Go").say("12345678").shell("ls").shell("pwd")
    assert order(log) == "Prompt Request Call Request Call"
    first, second = requests(log)
    assert (first.at, first.prose_tokens) == (START + 6, 3)
    assert [call.use.request for call in session_of(log).all(Call)] == [first.id, second.id]


def test_an_old_client_bills_a_request_before_it_logs_what_it_wrote():
    log = Rollout().prompt("Go").bill().say("12345678").call("shell", {"command": ["ls"]}).exited()
    log.line("turn_context").bill().say("1234")
    assert order(log) == "Prompt Request Call Request"
    assert [request.prose_tokens for request in requests(log)] == [3, 2]


def test_an_interrupted_request_is_no_part_of_the_next():
    log = Rollout().prompt("Go").say("Half").message("user", "<turn_aborted>\nx\n</turn_aborted>")
    log.event("turn_aborted", reason="interrupted").prompt("Stop").say("Yes").bill()
    assert order(log) == "Prompt Context Context Prompt Request"
    assert [each.material for each in session_of(log).all(Context)] == ["notice", "interrupt"]


@pytest.mark.parametrize(
    ("role", "text", "material"),
    [
        ("user", "# AGENTS.md instructions for /code/shop\n\nKeep cents", "memory_file"),
        ("user", "<user_instructions>Keep cents</user_instructions>", "memory_file"),
        ("user", "<environment_context>\n<cwd>/</cwd>\n</environment_context>", "notice"),
        ("user", "<user_shell_command>ls</user_shell_command>", "notice"),
        ("user", "<some_later_tag>x</some_later_tag>", "notice"),
        ("developer", "<skills_instructions>x</skills_instructions>", "skills"),
        ("developer", "<permissions instructions>x</permissions instructions>", "system_prompt"),
        ("developer", "Be brief.", "notice"),
    ],
)
def test_injected_text_is_context_and_no_prompt(role, text, material):
    session = session_of(Rollout().message(role, text))
    assert [each.material for each in session.all(Context)] == [material]
    assert (session.all(Prompt), session.info.title) == ([], None)


def test_a_new_client_says_which_blocks_were_typed():
    kinds = {"content_item_kinds": ["goals.reminder", "user.text"]}
    log = Rollout().message(
        "user", "Keep going", "<my_tag>x</my_tag>", internal_chat_message_metadata_passthrough=kinds
    )
    assert texts(log, "prompt") == ["<my_tag>x</my_tag>"]


def test_markup_and_an_editors_note_do_not_hide_a_prompt():
    log = Rollout().prompt("<div>x</div>")
    log.prompt("# Context from my IDE setup:\n\nOpen tabs\n\n## My request for Codex:\nFix it\n")
    assert texts(log, "prompt") == ["<div>x</div>", "Fix it"]


def test_the_same_words_typed_twice_in_a_turn_are_two_prompts():
    assert len(session_of(Rollout().prompt("go").message("user", "go")).all(Prompt)) == 2


def test_a_skill_and_a_steer_are_prompts_and_the_skills_text_is_none():
    log = Rollout().prompt("$tidy the cart").message("user", "<skill>\nTidy up.\n</skill>")
    log.shell("ls").message("user", "Only cart.py").message("user", "<heartbeat>x</heartbeat>")
    assert texts(log, "prompt") == ["$tidy the cart", "Only cart.py"]


def test_the_task_of_a_review_or_of_a_users_goal_is_a_prompt_once():
    log = Rollout().completed("EnteredReviewMode", user_facing_hint="Check the cents")
    for objective, turn in (("Go green", None), ("Go green", None), ("Own", "t"), ("Own", None)):
        log.event("thread_goal_updated", goal={"objective": objective}, turnId=turn)
    assert texts(log, "prompt") == ["/review Check the cents", "/goal Go green"]
    assert session_of(log).info.title == "/review Check the cents"


def test_a_subagent_whose_parent_has_no_log_gives_the_title():
    def title(*logs):
        return session_of(*logs).info.title

    child = Rollout(parent_thread_id="top", agent_path="/root/count")
    assert title(child) == "Subagent: /root/count"
    assert title(child.prompt("Count them")) == "Count them"
    assert title(child, Rollout("top").say("Hi").prompt("Delegate")) == "Delegate"
    assert title(child, Rollout("top").prompt("ok")) == "ok"


def test_a_session_imported_from_another_client_counts_only_from_its_first_turn_in_codex(quick):
    log = Rollout(base_instructions="x" * 400).event(
        "task_started", turn_id="external-import-turn-1"
    )
    log.message("user", "Fix the zebra").say("Fixed it").event("task_complete").settings()
    quick.run("import", log.write(quick.path / "a.jsonl"))
    assert quick.json("sessions")["sessions"] == []
    session = session_of(log.prompt("Go on").say("Yes").bill())
    assert (session.info.title, texts(log, "prompt")) == ("Fix the zebra", ["Go on"])
    context = {each.material: each.tokens for each in session.all(Context)}
    assert context == {"system_prompt": 100, "notice": 7}


def test_a_plugins_start_up_text_is_its_injection():
    [injection] = session_of(Rollout().message("developer", STARTUP)).all(Injection)
    assert (injection.plugin, injection.mark, injection.tokens) == ("context-mode", "startup", 7)


def test_a_session_is_described_by_its_first_line_and_named_by_the_user():
    log = Rollout("thread-1", base_instructions={"text": "x" * 400}).prompt("Fix it")
    assert session_of(log).info.title == "Fix it"
    session = session_of(log.event("thread_name_updated", thread_name="Totals"))
    seen = session.info
    assert (session.id, seen.title, seen.client) == ("thread-1", "Totals", "codex")
    assert (seen.version, seen.cwd, seen.log) == ("0.130.0", "/code/shop", "/logs/a.jsonl")
    assert [(c.material, c.tokens) for c in session.all(Context)] == [("system_prompt", 100)]


def test_a_compaction_has_its_sizes_its_request_and_the_prompts_that_it_kept():
    log = Rollout().prompt("Keep cents").call("exec_command", {"cmd": "ls"}).bill(input=9000)
    kept = log.lines[3]["payload"]
    log.exited().say("Summary").bill().line("compacted", message="So", replacement_history=[kept])
    estimate = tokens(0, output=0) | {"total_tokens": 700}
    left = {"total_token_usage": log.total, "last_token_usage": estimate}
    session = session_of(log.event("token_count", info=left).event("context_compacted"))
    [compacted], [prompt] = session.all(Compacted), session.all(Prompt)
    assert (compacted.tokens_before, compacted.tokens_after) == (9010, 700)
    assert compacted.preserved == (prompt.text,)
    assert [request.purpose for request in requests(log)] == ["turn", "compaction"]
    assert order(log) == "Prompt Request Call Compaction Context"


def test_a_compaction_on_the_server_claims_no_request():
    log = Rollout().prompt("Go").say("Done").bill().line("compacted", message="")
    assert [request.purpose for request in requests(log)] == ["turn"]


def test_an_error_that_ends_a_turn_counts_once():
    error = {"message": "unexpected status 429 Too Many Requests"}
    log = Rollout().prompt("Go").event("error", **error).event("task_complete", error=error)
    log.prompt("Again").event("task_complete", error={"message": "nope"})
    assert [each.status for each in session_of(log).all(ApiError)] == [429, None]


@pytest.mark.parametrize("parent_first", [True, False])
def test_a_subagent_counts_in_its_parent_and_its_replay_does_not(parent_first):
    parent = Rollout().prompt("Delegate").shell("ls")
    spawn = {"parent_thread_id": parent.id, "agent_role": "explorer"}
    child = parent.fork(source={"subagent": {"thread_spawn": spawn}})
    child.prompt("Count").say("3").bill(input=7)
    logs = (parent, child) if parent_first else (child, parent)
    session = session_of(*logs)
    assert (session.id, session.info.title) == (parent.id, "Delegate")
    assert [(r.agent, r.usage.input) for r in requests(*logs)] == [("", 100), (child.id, 7)]
    assert [call.agent for call in session.all(Call)] == [""]
    assert len(session.all(Prompt)) == 1
    assert [(a.id, a.agent_type) for a in session.all(AgentNamed)] == [(child.id, "explorer")]


def test_a_replay_that_keeps_only_the_counts_and_the_last_answer_adds_nothing():
    parent = Rollout().prompt("Go").say("Looking").shell("ls").say("Done").bill()
    child = parent.fork(parent_thread_id=parent.id)
    dropped = ("Looking", "function_call")
    child.lines = [line for line in child.lines if not any(each in str(line) for each in dropped)]
    assert inputs(parent, child) == [100, 100]
    assert len({text.key for text in collect(parent, child).texts if text.body == "Done"}) == 1


@pytest.mark.parametrize("names_its_origin", [True, False])
@pytest.mark.parametrize("turns", [1, 2])
def test_a_subagent_given_its_parents_last_turns_is_not_billed_for_them(turns, names_its_origin):
    def uuid7(millisecond):
        return f"019e0000-{millisecond:04x}-7000-8000-000000000000"

    parent = Rollout(uuid7(1), forked_from_id="older")
    for turn in (2, 3):
        parent.event("task_started", turn_id=uuid7(turn)).message("user", "Go")
        parent.line("compacted", message="").say("Done").bill(input=turn)
    spawn = {"subagent": {"thread_spawn": {"parent_thread_id": parent.id}}}
    child = Rollout(uuid7(4), source=spawn, forked_from_id=parent.id if names_its_origin else None)
    asked = [n for n, line in enumerate(parent.lines) if line["payload"].get("role") == "user"]
    child.lines += parent.lines[asked[-turns] :]
    child.total = parent.total
    child.event("task_started", turn_id=uuid7(4)).say("Mine")
    child.lines.append(parent.lines[-1])  # An old client repeats the latest count.
    child.bill(input=7)
    assert inputs(parent, child) == [2, 3, 7]
    assert len(session_of(parent, child).all(Compacted)) == 2


@pytest.mark.parametrize(("record", "tokens_and_mark"), [(False, (5, True)), (True, (7, False))])
def test_a_lost_count_makes_a_lower_bound_unless_a_record_has_it(quick, record, tokens_and_mark):
    log = Rollout().prompt("Go")
    for size in (1, 2, 4):
        log.say("On").bill(input=size, record=record, count=size != 2)
    quick.run("import", log.write(quick.path / "a.jsonl"))
    totals = quick.json("usage")["totals"]
    assert (totals["input"], totals["lower_bound"]) == tokens_and_mark


def test_a_fork_that_opens_with_its_parents_count_is_not_billed_for_it():
    log = Rollout(forked_from_id="parent").bill(input=900)
    log.event("thread_name_updated", thread_name="Cart").prompt("Go").say("Yes").bill(input=7)
    assert (inputs(log), session_of(log).info.title) == ([7], "Cart")


def test_a_subagents_subagent_counts_in_the_top_thread():
    log = Rollout(session_id="top", parent_thread_id="middle").say("Hi").bill()
    assert session_of(log).id == "top"


def test_a_fork_that_only_points_to_its_history_is_not_billed_its_parents_last_request():
    log = Rollout(forked_from_id="parent", history_base={"thread_id": "parent"})
    log.total = tokens(5000)
    assert inputs(log.prompt("Go").bill(input=900).say("Yes").bill(input=7)) == [7]


@pytest.mark.parametrize("order", ["abc", "cba", "bca"])
def test_forks_count_a_replay_once_for_the_thread_that_made_it(quick, order):
    a = Rollout().prompt("Go").shell("ls")
    b = a.fork().prompt("Go").shell("ls").shell("ls")
    c = b.fork().prompt("Go").say("Done").bill(input=7)
    for name in order:
        quick.run("import", {"a": a, "b": b, "c": c}[name].write(quick.path / f"{name}.jsonl"))
    calls = {each["id"]: each["tool_calls"] for each in quick.json("sessions")["sessions"]}
    assert calls == {a.id: 1, b.id: 2, c.id: 0}
    totals = quick.json("usage")["totals"]
    assert (totals["requests"], totals["input"]) == (4, 307)


def test_a_replay_counts_once_without_its_parent_and_strangers_share_nothing(quick):
    parent = Rollout().bill()
    logs = [parent.fork().bill(input=7), parent.fork().bill(input=8), Rollout().bill()]
    quick.run("import", *(log.write(quick.path / f"{log.id}.jsonl") for log in logs))
    totals = quick.json("usage")["totals"]
    assert (totals["requests"], totals["input"]) == (4, 215)


@pytest.mark.parametrize("order", ["abc", "cba", "bac"])
def test_the_files_of_a_reverted_thread_are_billed_in_full_and_read_in_order(order):
    a = Rollout().prompt("First").shell("ls").prompt("Wrong").say("No").bill(input=2)
    b = a.revert().prompt("Wrong again").say("No").bill(input=3)
    c = b.revert().prompt("Right").say("Yes").bill(input=4)
    logs = [{"a": a, "b": b, "c": c}[name] for name in order]
    assert inputs(*logs) == [100, 2, 3, 4]
    info = session_of(*logs).info
    assert (info.title, info.latest_turn.usage.input) == ("First", 4)


def test_a_turn_that_was_rolled_back_in_place_stays_billed():
    log = Rollout().prompt("Go").say("No").bill().event("thread_rolled_back", num_turns=1)
    estimate = {"total_token_usage": log.total, "last_token_usage": tokens(0, output=0)}
    log.event("token_count", info=estimate).prompt("Go").say("No").bill()
    assert order(log) == "Prompt Request Prompt Request"


def test_the_first_clients_wrote_bare_items():
    thread = "0b89ddaf-a960-40c7-8f48-3de1d30f9fbb"
    header = {"id": thread, "timestamp": "2025-06-01T10:00:00Z", "instructions": None}
    items = Rollout().message("user", "List").call("shell", {"command": ["ls"]}).exited().lines[1:]
    lines = [header, {"record_type": "state"}, *(item["payload"] for item in items)]
    session = session_of(as_bytes(lines))
    assert (session.id, session.info.title, len(session.all(Call))) == (thread, "List", 1)


def test_a_bad_line_costs_only_itself_and_an_unknown_one_nothing():
    log = Rollout().say("One").bill().event("token_count", info=7).line("later_kind", info=7)
    log.lines.append({"name": "foreign"})
    collector = collect(log.say("Two").bill())
    assert [problem.line for problem in collector.problems] == [5, 7]
    assert sum(event.kind == "reply" for _, event in collector.events) == 2


def test_it_reads_the_same_resumed_after_every_line():
    log, collector = busy_thread(), Collector(SETUP.rules)
    saved, offset = b"{}", 0
    for line in log.data.splitlines(keepends=True):
        state = msgspec.json.decode(saved, type=RolloutState)
        reader = RolloutReader(LogSource(PurePath("/logs/a.jsonl"), 0, collector), state)
        offset += read_lines(reader, collector, line, offset).size
        saved = msgspec.json.encode(state)
    whole = collect(log)
    assert (collector.events, collector.texts, collector.problems) == (
        whole.events,
        whole.texts,
        [],
    )


def test_a_bom_crlf_and_blank_lines_change_only_positions():
    def read(data):
        events = collect(data).events
        return [msgspec.structs.replace(event, position=0) for _, event in events]

    data = busy_thread().data
    assert read(b"\xef\xbb\xbf" + data.replace(b"\n", b"\r\n\r\n")) == read(data)


def test_corrections_win_in_any_order():
    log = busy_thread()
    session = Session(log.id, SETUP.signal_config)
    session.apply(event for _, event in reversed(collect(log).events))
    assert [call.outcome for call in session.all(Call)] == ["failed"] * 3
    assert sorted(r.purpose for r in session.all(Request)) == ["compaction", *["turn"] * 3]


def test_a_message_from_another_agent_is_context_and_no_prompt_or_reply():
    parts = [{"type": "input_text", "text": "x" * 40}, {"type": "encrypted_content"}]
    log = Rollout().item("agent_message", author="/root/a", content=parts)
    log.line("inter_agent_communication", author="/root/a", content="y" * 80).say("Thanks").bill()
    session = session_of(log)
    assert [each.tokens for each in session.all(Context)] == [10, 20]
    assert (list(session.all(Prompt)), session.all(Request)[0].prose_tokens) == ([], 2)
