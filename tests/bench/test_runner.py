"""`bench run` from the command line, with a stand-in for the client's process."""

import json
import re
import shutil
import tempfile
from pathlib import Path
from types import SimpleNamespace
from unittest import mock

import pytest
from ctxstats.clients.driver_interface import ExternalFailure
from ctxstats.core.locks import FileLock
from recording import imported
from stand_in import ARM, TASK, StandIn, fix, shop, write_suite
from story import Story


class Bench:
    def __init__(self, home, monkeypatch):
        self.home, self.agent, self.repo = home, StandIn(monkeypatch), shop(home.project)
        self.out, self.temporary = home.path / "out", home.path / "tmp"
        self.suite = write_suite(self.repo)
        monkeypatch.setattr(tempfile, "tempdir", str(self.temporary))

    def run(self, *words, check=True):
        return self.home.run("bench", "run", self.suite, "--out", self.out, *words, check=check)

    def read(self, name="aggregate.json"):
        return json.loads((self.out / name).read_text())


@pytest.fixture
def bench(quick, monkeypatch):
    return Bench(quick, monkeypatch)


def test_a_benchmark_alternates_isolates_and_leaves_only_its_results(bench):
    write_suite(bench.repo, "repeats = 3")
    (bench.repo.path / "cart.txt").write_text("half done\n")
    before = bench.repo.git("worktree", "list"), bench.repo.git("status", "--porcelain")
    seen = []

    def work(job):
        seen.append(([j for j in bench.agent.jobs if j.folder.exists()] == [job], job.prompt))
        assert (job.folder / "cart.txt").read_text() == "broken\n"
        fix(job)

    bench.agent.work = work
    done = bench.run("--json")

    assert bench.agent.arms == ["baseline", "terse", "terse", "baseline", "baseline", "terse"]
    assert set(seen) == {(True, "Fix the cart.")}
    assert len({job.run_id for job in bench.agent.jobs}) == 6
    assert "uncommitted" in done.stderr
    assert "$0.15 · $1.35 in all" in done.stderr
    aggregate = bench.read()
    assert json.loads(done.stdout) == aggregate
    assert aggregate["commit"] == bench.repo.git("rev-parse", "HEAD").strip()
    assert (aggregate["complete"], aggregate["spent_usd"]) == (True, 1.35)
    assert aggregate["arms"]["terse"]["effect"]["change"] == pytest.approx(-0.5)
    pair = bench.read("run-02/fix/terse/comparison.json")["signals"]
    assert pair["derived.cost_per_task_delta"] == pytest.approx(-0.15)
    signals = bench.read("run-02/fix/terse/report.json")["signals"]
    assert signals["derived.cost_per_task_delta"]["value"] == pytest.approx(-0.15)
    assert (bench.out / "run-03/fix/baseline/gate-1.txt").read_text() == "fixed\n"
    assert (bench.repo.git("worktree", "list"), bench.repo.git("status", "--porcelain")) == before
    assert not list(bench.temporary.iterdir())


def test_changing_the_tests_passes_nothing_and_a_retry_is_shown_the_gate(bench):
    write_suite(bench.repo, task=TASK + "attempts = 2\n")

    def work(job):
        if job.arm.name == "terse":
            (job.folder / "tests/check.sh").write_text("true\n")
        elif job.resume:
            fix(job)

    bench.agent.work = work
    done = bench.run()

    assert "`sh tests/check.sh` failed. Its output was:\n\nbroken\n" in bench.agent.jobs[1].prompt
    baseline, terse = (bench.read(f"run-01/fix/{arm}/run.json") for arm in ("baseline", "terse"))
    assert (baseline["run"]["passed"], baseline["run"]["attempts"]) == (True, 2)
    assert baseline["run"]["readings"]["usage.api_cost_usd"] == pytest.approx(0.6)
    assert not terse["run"]["passed"]
    assert terse["steps"][0]["gate"]["restored"] == ["tests/check.sh"]
    assert "1 protected file put back" in done.stderr


