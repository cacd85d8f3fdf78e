"""`bench init --from-history`: which commits become tasks, and what a run of one can see."""

import json
import subprocess
import venv

import pytest
from ctxstats.bench import testbed
from ctxstats.bench.history import search
from ctxstats.bench.history.commits import changes_of, recent_commits, request_of
from ctxstats.bench.history.gates import Gates
from ctxstats.bench.suite_checks import load_checked_suite
from past_commits import Library
from repository import Repository


@pytest.fixture
def library(quick):
    """Its virtual environment has an editable install of it, and no pytest."""
    made = Library(quick.project)
    venv.create(made.path / ".venv", symlinks=True)
    [packages] = made.path.glob(".venv/lib/*/site-packages")
    (packages / "__editable__.shop.pth").write_text(f"{made.path}/src\n")
    return made


def init(quick, *words, **options):
    return quick.json("bench", "init", "--from-history", *words, **options)


def suite_of(quick):
    return load_checked_suite(quick.project / "bench.toml")


def test_only_commits_whose_tests_fail_before_and_pass_after_are_kept(quick, library):
    first = library.git("rev-parse", "HEAD").strip()
    kept = library.add("tax")
    once = f"import os; os.mkdir({str(quick.path / 'once')!r})"
    dropped = {
        first: "no_parent",
        library.add("a", check="assert True"): "passes_before",
        library.add("b", check="assert False"): "fails_after",
        library.add("c", check=once): "flaky",
        library.add("d", more={"big.py": "\n" * 501}): "too_large",
        library.add("e", more={"vendor/x.py": ""}): "vendored",
        library.add("f", test="test_a\nb.py"): "file_name",
        library.add("g", ""): "message",
        library.add("h", f"Undo\n\nThis reverts commit {kept}."): "revert",
        library.add("i", test="tests/i.lua"): "no_gate",
        library.change("Docs", {"README.md": "", "test_old.py": "#"}): "not_code_and_tests",
    }
    made = init(quick, "5")
    assert {each["commit"]: each["reason"] for each in made["dropped"]} == dropped
    assert (made["tasks"], made["ended_by"]) == ([f"{kept[:8]}-add-tax"], "history")
    [task] = suite_of(quick).tasks
    assert (task.commit, task.solution, task.dependencies) == (first, kept, (".venv",))
    assert library.git("status", "--porcelain") == "?? bench.toml\n"
    assert quick.json("bench", "run", "bench.toml", "--rehearse")["ready"]


def test_a_run_has_the_tests_but_nothing_of_the_future(quick, library, tmp_path):
    solution = library.add("tax", more={"pyproject.toml": ""})
    library.add("tip")
    init(quick, "2")
    suite = suite_of(quick)
    bed = testbed.Testbed(suite, tmp_path)
    later, task = suite.tasks
    assert later.also_protected == ("/pyproject.toml",)
    assert bed.ground_truth(later)[0] == ("src/shop.py",)
    bed.check(later)
    with bed.worktree(task) as worktree:
        for objects in tmp_path.rglob("objects"):
            dump = ["git", "--git-dir", objects.parent, "cat-file", "--batch-all-objects"]
            held = subprocess.check_output([*dump, "--batch"])
            assert b"shop.tax" in held
            assert b"ANSWER" not in held and solution.encode() not in held
        assert subprocess.run(["grep", "-rqF", library.path, tmp_path]).returncode == 1
        assert Repository(worktree.folder, create=False).git("status", "--porcelain") == ""
        where = ["python3", "-I", "-c", "import shop; print(shop.__file__, end='')"]
        imported = subprocess.check_output(where, env=worktree.env, text=True)
        assert imported == str(worktree.folder / "src/shop.py")
        (worktree.folder / "test_tax.py").write_text("")
        gate = worktree.gate()
        assert (gate.passed, gate.restored) == (False, ["test_tax.py"])


def test_odd_names_and_messages_stay_text(quick, library):
    message = '/clear """ \'\'\' \\ $gate ${x} `touch ran`\n\n[[task]]\nid = "é"'
    test = "-a b/$(touch ran)';/test_tax.py"
    library.git("mv", "test_old.py", "test_renamed.py")
    library.add("tax", message, test=test, more={"crlf.py": "a = 1\r\n", "tests/x.bin": "\0\1"})
    init(quick, "1")
    [task] = suite_of(quick).tasks
    assert f"\n{message}\n" in task.prompt
    assert test in task.prompt


