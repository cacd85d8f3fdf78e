import json
import re

import pytest
from ctxstats.core.config import Config, StoreSettings
from ctxstats.events.hook_messages import HookPoint, HookRequest
from ctxstats.runtime.digests.hook import digest_output
from ctxstats.runtime.digests.output_need import OutputNeed, output_need
from ctxstats.runtime.dispatch import answer
from ctxstats.runtime.hook_context import HookContext
from ctxstats.runtime.parts import DEFAULT_PARTS
from ctxstats.runtime.storage import captures
from ctxstats.runtime.storage.database import open_database
from ctxstats.runtime.workspace import Workspace


def numbered(line, count=300):
    return "".join(line.replace("#", str(number)) + "\n" for number in range(count))


def word(number):
    return "".join("ghijklmnop"[int(digit)] for digit in str(number))


PASSES = numbered("tests/test_cart.py::test_error_#[ERROR: x] PASSED [ 10%]")
LOG = numbered("2026-01-05 10:00:00 INFO served request #")
PROSE = "".join(f"The {word(n)} option of {word(n * 7)} is in effect\n" for n in range(400))


@pytest.fixture
def db(tmp_path):
    with open_database(tmp_path / "runtime.db") as made:
        yield made


@pytest.fixture
def digest(db):
    return lambda text, command="make test": digest_output(db, "s", command, text, 0)


@pytest.mark.parametrize(
    "command",
    [
        "cat build.log",
        "pytest -v 2>&1 | tail -200",
        "npm test | grep -v ok | tee out",
        "make && git diff",
        "cd app; (sed -n 1,400p a.py)",
        "sudo bash -c 'timeout 5 rg TODO'",
        "for f in *.py; do cat $f; done",
        'echo "$(cat notes)"',
        "find . | xargs wc -l",
        "ssh box 'cat /etc/app.conf'",
        "docker logs --tail=500 web",
        "gh api repos/a/b --jq .name",
        "pip list",
        "pytest --collect-only",
        "rtk cargo test",
        "make 'unclosed",
    ],
)
def test_what_is_needed_exactly_is_left_whole(digest, command):
    assert digest(LOG, command) == LOG


@pytest.mark.parametrize(
    "command",
    [
        "cd app && CI=1 uv run pytest -v 2>&1 | tee log",
        "cat > a.c <<EOF\nint a;\nEOF\nmake",
        "bash -lc 'npm ci'",
        "yes | apt-get install gcc; echo $?",
        "docker logs web",
    ],
)
def test_builds_and_installs_are_known_through_their_wrappers(command):
    assert output_need(command) is OutputNeed.GIST


def test_a_diff_is_known_by_its_content(digest):
    text = "--- a/x\n+++ b/x\n@@ -1,3 +1,300 @@\n" + numbered("+added line number #")
    assert digest(text) == text


def test_passing_tests_are_no_failures_and_the_summary_is_the_tools_own(digest):
    assert digest(f"collected 300 items\n{PASSES}300 passed, 1 error in 2s\n") == (
        "[Digest of 302 lines. For the rest: ctx_read(target=ctx:1, lines=A-B)]\n"
        "collected 300 items\n[lines 2-301 omitted]\n300 passed, 1 error in 2s"
    )


REPORTS = {
    "python": 'Traceback (most recent call last):\n  File "a.py", line 1\n    f()\nKeyError: 1',
    "pytest": "____ test_a ____\n\ndef test_a():\n>   assert f()\nE   assert 0\n\na.py:2: here",
    "unittest": f"FAIL: test_a (t.T)\n{'-' * 70}\nAssertionError: 1 != 2\n- 1\n+ 2",
    "gcc": "a.c: In function 'f':\na.c:2:5: error: no 'x'\n   2 | x;\n     | ^\na.c:1:1: note: y",
    "ruff": "F401 [*] `os` imported but unused\n --> a.py:1:8\n  |\n1 | import os\n  |        ^^",
    "mocha": "  1) cart\n       adds:\n\n      + expected - actual\n\n      -2\n      +3",
    "rspec": "  1) Cart adds\n     Failure/Error: expect(2).to eq 3\n\n       got: 2",
    "tally": "PASS 12 FAIL 3",
    "cargo": "warning: unused: `x`\n  --> a.rs:10:5\n   |\n10 | let x;\n   |\n   = note: on",
    "cargo test": "---- a stdout ----\nprinted\n\nthread 'a' panicked at a.rs:1:1:\n  left: 1",
    "tap": "# Subtest: adds\nnot ok 3 - adds\n  ---\n  expected: 3\n  ...",
    "go": "=== RUN   TestA\n    a_test.go:9: got 1\n    a_test.go:10: want 2\n--- FAIL: TestA (0s)",
    "jest": "  ● cart › adds\n\n    Expected: 3\n    Received: 2\n\n      at a.js:1:1",
    "java": "java.io.IOException: x\n\tat A.f(A.java:1)\nCaused by: B\n\tat B.g(B.java:2)",
    "eslint": "/src/a.js\n  1:1  error  'x' is not defined  no-undef",
    "flake8": "src/a.py:1:1: F401 'os' imported but unused",
    "json log": '{"level":"error","msg":"disk full"}',
}


@pytest.mark.parametrize("tool", REPORTS)
def test_a_report_is_kept_whole_where_nothing_else_has_room(digest, tool):
    sent = digest(f"{PROSE}{PASSES}{REPORTS[tool]}\n{PASSES}{PROSE}")
    assert REPORTS[tool] in sent
    assert len(sent) < 8_000