def test_a_time_out_is_no_pass_even_if_the_gate_is_green(bench):
    bench.agent.work = lambda job: fix(job) or {"timed_out": job.arm.name == "terse"}
    assert "timed out" in bench.run().stderr
    terse = bench.read()["arms"]["terse"]
    assert (terse["passed"], terse["baseline_passed"], terse["counted_pairs"]) == (0, 1, 0)


def test_ctrl_c_is_charged_and_a_resume_keeps_the_commit_and_the_finished_run(bench):
    def work(job):
        if len(bench.agent.jobs) == 2:
            raise KeyboardInterrupt
        assert not (job.folder / "later.py").exists()
        fix(job)

    bench.agent.work = work
    done = bench.run(check=False)
    assert (done.returncode, bench.read()["complete"]) == (130, False)
    assert "$0.45" in done.stderr
    assert not list(bench.temporary.iterdir())

    bench.repo.commit("later.py")
    bench.run()
    assert bench.agent.arms == ["baseline", "terse", "terse"]
    assert (bench.read()["complete"], bench.read()["spent_usd"]) == (True, 0.6)


def test_a_killed_run_is_charged_from_its_logs_which_are_then_cleared(bench):
    kept = bench.home.path / "kept"

    def die(_):
        shutil.copytree(bench.temporary, kept / "tmp")
        shutil.copytree(bench.out, kept / "out")
        raise KeyboardInterrupt

    bench.agent.work = die
    bench.run(check=False)
    shutil.copytree(kept, bench.home.path, dirs_exist_ok=True)
    assert bench.read("experiment.json")["charges"][0]["usd"] is None

    assert "Reached --max-cost" in bench.run("--max-cost", "0.25").stderr
    assert (bench.agent.arms, bench.read()["spent_usd"]) == (["baseline"], 0.3)
    assert not list(bench.temporary.iterdir())


def test_a_run_that_the_cap_cuts_short_is_paid_for_but_not_counted(bench):
    bench.agent.work = lambda job: {"out_of_budget": True} if job.max_cost < 0.15 else fix(job)
    assert re.search(r"\$0\.45.*1 run left", bench.run("--max-cost", "0.40").stderr)
    assert [job.max_cost for job in bench.agent.jobs] == pytest.approx([0.4, 0.1])
    assert bench.read()["arms"]["terse"]["pairs"] == 0

    plan = json.loads(bench.run("--dry-run", "--json").stdout)
    assert plan["likely_cost"]["usd"] == 0.3 and "1 earlier run" in plan["likely_cost"]["basis"]
    assert plan["runs_left"] == [{"repeat": 1, "task": "fix", "arm": "terse"}]


def test_an_outside_failure_is_left_out_and_its_pair_run_again(bench):
    overloaded = {"outside_failure": ExternalFailure.OVERLOAD, "message": "API error 529"}
    bench.agent.work = lambda job: overloaded if len(bench.agent.jobs) == 2 else fix(job)
    assert "not counted: overload" in bench.run(check=False).stderr
    terse = bench.read()["arms"]["terse"]
    assert (terse["pairs"], terse["left_out_pairs"], bench.read()["complete"]) == (0, 1, False)

    bench.run()
    terse = bench.read()["arms"]["terse"]
    assert bench.agent.arms == ["baseline", "terse", "baseline", "terse"]
    assert (terse["pairs"], terse["left_out_pairs"], bench.read()["spent_usd"]) == (1, 0, 0.9)


@pytest.mark.parametrize(
    ("failure", "runs"), [(ExternalFailure.LOGIN, 1), (ExternalFailure.RATE_LIMIT, 3)]
)
def test_it_stops_when_going_on_is_futile_and_the_suite_may_still_change(bench, failure, runs):
    write_suite(bench.repo, "repeats = 5")
    bench.agent.work = lambda _: {"outside_failure": failure, "message": "No", "session_id": None}
    done = bench.run(check=False)
    assert (done.returncode, len(bench.agent.jobs)) == (1, runs)
    assert f"({failure.replace('_', ' ')}): No" in done.stderr
    write_suite(bench.repo, model="claude-haiku-4-5")
    assert len(json.loads(bench.run("--dry-run", "--json").stdout)["runs_left"]) == 2


