"""Who owns a copied message, whichever log is read first."""

import itertools

import pytest
from recording import QuickHome, ask, imported, requests_by_session, stored, totals, write
from story import Story, usage


@pytest.fixture
def owners(tmp_path):
    def in_every_order(*stories):
        answers = []
        for number, order in enumerate(itertools.permutations(stories)):
            home = QuickHome(tmp_path / str(number))
            for file in write(home, *order):
                home.run("import", file)
            answers.append(requests_by_session(home))
            assert stored(home, "SELECT id FROM sessions WHERE stale") == []
        assert answers == answers[:1] * len(answers)
        return answers[0]

    return in_every_order


def parent(name):
    return Story(name, live=False).prompt().bash("ls").reply()


def naming(origin, fork):
    for line in fork.logs[""]:
        if line["type"] == "assistant":
            line["requestSessionId"] = origin
    return fork


def test_a_copy_that_names_its_origin_is_the_origins(owners):
    first = parent("z")
    fork = naming("z", first.fork("a")).reply()
    assert owners(first.wait(3600).reply(), fork) == {"z": 3, "a": 1}


def test_else_the_earliest_copy_wins(owners):
    first = parent("z")
    fork = first.fork("a")
    for line in fork.logs[""]:
        line["timestamp"] = "2026-03-02T09:00:30Z"
    assert owners(first.wait(3600).reply(), fork.reply()) == {"z": 3, "a": 1}


def test_then_the_session_whose_own_lines_start_first(owners):
    first = parent("z")
    fork = first.fork("a").reply()
    assert owners(first.reply(), fork) == {"z": 3, "a": 1}


def test_then_the_lower_id(owners):
    first = parent("z")
    assert owners(first, first.fork("a")) == {"a": 2}


def test_a_three_way_fork(owners):
    first = parent("z")
    second = first.fork("m").prompt("Go on").reply()
    third = second.fork("a").prompt("And on").reply()
    assert owners(first, second, third) == {"z": 2, "m": 1, "a": 1}


def test_a_fork_does_not_win_by_being_forked_in_turn(owners):
    first = parent("z")
    second = first.fork("m").reply()
    assert owners(first.reply(), second, second.fork("a").reply()) == {"z": 3, "m": 1, "a": 1}


def test_forks_that_share_different_parts_agree_on_the_owner(owners):
    first = Story("a", live=False).prompt()
    early = first.fork("b").wait(600).reply()
    late = naming("a", first.reply().fork("c")).reply()
    assert owners(first.wait(3600).reply(), early, late) == {"a": 2, "b": 1, "c": 1}


def test_a_gateways_one_id_is_a_new_request_in_each_session_but_not_in_a_copy(owners):
    def through_gateway(story, *inputs):
        for count in inputs:
            block = {"type": "text", "text": "Hi"}
            story.wait(1).assistant(block, tokens=usage(count), message="msg_1", requestId=None)
        return story

    one = through_gateway(Story("one", live=False), 100, 100, 200)
    two = through_gateway(Story("two", live=False), 100)
    fork = through_gateway(one.fork("fork"), 300)
    assert owners(one, two, fork) == {"one": 2, "two": 1, "fork": 1}


def test_recorded_live_and_then_imported_counts_once(quick, story, tmp_path):
    with story.prompt().bash("ls").subagent():
        story.bash("pwd")
    fork = story.compact().reply().end().fork().prompt("Go on").bash("id")
    fork.spool(quick)
    story.spool(quick)
    live = ask(quick, "usage", "--by", "session")
    quick.run("import", story.write(tmp_path).parent, quick.path / ".claude")
    assert ask(quick, "usage", "--by", "session") == live
    assert totals(quick, "requests", "tool_calls", "compactions") == (4, 3, 1)


def test_a_forgotten_parents_messages_pass_to_one_fork(quick):
    first = parent("parent")
    imported(quick, first, first.fork("a").reply(), first.fork("b").wait(9).reply())
    assert "a, b" in quick.run("store", "forget", "parent").stderr
    assert requests_by_session(quick) == {"a": 3, "b": 1}
    quick.run("store", "forget", "a")
    assert requests_by_session(quick) == {"b": 3}
