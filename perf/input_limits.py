"""The commands' inputs past their limits, under a cap on memory and time."""

import json
import os
import shutil
import subprocess
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from itertools import chain
from pathlib import Path

from harness import Figure
from recording import call_payload
from story import Story, as_jsonl

KEPT = Path(__file__).parents[1] / "tests/promises/experiments"
MOST_MEMORY, MOST_SECONDS = 2_000_000_000, 15
DEEP = "[" * 200_000 + "]" * 200_000
RESPONSES = (
    "eval responses --prompts prompts.jsonl --rubric rubric.toml "
    "--baseline answers/baseline.jsonl --guarded answers/guarded.jsonl"
)
CORPUS = "eval corpus cases --analyzer sh --input in.sh --expected want.json"
SCHEMA = "eval corpus cases --analyzer cat --input want.json --expected want.json --schema s.json"
PLAN, REHEARSE = "bench run suite.toml --dry-run", "bench run suite.toml --rehearse"
TASK = '[[task]]\nid = "t{}"\nprompt = "p"\ngate = "false"\n'
SESSION = "258c7280-0000-4000-8000-000000000000"
ROUTING_ON = {"../.local/share/ctx-stats/runtime.json": '{"user": ["routing"]}'}
LARGE = None
"""In place of a file's text: a gigabyte of zeros."""


def suite(task="", gate="false", top=""):
    text = f'repo = "shop"\nsnapshot = true\nmodel = "sonnet"\n{top}\n'
    return {"suite.toml": text + TASK.format(0).replace("false", gate) + task}


def tasks(count):
    return "".join(map(TASK.format, range(1, count)))


def runs(count, arms=2, more=0):
    header = "task,arm,repeat,passed,cost_usd" + "".join(f",c{n}" for n in range(more))
    rows = (f"t,{n % arms or 'baseline'},{n // arms},1,{n % 7 + 1}\n" for n in range(count))
    return f"{header}\n{''.join(rows)}"


def rubric(pattern):
    return {"rubric.toml": (KEPT / "rubric.toml").read_text().replace(r"\bSPDX\b", pattern)}


def answer(text):
    lines = ({"id": id, "response": text} for id in ("gpl", "sort"))
    return {"answers/guarded.jsonl": "\n".join(map(json.dumps, lines))}


def case(script="", label="a", name="one"):
    want = json.dumps({"classification": label})
    return {f"cases/{name}/in.sh": script, f"cases/{name}/want.json": want}


def schema(rule, label="a"):
    return case(label=label) | {"s.json": json.dumps({"properties": {"classification": rule}})}


def everyday_trials():
    """List the everyday commands' trials: the fault, files, command and expected refusal."""
    own, client = "../.config/ctx-stats", "../.claude"
    for file, command in (
        (f"{own}/config.toml", "config"),
        (f"{own}/profiles/mine.toml", "doctor"),
        (f"{own}/routing.toml", "runtime status"),
    ):
        name = Path(file).name
        yield f"a {name} of 1 GB", ROUTING_ON | {file: LARGE}, command, "limit of 4 MB"
        yield f"a nested {name}", ROUTING_ON | {file: f"a = {DEEP}"}, command, "nested"
    settings = f"{client}/settings.json"
    yield "settings of 1 GB", {settings: LARGE}, "install --dry-run", "4 MB"
    yield "nested settings", {settings: f'{{"a": {DEEP}}}'}, "install --dry-run", "nested"
    yield "a .claude.json of 1 GB", {f"{client}.json": LARGE}, "install --mcp --dry-run", "256 MB"
    yield "reports of 1 GB", {"r.json": LARGE}, "emit r.json", "limit of 64 MB"
    yield "a nested report", {"r.json": DEEP}, "emit r.json", "nested"
    yield "20 million reports", {"r.json": f"[{'{},' * 20_000_000}{{}}]"}, "emit r.json", "brackets"
    log = as_jsonl(Story(SESSION).prompt().reply().logs[""]).decode()
    recorded = {"../.local/share/ctx-stats/spool/1-0.json": json.dumps(call_payload(1, SESSION))}
    yield "a patch of 1 GB", recorded | {"p": LARGE}, f"annotate {SESSION} --patch p", "64 MB"
    long = f'{log}{{"type": "user", "text": "{"a" * 300_000_000}"}}\n'
    yield "a log's line of 300 MB", {"log.jsonl": long}, "import log.jsonl", "64 MB"
    nested = f'{log}{{"type": "user", "message": {DEEP}}}\n'
    yield "a nested line of a log", {"log.jsonl": nested}, "import log.jsonl", "skipped 1 line"
    yield "a search of 100,000 characters", recorded, f"search {'a' * 100_000}", "2,000"


