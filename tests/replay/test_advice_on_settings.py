"""`advise` gives the few changes that pay, and the overview leads with the best."""

import json

import pytest
from ctxstats.clients.claude.settings import parse
from ctxstats.clients.claude.switches import changes_in, settings_for
from ctxstats.events.changes import Change
from ctxstats.queries import read_transaction
from ctxstats.queries.whatif import Replays
from ctxstats.replay.plan import Plan
from ctxstats.store.filters import NO_FILTERS
from recording import ask, imported
from replaying import growing, short, turn, with_server
from rollout import Rollout
from story import START, Story

DAY = 86_400


def changes(home):
    return {each["id"]: each for each in ask(home, "advise")["changes"]}


def with_a_server(at, reads, cwd="/code/shop"):
    story = with_server(Story(live=False, at=at, cwd=cwd).metered()).prompt("Go")
    for number in range(reads):
        story.read(f"{number}.py", "word" * 1_950)
    return story.reply()


def test_savings_are_net_of_each_other_and_add_up_to_their_joint_replay(quick):
    imported(quick, *(with_a_server(START + DAY * n, 110 + 13 * n) for n in range(5)))
    found = changes(quick)
    compaction, server = found
    assert (compaction.partition(":")[0], server) == ("compact-at", "no-server:tracker")
    options = [word for each in found.values() for word in each["options"].split()]
    [joint] = ask(quick, "whatif", *options)["scenarios"]
    assert sum(each["saving_usd"] for each in found.values()) == pytest.approx(joint["saving_usd"])
    assert found[server]["setting"] == {"deniedMcpServers": [{"serverName": "tracker"}]}
    assert f"ctx-stats fix apply {compaction} --user" in quick.run("advise").stdout


def test_a_server_that_is_used_or_gone_or_seldom_seen_is_left_alone(quick):
    def sessions(server, count):
        return [short(START + 4_000 * n, server, cwd=f"/code/{server}") for n in range(count)]

    used = sessions("used", 5)
    used[0].call("mcp__used__find", {}).reply()
    gone = [*sessions("gone", 5), short(START + DAY, cwd="/code/gone")]
    imported(quick, *used, *gone, *sessions("seldom", 2), *sessions("idle", 5))
    assert list(changes(quick)) == ["no-server:idle"]


def test_a_server_that_this_machine_does_not_have_is_not_advised(quick):
    imported(quick, *(short(START + 4_000 * n, "my_db", cwd=quick.project) for n in range(5)))
    assert changes(quick) == {}
    (quick.project / ".mcp.json").write_text('{"mcpServers": {"my.db": {"command": "db"}}}')
    setting = changes(quick)["no-server:my_db"]["setting"]
    assert setting == {"deniedMcpServers": [{"serverName": "my.db"}]}


@pytest.mark.parametrize(("cwd", "is_advised"), [("/code/shop", False), ("/code/other", True)])
def test_an_early_compaction_ends_that_advice_only_for_its_own_project(quick, cwd, is_advised):
    early = growing(6, at=START + DAY, cwd=cwd).compact(preTokens=70_100).prompt().reply()
    imported(quick, growing(60), early)
    assert any(each.startswith("compact-at") for each in changes(quick)) == is_advised


def test_a_cache_is_not_advised_once_the_latest_sessions_have_it(quick):
    def session(at, hour):
        story = turn(Story(live=False, at=at), 0, 100_000, hour).wait(1_200)
        return turn(story, 100_000 * hour, 100 if hour else 100_100, hour)

    imported(quick, *(session(START + DAY * n, False) for n in range(5)))
    assert list(changes(quick)) == ["cache:1h"]
    imported(quick, *(session(START + DAY * n, True) for n in range(5, 10)))
    assert "cache:1h" not in changes(quick)


