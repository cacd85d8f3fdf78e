"""Every command that the docs say to type is run, in a home that has what it speaks of."""

import json
import shutil
import time

import pytest
from ctxstats.cli.main import COMMANDS, parser_of
from installing import CHECKOUT
from manual import commands_in_prose, commands_to_type
from recording import QuickHome
from repository import Repository
from status import status
from story import Story

# Their words are checked here, and the tests named run them.
NOT_RUN = {
    ("watch",): "runs until stopped: cli/test_watch.py",
    ("daemon", "run"): "runs until stopped: daemon/test_service.py",
    ("mcp",): "needs a client: clients/test_mcp_server.py",
    ("ui",): "runs until stopped: web/",
    ("runtime", "serve"): "needs a client: clients/test_runtime.py",
    ("bench", "init", "--plugin"): "needs a plugin: clients/test_bench_init.py",
    ("bench", "init", "--from-history"): "needs commits: bench/test_history.py",
    ("bench", "run"): "needs a client: clients/test_bench.py",
    ("bench", "report"): "needs a run: clients/test_bench.py",
    ("bench", "trial"): "needs a client: clients/test_trial.py",
    ("plugins", "measure"): "needs a client: clients/test_plugin_measure.py",
    ("fix", "apply"): "needs a client: clients/test_fixes.py",
    ("fix", "undo"): "needs a fix: bench/test_fixing.py",
    ("eval", "collect"): "needs a model: clients/test_judges.py",
    ("eval", "judge"): "needs a model: clients/test_judges.py",
    ("eval", "calibrate"): "needs a terminal: evals/test_judges.py",
    ("runtime", "memory", "forget"): "needs a fact's id: runtime/memory/test_memory.py",
    **{
        ("projects", action): "needs several projects: cli/test_projects.py"
        for action in ("join", "split", "rename")
    },
    ("guard", "allow"): "needs a stopped session: guard/test_caps.py",
    ("guard", "enable", "--max-limit"): "needs the status line: guard/test_caps.py",
    ("prices", "update"): "needs a list: cli/test_prices_command.py",
    ("team",): "needs a server: team/",
}
SETTING_UP = [
    ("install",),
    ("doctor",),
    ("runtime", "enable"),
    ("runtime", "status"),
    ("runtime", "disable"),
    ("daemon",),
    ("uninstall",),
]

SESSIONS = [
    f"{short}-0000-4000-8000-000000000000" for short in ("258c7280", "9be01a44", "5a3b1e00")
]
TRIAL = {"trial": "context-mode", "trial_side": "on", "trial_toss": "1", "trial_step": "0"}
REPORT = json.dumps({"plugin": "mine", "type": "search", "results": 3})
PIPED = {
    "emit": REPORT,
    "annotate": (CHECKOUT / "examples/bench/fix-total.patch").read_text(),
    "pack": "FAILED test_cart.py::test_total",
    "statusline": json.dumps(status()),
}
# The names that the docs give to the example's files.
ALIASES = {"prompts.jsonl": "prompts", "baseline.jsonl": "off", "guarded.jsonl": "on"}
ALIASES |= {"rubric.toml": "r.toml"}


def starts(words, beginning):
    return words[: len(beginning)] == beginning


def is_run(words):
    return not any(starts(words, beginning) for beginning in NOT_RUN)


def is_setting_up(words):
    return any(starts(words, beginning) for beginning in SETTING_UP)


def lay_out(home):
    home.project = home.path / "shop"
    shutil.copytree(CHECKOUT / "examples/bench/shop", home.project)
    Repository(home.project).commit("src/cart.py", "src/tax.py", "tests/test_cart.py")
    for folder in ("", "answers"):
        example = CHECKOUT / "examples/causal-halting"
        shutil.copytree(example, home.project / folder, dirs_exist_ok=True)
    for name, alias in ALIASES.items():
        shutil.copy(home.project / name, home.project / alias)
    shutil.copytree(home.project / "corpus", home.project / "cases")
    (home.project / "analyze").write_text('#!/bin/sh\nexec python3 analyzer.py "$@"\n')
    (home.project / "analyze").chmod(0o755)
    (home.project / "reports.jsonl").write_text(REPORT)
    runs = ["task,arm,repeat,passed,cost_usd", "cart,control,1,1,0.4", "cart,terse,1,1,0.3"]
    (home.project / "runs.csv").write_text("\n".join(runs))
    home.env |= {"BROWSER": "true", "CLAUDE_CODE_SESSION_ID": SESSIONS[0]}


def record_sessions(home):
    for age, session in enumerate(SESSIONS, 1):
        story = Story(session, cwd=home.project, at=time.time() - age * 3600)
        if age == 1:
            story.model = "claude-opus-4-5"
            story.with_context_mode().report("task", "trial", tags=TRIAL)
        story.prompt("Keep prices in cents").bash("pytest", "KeyError: discount\n" * 9_000)
        story.call("TodoWrite", {"todos": [{"content": "Fix it", "status": "pending"}]})
        story.edit("cart.py").compact().reply().end().spool(home)
    for folder in ("backup", "old-laptop"):
        Story(live=False, cwd=home.project).prompt().reply().write(home.path / folder)
    home.run("import")


@pytest.fixture(scope="module")
def furnished(tmp_path_factory):
    with QuickHome(tmp_path_factory.mktemp("home")) as home:
        lay_out(home)
        record_sessions(home)
        yield home, shutil.copytree(home.path, tmp_path_factory.mktemp("saved") / "home")


def type_in(home, words):
    typed = [word.replace("~", str(home.path), 1) if word[0] == "~" else word for word in words]
    done = home.run(*typed, input=PIPED.get(words[0]) if words else None, check=False)
    assert done.returncode == 0, f"ctx-stats {' '.join(words)}\n{done.stdout}{done.stderr}"


def test_each_command_succeeds(furnished):
    home, saved = furnished
    commands = [words for words in commands_to_type() if is_run(words) and not is_setting_up(words)]
    assert len(commands) > 80
    for words in commands:
        type_in(home, words)
        if words[:1] in (("store",), ("bench",), ("advise",)):
            home.end_daemon()
            home.remove(home.path)
            shutil.copytree(saved, home.path)


@pytest.mark.clients
def test_each_command_that_sets_up_succeeds(quick):
    for beginning in SETTING_UP:
        commands = [words for words in commands_to_type() if starts(words, beginning)]
        assert commands, beginning
        for words in filter(is_run, commands):
            type_in(quick, words)


def test_those_that_are_not_run_have_only_words_that_exist(capsys):
    unrun = [words for words in commands_to_type() if not is_run(words)]
    for words in [*unrun, *commands_in_prose()]:
        if words[0].startswith("-"):
            continue
        assert words[0] in COMMANDS
        parser = parser_of(words[0])
        prepare = parser.get_default("prepare")
        try:
            parser.parse_args(prepare(list(words[1:]), parser) if prepare else words[1:])
        except SystemExit:
            # Prose may name a command and leave out its arguments.
            error = capsys.readouterr().err
            assert words not in unrun, error
            assert "required" in error or "expected" in error, error
