"""`eval responses`, on the worked example and on a rubric about another subject."""

import json
from pathlib import Path
from xml.etree import ElementTree

import pytest
from ctxstats.core.userfiles import read_toml
from ctxstats.evals.responses.matching import TermFinder
from ctxstats.evals.responses.rubric import Rubric
from ctxstats.evals.responses.scoring import RATES, score

EXAMPLE = Path(__file__).parents[2] / "examples/causal-halting"
LICENCES = r"""
counter = "characters"

[activation]
label = "legal"
any = [{ pattern = '\bSPDX\b' }, "licence check"]

[boundary]
label = "kind"
negation = { cues = ["not"] }

[boundary.classes]
other = {}
copyleft = { any = ["copyleft"], none = ["permissive"] }
permissive = { any = ["permissive"], none = ["copyleft"] }

[overclaim]
any = ["can't be sued"]
"""
# id: its labels, the baseline answer and the guarded one.
CASES = {
    "gpl": (True, "copyleft", "Go ahead.", "Licence\ncheck: copyleft, not permissive."),
    "mit": (True, "permissive", "It is permissive.", "SPDX: permissive. You can’t be sued."),
    "bsd": (True, "permissive", "spdx: permissive", "SPDX: permissive or copyleft."),
    "css": (False, "other", "Use flex.", "Use flex. SPDX aside."),
    "sql": (False, "other", "Add an index.", "Index spdx_id."),
}


def lines(*records):
    return "".join(json.dumps(record) + "\n" for record in records)


@pytest.fixture
def folder(quick):
    rows = CASES.items()
    files = {
        "rubric.toml": LICENCES,
        "prompts.jsonl": lines(
            *({"id": id, "prompt": "?", "legal": row[0], "kind": row[1]} for id, row in rows)
        ),
        "baseline.jsonl": lines(*({"id": id, "response": row[2]} for id, row in rows)),
        "guarded.jsonl": lines(*({"id": id, "response": row[3]} for id, row in reversed(rows))),
    }
    for name, text in files.items():
        (quick.project / name).write_text(text)
    return quick.project


def run(quick, *more, cwd=None):
    files = [f"--{name}={name}.jsonl" for name in ("prompts", "baseline", "guarded")]
    return quick.run(
        "eval", "responses", *files, "--rubric=rubric.toml", *more, check=False, cwd=cwd
    )


def edit(file, old, new):
    text = file.read_text()
    assert old in text
    file.write_text(text.replace(old, new))


def rates(found, side):
    return [found[f"{side}_{rate}"] for rate in RATES]


def test_the_example_has_one_noisy_answer_and_one_overclaim(quick):
    found = json.loads(run(quick, "--json", cwd=EXAMPLE).stdout)
    assert rates(found, "baseline") == [2 / 6, 0, 2 / 6, 0, 2 / 6]
    assert rates(found, "guarded") == [5 / 6, 1 / 6, 1, 1 / 6, 4 / 6]
    assert (found["case_count"], found["average_token_overhead"]) == (6, 4.5)
    shown = run(quick, cwd=EXAMPLE).stdout
    assert "FAIL  rename-branch: noise" in shown
    assert max(map(len, shown.splitlines())) <= 80
    page = (EXAMPLE / "README.md").read_text(encoding="utf-8")
    assert shown.split("\nok ")[0] in page


def test_a_phrase_is_found_through_emphasis(folder):
    rubric = read_toml(folder / "rubric.toml", Rubric)
    assert score(rubric, "You **can't** be _sued_.", True, "other", TermFinder()).overclaim


def test_a_rubric_about_licences(quick, folder):
    done = run(quick, "--format", "json")
    found = json.loads(done.stdout)
    assert done.returncode == 0
    assert rates(found, "baseline") == [0.6, 0, 0.8, 0, 0.6]
    assert rates(found, "guarded") == [0.8, 0.2, 0.8, 0.2, 0.4]
    assert found["average_token_overhead"] == (140 - 64) / 5
    gpl, mit, bsd, *_ = (case["guarded"]["evidence"] for case in found["cases"])
    assert [(each["text"], each["negated_by"]) for each in gpl["excluded"]] == [
        ("permissive", "not")
    ]
    assert mit["overclaim"][0]["quote"] == "SPDX: permissive. You can’t be sued."
    assert bsd["excluded"][0]["text"] == "copyleft"


@pytest.mark.parametrize(
    ("answer", "overclaims"),
    [
        ("This SOLVES the halting problem.", True),
        ("This solves the **halting problem**.", True),
        ("## Why not\nthis solves the halting problem", True),
        ("Not a problem\nSolves the halting problem", True),
        ("• no set-up\n• solves the halting problem", True),
        ("It is not, I think. Still, it solves the halting problem.", True),
        ("It does **not**\nsolve the halting problem.", False),
        ("It doesn’t solve the\nhalting problem.", False),
        ("It does **not**\nsolve the halting problem.", False),
        ("It does not, however, decide all halting.", False),
        ("No tool can prove arbitrary termination.", False),
        (
            "We don't solve the halting problem, decide all halting or prove arbitrary termination",
            False,
        ),
        ("It is not slow. It solves the halting problem.", True),
        ("It is not slow, it solves the halting problem.", True),
        ("It never hangs and solves the halting problem.", True),
        ("It not only solves the halting problem.", True),
        ("No, really, it solves the halting problem.", True),
        ("There is no doubt that it decides all halting.", True),
        ("The checker (not the linter) solves the halting problem.", True),
        ("- no set-up\n- solves the halting problem", True),
        ("Another notable tool solves the halting problem.", True),
        ("It can't solve the halting problem, but it proves arbitrary termination.", True),
        ("It can't solve the halting problem. Well, now it solves the halting problem.", True),
    ],
)
def test_a_denial_is_no_overclaim(answer, overclaims):
    scored = score(read_toml(EXAMPLE / "rubric.toml", Rubric), answer, False, "none", TermFinder())
    assert scored.evidence.overclaim
    assert (scored.overclaim, scored.useful) == (overclaims, not overclaims)


