"""What a compaction lost, and what is said to have been checked."""

import pytest
from ctxstats.daemon.probes import probe
from ctxstats.events.types import Loss, LossesFound
from ctxstats.queries.explain import find_signal
from ctxstats.signals.catalogue import SIGNALS
from ctxstats.signals.declare import Analysis
from ctxstats.signals.session import Session
from rollout import Rollout, session_of
from story import RESTORE, START, Story

LOSSES = "runtime.compaction_losses"
FAILED = "FAILED tests/test_tax.py::test_reduced_rate - assert 7 == 19"


def text(tokens):
    return "word" * tokens


def texts(story):
    return [row["text"] for row in story.value(LOSSES)]


def work(story):
    story.prompt("Fix the total. Keep prices in cents. Never touch migrations! Why don't they add?")
    story.edit("cart.py").edit("tax.py").bash("mypy", "error: bad", exit_code=1).bash("mypy")
    return story.bash("pytest", "Traceback\nKeyError: 'discount'", exit_code=1)


def lost(story):
    return [(row["kind"], row["text"], row["rework_tokens"]) for row in story.value(LOSSES)]


def test_losses_are_what_no_summary_holds_with_the_rework_that_followed(story):
    work(story.metered()).compact(
        summary="Edited tax.py. The user said not to touch the migration files."
    )
    story.read("cart.py", text(40)).bash("pytest", text(10), exit_code=1).reply()
    assert lost(story) == [
        ("instruction", "Keep prices in cents.", 0),
        ("error", "KeyError: 'discount'", 13),
        ("file", "cart.py", 40),
    ]


def test_a_restore_and_the_preserved_messages_carry_things_over(story):
    last_lines = [line["uuid"] for line in work(story).logs[""][-2:]]
    restore = f"{RESTORE} Prices stay in cents; don't touch migrations. cart.py, tax.py"
    story.compact(restore=restore, preservedMessages={"uuids": last_lines})
    assert lost(story) == []


def test_an_instruction_is_lost_once_by_whichever_summary_drops_it(story):
    story.prompt("Always write tests.").compact(summary="Write tests.").reply()
    story.compact().reply().compact()
    assert [(row["compaction"], row["text"]) for row in story.value(LOSSES)] == [
        (2, "Always write tests.")
    ]


def test_without_the_summarys_text_the_losses_are_unknown(story):
    assert "no readable summary" in work(story).compact(summary="").reason(LOSSES)


def test_a_summary_that_codex_encrypts_is_not_said_to_be_pruned():
    log = Rollout().prompt("Never touch the ledger.").say("Fine").bill()
    log.line("compacted", message="").prompt("Go on").say("Done").bill()
    analysis = Analysis(session_of(log), START)
    assert "Codex encrypts" in analysis.read(find_signal(LOSSES)).reason


def test_losses_are_a_lower_bound_where_one_summary_is_not_stored(story):
    assert not work(story).compact().reply().reading(LOSSES).is_lower_bound
    assert story.compact(summary="").reading(LOSSES).is_lower_bound


@pytest.mark.parametrize(
    ("rule", "summary"),
    [
        ("Never push to the release branch.", "We did not push. A release is due. Made a branch."),
        ("Never push to the release branch.", "Always push to the release branch."),
        ("Tabs, not spaces.", "Indent with spaces rather than tabs."),
        ("Always run the linter.", "Do not run the linter."),
        ("Use fixtures for all tests.", "Fixtures in tests are forbidden."),
        ("Ask before deploying.", "Deploy without asking."),
        ("Functions stay under 40 lines.", "Functions stay under 80 lines."),
    ],
)
def test_a_rule_that_is_scattered_or_reversed_is_lost(story, rule, summary):
    assert texts(story.prompt(rule).compact(summary=summary)) == [rule]


@pytest.mark.parametrize(
    ("rule", "summary"),
    [
        ("No force pushes.", "Force-pushing is forbidden."),
        ("No force pushes.", "```\nno force pushes"),
        ("No force pushes.", "Never:\n- rebase\n- force push"),
        ("Tabs, not spaces.", "Indent using tabs instead of spaces."),
        ("Ask before deleting a table.", "Never drop a table without the user's approval."),
        ("Leave the changelog alone.", "Don't edit CHANGELOG.md."),
        ("Commit messages in English.", "The user wants English commit messages."),
    ],
)
def test_a_rule_in_other_words_is_kept(story, rule, summary):
    reading = story.prompt(rule).compact(summary=summary).reading(LOSSES)
    assert (reading.value, reading.fraction) == ([], (0, 1))


def test_a_rule_is_quoted_without_its_bullet_or_task_and_with_its_heading(story):
    story.prompt("Fix the sum, and never round.\n1. No popups.\n\nNever:\n- rebase main").compact()
    assert texts(story) == ["never round.", "No popups.", "Do not: rebase main"]


def test_a_rule_that_was_lifted_or_replaced_is_not_pasted_back(story):
    story.prompt("Never touch the ledger. Tabs, not spaces. No popups.")
    story.prompt("You can touch the ledger now.").prompt("Spaces, not tabs.").compact()
    assert texts(story) == ["No popups.", "Spaces, not tabs."]


