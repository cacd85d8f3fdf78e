"""`eval corpus`, on the worked example and on analyzers that misbehave."""

import json
import os
import re
import runpy
import shlex
import shutil
import sys
from pathlib import Path
from xml.etree import ElementTree

import pytest
from ctxstats.core.errors import UserError
from ctxstats.evals.corpus.schema import Schema

EXAMPLE = Path(__file__).parents[2] / "examples/causal-halting"
ANALYZER = shlex.join([sys.executable, "-IS", str(EXAMPLE / "analyzer.py")])
# Each input is a script, so that a case says how its analyzer behaves.
SCRIPTED = ["--analyzer=sh", "--input=in.sh", "--expected=want.json", "--label=mail.kind"]


def says(kind):
    return f"echo '{json.dumps({'mail': {'kind': kind}})}'"


def add(quick, name, expected, script):
    folder = quick.project / "the cases" / name
    folder.mkdir(parents=True)
    (folder / "in.sh").write_text(script)
    (folder / "want.json").write_text(json.dumps({"mail": {"kind": expected}}), "utf-16")
    return folder


def run(quick, *more, corpus="the cases"):
    return quick.run("eval", "corpus", corpus, *more, check=False)


def test_the_example_passes_until_a_label_is_flipped(quick):
    corpus = shutil.copytree(EXAMPLE / "corpus", quick.project / "the cases")
    options = ("--analyzer", ANALYZER, "--schema", EXAMPLE / "design.schema.json")
    done = run(quick, *options)
    assert done.returncode == 0
    assert done.stdout in (EXAMPLE / "README.md").read_text(encoding="utf-8")

    flipped = '{"classification": "causal_paradox"}'
    (corpus / "two-workers/expected.analysis.json").write_text(flipped)
    (corpus / "undated-advice/expected.design-ir.json").write_text('{"executions": []}')
    (corpus / "alarm-to-nowhere/expected.design-ir.json").write_text("{")
    done = run(quick, *options, "--format", "md")
    assert done.returncode == 1
    assert "3 of 6" in done.stdout
    assert re.search("two-workers: .*causal_paradox.*valid_acyclic", done.stdout)
    assert re.search("undated-advice: .*schema.*'observations'", done.stdout)
    assert re.search(r"alarm-to-nowhere: .*design-ir\.json.*not JSON", done.stdout)


@pytest.mark.parametrize(
    ("old", "new", "classification"),
    [
        ("", "", "causal_paradox"),
        ("during_observed_execution", "future_execution", "insufficient_info"),
        ("during_observed_execution", "soon", "parse_error"),
        ('"id": "build"', '"id": "other"', "parse_error"),
        ('"result": "forecast"', '"result": ["forecast"]', "parse_error"),
        ('"controls"', '"control"', "parse_error"),
        ("{", "", "parse_error"),
    ],
)
def test_the_example_analyzer_goes_by_its_rules(old, new, classification):
    classify = runpy.run_path(str(EXAMPLE / "analyzer.py"))["classify"]
    design = (EXAMPLE / "corpus/build-cancels-itself/expected.design-ir.json").read_text()
    assert classify(design.replace(old, new).encode())[0] == classification


def test_each_label_is_counted_against_the_rest(quick):
    pairs = [("spam", "spam"), ("spam", "ham"), ("spam", "eggs"), ("ham", "ham"), ("ham", "junk")]
    for number, (expected, actual) in enumerate(pairs):
        add(quick, str(number), expected, says(actual))
    (quick.project / "the cases/.git").mkdir()
    bounds = ("--min", "accuracy=0.4", "--max", "false_positives.spam=0")
    done = run(quick, *SCRIPTED, "--json", "--classes", "ham,spam,junk", *bounds)
    found = json.loads(done.stdout)
    assert done.returncode == 0
    totals = [found[key] for key in ("total", "passed", "failed", "accuracy", "coverage")]
    assert totals == [5, 2, 3, 0.4, 0.8]
    assert found["confusion"]["spam"] == {"ham": 1, "spam": 1, "junk": 0, "(no class)": 1}
    assert {label: list(tally.values()) for label, tally in found["labels"].items()} == {
        "ham": [2, 1, 1, 1],
        "spam": [3, 1, 0, 2],
        "junk": [0, 0, 1, 0],
    }


