"""No length of a turn or thread changes a count, and the reader's state stays small."""

from pathlib import PurePath

import msgspec
from ctxstats.clients.codex.rollout import RolloutReader, RolloutState
from ctxstats.clients.log_format import LogSource
from ctxstats.events.collector import Collector
from ctxstats.events.jsonl import read_lines
from ctxstats.events.types import Compacted, Prompt
from ctxstats.signals.records import Call, Request
from rollout import RUNNING, SETUP, Rollout, session_of

MANY = 300


def long_turn(steps):
    log = Rollout().prompt("Go")
    for number in range(steps):
        log.item("reasoning", summary=[]).call("exec_command", {"cmd": f"cat {number}"})
        log.exited().bill(record=True).message("user", "Go on").message("user", f"Step {number}")
    return log


def state_size(log):
    state, collector = RolloutState(), Collector(SETUP.rules)
    source = LogSource(PurePath("a.jsonl"), 0, collector)
    read_lines(RolloutReader(source, state), collector, log.data)
    return len(msgspec.json.encode(state))


def test_a_long_turn_keeps_every_request_call_and_prompt():
    session = session_of(long_turn(MANY))
    assert [len(session.all(kind)) for kind in (Request, Call, Prompt)] == [300, 300, 601]


def test_a_fork_of_a_long_turn_counts_it_once(quick):
    parent = long_turn(MANY)
    logs = (parent, parent.fork().prompt("More").shell("ls"))
    quick.run("import", *(log.write(quick.path / f"{log.id}.jsonl") for log in logs))
    totals = quick.json("usage")["totals"]
    assert (totals["requests"], totals["tool_calls"], totals["input"]) == (301, 301, 30_100)


def test_the_state_does_not_grow_with_the_turn():
    assert state_size(long_turn(MANY)) < state_size(long_turn(2)) + 50


def test_many_calls_at_once_keep_their_inputs():
    log = Rollout()
    asked = [log.call("exec_command", {"cmd": "rg total"}).last_call for _ in range(MANY)]
    for log.last_call in asked:
        log.exited(1)
    assert {call.outcome for call in session_of(log).all(Call)} == {"ok"}


def test_many_commands_left_running_each_get_their_exit():
    log = Rollout()
    for number in range(MANY):
        log.call("exec_command", {"cmd": "pytest"}).output(RUNNING.format(number))
    for number in range(MANY):
        log.call("write_stdin", {"session_id": number}).exited(1)
    assert sum(call.failed for call in session_of(log).all(Call)) == 300


def test_counts_that_lag_far_behind_their_records_add_no_request():
    log = Rollout()
    for number in range(MANY):
        log.bill(input=100 + number, record=True)
    log.lines.sort(key=lambda line: line["type"] == "event_msg")
    assert len(session_of(log).all(Request)) == 300


def test_a_compaction_keeps_any_number_of_prompts():
    log = Rollout()
    kept = [log.message("user", f"Rule {number}").lines[-1]["payload"] for number in range(MANY)]
    session = session_of(log.line("compacted", message="So", replacement_history=kept))
    assert len(session.all(Compacted)[0].preserved) == 300