def test_a_resume_takes_more_repeats_with_a_warning_and_no_other_change(bench):
    bench.run()
    write_suite(bench.repo, arm=ARM.replace("Be terse", "Be brief"))
    refusal = bench.run(check=False)
    assert refusal.returncode == 1 and "arm 'terse'" in refusal.stderr

    write_suite(bench.repo, "repeats = 2")
    bench.agent.version = "2.2.0"
    bench.run()
    warnings = " ".join(bench.read()["arms"]["terse"]["warnings"])
    assert "from 1 to 2" in warnings
    assert "2.1.358, then 2.2.0" in warnings
    assert len(bench.agent.jobs) == 4

    write_suite(bench.repo, "repeats = 1")
    assert "`repeats = 2`" in bench.run(check=False).stderr


def test_a_snapshot_hides_its_own_suite_so_that_repeats_can_be_raised(bench):
    bench.suite, bench.out = bench.repo.path / "bench.toml", bench.repo.path / "results"
    seen = set()
    bench.agent.work = lambda job: seen.update(p.name for p in job.folder.iterdir()) or fix(job)
    for repeats in (1, 2):
        top = f'model = "claude-sonnet-4-5"\nsnapshot = true\nrepeats = {repeats}\n'
        bench.suite.write_text(top + TASK + ARM)
        bench.run()
    assert bench.read()["arms"]["terse"]["pairs"] == 2
    assert seen == {".git", "cart.txt", "tests"}


def test_a_plugin_that_writes_in_its_own_folder_gets_a_warning_and_can_resume(bench):
    plugin = bench.home.path / "plugin"
    (plugin / ".claude-plugin").mkdir(parents=True)
    (plugin / ".claude-plugin/plugin.json").write_text('{"name": "notes"}')
    write_suite(bench.repo, arm=ARM + 'plugin_dir = "plugin"\n[[arm]]\nname = "twin"\n')
    bench.agent.work = lambda job: (plugin / "notes").touch() or fix(job)
    bench.run()
    arms = json.loads(bench.run("--json").stdout)["arms"]
    assert "files changed" in arms["terse"]["warnings"][0]
    assert arms["twin"]["warnings"] == []
    shared = bench.home.run("bench", "report", bench.out, "--share", "--json").stdout
    assert "terse" not in shared
    assert json.loads(shared)["versions"] == bench.read()["versions"]

    (plugin / "notes").write_text("edited")
    assert "arm 'terse'" in bench.run(check=False).stderr


def test_a_generated_arm_is_made_from_a_pass_that_is_not_counted(bench):
    def wasteful(story):
        for _ in range(4):
            story.bash("python -m pytest -v", output="test_cart.py::test_total PASSED\n" * 900)
        return story

    write_suite(bench.repo, arm='[[arm]]\nname = "recipes"\ngenerated = true\n')
    bench.agent.edit_story = wasteful
    bench.run("--max-cost", "0.1")
    manifest = bench.out / "generated/plugin/.claude-plugin/plugin.json"
    made = manifest.stat().st_mtime_ns
    bench.run()

    assert bench.agent.arms == ["baseline", "baseline", "recipes"]
    assert Path(bench.agent.jobs[2].arm.plugin_dir) == manifest.parents[1]
    assert manifest.stat().st_mtime_ns == made
    assert bench.read()["arms"]["recipes"]["pairs"] == 1


def test_with_no_waste_a_generated_arm_is_not_paid_for(bench):
    write_suite(bench.repo, arm='[[arm]]\nname = "recipes"\ngenerated = true\n')
    bench.run()
    assert bench.agent.arms == ["baseline"]
    assert bench.read()["complete"]
    assert "no waste" in bench.read()["arms"]["recipes"]["reason"]


