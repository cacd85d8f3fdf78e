"""`whatif` bills recorded sessions again by the cache's rules."""

from types import SimpleNamespace

import pytest
from ctxstats.views.scenario_text import limit_words
from recording import ask, imported
from replaying import OUTPUT, READ, WRITE, WRITE_1H, growing, short, turn
from story import START, Story

near = pytest.approx


def scenario(home, *options):
    [found] = ask(home, "whatif", *options)["scenarios"]
    assert found["low_usd"] <= found["cost_usd"] <= found["high_usd"]
    return found


def refusal(home, *options):
    done = home.run("whatif", *options, check=False)
    assert done.returncode
    assert not done.stdout
    return done.stderr


def paused(seconds, hour=False, read=0):
    story = turn(Story(live=False), 0, 100_000, hour).wait(seconds)
    return turn(story, read, 100_100 - read, hour)


def test_what_happened_is_worked_out_and_not_copied(quick):
    # The provider kept this cache for longer than its rules say.
    imported(quick, paused(1_200, read=100_000))
    answer = ask(quick, "whatif")
    assert answer["billed_usd"] == near(100_100 * WRITE + 100_000 * READ + 100 * OUTPUT)
    assert answer["replayed_usd"] == near(200_100 * WRITE + 100 * OUTPUT)
    assert answer["sessions_near_bill"] == 0


def test_an_hours_cache_outlives_a_pause_and_costs_more_to_write(quick):
    imported(quick, paused(1_200))
    found = scenario(quick, "--cache", "1h")
    assert found["cost_usd"] == near(100_100 * WRITE_1H + 100_000 * READ + 100 * OUTPUT)
    assert (found["basis"], found["id"], found["trial"]) == ("replayed", "cache:1h", None)
    assert found["setting"] == {"promptCacheTtl": "1h"}
    assert found["commands"] == ["ctx-stats fix apply cache:1h --user"]


@pytest.mark.parametrize(("seconds", "written"), [(200, 100_100), (1_200, 200_100)])
def test_a_short_cache_expires_only_in_a_longer_pause(quick, seconds, written):
    imported(quick, paused(seconds, hour=True, read=100_000))
    expected = written * WRITE + (200_100 - written) * READ + 100 * OUTPUT
    assert scenario(quick, "--cache", "5m")["cost_usd"] == near(expected)


def test_a_pause_near_the_lifetime_may_go_either_way(quick):
    imported(quick, paused(290, hour=True, read=100_000))
    found = scenario(quick, "--cache", "5m")
    assert found["high_usd"] - found["cost_usd"] > 100_000 * (WRITE - READ)


def test_another_session_keeps_the_start_up_text_cached_for_an_hour(quick):
    imported(quick, *(turn(Story(live=False, at=START + at), 0, 20_000) for at in (0, 1_200)))
    expected = 20_000 * (WRITE_1H + READ) + 100 * OUTPUT
    assert scenario(quick, "--cache", "1h")["cost_usd"] == near(expected, rel=0.001)


def test_a_compaction_pays_for_its_summary_and_the_rewrite_as_the_users_own_did(quick):
    own = growing(3, at=START - 86_400).compact("manual", "word" * 2_000).prompt("Go").reply()
    imported(quick, own, growing(9))
    found = scenario(quick, "--compact-at", "75k")
    # The request of 80,000 tokens becomes one of 22,000, and the two after it are 58,000 smaller.
    summary = 70_000 * READ + 1_700 * 3e-6 + 3_000 * OUTPUT
    rewrite = 2_000 * WRITE - 60_000 * READ
    assert found["saving_usd"] == near(2 * 58_000 * READ - summary - rewrite, abs=0.001)
    assert (found["basis"], found["compactions"]) == ("modelled", 2)
    assert found["setting"] == {"autoCompactWindow": 108_000}
    assert "your 1 compaction" in " ".join(found["assumptions"])
    assert found["trial"] == "ctx-stats bench trial compact-at:75k"


