"""What is a prompt, what a session is called, and that both are kept whole."""

import pytest
from ctxstats.events.types import Prompt
from recording import ask, imported, snippets
from story import Story, notification


def prompts(story):
    """How many were counted, and the words that the hook or the transcript stored."""
    texts = {text.key: text.body for text in story.collector().texts if text.kind == "prompt"}
    return len(story.analysis().session.all(Prompt)), list(texts.values())


def title(story):
    return story.analysis().session.info.title


def skill(story, name, arguments="", typed=None):
    story.wait(1).hook("UserPromptSubmit", prompt=typed or f"/{name}  {arguments}")
    tail = f"\n<command-args>{arguments}</command-args>" if arguments else ""
    story.user(
        f"<command-message>{name}</command-message>\n<command-name>/{name}</command-name>{tail}"
    )
    return story.user("The skill's own long text", isMeta=True)


def built_in(story, name, arguments=""):
    return story.user(
        f"<command-name>/{name}</command-name>\n  <command-message>{name}</command-message>\n"
        f"  <command-args>{arguments}</command-args>"
    )


def rename(story, name):
    story.logs[""].append({"type": "custom-title", "customTitle": name, "sessionId": story.id})
    return story


def test_a_slash_commands_task_is_one_prompt_and_the_title(story):
    skill(story, "debug", "the <b>total</b>\nis wrong").reply().prompt("9")
    assert prompts(story) == (2, ["/debug the <b>total</b>\nis wrong", "9"])
    assert title(story) == "/debug the <b>total</b> is wrong"


def test_a_plugins_command_is_stored_once_however_it_was_typed(story):
    assert prompts(skill(story, "kit:review", "12", typed="/review 12")) == (1, ["/kit:review 12"])


def test_a_bare_skill_and_a_goal_are_tasks(history):
    built_in(skill(history, "simplify"), "goal", "make the tests pass")
    assert prompts(history) == (2, ["/simplify", "/goal make the tests pass"])


@pytest.mark.parametrize(
    "command", ["clear", "model opus", "compact keep the plan", "rename Cart", "goal clear"]
)
@pytest.mark.parametrize("tell", [skill, built_in])
def test_a_command_that_controls_the_client_is_no_prompt(story, tell, command):
    tell(story, *command.split(" ", 1))
    assert (prompts(story), title(story)) == ((0, []), None)


def test_a_path_is_no_command(story):
    assert prompts(story.prompt("/config/app.toml is wrong")) == (1, ["/config/app.toml is wrong"])


@pytest.mark.parametrize(
    "text",
    [
        '<teammate-message teammate_id="t">Green</teammate-message>',
        'Another Claude session sent a message:\n<teammate-message id="t">Green</teammate-message>',
        "Another Claude session sent a message while you were working:\nGreen",
        '<cross-session-message from="x">\nGreen\n</cross-session-message>',
        "The coordinator sent a message while you were working:\nGreen",
        notification("completed"),
    ],
)
def test_a_machines_message_is_no_prompt_for_hook_or_transcript(story, text):
    story.prompt(text).attach("queued_command", prompt=text)
    assert (prompts(story), title(story)) == ((0, []), None)


def test_a_message_whose_fields_name_another_sender_is_no_prompt(history):
    history.user("Green", origin={"kind": "peer"}).user("Green", promptSource="system")
    for fields in ({"origin": {"kind": "peer"}}, {"isMeta": True}, {"commandMode": "bash"}):
        history.attach("queued_command", prompt="Green", **fields)
    assert prompts(history) == (0, [])


def test_a_prompt_handed_over_in_mid_turn_is_one_prompt(story):
    story.bash("ls").hook("UserPromptSubmit", prompt="Also the tax")
    story.attach(
        "queued_command", prompt="Also the tax", commandMode="prompt", origin={"kind": "human"}
    )
    assert prompts(story.reply()) == (1, ["Also the tax"])


@pytest.mark.parametrize("vague", ["9", "q", "1, 3", "Yes please.", "continue", "hi"])
def test_a_vague_prompt_is_the_title_only_until_a_better_one(story, vague):
    assert title(story.prompt(vague).prompt("ok")) == vague
    assert title(story.prompt("修复总价").prompt("Fix the tax")) == "修复总价"


def test_the_last_rename_wins_even_if_it_is_an_earlier_name(story):
    for name in ("A", "B", "A"):
        rename(story.prompt(), name)
    assert title(story.line("ai-title", aiTitle="The client's idea")) == "A"
    assert title(rename(story.fork(), "B")) == "B"


def test_a_rename_back_reaches_the_store(quick, history):
    for name in ("A", "B", "A"):
        imported(quick, rename(history.prompt().reply(), name))
        assert ask(quick, "sessions")["sessions"][0]["title"] == name


def long(word):
    return "Some words. " * 3000 + f"The {word} is here. " + "More words. " * 3000


def test_the_middle_of_a_long_prompt_and_of_a_long_reply_is_found(quick, history):
    imported(quick, history.prompt(long("zebra")).reply(long("okapi")))
    assert [len(snippets(quick, word)) for word in ("zebra", "okapi")] == [1, 1]


def test_a_text_over_the_limit_keeps_its_ends():
    [body] = prompts(Story(live=False).prompt("first " + "word " * 300_000 + "last"))[1]
    assert (body[:5], body[-4:], 999_000 < len(body) <= 1_000_000) == ("first", "last", True)


def read_by_a_reader_that_shortens(home, story):
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("ctxstats.events.collector._MAX_LENGTHS", {})
        patch.setattr("ctxstats.events.collector.READER_VERSION", 1)
        imported(home, story)
    assert snippets(home, "zebra") == []


def test_a_new_reader_replaces_a_shortened_text(quick, history):
    history.prompt(long("zebra") + "Never touch the schema.").reply().compact().reply()
    read_by_a_reader_that_shortens(quick, history)
    imported(quick, history)
    assert [len(snippets(quick, word)) for word in ("zebra", "schema")] == [1, 1]
    assert "Never touch the schema." in quick.run("show", "--lost").stdout


def test_a_new_reader_does_not_bring_back_what_was_pruned(quick, history):
    read_by_a_reader_that_shortens(quick, history.prompt(long("zebra")).reply())
    quick.run("store", "prune", "--older-than", "1d", "--yes")
    imported(quick, history)
    assert snippets(quick, "zebra") == []