def test_a_cap_is_never_kept_blindly(bench):
    write_suite(bench.repo, 'measure = "tokens"', model="in-house-7b")
    assert "line 2: `model`: 'in-house-7b'" in bench.run("--max-cost", "1", check=False).stderr
    assert not bench.agent.jobs

    write_suite(bench.repo, 'measure = "tokens"', model="sonnet")
    bench.agent.edit_story = lambda story: setattr(story, "model", "in-house-7b") or story
    assert "--max-cost can't be kept" in bench.run("--max-cost", "1", check=False).stderr
    assert (len(bench.agent.jobs), bench.read()["spent_usd"]) == (1, None)


def test_an_alias_with_no_price_costs_one_run_and_not_the_whole_benchmark(bench):
    write_suite(bench.repo, model="sonnet")
    bench.agent.edit_story = lambda story: setattr(story, "model", "in-house-7b") or story
    done = bench.run(check=False)
    assert (done.returncode, len(bench.agent.jobs)) == (1, 1)
    assert "in-house-7b" in done.stderr and "[prices]" in done.stderr

    write_suite(bench.repo, 'repeats = 1\nmeasure = "tokens"', model="sonnet")
    bench.run()
    assert bench.read()["arms"]["terse"]["effect"]["change"] == pytest.approx(-0.5)


def test_a_run_that_left_no_log_was_not_free(bench):
    def work(job):
        shutil.rmtree(job.scratch / "claude")
        return {"answer": "Fixed."}

    bench.agent.work = work
    assert "--max-cost can't be kept" in bench.run("--max-cost", "1", check=False).stderr
    assert (len(bench.agent.jobs), bench.read()["spent_usd"]) == (1, None)


def test_nothing_is_spent_or_written_while_a_gate_passes_at_the_start(bench):
    write_suite(
        bench.repo, task=TASK + TASK.replace('"fix"', '"done"').replace("sh tests", "ls tests")
    )
    refusal = bench.run(check=False).stderr
    assert "line 13: `task[1].gate`: for 'done', it passes" in refusal
    assert not bench.agent.jobs
    assert not bench.out.exists()


def test_a_folder_that_is_busy_or_someone_elses_is_left_alone(bench):
    bench.out.mkdir()
    with FileLock.on_folder(bench.out) as lock:
        lock.acquire()
        assert "Another" in bench.run(check=False).stderr
    (bench.out / "thesis.txt").touch()
    assert "other files" in bench.run(check=False).stderr
    assert [file.name for file in bench.out.iterdir()] == ["thesis.txt"]


def test_a_dry_run_says_where_its_figure_comes_from(bench):
    write_suite(bench.repo, "repeats = 20")
    plan = json.loads(bench.run("--dry-run", "--json").stdout)
    assert plan["likely_cost"]["usd"] is None
    assert plan["smallest_saving"] == pytest.approx(0.17, abs=0.01)
    assert [(each["saving"], each["pairs"]) for each in plan["needed"]] == [(0.1, 59), (0.25, 10)]

    imported(bench.home, *(Story().prompt().reply(input=n * 10_000, output=0) for n in (1, 2, 9)))
    said = " ".join(bench.run("--dry-run").stdout.split())
    assert "~$2.40" in said and "3 latest sessions" in said
    assert "59 pairs, for ~$7.08" in said
    assert not bench.agent.jobs
    assert not bench.out.exists()


def test_a_run_that_ends_on_a_full_disk_is_paid_for_but_not_held_against_its_arm(bench):
    def room(_):
        return SimpleNamespace(free=0 if "terse" in bench.agent.arms else 10**9)

    bench.agent.work = lambda job: fix(job) if job.arm.name == "baseline" else None
    with mock.patch("shutil.disk_usage", room):
        assert "50 MB" in bench.run(check=False).stderr
    assert (bench.read()["arms"]["terse"]["pairs"], bench.read()["spent_usd"]) == (0, 0.45)


def test_results_from_elsewhere_cannot_point_a_resume_at_other_files(bench):
    bench.agent.work = lambda _: {"outside_failure": ExternalFailure.LOGIN, "session_id": None}
    bench.run(check=False)
    file = bench.out / "run-01/fix/baseline/run.json"
    record = json.loads(file.read_text())
    record["run"] |= {"task": str(bench.repo.path), "arm": "tests"}
    file.write_text(json.dumps(record))
    assert "run.json is damaged" in bench.run(check=False).stderr
    assert (bench.repo.path / "tests/check.sh").exists()