def test_files_that_are_read_again_make_a_compaction_dearer(quick):
    own = growing(3, at=START - 86_400).compact("manual", "word" * 2_000).prompt("Go")
    imported(quick, own.read("0.py", "word" * 9_950).reply(), growing(9))
    assert "~10k to read again" in " ".join(
        scenario(quick, "--compact-at", "75k")["assumptions"]
    ).replace("9.9k", "10k")


def test_a_larger_window_leaves_out_an_automatic_compaction_but_not_one_by_hand(quick):
    stories = [
        growing(8).compact(t, preTokens=90_100).prompt("Go").reply() for t in ("auto", "manual")
    ]
    imported(quick, *stories)
    found = scenario(quick, "--compact-at", "150k")
    assert (found["compactions"], found["sessions"]) == (1, 1)


def test_the_best_window_is_the_cheapest_of_those_tried(quick):
    imported(quick, growing(150, 2_000))
    answer = ask(quick, "whatif")
    costs = [each["cost_usd"] for each in answer["scenarios"]]
    assert costs == sorted(costs)
    [best] = [each for each in answer["scenarios"] if (each["id"] or "").startswith("compact-at")]
    cheapest = min(answer["windows"], key=lambda each: each["cost_usd"])
    assert best["cost_usd"] == cheapest["cost_usd"] < answer["billed_usd"]
    assert scenario(quick, *best["options"].split())["cost_usd"] == best["cost_usd"]


def test_a_smaller_context_leaves_the_dearer_tier(quick):
    imported(quick, growing(25))
    answer = ask(quick, "whatif", "--shrink", "Read=50%")
    assert answer["replayed_usd"] == near(answer["billed_usd"])
    reads = sum(10_000 + 5_025 * step for step in range(25))
    expected = (10_000 + 25 * 5_025) * WRITE + reads * READ + 26 * 50 * OUTPUT
    assert answer["scenarios"][0]["cost_usd"] == near(expected, rel=0.005)


def test_what_is_taken_out_saves_its_write_and_its_reads(quick):
    imported(quick, short(START, "tracker"))
    [part] = [p for p in ask(quick, "show")["cost"]["input_parts"] if p["name"] == "tracker"]
    for name in ("tracker", "TRACKER", "server:tracker"):
        found = scenario(quick, "--without", name)
        assert found["saving_usd"] == near(part["tokens"] * (WRITE + 2 * READ), abs=1e-6)
        assert found["id"] == "no-server:tracker"


def test_two_servers_of_one_name_go_together_and_are_named_once(quick):
    of_plugin = short(START + 86_400, "plugin_tracker_tracker", session="second")
    imported(quick, short(START, "tracker"), of_plugin)
    found = scenario(quick, "--without", "server:tracker")
    assert found["name"].count("tracker") == 1
    named = [each.partition(":")[0] for each in found["assumptions"]]
    assert named == ["plugin_tracker_tracker", "tracker"]
    assert "2 sessions" not in " ".join(found["assumptions"])


def test_two_servers_share_one_setting_that_can_be_pasted(quick):
    imported(quick, short(START, "tracker"), short(START + 86_400, "wiki", session="second"))
    screen = quick.run("whatif", "--without", "tracker", "--without", "wiki").stdout
    setting = '"deniedMcpServers": [{"serverName": "tracker"}, {"serverName": "wiki"}]'
    assert (screen.count("deniedMcpServers"), setting in " ".join(screen.split())) == (1, True)


@pytest.mark.parametrize(("points", "verb"), [(6, "Saves"), (3, "May save"), (-6, "Adds")])
def test_points_within_their_error_are_not_claimed(points, verb):
    saved = SimpleNamespace(points=points, error=5)
    [words] = limit_words(SimpleNamespace(limits=[("claude-code", 300, saved, 2)]))
    assert words.startswith(f"{verb} ~")


