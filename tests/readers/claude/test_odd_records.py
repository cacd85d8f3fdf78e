"""No odd record costs more than itself. perf/fuzz.py tries many more."""

import json
import random
from unittest import mock

import pytest
from ctxstats.clients.claude.prompts import typed_text
from ctxstats.core.errors import UserError
from ctxstats.events.report_checks import check_reports
from ctxstats.events.shell.analysis import analyse
from ctxstats.events.types import CallFinished, Compacted, HookRun, Title
from oddities import MADE_UP, faults_in_using, write_odd_sessions
from recording import totals
from rollout import collect
from story import as_jsonl


def test_odd_values_reach_every_question_without_a_fault(quick):
    assert faults_in_using(quick, write_odd_sessions(quick, random.Random(2), MADE_UP)) == []
    assert totals(quick, "requests") > 5


def test_the_search_for_faults_sees_one_that_the_writer_only_logs(quick, history):
    log = history.prompt().reply().write(quick.path)
    with (
        mock.patch("ctxstats.daemon.recompute.compute_results", side_effect=KeyError("planted")),
        mock.patch("oddities._ask_everything"),
    ):
        assert "planted" in faults_in_using(quick, log)[0]


@pytest.mark.parametrize("ms", [-5, 1e308, 10**30])
def test_a_duration_that_cannot_be_true_is_unknown(story, ms):
    story.hook("PostToolUse", tool_use_id="a", tool_name="Bash", duration_ms=ms)
    story.ran_hook("lint", ms).compact(durationMs=ms)
    timed = [each for each in story.events() if type(each) in (CallFinished, HookRun, Compacted)]
    assert [each.duration_ms for each in timed] == [None, None, None]


@pytest.mark.parametrize(("depth", "problems"), [(200, 0), (100_000, 1)])
def test_a_record_that_is_nested_too_deeply_is_skipped_alone(history, depth, problems):
    history.prompt().call("Odd", {"a": "here"}).reply("The end")
    log = as_jsonl(history.logs[""]).replace(b'"here"', b"[" * depth + b"]" * depth)
    collector = collect(log)
    assert (len(collector.problems), collector.texts[-1].body) == (problems, "The end")


@pytest.mark.parametrize("text", ['a"b', "ends in \\", '\\"}{', "{"])
def test_a_record_after_a_cut_one_is_saved_whatever_its_strings_hold(history, text):
    whole = json.dumps(history.prompt(text).logs[""][0]).encode()
    assert [each.body for each in collect(whole[:40] + whole + b"\n").texts] == [text]


@pytest.mark.parametrize(
    ("command", "understood"),
    [
        ("cat a # " + "x" * 99_000, True),
        ("cat a # " + "x" * 100_000, False),
        ("( " * 30 + "cat a" + " )" * 30, True),
        ("( " * 5_000 + "cat a" + " )" * 5_000, False),
        ("cat a" + " | cat" * 1_001, False),
    ],
    ids=["long", "too long", "deep", "too deep", "too many pipes"],
)
def test_a_command_past_a_limit_has_no_known_effect(command, understood):
    assert bool(analyse(command, "/p").reads) is understood


def test_any_number_of_editor_notes_come_off_a_prompt():
    assert typed_text("<ide_selection>a\n</ide_selection>\n" * 20_000 + " Fix it") == "Fix it"


@pytest.mark.parametrize(("source", "titles"), [("user", 1), ("sdk", 1), ("loop_wakeup", 0)])
def test_a_prompt_that_the_client_submits_itself_is_no_title(story, source, titles):
    story.hook("UserPromptSubmit", prompt="Check the build", source=source)
    assert sum(isinstance(each, Title) for each in story.events()) == titles


def test_a_report_is_refused_past_a_hundred_levels():
    def report(depth):
        return '{"type": "snapshot", "plugin": "p", "x": ' + "[" * depth + "]" * depth + "}"

    assert len(check_reports(report(99), "input", "s").reports) == 1
    for depth in (100, 1_000_000):
        with pytest.raises(UserError, match="nested"):
            check_reports(report(depth), "input", "s")