def test_a_shorter_cache_is_advised_if_it_pays_after_compaction_and_hides_no_habit(quick):
    story = turn(Story(live=False), 0, 10_000, hour=True)
    for step in range(150):
        size, is_cold = 10_000 + 2_000 * step, step == 60
        story.wait(4_000 if is_cold else 1_200 * (step in (100, 140)))
        turn(story, 0 if is_cold else size, 2_000 + size * is_cold, hour=True)
    imported(quick, story)
    assert ask(quick, "whatif", "--cache", "5m")["scenarios"][0]["saving_usd"] < 0
    compaction, cache = changes(quick)
    assert (compaction.partition(":")[0], cache) == ("compact-at", "cache:5m")
    screen = " ".join(quick.run("advise").stdout.split())
    assert ("Cache breaks" in screen, screen.count("Make the other changes first")) == (True, 1)


def test_a_cache_in_force_is_doubted_on_both_sides_of_a_saving(quick):
    story = turn(Story(live=False), 0, 100_000, hour=True)
    for _ in range(20):
        turn(story.wait(299), 100_000, 0, hour=True)
    imported(quick, story)
    with read_transaction(quick.paths) as db:
        replays = Replays(db, NO_FILTERS, START)
    replayer = replays.starting_from({("claude-code", None): [Change.parse("cache:5m")]})
    assert replayer.outcome(Plan(subagent_cache=300)).saving_range == (0, 0)


def test_a_replay_keeps_no_read_of_the_store_open(quick):
    imported(quick, growing(20))
    with read_transaction(quick.paths) as db:
        assert db.in_transaction
        assert (len(Replays(db, NO_FILTERS, START).history.sessions), db.in_transaction) == (
            1,
            False,
        )


def test_a_fix_is_advised_only_for_the_projects_that_lack_it(quick):
    imported(quick, growing(150, 2_000, cwd=quick.project), growing(150, 2_000))
    [(change, before)] = changes(quick).items()
    assert before["commands"] == [f"ctx-stats fix apply {change} --user"]
    quick.run("fix", "apply", change, "--yes", "--no-check")
    assert changes(quick)[change]["saving_usd"] == pytest.approx(before["saving_usd"] / 2, rel=0.01)
    quick.run("fix", "apply", change, "--yes", "--no-check", "--user")
    assert changes(quick) == {}
    assert ask(quick)["history"]["best_change"] is None


def set_by_hand(folder, settings, name="settings.json"):
    (folder / ".claude").mkdir(exist_ok=True)
    (folder / ".claude" / name).write_text(json.dumps(settings), "utf-8-sig")


@pytest.mark.parametrize("place", ["path", "project"])
def test_a_window_set_by_hand_is_the_baseline(quick, place):
    imported(quick, growing(200, 2_000, cwd=quick.project))
    [(change, alone)] = changes(quick).items()
    assert alone["commands"] == [f"ctx-stats fix apply {change} --project {quick.project}"]
    assert ask(quick)["history"]["best_change"]["id"] == change
    smallest = {"env": {"CLAUDE_CODE_AUTO_COMPACT_WINDOW": "123000"}}
    for settings in (alone["setting"], smallest):
        set_by_hand(getattr(quick, place), settings)
        assert (changes(quick), ask(quick)["history"]["best_change"]) == ({}, None)

    set_by_hand(getattr(quick, place), {"autoCompactWindow": 333_000})
    [looser] = ask(quick, "whatif", "--compact-at", "300k")["scenarios"]
    saving = alone["saving_usd"] - looser["saving_usd"]
    assert changes(quick)[change]["saving_usd"] == pytest.approx(saving)
    quick.run("fix", "apply", change, "--yes", "--no-check")
    [fix] = quick.json("fix", "list")["fixes"]
    assert fix["predicted_share"] == pytest.approx(saving / looser["cost_usd"], abs=1e-3)


def test_a_setting_that_would_have_cost_more_is_no_baseline(quick):
    compacting = growing(75, 2_000).compact(preTokens=160_000)
    for number in range(70):
        compacting.read(f"more{number}.py", "word" * 1_950)
    imported(quick, compacting.reply(), growing(200, 2_000, at=START + DAY))
    before = changes(quick)
    set_by_hand(quick.path, {"autoCompactWindow": 1_000_000, "promptCacheTtl": "1h"})
    assert changes(quick) == before != {}


def test_a_fix_that_would_have_cost_more_says_so(quick):
    imported(quick, growing(20))
    said = quick.run("fix", "apply", "cache:1h", "--user", "--dry-run", "--no-check").stdout
    assert "it would have added" in said