def test_one_skill_of_a_list_goes_alone_and_a_plugin_takes_all_of_its_own(quick, history):
    listing = f"- ship: {'word ' * 300}\n- kit:a: {'word ' * 100}\n- kit:b: {'word ' * 100}"
    imported(quick, history.metered().attach("skill_listing", content=listing).prompt().reply())
    ship, one, kit = (
        scenario(quick, "--without", n)["saving_usd"] for n in ("ship", "kit:a", "kit")
    )
    assert (ship / one, kit / one) == (near(3, rel=0.05), near(2, rel=0.01))


def loads(story, folder, before=""):
    story.user(f"{before}Base directory for this skill: /kit/skills/{folder}\n\nDo.", isMeta=True)


PRELOADED = "<command-message>kit:a</command-message><command-name>kit:a</command-name>"


@pytest.mark.parametrize(
    ("use", "uses"),
    [
        (lambda story: loads(story, "a"), "1 use"),
        (lambda story: loads(story, "b"), "1 use"),
        (lambda story: loads(story, "ship"), "never used"),
        (lambda story: loads(story, "a", f"{PRELOADED}<skill-format>true</skill-format>"), "1 use"),
        (lambda story: story.call("ReadMcpResourceTool", {"server": "plugin:kit:db"}), "1 use"),
        (lambda story: story.line("agent-setting", agentSetting="kit:boss"), "1 use"),
    ],
)
def test_a_plugin_is_used_however_its_parts_are_reached(quick, history, use, uses):
    listing = "- ship: Ships.\n- kit:a: Does.\n- kit:b (bee): Does.\n- kit:ship: Ships too."
    use(turn(history.attach("skill_listing", content=listing), 0, 10_000))
    imported(quick, history.reply())
    assert uses in scenario(quick, "--without", "kit")["assumptions"][0]


def test_a_range_allows_that_injected_text_of_no_known_owner_is_the_plugins(quick, history):
    turn(history.attach("skill_listing", content=f"- kit:a: {'word ' * 300}"), 0, 10_000)
    imported(quick, turn(history.inject("word " * 2_000, "UserPromptSubmit"), 10_000, 2_050))
    found = scenario(quick, "--without", "kit")
    assert found["saving_usd"] < 400 * WRITE
    assert found["saving_high_usd"] == near(found["saving_usd"] + 2_000 * WRITE, rel=0.05)
    assert "no known owner" in found["assumptions"][-1]


def test_a_model_is_the_same_tokens_at_its_price_and_subagents_have_their_own(quick, history):
    turn(history, 0, 10_000)
    with history.subagent():
        turn(history, 0, 20_000)
    imported(quick, history)
    main, other = (n * WRITE + 50 * OUTPUT for n in (10_000, 20_000))
    haiku = "claude-haiku-4-5"
    assert scenario(quick, "--model", haiku)["cost_usd"] == near((main + other) / 3)
    assert scenario(quick, "--subagent-model", haiku)["cost_usd"] == near(main + other / 3)
    assert scenario(quick, "--model", "Haiku")["id"].startswith("model:claude-haiku-")


def test_shrinking_is_an_upper_bound_less_the_savers_own_tokens(quick):
    imported(quick, growing(2))
    found = scenario(quick, "--shrink", "read=50%")
    assert found["saving_usd"] == near(2 * 4_975 * WRITE + 4_975 * READ, rel=0.01)
    assert (found["basis"], found["saving_low_usd"], found["id"]) == ("upper_bound", 0, None)
    with_saver = scenario(quick, "--shrink", "Read=50%", "--saver", "runtime")
    assert with_saver["cost_usd"] - found["cost_usd"] == near(280 * (WRITE + 2 * READ))