def saving_trials():
    """List the trials of the commands that cut or cap the bill, and of the files that they keep."""
    state, apply = "../.local/share/ctx-stats", "fix apply cache:1h --yes --no-check"
    for file, command, limit in (
        (f"{state}/fixes.json", apply, "64 MB"),
        (f"{state}/guard.json", "guard status", "4 MB"),
        (f"{state}/projects.json", "projects", "4 MB"),
        (".claude/settings.local.json", apply, "4 MB"),
        ("../.codex/hooks.json", "install --codex --dry-run", "4 MB"),
        ("list.json", "prices update --from list.json", "20 MB"),
    ):
        name = Path(file).name
        yield f"a {name} of 1 GB", {file: LARGE}, command, f"limit of {limit}"
        yield f"a nested {name}", {file: f'{{"a": {DEEP}}}'}, command, name
    yield "a fix's id of 100,000 characters", {}, f"fix apply model:{'a' * 100_000}", "1,000"
    yield "a size of 400 digits", {}, f"whatif --compact-at {'9' * 400}", "100,000,000"
    yield "a pause of 400 digits", {}, f"whatif --fresh-after {'9' * 400}h", "year"
    yield "a cap of 400 digits", {}, f"guard enable --max-cost {'9' * 400}", "--max-cost"
    plugin = {"p/.claude-plugin/plugin.json": '{"name": "p"}', "p/a": LARGE, "p/b": LARGE}
    yield "a plugin of 2 GB to weigh", plugin, "plugins measure --plugin-dir p", "1,000 MB"
    for what, text, words in (
        ("a table of 1 GB", LARGE, "limit of 64 MB"),
        ("200,001 runs", runs(200_001), "200,000 rows"),
        ("a table of 52 arms", runs(52, arms=52), "1 to 50 more"),
        ("15,000 columns", runs(0, more=15_000), "100 columns"),
        ("a cell of 60 MB", runs(2) + "a" * 60_000_000, "not a CSV file"),
        ("60 million blank lines", runs(2) + "\n" * 60_000_000, "2,000,000 cells"),
        ("100,000 unnamed columns", runs(20_000).replace("\n", "," * 100_000 + "\n", 1), "On cost"),
    ):
        yield what, {"runs.csv": text}, "bench judge runs.csv", words


