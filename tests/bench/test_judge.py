"""`bench judge` gives a table of runs the verdicts of `bench run`, however it was saved."""

import json

import pytest
from ctxstats.core.tables import read_table

HEADER = "task,arm,repeat,passed,cost_usd,tokens,note"


def table(cost=0.5):
    rows = [
        f"{task},{arm},{n},1,{round(size * usd * (1 + n / 100), 4)},{1_000 * n * size},fine"
        for task, size in (("cart", 1), ("tax", 10))
        for arm, usd in (("control", 1), ("terse", cost))
        for n in (1, 2, 3)
    ]
    return "\n".join([HEADER, *rows]) + "\n"


@pytest.fixture
def judge(quick):
    def run(text, *words, encoding="utf-8", check=True):
        (file := quick.path / "runs.csv").write_bytes(text.encode(encoding))
        return quick.run("bench", "judge", file, *words, check=check)

    return run


def arms(judge, text, *words, **options):
    return json.loads(judge(text, "--json", *words, **options).stdout)["arms"]


def test_a_saving_is_credited_and_further_columns_are_compared(judge):
    [(name, arm)] = arms(judge, table()).items()
    assert (name, arm["verdict"], arm["pairs"]) == ("terse", "improved", 6)
    assert arm["effect"]["change"] == pytest.approx(-0.5)
    assert arm["deltas"]["column.tokens"]["arm_mean"] == 11_000
    assert "column.note" not in arm["deltas"]
    assert arms(judge, table(), "--measure", "Tokens")["terse"]["verdict"] == "neutral"
    assert arms(judge, table(), "--baseline", "TERSE")["control"]["verdict"] == "regressed"


def test_an_arm_called_baseline_need_not_be_it(judge):
    text = table().replace("terse", "baseline")
    assert arms(judge, text, "--baseline", "control")["baseline"]["verdict"] == "improved"


def german(text):
    return (
        text.replace(",", ";")
        .replace(".", ",")
        .replace(";1;0,", ";WAHR;0,")
        .replace("000;", ".000;")
    )


@pytest.mark.parametrize(
    ("saved", "encoding"),
    [
        (lambda text: text.replace("\n", "\r\n"), "utf-8-sig"),
        (lambda text: text.replace(",", "\t"), "utf-16"),
        (german, "utf-8"),
        (lambda text: f"sep=,\nMy runs,,\n\n{text}\n,,,\nTotal,,24,12,50\n{HEADER}\n", "utf-8"),
        (
            lambda text: text.replace(HEADER, "Task, Arm ,Repeat,Passed,Cost (USD),Tokens,Note,,"),
            "utf-8",
        ),
        (lambda text: text.replace(",1,0.", ",TRUE,$0.").replace(",1000,", ',"1,000",'), "utf-8"),
    ],
)
def test_a_file_as_a_spreadsheet_saves_it_reads_the_same(judge, saved, encoding):
    assert arms(judge, saved(table()), encoding=encoding) == arms(judge, table())


@pytest.mark.parametrize(
    ("text", "named"),
    [
        (table().replace("passed", "ok"), "no column 'passed'"),
        (
            table() + "tax,terse,2,1,3,1,\n",
            "line 14: repeat 2 of the task 'tax' and the arm 'terse' is on line 12",
        ),
        (table() + "tax,terse,4,maybe,3,1,\n", "'maybe'"),
        (table() + "tax,terse,4,1,-3,1,\n", "'-3'"),
        (table() + "tax,terse,4,1,inf,1,\n", "'inf'"),
        (table() + "tax,terse,4.5,1,3,1,\n", "'4.5'"),
        (table() + "tax,terse,4,1,0,5,1,x\n", "more cells"),
        (table() + "tax,,4,1,30,,\n", "its arm is empty"),
        (table() + "tax,Terse,4,1,3,1,\n", "'Terse' is spelled 'terse'"),
        (table().replace("tokens", "cost_usd"), "two columns"),
        (table().replace("control", "plain"), "--baseline one of: plain, terse"),
        (HEADER, "0 arms"),
        pytest.param(HEADER + ",more" * 100, "100 columns", id="columns"),
        pytest.param(table() + "\n" * 2_000_000, "2,000,000 cells", id="blank lines"),
        pytest.param(table() + "," * 2_000_000, "2,000,000 cells", id="empty cells"),
        ("", "no column"),
    ],
)
def test_a_fault_is_named(judge, text, named):
    done = judge(text, check=False)
    assert (done.returncode, done.stdout) == (1, "")
    assert named in done.stderr


def test_unnamed_columns_are_not_kept_for_each_row(tmp_path):
    (file := tmp_path / "runs.csv").write_text("task,,cost,note" + "," * 1_000 + "\ncart,x,1\n")
    [row] = read_table(file, ["task"], "cost").rows
    assert row.cells == {"task": "cart", "cost": "1", "note": ""}


def test_an_unknown_cost_or_a_missing_partner_is_not_hidden(judge):
    arm = arms(judge, table() + "tax,terse,4,1,,1,\ntax,control,4,1,9,1,\ntax,terse,5,1,1,1,\n")[
        "terse"
    ]
    assert (arm["verdict"], "unknown" in arm["reason"]) == ("inconclusive", True)
    assert "1 run with no baseline run" in arm["warnings"][-1]


def test_what_only_the_baseline_ran_is_not_hidden(judge):
    text = table() + "ship,control,1,1,90,1,\nship,control,2,1,90,1,\ntax,control,4,1,9,1,\n"
    tasks, repeats = arms(judge, text)["terse"]["warnings"]
    assert "1 of the baseline's 3 tasks" in tasks
    assert "1 baseline run " in repeats


def test_every_format_has_the_verdict_and_a_shared_one_no_name(judge):
    text = table().replace("cart", "<b>acme</b>").replace("tokens", "acme_tokens")
    for kind in ("text", "md", "html"):
        assert "improved" in (report := judge(text, "--format", kind).stdout)
        assert kind != "html" or "<b>acme" not in report
    assert "acme" not in judge(text, "--share", "--json", "--measure", "acme_tokens").stdout