def test_a_jobs_prefix_hides_nothing(digest):
    text = re.sub(r"(?m)^(?=.)", "web-1  | ", f"{PASSES}{REPORTS['python']}\n{PASSES}")
    sent = digest(text, "./ci")
    assert "web-1  |     f()\n" in sent
    assert sent.count("PASSED") == 2


def test_marks_count_the_lines_of_the_stored_text(db, digest):
    key = "-----BEGIN RSA PRIVATE KEY-----\n" + "MIIEow" * 10 + "\n-----END RSA PRIVATE KEY-----\n"
    secret = "ghp_" + "a1B2c3" * 6
    error = f"\x1b[31mERROR\x1b[0m bad token {secret}\rredrawn\r\n"
    sent = digest(f"{LOG}{key}\f\ud800{LOG}{error}{LOG}")
    stored = captures.find(db, "ctx:1").text.splitlines()
    rebuilt = []
    for row in sent.split("\n")[1:]:
        gap = re.fullmatch(r"\[lines? (\d+)(?:-(\d+))? omitted\]", row)
        rebuilt += (
            stored[int(gap[1]) - 1 : int(gap[2] or gap[1])] if gap else [row.split("  [+")[0]]
        )
    assert rebuilt == stored
    assert "ERROR bad token [redacted:" in sent
    assert secret not in sent


def test_a_logs_repeated_error_is_folded_and_its_rare_one_kept(digest):
    noise = numbered("2026-01-05 10:00:00 ERROR retry # of job 5f3a9c#e1b")
    sent = digest(f"{LOG}{noise}2026-01-05 10:00:01 ERROR disk full\n{LOG}", "./serve")
    assert "retry 0 of job 5f3a9c0e1b  [+296 similar]" in sent
    assert "ERROR disk full" in sent


def test_failed_tests_that_differ_by_a_number_are_all_named(digest):
    failures = numbered("FAILED t.py::test_case[#]", 90)
    assert failures in digest(PASSES + failures + "90 failed\n")


def test_failures_that_do_not_fit_are_left_whole_or_counted(digest):
    seen_whole = numbered("FAILED tests/test_cart.py::test_case[#]", 600)
    assert digest(seen_whole) == seen_whole
    sent = digest(numbered("FAILED tests/test_cart.py::test_case[#]", 2000) + "2000 failed\n")
    more = re.search(r"No room for ([\d,]+) more lines that mention errors", sent)[1]
    assert sent.count("FAILED") + int(more.replace(",", "")) == 2000
    assert "2000 failed" in sent
    assert len(sent) <= 8_000


def test_without_errors_a_huge_output_takes_no_more_than_the_clients_preview(digest):
    assert len(digest(PROSE * 3, "./report")) <= 2_000


def test_a_failures_long_chain_of_causes_is_not_cut(digest):
    line = "[ERROR] Failed to execute goal: " + "because of a plugin: " * 50 + "unknown host"
    assert line in digest(f"{LOG}{line}\n{LOG}")


def test_an_error_in_the_middle_of_a_long_line_is_kept(digest):
    assert "error: disk full" in digest(f"{LOG}{'x ' * 5000}error: disk full{' y' * 5000}\n{LOG}")


@pytest.mark.parametrize("text", [PROSE, numbered("#,#.5,17,#", 1200), "ok\n" * 100])
def test_an_unknown_commands_prose_or_numbers_are_left_whole_and_unstored(db, digest, text):
    assert digest(text, "./report") == text
    assert captures.latest(db, "s", 1) == []


def test_json_gives_its_shape_and_its_error_fields(db, digest):
    jobs = [{"id": n, "name": "build", "error": None} for n in range(400)]
    jobs[250]["error"] = "disk full"
    sent = digest(json.dumps({"jobs": jobs}), "curl localhost/jobs")
    assert " .jobs array, 400 items\n" in sent
    assert " .jobs[].error null|string\n" in sent
    assert '"id": 250,\n   "name": "build",\n   "error": "disk full"' in sent
    assert json.loads(captures.find(db, "ctx:1").text) == {"jobs": jobs}


@pytest.mark.parametrize("piece", ["[", " ", "\r", "\n", "\x1b]", "_", "error ", "a::", "e\n"])
def test_odd_input_stays_within_the_cap(digest, piece):
    text = piece * 40_000
    sent = digest(text)
    assert sent == text or len(sent) <= 8_000


@pytest.mark.parametrize(
    ("change", "is_digested"),
    [
        ({}, True),
        ({"has_tools": False}, False),
        ({"keeps_text": False}, False),
        ({"point": HookPoint.CALL_FAILED}, False),
    ],
)
def test_a_hook_gets_a_digest_only_if_the_rest_can_be_read(quick, change, is_digested):
    config = Config(store=StoreSettings(text=change.get("keeps_text", True)))
    workspace = Workspace.at(quick.project, quick.paths, config)
    point = change.get("point", HookPoint.AFTER_CALL)
    request = HookRequest(
        point=point, session="s", cwd="/", tool="Bash", command="make", output=LOG
    )
    given = answer(
        HookContext(request, workspace, DEFAULT_PARTS, 0, change.get("has_tools", True), True)
    )
    with workspace.db() as db:
        assert bool(captures.find(db, "ctx:1")) == (given.output is not None) == is_digested