@pytest.mark.parametrize("measure", ["cost", "tokens"])
def test_a_run_whose_cost_is_a_lower_bound_is_marked_and_saves_nothing(bench, measure):
    def edit_story(story):
        if bench.agent.arms[-1] == "terse":
            story.version = "2.1.40"  # It logs placeholders.
        return story

    write_suite(bench.repo, f'repeats = 3\nmeasure = "{measure}"')
    bench.agent.edit_story = edit_story
    done = bench.run()

    result = bench.read()
    assert (result["arms"]["terse"]["verdict"], result["lower_bound"]) == ("inconclusive", True)
    [reason] = result["lower_bound_reasons"]
    assert (reason["reason"], reason["sessions"]) == ("usage_not_final", 3)
    runs = (bench.read(f"run-01/fix/{arm}/run.json")["run"] for arm in ("terse", "baseline"))
    assert [run["lower_bound"] for run in runs] == [True, False]
    assert "$0.15+" in done.stderr
    for kind in ("text", "md", "html"):
        report = bench.home.run("bench", "report", bench.out, "--share", "--format", kind).stdout
        assert "$1.35+ spent" in report
        assert "lower bound in 3" in " ".join(report.split())


def test_an_arm_stops_at_a_planned_look_and_can_still_be_run_to_the_end(bench):
    write_suite(bench.repo, "repeats = 13")
    assert "verdict on terse is in (improved)" in bench.run().stderr
    aggregate = bench.read()
    arm = aggregate["arms"]["terse"]
    assert (aggregate["complete"], arm["stopped_after"], arm["verdict"]) == (True, 10, "improved")
    assert (len(bench.agent.jobs), arm["effect"]["confidence"]) == (20, 0.99)

    bench.run()
    assert len(bench.agent.jobs) == 20
    bench.run("--all-repeats")
    arm = bench.read()["arms"]["terse"]
    assert (arm["pairs"], arm["stopped_after"], arm["effect"]["confidence"]) == (13, None, 0.95)


def test_one_arm_stops_and_another_goes_on_through_a_failure_and_an_interruption(bench):
    write_suite(bench.repo, "repeats = 13", arm=ARM + '[[arm]]\nname = "shaky"\n')

    def work(job):
        if len(bench.agent.jobs) == 33:
            raise KeyboardInterrupt
        if (job.arm.name, bench.agent.arms.count("shaky")) == ("shaky", 2):
            return {"outside_failure": ExternalFailure.OVERLOAD}
        return fix(job)

    assert "after repeat 10" in " ".join(bench.run("--dry-run").stdout.split())
    bench.agent.work = work
    assert "[31/36]" in bench.run(check=False).stderr
    plan = json.loads(bench.run("--dry-run", "--json").stdout)
    assert (plan["stopped"], plan["looks"], len(plan["runs_left"])) == ({"terse": 10}, [], 5)

    assert "[36/36]" in bench.run().stderr
    ends = [(a["verdict"], a["pairs"], a["stopped_after"]) for a in bench.read()["arms"].values()]
    assert ends == [("improved", 10, 10), ("improved", 13, None)]
    said = " ".join(bench.run("--dry-run").stdout.split())
    assert "terse was in after repeat 10" in said and "Nothing more" in said


def test_a_commit_at_which_no_task_starts_is_not_shown(bench):
    start = bench.repo.git("rev-parse", "HEAD").strip()
    head = bench.repo.commit("later.py").git("rev-parse", "HEAD")[:10]
    write_suite(bench.repo, task=f'{TASK}commit = "{start}"\n')
    for words in (["--rehearse"], ["--dry-run"], []):
        done = bench.run(*words)
        said = " ".join((done.stdout + done.stderr).split())
        assert "each task's own commit" in said and head not in said