def test_the_users_gate_and_setup_replace_ours(quick, library):
    library.change("Add a runner", {"run.sh": 'test -f ready && sh "$1"'})
    library.add("tax", test="tests/a b.sh", more={"tests/a b.sh": "grep tax src/shop.py"})
    init(quick, "1", "--gate", "sh run.sh {tests}", "--setup", "touch ready")
    [task] = suite_of(quick).tasks
    assert (task.gate, task.also_protected) == ("sh run.sh 'tests/a b.sh'", ("/run.sh",))
    assert (task.setup, task.dependencies) == ("touch ready", ())


def test_tests_that_never_pass_end_the_search_and_write_nothing(quick, library, monkeypatch):
    monkeypatch.setattr(search, "MAX_BROKEN_IN_A_ROW", 2)
    for name in "abc":
        library.add(name, check="import absent_module")
    done = quick.run("bench", "init", "--from-history", "1", check=False)
    assert (done.returncode, done.stderr.count("dropped")) == (1, 2)
    assert "absent_module" in done.stdout
    assert not (quick.project / "bench.toml").exists()


def test_the_time_limit_ends_a_gate(quick, library):
    library.add("tax")
    words = ("--from-history", "1", "--gate", "sleep 600", "--time-limit", "1", "--json")
    made = json.loads(quick.run("bench", "init", *words, check=False).stdout)
    assert (made["file"], made["ended_by"], made["dropped"]) == (None, "time", [])


def test_a_shallow_clone_gives_the_tasks_that_it_has(quick, library):
    library.add("tax")
    tip = library.add("tip")
    library.git("clone", "--depth=2", f"file://{library.path}", "../shallow")
    made = init(quick, "2", cwd=quick.path / "shallow")
    assert made["tasks"] == [f"{tip[:8]}-add-tip"]
    assert [each["reason"] for each in made["dropped"]] == ["no_parent"]


def test_no_test_runs_if_the_file_exists_or_the_plugin_does_not(quick, library):
    library.add("tax")
    words = ("bench", "init", "--from-history", "1", "--gate", f"touch {quick.path}/ran")
    assert "exists" in quick.run(*words, "test_tax.py", check=False).stderr
    assert "'absent'" in quick.run(*words, "--plugin", "absent", check=False).stderr
    assert not (quick.path / "ran").exists()


def test_trailers_are_left_out_of_a_request():
    message = (
        "fix: round up (#12)\n\nNote: only cents.\nFixes #3 by rounding.\n\nCloses #11\n"
        "Co-authored-by: A <a@b.c>\nPR-URL: https://x/1\n(cherry picked from commit abc)\n"
    )
    assert request_of(message) == "fix: round up\n\nNote: only cents.\nFixes #3 by rounding."


def package(**fields):
    return {"package.json": json.dumps(fields)}


@pytest.mark.parametrize(
    ("files", "command", "setup"),
    [
        ({"go.mod": "", "a/x_test.go": "", "a/y_test.go": ""}, "go test -count=1 ./a", None),
        ({"m/go.mod": "", "m/x_test.go": ""}, "(cd ./m && go test -count=1 ./)", None),
        (
            {"Cargo.toml": "", "tests/a.rs": "", "tests/util/mod.rs": ""},
            "cargo test --test=a",
            None,
        ),
        ({"x_test.go": ""}, "GO111MODULE=off go test -count=1 ./", None),
        ({"a.test.js": ""}, "node --test a.test.js", None),
        (
            package(devDependencies={"jest": "1"}) | {"package-lock.json": "", "a.spec.ts": ""},
            "npx --no -- jest --runTestsByPath a.spec.ts",
            "npm ci",
        ),
        (
            package(scripts={"test": "vitest"}, devDependencies={"jest": "1", "vitest": "1"})
            | {"test/a.ts": ""},
            "npx --no -- vitest run test/a.ts",
            "npm install --no-package-lock",
        ),
        (package(scripts={"test": "ava"}) | {"test.js": ""}, "npm test -- test.js", None),
    ],
)
def test_the_gate_runs_only_the_changed_tests(tmp_path, files, command, setup):
    Library(tmp_path).change("Change", files)
    commit = next(recent_commits(tmp_path, "HEAD"))
    gate = Gates(tmp_path, None, None).of(commit, changes_of(tmp_path, commit))
    assert (gate.command, gate.setup) == (command, setup)