def test_a_variable_that_wins_is_named_and_one_in_force_counts(quick):
    imported(quick, growing(200, 2_000))
    quick.env["DISABLE_AUTO_COMPACT"] = "1"
    [change] = changes(quick).values()
    assert "DISABLE_AUTO_COMPACT, in your environment, wins" in change["assumptions"][-1]
    quick.env["CLAUDE_CODE_AUTO_COMPACT_WINDOW"] = str(change["setting"]["autoCompactWindow"])
    assert changes(quick) == {}


def test_a_server_of_another_machine_is_said_to_be_so_until_it_is_denied(quick):
    imported(quick, *(short(START + 4_000 * n, "idle") for n in range(5)))
    [change] = changes(quick).values()
    assert "not set up on this machine" in change["assumptions"][-1]
    set_by_hand(quick.path, change["setting"])
    assert changes(quick) == {}


@pytest.mark.parametrize("odd", [None, True, 1e300, "x", [[], {"serverName": 1}], {"deny": [1]}])
def test_settings_of_the_wrong_shape_change_no_advice(quick, odd):
    imported(quick, growing(150, 2_000))
    keys = "autoCompactWindow promptCacheTtl env permissions enabledPlugins deniedMcpServers"
    before = changes(quick)
    set_by_hand(
        quick.path, dict.fromkeys([*keys.split(), "skillOverrides", "claudeMdExcludes"], odd)
    )
    assert changes(quick) == before != {}


@pytest.mark.parametrize(
    "id",
    [
        *("compact-at:120k", "cache:1h", "subagent-cache:5m", "subagent-model:haiku"),
        *("no-plugin:a@b", "no-server:a", "no-skill:a", "no-agent:a", "no-memory:/a/CLAUDE.md"),
    ],
)
def test_each_setting_is_read_back_as_its_change(id):
    written = json.dumps(settings_for(Change.parse(id)))
    assert [each.id for each in changes_in(parse(written), {})] == [id]


def test_it_says_when_nothing_is_worth_changing(quick):
    imported(quick, short(START))
    assert quick.run("advise").stdout.startswith("No setting is worth changing")
    assert "SAVE" not in quick.run().stdout


def test_the_overview_leads_with_the_total_and_the_best_change_as_history_grows(quick):
    for count in (1, 2):
        imported(quick, growing(150, 2_000, at=START + DAY * count))
        history, [best] = ask(quick)["history"], changes(quick).values()
        assert history["cost_usd"] == pytest.approx(ask(quick, "usage")["totals"]["cost_usd"])
        assert [history["best_change"][key] for key in ("id", "saving_usd")] == [
            best["id"],
            best["saving_usd"],
        ]
    total, save, *_ = quick.run().stdout.splitlines()
    assert f"${history['cost_usd']:,.2f}" in total
    assert save.startswith("SAVE   Compact at")
    quick.paths.best_change.write_text("{")
    assert ask(quick)["history"] == history


def test_install_ends_with_the_total_and_the_best_change(home):
    growing(150, 2_000).write(home.path / ".claude")
    screen = home.run("install").stdout
    assert "in 1 session" in screen
    assert "Compact at" in screen


def test_codex_is_replayed_by_its_own_cache_and_gets_its_own_setting(quick):
    rollout = Rollout().prompt("Go")
    for step in range(150):
        size = 10_000 + 2_000 * step
        rollout.say("Ok").bill(input=size, cached=size - 2_100 if step else 0)
    rollout.place(quick.path / ".codex")
    quick.run("import")
    answer = ask(quick, "advise")
    assert answer["replayed_usd"] == pytest.approx(answer["billed_usd"])
    [change] = answer["changes"]
    [(key, limit)] = change["setting"].items()
    assert (key, change["commands"]) == ("model_auto_compact_token_limit", [])
    refusal = quick.run("fix", "apply", change["id"], check=False)
    assert f"{key} = {limit}" in refusal.stderr
    for above in ("", 'profile = "a"\n[profiles.a]\n'):
        (quick.path / ".codex/config.toml").write_text(f"{above}{key} = {limit}\n")
        assert changes(quick) == {}
