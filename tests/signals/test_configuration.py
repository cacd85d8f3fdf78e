from story import NUDGE, RESTORE, STARTUP, Story

SCOPE = "config.plugin_scope"
PLANS = "config.plan_artifact_enabled"
REMINDERS = "config.system_reminders_enabled"
REMINDER_COUNT = "plugin.reminder_injection_count"


def test_what_is_reported_wins_and_a_later_report_overrides_only_what_it_gives(story):
    story.with_context_mode().report("config", scope="context+plan", model="acme/tiny-1")
    story.report("config", scope="context-only", strategy="dump")
    assert (story.value(SCOPE), story.reading(SCOPE).basis) == ("context-only", "reported")
    assert story.value("config.model_id") == "acme/tiny-1"
    assert story.value("config.context_strategy") == "dump"
    assert (
        story.report("pack", files=[], strategy="trace").value("config.context_strategy") == "trace"
    )


def test_otherwise_the_scope_is_the_widest_seen(story):
    story.call("TodoWrite", {"todos": [{"content": "Fix", "status": "pending"}]})
    assert "No plugin" in story.relevant("a.py").reason(SCOPE)
    assert story.report("pack", files=[]).value(SCOPE) == "context-only"
    assert story.report("plan", steps=[{"text": "Fix"}]).value(SCOPE) == "context+plan"
    assert story.with_context_mode().value(SCOPE) == "context+plan+routing"


def test_nothing_seen_is_not_false(story):
    story.prompt().reply()
    for signal in (PLANS, REMINDERS, REMINDER_COUNT, "config.model_id", "config.context_strategy"):
        assert story.reason(signal)


def test_the_agent_is_the_client_and_its_version(story):
    assert story.prompt().value("config.agent_id") == "claude-code 2.1.358"


def test_nudges_count_after_the_first_turn_and_restores_do_not(story):
    story.inject(STARTUP).inject("Hello", "UserPromptSubmit").bash("ls").inject(NUDGE, "PreToolUse")
    story.compact(restore=RESTORE).inject("Run the tests.", "PostToolUse")
    assert (story.value(REMINDERS), story.value(REMINDER_COUNT)) == (True, 2)


def test_a_reported_reminder_and_its_injection_count_once():
    story = Story().bash("ls").report("reminder").inject("Run the tests.", "PostToolUse")
    assert story.value(REMINDER_COUNT) == 1


def test_a_reported_switch_closes_its_gate(story):
    story.report("config", plan_enabled=False, reminders_enabled=False)
    story.call("TodoWrite", {"todos": [{"content": "Fix", "status": "completed"}]})
    assert (story.value(PLANS), story.value(REMINDERS)) == (False, False)
    assert "reminders" in story.reason(REMINDER_COUNT)
    for signal in ("plugin.plan_artifact_created", "plugin.plan_updated_count"):
        assert "plans are off" in story.reason(signal)
    assert story.value("plugin.milestone_detected") is False
    assert story.bash("git commit -m fix").value("plugin.milestone_detected") is True


def test_a_reminder_s_report_does_not_hide_the_same_plugin_s_other_nudges():
    story = Story().bash("ls").inject("ctx-stats tip: use ctx_execute", "PreToolUse").bash("make")
    story.report("reminder", "ctx-stats-runtime").inject("ctx-stats reminder: go", "PostToolUse")
    assert story.value(REMINDER_COUNT) == 2