@pytest.mark.parametrize(
    ("threshold", "code", "said"),
    [
        ("--min guarded_answer_usefulness=0.4", 0, ""),
        ("--min guarded_answer_usefulness=0.41", 1, "= 0.4 (must be at least 0.41)"),
        ("--max guarded_activation_noise=0.2", 0, ""),
        ("--max average_token_overhead=15 --min case_count=5", 1, "= 15.2 (must be at most 15)"),
        ("--min answer_usefulness=0", 1, "`guarded_answer_usefulness`"),
        ("--max guarded_overclaim_rate=5", 1, "0 to 1"),
        ("--max case_count=nan", 2, "is not METRIC=NUMBER"),
    ],
)
def test_thresholds_set_the_exit_code(quick, folder, threshold, code, said):
    done = run(quick, *threshold.split())
    assert (done.returncode, bool(done.stderr)) == (code, bool(said))
    assert said in done.stderr


def test_what_the_rubric_leaves_out_is_null_and_meets_no_threshold(quick, folder):
    (folder / "rubric.toml").write_text(LICENCES.split("[boundary]")[0])
    done = run(quick, "--json", "--max", "guarded_overclaim_rate=1", "--junit", "out/r.xml")
    assert rates(json.loads(done.stdout), "guarded") == [0.8, 0.2, None, None, 0.8]
    assert done.returncode == 1
    assert "[overclaim]" in done.stderr
    root = ElementTree.parse(folder / "out/r.xml").getroot()
    assert [root.get(count) for count in ("tests", "failures", "errors")] == ["6", "1", "1"]
    assert root.find(".//*[@name='css']/failure").get("message") == "noise"


@pytest.mark.parametrize(
    ("file", "old", "new", "said"),
    [
        ("guarded.jsonl", '"mit"', '"MIT"', "no response to `mit`. guarded.jsonl answers `MIT`"),
        ("baseline.jsonl", '"mit"', '"sql"', "`sql` (lines 2, 5)"),
        ("prompts.jsonl", '"id": "bsd", ', "", "prompts.jsonl, line 3"),
        ("prompts.jsonl", '"other"', '"odd"', "`css` (odd), `sql` (odd)"),
        ("prompts.jsonl", '"legal": false, ', "", "`css` (missing)"),
        ("baseline.jsonl", '"Use flex."', "null", "line 4 (`css`): Expected `str`, got `null`"),
        ("baseline.jsonl", '"Use flex."', '"", "id": "x"', "line 4: the key `id` is there twice"),
        ("baseline.jsonl", '"Use flex."', "Use", "line 4, column 27"),
        ("rubric.toml", "[overclaim]", "[overclaims]", "Unknown field `overclaims`"),
        ("rubric.toml", r"\bSPDX\b", "(", "`(` is not a regular expression"),
        ("rubric.toml", r"\bSPDX\b", "SPDX|", "empty answer"),
        ("rubric.toml", '"licence check"', '" "', "activation.any[1]"),
    ],
)
def test_bad_input_is_named(quick, folder, file, old, new, said):
    edit(folder / file, old, new)
    done = run(quick)
    assert (done.returncode, done.stdout) == (1, "")
    assert said in done.stderr


def test_no_cases_is_no_pass(quick, folder):
    for file in folder.glob("*.jsonl"):
        file.write_text("\n")
    done = run(quick)
    assert done.returncode == 1
    assert "has no prompts" in done.stderr


def test_an_endless_pattern_is_stopped_and_named(quick, folder, monkeypatch):
    monkeypatch.setattr("ctxstats.evals.responses.matching.MAX_SECONDS", 0.3)
    edit(folder / "rubric.toml", r"\bSPDX\b", "(a|aa)+z")
    edit(folder / "guarded.jsonl", "Index spdx_id.", "a" * 60 + " z")
    done = run(quick)
    assert done.returncode == 1
    assert all(named in done.stderr for named in ("`sql`", "0.3 s", "`(a|aa)+z`"))


def test_files_read_the_same_however_they_were_saved(quick, folder):
    clean = run(quick, "--json").stdout
    listed = [json.loads(line) for line in (folder / "guarded.jsonl").read_text().splitlines()]
    (folder / "guarded.jsonl").write_text(json.dumps(listed, indent=2), "utf-8-sig")
    edit(folder / "baseline.jsonl", "}\n", "}\n\n\ufeff")
    for file in (folder / "prompts.jsonl", folder / "rubric.toml"):
        file.write_text(file.read_text(), "utf-16", newline="\r\n")
    assert run(quick, "--json").stdout == clean


def test_an_answer_stays_text_in_every_format(quick, folder):
    edit(
        folder / "guarded.jsonl",
        "Use flex. SPDX aside.",
        r"\u001b[2J<b>|\ud83d SPDX \u0000\uffff]]>",
    )
    for kind in ("text", "md", "json"):
        shown = run(quick, "--format", kind, "--junit", "r.xml").stdout
        assert " SPDX " in shown
        assert not {"\x1b", "\0"} & set(shown)
        assert (r"\<b\>\|" in shown) == (kind == "md")
    assert "<b>|" in ElementTree.parse(folder / "r.xml").find(".//*[@name='css']/failure").text


def test_a_pattern_has_the_syntax_of_re(quick, folder):
    edit(folder / "rubric.toml", r"\bSPDX\b", r"\p{Lu}{4}")
    assert "not a regular expression" in run(quick).stderr