def test_the_runtime_shortens_a_test_run_and_never_a_read(quick, history):
    history.metered().prompt().bash("cat a.py", "word" * 5_000).bash("pytest", "word" * 5_000)
    imported(quick, history.reply())
    saving = 0.96 * 5_000 * WRITE - 280 * (WRITE + 2 * READ)
    assert scenario(quick, "--shrink", "runtime")["saving_usd"] == near(saving, rel=0.02)


def test_results_that_several_options_shrink_are_shrunk_once(quick, history):
    imported(quick, history.metered().prompt().bash("pytest", "word" * 5_000).reply())

    def saving(*values):
        return scenario(quick, *(f"--shrink={each}" for each in values))["saving_usd"]

    assert saving("all=50%", "Bash=60%") == saving("Bash=60%") > 0
    assert saving("Bash=50%", "runtime") == near(saving("runtime"), abs=2 * WRITE)


def test_a_fresh_start_replaces_only_a_cold_resume_after_so_long(quick):
    imported(quick, turn(growing(15).wait(7_200), 0, 160_100))
    found = scenario(quick, "--fresh-after", "1h")
    assert 0.35 < found["saving_usd"] < 150_000 * WRITE
    assert scenario(quick, "--fresh-after", "3h")["saving_usd"] == 0


def test_options_combine_and_count_an_overlap_once(quick):
    imported(quick, growing(150, 2_000))
    options = (["--compact-at", "100k"], ["--shrink", "Read=50%"])
    alone = [scenario(quick, *each)["saving_usd"] for each in options]
    assert max(alone) < scenario(quick, *options[0], *options[1])["saving_usd"] < sum(alone)


def test_a_period_counts_its_own_requests_and_a_fork_not_its_copies(quick):
    parent = turn(turn(Story(live=False), 0, 50_000).wait(86_400), 0, 50_100)
    imported(quick, parent, turn(parent.fork(), 50_100, 100))
    for filters in ([], ["--since", "2026-03-03"]):
        answer = ask(quick, "whatif", *filters)
        spent = ask(quick, "usage", *filters)["totals"]["cost_usd"]
        assert answer["billed_usd"] == answer["replayed_usd"] == near(spent)


def test_sessions_that_cannot_be_replayed_are_counted(quick):
    unpriced = Story(live=False)
    unpriced.model = "in-house"
    imported(quick, turn(unpriced, 0, 1_000))
    assert "no price" in quick.run("whatif").stdout
    assert ask(quick, "whatif", "--cache", "1h")["billed_usd"] is None

    imported(quick, growing(1), growing(1, cwd="/tmp/ctx-stats-bench-a1b2c3d4/work"))
    answer = ask(quick, "whatif")
    assert (answer["sessions"], answer["sessions_left_out"]) == (1, 2)
    assert [each["reason"] for each in answer["left_out"]] == ["benchmark", "no_price"]


@pytest.mark.parametrize(
    ("options", "named"),
    [
        ("--compact-at 9k", "start-up text"),
        ("--compact-at lots", "'lots'"),
        ("--compact-at 999999999", "100,000,000"),
        ("--cache 2h", "'2h'"),
        ("--without nothing", "tracker"),
        ("--model gpt-99", "No price"),
        ("--shrink Grep=50%", "Bash"),
        ("--shrink Bash=150%", "100%"),
        ("--shrink Bash=50% --saver squeeze", "plugins measure"),
        ("--saver runtime", "--shrink"),
        ("--fresh-after soon", "'soon'"),
    ],
)
def test_bad_input_gets_a_plain_reason(quick, options, named):
    imported(quick, short(START, "tracker"))
    assert named in refusal(quick, *options.split())


def test_the_screens_fit_and_name_the_next_step(quick):
    imported(quick, growing(150, 2_000))
    for options, step in (
        ([], "ctx-stats advise"),
        (["--compact-at", "120k"], "fix apply compact-at:120k"),
    ):
        screen = quick.run("whatif", *options, env={"COLUMNS": "80"}).stdout
        assert step in screen
        assert "lost quality" in screen
        assert max(map(len, screen.splitlines())) <= 80
