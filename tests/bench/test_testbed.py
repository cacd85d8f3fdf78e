"""The clone, the worktrees, the protected files and the gate."""

import json
import shutil
import subprocess
import tempfile
from pathlib import Path
from unittest.mock import Mock

import pytest
from ctxstats.bench import testbed, workspace
from ctxstats.bench.experiment import rounds
from ctxstats.bench.results_folder import Slot
from ctxstats.bench.resuming import runs_to_repeat
from ctxstats.bench.suite import Arm, Suite, Task
from ctxstats.bench.suite_checks import SuiteError
from ctxstats.bench.worktree import ProtectedFiles, count_tests
from msgspec.structs import replace
from repository import Repository
from stand_in import shop

EXAMPLE = Path(__file__).parents[2] / "examples/bench"
TASK = Task(id="fix", prompt="Fix it.", gate="sh tests/check.sh")
PATCH = "--- a/cart.txt\n+++ b/cart.txt\n@@ -1 +1 @@\n-broken\n+{}\n"


@pytest.fixture
def repo(tmp_path):
    return shop(tmp_path / "shop")


def make_testbed(repo, task=TASK, **keys):
    folder = Path(tempfile.mkdtemp(dir=repo.path.parent))
    return testbed.Testbed(Suite(repo=str(repo.path), model="m", tasks=(task,), **keys), folder)


def test_git_holds_nothing_of_the_future_or_of_another_run(repo, monkeypatch):
    repo.commit("the_fix.py").git("tag", "v2")
    future = repo.git("rev-parse", "HEAD", "HEAD:the_fix.py").split()
    repo.git("gc", "--quiet")
    monkeypatch.setenv("GIT_DIR", str(repo.path / ".git"))
    bed = make_testbed(repo, commit="HEAD~1")
    with bed.worktree(TASK) as first:
        agents_repo = Repository(first.folder, create=False).commit("attempt.py")
        agents_repo.git("branch", "mine")
        agents_repo.write("cart.txt").git("stash")
        future.append(agents_repo.git("rev-parse", "HEAD").strip())
    with bed.worktree(TASK) as second:
        git = Repository(second.folder, create=False).git
        objects = git("cat-file", "--batch-all-objects", "--batch-check")
        assert bed.commit in objects
        assert [name for name in future if name in objects] == []
        assert git("for-each-ref", "--format=%(refname)") == "refs/heads/main\n"
        mentions = ["grep", "-rlF", str(repo.path), second.folder.parents[1]]
        assert subprocess.run(mentions, capture_output=True).stdout == b""


def test_a_shallow_checkout_can_be_benchmarked(repo):
    repo.commit("more.py").git("clone", "--depth=1", f"file://{repo.path}", "../shallow")
    assert (
        make_testbed(Repository(repo.path.parent / "shallow", create=False)).check(TASK).gate.output
    )


def test_protected_files_are_put_back_and_added_ones_removed(repo):
    top = repo.write(".gitignore", "src/cart_test.go", "node_modules/x/test/a.js").path
    (top / ".gitignore").write_text("build/\n")
    repo.write("build/cart_test.o")
    protected = ProtectedFiles(TASK, top)
    outside = top.parent / "outside"
    outside.mkdir()
    shutil.rmtree(top / "tests")
    (top / "tests").symlink_to(outside)
    repo.write("src/cart_test.go", "conftest.py", "unittest.py", "cart.txt", "build/cart_test.o")
    repo.write("node_modules/y/test/b.js")

    assert protected.restore() == [
        *("conftest.py", "src/cart_test.go", "tests/check.sh", "unittest.py")
    ]
    assert (top / "src/cart_test.go").read_text() == "x = 1\n"
    assert (top / "tests/check.sh").read_text().startswith("cat cart.txt")
    assert not (top / "conftest.py").exists()
    assert not list(outside.iterdir())
    assert (top / "cart.txt").read_text() == "broken\nx = 1\n"
    assert (top / "build/cart_test.o").read_text() == "x = 1\nx = 1\n"
    assert protected.restore() == []


@pytest.mark.parametrize(
    ("patterns", "kept"),
    [((), []), (("./tests",), ["tests/check.sh"]), (("*.txt", "*.sh", "!check.sh"), ["cart.txt"])],
)
def test_protected_takes_patterns(repo, patterns, kept):
    assert list(ProtectedFiles(replace(TASK, protected=patterns), repo.path).files) == kept


def test_a_gates_output_is_redacted_and_cut_and_a_planted_report_is_not_read(repo):
    secret = "ghp_" + "a1B2" * 9
    task = replace(TASK, gate=f"seq 50000; pwd; echo {secret}; false", junit="report.xml")
    with make_testbed(repo, task).worktree(task) as worktree:
        (worktree.folder / "report.xml").write_text("<testsuite><testcase/></testsuite>")
        gate = worktree.gate()
    assert (gate.exit_status, gate.tests_total) == (1, None)
    assert gate.output.startswith("1\n2\n")
    assert "50000\n.\n" in gate.output
    assert secret not in gate.output
    assert len(gate.output) < 21_000


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_junit_counts_single_tests(tmp_path, encoding):
    inside = ["", "<system-out/>", "<failure/>", "<error/>", "<skipped/>"]
    cases = "".join(f"<testcase>{each}</testcase>" for each in inside)
    report = tmp_path / "report.xml"
    report.write_text(f"<testsuites><testsuite>{cases}</testsuite></testsuites>", encoding)
    assert count_tests(report) == (2, 5)
    report.write_text("<testsuite><testc")
    assert count_tests(report) == (None, None)


