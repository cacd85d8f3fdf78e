"""Help, mistakes, completion, and endings with no traceback."""

import os
import re
import shlex
import signal
import subprocess
import sys

import pytest
from ctxstats import __version__
from ctxstats.cli import doctor
from ctxstats.cli.examples import EXAMPLES, examples_of
from ctxstats.cli.main import COMMANDS, parser_of
from ctxstats.cli.parser import sub_commands
from installing import CHECKOUT
from recording import PATIENCE, imported


def test_every_command_has_examples_that_parse():
    seen = []
    for name in ("overview", *COMMANDS):
        root = parser_of(name)
        for parser in (root, *(inner for _, inner in sub_commands(root).values())):
            seen.append(parser.prog.removeprefix("ctx-stats").strip())
            examples = examples_of(parser.prog)
            assert examples, f"{parser.prog} needs an entry in cli/examples.py"
            for example in examples:
                assert example in parser.format_help()
                assert len(example) <= 90
                words = shlex.split(re.split(" [<>] ", example)[0], comments=True)
                root.parse_args(words[len(root.prog.split()) :])
    assert sorted(seen) == sorted(EXAMPLES)


def test_the_reference_is_current(quick):
    page = (CHECKOUT / "docs/commands.md").read_text(encoding="utf-8")
    advice = "Run: ctx-stats help --markdown > docs/commands.md"
    assert quick.run("help", "--markdown").stdout == page, advice


def test_help_leads_with_the_everyday_seven(quick):
    text = quick.run("--help").stdout
    seven = ["show", "watch", "sessions", "search", "usage", "plugins", "export"]
    assert re.findall(r"^  (\w+)", text, re.MULTILINE) == seven
    assert set(COMMANDS) <= set(text.split())
    assert len(text.splitlines()) < 24
    in_full = quick.run("help", "--all").stdout
    assert re.findall(r"^  (\w+)", in_full, re.MULTILINE) == list(COMMANDS)
    assert max(map(len, (text + in_full).splitlines())) <= 80
    assert quick.run("help").stdout == text
    assert quick.run("help", "store", "prune").stdout == quick.run("store", "prune", "-h").stdout
    assert quick.run("--version").stdout == f"ctx-stats {__version__}\n"


@pytest.mark.parametrize(
    ("typed", "meant"),
    [
        ("shwo", "show"),
        ("help usgae", "usage"),
        ("store forgt", "forget"),
        ("daemon status --jsno", "--json"),
        ("sessions --sinc=7d", "--since"),
        ("usage -by tool", "--by"),
        ("usage --by proj", "project"),
        ("--verison", "--version"),
        ("show --zzzzz", None),
        ("sessions extra", None),
    ],
)
def test_a_mistake_exits_2_with_a_guess(quick, typed, meant):
    done = quick.run(*typed.split(), check=False)
    assert (done.returncode, done.stdout) == (2, "")
    assert re.findall("Did you mean `(.*?)`", done.stderr) == ([meant] if meant else [])


def test_bash_completes_commands_flags_choices_and_signals(quick):
    expected = {
        "se": "sessions search",
        "store fo": "forget",
        "show --lo": "--lost",
        "usage --by mo": "month model",
        "explain search_hit_r": "search_hit_rate",
        "help ins": "install",
    }
    script = quick.run("completion", "bash").stdout
    for typed in expected:
        script += f"""
        COMP_WORDS=(ctx-stats {typed}); COMP_CWORD={len(typed.split())}
        _shtab_ctx_stats; echo "${{COMPREPLY[*]}}"
        """
    done = subprocess.run(["bash"], input=script, env=quick.env, capture_output=True, text=True)
    assert done.stdout.splitlines() == list(expected.values())


@pytest.mark.parametrize("shell", ["zsh", "fish"])
def test_the_other_shells_get_signals_too(quick, shell):
    assert "runtime.search_hit_rate" in quick.run("completion", shell).stdout


@pytest.mark.parametrize("typed", ["show --help", "sessions --json", "signals", "shwo"])
def test_a_closed_pipe_ends_it_quietly(home, typed):
    reading, writing = os.pipe()
    os.close(reading)
    closed, other = ("stderr", "stdout") if typed == "shwo" else ("stdout", "stderr")
    streams = {closed: writing, other: subprocess.PIPE}
    done = subprocess.run([home.command, *typed.split()], env=home.env, **streams)
    os.close(writing)
    assert (done.returncode, getattr(done, other)) == (141, b"")


