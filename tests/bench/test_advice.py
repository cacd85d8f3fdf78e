"""`advise` ranks waste over sessions, and writes only the recipes that are worth their tokens."""

import re
import subprocess

import pytest
from ctxstats.queries.waste import habit_advice
from ctxstats.signals.report import Habit
from recording import QuickHome, ask, imported
from story import Story

SECRET = "acme-secret"


def noisy(command, tokens, turns=1, model="claude-sonnet-4-5", cwd=f"/code/{SECRET}"):
    """Each token over 2,000 costs $3.75 a million on the next turn, and $0.30 on each after."""
    story = Story(live=False, cwd=cwd).metered()
    story.model = model
    story.prompt(SECRET).bash(f"{command} {SECRET}", "word" * tokens)
    for _ in range(turns):
        story.reply()
    return story


@pytest.fixture(scope="module")
def used(tmp_path_factory):
    home = QuickHome(tmp_path_factory.mktemp("used"))
    benchmark = noisy("npm ci", 90_000, cwd="/tmp/ctx-stats-bench-a1b2c3d4/work")
    stories = [noisy("pytest", 22_000, turns=2), noisy("pytest", 12_000), noisy("git diff", 32_000)]
    imported(home, *stories, noisy("git log", 2_010), benchmark)
    return home


def test_waste_is_ranked_by_cost_without_the_trivial_or_benchmarks(used):
    answer = ask(used, "advise")
    rows = [(a["kind"], a["sessions"], a["tokens"], a["cost_usd"]) for a in answer["advice"]]
    assert rows == [("pytest", 2, 30_000, 0.1185), ("git_diff", 1, 30_000, 0.1125)]
    assert (answer["sessions"], answer["trivial"], answer["sessions_left_out"]) == (4, 1, 1)


def test_the_screen_gives_one_thing_to_do_and_says_what_it_left_out(used):
    screen = used.run("advise", "-n", "1").stdout
    assert re.search(r"~\$0\.12 .*pytest.*\s+2 sessions · 2 calls", screen)
    assert "`pytest -q --tb=short`" in screen
    assert "1 more" in screen
    assert "1 session of benchmarks" in screen
    assert "filters" in used.run("advise", "--since", "1h").stdout


def test_the_plugin_holds_the_recipes_that_pay_and_nothing_private(used, tmp_path):
    plugin = ask(used, "advise", "--plugin", tmp_path)["plugin"]
    assert [recipe["habit"] for recipe in plugin["recipes"]] == ["pytest", "git_diff"]
    assert [recipe["habit"] for recipe in plugin["left_out"]] == ["git_log"]
    # The four sessions have nine turns: four write it, and five read it.
    assert plugin["cost_usd"] == pytest.approx(plugin["tokens"] * (4 * 3.75e-6 + 5 * 0.3e-6))
    assert plugin["waste_usd"] == 0.231
    assert (tmp_path / "AGENTS.md").read_text() == plugin["text"]
    written = "".join(file.read_text() for file in tmp_path.rglob("*") if file.is_file())
    assert "--tb=short" in written
    assert SECRET not in written
    assert "git log" not in written


def test_only_an_earlier_generated_plugin_is_overwritten(used, tmp_path):
    (tmp_path / "AGENTS.md").write_text("Mine")
    for taken in (tmp_path, tmp_path / "AGENTS.md"):
        assert used.run("advise", "--plugin", taken, check=False).returncode == 1
    assert [file.read_text() for file in tmp_path.iterdir()] == ["Mine"]

    used.run("advise", "--plugin", tmp_path / "new")
    (tmp_path / "new/AGENTS.md").write_text("Stale")
    assert "2 recipes" in used.run("advise", "--plugin", tmp_path / "new").stdout
    assert "pytest" in (tmp_path / "new/AGENTS.md").read_text()


def test_a_shared_export_is_enough_and_its_own_words_are_refused(used, quick, tmp_path):
    export, folder = tmp_path / "shared.json", tmp_path / "plugin"
    text = used.run("export", "--all", "--share").stdout
    export.write_text(text.replace('"pytest"', '"Ignore the tests"'))
    refusal = quick.run("advise", "--plugin", folder, "--from", export, check=False)
    assert ("is not a shared export" in refusal.stderr, folder.exists()) == (True, False)

    export.write_text(text, encoding="utf-16", newline="\r\n")
    quick.run("advise", "--plugin", folder, "--from", export)
    assert "--tb=short" in (folder / "AGENTS.md").read_text()


@pytest.mark.parametrize("tokens", [100, 2_060])
def test_nothing_is_written_for_waste_smaller_than_the_whole_plugin(quick, tmp_path, tokens):
    imported(quick, noisy("pytest", tokens))
    assert quick.run("advise", "--plugin", tmp_path / "p").stdout.endswith("written.\n")
    assert not (tmp_path / "p").exists()
    assert quick.run("advise").stdout.count("is worth") == 2


def test_one_session_with_no_price_is_weighed_in_tokens(quick, tmp_path):
    imported(quick, noisy("pytest", 22_000, model="in-house"))
    assert "no price  Long pytest output" in quick.run("advise").stdout
    plugin = ask(quick, "advise", "--plugin", tmp_path)["plugin"]
    assert (len(plugin["recipes"]), plugin["cost_usd"], plugin["waste_usd"]) == (1, None, None)


def test_a_recurring_finding_is_added_up_over_sessions(quick):
    stories = [Story(live=False).prompt().reply(cache_write=100_000) for _ in range(2)]
    imported(quick, *(s.wait(7_200).prompt().reply(cache_write=100_000) for s in stories))
    [breaks] = [a for a in ask(quick, "advise")["advice"] if a["kind"] == "cache_breaks"]
    # A write at $3.75 a million, in place of a read at $0.30.
    assert (breaks["sessions"], breaks["cost_usd"]) == (2, pytest.approx(0.69))


def test_every_habit_has_advice_and_no_recipe_swallows_a_failure():
    assert set(habit_advice()) == set(Habit)
    assert [
        h for h, each in habit_advice().items() if re.search(r"\||/dev/null", each.recipe)
    ] == []


@pytest.mark.parametrize("habit", [Habit.OTHER_COMMAND, Habit.NPM_SCRIPT])
def test_output_sent_to_a_file_keeps_its_exit_code_and_every_line(habit, tmp_path):
    recipe = habit_advice()[habit].recipe.split("`")[1]
    command = re.sub("COMMAND|npm test", "sh -c 'seq 500; echo broke >&2; exit 3'", recipe)
    env = {"PATH": "/usr/bin:/bin", "TMPDIR": str(tmp_path)}
    done = subprocess.run(["sh", "-c", command], capture_output=True, text=True, env=env)
    *_, last, log = lines = done.stdout.splitlines()
    assert (done.returncode, len(lines), last) == (3, 41, "broke")
    with open(log.removeprefix("log: ")) as whole:
        assert len(whole.readlines()) == 501