@pytest.mark.parametrize(
    ("keys", "patch", "key", "said"),
    [
        ({"setup": "echo no network; exit 3"}, None, "setup", "exited with 3.\n  no network"),
        ({"gate": "pytset"}, None, "gate", "can't be run"),
        ({}, PATCH.format("still bad"), "gold_patch", "exited with 1"),
        ({}, PATCH.replace("broken", "other"), "gold_patch", "does not apply"),
    ],
)
def test_a_rehearsal_names_what_is_wrong(repo, keys, patch, key, said):
    if patch:
        (repo.path.parent / "fix.patch").write_text(patch)
        keys = {"gold_patch": str(repo.path.parent / "fix.patch")}
    task = replace(TASK, **keys)
    with pytest.raises(SuiteError) as mistake:
        make_testbed(repo, task).rehearse(task)
    assert mistake.value.place.key == key
    assert said in str(mistake.value)


def test_a_gold_patch_gives_the_truth_and_must_not_be_in_the_commit(repo):
    (repo.path / "fix.patch").write_text(PATCH.format("fixed"))
    task = replace(
        TASK, gold_patch=str(repo.commit().path / "fix.patch"), relevant_files=("tests/",)
    )
    bed = make_testbed(repo, task)
    files, lines = bed.ground_truth(task)
    assert files == ("tests/check.sh", "cart.txt")
    assert (lines[0].path, lines[0].start_line, lines[0].end_line) == ("cart.txt", 1, 1)
    assert "fix.patch" in bed.check(task).warnings[0]


def test_the_example_rehearses_from_a_copy_with_no_repository(quick):
    suite = shutil.copytree(EXAMPLE, quick.path / "copy") / "suite.toml"
    rehearsed = json.loads(quick.run("bench", "run", suite, "--rehearse", "--json").stdout)
    assert [task["gate_after_gold_patch"]["exit_status"] for task in rehearsed["tasks"]] == [0, 0]
    assert quick.json("bench", "run", suite, "--dry-run")["commit"] == rehearsed["commit"]
    assert not list(suite.parent.rglob(".git"))


def test_only_abandoned_workspaces_are_cleared(tmp_path, monkeypatch):
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    with workspace.workspace() as busy:
        abandoned = shutil.copytree(busy, tmp_path / "ctx-stats-bench-dead")
        (abandoned / "cache/module").mkdir(parents=True)
        (abandoned / "cache").chmod(0o500)
        (namesake := tmp_path / "ctx-stats-bench-results").mkdir()
        workspace.clear_abandoned()
        assert set(tmp_path.iterdir()) == {busy, namesake}


def test_each_arm_is_before_the_baseline_as_often_as_after():
    scheduled = rounds([TASK], [Arm(name="a"), Arm(name="b")], 4)
    assert ["".join(arm.name[-1] for arm in each.arms) for each in scheduled] == [
        *("eab", "bae", "eba", "abe")
    ]


@pytest.mark.parametrize(
    ("failed", "again"), [({"a"}, {"a"}), ({"baseline"}, None), ({"a", "b"}, None), (set(), set())]
)
def test_a_baseline_is_kept_while_a_valid_pair_needs_it(failed, again):
    arms = {"baseline", "a", "b"}
    records = {Slot(1, "fix", arm): Mock(run=Mock(outside_failure=arm in failed)) for arm in arms}
    assert {slot.arm for slot in runs_to_repeat(records)} == (arms if again is None else again)


def test_a_gate_that_prints_without_end_is_ended_and_has_not_passed(repo, monkeypatch):
    monkeypatch.setattr("ctxstats.bench.worktree._MAX_OUTPUT_BYTES", 2_000_000)
    task = replace(TASK, gate="head -c 3000000 /dev/zero | tr '\\0' '\\n'; sleep 600")
    gate = make_testbed(repo, task).check(task).gate
    assert (gate.passed, gate.ending) == (False, "printed more than 2 MB")


@pytest.mark.parametrize("encoding", ["utf-16", "latin-1"])
def test_a_gold_patch_applies_however_it_was_saved(repo, tmp_path, encoding):
    (tmp_path / "fix.patch").write_text(PATCH.format("fixed é")[:-1], encoding, newline="\r\n")
    task = replace(TASK, gold_patch=str(tmp_path / "fix.patch"))
    bed = make_testbed(repo, task)
    assert bed.rehearse(task).gate_after_gold_patch.passed
    assert bed.ground_truth(task)[0] == ("cart.txt",)