@pytest.mark.parametrize(
    ("typed", "code", "said"),
    [
        ("--help >/dev/full", 1, "ctx-stats: Can't write the output: No space left on device."),
        ("--version >&-", 0, ""),
        ("shwo 2>&-", 2, ""),
        ("shwo 2>/dev/full", 1, ""),
    ],
)
def test_a_full_or_closed_stream_gives_no_traceback(home, typed, code, said):
    if not os.path.exists("/dev/full"):
        pytest.skip("This system has no /dev/full.")
    command = f"ctx-stats {typed}"
    done = subprocess.run(command, shell=True, env=home.env, capture_output=True, text=True)
    assert (done.returncode, done.stdout, done.stderr.partition(" Make")[0]) == (code, "", said)


@pytest.mark.parametrize(
    ("words", "said"),
    [
        (["show", "\udcff"], "is not valid text"),
        (["export", "-o", "~nobody-here/x.json"], "Can't find the home folder"),
        (["sessions", "--since", "99999999d"], "is not a time"),
        (["sessions", "--until", "9999-12-31"], "is not a time"),
        (["sessions", "--limit", "-1"], "not a whole number from 1"),
    ],
)
def test_an_absurd_value_gets_a_plain_refusal(quick, words, said):
    done = quick.run(*words, check=False)
    assert done.returncode
    assert said in done.stderr


def test_a_user_with_no_home_is_told_to_set_one(quick, monkeypatch):
    monkeypatch.setattr("pwd.getpwuid", {}.__getitem__)
    assert "Set HOME" in quick.run("sessions", env={"HOME": None}, check=False).stderr


def heed_ctrl_c():
    """Tests that a shell runs in the background inherit an order to ignore it."""
    signal.signal(signal.SIGINT, signal.SIG_DFL)


def test_ctrl_c_ends_it_quietly(home):
    os.mkfifo(fifo := home.path / "reports")
    command = [home.command, "emit", fifo]
    options = {"env": home.env, "stderr": subprocess.PIPE, "preexec_fn": heed_ctrl_c}
    # Opening it returns once the command has, so the command is waiting for its input.
    with subprocess.Popen(command, **options) as ours, open(fifo, "w"):
        ours.send_signal(signal.SIGINT)
        assert (ours.communicate(timeout=PATIENCE)[1], ours.returncode) == (b"", 130)


def test_ctrl_c_inside_a_group_of_tasks_does_too(quick, monkeypatch):
    def interrupted(_):
        raise BaseExceptionGroup("tasks", [ValueError(), KeyboardInterrupt()])

    monkeypatch.setattr(doctor, "run", interrupted)
    done = quick.run("doctor", check=False)
    assert (done.returncode, done.stderr) == (130, "")


def test_ctrl_c_while_python_exits_does_too(home):
    code = (
        "import atexit, signal, ctxstats.cli.main as m;"
        "atexit.register(signal.raise_signal, signal.SIGINT); m.main()"
    )
    command = [sys.executable, "-c", code, "--version"]
    done = subprocess.run(command, env=home.env, capture_output=True, preexec_fn=heed_ctrl_c)
    assert (done.returncode, done.stderr) == (-signal.SIGINT, b"")


def test_a_question_imports_none_of_this(quick, story):
    imported(quick, story.prompt().reply())
    code = "import sys, ctxstats.cli.main as m; m.main(['show', '--json']); print(*sys.modules)"
    printed = subprocess.check_output(
        [sys.executable, "-c", code], env=quick.env, cwd=quick.project, text=True
    )
    loaded = set(printed.splitlines()[-1].split())
    ours = {
        f"ctxstats.cli.{name}" for name in ("examples", "mistakes", "help", "completion", "mcp")
    }
    ours |= {
        "ctxstats.events.types",
        "ctxstats.events.redaction",
        "ctxstats.clients.claude.settings",
    }
    assert "ctxstats.cli.show" in loaded
    assert loaded & (ours | {"mcp", "pydantic", "shtab"}) == set()


def test_running_out_of_memory_is_not_called_a_bug(quick, monkeypatch):
    def exhausted(*_):
        raise MemoryError

    monkeypatch.setattr("ctxstats.cli.emit.read_input", exhausted)
    done = quick.run("emit", "huge.json", check=False)
    assert (done.returncode, "Ran out of memory" in done.stderr) == (1, True)