def experiment_trials():
    """List the trials of `bench` and `eval`, in the form of `everyday_trials`."""
    arms = "".join(f'[[arm]]\nname = "a{n}"\nguidance = "g"\n' for n in range(51))
    yield "51 arms", suite(arms), PLAN, "50"
    crowd = dict.fromkeys((f"plugin/{n // 1000}/{n}" for n in range(100_001)), "")
    yield "a plugin of 100,001 files", crowd, f"{PLAN} --out results", "limit of 100,000 files"
    yield "a term of 20,000 characters", rubric("a" * 20_000), RESPONSES, "10000"
    crowd = dict.fromkeys((f"cases/{n}/want.json" for n in range(100_001)), "")
    yield "100,001 cases", crowd, CORPUS, "limit of 100,000 cases"
    yield "a suite of 1 GB", {"suite.toml": LARGE}, PLAN, "limit of 4 MB"
    yield "a nested suite", suite(top=f"x = {DEEP}"), PLAN, "nested"
    yield "6,000 tasks", suite(tasks(6_000)), PLAN, "5000"
    yield "a million runs", suite(tasks(1_000), top="repeats = 999"), PLAN, "limit of 50,000"
    yield "4,000 mistakes", suite(TASK.format(0) * 4_000), PLAN, "And more."
    yield "an early mistake in 4,000 tasks", suite(tasks(4_000), top="x = 1"), PLAN, "`x`"
    yield "an arm's file of 1 GB", {"mcp.json": LARGE}, PLAN, "limit of 4 MB"
    yield "a nested arm's file", {"mcp.json": f'{{"a": {DEEP}}}'}, PLAN, "nested"
    yield "a gold patch of 1 GB", {"fix.patch": LARGE}, PLAN, "limit of 64 MB"
    yield "a gate that floods", suite(gate="yes"), REHEARSE, "more than 256 MB"
    big = 'setup = "truncate -s 1G test_big.bin"'
    yield "a protected file of 1 GB", suite(big), REHEARSE, "limit of 500 MB"
    report = suite('junit = "r.xml"', "truncate -s 1G r.xml; false")
    yield "JUnit XML of 1 GB", report, REHEARSE, "no JUnit tests"
    for name, command in (("aggregate", "bench report"), ("experiment", f"{PLAN} --out")):
        file, command = f"results/{name}.json", f"{command} results"
        yield f"{file} of 1 GB", {file: LARGE}, command, "limit of 64 MB"
        yield f"a nested {file}", {file: f'{{"a": {DEEP}}}'}, command, "damaged"
    yield "prompts of 1 GB", {"prompts.jsonl": LARGE}, RESPONSES, "limit of 64 MB"
    yield "nested prompts", {"prompts.jsonl": DEEP}, RESPONSES, "nested"
    many = "".join(f'{{"id": {n}, "prompt": "?"}}\n' for n in range(1_000_000))
    yield "a million prompts", {"prompts.jsonl": many}, RESPONSES, "limit of 100,000"
    yield "an answer of 30 MB", answer("not legally safe " * 1_800_000), RESPONSES, "took more"
    yield "a rubric of 1 GB", {"rubric.toml": LARGE}, RESPONSES, "limit of 4 MB"
    yield "an endless pattern", rubric("(a|aa)+z") | answer("a" * 99), RESPONSES, "took more"
    yield "a pattern of 3,000 groups", rubric("(" * 3_000 + ")" * 3_000), RESPONSES, "too many"
    yield "a huge repeat", rubric("(?:(?:|){99999}){99999}z"), RESPONSES, "too many"
    yield "an analyzer that floods", case("yes"), CORPUS, "more than 8 MB"
    yield "a nested analysis", case("cat deep") | {"deep": DEEP}, CORPUS, "not JSON"
    yield "a case of 1 GB", case() | {"cases/one/want.json": LARGE}, CORPUS, "limit of 64 MB"
    classes = {k: v for n in range(600) for k, v in case(label=n, name=n).items()}
    yield "600 classes", classes, CORPUS, "limit of 500"
    yield "a nested schema", case() | {"s.json": DEEP}, SCHEMA, "nested"
    yield "a schema in a loop", schema({"$ref": "#/properties/classification"}), SCHEMA, "nested"
    yield "a schema's endless pattern", schema({"pattern": "(a+)+z"}, "a" * 99), SCHEMA, "took more"
    bad = schema({"$ref": "t.json"}) | {"t.json": '{"type": 3}'}
    yield "a $ref to what is no schema", bad, SCHEMA, "valid schema"
    yield "an export of 1 GB", {"e.json": LARGE}, "advise --plugin p --from e.json", "of 64 MB"


def measure(wheel):
    trials = chain(everyday_trials(), saving_trials(), experiment_trials())
    with ThreadPoolExecutor(2) as pool:
        yield from pool.map(partial(_try, wheel), trials)


def _try(wheel, trial):
    what, files, command, words = trial
    with wheel.home() as home:
        _lay_out(home.project, files)
        seconds, said = _capped(home, command)
    assert words in said and "unexpected" not in said, f"{what}: {said[:500]}"
    return Figure(what, seconds, " s of CPU", MOST_SECONDS, f"it said: {words}")


def _lay_out(folder, files):
    shutil.copytree(KEPT, folder, dirs_exist_ok=True)
    for name, text in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        with (folder / name).open("w") as file:
            file.truncate(10**9) if text is LARGE else file.write(text)


def _capped(home, command):
    """Run a command under the caps. Return its seconds of CPU, and all that it printed."""
    caps = f'ulimit -v {MOST_MEMORY // 1024} && ulimit -t {MOST_SECONDS} && exec "$@"'
    words = ["/bin/sh", "-c", caps, "sh", home.command, *command.split()]
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT, "text": True}
    with subprocess.Popen(words, cwd=home.project, env=home.env, **pipes) as process:
        said = process.stdout.read()
        *_, usage = os.wait4(process.pid, 0)
    return usage.ru_utime + usage.ru_stime, " ".join(said.split())