def test_a_rule_that_was_pasted_back_can_be_lost_again(story):
    story.prompt("No popups.").compact().reply().prompt("Earlier:\n- No popups.").compact()
    assert [row["compaction"] for row in story.value(LOSSES)] == [1, 2]


def test_a_rule_in_a_memory_file_is_not_lost(tmp_path):
    (tmp_path / "CLAUDE.md").write_text("# Shop\n- Never force push.\n")
    (own := tmp_path / "own.md").write_text("Indent with tabs, not spaces.")
    story = Story(cwd=tmp_path).attach("instructions", files=[{"path": str(own), "content": "x"}])
    story.prompt("No force pushes. Tabs, not spaces. No popups.").compact()
    assert texts(story) == ["No popups."]


@pytest.mark.parametrize(
    ("command", "left"),
    [
        ("rm src/a.py", []),
        ("rm -r src", []),
        ("cd src && git mv a.py b.py", ["src/b.py"]),
        ("git restore src/a.py", []),
        ("git reset --hard", []),
        ("rm src/a.py; echo x > src/a.py", ["src/a.py"]),
        ("apply_patch <<E\n*** Begin Patch\n*** Delete File: src/a.py\n*** End Patch\nE", []),
    ],
)
def test_a_file_that_is_gone_or_restored_is_not_lost(story, command, left):
    assert texts(story.edit("src/a.py").bash(command).compact()) == left


def test_a_file_is_named_only_by_its_whole_name(story):
    story.edit("a.py").edit("CartView.tsx").compact(summary="Changed data.py and CartView.")
    assert texts(story) == ["a.py"]


@pytest.mark.parametrize(
    ("summary", "is_lost"),
    [
        ("test_reduced_rate is red.", False),
        ("The assertion on the reduced rate test gives 7.", False),
        ("The tests are still failing.", False),
        ("Edited tests/test_tax.py.", True),
    ],
)
def test_an_error_that_the_summary_describes_is_not_lost(story, summary, is_lost):
    story.bash("pytest", FAILED, exit_code=1).compact(summary=summary)
    assert texts(story) == [FAILED] * is_lost


@pytest.mark.parametrize(
    ("then", "is_lost"), [("make test", False), ("git commit -am x", False), ("ruff check", True)]
)
def test_a_failed_test_is_fixed_by_an_edit_and_a_passing_test_or_commit(story, then, is_lost):
    story.bash("pytest", FAILED, exit_code=1).edit("tax.py").bash(then).compact(summary="tax.py")
    assert texts(story) == [FAILED] * is_lost


@pytest.mark.parametrize(("calls_since", "is_lost"), [(0, True), (3, False)])
def test_a_failed_command_that_work_went_on_from_is_not_open(story, calls_since, is_lost):
    story.bash("git gc --dry", "error: unknown option", exit_code=129)
    for _ in range(calls_since):
        story.read("a.py")
    assert texts(story.compact()) == ["error: unknown option"] * is_lost


def test_it_counts_what_it_checked_and_an_instruction_once(story):
    summary = "Prices stay in cents. Never touch migrations. cart.py hits a KeyError."
    reading = work(story).compact(summary=summary).reply().compact(summary=summary).reading(LOSSES)
    assert reading.fraction == (1, 5)
    assert {kind: part.value for kind, part in reading.parts.items()} == {
        "instruction": {"checked": 2, "lost": 0},
        "error": {"checked": 1, "lost": 0},
        "file": {"checked": 2, "lost": 1},
    }
    assert "2 instructions, 1 open error and 2 edited files" in reading.reason


def after_upgrade(story, is_kept):
    """Probe a session in which the first method took each compaction to lose its first prompt."""
    session = Session(story.id, story.setup.signal_config)
    session.apply(story.events())
    stored = {each.key: each.body for each in story.collector().texts}
    key = next(key for key in stored if key.startswith("prompt"))
    loss = Loss("instruction", key, 0, len(stored[key]))
    session.apply(LossesFound(id=each.id, losses=(loss,)) for each in session.compactions)
    left = {key: body for key, body in stored.items() if is_kept(body)}
    probe(session, story.now, left.get)
    assert probe(session, story.now, left.get) == []
    return Analysis(session, story.now, left.get).read(SIGNALS[LOSSES])


@pytest.fixture
def twice_compacted(story):
    return story.prompt("Keep going.").prompt("No popups.").compact().reply().compact()


def test_an_older_methods_result_is_derived_again(twice_compacted):
    reading = after_upgrade(twice_compacted, lambda _: True)
    assert [(row["compaction"], row["text"]) for row in reading.value] == [(1, "No popups.")]


def test_an_older_result_stays_and_is_marked_where_the_text_is_gone(twice_compacted):
    reading = after_upgrade(twice_compacted, lambda _: False)
    assert ([row["text"] for row in reading.value], reading.denominator) == ([None], None)
    assert "older" in reading.reason


def test_only_the_part_of_an_older_result_whose_text_is_gone_stays(twice_compacted):
    reading = after_upgrade(twice_compacted, lambda body: body != "Keep going.")
    assert [row["text"] for row in reading.value] == [None, "No popups."]
    assert reading.is_lower_bound
