"""`ctx-stats emit`, and the examples and the schema that plugin authors are given."""

import json
import os
import pty
import subprocess
import sys
from pathlib import Path

import jsonschema
import pytest
from ctxstats.events.report_checks import REPORT_TYPES
from real_sessions import bash
from rig import Model
from stored import stored_reports

ROOT = Path(__file__).parents[2]
EXAMPLES = ROOT / "examples/reports"
SEARCH = json.dumps({"plugin": "p", "type": "search", "results": 3})


def test_reports_that_come_before_their_session_are_kept_in_order(quick, story):
    reports = [{"plugin": "p", "type": "search", "results": n} for n in (2, 0, 0, 1)]
    done = quick.run("emit", input=json.dumps(reports), env={"CLAUDE_CODE_SESSION_ID": story.id})
    assert (done.stdout, done.stderr) == ("", "")
    assert [file.stat().st_mode & 0o777 for file in quick.paths.spool.iterdir()] == [0o600] * 4
    quick.run("sessions")
    story.prompt().reply().spool(quick)
    quick.run("emit", "--session", story.id[:8], input=SEARCH)
    assert [report.results for report in stored_reports(quick, story.id)] == [2, 0, 0, 1, 3]


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_file_is_read_however_windows_saved_it(quick, encoding):
    report = {"session_id": "s", "plugin": "é", "type": "reminder"}
    text = json.dumps(report, indent=2, ensure_ascii=False).replace("\n", "\r\n")
    (quick.project / "report.json").write_bytes(text.encode(encoding))
    quick.run("emit", "report.json")
    assert [json.loads(file.read_bytes()) for file in quick.paths.spool.iterdir()] == [report]


def test_one_malformed_report_stops_them_all(quick):
    done = quick.run("emit", "--session", "s", input=f"{SEARCH}\n{{}}", check=False)
    assert (done.returncode, done.stdout) == (1, "")
    assert "line 2: `type`" in done.stderr
    assert not quick.paths.state.exists()


def test_a_wrong_option_does_not_exit_2_which_would_block_the_hooks_event(home):
    done = home.run("emit", "--sesion=s", input=SEARCH, check=False)
    assert (done.returncode, done.stdout) == (1, "")
    assert "--sesion" in done.stderr


def test_it_never_waits_on_a_terminal(home):
    ours, theirs = pty.openpty()
    command = [home.command, "emit"]
    done = subprocess.run(command, stdin=theirs, env=home.env, capture_output=True, timeout=20)
    os.close(ours)
    os.close(theirs)
    assert (done.returncode, b"pipe" in done.stderr.lower()) == (1, True)


def test_it_loads_neither_the_store_nor_the_readers(home):
    profiled = {"PYTHONPROFILEIMPORTTIME": "1"}
    imported = home.run("emit", "--session", "s", input=SEARCH, env=profiled).stderr
    assert "msgspec" in imported
    assert [name for name in ("sqlite3", "anyio", "redaction", "rich") if name in imported] == []


def test_a_tag_cannot_make_a_report_pass_for_a_hook(quick):
    report = {"plugin": "p", "type": "task", "tags": {"hook_event_name": "Stop"}}
    quick.run("emit", "--session", "s", input=json.dumps(report))
    assert stored_reports(quick, "s")[0].tags == {"hook_event_name": "Stop"}


def test_a_malformed_report_in_the_spool_is_skipped(quick, story):
    story.prompt().report("search", results="many").report("search", results=1).spool(quick)
    assert [report.results for report in stored_reports(quick, story.id)] == [1]
    assert list(quick.paths.spool.iterdir()) == []
    assert "`$.results`" in quick.run("doctor", check=False).stdout


def test_the_published_schema_is_current_and_takes_an_example_of_every_type(quick):
    published = (ROOT / "docs/report.schema.json").read_text()
    assert quick.run("emit", "--schema").stdout == published, "ctx-stats emit --schema remakes it"
    validator = jsonschema.Draft202012Validator(json.loads(published))
    lines = (EXAMPLES / "every-type.jsonl").read_text().splitlines()
    examples = [json.loads(line) | {"session_id": "s"} for line in lines]
    assert tuple(each["type"] for each in examples if validator.is_valid(each)) == REPORT_TYPES
    assert not validator.is_valid(examples[0] | {"strategy": "all"})
    assert quick.run("emit", "--session", "s", EXAMPLES / "every-type.jsonl").stderr == ""
    assert len(stored_reports(quick, "s")) == len(set(REPORT_TYPES) - {"judgement", "calibration"})
    assert quick.json("show", "s")["signals"]["llm-judge.plan_optimality"]["value"] == 0.75


def test_the_page_shows_the_shell_example_as_it_is_and_every_type():
    page = (ROOT / "docs/plugins.md").read_text()
    assert (EXAMPLES / "pack.sh").read_text() in page
    assert "(../examples/reports/pack.py)" in page
    assert [name for name in REPORT_TYPES if f"| `{name}` |" not in page] == []


def test_the_python_example_reports_the_files_that_it_adds(home):
    (home.project / "cart.py").write_text("total = 0\n")
    hook = json.dumps({"session_id": "s", "cwd": str(home.project), "prompt": "Fix cart.py now"})
    command = [sys.executable, EXAMPLES / "pack.py"]
    done = subprocess.run(command, input=hook, env=home.env, capture_output=True, text=True)
    assert (done.stdout, done.stderr) == (f"{home.project}/cart.py:\ntotal = 0\n\n", "")
    [pack] = stored_reports(home, "s")
    assert [file.path for file in pack.files] == [f"{home.project}/cart.py"]


@pytest.mark.clients
def test_the_shell_example_reports_from_the_real_clients_hook(home):
    (home.project / "README.md").write_text("Prices are kept in cents.\n")
    hooks = [{"type": "command", "command": f"sh '{EXAMPLES / 'pack.sh'}'"}]
    settings = json.dumps({"hooks": {"SessionStart": [{"hooks": hooks}]}})
    model = Model([bash("cat README.md")])

    session = home.claude(model, "Read on", "--settings", settings)["session_id"]

    assert "Prices are kept in cents." in json.dumps(model.bodies()[0])
    [pack] = stored_reports(home, session)
    assert (pack.plugin, [file.path for file in pack.files]) == ("readme", ["README.md"])