def test_a_broken_case_fails_alone(quick):
    broken = {
        "crashes": (f"{says('ham')}; echo oh no >&2; exit 3", "exited with 3: oh no"),
        "chats": ("printf 'Hello\\033[2J\\377'", "JSON: Hello"),
        "floods": ("head -c 9000000 /dev/zero; sleep 600", "8 MB"),
        "is mute": ("", "printed no JSON"),
        "lists": ("echo []", "has no `mail.kind`"),
        "lacks input": ("", "in.sh is missing"),
        "lacks label": ("", "want.json: No such file"),
    }
    for name, (script, _) in broken.items():
        add(quick, name, "ham", script)
    (quick.project / "the cases/lacks input/in.sh").unlink()
    (quick.project / "the cases/lacks label/want.json").unlink()
    add(quick, "works", "ham", f"echo a warning >&2; {says('ham')}; exit 1")
    done = run(quick, *SCRIPTED, "--json", "--allow-exit=1", "--junit=r.xml")
    errors = {case["id"]: case["error"] for case in json.loads(done.stdout)["cases"]}
    assert (done.returncode, errors.pop("works")) == (1, None)
    for name, (_, said) in broken.items():
        assert said in errors[name]
    cases, thresholds = ElementTree.parse(quick.project / "r.xml").getroot()
    assert (cases.get("tests"), cases.get("errors"), thresholds.get("failures")) == ("8", "7", "1")


def test_a_hanging_analyzer_is_ended_with_its_children(quick):
    add(quick, "hangs", "ham", "sleep 600 & echo $! > child; wait")
    done = run(quick, *SCRIPTED, "--timeout=1.5")
    assert re.search(r"FAIL +hangs: .*1\.5 s", done.stdout)
    with pytest.raises(ProcessLookupError):
        os.kill(int((quick.project / "child").read_text()), 0)


@pytest.mark.parametrize(
    ("corpus", "option", "said"),
    [
        ("the cases/one", "--json", "has no cases"),
        ("absent", "--json", "absent: No such file"),
        ("the cases", "--analyzer=./absent", "`./absent`"),
        ("the cases", "--classes=spam", "`one`"),
        ("the cases", "--max=false_negatives.spam=0", "no such metric"),
    ],
)
def test_what_could_check_nothing_is_refused(quick, corpus, option, said):
    add(quick, "one", "ham", says("ham"))
    done = run(quick, *SCRIPTED, option, corpus=corpus)
    assert (done.returncode, done.stdout) == (1, "")
    assert said in done.stderr


def schema_of(folder, contents):
    (folder / "schema.json").write_text(json.dumps(contents))
    return Schema(folder / "schema.json")


@pytest.mark.parametrize("identity", [{}, {"$id": "https://schemas.invalid/v1/main.json"}])
def test_a_schema_may_refer_to_a_file_beside_it(tmp_path, identity):
    (tmp_path / "name.json").write_text('{"type": "string"}')
    schema = schema_of(tmp_path, {**identity, "items": {"$ref": "name.json"}})
    assert schema.problem_in(["a"]) is None
    assert schema.problem_in(["a", 1]) == "$[1]: 1 is not of type 'string'"


def test_a_remote_reference_is_never_fetched(tmp_path, monkeypatch):
    reached = []
    monkeypatch.setattr("urllib.request.urlopen", lambda *args, **_: reached.append(args))
    monkeypatch.setattr("socket.getaddrinfo", lambda *args, **_: reached.append(args))
    with pytest.raises(UserError, match="Nothing is fetched"):
        schema_of(tmp_path, {"$ref": "https://schemas.invalid/a.json"}).problem_in({})
    assert reached == []


def test_a_wrong_or_endless_schema_is_named(tmp_path, monkeypatch):
    with pytest.raises(UserError, match=r"is not a JSON Schema: \$\.type"):
        schema_of(tmp_path, {"type": "text"})
    monkeypatch.setattr("ctxstats.evals.corpus.schema.MAX_SECONDS", 0.1)
    assert "took more than" in schema_of(tmp_path, {"pattern": "(a+)+z"}).problem_in("a" * 60)


def test_an_analyzer_that_always_crashes_cannot_pass_on_false_positives(quick):
    words = ["eval", "corpus", EXAMPLE / "corpus", "--analyzer", "false"]
    done = quick.run(*words, "--max", "false_positives.valid_acyclic=0", check=False)
    assert done.returncode == 1
    assert "false_positives.valid_acyclic has no value" in done.stderr
