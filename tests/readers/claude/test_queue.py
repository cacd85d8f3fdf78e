"""What only the lines of the client's queue tell."""

import pytest
from ctxstats.events.types import Prompt
from ctxstats.signals.records import Call
from story import notification

TAX = "Also the tax"


def words(story):
    analysis = story.reply().reply().analysis()
    found = [analysis.text(f"prompt:{prompt.text}") for prompt in analysis.session.all(Prompt)]
    assert {text.body for text in story.collector().texts if text.kind == "prompt"} == set(found)
    return found


def test_a_task_ends_when_its_notification_joins_the_queue(history):
    history.background("pytest").queue("enqueue", notification("failed"))
    [call] = history.analysis().session.all(Call)
    assert (call.outcome, call.duration_ms) == ("failed", 1100)
    [call] = history.wait(60).notify("failed").analysis().session.all(Call)
    assert (call.outcome, call.duration_ms) == ("failed", 1100)


def test_a_prompt_that_an_old_client_took_in_mid_turn_counts(history):
    history.queue("enqueue", TAX).queue("enqueue", "/exit").queue("enqueue", "And ship it")
    history.bash("ls").queue("remove").queue("remove").queue("remove")
    assert words(history) == [TAX, "And ship it"]


@pytest.mark.parametrize("order", [1, -1])
def test_one_that_is_also_attached_counts_once(history, order):
    history.queue("enqueue", TAX)
    steps = [lambda: history.queue("remove"), lambda: history.attach("queued_command", prompt=TAX)]
    for step in steps[::order]:
        step()
    assert words(history) == [TAX]


def test_one_that_waited_for_the_next_turn_counts_once(history):
    history.queue("enqueue", TAX).reply().queue("dequeue").prompt(TAX).queue("remove")
    assert words(history) == [TAX]


def test_one_that_was_taken_back_or_never_sent_is_no_prompt(history):
    history.queue("enqueue", "Draft").queue("popAll", "Draft").queue("remove").reply()
    history.queue("enqueue", "Left at exit").prompt(TAX).queue("remove")
    assert words(history) == [TAX]


def test_a_slash_command_waits_out_what_leaves_the_queue_before_it(history):
    history.queue("enqueue", notification("failed")).queue("enqueue", "/review 12").queue("remove")
    history.reply().queue("dequeue").prompt("/review 12")
    assert words(history) == ["/review 12"]
