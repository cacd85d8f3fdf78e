"""The warning before a prompt that would rewrite a large cache."""

import pytest


def written(tokens, hour=False):
    split = {"ephemeral_1h_input_tokens": tokens if hour else 0}
    return {"cache_creation_input_tokens": tokens, "cache_creation": split}


@pytest.mark.parametrize(
    ("hour", "age", "expected"),
    [
        (False, 600, ("(it lasts 5 min)", "120k tokens on claude-sonnet-4-5 for ~$0.45")),
        (True, 4000, ("(it lasts 1 h)", "120k tokens on claude-sonnet-4-5 for ~$0.72")),
    ],
)
def test_a_persons_prompt_is_held_back_once_with_the_price(guarded, hour, age, expected):
    session = guarded("--max-cost", "100")
    session.log_reply(age=age + 10, **written(120_000, hour))
    session.log_reply(age=age, cache_read_input_tokens=120_000)
    assert session.prompt("<task-notification>done</task-notification>") == {}

    held = session.prompt()

    assert held["decision"] == "block"
    assert all(each in held["reason"] for each in expected), held
    assert session.prompt() == {}


@pytest.mark.parametrize(
    ("age", "usage"),
    [
        (100, written(120_000)),
        (3000, written(120_000, hour=True)),
        (4000, written(90_000)),
        (4000, {"input_tokens": 120_000}),
    ],
)
def test_a_warm_small_or_absent_cache_gets_no_warning(guarded, age, usage):
    session = guarded("--max-cost", "100")
    session.log_reply(age=age, **usage)
    assert session.prompt() == {}


def test_after_a_switch_the_price_is_the_new_models(guarded):
    session = guarded("--max-cost", "100")
    session.log_reply(age=600, **written(120_000))
    assert session.hook("PostModelSwitch", to_model="claude-haiku-4-5", source="command") == {}
    assert "on claude-haiku-4-5 for ~$0.15" in session.prompt()["reason"]


def test_a_compacted_context_gets_no_warning(guarded):
    session = guarded("--max-cost", "100")
    session.log_reply(age=4000, **written(120_000))
    session.log({"type": "system", "subtype": "compact_boundary"}, age=3900)
    assert session.prompt() == {}


def test_a_script_is_only_told(guarded):
    session = guarded("--warn-tokens", "20k", attended=False)
    session.log_reply(age=600, **written(40_000))
    answer = session.prompt()
    assert (list(answer), "~$0.15" in answer["systemMessage"]) == (["systemMessage"], True)


def test_a_prompt_that_may_be_scheduled_is_not_held(guarded):
    session = guarded("--max-cost", "100")
    call = {"type": "tool_use", "id": "t1", "name": "CronCreate", "input": {}}
    session.log_reply(age=600, content=[call], **written(120_000))
    assert list(session.prompt()) == ["systemMessage"]


def test_a_fork_with_no_log_yet_is_warned_by_the_clients_estimate(guarded):
    session = guarded("--max-cost", "100")
    cold = {"prompt_cache_likely_expired": True, "seconds_since_last_response": 4000}
    session.hook("SessionStart", **cold, context_tokens=120_060, estimated_cache_write_usd=0.7204)
    assert "120k tokens for ~$0.72" in session.prompt()["reason"]
    assert session.prompt() == {}
